"""Add jobs to the embedded queue, from a submit file or a file of ads: all of them, or none.

With --dry-run, print the ads that condor_submit would make of a submit file instead.
With -c too, print them as that configuration's schedd would queue them.
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from shunter.classad.ad import Ad
from shunter.classad.formats.files import FORMATS, AdWriter
from shunter.classad.formats.stream import Source
from shunter.cli.embedded import add_state_option, id_ranges
from shunter.cli.options import (
    add_config_options,
    add_submit_options,
    configured_router,
    sources_for,
    split_jobs,
)
from shunter.cli.render.findings import report
from shunter.config.loader import load_access_point
from shunter.daemon.embedded.store import Store
from shunter.diagnostics import Finding, ShunterError, note
from shunter.jobs import JobReader
from shunter.routing.loading import load_router, read_config
from shunter.sources import MAX_FILE_SIZE
from shunter.submit.arguments import SubmitArguments
from shunter.submit.detection import refuse_other_files
from shunter.submit.reader import read_submit
from shunter.text import counted

if TYPE_CHECKING:
    from shunter.daemon.embedded.preview import Preview

EXAMPLE = "shunter submit job.sub"

_MOST_REMARKS = 10


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("file", metavar="FILE", help="a submit file, a file of ads, or - for standard input")
    parser.add_argument(
        "variables", nargs="*", metavar="NAME=value", help="set a variable of the submit file"
    )
    add_submit_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="print a submit file's ads; queue nothing")
    parser.add_argument(
        "--format",
        choices=("text", *FORMATS),
        default="text",
        help="text or json for the new ids; any for the ads of --dry-run (text is long)",
    )
    add_state_option(parser)
    help = "the configuration whose submit rules and routes apply (default: the one `serve` last ran with)"
    add_config_options(parser, help)


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    files, additions = split_jobs([arguments.file, *arguments.variables], arguments)
    if len(files) > 1:
        raise ShunterError(f"`{files[1]}` is a second file", help="submit one file at a time")
    arguments.file = files[0]
    findings: list[Finding] = []
    try:
        (_dry_run if arguments.dry_run else _submit)(arguments, additions, findings)
    finally:
        report(*findings)
    return 0


def _dry_run(arguments: Namespace, additions: SubmitArguments, findings: list[Finding]) -> None:
    with AdWriter(sys.stdout, "long" if arguments.format == "text" else arguments.format) as writer:
        for ad in (_as_queued if arguments.config else _as_submitted)(arguments, additions, findings):
            writer.write(ad)


def _as_submitted(arguments: Namespace, additions: SubmitArguments, findings: list[Finding]) -> Iterator[Ad]:
    """The ads that `condor_submit` would send to the schedd."""
    source = Source.open(arguments.file)
    refuse_other_files(source.head, source.name)
    text, config = source.text(MAX_FILE_SIZE), load_access_point()
    for job in read_submit(text, source.name, report=findings.append, config=config, arguments=additions):
        yield job.ad


def _as_queued(arguments: Namespace, additions: SubmitArguments, findings: list[Finding]) -> Iterator[Ad]:
    """The ads as the schedd of the given configuration would queue them."""
    config = read_config(
        arguments.config, not arguments.no_defaults, arguments.allow_commands, sources_for(arguments)
    )
    reader = JobReader(as_arrivals=False, report=findings.append, config=config, arguments=additions)
    for job in reader.read(arguments.file):
        if job.error:
            raise job.error
        if job.ad is not None:
            yield job.ad


def _submit(arguments: Namespace, additions: SubmitArguments, findings: list[Finding]) -> None:
    # A dry run starts a fifth sooner without the daemon's modules.
    from shunter.daemon.embedded.submission import submit

    if arguments.format not in ("text", "json"):
        raise ShunterError(f"`--format {arguments.format}` is for the ads that `--dry-run` prints")
    with closing(Store(arguments.state, create=True)) as store:
        preview = _preview(arguments, store, findings)
        ids = submit(
            store,
            arguments.file,
            findings.append,
            preview.inspect if preview else lambda ad: None,
            preview.config if preview else None,
            additions,
        )
    if not ids:
        raise ShunterError(f"{arguments.file} holds no job")
    remarks = [
        note(f"{message} ({counted(jobs, 'job')})", help=help)
        for (message, help), jobs in (preview.remarks.most_common() if preview else ())
    ]
    if arguments.format == "json":
        print(json.dumps({"submitted": ids, "notes": [remark.message for remark in remarks]}))
        return
    print(f"submitted {counted(len(ids), 'job')}: {id_ranges(ids)}", flush=True)
    findings += remarks[:_MOST_REMARKS]
    if more := len(remarks[_MOST_REMARKS:]):
        findings.append(note(f"and {counted(more, 'more note')} like these"))


def _preview(arguments: Namespace, store: Store, findings: list[Finding]) -> "Preview | None":
    from shunter.daemon.embedded.preview import Preview

    if arguments.config:
        return Preview(configured_router(arguments).refuse_if_broken())
    if (served := store.fact("configuration")) is None:
        return None
    try:
        return Preview(load_router(**json.loads(served), kind="shunter").refuse_if_broken())
    except (ShunterError, OSError) as error:
        findings.append(note(f"the jobs were not tried on the routes: {error}"))
        return None
