"""Render the reports of `match` as text."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shunter.cache import Cache
from shunter.cli.render.layout import Cell, columns
from shunter.cli.render.terminal import Paint, painter, printable
from shunter.jobs import Job
from shunter.match.copies import MAX_COPIES
from shunter.match.report import ClauseRow, Copies, MatchReport, Suggestion
from shunter.text import clipped, counted

_STYLES = {"starts": "bold green", "busy": "bold yellow", "depends": "bold yellow"}
_CLAUSE_WIDTH = 140
_LINE_BYTES = 200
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
    renderer = _Renderer(painter(sys.stdout), whole, is_routed)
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
        sys.stdout.write("\n" * bool(last) + renderer.text(current))
        last, alike = current, 0
    close_run()


class _Renderer:
    """Turns reports into text. Jobs whose reports differ still share most parts, so those are cached."""

    def __init__(self, paint: Paint, whole: bool, is_routed: bool) -> None:
        self._paint, self._whole, self._is_routed = paint, whole, is_routed
        self._landings = Cache(_landings, lambda copies: _LINE_BYTES * len(copies.landings))
        self._tables = Cache(self._table, lambda rows: sum(map(_weigh, rows)))
        self._rows = Cache(self._row, lambda placed: _weigh(placed[0]))

    def text(self, matched: MatchedJob) -> str:
        job, route, report = matched
        title = printable(f"job {job.label} ({job.file}:{job.line})" + f", routed by {route}" * bool(route))
        verdict = self._paint(report.verdict, _STYLES.get(report.verdict, "bold red"))
        lines = [f"{self._paint(title, 'bold')}: {verdict}"]
        lines += [f"  - {printable(reason)}" for reason in report.reasons]
        for heading, body in self._sections(report):
            if body:
                lines += "", self._paint(printable(heading), "bold"), *body
        return "\n".join(lines) + "\n"

    def _sections(self, report: MatchReport) -> Iterator[tuple[str, list[str]]]:
        if report.suggestions:
            advice = [printable(f"  {_advice(each)}") for each in report.suggestions]
            yield f"Changes {'to the routed job ' * self._is_routed}that help (checked)", advice
        if report.copies:
            yield "Copies of the job that start, by machine", self._landings[report.copies]
        if report.clauses:
            share = f"{report.matching:,} of {counted(report.slots, 'slot')}"
            yield f"Both sides' Requirements hold now on {share}", self._tables[report.clauses]
        for answer in report.schedds:
            checklist = columns(map(self._checked, answer.clauses), self._paint)
            yield f"On {answer.schedd}: {answer.verdict}", list(checklist)
            ad = [
                printable(f"  {name} = {answer.ad.text(name)}" + "  (assumed)" * (name in answer.assumed))
                for name in sorted(answer.ad)
            ]
            yield f"The private ad of {answer.schedd}", ad

    def _table(self, rows: tuple[ClauseRow, ...]) -> list[str]:
        """The table of clauses, with a heading for each attribute that holds some."""
        *_, true, false, undefined, error, drained, _ = zip(*rows, strict=True)
        fields = ("true", "false", "undefined") + ("error",) * any(error)
        fields += ("drained",) * any(
            count not in (None, now) for count, now in zip(drained, true, strict=True)
        )
        width = len(f"{max(map(sum, zip(true, false, undefined, error, strict=True))):,}")
        titles = tuple([field.rjust(width) for field in fields])
        margin, blank = "  " + "  ".join([self._paint(title, "dim") for title in titles]), _blank(titles)
        lines, place = [], None
        for row in rows:
            if place != (place := (row.side, row.within)):
                lines.append(f"{margin}  {self._paint(printable(': '.join(place)), 'bold')}")
                margin = blank
            lines.append(self._rows[row, titles])
        return lines

    def _row(self, placed: tuple[ClauseRow, tuple[str, ...]]) -> str:
        """A clause's counts under these titles. If it fails somewhere, the values that it read follow."""
        row, titles = placed
        counts = [getattr(row, title.lstrip()) for title in titles]
        cells = map(str.rjust, ["-" if count is None else f"{count:,}" for count in counts], map(len, titles))
        text = printable(self._described(row))
        line = f"  {'  '.join(cells)}    {text if row.true else self._paint(text, 'red')}"
        if row.values:
            line += f"\n{_blank(titles)}      {self._paint(printable('; '.join(row.values)), 'cyan')}"
        return line

    def _checked(self, row: ClauseRow) -> list[Cell]:
        """A line of the checklist for a job that runs on its schedd."""
        result = next(field for field in ("true", "false", "undefined", "error") if getattr(row, field))
        owner = "job" if row.side == "job" else "schedd"
        return [(result, "" if row.true else "red"), (owner, ""), (self._described(row), "")]

    def _described(self, row: ClauseRow) -> str:
        text = row.text if self._whole else clipped(row.text, _CLAUSE_WIDTH)
        return text + "  [submit]" * row.appended


def _weigh(row: ClauseRow) -> int:
    return _LINE_BYTES * (1 + len(row.values)) + 2 * len(row.text)


def _blank(titles: tuple[str, ...]) -> str:
    return " " * (2 + len("  ".join(titles)))


def _advice(suggestion: Suggestion) -> str:
    result = {"starts": "it starts", "busy": "it fits once drained"}.get(suggestion.verdict, "it may start")
    where = f", on {counted(suggestion.slots, 'slot')}" * bool(suggestion.slots)
    return f"{' and '.join(suggestion.changes)}: {result}{where}"


def _landings(copies: Copies) -> list[str]:
    names = [printable(name) for name, _ in copies.landings]
    width = max(map(len, names))
    lines = [
        f"  {name.ljust(width)}  {count:,}{' or more' * (count >= MAX_COPIES)}"
        for name, (_, count) in zip(names, copies.landings, strict=True)
    ]
    if others := copies.machines - len(copies.landings):
        lines.append(f"  and {counted(others, 'more machine')} (see --all)")
    if copies.leaks is False:
        lines.append("  Reused dynamic slots do not break the job's limit.")
    return lines
