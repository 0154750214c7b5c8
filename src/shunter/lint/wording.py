"""Phrases that several rules share."""

from collections.abc import Sequence

from shunter.routing.route import Route
from shunter.text import listing


def likewise(routes: Sequence[Route]) -> tuple[str, ...]:
    """The note for a fault in the stock transforms that harms jobs on other routes as well."""
    return (f"the same happens on {listing([route.name for route in routes])}",) if routes else ()
