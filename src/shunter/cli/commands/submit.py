"""Add jobs to the embedded queue, from a submit file or a file of ads: all of them, or none.

With --dry-run, print the ads that condor_submit would make of a submit file instead.
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from typing import TYPE_CHECKING

from shunter.classad.formats.files import FORMATS, AdWriter
from shunter.classad.formats.stream import Source
from shunter.cli.embedded import add_state_option, id_ranges
from shunter.cli.options import add_reading_options, configured_router
from shunter.cli.render.findings import print_findings
from shunter.daemon.embedded.store import Store
from shunter.diagnostics import Finding, ShunterError
from shunter.routing.loading import load_router
from shunter.sources import MAX_FILE_SIZE
from shunter.submit.reader import read_submit
from shunter.text import counted

if TYPE_CHECKING:
    from shunter.daemon.embedded.preview import Preview

EXAMPLE = "shunter submit job.sub"

_MOST_REMARKS = 10


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a submit file, a file of ads, or - for standard input")
    parser.add_argument("--dry-run", action="store_true", help="print a submit file's ads; queue nothing")
    parser.add_argument(
        "--format",
        choices=("text", *FORMATS),
        default="text",
        help="text or json for the new ids; any for the ads of --dry-run (text is long)",
    )
    add_state_option(parser)
    parser.add_argument(
        "-c",
        "--config",
        action="append",
        metavar="PATH",
        help="the routes to try the jobs on (default: those that `serve` last ran with)",
    )
    add_reading_options(parser)


def run(arguments: Namespace) -> int:
    findings: list[Finding] = []
    try:
        (_dry_run if arguments.dry_run else _submit)(arguments, findings)
    finally:
        print_findings(findings, sys.stderr)
    return 0


def _dry_run(arguments: Namespace, findings: list[Finding]) -> None:
    source = Source.open(arguments.file)
    with AdWriter(sys.stdout, "long" if arguments.format == "text" else arguments.format) as writer:
        for job in read_submit(source.text(MAX_FILE_SIZE), source.name, report=findings.append):
            writer.write(job.ad)


def _submit(arguments: Namespace, findings: list[Finding]) -> None:
    # A dry run starts a fifth sooner without the daemon's modules.
    from shunter.daemon.embedded.submission import submit

    if arguments.format not in ("text", "json"):
        raise ShunterError(f"`--format {arguments.format}` is for the ads that `--dry-run` prints")
    with closing(Store(arguments.state, create=True)) as store:
        preview = _preview(arguments, store, findings)
        ids = submit(store, arguments.file, findings.append, preview.inspect if preview else lambda ad: None)
    if not ids:
        raise ShunterError(f"{arguments.file} holds no job")
    remarks = [
        Finding("", "note", f"{message} ({counted(jobs, 'job')})", None, help=help)
        for (message, help), jobs in (preview.remarks.most_common() if preview else ())
    ]
    if arguments.format == "json":
        print(json.dumps({"submitted": ids, "notes": [remark.message for remark in remarks]}))
        return
    print(f"submitted {counted(len(ids), 'job')}: {id_ranges(ids)}", flush=True)
    findings += remarks[:_MOST_REMARKS]
    if more := len(remarks[_MOST_REMARKS:]):
        findings.append(Finding("", "note", f"and {counted(more, 'more note')} like these", None))


def _preview(arguments: Namespace, store: Store, findings: list[Finding]) -> "Preview | None":
    from shunter.daemon.embedded.preview import Preview

    if arguments.config:
        return Preview(configured_router(arguments).refuse_if_broken())
    if (served := store.fact("configuration")) is None:
        return None
    try:
        return Preview(load_router(**json.loads(served), kind="shunter").refuse_if_broken())
    except (ShunterError, OSError) as error:
        findings.append(Finding("", "note", f"the jobs were not tried on the routes: {error}", None))
        return None
