"""Where jobs wait, so that the daemon looks at one only when there is a reason to."""

import heapq
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shunter.daemon.job import JobId
from shunter.daemon.queue import ChangeKind

LONGEST_BACKOFF = 300


class Timers:
    """At most one time for each job: the earliest asked for."""

    def __init__(self) -> None:
        self._times: dict[JobId, float] = {}
        self._heap: list[tuple[float, JobId]] = []

    def set(self, job: JobId, when: float) -> None:
        if when < self._times.get(job, float("inf")):
            self._times[job] = when
            heapq.heappush(self._heap, (when, job))

    def due(self, now: float) -> Iterator[JobId]:
        while self._heap and self._heap[0][0] <= now:
            when, job = heapq.heappop(self._heap)
            if self._times.get(job) == when:
                del self._times[job]
                yield job


class Backoff(NamedTuple):
    reason: str
    delay: float
    until: float


class Backoffs:
    """The steps that are not to be tried again for a while. An alarm goes off when the while is over."""

    def __init__(self, alarms: Timers) -> None:
        self._timers = alarms
        self.by_job: dict[JobId, dict[ChangeKind, Backoff]] = {}

    def last(self, job: JobId, step: ChangeKind) -> Backoff | None:
        return self.by_job[job].get(step) if job in self.by_job else None

    def in_force(self, job: JobId, step: ChangeKind, now: float) -> Backoff | None:
        setback = self.last(job, step)
        if setback is None or now >= setback.until:
            return None
        self._timers.set(job, setback.until)
        return setback

    def postpone(self, job: JobId, step: ChangeKind, reason: str, delay: float, now: float) -> None:
        self.by_job.setdefault(job, {})[step] = Backoff(reason, delay, now + delay)
        self._timers.set(job, now + delay)

    def back_off(self, job: JobId, step: ChangeKind, reason: str, first_delay: float, now: float) -> None:
        """Postpone for twice as long as the last time."""
        last = self.last(job, step)
        doubled = min(2 * last.delay, LONGEST_BACKOFF) if last else 0
        self.postpone(job, step, reason, max(doubled, first_delay), now)


class Line(NamedTuple):
    """What jobs wait for: room on a route or, with an `owner`, that owner's throttle there."""

    route: str
    owner: str | None = None


# For jobs that wait for JOB_ROUTER_MAX_JOBS. No route has this name.
ROUTER_LINE = Line("")


class WaitQueues:
    """First-come queues of jobs. A job may stand in several, and keeps its place while it stays."""

    def __init__(self) -> None:
        self._jobs: dict[Line, OrderedDict[JobId, None]] = {}

    def __iter__(self) -> Iterator[Line]:
        """Those that are not empty."""
        return iter(self._jobs)

    def stand(self, job: JobId, lines: Sequence[Line] = ()) -> None:
        """Be in these lines and no others."""
        for line in self._jobs.keys() - lines:
            self.leave(job, line)
        for line in lines:
            self._jobs.setdefault(line, OrderedDict())[job] = None

    def first(self, line: Line) -> JobId | None:
        return next(iter(self._jobs.get(line, ())), None)

    def leave(self, job: JobId, line: Line) -> None:
        self._jobs[line].pop(job, None)
        if not self._jobs[line]:
            del self._jobs[line]
