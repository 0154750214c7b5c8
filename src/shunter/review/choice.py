"""Why a job takes one route and not another, or none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.clauses import Clause, examine
from shunter.classad.nodes import Binary, unwrap
from shunter.classad.nodes import Literal as Constant
from shunter.classad.printer import format_value
from shunter.classad.values import ERROR, UNDEFINED, is_true
from shunter.diagnostics import Finding, Span
from shunter.phrases import clipped
from shunter.routing.eligibility import IS_A_JOB
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.routing.table import ROUTE_NAMES, ROUTE_PREFIX, listed_at
from shunter.transform.trace import Trace

Verdict = Literal["taken", "matches", "missed", "dropped"]

_IDENTITY_TESTS = {"==": "=?=", "!=": "=!="}


class Test(NamedTuple):
    """A clause of a condition, its value, and the values of the attributes that it names."""

    clause: str
    value: str
    readings: dict[str, str]
    remark: str = ""

    def describe(self, width: int | None) -> str:
        """Such as: `RequestGPUs >= 1` is undefined: RequestGPUs is undefined."""
        verdict, *readings = self.phrases(width)
        return f"{verdict}: {', '.join(readings)}" if readings else verdict

    def phrases(self, width: int | None) -> list[str]:
        """The verdict, and then each reading."""
        readings = [f"{name} is {clipped(value, width)}" for name, value in self.readings.items()]
        return [f"`{clipped(self.clause, width)}` is {clipped(self.value, width)}", *readings]


class Attempt(NamedTuple):
    """`tests` are the clauses that decided; a route with no condition has none.

    A route that "matches" gets the job only when the one taken is full or, with round robin, in its turn.
    `faults` are the errors in the route's text.
    """

    route: str
    verdict: Verdict
    span: Span | None
    tests: tuple[Test, ...] = ()
    faults: tuple[Finding, ...] = ()


class Obstacle(NamedTuple):
    """A rule that keeps a job from every route. The router's own rules have no `span`."""

    reason: str
    span: Span | None
    tests: tuple[Test, ...] = ()


def attempts(router: Router, job: Ad, taken: Route | None, trace: Trace) -> list[Attempt]:
    """The routes that the engine tried and those dropped among them, then later ones that match too."""
    held = {attempt.route.lower(): is_true(attempt.value) for attempt in trace.attempts}
    if taken and not router.table.round_robin:
        held |= {route.name.lower(): True for route in router.matches(job) if route.name.lower() not in held}
    routes = {route.name.lower(): route for route in router.routes}
    found = []
    is_decided = False
    for key, name in {name.lower(): name for name in router.config.names(ROUTE_NAMES)}.items():
        if key in held:
            route = routes[key]
            verdict: Verdict = "taken" if route is taken else "matches" if held[key] else "missed"
            found.append(attempt_at(router, job, route, verdict))
            is_decided |= route is taken and not router.table.round_robin
        elif key not in routes and not is_decided:
            found.append(dropped(router, name))
    return found


def attempt_at(router: Router, job: Ad, route: Route, verdict: Verdict) -> Attempt:
    faults = _faults(router, route.name)
    if (condition := route.requirements) is None:
        return Attempt(route.name, verdict, route.span, (), faults)
    whole = examine(condition.node, job, None, router.context, detached=True)
    clauses = whole.culprits() if verdict == "missed" else _supporters(whole)
    return Attempt(route.name, verdict, condition.span, tuple(map(_test, clauses)) or (_test(whole),), faults)


def dropped(router: Router, name: str) -> Attempt:
    faults = _faults(router, name)
    span = faults[0].span if faults else listed_at(router.config, ROUTE_NAMES, name)
    return Attempt(name, "dropped", span, (), faults)


def obstacles(router: Router, job: Ad) -> list[Obstacle]:
    if not router.table.is_enabled:
        errors = [finding for finding in router.findings if finding.severity == "error"]
        causes = [error for error in errors if any("no job" in note for note in error.notes)] or errors
        return [Obstacle(f"all routing is off: {cause.message}", cause.span) for cause in causes]
    found = []
    for rule in IS_A_JOB, *router.rules:
        condition = rule.condition
        if not condition.holds(job, router.context, job):
            tests = tuple(
                map(_test, examine(condition.node, job, job, router.context, detached=True).culprits())
            )
            span = condition.span if condition is router.table.source_constraint else None
            found.append(Obstacle(rule.failure.removesuffix(f" ({span})"), span, tests))
    return found


def _faults(router: Router, name: str) -> tuple[Finding, ...]:
    """The errors that lie in the route's definition or, if it has none, at its name in the list."""
    errors = [finding for finding in router.findings if finding.severity == "error"]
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


def _supporters(clause: Clause) -> Iterator[Clause]:
    """The simplest clauses that make this one hold."""
    holding = [part for part in clause.parts if part.holds]
    if not holding:
        yield clause
    for part in holding[:1] if clause.op == "||" else holding:
        yield from _supporters(part)


def _test(clause: Clause) -> Test:
    readings = {each.name: format_value(each.value, old=True) for each in clause.readings}
    return Test(clause.text, format_value(clause.value, old=True), readings, _remark(clause))


def _remark(clause: Clause) -> str:
    """What the values alone would not tell."""
    node = clause.node
    if clause.holds or clause.failure:
        return clause.failure
    if (
        type(node) is Binary
        and node.op in _IDENTITY_TESTS
        and Constant(UNDEFINED) in map(unwrap, node.children())
    ):
        return f"`{node.op} undefined` is never true; write `{_IDENTITY_TESTS[node.op]}`"
    if any(each.name.lower().startswith("target.") and not each.owner for each in clause.readings):
        return "" if clause.value is ERROR else "nothing is in `TARGET.` here"
    return ""
