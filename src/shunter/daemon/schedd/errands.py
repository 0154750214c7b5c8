"""Work on users' files. It runs as the user, and beside the daemon: a file can hang whoever opens it."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

from shunter.daemon.accounts import Account
from shunter.daemon.schedd.child import Child, ChildError, Message

log = logging.getLogger(__name__)

_MOST_WORKERS = 16
# A worker is replaced after this many errands if others are waiting for its place.
_SHARE = 100
_LONGEST_IDLE = 30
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

    def start(self, environment: Mapping[str, str], condor: Account, now: float) -> None:
        self.has_greeted, self.last_word = False, now
        arguments = self.user, str(condor.uid), str(condor.gid), *self.schedd
        try:
            self.worker = Child("shunter.daemon.schedd.worker", *arguments, environment=environment)
        except OSError as error:
            self._recover(str(error), now)

    def advance(self, worker: Child, now: float) -> None:
        if not self.sent:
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
            self.sent.popleft().then({"error": problem})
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
    def __init__(self, environment: Mapping[str, str], condor: Account) -> None:
        self._condor = condor
        # The master passes its daemons a secret session key in the environment.
        self._environment = {name: value for name, value in environment.items() if "INHERIT" not in name}
        self._lanes: dict[tuple[str, bool], _Lane] = {}

    def add(self, user: str, request: Message, then: Callable[[Message], None]) -> None:
        schedd = request.get("schedd", [])
        self._lanes.setdefault((user, bool(schedd)), _Lane(user, schedd)).waiting.append(
            Errand(request, then)
        )

    def advance(self) -> None:
        """Never blocks. Calls `then` for each errand that has ended."""
        now = time.monotonic()
        room = _MOST_WORKERS - sum(lane.worker is not None for lane in self._lanes.values())
        for lane in self._lanes.values():
            if lane.waiting and not lane.worker and now >= lane.not_before:
                if room > 0:
                    lane.start(self._environment, self._condor, now)
                room -= 1
        for key, lane in list(self._lanes.items()):
            if lane.worker and (lane.sent or lane.waiting):
                lane.advance(lane.worker, now)
            if lane.worker and not lane.sent and (room < 0 or now - lane.last_word > _LONGEST_IDLE):
                lane.stop()
                room += 1
                self._lanes[key] = self._lanes.pop(key)
            if not (lane.worker or lane.waiting):
                del self._lanes[key]

    def finish(self, seconds: float) -> None:
        """Give what is under way a moment, then stop every worker."""
        deadline = time.monotonic() + seconds
        while any(lane.sent or lane.waiting for lane in self._lanes.values()) and time.monotonic() < deadline:
            self.advance()
            time.sleep(0.02)
        for lane in self._lanes.values():
            lane.stop()
