"""The whole answer for a job: verdict, reasons and checked suggestions."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.analysis.clauses import Clause, examine
from shunter.classad.eval.context import Context
from shunter.classad.syntax.parser import parse
from shunter.classad.universes import GRID, UNIVERSES
from shunter.match.ads import Version, number, resources, string, version_of
from shunter.match.claiming import Claim, claim, forgets_the_keyboard, rounded
from shunter.match.clause_results import Tally, weigh_tallies
from shunter.match.conflicts import find_conflicts
from shunter.match.copies import Packer
from shunter.match.drained import is_draining
from shunter.match.memo import Memo
from shunter.match.overlays import edited
from shunter.match.pool import Pool
from shunter.match.report import Report, Suggestion, Verdict
from shunter.match.schedd import judge_on_schedd, own_schedds
from shunter.match.slots import Mask
from shunter.match.suggestions import Plan, Planner, resizings
from shunter.match.verdict import Market, Prospect
from shunter.match.wording import Narrator, failures, shortened, slot_name
from shunter.text import counted

_SCHEDD_POLICIES: dict[float | None, str] = {
    UNIVERSES["scheduler"]: "StartSchedulerUniverse",
    UNIVERSES["local"]: "StartLocalUniverse",
}
_NOT_IDLE: dict[float | None, str] = {2: "running", 3: "removed", 4: "completed", 5: "held", 7: "suspended"}
_CRON = ("cronminute", "cronhour", "crondayofmonth", "cronmonth", "crondayofweek")
# The schedd sets this from a job's schedule.
_WHEN_DUE = {"deferraltime": "DeferralTime = time() + 1"}
_REFUSALS = {
    "claim": "the dynamic slot refuses the claim",
    "job": "a startd before 9.8.0 tests the job's Requirements on the dynamic slot, and refuses the claim",
    "activation": "the dynamic slot refuses the activation, which tests the requests as the job wrote them",
}
_PROMISE: dict[Verdict, int] = {"never": 0, "claim-refused": 0, "busy": 1, "depends": 2, "starts": 2}
_READS_THE_CLOCK = re.compile(r"(?i)\btime\(\)|\bCurrentTime\b")
_REPORT_BYTES = 10_000
_MAX_SUGGESTIONS = 2


def needs_slots(job: Ad) -> bool:
    return number(job, "jobuniverse") not in (GRID, *_SCHEDD_POLICIES)


class Matcher:
    """Judges jobs against one pool, at one moment. With `everywhere`, copies are counted on every machine."""

    def __init__(
        self,
        pool: Pool,
        schedd_version: Version | None = None,
        *,
        everywhere: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        moment = clock()
        self._context = Context(clock=lambda: moment)
        self._pool, self._version, self._everywhere = pool, schedd_version, everywhere
        self._market = Market(pool.slots, self._context)
        self._now = Narrator(self._market.now)
        self._reports: Memo[Report] = Memo(_REPORT_BYTES)
        self._gentle = Planner(self._market.now, gentle=True)
        self._conflicts = Cache[tuple[tuple[Tally, ...], Mask], list[list[Tally]]](
            lambda question: find_conflicts(*question), lambda question: weigh_tallies(question[0])
        )

    @cached_property
    def _drained(self) -> Narrator:
        return Narrator(self._market.drained)

    @cached_property
    def _drastic(self) -> Planner:
        return Planner(self._market.drained, gentle=False)

    def report(self, job: Ad) -> Report:
        """Jobs that differ in nothing that matters share one object, from the second on."""
        return self._reports.result_if_common(job, self._report)

    def _report(self, job: Ad) -> Report:
        is_periodic = "DeferralTime" not in job and any(map(job.lines.get, _CRON))
        if is_periodic:
            job = edited(job, _WHEN_DUE)
        if needs_slots(job) and self._pool.slots:
            report = self._on_slots(job)
        else:
            report = self._elsewhere(job)._replace(matching=self._market.matching(job).bit_count())
        reasons = report.reasons
        if is_periodic:
            reasons += (
                "it waits for the next time in its `cron_*` schedule, and is matched as if that were now",
            )
            report = report._replace(verdict="depends") if report.verdict == "starts" else report
        if status := _NOT_IDLE.get(number(job, "jobstatus")):
            reasons += (f"the job is {status}; the verdict is for when it is idle",)
        return Report(report.verdict, reasons, len(self._pool.slots), *report[3:])

    def _elsewhere(self, job: Ad) -> Report:
        universe = number(job, "jobuniverse")
        if policy := _SCHEDD_POLICIES.get(universe):
            return judge_on_schedd(job, policy, self._pool.schedds, self._version, self._context)
        if universe == GRID:
            resource = shortened(string(job, "gridresource"))
            if not resource:
                return Report("never", ("it is a grid job without a GridResource",))
            return Report("depends", (f"a grid job takes no slot here: `{resource}` decides when it starts",))
        if self._pool.dynamic:
            return Report("never", ("only dynamic slots are given; new jobs match their parents",))
        return Report("never", ("the pool has no slots",))

    def _on_slots(self, job: Ad) -> Report:
        market = self._market
        prospect = market.prospect(job)
        report = Report(
            prospect.verdict,
            tuple(prospect.doubts),
            matching=prospect.matching.bit_count(),
            clauses=self._now.rows(job, prospect.now, prospect.drained),
        )
        if prospect.accepting:
            return self._starting(job, prospect, report)
        if prospect.refusing:
            return self._refused(job, prospect, report)
        return (
            self._waiting(job, prospect, report) if prospect.later else self._unmatched(job, prospect, report)
        )

    def _starting(self, job: Ad, prospect: Prospect, report: Report) -> Report:
        versions = map(version_of, own_schedds(job, self._pool.schedds))
        packer = Packer(
            self._market, job, prospect, self._version or min(filter(None, versions), default=None)
        )
        copies = packer.copies(everywhere=self._everywhere)
        reasons = [f"{self._share(prospect.accepting)} can run it now", *report.reasons]
        if prospect.refusing:
            reasons += self._refusal(job, prospect, *self._sample_claim(job, prospect))
        return report._replace(reasons=(*reasons, *packer.cautions), copies=copies)

    def _refused(self, job: Ad, prospect: Prospect, report: Report) -> Report:
        parent, made = self._sample_claim(job, prospect)
        reasons = [*self._refusal(job, prospect, parent, made), *report.reasons]
        if prospect.later:
            reasons.append(f"{self._share(prospect.later)} could run it once drained")
        guesses = resizings(job, parent, self._examine(made)) if made.refused in _REFUSALS else ()
        return report._replace(reasons=tuple(reasons), suggestions=self._checked(job, guesses, prospect, 1))

    def _waiting(self, job: Ad, prospect: Prospect, report: Report) -> Report:
        market, later = self._market, prospect.later
        reasons = [f"no slot can run it now, but it fits {self._share(later)} once drained", *report.reasons]
        if taken := later & ~market.free:
            states = Counter(market.slots.pick(market.slots.apply(_state, taken).each, taken))
            reasons.append(
                f"of those, {', '.join(f'{count:,} {state}' for state, count in states.most_common())}"
            )
        conflicts = self._conflicts[_failing(prospect.now), later & market.free]
        for conflict in conflicts:
            reasons += self._now.conflict(job, conflict, later & market.free)
        guesses = self._gentle.plans(job, prospect.now, later & market.free)
        return report._replace(
            reasons=tuple(reasons),
            conflicts=tuple(tuple(tally.clause.text for tally in conflict) for conflict in conflicts),
            suggestions=self._checked(job, guesses, prospect),
        )

    def _unmatched(self, job: Ad, prospect: Prospect, report: Report) -> Report:
        everyone = self._market.slots.everyone
        reasons = list(report.reasons) or ["no slot would run it, even with nothing else running"]
        conflicts = self._conflicts[_failing(prospect.drained), everyone]
        for conflict in conflicts:
            reasons += self._drained.conflict(job, conflict, everyone)
        reasons += self._staleness(tally for conflict in conflicts for tally in conflict)
        guesses = self._drastic.plans(job, prospect.drained, everyone)
        return report._replace(
            reasons=tuple(reasons),
            conflicts=tuple(tuple(tally.clause.text for tally in conflict) for conflict in conflicts),
            suggestions=self._checked(job, guesses, prospect),
        )

    def _staleness(self, tallies: Iterable[Tally]) -> Iterator[str]:
        if any(_READS_THE_CLOCK.search(tally.clause.text) for tally in tallies):
            now = self._context.clock()
            hours = int(now - (number(self._pool.slots[0], "mycurrenttime") or now)) // 3600
            if hours > 0:
                yield f"the time is taken as now, but the slots' ads are {counted(hours, 'hour')} old"

    def _share(self, slots: Mask) -> str:
        return f"{slots.bit_count():,} of {counted(len(self._pool.slots), 'slot')}"

    def _sample_claim(self, job: Ad, prospect: Prospect) -> tuple[Ad, Claim]:
        market = self._market
        offered = prospect.refusing & prospect.matching & market.free
        parent = market.slots.first(offered) if offered else market.drained.slots.first(prospect.refusing)
        return parent, claim(job, rounded(job), parent, self._context)

    def _examine(self, made: Claim) -> Clause:
        my, target = (made.asked, made.slot) if made.refused == "job" else (made.slot, made.asked)
        return examine(parse("MY.Requirements"), my, target, self._context)

    def _refusal(self, job: Ad, prospect: Prospect, parent: Ad, made: Claim) -> Iterator[str]:
        verb = "matches" if prospect.refusing & prospect.matching else "would match, once drained,"
        start = f"it {verb} {self._share(prospect.refusing)}, but"
        if made.refused in _REFUSALS:
            names = resources(parent)
            sizes = ", ".join(f"{names[key]} = {amount}" for key, amount in made.amounts.items() if amount)
            yield f"{start} {_REFUSALS[made.refused]}"
            faults = failures(self._examine(made))
            yield f"{slot_name(parent)} makes one with {sizes}, and there {faults}"
            if "keyboardidle" in faults.lower() and forgets_the_keyboard(parent):
                yield "a new dynamic slot has KeyboardIdle = -1 on this startd; HTCondor 24.0.2 fixes that"
        elif made.lacking:
            request = f"Request{made.lacking}"
            asked = f"`{request} = {shortened(job.text(request) or 'undefined')}`"
            demand = f" with its Require{made.lacking}" * (f"Require{made.lacking}" in job)
            yield f"{start} the claim is refused: {slot_name(parent)} cannot make a slot for {asked}{demand}"

    def _checked(
        self, job: Ad, guesses: Iterable[Plan], old: Prospect, most: int = _MAX_SUGGESTIONS
    ) -> tuple[Suggestion, ...]:
        """The guesses that do better when the changed job is matched."""
        found: dict[frozenset[str], Suggestion] = {}
        for changes, lines in guesses:
            if len(found) == most:
                break
            new = self._market.prospect(edited(job, lines))
            if _PROMISE[new.verdict] > _PROMISE[old.verdict] and (slots := new.accepting or new.later):
                found.setdefault(frozenset(changes), Suggestion(changes, new.verdict, slots.bit_count()))
        return tuple(found.values())


def _failing(tallies: Iterable[Tally]) -> tuple[Tally, ...]:
    return tuple([tally for tally in tallies if tally.blocks])


def _state(slot: Ad) -> str:
    if is_draining(slot):
        return "draining"
    state = string(slot, "state").lower()
    return state if state in ("claimed", "matched", "preempting") else "offline"
