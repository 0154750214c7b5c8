"""New ClassAd syntax, as `condor_q -long:new` prints it: `{ [ Name = expression; ... ], ... }`."""

import re
from collections.abc import Iterator, Sequence

from shunter.cache import Cache
from shunter.classad.ad import Pair, key_of, line_name
from shunter.classad.adsource import MAX_ATTRIBUTES, Entry, Source
from shunter.classad.bracketed import (
    Reading,
    Syntax,
    read_bracketed,
    read_parts,
    require_depth,
    starts_next_ad,
    unclosed,
)
from shunter.classad.canonical import (
    DECIMAL,
    EXPRESSION,
    PLAIN_INTEGER,
    PLAIN_STRING,
    QUOTING_TEXT,
    WORD_OPERATORS,
)
from shunter.classad.columns import Kind
from shunter.classad.conversion import PLAIN_NAME, Conversion
from shunter.classad.layouts import Layouts
from shunter.classad.lexer import read_quoted
from shunter.classad.lines import (
    BLANKS,
    NEW_STRING,
    REALS,
    expression_pair,
    new_syntax,
    require_name,
    require_size,
)
from shunter.classad.parser import ParseError
from shunter.classad.pieces import REACH, Cutter, balanced_text
from shunter.classad.printer import RESERVED_WORDS, format_name, format_real

_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_QUOTED_NAME = r"'(?:[^'\\\n]++|\\.)*+'"
_SPACE = rf"(?:[\n{BLANKS}]++|{_COMMENT})*+"
_match_to_delimiter = re.compile(rf"""(?:[^"'/;\[\]]++|{NEW_STRING}|{_QUOTED_NAME}|{_COMMENT}|/)*+""").match
_match_name = re.compile(rf"{_SPACE}(?:(\w++|{_QUOTED_NAME}){_SPACE}(=)?[\n{BLANKS}]*+)?").match
# Values that read the same in both syntaxes.
_SHARED = f"{PLAIN_STRING}|{PLAIN_INTEGER}|false|true|undefined"
_match_shared = re.compile(f"{PLAIN_NAME} = (?:{_SHARED})").fullmatch
_PLAIN = Kind(_SHARED)
_STRINGS = Kind(f'"{QUOTING_TEXT}"')
_EXPRESSIONS = Kind(EXPRESSION, escapes=WORD_OPERATORS)

_NOTHING = ("", "")


def read(source: Source) -> Iterator[Entry]:
    return read_bracketed(source, Syntax(_read_ad, r"\[", r"\{", r"\}", _COMMENT))


def _read_ad(text: str, start: int) -> Reading:
    if text[start] != "[":
        raise ParseError("expected `[`, the start of an ad", start)
    # HTCondor prints an ad on one line.
    end = text.find("\n", start, start + REACH)
    if end > 0 and text.startswith("\n[ ", start - 1) and text.startswith(" ]", end - 2):
        lines = _cutter.read(text[start + 2 : end - 2], "; ")
        if lines:
            return lines, end
    parts, end = _split_ad(text, start)
    return read_parts(parts, start + 1, 1, _attributes.__getitem__), end


def _split_ad(text: str, start: int) -> tuple[list[str], int]:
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
    if shared := _match_shared(bare := text.strip()):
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
    # A comment would swallow the closing bracket.
    if _split_ad(f"[{text}]", 0)[0] != [text] or (pair := _read_attribute(text)) == _NOTHING:
        raise ParseError("expected one attribute")
    return pair


_attributes = Cache(_read_attribute, len)
_cutter = Cutter(
    Layouts(Conversion(_read_piece, [_PLAIN], [_STRINGS, _EXPRESSIONS.inverse(), REALS])), balanced_text(";")
)


def _format_attribute(line: str) -> Pair:
    name = line_name(line)
    return key_of(name), f"{format_name(name)} = {new_syntax(line)}"


_UNQUOTED_NAME = f"(?!(?i:{'|'.join(RESERVED_WORDS)}) ){PLAIN_NAME}"
_REALS = Kind(DECIMAL, build=lambda head, text: head + format_real(float(text)))
_formatted = Layouts(
    Conversion(_format_attribute, [_PLAIN], [_STRINGS, _EXPRESSIONS, _REALS], name=_UNQUOTED_NAME)
).convert


def format_ad(lines: Sequence[str]) -> str:
    return f"[ {'; '.join(_formatted(lines).values())} ]\n"
