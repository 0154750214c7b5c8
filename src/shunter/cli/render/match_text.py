"""Render the reports of `match` as text."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from shunter.cli.render.layout import Cell, columns
from shunter.cli.render.terminal import Paint, painter, printable, unpainted
from shunter.jobs import Job
from shunter.match.copies import MAX_COPIES
from shunter.match.report import ClauseRow, Copies, MatchReport, Suggestion
from shunter.text import clipped, counted

_STYLES = {"starts": "bold green", "busy": "bold yellow", "depends": "bold yellow"}
_CLAUSE_WIDTH = 140
# An endless queue must still print, or a closed pipe would go unnoticed.
LONGEST_RUN = 10_000


class MatchedJob(NamedTuple):
    """A job and its match report. `route` is the route that it took before matching, if any."""

    job: Job
    route: str | None
    report: MatchReport


def print_text(matched: Iterable[MatchedJob], *, whole: bool, is_routed: bool) -> None:
    """Print each job's match report. Following jobs with the same report are summed up in one line.

    `whole` keeps long clauses from being shortened. `is_routed` says that the jobs went through a router.
    """
    paint = painter(sys.stdout)
    last: MatchedJob | None = None
    alike, first, final = 0, "", ""

    def close_run() -> None:
        if alike:
            labels = first if alike == 1 else f"{first} to {final}"
            print("\n" + printable(f"The same holds for {counted(alike, 'more job')}: {labels}"), flush=True)

    for current in matched:
        if last and current[1:] == last[1:]:
            if alike == LONGEST_RUN:
                close_run()
                alike = 0
            first, final = first if alike else current.job.label, current.job.label
            alike += 1
            continue
        close_run()
        lines = [_headline(current, paint), *_lines(current.report, is_routed, paint, whole)]
        print("\n" * bool(last) + "\n".join(lines))
        last, alike = current, 0
    close_run()


def _headline(matched: MatchedJob, paint: Paint) -> str:
    job, route, report = matched
    title = printable(f"job {job.label} ({job.file}:{job.line})" + f", routed by {route}" * bool(route))
    return f"{paint(title, 'bold')}: {paint(report.verdict, _STYLES.get(report.verdict, 'bold red'))}"


def _lines(report: MatchReport, is_routed: bool, paint: Paint, whole: bool) -> Iterator[str]:
    yield from (f"  - {printable(reason)}" for reason in report.reasons)
    sections = [
        (
            f"Changes {'to the routed job ' * is_routed}that help (checked)",
            [printable(f"  {_advice(each)}") for each in report.suggestions],
        ),
        ("Copies of the job that start, by machine", list(_landings(report.copies))),
        (
            f"Both sides' Requirements hold now on {report.matching:,} of {counted(report.slots, 'slot')}",
            list(_table(report.clauses, paint, whole)),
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
        counts = [(name, f"{count:,}{' or more' * (count >= MAX_COPIES)}") for name, count in copies.landings]
        yield from columns(([(name, ""), (count, "")] for name, count in counts), unpainted)
        if others := copies.machines - len(copies.landings):
            yield f"  and {counted(others, 'more machine')} (see --all)"
        if copies.leaks is False:
            yield "  Reused dynamic slots do not break the job's limit."


def _described(row: ClauseRow, whole: bool) -> str:
    text = row.text if whole else clipped(row.text, _CLAUSE_WIDTH)
    return text + "  [submit]" * row.appended


def _table(rows: Sequence[ClauseRow], paint: Paint, whole: bool) -> Iterator[str]:
    """The table of clauses. Under each that fails somewhere are the values that it read."""
    if not rows:
        return
    *_, true, false, undefined, error, drained, _ = zip(*rows, strict=True)
    fields = ("true", "false", "undefined") + ("error",) * any(error)
    fields += ("drained",) * any(count not in (None, now) for count, now in zip(drained, true, strict=True))
    width = len(f"{max(map(sum, zip(true, false, undefined, error, strict=True))):,}")
    names = [field.rjust(width) for field in fields]
    blank = " " * sum(len(name) + 2 for name in names)
    margin, place = "  " + "  ".join(paint(name, "dim") for name in names), None
    for row in rows:
        if place != (place := (row.side, row.within)):
            yield f"{margin}  {paint(printable(': '.join(place)), 'bold')}"
            margin = blank
        counts = ["-" if count is None else f"{count:,}" for count in attrgetter(*fields)(row)]
        cells, text = map(str.rjust, counts, map(len, names)), printable(_described(row, whole))
        yield f"  {'  '.join(cells)}    {text if row.true else paint(text, 'red')}"
        if row.values:
            yield f"{blank}      {paint(printable('; '.join(row.values)), 'cyan')}"


def _checklist(rows: Sequence[ClauseRow], paint: Paint, whole: bool) -> Iterator[str]:
    def cells(row: ClauseRow) -> list[Cell]:
        result = next(field for field in ("true", "false", "undefined", "error") if getattr(row, field))
        owner = "job" if row.side == "job" else "schedd"
        return [(result, "" if row.true else "red"), (owner, ""), (_described(row, whole), "")]

    return columns(map(cells, rows), paint)
