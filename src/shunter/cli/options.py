"""The options that commands share for loading a configuration and jobs, and warnings on stderr."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator

from shunter.cli.render.terminal import with_progress
from shunter.diagnostics import Finding, Span
from shunter.jobs import Job, JobReader, read_jobs
from shunter.routing.loading import load_router
from shunter.routing.router import ROUTER_KINDS, Router, RouterKind


def add_config_options(parser: ArgumentParser) -> None:
    """Add `-c` and the options for how the files are read."""
    parser.add_argument(
        "-c",
        "--config",
        action="append",
        default=[],
        metavar="PATH",
        help="a file or config.d folder, read over the CE defaults (default: the installed configuration)",
    )
    add_reading_options(parser)


def add_reading_options(parser: ArgumentParser) -> None:
    """Add the options for how a configuration is read, for a command that names its files itself."""
    parser.add_argument("--no-defaults", action="store_true", help="leave out the built-in CE defaults")
    parser.add_argument("--allow-commands", action="store_true", help="run the commands that the files name")


def add_router_option(parser: ArgumentParser) -> None:
    """For a command that answers for the site's router. Without it, `configured_router` is Shunter's own."""
    parser.add_argument(
        "--router",
        choices=ROUTER_KINDS,
        help="whose matching to follow (default: htcondor, unless JOB_ROUTER names shunter-router)",
    )


def add_jobs_argument(parser: ArgumentParser) -> None:
    """Add the positional argument that names files of jobs."""
    parser.add_argument("jobs", nargs="+", metavar="JOBS", help="a file of job ads, a submit file, or -")


def configured_router(arguments: Namespace) -> Router:
    """The router that the options describe. It may be broken: see `Router.refuse_if_broken`."""
    kind: RouterKind | None = getattr(arguments, "router", "shunter")
    return load_router(arguments.config, not arguments.no_defaults, arguments.allow_commands, kind=kind)


def add_processes_option(parser: ArgumentParser) -> None:
    """Add `--processes`, for a command that goes through `parallel.map_jobs`."""
    parser.add_argument(
        "--processes",
        type=int,
        default=0,
        metavar="N",
        help="workers for a large input (default: one for each core)",
    )


def job_reader(router: Router) -> JobReader:
    """A reader of the jobs for this router, with warnings on stderr."""
    return JobReader(router.name, report=report)


def given_jobs(paths: list[str], router_name: str) -> Iterator[Job]:
    """The jobs in these files, with progress and warnings on stderr."""
    return with_progress(read_jobs(paths, router_name, report=report))


def report(*findings: Finding) -> None:
    """Print findings that are not the command's result."""
    if findings:
        from shunter.cli.render.findings import print_findings

        print_findings(findings, sys.stderr)


class SkippedStatements:
    """Warns of each statement once, however many ads it is skipped for."""

    def __init__(self) -> None:
        self._reported: set[Span] = set()

    def report(self, skipped: Iterable[tuple[Span, str]], subject: str) -> None:
        """Warn of those not yet reported. `subject` names the ad for which they were skipped."""
        for span, message in skipped:
            if span not in self._reported:
                self._reported.add(span)
                report(Finding("", "warning", message, span, notes=(f"first seen for {subject}",)))
