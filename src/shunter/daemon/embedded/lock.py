"""The lock that lets one daemon serve a state folder.

It is a POSIX lock, which no child inherits and which ends with its process, however that ends.
"""

import os

from shunter.diagnostics import ShunterError

_FILE = "serve.lock"


def take_lock(folder: str) -> int:
    descriptor = os.open(os.path.join(folder, _FILE), os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.lockf(descriptor, os.F_TLOCK, 0)
    except (BlockingIOError, PermissionError):
        os.close(descriptor)
        help = "stop it first, or choose another folder with `--state`"
        raise ShunterError(f"another `shunter serve` is running on {folder}", help=help) from None
    return descriptor


def is_served(folder: str) -> bool:
    try:
        with open(os.path.join(folder, _FILE), "rb") as file:
            os.lockf(file.fileno(), os.F_TEST, 0)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
    return False
