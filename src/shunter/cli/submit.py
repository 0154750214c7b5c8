"""Turn a submit file into jobs. With --dry-run, print the ads that condor_submit would make."""

import sys
from argparse import ArgumentParser, Namespace

from shunter.classad.files import FORMATS, AdWriter, Source
from shunter.cli.findings import print_findings
from shunter.config.limits import MAX_FILE_SIZE
from shunter.diagnostics import Finding
from shunter.submit.reader import read_submit

EXAMPLE = "shunter submit --dry-run job.sub"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a submit file, or - for standard input")
    parser.add_argument("--dry-run", action="store_true", required=True, help="print the ads; queue nothing")
    parser.add_argument(
        "--format", choices=FORMATS, default="long", help="how to print the ads (default: long)"
    )


def run(arguments: Namespace) -> int:
    source = Source.open(arguments.file)
    warnings: list[Finding] = []
    try:
        with AdWriter(sys.stdout, arguments.format) as writer:
            for job in read_submit(source.text(MAX_FILE_SIZE), source.name, report=warnings.append):
                writer.write(job.ad)
    finally:
        print_findings(warnings, sys.stderr)
    return 0
