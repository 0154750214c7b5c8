"""The data that `match` reports for one job."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from shunter.classad.ad import AdView

Verdict = Literal["starts", "busy", "claim-refused", "never", "depends", "held"]
Side = Literal["job", "slot"]


class ClauseRow(NamedTuple):
    """One row of the report's table: a clause, and the number of slots on which it has each value.

    `within` is the attribute that holds the clause. `drained` counts the slots where it would hold with
    nothing running, and is None if that was not worked out. `values` describe the attributes that it read.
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
    """A set of changes that would help a job to start, with the `verdict` and number of `slots` it would get.

    `changes` is the advice in words. `edits` maps attribute keys to new lines for the job's ad, or to None to
    delete one. It is empty if the slots must change instead.
    """

    changes: tuple[str, ...]
    verdict: Verdict
    slots: int
    edits: Mapping[str, str | None]


class MachineCopies(NamedTuple):
    """How many copies of the job would start on a machine, beside what runs there already."""

    machine: str
    copies: int


class Copies(NamedTuple):
    """How many identical jobs could start at once, by machine.

    `machines` counts all that accept the job, while `landings` may list only those with most room. A job can
    limit its number per machine by testing a partitionable slot's `Child*` lists. `leaks` is true if it could
    exceed that limit by reusing an existing dynamic slot, and None if it sets no such limit.
    """

    landings: tuple[MachineCopies, ...]
    machines: int
    leaks: bool | None


class ScheddAnswer(NamedTuple):
    """One schedd's verdict on a job of the scheduler or local universe, which it would run itself.

    `ad` models the schedd's internal ad that the job is tested against. Its `assumed` attributes are guesses.
    """

    schedd: str
    verdict: Verdict
    ad: AdView
    assumed: tuple[str, ...]
    clauses: tuple[ClauseRow, ...]


class MatchReport(NamedTuple):
    """The verdict on a job, with its reasons and evidence.

    `slots` and `matching` leave dynamic slots out. Each of `conflicts` is a set of clauses that no slot meets
    together.
    """

    verdict: Verdict
    reasons: tuple[str, ...]
    slots: int = 0
    matching: int = 0
    clauses: tuple[ClauseRow, ...] = ()
    conflicts: tuple[tuple[str, ...], ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    copies: Copies | None = None
    schedds: tuple[ScheddAnswer, ...] = ()
