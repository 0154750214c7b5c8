"""Answer a question for every possible job: with a proof, or with one job that shows otherwise.

With -c alone: for each route, a job that reaches it or the earlier routes that leave it none.
With --then: whether every routed job, or every one that met --given on arrival, meets an expression.
With --old and --new: whether every job gets the same route and the same routed ad.

Exit status: 0 if all is proved, 1 if not, 2 if the input is unusable. With -c alone, 1 is for a dead route.
An error in the configuration gives 1 as well.
"""

import sys
from argparse import ArgumentParser, Namespace
from functools import reduce

from shunter.classad.syntax.nodes import Binary, Node, Parenthesized
from shunter.cli.expressions import parsed
from shunter.cli.options import (
    add_comparison_options,
    add_config_options,
    add_router_option,
    compared_routers,
    configured_router,
)
from shunter.cli.render.findings import report
from shunter.cli.render.layout import print_json
from shunter.cli.render.proofs import answer_data, answer_lines, reachability_lines, scope_lines
from shunter.cli.render.terminal import painter, with_progress
from shunter.diagnostics import ShunterError, note
from shunter.prove.answers import Answer
from shunter.prove.claims import Claim, prove_claim
from shunter.prove.equivalence import equivalence
from shunter.prove.reachability import reachability
from shunter.prove.search import DEFAULT_SECONDS, Prover
from shunter.routing.router import Router

EXAMPLE = """shunter prove -c site.conf --given '(RequestGPUs ?: 0) <= 0' --then 'BatchQueue != "gpu"'"""


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_config_options(parser)
    add_router_option(parser)
    add = parser.add_argument
    add("--given", action="append", metavar="EXPR", help="consider only the jobs that meet this on arrival")
    add(
        "--then",
        action="append",
        metavar="EXPR",
        help="the claim about the routed job; it may use RouteName and SOURCE.x",
    )
    add("--overflow", action="store_true", help="with --then: also cover jobs that pass over a full route")
    add_comparison_options(parser, required=False)
    help = f"the CPU time for each search (default: {DEFAULT_SECONDS:g})"
    add("--timeout", type=float, default=DEFAULT_SECONDS, metavar="SECONDS", help=help)
    add("--format", choices=("text", "json"), default="text")


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    _refuse_mixed_forms(arguments)
    prover, paint = Prover(arguments.timeout), painter(sys.stdout)
    is_overview = not arguments.old and arguments.then is None
    if arguments.old:
        router, answers = _compared(prover, arguments)
    else:
        router = configured_router(arguments)
        if not router.table.is_enabled:
            router.refuse_if_broken()
        _prepare(router)
        if not is_overview:
            answers = [prove_claim(prover, prover.encode(router), _claim(router, arguments))]
        else:
            answers = list(with_progress(reachability(prover, router), "routes"))
    if arguments.format == "json":
        print_json([answer_data(answer) for answer in answers])
    else:
        if is_overview:
            lines = [*reachability_lines(answers, paint), ""]
        else:
            lines = [line for answer in answers for line in (*answer_lines(answer, paint), "")]
        if any(answer.verdict == "proved" for answer in answers):
            lines += scope_lines(router, arguments.overflow, paint)
        print("\n".join(lines).rstrip())
    if router.errors:
        return 1
    if is_overview:
        return int(any(answer.route and answer.verdict == "proved" for answer in answers))
    return int(any(answer.verdict != "proved" for answer in answers))


def _refuse_mixed_forms(arguments: Namespace) -> None:
    is_comparison, is_claim = bool(arguments.old or arguments.new), arguments.then is not None
    for is_wrong, message in [
        (is_comparison and not (arguments.old and arguments.new), "`--old` and `--new` go together"),
        (
            is_comparison and (arguments.config or is_claim),
            "`--old` and `--new` take neither `-c` nor `--then`",
        ),
        (arguments.ignore and not is_comparison, "`--ignore` needs `--old` and `--new`"),
        (arguments.given is not None and not is_claim, "`--given` needs `--then`"),
        (arguments.overflow and not is_claim, "`--overflow` needs `--then`"),
        (
            not 0 < arguments.timeout <= 1e6,
            "`--timeout` takes a number of seconds, above 0 and up to a million",
        ),
    ]:
        if is_wrong:
            raise ShunterError(message, help="see `shunter prove --help` for the three forms")


def _prepare(*routers: Router) -> None:
    """Report what loading found, and keep hooks from being run on jobs that are made up."""
    report(*dict.fromkeys(finding for router in routers for finding in router.findings))
    if any(router.errors for router in routers):
        report(note("the answer is for the configuration as HTCondor would run it"))
    for router in routers:
        router.runs_hooks = False


def _claim(router: Router, arguments: Namespace) -> Claim:
    given = _conjunction("--given", arguments.given) if arguments.given else None
    return Claim.checked(router, given, _conjunction("--then", arguments.then), arguments.overflow)


def _conjunction(option: str, texts: list[str]) -> Node:
    nodes = [parsed(text, old=True, subject=f"`{option}`, ") for text in texts]
    return reduce(lambda left, right: Binary("&&", Parenthesized(left), Parenthesized(right)), nodes)


def _compared(prover: Prover, arguments: Namespace) -> tuple[Router, list[Answer]]:
    old, new, departures = compared_routers(arguments)
    _prepare(old, new)
    if departures is not None:
        caveat = ". What follows is not compared" if departures else ""
        report(note(f"the old routes were converted first{caveat}"), *departures)
    return new, equivalence(prover, old, new, arguments.ignore)
