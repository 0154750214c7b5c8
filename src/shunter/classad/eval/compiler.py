"""Compile a syntax tree to nested closures, with constants folded.

Each node has a *plan*: the parts that need code, and a function that builds its code from theirs. Planning
goes down the tree and building comes back up, both in loops, so a deep tree costs no stack.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

from shunter.classad.eval import control, lookups
from shunter.classad.eval.context import Context
from shunter.classad.eval.functions.registry import find_function
from shunter.classad.eval.operators import BINARY
from shunter.classad.eval.scope import (
    Code,
    Expression,
    List,
    Nowhere,
    RecordScope,
    Scope,
    as_expression,
    metered,
)
from shunter.classad.limits import CHARACTERS_PER_STEP, EvaluationError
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
)
from shunter.classad.values import ERROR, AdValue, ListValue, RelTime

_Builder: TypeAlias = Callable[[list[Code]], Code]
# The parts of a node that need code, and how to make the node's code from theirs.
_Plan: TypeAlias = tuple[Sequence[Node], _Builder]

_STEPS_PER_CALL = 4
_LONGEST_FOLDED_STRING = 4096


def compile_expression(node: Node, *, detached: bool = False) -> Expression:
    """Compile an expression, to be run by `evaluation.evaluate`.

    With `detached`, lists and ads written in the expression do not belong to the ad that it is evaluated on.
    That is so in HTCondor's transforms, where `EVALSET n {Cpus}[0]` gives `undefined`.
    """
    return as_expression(_compile(node, detached)[0])


def compile_metered(node: Node, name: str = "") -> Code:
    """Compile an expression so that every run of it counts against the step budget and the depth limit.

    This is for code that other expressions may run many times. `name` is the attribute that holds it, if any.
    """
    return metered(*_compile(node, False), name)


def _compile(tree: Node, detached: bool) -> tuple[Code, int]:
    """The code, and the most steps that it can take, not counting attributes and calls that it runs."""
    plans = []
    pending = [(tree, detached)]
    while pending:
        node, detached = pending.pop()
        node = unwrap(node)
        parts, build = _plan(node)
        if detached and type(node) in (ListNode, Record):
            build, detached = _detached(build), type(node) is ListNode
        plans.append((node, len(parts), build))
        pending += [(part, detached) for part in parts]
    # One allowance for all the folding, since a branch that never runs is folded too.
    nowhere = Nowhere(Context())
    codes: list[Code] = []
    weights: list[int] = []
    for node, count, build in reversed(plans):
        first = len(codes) - count
        inner, weight = codes[first:], 1 + sum(weights[first:])
        function = find_function(node.name) if type(node) is Call else None
        if type(node) in (ListNode, Record) or (function and function.repeats):
            inner, weight = list(map(metered, inner, weights[first:], _names(node, count))), 1
        code = build(inner)
        if function:
            weight += _STEPS_PER_CALL
            if function.pure and not any(map(callable, inner)):
                code = _folded(code, nowhere)
        if not callable(code):
            weight = 1 + len(code) // CHARACTERS_PER_STEP if type(code) is str else 1
        codes[first:], weights[first:] = [code], [weight]
    return codes[0], weights[0]


def _detached(build: _Builder) -> _Builder:
    def build_detached(codes: list[Code]) -> Code:
        make = as_expression(build(codes))
        return lambda scope: make(Nowhere(scope.context))

    return build_detached


def _names(node: Node, count: int) -> list[str]:
    return [name for name, _ in node.attributes] if type(node) is Record else [""] * count


def _folded(code: Code, nowhere: Scope) -> Code:
    """The constant value of code that reads nothing, or the code itself if the value is unfit to keep."""
    with suppress(EvaluationError):
        nowhere.context.spend(0)
        value = nowhere.run(code)
        too_long = type(value) is str and len(value) > _LONGEST_FOLDED_STRING
        if not too_long and not isinstance(value, ListValue | AdValue):
            return value
    return code


def _plan(node: Node) -> _Plan:
    if type(node) is Literal:
        # HTCondor evaluates the literal `relTime("1:30")` to a plain real, and `relTime(90)` to a time.
        return (), lambda _: node.value.seconds if type(node.value) is RelTime else node.value
    if type(node) is Reference:
        return _plan_reference(node)
    if type(node) is Binary:
        return _plan_binary(node)
    if _is_conditional(node):
        return _conditional_parts(node), control.conditional
    if type(node) is Call:
        function = find_function(node.name)
        if function is None or not function.accepts(len(node.arguments)):
            return (), lambda _: ERROR
        return node.arguments, lambda codes: function.build(node, codes)
    if type(node) is Unary:
        return node.children(), lambda codes: control.unary(node.op, codes[0])
    if type(node) is Subscript:
        return node.children(), _subscript
    if type(node) is ListNode:
        return node.items, lambda codes: lambda scope: List(codes, scope, node)
    if type(node) is Record:
        return node.children(), lambda codes: _record(node, codes)
    return (), lambda _: Scope.root


def _plan_reference(node: Reference) -> _Plan:
    key, prefix = node.name.lower(), node.prefix
    if prefix == "target":
        return (), lambda _: lookups.target_attribute(key)
    if prefix is not None:
        return (), lambda _: lookups.attribute(key, bare=not prefix)

    def build(codes: list[Code]) -> Code:
        container = as_expression(codes[0])
        return lambda scope: lookups.select(container(scope), key, scope)

    return node.children(), build


def _plan_binary(node: Binary) -> _Plan:
    op = node.op
    if op in ("&&", "||"):
        return operands(node, op), lambda codes: control.logical(op == "||", codes)
    if op in (ELVIS, LOOSE_ELVIS):
        return operands(node, op), control.first_defined
    ops, rights = [], []
    left: Node = node
    while type(left) is Binary and left.op in BINARY:
        ops.append(left.op)
        rights.append(left.right)
        left = unwrap(left.left)
    return [left, *reversed(rights)], lambda codes: control.chain(ops[::-1], codes)


def _is_conditional(node: Node) -> bool:
    if type(node) is Call:
        return len(node.arguments) == 3 and node.name.lower() == "ifthenelse"
    return type(node) is Conditional


def _conditional_parts(node: Node) -> list[Node]:
    """Flatten `a ? b : c ? d : e` to the list of `a` to `e`."""
    parts = []
    while _is_conditional(node):
        condition, then, otherwise = node.children()
        parts += [condition, then]
        node = unwrap(otherwise)
    return [*parts, node]


def _subscript(codes: list[Code]) -> Code:
    container, index = map(as_expression, codes)
    return lambda scope: lookups.subscript(container(scope), index(scope))


def _record(node: Record, codes: list[Code]) -> Code:
    members = {name.lower(): (tree, code) for (name, tree), code in zip(node.attributes, codes, strict=True)}
    return lambda scope: RecordScope(node, members, scope)
