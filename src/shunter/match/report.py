"""What `match` finds out about one job."""

from typing import Literal, NamedTuple

from shunter.classad.ad import AdView

Verdict = Literal["starts", "busy", "claim-refused", "never", "depends"]
Side = Literal["job", "slot"]


class ClauseRow(NamedTuple):
    """A clause, and on how many slots it has each value. `within` is the attribute where it stands.

    `drained` counts the slots where it would hold with nothing running; None if that did not matter.
    """

    side: Side
    text: str
    within: str
    appended: bool
    true: int
    false: int
    undefined: int
    error: int
    drained: int | None
    values: tuple[str, ...]


class Suggestion(NamedTuple):
    """Changes to make together, and the result of matching the changed job."""

    changes: tuple[str, ...]
    verdict: Verdict
    slots: int


class MachineCopies(NamedTuple):
    """How many copies of the job would start on a machine, beside what runs there already."""

    machine: str
    copies: int


class Copies(NamedTuple):
    """`machines` counts all that take the job; `landings` may hold only the roomiest.

    `leaks` is whether reused dynamic slots break the job's limit on `Child*` lists; None if it sets none.
    """

    landings: tuple[MachineCopies, ...]
    machines: int
    leaks: bool | None


class ScheddAnswer(NamedTuple):
    """The verdict of one schedd that the job may be on, and its private ad, with guesses for `assumed`."""

    schedd: str
    verdict: Verdict
    ad: AdView
    assumed: tuple[str, ...]
    clauses: tuple[ClauseRow, ...]


class MatchReport(NamedTuple):
    """`slots` and `matching` leave dynamic slots aside. A conflict is clauses that no slot meets together."""

    verdict: Verdict
    reasons: tuple[str, ...]
    slots: int = 0
    matching: int = 0
    clauses: tuple[ClauseRow, ...] = ()
    conflicts: tuple[tuple[str, ...], ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    copies: Copies | None = None
    schedds: tuple[ScheddAnswer, ...] = ()
