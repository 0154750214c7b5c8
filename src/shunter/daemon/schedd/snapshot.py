"""The configuration that the child processes see: a private copy of the last one that was accepted.

They start at any time, and the installed files may be broken or half edited by then. The copy is HTCondor's
own reading of the files, so that every security setting and template means what it means to HTCondor.
"""

import os
import subprocess
import sys
import tempfile

from shunter.config.loader import CE_ROOT
from shunter.daemon.schedd.installation import find_library
from shunter.diagnostics import ShunterError

_LONGEST_READING = 120
# What these name has been read, and must not be read again.
_FURTHER_SOURCES = b"""
LOCAL_CONFIG_DIR =
LOCAL_CONFIG_FILE =
USER_CONFIG_FILE =
ENABLE_PERSISTENT_CONFIG = false
"""


def read_installed() -> bytes:
    """Every definition, as one file. The library runs in a process of its own, since it exits on an error."""
    command = [sys.executable, "-P", "-m", "shunter.daemon.schedd.library"]
    try:
        run = subprocess.run(
            command,
            env={"CONDOR_CONFIG": CE_ROOT} | dict(os.environ) | find_library().environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LONGEST_READING,
        )
    except subprocess.TimeoutExpired:
        raise ShunterError(f"HTCondor did not read the configuration in {_LONGEST_READING} s") from None
    if run.returncode:
        cause = " ".join(run.stderr.decode(errors="replace").split())
        raise ShunterError(f"HTCondor cannot read the configuration: {cause}")
    return run.stdout + _FURTHER_SOURCES


class Snapshot:
    """A child needs `environment`, and must inherit `descriptor`. Neither changes at a reload."""

    def __init__(self, text: bytes) -> None:
        self.descriptor = _nameless_file(text)
        self.environment = dict(os.environ, CONDOR_CONFIG=f"/proc/self/fd/{self.descriptor}")

    def replace(self, text: bytes) -> None:
        new = _nameless_file(text)
        os.dup2(new, self.descriptor, inheritable=False)
        os.close(new)


def _nameless_file(text: bytes) -> int:
    """Open for reading only, because processes that have become a job's owner hold it too."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(text)
        file.flush()
        return os.open(file.name, os.O_RDONLY)
