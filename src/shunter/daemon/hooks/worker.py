"""The worker process that runs one user's hooks. It becomes that user for good.

It runs each hook in a thread, and replies as each one ends. When the daemon goes away, for whatever reason,
it kills the hooks that are still running.
"""

import json
import os
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

from shunter.daemon.workers.identity import become
from shunter.routing.hooks.process import HookRun, kill_group, run_hook


def main(user: str) -> None:
    """Serve requests until the channel closes, or a request is empty."""
    refusal = None
    try:
        become(user)
    except (KeyError, OSError) as error:
        refusal = HookRun(failure=f"cannot be run as {user}: {error}")
    channel, sending, running = socket.socket(fileno=0), threading.Lock(), set[int]()

    def serve(number: int, **request: Any) -> None:
        reply = {"number": number, "run": refusal or run_hook(**request, running=running)}
        with sending, suppress(ConnectionError):
            channel.sendall(json.dumps(reply).encode() + b"\n")

    with suppress(ConnectionError, ValueError):
        for line in channel.makefile("rb"):
            if not (request := json.loads(line)):
                break
            threading.Thread(target=serve, kwargs=request).start()
    for group in list(running):
        kill_group(group)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[2])
