"""Tallies in words: the values that a clause read, and why it fails."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from shunter.cache import Cache
from shunter.classad.ad import Ad, line_name, line_text
from shunter.classad.analysis.clauses import Clause, examine
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.eval.scope import BUILT_IN_NAMES, line_code
from shunter.classad.private import is_private
from shunter.classad.syntax.nodes import Binary, Literal, references
from shunter.classad.syntax.printer import format_value
from shunter.match.ads import as_number, string
from shunter.match.clause_results import Survey, Tally, blocked
from shunter.match.conjuncts import Conjunct, names_slot, threshold
from shunter.match.devices import device_counts, device_values, tested_devices
from shunter.match.memo import Memo
from shunter.match.report import Row
from shunter.match.slots import Mask
from shunter.text import clipped, counted

_VALUES_SHOWN = 3
_NAMES_SHOWN = 6
_MEMBERS_SHOWN = 8
_VALUE_WIDTH = 80
_CLAUSE_WIDTH = 200


class _JobKey(str):
    """Among facts that jobs share, stands for each job's own value of this attribute."""


def shortened(clause: str) -> str:
    return clipped(clause, _CLAUSE_WIDTH)


def slot_name(slot: Ad) -> str:
    return string(slot, "name") or string(slot, "machine") or "an unnamed slot"


def cited(clause: Conjunct, owner: str = "the slot's") -> str:
    text = f"`{shortened(clause.text)}`"
    if clause.appended:
        return f"{text}, which submit appended,"
    if clause.text == f"MY.{clause.within}":
        return f"the job's {clause.within}" if clause.side == "job" else f"{owner} {clause.within}"
    if clause.side == "slot":
        return f"{text} in {owner} {clause.within}"
    return text if clause.within == "Requirements" else f"{text} (from {clause.within})"


def failures(examined: Clause) -> str:
    """The simplest clauses that fail on one slot, each with what it read."""
    parts = []
    for culprit in list(examined.culprits())[:_VALUES_SHOWN]:
        readings = [
            clipped(str(reading), _VALUE_WIDTH)
            for reading in culprit.readings[:_NAMES_SHOWN]
            if not is_private(reading.name.lower().rpartition(".")[2])
        ]
        said = (
            f"`{shortened(culprit.text)}` is {clipped(format_value(culprit.value, old=True), _VALUE_WIDTH)}"
        )
        details = culprit.failure or ", ".join(
            reading for reading in readings if reading != said.replace("`", "")
        )
        parts.append(f"{said} ({details})" if details else said)
    return "; ".join(parts)


def _row(question: tuple[Tally, int | None]) -> Row:
    tally, drained = question
    (side, text, _, within, appended), outcome = tally.clause, tally.outcome
    undefined, error = outcome.undefined.bit_count(), outcome.error.bit_count()
    counts = outcome.true.bit_count(), tally.blocks.bit_count() - undefined - error, undefined, error
    return Row(side, text, within, appended, *counts, drained, ())


class Narrator:
    """Speaks of one survey's slots. `noun` is what to call one."""

    def __init__(self, survey: Survey, noun: str = "slot") -> None:
        self._survey, self._slots, self._noun = survey, survey.slots, noun
        self._summaries = Cache(self._summarise, lambda _: len(self._slots.ads))
        self._rows = Cache(_row, lambda key: key[0].weight)
        self._faults = Cache(self._fault, lambda key: key[0].weight)
        self._said: Memo[tuple[str, ...]] = Memo()

    def rows(self, job: Ad, tallies: Sequence[Tally], drained: Sequence[Tally] = ()) -> tuple[Row, ...]:
        later = {tally.clause[:2]: tally.outcome.true.bit_count() for tally in drained}
        rows = []
        for tally in tallies:
            row = self._rows[tally, later.get(tally.clause[:2]) if later else None]
            rows.append(Row(*row[:-1], self.values(job, tally, tally.among)) if tally.blocks else row)
        return tuple(rows)

    def values(self, job: Ad, tally: Tally, among: Mask) -> tuple[str, ...]:
        """What the attributes that the clause read hold, in the job and on these slots."""
        facts = self._said.result(
            tally.typical(job), lambda seen: self._values(seen, tally, among), (tally, among), tally.weight
        )
        return tuple([self._job_value(job, fact, among) if type(fact) is _JobKey else fact for fact in facts])

    def _values(self, job: Ad, tally: Tally, among: Mask) -> tuple[str, ...]:
        clause, outcome = tally.clause, tally.outcome
        if (resource := tested_devices(clause, job)) and device_counts(self._survey, resource, among):
            return self._device_values(job, resource, among)
        written = {reference.name.lower(): reference for reference in references(clause.node)}
        shape = threshold(clause, job)
        facts: list[str] = []
        for key in dict.fromkeys((*written, *outcome.job_keys, *outcome.slot_keys)):
            if len(facts) >= _NAMES_SHOWN:
                break
            if is_private(key) or key in BUILT_IN_NAMES or key.startswith(("_condor_", "_cp_")):
                continue
            reference = written.get(key)
            name = reference.name if reference else key
            is_bare = reference is None or not reference.prefix
            if key in outcome.job_keys and key in job:
                facts.append(_JobKey(key))
            elif key in outcome.job_keys and reference and not names_slot(reference, clause.side, job):
                facts.append(f"the job has no {name}")
            if key in outcome.slot_keys:
                fact = self._summaries[key, among, shape.op[0] if shape and shape.key == key else ""]
                if fact:
                    facts.append(fact)
                elif reference and not (is_bare and key in job):
                    lacking = f"neither the job nor any {self._noun}" if is_bare else f"no {self._noun}"
                    facts.append(f"{lacking} has {name}")
        return tuple(facts)

    def _device_values(self, job: Ad, resource: str, among: Mask) -> tuple[str, ...]:
        """Each device has an attribute of its own, so its properties say more than the attributes do."""
        demand = f"Require{resource}"
        keys = [key.lower() for key in (f"Request{resource}", demand) if key in job]
        names = dict.fromkeys(reference.name for reference in references(job.node(demand) or Literal(True)))
        facts = [self._job_value(job, key, among) for key in keys]
        for name in islice(names, _NAMES_SHOWN):
            if name in job:
                facts.append(self._job_value(job, name.lower(), among))
            elif found := device_values(self._survey, resource, name, among):
                texts = [clipped(format_value(each, old=True), _VALUE_WIDTH) for each in found]
                if len(texts) > _VALUES_SHOWN:
                    texts[1:-1] = ["..."]
                facts.append(f"the {resource} have {name} {', '.join(texts)}")
            else:
                facts.append(f"none of the {resource} has {name}")
        most = max(device_counts(self._survey, resource, among))
        return (*facts, f"a {self._noun} has at most {most} available")

    def _job_value(self, job: Ad, key: str, among: Mask) -> str:
        line, context = job.lines[key], self._survey.context
        name, shown = line_name(line), line_text(line)
        if not shown.isdigit():
            found = attribute_or_error(job, key, self._slots.first(among), context)
            if found == attribute_or_error(job, key, None, context) and as_number(found) is not None:
                shown = format_value(found, old=True)
        owner = "" if key.startswith("request") else "the job's "
        return f"{owner}{name} is {clipped(shown, _VALUE_WIDTH)}"

    def _summarise(self, question: tuple[str, Mask, str]) -> str:
        """`direction` is `>` if the clause wants a large value, and `<` if a small one."""
        key, among, direction = question
        counts = Counter(self._slots.pick(self._slots.column(key), among))
        missing = counts.pop(None, 0)
        lines = list(filter(None, counts))
        if not lines:
            return ""
        name, rest = line_name(lines[0]), f" (undefined on {missing:,})" * bool(missing)
        numbers = [
            code for code in map(line_code.__getitem__, lines) if type(code) is int or type(code) is float
        ]
        if len(numbers) == len(lines) and direction and self._noun == "slot":
            word, extreme = ("largest", max(numbers)) if direction == ">" else ("smallest", min(numbers))
            return f"{word} {name} is {extreme}{rest}"
        if len(numbers) == len(lines) > _VALUES_SHOWN:
            return f"{name} is from {min(numbers)} to {max(numbers)}{rest}"
        if len(lines) == 1:
            return f"{name} is {clipped(line_text(lines[0]), _VALUE_WIDTH)}{rest}"
        common = [
            f"{clipped(line_text(line), _VALUE_WIDTH)} on {count:,}"
            for line, count in counts.most_common(_VALUES_SHOWN)
            if line
        ]
        others = f" and {counted(len(lines) - len(common), 'other value')}" * (len(lines) > len(common))
        return f"{name} is {', '.join(common)}{others}{rest}"

    def conflict(self, job: Ad, conflict: Sequence[Tally], among: Mask) -> Iterator[str]:
        """Each clause is described on the slots that the others allow."""
        if len(conflict) == 1:
            (tally,) = conflict
            where = "every slot" if among == self._slots.everyone else "each of those that is unclaimed"
            yield self.failing(job, tally, among, f" on {where}")
        else:
            shown = conflict[:_MEMBERS_SHOWN]
            members = "; ".join(cited(tally.clause._replace(appended=False)) for tally in shown)
            rest = f"; and {len(conflict) - len(shown):,} more" * (len(conflict) > len(shown))
            yield f"no slot meets these together: {members}{rest}"
            for tally in shown:
                others = among & ~blocked(other for other in conflict if other is not tally)
                yield self.failing(
                    job, tally, others, f" on the {counted(others.bit_count(), 'slot')} that the rest allow"
                )

    def failing(self, job: Ad, tally: Tally, among: Mask, where: str) -> str:
        details: tuple[str, ...] = ()
        node = tally.clause.node
        if tally.outcome.error or type(node) is not Binary or node.op in ("&&", "||"):
            details = self._said.result(
                job, lambda seen: self._details(seen, tally.clause, among), (among, tally), tally.weight
            )
        facts = "; ".join(details or self.values(job, tally, among))
        return f"{self._faults[tally, among]}{where}{': ' * bool(facts)}{facts}"

    def _fault(self, question: tuple[Tally, Mask]) -> str:
        tally, among = question
        outcome = tally.outcome
        kinds = {
            "false": among & ~outcome.undefined & ~outcome.error,
            "undefined": outcome.undefined,
            "an error": outcome.error,
        }
        found = " or ".join(kind for kind, mask in kinds.items() if mask & among)
        subject = cited(tally.clause, f"the {self._noun}'s")
        return f"{subject} is {found}"

    def _details(self, job: Ad, clause: Conjunct, among: Mask) -> tuple[str, ...]:
        """What fails on one of the slots, if the clause has parts or cannot be evaluated."""
        slot = self._slots.first(among)
        my, target = (job, slot) if clause.side == "job" else (slot, job)
        examined = examine(clause.node, my, target, self._survey.context)
        if not examined.parts and not examined.failure:
            return ()
        return ((f"on {slot_name(slot)}, " if self._noun == "slot" else "") + failures(examined),)
