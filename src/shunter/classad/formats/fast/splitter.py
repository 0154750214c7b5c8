"""Split a bracketed ad into pieces with `str.split`, at the exact text that HTCondor puts between them.

A split in the wrong place, such as inside a string, gives a piece that is not one whole attribute. The
conversion rejects that piece, and the caller then reads the ad with its full parser.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from shunter.cache import fast_paths_enabled
from shunter.classad.formats.fast.layouts import Layouts
from shunter.classad.syntax.lexer import NEW_STRING
from shunter.classad.syntax.parser import ParseError

# How far to look for the end of an ad. In a file laid out another way, every ad searches in vain.
REACH = 1 << 17
# What precedes an attribute that has a line to itself.
MARGIN = r"\r?\n[ \t]{1,100}+"
_MAX_NESTED_NAMES = 16
_FLAT = rf'[^"\[\]{{}}]++|{NEW_STRING}'
_BRACKETED = rf"[\[{{](?:{_FLAT}|[\[{{](?:{_FLAT}|[\[{{](?:{_FLAT})*+[\]}}])*+[\]}}])*+[\]}}]"


def balanced_text(delimiter: str) -> str:
    """A regex for text up to a delimiter that is outside strings and brackets."""
    return rf'(?:[^"\[\]{{}}{delimiter}]++|{NEW_STRING}|{_BRACKETED})*+'


@lru_cache(maxsize=16)
def search_closing_line(margin: str, bracket: str) -> Callable[[str, int, int], re.Match[str] | None]:
    """Return a regex search function for a closing `bracket` that starts a line, indented less than `margin`.

    `margin` is the line break and indentation that precede each of the ad's attributes.
    """
    indent = len(margin.lstrip("\r\n"))
    return re.compile(rf"\n[ \t]{{0,{indent - 1}}}{re.escape(bracket)}").search


class Splitter:
    """A fast reader for bracketed ads, which splits an ad at its separators instead of parsing it.

    `layouts` converts the pieces, and must raise ParseError for one that is not a single attribute. Some
    values, such as nested ads, contain the separator. The names of those attributes are remembered, and their
    ends are found with the regex `piece`, which would be too slow to use on every attribute.
    """

    def __init__(self, layouts: Layouts, piece: str = "") -> None:
        self._layouts = layouts
        self._piece = piece
        self._is_enabled = fast_paths_enabled()
        self._nested: set[str] = set()

    def read(self, text: str, separator: str) -> dict[str, str] | None:
        """Split an ad's body at `separator`, and return its lines by key.

        None if it needs the full parser.
        """
        if not self._is_enabled:
            return None
        pieces = self._split(separator + text, separator) if self._nested else text.split(separator)
        try:
            lines = self._layouts.convert(pieces)
        except ParseError:
            self._learn(separator + text, separator)
            return None
        return lines if len(lines) == len(pieces) else None

    def _split(self, text: str, separator: str) -> list[str]:
        pieces: list[str] = []
        done = 0
        for start in sorted([text.find(separator + name) for name in self._nested]):
            if start >= done and (end := self._end_of_piece(text, start, separator)):
                pieces += text[done:start].split(separator)[1:]
                pieces.append(text[start + len(separator) : end])
                done = end
        return pieces + text[done:].split(separator)[1:]

    def _learn(self, text: str, separator: str) -> None:
        start = 0
        while start < len(text) and (end := self._end_of_piece(text, start, separator)):
            piece, start = text[start + len(separator) : end], end
            if separator in piece:
                if len(self._nested) >= _MAX_NESTED_NAMES:
                    self._nested.clear()
                self._nested.add(re.split(r"\W", piece[:100], maxsplit=1)[0])

    def _end_of_piece(self, text: str, start: int, separator: str) -> int | None:
        found = re.compile(self._piece).match(text, start + len(separator))
        end = found.end() if found else None
        return end if end and (end == len(text) or text.startswith(separator, end)) else None
