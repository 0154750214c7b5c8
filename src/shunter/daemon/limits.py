"""How many jobs each route has, and whether it may take another."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from shunter.daemon.job import JobId

if TYPE_CHECKING:
    from shunter.routing.route import Route

log = logging.getLogger(__name__)

THROTTLE_WINDOW = 600
# A throttle this many times looser than the failure threshold is lifted.
_LIFTING_FACTOR = 10_000


@dataclass(slots=True)
class Throttle:
    """One owner's jobs on one route, and their record in the current window. `allowance` 0 means no limit.

    HTCondor keeps one for the whole route, so that one owner's failures hold up everyone.
    """

    jobs: int = 0
    started: int = 0
    succeeded: int = 0
    failed: int = 0
    allowance: float = 0

    @property
    def is_shut(self) -> bool:
        return 0 < self.allowance <= self.started

    def next_allowance(self, threshold: float, seconds: float) -> float:
        """How many jobs the next window may start, if `threshold` failures a second are tolerable."""
        if self.failed and self.failed / seconds > threshold:
            share = self.failed / (self.failed + self.succeeded + self.jobs)
            return THROTTLE_WINDOW * threshold / share
        merit = 3 * self.succeeded - 2 * self.failed
        growth = 2 + (merit / (self.succeeded + self.failed) if merit > 0 else merit)
        allowance = self.allowance * max(growth, 1)
        return 0 if allowance > THROTTLE_WINDOW * threshold * _LIFTING_FACTOR else allowance


@dataclass(slots=True)
class Load:
    """One route's jobs, and its throttles by owner."""

    jobs: int = 0
    running: int = 0
    throttles: defaultdict[str, Throttle] = field(default_factory=lambda: defaultdict(Throttle))


class Place(NamedTuple):
    """Where a job is counted."""

    load: Load
    throttle: Throttle
    is_running: bool


class Limits:
    def __init__(self, now: float) -> None:
        self.loads: defaultdict[str, Load] = defaultdict(Load)
        self.placed: dict[JobId, Place] = {}
        self._window_start = now

    def load(self, route: str) -> Load:
        return self.loads[route.lower()]

    def throttle(self, route: str, owner: str | None) -> Throttle:
        return self.load(route).throttles[owner or ""]

    def place(self, job: JobId, route: str, owner: str | None, running: bool) -> Place:
        self.vacate(job)
        self.placed[job] = place = Place(self.load(route), self.throttle(route, owner), running)
        place.load.jobs += 1
        place.load.running += running
        place.throttle.jobs += 1
        return place

    def vacate(self, job: JobId) -> Place | None:
        if place := self.placed.pop(job, None):
            place.load.jobs -= 1
            place.load.running -= place.is_running
            place.throttle.jobs -= 1
        return place

    def why_full(self, route: Route) -> str | None:
        load = self.load(route.name)
        if route.has_room(load.jobs, load.jobs - load.running):
            return None
        return f"route {route.name} is at {'MaxJobs' if load.jobs >= route.max_jobs else 'MaxIdleJobs'}"

    def adjust_throttles(self, routes: Sequence[Route], now: float) -> None:
        seconds = now - self._window_start
        if seconds < THROTTLE_WINDOW:
            return
        self._window_start = now
        # Users can edit a copy's RouteName, so names that are no route's must not pile up.
        names = {route.name.lower() for route in routes}
        for name, load in list(self.loads.items()):
            if not load.jobs and name not in names:
                del self.loads[name]
        for route in routes:
            _adjust(route, self.load(route.name).throttles, seconds)


def _adjust(route: Route, throttles: dict[str, Throttle], seconds: float) -> None:
    """Once a route is past its threshold, the owners with failures share that threshold equally."""
    threshold = route.failure_rate_threshold
    failures = [throttle.failed for throttle in throttles.values() if throttle.failed]
    if failures and sum(failures) / seconds > threshold:
        threshold /= len(failures)
    for owner, throttle in list(throttles.items()):
        allowance = throttle.next_allowance(threshold, seconds)
        if allowance != throttle.allowance:
            limit = f"{allowance:.1f} jobs in {THROTTLE_WINDOW} s" if allowance else "lifted"
            log.warning(
                "route %s: %d recent failures; throttle for %s: %s", route.name, throttle.failed, owner, limit
            )
        throttle.allowance = allowance
        throttle.started = throttle.succeeded = throttle.failed = 0
        if not (throttle.jobs or allowance):
            del throttles[owner]
