"""Explain why a job takes one route and not another, or none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad, AdView
from shunter.classad.analysis.clauses import Clause, Reading, examine
from shunter.classad.eval.operators import truth
from shunter.classad.syntax.comparisons import IDENTITY_FOR
from shunter.classad.syntax.nodes import Binary, unwrap
from shunter.classad.syntax.nodes import Literal as Constant
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import ERROR, UNDEFINED, is_true
from shunter.config.macros import find_macros
from shunter.diagnostics import Finding, Span
from shunter.memo import ReadSetMemo
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.routing.table import ROUTE_NAMES, ROUTE_PREFIX, listed_at, listed_routes
from shunter.routing.umbrella import QUERY_AD, Blocked
from shunter.submit.schedd import SCHEDD_AD, Rejection, ScheddRules
from shunter.text import clipped
from shunter.transform.trace import Trace

RouteVerdict = Literal["taken", "matches", "missed", "dropped", "blocked"]

_TEST_OVERHEAD = 400


class ClauseReport(NamedTuple):
    """A clause of a condition and its value, as text.

    `readings` maps each attribute that the clause names to its value. `remark` is a hint at why the clause
    fails, if those values do not show it.
    """

    clause: str
    value: str
    readings: dict[str, str]
    remark: str = ""

    @classmethod
    def of(cls, clause: Clause, is_shown: Callable[[Reading], bool] = lambda reading: True) -> ClauseReport:
        """Make the report for an evaluated clause, with those of its attributes that pass `is_shown`."""
        readings = {
            each.name: format_value(each.value, old=True) for each in filter(is_shown, clause.readings)
        }
        return cls(clause.text, format_value(clause.value, old=True), readings)

    def describe(self, width: int | None) -> str:
        """Describe the clause in one line, such as "`Cpus > 1` is undefined: Cpus is undefined"."""
        verdict, *readings = self.phrases(width)
        return f"{verdict}: {', '.join(readings)}" if readings else verdict

    def phrases(self, width: int | None) -> list[str]:
        """The clause with its value, and then each attribute with its value."""
        readings = [f"{name} is {clipped(value, width)}" for name, value in self.readings.items()]
        return [f"`{clipped(self.clause, width)}` is {clipped(self.value, width)}", *readings]


class Attempt(NamedTuple):
    """The verdict on one route for a job, with the evidence for it.

    `tests` are the clauses that decided it; a route with no condition has none. `faults` are the errors in
    the route's text. The verdict "matches" is for a route that the job also fits, but would take only if the
    chosen one were full or by round robin. "blocked" means that the route would match, but HTCondor's first
    matching stage stops the job.
    """

    route: str
    verdict: RouteVerdict
    span: Span | None
    tests: tuple[ClauseReport, ...] = ()
    faults: tuple[Finding, ...] = ()


class Obstacle(NamedTuple):
    """A rule that keeps a job from every route. The router's built-in rules have no `span`."""

    reason: str
    span: Span | None
    tests: tuple[ClauseReport, ...] = ()


class AttemptExplainer:
    """Explains a router's choices, memoized by what each condition reads from a job."""

    def __init__(self, router: Router) -> None:
        self.router = router
        routes = {route.name.lower(): route for route in router.routes}
        listed = {name.lower(): name for name in listed_routes(router.config)}
        self._listed = [(routes[key].name if key in routes else name) for key, name in listed.items()]
        self._routes = {route.name: route for route in router.routes}
        self._memo = ReadSetMemo(_weight, context=router.context)
        self.faulty = {name for name in self._listed if _faults(router, name)}

    def verdicts(self, job: Ad, taken: Route | None, trace: Trace) -> dict[str, RouteVerdict]:
        """Map route names, in the listed order, to a verdict on each for this job.

        It covers the routes that the router tried, those that HTCondor discarded at load, and later ones that
        the job also matches. `taken` is the job's route, or None if it has none.
        """
        held = {name: is_true(value) for name, value in trace.attempts}
        is_first = taken and not self.router.table.round_robin
        if is_first:
            held = {route.name: True for route in self.router.matches(job)} | held
        found: dict[str, RouteVerdict] = {}
        met: RouteVerdict = "matches" if taken else "blocked"
        for name in self._listed:
            if name in held:
                found[name] = "taken" if self._routes[name] is taken else met if held[name] else "missed"
            elif name not in self._routes and not (taken and is_first and taken.name in found):
                found[name] = "dropped"
        return found

    def explained(self, job: Ad, name: str, verdict: RouteVerdict) -> Attempt:
        """Explain the verdict on the route `name`, by the clauses or faults that account for it."""
        router = self.router
        if verdict == "dropped":
            return dropped(router, name)
        route = self._routes[name]
        return self._memo.result(job, lambda seen: attempt_at(router, seen, route, verdict), (name, verdict))


def _weight(attempt: Attempt) -> int:
    return sum(len(test.describe(None)) + _TEST_OVERHEAD for test in attempt.tests)


def attempt_at(router: Router, job: AdView, route: Route, verdict: RouteVerdict) -> Attempt:
    """Examine a route's condition for a job, and pick out the clauses that account for the verdict."""
    faults = _faults(router, route.name)
    if (condition := route.requirements) is None:
        return Attempt(route.name, verdict, route.span, (), faults)
    whole = examine(condition.node, job, None, router.context, detached=True)
    clauses = whole.culprits() if verdict == "missed" else whole.supporters()
    return Attempt(route.name, verdict, condition.span, tuple(map(_test, clauses)) or (_test(whole),), faults)


def dropped(router: Router, name: str) -> Attempt:
    """Explain why HTCondor discards a listed route when it loads the configuration."""
    faults = _faults(router, name)
    span = faults[0].span if faults else listed_at(router.config, ROUTE_NAMES, name)
    return Attempt(name, "dropped", span, (), faults)


def obstacles(router: Router, job: Ad) -> list[Obstacle]:
    """The rules that keep the job from being considered for any route."""
    if not router.table.is_enabled:
        causes = [each for each in router.table.disabled_by if each.severity == "error"] or router.errors
        return [Obstacle(f"all routing is off: {cause.message}", cause.span) for cause in causes]
    found = []
    for rule in router.eligibility.rules:
        if not rule.holds(job, router.context):
            whole = examine(rule.condition.node, rule.my or job, job, router.context, detached=True)
            found.append(Obstacle(rule.failure, rule.span, tuple(map(_test, whole.culprits()))))
    return found


def rejection_obstacle(rules: ScheddRules, job: AdView, rejection: Rejection) -> Obstacle:
    """The submit requirement for which the schedd rejects the job, with the clauses that fail."""
    requirement = rejection.requirement
    culprits = (
        examine(requirement.condition.node, SCHEDD_AD, job, rules.context).culprits() if requirement else ()
    )
    return Obstacle(rejection.message, rejection.span, tuple(map(ClauseReport.of, culprits)))


def first_stage_obstacle(router: Router, job: AdView, blocked: Blocked) -> Obstacle:
    """Explain why HTCondor's first matching stage stops the job, by the clauses that fail there."""
    culprits = list(examine(blocked.condition.node, QUERY_AD, job, router.context).culprits())
    errors = [clause for clause in culprits if truth(clause.value) is ERROR and blocked.cause == "error"]
    tests = (
        _test(clause)._replace(remark=_first_stage_remedy(clause, blocked)) for clause in errors or culprits
    )
    return Obstacle(str(blocked), blocked.condition.span, tuple(tests))


def _first_stage_remedy(clause: Clause, blocked: Blocked) -> str:
    if blocked.cause == "error" and isinstance(clause.value, str):
        return "a string is no test, so this is an error; compare an attribute with it"
    if blocked.cause == "error":
        return (
            "an error here hides the routes later in the alphabet; test with `=?=`, or check the type first"
        )
    if any(each.name.lower().startswith("my.") for each in clause.readings):
        return "the job is not `MY` in this stage; leave `MY.` out"
    if "\\" in blocked.condition.source.text:
        return "this stage drops a backslash; write the pattern without one, such as `[0-9]` for `\\d`"
    return ""


def _faults(router: Router, name: str) -> tuple[Finding, ...]:
    """The errors that lie in the route's definition or, if it has none, at its name in the list."""
    errors = router.errors
    if not errors:
        return ()
    definition = router.config.definition(ROUTE_PREFIX + name)
    if definition is None or not definition.value.text.strip():
        listed = listed_at(router.config, ROUTE_NAMES, name)
        return tuple(error for error in errors if error.span == listed)
    first, last = definition.span, definition.last.span()
    return tuple(
        error
        for error in errors
        if error.span and error.span.file == first.file and first.line <= error.span.line <= last.line
    )


def _test(clause: Clause) -> ClauseReport:
    return ClauseReport.of(clause)._replace(remark=_remark(clause))


def _remark(clause: Clause) -> str:
    """A hint at the cause, where the clause's values alone would not show it."""
    node = clause.node
    if clause.holds or clause.failure:
        return clause.failure
    if (
        type(node) is Binary
        and node.op in IDENTITY_FOR
        and Constant(UNDEFINED) in map(unwrap, node.children())
    ):
        return f"`{node.op} undefined` is never true; write `{IDENTITY_FOR[node.op]}`"
    if any(find_macros(clause.text)):
        return "no macro is expanded in REQUIREMENTS; write its value there"
    if any(each.name.lower().startswith("target.") and not each.owner for each in clause.readings):
        return "" if clause.value is ERROR else "nothing is in `TARGET.` here"
    return ""
