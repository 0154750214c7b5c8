"""Run another program to its end, and collect what it prints."""

import subprocess
from collections.abc import Mapping, Sequence


def run_program(
    command: Sequence[str], seconds: float, env: Mapping[str, str] | None = None, keep: Sequence[int] = ()
) -> subprocess.CompletedProcess[bytes]:
    """Run a program with no input. It inherits the descriptors `keep`.

    Raises OSError if it cannot be started, and TimeoutExpired if it takes longer than `seconds`.
    """
    return subprocess.run(
        command, env=env, pass_fds=keep, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
    )
