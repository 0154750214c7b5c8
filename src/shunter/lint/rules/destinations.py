"""Rules for where a route leads, and for what an HTCondor pool makes of its jobs."""

import re
from collections.abc import Iterator
from itertools import pairwise

from shunter.analysis.def_use import REQUIREMENTS, Step, attribute
from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import number_attribute
from shunter.classad.syntax.nodes import Node, operands, references
from shunter.classad.universes import GRID, UNIVERSES, VANILLA
from shunter.diagnostics import Finding, Fix, Span, warning
from shunter.lint import impact
from shunter.lint.edits import inserted_above, replaced
from shunter.lint.impact import also_on_routes
from shunter.lint.samples import Probe, Sample
from shunter.lint.site import BATCH_SYSTEMS, Site
from shunter.routing.route import Route
from shunter.routing.table import ROUTE_PREFIX
from shunter.text import closest

_ADAPTORS = ("slurm", "pbs", "lsf", "sge", "condor", "kubernetes", "flux", "cobalt")
_SSH_OPTIONS = [
    f"--rgahp-{name}"
    for name in ("user", "key", "nokey", "pass", "nopass", "nologin", "nobatchmode", "glite", "script")
]
_FEWEST_REMOTE = 3
_PARTITION = (
    r"-p|--partition.*|\w+=.*|gpus?|cpu|grid|long|short|normal|batch|debug|compute|himem|highmem|main"
)
_RARE_UNIVERSES = [UNIVERSES[name] for name in ("scheduler", "local", "java", "parallel", "vm")]
# The grid manager takes `slurm` only after `batch`.
_GRID_TYPES = (
    *(each for each in BATCH_SYSTEMS if each != "slurm"),
    "condor",
    "arc",
    "ec2",
    "gce",
    "azure",
    "nqs",
    "naregi",
)
_FIXED_AT_LOAD = "GridResource is expanded when the route is loaded, with no job and no pre-route transform"
_GPU_TEST = "(TARGET.Gpus ?: 0) >= (RequestGpus ?: 0)"


def missing_destinations(site: Site) -> Iterator[Finding]:
    """Report a grid route with a missing or malformed GridResource, and a route with an unusual universe.

    The usual universes are vanilla and grid. Nothing is reported if JOB_ROUTER_HOOK_KEYWORD is set, since a
    hook may choose the destination.
    """
    if site.config.get("JOB_ROUTER_HOOK_KEYWORD"):
        return
    for route in site.routes:
        is_set_later = any(
            site.flow.writers(attribute(name), route.transform) for name in ("GridResource", "JobUniverse")
        )
        if route.universe != GRID or route.edit_in_place or is_set_later:
            continue
        words = route.grid_resource.lower().split()
        if not words and not _is_mistyped(site, route):
            yield _no_destination(site, route)
        elif not words or route.span in site.stock:
            continue
        elif problem := _grid_resource_problem(route.grid_resource):
            steps = site.flow.writers("gridresource", route.transform)
            yield warning(
                "no-destination",
                f"route {route.name} leads nowhere: {problem[0]}",
                _place_of_resource(site, steps[-1], problem[2]) if steps else route.span,
                problem[1],
                notes=(_FIXED_AT_LOAD,)
                if any(site.formula_at(step).inlined.macros for step in steps)
                else (),
            )
    for formula in site.formulas:
        for node in formula.value.outcomes() if formula.name.lower() == "gridresource" else ():
            if isinstance(text := formula.constant(node), str) and (problem := _grid_resource_problem(text)):
                span = formula.value.part(node).span()
                yield warning("no-destination", f"this leads nowhere: {problem[0]}", span, problem[1])
    for route in site.routes:
        if route.universe not in (VANILLA, GRID) and not route.edit_in_place and site.wrote(route.span):
            steps, universe = site.flow.writers("targetuniverse", route.transform), route.transform.universe
            span = universe.span() if universe else steps[-1].value.source.span() if steps else route.span
            yield Finding(
                "no-destination",
                "note"
                if route.universe in _RARE_UNIVERSES
                and not site.flow.writers("gridresource", route.transform)
                else "warning",
                f"route {route.name} has universe {route.universe}, which is neither vanilla nor grid",
                span,
                help="write 5 for an HTCondor pool, or 9 with a GridResource",
            )


def _place_of_resource(site: Site, step: Step, word: str) -> Span:
    """Where a word of a GridResource was written, which may be in a macro that many routes share."""
    source = site.formula_at(step).inlined.source
    start = source.text.lower().find(word)
    return source.span(start, start + len(word)) if start >= 0 else step.value.source.span()


def _grid_resource_problem(text: str) -> tuple[str, str, str] | None:
    """What is wrong with a GridResource, the remedy, and the word at fault."""
    kind, *rest = text.lower().split() or [""]
    example = 'write, for example, `GridResource = "batch slurm"`'
    if "$" in text or not kind:
        return None
    if kind not in _GRID_TYPES or (kind == "batch" and not rest):
        return f"`{text.strip()}` names no batch system", example, kind
    if kind == "batch" and rest[0] not in _ADAPTORS:
        meant = closest(rest[0], _ADAPTORS, 0.6)
        return (
            f"there is no batch system `{rest[0]}`",
            f"did you mean {meant}?" if meant else example,
            rest[0],
        )
    if kind == "batch":
        return _login_problem(rest[1:]) if rest[1:] else None
    if kind == "condor" and any(each.startswith("--") for each in rest):
        return (
            "`condor` takes a schedd and its collector, and no options",
            "for SSH, write `batch condor`",
            kind,
        )
    if kind == "condor" and len(rest) < 2:
        return "`condor` needs a schedd and its collector", 'write `"condor SCHEDD COLLECTOR"`', kind
    if kind == "condor" and ":" in rest[0] and ":" not in rest[1] and rest[0][0] != "<":
        return "the schedd comes first, and then its collector", "swap the two", kind
    if kind in ("arc", "ec2", "gce", "azure") and not rest:
        return f"`{kind}` needs the address of the service", "add it", kind
    return None


def _login_problem(words: list[str]) -> tuple[str, str, str] | None:
    """As `_grid_resource_problem`, for what follows the batch system's name."""
    login = words[0]
    if re.fullmatch(_PARTITION, login):
        return (
            f"`{login}` stands where a remote login belongs",
            "choose a partition with `default_queue`",
            login,
        )
    if "@" in (login[0], login[-1]) or (words[1:] and "-" not in (login[0], words[1][0])):
        return f"`{' '.join(words[:2])}` is no remote login", "write `USER@HOST`", login
    for option, value in pairwise([*words, ""]):
        if option.startswith("--rgahp") and option not in _SSH_OPTIONS:
            return f"there is no option `{option}`", f"the options are {', '.join(_SSH_OPTIONS)}", option
        if option == "--rgahp-key" and value.endswith(".pub"):
            return "`--rgahp-key` is given a public key", "name the private key", value
    return None


def missing_logins(site: Site) -> Iterator[Finding]:
    """Report a `batch` GridResource with no `USER@HOST`, if all the other `batch` routes have a login.

    There must be at least three such other routes.
    """
    routes = [each for each in site.routes if each.grid_resource.lower().startswith("batch ")]
    local = [each for each in routes if len(each.grid_resource.split()) == 2]
    if (
        len(local) == 1
        and len(routes) > _FEWEST_REMOTE
        and not site.flow.writers("my.gridresource", local[0].transform)
    ):
        for step in site.flow.writers("gridresource", local[0].transform)[-1:]:
            message = (
                f"route {local[0].name} submits on this host, where every other route logs in to a cluster"
            )
            yield warning("wrong-destination", message, step.value.source.span(), "add `USER@HOST`")


def _is_mistyped(site: Site, route: Route) -> bool:
    """Whether the route tries to say where it leads, in a way that another rule reports."""
    universe = route.transform.universe
    if universe and universe.text.lower() not in (*UNIVERSES, str(GRID)):
        return True
    return any(
        closest(step.name.text, ("GridResource", "TargetUniverse"), 0.82)
        for step in site.stages[route.transform].steps
        if step.key != "gridresource"
        and (step.key, step.value.source.text) != ("targetuniverse", str(GRID))
        and not (step.key == "targetuniverse" and step.value.macros)
    )


def _no_destination(site: Site, route: Route) -> Finding:
    finding = warning(
        "no-destination",
        f"route {route.name} leads nowhere: it is a grid route with no GridResource",
        route.span,
        'add `TargetUniverse = 5` for an HTCondor pool, or one like `GridResource = "batch slurm"`',
        related=tuple(
            (step.span, "this makes it a grid route")
            for step in site.flow.writers("targetuniverse", route.transform)
        ),
    )
    for step in site.flow.writers("universe", route.transform):
        if universe := UNIVERSES.get(step.value.source.text.strip('"').lower()) or step.value.constant:
            line = f"TargetUniverse = {universe}"
            label = "with `=` this line only sets a variable"
            fix = replaced(step.source, line)
            return finding._replace(span=step.span, label=label, help=f"write `{line}`", fix=fix)
    return finding


def whole_node_routes(site: Site) -> Probe[Route | None]:
    """Build a search of the sample jobs that gives the route of each job whose WantWholeNode is true.

    The route is None for a job that is not routed.
    """
    return lambda sample: [sample.outcome.route] * (sample.job.text("WantWholeNode") == "true")


def missing_target_universes(site: Site) -> Iterator[Finding]:
    """Report a route that lacks the variable TargetUniverse, which a stock transform reads."""
    readers = [step for step in site.flow.readers("targetuniverse") if not site.is_own(step)]
    if not readers or site.config.is_defined("TargetUniverse"):
        return
    wanting = site.witnesses(whole_node_routes)
    for route in site.routes:
        if site.flow.writers("targetuniverse", route.transform) or not (
            route.grid_resource or route.universe != GRID
        ):
            continue
        sample = wanting.get(route) if route.universe == VANILLA else None
        asked = [
            step
            for step in site.flow.writers(attribute("WantWholeNode"), route.transform)
            if step.value.constant
        ]
        is_harmed = route.universe == VANILLA and bool(sample or asked)
        line = f"TargetUniverse = {route.universe}"
        is_safe = route.universe == GRID and not any(
            map(site.is_own, site.flow.readers("targetuniverse", route.transform))
        )
        universe = route.transform.universe
        yield Finding(
            "needs-targetuniverse",
            "warning" if is_harmed else "note",
            f"route {route.name} lacks the variable TargetUniverse, which {site.describe(readers[0])} needs",
            universe.span() if universe else route.span,
            notes=(f"job {sample.label} wants a whole node, and does not get one",) if sample else (),
            help=f"add `{line}`",
            fix=_prepended(site, route, line, safe=is_safe),
        )


def _prepended(site: Site, route: Route, *lines: str, safe: bool = False) -> Fix | None:
    definition = site.config.definition(ROUTE_PREFIX + route.name)
    if definition is None or not definition.is_block or definition.value is not definition.written:
        return None
    return inserted_above(definition.value, *lines, safe=safe)


def discarded_requirements(site: Site) -> Iterator[Finding]:
    """Report a `SET Requirements` that discards the job's own, on a route to an HTCondor pool."""
    for step in site.steps:
        if step.key != REQUIREMENTS or step.keyword != "SET" or step.path:
            continue
        is_kept = any(
            each is step or (each.order < step.order and site.is_own(each) and each.key != REQUIREMENTS)
            for each in site.flow.readers(REQUIREMENTS, step.route)
        )
        if is_kept or not any(route.universe == VANILLA for route in site.routes_of(step)):
            continue
        # One that extends the job's own is a rule for all jobs, and no default for routes to replace.
        earlier = [each for each in site.flow.earlier_writers(REQUIREMENTS, step) if site.is_own(each)]
        if rule := next((each for each in earlier if each.reads(REQUIREMENTS)), None):
            message = f"this discards the conditions that {rule.owner} has added"
            related = ((rule.span, "they are added here"), *site.listing_of(rule))
            help = "start with `($(MY.Requirements)) &&`, or add them after the route"
            yield warning("dead-write", message, step.name.span(), help, related=related)
        else:
            yield Finding(
                "requirements-discarded",
                "note",
                "this discards the job's own Requirements",
                step.name.span(),
                notes=impact.lost_condition(site, step),
                help="to keep them, start with `($(MY.Requirements)) &&`",
            )


def gpu_routes(site: Site) -> Probe[Route]:
    """Build a search of the sample jobs for routes that give a GPU job a reversed GPU requirement.

    The CE's stock transform Base adds that clause. It accepts slots with too few GPUs, and refuses those with
    more than the job requests.
    """

    def probe(sample: Sample) -> Iterator[Route]:
        route, ad = sample.outcome.route, sample.outcome.ad
        if route and ad and route.universe == VANILLA and _gets_reversed_test(site, sample.job, ad):
            yield route

    return probe


def reversed_gpu_tests(site: Site) -> Iterator[Finding]:
    """Report a route on which a GPU job accepts slots with no GPU, because of a bug in the CE's defaults.

    The stock transform Base adds a clause to Requirements whose comparison of GPUs is reversed. This is a
    warning if a sample job is affected, and otherwise a note.
    """
    harmed = site.witnesses(gpu_routes)
    if routes := [route for route in site.routes if route in harmed]:
        example = impact.missing_gpu(site, routes[0])
        notes = example or (f"job {harmed[routes[0]].label} asks for a GPU, and has this test",)
        notes += also_on_routes(routes[1:])
        yield _reversed_test(site, routes[0])._replace(severity="warning", notes=notes)
    for route in () if harmed else site.routes:
        if route.universe == VANILLA and (ad := site.plain_outcome(route).ad) and _reversed_clause(site, ad):
            yield _reversed_test(site, route)
            break


def _reversed_test(site: Site, route: Route) -> Finding:
    writers = [step for step in site.flow.writers(REQUIREMENTS, route.transform) if not site.is_own(step)]
    line = f"SET Requirements {_GPU_TEST}"
    is_fixable = site.flow.writers("test_requirements_true", route.transform)
    return Finding(
        "stock-gpu-test",
        "note",
        f"on route {route.name}, a job that asks for a GPU accepts nodes that have none",
        route.span,
        help=f"under `if $(test_requirements_true)`, write `{line}`",
        related=tuple((step.span, "this stock test is the wrong way round") for step in writers[:1]),
        fix=_prepended(site, route, "if $(test_requirements_true)", "  " + line, "endif")
        if is_fixable
        else None,
    )


def _reversed_clause(site: Site, job: Ad) -> Node | None:
    """The part of the job's Requirements by which a request for one GPU accepts none and refuses four."""
    requirements = job.node("Requirements")
    one = Ad.of({"RequestGpus": 1})
    for clause in operands(requirements, "&&") if requirements else ():
        if {each.name.lower() for each in references(clause)} == {"requestgpus", "gpus"}:
            verdicts = [impact.holds(site, clause, one, Ad.of({"Gpus": count})) for count in (0, 4)]
            if verdicts == [True, False]:
                return clause
    return None


def _gets_reversed_test(site: Site, job: Ad, routed: Ad) -> bool:
    """Whether the job asks for a GPU and has the test. For a whole-node job, its original request counts."""
    wanted = number_attribute(routed, "RequestGpus") or (
        "OriginalGPUs" in routed and number_attribute(job, "RequestGpus")
    )
    return bool(wanted) and _reversed_clause(site, routed) is not None
