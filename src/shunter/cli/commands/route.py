"""Print the routed ads, in input order. Each job that is not routed gets a reason on stderr.

With --summary, print instead how many jobs and cores each route takes, and why the others are not routed.

Exit status: 0 if every job was routed, 1 if one was not or the summary shows an `error` value, 2 if the
configuration or a job is unusable.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from shunter.classad.ad import AdView
from shunter.classad.formats.files import FORMATS, AdWriter
from shunter.cli.options import (
    SkippedStatements,
    add_config_options,
    add_jobs_argument,
    add_processes_option,
    add_router_option,
    configured_router,
    job_reader,
)
from shunter.cli.render.findings import report
from shunter.cli.render.terminal import buffer_stdout, painter, printable, with_progress
from shunter.diagnostics import Finding, ShunterError
from shunter.jobs import Job
from shunter.parallel import JobPool, is_order_dependent
from shunter.routing.router import Outcome, Router
from shunter.text import counted, skipped_as_copies
from shunter.transform.run import Skipped

T = TypeVar("T")

EXAMPLE = "shunter route -c site.conf jobs.ads"


def configure(parser: ArgumentParser) -> None:
    """Add the command's options."""
    add_config_options(parser)
    add_router_option(parser)
    add_jobs_argument(parser)
    parser.add_argument("--format", choices=FORMATS, default="long", help="how to print ads (default: long)")
    parser.add_argument("--summary", action="store_true", help="count the jobs by route; as text, or as json")
    parser.add_argument("--by", metavar="EXPR", help="split the summary by an expression, such as Owner")
    add_processes_option(parser)


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    router = configured_router(arguments).refuse_if_broken()
    report(*router.findings)
    return (_summarize if arguments.summary or arguments.by else _print_ads)(router, arguments)


def _print_ads(router: Router, arguments: Namespace) -> int:
    tally = _Tally(router, arguments)
    buffer_stdout()
    with AdWriter(sys.stdout, arguments.format) as writer:

        def printed(job: Job, _: AdView, outcome: Outcome) -> str:
            if outcome.ad is not None:
                return writer.printed(outcome.ad)
            route = f"route {outcome.route.name}: " if outcome.route else ""
            return (
                printable(f"{job.file}:{job.line}: job {job.label} is not routed: {route}{outcome.reason}")
                + "\n"
            )

        for is_routed, text in tally.route_all(printed):
            (writer.write_printed if is_routed else sys.stderr.write)(text)
    sys.stdout.flush()
    if tally.jobs != tally.routed or not tally.jobs:
        print(tally, file=sys.stderr)
    return tally.status


def _summarize(router: Router, arguments: Namespace) -> int:
    from shunter.cli.expressions import compiled
    from shunter.cli.render.layout import print_json
    from shunter.cli.render.route_summary import summary_data, summary_lines
    from shunter.routing.summary import Summary, fate_of

    if arguments.format not in ("long", "json"):
        raise ShunterError(f"a summary cannot be printed as {arguments.format}", help="use `--format json`")
    by = compiled(arguments.by, old=False, subject="`--by` ") if arguments.by else None
    tally, summary = _Tally(router, arguments), Summary(router.routes)
    for _, fate in tally.route_all(lambda job, ad, outcome: fate_of(router, job.label, ad, outcome, by)):
        summary.add(fate)
    if arguments.format == "json":
        counts = {
            name: getattr(tally, name) for name in ("jobs", "routed", "unrouted", "unreadable", "skipped")
        }
        print_json(counts | summary_data(summary))
    else:
        print(tally, *summary_lines(summary, arguments.by, painter(sys.stdout)), sep="\n")
    return tally.status or int(bool(summary.errors))


class _Tally:
    """Routes the command's jobs, reports unreadable ones and skipped statements, and counts them all."""

    def __init__(self, router: Router, arguments: Namespace) -> None:
        self._router, self._arguments = router, arguments
        self.routed = self.unrouted = self.unreadable = self.skipped = 0

    def route_all(self, describe: Callable[[Job, AdView, Outcome], T]) -> Iterator[tuple[bool, T]]:
        """For each job that is tried, whether it is routed and its description, which a worker may make."""
        router, arguments, statements = self._router, self._arguments, SkippedStatements()

        def route(job: Job) -> tuple[bool, T, Iterable[Skipped], str] | Finding | None:
            if job.admission and job.rejection:
                outcome = Outcome(None, None, job.rejection)
                return False, describe(job, job.admission.ad, outcome), (), job.label
            if job.ad is None:
                return job.error.finding() if job.error else None
            outcome = router.route(job.ad)
            return outcome.ad is not None, describe(job, job.ad, outcome), outcome.skipped, job.label

        files, reader = job_reader(arguments, router)
        with JobPool(route, reader, 1 if is_order_dependent(router) else arguments.processes) as pool:
            for result, _ in with_progress(pool.map(files)):
                if result is None:
                    self.skipped += 1
                elif isinstance(result, Finding):
                    self.unreadable += 1
                    report(result)
                else:
                    is_routed, description, skipped, label = result
                    if skipped:
                        statements.report(skipped, f"job {label}")
                    self.routed += is_routed
                    self.unrouted += not is_routed
                    yield is_routed, description

    @property
    def jobs(self) -> int:
        return self.routed + self.unrouted + self.unreadable + self.skipped

    @property
    def status(self) -> int:
        return 2 if self.unreadable else 1 if self.unrouted else 0

    def __str__(self) -> str:
        others = {
            "not routed": self.unrouted,
            "unreadable": self.unreadable,
            skipped_as_copies(self.skipped): self.skipped,
        }
        parts = [
            f"{self.routed:,} routed",
            *(f"{number:,} {fate}" for fate, number in others.items() if number),
        ]
        return f"{counted(self.jobs, 'job')}: {', '.join(parts)}"
