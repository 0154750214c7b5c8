"""Child processes that answer requests in order, with one line of JSON each way."""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

Message = dict[str, Any]

_PR_SET_PDEATHSIG = 1


class ChildError(Exception):
    """The child died or fell silent."""


class Child:
    """A running `python -m module`, as its parent sees it. Only `receive` and `ask` block.

    `keep` lists the descriptors that the child inherits.
    """

    def __init__(
        self, module: str, *arguments: str, environment: Mapping[str, str], keep: tuple[int, ...] = ()
    ):
        self._channel, theirs = socket.socketpair()
        with theirs:
            # -P: the working directory must not supply modules to a privileged process.
            command = [sys.executable, "-P", "-m", module, str(os.getpid()), *arguments]
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=2,
                env=environment,
                pass_fds=keep,
                cwd="/",
                process_group=0,
            )
        self._channel.setblocking(False)
        self._unsent = bytearray()
        self._unread = b""
        self.replies: deque[Message] = deque()

    def has_ended(self) -> bool:
        """Whether the process has exited."""
        return self._process.poll() is not None

    def send(self, request: Message) -> None:
        """Queue a request, for `exchange` to deliver."""
        self._unsent += json.dumps(request).encode() + b"\n"

    def exchange(self) -> None:
        """Without blocking, write queued requests to the child and collect its answers in `replies`.

        Raises ChildError if the child has ended.
        """
        try:
            with suppress(BlockingIOError):
                if self._unsent:
                    del self._unsent[: self._channel.send(self._unsent)]
            with suppress(BlockingIOError):
                if not (received := self._channel.recv(1 << 16)):
                    raise ConnectionResetError
                *lines, self._unread = (self._unread + received).split(b"\n")
                self.replies.extend(map(json.loads, lines))
        except (OSError, ValueError):
            raise ChildError(f"the child process ended with status {self.stop()}") from None

    def ask(self, request: Message, seconds: float) -> Message:
        """Send a request and wait for the next reply."""
        self.send(request)
        return self.receive(seconds)

    def receive(self, seconds: float) -> Message:
        """Wait for and return the next reply. Raises ChildError if the child ends or `seconds` pass."""
        deadline = time.monotonic() + seconds
        while not self.replies:
            sending = [self._channel] if self._unsent else []
            if not any(select.select([self._channel], sending, [], max(deadline - time.monotonic(), 0))):
                raise ChildError(f"the child process gave no answer in {seconds:g} s")
            self.exchange()
        return self.replies.popleft()

    def stop(self) -> int | None:
        """Kill the process, and return its exit status if it has one within a second."""
        self._channel.close()
        self._process.kill()
        # A process stuck on a dead file server cannot be waited for.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        return self._process.returncode


def dispatching(
    operations: Iterable[Callable[..., Message]], expected: tuple[type[Exception], ...]
) -> Callable[[Message], Message]:
    """Make a handler for `answer` that calls the function named by a request's `operation`.

    An `expected` exception becomes the reply, as `error` and, if it has one, `help`.
    Any other is reported there with its traceback.
    """
    by_name = {operation.__name__: operation for operation in operations}

    def handle(request: Message) -> Message:
        try:
            return by_name[request.pop("operation")](**request)
        except expected as error:
            return {"error": str(error), "help": getattr(error, "help", "")}
        except Exception:
            # condor_master discards standard error, so only the daemon can log this.
            return {"error": f"internal error: {traceback.format_exc(-1)}", "help": ""}

    return handle


def answer(handle: Callable[[Message], Message], *, greet: bool = False) -> None:
    """The child's main loop: reply to each request until the parent goes away.

    With `greet`, an empty message first tells the parent that the child has started. The kernel kills the
    child when its parent dies, unless the child changes identity after this call.
    """
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != int(sys.argv[1]):
        return
    with socket.socket(fileno=0) as channel, channel.makefile("rb") as requests, suppress(ConnectionError):
        if greet:
            channel.sendall(b"{}\n")
        for request in requests:
            channel.sendall(json.dumps(handle(json.loads(request))).encode() + b"\n")
