"""The configuration that the child processes see: a private copy of the last one that was accepted.

They start at any time, and the installed files may be broken or half edited by then. The copy is HTCondor's
own reading of the files, so that every security setting and template means what it means to HTCondor.
"""

import os
import re
import subprocess
import sys

from shunter.config.loader import CE_ROOT
from shunter.config.table import Config
from shunter.daemon.memfd import memfd_create
from shunter.daemon.schedd.installation import find_library
from shunter.diagnostics import ShunterError
from shunter.programs import run_program

_LONGEST_READING = 120
# What these name has been read, and must not be read again.
_FURTHER_SOURCES = b"".join(
    b"\n%s%s =\n" % (prefix, name)
    for prefix in (b"", b"JOB_ROUTER.")
    for name in (b"LOCAL_CONFIG_DIR", b"LOCAL_CONFIG_FILE", b"USER_CONFIG_FILE", b"ENABLE_PERSISTENT_CONFIG")
)


def read_installed(retries: int = 2) -> bytes:
    """Have HTCondor's library read the installed configuration, and return all its definitions as one file.

    The library runs in a process of its own, since it exits on an error, which raises ShunterError here.
    """
    command = [sys.executable, "-P", "-m", "shunter.daemon.schedd.library"]
    environment = {"CONDOR_CONFIG": CE_ROOT} | dict(os.environ) | find_library().environment
    try:
        run = run_program(command, _LONGEST_READING, environment)
    except subprocess.TimeoutExpired:
        raise ShunterError(f"HTCondor did not read the configuration in {_LONGEST_READING} s") from None
    if run.returncode < 0 and retries:
        # A signal says nothing about the files.
        return read_installed(retries - 1)
    if run.returncode:
        cause = " ".join(run.stderr.decode(errors="replace").split()) or f"status {run.returncode}"
        raise ShunterError(f"HTCondor cannot read the configuration: {cause}")
    return run.stdout + _FURTHER_SOURCES


def as_read_by_shunter(config: Config) -> bytes:
    """Return the definitions in `config` as one file: the fallback for when `read_installed` fails."""
    tag = os.urandom(16).hex()
    plain = (each for each in config.definitions() if re.fullmatch(r"(?i)(?!AUTO_USE_)[\w.]+", each.name))
    text = "".join(f"{each.name} @={tag}\n{each.value.text}\n@{tag}\n" for each in plain)
    return os.fsencode(text) + _FURTHER_SOURCES


class Snapshot:
    """A configuration file in memory. A child process needs `environment`, and must inherit `descriptor`."""

    def __init__(self, text: bytes) -> None:
        self.descriptor = _anonymous_file(text)
        self.environment = dict(os.environ, CONDOR_CONFIG=f"/proc/self/fd/{self.descriptor}")

    def replace(self, text: bytes) -> None:
        """Replace the file's contents. Only child processes that start from now on see the new text."""
        new = _anonymous_file(text)
        os.dup2(new, self.descriptor, inheritable=False)
        os.close(new)


def _anonymous_file(text: bytes) -> int:
    """Open for reading only, because processes that have become a job's owner hold it too."""
    with open(memfd_create("condor_config"), "wb") as file:
        file.write(text)
        os.fchmod(file.fileno(), 0o400)
        return os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY)
