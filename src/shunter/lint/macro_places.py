"""Add related positions to a finding: where a macro is defined, or where it is used."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from shunter.diagnostics import Finding, Span
from shunter.lint.causes import overlap
from shunter.lint.site import Site

_MOST_PLACES = 2


def with_macro_places(findings: Iterable[Finding], site: Site) -> Iterator[Finding]:
    """Yield each finding, with the other end of any macro that it points at added to its `related` places.

    A finding at a `$(NAME)` gains the macro's definition, if there is only one and the site wrote it. A
    finding inside such a definition gains the uses. One that would gain more than two places is left
    unchanged.
    """
    places: dict[tuple[str, int], list[tuple[Span, Span, str]]] | None = None
    for finding in findings:
        places = _macro_places(site) if places is None else places
        span, shown = finding.span, {each[:2] for each, _ in finding.related}
        more = {
            other: label
            for own, other, label in (places.get(span[:2], ()) if span else ())
            if span and overlap(own, span) and other[:2] not in (*shown, span[:2])
        }
        yield (
            finding._replace(related=(*finding.related, *more.items()))
            if len(more) <= _MOST_PLACES
            else finding
        )


def _macro_places(site: Site) -> dict[tuple[str, int], list[tuple[Span, Span, str]]]:
    """By line: a place on it, the place at the macro's other end, and the label for that."""
    places = defaultdict(list)
    for step in site.steps:
        for use in step.uses:
            values = site.flow.values(use.key, step) if use.macro and not use.is_attribute else None
            if values and len(values) == 1 and site.wrote(defined := values[0].source.span()):
                used = use.name.span()
                places[used[:2]].append((used, defined, f"{use.name.text} is defined here"))
                places[defined[:2]].append((defined, used, "it is used here"))
    return places
