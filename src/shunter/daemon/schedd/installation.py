"""Choose the copy of HTCondor's client library that the child processes load."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shunter import bindings
from shunter.programs import run_program

_SELF_TEST = "shunter.daemon.schedd.selftest"
_LONGEST_TEST = 120


class Library(NamedTuple):
    """An installation of HTCondor's Python bindings that has passed the self-test."""

    version: str
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        """The variables that make a child process load these bindings."""
        return {bindings.VARIABLE: str(self.folder)}

    def __str__(self) -> str:
        return f"HTCondor {self.version}'s bindings in {self.folder}"


@cache
def find_library() -> Library:
    """Find the first installation of HTCondor's bindings that passes the self-test, or raise ShunterError.

    This needs neither a configuration nor a daemon. Each test runs in a process of its own, since an
    incompatible library may crash it.
    """
    problems = []
    for folder in bindings.folders():
        environment = os.environ | {bindings.VARIABLE: str(folder), "CONDOR_CONFIG": "ONLY_ENV"}
        try:
            test = run_program([sys.executable, "-P", "-m", _SELF_TEST], _LONGEST_TEST, environment)
        except subprocess.TimeoutExpired:
            problems.append(f"{folder}: the self-test did not end")
            continue
        if test.returncode == 0:
            return Library(test.stdout.decode(errors="replace").strip(), folder)
        cause = test.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        problems.append(f"{folder}: {cause or f'the self-test ended with status {test.returncode}'}")
    raise bindings.unusable(problems)
