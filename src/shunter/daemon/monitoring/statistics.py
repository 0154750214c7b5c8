"""Immutable counts of the daemon's jobs, and the code that takes them from its live state."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from shunter.daemon.admission.candidates import Admission
from shunter.daemon.admission.limits import Bucket, Limits
from shunter.daemon.job import JobId
from shunter.daemon.log import one_line
from shunter.daemon.queue import ChangeKind
from shunter.daemon.reasons import WaitKind
from shunter.routing.route import Route

# The upper bounds, in seconds, of the histogram of the time from arrival to routing.
DELAY_BOUNDS = (0.1, 1, 10, 60, 600, 3600, 6 * 3600, 24 * 3600, float("inf"))
# Jobs choose the names of shares, so their number and length are capped.
MOST_SHARES, OTHER_SHARES = 20, "(other)"
_LONGEST_SHARE = 64


class JobCounts(NamedTuple):
    """The numbers of jobs of a route or a share. `idle` counts every routed job that is not running."""

    idle: int = 0
    running: int = 0
    waiting: int = 0


class RouteStatistics(NamedTuple):
    """The job counts of one configured route. A job that waits for several routes counts on each.

    `held` jobs are among the idle ones. `throttle` is how many jobs the owners who are throttled after
    failures may start, together, in ten minutes; 0 if nobody is throttled.
    """

    name: str
    jobs: JobCounts
    held: int
    is_full: bool
    throttle: float
    shares: Mapping[str, JobCounts]


class Statistics(NamedTuple):
    """The daemon's jobs at one moment, and its totals since it started."""

    routes: tuple[RouteStatistics, ...]
    # Jobs on any route, listed or not.
    routed: int
    held: int
    waiting: Mapping[WaitKind, int]
    # When the job that has waited longest arrived.
    waiting_since: float | None
    changes: Mapping[ChangeKind, int]
    rejections: int
    # How many routings fell into each of DELAY_BOUNDS, and their sum in seconds.
    delays: tuple[int, ...]
    total_delay: float


class Counters:
    """Running totals that cannot be read from the queue later: changes, rejections and routing delays."""

    def __init__(self) -> None:
        self.changes: Counter[ChangeKind] = Counter()
        self.rejections = 0
        self.held: set[JobId] = set()
        self._delays = [0] * len(DELAY_BOUNDS)
        self._total_delay = 0.0

    def add_delay(self, seconds: float) -> None:
        """Count a job that was routed this long after it arrived."""
        self._delays[bisect_left(DELAY_BOUNDS, seconds)] += 1
        self._total_delay += seconds

    def statistics(self, routes: Iterable[Route], limits: Limits, admission: Admission) -> Statistics:
        """Return the daemon's current statistics. The time taken grows with the waiting and held jobs."""
        waiting = [each for each in admission.candidates.values() if each.wait and not each.is_ignored]
        kinds = Counter(each.wait.kind for each in waiting if each.wait)
        held = Counter(limits.placed[job].route for job in self.held if job in limits.placed)
        queued = _by_route_and_share(admission.queue_lengths())
        return Statistics(
            tuple(
                _of_route(route, limits, held, queued.get(route.name.lower(), Counter())) for route in routes
            ),
            len(limits.placed),
            len(self.held),
            MappingProxyType({kind: kinds[kind] for kind in WaitKind}),
            min((each.ticket.since for each in waiting), default=None),
            MappingProxyType({kind: self.changes[kind] for kind in ChangeKind}),
            self.rejections,
            tuple(self._delays),
            self._total_delay,
        )


def _by_route_and_share(lengths: Mapping[Bucket, int]) -> dict[str, Counter[str]]:
    queued: dict[str, Counter[str]] = {}
    for bucket, length in lengths.items():
        queued.setdefault(bucket.route, Counter())[bucket.share] += length
    return queued


def _of_route(route: Route, limits: Limits, held: Counter[str], queued: Counter[str]) -> RouteStatistics:
    load = limits.load(route.name)
    throttles = load.throttles.values()
    shares = {}
    for name in load.shares.keys() | queued.keys() if route.share_by else ():
        share = limits.share_load(route.name, name)
        shares[name] = JobCounts(share.idle, share.running, queued[name])
    return RouteStatistics(
        route.name,
        JobCounts(load.idle, load.running, queued.total()),
        held[route.name.lower()],
        bool(limits.why_full(route)) or any(each.is_shut for each in throttles),
        sum(each.allowance for each in throttles),
        MappingProxyType(_bounded(shares)),
    )


def _bounded(shares: dict[str, JobCounts]) -> dict[str, JobCounts]:
    """The largest shares under short, printable names, and the rest added up as one."""
    bounded: dict[str, JobCounts] = {}
    for rank, name in enumerate(sorted(shares, key=lambda name: (-sum(shares[name]), name))):
        label = one_line(name)[:_LONGEST_SHARE] if rank < MOST_SHARES else OTHER_SHARES
        bounded[label] = JobCounts(*map(sum, zip(bounded.get(label, JobCounts()), shares[name], strict=True)))
    return bounded
