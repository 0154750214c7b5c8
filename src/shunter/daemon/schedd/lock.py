"""The instance lock, which keeps out a second router of the same name, HTCondor's included."""

import fcntl
import os
import time
from pathlib import Path

from shunter.daemon.accounts import Account
from shunter.diagnostics import ShunterError

_LONGEST_WAIT = 10


def take_lock(path: str, account: Account) -> int:
    """Take the router's instance lock, and return the descriptor that holds it until it is closed.

    Raises ShunterError if another router has it. Two locks are taken on the file: a POSIX one, as HTCondor
    takes, and a flock, which child processes inherit.
    """
    with account.acting():
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _wait_for_old_client(descriptor)
    except (BlockingIOError, PermissionError):
        os.close(descriptor)
        help = "stop it first, or use `--shadow` to run beside it"
        raise ShunterError(f"another router is running: it holds the lock {path}", help=help) from None
    return descriptor


def _wait_for_old_client(descriptor: int) -> None:
    """A killed router's client process dies just after it, and may be committing until then."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def lock_holder(path: str) -> int | None:
    """Return the process id of the router that holds the lock file, or None if none does.

    It reads /proc/locks, so any user may ask and the lock is not touched.
    """
    try:
        descriptor = os.open(path, os.O_PATH)
    except FileNotFoundError:
        return None
    try:
        inode = os.fstat(descriptor).st_ino
        mount = Path(f"/proc/self/fdinfo/{descriptor}").read_text("ascii").partition("mnt_id:")[2].split()[0]
    finally:
        os.close(descriptor)
    # The table has the mount's device. On overlayfs and btrfs, `stat` gives another.
    mounts = map(bytes.split, Path("/proc/self/mountinfo").read_bytes().splitlines())
    numbers = next((row[2] for row in mounts if row[0].decode() == mount), None)
    # In a chroot the mount may be unlisted, and then the inode has to do.
    device = ":".join(f"{int(number):02x}" for number in numbers.split(b":")) if numbers else ""
    with open("/proc/locks", encoding="ascii") as table:
        # Such as `1: POSIX  ADVISORY  WRITE 812 fd:00:1311 0 EOF`.
        rows = [row[1:6] for row in map(str.split, table) if row[1] == "POSIX"]
    return next((int(pid) for _, _, _, pid, file in rows if file.endswith(f"{device}:{inode}")), None)
