"""Text that remembers where each of its characters was written.

Positions are worked out only when asked for, so reading a file costs little more than splitting it.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from shunter.classad.strings import C_SPACE
from shunter.diagnostics import Span

_CHUNK_SIZE = 1 << 16


def physical_lines(text: str) -> Iterator[str]:
    """As `text.split("\\n")`, without holding all the lines of a large file at once."""
    start = 0
    while (end := text.find("\n", start + _CHUNK_SIZE)) >= 0:
        yield from text[start:end].split("\n")
        start = end + 1
    yield from text[start:].split("\n")


class SourceText:
    """A string that can tell the file, line and column of each of its characters.

    A slice finds them through `parent`, the text that it was cut from at `offset`.
    """

    __slots__ = ("_offset", "_parent", "text")

    def __init__(self, text: str, parent: "SourceText", offset: int) -> None:
        self.text = text
        self._parent = parent
        self._offset = offset

    @staticmethod
    def of(text: str, file: str) -> "SourceText":
        """Wrap the whole text of the named file."""
        return _File(text, file)

    @staticmethod
    def placed(text: str, span: Span) -> "SourceText":
        """Wrap generated text that is in no file. Every part of it reports `span` as its position."""
        return _Placed(text, span)

    @staticmethod
    def join(parts: "Iterable[SourceText]") -> "SourceText":
        """Concatenate one or more texts, keeping their positions.

        Nothing is copied until the result is read.
        """
        given = list(parts)
        return given[0] if len(given) == 1 else _Joined(given)

    @property
    def size(self) -> int:
        """The length of the text."""
        return len(self.text)

    @property
    def file(self) -> str:
        """The file in which the text starts."""
        return self.span().file

    def span(self, start: int = 0, end: int | None = None) -> Span:
        """Return the file position of `text[start:end]`.

        If it covers several lines, only the first counts.
        """
        end = self.size if end is None else end
        return self._parent.span(self._offset + start, self._offset + end)

    def file_text(self, start: int = 0) -> str:
        """The whole text of the file that the character at `start` comes from; "" if it is generated."""
        return self._parent.file_text(self._offset + start)

    def slice(self, start: int, end: int | None = None) -> "SourceText":
        """`text[start:end]`, with its positions."""
        return SourceText(self.text[start:end], self, start)

    def strip(self) -> "SourceText":
        """The text without the white space around it, with its positions."""
        rest = self.text.lstrip(C_SPACE)
        return SourceText(rest.rstrip(C_SPACE), self, self.size - len(rest))

    def __repr__(self) -> str:
        return f"<{self.text!r} at {self.span()}>"


class _File(SourceText):
    __slots__ = ("_file", "_line_starts")

    def __init__(self, text: str, file: str) -> None:
        self.text = text
        self._file = file
        self._line_starts = array("q")

    def span(self, start: int = 0, end: int | None = None) -> Span:
        starts = self._line_starts
        if not starts:
            starts.extend(accumulate((len(line) + 1 for line in physical_lines(self.text)), initial=0))
        line = bisect_right(starts, start, hi=len(starts) - 1)
        line_end = starts[line] - 1
        end = line_end if end is None else min(end, line_end)
        return Span(self._file, line, start - starts[line - 1] + 1, max(end - start, 0))

    def file_text(self, start: int = 0) -> str:
        return self.text


class _Placed(SourceText):
    __slots__ = ("_span",)

    def __init__(self, text: str, span: Span) -> None:
        self.text = text
        self._span = span

    def span(self, start: int = 0, end: int | None = None) -> Span:
        return self._span

    def file_text(self, start: int = 0) -> str:
        return ""


class _Joined(SourceText):
    """A lazy concatenation, or rope. A list that is extended a thousand times shares its earlier values."""

    __slots__ = ("_joined", "_leaves", "_parts", "_size", "_starts")

    def __init__(self, parts: list[SourceText]) -> None:
        self._parts = parts
        self._size = sum([part.size for part in parts])
        self._joined = ""
        self._leaves: list[SourceText] = []
        self._starts: list[int] = []

    @property
    def text(self) -> str:  # type: ignore[override]
        if not self._joined:
            self._joined = "".join([piece.text for piece in self._pieces(until_text=True)])
        return self._joined

    @property
    def size(self) -> int:
        return self._size

    def span(self, start: int = 0, end: int | None = None) -> Span:
        leaf, base = self._leaf_at(start)
        return leaf.span(start - base, None if end is None else min(end - base, leaf.size))

    def file_text(self, start: int = 0) -> str:
        leaf, base = self._leaf_at(start)
        return leaf.file_text(start - base)

    def _leaf_at(self, start: int) -> tuple[SourceText, int]:
        if not self._starts:
            self._leaves = list(self._pieces(until_text=False))
            self._starts = list(accumulate([leaf.size for leaf in self._leaves[:-1]], initial=0))
        index = bisect_right(self._starts, start) - 1
        return self._leaves[index], self._starts[index]

    def _pieces(self, until_text: bool) -> Iterator[SourceText]:
        pending = self._parts[::-1]
        while pending:
            part = pending.pop()
            if isinstance(part, _Joined) and not (until_text and part._joined):
                pending += reversed(part._parts)
            else:
                yield part
