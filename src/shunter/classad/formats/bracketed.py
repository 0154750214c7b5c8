"""What the readers of new syntax, JSON and XML share: finding each ad, and going on after a bad one."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shunter.classad.ad import Ad, Pair
from shunter.classad.formats.hints import likely_remedy
from shunter.classad.formats.lines import BLANKS, merge
from shunter.classad.formats.stream import (
    MAX_AD_SIZE,
    MAX_ATTRIBUTES,
    TOO_MANY_ATTRIBUTES,
    BrokenStreamError,
    Entry,
    Source,
    oversized_ad,
)
from shunter.classad.limits import MAX_NESTING
from shunter.classad.syntax.parser import ParseError
from shunter.diagnostics import ShunterError, Span

# With this much text in hand, few ads have to be read twice because the first try ran out of it.
_LOOKAHEAD = 1 << 15
_MAX_INDENT = 200
_CUT_OFF = "the file may have been cut off"
_NO_RESTART = "correct it: reading stops here, since no later line starts an ad"

# The ad's lines, or the mistake in one of them, and where the ad ends.
ParsedAd = tuple[dict[str, str] | ParseError, int]


class Syntax(NamedTuple):
    """Describes how to find and read the ads in one file format. All fields but `read_ad` are regexes.

    `read_ad(text, start)` reads the ad that starts there. It raises ParseError if it cannot find the ad's
    end.
    """

    read_ad: Callable[[str, int], ParsedAd]
    ad_opening: str
    list_opening: str
    list_closing: str
    comment: str


def unclosed(closing: str, offset: int) -> ParseError:
    """The error for an ad that lacks its closing bracket."""
    return ParseError(f"the ad has no closing `{closing}`", offset)


def require_depth(depth: int, offset: int = 0) -> None:
    """Raise ParseError, at `offset`, if a value's `depth` of nesting is past the limit."""
    if depth > MAX_NESTING:
        raise ParseError(f"the value is nested more than {MAX_NESTING} deep", offset)


def starts_next_ad(text: str, offset: int, start: int) -> bool:
    """Whether the bracket at `offset` seems to open a new ad, while the one at `start` is unclosed.

    It does if it begins a line and is indented no more than that ad.
    """
    newline = text.rfind("\n", max(start, offset - _MAX_INDENT), offset)
    if newline < 0 or text[newline:offset].strip():
        return False
    return offset - newline <= start - text.rfind("\n", 0, start)


def read_parts(
    parts: list[str], start: int, gap: int, read: Callable[[str], Pair]
) -> dict[str, str] | ParseError:
    """Parse the texts of an ad's attributes, and return the ad's lines by key.

    A ParseError is returned, not raised. Its offset assumes that the texts begin at `start` and lie `gap`
    characters apart. `read` parses one text, and gives an empty pair if that holds no attribute.
    """
    if len(parts) > MAX_ATTRIBUTES:
        return ParseError(TOO_MANY_ATTRIBUTES, start)
    pairs: list[Pair] = []
    try:
        pairs.extend(map(read, parts))
    except ParseError as error:
        error.offset += start + sum(len(part) + gap for part in parts[: len(pairs)])
        return error
    return merge(filter(all, pairs))


class _Window:
    """A sliding window on the file's text. `start` is the next character to read, and `line` its line."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = ""
        self.start = 0
        self.line = source.first_line
        self.broken: BrokenStreamError | None = None
        self._dropped_columns = 0

    def extend(self) -> bool:
        """Drop what has been read and take in at least as much as is left. False at the end of the file."""
        wanted, blocks = len(self.text) - self.start, []
        try:
            for block in self.source.blocks:
                blocks.append(block)
                wanted -= len(block)
                if wanted < 0:
                    break
        except BrokenStreamError as error:
            self.broken = error
        if not any(blocks):
            return False
        self._dropped_columns = self.span(self.start).column - 1
        self.text, self.start = "".join([self.text[self.start :], *blocks]), 0
        return True

    def is_full(self) -> bool:
        return len(self.text) - self.start > MAX_AD_SIZE

    def advance(self, offset: int) -> None:
        self.line += self.text.count("\n", self.start, offset)
        self.start = offset

    def span(self, offset: int, length: int = 1) -> Span:
        newline = self.text.rfind("\n", 0, offset)
        column = offset - newline + (self._dropped_columns if newline < 0 else 0)
        return Span(self.source.name, self.line + self.text.count("\n", self.start, offset), column, length)

    def locate(self, error: ParseError) -> ShunterError:
        help = error.help or likely_remedy(self.text, error.offset)
        return ShunterError(error.message, self.span(error.offset, error.length), help)

    def indent(self) -> int:
        """How far `start` is from the beginning of its line, up to a limit."""
        newline = self.text.rfind("\n", max(self.start - _MAX_INDENT, 0), self.start)
        return (
            self.start - newline - 1 if newline >= 0 else min(self.start + self._dropped_columns, _MAX_INDENT)
        )

    def skip_ad(self, opening: str, usual_indent: int) -> bool:
        """Move to the next line that opens an ad, and return whether there is one.

        One that is indented more than both this ad and `usual_indent` is taken to be nested.
        """
        indent = max(self.indent(), usual_indent)
        pattern = re.compile(rf"\n[ \t,}}\]]{{0,{indent}}}(?={opening})")
        while not (found := pattern.search(self.text, self.start)):
            self.advance(max(self.start, len(self.text) - 2 * _MAX_INDENT))
            if not self.extend():
                return False
        self.advance(found.end())
        return True


def read_bracketed(source: Source, syntax: Syntax) -> Iterator[Entry]:
    """The file's ads. After an ad whose end cannot be found, reading resumes at the next one."""
    window, in_list, usual_indent, file = _Window(source), False, 0, source.name
    match_gap = re.compile(
        rf"(?:[\n,{BLANKS}]++|({syntax.list_opening})|({syntax.list_closing})|(?:#|-- ).*|{syntax.comment})*"
    ).match
    while True:
        gap = match_gap(window.text, window.start)
        assert gap
        if len(window.text) - gap.end() < _LOOKAHEAD and not window.is_full() and window.extend():
            continue
        if gap.lastindex:
            in_list = gap.start(1) > gap.start(2)
        window.advance(gap.end())
        if window.start == len(window.text):
            if window.extend():
                continue
            break
        line = window.line
        try:
            lines, end = syntax.read_ad(window.text, window.start)
        except ParseError as error:
            in_last_line = window.text.find("\n", error.offset) < 0
            if in_last_line and not window.is_full() and window.extend():
                continue
            problem = window.locate(error)
            if window.is_full() and error.offset - window.start > MAX_AD_SIZE:
                problem = oversized_ad(window.span(window.start))
            ran_out = error.offset >= len(window.text) - 1
            if not window.skip_ad(syntax.ad_opening, usual_indent):
                problem.help = problem.help or (_CUT_OFF if ran_out else _NO_RESTART)
                yield Entry(None, file, line, _placed(window) or problem)
                return
            yield Entry(None, file, line, problem)
            continue
        if end - window.start > MAX_AD_SIZE:
            yield Entry(None, file, line, oversized_ad(window.span(window.start)))
        elif isinstance(lines, ParseError):
            yield Entry(None, file, line, window.locate(lines))
        elif lines:
            yield Entry(Ad(lines), file, line)
        usual_indent = window.indent()
        window.advance(end)
    if window.broken or in_list:
        cut_off = ShunterError(
            "the file is cut off: its list of ads is never closed", window.span(window.start)
        )
        yield Entry(None, file, window.line, _placed(window) or cut_off)


def _placed(window: _Window) -> ShunterError | None:
    """The error that ended the stream, if any, placed at the end of what could be read."""
    if window.broken:
        window.broken.span = window.span(len(window.text))
    return window.broken
