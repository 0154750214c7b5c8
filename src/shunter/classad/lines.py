"""One line `Name = expression`, from any spelling to the canonical one that an Ad holds."""

import re
from collections.abc import Callable, Iterable

from shunter.cache import Cache
from shunter.classad.ad import (
    ExactLine,
    line_name,
    line_node,
    line_text,
    make_line,
    parsed_line,
    renamed,
    value_line,
)
from shunter.classad.adsource import MAX_LINE_SIZE
from shunter.classad.nodes import Node
from shunter.classad.parser import ParseError
from shunter.classad.printed import PLAIN_INTEGER, PLAIN_STRING, PRINTED_EXPRESSION
from shunter.classad.printer import unparse
from shunter.classad.respelling import respell
from shunter.classad.strings import rejoined

Pair = tuple[str, str]

# Values that HTCondor prints just as they are written. Only whole reals qualify: 9.3 prints as
# 9.300000000000001. In a string, a backslash matters only before a quote that doesn't end the line.
_STRING = r'"[^"]*+(?:(?<=\\)"(?!\n|\Z)[^"]*+)*+"'
PLAIN_VALUE = rf"{_STRING}|-?[1-9][0-9]{{0,14}}+(?:\.0)?|0(?:\.0)?|false|true|undefined"
PLAIN_NAME = "([A-Za-z_][A-Za-z0-9_]*+)"
match_plain = re.compile(f"{PLAIN_NAME} = (?:{PLAIN_VALUE})").fullmatch

# Few lines need these, so they are compiled on first use.
_NAME = r"[\w@][\w@.-]*"
_PLAIN_LIST = rf"\{{ (?:(?:{PLAIN_INTEGER}|{PLAIN_STRING})(?:,(?! )|(?= )))++ \}}"
_REAL = r"-?(?:0|[1-9][0-9]{0,15})\.[0-9]{1,20}(?:[eE][-+]?[0-9]{1,2})?"
NEW_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_ODD_SPACES = "\u00a0\u2007\u202f\u200b\ufeff"
BLANKS = " \t\r\f\v" + _ODD_SPACES

_MAX_CACHED_LINES = 16_384
_MAX_CACHED_LINE_SIZE = 400

# Ads that share their key objects hash and compare them for free.
key_of = Cache[str, str](str.lower, len, budget=1 << 20).__getitem__


def require_name(name: str, offset: int = 0) -> str:
    """Refuse a name that would not read back from long form as the same single attribute."""
    if not (name.isascii() and name.isidentifier()) and not re.fullmatch(_NAME, name):
        shown = repr(name[:60])[1:-1]
        raise ParseError(f"`{shown}` is not an attribute name", offset)
    return name


def require_size(text: str) -> None:
    if len(text) > MAX_LINE_SIZE:
        raise ParseError(f"the attribute is longer than the limit of {MAX_LINE_SIZE:,} characters", 0)


def require_string(text: str) -> str:
    """Refuse what escapes can spell but a ClassAd string cannot hold."""
    if not text.isprintable():
        if "\0" in text:
            raise ParseError("a string cannot hold a NUL character")
        try:
            return rejoined(text)
        except UnicodeEncodeError:
            raise ParseError("the string holds half of a surrogate pair") from None
    return text


def node_pair(name: str, node: Node, build: Callable[[], Node] | None = None) -> Pair:
    return key_of(name), make_line(name, node, build)


def ordinary_spaces(text: str, string: str) -> str:
    """Turn non-breaking spaces and their kin into spaces, except inside matches of `string`."""
    if text.isascii():
        return text
    return re.sub(f"({string})|[{_ODD_SPACES}]", lambda found: found[1] or " ", text)


def expression_pair(name: str, text: str, *, old: bool) -> Pair:
    """The attribute with this expression. Raises ParseError, with an offset in `text`."""
    if text[-1:].isdigit() and re.fullmatch(_REAL, text):
        return key_of(name), value_line(name, float(text))
    if name.isidentifier() and (respelt := respell(text, from_old=old, to_old=True)):
        return key_of(name), f"{name} = {respelt}"
    return key_of(name), parsed_line(name, ordinary_spaces(text, _STRING if old else NEW_STRING), old=old)


def new_syntax(line: str) -> str:
    """The line's expression in new syntax."""
    respelt = type(line) is not ExactLine and respell(line_text(line), from_old=True, to_old=False)
    return respelt or unparse(line_node(line))


def is_operation(line: str) -> bool:
    """Whether one can tell without parsing that the value is no literal, list or nested ad."""
    text = line_text(line)
    return (text[0] == "(" or (text[0].isalpha() and " " in text)) and type(line) is str


def merge(pairs: Iterable[Pair]) -> dict[str, str]:
    """As in HTCondor, a repeated attribute has its last value and its first spelling."""
    lines: dict[str, str] = {}
    for key, line in pairs:
        lines[key] = renamed(line, line_name(lines[key])) if key in lines else line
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
    if (match_plain(tidy) or (text[-1:] == "}" and re.fullmatch(_PLAIN_LIST, text))) and "\n" not in tidy:
        return key_of(name), tidy
    try:
        return expression_pair(name, text, old=True)
    except ParseError as error:
        error.offset += len(left) + 1 + len(right) - len(text)
        raise


class Conversion(dict[str, Pair]):
    """`conversion[piece]` is the key and the new text of a piece: a name, `separator` and a value.

    `convert` takes any piece. `plain` is a regex for the easy values, and `name` one for the easy names.
    Converted, such a piece has `new_separator` and the same value, or what `rewrite` makes of it.
    Recent pieces are kept. Those that took `convert` are also kept apart, safe from one-off values.
    """

    __slots__ = ("_converted", "_match", "new_separator", "plain", "rewrite", "separator")

    def __init__(
        self,
        convert: Callable[[str], Pair],
        plain: str,
        separator: str = " = ",
        new_separator: str = " = ",
        rewrite: Callable[[list[str]], list[str]] | None = None,
        name: str = PLAIN_NAME,
        keeps_expressions: bool = False,
    ) -> None:
        # Expressions count as plain only in layouts, which one job never needs: the regex is slow to compile.
        self.plain = f"{plain}|{PRINTED_EXPRESSION}" if keeps_expressions else plain
        self.rewrite = rewrite
        self.separator, self.new_separator = separator, new_separator
        self._match = re.compile(f"{name}{separator}(?:{plain})").fullmatch
        self._converted = Cache(convert, lambda piece: 2 * len(piece))

    def __missing__(self, piece: str) -> Pair:
        size = len(piece)
        plain = type(piece) is str and size <= MAX_LINE_SIZE and self._match(piece)
        if not plain or "\0" in piece or "\n" in piece:
            pair = self._converted[piece]
        elif self.separator == self.new_separator:
            pair = key_of(plain[1]), piece
        else:
            name, _, value = piece.partition(self.separator)
            new_value = self.rewrite([value])[0] if self.rewrite else value
            pair = key_of(name), name + self.new_separator + new_value
        if size <= _MAX_CACHED_LINE_SIZE:
            if len(self) >= _MAX_CACHED_LINES:
                self.clear()
            self[piece] = pair
        return pair


LONG_FORM = Conversion(_parse, PLAIN_VALUE, keeps_expressions=True)
# The key and the canonical form of a line. Raises ParseError.
parse_line = LONG_FORM.__getitem__
