"""Work on users' files. It runs as the user, and beside the daemon: a file can hang whoever opens it."""

import logging
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from shunter.daemon.accounts import Account
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.workers.child import Child, ChildError, Message

log = logging.getLogger(__name__)

# Of each kind: transfers can take hours, and user logs must not wait for them.
_MOST_WORKERS = 16
# A worker is replaced after this many errands if others are waiting for its place.
_SHARE = 100
_LONGEST_IDLE = 30
_WORKER = "shunter.daemon.schedd.worker"
_RESTART_DELAY = 5
_TRANSFER_SECONDS, _OTHER_SECONDS = 4 * 3600, 30


class Errand(NamedTuple):
    request: Message
    then: Callable[[Message], None]


class _Lane:
    """One user's errands, done in order. Transfers, which have a `schedd`, get a lane of their own."""

    def __init__(self, user: str, schedd: list[str]) -> None:
        self.user = user
        self.schedd = schedd
        self.seconds = _TRANSFER_SECONDS if schedd else _OTHER_SECONDS
        self.waiting: deque[Errand] = deque()
        self.sent: deque[Errand] = deque()
        self.worker: Child | None = None
        self.has_greeted = False
        self.last_word = self.not_before = 0.0

    def start(self, snapshot: Snapshot, condor: Account, now: float) -> None:
        self.has_greeted, self.last_word = False, now
        arguments = self.user, str(condor.uid), str(condor.gid), *self.schedd
        # The master passes its daemons a secret session key in the environment.
        environment = {name: value for name, value in snapshot.environment.items() if "INHERIT" not in name}
        try:
            self.worker = Child(_WORKER, *arguments, environment=environment, keep=(snapshot.descriptor,))
        except OSError as error:
            self._recover(str(error), now)

    def advance(self, worker: Child, now: float) -> None:
        if not self.sent:
            if self.has_greeted and worker.has_ended():
                # It was killed while idle, which is no fault of the next errand.
                self.stop()
                return
            self.last_word = now
            while self.waiting and len(self.sent) < _SHARE:
                self.sent.append(self.waiting.popleft())
                worker.send(self.sent[-1].request)
        try:
            worker.exchange()
            while worker.replies and self.sent:
                reply, self.last_word = worker.replies.popleft(), now
                if self.schedd and "error" in reply:
                    # If its session died with the schedd, only a new worker can get another.
                    raise ChildError(reply["error"])
                if self.has_greeted:
                    self.sent.popleft().then(reply)
                self.has_greeted = True
            if now - self.last_word > self.seconds:
                raise ChildError(f"the worker gave no answer in {self.seconds} s")
        except ChildError as error:
            self._recover(str(error), now)

    def _recover(self, problem: str, now: float) -> None:
        """Only the errand under way fails. A worker that never started is nobody's fault."""
        if self.has_greeted:
            self.sent.popleft().then({"error": problem, "cut_off": True})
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


class Errands:
    def __init__(self, snapshot: Snapshot, condor: Account) -> None:
        self._snapshot = snapshot
        self._condor = condor
        # Each in the order in which its users get a worker.
        self._transfers: dict[str, _Lane] = {}
        self._others: dict[str, _Lane] = {}

    def add(self, user: str, request: Message, then: Callable[[Message], None]) -> None:
        schedd = request.get("schedd", [])
        lanes = self._transfers if schedd else self._others
        lanes.setdefault(user, _Lane(user, schedd)).waiting.append(Errand(request, then))

    def advance(self) -> None:
        """Never blocks. Calls `then` for each errand that has ended."""
        for lanes in self._transfers, self._others:
            self._advance(lanes, time.monotonic())

    def _advance(self, lanes: dict[str, _Lane], now: float) -> None:
        room = _MOST_WORKERS - sum(lane.worker is not None for lane in lanes.values())
        for lane in lanes.values():
            if lane.waiting and not lane.worker and now >= lane.not_before:
                if room > 0:
                    lane.start(self._snapshot, self._condor, now)
                room -= 1
        for user, lane in list(lanes.items()):
            if lane.worker:
                if lane.sent or lane.waiting:
                    lane.advance(lane.worker, now)
                if not lane.sent and (room < 0 or now - lane.last_word > _LONGEST_IDLE):
                    lane.stop()
                if not lane.worker:
                    # To the back, however the worker ended: files that hang must not keep their place.
                    room += 1
                    lanes[user] = lanes.pop(user)
            if not (lane.worker or lane.waiting):
                del lanes[user]

    def finish(self, seconds: float) -> None:
        """Give what is under way a moment, then stop every worker."""
        deadline = time.monotonic() + seconds
        lanes = [*self._transfers.values(), *self._others.values()]
        while any(lane.sent or lane.waiting for lane in lanes) and time.monotonic() < deadline:
            self.advance()
            time.sleep(0.02)
        for lane in lanes:
            lane.stop()
