"""The options that commands share for loading a configuration and jobs, and warnings on stderr."""

import errno
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from typing import Any

from shunter.cli.render.findings import report
from shunter.cli.render.terminal import with_progress
from shunter.config.syntax import list_items
from shunter.diagnostics import Finding, ShunterError, Span
from shunter.jobs import Job, JobReader
from shunter.routing.loading import load_router
from shunter.routing.router import ROUTER_KINDS, Router, RouterKind
from shunter.sources import CE_FOLDER, Sources
from shunter.submit.arguments import SubmitArguments

_CONFIG_HELP = "a file or config.d folder, read over the CE defaults (default: the installed configuration)"


def add_config_options(parser: ArgumentParser, help: str = _CONFIG_HELP) -> None:
    """Add `-c` and the options for how the files are read."""
    parser.add_argument("-c", "--config", action="append", default=[], metavar="PATH", help=help)
    add_reading_options(parser)


def add_comparison_options(parser: ArgumentParser, *, required: bool) -> None:
    """Add `--old`, `--new` and `--ignore`, for a command that compares two configurations."""
    for side, age in ("old", "present"), ("new", "proposed"):
        help = f"the {age} configuration: a file or config.d folder; repeatable"
        parser.add_argument(f"--{side}", action="append", required=required, metavar="PATH", help=help)
    add_ignore_option(parser, "leave these attributes or settings out; repeatable")


def add_ignore_option(parser: ArgumentParser, help: str) -> None:
    """Add `--ignore`, which collects names that are separated by commas or given one by one."""
    parser.add_argument("--ignore", action="extend", type=list_items, default=[], metavar="ATTRS", help=help)


def add_reading_options(parser: ArgumentParser) -> None:
    """Add the options for how a configuration is read, for a command that names its files itself."""
    parser.add_argument("--no-defaults", action="store_true", help="leave out the built-in CE defaults")
    parser.add_argument("--allow-commands", action="store_true", help="run the commands that the files name")
    parser.add_argument(
        "--root",
        action="append",
        default=[],
        metavar="DIR",
        help="a checkout that stands for /etc/condor-ce; diff takes the old one and then the new",
    )


def sources_for(arguments: Namespace, *, is_old: bool = False) -> Sources:
    """Return the `Sources` through which to read a configuration's files.

    With `--root DIR`, DIR stands for /etc/condor-ce. `is_old` asks for the `--old` side of a comparison.
    """
    roots: list[str] = arguments.root
    if not roots:
        return Sources()
    if not os.path.isdir(root := roots[0 if is_old else -1]):
        raise ShunterError(f"`--root {root}` is not a folder")
    # One checkout is compared with the installed files, if those are what `--old` names.
    is_installed = (
        is_old
        and len(roots) == 1
        and all(os.path.abspath(path).startswith(CE_FOLDER) for path in arguments.old)
    )
    return Sources(root="" if is_installed else root)


def add_router_option(parser: ArgumentParser) -> None:
    """Add `--router`, which chooses between the matching rules of HTCondor's router and Shunter's."""
    parser.add_argument(
        "--router",
        choices=ROUTER_KINDS,
        help="whose matching to follow (default: htcondor, unless JOB_ROUTER names shunter-router)",
    )


def add_jobs_argument(parser: ArgumentParser) -> None:
    """Add the positional argument that names files of jobs."""
    parser.add_argument(
        "jobs",
        nargs="+",
        metavar="JOBS",
        help="a file of job ads, a submit file, or -; NAME=value sets a submit variable",
    )
    add_submit_options(parser)


def add_submit_options(parser: ArgumentParser) -> None:
    """Add the options of `condor_submit` that add to a submit file."""
    add = parser.add_argument
    add("-append", "--append", "-a", action="append", default=[], metavar="LINE", help="add before `queue`")
    add("-queue", "--queue", nargs="+", metavar="ARG", help="the `queue` line of a submit file that has none")


def split_jobs(words: list[str], arguments: Namespace) -> tuple[list[str], SubmitArguments]:
    """Separate a command's positional arguments into job files and `NAME=value` assignments.

    Returns the files, and the additions to submit files: those assignments, and the appended and `queue`
    lines from the options.
    """
    assignments = [word for word in words if re.match(r"\+?[\w.]+\s*=", word) and not os.path.exists(word)]
    if words and len(assignments) == len(words):
        raise ShunterError("no file of jobs is named", help=f"`{words[0]}` only sets a variable")
    queue = arguments.queue and " ".join(arguments.queue)
    appended = []
    for line in arguments.append:
        if found := re.fullmatch(r"(?is)\s*queue(?:\s+(?!=)(.*))?", line):
            queue = found[1] or ""
        else:
            appended.append(line)
    files = [word for word in words if word not in assignments]
    return files, SubmitArguments(tuple(assignments), tuple(appended), queue)


def configured_router(arguments: Namespace) -> Router:
    """Load the router that `-c` and the related command-line options describe.

    Its configuration may have errors; call `Router.refuse_if_broken` to raise for those.
    """
    kind: RouterKind | None = getattr(arguments, "router", "shunter")
    return load_router(
        arguments.config,
        not arguments.no_defaults,
        arguments.allow_commands,
        sources=sources_for(arguments),
        kind=kind,
    ).refuse_if_unknown()


def compared_routers(arguments: Namespace) -> tuple[Router, Router, list[Finding] | None]:
    """Load the routers for `--old` and `--new`.

    The third result lists what converting routes in the old syntax lost, and is None if there were none.
    """
    from shunter.diff.comparison import load_both

    defaults, commands = not arguments.no_defaults, arguments.allow_commands
    sources = sources_for(arguments, is_old=True), sources_for(arguments)
    return load_both(arguments.old, arguments.new, defaults, commands, arguments.router, sources)


def add_processes_option(parser: ArgumentParser) -> None:
    """Add `--processes`, for a command that goes through `parallel.JobPool`."""
    parser.add_argument(
        "--processes",
        type=int,
        default=0,
        metavar="N",
        help="workers for a large input (default: one for each core)",
    )


def job_reader(
    arguments: Namespace, router: Router | None, words: list[str] | None = None, **options: Any
) -> tuple[list[str], JobReader]:
    """Return the job files named on the command line, and a `JobReader` that warns on stderr.

    `words` replaces the JOBS argument, and `options` are passed on to `JobReader`.
    """
    files, additions = split_jobs(words or arguments.jobs, arguments)
    _refuse_job_ids(files)
    return files, JobReader(router or "", report=report, arguments=additions, **options)


def _refuse_job_ids(files: list[str]) -> None:
    """`why` takes a job's id, so users try one on the commands that take files."""
    for name in files:
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", name) and not os.path.lexists(name):
            help = f"for a queued job, put `condor_ce_q -l {name} |` before the command, and `-` for the id"
            raise ShunterError(f"cannot read {name}: {os.strerror(errno.ENOENT)}", help=help)


def given_jobs(files: list[str], reader: JobReader) -> Iterator[Job]:
    """The jobs in these files, with progress on a terminal."""
    return with_progress(job for file in files for job in reader.read(file))


class SkippedStatements:
    """Warns of transform statements that were skipped, once each however many ads are affected."""

    def __init__(self) -> None:
        self._reported: set[Span] = set()

    def report(self, skipped: Iterable[tuple[Span, str]], subject: str) -> None:
        """Warn of each skipped statement that is not yet reported. `subject` names the current ad."""
        for span, message in skipped:
            if span not in self._reported:
                self._reported.add(span)
                report(Finding("", "warning", message, span, notes=(f"first seen for {subject}",)))
