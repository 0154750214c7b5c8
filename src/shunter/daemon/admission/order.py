"""The order in which waiting jobs get room: by age, except that shares take turns on their route."""

from collections.abc import Callable, Iterator

from shunter.daemon.admission.dispatch import Dispatcher
from shunter.daemon.admission.limits import Bucket
from shunter.daemon.admission.wait_queues import BucketHeap, Priority, WaitQueues
from shunter.daemon.job import JobId


class Grants:
    """An iterator over the waiting jobs to route next, each with the bucket that has room for it.

    The caller must take each job out of the wait queues, and count it against the limits, before asking for
    the next. Buckets for which `is_paused` is true are skipped. `refresh(job)` matches a job to the routes
    again, unless that was done in this turn, and returns whether it did: the job may then be in other queues.
    """

    def __init__(
        self,
        queues: WaitQueues,
        dispatcher: Dispatcher,
        is_paused: Callable[[Bucket], bool],
        refresh: Callable[[JobId], bool],
    ) -> None:
        self._queues, self._dispatcher = queues, dispatcher
        self._is_paused, self._refresh = is_paused, refresh
        self._by_age = BucketHeap(queues, self._age_priority)
        self._by_share: dict[str, BucketHeap] = {}

    def __iter__(self) -> Iterator[tuple[JobId, Bucket]]:
        """Yield jobs that have room, oldest first; on a route with ShareBy, from the smallest share."""
        routes, router = self._dispatcher.routes, self._dispatcher.router
        while job := self._first(self._by_age):
            rooms = self._open_buckets(job)
            route = router.choose(routes[each.route] for each in rooms)
            bucket = next(each for each in rooms if routes[each.route] is route)
            while routes[name := bucket.route].share_by and (fairest := self._fairest(name) or job) != job:
                # That job may prefer an earlier route. In round robin, it is this route's turn.
                job, rooms = fairest, self._open_buckets(fairest)
                bucket = next(each for each in rooms if each.route == name or not router.table.round_robin)
            yield job, bucket

    def _fairest(self, route: str) -> JobId | None:
        """The oldest job of the share that has the fewest jobs on this route."""
        if route not in self._by_share:
            buckets = (bucket for bucket in self._queues if bucket.route == route)
            self._by_share[route] = BucketHeap(buckets, self._share_priority)
        return self._first(self._by_share[route])

    def _first(self, heap: BucketHeap) -> JobId | None:
        while (ticket := heap.first()) and self._refresh(ticket.job):
            pass
        return ticket.job if ticket else None

    def _open_buckets(self, job: JobId) -> list[Bucket]:
        return [bucket for bucket in self._queues.buckets(job) if not self._dispatcher.why_closed(bucket)]

    def _age_priority(self, bucket: Bucket) -> Priority | None:
        ticket = self._queues.first(bucket)
        if ticket is None or self._dispatcher.why_closed(bucket) or self._is_paused(bucket):
            return None
        return 0, ticket

    def _share_priority(self, bucket: Bucket) -> Priority | None:
        priority = self._age_priority(bucket)
        return priority and (self._dispatcher.limits.share_load(bucket.route, bucket.share).jobs, priority[1])
