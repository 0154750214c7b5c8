"""A record of what the engine did to one job, from which explanations are built."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from shunter.transform.taint import reveal

if TYPE_CHECKING:
    from shunter.classad.values import Value
    from shunter.transform.condition import Condition
    from shunter.transform.run import TrackedRun
    from shunter.transform.statements import Arm, Statement, Transform


class Event(NamedTuple):
    """One statement that ran, or one test that was made.

    Keys are lower case and None means absent. Attributes are whole lines, `Name = expression`. A variable
    that was read as None fell through to the configuration. `subject` is an Arm for an `if`, `elif` or
    `else`, the Condition for a transform's REQUIREMENTS, and None for the router's own edits, which have no
    `transform` either. `changes` has each written attribute's old and new line. `held` is a test's result,
    and None for a statement. `skipped` says why a statement did nothing, or is empty.
    """

    subject: Statement | Arm | Condition | None
    transform: Transform | None
    read: dict[str, str | None]
    variables_read: dict[str, str | None]
    changes: dict[str, tuple[str | None, str | None]]
    variable_changes: dict[str, str]
    held: bool | None = None
    skipped: str = ""


class Attempt(NamedTuple):
    """A route's condition and its value for the source job. A route with no condition has the value true."""

    route: str
    value: Value


class Trace:
    """The routes tried and the statements run for one job. Pass one to the router, which fills it in.

    `transform` is the transform that is running at the moment.
    """

    __slots__ = ("attempts", "events", "transform")

    def __init__(self) -> None:
        self.attempts: list[Attempt] = []
        self.events: list[Event] = []
        self.transform: Transform | None = None

    def record(self, subject: Statement | Arm | Condition | None, run: TrackedRun, held: bool | None) -> None:
        """Add an event with what `subject` read and changed in `run`. Call it before `run.commit()`.

        `held` is the result if the subject is a test, and otherwise None.
        """
        attributes, variables = run.attribute_tracker, run.variable_tracker
        lines = attributes.base
        event = Event(
            subject,
            self.transform,
            attributes.reads,
            {name: text and reveal(text) for name, text in variables.reads.items()},
            {key: (lines.get(key), new) for key, new in attributes.changes.items() if new or key in lines},
            {name: reveal(text) for name, text in run.assigned().items()} if variables.changes else {},
            held,
            "; ".join(skipped.message for skipped in run.skipped) if run.skipped else "",
        )
        self.events.append(event)

    def attempted(self, route: str, value: Value) -> None:
        """Note that a route's condition was evaluated."""
        self.attempts.append(Attempt(route, value))
