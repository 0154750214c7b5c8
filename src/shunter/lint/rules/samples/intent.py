"""Rules for routes that contradict their apparent purpose, judged by names, conditions and other routes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from shunter.analysis.def_use import SETTERS, Step
from shunter.analysis.macro_ast import is_undefined
from shunter.classad.analysis.predicates import predicates
from shunter.classad.syntax.nodes import Binary, Call, Node, Reference, Unary, operands, references, unwrap
from shunter.classad.universes import VANILLA
from shunter.classad.values import is_true
from shunter.diagnostics import Finding, warning
from shunter.lint.edits import replaced
from shunter.lint.samples import Probe, Sample
from shunter.lint.site import Site
from shunter.lint.vocabulary import ENVIRONMENTS
from shunter.routing.route import Route
from shunter.transform.statements import Transform

# The attributes by which a job asks for a special kind of machine.
_WISH = re.compile(r"requestgpus|queue|batchqueue|want(?!wholenode)\w+|\w+image")
_SIZES = {"maxwalltime", "maxmemory", "xcount"}
_OVERFLOW = re.compile(r"(?i)overflow|spill|fallback|backup")
# By a slot's attribute, its values and how a route's name would say each.
_PLATFORMS = {
    "arch": {"x86_64": r"x86|amd64", "aarch64": r"(?<![a-z])arm(?![a-z])|aarch64", "ppc64le": r"ppc"},
    "opsysmajorver": {str(number): rf"(el|alma|rocky|centos)_?{number}(?!\d)" for number in range(6, 12)},
}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower()))


def copied_values(site: Site) -> Iterator[Finding]:
    """Report a route that seems copied from another group's, and still has that group's account or queue.

    For example, route ATLAS sets the same `BatchQueue "cms"` as route CMS.
    """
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
                yield warning(
                    "copied-value",
                    f"route {route.name} has the {step.name.text} of route {owner[0].name}",
                    step.value.source.span(),
                    f"was this line copied? Give it the value for {route.name}",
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
    """Build a search for sample jobs that pass a route's `X =!= undefined` test although X is false or 0.

    It yields the route and the reference to X.
    """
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
    """Report a route that tests only whether an attribute exists, when a sample job sets it to false or 0."""
    for (route, subject), sample in site.witnesses(declined_requests).items():
        assert route.requirements
        value = sample.job.text(subject.name)
        yield warning(
            "compare-undefined",
            f"job {sample.label} takes route {route.name} although its {subject.name} is {value}",
            route.requirements.source.span(subject.start, subject.end),
            f"write `{subject.name} =?= true`" if value == "false" else f"write `({subject.name} ?: 0) > 0`",
            label="this asks only whether the job has the attribute",
        )


def diverted_jobs(site: Site) -> Probe[tuple[Route, Route, str]]:
    """Build a search for sample jobs that take one route although a later one suits them better.

    Either the later route tests for something that the job requests, such as a GPU, which the earlier never
    mentions; or the earlier one's name contains `overflow`, `spill`, `fallback` or `backup`. The search
    yields both routes and the attribute requested, which is empty in the second case.
    """
    asked = {route: sorted(filter(_WISH.fullmatch, _tested(route))) for route in site.routes}
    wishes = {name for names in asked.values() for name in names}

    def probe(sample: Sample) -> Iterator[tuple[Route, Route, str]]:
        taken, job = sample.outcome.route, sample.job
        is_overflow = taken is not None and _OVERFLOW.search(taken.name) is not None
        if taken is None or site.router.table.round_robin or not (is_overflow or wishes & job.keys()):
            return
        text = taken.transform.source.text.lower()
        for route in site.router.conditions_met(job):
            names = [
                each
                for each in asked[route]
                if each in job and ("gpu" if "gpu" in each else each) not in text
            ]
            if (
                names
                and route.requirements
                and not route.requirements.holds(job.without(names), site.context)
            ):
                yield taken, route, names[0]
            elif (
                is_overflow and not _OVERFLOW.search(route.name) and _tested(route) >= _tested(taken) - _SIZES
            ):
                yield taken, route, ""

    return probe


def routes_listed_too_late(site: Site) -> Iterator[Finding]:
    """Report a route that is listed too late: an earlier one takes a sample job that seems meant for it."""
    for (taken, route, name), sample in site.witnesses(diverted_jobs).items():
        wish = f" has {sample.job.line(name)}, and" if name else ""
        place = taken.requirements.span if taken.requirements else taken.span
        listed = site.listing_of_route(route if name else taken)
        yield warning(
            "unused-route",
            f"job {sample.label}{wish} goes to route {taken.name} before {route.name} is tried",
            listed[0][0] if listed else route.span,
            f"list {route.name} before {taken.name}",
            related=((place, f"{taken.name} accepts the job"), (route.span, "this route would too")),
        )


def contrary_platforms(site: Site) -> Iterator[Finding]:
    """Report a route that is named after one architecture or OS, but sets Requirements to ask for another."""
    for formula in site.formulas:
        route = formula.step and formula.step.route
        if not route or not formula.is_matching or formula.value.tree is None:
            continue
        for test in (each for clause in operands(formula.value.tree, "&&") for each in predicates(clause)):
            shapes = _PLATFORMS.get(getattr(test.subject, "name", "").lower(), {})
            named = [value for value, shape in shapes.items() if re.search(shape, route.name, re.IGNORECASE)]
            given = [str(formula.constant(each)).lower() for each in test.operands]
            if test.op in ("==", "=?=") and len(named) == 1 and named[0] not in given and given[0] in shapes:
                assert formula.step
                clause = (
                    f"{formula.value.text(test.subject)} {test.op} {formula.value.text(test.operands[0])}"
                )
                message = f"route {route.name} asks for machines with `{clause}`"
                span = formula.step.value.source.span()
                yield warning("copied-value", message, span, "was this line copied from another route?")


def undefined_concatenations(site: Site) -> Probe[tuple[Step, Reference]]:
    """Search the samples for jobs that lack an attribute which `strcat` puts into a pilot's environment."""
    parts: dict[Transform | None, list[tuple[Step, Reference]]] = defaultdict(list)
    for step in site.steps:
        tree = step.value.tree if step.key in ENVIRONMENTS and not step.path else None
        if type(tree) is Call and tree.name.lower() == "strcat":
            parts[step.route] += [
                (step, each)
                for each in tree.arguments
                if each in step.value.references and type(each) is Reference
            ]

    def probe(sample: Sample) -> Iterator[tuple[Step, Reference]]:
        route, routed = sample.outcome.route, sample.outcome.ad
        if route and routed:
            yield from (each for each in parts[None] + parts[route.transform] if each[1].name not in routed)

    return probe


def lost_environments(site: Site) -> Iterator[Finding]:
    """Report a `strcat` that builds a job's environment from an attribute that a sample job lacks.

    The whole result is then undefined, so the job gets none of the variables.
    """
    for (step, part), sample in site.witnesses(undefined_concatenations).items():
        message = f"job {sample.label} has no {part.name} by then, so it gets none of these variables"
        help = f"give a fallback, as in `{part.name} ?: 1`"
        yield warning(
            "bad-result", message, step.value.part(part).span(), help, label="this makes strcat undefined"
        )


def cut_requests(site: Site) -> Probe[Step]:
    """Build a search for statements that set maxMemory or xcount to a constant below a sample job's own."""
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
        yield warning("bad-result", message, step.keyword_text.span(), help)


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
        yield warning(
            "bad-result",
            f"after route {route.name} has edited job {sample.label} in place, it takes the job again",
            route.requirements.span if route.requirements else route.span,
            "set an attribute in the route, and exclude the jobs that have it in the condition",
            related=tuple((each.span, "this does not keep the job out") for each in steps[-2:]),
        )


def incomplete_accounting(site: Site) -> Iterator[Finding]:
    """Report a pool route that sets AcctGroup alone, where the site's other routes set
    AccountingGroup too.
    """
    model = next(filter(site.is_own, site.flow.writers("my.accountinggroup")), None)
    for route in site.routes if model else ():
        if (
            model
            and route.universe == VANILLA
            and not site.flow.writers("my.accountinggroup", route.transform)
        ):
            for step in site.flow.writers("my.acctgroup", route.transform)[-1:]:
                message = (
                    f"route {route.name} sets AcctGroup, but a pool's fair share goes by AccountingGroup"
                )
                related = ((model.span, "as is done here"),)
                yield warning("dead-write", message, step.name.span(), "set that too", related=related)


def blanket_requests(site: Site) -> Iterator[Finding]:
    """Report a transform that sets maxMemory, maxWallTime or xcount to one constant for every job.

    It is reported only if some sample job has its own value, which DEFAULT would keep.
    """
    for step in site.steps:
        name = step.name.text
        is_blanket = (
            step.keyword in ("SET", "EVALSET") and not (step.path or step.route) and step.value.constant
        )
        if is_blanket and name.lower() in _SIZES & site.samples.job_types.keys():
            message = f"this replaces the {name} of every job, also of the samples that bring one"
            fix = replaced(step.keyword_text, "DEFAULT")
            yield warning("bad-result", message, step.keyword_text.span(), "did you mean DEFAULT?", fix=fix)


def scattered_jobs(site: Site) -> Probe[bool]:
    """Search the samples for a job that round robin shares between routes which test different attributes."""

    def probe(sample: Sample) -> list[bool]:
        return (
            [True]
            if site.router.table.round_robin and sample.outcome.route and _unlike_routes(site, sample)
            else []
        )

    return probe


def _unlike_routes(site: Site, sample: Sample) -> list[Route]:
    first, *others = site.router.conditions_met(sample.job)
    return next(
        ([first, each] for each in others if _tested(first).isdisjoint(_tested(each)) and _tested(first)), []
    )


def unwanted_round_robin(site: Site) -> Iterator[Finding]:
    """Report round-robin route selection if a sample job matches routes that test unrelated attributes.

    Such routes were probably written for the first match to win.
    """
    for sample in site.witnesses(scattered_jobs).values():
        first, second = _unlike_routes(site, sample)
        message = (
            f"with round robin, jobs like {sample.label} go in turn to routes {first.name} and {second.name}"
        )
        span = site.config.value_span("JOB_ROUTER_ROUND_ROBIN_SELECTION")
        help = "make the routes' conditions exclude each other, or switch round robin off"
        yield warning("implausible-value", message, span, help)
