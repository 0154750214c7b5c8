"""Kill the daemon, its children and the schedds amid a mixed load, and audit the queues: `make soak`.

A CE with Slurm and a CE with a second schedd each get half of the kills. They come in rounds. After each
round the daemon is left to finish, the jobs are audited with nothing but condor_q and condor_history, and the
queues are emptied. The last rounds spare the daemon itself, to see if its memory or descriptors grow.
"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from tests.live.bed.observer import Observer
from tests.live.bed.pools import COMPLETED, HELD, REMOVED, BatchPool, Ce, family, kill, user_folder, wait_for
from tests.live.sites import CONDOR, PARK, SLEEPER, SLURM, TRANSFER
from tests.reference.tools import NO_LIMITS

ROUND = 25
SPARED_SHARE = 0.3
# Bounded caches fill for a while, and the allocator seldom gives memory back.
MOST_GROWTH_MB = 20
PARKED = f"{SLEEPER}+Park = true\n"
RUNNER = "executable = /bin/sleep\narguments = 1\nlog = log\noutput = out\n+Runs = true\n"
SANDBOXED = f"{TRANSFER}transfer_input_files = /etc/passwd\n+Sandboxed = true\n"
HOOKED = '+HookKeyword = "SOAK"\n'
HOOKS = {
    "TRANSLATE_JOB": "sed '1,/^------$/d;/^$/d'; echo 'Translated = true'",
    "JOB_FINALIZE": "cat >/dev/null; echo 'Finalized = true'",
    "JOB_CLEANUP": "cat >/dev/null",
}
ATTRIBUTES = [
    "JobStatus",
    "RoutedToJobId",
    "RoutedFromJobId",
    "NumJobStarts",
    "HookKeyword",
    "Translated",
    "Runs",
]


def settings(has_pool):
    folder = user_folder("condor")
    for name, script in HOOKS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return f"""{CONDOR if has_pool else SLURM}{NO_LIMITS}
{"".join(f"SOAK_HOOK_{name} = {folder}/{name}{os.linesep}" for name in HOOKS)}
# Once restarted, a schedd refuses its own shadows' updates to jobs from another domain.
UID_DOMAIN = bed.test
# A batch schedd that is killed as a job ends starts it again, and a stock CE would remove that job.
ENABLE_JOB_RETRIES = True
QUEUE_CLEAN_INTERVAL = 20
MAX_JOB_ROUTER_LOG = 0
JOB_ROUTER_ROUTE_NAMES = Sandboxed $(JOB_ROUTER_ROUTE_NAMES)
JOB_ROUTER_ROUTE_Sandboxed @=end
REQUIREMENTS Sandboxed
JobShouldBeSandboxed = true
# Kills make transfers fail, which must not throttle the route.
FailureRateThreshold = 1000
{"UNIVERSE VANILLA" if has_pool else PARK}
if defined MY.Park
  SET Requirements false
  SET JobPrio -1
endif
@end
"""


def faults_of(source, copies, fate):
    """What is wrong with a job at the end of a round. `fate` is `held`, `removed` or None."""
    live = [copy for copy in copies if copy["JobStatus"] != REMOVED]
    started = [copy for copy in copies if copy["JobStatus"] == COMPLETED or copy["NumJobStarts"]]
    if len(started) > 1:
        yield "run twice"
    if len(live) > (0 if fate else 1):
        yield "doubled"
    if source is None or (fate and source["JobStatus"] != (HELD if fate == "held" else REMOVED)):
        yield "lost"
    elif fate:
        return
    elif not live or live[0]["JobStatus"] == HELD or (source["Runs"] and source["JobStatus"] != COMPLETED):
        yield "lost"
    elif source["RoutedToJobId"] != live[0].id:
        yield "unlinked"
    elif source["HookKeyword"] and not live[0]["Translated"]:
        yield "not translated"


class Soak:
    """One CE, its daemon, and what has been done to its jobs in this round."""

    def __init__(self, ce, seed):
        self.ce, self.chance = ce, random.Random(seed)
        self.pools = list(dict.fromkeys([ce, ce.destination]))
        self.counts = Counter()
        self.fates, self.parked = {}, []
        self.observer = Observer(ce, ["RoutedToJobId"])
        self.daemon = None

    def start_daemon(self):
        with (self.ce.folder / "log/serve.out").open("a") as output:
            options = {"env": self.ce.environment, "stdout": output, "stderr": output}
            self.daemon = subprocess.Popen(["shunter", "serve"], **options)

    def submit(self, lines, count):
        ids = self.ce.submit(f"{lines}queue {count}", user=self.chance.choice(["alice", "bob"]))
        self.fates |= dict.fromkeys(ids)
        self.counts["jobs"] += count
        return ids

    def disturb(self):
        """Hold, release or remove some parked jobs, or have the daemon reload."""
        action = self.chance.choice(["hold", "release", "rm", "reload"])
        before, after = {"release": ("held", None), "rm": (None, "removed")}.get(action, (None, "held"))
        jobs = [job for job in self.parked if self.fates[job] == before]
        if action == "reload":
            self.daemon.send_signal(signal.SIGHUP)
        elif jobs := self.chance.sample(jobs, min(len(jobs), 8)):
            self.ce.run(f"condor_{action}", *jobs)
            self.fates |= dict.fromkeys(jobs, after)
        self.counts[action] += 1

    def kill_once(self, spare_daemon):
        """Give a daemon that is at work more to do, and kill something while it does it."""
        chance = self.chance
        self.observer.wait_until_linked(self.submit(PARKED, 1), pause=0.02)
        extras = chance.choice(["", SANDBOXED]) + chance.choice(["", HOOKED])
        runs = chance.random() < 0.4 and (len(self.pools) == 2 or SANDBOXED not in extras)
        self.submit((RUNNER if runs else PARKED) + extras, 2)
        self.disturb()
        self.parked += (burst := self.submit(PARKED + chance.choice(["", "log = log\n"]), 60))
        if chance.random() < 0.5:
            # However slow the machine, these kills come while the burst is being written.
            self.observer.wait_until_linked(burst, at_least=1, pause=0.002)
        else:
            time.sleep(chance.uniform(0, 0.1))
        assert self.daemon.poll() is None, "the daemon has exited"
        victims = ["its children"] * 3 + ["a schedd"] + ["the daemon", "the daemon and its children"] * 3
        victim = chance.choice(victims[:4] if spare_daemon else victims)
        processes, pool = family(self.daemon.pid), chance.choice(self.pools)
        schedd = pool.pid("condor_schedd")
        kill(
            {"a schedd": [schedd], "the daemon": processes[:1], "its children": processes[1:]}.get(
                victim, processes
            )
        )
        self.counts[f"kills of {victim}"] += 1
        self.counts["kills with a burst unfinished"] += self.observer.count_linked(burst) < len(burst)
        if victim == "a schedd":
            wait_for(lambda: pool.pid("condor_schedd") not in (None, schedd), "the schedd to restart")
            pool.wait_until_ready()
        elif victim != "its children":
            self.daemon.wait()
            self.start_daemon()

    def audit(self):
        sources = self.ce.ever("RoutedBy is undefined", ATTRIBUTES)
        copies, faults = defaultdict(list), defaultdict(list)
        for copy in self.ce.destination.ever("RoutedBy isnt undefined", ATTRIBUTES).values():
            copies[copy["RoutedFromJobId"]].append(copy)
        for job, fate in self.fates.items():
            for fault in faults_of(sources.get(job), copies[job], fate):
                faults[fault].append(job)
        return faults

    def end_round(self):
        """Audit once the jobs have had time to settle, then empty the queues."""
        deadline = time.monotonic() + 400
        while (faults := self.audit()) and time.monotonic() < deadline:
            time.sleep(3)
        assert not faults, f"{self.ce.folder}: {dict(faults)}"
        self.ce.run("condor_rm", "-constraint", "RoutedBy is undefined")
        wait_for(
            lambda: not any(pool.queue(attributes=["Owner"]) for pool in self.pools), "empty queues", 400, 1
        )
        for pool in self.pools:
            (pool.folder / "spool/history").unlink()
            # The schedd keeps the file open until it is told to reconfigure.
            os.kill(pool.pid("condor_schedd"), signal.SIGHUP)
        self.fates, self.parked = {}, []

    def footprint(self):
        """The daemon's resident megabytes, and its descriptors other than those to its children."""
        process = Path(f"/proc/{self.daemon.pid}")
        size = int(re.search(r"VmRSS:\s+(\d+)", (process / "status").read_text())[1]) / 1024
        return round(size), len(list((process / "fd").iterdir())) - len(family(self.daemon.pid)[1:])

    def run(self, kills):
        """Returns the daemon's footprint after each of the rounds that spare it."""
        rounds, footprints = -(-kills // ROUND), []
        self.start_daemon()
        try:
            for number in range(rounds):
                spare_daemon = number >= (1 - SPARED_SHARE) * rounds
                for _ in range(min(ROUND, kills - number * ROUND)):
                    self.kill_once(spare_daemon)
                self.end_round()
                footprints += [self.footprint()] * spare_daemon
                print(f"{len(self.pools)} schedds: round {number + 1} of {rounds} is sound", file=sys.stderr)
        finally:
            kill(family(self.daemon.pid))
        assert "internal error" not in self.ce.log("JobRouterLog")
        assert "Traceback" not in self.ce.log("serve.out")
        return footprints


def soak(has_pool, kills, seed):
    with ExitStack() as stack:
        batch = stack.enter_context(BatchPool("QUEUE_CLEAN_INTERVAL = 30\n")) if has_pool else None
        test = Soak(stack.enter_context(Ce(settings(has_pool), router=None, batch=batch)), seed)
        footprints = test.run(kills)
    counts = "".join(f"  {name}: {count}\n" for name, count in sorted(test.counts.items()))
    print(f"{'Two schedds' if has_pool else 'One schedd'}: none lost, doubled, unlinked or run twice")
    print(f"{counts}  megabytes and descriptors of one daemon, round by round: {footprints}")
    for size, descriptors in footprints[1:]:
        assert size <= footprints[0][0] + MOST_GROWTH_MB, "its memory grows"
        assert descriptors <= footprints[0][1] + 2, "it leaks descriptors"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(soak, n, arguments.kills // 2, 2 * arguments.seed + n) for n in (0, 1)]
        for run in as_completed(runs):
            if run.exception():
                traceback.print_exception(run.exception())
    sys.exit(any(run.exception() for run in runs))


if __name__ == "__main__":
    main()
