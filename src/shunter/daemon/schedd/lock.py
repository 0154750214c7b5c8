"""The instance lock, which keeps out a second router of the same name, HTCondor's included."""

import fcntl
import os
import time

from shunter.daemon.accounts import Account
from shunter.diagnostics import ShunterError

_LONGEST_WAIT = 10


def take_lock(path: str, account: Account) -> int:
    """The descriptor holds two locks: a POSIX one, as HTCondor takes, and a flock, which children inherit."""
    with account.acting():
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _outlast_old_client(descriptor)
    except (BlockingIOError, PermissionError):
        os.close(descriptor)
        help = "stop it first, or use `--shadow` to run beside it"
        raise ShunterError(f"another router is running: it holds the lock {path}", help=help) from None
    return descriptor


def _outlast_old_client(descriptor: int) -> None:
    """A killed router's client dies just after it."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)
