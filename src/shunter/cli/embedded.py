"""What the embedded queue's commands share: its folder, choosing jobs, and acting on them."""

import json
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from contextlib import closing

from shunter.classad.ad import Ad
from shunter.classad.compiler import Expression, compile_expression
from shunter.classad.evaluation import evaluate_or_error
from shunter.classad.parser import ParseError, parse
from shunter.classad.values import is_true
from shunter.cli.findings import print_findings
from shunter.daemon.embedded.actions import Action, act
from shunter.daemon.embedded.lock import is_served
from shunter.daemon.embedded.store import Selector, Store, default_folder
from shunter.daemon.job import JobId, id_order
from shunter.diagnostics import Finding, ShunterError
from shunter.phrases import counted

STATUS_NAMES = {1: "idle", 2: "running", 3: "removed", 4: "completed", 5: "held"}


def add_state_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--state",
        default=default_folder(),
        metavar="DIR",
        help="the queue's folder (default: $XDG_STATE_HOME/shunter, or ~/.local/state/shunter)",
    )


def add_selection_options(parser: ArgumentParser) -> None:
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


def compiled(text: str) -> Expression:
    try:
        return compile_expression(parse(text, old=True))
    except ParseError as error:
        message = f"cannot read `{text}`: at character {error.offset + 1}: {error.message}"
        raise ShunterError(message, help=error.help) from None


def meeting(constraints: list[str]) -> Callable[[Ad], bool]:
    tests = [compiled(text) for text in constraints]
    return lambda ad: all(is_true(evaluate_or_error(test, ad)) for test in tests)


def id_ranges(ids: Iterable[JobId]) -> str:
    """Such as `1.0-1.3, 2.0`."""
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
    if not is_served(store.folder):
        print_findings(
            [Finding("", "note", f"`shunter serve` is not running, so {consequence}", None)], sys.stderr
        )


def configure_action(parser: ArgumentParser) -> None:
    add_selection_options(parser)
    parser.add_argument("-all", "--all", action="store_true", help="every job in the queue")
    parser.add_argument("-reason", "--reason", metavar="TEXT", help="kept in the job's ad and user log")


def run_action(action: Action, arguments: Namespace) -> int:
    if bool(arguments.jobs or arguments.constraint) == arguments.all:
        raise ShunterError("say which jobs", help="give ids or `-constraint`, or else `--all`")
    reason = " ".join((arguments.reason or f"via shunter {action.command}").split())
    with closing(Store(arguments.state)) as store:
        changed, passed = act(store, action, arguments.jobs, meeting(arguments.constraint), reason)
        if any(job.has_run for job in changed):
            note_if_unserved(store, "jobs that have started go on until it does")
    done = {selector for job in changed for selector in _selectors_of(job.id)}
    states = {selector: job.status or 0 for job in passed for selector in _selectors_of(job.id)}
    problems = [
        _problem(selector, states.get(selector), action)
        for selector in arguments.jobs
        if selector not in done
    ]
    ids = [job.id for job in changed]
    if arguments.format == "json":
        print(json.dumps({action.participle: ids, "problems": problems}))
    else:
        print(f"{action.participle} {counted(len(ids), 'job')}" + f": {id_ranges(ids)}" * bool(ids))
        print_findings([Finding("", "error", problem, None) for problem in problems], sys.stderr)
    return int(bool(problems) or not (ids or arguments.all))


def _selectors_of(job: JobId) -> tuple[Selector, Selector]:
    cluster, proc = id_order(job)
    return (cluster, proc), (cluster, None)


def _problem(selector: Selector, state: int | None, action: Action) -> str:
    cluster, proc = selector
    if proc is None:
        return f"cluster {cluster} has no job that can be {action.participle}"
    if state is None:
        return f"there is no job {cluster}.{proc}"
    return f"job {cluster}.{proc} is {STATUS_NAMES[state]}, so it cannot be {action.participle}"
