"""Convert many attributes of one kind at once, by joining their values into one text with a line for each.

Validating or escaping them then costs one call into C, however many attributes there are.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, repeat
from operator import add
from sys import intern
from typing import NamedTuple

from shunter.classad.limits import MAX_LINE_SIZE

# The text before and after a value, such as its quotes.
Delimiters = tuple[str, str]
# Pairs of a text in long form and its spelling in another format, in the order in which they are applied.
Escapes = Sequence[tuple[str, str]]

BARE = ("", "")
QUOTED = ('"', '"')


class ValueKind(NamedTuple):
    """A class of values that can be converted between two formats without being parsed.

    Such a value stands between the delimiters `given` and, with `unescapes` undone, matches `pattern`. It is
    written with `escapes` applied, between the delimiters `wanted`. If there is a `build`, it is called with
    the new text up to the value and with the value, and makes the whole piece.
    """

    pattern: str
    given: Delimiters = BARE
    wanted: Delimiters = BARE
    escapes: Escapes = ()
    unescapes: Escapes = ()
    build: Callable[[str, str], str] | None = None

    def inverse(self) -> "ValueKind":
        """Return the `ValueKind` for converting the same values back, from the wanted format to the given."""
        return ValueKind(self.pattern, self.wanted, self.given, self.unescapes, self.escapes)


class Column:
    """Converts a fixed sequence of attributes, whose values are of one kind, to another format in bulk."""

    def __init__(self, kind: ValueKind, names: Sequence[str], separator: str, new_separator: str) -> None:
        self._kind = kind
        # Columns that share their strings stay in the processor's cache.
        self._heads = [intern(name + separator + kind.given[0]) for name in names]
        self._new_heads = [intern(name + new_separator + kind.wanted[0]) for name in names]
        self._frame_size = sum(map(len, self._heads)) + len(names) * (len(kind.given[1]) - 1)
        self._matches = _line_matcher(kind.pattern)

    def convert(self, pieces: Sequence[str]) -> Iterable[str] | None:
        """Convert the attributes' texts. Returns None if any has an unexpected name or kind of value."""
        _, (_, end), (_, new_end), escapes, unescapes, build = self._kind
        values = map(str.removeprefix, pieces, self._heads)
        texts = [*(map(str.removesuffix, values, repeat(end)) if end else values), ""]
        whole, text = "".join(pieces), "\n".join(texts)
        if not len(text) + self._frame_size == len(whole) <= MAX_LINE_SIZE or "\n" in whole:
            return None
        if unescapes:
            given = text
            for plain, escape in reversed(unescapes):
                text = text.replace(escape, plain)
            # The way back shows up any escape that was missing or is not known here.
            if escaped(text, unescapes) != given:
                return None
        if not self._matches(text):
            return None
        if escapes or unescapes:
            texts = escaped(text, escapes).split("\n")
        converted = map(build or add, self._new_heads, texts)
        return map(add, converted, repeat(new_end)) if new_end else converted


class UnchangedColumn:
    """Checks a fixed sequence of attributes, whose values match `pattern` and need no conversion."""

    def __init__(self, pattern: str, names: Sequence[str], separator: str) -> None:
        # Each piece is put on the line after its expected start, so no value has to be cut out of its piece.
        self._lines = [*chain.from_iterable((intern(name + separator), "") for name in names), ""]
        self._matches = _line_matcher(rf"(?<head>.++)\n\k<head>(?:{pattern})")

    def convert(self, pieces: Sequence[str]) -> Iterable[str] | None:
        """Return the attributes' texts, or None if any has an unexpected name or kind of value."""
        whole, lines = "".join(pieces), self._lines.copy()
        if len(whole) > MAX_LINE_SIZE or "\n" in whole:
            return None
        lines[1::2] = pieces
        return pieces if self._matches("\n".join(lines)) else None


def column(
    kind: ValueKind, names: Sequence[str], separator: str, new_separator: str
) -> Column | UnchangedColumn:
    """Return the converter for these attributes."""
    if separator == new_separator and kind == ValueKind(kind.pattern):
        return UnchangedColumn(kind.pattern, names, separator)
    return Column(kind, names, separator, new_separator)


def escaped(text: str, escapes: Escapes) -> str:
    """The text with each of the escapes applied in turn."""
    for plain, escape in escapes:
        text = text.replace(plain, escape)
    return text


@cache
def _line_matcher(pattern: str) -> Callable[[str], bool]:
    """A test of whether every line of a text matches. PCRE2 is several times as quick at it as `re`."""
    # The binding's upper layer would double the cost of a match.
    from pcre2 import _cy

    # Machine code is not used for a match that an option anchors, and a hardened host may forbid it.
    code, no_callouts = _cy.compile(rf"\A(?>(?:{pattern})\n)*+\z".encode()), _cy.create_match_context()
    with suppress(_cy.LibraryError):
        _cy.jit_compile(code)

    def matches(text: str) -> bool:
        subject = text.encode(errors="surrogatepass")
        try:
            return _cy.match(code, subject, len(subject), 0, no_callouts)[0] is not None
        except _cy.LibraryError:
            # The text outgrew PCRE2's stack, and is left to the parser.
            return False

    return matches
