"""Both sides' requirements, clause by clause, over all slots."""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.compiler import Expression, compile_expression
from shunter.classad.context import Context
from shunter.classad.evaluation import evaluate_or_error
from shunter.classad.nodes import Binary, Literal, Node, Reference, operands, unwrap
from shunter.classad.operators import truth
from shunter.classad.printer import unparse
from shunter.classad.values import ERROR, UNDEFINED, Value
from shunter.match.ads import RESOURCE_LIMITS, Memo
from shunter.match.report import Side
from shunter.match.slots import Mask, Slots, mask_of
from shunter.submit.appended import appended_clauses
from shunter.transform.watch import Watch

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}
_MIRRORED = {">=": "<=", ">": "<", "<=": ">=", "<": ">"}
_CODES: dict[Value, int] = {False: 0, True: 1, UNDEFINED: 2, ERROR: 4}
_MAX_OPENING_DEPTH = 8
_MAX_CLAUSES = 100
# Slots with a rarer policy than these are tested on their START as a whole.
_MAX_POLICIES = 32
_JOBS_REMEMBERED = 64


class Clause(NamedTuple):
    """An operand of `&&`. `within` is the attribute where it stands; `appended`, that submit added it."""

    side: Side
    text: str
    node: Node
    within: str
    appended: bool = False


class Outcome(NamedTuple):
    """Where a clause has each value, and which attributes it read."""

    true: Mask
    undefined: Mask
    error: Mask
    slot_keys: tuple[str, ...]
    job_keys: tuple[str, ...]


class Tally(NamedTuple):
    """`among` are the slots that the clause applies to, and `blocks` those where it does not hold."""

    clause: Clause
    among: Mask
    blocks: Mask
    outcome: Outcome


class Threshold(NamedTuple):
    """A clause that reads `attribute op bound`, for an attribute of the slot."""

    key: str
    op: str
    bound: Node


def blocked(tallies: Iterable[Tally]) -> Mask:
    return reduce(operator.or_, (tally.blocks for tally in tallies), 0)


def threshold(clause: Clause, job: Ad) -> Threshold | None:
    node = clause.node
    if type(node) is not Binary or node.op not in _ORDERINGS:
        return None
    for near, op, far in ((node.left, node.op, node.right), (node.right, _MIRRORED[node.op], node.left)):
        if type(near := unwrap(near)) is Reference and names_slot(near, clause.side, job):
            return Threshold(near.name.lower(), op, far)
    return None


def names_slot(reference: Reference, side: Side, job: Ad) -> bool:
    """A bare name that the job lacks can only be the slot's."""
    if reference.prefix == "":
        return reference.name not in job
    return reference.prefix == ("target" if side == "job" else "my")


def split(ad: Ad, name: str, side: Side, only: str = "") -> list[Clause]:
    """The clauses of an attribute. Expressions that it names are opened; with `only`, just that one."""
    opened = {name.lower()}

    def clauses(node: Node, within: str, depth: int) -> Iterator[Clause]:
        added = appended_clauses(node) if side == "job" else ()
        appended = {id(part) for clause in added for part in operands(clause, "&&")}
        for part in operands(node, "&&"):
            if (
                depth
                and type(part) is Reference
                and part.prefix in ("", "my")
                and only in ("", part.name.lower())
            ):
                held = ad.node(part.name)
                if held is not None and type(held) is not Literal and part.name.lower() not in opened:
                    opened.add(part.name.lower())
                    yield from clauses(held, part.name, depth - 1)
                    continue
            yield Clause(side, unparse(part, old=True).strip(), part, within, id(part) in appended)

    root = ad.node(name)
    if root is None or type(root) is Literal:
        return [_whole(name, side)]
    return _bounded({clause.text: clause for clause in clauses(root, name, _MAX_OPENING_DEPTH)}.values())


def _bounded(clauses: Collection[Clause]) -> list[Clause]:
    """Each clause costs a pass over the slots, so those past the limit become one."""
    rest = {clause.text: clause for clause in [each for each in clauses if not each.appended][_MAX_CLAUSES:]}
    kept = [clause for clause in clauses if clause.text not in rest]
    if rest:
        node = reduce(partial(Binary, "&&"), (clause.node for clause in rest.values()))
        text = " && ".join(f"({text})" for text in rest)
        kept.insert(_MAX_CLAUSES, next(iter(rest.values()))._replace(text=text, node=node))
    return kept


def _whole(name: str, side: Side) -> Clause:
    return Clause(side, f"MY.{name}", Reference(name, Reference("MY")), name)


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
        self._splits: Memo[list[Clause]] = Memo(_JOBS_REMEMBERED)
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
        clauses = self._splits.result(job, lambda seen: split(seen, "Requirements", "job"))
        return [self.tally(clause, job) for clause in clauses]

    def slot_side(self, job: Ad) -> list[Tally]:
        return [test.tally(clause, job) for clause, test in self._slot_tests.values()]

    def tally(self, clause: Clause, job: Ad) -> Tally:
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


def _policies(slots: Slots, policy: str) -> list[tuple[Clause, Mask]]:
    """Each clause of the slots' policies, with the slots that have it."""
    found: dict[str, tuple[Clause, Mask]] = {}
    rest = slots.everyone
    for splitter in (
        lambda slot: split(slot, policy, "slot"),
        lambda slot: split(slot, policy, "slot", only=RESOURCE_LIMITS),
        lambda _: [_whole(policy, "slot")],
    ):
        for clauses, among in _commonest(slots, splitter, rest):
            rest &= ~among
            for clause in clauses:
                first, others = found.get(clause.text, (clause, 0))
                found[clause.text] = first, others | among
    places = list(dict.fromkeys(clause.within for clause, _ in found.values()))
    places.sort(key=lambda within: within.lower() == RESOURCE_LIMITS)
    return sorted(found.values(), key=lambda pair: places.index(pair[0].within))


def _commonest(
    slots: Slots, splitter: Callable[[Ad], list[Clause]], among: Mask
) -> Iterator[tuple[list[Clause], Mask]]:
    def texts_of(slot: Ad) -> tuple[str, ...]:
        return tuple(clause.text for clause in splitter(slot))

    each = slots.apply(texts_of, among).each
    for texts, _ in Counter(slots.pick(each, among)).most_common(_MAX_POLICIES):
        alike = mask_of(other == texts for other in each) & among
        yield splitter(slots.first(alike)), alike


class _Test:
    """One clause on a set of slots, for any job."""

    def __init__(self, survey: Survey, clause: Clause, among: Mask) -> None:
        self._slots, self._context = survey.slots, survey.context
        self._clause, self._among = clause, among
        self._expression = compile_expression(clause.node)
        self._outcomes: Memo[Outcome] = Memo(_JOBS_REMEMBERED)

    def tally(self, clause: Clause, job: Ad) -> Tally:
        outcome = self._outcomes.result(job, self._run)
        return Tally(clause, self._among, self._among & ~outcome.true, outcome)

    def _run(self, job: Ad) -> Outcome:
        watch = Watch(job.lines)
        watched, among = Ad(watch.as_dict()), self._among
        codes, keys = self._compare(watched) or self._evaluate(watched)
        slot_keys = set(keys)
        if self._clause.side == "slot":
            # A bare name that no slot has can only be meant for the job.
            slot_keys -= {key for key in slot_keys & watch.reads.keys() if not any(self._slots.column(key))}
        job_keys = tuple(key for key, line in watch.reads.items() if line or key not in slot_keys)
        return Outcome(codes & among, codes >> 1 & among, codes >> 2 & among, keys, job_keys)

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
        bound_on = self._evaluator(compile_expression(shape.bound), job)
        bounds, keys = self._slots.apply(bound_on, self._slots.everyone)
        if not {int, float}.issuperset(map(type, bounds)):
            return None
        return mask_of(map(_ORDERINGS[shape.op], amounts, bounds)), (shape.key, *keys)
