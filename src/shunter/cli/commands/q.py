"""List the jobs in the embedded queue: their route, their id in the batch system, and why they wait."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable
from contextlib import closing

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.formats.files import AdWriter
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import UNDEFINED, Value
from shunter.cli.embedded import (
    STATUS_NAMES,
    add_selection_options,
    meeting,
    note_if_unserved,
    query_expression,
)
from shunter.cli.expressions import fits_json
from shunter.cli.render.findings import report
from shunter.cli.render.terminal import painter, printable
from shunter.config.loader import CE_ROOT
from shunter.daemon.embedded.record import DAMAGED
from shunter.daemon.embedded.store import FILE, Store, Summary
from shunter.daemon.job import COMPLETED, HELD, IDLE, REMOVED, RUNNING
from shunter.diagnostics import ShunterError, note
from shunter.text import counted

EXAMPLE = "shunter q --all -constraint 'ExitCode != 0' -af ClusterId ProcId ExitCode"

_HEADER = ("ID", "STATUS", "ROUTE", "BATCH ID", "PROGRAM", "DETAIL")
_STYLES = {IDLE: "none", RUNNING: "green", HELD: "yellow", COMPLETED: "dim", REMOVED: "dim", DAMAGED: "red"}


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_selection_options(parser)
    parser.add_argument("-all", "--all", action="store_true", help="finished jobs too")
    view = parser.add_mutually_exclusive_group()
    view.add_argument("-l", "-long", "--long", action="store_true", help="print whole ads")
    view.add_argument(
        "-af",
        "-autoformat",
        dest="columns",
        nargs="+",
        metavar="EXPR",
        help="print these values, a job a line",
    )
    parser.add_argument(
        "--routed", action="store_true", help="with -l or -af: the routed copies' ads instead"
    )


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    if arguments.routed and not (arguments.long or arguments.columns):
        raise ShunterError("`--routed` chooses the ads to print", help="add `-l` or `-af`")
    wanted = meeting(arguments.constraint)
    ads: Iterable[Ad] = ()
    summaries: list[Summary] = []
    if not os.path.exists(os.path.join(arguments.state, FILE)):
        _print(arguments, ads, summaries)
        if os.path.exists(os.environ.get("CONDOR_CONFIG", CE_ROOT)):
            help = "for the CE's jobs, use `shunter status` and `shunter why ID`"
            report(note(f"there is no embedded queue in {arguments.state}", help=help))
        return 0
    with closing(Store(arguments.state)) as store:
        # Jobs asked for by id are shown even if they have finished.
        finished = arguments.all or bool(arguments.jobs)
        if arguments.long or arguments.columns:
            jobs = (job for job in store.jobs(arguments.jobs, finished=finished) if wanted(job.ad))
            ads = filter(None, (job.copy if arguments.routed else job.ad for job in jobs))
        else:
            summaries = store.summaries(arguments.jobs, finished=finished)
            if arguments.constraint:
                chosen = {job.id for job in store.jobs(arguments.jobs, finished=finished) if wanted(job.ad)}
                summaries = [summary for summary in summaries if summary.id in chosen]
        _print(arguments, ads, summaries)
        if arguments.format == "text" and any(summary.status in (IDLE, RUNNING) for summary in summaries):
            sys.stdout.flush()
            note_if_unserved(store, "no job starts, and none is seen to end")
    return 0


def _print(arguments: Namespace, ads: Iterable[Ad], summaries: list[Summary]) -> None:
    as_json = arguments.format == "json"
    if arguments.long:
        with AdWriter(sys.stdout, "json" if as_json else "long") as writer:
            for ad in ads:
                writer.write(ad)
    elif arguments.columns:
        _print_values(arguments.columns, ads, as_json)
    elif as_json:
        print(json.dumps([each._asdict() | {"status": STATUS_NAMES[each.status]} for each in summaries]))
    else:
        _print_table(summaries)


def _print_values(texts: list[str], ads: Iterable[Ad], as_json: bool) -> None:
    columns = [query_expression(text) for text in texts]
    rows = ([evaluate_or_error(column, ad) for column in columns] for ad in ads)
    if as_json:
        print(json.dumps([dict(zip(texts, map(_json_value, row), strict=True)) for row in rows]))
        return
    shown = printable if sys.stdout.isatty() else str
    for row in rows:
        print(
            shown(" ".join([value if type(value) is str else format_value(value, old=True) for value in row]))
        )


def _json_value(value: Value) -> object:
    if fits_json(value):
        return value
    return None if value is UNDEFINED else format_value(value)


def _print_table(summaries: list[Summary]) -> None:
    clean = Cache[str, str](printable, len)
    programs = Cache[str, str](lambda path: printable(os.path.basename(path)), len)
    rows = [
        (
            job.id,
            STATUS_NAMES[job.status],
            clean[job.route],
            job.batch_id,
            programs[job.program],
            clean[_detail(job)],
        )
        for job in summaries
    ]
    if rows:
        widths = [max(map(len, column)) for column in zip(_HEADER, *rows, strict=True)]
        line = "  ".join([*(f"%-{width}s" for width in widths[:-1]), "%s"])
        lines = [(line % row).rstrip() for row in rows]
        paint = painter(sys.stdout)
        if sys.stdout.isatty():
            lines = [paint(text, _STYLES[job.status]) for text, job in zip(lines, summaries, strict=True)]
        print(paint(line % _HEADER, "bold"), "\n".join(lines), "", sep="\n")
    totals = Counter(job.status for job in summaries)
    parts = ", ".join(f"{totals[state]:,} {STATUS_NAMES[state]}" for state in _STYLES if totals[state])
    print(counted(len(rows), "job") + f": {parts}" * bool(rows))


def _detail(job: Summary) -> str:
    if job.status == COMPLETED:
        return (
            f"exit code {job.exit_code}" if job.exit_signal is None else f"killed by signal {job.exit_signal}"
        )
    return job.reason or ("not routed yet" if job.status == IDLE and not job.route else "")
