"""Lay out the report of `shunter status` as text."""

import time
from collections.abc import Iterator

from shunter.cli.render.layout import Cell, columns
from shunter.cli.render.terminal import Paint, printable
from shunter.inspection.installation import RouterState
from shunter.inspection.status import Counts, ReasonCount, RouteStatus, Status
from shunter.policy.forecast import duration
from shunter.text import clipped, counted

_MOST_ROWS = 8
_LONGEST_NAME, _LONGEST_REASON = 40, 160
_REFUSALS = {
    "stale": "It has refused the installed configuration, and routes by the last good one: {}",
    "none": "It has refused the installed configuration, and routes nothing: {}",
}


def status_lines(status: Status, paint: Paint, *, whole: bool) -> Iterator[str]:
    """The lines of the report. Unless `whole`, long lists and texts are cut short."""
    most = None if whole else _MOST_ROWS
    yield from _router(status.router, paint)
    if status.routes:
        yield ""
        yield from columns(_route_rows(status.routes, most), paint)
    stalled = [("Routed, but stalled by a hook", status.stalled)] if status.stalled else []
    for title, rows in ("Waiting for a route", status.waiting), *stalled, ("Held", status.held):
        yield ""
        yield paint(f"{title}: {counted(sum(row.jobs for row in rows), 'job')}", "bold")
        yield from columns(_reason_rows(rows, most), paint)
    if status.unseen:
        yield ""
        yield from (paint(printable(f"Not seen: {each}"), "yellow") for each in status.unseen)


def _router(state: RouterState, paint: Paint) -> Iterator[str]:
    if not state.is_running:
        yield paint("The router is not running.", "bold red")
        return
    name = " ".join(
        filter(None, ["Shunter" if state.kind == "shunter" else "HTCondor's router", state.version])
    )
    since = (
        f" since {time.strftime('%Y-%m-%d %H:%M', time.localtime(state.started))}" if state.started else ""
    )
    is_current = state.loaded and state.configuration == "current"
    yield paint(
        printable(f"{name} is running{since}{', on the installed configuration' * bool(is_current)}."), "bold"
    )
    if state.configuration != "current":
        problem = state.reload_advice or _REFUSALS[state.configuration].format(state.problem)
        yield paint(printable(problem), "bold red")
    if state.outage:
        yield paint(printable(f"It is waiting out an outage: {state.outage}"), "bold red")


def _route_rows(routes: list[RouteStatus], most: int | None) -> Iterator[list[Cell]]:
    yield [(title, "bold") for title in ("ROUTE", "IDLE", "RUNNING", "HELD", "MAX IDLE", "MAX JOBS")]
    # Users can edit a copy's RouteName, so there may be any number of unlisted ones.
    unlisted = [route for route in routes if not route.is_listed]
    for route in [route for route in routes if route.is_listed] + unlisted[:most]:
        limits = ["-" if n is None or n < 0 else f"{n:,}" for n in (route.max_idle_jobs, route.max_jobs)]
        remarks = [route.full and f"at {route.full}", route.throttle and f"throttled: {route.throttle}"]
        remark = "; ".join(filter(None, remarks)) if route.is_listed else "not listed"
        yield [_name(route.name, most), *_counts(route.jobs), *((n, "") for n in limits), (remark, "yellow")]
        groups = list(route.groups.items())
        yield from ([_name(group, most, "  "), *_counts(counts), ("", "")] for group, counts in groups[:most])
        yield from _more(len(groups), most, "  ")
    yield from _more(len(unlisted), most)


def _reason_rows(rows: list[ReasonCount], most: int | None) -> Iterator[list[Cell]]:
    has_groups = any(row.group is not None for row in rows)
    if rows:
        yield [(title, "bold") for title in ("JOBS", "OLDEST", "EXAMPLE", *["GROUP"] * has_groups, "REASON")]
    for row in rows[:most]:
        cells = [(text, "") for text in (f"{row.jobs:,}", duration(row.oldest), row.example)]
        reason = clipped(row.reason, most and _LONGEST_REASON)
        yield [*cells, *[_name(row.group or "", most)] * has_groups, (reason, "")]
    yield from _more(len(rows), most)


def _counts(counts: Counts) -> list[Cell]:
    return [(f"{number:,}", "") for number in counts[:3]]


def _name(text: str, most: int | None, indent: str = "") -> Cell:
    return indent + clipped(text or '""', most and _LONGEST_NAME), ""


def _more(count: int, most: int | None, indent: str = "") -> Iterator[list[Cell]]:
    if most and count > most:
        yield [(f"{indent}and {count - most:,} more; see `--all`", "dim")]
