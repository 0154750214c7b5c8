"""Print syntax trees and values exactly as HTCondor does."""

from shunter.classad.strings import to_bytes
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
    Subscript,
    Unary,
)
from shunter.classad.syntax.plain import is_attribute_name
from shunter.classad.values import AdValue, ListValue, RelTime, Scalar, Special, Value

_OLD_SPELLINGS = {LOOSE_ELVIS: ELVIS}
_NEW_SPELLINGS = {LOOSE_ELVIS: ELVIS, "=?=": "is", "=!=": "isnt"}
_ESCAPES = [chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}" for byte in range(256)]
_ESCAPES[7:14] = "\\a", "\\b", "\\t", "\\n", "\\v", "\\f", "\\r"
# Opener, separator, closer and indentation.
_BRACKETS: dict[type, tuple[str, str, str, int]] = {ListNode: ("{", ",", "}", 3), Record: ("[", "; ", "]", 4)}
RESERVED_WORDS = frozenset(("error", "false", "is", "isnt", "parent", "true", "undefined"))
_NOT_FINITE = {"INF": 'real("INF")', "-INF": 'real("-INF")', "NAN": 'real("NaN")'}


def literal(value: Value) -> Node:
    """A tree that evaluates to `value`. Members of a list or an ad stay unevaluated."""
    if type(value) is RelTime:
        # HTCondor stores whole seconds.
        return Literal(RelTime(value.whole_seconds))
    if isinstance(value, ListValue | AdValue):
        return value.node()
    if not isinstance(value, Scalar):
        raise TypeError(f"a ClassAd value cannot be made of a {type(value).__name__}")
    return Literal(value)


def format_value(value: Value, *, old: bool = False) -> str:
    """A value as the text of an expression, in new or `old` syntax."""
    return unparse(literal(value), old=old)


def unparse(node: Node, *, old: bool = False) -> str:
    """Print the expression on one line: in the old syntax of long-form ads if `old`, else in the new.

    Old syntax cannot spell a line break in a string. HTCondor prints it raw, which would let a job add lines
    to a long-form ad; here it is `\\n` in both syntaxes.
    """
    text = _scalar(node.value, old) if type(node) is Literal else "".join(_pieces(node, old, indented=False))
    return text.replace("\n", "\\n")


def indented_pieces(node: Node) -> list[str]:
    """Print an expression with a line for each member of a list or ad, as a list of strings to be joined.

    This is the layout of the ClassAd function `unparse()`. Indentation can make it very long, so the caller
    can measure the strings before joining them.
    """
    return _pieces(node, False, indented=True)


def _pieces(node: Node, old: bool, *, indented: bool) -> list[str]:
    spellings = _OLD_SPELLINGS if old else _NEW_SPELLINGS
    parts = []
    margin = 0
    # A stack, so each node's pieces go on in reverse. A number sets the margin.
    pending: list[Node | str | int] = [node]
    while pending:
        item = pending.pop()
        if type(item) is str:
            parts.append(item)
        elif type(item) is Reference:
            if item.scope is None:
                parts.append(format_name(item.name, old=old))
            else:
                # HTCondor prints `4 .a` as `4.a`, which does not read back.
                dot = " ." if type(item.scope) is Literal and type(item.scope.value) in (int, float) else "."
                pending += dot + _word(item.name, old), item.scope
        elif type(item) is Literal:
            parts.append(_scalar(item.value, old))
        elif type(item) is Binary:
            pending += item.right, f" {spellings.get(item.op, item.op)} ", item.left
        elif type(item) is Parenthesized:
            pending += ")", item.inner, "("
        elif type(item) is Call:
            pending += ")", *_separated(item.arguments), _word(item.name, old) + "("
        elif type(item) is Conditional:
            pending += item.otherwise, " : ", item.then, " ? ", item.condition
        elif type(item) is Unary:
            pending += item.operand, " " + item.op
        elif type(item) is Subscript:
            pending += "]", item.index, "[", item.container
        elif type(item) is int:
            margin = item
        elif type(item) in _BRACKETS:
            assert isinstance(item, Node)
            pending += reversed(_bracketed(item, old, margin if indented else None))
    return parts


def _separated(nodes: tuple[Node, ...]) -> list[Node | str]:
    pieces: list[Node | str] = [","] * (2 * len(nodes) - 1)
    pieces[::2] = nodes[::-1]
    return pieces


def _bracketed(node: Node, old: bool, margin: int | None) -> list[Node | str | int]:
    opener, separator, closer, step = _BRACKETS[type(node)]
    before_member = ""
    pieces: list[Node | str | int] = [opener + " "]
    if margin is not None:
        outer = "\n" + " " * (margin + step)
        before_member = outer + " " * step
        pieces = [outer + opener, margin + 2 * step]
    for index, member in enumerate(node.children()):
        pieces += separator if index else "", before_member
        if type(node) is Record:
            pieces.append(format_name(node.attributes[index][0], old=old) + " = ")
        pieces.append(member)
    pieces += [" " + closer] if margin is None else [margin, outer + closer]
    return pieces


def format_name(name: str, *, old: bool = False) -> str:
    """An attribute's name, in single quotes if it needs them."""
    if is_attribute_name(name) and name.lower() not in RESERVED_WORDS:
        return name
    return _quoted(name, "'", old)


def _word(name: str, old: bool) -> str:
    """A name after `.` or before `(`. HTCondor never quotes one, which would let it inject an expression."""
    return name if name.lower() == "parent" else format_name(name, old=old)


def format_real(number: float, *, old: bool = False) -> str:
    """A real as HTCondor prints it: to 16 digits, and always with an exponent in new syntax."""
    if number == 0:
        return str(number)
    text = f"{number:.16G}" if old else f"{number:.15E}"
    return _NOT_FINITE.get(text) or (text if "." in text or "E" in text else text + ".0")


def _scalar(value: Scalar, old: bool) -> str:
    if isinstance(value, str):
        return _quoted(value, '"', old)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return format_real(value, old=old)
    if isinstance(value, Special):
        return value.value
    from shunter.classad.times import format_time_literal

    return format_time_literal(value)


def _quoted(text: str, quote: str, old: bool) -> str:
    if not old:
        text = text.replace("\\", "\\\\")
        if not (text.isascii() and text.isprintable()):
            text = "".join(map(_ESCAPES.__getitem__, to_bytes(text)))
    return quote + text.replace(quote, "\\" + quote) + quote
