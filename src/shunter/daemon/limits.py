"""How many jobs each route has, and whether it may take another."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shunter.daemon.job import JobId

if TYPE_CHECKING:
    from shunter.routing.route import Route

log = logging.getLogger(__name__)

THROTTLE_WINDOW = 600
# A throttle this many times looser than the failure threshold is lifted.
_LIFTING_FACTOR = 10_000


@dataclass(slots=True)
class Load:
    """One route's jobs, and its record in the current window. `allowance` 0 means no throttle."""

    jobs: int = 0
    running: int = 0
    started: int = 0
    succeeded: int = 0
    failed: int = 0
    allowance: float = 0

    def next_allowance(self, threshold: float, seconds: float) -> float:
        """How many jobs the next window may start, if `threshold` failures a second are tolerable."""
        if self.failed and self.failed / seconds > threshold:
            share = self.failed / (self.failed + self.succeeded + self.jobs)
            return THROTTLE_WINDOW * threshold / share
        merit = 3 * self.succeeded - 2 * self.failed
        growth = 2 + (merit / (self.succeeded + self.failed) if merit > 0 else merit)
        allowance = self.allowance * max(growth, 1)
        return 0 if allowance > THROTTLE_WINDOW * threshold * _LIFTING_FACTOR else allowance


class Limits:
    def __init__(self, now: float) -> None:
        self.loads: defaultdict[str, Load] = defaultdict(Load)
        self.placed: dict[JobId, tuple[Load, bool]] = {}
        self._window_start = now

    def load(self, route: str) -> Load:
        return self.loads[route.lower()]

    def place(self, job: JobId, route: str, running: bool) -> None:
        self.vacate(job)
        load = self.load(route)
        load.jobs += 1
        load.running += running
        self.placed[job] = load, running

    def vacate(self, job: JobId) -> Load | None:
        if (place := self.placed.pop(job, None)) is None:
            return None
        load, running = place
        load.jobs -= 1
        load.running -= running
        return load

    def why_full(self, route: Route) -> str | None:
        load = self.load(route.name)
        if not route.has_room(load.jobs, load.jobs - load.running):
            return f"route {route.name} is at {'MaxJobs' if load.jobs >= route.max_jobs else 'MaxIdleJobs'}"
        if 0 < load.allowance <= load.started:
            return f"route {route.name} is throttled after failures"
        return None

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
            load = self.load(route.name)
            allowance = load.next_allowance(route.failure_rate_threshold, seconds)
            if allowance != load.allowance:
                limit = f"{allowance:.1f} jobs in {THROTTLE_WINDOW} s" if allowance else "lifted"
                log.warning("route %s: %d recent failures; throttle: %s", route.name, load.failed, limit)
            load.allowance = allowance
            load.started = load.succeeded = load.failed = 0
