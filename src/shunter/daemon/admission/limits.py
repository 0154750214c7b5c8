"""Count the jobs on each route, and say which limit or failure throttle keeps another one out."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from shunter.daemon.job import JobId
from shunter.daemon.reasons import Wait, WaitKind

if TYPE_CHECKING:
    from shunter.routing.route import Route

log = logging.getLogger(__name__)

THROTTLE_WINDOW = 600
# A throttle this many times looser than the failure threshold is lifted.
_LIFTING_FACTOR = 10_000


class Bucket(NamedTuple):
    """The jobs that every limit treats alike: those of one owner, in one share of one route.

    `share` is the value of the route's ShareBy, or empty if the route has none.
    """

    route: str
    share: str
    owner: str


@dataclass(slots=True)
class Throttle:
    """The failure throttle for one owner on one route, with the counts of the current ten-minute window.

    `allowance` is how many jobs may start in the window; 0 means any number. HTCondor keeps one throttle for
    the whole route, so that one owner's failures hold up everyone.
    """

    jobs: int = 0
    started: int = 0
    succeeded: int = 0
    failed: int = 0
    allowance: float = 0

    @property
    def is_shut(self) -> bool:
        """Whether the owner has started as many jobs as the throttle allows in this ten-minute window."""
        return 0 < self.allowance <= self.started

    def next_allowance(self, threshold: float, seconds: float) -> float:
        """Compute, by HTCondor's formula, how many jobs may start in the next window; 0 means no limit.

        `threshold` is the tolerated number of failures a second, and `seconds` the length of the window just
        ended.
        """
        if self.failed and self.failed / seconds > threshold:
            share = self.failed / (self.failed + self.succeeded + self.jobs)
            return THROTTLE_WINDOW * threshold / share
        merit = 3 * self.succeeded - 2 * self.failed
        growth = 2 + (merit / (self.succeeded + self.failed) if merit > 0 else merit)
        allowance = self.allowance * max(growth, 1)
        return 0 if allowance > THROTTLE_WINDOW * threshold * _LIFTING_FACTOR else allowance


@dataclass(slots=True)
class Load:
    """How many routed jobs a route or a share has, and how many of those are running."""

    jobs: int = 0
    running: int = 0

    @property
    def idle(self) -> int:
        """The jobs that count against MaxIdleJobs: all that are not running, held ones included."""
        return self.jobs - self.running


@dataclass(slots=True)
class RouteLoad(Load):
    """The count of a route's jobs, with a count for each of its shares and a throttle for each owner."""

    shares: dict[str, Load] = field(default_factory=dict)
    throttles: defaultdict[str, Throttle] = field(default_factory=lambda: defaultdict(Throttle))


class Place(NamedTuple):
    """The route, share and throttle against which one routed job is counted. `route` is in lower case."""

    route: str
    share: str
    throttle: Throttle
    is_running: bool


class Limits:
    """Counts the routed jobs on every route, and checks the counts against the routes' limits.

    `revision` grows whenever room may have come free.
    """

    def __init__(self, now: float) -> None:
        self.loads: defaultdict[str, RouteLoad] = defaultdict(RouteLoad)
        self.placed: dict[JobId, Place] = {}
        self.revision = 0
        self._window_start = now

    def load(self, route: str) -> RouteLoad:
        """Return the counts of routed and running jobs on the route of this name."""
        return self.loads[route.lower()]

    def share_load(self, route: str, share: str) -> Load:
        """Return the counts of routed and running jobs in one share of a route."""
        return self.load(route).shares.get(share) or Load()

    def throttle(self, route: str, owner: str | None) -> Throttle:
        """Return the `Throttle`, new if need be, that slows this owner's jobs on a route after failures."""
        return self.load(route).throttles[owner or ""]

    def place(self, job: JobId, route: str, owner: str | None, running: bool, share: str = "") -> Place:
        """Count the job against this route's limits, instead of wherever it was counted before."""
        self.vacate(job)
        self.placed[job] = place = Place(route.lower(), share, self.throttle(route, owner), running)
        self._count(place, 1)
        return place

    def vacate(self, job: JobId) -> Place | None:
        """Stop counting the job. Returns where it was counted, or None if it was not."""
        if place := self.placed.pop(job, None):
            self._count(place, -1)
            self.revision += 1
        return place

    def _count(self, place: Place, change: int) -> None:
        route = self.loads[place.route]
        share = route.shares.setdefault(place.share, Load())
        for load in route, share:
            load.jobs += change
            load.running += change * place.is_running
        place.throttle.jobs += change
        if not share.jobs:
            del route.shares[place.share]

    def why_full(self, route: Route) -> Wait | None:
        """Return a wait reason if the route is at MaxJobs or MaxIdleJobs, else None."""
        load = self.load(route.name)
        limit = route.limit_reached(load.jobs, load.idle)
        return Wait(WaitKind.ROUTE_FULL, f"route {route.name} is at {limit}") if limit else None

    def why_closed(self, route: Route, bucket: Bucket) -> Wait | None:
        """Return a wait reason if the route, or `bucket.share` of it, is full or `bucket.owner` is throttled.

        None means that such a job may be routed now.
        """
        if full := self.why_full(route):
            return full
        if route.share_by:
            load = self.share_load(route.name, bucket.share)
            for limit, most, count in (
                ("MaxJobsPerShare", route.max_jobs_per_share, load.jobs),
                ("MaxIdleJobsPerShare", route.max_idle_jobs_per_share, load.idle),
            ):
                if 0 <= most <= count:
                    return Wait(
                        WaitKind.SHARE_FULL, f"share {bucket.share} of route {route.name} is at {limit}"
                    )
        if self.throttle(route.name, bucket.owner).is_shut:
            return Wait(WaitKind.THROTTLED, f"route {route.name} is throttled after failures")
        return None

    def adjust_throttles(self, routes: Sequence[Route], now: float) -> None:
        """Every ten minutes, recompute from the failures how many jobs each owner may start on a route."""
        seconds = now - self._window_start
        if seconds < THROTTLE_WINDOW:
            return
        self._window_start = now
        self.revision += 1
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
