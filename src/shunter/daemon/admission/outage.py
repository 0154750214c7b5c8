"""Keep wait reasons true while the queue that takes the copies is out of reach, and nothing can be routed."""

from collections.abc import Iterable, Iterator

from shunter.classad.ad import Ad
from shunter.daemon.admission.dispatch import Dispatcher
from shunter.daemon.job import IDLE, JobId, is_claimed, is_unmanaged, status
from shunter.daemon.queue import Change, Queue
from shunter.daemon.reasons import Wait, WaitKind, waiting_change


class OutageReasons:
    """Keeps jobs' wait reasons up to date while the destination schedd is out of reach.

    It checks a job when the job changes, and every job once in each polling period. `halted`, unless it is
    empty, is why no job could be routed even without the outage.
    """

    def __init__(self, queue: Queue, dispatcher: Dispatcher, halted: str) -> None:
        self._queue, self._dispatcher, self._halted = queue, dispatcher, halted
        self._next_pass = 0.0

    def plan(
        self, changed: Iterable[JobId], every: Iterable[JobId], message: str, now: float
    ) -> Iterator[Change]:
        """Yield a change for each job whose ad shows no wait reason, or one of the wrong kind.

        It checks the `changed` jobs, or `every` job once in each polling period. `message` describes the
        outage.
        """
        if is_due := now >= self._next_pass:
            self._next_pass = now + self._dispatcher.settings.retry_period
        for job in dict.fromkeys(every if is_due else changed):
            if (source := self._queue.source(job)) and (wait := self._reason(source, message)):
                shown = Wait.of(source)
                if shown is None or shown.kind is not wait.kind:
                    yield waiting_change(job, source, wait)

    def end(self) -> None:
        """Note that there is no outage, so that the next one begins with a look at every job."""
        self._next_pass = 0

    def _reason(self, source: Ad, message: str) -> Wait | None:
        dispatcher, down = self._dispatcher, Wait(WaitKind.DESTINATION_DOWN, message)
        if is_claimed(source, dispatcher.router.name):
            return down if status(source) == IDLE and "RoutedToJobId" not in source else None
        if self._halted:
            return (
                Wait(WaitKind.HALTED, self._halted) if is_unmanaged(source, dispatcher.router.name) else None
            )
        if dispatcher.router.why_ineligible(source):
            return None
        return dispatcher.why_too_large(source) or dispatcher.why_blocked(dispatcher.buckets(source)) or down
