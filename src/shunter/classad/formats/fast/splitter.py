"""The quick way through a bracketed ad: cut it at the text that HTCondor puts between attributes."""

import re
from collections.abc import Callable
from functools import lru_cache

from shunter.classad.formats.fast.layouts import Layouts
from shunter.classad.formats.lines import NEW_STRING
from shunter.classad.syntax.parser import ParseError

# How far to look for the end of an ad. In a file laid out another way, every ad searches in vain.
REACH = 1 << 17
# What precedes an attribute that has a line to itself.
MARGIN = r"\r?\n[ \t]{1,100}+"
_MAX_AWKWARD_NAMES = 16
_FLAT = rf'[^"\[\]{{}}]++|{NEW_STRING}'
_NESTED = rf"[\[{{](?:{_FLAT}|[\[{{](?:{_FLAT}|[\[{{](?:{_FLAT})*+[\]}}])*+[\]}}])*+[\]}}]"


def balanced_text(delimiter: str) -> str:
    """A regex for text up to a delimiter that is outside strings and brackets."""
    return rf'(?:[^"\[\]{{}}{delimiter}]++|{NEW_STRING}|{_NESTED})*+'


@lru_cache(maxsize=16)
def search_closing_line(margin: str, bracket: str) -> Callable[[str, int, int], re.Match[str] | None]:
    """Finds the next closing bracket that starts a line and is indented less than the attributes."""
    indent = len(margin.lstrip("\r\n"))
    return re.compile(rf"\n[ \t]{{0,{indent - 1}}}{re.escape(bracket)}").search


class Cutter:
    """`layouts` must raise ParseError for any piece that is not one whole attribute; that makes a cut safe.

    Some values hold the separator themselves. Their attributes are remembered, and measured with the
    regex `piece`, which would be too slow for all of them.
    """

    def __init__(self, layouts: Layouts, piece: str = "") -> None:
        self._layouts = layouts
        self._piece = piece
        self._awkward: set[str] = set()

    def read(self, text: str, separator: str) -> dict[str, str] | None:
        """The ad's lines, or None if it needs a careful reading."""
        pieces = self._cut(separator + text, separator) if self._awkward else text.split(separator)
        try:
            lines = self._layouts.convert(pieces)
        except ParseError:
            self._learn(separator + text, separator)
            return None
        return lines if len(lines) == len(pieces) else None

    def _cut(self, text: str, separator: str) -> list[str]:
        pieces: list[str] = []
        done = 0
        for start in sorted([text.find(separator + name) for name in self._awkward]):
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
                if len(self._awkward) >= _MAX_AWKWARD_NAMES:
                    self._awkward.clear()
                self._awkward.add(re.split(r"\W", piece[:100], maxsplit=1)[0])

    def _end_of_piece(self, text: str, start: int, separator: str) -> int | None:
        found = re.compile(self._piece).match(text, start + len(separator))
        end = found.end() if found else None
        return end if end and (end == len(text) or text.startswith(separator, end)) else None
