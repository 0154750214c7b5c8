"""Keeps fuzzed text away from real files, commands and the network."""

import builtins
import contextlib
import errno
import io
import os
import pwd
import sys

from shunter.config.defaults import host, tables


class EscapeError(Exception):
    """The code under test went round the stand-ins."""


_files = None
_FORBIDDEN = ("open", "os.", "socket.", "subprocess.", "shutil.", "tempfile.")


def _audit(event, arguments):
    if _files is None or not event.startswith(_FORBIDDEN):
        return
    if not sys._getframe(1).f_code.co_filename.startswith(("<frozen importlib", "<frozen zipimport")):
        raise EscapeError(event, arguments)


sys.addaudithook(_audit)
# Shunter's own data file, which is read once.
tables.outlines()


def _absent(path=".", *arguments, **options):
    if not isinstance(path, int) and b"\0" in os.fsencode(path):
        raise ValueError("embedded null byte")
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def _open(path, mode="r", *, encoding=None, errors=None, newline=None, closefd=True):
    if "w" in mode:
        raise EscapeError("write", path)
    content = io.BufferedReader(io.BytesIO(_files[path] if path in _files else _absent(path)))
    return content if "b" in mode else io.TextIOWrapper(content, encoding, errors, newline)


def _access(path, mode):
    with contextlib.suppress(FileNotFoundError):
        _absent(path)
    return path in _files


def _no_user(name):
    with contextlib.suppress(FileNotFoundError):
        _absent(name)
    raise KeyError(name)


_STAND_INS = [
    (builtins, "open", _open),
    (os, "access", _access),
    (os, "lstat", _absent),
    (os, "scandir", _absent),
    (os, "stat", _absent),
    (pwd, "getpwnam", _no_user),
    (host, "_canonical_name", lambda node: "ce.example.org"),
    (host, "_interface_addresses", lambda: [("lo", bytes([127, 0, 0, 1]))]),
]


@contextlib.contextmanager
def only(files):
    """Within, these files (bytes, by name) are all that there is."""
    global _files
    real = [(owner, name, getattr(owner, name)) for owner, name, _ in _STAND_INS]
    for stand_in in _STAND_INS:
        setattr(*stand_in)
    _files = files
    try:
        yield
    finally:
        _files = None
        for original in real:
            setattr(*original)
