"""New ClassAd syntax, as `condor_q -long:new` prints it: `{ [ Name = expression; ... ], ... }`."""

import re
from collections.abc import Iterator
from functools import partial

from shunter.cache import Cache
from shunter.classad.ad import Pair, key_of, line_name, line_node
from shunter.classad.formats.bracketed import (
    ParsedAd,
    Syntax,
    read_bracketed,
    read_parts,
    require_depth,
    starts_next_ad,
    unclosed,
)
from shunter.classad.formats.fast.canonical import (
    DECIMAL,
    EXPRESSION,
    PLAIN_INTEGER,
    PLAIN_STRING,
    QUOTING_TEXT,
    WORD_OPERATORS,
)
from shunter.classad.formats.fast.columns import ValueKind
from shunter.classad.formats.fast.conversion import PLAIN_NAME, Conversion
from shunter.classad.formats.fast.layouts import Layouts
from shunter.classad.formats.fast.splitter import MARGIN, REACH, Splitter, balanced_text, search_closing_line
from shunter.classad.formats.lines import BLANKS, REALS, expression_pair, require_name, require_size
from shunter.classad.formats.stream import MAX_ATTRIBUTES, Entry, Printer, Source
from shunter.classad.syntax.lexer import NEW_STRING, QUOTED_NAME, read_quoted
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import RESERVED_WORDS, format_name, format_real, unparse

_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_SPACE = rf"(?:[\n{BLANKS}]++|{_COMMENT})*+"
_match_to_delimiter = re.compile(rf"""(?:[^"'/;\[\]]++|{NEW_STRING}|{QUOTED_NAME}|{_COMMENT}|/)*+""").match
_match_opening = re.compile(rf"\[({MARGIN}| )").match
_match_name = re.compile(rf"{_SPACE}(?:(\w++|{QUOTED_NAME}){_SPACE}(=)?[\n{BLANKS}]*+)?").match
# Values that read the same in both syntaxes.
_SHARED = f"{PLAIN_STRING}|{PLAIN_INTEGER}|false|true|undefined"
_PLAIN = ValueKind(_SHARED)
_STRINGS = ValueKind(f'"{QUOTING_TEXT}"')
_EXPRESSIONS = ValueKind(EXPRESSION, escapes=WORD_OPERATORS)

_NOTHING = ("", "")


def read(source: Source) -> Iterator[Entry]:
    """Yield an entry, with an ad or an error, for each ad in a file of `[ Name = value; ... ]` ads."""
    splitter = Splitter(_LAYOUTS, balanced_text(";"))
    return read_bracketed(source, Syntax(partial(_read_ad, splitter), r"\[", r"\{", r"\}", _COMMENT))


def _read_ad(splitter: Splitter, text: str, start: int) -> ParsedAd:
    if text[start] != "[":
        raise ParseError("expected `[`, the start of an ad", start)
    if quick := _read_by_splitting(splitter, text, start):
        return quick
    parts, end = _split_ad(text, start)
    return read_parts(parts, start + 1, 1, _attributes.__getitem__), end


def _read_by_splitting(splitter: Splitter, text: str, start: int) -> ParsedAd | None:
    """Read an ad that is all on one line, as HTCondor prints it, or has an attribute on each."""
    opening = _match_opening(text, start)
    if not opening:
        return None
    margin = opening[1]
    closing = search_closing_line(margin, "]")(text, start, start + REACH) if margin != " " else None
    end = closing.end() if closing else text.find("\n", start, start + REACH)
    if end < 0 or text[end - 1] != "]":
        return None
    lines = splitter.read(text[opening.end() : end - 1].rstrip().removesuffix(";"), ";" + margin)
    return (lines, end) if lines else None


def _split_ad(text: str, start: int) -> tuple[list[str], int]:
    """The texts between the ad's own semicolons, and where the ad ends."""
    parts: list[str] = []
    depth, part_start, at = 1, start + 1, start
    while depth:
        found = _match_to_delimiter(text, at + 1)
        assert found
        at = found.end()
        delimiter = text[at : at + 1]
        if not delimiter or (delimiter == "[" and starts_next_ad(text, at, start)):
            raise unclosed("]", at)
        if delimiter in "\"'":
            line_end = text.find("\n", at)
            raise ParseError("the quote is not closed on its line", len(text) if line_end < 0 else at)
        if depth == 1 and delimiter != "[" and len(parts) <= MAX_ATTRIBUTES:
            parts.append(text[part_start:at])
            part_start = at + 1
        depth += (delimiter == "[") - (delimiter == "]")
        require_depth(depth, at)
    return parts, at + 1


def _read_attribute(text: str) -> Pair:
    require_size(text)
    if shared := READING.match_plain(bare := text.strip()):
        return key_of(shared[1]), bare
    head = _match_name(text)
    assert head
    if not head[2]:
        if head[1] is None and head.end() == len(text):
            return _NOTHING
        raise ParseError("expected `Name = value`", head.end())
    name = read_quoted(head[1], old=False) if head[1][0] == "'" else head[1]
    require_name(name, head.start(1))
    try:
        return expression_pair(name, text[head.end() :].rstrip(), old=False)
    except ParseError as error:
        error.offset += head.end()
        raise


def _read_piece(text: str) -> Pair:
    """Read a piece from the splitter, which must be exactly one attribute."""
    # A comment would swallow the closing bracket.
    if _split_ad(f"[{text}]", 0)[0] != [text] or (pair := _read_attribute(text)) == _NOTHING:
        raise ParseError("expected one attribute")
    return pair


_attributes = Cache(_read_attribute, len)
READING = Conversion(_read_piece, [_PLAIN], [_STRINGS, _EXPRESSIONS.inverse(), REALS])
_LAYOUTS = Layouts(READING)


def _format_attribute(line: str) -> Pair:
    name = line_name(line)
    return key_of(name), f"{format_name(name)} = {unparse(line_node(line))}"


_UNQUOTED_NAME = f"(?!(?i:{'|'.join(RESERVED_WORDS)}) ){PLAIN_NAME}"
_REALS = ValueKind(DECIMAL, build=lambda head, text: head + format_real(float(text)))
WRITING = Conversion(_format_attribute, [_PLAIN], [_STRINGS, _EXPRESSIONS, _REALS], name=_UNQUOTED_NAME)


def printer() -> Printer:
    """A function that prints an ad in new syntax, on one line."""
    convert = Layouts(WRITING).converter()
    return lambda lines: f"[ {'; '.join(convert(lines).values())} ]\n"
