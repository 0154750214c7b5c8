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
    """The verdict on one claim. A refuted claim has the `example` that breaks it, which takes `route`."""

    claim: str
    verdict: Verdict
    example: Example | None = None
    route: str | None = None
    remarks: tuple[Remark, ...] = ()


def undecided(claim: str, why: Undecided, route: str | None = None) -> Answer:
    """The answer for a search that ended without a result."""
    return Answer(claim, "unknown", None, route, (Remark(f"the proof stops at {why.reason}", why.span),))
