"""Infer the types of an expression's parts from the types of the attributes that it reads.

An operator's result is found by running the real operator on an example of each type, so the inference cannot
drift from the evaluator. A function's result comes from its signature.

The types are those for ads that have the attributes: `undefined` is left out unless it is written. A real is
inferred only from something known to be one, so that "may be a real" is worth a warning. For the operators
that matter, an unknown real behaves as an unknown integer does.
"""

from collections.abc import Callable
from functools import cache, reduce
from operator import or_

from shunter.classad.analysis.signatures import SIGNATURES
from shunter.classad.analysis.types import Type, type_of
from shunter.classad.eval.functions.registry import find_function
from shunter.classad.eval.operators import BINARY, UNARY
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Call,
    Conditional,
    ListNode,
    Literal,
    Node,
    Parenthesized,
    Record,
    Reference,
    Unary,
    fold,
    unwrap,
)
from shunter.classad.values import ERROR, UNDEFINED, AbsTime, AdValue, ListValue, RelTime, Value

UNKNOWN = Type.VALUE & ~Type.REAL
_EXAMPLES: tuple[Value, ...] = (
    *(True, 2, 2.5, "a", UNDEFINED, ERROR),
    *(ListValue(), AdValue(), AbsTime(1, 0), RelTime(1)),
)
# These return one of the values that they are given, or a sum of them.
SELECTORS = ("min", "max", "sum", "quantize", "debug")


def infer_types(tree: Node, of_attribute: Callable[[Reference], Type]) -> dict[int, Type]:
    """Return the possible types of every node of an expression, keyed by `id(node)`.

    `of_attribute` gives the possible types of an attribute that the expression refers to.
    """
    types: dict[int, Type] = {}

    def infer(node: Node, children: list[Type]) -> Type:
        if type(node) is Reference:
            found = UNKNOWN if node.prefix is None else of_attribute(node)
        elif choices := alternatives(node):
            found = union([types[id(choice)] for choice in choices])
        elif type(node) is Call:
            found = _of_call(node, children, types)
        else:
            found = _of_operation(node, children)
        types[id(node)] = found
        return found

    fold(tree, infer)
    return types


def alternatives(node: Node) -> tuple[Node, ...]:
    """The operands between which a conditional chooses; none for any other node."""
    match node:
        case Conditional(_, then, otherwise):
            return then, otherwise
        case Binary(op, left, right) if op in (ELVIS, LOOSE_ELVIS):
            return left, right
        case Call(name, (_, then, otherwise)) if name.lower() == "ifthenelse":
            return then, otherwise
    return ()


def selected(call: Call) -> list[Node]:
    """Return the values among which a call such as `min(a, b)` or `max({a, b})` selects.

    The result is empty for a function that does not select among its arguments.
    """
    arguments = map(unwrap, call.arguments) if call.name.lower() in SELECTORS else ()
    return [item for each in arguments for item in (each.items if type(each) is ListNode else (each,))]


def union(types: list[Type]) -> Type:
    """Combine several sets of possible types into one."""
    return reduce(or_, types, Type(0))


def _of_operation(node: Node, children: list[Type]) -> Type:
    match node:
        case Literal(value):
            return type_of(value)
        case Binary("&&" | "||"):
            return Type.BOOLEAN
        case Binary(op) | Unary(op):
            return _of_operator(op, *children)
        case Parenthesized():
            return children[0]
        case ListNode():
            return Type.LIST
        case Record():
            return Type.AD
    return UNKNOWN


@cache
def _of_operator(op: str, left: Type, right: Type | None = None) -> Type:
    lefts = [each for each in _EXAMPLES if type_of(each) in left]
    if right is None:
        return union([type_of(UNARY[op](each)) for each in lefts])
    rights = [each for each in _EXAMPLES if type_of(each) in right]
    return union([type_of(BINARY[op](one, other)) for one in lefts for other in rights])


def _of_call(call: Call, arguments: list[Type], types: dict[int, Type]) -> Type:
    name = call.name.lower()
    function, signature = find_function(name), SIGNATURES.get(name)
    if function is None or signature is None or not function.accepts(len(arguments)):
        return UNKNOWN
    if name == "usermap":
        return union([Type.STRING, *arguments[3:]])
    if name in SELECTORS or name in ("pow", "random"):
        given = union([types[id(each)] for each in selected(call) or call.arguments])
        return signature.result & UNKNOWN | given & Type.REAL
    return signature.result & UNKNOWN or signature.result
