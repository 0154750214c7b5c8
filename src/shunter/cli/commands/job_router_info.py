"""Route job ads as condor_job_router_info does: with its flags, its limits and its TOOL settings.

The configuration comes from CONDOR_CONFIG.
"""

import sys
from contextlib import ExitStack

from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import string_attribute
from shunter.classad.formats.files import ad_printer, read_ads
from shunter.classad.formats.stream import Entry
from shunter.cli.flags import Flag, Flags
from shunter.cli.outputs import open_output
from shunter.cli.render.findings import report
from shunter.cli.render.terminal import buffer_stdout, printable, with_progress
from shunter.cli.render.trace_log import print_steps
from shunter.cli.sorting import SortedTexts, sorted_texts
from shunter.config.loader import htcondor_root, load_installed
from shunter.jobs import forget_routing
from shunter.routing.loading import router_from
from shunter.routing.route import Route
from shunter.routing.router import Router, job_id
from shunter.transform.statements import Transform
from shunter.transform.trace import Trace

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
    """Run the command, and return its exit status."""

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
    buffer_stdout()
    with ExitStack() as stack:
        simulation = _Simulation(router, flags, stack.enter_context(sorted_texts()))
        for path in flags.arguments("jobads"):
            for entry in with_progress(read_ads(path)):
                simulation.take(entry)
        if not simulation.jobs:
            print("There are no jobs to match")
        elif output:
            stream = {"-": sys.stdout, "-2": sys.stderr}.get(output.argument) or stack.enter_context(
                open_output(output.argument, [*flags.arguments("jobads"), *router.config.files])
            )
            for text in simulation.submitted:
                announcement, _, ad = text.partition("\n")
                sys.stdout.write(f"{announcement}\n")
                stream.write(ad)
    return 2 if simulation.unreadable else 0


class _Simulation:
    """One pass of the router over a queue. Every job that gets a route counts as idle on it."""

    def __init__(self, router: Router, flags: Flags, submitted: SortedTexts) -> None:
        self.jobs = self.unreadable = 0
        # By job id: the line for stdout, then the routed ad.
        self.submitted = submitted
        self._router = router
        self._as_new = bool(flags.last("ignore-prior-routing"))
        self._submits = bool(flags.last("route-jobs"))
        self._logs_steps = bool(flags.last("log-steps"))
        self._is_verbose = self._logs_steps or bool(flags.last("diagnostic"))
        self._load = dict.fromkeys(router.routes, 0)
        self._never_open = frozenset(route for route in router.routes if not route.has_room(0, 0))
        self._room = router.config.integer("JOB_ROUTER_MAX_JOBS", -1)
        second = router.config.get("JOB_ROUTER_SCHEDD2_NAME")
        self._destination = f"schedd {second}" if second else "local schedd"
        self._printed = ad_printer(by_spelling=True)

    def take(self, entry: Entry) -> None:
        job = entry.ad
        if job is None:
            assert entry.error
            self.unreadable += 1
            report(entry.error.finding())
        elif "clusterid" not in job or "procid" not in job:
            print("Skipping ad because it doesn't have a ClusterId and/or ProcId attribute", file=sys.stderr)
        else:
            self.jobs += 1
            if self._as_new:
                forget_routing(job)
            if (route := self._choose(job)) and self._submits:
                self._submit(job, route)

    def _choose(self, job: Ad) -> Route | None:
        router = self._router
        reason: object = router.why_ineligible(job) if self._room else "the router is at JOB_ROUTER_MAX_JOBS"
        first, reason = (None, reason) if reason else router.screen(job, self._never_open)
        route = None if reason else first
        if route and (router.table.round_robin or not self._has_room(route)):
            route = router.choose(filter(self._has_room, router.conditions_met(job)))
        if route:
            self._load[route] += 1
            self._room -= 1
        if self._is_verbose:
            found = (
                f"Route Matches: {route.name}"
                if route
                else f"Not routed: {reason or 'no open route matches'}"
            )
            print(f"Checking Job src={printable(job_id(job))} against all routes\n\t{found}")
        return route

    def _has_room(self, route: Route) -> bool:
        return route.has_room(self._load[route], self._load[route])

    def _submit(self, job: Ad, route: Route) -> None:
        router, context = self._router, self._router.context
        job.set("Managed", "External")
        job.set("ManagedManager", router.name)
        if hook := router.hooks.of(job).translate:
            note = f"like HTCondor's tool, this does not run {hook.name}, so the router's ad will differ"
            print(printable(f"job {job_id(job)}: {note}"), file=sys.stderr)
        outcome = router.send(job, route, trace := Trace() if self._logs_steps else None, translated=job)
        if trace:
            print_steps(trace, sys.stdout)
        for span, message in outcome.skipped:
            print(printable(f"ERROR: {span}: {message}"), file=sys.stderr)
        if outcome.ad is None:
            print(printable(f"job {job_id(job)} is not routed: {outcome.reason}"), file=sys.stderr)
        elif not route.edits_in_place(job, context):
            owner = string_attribute(job, "Owner", context)
            domain = "ntdomain" in job and string_attribute(job, "NTDomain", context)
            sandboxed = " (sandboxed)" if route.is_sandboxed(job, context) else ""
            announcement = printable(
                f"submit_job as {owner}@{domain or ''} to {self._destination}{sandboxed}:"
            )
            self.submitted[job_id(job)] = f"{announcement}\n{self._printed(outcome.ad)}"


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
