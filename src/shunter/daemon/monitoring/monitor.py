"""Publish one snapshot of the daemon, from which the metrics, the collector ad and the log's table are made.

Only the daemon's thread takes snapshots, between turns. They are immutable, so the metrics' thread can read
the latest one at any time, with no lock and no way to disturb the daemon.
"""

import logging
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.daemon.health import Health
from shunter.daemon.monitoring.statistics import Statistics

log = logging.getLogger(__name__)

TABLE_PERIOD = 300
# Snapshots are a second apart, or more if they would take over this share of the processor.
_PERIOD, _CPU_SHARE = 1, 0.005


class DaemonSnapshot(NamedTuple):
    """The daemon's state at the time `taken`."""

    taken: float
    health: Health
    statistics: Statistics

    @property
    def oldest_wait(self) -> float:
        """For how many seconds the job that has waited longest has done so, or 0 if none waits."""
        since = self.statistics.waiting_since
        return 0 if since is None else max(self.taken - since, 0)

    def counts_ad(self) -> Ad:
        """Return the job counts and the full and throttled routes, as attributes for the collector ad."""
        statistics = self.statistics
        return Ad.of(
            {
                "ShunterRoutedJobs": statistics.routed,
                "ShunterHeldJobs": statistics.held,
                "ShunterWaitingJobs": sum(statistics.waiting.values()),
                "ShunterWaitingSince": int(statistics.waiting_since or 0),
                "ShunterFullRoutes": " ".join(route.name for route in statistics.routes if route.is_full),
                "ShunterThrottledRoutes": " ".join(each.name for each in statistics.routes if each.throttle),
            }
        )

    def table(self) -> Iterator[str]:
        """The lines of the table for the log: each route with its shares, and then the waiting jobs."""
        statistics = self.statistics
        rows: list[tuple[object, ...]] = [("route", "idle", "running", "waiting", "held", "")]
        for route in statistics.routes:
            rows.append((route.name, *route.jobs, route.held, "full" * route.is_full))
            rows += [(f"  {name}", *jobs, "", "") for name, jobs in route.shares.items()]
        width = max(len(str(row[0])) for row in rows)
        for name, *cells in rows:
            yield (f"{name:{width}}" + "".join(f" {cell:>7}" for cell in cells)).rstrip()
        if kinds := ", ".join(f"{count} {kind}" for kind, count in statistics.waiting.items() if count):
            yield f"waiting: {kinds}; the oldest for {self.oldest_wait:.0f} s"


class Monitor:
    """Keeps `snapshot`, the daemon's latest health and job counts, up to date.

    Every five minutes it logs a table of jobs by route, unless the counts are unchanged.
    """

    def __init__(
        self, statistics: Callable[[], Statistics], health: Health, clock: Callable[[], float] = time.time
    ) -> None:
        self._statistics, self._clock = statistics, clock
        self.snapshot = self._logged = DaemonSnapshot(clock(), health, statistics())
        self._period: float = 0

    def update(self, health: Health) -> None:
        """Take a new snapshot, if one is due or the daemon's health has changed."""
        now = self._clock()
        if health == self.snapshot.health and 0 <= now - self.snapshot.taken < self._period:
            return
        started = time.thread_time()
        self.snapshot = snapshot = DaemonSnapshot(now, health, self._statistics())
        self._period = max(_PERIOD, (time.thread_time() - started) / _CPU_SHARE)
        if now >= self._logged.taken + TABLE_PERIOD and snapshot.statistics != self._logged.statistics:
            self._logged = snapshot
            for line in snapshot.table():
                log.info("%s", line)
