"""Shunter against HTCondor's router on a real schedd. Run it in the test bed: `make bench-live`.

Each router gets a fresh stock CE and the same jobs, and routes them to copies that never start. The reference
polls every second, ten times as often as it does by default. Processor time and memory include
a router's children.
"""

import argparse
import os
import random
import re
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from tests.live.bed.observer import Observer
from tests.live.bed.pools import Ce, family, wait_for
from tests.live.sites import PARKED, audit, burst
from tests.reference.tools import NO_LIMITS

# The bed shortens this timer for the tests' sake. A site has HTCondor's default.
SETTINGS = PARKED + NO_LIMITS + "PERIODIC_EXPR_INTERVAL = 60\n"
PILOT = """\
+xcount = 8
+maxMemory = 16000
+maxWallTime = 2880
environment = "GLIDEIN_ID=$(Cluster).$(Process)"
output = out.$(Process)
error = err.$(Process)
"""
CLUSTER = 1000
# One whole period of the policy timer, so that its pass over all jobs is counted.
HOLDING_SECONDS = 60


def processor_seconds(pid):
    stats = [Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split() for member in family(pid)]
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    statuses = [Path(f"/proc/{member}/status").read_text() for member in family(pid)]
    return sum(int(size) for status in statuses for size in re.findall(r"VmRSS:\s+(\d+)", status)) / 1024


def submit(ce, count):
    sizes = [min(CLUSTER, count - start) for start in range(0, count, CLUSTER)]
    return [job_id for size in sizes for job_id in burst(ce, size, PILOT)]


def wait_until_linked(observer, ids, pause):
    waiting = list(ids)

    def done():
        jobs = observer.update().jobs
        while waiting and "routedtojobid" in jobs.get(waiting[-1], ()):
            waiting.pop()
        return not waiting

    wait_for(done, f"{len(ids)} jobs to be routed", seconds=3600, pause=pause)


def measure_latency(ce, samples):
    observer, chance = Observer(ce, ["RoutedToJobId", "RoutedFromJobId"]), random.Random(1)
    wait_until_linked(observer, submit(ce, 1), 0.1)
    copied, linked = [], []
    for _ in range(samples):
        time.sleep(chance.random())
        known = len(observer.update().as_submitted)
        ids = submit(ce, 1)
        start = time.monotonic()
        wait_for(lambda old=known: len(observer.update().as_submitted) == old + 2, "a copy", pause=0.002)
        copied.append(time.monotonic() - start)
        wait_until_linked(observer, ids, 0.002)
        linked.append(time.monotonic() - start)
    return {
        "Submit to routed, median (ms)": 1000 * statistics.median(copied),
        "Submit to routed and linked, median (ms)": 1000 * statistics.median(linked),
    }


def measure_burst(ce, router, count):
    """The clock runs from the start of the router, with the jobs waiting, to the last link."""
    ids = submit(ce, count)
    observer = Observer(ce, ["RoutedToJobId"]).update()
    ce.switch_router(router)
    start = time.monotonic()
    wait_until_linked(observer, ids, 0.02)
    seconds = time.monotonic() - start
    used = processor_seconds(ce.router_pid())
    assert not audit(ce, ids)
    return {
        f"Burst of {count:,}: routed and linked (s)": seconds,
        f"Burst of {count:,}: router's processor time (s)": used,
    }


def measure_holding(ce, count):
    held = len(ce.queue("RoutedToJobId isnt undefined", ["Owner"]))
    wait_until_linked(Observer(ce, ["RoutedToJobId"]), submit(ce, count - held), 0.5)
    pid = ce.router_pid()
    time.sleep(10)
    before, start = processor_seconds(pid), time.monotonic()
    time.sleep(HOLDING_SECONDS)
    share = (processor_seconds(pid) - before) / (time.monotonic() - start)
    return {
        f"Holding {count:,}: share of a core (%)": 100 * share,
        f"Holding {count:,}: resident memory (MB)": megabytes(pid),
    }


def measure(arguments):
    """Each router's readings by name. They take turns, so that a change in load falls on both."""
    readings = {router: defaultdict(list) for router in ("reference", "shunter")}

    def record(router, figures):
        for name, figure in figures.items():
            print(f"{router}: {name}: {figure:.1f}", file=sys.stderr)
            readings[router][name].append(figure)

    for _ in range(arguments.rounds):
        for router in readings:
            with Ce(SETTINGS, router=None) as ce:
                record(router, measure_burst(ce, router, arguments.burst))
    for router in readings:
        with Ce(SETTINGS, router) as ce:
            record(router, measure_latency(ce, arguments.samples))
            for count in arguments.holding:
                record(router, measure_holding(ce, count))
    return readings.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20, help="single jobs to time")
    parser.add_argument("--burst", type=int, default=3000, help="jobs in the burst")
    parser.add_argument("--rounds", type=int, default=3, help="bursts for each router; the median counts")
    parser.add_argument("--holding", type=int, nargs="*", default=[10000, 30000], help="queue sizes, rising")
    arguments = parser.parse_args()
    load = os.getloadavg()[0]
    reference, shunter = measure(arguments)
    print("| Measure | HTCondor's router | Shunter | Ratio |\n|---|--:|--:|--:|")
    for name in reference:
        theirs, ours = statistics.median(reference[name]), statistics.median(shunter[name])
        print(f"| {name} | {theirs:.1f} | {ours:.1f} | {f'{theirs / ours:.1f}' if ours else '-'} |")
    print(f"\n{os.cpu_count()} cores; load {load:.1f} before the run and {os.getloadavg()[0]:.1f} after it.")


if __name__ == "__main__":
    main()
