"""Routes that no job can reach, and conditions that cannot be true or cannot be false.

These rules ask the solver, and report only what it proves.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from shunter.analysis.def_use import CHOICE
from shunter.classad.syntax.nodes import Binary, Node, Parenthesized, operands, references, unwrap, walk
from shunter.diagnostics import Finding, warning
from shunter.diff.settings import DEFAULT_LIMITS
from shunter.lint.formulas import Formula
from shunter.lint.site import Site
from shunter.prove.conditions import ConditionSolver
from shunter.prove.search import Prover, Unreachable, routes_met
from shunter.routing.eligibility import SOURCE_CONSTRAINT
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.smt.inputs import Example
from shunter.smt.solver import attempt
from shunter.smt.terms import TRUE
from shunter.text import listing

# For each search. One that takes longer finds nothing, and `prove` is there for it.
_SECONDS = 5.0
_ROUND_ROBIN = "JOB_ROUTER_ROUND_ROBIN_SELECTION"


def constant_conditions(site: Site) -> Iterator[Finding]:
    """Report conditions that are never true because clauses contradict each other, or are always true."""
    solver = ConditionSolver(site.config, site.context, _SECONDS)
    for formula in site.formulas:
        pending = [formula.value.tree] if formula.value.tree else []
        while pending:
            node = unwrap(pending.pop())
            if type(node) is not Binary or node.op not in ("&&", "||"):
                pending += node.children()
            elif _may_be_constant(formula, node) and solver.is_never(node.op == "&&", node):
                yield _constant(formula, node, solver)
            else:
                pending += operands(node, node.op)


def _may_be_constant(formula: Formula, node: Binary) -> bool:
    """Whether two of its clauses test one attribute, and none is still to be filled in by a macro."""
    tested = (
        {(each.prefix, each.name.lower()) for each in references(clause)}
        for clause in operands(node, node.op)
    )
    counts = Counter(name for names in tested for name in names)
    return max(counts.values(), default=0) > 1 and not any(map(formula.value.holds_macro, walk(node)))


def _constant(formula: Formula, node: Binary, solver: ConditionSolver) -> Finding:
    is_conjunction, other = node.op == "&&", "||" if node.op == "&&" else "&&"
    first, *rest = (Parenthesized(clause) for clause in operands(node, node.op))
    swapped: Node = first
    for clause in rest:
        swapped = Binary(other, swapped, clause)
    is_swap_useful = len(rest) < 4 and not any(solver.is_never(truth, swapped) for truth in (True, False))
    return warning(
        "constant-condition",
        "these clauses contradict each other, so this is never true"
        if is_conjunction
        else "one of these clauses holds whatever the value, so this is never false",
        formula.value.part(node).span(),
        f"did you mean `{other}`?" if is_swap_useful else "check each clause's operator and value",
    )


def shadowed_routes(site: Site) -> Iterator[Finding]:
    """Report routes whose jobs all go to earlier routes, or whose condition no eligible job meets."""
    search, constraint = _Search(site), site.router.table.source_constraint
    for route in search.routes if site.router.table.is_enabled else ():
        cover, admits_odd_jobs = search.cover_of(route)
        if cover and admits_odd_jobs:
            finding = _shadowed(site, search, route, cover)
            # A route with no condition is there for just such jobs.
            yield finding._replace(
                severity=finding.severity if route.requirements else "note",
                message=f"{finding.message}, or by a job with a value of an unusual type or size",
            )
        elif cover:
            yield _shadowed(site, search, route, cover)
        elif cover is not None and not admits_odd_jobs:
            if constraint and not search.any_eligible():
                message = "no job passes the source constraint, so none is routed"
                yield warning("constant-condition", message, constraint.span)
                return
            yield _unmet(site, search, route)


class _Search:
    """Questions to the solver about a site's routes."""

    def __init__(self, site: Site) -> None:
        self._prover = Prover(_SECONDS)
        self._ordinary = self._prover.for_ordinary_jobs()
        self._symbolic = self._prover.encode(site.router)
        # Other rules report the routes that are left out here, and what follows from them would be noise.
        self.routes = [
            each for each in site.routes if each.has_room(0, 0) and not _lost_its_condition(site, each)
        ]
        self._choose = partial(_first_open, set(self.routes))

    def cover_of(self, route: Route) -> tuple[list[Route] | None, bool]:
        """The earlier routes that are proved to take all of a route's jobs, and whether odd ones get past."""
        for prover in self._prover, self._ordinary:
            found = attempt(prover.job_on_route, self._symbolic, route, choose=self._choose)
            if isinstance(found, Unreachable):
                return prover.shrunk_proof(self._symbolic, route, found).cover, prover is self._ordinary
            if not (isinstance(found, Example) and found.odd):
                break
        return None, False

    def any_eligible(self) -> bool:
        """Whether the router may look at any job at all."""
        return not self._prover.solver.is_impossible(self._symbolic.is_eligible)

    def may_meet(self, route: Route, *, but_not: Route | None = None) -> bool:
        """Whether some ordinary job, eligible or not, may meet one route's condition and not the other's."""
        missed = ~self._symbolic.meets(but_not) if but_not else TRUE
        return not self._ordinary.solver.is_impossible(self._symbolic.meets(route) & missed)


def _first_open(routes: set[Route], router: Router, example: Example) -> list[Route]:
    met = [route for route in routes_met(router, example) if route in routes]
    return met if router.table.round_robin else met[:1]


def _lost_its_condition(site: Site, route: Route) -> bool:
    return not route.requirements and any(step.phase == CHOICE for step in site.stages[route.transform].steps)


def _unmet(site: Site, search: _Search, route: Route) -> Finding:
    condition, constraint = route.requirements, site.router.table.source_constraint
    is_never_met = not search.may_meet(route)
    # `REQUIREMENTS false` is how a route is switched off.
    is_switched_off = condition is not None and is_never_met and not any(references(condition.node))
    return Finding(
        "constant-condition",
        "note" if is_switched_off else "warning",
        f"route {route.name} takes no job: "
        + (
            "its condition is never true"
            if is_never_met
            else "no job that the router looks at meets its condition"
        ),
        (condition or route).span,
        help="" if is_never_met else f"the router looks only at idle jobs that meet {SOURCE_CONSTRAINT}",
        related=((constraint.span, "the source constraint"),) if constraint and not is_never_met else (),
    )


def _shadowed(site: Site, search: _Search, route: Route, cover: list[Route]) -> Finding:
    wider = [each for each in cover if search.may_meet(each, but_not=route)]
    is_overflow = all(_has_own_limit(site, each) for each in cover) and (
        not wider or is_meant_as_overflow(route)
    )
    first, names = (wider or cover)[0], listing([each.name for each in cover])
    is_unwanted = route.span in site.stock and first.span not in site.stock
    return Finding(
        "shadowed-route",
        "note" if is_overflow or is_unwanted else "warning",
        f"route {route.name} is reached only when "
        + (f"routes {names} are full" if len(cover) > 1 else f"route {names} is full"),
        route.span,
        help=f"list {route.name} before {first.name} in JOB_ROUTER_ROUTE_NAMES"
        if wider
        else f"give {first.name} a narrower condition, or a limit of its own if {route.name} is its overflow",
        related=tuple(
            (
                each.requirements.span,
                f"{each.name} comes first, and accepts {'some of ' * (len(cover) > 1)}these jobs",
            )
            if each.requirements
            else (each.span, f"{each.name} comes first, and has no condition")
            for each in cover[:3]
        )
        + site.listing_of_route(route)
        + tuple((span, "round robin is off") for span in [site.config.value_span(_ROUND_ROBIN)] if span),
    )


def is_meant_as_overflow(route: Route) -> bool:
    """Whether a route seems meant for jobs that other routes have no room for.

    It does if its name contains `overflow`, `spill`, `backup` or `fallback`, or its condition reads `time()`
    or CurrentTime.
    """
    condition = route.requirements.source.text if route.requirements else ""
    return bool(
        re.search(r"(?i)overflow|spill|backup|fallback", route.name)
        or re.search(r"(?i)\btime *\(|CurrentTime", condition)
    )


def _has_own_limit(site: Site, route: Route) -> bool:
    """Whether the site chose a limit for the route, and so expects it to fill up."""
    if any(site.flow.writers(key, route.transform) for key in map(str.lower, DEFAULT_LIMITS)):
        return True
    return any(
        (found := site.config.definition(name)) and found.span not in site.stock
        for name in DEFAULT_LIMITS.values()
    )
