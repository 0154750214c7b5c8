"""What `condor_submit` takes from the machine it runs on."""

import os
import re
import time
from typing import NamedTuple

from shunter.config.defaults.host import Host
from shunter.config.table import Config


class Submitter(NamedTuple):
    """Who submits, where and when. `folder` is the directory that relative names start from.

    `domain` is the schedd's UID_DOMAIN, if that is not the host's name.
    """

    user: str
    host: str
    folder: str
    time: int
    arch: str = "X86_64"
    opsys: str = "LINUX"
    domain: str = ""

    @classmethod
    def here(cls) -> "Submitter":
        """The user, host and folder of this process, now."""
        host = this_host()
        user = host.username or f"uid{os.getuid()}"
        # The node's own name, since a name server may be slow to answer.
        return cls(user, os.uname().nodename, os.getcwd(), int(time.time()), host.arch, host.opsys)


def this_host() -> Host:
    """What HTCondor would detect about this machine."""
    return Host(Config("SUBMIT"))


def absolute(folder: str, name: str) -> str:
    """Return `name` as a path under `folder`, unless it is already absolute.

    As in HTCondor, repeated slashes are collapsed, but `.` and `..` are not resolved.
    """
    path = name if name.startswith("/") else f"{folder}/{name}"
    return re.sub(r"([/\\])[/\\]+", r"\1", path) if "//" in path or "\\" in path else path


def url_scheme(name: str) -> str:
    """Return the URL scheme that picks a transfer plugin, or "" if the name is not a URL.

    For `token+https://host` it is `https`.
    """
    found = "://" in name and re.match(r"[A-Za-z][A-Za-z0-9+.-]*(?=://.)", name)
    return re.split(r"[+.-]", found[0])[-1] if found else ""


def size_in_kib(path: str) -> int:
    """The size of a file or of a folder's contents, rounded up; 0 if it is not there."""
    size = _size(path)
    if size and os.path.isdir(path):
        size = sum(_size(f"{folder}/{name}") for folder, _, names in os.walk(path) for name in names)
    return (size + 1023) // 1024


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except (OSError, ValueError):
        return 0
