"""New ClassAd syntax, as `condor_q -long:new` prints it: `{ [ Name = expression; ... ], ... }`."""

import re
from collections.abc import Iterator, Sequence

from shunter.cache import Cache
from shunter.classad.ad import line_name
from shunter.classad.adsource import Entry, Source
from shunter.classad.bracketed import Reading, Syntax, read_bracketed, read_parts, starts_next_ad, unclosed
from shunter.classad.lexer import read_quoted
from shunter.classad.lines import (
    BLANKS,
    NEW_STRING,
    Pair,
    expression_pair,
    key_of,
    new_syntax,
    require_name,
    require_size,
)
from shunter.classad.parser import ParseError
from shunter.classad.printer import format_name

_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_QUOTED_NAME = r"'(?:[^'\\\n]++|\\.)*+'"
_SPACE = rf"(?:[\n{BLANKS}]++|{_COMMENT})*+"
_match_to_delimiter = re.compile(rf"""(?:[^"'/;\[\]]++|{NEW_STRING}|{_QUOTED_NAME}|{_COMMENT}|/)*+""").match
_match_name = re.compile(rf"{_SPACE}(?:(\w++|{_QUOTED_NAME}){_SPACE}(=)?[\n{BLANKS}]*+)?").match
# A line that reads the same in both syntaxes.
_match_shared = re.compile(
    r"(?!(?i:error|false|is|isnt|parent|true|undefined) )([A-Za-z_][A-Za-z0-9_]*+) = "
    r'(?:"[ !#-\[\]-~]*+"|-?[1-9][0-9]{0,17}+|0|false|true|undefined)'
).fullmatch

_NOTHING = ("", "")


def read(source: Source) -> Iterator[Entry]:
    return read_bracketed(source, Syntax(_read_ad, r"\[", r"\{", r"\}", _COMMENT))


def _read_ad(text: str, start: int) -> Reading:
    if text[start] != "[":
        raise ParseError("expected `[`, the start of an ad", start)
    # HTCondor prints an ad on one line. Cutting it at `; ` is right if every piece is an attribute.
    end = text.find("\n", start)
    if end > 0 and text.startswith("[ ", start) and text.startswith(" ]", end - 2):
        pieces = text[start + 2 : end - 2].split("; ")
        found = list(map(_whole_attributes.__getitem__, pieces))
        if _NOTHING not in found:
            return found, end
    parts, end = _split_ad(text, start)
    pairs = read_parts(parts, start + 1, 1, _attributes.__getitem__)
    return pairs if isinstance(pairs, ParseError) else [pair for pair in pairs if pair != _NOTHING], end


def _split_ad(text: str, start: int) -> tuple[list[str], int]:
    parts, depth, part_start, at = [], 1, start + 1, start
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
        if depth == 1 and delimiter != "[":
            parts.append(text[part_start:at])
            part_start = at + 1
        depth += (delimiter == "[") - (delimiter == "]")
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


def _read_if_whole(text: str) -> Pair:
    try:
        # A comment would swallow the closing bracket.
        return (
            _attributes[text] if _match_shared(text) or _split_ad(f"[{text}]", 0)[0] == [text] else _NOTHING
        )
    except ParseError:
        return _NOTHING


_attributes = Cache(_read_attribute, len)
_whole_attributes = Cache(_read_if_whole, len)


def _format_attribute(line: str) -> str:
    if type(line) is str and _match_shared(line):
        return line
    return f"{format_name(line_name(line))} = {new_syntax(line)}"


_formatted = Cache(_format_attribute, len)


def format_ad(lines: Sequence[str]) -> str:
    return f"[ {'; '.join(map(_formatted.__getitem__, lines))} ]\n"
