"""Run a site's route tests: each case gives a job and the route, attributes or #SBATCH lines expected.

A claim is about every job, and passes only if it is proved, as by `shunter prove`.

Exit status: 0 if every case and claim passed, 1 if one failed or there was none, 2 if a file is unusable.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator

from shunter.cli.options import (
    add_config_options,
    add_router_option,
    add_submit_options,
    configured_router,
    given_jobs,
    job_reader,
)
from shunter.cli.outputs import refuse_to_overwrite
from shunter.cli.render.explain_text import ExplanationText
from shunter.cli.render.findings import report
from shunter.cli.render.layout import PLACE, columns, print_json
from shunter.cli.render.terminal import Paint, painter, printable, unpainted
from shunter.diagnostics import Finding, ShunterError
from shunter.explanation.job import route_name
from shunter.jobs import Job
from shunter.routetests.cases import Case, parse_suite, read_suite
from shunter.routetests.claims import ClaimResult, run_claims
from shunter.routetests.coverage import Coverage, CoverageSummary
from shunter.routetests.verdicts import CaseResult, explain_seeded, run_cases
from shunter.routing.router import Router
from shunter.text import counted

EXAMPLE = "shunter test -c config.d routes.toml --junit report.xml"

_MOST_EXPLAINED = 10


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_config_options(parser)
    add_router_option(parser)
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE.toml",
        help="the cases; with --record, the new file (default: stdout)",
    )
    add("--record", action="append", metavar="JOBS", help="write cases that cover what these jobs reach")
    add_submit_options(parser)
    add("--require-coverage", action="store_true", help="fail if a route or a branch is not reached")
    add("--junit", metavar="FILE", help="also write the results as JUnit XML")
    add("--all", action="store_true", help="explain every failure, and fold nothing")
    add("--format", choices=("text", "json"), default="text")


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    if not arguments.files and not arguments.record:
        raise ShunterError("no file of cases was given", help=f"for example: `{EXAMPLE}`")
    if arguments.junit and arguments.junit.endswith(".toml"):
        # As in `--junit *.toml`, which would replace the first file of cases.
        raise ShunterError(f"`{arguments.junit}` is no name for a report", help="write `--junit report.xml`")
    router = configured_router(arguments).refuse_if_broken()
    report(*router.findings)
    if arguments.record:
        return _record(router, arguments)
    if arguments.junit:
        refuse_to_overwrite(arguments.junit, [*arguments.files, *router.config.files])
    suites = [read_suite(path, router, report) for path in arguments.files]
    cases = [case for suite in suites for case in suite.cases]
    proofs = list(run_claims(router, [claim for suite in suites for claim in suite.claims]))
    verdicts, summary = _results(router, cases)
    failures = [verdict for verdict in verdicts if verdict.problems]
    if arguments.format == "json":
        _print_json(verdicts, summary, proofs)
    else:
        paint = painter(sys.stdout)
        for count, failure in enumerate(failures):
            is_explained = arguments.all or count < _MOST_EXPLAINED
            print(*_failure_lines(router, failure, paint, is_explained, arguments.all), "", sep="\n")
        lines = [line for proof in proofs for line in _claim_lines(proof, paint)]
        if cases or not proofs or arguments.require_coverage:
            lines += _summary_lines(verdicts, summary, paint)
        print(*lines, *[_claims_summary(proofs, paint)] * bool(proofs), sep="\n")
    sys.stdout.flush()
    if arguments.junit:
        _write_report(arguments.junit, router, verdicts, proofs)
    if not cases and not proofs:
        report(Finding("", "error", "there is no case to run", None, help="each case starts with `[[case]]`"))
        return 1
    has_failed = failures or not all(proof.passed for proof in proofs)
    return int(bool(has_failed or (arguments.require_coverage and summary.gaps)))


def _write_report(path: str, router: Router, verdicts: list[CaseResult], proofs: list[ClaimResult]) -> None:
    from shunter.cli.render.junit import JUnitCase, write_junit

    records = []
    for verdict in verdicts:
        lines = _failure_lines(router, verdict, unpainted, True, False) if verdict.problems else ()
        failure = verdict.problems[0].message if verdict.problems else ""
        records.append(
            JUnitCase(verdict.case.name, verdict.case.span, verdict.seconds, failure, "\n".join(lines))
        )
    for proof in proofs:
        failure = "" if proof.passed else f"{proof.answer.verdict}: {proof.answer.claim}"
        details = "\n".join(_claim_lines(proof, unpainted))
        records.append(JUnitCase(proof.claim.name, proof.claim.span, proof.seconds, failure, details))
    write_junit(path, records)


def _claim_lines(proof: ClaimResult, paint: Paint) -> Iterator[str]:
    """Why a claim fails, or what is doubtful about its proof; nothing for a plain proof."""
    from shunter.cli.render.proofs import answer_lines

    if proof.answer.remarks:
        label = paint("NOTE", "bold yellow") if proof.passed else paint("FAIL", "bold red")
        yield f"{label} {paint(printable(proof.claim.name), 'bold')} ({printable(str(proof.claim.span))})"
        yield from (f"  {line}".rstrip() for line in answer_lines(proof.answer, paint))
        yield ""


def _claims_summary(proofs: list[ClaimResult], paint: Paint) -> str:
    verdicts = Counter(proof.answer.verdict for proof in proofs)
    counts = ", ".join(f"{number:,} {verdict}" for verdict, number in sorted(verdicts.items()))
    style = "bold green" if all(proof.passed for proof in proofs) else "bold red"
    return paint(f"{counted(len(proofs), 'claim')}: {counts}", style)


def _results(router: Router, cases: list[Case]) -> tuple[list[CaseResult], CoverageSummary]:
    coverage = Coverage(router)
    return list(run_cases(router, cases, coverage)), coverage.summary()


def _record(router: Router, arguments: Namespace) -> int:
    """Do `--record`. The new cases are run before they are written, so the summary is of the file itself."""
    from shunter.routetests.recording import record

    if len(arguments.files) > 1:
        raise ShunterError("`--record` writes one file", help="repeat `--record` for several files of jobs")
    text = "".join(record(router, _readable(given_jobs(*job_reader(arguments, router, arguments.record)))))
    file = arguments.files[0] if arguments.files else "<stdout>"
    verdicts, summary = _results(router, parse_suite(text, file, router).cases)
    if not verdicts:
        raise ShunterError("the input has no job to record")
    if arguments.files:
        with open(file, "x", encoding="utf-8") as stream:
            stream.write(text)
    else:
        print(text, end="", flush=True)
    paint = painter(sys.stderr)
    failures = [verdict for verdict in verdicts if verdict.problems]
    lines = [line for failure in failures for line in _failure_lines(router, failure, paint, False, False)]
    print(*lines, *_summary_lines(verdicts, summary, paint), sep="\n", file=sys.stderr)
    return int(bool(failures))


def _readable(jobs: Iterator[Job]) -> Iterator[Job]:
    for job in jobs:
        if job.error:
            raise job.error
        yield job


def _failure_lines(
    router: Router, verdict: CaseResult, paint: Paint, is_explained: bool, in_full: bool
) -> Iterator[str]:
    case = verdict.case
    yield f"{paint('FAIL', 'bold red')} {paint(printable(case.name), 'bold')} ({printable(str(case.span))})"
    which = f"job {case.jobs.index(verdict.job) + 1} of {len(case.jobs)}: " * (len(case.jobs) > 1)
    yield from (printable(f"  {which}{problem.message}") for problem in verdict.problems)
    if not is_explained or verdict.is_rejected:
        return
    explanation = explain_seeded(router, verdict.job, verdict.outcome)
    text = ExplanationText(explanation, paint, in_full)
    names = dict.fromkeys(problem.attribute for problem in verdict.problems)
    if in_full or ("" in names and verdict.is_on_its_route):
        lines = [*text.overview()]
    elif verdict.is_on_its_route:
        lines = [*(line for name in names for line in text.story(explanation.story(name))), *text.problems()]
    else:
        lines = [*text.choice(), *text.problems()]
    yield from (f"  {line}".rstrip() for line in lines)


def _summary_lines(verdicts: list[CaseResult], summary: CoverageSummary, paint: Paint) -> Iterator[str]:
    if summary.gaps:
        yield paint("No case reaches", "bold")
        yield from columns(([(str(gap.span), PLACE), (gap.message, "")] for gap in summary.gaps), paint)
        yield ""
    failed = sum(bool(verdict.problems) for verdict in verdicts)
    result = (
        f"{counted(len(verdicts), 'case')}: {len(verdicts) - failed:,} passed"
        + f", {failed:,} failed" * bool(failed)
    )
    reach = f"reached {summary.routes_reached} of {counted(summary.routes, 'route')}"
    if summary.branches:
        reach += f" and {summary.branches_reached} of {summary.branches} branches"
    yield f"{paint(result, 'bold red' if failed or not verdicts else 'bold green')}; {reach}"


def _print_json(verdicts: list[CaseResult], summary: CoverageSummary, proofs: list[ClaimResult]) -> None:

    results = [
        {
            "name": verdict.case.name,
            "span": verdict.case.span,
            "passed": not verdict.problems,
            "route": route_name(verdict.outcome),
            "problems": [problem.message for problem in verdict.problems],
        }
        for verdict in verdicts
    ]
    failed = sum(bool(verdict.problems) for verdict in verdicts)
    counts = {"cases": len(verdicts), "passed": len(verdicts) - failed, "failed": failed}
    claims = [_claim_data(proof) for proof in proofs]
    print_json({**counts, "results": results, "coverage": summary, "claims": claims})


def _claim_data(proof: ClaimResult) -> dict[str, object]:
    from shunter.cli.render.proofs import answer_data

    return {"name": proof.claim.name, "span": proof.claim.span, **answer_data(proof.answer)}
