"""A pool of worker processes, one for each user with work to do.

Work on a user's behalf can hang: a file may be on a dead server, or a program may never end. So it runs in a
child process that serves that user alone, and the daemon never waits for it. A user's requests are answered
in order. Users take turns if there are more of them than workers.
"""

import logging
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from shunter.daemon.workers.child import Child, ChildError, Message

log = logging.getLogger(__name__)

# A worker makes way for another user's after this many requests.
_REQUESTS_A_TURN = 100
_LONGEST_IDLE = 30
_RESTART_DELAY = 5


class _Request(NamedTuple):
    message: Message
    on_reply: Callable[[Message], None]


class _UserQueue:
    """One user's requests, and the worker that answers them, if one is running."""

    def __init__(self, user: str) -> None:
        self.user = user
        self.waiting: deque[_Request] = deque()
        self.sent: deque[_Request] = deque()
        self.worker: Child | None = None
        self.has_greeted = False
        self.last_heard = self.not_before = 0.0

    def start(self, start_worker: Callable[[str], Child], now: float) -> None:
        self.has_greeted, self.last_heard = False, now
        try:
            self.worker = start_worker(self.user)
        except OSError as error:
            self._recover(str(error), now)

    def advance(self, worker: Child, timeout: float, now: float) -> None:
        if not self.sent:
            if self.has_greeted and worker.has_ended():
                # It was killed while idle, which is no fault of the next request.
                self.stop()
                return
            self.last_heard = now
            while self.waiting and len(self.sent) < _REQUESTS_A_TURN:
                self.sent.append(self.waiting.popleft())
                worker.send(self.sent[-1].message)
        try:
            worker.exchange()
            while worker.replies and self.sent:
                reply, self.last_heard = worker.replies.popleft(), now
                if reply.get("fatal"):
                    raise ChildError(reply["error"])
                if self.has_greeted:
                    self.sent.popleft().on_reply(reply)
                self.has_greeted = True
            if now - self.last_heard > timeout:
                raise ChildError(f"the worker gave no answer in {timeout:g} s")
        except ChildError as error:
            self._recover(str(error), now)

    def _recover(self, problem: str, now: float) -> None:
        """Fail the request under way, and keep the rest for the next worker."""
        if self.has_greeted:
            self.sent.popleft().on_reply({"error": problem, "cut_off": True})
        else:
            log.error("cannot start a worker for %s: %s", self.user, problem)
            self.not_before = now + _RESTART_DELAY
        self.waiting.extendleft(reversed(self.sent))
        self.sent.clear()
        self.stop()

    def stop(self) -> None:
        if self.worker:
            self.worker.stop()
        self.worker = None


class WorkerPool:
    """Runs requests in at most `size` child processes, without blocking.

    `start_worker(user)` starts a child that calls `answer(..., greet=True)`. If it dies, is silent for
    `timeout` seconds or replies with `fatal` and an `error`, the request under way gets the reply
    `{"error": ..., "cut_off": True}`, and a new worker takes the user's other requests.
    """

    def __init__(self, start_worker: Callable[[str], Child], timeout: float, size: int = 16) -> None:
        self._start_worker = start_worker
        self._timeout = timeout
        self._size = size
        # In the order in which the users get a worker.
        self._queues: dict[str, _UserQueue] = {}

    def submit(self, user: str, request: Message, on_reply: Callable[[Message], None]) -> None:
        """Queue a request for this user's worker. A later `advance` calls `on_reply`."""
        self._queues.setdefault(user, _UserQueue(user)).waiting.append(_Request(request, on_reply))

    def advance(self) -> None:
        """Start and stop workers, send them requests, and deliver the replies that have come."""
        queues, now = self._queues, time.monotonic()
        room = self._size - sum(queue.worker is not None for queue in queues.values())
        for queue in list(queues.values()):
            if queue.waiting and not queue.worker and now >= queue.not_before:
                if room > 0:
                    queue.start(self._start_worker, now)
                room -= 1
        for user, queue in list(queues.items()):
            if queue.worker:
                if queue.sent or queue.waiting:
                    queue.advance(queue.worker, self._timeout, now)
                if not queue.sent and (room < 0 or now - queue.last_heard > _LONGEST_IDLE):
                    queue.stop()
                if not queue.worker:
                    # To the back, however the worker ended: a user whose work hangs must not keep a place.
                    room += 1
                    queues[user] = queues.pop(user)
            if not (queue.worker or queue.waiting):
                del queues[user]

    def close(self, grace: float = 0) -> None:
        """Give unanswered requests `grace` seconds more, then stop every worker."""
        deadline = time.monotonic() + grace
        while any(queue.sent or queue.waiting for queue in self._queues.values()):
            if time.monotonic() >= deadline:
                break
            self.advance()
            time.sleep(0.02)
        for queue in self._queues.values():
            queue.stop()
