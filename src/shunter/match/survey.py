"""Both sides' requirements, clause by clause, over all slots."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.compiler import compile_expression
from shunter.classad.context import Context
from shunter.classad.evaluation import evaluate_or_error
from shunter.classad.operators import truth
from shunter.classad.scope import Expression
from shunter.classad.values import ERROR, UNDEFINED, Value
from shunter.classad.watch import Watch
from shunter.match.ads import RESOURCE_LIMITS
from shunter.match.conjuncts import ORDERINGS, Conjunct, split, threshold, thresholds, unsplit
from shunter.match.memo import Memo
from shunter.match.slots import Mask, Slots, mask_of

_CODES: dict[Value, int] = {False: 0, True: 1, UNDEFINED: 2, ERROR: 4}
# Slots with a rarer policy than these are tested on their START as a whole.
_MAX_POLICIES = 32
_JOBS_REMEMBERED = 64


class Outcome(NamedTuple):
    """Where a clause has each value, which attributes it read, and whether it read the clock or chance."""

    true: Mask
    undefined: Mask
    error: Mask
    slot_keys: tuple[str, ...]
    job_keys: tuple[str, ...]
    is_unrepeatable: bool


class Tally(NamedTuple):
    """`among` are the slots that the clause applies to, and `blocks` those where it does not hold."""

    clause: Conjunct
    among: Mask
    blocks: Mask
    outcome: Outcome


def blocked(tallies: Iterable[Tally]) -> Mask:
    return reduce(operator.or_, (tally.blocks for tally in tallies), 0)


class Survey:
    """`policy` is the slots' attribute that must accept the job.

    `earlier` surveyed the same slots in another state. It answers for clauses that read nothing new.
    """

    def __init__(
        self, slots: Slots, context: Context, policy: str = "Requirements", earlier: "Survey | None" = None
    ) -> None:
        self.slots = slots
        self._earlier = earlier
        self._is_unchanged = Cache[str, bool](
            lambda key: earlier is not None and earlier.slots.column(key) == slots.column(key), len
        )
        self.context = context
        self._splits: Memo[list[Conjunct]] = Memo(_JOBS_REMEMBERED)
        weight = _JOBS_REMEMBERED * len(slots.ads)
        self._job_tests = Cache[str, list[_Test]](
            lambda _: [], lambda text: weight + 40 * len(text), 64 << 20
        )
        self._slot_tests = {
            clause.text: (clause, _Test(self, clause, among)) for clause, among in _policies(slots, policy)
        }

    def tallies(self, job: Ad) -> list[Tally]:
        return self.job_side(job) + self.slot_side(job)

    def job_side(self, job: Ad) -> list[Tally]:
        clauses = self._splits.result(job, lambda seen: split(Ad(seen.as_dict()), "Requirements", "job"))
        return [self.tally(clause, job) for clause in clauses]

    def slot_side(self, job: Ad) -> list[Tally]:
        return [test.tally(clause, job) for clause, test in self._slot_tests.values()]

    def tally(self, clause: Conjunct, job: Ad) -> Tally:
        if clause.side == "slot":
            return self._slot_tests[clause.text][1].tally(clause, job)
        if self._earlier:
            known = self._earlier.tally(clause, job)
            if all(self._is_unchanged[key] for key in known.outcome.slot_keys):
                return known
        held = self._job_tests[clause.text]
        if not held:
            held.append(_Test(self, clause, self.slots.everyone))
        return held[0].tally(clause, job)

    def passing(self, tallies: Iterable[Tally]) -> Mask:
        return self.slots.everyone & ~blocked(tallies)


def _policies(slots: Slots, policy: str) -> list[tuple[Conjunct, Mask]]:
    """Each clause of the slots' policies, with the slots that have it."""
    found: dict[str, tuple[Conjunct, Mask]] = {}
    rest = slots.everyone
    # Splitting a START is slow, and is wasted on one that is too rare to be shown.
    starts = {line for line, _ in Counter(slots.column("start")).most_common(_MAX_POLICIES)}
    attempts: list[tuple[Callable[[Ad], list[Conjunct]], Mask]] = [
        (lambda slot: split(slot, policy, "slot"), mask_of(map(starts.__contains__, slots.column("start")))),
        (lambda slot: split(slot, policy, "slot", only=RESOURCE_LIMITS), rest),
        (lambda _: [unsplit(policy, "slot")], rest),
    ]
    for splitter, worthwhile in attempts:
        for clauses, among in _commonest(slots, splitter, rest & worthwhile):
            rest &= ~among
            for clause in clauses:
                first, others = found.get(clause.text, (clause, 0))
                found[clause.text] = first, others | among
    places = list(dict.fromkeys(clause.within for clause, _ in found.values()))
    places.sort(key=lambda within: within.lower() == RESOURCE_LIMITS)
    return sorted(found.values(), key=lambda pair: places.index(pair[0].within))


def _commonest(
    slots: Slots, splitter: Callable[[Ad], list[Conjunct]], among: Mask
) -> Iterator[tuple[list[Conjunct], Mask]]:
    def texts_of(slot: Ad) -> tuple[str, ...]:
        return tuple(clause.text for clause in splitter(slot))

    each = slots.apply(texts_of, among).each
    for texts, _ in Counter(slots.pick(each, among)).most_common(_MAX_POLICIES):
        alike = mask_of(other == texts for other in each) & among
        yield splitter(slots.first(alike)), alike


class _Test:
    """One clause on a set of slots, for any job."""

    def __init__(self, survey: Survey, clause: Conjunct, among: Mask) -> None:
        self._slots, self._context = survey.slots, survey.context
        self._clause, self._among = clause, among
        self._expression = compile_expression(clause.node)
        self._bounds = {each.op: compile_expression(each.bound) for each in thresholds(clause)}
        self._outcomes: Memo[Outcome] = Memo(_JOBS_REMEMBERED)

    def tally(self, clause: Conjunct, job: Ad) -> Tally:
        outcome = self._outcomes.result(job, self._run)
        return Tally(clause, self._among, self._among & ~outcome.true, outcome)

    def _run(self, watch: Watch) -> Outcome:
        watched, among = Ad(watch.as_dict()), self._among
        draws = self._context.unrepeatable
        codes, keys = self._compare(watched) or self._evaluate(watched)
        slot_keys = set(keys)
        if self._clause.side == "slot":
            # A bare name that no slot has can only be meant for the job.
            slot_keys -= {key for key in slot_keys & watch.reads.keys() if not self._slots.has(key)}
        job_keys = tuple(key for key, line in watch.reads.items() if line or key not in slot_keys)
        masks = codes & among, codes >> 1 & among, codes >> 2 & among
        return Outcome(*masks, keys, job_keys, draws != self._context.unrepeatable)

    def _evaluator(self, expression: Expression, job: Ad) -> Callable[[Ad], Value]:
        context = self._context
        if self._clause.side == "job":
            return lambda slot: evaluate_or_error(expression, job, slot, context)
        return lambda slot: evaluate_or_error(expression, slot, job, context)

    def _evaluate(self, job: Ad) -> tuple[int, tuple[str, ...]]:
        value_on = self._evaluator(self._expression, job)
        codes, keys = self._slots.apply(lambda slot: _CODES[truth(value_on(slot))], self._among)
        return int.from_bytes(bytes([code or 0 for code in codes]), "little"), keys

    def _compare(self, job: Ad) -> tuple[int, tuple[str, ...]] | None:
        """Free memory and disk differ on every slot, so they are compared without the evaluator."""
        shape = threshold(self._clause, job)
        amounts = shape and self._slots.numbers(shape.key)
        if not shape or not amounts:
            return None
        bound_on = self._evaluator(self._bounds[shape.op], job)
        bounds, keys = self._slots.apply(bound_on, self._slots.everyone)
        if not {int, float}.issuperset(map(type, bounds)):
            return None
        return mask_of(map(ORDERINGS[shape.op], amounts, bounds)), (shape.key, *keys)
