"""Run hooks without blocking, in a worker process for each user.

Users share nothing here, so one user's hooks cannot hold up another's. Unlike the `WorkerPool` for files, a
worker runs several requests at once, so that a slow hook delays only its own job.
"""

import logging
import os
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from shunter.daemon.job import JobId
from shunter.daemon.workers.child import Child, ChildError
from shunter.routing.hooks.process import HookRun
from shunter.routing.hooks.settings import Hook

log = logging.getLogger(__name__)

# How many times one hook may be running for one user.
MOST_AT_ONCE = 16
_LONGEST_IDLE = 30
# A worker stops a hook at its time limit. One that has not replied this much later is stopped itself.
_GRACE = 30


class HookCall(NamedTuple):
    """A request to run a hook for a job, with `text` as its input. `on_end` is given the result."""

    job: JobId
    hook: Hook
    text: str
    on_end: Callable[[HookRun], None]


class _UserHooks:
    """One user's calls, and the worker that runs them."""

    def __init__(self, user: str) -> None:
        self.waiting: defaultdict[str, deque[HookCall]] = defaultdict(deque)
        self.last_used = time.monotonic()
        self._user = user
        self._worker: Child | None = None
        self._numbers = count()
        # By number, each call with the time at which its worker must have replied.
        self._running: dict[int, tuple[HookCall, float]] = {}

    def __bool__(self) -> bool:
        return bool(self._running or any(self.waiting.values()))

    def advance(self, now: float) -> list[tuple[HookCall, HookRun]]:
        """Start what may start, and return what has ended."""
        if not self._running and self._worker and self._worker.has_ended():
            self.stop()
        self.last_used, ended, problem = now, [], ""
        try:
            worker = self._start_calls(now)
            worker.exchange()
            while worker.replies:
                reply = worker.replies.popleft()
                ended.append((self._running.pop(reply["number"])[0], HookRun(*reply["run"])))
            if any(deadline < now for _, deadline in self._running.values()):
                problem = "it gave no answer"
        except (ChildError, OSError) as error:
            # The worker has ended, or never started.
            problem, self._worker = str(error), None
        if problem:
            ended += [
                (call, HookRun(failure=f"lost its worker: {problem}")) for call, _ in self._running.values()
            ]
            self._running.clear()
            self.stop()
        return ended

    def _start_calls(self, now: float) -> Child:
        busy, started = Counter(call.hook.name for call, _ in self._running.values()), []
        for name, calls in self.waiting.items():
            for _ in range(min(MOST_AT_ONCE - busy[name], len(calls))):
                call, number = calls.popleft(), next(self._numbers)
                self._running[number] = call, now + call.hook.timeout + _GRACE
                started.append(
                    {
                        "number": number,
                        "path": call.hook.path,
                        "text": call.text,
                        "timeout": call.hook.timeout,
                    }
                )
        self._worker = self._worker or Child(
            "shunter.daemon.hooks.worker", self._user, environment=_environment()
        )
        for request in started:
            self._worker.send(request)
        return self._worker

    def stop(self) -> None:
        """End the worker, after giving it a moment to kill the hooks that it is running."""
        if self._worker:
            with suppress(ChildError):
                self._worker.ask({}, 0.2)
            self._worker.stop()
        self._worker = None


class HookPool:
    """Runs job hooks in worker processes, as each job's user, without blocking the daemon."""

    def __init__(self) -> None:
        self._users: dict[str, _UserHooks] = {}
        self._reported: set[tuple[str, str]] = set()

    def __bool__(self) -> bool:
        """Whether any hook is running, or waiting to."""
        return any(self._users.values())

    def submit(self, user: str, call: HookCall) -> None:
        """Have a hook run as this Unix account. A later `advance` calls `on_end`."""
        if user not in self._users:
            self._users[user] = _UserHooks(user)
        self._users[user].waiting[call.hook.name].append(call)

    def advance(self) -> None:
        """Start the calls for which there is room, and deliver the results that have come."""
        now = time.monotonic()
        for user, hooks in list(self._users.items()):
            if hooks:
                for call, run in hooks.advance(now):
                    self._log(call, run)
                    call.on_end(run)
            elif now > hooks.last_used + _LONGEST_IDLE:
                self._users.pop(user).stop()

    def close(self) -> None:
        """Kill every hook and worker. The next daemon runs the hooks again."""
        while self._users:
            self._users.popitem()[1].stop()

    def _log(self, call: HookCall, run: HookRun) -> None:
        hook = call.hook
        if run.stderr:
            log.info("job %s: hook %s says: %s", call.job, hook.name, run.stderr)
        if run.unusable and (hook.path, run.unusable) not in self._reported:
            self._reported.add((hook.path, run.unusable))
            log.error("%s: hook %s is not run: %s %s", hook.span, hook.name, hook.path, run.unusable)


def _environment() -> dict[str, str]:
    """The daemon's environment, less the session keys and sockets that its parent gave it."""
    private = "CONDOR_INHERIT", "CONDOR_PRIVATE_", "NOTIFY_SOCKET"
    return {name: value for name, value in os.environ.items() if not name.startswith(private)}
