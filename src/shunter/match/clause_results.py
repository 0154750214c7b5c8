"""Evaluate the job's and the slots' requirements clause by clause, over all slots at once.

A pool has thousands of slots and a queue thousands of jobs, but a clause reads only a few attributes of each.
So work is shared three ways. `Slots.apply` evaluates a clause once for each group of slots that agree on what
it reads. The result, a set of slots for each truth value, is memoized by what the clause read from the job.
And for a clause such as `TARGET.Memory >= RequestMemory`, all requests that lie between the same two amounts
on offer share one result, since no slot can tell them apart.

Each kind of sharing gives what plain evaluation would, provided that the clock stands still.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from shunter.cache import Cache, fast_paths_enabled
from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import attribute_or_error, evaluate_or_error
from shunter.classad.eval.operators import truth
from shunter.classad.eval.scope import line_code
from shunter.classad.values import ERROR, UNDEFINED, Value
from shunter.classad.views import TrackedAd, overlay
from shunter.match.ads import RESOURCE_LIMITS
from shunter.match.conjuncts import Conjunct, calls_random, compared_keys, split, unsplit
from shunter.match.slots import Mask, Slots, mask_of
from shunter.memo import Budget, ReadSetMemo

_CODES: dict[Value, int] = {False: 0, True: 1, UNDEFINED: 2, ERROR: 4}
# Slots with a rarer policy than these are tested on their START as a whole.
_MAX_POLICIES = 32
_CACHE_BYTES = 16 << 20
_JOBS_REMEMBERED = 64
# A GPU's properties are looked up in the job first, under a name that is that GPU's alone.
_MAX_KEYS = 100_000
# A result's weight, by which caches are bounded, leaves only this much room for its `sample`.
_LONGEST_SAMPLE = 1000

# A clause's text and place, and the length of its source, by which an edit finds it again.
_TestKey = tuple[str, str, bool, int]
# A clause, a request's rank among the amounts on offer, its line if it is computed, and the keys it reads.
_RankKey = tuple["_ClauseTest", int, str, tuple[str, ...]]


def match_memo(weight: int = 0, budget: int = 4 << 20, *, only_repeats: bool = False) -> ReadSetMemo[Any]:
    """Create a memo for matching results of about `weight` bytes each, up to `budget` bytes in all.

    It also keeps results that read the clock, which is safe because a `Matcher` freezes the time.
    """
    return ReadSetMemo(lambda _: weight, budget=Budget(budget), max_keys=_MAX_KEYS, only_repeats=only_repeats)


class ClauseValues(NamedTuple):
    """The sets of slots on which a clause is true, undefined or an error. On the others tested it is false.

    `slot_keys` and `job_keys` are the attributes that it read. `is_unrepeatable` says that it read the clock
    or a random number.
    """

    true: Mask
    undefined: Mask
    error: Mask
    slot_keys: tuple[str, ...]
    job_keys: tuple[str, ...]
    is_unrepeatable: bool


class ClauseResult:
    """The result of evaluating one clause for a job on many slots.

    `among` are the slots that it applies to, and `blocks` those on which it does not hold. Jobs with the same
    result share this object, so it can be a cache key. They may differ in an amount that the clause compares,
    such as RequestMemory; `sample` then has the first job's lines that give that amount.
    """

    __slots__ = ("among", "blocks", "clause", "is_random", "sample", "values", "weight")

    def __init__(self, clause: Conjunct, among: Mask, values: ClauseValues) -> None:
        self.clause, self.among, self.values = clause, among, values
        self.blocks = among & ~values.true
        self.weight = _weigh(clause.text, among)
        self.is_random = calls_random(clause)
        self.sample: dict[str, str] = {}

    def with_sample(self, job: AdView) -> AdView:
        """Return the job with its compared amount, such as RequestMemory, taken from a representative job.

        That is the first job that had this result, so all such jobs can share cached work that does not
        depend on the exact amount. If the clause compares no amount, the job is returned unchanged.
        """
        return overlay(job, self.sample) if self.sample else job


def _weigh(text: str, among: Mask) -> int:
    """An estimate of the bytes that a clause's result or test takes."""
    return 600 + 40 * len(text) + among.bit_length() // 2


def weigh_results(results: Iterable[ClauseResult]) -> int:
    """An estimate of the bytes that these results take."""
    return sum([result.weight for result in results])


def blocked(results: Iterable[ClauseResult]) -> Mask:
    """The slots on which any of these clauses fails."""
    blocks = 0
    for result in results:
        blocks |= result.blocks
    return blocks


class ClauseEvaluator:
    """Evaluates each clause of a job's Requirements, and of the slots' own, across a set of slots.

    `policy` names the slot attribute that must be true for a job. `earlier` is an evaluator for the same
    slots in another state, such as before draining; its results are reused for clauses whose inputs are
    unchanged.
    """

    def __init__(
        self,
        slots: Slots,
        context: Context,
        policy: str = "Requirements",
        earlier: "ClauseEvaluator | None" = None,
    ) -> None:
        self.slots = slots
        self.earlier = earlier
        self.is_unchanged = Cache[str, bool](
            lambda key: earlier is not None and earlier.slots.column(key) == slots.column(key), len
        ).__getitem__
        self.context = context
        self.known: ReadSetMemo[ClauseResult] = match_memo(budget=_CACHE_BYTES)
        self.ranked = Cache[_RankKey, list[ClauseResult]](
            lambda _: [], lambda key: key[0].weight + len(key[2]), _CACHE_BYTES
        )
        self._job_tests = Cache[_TestKey, list[_ClauseTest]](
            lambda _: [], lambda key: _weigh(key[0], slots.every), _CACHE_BYTES
        )
        self._splits: ReadSetMemo[list[_ClauseTest]] = match_memo(
            _CACHE_BYTES // _JOBS_REMEMBERED, _CACHE_BYTES
        )
        self._slot_tests = {
            clause.text: _ClauseTest(self, clause, among) for clause, among in _policies(slots, policy)
        }

    def results(self, job: AdView) -> list[ClauseResult]:
        """The results of all clauses: the job's, then the slots'."""
        return self.job_side(job) + self.slot_side(job)

    def job_side(self, job: AdView) -> list[ClauseResult]:
        """The results of the clauses of the job's Requirements."""
        return [test.constant or test.result(job) for test in self._splits.result(job, self._split)]

    def slot_side(self, job: AdView) -> list[ClauseResult]:
        """Evaluate each clause of the slots' own requirements, such as START, against the job."""
        return [test.constant or test.result(job) for test in self._slot_tests.values()]

    def result(self, clause: Conjunct, job: AdView) -> ClauseResult:
        """Evaluate one clause for the job across the slots.

        A job-side clause need not be in its Requirements.
        """
        return self._test(clause).result(job)

    def _split(self, job: AdView) -> "list[_ClauseTest]":
        return [*map(self._test, split(job, "Requirements", "job"))]

    def _test(self, clause: Conjunct) -> "_ClauseTest":
        side, text, node, within, appended = clause
        if side == "slot":
            return self._slot_tests[text]
        held = self._job_tests[text, within, appended, node.end - node.start]
        if not held:
            held.append(_ClauseTest(self, clause, self.slots.every))
        return held[0]

    def passing(self, results: Iterable[ClauseResult]) -> Mask:
        """The slots on which all of these clauses hold."""
        return self.slots.every & ~blocked(results)


def _policies(slots: Slots, policy: str) -> list[tuple[Conjunct, Mask]]:
    """Each clause of the slots' policies, with the slots that have it."""
    found: dict[str, tuple[Conjunct, Mask]] = {}
    rest = slots.every
    # Splitting a START is slow, and is wasted on one that is too rare to be shown.
    starts = {line for line, _ in Counter(slots.column("start")).most_common(_MAX_POLICIES)}
    attempts: list[tuple[Callable[[AdView], list[Conjunct]], Mask]] = [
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
    slots: Slots, splitter: Callable[[AdView], list[Conjunct]], among: Mask
) -> Iterator[tuple[list[Conjunct], Mask]]:
    """The commonest lists of clauses that `splitter` gives, each with the slots that have it."""

    def texts_of(slot: AdView) -> tuple[str, ...]:
        return tuple(clause.text for clause in splitter(slot))

    each = slots.apply(texts_of, among).each
    for texts, _ in Counter(slots.pick(each, among)).most_common(_MAX_POLICIES):
        alike = mask_of(other == texts for other in each) & among
        yield splitter(slots.first(alike)), alike


class _ClauseTest:
    """Evaluates one clause for any job. `constant` is its result, if it reads nothing of the job."""

    def __init__(self, evaluator: ClauseEvaluator, clause: Conjunct, among: Mask) -> None:
        self._evaluator, self._slots, self._context = evaluator, evaluator.slots, evaluator.context
        self._clause, self._among = clause, among
        self._expression = compile_expression(clause.node)
        self.weight = _weigh(clause.text, among)
        self.constant: ClauseResult | None = None
        slot_key, self._request = compared_keys(clause) or ("", "")
        self._request_keys: tuple[str, ...] = (self._request,)
        self._distinct_numbers = (
            self._slots.distinct_numbers(slot_key) if slot_key and fast_paths_enabled() else []
        )

    def result(self, job: AdView) -> ClauseResult:
        if (offered := self._distinct_numbers) and (line := job.line(self._request)):
            amount, keys, formula = line_code[line], self._request_keys, ""
            if callable(amount):
                (amount, keys), formula = self._computed_request(job), line
            if type(amount) is int:
                # Requests between the same two amounts on offer fare alike.
                rank = bisect_left(offered, amount) + bisect_right(offered, amount)
                held = self._evaluator.ranked[self, rank, formula, keys]
                if not held:
                    held.append(self._compute(job))
                    held[0].sample = held[0].sample or dict(job.only(keys).pairs())
                return held[0]
        return self.constant or self._evaluator.known.result(job, self._compute, self, self.weight)

    def _computed_request(self, job: AdView) -> tuple[Value, tuple[str, ...]]:
        """The value of a request such as `RequestDisk = DiskUsage`, and the job's keys that it reads.

        The value is undefined unless those attributes alone decide it, and are short enough to keep.
        """
        tracked, slot, draws = TrackedAd(job), TrackedAd(Ad()), self._context.unrepeatable
        amount = attribute_or_error(tracked, self._request, slot, self._context)
        own, other = tracked.tracker, slot.tracker
        if other.reads or other.read_everything or own.read_everything or not all(own.reads.values()):
            return UNDEFINED, ()
        if sum(map(len, filter(None, own.reads.values()))) > _LONGEST_SAMPLE:
            return UNDEFINED, ()
        return amount if draws == self._context.unrepeatable else UNDEFINED, (*own.reads,)

    def _compute(self, job: AdView) -> ClauseResult:
        tracked, evaluator = TrackedAd(job), self._evaluator
        found = None
        if evaluator.earlier and self._clause.side == "job":
            found = evaluator.earlier.result(self._clause, tracked)
        if not found or not all(map(evaluator.is_unchanged, found.values.slot_keys)):
            found = ClauseResult(self._clause, self._among, self._run(tracked := TrackedAd(job)))
        if not tracked.tracker.reads and not tracked.tracker.read_everything:
            self.constant = found
        return found

    def _run(self, job: TrackedAd) -> ClauseValues:
        among, reads, draws = self._among, job.tracker.reads, self._context.unrepeatable
        codes, keys = self._evaluate(job)
        slot_keys = set(keys)
        if self._clause.side == "slot":
            # A bare name that no slot has can only be meant for the job.
            slot_keys -= {key for key in slot_keys & reads.keys() if not self._slots.has(key)}
        job_keys = tuple(key for key, line in reads.items() if line or key not in slot_keys)
        masks = codes & among, codes >> 1 & among, codes >> 2 & among
        return ClauseValues(*masks, keys, job_keys, draws != self._context.unrepeatable)

    def _evaluate(self, job: AdView) -> tuple[int, tuple[str, ...]]:
        def code_on(slot: AdView) -> int:
            my, target = self._clause.my_and_target(job, slot)
            return _CODES[truth(evaluate_or_error(self._expression, my, target, self._context))]

        codes, keys = self._slots.apply(code_on, self._among)
        return int.from_bytes(bytes([code or 0 for code in codes]), "little"), keys
