"""The answers of `prove`, as text and as JSON."""

import textwrap
import time
from collections.abc import Iterable, Iterator

from shunter.cli.render.layout import PLACE, Cell, columns
from shunter.cli.render.terminal import Paint, printable
from shunter.jobs import BARE_JOB
from shunter.prove.answers import Answer, Remark
from shunter.routing.router import Router
from shunter.smt.inputs import Example
from shunter.text import counted, listing

_STYLES = {"proved": "bold green", "refuted": "bold red", "unknown": "bold yellow"}
# A bare claim after the verdict reads as a fact.
_LEAD_INS = {"proved": "", "refuted": "the claim that ", "unknown": "whether "}
_WIDTH = 100


def answer_data(answer: Answer) -> dict[str, object]:
    """Return a proof's answer as data, for `--format json`."""
    example = answer.example
    return {
        "claim": answer.claim,
        "verdict": answer.verdict,
        "job": example and str(example.job),
        "route": answer.route,
        "odd": example.odd if example else [],
        "time": example and example.time,
        "remarks": [{"text": text, "place": span and str(span)} for text, span in answer.remarks],
    }


def answer_lines(answer: Answer, paint: Paint) -> Iterator[str]:
    """Yield the text of a proof's answer: the verdict, its reasons, and any counterexample job."""
    label = "changed" if answer.change else answer.verdict
    statement = answer.change or _LEAD_INS[answer.verdict] + answer.claim
    yield f"{paint(label, _STYLES[answer.verdict])}: {printable(statement)}"
    yield from _remark_lines([*answer.remarks, *_caveats(answer.example)], paint)
    if answer.example:
        yield ""
        yield from (f"    {printable(line)}" for line in str(answer.example.job).splitlines())


def _remark_lines(remarks: Iterable[Remark], paint: Paint) -> Iterator[str]:
    for text, span in remarks:
        yield f"  {printable(text)}" + (f"  {paint(printable(f'({span})'), PLACE)}" if span else "")


def _caveats(example: Example | None) -> Iterator[Remark]:
    if example and example.odd:
        yield Remark(
            f"only an odd job does this: here the type or value of {listing(example.odd)} is unusual"
        )
    if example and example.time is not None:
        moment = example.time
        shown = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment)) if 0 <= moment < 2**35 else moment
        yield Remark(f"it depends on the clock, here {shown}")


def reachability_lines(answers: list[Answer], paint: Paint) -> Iterator[str]:
    """Yield the report on which routes some job can reach.

    It has a summary, the unreachable and undecided routes, and an example job for each other route. `answers`
    has one answer for each route, and a last one on whether every eligible job takes a route.
    """
    *routes, unrouted = answers
    dead, unknown = (
        [each for each in routes if each.verdict == verdict] for verdict in ("proved", "unknown")
    )
    counts = [
        (len(routes) - len(dead) - len(unknown), "reached"),
        (len(dead), "dead"),
        (len(unknown), "unknown"),
    ]
    summary = ", ".join(f"{number:,} {state}" for number, state in counts if number)
    yield paint(f"{counted(len(routes), 'route')}: {summary}", "bold red" if dead else "bold")
    for answer in dead + unknown:
        state = "is dead" if answer.verdict == "proved" else "may or may not be reached"
        yield from ("", paint(printable(f"route {answer.route} {state}"), "bold"))
        yield from _remark_lines(answer.remarks, paint)
    if reached := [answer for answer in answers if answer.example]:
        yield from ("", paint("A job for each route", "bold"))
        yield from columns((row for answer in reached for row in _job_rows(answer)), paint)
    if not unrouted.example:
        yield from ("", *answer_lines(unrouted, paint))


def _job_rows(answer: Answer) -> Iterator[list[Cell]]:
    assert answer.example
    lines = sorted(filter(None, BARE_JOB.edits_to(answer.example.job).values()))
    yield [(answer.route or "(no route)", "bold"), ("; ".join(lines) or "a job with nothing special", "")]
    for text, span in (*answer.remarks, *_caveats(answer.example)):
        yield [("", ""), (f"{text} ({span})" if span else text, PLACE)]


def scope_lines(router: Router, overflow: bool, paint: Paint) -> list[str]:
    """Return the paragraph that tells the user which jobs and which router a proof covers."""
    text = (
        "A proof covers every job as it stands in the queue, after the schedd's own transforms, "
        f"under {'HTCondor' if router.kind == 'htcondor' else 'Shunter'}'s router, "
        f"{'whichever routes are full' if overflow else 'while no route is full'}. It assumes that each "
        "attribute that the router, a transform or a claim reads from the job is absent or a literal value, "
        "and that no string pasted outside quotes is an expression. Other attributes may hold expressions. "
        "So may Requirements, if only the stock transforms read it."
    )
    return [paint(line, PLACE) for line in textwrap.wrap(text, _WIDTH)]
