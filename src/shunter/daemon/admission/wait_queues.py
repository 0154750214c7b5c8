"""The queues in which jobs wait for room on a route."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from shunter.daemon.admission.limits import Bucket
from shunter.daemon.job import JobId


class Ticket(NamedTuple):
    """A job's place in the order of arrival. `number` separates jobs that arrived at the same time."""

    since: float
    number: int
    job: JobId


class WaitQueues:
    """A queue for each bucket, in order of arrival. A job is in one for each route that it matches."""

    def __init__(self) -> None:
        self._queues: dict[Bucket, list[Ticket]] = {}
        self._buckets: dict[JobId, tuple[Bucket, ...]] = {}

    def __iter__(self) -> Iterator[Bucket]:
        """The buckets in which some job waits."""
        return iter(self._queues)

    def lengths(self) -> dict[Bucket, int]:
        """How many jobs each queue holds."""
        return {bucket: len(queue) for bucket, queue in self._queues.items()}

    def buckets(self, job: JobId) -> tuple[Bucket, ...]:
        """The buckets in which the job waits, in the order of their routes."""
        return self._buckets.get(job, ())

    def first(self, bucket: Bucket) -> Ticket | None:
        """The ticket of the job that has waited longest in this bucket."""
        return self._queues[bucket][0] if bucket in self._queues else None

    def move(self, ticket: Ticket, buckets: tuple[Bucket, ...] = ()) -> None:
        """Put the job in the queues of these buckets, and take it out of all others."""
        old = self._buckets.pop(ticket.job, ())
        if buckets:
            self._buckets[ticket.job] = buckets
        if buckets == old:
            return
        for bucket in set(old):
            queue = self._queues[bucket]
            del queue[bisect_left(queue, ticket)]
            if not queue:
                del self._queues[bucket]
        for bucket in set(buckets):
            insort(self._queues.setdefault(bucket, []), ticket)


# The lower, the sooner a bucket is served: the jobs that its share has on the route, then its first ticket.
Priority = tuple[int, Ticket]


class BucketHeap:
    """A priority queue of buckets, whose priorities may grow, or become None, while they are in it."""

    def __init__(self, buckets: Iterable[Bucket], priority: Callable[[Bucket], Priority | None]) -> None:
        self._priority = priority
        self._heap = sorted((found, bucket) for bucket in buckets if (found := priority(bucket)))

    def first(self) -> Ticket | None:
        """Return the first ticket of the bucket whose priority is now lowest; None if none is left."""
        heap = self._heap
        while heap:
            recorded, bucket = heap[0]
            if (current := self._priority(bucket)) == recorded:
                return recorded[1]
            if current is None:
                heapq.heappop(heap)
            else:
                heapq.heapreplace(heap, (current, bucket))
        return None
