"""Helpers for the embedded queue's commands: its folder, and choosing and naming jobs."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterable

from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.eval.scope import Expression
from shunter.classad.values import is_true
from shunter.cli.expressions import compiled
from shunter.cli.render.findings import report
from shunter.daemon.embedded.lock import is_served
from shunter.daemon.embedded.store import Selector, Store, default_folder
from shunter.daemon.job import JobId, id_order
from shunter.diagnostics import note

STATUS_NAMES = {0: "damaged", 1: "idle", 2: "running", 3: "removed", 4: "completed", 5: "held"}


def add_state_option(parser: ArgumentParser) -> None:
    """Add `--state`, the queue's folder."""
    parser.add_argument(
        "--state",
        default=default_folder(),
        metavar="DIR",
        help="the queue's folder (default: $XDG_STATE_HOME/shunter, or ~/.local/state/shunter)",
    )


def add_selection_options(parser: ArgumentParser) -> None:
    """Add the job ids, `-constraint`, `--format` and `--state`."""
    parser.add_argument(
        "jobs", nargs="*", type=_selector, metavar="ID", help="a job, `12.0`, or a cluster, `12`"
    )
    parser.add_argument(
        "-constraint",
        "--constraint",
        action="append",
        default=[],
        metavar="EXPR",
        help="only jobs that meet it",
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")
    add_state_option(parser)


def _selector(text: str) -> Selector:
    if not (found := re.fullmatch(r"([0-9]{1,15})(?:\.([0-9]{1,15}))?", text)):
        raise ArgumentTypeError(f"`{text}` is neither a job, such as 12.0, nor a cluster, such as 12")
    return int(found[1]), int(found[2]) if found[2] else None


def query_expression(text: str) -> Expression:
    """Compile an expression from the command line in old syntax, as `condor_q` does."""
    return compiled(text, old=True, subject=f"cannot read `{text}`: ")


def meeting(constraints: list[str]) -> Callable[[Ad], bool]:
    """Return a function that tests whether an ad meets all of these ClassAd constraint expressions."""
    tests = [query_expression(text) for text in constraints]
    return lambda ad: all(is_true(evaluate_or_error(test, ad)) for test in tests)


def id_ranges(ids: Iterable[JobId]) -> str:
    """Format job ids as a list in which consecutive ones form ranges, such as `1.0-1.3, 2.0`."""
    spans: list[list[JobId]] = []
    last = None
    for id in ids:
        cluster, proc = id_order(id)
        if last == (cluster, proc - 1):
            spans[-1][1:] = [id]
        else:
            spans.append([id])
        last = cluster, proc
    return ", ".join(map("-".join, spans))


def note_if_unserved(store: Store, consequence: str) -> None:
    """If no daemon serves the queue, say on stderr that `shunter serve` is not running, so `consequence`."""
    if not is_served(store.folder):
        report(note(f"`shunter serve` is not running, so {consequence}"))
