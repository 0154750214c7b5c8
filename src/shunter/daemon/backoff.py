"""Timers and retry delays, which bring a job back to the daemon's attention when nothing else would.

The loop starts each backoff at `Settings.retry_period`, which follows JOB_ROUTER_POLLING_PERIOD.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from shunter.daemon.job import JobId
from shunter.daemon.queue import ChangeKind
from shunter.daemon.reasons import Wait

LONGEST_BACKOFF = 300


class Timers:
    """Wake-up times for jobs.

    Only a job's earliest time is kept, so a later one must be set again after it.
    """

    def __init__(self) -> None:
        self._times: dict[JobId, float] = {}
        self._heap: list[tuple[float, JobId]] = []

    def set(self, job: JobId, when: float) -> None:
        """Make the job due at this time, unless it is due sooner."""
        if when < self._times.get(job, float("inf")):
            self._times[job] = when
            heapq.heappush(self._heap, (when, job))

    def due(self, now: float) -> Iterator[JobId]:
        """The jobs whose time has come. Their timers are cleared."""
        while self._heap and self._heap[0][0] <= now:
            when, job = heapq.heappop(self._heap)
            if self._times.get(job) == when:
                del self._times[job]
                yield job


class Backoff(NamedTuple):
    """A pause after a failure, before a change is tried again: `delay` seconds, up to the time `until`.

    `cause` says what failed, as a wait reason.
    """

    cause: Wait
    delay: float
    until: float


class Backoffs:
    """Exponential backoff, by job and kind of change. Each delay sets a timer for its end."""

    def __init__(self, timers: Timers) -> None:
        self._timers = timers
        self.by_job: dict[JobId, dict[ChangeKind, Backoff]] = {}

    def last(self, job: JobId, kind: ChangeKind) -> Backoff | None:
        """Return the job's latest retry delay for this kind of change, even if it is over; None if none."""
        return self.by_job[job].get(kind) if job in self.by_job else None

    def in_force(self, job: JobId, kind: ChangeKind, now: float) -> Backoff | None:
        """Return the job's retry delay for this kind of change if it is still running, and otherwise None.

        A running delay also sets the job's timer for its end.
        """
        backoff = self.last(job, kind)
        if backoff is None or now >= backoff.until:
            return None
        self._timers.set(job, backoff.until)
        return backoff

    def start(self, job: JobId, kind: ChangeKind, cause: Wait, first_delay: float, now: float) -> None:
        """Start a retry delay for this job and kind of change, and set the job's timer for its end.

        It lasts twice as long as the previous one, up to five minutes, but at least `first_delay` seconds.
        """
        last = self.last(job, kind)
        delay = max(min(2 * last.delay, LONGEST_BACKOFF) if last else 0, first_delay)
        self.by_job.setdefault(job, {})[kind] = Backoff(cause, delay, now + delay)
        self._timers.set(job, now + delay)
