"""Rules for routes that are at odds with what their own conditions and their neighbours show them
to be for.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from shunter.analysis.def_use import SETTERS, Step
from shunter.analysis.macro_ast import is_undefined
from shunter.classad.syntax.nodes import Binary, Call, Node, Reference, Unary, operands, references, unwrap
from shunter.classad.values import is_true
from shunter.diagnostics import Finding
from shunter.lint.samples import Probe, Sample
from shunter.lint.site import Site
from shunter.routing.route import Route

_GPUS = "requestgpus"


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower()))


def copied_values(site: Site) -> Iterator[Finding]:
    """Report a route for one group that has the account or queue which is named after another such route."""
    # These are the routes that are named after what their condition asks for, as CMS may be.
    groups: dict[Route, str] = {}
    for route in site.routes:
        texts = (
            " ".join(re.findall(r'"(.*?)"', route.requirements.source.text.lower()))
            if route.requirements
            else ""
        )
        if len(name := route.name.lower()) > 2 and name in texts:
            groups[route] = name
    values: dict[tuple[str, str], list[tuple[Route, Step]]] = defaultdict(list)
    for route in groups:
        for step in site.stages[route.transform].steps:
            if (
                step.keyword in SETTERS and isinstance(step.value.constant, str)
            ) or step.key == "default_queue":
                values[step.key, step.value.source.text].append((route, step))
    for (_, text), users in values.items():
        words = _words(text)
        owner = next(((route, step) for route, step in users if groups[route] in words), None)
        for route, step in users if owner else ():
            assert owner and route.requirements and owner[0].requirements
            is_peer = (
                _tested(route) & _tested(owner[0])
                and groups[owner[0]] not in route.requirements.source.text.lower()
            )
            if is_peer and groups[route] not in text.lower():
                yield Finding(
                    "copied-value",
                    "warning",
                    f"route {route.name} has the {step.name.text} of route {owner[0].name}",
                    step.value.source.span(),
                    help=f"was this line copied? Give it the value for {route.name}",
                    related=((owner[1].span, "the same line"),),
                )


def _tested(route: Route) -> set[str]:
    """The attributes that the route's condition reads, with all that say who a job is from counted as one."""
    names = (each.name.lower() for each in references(route.requirements.node)) if route.requirements else ()
    return {"owner" if name.startswith(("authtoken", "x509")) else name for name in names}


def _presence_test(clause: Node) -> Reference | None:
    match unwrap(clause):
        case Binary("=!=", Reference() as subject, other) if is_undefined(other):
            return subject
        case Unary("!", Call(name, (Reference() as subject,))) if name.lower() == "isundefined":
            return subject
    return None


def declined_requests(site: Site) -> Probe[tuple[Route, Reference]]:
    """Search the samples for jobs that take a route by having an attribute, although it is false or 0."""
    tests: dict[Route | None, list[Reference]] = defaultdict(list)
    for route in site.routes:
        tree = route.requirements and route.requirements.node
        for option in operands(tree, "||") if tree else ():
            names = [each.name.lower() for each in references(option)]
            subjects = filter(None, map(_presence_test, operands(option, "&&")))
            tests[route] += [each for each in subjects if names.count(each.name.lower()) == 1]

    def probe(sample: Sample) -> Iterator[tuple[Route, Reference]]:
        for subject in tests.get(route := sample.outcome.route, ()):
            value = sample.job.literal(subject.name)
            if route and isinstance(value, int) and not is_true(value):
                yield route, subject

    return probe


def presence_tests(site: Site) -> Iterator[Finding]:
    """Report a condition that asks whether a job has an attribute, where a sample has it to say no."""
    for (route, subject), sample in site.witnesses(declined_requests).items():
        assert route.requirements
        value = sample.job.text(subject.name)
        yield Finding(
            "compare-undefined",
            "warning",
            f"job {sample.label} takes route {route.name} although its {subject.name} is {value}",
            route.requirements.source.span(subject.start, subject.end),
            "this asks only whether the job has the attribute",
            help=f"write `{subject.name} =?= true`"
            if value == "false"
            else f"write `({subject.name} ?: 0) > 0`",
        )


def diverted_gpu_jobs(site: Site) -> Probe[tuple[Route, Route]]:
    """Search the samples for GPU jobs that meet a GPU route's condition, and take a route with no
    word of GPUs.
    """
    for_gpus = [route for route in site.routes if _GPUS in _tested(route)]

    def probe(sample: Sample) -> Iterator[tuple[Route, Route]]:
        taken, job = sample.outcome.route, sample.job
        if taken and for_gpus and job.integer(_GPUS) and "gpu" not in taken.transform.source.text.lower():
            plain = job.without([_GPUS])
            for route in for_gpus:
                condition = route.requirements
                if (
                    condition
                    and condition.holds(job, site.context)
                    and not condition.holds(plain, site.context)
                ):
                    yield taken, route
                    break

    return probe


def gpu_routes_too_late(site: Site) -> Iterator[Finding]:
    """Report a GPU route that comes after a route which takes a sample job that is meant for it."""
    found = {} if site.router.table.round_robin else site.witnesses(diverted_gpu_jobs)
    for route, (taken, sample) in {
        pair[1]: (pair[0], sample) for pair, sample in reversed(found.items())
    }.items():
        place = taken.requirements.span if taken.requirements else taken.span
        listed = site.listing_of_route(route)
        yield Finding(
            "unused-route",
            "warning",
            f"job {sample.label} asks for a GPU, and goes to route {taken.name} before {route.name} is tried",
            listed[0][0] if listed else route.span,
            help=f"list {route.name} before {taken.name}",
            related=((place, f"{taken.name} accepts the job"), (route.span, "this route would too")),
        )


def cut_requests(site: Site) -> Probe[Step]:
    """Search the samples for jobs whose request a route replaces with a smaller constant, unread."""
    constants = {
        route: [
            step
            for step in site.stages[route.transform].steps
            if step.key in ("my.maxmemory", "my.xcount")
            and step.keyword in ("SET", "EVALSET")
            and not step.path
            if type(step.value.constant) is int
            and not any(map(site.is_own, site.flow.readers(step.key, step.route)))
        ]
        for route in site.routes
    }

    def probe(sample: Sample) -> Iterator[Step]:
        for step in constants[sample.outcome.route] if sample.outcome.route else ():
            if (sample.job.integer(step.name.text) or 0) > cast(int, step.value.constant):
                yield step

    return probe


def overridden_requests(site: Site) -> Iterator[Finding]:
    """Report a SET that takes memory or cores from a sample job, where DEFAULT would leave its request."""
    for step, sample in site.witnesses(cut_requests).items():
        name = step.name.text
        message = (
            f"job {sample.label} asks for {name} = {sample.job.text(name)}, and gets {step.value.source.text}"
        )
        help = f"use DEFAULT to keep a job's own, or `EVALSET {name} min({{...}})` for a cap"
        yield Finding("bad-result", "warning", message, step.keyword_text.span(), help=help)


def repeated_edits(site: Site) -> Probe[Route]:
    """Search the samples for jobs that still meet a route's condition after it has edited them in place."""

    def probe(sample: Sample) -> Iterator[Route]:
        route, edited = sample.outcome.route, sample.outcome.ad
        if route and edited and route.edits_in_place(sample.job, site.context):
            is_eligible = not site.router.why_ineligible(edited)
            yield from [route] * (is_eligible and next(site.router.matches(edited), None) is route)

    return probe


def endless_edits(site: Site) -> Iterator[Finding]:
    """Report a route that would edit a sample job in place again and again."""
    for route, sample in site.witnesses(repeated_edits).items():
        steps = [each for each in site.stages[route.transform].steps if each.keyword in SETTERS]
        yield Finding(
            "bad-result",
            "warning",
            f"after route {route.name} has edited job {sample.label} in place, it takes the job again",
            route.requirements.span if route.requirements else route.span,
            help="set an attribute in the route, and exclude the jobs that have it in the condition",
            related=tuple((each.span, "this does not keep the job out") for each in steps[-2:]),
        )
