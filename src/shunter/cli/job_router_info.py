"""Route job ads as condor_job_router_info does: with its flags, its limits and its TOOL settings.

The configuration comes from CONDOR_CONFIG.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TextIO

from shunter import __version__
from shunter.classad.ad import Ad
from shunter.classad.files import AdWriter, read_ads
from shunter.cli.flags import Flag, Flags
from shunter.cli.options import report
from shunter.cli.terminal import printable, with_progress
from shunter.config.loader import htcondor_root, load_installed
from shunter.jobs import forget_routing
from shunter.routing.derive import string_attribute
from shunter.routing.loading import router_from
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.transform.statements import Transform

EXAMPLE = "shunter job-router-info -match-jobs -ignore-prior-routing -jobads jobs.ads -route-jobs -"
FLAGS = [
    Flag("version", 1, "print the version"),
    Flag("debug", 1, "accepted; it adds nothing"),
    Flag("diagnostic", 4, "say which route each job matches"),
    Flag("config", 2, "print the transforms and routes"),
    Flag("match-jobs", 2, "match the jobs to routes"),
    Flag("route-jobs", 5, "also write the routed ads; - is stdout and -2 stderr", "FILE"),
    Flag("log-steps", 2, "print each statement as it runs"),
    Flag("ignore-prior-routing", 2, "treat each job as idle and never routed"),
    Flag("jobads", 1, "read job ads from this file; - is stdin", "FILE"),
]


def run(flags: Flags) -> int:
    if flags.last("version"):
        print(f"shunter {__version__}")
        return 0
    router = router_from(load_installed("TOOL", htcondor_root()))
    report(*router.findings)
    if not router.table.is_enabled:
        print("JobRouter is disabled.", file=sys.stderr)
    if flags.last("config"):
        _print_table(router)
    output = flags.last("route-jobs")
    if not (output or flags.last("match-jobs")):
        return 0
    print("\nMatching jobs against routes to find candidate jobs.")
    unreadable: list[object] = []
    jobs = dict(_read(flags.arguments("jobads"), bool(flags.last("ignore-prior-routing")), unreadable))
    if not jobs:
        print("There are no jobs to match")
        return 2 if unreadable else 0
    chosen = _choose(router, jobs, verbose=bool(flags.last("diagnostic") or flags.last("log-steps")))
    if output:
        with ExitStack() as stack:
            stream = {"-": sys.stdout, "-2": sys.stderr}.get(output.argument) or stack.enter_context(
                open(output.argument, "w", encoding="utf-8", errors="surrogateescape")
            )
            _submit(router, jobs, chosen, stream, bool(flags.last("log-steps")))
    return 2 if unreadable else 0


def _read(paths: list[str], as_new: bool, unreadable: list[object]) -> Iterator[tuple[str, Ad]]:
    for path in paths:
        for ad, _, _, error in with_progress(read_ads(path)):
            if ad is None:
                assert error
                unreadable.append(error)
                report(error.finding())
            elif (cluster := ad.text("ClusterId")) and (proc := ad.text("ProcId")):
                if as_new:
                    forget_routing(ad)
                yield f"{cluster}.{proc}", ad
            else:
                print(
                    "Skipping ad because it doesn't have a ClusterId and/or ProcId attribute", file=sys.stderr
                )


def _choose(router: Router, jobs: dict[str, Ad], verbose: bool) -> dict[str, Route]:
    """Every job that is chosen counts as idle on its route."""
    chosen: dict[str, Route] = {}
    load = dict.fromkeys(router.routes, 0)
    most = router.config.integer("JOB_ROUTER_MAX_JOBS", -1)
    for key, job in jobs.items():
        if 0 <= most <= len(chosen):
            break
        reason = router.why_ineligible(job)
        route = (
            None if reason else router.choose(r for r in router.matches(job) if r.has_room(load[r], load[r]))
        )
        if route:
            load[route] += 1
            chosen[key] = route
        if verbose:
            found = (
                f"Route Matches: {route.name}"
                if route
                else f"Not routed: {reason or 'no open route matches'}"
            )
            print(f"Checking Job src={printable(key)} against all routes\n\t{found}")
    if verbose:
        print(f"{len(chosen)} candidate jobs found")
    return chosen


def _submit(router: Router, jobs: dict[str, Ad], chosen: dict[str, Route], stream: TextIO, log: bool) -> None:
    from shunter.transform.trace import Trace

    second = router.config.get("JOB_ROUTER_SCHEDD2_NAME")
    destination = f"schedd {second}" if second else "local schedd"
    context = router.context
    writer = AdWriter(stream, by_spelling=True)
    for key in with_progress(sorted(chosen)):
        job, route, trace = jobs.pop(key), chosen[key], Trace() if log else None
        job.set("Managed", "External")
        job.set("ManagedManager", router.name)
        outcome = router.send(job, route, trace)
        if trace:
            from shunter.cli.steps import print_steps

            print_steps(trace, sys.stdout)
        for span, message in outcome.skipped:
            print(printable(f"ERROR: {span}: {message}"), file=sys.stderr)
        if outcome.ad is None:
            print(printable(f"job {key} is not routed: {outcome.reason}"), file=sys.stderr)
        elif not route.edits_in_place(job, context):
            user = "@".join([string_attribute(job, name, context) or "" for name in ("Owner", "NTDomain")])
            sandboxed = " (sandboxed)" if route.is_sandboxed(job, context) else ""
            sys.stdout.write(f"submit_job as {printable(user)} to {destination}{sandboxed}:\n")
            writer.write(outcome.ad)


def _print_table(router: Router) -> None:
    print("\n")
    for stage, transforms in (("Pre", router.table.pre), ("Post", router.table.post)):
        for transform in transforms:
            print(f"{stage}-Route Transform : {transform.name}\n{_listing(transform)}\n")
    for number, route in enumerate(router.table.order, 1):
        facts = {
            "Name": f'"{route.name}"',
            "Source": route.name,
            "Universe": route.universe,
            "MaxJobs": route.max_jobs,
            "MaxIdleJobs": route.max_idle_jobs,
            "GridResource": route.grid_resource,
            "Requirements": route.requirements.source.text if route.requirements else "",
        }
        print(f"Route {number}", *(f"{name:<13}: {value}" for name, value in facts.items()), sep="\n")
        print(_listing(route.transform), end="\n\n")


def _listing(transform: Transform) -> str:
    return "\n".join(f"\t{line}" for line in [f"NAME {transform.name}", *transform.source.text.split("\n")])
