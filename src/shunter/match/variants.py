"""Compile lines that differ only in their numbers and strings once, as when each slot has its own START."""

import re
from collections.abc import Collection, Sequence
from contextvars import ContextVar
from itertools import accumulate

from shunter.classad.ad import line_name, line_node, line_text
from shunter.classad.eval.compiler import compile_metered
from shunter.classad.eval.scope import Code, Expression, Scope, line_code
from shunter.classad.syntax.nodes import Blank, ListNode, Literal, Node, Record, Reference, rewrite, walk
from shunter.classad.values import Value

# The text of an expression, with its literals at the odd places.
_Parts = Sequence[str]

_LITERAL = r'("[^"]{0,200}"|\b(?<!\.)[0-9]{1,18}\b(?!\.))'
_LEAST_ALIKE = 16
_running: ContextVar[_Parts] = ContextVar("running")


def compile_lines(lines: Collection[str]) -> dict[str, Code]:
    """The code for each of these lines of one attribute."""
    shapes: dict[tuple[str, ...], dict[str, _Parts]] = {}
    if len(lines) >= _LEAST_ALIKE:
        split = re.compile(_LITERAL).split
        for line in filter(_may_have_variants, lines):
            parts = split(line_text(line))
            shapes.setdefault(tuple(parts[::2]), {})[line] = parts
    codes: dict[str, Code] = {}
    for alike in shapes.values():
        if len(alike) >= _LEAST_ALIKE and (shared := _compile_shape(alike)):
            codes |= {line: _filled(shared, parts) for line, parts in alike.items()}
    return codes | {line: line_code[line] for line in lines if line not in codes}


def _may_have_variants(line: str) -> bool:
    """Plain values need no compiler, and lists can have no blanks."""
    return type(line) is str and line.count(" ") > 2 and line[-1] not in "}]" and "\\" not in line


def _compile_shape(alike: dict[str, _Parts]) -> Expression | None:
    """None unless all that differs between the lines can be left blank."""
    line, parts = next(iter(alike.items()))
    ends = list(accumulate(map(len, parts)))
    differing = [at for at, texts in enumerate(zip(*alike.values(), strict=True)) if len(set(texts)) > 1]
    places = {(ends[at - 1], ends[at]): at for at in differing}

    def open_up(node: Node) -> Node:
        is_plain = type(node) is Literal and type(node.value) in (int, str)
        at = places.pop((node.start, node.end), 0) if is_plain else 0
        return Blank(lambda: _value(_running.get()[at])) if at else node

    tree = rewrite(line_node(line), open_up)
    # An evaluation may print these, or look into them once the line has run.
    closed = (part for part in walk(tree) if type(part) in (ListNode, Record, Reference))
    if places or not callable(line_code[line]) or any(Blank in map(type, walk(part)) for part in closed):
        return None
    code = compile_metered(tree, line_name(line))
    return code if callable(code) else None


def _value(literal: str) -> str | int:
    return literal[1:-1] if literal[0] == '"' else int(literal)


def _filled(shared: Expression, parts: _Parts) -> Expression:
    def run(scope: Scope) -> Value:
        outer = _running.set(parts)
        try:
            return shared(scope)
        finally:
            _running.reset(outer)

    return run
