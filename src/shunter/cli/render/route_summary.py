"""The report of `route --summary`, as text and as data for JSON."""

from collections.abc import Iterator

from shunter.cli.render.layout import GAP, Cell, columns
from shunter.cli.render.terminal import Paint
from shunter.routing.summary import Summary, Total, largest_first
from shunter.text import clipped

_GROUP_WIDTH = 60


def summary_lines(summary: Summary, by: str | None, paint: Paint) -> Iterator[str]:
    """Yield the text of `route --summary`: tables of routed and unrouted jobs, errors and unused routes.

    An empty table is left out. `by` is the `--by` expression that groups the jobs, or None.
    """
    group = [clipped(by, _GROUP_WIDTH)] if by else []
    for title, headings, table in (
        ("Routed", ["route", *group], _routed(summary)),
        ("Not routed", [*group, "reason"], _unrouted(summary)),
        ("Attributes that became `error`", ["attribute"], _errors(summary)),
    ):
        if rows := list(table):
            yield from ("", paint(title, "bold"))
            yield from columns(_aligned([("jobs", "cores", [(text, "") for text in headings]), *rows]), paint)
    if summary.unused:
        yield from ("", paint("Routes that took no job", "bold"))
        yield from columns(([(route, "")] for route in summary.unused), paint)


_Row = tuple[str, str, list[Cell]]


def _row(jobs: int, cores: int, *cells: Cell) -> _Row:
    return f"{jobs:,}", f"{cores:,}", list(cells)


def _aligned(rows: list[_Row]) -> Iterator[list[Cell]]:
    widths = [max(len(row[at]) for row in rows) for at in (0, 1)]
    return ([(jobs.rjust(widths[0]), ""), (cores.rjust(widths[1]), ""), *rest] for jobs, cores, rest in rows)


def _group(total: Total) -> list[Cell]:
    group = total.first.group
    return [] if group is None else [(clipped(group or '""', _GROUP_WIDTH), "")]


def _routed(summary: Summary) -> Iterator[_Row]:
    for route, groups in summary.routed.items():
        if totals := [total for _, total in largest_first(groups)]:
            jobs, cores = sum(total.jobs for total in totals), sum(total.cores for total in totals)
            if len(totals) == 1:
                yield _row(jobs, cores, (route, "green"), *_group(totals[0]))
            else:
                yield _row(jobs, cores, (route, "green"), ("(all)", "dim"))
                yield from (_row(total.jobs, total.cores, GAP, *_group(total)) for total in totals)


def _unrouted(summary: Summary) -> Iterator[_Row]:
    for (route, _, _), total in largest_first(summary.unrouted):
        reason = f"route {route}: {total.first.reason}" if route else total.first.reason
        yield _row(
            total.jobs, total.cores, *_group(total), (f"{reason} (first: job {total.first.label})", "")
        )


def _errors(summary: Summary) -> Iterator[_Row]:
    for (route, name), total in largest_first(summary.errors):
        yield _row(total.jobs, total.cores, (f"{name} on route {route} (first: job {total.first.label})", ""))


def summary_data(summary: Summary) -> dict[str, object]:
    """Return the tables of a routing summary as data, for `--format json`."""

    def counts(total: Total) -> dict[str, object]:
        return {"jobs": total.jobs, "cores": total.cores, "example": total.first.label}

    return {
        "routes": [
            {"route": route, "group": group, **counts(total)}
            for route, groups in summary.routed.items()
            for group, total in largest_first(groups)
        ],
        "reasons": [
            {"reason": total.first.reason, "route": route, "group": group, **counts(total)}
            for (route, _, group), total in largest_first(summary.unrouted)
        ],
        "unused_routes": summary.unused,
        "errors": [
            {"attribute": name, "route": route, **counts(total)}
            for (route, name), total in largest_first(summary.errors)
        ],
    }
