"""Put clause results into words: the values that a clause read, and why it fails."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from shunter.cache import Cache
from shunter.classad.ad import AdView, line_name, line_text
from shunter.classad.analysis.clauses import Clause, examine
from shunter.classad.eval.evaluation import attribute_or_error, string_attribute
from shunter.classad.eval.scope import BUILT_IN_NAMES, line_code
from shunter.classad.private import is_private
from shunter.classad.syntax.nodes import Binary, Literal, references
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import as_number
from shunter.match.clause_results import ClauseEvaluator, ClauseResult, blocked, match_memo
from shunter.match.conjuncts import Conjunct, names_slot, threshold
from shunter.match.devices import device_counts, device_values, tested_devices
from shunter.match.report import ClauseRow
from shunter.match.slots import Mask
from shunter.memo import ReadSetMemo
from shunter.text import clipped, counted

_VALUES_SHOWN = 3
_NAMES_SHOWN = 6
_MEMBERS_SHOWN = 8
_VALUE_WIDTH = 80
_CLAUSE_WIDTH = 200


class _JobKey(str):
    """A placeholder in a memoized description, for each job's own value of this attribute."""


def shortened(clause: str) -> str:
    """A clause's text, cut to a length that suits a sentence."""
    return clipped(clause, _CLAUSE_WIDTH)


def slot_name(slot: AdView) -> str:
    """What to call a slot in a message."""
    return string_attribute(slot, "name") or string_attribute(slot, "machine") or "an unnamed slot"


def cited(clause: Conjunct, owner: str = "the slot's") -> str:
    """Quote a clause for a message, and say which attribute it comes from.

    `owner` is the possessive to use for a slot's clause, such as "the slot's".
    """
    text = f"`{shortened(clause.text)}`"
    if clause.appended:
        return f"{text}, which submit appended,"
    if clause.text == f"MY.{clause.within}":
        return f"the job's {clause.within}" if clause.side == "job" else f"{owner} {clause.within}"
    if clause.side == "slot":
        return f"{text} in {owner} {clause.within}"
    return text if clause.within == "Requirements" else f"{text} (from {clause.within})"


def failures(examined: Clause) -> str:
    """Describe up to three innermost failing parts of an evaluated expression, with the values read."""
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


def _row(question: tuple[ClauseResult, int | None]) -> ClauseRow:
    result, drained = question
    (side, text, _, within, appended), values = result.clause, result.values
    undefined, error = values.undefined.bit_count(), values.error.bit_count()
    counts = values.true.bit_count(), result.blocks.bit_count() - undefined - error, undefined, error
    return ClauseRow(side, text, within, appended, *counts, drained, ())


class ClauseDescriber:
    """Describes clause results for one evaluator's slots. `noun` is what to call a slot."""

    def __init__(self, evaluator: ClauseEvaluator, noun: str = "slot") -> None:
        self._evaluator, self._slots, self._noun = evaluator, evaluator.slots, noun
        self._summaries = Cache(self._summarise, lambda _: len(self._slots.ads))
        self._rows = Cache(_row, lambda key: key[0].weight)
        self._faults = Cache(self._fault, lambda key: key[0].weight)
        self._facts: ReadSetMemo[tuple[str, ...]] = match_memo()

    def rows(
        self, job: AdView, results: Sequence[ClauseResult], drained: Sequence[ClauseResult] = ()
    ) -> tuple[ClauseRow, ...]:
        """Return the report's table: a row for each clause, counting the slots by the clause's value on them.

        A clause that fails on any slot also lists the values that it read. `drained` are the clauses' results
        with nothing running, if known.
        """
        later = {result.clause[:2]: result.values.true.bit_count() for result in drained}
        rows = []
        for result in results:
            row = self._rows[result, later.get(result.clause[:2]) if later else None]
            rows.append(
                ClauseRow(*row[:-1], self.values(job, result, result.among)) if result.blocks else row
            )
        return tuple(rows)

    def values(self, job: AdView, result: ClauseResult, among: Mask) -> tuple[str, ...]:
        """Describe the attributes that the clause read, in the job and on these slots."""
        facts = self._facts.result(
            result.with_sample(job),
            lambda seen: self._values(seen, result, among),
            (result, among),
            result.weight,
        )
        return tuple([self._job_value(job, fact, among) if type(fact) is _JobKey else fact for fact in facts])

    def _values(self, job: AdView, result: ClauseResult, among: Mask) -> tuple[str, ...]:
        clause, values = result.clause, result.values
        if (resource := tested_devices(clause, job)) and device_counts(self._evaluator, resource, among):
            return self._device_values(job, resource, among)
        written = {reference.name.lower(): reference for reference in references(clause.node)}
        shape = threshold(clause, job)
        facts: list[str] = []
        for key in dict.fromkeys((*written, *values.job_keys, *values.slot_keys)):
            if len(facts) >= _NAMES_SHOWN:
                break
            if is_private(key) or key in BUILT_IN_NAMES or key.startswith(("_condor_", "_cp_")):
                continue
            reference = written.get(key)
            name = reference.name if reference else key
            is_bare = reference is None or not reference.prefix
            if key in values.job_keys and key in job:
                facts.append(_JobKey(key))
            elif key in values.job_keys and reference and not names_slot(reference, clause.side, job):
                facts.append(f"the job has no {name}")
            if key in values.slot_keys:
                fact = self._summaries[key, among, shape.op[0] if shape and shape.key == key else ""]
                if fact:
                    facts.append(fact)
                elif reference and not (is_bare and key in job):
                    lacking = f"neither the job nor any {self._noun}" if is_bare else f"no {self._noun}"
                    facts.append(f"{lacking} has {name}")
        return tuple(facts)

    def _device_values(self, job: AdView, resource: str, among: Mask) -> tuple[str, ...]:
        """Describe the devices' properties, which say more than the attributes that hold them."""
        demand = f"Require{resource}"
        keys = [key.lower() for key in (f"Request{resource}", demand) if key in job]
        names = dict.fromkeys(reference.name for reference in references(job.node(demand) or Literal(True)))
        facts = [self._job_value(job, key, among) for key in keys]
        for name in islice(names, _NAMES_SHOWN):
            if name in job:
                facts.append(self._job_value(job, name.lower(), among))
            elif found := device_values(self._evaluator, resource, name, among):
                texts = [clipped(format_value(each, old=True), _VALUE_WIDTH) for each in found]
                if len(texts) > _VALUES_SHOWN:
                    texts[1:-1] = ["..."]
                facts.append(f"the {resource} have {name} {', '.join(texts)}")
            else:
                facts.append(f"none of the {resource} has {name}")
        most = max(device_counts(self._evaluator, resource, among))
        return (*facts, f"a {self._noun} has at most {most} available")

    def _job_value(self, job: AdView, key: str, among: Mask) -> str:
        name, shown, context = job.spelling(key), job.text(key) or "", self._evaluator.context
        if not shown.isdigit():
            found = attribute_or_error(job, key, self._slots.first(among), context)
            if found == attribute_or_error(job, key, None, context) and as_number(found) is not None:
                shown = format_value(found, old=True)
        owner = "" if key.startswith("request") else "the job's "
        return f"{owner}{name} is {clipped(shown, _VALUE_WIDTH)}"

    def _summarise(self, question: tuple[str, Mask, str]) -> str:
        """Describe an attribute across slots.

        `direction` is `>` or `<` if the clause wants it large or small.
        """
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

    def conflict(self, job: AdView, conflict: Sequence[ClauseResult], among: Mask) -> Iterator[str]:
        """Yield sentences on a set of clauses that no slot meets together.

        Each clause is described by why it fails on the slots that the other clauses allow.
        """
        if len(conflict) == 1:
            (result,) = conflict
            where = "every slot" if among == self._slots.every else "each of those that is unclaimed"
            yield self.failing(job, result, among, f" on {where}")
        else:
            shown = conflict[:_MEMBERS_SHOWN]
            members = "; ".join(cited(result.clause._replace(appended=False)) for result in shown)
            rest = f"; and {len(conflict) - len(shown):,} more" * (len(conflict) > len(shown))
            yield f"no slot meets these together: {members}{rest}"
            for result in shown:
                others = among & ~blocked(other for other in conflict if other is not result)
                yield self.failing(
                    job, result, others, f" on the {counted(others.bit_count(), 'slot')} that the rest allow"
                )

    def failing(self, job: AdView, result: ClauseResult, among: Mask, where: str) -> str:
        """Return a sentence on why the clause fails on the slots in `among`.

        `where` is the phrase for those slots, such as " on every slot".
        """
        details: tuple[str, ...] = ()
        node = result.clause.node
        if result.values.error or type(node) is not Binary or node.op in ("&&", "||"):
            details = self._facts.result(
                job, lambda seen: self._details(seen, result.clause, among), (among, result), result.weight
            )
        facts = "; ".join(details or self.values(job, result, among))
        return f"{self._faults[result, among]}{where}{': ' * bool(facts)}{facts}"

    def _fault(self, question: tuple[ClauseResult, Mask]) -> str:
        result, among = question
        values = result.values
        kinds = {
            "false": among & ~values.undefined & ~values.error,
            "undefined": values.undefined,
            "an error": values.error,
        }
        found = " or ".join(kind for kind, mask in kinds.items() if mask & among)
        subject = cited(result.clause, f"the {self._noun}'s")
        return f"{subject} is {found}"

    def _details(self, job: AdView, clause: Conjunct, among: Mask) -> tuple[str, ...]:
        """What fails on one of the slots, if the clause has parts or cannot be evaluated."""
        slot = self._slots.first(among)
        examined = examine(clause.node, *clause.my_and_target(job, slot), self._evaluator.context)
        if not examined.parts and not examined.failure:
            return ()
        return ((f"on {slot_name(slot)}, " if self._noun == "slot" else "") + failures(examined),)
