"""Rules for statements that fail, or are skipped, for a sample job."""

from collections.abc import Iterator

from shunter.diagnostics import Finding, Span
from shunter.lint.samples import Probe, Sample
from shunter.lint.site import Site


def failing_lines(site: Site) -> Probe[object]:
    """Search the samples for statements that fail or are skipped."""

    def probe(sample: Sample) -> Iterator[object]:
        outcome = sample.outcome
        if outcome.error:
            yield outcome.route, outcome.error.span, outcome.error.rule
        yield from (skipped.span for skipped in outcome.skipped)

    return probe


def sample_failures(site: Site) -> Iterator[Finding]:
    """Report what went wrong as the samples were routed. It runs last, since other rules know the cause."""
    for label, _, outcome in site.witnesses(failing_lines).values():
        error = outcome.error
        if error and outcome.route and not _is_deliberate(site, error.span):
            is_own = error.span is not None and error.span not in site.stock
            yield Finding(
                error.rule if error.rule == "job-text" else "transform-fails",
                "warning",
                f"job {label} is not routed: {error.message}",
                error.span if is_own else outcome.route.span,
                help=error.help,
                related=((error.span, "it fails here"),) if error.span and not is_own else (),
            )
        for span, message in outcome.skipped:
            if span not in site.stock and not _is_deliberate(site, span):
                yield Finding("transform-fails", "warning", f"for job {label}, {message}", span)


def limits_exceeded(site: Site) -> Iterator[Finding]:
    """Report a statement whose macros are past one of Shunter's limits even for the plainest job."""
    for route in site.routes:
        if (error := site.plain_outcome(route).error) and error.rule == "limit":
            yield error.finding()._replace(severity="warning")


def _is_deliberate(site: Site, span: Span | None) -> bool:
    step = site.step_at(span) if span else None
    return step is not None and step.keyword == "MESSAGE"
