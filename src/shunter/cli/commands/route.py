"""Print the routed ads, in input order. Each job that is not routed gets a reason on stderr.

Exit status: 0 if every job was routed, 1 if one was not, 2 if the configuration or a job is unusable.
"""

import sys
from argparse import ArgumentParser, Namespace

from shunter.classad.formats.files import FORMATS, AdWriter
from shunter.cli.options import (
    SkippedStatements,
    add_config_options,
    add_jobs_argument,
    add_router_option,
    configured_router,
    given_jobs,
    report,
)
from shunter.cli.render.terminal import buffer_stdout, printable
from shunter.jobs import Job
from shunter.routing.router import Outcome
from shunter.text import counted

EXAMPLE = "shunter route -c site.conf jobs.ads"


def configure(parser: ArgumentParser) -> None:
    add_config_options(parser)
    add_router_option(parser)
    add_jobs_argument(parser)
    parser.add_argument("--format", choices=FORMATS, default="long", help="how to print ads (default: long)")


def run(arguments: Namespace) -> int:
    router = configured_router(arguments).refuse_if_broken()
    report(*router.findings)
    account, skipped = _Account(), SkippedStatements()
    buffer_stdout()
    with AdWriter(sys.stdout, arguments.format) as writer:
        for job in given_jobs(arguments.jobs, router.name):
            if job.ad is None:
                account.not_tried(job)
                continue
            outcome = router.route(job.ad)
            if outcome.skipped:
                skipped.report(outcome.skipped, f"job {job.label}")
            if outcome.ad is None:
                account.not_routed(job, outcome)
            else:
                writer.write(outcome.ad)
                account.routed += 1
    sys.stdout.flush()
    return account.close()


class _Account:
    """What became of every job."""

    def __init__(self) -> None:
        self.routed = self._unrouted = self._unreadable = self._copies = 0

    def not_tried(self, job: Job) -> None:
        if job.error:
            self._unreadable += 1
            report(job.error.finding())
        else:
            self._copies += 1

    def not_routed(self, job: Job, outcome: Outcome) -> None:
        self._unrouted += 1
        route = f"route {outcome.route.name}: " if outcome.route else ""
        place = f"{job.file}:{job.line}"
        sys.stderr.write(printable(f"{place}: job {job.label} is not routed: {route}{outcome.reason}") + "\n")

    def close(self) -> int:
        others = [
            (self._unrouted, "not routed"),
            (self._unreadable, "unreadable"),
            (self._copies, "skipped as routed copies"),
        ]
        total = self.routed + sum(number for number, _ in others)
        if total != self.routed or not total:
            parts = [f"{self.routed:,} routed", *(f"{number:,} {fate}" for number, fate in others if number)]
            print(f"{counted(total, 'job')}: {', '.join(parts)}", file=sys.stderr)
        return 2 if self._unreadable else 1 if self._unrouted else 0
