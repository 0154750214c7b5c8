"""Validate one attribute from a file, and give it the canonical line that an Ad holds."""

import re
from collections.abc import Callable, Iterable

from shunter.classad.ad import (
    Ad,
    Pair,
    key_of,
    make_line,
    parsed_line,
    real_line,
    value_line,
)
from shunter.classad.formats.fast.canonical import EXPRESSION, PLAIN_INTEGER, WHOLE_REAL
from shunter.classad.formats.fast.columns import ValueKind
from shunter.classad.formats.fast.conversion import Conversion
from shunter.classad.limits import MAX_LINE_SIZE
from shunter.classad.strings import rejoined
from shunter.classad.syntax.lexer import NEW_STRING, quoted_pattern
from shunter.classad.syntax.nodes import Node
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.plain import is_attribute_name
from shunter.text import ODD_SPACES

_STRING = quoted_pattern(old=True, without=r"\n\0")
# Values that HTCondor prints just as they are written.
_PLAIN_VALUE = rf"{_STRING}|{WHOLE_REAL}|{PLAIN_INTEGER}|false|true|undefined"

# Few lines need these, so they are compiled on first use.
_NAME = r"[\w@][\w@.-]*"
_REAL = r"-?(?:0|[1-9][0-9]{0,15})\.[0-9]{1,20}(?:[eE][-+]?[0-9]{1,2})?"
BLANKS = " \t\r\f\v" + ODD_SPACES

# Reals, as any format spells them.
REALS = ValueKind(_REAL, build=lambda head, text: real_line(head.removesuffix(" = "), float(text)))


def require_name(name: str, offset: int = 0) -> str:
    """Check that a name can be an attribute's in long form, and return it. Raises ParseError if not."""
    if not is_attribute_name(name) and not re.fullmatch(_NAME, name):
        shown = repr(name[:60])[1:-1]
        raise ParseError(f"`{shown}` is not an attribute name", offset)
    return name


def require_size(text: str) -> None:
    """Raise ParseError if an attribute's text has more than MAX_LINE_SIZE characters."""
    if len(text) > MAX_LINE_SIZE:
        raise ParseError(f"the attribute is longer than the limit of {MAX_LINE_SIZE:,} characters", 0)


def require_string(text: str) -> str:
    """Check that decoded text can be a ClassAd string, and return it normalized.

    Raises ParseError if it has a NUL character or half of a surrogate pair.
    """
    if not text.isprintable():
        if "\0" in text:
            raise ParseError("a string cannot hold a NUL character")
        try:
            return rejoined(text)
        except UnicodeEncodeError:
            raise ParseError("the string holds half of a surrogate pair") from None
    return text


def node_pair(name: str, node: Node, build: Callable[[], Node] | None = None) -> Pair:
    """Return an attribute's key and line, given its name and its expression's syntax tree.

    `build`, if given, recreates the tree, so that a line which prints inexactly need not keep it in memory.
    """
    return key_of(name), make_line(name, node, build)


def ordinary_spaces(text: str, string: str) -> str:
    """Replace non-breaking and other unusual spaces with plain ones, except in string literals.

    `string` is the regex that matches such a literal.
    """
    if text.isascii():
        return text
    return re.sub(f"({string})|[{ODD_SPACES}]", lambda found: found[1] or " ", text)


def expression_pair(name: str, text: str, *, old: bool) -> Pair:
    """The key and line for an expression's text. Raises ParseError, with an offset in `text`."""
    if text[-1:].isdigit() and re.fullmatch(_REAL, text):
        return key_of(name), value_line(name, float(text))
    return key_of(name), parsed_line(name, ordinary_spaces(text, _STRING if old else NEW_STRING), old=old)


def merge(pairs: Iterable[Pair]) -> dict[str, str]:
    """Collect an ad's lines. As in HTCondor, a repeated attribute has its last value and first spelling."""
    lines: dict[str, str] = {}
    ad = Ad(lines)
    for key, line in pairs:
        ad.set_line(key, line)
    return lines


def _parse(line: str) -> Pair:
    require_size(line)
    if "\0" in line:
        raise ParseError("the line holds a NUL byte", line.index("\0"))
    left, equals, right = line.rstrip(BLANKS).partition("=")
    name, text = left.strip(BLANKS), right.lstrip(BLANKS)
    indent = len(left) - len(left.lstrip(BLANKS))
    if not equals or not name:
        raise ParseError("expected `Name = value`", indent)
    tidy = f"{require_name(name, indent)} = {text}"
    if LONG_FORM.match_plain(tidy):
        return key_of(name), tidy
    try:
        return expression_pair(name, text, old=True)
    except ParseError as error:
        error.offset += len(left) + 1 + len(right) - len(text)
        raise


LONG_FORM = Conversion(_parse, [ValueKind(_PLAIN_VALUE)], [ValueKind(f"{_PLAIN_VALUE}|{EXPRESSION}"), REALS])
# Gives the key and the canonical form of a line of long form. Raises ParseError.
parse_line = LONG_FORM.__getitem__
