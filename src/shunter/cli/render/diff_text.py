"""Render a comparison as text. The web page shares this wording."""

from collections.abc import Callable, Iterator
from itertools import groupby

from shunter.cli.render.layout import PLACE, Cell, arrow, columns
from shunter.cli.render.terminal import Paint, printable
from shunter.diagnostics import Finding
from shunter.diff.blame import Cause
from shunter.diff.differences import Comparison, Difference, Example
from shunter.diff.settings import Setting
from shunter.text import clipped, counted, skipped_as_copies

UNROUTED = "(not routed)"
_STYLES = {"lost": "red", "gained": "green", "moved": "yellow", "edited": "blue"}
_MOST_MOVES = 12
_MOST_GROUPS = 3
_MOST_ROUTES = 4
_VALUE_WIDTH = 36
_CAUSE_WIDTH = 140

_Renderer = Callable[[Difference, Paint], Iterator[str]]


def categories(comparison: Comparison) -> list[tuple[int, str, str]]:
    """Count the compared jobs by what became of them, as (count, label, kind) rows, without zero counts.

    The kind, which picks a colour, is "lost", "gained", "moved", "edited" or "same".
    """
    unrouted = sum(flow.jobs - flow.changed for flow in comparison.flows if flow.old is flow.new is None)
    rows = [
        (comparison.lost, "no longer routed", "lost"),
        (comparison.gained, "newly routed", "gained"),
        (comparison.moved, "on another route", "moved"),
        (comparison.edited, "on the same route, with other values", "edited"),
        (comparison.policy_only, "treated differently by the schedd", "edited"),
        (comparison.jobs - comparison.changed - unrouted, "routed as before", "same"),
        (unrouted, "not routed, as before", "same"),
        (comparison.skipped, skipped_as_copies(comparison.skipped), "same"),
        (comparison.unreadable, "unreadable", "lost"),
    ]
    return [row for row in rows if row[0]]


def headline(comparison: Comparison) -> str:
    """The first line: how many jobs and settings changed."""
    jobs = counted(comparison.jobs, "job")
    settings = counted(len(comparison.settings), "setting")
    if comparison.changed:
        return f"{comparison.changed:,} of {jobs}{f' and {settings}' * bool(comparison.settings)} changed"
    changed = f"{settings} changed; " * bool(comparison.settings)
    if not comparison.jobs:
        return f"{changed}no job was replayed"
    if comparison.is_all_ineligible:
        return f"{changed}no route was compared, as none of {jobs} is eligible"
    return f"{settings} changed, but none of {jobs}" if comparison.settings else f"no difference in {jobs}"


def routes_of(difference: Difference) -> str:
    """List the routes on which a difference occurs, as text such as "Cpu, Short -> Long"."""
    return some_of(
        [" -> ".join(name or UNROUTED for name in dict.fromkeys(pair)) for pair in difference.routes]
    )


def some_of(routes: list[str]) -> str:
    """Join up to four route names with commas, and count the rest: "A, B, C, D and 3 more"."""
    more = f" and {len(routes) - _MOST_ROUTES} more" if len(routes) > _MOST_ROUTES else ""
    return ", ".join(routes[:_MOST_ROUTES]) + more


def shown_examples(difference: Difference) -> list[Example]:
    """Choose the examples to print for a difference.

    That is all of them, unless they cover under half of its jobs: then one for each cause is enough.
    """
    if difference.others <= difference.jobs // 2:
        return difference.examples
    return [*{example.cause: example for example in reversed(difference.examples)}.values()][::-1]


def comparison_lines(comparison: Comparison, paint: Paint, in_full: bool) -> Iterator[str]:
    """Yield the lines of the text report of `shunter diff`.

    Unless `in_full`, the end of a long list is only counted. Jobs that are no longer routed are always
    listed.
    """
    yield paint(headline(comparison), "bold")
    width = len(f"{comparison.jobs + comparison.skipped + comparison.unreadable:,}")
    for count, fate, kind in categories(comparison):
        line = f"  {count:>{width},} {fate}"
        yield paint(line, _STYLES[kind]) if kind in _STYLES else line
    lost = comparison.losses
    sections: dict[str, list[tuple[list[Difference], _Renderer, int | None]]] = {
        "No longer routed": [(lost, _move, None)],
        "Routes": [(comparison.routes[len(lost) :], _move, _MOST_MOVES)],
        "Attributes": [(group, _values, _MOST_GROUPS) for group in _by_name(comparison.attributes)],
        "Slurm directives": [(group, _values, _MOST_GROUPS) for group in _by_name(comparison.directives)],
        "Policy": [(group, _values, _MOST_GROUPS) for group in _by_name(comparison.policy)],
    }
    for title, groups in sections.items():
        if lines := [
            line
            for group, render, most in groups
            for line in _listed(group, render, paint, None if in_full else most)
        ]:
            yield from ("", paint(title, "bold"), *lines)
    if comparison.unlisted:
        yield f"\nnot listed: {counted(comparison.unlisted, 'more change')} to other attributes"
    if comparison.settings:
        yield from ("", paint("Settings", "bold"), *columns(map(_setting, comparison.settings), paint))
    if comparison.untried:
        yield from ("", paint("New or edited, but taken by no job", "bold"))
        yield from (f"  {printable(name)}" for name in comparison.untried)
    if comparison.conversion is not None:
        yield from ("", paint(conversion_title(comparison.conversion), "bold"))
        rows = ([(str(each.span or "the CE"), PLACE), (each.message, "")] for each in comparison.conversion)
        yield from columns(rows, paint)


def conversion_title(departures: list[Finding]) -> str:
    """Return the heading for the report's section on converting routes from the old syntax.

    `departures` are the behaviours that the conversion could not keep. With none, the heading says so.
    """
    outcome = "These changes could not be carried over, and are not counted above"
    return f"The old routes were converted first. {outcome if departures else 'Nothing was lost'}"


def _setting(setting: Setting) -> list[Cell]:
    return [
        (setting.name, "bold"),
        (arrow(setting.old, setting.new, _VALUE_WIDTH), ""),
        (f"on {some_of(setting.routes)}" * bool(setting.routes), ""),
        (str(setting.span or ""), PLACE),
    ]


def _by_name(differences: list[Difference]) -> list[list[Difference]]:
    return [list(group) for _, group in groupby(differences, key=lambda each: each.name.lower())]


def _listed(
    differences: list[Difference], render: _Renderer, paint: Paint, most: int | None
) -> Iterator[str]:
    shown = differences[:most]
    for difference in shown:
        yield from render(difference, paint)
    if rest := differences[len(shown) :]:
        jobs, name = counted(sum(each.jobs for each in rest), "more job"), printable(rest[0].name)
        yield paint(f"  {name or '...'}: {jobs} in {counted(len(rest), 'group')} (--all lists them)", "dim")


def _move(difference: Difference, paint: Paint) -> Iterator[str]:
    old, new = difference.routes[0]
    move = paint(printable(f"{old or UNROUTED} -> {new or UNROUTED}"), "bold" if new else "bold red")
    yield f"  {move}: {counted(difference.jobs, 'job')}"
    rows = [[(_cause(each.cause), PLACE), (f"(job {each.job})", "")] for each in difference.examples]
    yield from columns(rows, paint, "    ")


def _values(difference: Difference, paint: Paint) -> Iterator[str]:
    where = printable(routes_of(difference))
    yield f"  {paint(printable(difference.name), 'bold')}: {counted(difference.jobs, 'job')} on {where}"
    examples = shown_examples(difference)
    rows: list[list[Cell]] = []
    for cause in dict.fromkeys(example.cause for example in examples):
        rows.append([(_cause(cause), PLACE)])
        rows += [
            [("  " + arrow(each.old, each.new, _VALUE_WIDTH), ""), (_share(each), "")]
            for each in examples
            if each.cause == cause
        ]
    if others := difference.jobs - sum(example.jobs for example in examples):
        rows.append([("  other values", "dim"), (counted(others, "job"), "dim")])
    yield from columns(rows, paint, "    ")


def _share(example: Example) -> str:
    return f"job {example.job}" if example.jobs == 1 else f"{example.jobs:,} jobs, such as {example.job}"


def _cause(cause: Cause) -> str:
    return (
        f"{cause.span or 'the router'}  {'was: ' * (cause.side == 'old')}{clipped(cause.text, _CAUSE_WIDTH)}"
    )
