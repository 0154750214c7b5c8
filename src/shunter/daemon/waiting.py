"""Where jobs wait, so that the daemon looks at one only when there is a reason to."""

import heapq
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shunter.daemon.job import JobId
from shunter.daemon.queue import Step

LONGEST_BACKOFF = 300


class Alarms:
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


class Setback(NamedTuple):
    """A step that is not to be tried again for a while."""

    step: Step
    reason: str
    delay: float
    until: float

    @classmethod
    def after(cls, last: "Setback | None", step: Step, reason: str, period: float, now: float) -> "Setback":
        repeated = last is not None and last.step is step
        delay = max(min(2 * last.delay, LONGEST_BACKOFF), period) if last and repeated else period
        return cls(step, reason, delay, now + delay)


class Lines:
    """First-come queues of jobs, by name. A job may stand in several, and keeps its place while it stays."""

    def __init__(self) -> None:
        self._lines: defaultdict[str, OrderedDict[JobId, None]] = defaultdict(OrderedDict)

    def stand(self, job: JobId, names: Iterable[str] = ()) -> None:
        """Be in these lines and no others."""
        wanted = [self._lines[name] for name in names]
        for line in self._lines.values():
            if any(line is other for other in wanted):
                line[job] = None
            else:
                line.pop(job, None)

    def first(self, name: str) -> JobId | None:
        return next(iter(self._lines[name]), None)

    def leave(self, job: JobId, name: str) -> None:
        self._lines[name].pop(job, None)
