"""Rules for requests that never reach a batch system such as Slurm, or reach it as something else."""

import re
from collections.abc import Iterator

from shunter.analysis.attributes import MEMORY
from shunter.analysis.def_use import ATTRIBUTE, ROUTE, SETTERS, Step, attribute
from shunter.batch import slurm
from shunter.batch.request import Loss
from shunter.batch.slurm import slurm_request
from shunter.classad.ad import Ad, AdView, line_text
from shunter.classad.analysis.types import Type
from shunter.classad.universes import VANILLA
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Span, warning
from shunter.lint.edits import wrapped
from shunter.lint.formulas import Formula
from shunter.lint.impact import also_on_routes
from shunter.lint.rules.timing import reads_slot
from shunter.lint.samples import Probe, Sample
from shunter.lint.site import Site
from shunter.lint.vocabulary import SIZES
from shunter.memo import ReadSetMemo
from shunter.routing.route import Route

# What each input of the stock transforms ends up as.
_ENDS_AS = {
    "my.maxmemory": "my.requestmemory",
    "default_maxmemory": "my.requestmemory",
    "my.maxwalltime": "my.batchruntime",
    "default_maxwalltime": "my.batchruntime",
    "routed_job_max_time": "my.batchruntime",
    "my.xcount": "my.remote_nodenumber",
    "default_xcount": "my.remote_nodenumber",
}
_CORES = ("my.xcount", "default_xcount", "my.remote_nodenumber", "my.remote_smpgranularity", "my.nodenumber")
_FOR_BATCH_SYSTEMS = ("default_queue", "my.batchqueue", "my.batchextrasubmitargs", "my.batchproject")
# Names that suggest a request to the batch system, by the attribute that makes one.
_LOOK_ALIKES = {
    name: meant
    for meant, names in {
        "BatchQueue": "partition batchpartition slurmpartition slurmqueue queuename remote_batchqueue",
        "BatchProject": "batchaccount slurmaccount",
        "maxWallTime": "batchwalltime batchtime maxruntime timelimit requestwalltime requestruntime",
        "maxMemory": "batchmemory memory",
        "xcount": "batchcpus requestcores remote_requestcpus",
        "BatchExtraSubmitArgs": "batchqos extrasubmitargs batchextraargs batchsubmitargs",
    }.items()
    for name in names.split()
}
_HABITUAL_MEMORY = 2048
_FORWARD = "add `EVALSET xcount xcount ?: RequestCpus` to the route, or to a pre-route transform"


def _is_request(step: Step) -> bool:
    return step.keyword in SETTERS and step.key.removeprefix(ATTRIBUTE) in SIZES


def _is_input(step: Step) -> bool:
    return step.keyword in ("=", "EVALMACRO") and step.key in _ENDS_AS


def _is_reworked(site: Site, step: Step) -> bool:
    """Whether the site goes on to set the request in another way."""
    keys = {step.key, _ENDS_AS.get(step.key, step.key)}
    return any(site.is_own(writer) for key in keys for writer in site.flow.later_writers(key, step))


def slots_on_grid_routes(site: Site) -> Iterator[Finding]:
    """Report a resource request that reads `TARGET.x` on a route to a batch system such as Slurm.

    No slot is matched there, so the reference is undefined and the request is lost.
    """
    for step in site.steps:
        value = step.value
        if not (_is_request(step) or _is_input(step)):
            continue
        slot = next((each for each in value.references if each.prefix == "target"), None)
        if slot is None or all(
            value.has_fallback(each) for each in value.references if each.prefix == "target"
        ):
            continue
        if route := next(site.batch_routes_of(step), None):
            source, name = value.part(slot), step.name.text
            has_old_value = step.key == "my.requestmemory" or (
                _is_request(step) and site.flow.earlier_writers(step.key, step)
            )
            fallback = f"$(MY.{name})" if has_old_value else "..."
            yield warning(
                "slot-on-grid-route",
                f"route {route.name} has no slots, so {source.text} is undefined and {name} is lost",
                source.span(),
                f"give a fallback: `({value.source.text}) ?: {fallback}`",
                fix=wrapped(value.source, "(", f") ?: {fallback}") if has_old_value else None,
            )


def fractional_requests(site: Site) -> Iterator[Finding]:
    """Report a request that is a real number, which the batch adaptor drops."""
    for step in site.steps:
        if (
            (_is_input(step) or _is_request(step))
            and step.key != "my.requestcpus"
            and not _is_reworked(site, step)
        ):
            is_real = Type.REAL in site.formula_at(step).type() and step.key != "my.requestgpus"
            if is_real and any(site.batch_routes_of(step)):
                yield _fraction(step.name.text, step.value.source)
    lists = [step for step in site.steps if step.key.endswith("cerequirements")]
    for listing in lists:
        for name in re.findall(r"\w+", listing.value.masked):
            for step in site.flow.writers(attribute(name), listing.route):
                if (
                    site.is_own(step)
                    and step.keyword in SETTERS
                    and Type.REAL in site.formula_at(step).type()
                ):
                    yield _fraction(step.name.text, step.value.source)
    for key, setting in site.flow.settings.items():
        is_real = key in _ENDS_AS and Type.REAL in Formula(site, key, setting.value, None).type()
        if is_real and any(map(site.is_batch, site.routes)):
            yield _fraction(setting.name, setting.value.source)
    for route, (sample, loss) in _sample_losses(site, "fraction").items():
        if real := _first_real(site, route, sample.job):
            yield _fraction(real.name.text, real.value.source)._replace(
                notes=(f"for job {sample.label}, {loss.reason}",)
            )


def _fraction(name: str, source: SourceText) -> Finding:
    return warning(
        "fractional-request",
        f"{name} is a real number, and only an integer reaches the batch system",
        source.span(),
        f"write `int({source.text})`",
        fix=wrapped(source, "int(", ")"),
    )


def _first_real(site: Site, route: Route, job: Ad) -> Step | None:
    requests = {step.subject: step for step in site.steps if _is_request(step)}
    for event in site.events(route, job):
        lines = [new for _, new in event.changes.values() if new]
        if event.subject in requests and any("." in line_text(line) for line in lines):
            return requests[event.subject]
    return None


def _losses(site: Site, routed: AdView) -> dict[str, Loss]:
    """By kind, the first fraction and the first loss of cores."""
    losses = reversed(slurm_request(routed, site.router.context).losses)
    return {
        each.kind: each
        for each in losses
        if each.kind == "fraction" or each.attribute.lower() == "requestcpus"
    }


def lossy_routes(site: Site) -> Probe[tuple[Route, str]]:
    """Build a search of the sample jobs for routes on which a resource request misses the batch system.

    It yields the route and the `Loss.kind`. Only fractional requests and lost RequestCpus count.
    """

    memo = ReadSetMemo[list[str]](context=site.context, only_repeats=True)

    def probe(sample: Sample) -> list[tuple[Route, str]]:
        route, routed = sample.outcome.route, sample.outcome.ad
        return (
            [(route, kind) for kind in memo.result(routed, lambda ad: [*_losses(site, ad)])]
            if route and routed and site.is_batch(route)
            else []
        )

    return probe


def _sample_losses(site: Site, wanted: str) -> dict[Route, tuple[Sample, Loss]]:
    return {
        route: (sample, loss)
        for (route, kind), sample in site.witnesses(lossy_routes).items()
        if kind == wanted and sample.outcome.ad and (loss := _losses(site, sample.outcome.ad).get(kind))
    }


def lost_cores(site: Site) -> Iterator[Finding]:
    """Report routes on which RequestCpus does not reach the batch system."""
    explained = set()
    for step in site.steps:
        if step.key != attribute("RequestCpus") or step.keyword not in SETTERS:
            continue
        for route in site.batch_routes_of(step):
            if (routed := site.plain_outcome(route).ad) and (
                loss := _losses(site, routed).get("never-passed")
            ):
                explained.add(route)
                help = "set xcount, or the variable default_xcount"
                message = _about(route, loss)
                yield warning("cores-not-forwarded", message, step.name.span(), help)
                break
    harmed = _sample_losses(site, "never-passed")
    if routes := [route for route in site.routes if route in harmed and route not in explained]:
        route, (sample, loss) = routes[0], harmed[routes[0]]
        message = f"on route {route.name}, job {sample.label} loses its cores: {_about(route, loss)}"
        yield warning("cores-not-forwarded", message, route.span, _FORWARD, notes=also_on_routes(routes[1:]))
    for route in () if harmed or explained else filter(site.is_batch, site.routes):
        if not any(site.is_own(step) for key in _CORES for step in site.flow.writers(key, route.transform)):
            message = f"on route {route.name}, the batch system is asked for xcount cores, never RequestCpus"
            yield Finding("cores-not-forwarded", "note", message, route.span, help=_FORWARD)
            break


def overridden_requests(site: Site) -> Iterator[Finding]:
    """Report a resource request, such as NodeNumber, that its `remote_` counterpart overrides.

    The batch system is given `remote_NodeNumber` when the routed job has both.
    """
    for step in site.steps:
        name = step.name.text
        winners = site.flow.writers(attribute("remote_" + name), step.route) if _is_request(step) else []
        if not winners or site.flow.later_readers(step) or site.flow.is_read_indirectly(step.key, step.route):
            continue
        for route in site.batch_routes_of(step):
            routed = site.plain_outcome(route).ad
            losses = slurm_request(routed, site.router.context).losses if routed else ()
            if any(each.kind == "overridden" and each.attribute.lower() == name.lower() for each in losses):
                message = f"remote_{name}, which {site.describe(winners[-1])} sets, replaces this value"
                help = f"set remote_{name}" if site.is_own(winners[-1]) else "set xcount instead"
                yield warning("dead-write", message, step.name.span(), help)
                break


def _about(route: Route, loss: Loss) -> str:
    """The reason for a loss. The other batch systems' adaptors are handed the same attributes as Slurm's."""
    is_slurm = "slurm" in route.grid_resource.lower()
    return loss.reason if is_slurm else loss.reason.replace("Slurm", "the batch system")


def routes_losing_memory(site: Site) -> Probe[Route]:
    """Search the samples for routes on which a job's RequestMemory gives way to a smaller default."""

    def probe(sample: Sample) -> Iterator[Route]:
        route, routed = sample.outcome.route, sample.outcome.ad
        is_usual = routed and MEMORY.admits(routed.integer("RequestMemory") or 0)
        if route and routed and is_usual and any(slurm.lost_memory(sample.job, routed)):
            # Many pilots ask for 2 GB out of habit, and a site may well know better.
            is_habit = (sample.job.integer("RequestMemory") or 0) <= _HABITUAL_MEMORY
            if not (is_habit and _memory_defaults(site, route)):
                yield route

    return probe


def _memory_defaults(site: Site, route: Route) -> list[Span]:
    steps = site.flow.writers("default_maxmemory", route.transform)
    return [*filter(None, [site.config.value_span("default_maxMemory")]), *(step.span for step in steps)]


def lost_memory(site: Site) -> Iterator[Finding]:
    """Report a route on which a stock default replaces a sample job's larger RequestMemory."""
    harmed = site.witnesses(routes_losing_memory)
    routes = [
        route
        for route in site.routes
        if route in harmed
        and not any(map(site.is_own, site.flow.writers("my.requestmemory", route.transform)))
    ]
    if routes and (routed := (sample := harmed[routes[0]]).outcome.ad):
        asked, given = sample.job.text("RequestMemory"), routed.text("RequestMemory")
        yield warning(
            "memory-not-forwarded",
            f"on route {routes[0].name}, job {sample.label} asks for {asked} MB of memory and gets {given}",
            routes[0].span,
            f"add `EVALSET maxMemory maxMemory ?: max({{RequestMemory, {given}}})` to the route",
            notes=(
                "the stock transform Memory reads maxMemory, never RequestMemory",
                *also_on_routes(routes[1:]),
            ),
            related=tuple((span, "the default") for span in _memory_defaults(site, routes[0])[-1:]),
        )


def requests_for_another_system(site: Site) -> Iterator[Finding]:
    """Report a line in a route that has no effect on that route's kind of destination.

    Examples are BatchQueue on a route to an HTCondor pool, and Requirements on slots on a route to Slurm.
    """
    for route in site.routes:
        steps = list(filter(site.is_own, site.stages[route.transform].steps))
        # If the universe is wrong, that explains the route's other lines.
        resources = [each for each in steps if each.key == "gridresource" and route.universe == VANILLA]
        for step in resources or steps:
            name, key = step.name.text, step.key.removeprefix(ATTRIBUTE)
            if route.edit_in_place or any(map(site.is_own, site.flow.readers(step.key, step.route))):
                continue
            if site.flow.is_read_indirectly(step.key, step.route) or site.flow.writers("my.jobuniverse"):
                continue
            if route.universe == VANILLA and step.key == "gridresource":
                message = f"route {route.name} has the vanilla universe, so its GridResource is ignored"
                help = "write `TargetUniverse = 9`, or remove this line"
            elif route.universe == VANILLA and step.key in _FOR_BATCH_SYSTEMS:
                message = f"route {route.name} leads to an HTCondor pool, which takes no notice of {name}"
                help = "choose the machines with `SET Requirements`"
            elif site.is_batch(route) and key == "requirements" and reads_slot(step):
                message = f"route {route.name} has no slots, so nothing evaluates these Requirements"
                help = "choose the machines with `default_queue` or `SET BatchExtraSubmitArgs`"
            elif site.is_batch(route) and step.keyword in SETTERS and (meant := _LOOK_ALIKES.get(key)):
                message, help = f"{name} is not passed on to the batch system", f"set {meant}"
            else:
                continue
            others = site.flow.writers("targetuniverse", route.transform)
            related = tuple(
                (each.span, "the route's universe") for each in others if route.universe == VANILLA
            )
            yield warning("wrong-destination", message, step.name.span(), help, related=related)


def batch_requests_for_pools(site: Site) -> Iterator[Finding]:
    """Report a transform limited to `JobUniverse == 5` that sets a batch system option, such as BatchQueue.

    Such jobs go to an HTCondor pool, which ignores those options.
    """
    for stage in site.stages.values() if site.routes else ():
        condition = stage.transform.requirements
        if (
            stage.phase != ROUTE
            and condition
            and re.fullmatch(r"(?i)JobUniverse\s*=\??=\s*5", condition.source.text)
        ):
            for step in [
                each for each in stage.steps if each.key in _FOR_BATCH_SYSTEMS and site.is_own(each)
            ][:1]:
                message = (
                    f"{step.owner} runs only on routes to a pool, which takes no notice of {step.name.text}"
                )
                related = ((step.span, "it is set here"),)
                yield warning(
                    "wrong-destination",
                    message,
                    condition.span,
                    "a batch route's universe is 9",
                    related=related,
                )
