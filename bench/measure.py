"""Time a command, and print tables."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tests.reference import tools

SHUNTER = Path(sys.executable).with_name("shunter")

# Linux counts a parent's memory in its child's peak, so a small process does the starting.
_LAUNCHER = """
import os, resource, sys, time
output, uid, gid, *argv = sys.argv[1:]
os.setgid(int(gid))
os.setuid(int(uid))
out = [(os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(argv[0], argv, os.environ, file_actions=out), 0)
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
    user: tuple[int, int] = (os.getuid(), os.getgid()),
) -> Cost:
    """The run that took the least CPU time. Its stdout goes to `output`. `user` is a user and a group id."""
    environment = {"PATH": os.defpath, "SHUNTER_HTCONDOR": tools.release()}
    environment |= {name: str(value) for name, value in (env or {}).items()}
    command = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, [output, *user, *argv])]
    costs = []
    for _ in range(runs):
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        *figures, status = done.stdout.split()
        if int(status) not in statuses:
            raise SystemExit(f"{' '.join(map(str, argv))} exited with {status}:\n{done.stderr[-2000:]}")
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
