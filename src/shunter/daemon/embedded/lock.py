"""The lock that lets one daemon serve a state folder.

It is a POSIX lock, which no child inherits and which ends with its process, however that ends.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from shunter.diagnostics import ShunterError

_FILE = "serve.lock"


@contextmanager
def serving(folder: str) -> Iterator[None]:
    """Hold the folder's lock, or raise a ShunterError if another daemon does."""
    with open(os.open(os.path.join(folder, _FILE), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        try:
            os.lockf(file.fileno(), os.F_TLOCK, 0)
        except (BlockingIOError, PermissionError):
            help = "stop it first, or choose another folder with `--state`"
            raise ShunterError(f"another `shunter serve` is running on {folder}", help=help) from None
        yield


def is_served(folder: str) -> bool:
    """Whether a daemon holds the folder's lock."""
    try:
        with open(os.path.join(folder, _FILE), "rb") as file:
            os.lockf(file.fileno(), os.F_TEST, 0)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
    return False
