"""Evaluate a condition clause by clause, to say why it does not hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad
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
    """A cache key. Nodes compare by printing their trees, so it goes by which node it holds."""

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
    """An attribute that a clause names. `name` is as written, such as `TARGET.Memory`.

    `owner` is "my" or "target", for the ad given to `examine` that has it, or empty if neither has.
    """

    name: str
    owner: str
    value: Value

    def __str__(self) -> str:
        return f"{self.name} is {format_value(self.value, old=True)}"


class Clause(NamedTuple):
    """A condition and its value. A chain has an `op`, `&&` or `||`, and `parts`; any other has `readings`.

    An attribute that holds a chain is opened, and `within` names it in the clauses found there.
    `failure` is why the value is an error, if the evaluation was circular or ran past a limit.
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
        return is_true(self.value)

    @property
    def text(self) -> str:
        return unparse(self.node, old=True)

    def culprits(self) -> Iterator[Clause]:
        """The simplest clauses that keep this one from holding, left to right."""
        if self.holds:
            return
        failing = [part for part in self.parts if not part.holds]
        if not failing:
            yield self
        for part in failing:
            yield from part.culprits()


def examine(
    node: Node, my: Ad, target: Ad | None = None, context: Context = DEFAULT, *, detached: bool = False
) -> Clause:
    """Every clause is evaluated, even one that a short circuit would pass over.

    `detached` is as for `compile_expression`.
    """
    return _Examiner(my, target, context, detached).clause(node, "my", "", _MAX_DEPTH)


class _Examiner:
    """`side` is the ad in which an expression stands: "my" or "target"."""

    def __init__(self, my: Ad, target: Ad | None, context: Context, detached: bool) -> None:
        self._ads = {"my": my, "target": target}
        self._context = context
        self._steps = _ALLOWANCE
        self._detached = detached
        self._opened: set[tuple[str, str]] = set()
        self._readings: dict[tuple[str, str], Reading] = {}

    def clause(self, node: Node, side: str, within: str, depth: int) -> Clause:
        node = unwrap(node)
        if depth and type(node) is Reference and (opened := self._open(node, side, depth)):
            return opened
        value, failure = self._evaluate(node, side, self._detached and not within)
        if depth and type(node) is Binary and node.op in ("&&", "||"):
            parts = tuple(
                self.clause(part, side, within, depth - 1)
                for part in operands(node, node.op)
                if self._steps > 0
            )
            return Clause(node, value, node.op, parts, (), within, failure)
        named = {(found.prefix, found.name.lower()): found for found in references(node)}
        readings = tuple(self._read(reference, side) for reference in named.values() if self._steps > 0)
        return Clause(node, value, "", (), readings, within, failure)

    def _open(self, reference: Reference, side: str, depth: int) -> Clause | None:
        """Each attribute is opened once, so that attributes which repeat each other cannot multiply."""
        owner, held = self._find(reference, side)
        key = owner, reference.name.lower()
        if type(held) is not Binary or held.op not in ("&&", "||") or key in self._opened:
            return None
        self._opened.add(key)
        return self.clause(held, owner, reference.name, depth - 1)

    def _read(self, reference: Reference, side: str) -> Reading:
        name = unparse(reference, old=True)
        if (side, name) not in self._readings:
            owner, value = self._find(reference, side)[0], self._evaluate(reference, side)[0]
            self._readings[side, name] = Reading(name, owner, value)
        return self._readings[side, name]

    def _find(self, reference: Reference, side: str) -> tuple[str, Node | None]:
        other = _other(side)
        for owner in {"": (side, other), "my": (side,), "target": (other,), None: ()}[reference.prefix]:
            ad = self._ads[owner]
            if ad is not None and (held := ad.node(reference.name)) is not None:
                return owner, unwrap(held)
        return "", None

    def _evaluate(self, node: Node, side: str, detached: bool = False) -> tuple[Value, str]:
        my, target = self._ads[side], self._ads[_other(side)]
        try:
            return evaluate(_compiled[_Compilation(node, detached)], my, target, self._context), ""
        except EvaluationError as error:
            return ERROR, error.message
        finally:
            self._steps -= MAX_STEPS - self._context.steps


def _other(side: str) -> str:
    return "target" if side == "my" else "my"
