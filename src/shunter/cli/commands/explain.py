"""Say why each job takes its route, who wrote each attribute, and what Slurm and policy make of it.

A configuration that `route` refuses is shown as HTCondor would run it.

Exit status: 0 if every job was routed, 1 if one was not or the configuration has errors, 2 for bad input.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import chain

from shunter.classad.ad import Ad
from shunter.classad.formats.stream import Source
from shunter.cli.expressions import attribute_setting
from shunter.cli.options import (
    add_config_options,
    add_router_option,
    add_submit_options,
    configured_router,
    job_reader,
)
from shunter.cli.render.explain_text import ExplanationText
from shunter.cli.render.findings import report
from shunter.cli.render.layout import print_json_list
from shunter.cli.render.terminal import painter, printable, with_progress
from shunter.diagnostics import ShunterError, note
from shunter.explanation.job import Explainer, Explanation
from shunter.jobs import BARE_JOB, Job
from shunter.routing.router import Router
from shunter.text import counted, skipped_as_copies

EXAMPLE = "shunter explain -c site.conf jobs.ads --job 12.0 --attr RequestMemory"

_BROKEN = note("`route` and `serve` refuse this configuration; what follows is what HTCondor would do")


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_config_options(parser)
    add_router_option(parser)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOBS", help="a file of job ads, a submit file, or -")
    add_submit_options(parser)
    help = "give each job this attribute; with no JOBS, explain a job made of these"
    add("--set", action="append", default=[], type=attribute_setting, metavar="NAME=VALUE", help=help)
    add("--job", action="append", default=[], metavar="ID", help="only this job (12.0) or cluster (12)")
    add("--attr", action="append", default=[], metavar="NAME", help="every write to this attribute")
    add("--as-queued", action="store_true", help="take jobs as they are, held or routed, not as new arrivals")
    add("--all", action="store_true", help="fold and shorten nothing")
    add("--format", choices=("text", "json"), default="text")


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    if not arguments.jobs and not arguments.set:
        raise ShunterError(
            "no job was given", help="name a file of jobs, or describe one: `--set Owner=cms001`"
        )
    router = configured_router(arguments)
    is_broken = bool(router.errors)
    report(*router.findings, *[_BROKEN] * is_broken)
    selection = _Selection(router, arguments.job)
    explained = selection.explained(with_progress(_jobs(arguments, router)))
    if arguments.format == "json":
        print_json_list(_as_data(job, explanation, arguments.attr) for job, explanation in explained)
    else:
        _print_text(explained, arguments)
    sys.stdout.flush()
    return max(selection.close(), int(is_broken))


def _jobs(arguments: Namespace, router: Router) -> Iterator[Job]:
    """The jobs in the files, or else a bare one, with the attributes of `--set`."""
    given = Ad(dict(arguments.set))
    files, reader = job_reader(arguments, router, as_arrivals=not arguments.as_queued, keep_queued=True)
    reader.overrides = given
    bare = Source("--set", iter([str(BARE_JOB | given.only(("clusterid", "procid")))]))
    for job in chain.from_iterable(map(reader.read, files)) if files else reader.read(bare):
        if job.admission and job.admission.rejection:
            job = job._replace(ad=job.admission.ad, error=None)
        elif job.ad is not None and not files and reader.rules:
            # A job that is made of `--set` alone has not been through the schedd yet.
            admission = reader.rules.admit(job.ad | given)
            job = job._replace(ad=admission.ad.copy(), queued=admission.ad, admission=admission)
        elif job.ad is not None and job.queued is not None and not job.admission:
            job = job._replace(ad=job.ad | given, queued=job.queued | given)
        yield job


class _Selection:
    """Explains the jobs that `--job` asks for, and keeps count of the others for the exit status."""

    def __init__(self, router: Router, ids: list[str]) -> None:
        self._router = router
        self._explainer = Explainer(router)
        self._ids = set(ids)
        self._missing = dict.fromkeys(ids)
        self._status = self._explained = self._copies = 0
        self._last_skip = ""

    def explained(self, jobs: Iterator[Job]) -> Iterator[tuple[Job, Explanation]]:
        for job in jobs:
            if job.error:
                report(job.error.finding())
                self._status = 2
            elif not self._is_wanted(job):
                if job.ad is not None and not job.rejection and self._router.table.round_robin:
                    # It takes a turn.
                    self._router.route(job.ad)
            elif job.ad is None:
                self._copies += 1
                self._last_skip = printable(f"job {job.label} is skipped: {job.skipped}")
                if self._ids:
                    print(self._last_skip, file=sys.stderr)
            else:
                explanation = self._explainer.explain(job.ad, job.queued, job.admission)
                self._explained += 1
                self._status = max(self._status, int(explanation.route is None))
                yield job, explanation

    def _is_wanted(self, job: Job) -> bool:
        found = self._ids & {job.label, job.label.partition(".")[0]}
        for name in found:
            self._missing.pop(name, None)
        return bool(found) or not self._ids

    def close(self) -> int:
        if self._copies and not self._ids:
            total = f"{counted(self._copies, 'job')} {skipped_as_copies(self._copies)}"
            print(self._last_skip if self._copies == 1 else total, file=sys.stderr)
        if self._missing:
            help = "an id is ClusterId.ProcId, such as `12.0`, or a ClusterId alone"
            raise ShunterError(f"the input has no job {', '.join(self._missing)}", help=help)
        if not self._explained and not self._status:
            help = "give the source job instead, whose id is the copy's RoutedFromJobId" * bool(self._copies)
            raise ShunterError("the input has no job to explain", help=help)
        return self._status


def _print_text(explained: Iterator[tuple[Job, Explanation]], arguments: Namespace) -> None:
    paint = painter(sys.stdout)
    for count, (job, explanation) in enumerate(explained):
        text = ExplanationText(explanation, paint, arguments.all)
        lines = [""] * bool(count) + [text.headline(f"job {job.label} ({job.file}:{job.line})")]
        if arguments.attr and explanation.outcome.route:
            lines += (line for name in arguments.attr for line in text.story(explanation.story(name)))
            lines += text.problems()
        else:
            lines += text.overview()
        print("\n".join(lines))


def _as_data(job: Job, explanation: Explanation, attributes: list[str]) -> dict[str, object]:
    outcome, request = explanation.outcome, explanation.slurm
    directives = request.all_directives if request else ()
    return {
        "job": job.label,
        "file": job.file,
        "line": job.line,
        "route": explanation.route,
        "reason": outcome.reason or None,
        "submission": explanation.submission,
        "rejection": explanation.rejection,
        "obstacles": explanation.obstacles,
        "attempts": explanation.attempts,
        "changes": explanation.changes,
        "skipped": list(outcome.skipped),
        "notes": explanation.notes,
        "hold_reason": explanation.hold_reason,
        "policy": explanation.policy,
        "failure": outcome.error and outcome.error.finding(outcome.error.rule),
        "slurm": request
        and {
            "directives": [{"line": str(each), "attributes": each.attributes} for each in directives],
            "losses": request.losses,
            "variables": request.variables,
        },
    } | ({"attributes": [explanation.story(name) for name in attributes]} if attributes else {})
