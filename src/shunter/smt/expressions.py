"""Evaluate a ClassAd expression on the symbolic state of a job."""

from collections.abc import Callable, Iterable
from functools import reduce

from shunter.classad.ad import line_node
from shunter.classad.analysis.types import Type, type_of
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.eval.functions.registry import find_function
from shunter.classad.eval.scope import BUILT_IN_NAMES
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Call,
    Conditional,
    ListNode,
    Literal,
    Node,
    Record,
    Reference,
    Subscript,
    Unary,
    operands,
    unwrap,
    walk,
)
from shunter.classad.syntax.printer import indented_pieces, literal, unparse
from shunter.classad.values import ERROR, UNDEFINED, Value
from shunter.diagnostics import Span
from shunter.release import Change
from shunter.routing.umbrella import QUERY_AD
from shunter.smt import operators
from shunter.smt.errors import NotModelledError
from shunter.smt.functions.call import Application
from shunter.smt.inputs import NOW
from shunter.smt.lists import subscript, written_list
from shunter.smt.opaque import VALUE_SORTS, opaque
from shunter.smt.state import PLACEHOLDER, Expression, State, Stored, Unmodelled
from shunter.smt.strings import decimal, joined
from shunter.smt.terms import Sort, Term, string
from shunter.smt.values import ABSENT, FAILED, UNDEFINED_CASE, Symbolic, Union, combine, example, known

# These look at their arguments as expressions, and may read any attribute.
_REFLECTIVE = ("eval", "unresolved", "evalineachcontext", "countmatches")


def constant_value(node: Node) -> Value:
    """The value of an expression that reads nothing."""
    return evaluate(compile_expression(node))


def is_data(node: Node) -> bool:
    """Whether an expression is a literal, or a list or an ad of such."""
    return all(type(part) in (Literal, ListNode, Record) for part in walk(node))


class Evaluator:
    """Evaluates ClassAd expressions symbolically, against a `State` that must not change meanwhile.

    The flags `my` and `target` say in which scopes the job is. Without `my`, MY is the query ad of HTCondor's
    first matching stage. `span` is the line to report if part of an expression is not modelled.
    """

    def __init__(self, state: State, span: Span | None, *, my: bool = True, target: bool = False) -> None:
        self._state = state
        self._span = span
        self._scopes = {"my": my, "target": target, "": my or target}
        self._values: dict[str, Symbolic] = {}
        self._open: set[str] = set()
        self._cycles = 0

    def condition(self, node: Node) -> Symbolic:
        """Evaluate an expression as `value` does, and note that it is used as a boolean."""
        self._note_use(node, Type.BOOLEAN)
        return self.value(node)

    def value(self, node: Node) -> Symbolic:
        """Evaluate an expression symbolically. A subexpression that is not modelled gets an unknown value."""
        node = unwrap(node)
        try:
            return self._modelled(node)
        except NotModelledError as error:
            return self._unknown(repr(node), error.construct, error.span or self._span)

    def _unknown(self, what: object, construct: str, span: Span | None) -> Symbolic:
        key = self._state.key_for(what, *self._scopes.values())
        return opaque(key, [], {*VALUE_SORTS, Sort.FAILED}, None, construct, span)

    def _opaque(
        self, construct: str, case: Term, sorts: Iterable[Sort], compute: Callable[[Value], Value]
    ) -> Symbolic:
        return opaque(construct, [Union.of(case)], sorts, compute, construct, self._span)

    def _modelled(self, node: Node) -> Symbolic:
        match node:
            case Literal() | ListNode() | Record() if is_data(node):
                if type(node) is Literal and type(node.value) is str:
                    self._state.job.spellings.add(node.value)
                return known(constant_value(node))
            case Reference():
                return self._reference(node)
            case Unary(op, operand):
                self._note_use(operand, Type.BOOLEAN if op == "!" else Type.INTEGER)
                return operators.unary(op, self.value(operand))
            case Binary():
                return self._binary(node)
            case Conditional():
                return self._conditional(*node.children())
            case Call():
                return self._call(node)
            case ListNode(items):
                return written_list(node, [self.value(item) for item in items])
            case Subscript(container, index):
                return combine(subscript, self.value(container), self.value(index))
        raise NotModelledError("a nested ad that holds expressions")

    def _conditional(self, condition: Node, then: Node, otherwise: Node) -> Symbolic:
        return operators.conditional(self.condition(condition), self.value(then), self.value(otherwise))

    def _binary(self, node: Binary) -> Symbolic:
        if node.op in ("&&", "||"):
            return operators.logical(node.op, [self.condition(each) for each in operands(node, node.op)])
        for operand, other in (node.left, unwrap(node.right)), (node.right, unwrap(node.left)):
            if type(other) is Literal:
                self._note_use(operand, type_of(other.value) & Type.SCALAR)
            elif node.op in ("<", "<=", ">", ">=", "+", "-", "*", "/", "%"):
                self._note_use(operand, Type.INTEGER)
        if node.op in (ELVIS, LOOSE_ELVIS):
            return reduce(operators.first_defined, map(self.value, operands(node, node.op)))
        return operators.binary(node.op, self.value(node.left), self.value(node.right))

    def _note_use(self, node: Node, used_as: Type) -> None:
        if type(node := unwrap(node)) is Reference:
            self._state.job.note_use(node.name, used_as)

    def _reference(self, node: Reference) -> Symbolic:
        key, prefix = node.name.lower(), node.prefix
        if hole := self._state.placeholders.holes.get(node.name):
            assert hole.value
            return hole.value
        if node.scope and prefix is None:
            return combine(self._selected, self.value(node.scope)).then(
                lambda case: (
                    self._unknown(repr(node), f"`.{node.name}` of a nested ad", self._span)
                    if case is ABSENT
                    else Union.of(case)
                )
            )
        if key in BUILT_IN_NAMES and (key != "currenttime" or prefix or not self._scopes["my"]):
            raise NotModelledError(f"`{unparse(node)}`")
        if not self._scopes["my"] and prefix != "target" and key in QUERY_AD:
            return self._circular()
        self._state.job.note_use(node.name)
        return self.attribute(key) if self._scopes[prefix or ""] else known(UNDEFINED)

    @staticmethod
    def _selected(container: Term) -> Symbolic:
        """`container.name`; ABSENT where there is something to look into."""
        if container.sort in (Sort.AD, Sort.LIST):
            return Union.of(ABSENT)
        return known(UNDEFINED if container is UNDEFINED_CASE else ERROR)

    def attribute(self, key: str) -> Symbolic:
        """The value of one of the job's attributes."""
        if key in self._open:
            return self._circular()
        if key in self._values:
            return self._values[key]
        self._open.add(key)
        before = self._cycles, self._state.draws
        absent = NOW if key == "currenttime" else UNDEFINED_CASE
        value = self._state.attribute(key).then(lambda case: self._stored(absent if case is ABSENT else case))
        self._open.remove(key)
        # Inside a cycle, a value depends on where the evaluation began.
        if before == (self._cycles, self._state.draws):
            self._values[key] = value
        return value

    def _circular(self) -> Symbolic:
        self._cycles += 1
        is_undefined = self._state.config.release.has(Change.CIRCULAR_IS_UNDEFINED)
        return Union.of(UNDEFINED_CASE if is_undefined else FAILED)

    def _stored(self, stored: Stored) -> Symbolic:
        if isinstance(stored, Expression):
            return self.value(line_node(stored.line))
        if isinstance(stored, Unmodelled):
            return self._unknown(stored.key, stored.construct, stored.span)
        if stored.sort is Sort.EXOTIC:
            return self._opaque("a stored time", stored, VALUE_SORTS, read_back)
        return Union.of(stored)

    def _call(self, node: Call) -> Symbolic:
        name, function = node.name.lower(), find_function(node.name)
        if function is None or not function.accepts(len(node.arguments)):
            return known(ERROR)
        if name == "ifthenelse":
            return self._conditional(*node.arguments)
        if name == "unparse":
            return self._unparse(node.arguments[0])
        if name in _REFLECTIVE:
            raise NotModelledError(f"`{node.name}()`")
        return Application(node.name, self._state, self._span).result(*map(self.value, node.arguments))

    def _unparse(self, argument: Node) -> Symbolic:
        if type(argument) is not Reference:
            return known(ERROR)
        if PLACEHOLDER.search(name := unparse(argument)) or not self._scopes["my"]:
            raise NotModelledError("this use of `unparse()`")
        return self._state.attribute(name.lower()).then(self._printed) if name.isidentifier() else known("")

    def _printed(self, stored: Stored) -> Symbolic:
        if stored is ABSENT:
            return known("")
        if isinstance(stored, Expression) and not PLACEHOLDER.search(stored.line):
            return known("".join(indented_pieces(line_node(stored.line))))
        if not isinstance(stored, Term):
            return opaque(("unparse", stored), [], [Sort.STRING], None, "`unparse()`", self._span)
        if stored.is_constant:
            return known(_indented(example(stored)))
        if stored.sort is Sort.INT:
            return Union.of(decimal(stored))
        if stored.sort is not Sort.STRING:
            return self._opaque("`unparse()`", stored, [Sort.STRING], _indented)
        escaped = self._opaque("`unparse()` of a string", stored, [Sort.STRING], _escaped)
        return escaped.then(lambda text: Union.of(joined([string('"'), text, string('"')])))


def read_back(value: Value) -> Value:
    """What a value evaluates to once it has been stored in an attribute."""
    return constant_value(literal(value))


def _indented(value: Value) -> str:
    return "".join(indented_pieces(literal(value)))


def _escaped(value: Value) -> str:
    return _indented(value)[1:-1]
