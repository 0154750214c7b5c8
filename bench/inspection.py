"""Time `shunter status` and `shunter why` on a large CE, under both routers. Run it in the test bed."""

import argparse
import compileall
import json
import statistics
import time

import shunter
from bench.live import ROUTERS, SETTINGS, fill, milliseconds_to_link
from tests.live.bed.pools import Ce, wait_for
from tests.live.sites import PARK, SLEEPER, routes

WAITING = 500
# The first route fills up to a stock CE's limit, and the jobs that wait match no other.
SITE = routes(Full=f"MaxJobs = 10000\n{PARK}", Parked=f"REQUIREMENTS Waits isnt true\n{PARK}")


def seconds(ce, command, rounds):
    """The median time of a command that an ordinary user runs, and its output."""
    times = []
    for _ in range(rounds):
        start = time.monotonic()
        result = ce.run(*command, user="bob", check=False)
        times.append(time.monotonic() - start)
        assert result.returncode < 2, result.stderr
    return statistics.median(times), result.stdout


def measure(ce, jobs, waiting, rounds):
    """Each command's time. Its answer is checked too."""
    place = f"number {WAITING} of {WAITING}" if ce.router == "shunter" else f"one of {WAITING} jobs"
    commands = {
        "condor_q -totals": (["condor_q", "-allusers", "-totals"], "Total for query"),
        "status": (["shunter", "status"], f"Waiting for a route: {WAITING} jobs"),
        "status --by Owner": (["shunter", "status", "--by", "Owner"], "pilot"),
        "why, a routed job": (["shunter", "why", "1.0"], "is idle in the pool"),
        "why, a job at a limit": (["shunter", "why", waiting[-1]], place),
    }
    status = json.loads(ce.run("shunter", "status", "--format", "json", check=False).stdout)
    assert sum(route["jobs"]["idle"] for route in status["routes"]) >= jobs
    for name, (command, expected) in commands.items():
        taken, output = seconds(ce, command, rounds)
        assert expected in output, output
        yield name, taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--jobs", type=int, default=30_000, help="routed jobs; a multiple of 50, above 10,000"
    )
    parser.add_argument("--rounds", type=int, default=3, help="runs of each command; the median counts")
    arguments = parser.parse_args()
    # As after an installation: the user who runs the commands cannot write these files.
    compileall.compile_dir(shunter.__path__[0], quiet=1)
    figures = {}
    # A site's stock router polls every ten seconds.
    with Ce(f"{SETTINGS}{SITE}JOB_ROUTER_POLLING_PERIOD = 10\n", router=None) as ce:
        fill(ce, arguments.jobs)
        waiting = ce.submit(f"{SLEEPER}+Waits = true\nqueue {WAITING}\n")
        for router in ROUTERS:
            ce.switch_router(router)
            milliseconds_to_link(ce)
            wait_for(lambda: ce.ads("condor_status", "-any", "-const", 'MyType == "Job_Router"'), "its ad")
            figures[router] = dict(measure(ce, arguments.jobs, waiting, arguments.rounds))
            ce.switch_router(None, by_force=True)
    print(f"| Seconds, with {arguments.jobs:,} routed jobs | Under HTCondor's router | Under Shunter |")
    print("|---|--:|--:|")
    for name in figures["shunter"]:
        print(f"| `{name}` | {figures['reference'][name]:.2f} | {figures['shunter'][name]:.2f} |")


if __name__ == "__main__":
    main()
