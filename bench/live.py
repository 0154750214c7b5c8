"""Shunter against HTCondor's router on a real schedd. Run it in the test bed: `make bench-live`.

Both routers get a stock CE and the same jobs, and route them to copies that never start. The reference polls
every second, ten times as often as it does by default. Times are taken from what appears in the schedd's
queue log. Processor time and memory include a router's children.
"""

import argparse
import os
import random
import re
import signal
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.live.bed.observer import Observer
from tests.live.bed.pools import Ce, add_account, family, user_folder, wait_for
from tests.live.sites import OWN_TO_EACH_JOB, PARKED, SLEEPER, audit
from tests.reference.tools import NO_LIMITS

# The bed shortens these timers for the tests' sake. A site has HTCondor's defaults.
SETTINGS = f"""{PARKED}{NO_LIMITS}
PERIODIC_EXPR_INTERVAL = 60
SCHEDD_INTERVAL = 300
SCHEDD_MIN_INTERVAL = 5
CONDORCE_MAX_JOBS = 1000000
"""
PILOT = f"""{SLEEPER}
+xcount = 8
+maxMemory = 16000
+maxWallTime = 2880
environment = "GLIDEIN_ID=$(Cluster).$(Process)"
output = out.$(Process)
error = err.$(Process)
"""
ROUTERS = "reference", "shunter"
CLUSTER = 1000
OWNERS = 50
# One whole period of the policy timer, so that its pass over all jobs is counted.
HOLDING_SECONDS = 60
LINK = b' RoutedToJobId "'


class LogTail:
    """Counts texts in what the schedd adds to its queue log from now on, at next to no cost."""

    def __init__(self, ce):
        self._path = ce.queue_log
        self._start = self._path.stat().st_size

    def wait_for(self, text, count=1, pause=0.001):
        """The time at which `text` is seen for the `count`th time."""
        with self._path.open("rb") as log:
            log.seek(self._start)
            rest = b""

            def is_reached():
                nonlocal count, rest
                lines, _, rest = (rest + log.read()).rpartition(b"\n")
                count -= lines.count(text)
                return count <= 0

            wait_for(is_reached, f"{text} in the queue log", seconds=3600, pause=pause)
        return time.monotonic()


def processor_seconds(pid):
    stats = [Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split() for member in family(pid)]
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def megabytes(pid, field="VmRSS"):
    statuses = [Path(f"/proc/{member}/status").read_text() for member in family(pid)]
    return sum(int(size) for status in statuses for size in re.findall(rf"{field}:\s+(\d+)", status)) / 1024


def submit(ce, count, user="alice", folder=None):
    sizes = [min(CLUSTER, count - start) for start in range(0, count, CLUSTER)]
    return [job for size in sizes for job in ce.submit(f"{PILOT}queue {size}", user=user, folder=folder)]


def milliseconds_to_link(ce):
    """From the commit of a new job to that of its link, which may come before condor_submit returns."""
    tail = LogTail(ce)
    with ThreadPoolExecutor(1) as background:
        background.submit(submit, ce, 1)
        submitted = tail.wait_for(b" GlobalJobId ")
        return 1000 * (tail.wait_for(LINK) - submitted)


def latency(ce, samples):
    chance, times = random.Random(1), []
    for _ in range(samples):
        time.sleep(chance.random())
        times.append(milliseconds_to_link(ce))
    return statistics.median(times)


@contextmanager
def timed(ce, figures, name):
    """Record how long the block takes, and how much of that the schedd is busy."""
    schedd = ce.pid("condor_schedd")
    start, busy = time.monotonic(), processor_seconds(schedd)
    yield
    figures[f"{name} (s)"] = seconds = time.monotonic() - start
    figures[f"{name}: schedd busy (%)"] = 100 * (processor_seconds(schedd) - busy) / seconds


def time_reaction(ce, figures, name, commands, signs, count):
    """Run commands while the router is paused, and time it until each sign is in the log `count` times."""
    os.kill(ce.router_pid(), signal.SIGSTOP)
    for command in commands:
        ce.run(*command)
    tail = LogTail(ce)
    with timed(ce, figures, name):
        os.kill(ce.router_pid(), signal.SIGCONT)
        for sign in signs:
            tail.wait_for(sign, count, pause=0.02)


def copies_as_submitted(ce):
    ads = [ad for ad in Observer(ce).update().as_submitted.values() if "routedfromjobid" in ad]
    return {
        ad["routedfromjobid"]: {
            key: text.replace(f":{ce.port}", ":PORT")
            for key, text in ad.items()
            if key not in OWN_TO_EACH_JOB
        }
        for ad in ads
    }


def measure_bursts(router, count, folder):
    """Route a burst, then complete half of it and remove the rest. Returns the figures and the copies."""
    figures, half = {}, count // 2
    with Ce(SETTINGS, router=None) as ce:
        ids, tail = submit(ce, count, folder=folder), LogTail(ce)
        ce.switch_router(router)
        with timed(ce, figures, f"Route {count:,}, from the router's start"):
            tail.wait_for(LINK, count, pause=0.02)
        figures[f"Route {count:,}: router's processor time (s)"] = processor_seconds(ce.router_pid())
        assert not audit(ce, ids)
        copies = copies_as_submitted(ce)
        milliseconds_to_link(ce)

        ending = 'RoutedBy isnt undefined && int(split(RoutedFromJobId, ".")[1]) % 2 == 1'
        end = "JobStatus=4", "ExitCode=0", "ExitBySignal=false", f"JobFinishedHookDone={int(time.time())}"
        commands = [("condor_qedit", "-constraint", ending, *end)]
        signs = b' Managed "ScheddDone"', b" LeaveJobInQueue "
        time_reaction(ce, figures, f"Finish {half:,}", commands, signs, half)

        commands = [("condor_rm", "-constraint", 'Managed == "External"')]
        signs = b' RemoveReason "JobRouter', b' ManagedManager ""'
        time_reaction(ce, figures, f"Remove {count - half:,}", commands, signs, count - half + 1)
    return figures, copies


def fill(ce, count):
    """Have `count` jobs from many owners routed."""
    tail = LogTail(ce)
    for number in range(OWNERS):
        add_account(f"pilot{number}")
        submit(ce, count // OWNERS, user=f"pilot{number}")
    ce.switch_router("shunter")
    tail.wait_for(LINK, count // OWNERS * OWNERS, pause=0.5)
    ce.switch_router(None)


def rotate_queue_log(ce):
    """Return as soon as the schedd has put a compacted log in place."""
    old, schedd = ce.queue_log.stat().st_ino, ce.pid("condor_schedd")
    setting = ce.configure("QUEUE_CLEAN_INTERVAL = 5\n", "60-rotate.conf")
    os.kill(schedd, signal.SIGHUP)
    wait_for(Path(f"{ce.queue_log}.tmp").exists, "the rotation to begin", 600, pause=0.001)
    setting.unlink()
    os.kill(schedd, signal.SIGHUP)
    wait_for(lambda: ce.queue_log.stat().st_ino != old, "the rotation to end", 600, pause=0.01)


def longest_pause(ce, seconds=20):
    """The longest that a new job waits to be routed in the next while, in seconds."""
    deadline, times = time.monotonic() + seconds, []
    while time.monotonic() < deadline:
        times.append(milliseconds_to_link(ce) / 1000)
        time.sleep(0.2)
    return max(times)


def measure_large(ce, router, samples):
    """Start a router on a full queue, and see how it holds it."""
    submit(ce, 1)
    tail = LogTail(ce)
    ce.switch_router(router)
    start = time.monotonic()
    figures = {"start to first job routed (s)": tail.wait_for(LINK, pause=0.02) - start}
    pid = ce.router_pid()
    time.sleep(10)
    before, start = processor_seconds(pid), time.monotonic()
    time.sleep(HOLDING_SECONDS)
    figures["share of a core (%)"] = 100 * (processor_seconds(pid) - before) / (time.monotonic() - start)
    figures["submit to linked, median (ms)"] = latency(ce, samples)
    os.kill(pid, signal.SIGHUP)
    figures["longest wait after a reload (s)"] = longest_pause(ce)
    rotate_queue_log(ce)
    figures["longest wait after a log rotation (s)"] = longest_pause(ce)
    figures["peak resident memory (MB)"] = megabytes(pid, "VmHWM")
    ce.switch_router(None, by_force=True)
    return figures


def measure(arguments):
    """Each router's readings by name. The routers take turns, so that a change in load falls on both."""
    readings = {router: defaultdict(list) for router in arguments.routers}

    def record(router, figures, prefix=""):
        for name, figure in figures.items():
            print(f"{router}: {prefix}{name}: {figure:.1f}", file=sys.stderr)
            readings[router][prefix + name].append(figure)

    folder, first_copies = user_folder(), None
    for _ in range(arguments.rounds):
        for router in readings:
            figures, copies = measure_bursts(router, arguments.burst, folder)
            first_copies = first_copies or copies
            for job, expected in first_copies.items():
                assert not (wrong := copies[job].items() ^ expected.items()), (
                    f"copies of {job} differ: {wrong}"
                )
            record(router, figures)
    for router in readings if arguments.rounds else ():
        with Ce(SETTINGS, router) as ce:
            milliseconds_to_link(ce)
            record(router, {"Submit to linked, median (ms)": latency(ce, arguments.samples)})
    if arguments.large:
        with Ce(SETTINGS, router=None) as ce:
            fill(ce, arguments.large)
            for router in reversed(readings):
                record(router, measure_large(ce, router, arguments.samples), f"Holding {arguments.large:,}: ")
    return readings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20, help="single jobs to time")
    parser.add_argument("--burst", type=int, default=3000, help="jobs in a burst; an even number")
    parser.add_argument("--rounds", type=int, default=3, help="bursts for each router; the median counts")
    parser.add_argument("--large", type=int, default=100_000, help="routed jobs in the large CE; 0 for none")
    parser.add_argument("--routers", nargs="+", choices=ROUTERS, default=ROUTERS)
    arguments = parser.parse_args()
    load = os.getloadavg()[0]
    readings = measure(arguments)
    if len(readings) == len(ROUTERS):
        print("| Measure | HTCondor's router | Shunter | Ratio |\n|---|--:|--:|--:|")
        for name in readings["reference"]:
            theirs, ours = (statistics.median(readings[router][name]) for router in ROUTERS)
            ratio = f"{theirs / ours:.1f}" if ours and "busy" not in name else ""
            print(f"| {name} | {theirs:.1f} | {ours:.1f} | {ratio} |")
    print(f"\n{os.cpu_count()} cores; load {load:.1f} before the run and {os.getloadavg()[0]:.1f} after it.")


if __name__ == "__main__":
    main()
