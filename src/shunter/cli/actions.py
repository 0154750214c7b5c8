"""The options and the work that `hold`, `release` and `rm` share."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing

from shunter.cli.embedded import STATUS_NAMES, add_selection_options, id_ranges, meeting, note_if_unserved
from shunter.cli.render.findings import report
from shunter.daemon.embedded.actions import Action, act
from shunter.daemon.embedded.store import Selector, Store
from shunter.daemon.job import JobId, id_order
from shunter.diagnostics import Finding, ShunterError
from shunter.text import counted


def configure_action(parser: ArgumentParser) -> None:
    """Add the options that choose jobs and give a reason."""
    add_selection_options(parser)
    parser.add_argument("-all", "--all", action="store_true", help="every job in the queue")
    parser.add_argument("-reason", "--reason", metavar="TEXT", help="kept in the job's ad and user log")


def run_action(action: Action, arguments: Namespace) -> int:
    """Hold, release or remove the chosen jobs, print what was done, and return the exit status."""
    if bool(arguments.jobs or arguments.constraint) == arguments.all:
        raise ShunterError("say which jobs", help="give ids or `-constraint`, or else `--all`")
    reason = " ".join((arguments.reason or action.default_reason).split())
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
        report(*(Finding("", "error", problem, None) for problem in problems))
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
