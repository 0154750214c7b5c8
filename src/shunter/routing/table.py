"""Build the route table that HTCondor would build, and report all that it would silently leave out."""

import re
from collections.abc import Iterator

from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.classad.syntax.parser import ParseError
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.diagnostics import Code, Edit, Finding, Fix, Span, warning
from shunter.release import Change
from shunter.routing.eligibility import SOURCE_CONSTRAINT
from shunter.routing.route import Route
from shunter.routing.router import RouteTable
from shunter.transform.compiler import dry_run
from shunter.transform.condition import Condition
from shunter.transform.included import included_faults
from shunter.transform.parser import parse_transform
from shunter.transform.run import Run, TransformError
from shunter.transform.statements import Assignment, Transform
from shunter.transform.validation import reachable, syntax_finding

ROUTE_NAMES = "JOB_ROUTER_ROUTE_NAMES"
PRE_NAMES = "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES"
POST_NAMES = "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES"
ROUTE_PREFIX = "JOB_ROUTER_ROUTE_"
TRANSFORM_PREFIX = "JOB_ROUTER_TRANSFORM_"
OLD_SETTINGS = ("JOB_ROUTER_ENTRIES", "JOB_ROUTER_ENTRIES_FILE", "JOB_ROUTER_ENTRIES_CMD")
OLD_SWITCH = "JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES"
_CONVERT = "`shunter convert` turns old routes into transforms"


def build_table(config: Config, context: Context, findings: list[Finding]) -> RouteTable:
    """Build the route table. Whatever HTCondor would drop or ignore is added to `findings`."""
    return _Builder(config, context, findings).build()


def listed_routes(config: Config) -> list[str]:
    """The names in JOB_ROUTER_ROUTE_NAMES. HTCondor skips `NAMES`, which would be the list itself."""
    return [name for name in config.names(ROUTE_NAMES) if name.upper() != "NAMES"]


def defines_routes(config: Config) -> bool:
    """Whether the configuration defines or lists any route, in the current syntax or the old."""
    prefixes = (ROUTE_PREFIX, *OLD_SETTINGS)
    return any(
        each.name.upper().removeprefix("JOB_ROUTER.").startswith(prefixes) for each in config.definitions()
    )


def listed_at(config: Config, setting: str, name: str) -> Span | None:
    """Return the position of `name` in the value of a list setting.

    If the name is not written there, it is the whole value's position. None if the setting is not defined.
    """
    source = config.source(setting)
    if source is None:
        return None
    found = re.search(rf"(?<![^\s,]){re.escape(name)}(?![^\s,])", source.text)
    return source.span(*found.span()) if found else source.span()


def undefined_name(config: Config, kind: str, setting: str, prefix: str, name: str) -> Finding:
    """The error for a `name` in the list `setting` that has no definition under `prefix`."""
    from shunter.config.syntax_hints import listed_name_help

    state = "empty" if config.definition(prefix + name) else "not defined"
    return Finding(
        "listed-undefined",
        "error",
        f"{kind} {name} is listed, but {prefix}{name} is {state}",
        listed_at(config, setting, name),
        help=listed_name_help(config.get(setting), name, "define it, or take it off the list"),
    )


class _Builder:
    def __init__(self, config: Config, context: Context, findings: list[Finding]) -> None:
        self._config = config
        self._context = context
        self._findings = findings
        self._dropped: list[Transform] = []
        self._included: list[Finding] = []
        self._is_enabled = True
        self._disabled_by: list[Finding] = []

    def build(self) -> RouteTable:
        config = self._config
        constraint = self._source_constraint()
        pre, post = list(self._transforms(PRE_NAMES)), list(self._transforms(POST_NAMES))
        names = listed_routes(config)
        spellings = {name.lower(): name for name in names}
        routes = {key: self._route(name) for key, name in spellings.items()}
        order = [route for name in names if (route := routes[name.lower()])]
        bodies = [route.transform for route in routes.values() if route]
        for transform in pre:
            self._findings += lost_conditions("transform", transform, pre + bodies + post)
        for transform in bodies + self._dropped:
            self._findings += lost_conditions("route", transform, post)
        for transform in post:
            self._findings += lost_conditions("transform", transform, post)
        # A route's dry run has met some of these already.
        reported = {finding.span[:2] for finding in self._findings if finding.span}
        self._findings += (
            each for each in dict.fromkeys(self._included) if each.span and each.span[:2] not in reported
        )
        self._report_old_routes(bool(names), bool(order))
        round_robin = config.boolean("JOB_ROUTER_ROUND_ROBIN_SELECTION", False)
        name = config.get("JOB_ROUTER_NAME", "jobrouter")
        return RouteTable(
            name,
            constraint,
            pre,
            order,
            post,
            self._dropped,
            round_robin,
            self._is_enabled,
            self._disabled_by,
        )

    def _source_constraint(self) -> Condition | None:
        text, source = self._config.get(SOURCE_CONSTRAINT), self._config.source(SOURCE_CONSTRAINT)
        if not text or source is None:
            return None
        source = SourceText(text, source, 0)
        try:
            return Condition(source, old=False, detached=False)
        except ParseError as error:
            self._disable(syntax_finding(SOURCE_CONSTRAINT, source, error, "bad-value"))
            return None

    def _disable(self, finding: Finding) -> None:
        self._is_enabled = False
        self._disabled_by.append(finding)
        self._findings.append(finding._replace(notes=(*finding.notes, "HTCondor would route no job at all")))

    def _parse(self, prefix: str, name: str) -> Transform | None:
        definition = self._config.definition(prefix + name)
        if definition is None or not definition.value.text.strip():
            return None
        transform = parse_transform(name, definition.span, definition.value, release=self._config.release)
        if "include" in definition.value.text.lower():
            self._included += included_faults(self._config.sources, transform)
        if definition.value.text.startswith(("[", "/*")):
            message = f"{name} is in the old ClassAd syntax, which HTCondor no longer reads"
            transform.findings = [Finding("old-syntax", "error", message, definition.span, help=_CONVERT)]
        return transform

    def _transforms(self, setting: str) -> Iterator[Transform]:
        seen = set()
        for name in self._config.names(setting):
            if name.lower() in seen:
                continue
            seen.add(name.lower())
            transform = self._parse(TRANSFORM_PREFIX, name)
            if transform is None:
                self._disable(undefined_name(self._config, "transform", setting, TRANSFORM_PREFIX, name))
            elif not transform.is_loadable:
                for finding in transform.findings:
                    self._disable(finding)
            else:
                self._findings += transform.findings
                self._find_cycle(transform)
                yield transform

    def _find_cycle(self, transform: Transform) -> None:
        """Report a macro cycle in a pre- or post-route transform.

        Other failures of a dry run mean nothing here, because these transforms may rely on a job and a route.
        """
        try:
            dry_run(transform, self._jobless_run())
        except TransformError as error:
            if error.rule == "macro-cycle":
                self._findings.append(error.finding())

    def _jobless_run(self) -> Run:
        return Run(Ad(), self._config, self._context)

    def _route(self, name: str) -> Route | None:
        transform = self._parse(ROUTE_PREFIX, name)
        if transform is None:
            if self._runs_old_routes() and any(map(self._config.is_defined, OLD_SETTINGS)):
                return None  # An old entry may have this name, and those are reported together.
            finding = undefined_name(self._config, "route", ROUTE_NAMES, ROUTE_PREFIX, name)
            self._findings.append(finding._replace(notes=("HTCondor would give its jobs to later routes",)))
            return None
        faults = list(transform.findings)
        try:
            if transform.is_loadable:
                dry_run(transform, finished := self._jobless_run())
                route = Route(transform, finished)
                if route.requirements or self._config.get(SOURCE_CONSTRAINT):
                    self._findings += faults
                    return route
                help = f"give it REQUIREMENTS, or set {SOURCE_CONSTRAINT}"
                raise TransformError(f"route {name} has no condition", transform.span, help)
        except TransformError as error:
            if error.code is Code.UNKNOWN_VALUE:
                # HTCondor knows the value, so nothing says that it would drop the route.
                faults.append(error.finding())
            elif not any(fault.span == error.span or fault.rule == "old-syntax" for fault in faults):
                faults.append(
                    error.finding("macro-cycle" if error.rule == "macro-cycle" else "bad-statement")
                )
        self._dropped.append(transform)
        note = f"HTCondor would drop route {name}, and give its jobs to later routes"
        for fault in faults:
            is_cause = fault.rule == "bad-statement"
            self._findings.append(fault._replace(rule="route-dropped", notes=(note,)) if is_cause else fault)
        return None

    def _runs_old_routes(self) -> bool:
        """Whether HTCondor would route by old entries: all of them with no list, else those listed."""
        config = self._config
        if config.release.has(Change.OLD_ROUTES_REMOVED) or not config.boolean(OLD_SWITCH, False):
            return False
        names = listed_routes(config)
        return not names or not all(config.is_defined(ROUTE_PREFIX + name) for name in names)

    def _report_old_routes(self, any_listed: bool, any_working: bool) -> None:
        old = [
            found for name in OLD_SETTINGS if (found := self._config.definition(name)) and found.value.size
        ]
        are_in_use = bool(old) and self._runs_old_routes()
        for definition in old:
            if are_in_use:
                release, name = self._config.release, definition.name
                message = f"HTCondor {release} runs the old-syntax routes of {name}, and Shunter does not"
                finding = Finding("old-syntax", "error", message, definition.span, help=_CONVERT)
                self._findings.append(
                    finding._replace(notes=(f"{OLD_SWITCH} is true",), code=Code.OLD_ROUTES_IN_USE)
                )
                continue
            message = f"HTCondor ignores {definition.name}"
            finding = warning("old-syntax", message, definition.span, _CONVERT)
            self._findings.append(finding if any_working else finding._replace(severity="error"))
        if not any_listed:
            self._is_enabled = False
            if not old:
                names = self._config.definition(ROUTE_NAMES)
                span, help = names.span if names else None, f"list the routes in {ROUTE_NAMES}"
                self._disable(Finding("no-routes", "error", "no route is listed", span, help=help))


def lost_conditions(kind: str, transform: Transform, later: list[Transform]) -> Iterator[Finding]:
    """Yield a finding for each `REQUIREMENTS = ...` that was probably meant as a condition.

    With `=`, the line only sets a variable. It is not reported if this transform or a `later` one reads that
    variable.
    """
    if any(finding.rule == "old-syntax" for finding in transform.findings):
        return
    for statement in reachable(transform.statements):
        if isinstance(statement, Assignment) and statement.name.text.upper() == "REQUIREMENTS":
            readers = (transform, *later)
            if not any(re.search(r"\$\w*\(requirements[):,]", each.source.text, re.I) for each in readers):
                yield _lost_condition(transform, statement, kind)


def _lost_condition(transform: Transform, statement: Assignment, kind: str) -> Finding:
    source = statement.source
    sign = re.compile(r"\s*(@?=|:)\s*").match(source.text, statement.name.size)
    assert sign
    if transform.requirements:
        message = f"{kind} {transform.name} ignores this condition"
    else:
        message = f"{kind} {transform.name} has no condition, so it takes every job"
    return Finding(
        "requirements-equals",
        "error",
        message,
        source.span(*sign.span(1)),
        f"with `{sign[1]}` this line only sets a variable",
        help=f"remove the `{sign[1]}`",
        fix=Fix((Edit(source.span(*sign.span()), " "),)) if sign[1] != "@=" else None,
    )
