"""A compiled statement, and running one under a trace."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from shunter.config.macros import MacroScope, expand
from shunter.config.text import SourceText
from shunter.diagnostics import ShunterError, Span
from shunter.transform.condition import Condition
from shunter.transform.run import Run, TransformError, WatchedRun
from shunter.transform.statements import Arm, Statement

T = TypeVar("T")


class Part(Protocol):
    def run(self, run: Run) -> None: ...


# Makes a part of steps, which remembers what it can of their effects.
Remember = Callable[[list["Step"]], Part]


class Step:
    __slots__ = ("statement",)

    statement: Statement

    def run(self, run: Run) -> None:
        raise NotImplementedError

    def trace(self, run: Run) -> None:
        observe(run, self.statement, self.run)

    def for_each_job(self, remember: Remember) -> Part:
        """What to run once the step's effect has turned out not worth remembering as a whole."""
        return self

    def rehearse(self, run: Run) -> None:
        """HTCondor's dry run at load: there is no job, and only variables and branches take effect."""


def run_steps(steps: Iterable[Step], run: Run) -> None:
    if run.trace is None:
        for step in steps:
            step.run(run)
    else:
        for step in steps:
            step.trace(run)


def observe(run: Run, subject: Statement | Arm | Condition | None, action: Callable[[Run], T]) -> T:
    """Do the action and, if the run is traced, record what it read and changed."""
    if run.trace is None:
        return action(run)
    watched = WatchedRun(run)
    result = action(watched)
    run.trace.record(subject, watched, result if isinstance(result, bool) else None)
    watched.commit()
    return result


def expanded(source: SourceText, scope: MacroScope) -> str:
    try:
        return expand(source.text, scope)
    except ShunterError as error:
        raise failure(error, source.span()) from None


def failure(cause: ShunterError, span: Span) -> TransformError:
    """The cause, as the reason that a job fails at `span`."""
    found = cause.finding()
    return TransformError(
        found.message, found.span or span, found.help, rule=found.rule, related=found.related
    )
