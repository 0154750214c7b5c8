"""Put together the whole answer for a job: the verdict, its reasons, and suggestions that were tried."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from shunter.cache import Cache
from shunter.classad.ad import AdView
from shunter.classad.analysis.clauses import Clause, examine
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import number_attribute, string_attribute
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.parser import parse
from shunter.classad.universes import GRID, UNIVERSES
from shunter.classad.views import overlay
from shunter.match.ads import Version, resources, version_of
from shunter.match.claiming import Claim, claim, describes_children, resets_keyboard_idle, rounded
from shunter.match.clause_results import ClauseResult, match_memo, weigh_results
from shunter.match.conflicts import find_conflicts
from shunter.match.copies import CopyCounter
from shunter.match.drained import is_draining
from shunter.match.pool import Pool
from shunter.match.queueing import hold_reason, last_rejection, resubmitted, transform_reasons
from shunter.match.report import MatchReport, Suggestion, Verdict
from shunter.match.schedd import judge_on_schedd, own_schedds
from shunter.match.slots import Mask
from shunter.match.suggestions import Plan, Planner, guard_child_tests, resizings
from shunter.match.verdict import Assessment, PoolState
from shunter.match.wording import ClauseDescriber, failures, shortened, slot_name
from shunter.memo import ReadSetMemo
from shunter.submit.appended import for_slots
from shunter.submit.schedd import Admission, ScheddRules
from shunter.text import counted

_SCHEDD_POLICIES: dict[float | None, str] = {
    UNIVERSES["scheduler"]: "StartSchedulerUniverse",
    UNIVERSES["local"]: "StartLocalUniverse",
}
_NOT_IDLE: dict[float | None, str] = {2: "running", 3: "removed", 4: "completed", 7: "suspended"}
_CRON = ("cronminute", "cronhour", "crondayofmonth", "cronmonth", "crondayofweek")
# The schedd sets this from a job's schedule.
_WHEN_DUE = {"deferraltime": "DeferralTime = time() + 1"}
_REFUSALS = {
    "claim": "the dynamic slot refuses the claim",
    "job": "a startd before 9.8.0 tests the job's Requirements on the dynamic slot, and refuses the claim",
    "activation": "the dynamic slot refuses the activation, which tests the requests as the job wrote them",
}
_VERDICT_RANKS: dict[Verdict, int] = {"never": 0, "claim-refused": 0, "busy": 1, "depends": 2, "starts": 2}
_READS_THE_CLOCK = re.compile(r"(?i)\btime\(\)|\bCurrentTime\b")
_NO_CHILDREN = (
    "only a partitionable slot has `Child*` attributes, so a limit per machine must skip dynamic slots"
)
_REPORT_BYTES = 10_000
_MAX_SUGGESTIONS = 2


def needs_slots(job: AdView) -> bool:
    """Whether the job runs on a slot, and not on the schedd or at a grid resource."""
    return number_attribute(job, "jobuniverse") not in (GRID, *_SCHEDD_POLICIES)


class Matcher:
    """Matches jobs against one pool's slots, and reports why each would or would not start.

    The clock is read once, on creation. For a job that starts, the report also counts how many identical jobs
    would fit on the machines with most room or, with `everywhere`, on every machine.
    """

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
        self._state = PoolState(pool.slots, self._context)
        self._now = ClauseDescriber(self._state.now)
        self._reports: ReadSetMemo[MatchReport] = match_memo(_REPORT_BYTES, only_repeats=True)
        self._request_changes = Planner(self._state.now, requests_only=True)
        self._conflicts = Cache[tuple[tuple[ClauseResult, ...], Mask], list[list[ClauseResult]]](
            lambda question: find_conflicts(*question), lambda question: weigh_results(question[0])
        )

    @cached_property
    def _drained(self) -> ClauseDescriber:
        return ClauseDescriber(self._state.drained)

    @cached_property
    def _any_changes(self) -> Planner:
        return Planner(self._state.drained, requests_only=False)

    def report(self, job: AdView) -> MatchReport:
        """Match a job against the pool. The report is memoized, and shared by jobs that match alike."""
        return self._reports.result(job, self._report)

    @cached_property
    def _slot_versions(self) -> set[str]:
        return {slot.string("CondorVersion") or "" for slot in self._pool.slots}

    def report_submitted(
        self, rules: ScheddRules, admission: Admission, job: AdView, *, is_routed: bool
    ) -> MatchReport:
        """Match a job from a submit file, and add to the report what the schedd's transforms did to it.

        `admission` is the result of submitting it under `rules`. `job` is the queued ad or, with `is_routed`,
        the routed one. No change is suggested that the schedd would undo or reject.
        """
        report = self.report(job)

        def survives(suggestion: Suggestion) -> bool:
            if not suggestion.edits:
                return True
            if (again := resubmitted(rules, admission, suggestion.edits)) is None:
                return False
            if is_routed:
                return all(
                    again.line(key) == line for key, line in suggestion.edits.items() if key != "requirements"
                )
            again.set("JobStatus", 1)
            return self.report(again).verdict == suggestion.verdict

        return report._replace(
            reasons=(*report.reasons, *transform_reasons(rules, admission, report)),
            suggestions=tuple(filter(survives, report.suggestions)),
        )

    def _report(self, job: AdView) -> MatchReport:
        if (text := job.text("Requirements")) and (simpler := for_slots(text, self._slot_versions)) != text:
            job = overlay(job, dict([parse_line(f"Requirements = {simpler}")]))
        is_periodic = "DeferralTime" not in job and any(job.signature(_CRON))
        if is_periodic:
            job = overlay(job, _WHEN_DUE)
        if needs_slots(job) and self._pool.slots:
            report = self._on_slots(job)
        else:
            report = self._elsewhere(job)._replace(matching=self._state.matching(job).bit_count())
        reasons = report.reasons
        if is_periodic:
            reasons += (
                "it waits for the next time in its `cron_*` schedule, and is matched as if that were now",
            )
            report = report._replace(verdict="depends") if report.verdict == "starts" else report
        if rejection := last_rejection(job):
            reasons += (f"the negotiator last turned it down with: {rejection}",)
        if hold := hold_reason(job):
            reasons = (
                f"it is held: {hold}",
                f"once it is released, the verdict is `{report.verdict}`",
                *reasons,
            )
            report = report._replace(verdict="held")
        elif status := _NOT_IDLE.get(number_attribute(job, "jobstatus")):
            reasons += (f"the job is {status}; the verdict is for when it is idle",)
        return MatchReport(report.verdict, reasons, len(self._pool.slots), *report[3:])

    def _elsewhere(self, job: AdView) -> MatchReport:
        """The report for a job that takes no slot, or for an empty pool."""
        universe = number_attribute(job, "jobuniverse")
        if policy := _SCHEDD_POLICIES.get(universe):
            return judge_on_schedd(job, policy, self._pool.schedds, self._version, self._context)
        if universe == GRID:
            resource = shortened(string_attribute(job, "gridresource") or "")
            if not resource:
                return MatchReport("never", ("it is a grid job without a GridResource",))
            return MatchReport(
                "depends", (f"a grid job takes no slot here: `{resource}` decides when it starts",)
            )
        if self._pool.dynamic:
            return MatchReport("never", ("only dynamic slots are given; new jobs match their parents",))
        return MatchReport("never", ("the pool has no slots",))

    def _on_slots(self, job: AdView) -> MatchReport:
        state = self._state
        assessment = state.assess(job)
        report = MatchReport(
            assessment.verdict,
            tuple(assessment.unknowns),
            matching=assessment.matching.bit_count(),
            clauses=self._now.rows(job, assessment.now, assessment.drained),
        )
        if assessment.accepting:
            return self._starting(job, assessment, report)
        if assessment.refusing:
            return self._refused(job, assessment, report)
        return (
            self._waiting(job, assessment, report)
            if assessment.later
            else self._unmatched(job, assessment, report)
        )

    def _starting(self, job: AdView, assessment: Assessment, report: MatchReport) -> MatchReport:
        versions = map(version_of, own_schedds(job, self._pool.schedds))
        counter = CopyCounter(
            self._state, job, assessment, self._version or min(filter(None, versions), default=None)
        )
        copies = counter.copies(everywhere=self._everywhere)
        reasons = [f"{self._share(assessment.accepting)} can run it now", *report.reasons]
        if assessment.refusing:
            reasons += self._refusal(job, assessment, *self._sample_claim(job, assessment))
        return report._replace(reasons=(*reasons, *counter.caveats), copies=copies)

    def _refused(self, job: AdView, assessment: Assessment, report: MatchReport) -> MatchReport:
        parent, made = self._sample_claim(job, assessment)
        reasons = [*self._refusal(job, assessment, parent, made), *report.reasons]
        if assessment.later:
            reasons.append(f"{self._share(assessment.later)} could run it once drained")
        candidates = resizings(job, parent, self._examine(made)) if made.refused in _REFUSALS else ()
        guarded = self._guarded_child_tests(job, assessment, made)
        suggestions = guarded or self._checked(job, candidates, assessment, 1)
        return report._replace(reasons=(*reasons, *[_NO_CHILDREN] * bool(guarded)), suggestions=suggestions)

    def _guarded_child_tests(
        self, job: AdView, assessment: Assessment, made: Claim
    ) -> tuple[Suggestion, ...]:
        """Exempt dynamic slots from the refusing side's tests of `Child*`, if the job then does better."""
        side = "job" if made.refused == "job" else "slot"
        clauses = [
            result.clause
            for result in assessment.drained or assessment.now
            if result.clause.side == side and any(map(describes_children, result.values.slot_keys))
        ]
        if not clauses or made.refused not in _REFUSALS:
            return ()
        if side == "job":
            return self._checked(job, [guard_child_tests(job, clauses)], assessment, 1)
        slots = self._state.slots
        plans = [
            (slot, guard_child_tests(slot, clauses)) for slot in slots.pick(slots.ads, assessment.refusing)
        ]
        new = PoolState([overlay(slot, plan.edits) for slot, plan in plans], self._context).assess(job)
        return tuple(_if_better(Plan(plans[0][1].changes, {}), new, assessment))

    def _waiting(self, job: AdView, assessment: Assessment, report: MatchReport) -> MatchReport:
        state, later = self._state, assessment.later
        reasons = [f"no slot can run it now, but it fits {self._share(later)} once drained", *report.reasons]
        if taken := later & ~state.free:
            states = Counter(state.slots.pick(state.slots.apply(_busy_state, taken).each, taken))
            reasons.append(
                f"of those, {', '.join(f'{count:,} {state}' for state, count in states.most_common())}"
            )
        conflicts = self._conflicts[_failing(assessment.now), later & state.free]
        for conflict in conflicts:
            reasons += self._now.conflict(job, conflict, later & state.free)
        candidates = self._request_changes.plans(job, assessment.now, later & state.free)
        return report._replace(
            reasons=tuple(reasons),
            conflicts=tuple(tuple(result.clause.text for result in conflict) for conflict in conflicts),
            suggestions=self._checked(job, candidates, assessment),
        )

    def _unmatched(self, job: AdView, assessment: Assessment, report: MatchReport) -> MatchReport:
        every = self._state.slots.every
        reasons = list(report.reasons) or ["no slot would run it, even with nothing else running"]
        conflicts = self._conflicts[_failing(assessment.drained), every]
        for conflict in conflicts:
            reasons += self._drained.conflict(job, conflict, every)
        reasons += self._staleness(result for conflict in conflicts for result in conflict)
        candidates = self._any_changes.plans(job, assessment.drained, every)
        return report._replace(
            reasons=tuple(reasons),
            conflicts=tuple(tuple(result.clause.text for result in conflict) for conflict in conflicts),
            suggestions=self._checked(job, candidates, assessment),
        )

    def _staleness(self, results: Iterable[ClauseResult]) -> Iterator[str]:
        if any(_READS_THE_CLOCK.search(result.clause.text) for result in results):
            now = self._context.clock()
            hours = int(now - (number_attribute(self._pool.slots[0], "mycurrenttime") or now)) // 3600
            if hours > 0:
                yield f"the time is taken as now, but the slots' ads are {counted(hours, 'hour')} old"

    def _share(self, slots: Mask) -> str:
        return f"{slots.bit_count():,} of {counted(len(self._pool.slots), 'slot')}"

    def _sample_claim(self, job: AdView, assessment: Assessment) -> tuple[AdView, Claim]:
        state = self._state
        offered = assessment.refusing & assessment.matching & state.free
        parent = state.slots.first(offered) if offered else state.drained.slots.first(assessment.refusing)
        return parent, claim(job, rounded(job), parent, self._context)

    def _examine(self, made: Claim) -> Clause:
        my, target = (made.asked, made.slot) if made.refused == "job" else (made.slot, made.asked)
        return examine(parse("MY.Requirements"), my, target, self._context)

    def _refusal(self, job: AdView, assessment: Assessment, parent: AdView, made: Claim) -> Iterator[str]:
        verb = "matches" if assessment.refusing & assessment.matching else "would match, once drained,"
        start = f"it {verb} {self._share(assessment.refusing)}, but"
        if made.refused in _REFUSALS:
            names = resources(parent)
            sizes = ", ".join(f"{names[key]} = {amount}" for key, amount in made.amounts.items() if amount)
            yield f"{start} {_REFUSALS[made.refused]}"
            examined = self._examine(made)
            yield f"{slot_name(parent)} makes one with {sizes}, and there {failures(examined)}"
            read = (each.name for culprit in examined.culprits() for each in culprit.readings)
            if any(name.lower().endswith("keyboardidle") for name in read) and resets_keyboard_idle(parent):
                yield "a new dynamic slot has KeyboardIdle = -1 on this startd; HTCondor 24.0.2 fixes that"
        elif made.lacking:
            request = f"Request{made.lacking}"
            asked = f"`{request} = {shortened(job.text(request) or 'undefined')}`"
            demand = f" with its Require{made.lacking}" * (f"Require{made.lacking}" in job)
            yield f"{start} the claim is refused: {slot_name(parent)} cannot make a slot for {asked}{demand}"

    def _checked(
        self, job: AdView, candidates: Iterable[Plan], old: Assessment, most: int = _MAX_SUGGESTIONS
    ) -> tuple[Suggestion, ...]:
        """Match the job with each candidate's changes, and keep those that improve the verdict."""
        found: dict[frozenset[str], Suggestion] = {}
        for plan in candidates:
            if len(found) == most:
                break
            for suggestion in _if_better(plan, self._state.assess(overlay(job, plan.edits)), old):
                found.setdefault(frozenset(plan.changes), suggestion)
        return tuple(found.values())


def _if_better(plan: Plan, new: Assessment, old: Assessment) -> Iterator[Suggestion]:
    if _VERDICT_RANKS[new.verdict] > _VERDICT_RANKS[old.verdict] and (slots := new.accepting or new.later):
        yield Suggestion(plan.changes, new.verdict, slots.bit_count(), plan.edits)


def _failing(results: Iterable[ClauseResult]) -> tuple[ClauseResult, ...]:
    return tuple([result for result in results if result.blocks])


def _busy_state(slot: AdView) -> str:
    if is_draining(slot):
        return "draining"
    state = (slot.string("State") or "").lower()
    return state if state in ("claimed", "matched", "preempting") else "offline"
