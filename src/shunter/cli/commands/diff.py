"""Replay jobs through two configurations, and show what changes: routes, attributes, policy, limits.

A configuration that `route` refuses is replayed as HTCondor would run it.
The old one may be in the old syntax.

Exit status: 0 if nothing differs, 1 if something does, 2 if a configuration or a job is unusable.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from shunter.classad.formats.stream import Source
from shunter.cli.options import (
    add_comparison_options,
    add_jobs_argument,
    add_processes_option,
    add_reading_options,
    add_router_option,
    compared_routers,
    job_reader,
    split_jobs,
)
from shunter.cli.outputs import refuse_to_overwrite
from shunter.cli.render.diff_text import comparison_lines
from shunter.cli.render.findings import report
from shunter.cli.render.layout import print_json
from shunter.cli.render.terminal import painter, with_progress
from shunter.diagnostics import Finding, ShunterError, note, warning
from shunter.diff.comparison import Observation, Replay
from shunter.diff.differences import Comparison
from shunter.diff.submission import JobPair, read_twice, submit_settings
from shunter.explanation.notes import ignored_policy
from shunter.jobs import JobReader, holds_ads
from shunter.parallel import JobPool, Result, is_order_dependent
from shunter.policy.rules import JobPolicy
from shunter.routing.router import Router
from shunter.routing.table import defines_routes
from shunter.submit.schedd import ScheddRules
from shunter.text import counted

EXAMPLE = "condor_ce_history -l | shunter diff --old config.d --new proposed.d -"


_REFUSED = "`serve` refuses the {} configuration; it is replayed as in HTCondor"


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add_comparison_options(parser, required=True)
    add_reading_options(parser)
    add_router_option(parser)
    add_processes_option(parser)
    add_jobs_argument(parser)

    add("--all", action="store_true", help="list every group of jobs, however small")
    add("--html", metavar="FILE", help="also write the report as one page, with a flow diagram")
    add("--format", choices=("text", "json"), default="text")


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    old, new, departures = compared_routers(arguments)
    if arguments.html:
        refuse_to_overwrite(arguments.html, [*arguments.jobs, *old.config.files, *new.config.files])
    # Two access points' configurations differ only in their schedds, and lack no routes.
    has_routes = defines_routes(old.config) or defines_routes(new.config)
    findings = {
        side: [each for each in router.findings if has_routes or each.rule != "no-routes"]
        for side, router in (("old", old), ("new", new))
    }
    faults = {side: [each for each in found if each.severity == "error"] for side, found in findings.items()}
    refusals = [note(_REFUSED.format(side)) for side, errors in faults.items() if errors]
    report(*dict.fromkeys(findings["old"] + findings["new"]), *refusals, *_schedd_faults(new))
    ignored = arguments.ignore
    replay = Replay(old, new, ignored)
    for observation, from_worker in with_progress(_observations(arguments, replay, old, new)):
        if observation.error:
            report(observation.error)
        replay.count(observation, from_worker)
    comparison = replay.result()._replace(conversion=departures)
    if arguments.format == "json":
        print_json(_as_data(comparison) | {"errors": faults})
    else:
        print(*comparison_lines(comparison, painter(sys.stdout), arguments.all), sep="\n")
    sys.stdout.flush()
    if comparison.is_all_ineligible:
        report(_no_eligible_job(comparison))
    if arguments.html:
        from shunter.cli.render.diff_page import write_page

        write_page(arguments.html, comparison, {"old": arguments.old, "new": arguments.new}, faults, ignored)
    if not comparison.jobs and not comparison.unreadable:
        # Else a failed condor_ce_history in a pipe would pass for a harmless change.
        help = "a completed pilot stays in the queue until its output is fetched: add `condor_ce_q -l`"
        raise ShunterError("the input has no job to replay", help=help)
    return 2 if comparison.unreadable else 1 if comparison.changed or comparison.settings else 0


def _no_eligible_job(comparison: Comparison) -> Finding:
    message = "no job is eligible on either side, so this says nothing about the routes"
    reasons = tuple(f"{counted(jobs, 'job')}: {reason}" for reason, jobs in comparison.ineligible.items())
    help = "replay jobs that this router takes; `shunter explain` shows why it passes one over"
    return warning("", message, None, help, notes=reasons)


def _schedd_faults(router: Router) -> Iterator[Finding]:
    """What the schedd would ignore in this configuration, which a replay shows only by its absence."""
    rules = ScheddRules(router.config)
    yield from (each._replace(severity="warning") for each in rules.findings if each.severity == "error")
    for span, message in ignored_policy(JobPolicy(rules.config)):
        yield Finding("", "warning", message, span)


def _observations(
    arguments: Namespace, replay: Replay, old: Router, new: Router
) -> Iterator[Result[Observation]]:
    files, reader = job_reader(arguments, old)
    additions = split_jobs(arguments.jobs, arguments)[1]
    second = JobReader(new, arguments=additions) if submit_settings(old.config, new.config) else None
    processes = 1 if is_order_dependent(old, new) else arguments.processes
    with JobPool(lambda job: replay.observe(JobPair(job, job)), reader, processes) as pool:
        for source in map(Source.open, files):
            if second is None or holds_ads(source):
                yield from pool.map([source])
            else:
                yield from ((replay.observe(pair), None) for pair in read_twice(source, reader, second))


def _as_data(comparison: Comparison) -> dict[str, object]:
    moves = [{"old": flow.old, "new": flow.new, "count": flow.jobs} for flow in comparison.moves]
    return {"jobs": comparison.jobs, "changed": comparison.changed, "moves": moves} | comparison._asdict()
