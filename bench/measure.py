"""Time a command, and print tables."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

SHUNTER = Path(sys.executable).with_name("shunter")

# Linux counts a parent's memory in its child's peak, so a small process does the starting.
_LAUNCHER = """
import os, sys, time
out = [(os.POSIX_SPAWN_OPEN, 1, sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ, file_actions=out), 0)
wall = time.perf_counter() - start
print(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(
    argv: Sequence[object],
    env: Mapping[str, object] | None = None,
    *,
    runs: int = 3,
    output: object = os.devnull,
    statuses: Sequence[int] = (0,),
) -> Cost:
    """The run that took the least CPU time. Its stdout goes to `output`."""
    environment = {"PATH": os.defpath, **{name: str(value) for name, value in (env or {}).items()}}
    command = [sys.executable, "-S", "-c", _LAUNCHER, str(output), *map(str, argv)]
    costs = []
    for _ in range(runs):
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        *figures, status = done.stdout.split()
        if int(status) not in statuses:
            raise SystemExit(f"{' '.join(command[5:])} exited with {status}:\n{done.stderr[-2000:]}")
        costs.append(Cost(*map(float, figures)))
    return min(costs)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Open to all, since HTCondor's tools give up root before they read or write."""
    with tempfile.TemporaryDirectory(prefix="shunter-bench-") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
