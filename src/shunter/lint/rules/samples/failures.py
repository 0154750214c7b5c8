"""Rules for statements that fail, or are skipped, for a sample job."""

from collections.abc import Iterator

from shunter.analysis.attributes import JOB_ATTRIBUTES
from shunter.analysis.def_use import SETTERS
from shunter.analysis.macro_ast import is_undefined
from shunter.classad.ad import Ad
from shunter.classad.analysis.types import Type
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.syntax.nodes import Reference
from shunter.classad.values import ERROR, UNDEFINED, type_name
from shunter.config.macros import expand, find_macros
from shunter.diagnostics import Code, Finding, ShunterError, Span, warning
from shunter.lint.samples import Probe, Sample
from shunter.lint.site import Site
from shunter.lint.vocabulary import is_string
from shunter.routing.route import Route
from shunter.text import clipped

# A routed job needs a usable value in each of these, if it has the attribute at all.
_NEEDED = (
    *("requestmemory", "requestcpus", "requestgpus", "requestdisk", "batchruntime", "remote_nodenumber"),
    *("batchqueue", "batchproject", "batchextrasubmitargs", "environment", "transferinput", "gridresource"),
    *("acctgroup", "accountinggroup", "concurrencylimits"),
)


def failing_lines(site: Site) -> Probe[object]:
    """Build a search of the sample jobs for transform statements that fail or are skipped during routing."""

    def probe(sample: Sample) -> Iterator[object]:
        outcome = sample.outcome
        if outcome.error:
            yield outcome.route, outcome.error.span, outcome.error.rule
        yield from (skipped.span for skipped in outcome.skipped)

    return probe


def sample_failures(site: Site) -> Iterator[Finding]:
    """Report each transform statement that fails, or is skipped, when a sample job is routed."""
    for label, _, outcome in site.witnesses(failing_lines).values():
        error = outcome.error
        if error and error.code is Code.UNKNOWN_VALUE:
            yield _unknown_value(error, error.span)
        elif error and outcome.route and not _is_deliberate(site, error.span):
            is_own = error.span is not None and error.span not in site.stock
            yield warning(
                error.rule if error.rule == "job-text" else "transform-fails",
                f"job {label} is not routed: {error.message}",
                error.span if is_own else outcome.route.span,
                error.help,
                related=((error.span, "it fails here"),) if error.span and not is_own else (),
            )
        for span, message in outcome.skipped:
            if span not in site.stock and not _is_deliberate(site, span):
                yield warning("transform-fails", f"for job {label}, {message}", span)


def limits_exceeded(site: Site) -> Iterator[Finding]:
    """Report a statement that exceeds one of Shunter's limits, as on macro expansion, for a minimal job."""
    for route in site.routes:
        if (error := site.plain_outcome(route).error) and error.rule == "limit":
            yield error.finding()._replace(severity="warning")


def unknown_values(site: Site) -> Iterator[Finding]:
    """Report a macro whose value is a built-in HTCondor default that Shunter does not know."""
    variables = {step.name.text.lower() for step in site.flow.steps if step.keyword in ("=", "EVALMACRO")}
    # The loader has reported what keeps a route from loading.
    for step in (each for each in site.steps if each.transform not in site.router.table.dropped):
        for macro in find_macros(step.source.text):
            name = macro.body.partition(",")[0].strip()
            try:
                if name.lower() not in variables:
                    expand(step.source.text[macro.start : macro.end], site.config)
            except ShunterError as error:
                if error.code is Code.UNKNOWN_VALUE:
                    yield _unknown_value(error, step.source.span(macro.start, macro.end))


def _unknown_value(error: ShunterError, span: Span | None) -> Finding:
    notes = ("what becomes of a job that reaches this line is not checked",)
    return warning("bad-macro", error.message, span, error.help, notes=notes)


def _is_deliberate(site: Site, span: Span | None) -> bool:
    step = site.step_at(span) if span else None
    return step is not None and step.keyword == "MESSAGE"


def bad_results(site: Site) -> Probe[tuple[Route, str, str]]:
    """Build a search of the sample jobs for routed ads with an unusable attribute value.

    It yields the route, the attribute's lower-case name and the fault: "error", "undefined", "type", "range",
    "per core" (too little memory for the cores) or "group" (AccountingGroup contradicts AcctGroup).
    """
    keys = {route: [*dict.fromkeys((*_NEEDED, *_attributes_written(site, route)))] for route in site.routes}

    def probe(sample: Sample) -> Iterator[tuple[Route, str, str]]:
        route, routed = sample.outcome.route, sample.outcome.ad
        if route and routed:
            yield from ((route, key, fault) for key in keys[route] if (fault := _fault(site, routed, key)))

    return probe


def _attributes_written(site: Site, route: Route) -> Iterator[str]:
    table = site.router.table
    for transform in (*table.pre, route.transform, *table.post):
        steps = (
            each for each in site.stages[transform].steps if each.keyword in SETTERS and site.is_own(each)
        )
        yield from (each.name.text.lower() for each in steps if each.value.constant is None)


def _fault(site: Site, routed: Ad, key: str) -> str:
    value = routed.literal(key)
    if value is None:
        return (
            "error" if key in routed and attribute_or_error(routed, key, None, site.context) is ERROR else ""
        )
    if value is ERROR or (value is UNDEFINED and key in _NEEDED):
        return type_name(value)
    domain = JOB_ATTRIBUTES[key].domain if key in _NEEDED else None
    if domain and (isinstance(value, str) != (domain.type == Type.STRING)):
        return "type"
    if key == "accountinggroup" and isinstance(value, str) and _contradicts_group(routed, value):
        return "group"
    if domain is None or not isinstance(value, int | float):
        return ""
    cores = max(routed.integer("RequestCpus") or 1, 1) if key == "requestmemory" else 1
    return (
        "range"
        if not domain.admits(value)
        else "per core"
        if not domain.admits(2 * value / cores) and cores > 2
        else ""
    )


def _contradicts_group(routed: Ad, name: str) -> bool:
    """Whether an AccountingGroup is not of the form GROUP.USER, for the ad's own AcctGroup."""
    group, user = routed.string("AcctGroup"), routed.string("AcctGroupUser") or routed.string("Owner")
    if not group or not user or group == user:
        return False
    return group not in name or name.startswith((f"{user}.{group}", group + user))


def unusable_results(site: Site) -> Iterator[Finding]:
    """Report the statement that gives a sample job's routed ad an error, or a request that makes no sense."""
    for (route, key, fault), sample in site.witnesses(bad_results).items():
        routed = sample.outcome.ad
        assert routed
        span = blame(site, route, sample.job, key)
        step = site.step_at(span) if span else None
        if (span is None and fault != "error") or (step and any(map(is_undefined, step.value.outcomes()))):
            continue
        if fault == "undefined" and step and type(step.value.tree) is Reference and is_string(key):
            # A name that the job did not give is passed on as such, and does no harm.
            continue
        name, domain = routed.spelling(key), JOB_ATTRIBUTES[key].domain if key in _NEEDED else None
        shown = "error" if fault == "error" else clipped(routed.text(key) or "", 60)
        unit = f" {domain.unit}" if domain and fault in ("range", "per core") else ""
        unit += f", for {routed.text('RequestCpus')} cores" * (fault == "per core")
        unit += f", but AcctGroup = {routed.text('AcctGroup')}" * (fault == "group")
        group = blame(site, route, sample.job, "acctgroup") if fault == "group" else None
        if fault == "group" and group is None:
            # The site gives a group of its own, whatever the job asked for.
            continue
        yield warning(
            "bad-result",
            f"job {sample.label} is routed with {name} = {shown}{unit}",
            span or route.span,
            f"`shunter explain --attr {name}` shows how it comes about",
            related=(
                *([(group, "AcctGroup is set here")] if group else []),
                *(site.listing_of(step) if step and group else ()),
            ),
        )


def blame(site: Site, route: Route, job: Ad, key: str) -> Span | None:
    """Return the position of the site's line most responsible for attribute `key` of the routed job.

    That is the last site-written line on which the value depends or, if that line read `error` or `undefined`
    from an earlier site-written line, the earlier one. Returns None if only stock lines affect the value.
    """
    steps = {step.subject: step for step in site.steps if step.key}
    attributes, variables, culprit = {key}, set[str](), None
    is_pasted = False
    for event in reversed(site.events(route, job)):
        written = attributes & event.changes.keys() | variables & event.variable_changes.keys()
        if not written:
            continue
        attributes, variables = attributes - event.changes.keys(), variables - event.variable_changes.keys()
        step = steps.get(event.subject)
        if step and step.keyword == "=":
            # Its text is expanded where it is used, so what it read is among the variables already.
            culprit = step.value.source.span()
            is_pasted = True
        elif step and is_pasted and not {"error", "undefined"} & {*event.variable_changes.values()}:
            continue
        elif step:
            culprit = step.value.source.span()
            seen = Ad({name: line for name, line in event.read.items() if line})
            attributes = {
                name for name, _ in seen.pairs() if attribute_or_error(seen, name) in (ERROR, UNDEFINED)
            }
            variables = {
                name for name, text in event.variables_read.items() if text in ("error", "undefined")
            }
        else:
            attributes, variables = attributes | event.read.keys(), variables | event.variables_read.keys()
    settings = (site.config.value_span(name) for name in sorted(variables))
    return culprit or next(filter(site.wrote, settings), None)
