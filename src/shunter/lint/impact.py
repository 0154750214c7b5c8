"""Notes that illustrate a finding with a sample job and slot. Each is a tuple of one string, or empty."""

from collections.abc import Callable

from shunter.analysis.def_use import REQUIREMENTS, Step
from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import (
    attribute_or_error,
    evaluate_or_error,
    number_attribute,
)
from shunter.classad.syntax.nodes import Node, operands
from shunter.classad.values import ERROR, is_true
from shunter.lint.samples import Sample
from shunter.lint.site import Site
from shunter.match.ads import accepts
from shunter.match.wording import slot_name
from shunter.routing.route import Route
from shunter.text import listing

Notes = tuple[str, ...]


def holds(site: Site, clause: Node, job: Ad, slot: AdView) -> bool:
    """Whether a clause of the job's Requirements is true on the slot."""
    return is_true(evaluate_or_error(compile_expression(clause), job, slot, site.router.context))


def _example(
    site: Site, routes: list[Route], wording: str, test: Callable[[Sample, Ad, AdView], bool]
) -> Notes:
    for sample, routed, slot in site.samples.pairings(routes):
        if test(sample, routed, slot):
            return (wording.format(job=sample.label, slot=slot_name(slot)),)
    return ()


def lost_condition(site: Site, step: Step) -> Notes:
    """Return a note on a sample job that accepts a slot only since `step` replaced its Requirements.

    The result is empty if the samples have no such job.
    """

    def test(sample: Sample, routed: Ad, slot: AdView) -> bool:
        context = site.router.context
        return accepts(routed, slot, context) and not accepts(sample.job, slot, context)

    return _example(site, site.routes_of(step), "job {job} accepts {slot}, which it had ruled out", test)


def bypassed_clause(site: Site, step: Step) -> Notes:
    """Return a note on a sample job that accepts a slot which a clause added by `step` should rule out.

    The result is empty if the samples have no such job.
    """
    expression = step.value
    if step.key != REQUIREMENTS or expression.tree is None:
        return ()
    added = [clause for clause in operands(expression.tree, "&&") if not expression.holds_macro(clause)]

    def test(sample: Sample, routed: Ad, slot: AdView) -> bool:
        is_accepted = accepts(routed, slot, site.router.context)
        return is_accepted and not all(holds(site, clause, routed, slot) for clause in added)

    return _example(
        site, site.routes_of(step), "job {job} accepts {slot}, which this line should rule out", test
    )


def failing_match(site: Site, step: Step) -> Notes:
    """Return a note on a sample job whose Requirements, set by `step`, are an error on some slot.

    The result is empty if the samples have no such job.
    """

    def test(sample: Sample, routed: Ad, slot: AdView) -> bool:
        return attribute_or_error(routed, "Requirements", slot, site.router.context) is ERROR

    routes = site.routes_of(step) if step.key == REQUIREMENTS else []
    return _example(
        site, routes, "job {job} refuses {slot}, because its Requirements are an error there", test
    )


def missing_gpu(site: Site, route: Route) -> Notes:
    """Return a note on a sample job that asks for a GPU but, once routed, accepts a slot with none.

    The result is empty if the samples have no such job.
    """

    def test(sample: Sample, routed: Ad, slot: AdView) -> bool:
        is_lacking = bool(number_attribute(routed, "RequestGpus")) and not number_attribute(slot, "Gpus")
        return is_lacking and accepts(routed, slot, site.router.context)

    return _example(site, [route], "job {job} asks for a GPU and accepts {slot}, which has none", test)


def also_on_routes(routes: list[Route]) -> Notes:
    """Return a note that the same fault occurs on these other routes, or nothing if there are none."""
    return (f"the same happens on {listing([route.name for route in routes])}",) if routes else ()
