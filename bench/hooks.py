"""A burst of jobs through a trivial translate hook, under both routers. It is part of `make bench-live`."""

import argparse
import statistics
import time

from bench.live import LINK, ROUTERS, SETTINGS, LogTail, copies_as_submitted, submit
from tests.live.bed.pools import Ce, user_folder
from tests.live.sites import audit

HOOK = "#!/bin/sh\nsed 1,2d\necho 'Translated = true'\n"


def route_burst(router, count, folder, settings):
    """The seconds from the router's start until every job is linked, and the copies."""
    with Ce(settings, router=None) as ce:
        ids, tail = submit(ce, count, folder=folder), LogTail(ce)
        ce.switch_router(router)
        start = time.monotonic()
        seconds = tail.wait_for(LINK, count, pause=0.02) - start
        assert not audit(ce, ids)
        return seconds, copies_as_submitted(ce)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--burst", type=int, default=1000, help="jobs in a burst")
    parser.add_argument("--rounds", type=int, default=1, help="bursts for each router; the median counts")
    arguments = parser.parse_args()
    (hook := user_folder("root") / "translate").write_text(HOOK)
    hook.chmod(0o755)
    settings = f"{SETTINGS}JOB_ROUTER_HOOK_KEYWORD = K\nK_HOOK_TRANSLATE_JOB = {hook}\n"
    folder, times, first_copies = user_folder(), {router: [] for router in ROUTERS}, None
    for _ in range(arguments.rounds):
        for router in ROUTERS:
            seconds, copies = route_burst(router, arguments.burst, folder, settings)
            first_copies = first_copies or copies
            assert copies == first_copies and all(ad["translated"] == "true" for ad in copies.values())
            times[router].append(seconds)
    name = f"Route {arguments.burst:,} through a translate hook (s)"
    theirs, ours = map(statistics.median, times.values())
    print("| Measure | HTCondor's router | Shunter | Ratio |\n|---|--:|--:|--:|")
    print(f"| {name} | {theirs:.1f} | {ours:.1f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
