"""Routes that an earlier route leaves no job for."""

from collections.abc import Iterator

from shunter.analysis.def_use import CHOICE
from shunter.diagnostics import Finding
from shunter.diff.settings import DEFAULT_LIMITS
from shunter.lint.implication import Cover, Term, term_implies, terms_of
from shunter.lint.site import Site
from shunter.routing.route import Route
from shunter.text import listing


def _terms(route: Route) -> list[Term]:
    return terms_of(route.requirements.node if route.requirements else None)


def _lost_its_condition(site: Site, route: Route) -> bool:
    return not route.requirements and any(step.phase == CHOICE for step in site.stages[route.transform].steps)


def shadowed_routes(site: Site) -> Iterator[Finding]:
    if site.router.table.round_robin:
        return
    cover: Cover[Route] = Cover()
    for route in site.routes:
        if _lost_its_condition(site, route) or not route.has_room(0, 0):
            continue
        terms = _terms(route)
        owners = []
        for term in terms:
            if (owner := cover.owner_of(term)) is None:
                break
            owners.append(owner)
        if terms and len(owners) == len(terms):
            yield _shadowed(site, route, terms, list(dict.fromkeys(owners)))
        else:
            cover.add(terms, route)


def _shadowed(site: Site, route: Route, terms: list[Term], owners: list[Route]) -> Finding:
    first = owners[0]
    is_narrower = not all(any(term_implies(own, term) for term in terms) for own in _terms(first))
    is_overflow = all(_has_own_limit(site, owner) for owner in owners) and not is_narrower
    names = listing([owner.name for owner in owners])
    is_unwanted = route.span in site.stock and first.span not in site.stock
    return Finding(
        "shadowed-route",
        "note" if is_overflow or is_unwanted else "warning",
        f"route {route.name} is reached only when "
        + (f"routes {names} are full" if len(owners) > 1 else f"route {names} is full"),
        route.span,
        help=f"list {route.name} before {first.name} in JOB_ROUTER_ROUTE_NAMES"
        if is_narrower
        else f"give {first.name} a narrower condition, or a limit of its own if {route.name} is its overflow",
        related=tuple(
            (owner.requirements.span, f"{owner.name} comes first, and accepts these jobs")
            if owner.requirements
            else (owner.span, f"{owner.name} comes first, and has no condition")
            for owner in owners[:3]
        )
        + site.listing_of_route(route),
    )


def _has_own_limit(site: Site, route: Route) -> bool:
    """A site that chose a limit expects the route to fill up."""
    if any(site.flow.writers(key, route.transform) for key in map(str.lower, DEFAULT_LIMITS)):
        return True
    return any(
        (found := site.config.definition(name)) and found.span not in site.stock
        for name in DEFAULT_LIMITS.values()
    )
