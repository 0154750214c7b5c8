"""Evaluate a ClassAd expression, by itself or on each ad of a file."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import islice

from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.formats.files import read_ads
from shunter.classad.formats.stream import Entry
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import Value, type_name
from shunter.cli.expressions import compiled, fits_json
from shunter.cli.render.findings import report
from shunter.cli.render.terminal import buffer_stdout, printable, with_progress
from shunter.diagnostics import ShunterError, Span

EXAMPLE = "shunter eval 'RequestMemory / RequestCpus' --ad jobs.ads"


def configure(parser: ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("expression", metavar="EXPR", help="in new syntax; write `-x` as `(-x)`")
    parser.add_argument("--ad", metavar="FILE", help="the ads to evaluate it on (MY), or -")
    parser.add_argument("--target", metavar="FILE", help="the ad that they are matched against (TARGET)")
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="json prints an object a line"
    )


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    expression = compiled(arguments.expression, old=False)
    target = _only_ad(arguments.target) if arguments.target else None
    status = 0
    buffer_stdout()
    for entry in with_progress(_entries(arguments.ad), "ads") if arguments.ad else [Entry(Ad(), "", 0)]:
        error = entry.error
        try:
            if error is None:
                print(_render(evaluate(expression, entry.ad, target), arguments.format))
                continue
        except EvaluationError as failure:
            error = ShunterError(failure.message, Span(entry.file, entry.line) if entry.file else None)
        report(error.finding())
        status = 2
    return status


def _entries(path: str) -> Iterator[Entry]:
    entry = None
    for entry in read_ads(path):
        yield entry
    if entry is None:
        raise ShunterError(f"{path} holds no ad")


def _only_ad(path: str) -> Ad | None:
    first, *others = islice(_entries(path), 2)
    if first.error:
        raise first.error
    if others:
        raise ShunterError(
            "`--target` takes one ad, but a second starts here", Span(others[0].file, others[0].line)
        )
    return first.ad


def _render(value: Value, output_format: str) -> str:
    text = format_value(value, old=True)
    if output_format == "text":
        return printable(text)
    import json

    return json.dumps({"type": type_name(value), "value": value if fits_json(value) else None, "text": text})
