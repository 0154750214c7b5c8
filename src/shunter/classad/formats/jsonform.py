"""JSON, as `condor_q -json` prints it, and JSON Lines. An expression is the string `"\\/Expr(...)\\/"`."""

import json
import math
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from shunter.cache import Cache
from shunter.classad.ad import Pair, key_of, line_name, line_node, value_line
from shunter.classad.formats.bracketed import ParsedAd, Syntax, read_bracketed, require_depth
from shunter.classad.formats.fast.canonical import (
    DECIMAL,
    OPERATION,
    PLAIN_INTEGER,
    PLAIN_STRING,
    QUOTING_TEXT,
    WHOLE_REAL,
    WORD_OPERATORS,
)
from shunter.classad.formats.fast.columns import ValueKind
from shunter.classad.formats.fast.conversion import Conversion
from shunter.classad.formats.fast.layouts import Layouts
from shunter.classad.formats.fast.splitter import MARGIN, REACH, Splitter, balanced_text, search_closing_line
from shunter.classad.formats.lines import (
    LONG_FORM,
    REALS,
    expression_pair,
    merge,
    node_pair,
    ordinary_spaces,
    require_name,
    require_size,
    require_string,
)
from shunter.classad.formats.stream import MAX_ATTRIBUTES, TOO_MANY_ATTRIBUTES, Entry, Printer, Source
from shunter.classad.limits import MAX_NESTING
from shunter.classad.syntax.lexer import NEW_STRING
from shunter.classad.syntax.nodes import ListNode, Literal, Node, Record
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import format_real, unparse
from shunter.classad.values import UNDEFINED, RelTime

_EXPRESSION_MARK = '"\\/Expr('
_CONSTANTS = {True: "true", False: "false", None: "undefined"}
_NOT_FINITE = {"NaN": b'real("NaN")', "Infinity": b'real("INF")', "-Infinity": b'real("-INF")'}
_ESCAPES = {code: f"\\u{code:04X}" for code in range(32)} | {
    ord(character): "\\" + letter for character, letter in zip('\b\f\n\r\t\\"', 'bfnrt\\"', strict=True)
}

# Numbers stay as their text, in bytes, and objects as tuples of pairs. That makes a member a key for a cache
# in which 1, 1.0, true and "1" all differ.
_decode = json.JSONDecoder(
    object_pairs_hook=tuple,
    parse_int=str.encode,
    parse_float=str.encode,
    parse_constant=_NOT_FINITE.__getitem__,
).raw_decode
Member = tuple[str, Any]

_NO_EXPRESSION = r'(?!"/Expr\()'
_PLAIN = ValueKind(f"{_NO_EXPRESSION}{PLAIN_STRING}|{WHOLE_REAL}|{PLAIN_INTEGER}|false|true")
_STRINGS = ValueKind(f'{_NO_EXPRESSION}"{QUOTING_TEXT}"')
_OPERATIONS = ValueKind(
    OPERATION, wanted=(_EXPRESSION_MARK, ')\\/"'), escapes=(*WORD_OPERATORS, ('"', '\\"'))
)

_match_opening = re.compile(rf'\{{({MARGIN}|)"(?:\w*+(": ?))?').match
_search_closing = re.compile(r"\}(?=,? ?\{|,?\r?\n|\])").search
_FIRST_MEMBER_SIZE = 200


def read(source: Source) -> Iterator[Entry]:
    """The file's ads, whether they are in an array or one to a line."""
    marks_expressions = _EXPRESSION_MARK in source.head
    read_ad = partial(_read_ad, marks_expressions, cache(partial(_splitter, marks_expressions)))
    return read_bracketed(source, Syntax(read_ad, r"\{", r"\[", r"\]", "//.*"))


def _read_ad(
    marks_expressions: bool, splitter_for: Callable[[str], Splitter], text: str, start: int
) -> ParsedAd:
    if quick := _read_by_splitting(splitter_for, text, start):
        return quick
    members, end = _decode_ad(text, start)
    # HTCondor tells an expression from a string by its escaped slashes. Tools such as jq drop those escapes,
    # so in a file that has none, any "/Expr(...)/" is an expression.
    if marks_expressions and text.find('"/Expr(', start, end) >= 0:
        members, _ = _decode_ad(_disguised(text[start:end]), 0)
    if len(members) > MAX_ATTRIBUTES:
        return ParseError(TOO_MANY_ATTRIBUTES, start), end
    pairs: list[Pair] = []
    pending = iter(members)
    try:
        while len(pairs) < len(members):
            try:
                pairs.extend(map(_pair_of, pending))
            except TypeError:
                # An array cannot be a key.
                pairs.append(_read_member(members[len(pairs)]))
    except ParseError as error:
        name = json.dumps(members[len(pairs)][0], ensure_ascii=False)
        found = re.compile(re.escape(name) + r"\s*:").search(text, start, end)
        error.offset, error.length = (found.start(), len(name)) if found else (start, 1)
        return error, end
    return merge(pairs), end


def _read_by_splitting(splitter_for: Callable[[str], Splitter], text: str, start: int) -> ParsedAd | None:
    """Read an ad that has a member on each line, or all on one."""
    opening = _match_opening(text, start)
    if not opening:
        return None
    if margin := opening[1]:
        separator = f',{margin}"'
        closing = search_closing_line(margin, "}")(text, start, start + REACH)
    else:
        separator = ', "' if text.find(', "', start, start + _FIRST_MEMBER_SIZE) > 0 else ',"'
        closing = _search_closing(text, start, start + REACH)
    if not closing:
        return None
    body = text[opening.end(1) + 1 : closing.start()].removesuffix("\r")
    lines = splitter_for(opening[2] or '": ').read(body, separator)
    return (lines, closing.end()) if lines else None


def _read_piece(marks_expressions: bool, piece: str) -> Pair:
    """Read a piece from the splitter: exactly one member, without its first quote."""
    text = _disguised(f'{{"{piece}}}') if marks_expressions else f'{{"{piece}}}'
    members, end = _decode_ad(text, 0)
    if len(members) != 1 or end < len(text):
        raise ParseError("expected one member")
    return _read_member(members[0])


def _decode_ad(text: str, start: int) -> tuple[tuple[Member, ...], int]:
    if text[start] != "{":
        raise ParseError("expected `{`, the start of an ad", start)
    try:
        return _decode(text, start)
    except RecursionError:
        raise ParseError(f"the ad is nested more than {MAX_NESTING} deep", start) from None
    except json.JSONDecodeError as error:
        odd = text[error.pos : error.pos + 1]
        if ordinary_spaces(odd, NEW_STRING) != odd:
            return _decode_ad(text[:start] + ordinary_spaces(text[start:], NEW_STRING), start)
        problem = re.sub("( starting)? at$", "", error.msg).replace("'", "`").lower()
        # The `json` module has no error codes.
        offset = len(text) if problem.startswith("unterminated") else error.pos
        raise ParseError(f"invalid JSON: {problem}", offset) from None


def _disguised(text: str) -> str:
    """Put a NUL, which no real string holds, before each string that only looks like an expression."""
    if '"/Expr(' not in text:
        return text
    return re.sub(NEW_STRING, lambda string: re.sub(r'^"(?=/Expr\()', r'"\\u0000', string[0]), text)


def _string(value: str) -> str:
    return require_string(value[1:] if value.startswith("\0/Expr(") else value)


def _expression_in(value: str) -> str | None:
    return value[6:-2] if value.startswith("/Expr(") and value.endswith(")/") else None


def _read_member(member: Member) -> Pair:
    name, value = member
    if type(value) is bytes:
        if LONG_FORM.match_plain(line := f"{name} = {value.decode()}"):
            return key_of(name), line
        return expression_pair(require_name(name), value.decode(), old=False)
    require_name(name)
    if type(value) is str:
        require_size(value)
        if (expression := _expression_in(value)) is not None:
            return expression_pair(name, expression, old=False)
        if name.isidentifier():
            return key_of(name), value_line(name, _string(value))
    elif (value is None or type(value) is bool) and name.isidentifier():
        return key_of(name), f"{name} = {_CONSTANTS[value]}"
    require_size(repr(value))
    return node_pair(name, _node(value, 0), partial(_node, value, 0))


def _node(value: Any, depth: int) -> Node:
    require_depth(depth)
    if type(value) is list:
        return ListNode([_node(item, depth + 1) for item in value])
    if type(value) is tuple:
        return Record([(_string(name), _node(item, depth + 1)) for name, item in value])
    if type(value) is bytes:
        return parse(value.decode())
    if type(value) is str:
        expression = _expression_in(value)
        return Literal(_string(value)) if expression is None else parse(expression)
    return Literal(UNDEFINED if value is None else value)


def _weigh(member: Member) -> int:
    name, value = member
    return len(name) + 2 * len(value if type(value) is str or type(value) is bytes else repr(value))


def reading(marks_expressions: bool, colon: str) -> Conversion:
    r"""Return a cached converter from the members of a JSON object to an ad's lines.

    `colon` is the exact text between a member's name and its value. With `marks_expressions`, only a string
    with escaped slashes, `"\/Expr(...)\/"`, is an expression.
    """
    others = [_STRINGS, _OPERATIONS.inverse(), REALS]
    return Conversion(partial(_read_piece, marks_expressions), [_PLAIN], others, separator=colon)


@cache
def _layouts(marks_expressions: bool, colon: str) -> Layouts:
    return Layouts(reading(marks_expressions, colon))


def _splitter(marks_expressions: bool, colon: str) -> Splitter:
    return Splitter(_layouts(marks_expressions, colon), '[^"]*+"' + balanced_text(","))


_pair_of = Cache(_read_member, _weigh).__getitem__


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"') if text.isprintable() else text.translate(_ESCAPES)


def _format_node(node: Node, margin: str) -> str:
    """A value as JSON, with `margin` before each line of it."""
    inner = margin and margin + "  "
    match node:
        case ListNode(items):
            return f"[{','.join([inner + _format_node(item, inner) for item in items])}{margin}]"
        case Record(attributes):
            members = [
                f'{inner}"{_escaped(name)}": {_format_node(value, inner)}' for name, value in attributes
            ]
            return f"{{{','.join(members)}{margin}}}"
        case Literal(str(text)):
            return f'"{_escaped(text)}"'
        case Literal(int()):
            return unparse(node)
        case Literal(float(number)) | Literal(RelTime(seconds=number)) if math.isfinite(number):
            return format_real(number, old=True)
        case Literal(value) if value is UNDEFINED:
            return "null"
    return _escaped(unparse(node)).join(_OPERATIONS.wanted)


def _format_member(margin: str, line: str) -> Pair:
    """An attribute as a JSON member, without its first quote."""
    name = line_name(line)
    return key_of(name), f'{_escaped(name)}": {_format_node(line_node(line), margin)}'


def writing(margin: str) -> Conversion:
    """Return a cached converter from an ad's lines to the members of a JSON object.

    `margin` is a newline and the indentation, or is empty for output on one line.
    """
    others = [_STRINGS, _OPERATIONS, ValueKind(DECIMAL)]
    return Conversion(partial(_format_member, margin), [_PLAIN], others, new_separator='": ')


def printer() -> Printer:
    """A function that prints an ad as a JSON object, with a line for each member."""
    convert = Layouts(writing("\n  ")).converter()
    return lambda lines: '{\n  "' + ',\n  "'.join(convert(lines).values()) + "\n}\n"


def one_line_printer() -> Printer:
    """A function that prints an ad as one line of JSON Lines."""
    convert = Layouts(writing("")).converter()
    return lambda lines: '{"' + ',"'.join(convert(lines).values()) + "}\n"
