"""The text that `match` prints."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from shunter.cache import Cache
from shunter.cli.render.layout import Cell, columns, remembering
from shunter.cli.render.terminal import Paint, painter, printable
from shunter.jobs import Job
from shunter.match.copies import MAX_COPIES
from shunter.match.report import Copies, Report, Row, Suggestion
from shunter.text import clipped, counted

_STYLES = {"starts": "bold green", "busy": "bold yellow", "depends": "bold yellow"}
_CLAUSE_WIDTH = 140
# An endless queue must still print, or a closed pipe would go unnoticed.
_LONGEST_RUN = 10_000


class Judged(NamedTuple):
    job: Job
    route: str | None
    report: Report


def print_text(judged: Iterable[Judged], *, whole: bool, is_routed: bool) -> None:
    """A run of jobs with the same answer is printed once."""
    paint = painter(sys.stdout)
    body: Callable[[Report], str] = remembering(
        lambda report: "\n".join(["", *_lines(report, is_routed, paint, whole)])
    )
    last: Judged | None = None
    alike, first, final = 0, "", ""

    def close_run() -> None:
        if alike:
            labels = first if alike == 1 else f"{first} to {final}"
            print("\n" + printable(f"The same holds for {counted(alike, 'more job')}: {labels}"), flush=True)

    for current in judged:
        if last and current[1:] == last[1:]:
            if alike == _LONGEST_RUN:
                close_run()
                alike = 0
            first, final = first if alike else current.job.label, current.job.label
            alike += 1
            continue
        close_run()
        print("\n" * bool(last) + _headline(current, paint) + body(current.report))
        last, alike = current, 0
    close_run()


def _headline(judged: Judged, paint: Paint) -> str:
    job, route, report = judged
    title = printable(f"job {job.label} ({job.file}:{job.line})" + f", routed by {route}" * bool(route))
    return f"{paint(title, 'bold')}: {paint(report.verdict, _STYLES.get(report.verdict, 'bold red'))}"


def _lines(report: Report, is_routed: bool, paint: Paint, whole: bool) -> Iterator[str]:
    yield from (f"  - {printable(reason)}" for reason in report.reasons)
    sections = [
        (
            f"Changes {'to the routed job ' * is_routed}that help (checked)",
            [printable(f"  {_advice(each)}") for each in report.suggestions],
        ),
        ("Copies of the job that start, by machine", list(_landings(report.copies))),
        (
            f"Both sides' Requirements hold now on {report.matching:,} of {counted(report.slots, 'slot')}",
            _tables[report.clauses, paint, whole],
        ),
    ]
    for answer in report.schedds:
        ad = [
            printable(f"  {name} = {answer.ad.text(name)}" + "  (assumed)" * (name in answer.assumed))
            for name in sorted(answer.ad)
        ]
        sections.append(
            (f"On {answer.schedd}: {answer.verdict}", list(_checklist(answer.clauses, paint, whole)))
        )
        sections.append((f"The private ad of {answer.schedd}", ad))
    for heading, lines in sections:
        if lines:
            yield from ("", paint(printable(heading), "bold"), *lines)


def _advice(suggestion: Suggestion) -> str:
    result = {"starts": "it starts", "busy": "it fits once drained"}.get(suggestion.verdict, "it may start")
    where = f", on {counted(suggestion.slots, 'slot')}" * bool(suggestion.slots)
    return f"{' and '.join(suggestion.changes)}: {result}{where}"


def _landings(copies: Copies | None) -> Iterator[str]:
    if copies:
        names = [printable(machine) for machine, _ in copies.landings]
        width = max(map(len, names), default=0)
        for name, (_, count) in zip(names, copies.landings, strict=True):
            yield f"  {name.ljust(width)}  {count:,}{' or more' * (count >= MAX_COPIES)}"
        if others := copies.machines - len(copies.landings):
            yield f"  and {counted(others, 'more machine')} (see --all)"
        if copies.leaks is False:
            yield "  Reused dynamic slots do not break the job's limit."


def _described(row: Row, whole: bool) -> str:
    text = row.text if whole else clipped(row.text, _CLAUSE_WIDTH)
    return text + "  [submit]" * row.appended


def _table(rows: Sequence[Row], paint: Paint, whole: bool) -> Iterator[str]:
    """Under each clause that fails somewhere stand the values that it read."""
    if not rows:
        return
    *_, true, false, undefined, error, drained, _ = zip(*rows, strict=True)
    fields = ("true", "false", "undefined") + ("error",) * any(error)
    fields += ("drained",) * any(count not in (None, now) for count, now in zip(drained, true, strict=True))
    layout = _layout(
        fields, len(f"{max(map(sum, zip(true, false, undefined, error, strict=True))):,}"), paint, whole
    )
    margin, place = layout.header, None
    for row in rows:
        if place != (place := (row.side, row.within)):
            yield f"{margin}  {paint(printable(': '.join(place)), 'bold')}"
            margin = layout.blank
        yield layout.lines[row]


class _Layout:
    """A table's columns. Most of a job's rows were in an earlier job's table too."""

    def __init__(self, fields: tuple[str, ...], width: int, paint: Paint, whole: bool) -> None:
        names = [field.rjust(width) for field in fields]
        self._widths, self._counts_of = tuple(map(len, names)), attrgetter(*fields)
        self._paint, self._whole = paint, whole
        self.header = "  " + "  ".join(paint(name, "dim") for name in names)
        self.blank = " " * (sum(self._widths) + 2 * len(names))
        self.lines = Cache(self._render, weigh_row, 1 << 20)

    def _render(self, row: Row) -> str:
        paint, text = self._paint, printable(_described(row, self._whole))
        line = (
            f"  {_counts(self._counts_of(row), self._widths)}    {text if row.true else paint(text, 'red')}"
        )
        if row.values:
            line += f"\n{self.blank}      {paint(printable('; '.join(row.values)), 'cyan')}"
        return line


_tables = Cache[tuple[tuple[Row, ...], Paint, bool], list[str]](
    lambda key: list(_table(*key)), lambda key: 200 * len(key[0]) + sum(map(weigh_row, key[0]))
)
_layout = lru_cache(maxsize=16)(_Layout)


def weigh_row(row: Row) -> int:
    return 2 * (len(row.text) + sum(map(len, row.values)))


@lru_cache(maxsize=1024)
def _counts(counts: tuple[int | None, ...], widths: tuple[int, ...]) -> str:
    texts = ("-" if count is None else f"{count:,}" for count in counts)
    return "  ".join(map(str.rjust, texts, widths))


def _checklist(rows: Sequence[Row], paint: Paint, whole: bool) -> Iterator[str]:
    def cells(row: Row) -> list[Cell]:
        result = next(field for field in ("true", "false", "undefined", "error") if getattr(row, field))
        owner = "job" if row.side == "job" else "schedd"
        return [(result, "" if row.true else "red"), (owner, ""), (_described(row, whole), "")]

    return columns(map(cells, rows), paint)
