"""Files that exist only in memory, so that a full disk cannot stop the daemon from making one."""

import ctypes
import os

_MFD_CLOEXEC = 1


def memfd_create(name: str) -> int:
    """Return the descriptor of a new file in memory. In conda's Python, `os` lacks this function."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return descriptor
