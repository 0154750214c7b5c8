"""Evaluate a condition clause by clause, to say why it does or does not hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeGuard

from shunter.cache import Cache
from shunter.classad.ad import AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import DEFAULT, Context
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.eval.scope import Expression, weigh_code
from shunter.classad.limits import MAX_STEPS, EvaluationError
from shunter.classad.syntax.nodes import Binary, Node, Reference, operands, references, unwrap
from shunter.classad.syntax.printer import format_value, unparse
from shunter.classad.values import ERROR, Value, is_true

# Deeper chains stay whole: each level evaluates all that is under it again.
_MAX_DEPTH = 12
# Once all the evaluations together have taken this many steps, further clauses and readings are left out.
_ALLOWANCE = 20 * MAX_STEPS


class _Compilation:
    """A cache key that compares nodes by identity, since comparing their trees is slow."""

    __slots__ = ("detached", "node")

    def __init__(self, node: Node, detached: bool) -> None:
        self.node, self.detached = node, detached

    def __hash__(self) -> int:
        return id(self.node)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Compilation and self.node is other.node and self.detached == other.detached


_compiled = Cache[_Compilation, Expression](
    lambda key: compile_expression(key.node, detached=key.detached), lambda key: weigh_code(unparse(key.node))
)


class Reading(NamedTuple):
    """An attribute that a clause refers to, with the value that it had.

    `name` is as written, such as `TARGET.Memory`. `owner` is the ad that has the attribute, "my" or "target",
    and is empty if neither does.
    """

    name: str
    owner: str
    value: Value

    def __str__(self) -> str:
        return f"{self.name} is {format_value(self.value, old=True)}"


class Clause(NamedTuple):
    """An evaluated condition, with the evaluated clauses that it is made of.

    For a chain of `&&` or `||`, `op` is the operator and `parts` are the operands. For any other condition,
    `readings` are the attributes that it refers to. A reference to an attribute that holds a chain is
    replaced by that chain, whose clauses have the attribute's name in `within`. `failure` says why the value
    is an error, if the evaluation was circular or ran past a limit.
    """

    node: Node
    value: Value
    op: str = ""
    parts: tuple[Clause, ...] = ()
    readings: tuple[Reading, ...] = ()
    within: str = ""
    failure: str = ""

    @property
    def holds(self) -> bool:
        """Whether the value counts as true."""
        return is_true(self.value)

    @property
    def text(self) -> str:
        """The condition in old syntax."""
        return unparse(self.node, old=True)

    def culprits(self) -> Iterator[Clause]:
        """Yield the innermost clauses that keep this condition from being true; none if it is true."""
        if self.holds:
            return
        failing = [part for part in self.parts if not part.holds]
        if not failing:
            yield self
        for part in failing:
            yield from part.culprits()

    def supporters(self) -> Iterator[Clause]:
        """Yield the innermost clauses that make this condition true, taking only the first of an `||`."""
        holding = [part for part in self.parts if part.holds]
        if not holding:
            yield self
        for part in holding[:1] if self.op == "||" else holding:
            yield from part.supporters()


def examine(
    node: Node,
    my: AdView,
    target: AdView | None = None,
    context: Context = DEFAULT,
    *,
    detached: bool = False,
) -> Clause:
    """Evaluate a condition and each of its clauses, even those that a short circuit would skip.

    With `detached`, lists and ads written in the condition cannot see the attributes of `my`, as in a
    transform.
    """
    return _Examiner(my, target, context, detached).clause(node, "my", "", _MAX_DEPTH)


class Opened(NamedTuple):
    """The attribute that a reference names, with its expression, `node`.

    `owner` is the ad that has the attribute: "my" or "target".
    """

    owner: str
    name: str
    node: Node


class AttributeOpener:
    """Replaces a clause that only names an attribute with the attribute's expression.

    Each attribute is opened once, so that attributes which name each other cannot multiply the clauses.
    """

    def __init__(self, my: AdView, target: AdView | None = None) -> None:
        self.ads = {"my": my, "target": target}
        self._opened: set[tuple[str, str]] = set()

    def find(self, reference: Reference, side: str) -> Opened | None:
        """Look up the attribute that a reference names. Returns None if it is not found.

        `side` is the ad in which the reference is written: "my" or "target".
        """
        other = _other(side)
        for owner in {"": (side, other), "my": (side,), "target": (other,), None: ()}[reference.prefix]:
            ad = self.ads[owner]
            if ad is not None and (held := ad.node(reference.name)) is not None:
                return Opened(owner, reference.name, unwrap(held))
        return None

    def open(self, clause: Node, side: str, is_wanted: Callable[[Opened], bool]) -> Opened | None:
        """Look up the attribute that a clause consists of, so that its expression can replace the clause.

        Returns None if the clause is more than a reference, or if the attribute is absent, was opened before
        or fails `is_wanted`.
        """
        found = self.find(clause, side) if type(clause) is Reference else None
        if (
            found is None
            or (key := (found.owner, found.name.lower())) in self._opened
            or not is_wanted(found)
        ):
            return None
        self._opened.add(key)
        return found


class _Examiner:
    """One examination and its step budget. `side` is the ad that an expression is in: "my" or "target"."""

    def __init__(self, my: AdView, target: AdView | None, context: Context, detached: bool) -> None:
        self._opener = AttributeOpener(my, target)
        self._context = context
        self._steps = _ALLOWANCE
        self._detached = detached
        self._readings: dict[tuple[str, str], Reading] = {}

    def clause(self, node: Node, side: str, within: str, depth: int) -> Clause:
        node = unwrap(node)
        if depth and (opened := self._opener.open(node, side, lambda found: _is_chain(found.node))):
            return self.clause(opened.node, opened.owner, opened.name, depth - 1)
        value, failure = self._evaluate(node, side, self._detached and not within)
        if depth and _is_chain(node):
            parts = tuple(
                self.clause(part, side, within, depth - 1)
                for part in operands(node, node.op)
                if self._steps > 0
            )
            return Clause(node, value, node.op, parts, (), within, failure)
        named = {(found.prefix, found.name.lower()): found for found in references(node)}
        readings = tuple(self._read(reference, side) for reference in named.values() if self._steps > 0)
        return Clause(node, value, "", (), readings, within, failure)

    def _read(self, reference: Reference, side: str) -> Reading:
        name = unparse(reference, old=True)
        if (side, name) not in self._readings:
            found, value = self._opener.find(reference, side), self._evaluate(reference, side)[0]
            self._readings[side, name] = Reading(name, found.owner if found else "", value)
        return self._readings[side, name]

    def _evaluate(self, node: Node, side: str, detached: bool = False) -> tuple[Value, str]:
        my, target = self._opener.ads[side], self._opener.ads[_other(side)]
        try:
            return evaluate(_compiled[_Compilation(node, detached)], my, target, self._context), ""
        except EvaluationError as error:
            return ERROR, error.message
        finally:
            self._steps -= MAX_STEPS - self._context.steps


def _is_chain(node: Node) -> TypeGuard[Binary]:
    return type(node) is Binary and node.op in ("&&", "||")


def _other(side: str) -> str:
    return "target" if side == "my" else "my"
