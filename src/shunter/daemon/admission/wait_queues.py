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
    """The jobs that wait for room, in order of arrival, in a queue for each `Bucket` (route, share, owner).

    A job is in one queue for each route that it matches.
    """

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
        """Return the `Bucket` (route, share, owner) of each queue that the job is in, in route order."""
        return self._buckets.get(job, ())

    def first(self, bucket: Bucket) -> Ticket | None:
        """Return the entry of the job that has waited longest in this queue, or None if it is empty."""
        return self._queues[bucket][0] if bucket in self._queues else None

    def move(self, ticket: Ticket, buckets: tuple[Bucket, ...] = ()) -> None:
        """Put a job in the queue of each given `Bucket` (route, share, owner), and in no other."""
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
    """A min-heap that picks the wait queue to serve next. Each is named by a `Bucket` (route, share, owner).

    `priority(bucket)` is asked again at each look. It may have grown, or be None, which drops the bucket.
    """

    def __init__(self, buckets: Iterable[Bucket], priority: Callable[[Bucket], Priority | None]) -> None:
        self._priority = priority
        self._heap = sorted((found, bucket) for bucket in buckets if (found := priority(bucket)))

    def first(self) -> Ticket | None:
        """Return the oldest job's entry in the wait queue to serve next, or None if none can be served."""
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
