"""What a proof comes to."""

from typing import Literal, NamedTuple

from shunter.diagnostics import Span
from shunter.smt.inputs import Example
from shunter.smt.solver import Undecided

Verdict = Literal["proved", "refuted", "unknown"]


class Remark(NamedTuple):
    """A fact that explains an answer, with the line that it is about."""

    text: str
    span: Span | None = None


class Answer(NamedTuple):
    """The verdict on one claim: proved, refuted or unknown.

    A refuted claim has a counterexample job in `example`, and the name of that job's route in `route`. If
    the claim compares two configurations, `change` says what happens instead.
    """

    claim: str
    verdict: Verdict
    example: Example | None = None
    route: str | None = None
    remarks: tuple[Remark, ...] = ()
    change: str = ""


def undecided(claim: str, why: Undecided, route: str | None = None) -> Answer:
    """Return the "unknown" answer to a claim, with a remark on why the search was inconclusive."""
    return Answer(claim, "unknown", None, route, (Remark(f"the proof stops at {why.reason}", why.span),))
