"""Bridge the differences between the ClassAd grammar of HTCondor 23.0 and today's."""

import re

from shunter.classad.syntax.lexer import quoted_pattern
from shunter.classad.syntax.nodes import Binary, Conditional, Node, Subscript, Unary, walk
from shunter.classad.syntax.parser import PRECEDENCE, parse
from shunter.classad.syntax.printer import unparse
from shunter.config.text import SourceText

_QUOTED = "|".join(quoted_pattern(old=False, quote=quote, without=r"\0") for quote in "\"'")
TOKEN = re.compile(
    rf"""(?P<comment>//[^\n]*+|/\*.*?\*/)|{_QUOTED}|(?P<open>/\*|["'])"""
    r"|(?P<number>\d++(?:\.\d++)?)(?P<unit>[BKMGTbkmgt])\b|[\w.]++|(?P<elvis>\?\s*+:)|\S",
    re.DOTALL | re.ASCII,
)
# The comment keeps the two characters apart for the parser, whichever release it follows.
_LOOSE = "?/**/:"
_UNITS = "BKMGT"
_TIGHTEST = max(PRECEDENCE.values()) + 1


def modernised(source: SourceText) -> SourceText:
    """Rewrite ClassAd text from HTCondor 23.0 so that today's parser gives it the same meaning.

    In 23.0, `?:` had the lowest precedence, and `2K` was the real number 2048.
    """
    parts, position = [], 0
    for token in TOKEN.finditer(source.text):
        if token["elvis"]:
            text = _LOOSE
        elif token["unit"]:
            text = repr(float(token["number"]) * 1024 ** _UNITS.index(token["unit"].upper()))
        else:
            continue
        parts += [source.slice(position, token.start()), SourceText.placed(text, source.span(*token.span()))]
        position = token.end()
    return SourceText.join([*parts, source.slice(position)])


def regrouped(node: Node) -> Node | None:
    """Return the tree that results from printing this one with no added parentheses, and parsing that.

    HTCondor did so to old routes, which could change how operators group. Returns None if no parentheses are
    needed, so that the meaning stays.
    """
    if not any(map(_needs_parentheses, walk(node))):
        return None
    return parse(modernised(SourceText.of(unparse(node), "")).text)


def _precedence(node: Node) -> int:
    if isinstance(node, Binary):
        return PRECEDENCE.get(node.op, 0)
    return 0 if isinstance(node, Conditional) else _TIGHTEST


def _needs_parentheses(node: Node) -> bool:
    match node:
        case Binary(op, left, right) if op in PRECEDENCE:
            is_chain = isinstance(right, Binary) and (right.op == op in ("&&", "||", "*") or op == "+")
            return _precedence(left) < PRECEDENCE[op] or _precedence(right) < PRECEDENCE[op] + (not is_chain)
        case Binary(_, first, _) | Conditional(first, _, _):
            return _precedence(first) == 0
        case Unary(_, operand) | Subscript(operand, _):
            return _precedence(operand) < _TIGHTEST
    return False
