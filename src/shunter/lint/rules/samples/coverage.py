"""Rules that compare the routes with the sample jobs: jobs that no route takes, and routes that take none."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from shunter.classad.ad import Ad
from shunter.classad.analysis.clauses import examine
from shunter.classad.analysis.predicates import HAS_ITEM, MATCHES, Predicate, own_attributes, predicates
from shunter.classad.strings import split_items
from shunter.classad.syntax import nodes
from shunter.classad.syntax.nodes import Binary, Call, Literal, Node, Reference, Unary, operands, references
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import UNDEFINED, Value
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Span, warning
from shunter.lint.edits import replaced
from shunter.lint.formulas import Formula
from shunter.lint.rules.shadowing import is_meant_as_overflow
from shunter.lint.samples import Probe, Sample
from shunter.lint.site import Site
from shunter.lint.spelling import Speller
from shunter.routing.route import Route
from shunter.routing.table import ROUTE_NAMES, listed_at
from shunter.text import clipped, counted
from shunter.transform.statements import Write, walk

_MOST_EXPLAINED = 50
# With this many jobs for each route, the samples are taken to show all of a site's work.
_JOBS_PER_ROUTE = 5
_FALLBACKS: dict[str, Value] = {
    "requestgpus": 0,
    "xcount": 1,
    "wantwholenode": False,
    **dict.fromkeys(
        ("queue", "batchqueue", "x509userproxyvoname", "authtokenissuer", "authtokensubject"), ""
    ),
}
# These hold several parts, so that a test for one part by `==` misses them.
_COMPOUND = ("x509userproxyfirstfqan", "x509userproxyfqan", "authtokengroups", "authtokenscopes")


def matching_routes(site: Site) -> Probe[tuple[str, Route | None]]:
    """Build a search that records how each sample job is routed, as (outcome, route) pairs.

    The outcome is "takes" for the route chosen, "meets" for any whose condition holds, and "blocks" for one
    that stops the job in HTCondor's first matching stage. "unrouted" and "ineligible" have no route.
    """
    router = site.router
    untaken = set(site.routes)

    def probe(sample: Sample) -> Iterator[tuple[str, Route | None]]:
        outcome, job = sample.outcome, sample.job
        if outcome.route:
            untaken.discard(outcome.route)
            yield "takes", outcome.route
            yield from (("meets", each) for each in (router.conditions_met(job) if untaken else ()))
        elif outcome.blocked:
            yield "blocks", outcome.blocked.route
            yield "takes", outcome.blocked.wanted
        elif not router.why_ineligible(job):
            yield "unrouted", None
        elif _fails_own_constraint(site, job):
            yield "ineligible", None

    return probe


def _fails_own_constraint(site: Site, job: Ad) -> bool:
    """Whether the job fails just the site's own source constraint, though the CE's would let it pass."""
    if not site.router.table.is_enabled or job.integer("JobUniverse") != 5:
        return False
    eligibility = site.router.eligibility
    failed = next((each for each in eligibility.rules if not each.holds(job, site.context)), None)
    return failed is not None and site.wrote(failed.span)


def unrouted_jobs(site: Site) -> Iterator[Finding]:
    """Report the first sample job that no route takes, for each cause."""
    for (fate, _), sample in site.witnesses(matching_routes).items():
        start = f"job {sample.label} is not routed"
        if fate == "blocks" and (blocked := sample.outcome.blocked):
            help = f"Shunter's own router would send it to route {blocked.wanted.name}"
            yield warning("unrouted-job", f"{start}: {blocked}", blocked.condition.span, help)
        elif fate == "ineligible" and (constraint := site.router.table.source_constraint):
            message = f"{start}: it fails JOB_ROUTER_SOURCE_JOB_CONSTRAINT"
            yield warning("unrouted-job", message, constraint.span)
        elif fate == "unrouted" and site.routes:
            listing = site.config.value_span(ROUTE_NAMES)
            yield warning(
                "unrouted-job",
                f"{start}: it meets no route's condition",
                listing if site.wrote(listing) else site.routes[-1].span,
                "`shunter explain` says why for each route",
                related=_last_conditions(site, sample.job),
            )


def _last_conditions(site: Site, job: Ad) -> tuple[tuple[Span, str], ...]:
    """Why the job misses the two routes that it comes closest to, and the last, which usually takes
    the rest.
    """
    misses = []
    for route in site.routes[-_MOST_EXPLAINED:]:
        if condition := route.requirements:
            whole = examine(condition.node, job, None, site.context)
            culprit = next(whole.culprits(), whole)
            label = f"route {route.name}: " + clipped(
                ", ".join(map(str, culprit.readings)) or "never true", 80
            )
            has_number = any(type(each.value) is int for each in culprit.readings)
            closeness = sum(part.holds for part in whole.parts) + has_number
            misses.append((closeness, condition.source.span(culprit.node.start, culprit.node.end), label))
    closest = sorted((each for each in misses[:-1] if each[0]), key=lambda miss: -miss[0])[:2]
    return tuple(miss[1:] for miss in closest + misses[-1:])


def unused_routes(site: Site) -> Iterator[Finding]:
    """Report a route that no sample job takes.

    It is usually only a note, unless the samples seem representative: they use over half of the routes, or
    number at least five for each route.
    """
    found, count = site.witnesses(matching_routes), site.samples.routed
    unused = [each for each in site.routes if ("takes", each) not in found and each.has_room(0, 0)]
    if not count or site.router.table.round_robin:
        return
    is_covered = 2 * len(unused) < len(site.routes) or count >= _JOBS_PER_ROUTE * len(site.routes)
    for route in unused:
        sample, condition = found.get(("meets", route)), route.requirements
        if sample and condition and (first := sample.outcome.route):
            if site.routes.index(first) < site.routes.index(route) and not _is_overflow(site, first, route):
                finding = _preempted(site, route, first, sample)
                yield finding if is_covered or len(unused) > 1 else finding._replace(severity="note")
        elif condition and site.wrote(route.span) and not _needs_more_than_a_sample(site, condition.node):
            yield Finding(
                "unused-route",
                "warning" if is_covered else "note",
                f"route {route.name} takes no sample job: its condition is true for none",
                condition.span,
                notes=(f"{counted(count, 'distinct job')} went to other routes",),
                help="correct the condition, or add a job that is meant for this route",
                related=((route.span, "the route starts here"),) * (route.span[:2] != condition.span[:2]),
            )


def _needs_more_than_a_sample(site: Site, condition: Node) -> bool:
    """Whether it depends on the clock or chance, or on what a job transform sets and the samples lack."""
    calls = (each.name.lower() for each in nodes.walk(condition) if type(each) is Call)
    if {"time", "random", "formattime", "daytime"} & set(calls):
        return True
    statements = (each for transform in site.schedd_rules.transforms for each in walk(transform.statements))
    written = {each.name.text.lower() for each in statements if isinstance(each, Write)}
    lacking = written - site.samples.job_types.keys() | {"currenttime"}
    return any(each.name.lower() in lacking for each in references(condition))


def _is_overflow(site: Site, first: Route, second: Route) -> bool:
    """Whether the second route seems meant for what the first has no room for."""
    one, other = (
        {each.name.lower() for each in references(route.requirements.node)} if route.requirements else set()
        for route in (first, second)
    )
    is_limited = any(site.flow.writers(key, first.transform) for key in ("maxjobs", "maxidlejobs"))
    is_like = other <= one and (is_limited or one != other or not other)
    return is_like or (is_limited and is_meant_as_overflow(second))


def _preempted(site: Site, route: Route, first: Route, sample: Sample) -> Finding:
    assert route.requirements
    return warning(
        "unused-route",
        f"route {route.name} takes no sample job: those that meet its condition go to earlier routes",
        listed_at(site.config, ROUTE_NAMES, route.name),
        f"list {route.name} before {first.name}, or narrow the condition of {first.name}",
        notes=(f"job {sample.label} meets it, and goes to route {first.name}",),
        related=(
            (first.requirements.span if first.requirements else first.span, f"{first.name} accepts the job"),
            (route.span, "this route gets none"),
        ),
    )


def undefined_conditions(site: Site) -> Probe[tuple[Route, str]]:
    """Build a search of the sample jobs for routes missed only because the job lacks a tested attribute.

    It yields the route and the attribute's name. Only optional attributes such as RequestGPUs count.
    """
    tests = [
        (position, route, route.requirements, name)
        for position, route in enumerate(site.routes)
        if route.requirements
        for name in {each.name for each in references(route.requirements.node)}
        if name.lower() in _FALLBACKS
        and re.search("!|<|== *(0|1|false)\\b", route.requirements.source.text, re.I)
    ]

    def probe(sample: Sample) -> Iterator[tuple[Route, str]]:
        job, taken = sample.job, sample.outcome.route
        if taken.requirements if taken else site.router.why_ineligible(job):
            return
        for position, route, condition, name in tests:
            is_tried = taken is None or position < site.routes.index(taken)
            is_open = is_tried and name not in job and condition.value(job, site.context) is UNDEFINED
            if is_open and condition.holds(job | Ad.of({name: _FALLBACKS[name.lower()]}), site.context):
                yield route, name

    return probe


def undefined_misses(site: Site) -> Iterator[Finding]:
    """Report a route's test, such as `RequestGPUs == 0`, that a sample job without the attribute fails."""
    for (route, name), sample in site.witnesses(undefined_conditions).items():
        assert route.requirements
        reference = next(each for each in references(route.requirements.node) if each.name == name)
        source = route.requirements.source.slice(reference.start, reference.end)
        message = f"job {sample.label} misses route {route.name} only because it has no {name}"
        yield _undefined_test(message, source, name)


def undefined_guards(site: Site) -> Iterator[Finding]:
    """Report a transform's condition, such as `X != 1`, that also skips sample jobs which lack X."""
    for formula in site.formulas if site.samples.has_jobs else ():
        step, tree = formula.step, formula.value.tree
        if formula.keyword != "REQUIREMENTS" or step is None or step.route or tree is None:
            continue
        for clause in operands(tree, "&&"):
            match clause:
                case Binary("!=", Reference() as subject, Literal()) | Unary("!", Reference() as subject):
                    pass
                case Binary("==", Reference() as subject, Literal(0)):
                    pass
                case _:
                    continue
            key = subject.name.lower()
            is_optional = key in _FALLBACKS and key not in site.samples.in_every_job
            if (
                is_optional
                and not formula.value.has_fallback(subject)
                and not site.flow.earlier_writers(f"my.{key}", step)
            ):
                message = f"{step.owner} passes over the sample jobs that have no {subject.name}"
                yield _undefined_test(message, formula.value.part(subject), subject.name)


def _undefined_test(message: str, source: SourceText, name: str) -> Finding:
    meant = f"({source.text} ?: {format_value(_FALLBACKS[name.lower()])})"
    label, fix = "without it the test is undefined, not true", replaced(source, meant)
    return warning("compare-undefined", message, source.span(), f"write `{meant}`", label=label, fix=fix)


def near_miss_values(site: Site) -> Iterator[Finding]:
    """Report a comparison with a string that no sample job has, when one has a nearly identical value."""
    tests: dict[str, list[tuple[Formula, Predicate]]] = defaultdict(list)
    for formula in site.formulas if site.samples.has_jobs else ():
        for predicate in (each for node in formula.value.nodes for each in predicates(node)):
            name = "".join(own_attributes(predicate.subject)[:1]).removeprefix("orig_")
            if name in site.samples.job_strings and predicate.op[0] not in "<>" and predicate.strings():
                tests[name].append((formula, predicate))
    for name, found in tests.items():
        values = _Values(name, site.samples.job_strings[name], [each for _, each in found])
        for formula, predicate in found:
            for operand, text in zip(predicate.operands, predicate.strings(), strict=True):
                if predicate.op != MATCHES and (actual := values.near(text, predicate)):
                    source, subject = formula.value.part(operand), formula.value.text(predicate.subject)
                    message = (
                        f'no sample job has "{text}" in {subject}, but job {actual[1]} has "{actual[0]}"'
                    )
                    fix = replaced(source, f'"{actual[0]}"') if source.text == f'"{text}"' else None
                    help = "compare with the whole value, character for character"
                    yield warning("near-miss-value", message, source.span(), help, fix=fix)


class _Values:
    """The strings that the samples have in one attribute, without those that the site tests for."""

    def __init__(self, name: str, labels: dict[str, str], tests: list[Predicate]) -> None:
        self._is_compound = name in _COMPOUND
        self._wholes = labels
        self._items = {item: label for value, label in labels.items() for item in split_items(value)}
        tested = {text for each in tests for text in each.strings()}
        self._untested = {
            value: label for value, label in (self._items | labels).items() if value not in tested
        }
        self._by_core = {_core(value): value for value in self._untested}
        self._speller = Speller(self._untested)

    def near(self, text: str, test: Predicate) -> tuple[str, str] | None:
        """A value that is nearly `text` and the job that has it, if no job has `text` itself."""
        values = self._items if test.op == HAS_ITEM else self._wholes
        ignores_case = test.op not in ("=?=", "=!=") or type(test.subject) is Call
        if text in values or (ignores_case and text.lower() in map(str.lower, values)) or not _core(text):
            return None
        longer = (
            each for each in self._untested if self._is_compound and test.op != HAS_ITEM and text in each
        )
        for found in (self._by_core.get(_core(text)), self._speller.meant(text), *islice(longer, 1)):
            if found in values:
                return found, values[found]
        return None


def _core(text: str) -> str:
    """A value without what is easily added or lost: case, a scheme, and spaces or slashes at its ends."""
    return re.sub(r"^https?://", "", text.strip().lower()).strip("/")
