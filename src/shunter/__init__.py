"""A job router for HTCondor-CE that says why."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shunter.api import check, evaluate, load_router, read_ads, write_ads
    from shunter.classad.ad import Ad
    from shunter.classad.values import ERROR, UNDEFINED
    from shunter.diagnostics import Finding, RefusedError, ShunterError, Span
    from shunter.explanation.job import Explanation, explain
    from shunter.jobs import Job, read_jobs
    from shunter.routing.route import Route
    from shunter.routing.router import Outcome, Router

__version__ = "0.1.0"
__all__ = [
    "ERROR",
    "UNDEFINED",
    "Ad",
    "Explanation",
    "Finding",
    "Job",
    "Outcome",
    "RefusedError",
    "Route",
    "Router",
    "ShunterError",
    "Span",
    "check",
    "evaluate",
    "explain",
    "load_router",
    "read_ads",
    "read_jobs",
    "write_ads",
]
_HOMES = {
    "api": ("check", "evaluate", "load_router", "read_ads", "write_ads"),
    "classad.ad": ("Ad",),
    "classad.values": ("ERROR", "UNDEFINED"),
    "diagnostics": ("Finding", "RefusedError", "ShunterError", "Span"),
    "jobs": ("Job", "read_jobs"),
    "explanation.job": ("Explanation", "explain"),
    "routing.route": ("Route",),
    "routing.router": ("Outcome", "Router"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imported on first use, so that each command loads only what it needs."""
        for module, names in _HOMES.items():
            if name in names:
                return globals().setdefault(name, getattr(import_module(f"shunter.{module}"), name))
        raise AttributeError(f"module 'shunter' has no attribute {name!r}")
