"""The embedded queue: wall time, start-up and writing to disk included. Each job has its own arguments."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import SHUNTER, Cost, measure, print_table, scratch_folder

# The first job takes the only core, so the others are routed and do not run.
SITE = """\
NUM_CPUS = 1
JOB_ROUTER_ROUTE_NAMES = Gpu Cpu
JOB_ROUTER_ROUTE_Gpu @=end
  REQUIREMENTS RequestGPUs >= 1
  UNIVERSE vanilla
@end
JOB_ROUTER_ROUTE_Cpu @=end
  UNIVERSE vanilla
  MaxJobs = 1000000
  MaxIdleJobs = 1000000
@end
"""
JOBS = """\
executable = /bin/sleep
initialdir = {folder}
arguments = 600.$(Process)
output = $(Process).out
error = $(Process).err
log = jobs.log
request_memory = 1000
queue {count}
"""


def submission(scratch: Path, state: Path, count: int) -> list[object]:
    (scratch / "jobs.sub").write_text(JOBS.format(folder=scratch, count=count))
    return [SHUNTER, "submit", "--state", state, "-c", scratch / "site.conf", scratch / "jobs.sub"]


def routing_time(scratch: Path, state: Path, count: int) -> float:
    """From starting the daemon until it has logged the last job as routed, which it does after the commit."""
    serve = [SHUNTER, "serve", "--state", state, "-c", scratch / "site.conf", "--until-empty"]
    start, routed = time.perf_counter(), 0
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as daemon:
        for line in daemon.stderr:
            routed += "routed by Cpu" in line
            if routed == count:
                break
        seconds = time.perf_counter() - start
        subprocess.run([SHUNTER, "rm", "--state", state, "--all"], stdout=subprocess.DEVNULL, check=True)
        daemon.communicate()
    assert routed == count
    return seconds


def _beside(cost: Cost) -> str:
    return f"{cost.cpu:.2f} s of CPU, {cost.megabytes:.0f} MB"


def _rows(scratch: Path) -> Iterator[tuple[object, ...]]:
    (scratch / "site.conf").write_text(SITE)
    for count in (1, 10_000):
        cost = measure(submission(scratch, scratch / f"state{count}", count), runs=1)
        yield "`submit`", f"{count:,}", f"{cost.wall:.2f} s", _beside(cost)
    seconds = routing_time(scratch, scratch / "state10000", 10_000)
    yield "`serve`, routing", "10,000", f"{seconds:.2f} s", f"{10_000 / seconds:,.0f} a second"
    cost = measure(submission(scratch, scratch / "large", 100_000), runs=1)
    yield "`submit`", "100,000", f"{cost.wall:.2f} s", _beside(cost)
    for flags, lines in (
        ("", 100_003),
        ("--format json", 1),
        ("-af Args", 100_000),
        ("-constraint ProcId==7", 4),
    ):
        out = scratch / "listing"
        cost = measure([SHUNTER, "q", "--state", scratch / "large", *flags.split()], runs=2, output=out)
        assert out.read_text().count("\n") == lines
        yield f"`q {flags}".strip() + "`", "100,000", f"{cost.wall:.2f} s", _beside(cost)


def main() -> None:
    with scratch_folder() as scratch:
        print_table(["Command", "Jobs", "Time", ""], _rows(scratch))


if __name__ == "__main__":
    main()
