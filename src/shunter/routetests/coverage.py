"""Measure which of a site's routes and branches a set of jobs reaches. Stock transforms are left out."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.diagnostics import Span
from shunter.explanation.provenance import Guard, text_of
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router
from shunter.routing.stock import is_stock
from shunter.transform.statements import Branch, Transform, walk
from shunter.transform.trace import Event, Trace

# A test, and the way it went.
BranchOutcome = tuple[Guard, bool]
Goal = Route | BranchOutcome

_MAX_SIGNATURES = 100_000


class Gap(NamedTuple):
    """A route or a branch that no job reached."""

    span: Span
    message: str


class CoverageSummary(NamedTuple):
    """How many routes and branches there are, how many were reached, and which were not."""

    routes: int
    routes_reached: int
    branches: int
    branches_reached: int
    gaps: list[Gap]


class Coverage:
    """Collects the routes and branches that jobs reach.

    Tracing is slow, so a job is traced only if it can reach something new.
    """

    def __init__(self, router: Router) -> None:
        self._router = router
        table = router.table
        self._shared = [path for each in table.pre + table.post for path in _paths(each, is_guarded=True)]
        self._own = {route: list(_paths(route.transform, is_guarded=False)) for route in router.routes}
        self.reached: set[Goal] = set()
        self._tested_attributes: dict[Route, list[str]] = {route: [] for route in router.routes}
        self._signatures: set[int] = set()

    def add(self, job: Ad, outcome: Outcome) -> set[Goal]:
        """Count the job, and return the routes and branches that it is the first to reach."""
        route = outcome.route
        if route is None:
            return set()
        found: set[Goal] = {route}
        is_open = not (self.reached.issuperset(self._own[route]) and self.reached.issuperset(self._shared))
        if is_open and self._signature(job, route) not in self._signatures:
            events = self._events(job, route)
            found.update(self._paths_in(events, route))
            self._tested_attributes[route] = sorted(
                {*self._tested_attributes[route], *_tested_attributes(events)}
            )
            if len(self._signatures) >= _MAX_SIGNATURES:
                self._signatures.clear()
            self._signatures.add(self._signature(job, route))
        found -= self.reached
        self.reached |= found
        return found

    def goals_of(self, job: Ad, route: Route) -> set[Goal]:
        """Return the route and the branches that the job reaches on it, without counting them as covered."""
        is_branching = self._shared or self._own[route]
        return {route, *(self._paths_in(self._events(job, route), route) if is_branching else ())}

    def summary(self) -> CoverageSummary:
        """The coverage so far."""
        gaps = list(self._gaps(self._shared))
        for route, paths in self._own.items():
            gaps += self._gaps(paths) if route in self.reached else [Gap(route.span, f"route {route.name}")]
        paths = self._shared + [path for own in self._own.values() for path in own]
        routes_reached, paths_reached = self.reached & self._own.keys(), self.reached.intersection(paths)
        return CoverageSummary(
            len(self._own), len(routes_reached), len(set(paths)), len(paths_reached), sorted(set(gaps))
        )

    def _gaps(self, paths: list[BranchOutcome]) -> Iterator[Gap]:
        return (Gap(path[0].span, describe(path)) for path in paths if path not in self.reached)

    def _events(self, job: Ad, route: Route) -> list[Event]:
        trace = Trace()
        random.seed(0)
        self._router.send(job, route, trace)
        return trace.events

    def _paths_in(self, events: list[Event], route: Route) -> list[BranchOutcome]:
        taken = {(event.subject, event.held) for event in events}
        return [path for path in self._own[route] + self._shared if path in taken]

    def _signature(self, job: Ad, route: Route) -> int:
        """A hash that is equal for jobs that take the same branches.

        It includes every attribute's name, since a pattern may select by name.
        """
        tested = self._tested_attributes[route]
        return hash((route, len(tested), *job.keys(), *job.signature(tested)))


def describe(goal: Goal) -> str:
    """Name a route, or one outcome of an `if` or a transform's REQUIREMENTS, for a coverage report."""
    if isinstance(goal, Route):
        return f"route {goal.name}"
    guard, held = goal
    return f"`{text_of(guard)}`" + ("" if held else " being false")


def _paths(transform: Transform, is_guarded: bool) -> Iterator[BranchOutcome]:
    """A transform's branches: into each arm, and past an `if` that has no `else`."""
    if is_stock(transform.span):
        return
    if is_guarded and transform.requirements:
        yield transform.requirements, True
    for statement in walk(transform.statements):
        if isinstance(statement, Branch):
            yield from ((arm, True) for arm in statement.arms)
            if statement.arms[-1].condition:
                yield statement.arms[-1], False


def _tested_attributes(events: list[Event]) -> set[str]:
    """The attributes that any test read, directly or through other statements."""
    attributes, variables = set[str](), set[str]()
    for event in reversed(events):
        is_needed = not (
            attributes.isdisjoint(event.changes) and variables.isdisjoint(event.variable_changes)
        )
        if is_needed or event.held is not None or event.skipped:
            attributes.update(event.read)
            variables.update(event.variables_read)
    return attributes
