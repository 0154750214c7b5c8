"""Phrases that several rules share."""

from collections.abc import Sequence

from shunter.routing.route import Route

_MOST_LISTED = 10


def listing(names: Sequence[str]) -> str:
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def likewise(routes: Sequence[Route]) -> tuple[str, ...]:
    """The note for a fault in the stock transforms that harms jobs on other routes as well."""
    return (f"the same happens on {listing([route.name for route in routes])}",) if routes else ()
