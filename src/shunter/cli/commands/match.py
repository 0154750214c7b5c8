"""Say why a job does or doesn't start on a pool's slots, or on its schedd.

Exit status: 0 if every job starts or may (`depends`), 1 if one does not or is held, 2 for bad input.
"""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator

from shunter.classad.ad import Ad
from shunter.cli.options import (
    add_config_options,
    add_jobs_argument,
    add_router_option,
    configured_router,
    given_jobs,
    job_reader,
)
from shunter.cli.render.findings import report
from shunter.cli.render.layout import print_json_list
from shunter.cli.render.match_text import MatchedJob, print_text
from shunter.config.loader import load_access_point
from shunter.diagnostics import ShunterError, Span
from shunter.jobs import Job
from shunter.match.ads import Version, parse_version
from shunter.match.matcher import Matcher, needs_slots
from shunter.match.pool import Pool, query_pool, read_pool
from shunter.match.queueing import HOLD_KEYS, hold_reason
from shunter.match.report import MatchReport
from shunter.routing.table import defines_routes
from shunter.submit.host import Submitter
from shunter.text import counted, skipped_as_copies

EXAMPLE = "condor_status -l > slots.ads; shunter match job.sub --slots slots.ads"


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_jobs_argument(parser)
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group().add_argument
    source(
        "--slots", action="append", metavar="FILE", help="the output of condor_status -l, in any ad format"
    )
    source(
        "--pool", nargs="?", const="", metavar="HOST", help="ask a collector (default: the configured one)"
    )
    add(
        "--schedd-version", type=_version, metavar="X.Y.Z", help="default: that of a Scheduler ad in the pool"
    )
    add(
        "--user",
        metavar="NAME[@DOMAIN]",
        help="match as this user (default for a submit file: you, in the slots' UidDomain)",
    )
    add_config_options(parser, "apply its job transforms and routes first")
    add_router_option(parser)
    add("--all", action="store_true", help="count copies on every machine, and shorten no clause")
    add("--format", choices=("text", "json"), default="text")


def _version(text: str) -> Version:
    if (version := parse_version(text)) is None:
        raise ArgumentTypeError(f"`{text}` is not a version such as 24.0.7")
    return version


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    if "-" in arguments.jobs and "-" in (arguments.slots or ()):
        raise ShunterError("standard input cannot hold both the jobs and the slots")
    session = _Session(arguments)
    if arguments.format == "json":
        print_json_list(map(_as_data, session.matched()))
    else:
        print_text(session.matched(), whole=arguments.all, is_routed=session.router is not None)
    return session.status


class _Session:
    """One run of the command: the pool, the router if there is one, and the exit status so far."""

    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        router = configured_router(arguments) if arguments.config else None
        config = router.config if router else load_access_point()
        self.router = router.refuse_if_broken() if router and defines_routes(router.config) else None
        self._has_pool = arguments.slots is not None or arguments.pool is not None
        pool: Pool = (
            read_pool(arguments.slots or []) if arguments.pool is None else query_pool(arguments.pool)
        )
        findings = [] if router is None else router.findings if self.router else router.config.findings
        report(*findings, *(error.finding() for error in pool.errors))
        self._matcher = Matcher(pool, arguments.schedd_version, everywhere=arguments.all)
        self._domain = pool.domain()
        self.status = 2 if pool.errors else 0
        is_routed = self.router is not None
        self._files, self._reader = job_reader(
            arguments,
            self.router,
            as_arrivals=is_routed,
            keep_queued=is_routed,
            domain=self._domain,
            config=config,
        )
        if arguments.user:
            self._reader.overrides = self._identity()

    def _identity(self) -> Ad:
        me = Submitter.here()
        owner, _, domain = (self._arguments.user or me.user).partition("@")
        return Ad.of({"Owner": owner, "User": f"{owner}@{domain or self._domain or me.host}"})

    def matched(self) -> Iterator[MatchedJob]:
        seen, copies = 0, 0
        for job in given_jobs(self._files, self._reader):
            seen += 1
            if job.rejection:
                self.status = max(self.status, 1)
                yield MatchedJob(job, None, MatchReport("never", (job.rejection,)))
            elif job.ad is not None:
                matched = self._match(job, job.ad)
                self.status = max(self.status, int(matched.report.verdict not in ("starts", "depends")))
                yield matched
            elif job.error:
                report(job.error.finding())
                self.status = 2
            else:
                copies += 1
        if copies:
            print(counted(copies, "job"), skipped_as_copies(copies), file=sys.stderr)
        if seen == copies:
            raise ShunterError("the input has no job to match")

    def _match(self, job: Job, ad: Ad) -> MatchedJob:
        if ad.string("MyType") in ("Machine", "Scheduler"):
            help = "name the jobs first, and the pool's ads after `--slots`"
            raise ShunterError("this ad is not a job", Span(job.file, job.line), help)
        # A dry run leaves the owner for the schedd to fill in.
        if self._arguments.user or ad.text("Owner") == "undefined":
            ad = ad | self._identity()
        route = None
        if self.router:
            outcome = self.router.route(ad)
            route = outcome.route.name if outcome.route else None
            if outcome.ad is None:
                return MatchedJob(job, route, MatchReport("never", (f"it is not routed: {outcome.reason}",)))
            assert job.queued is not None
            ad = outcome.ad | job.queued.only(HOLD_KEYS) if hold_reason(job.queued) else outcome.ad
        if not self._has_pool and needs_slots(ad):
            help = "give the output of `condor_status -l` to `--slots`, or ask the collector with `--pool`"
            raise ShunterError(
                f"job {job.label} needs a slot, and none are given", Span(job.file, job.line), help
            )
        if job.admission and (rules := self._reader.rules):
            found = self._matcher.report_submitted(rules, job.admission, ad, is_routed=route is not None)
            return MatchedJob(job, route, found)
        return MatchedJob(job, route, self._matcher.report(ad))


def _as_data(matched: MatchedJob) -> dict[str, object]:
    job, route, found = matched
    schedds = [
        each._asdict() | {"ad": {name: each.ad.text(name) for name in each.ad}} for each in found.schedds
    ]
    head = {"job": job.label, "file": job.file, "line": job.line, "route": route}
    suggestions = [
        {"changes": each.changes, "verdict": each.verdict, "slots": each.slots} for each in found.suggestions
    ]
    return head | found._asdict() | {"suggestions": suggestions, "schedds": schedds}
