"""What `condor_submit` takes from the machine it runs on."""

import os
import re
import time
from typing import NamedTuple

_ARCHITECTURES = {"x86_64": "X86_64", "amd64": "X86_64", "arm64": "aarch64"}


class Submitter(NamedTuple):
    """Who submits, where and when. `folder` is the directory that relative names start from."""

    user: str
    host: str
    folder: str
    time: int
    arch: str = "X86_64"
    opsys: str = "LINUX"

    @classmethod
    def here(cls) -> "Submitter":
        import pwd

        try:
            user = pwd.getpwuid(os.getuid()).pw_name
        except KeyError:
            user = f"uid{os.getuid()}"
        system = os.uname()
        arch = _ARCHITECTURES.get(system.machine, system.machine)
        opsys = "macOS" if system.sysname == "Darwin" else system.sysname.upper()
        return cls(user, system.nodename, os.getcwd(), int(time.time()), arch, opsys)


def absolute(folder: str, name: str) -> str:
    """As HTCondor joins paths: repeated slashes go, and `.` and `..` stay."""
    path = name if name.startswith("/") else f"{folder}/{name}"
    return re.sub(r"([/\\])[/\\]+", r"\1", path) if "//" in path or "\\" in path else path


def url_scheme(name: str) -> str:
    """What picks a URL's transfer plugin: `https` for `token+https://host`. Empty for a plain file."""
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
