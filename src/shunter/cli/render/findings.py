"""Print findings as a compiler does: a headline, the line with a caret, notes and help."""

import os
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from typing import BinaryIO, TextIO

from shunter.cli.render.terminal import Paint, painter, printable
from shunter.diagnostics import Finding, Span
from shunter.routing.stock import path_of

_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_GUTTER = "bold blue"
_WIDTH = 120
_CONTEXT = 40
_BLOCK = 1 << 14
_LONGEST_LINE = 4 << 20


def report(*findings: Finding) -> None:
    """Print errors, warnings or notes on stderr, apart from the command's output on stdout."""
    if findings:
        print_findings(findings, sys.stderr)


def print_findings(findings: Iterable[Finding], stream: TextIO) -> None:
    """Print the findings, in colour on a terminal."""
    paint = painter(stream)
    for count, finding in enumerate(findings):
        stream.write("\n" * bool(count) + "\n".join(_render(finding, paint)) + "\n")


def _render(finding: Finding, paint: Paint) -> list[str]:
    style = _STYLES[finding.severity]
    kind = f"{finding.severity}[{finding.rule}]" if finding.rule else finding.severity
    lines = [f"{paint(kind, style)}: {paint(printable(finding.message), 'bold')}"]
    places = [(finding.span, finding.label, "^", style)] if finding.span else []
    places += [(span, label, "-", _GUTTER) for span, label in finding.related]
    margin = " " * max([2, *(len(str(span.line)) for span, *_ in places)])
    bar = paint(f"{margin} |", _GUTTER)
    for span, label, marker, marker_style in places:
        lines.append(f"{margin}{paint('-->', _GUTTER)} {printable(str(span))}:{span.column}")
        if text := _source_line(path_of(span.file), span.line):
            shown, indent, length = _excerpt(text, span)
            underline = paint(f"{marker * length} {printable(label)}".rstrip(), marker_style)
            number = paint(f"{span.line:>{len(margin)}} |", _GUTTER)
            lines += [bar, f"{number} {shown}", f"{bar} {' ' * indent}{underline}"]
        elif label:
            lines[-1] += f": {printable(label)}"
    remarks = [("note", note) for note in finding.notes] + [("help", finding.help)]
    return lines + [f"{margin} = {paint(word, 'bold')}: {printable(text)}" for word, text in remarks if text]


def _source_line(file: str, number: int) -> str:
    """A line of a file. It is empty for a pipe, a compressed file, a built-in text or a huge line."""
    if number < 1 or not os.path.isfile(file) or not os.access(file, os.R_OK):
        return ""
    with open(file, "rb") as stream:
        if stream.read(2) == b"\x1f\x8b":
            return ""
        _seek_line(stream, number)
        line = stream.readline(_LONGEST_LINE)
    if b"\0" in line or len(line) == _LONGEST_LINE:
        return ""
    return line.decode("utf-8-sig" if number == 1 else "utf-8", "replace").rstrip("\r\n")


@lru_cache(maxsize=64)
def _lines_at_blocks(*version: int) -> list[int]:
    """The line on which each block of a file starts, as far as known, for one version of one file."""
    return [1]


def _seek_line(stream: BinaryIO, number: int) -> None:
    state = os.fstat(stream.fileno())
    lines = _lines_at_blocks(state.st_ino, state.st_size, state.st_mtime_ns)
    stream.seek((len(lines) - 1) * _BLOCK)
    while lines[-1] < number and len(block := stream.read(_BLOCK)) == _BLOCK:
        lines.append(lines[-1] + block.count(b"\n"))
    at = max(0, bisect_left(lines, number) - 1)
    stream.seek(at * _BLOCK)
    for _ in range(number - lines[at]):
        stream.readline(_BLOCK)


def _excerpt(text: str, span: Span) -> tuple[str, int, int]:
    """The part of the line to show, and the cell offset and width of the span within it."""
    start = span.column - 1
    if not span.length and start == 0:
        start = len(text) - len(text.lstrip())
    end = start + span.length if span.length else len(text.rstrip())
    first = max(0, start - _CONTEXT) if len(text) > _WIDTH else 0
    last = first + _WIDTH
    before = "..." * bool(first) + _visible(text[first:start])
    marked = _visible(text[start : min(end, last)])
    after = _visible(text[min(end, last) : last]) + "..." * (len(text) > last)
    return before + marked + after, _cells(before), max(1, _cells(marked))


def _visible(text: str) -> str:
    return printable(text.replace("\t", "    "))


def _cells(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)
