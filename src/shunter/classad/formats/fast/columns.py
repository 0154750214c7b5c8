"""Convert many attributes of one kind at a time, as one text with a line for each value.

A check or a replacement then costs one call into C, however many attributes there are.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import repeat
from operator import add
from typing import NamedTuple

from shunter.classad.formats.stream import MAX_LINE_SIZE

# What stands before and after a value.
Marks = tuple[str, str]
# Each is long form's text and another format's, in the order in which that format applies them.
Escapes = Sequence[tuple[str, str]]

BARE = ("", "")
QUOTED = ('"', '"')


class Kind(NamedTuple):
    """Values that convert without being parsed.

    Between the marks `given`, and with `unescapes` undone, such a value matches `pattern`. It comes out with
    `escapes` applied and the marks `wanted`, or else `build(head, value)` makes the whole new piece.
    """

    pattern: str
    given: Marks = BARE
    wanted: Marks = BARE
    escapes: Escapes = ()
    unescapes: Escapes = ()
    build: Callable[[str, str], str] | None = None

    def inverse(self) -> "Kind":
        return Kind(self.pattern, self.wanted, self.given, self.unescapes, self.escapes)


class Column:
    """Converts pieces that have these names, in this order, and values of one kind."""

    def __init__(self, kind: Kind, names: Sequence[str], separator: str, new_separator: str) -> None:
        self._kind = kind
        self._heads = [name + separator + kind.given[0] for name in names]
        self._new_heads = [name + new_separator + kind.wanted[0] for name in names]
        self._frame_size = sum(map(len, self._heads)) + len(names) * (len(kind.given[1]) - 1)
        self._is_unchanged = separator == new_separator and kind == Kind(kind.pattern)
        self._matches = _line_matcher(kind.pattern)

    def convert(self, pieces: Sequence[str]) -> Iterable[str] | None:
        """None unless every piece is as expected."""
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
        if self._is_unchanged:
            return pieces
        if escapes or unescapes:
            texts = escaped(text, escapes).split("\n")
        converted = map(build or add, self._new_heads, texts)
        return map(add, converted, repeat(new_end)) if new_end else converted


def escaped(text: str, escapes: Escapes) -> str:
    for plain, escape in escapes:
        text = text.replace(plain, escape)
    return text


@cache
def _line_matcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether every line of a text matches. PCRE2 is several times as quick at this as `re`."""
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
