"""The base class of compiled statements, and the helpers that they share: tracing, memoizing and errors."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol, TypeVar

from shunter.cache import fast_paths_enabled
from shunter.config.errors import MacroFunctionError
from shunter.config.macros import expand
from shunter.config.scope import MacroScope
from shunter.config.text import SourceText
from shunter.diagnostics import ShunterError, Span
from shunter.memo import Budget, ReadSetTable
from shunter.release import Change
from shunter.transform.condition import Condition
from shunter.transform.run import Run, Skipped, TrackedRun, TransformError
from shunter.transform.statements import Arm, Statement

T = TypeVar("T")

# Shared, because a site has a memo table for each statement of each route.
MEMO_BUDGET = Budget(8 << 20)


class Runnable(Protocol):
    """Anything that can edit a run: a step, or a group of them."""

    def run(self, run: Run) -> None:
        """Edit the run's ad and variables."""


# Wraps steps so that their effects are replayed where possible. `replay` supplies it.
Planner = Callable[[list["Step"]], Runnable]


class Step:
    """A compiled statement."""

    __slots__ = ("statement",)

    statement: Statement

    def run(self, run: Run) -> None:
        """Carry out the statement. Raises TransformError if that fails the job."""
        raise NotImplementedError

    def trace(self, run: Run) -> None:
        """As `run`, and record the event in the run's trace."""
        observe(run, self.statement, self.run)

    def for_each_job(self, plan: Planner) -> Runnable:
        """Return what to run for every job if this step's effect varies too much to be worth memoizing.

        By default that is the step itself. A step with a body uses `plan` to memoize the body separately.
        """
        return self

    def dry_run(self, run: Run) -> None:
        """Carry out the statement for a dry run, which has no job. By default this does nothing."""


def run_steps(steps: Iterable[Step], run: Run) -> None:
    """Run the steps in order, tracing them if the run has a trace."""
    if run.trace is None:
        for step in steps:
            step.run(run)
    else:
        for step in steps:
            step.trace(run)


def observe(run: Run, subject: Statement | Arm | Condition | None, action: Callable[[Run], T]) -> T:
    """Call `action(run)` and return its result. If the run is traced, record what it read and changed.

    The record is an `Event` whose subject is `subject`.
    """
    if run.trace is None:
        return action(run)
    tracked = TrackedRun(run)
    result = action(tracked)
    run.trace.record(subject, tracked, result if isinstance(result, bool) else None)
    tracked.commit()
    return result


def memoized(compute: Callable[[Run], T], weigh: Callable[[T], int] = lambda _: 0) -> Callable[[Run], T]:
    """Wrap `compute` so that its result is memoized by the attributes and variables that it reads.

    `compute` must not edit the run or return None. `weigh` estimates a result's size in bytes.
    """
    table = ReadSetTable[T](MEMO_BUDGET)

    def result(run: Run) -> T:
        if run.trace is not None:
            return compute(run)
        signature = table.signature(run.ad, run.variables)
        if (known := table.results.get(signature)) is not None:
            return known
        if not table.is_repeat(signature):
            return compute(run)
        computed = compute(tracked := TrackedRun(run))
        run.skipped += tracked.skipped
        if tracked.is_repeatable() and not tracked.skipped:
            table.store(computed, weigh(computed), tracked.attribute_tracker, tracked.variable_tracker)
        return computed

    return result if fast_paths_enabled() else compute


def expanded(source: SourceText, scope: MacroScope) -> str:
    """The text with its macros replaced. Raises TransformError."""
    return with_macros(partial(expand, source.text, scope), source, scope)


def with_macros(compute: Callable[..., T], source: SourceText, scope: MacroScope) -> T:
    """Call `compute`, which expands the macros in `source`, and raise its errors as TransformError.

    In releases where a failing macro function does not stop a transform, such a failure is recorded as
    skipped, and `compute` is called again with `lenient=True`.
    """
    try:
        try:
            return compute()
        except MacroFunctionError as error:
            if not isinstance(scope, Run) or not scope.release.has(Change.MACRO_FAILURE_IS_EMPTY):
                raise
            scope.skipped.append(Skipped(source.span(), error.message))
            return compute(lenient=True)
    except ShunterError as error:
        raise failure(error, source.span()) from None


def failure(cause: ShunterError, span: Span) -> TransformError:
    """Convert an error into a TransformError, placed at `span` unless it has a position of its own."""
    found = cause.finding()
    return TransformError(
        found.message, found.span or span, found.help, rule=found.rule, related=found.related, code=found.code
    )
