"""Choose the runner for a routed job, and refuse routes that lead where no runner goes."""

import shutil
from collections.abc import Iterator

from shunter.batch.slurm import parse_destination
from shunter.classad.universes import GRID, UNIVERSES
from shunter.daemon.embedded.store import LOCAL, SLURM
from shunter.daemon.runners.slurm import PROGRAMS
from shunter.diagnostics import Finding, RefusedError
from shunter.routing.router import Router

_CHOICES = 'use `GridResource = "batch slurm"`, or `UNIVERSE vanilla` for processes on this machine'


def runner_name(universe: object, grid_resource: str) -> str | None:
    """Name the runner, local or Slurm, for a copy with this universe and GridResource; None if neither."""
    if universe == UNIVERSES["vanilla"]:
        return LOCAL
    destination = parse_destination(grid_resource) if universe == GRID else None
    return SLURM if destination and not destination.remote else None


def described(universe: object, grid_resource: str) -> str:
    """Name a destination for a message: its GridResource for a grid job, and otherwise its universe."""
    name = next((name for name, number in UNIVERSES.items() if number == universe), universe)
    return f"`{grid_resource}`" if universe == GRID else f"the {name} universe"


def refuse_other_destinations(router: Router) -> None:
    """Raise RefusedError if a route leads anywhere but this machine or its Slurm cluster."""
    if findings := list(_findings(router)):
        raise RefusedError(findings)


def _findings(router: Router) -> Iterator[Finding]:
    for route in router.routes:
        runner = runner_name(route.universe, route.grid_resource)
        if runner is None and route.edit_in_place is None:
            place = described(route.universe, route.grid_resource)
            message = f"route {route.name} leads to {place}, which the embedded queue cannot reach"
            yield Finding("destination", "error", message, route.span, help=_CHOICES)
        elif runner == SLURM and (absent := [name for name in PROGRAMS if not shutil.which(name)]):
            message = f"route {route.name} leads to Slurm, but `{absent[0]}` is not on the PATH"
            yield Finding("destination", "error", message, route.span, help="serve on a Slurm login node")
