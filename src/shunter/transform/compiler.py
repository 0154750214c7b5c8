"""Compile statements to steps. The steps for control flow are here: REQUIREMENTS, `if` and `include`."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from shunter.config.conditions import condition_holds
from shunter.config.files import read_include
from shunter.config.limits import MAX_INCLUDE_DEPTH
from shunter.diagnostics import Finding, ShunterError
from shunter.transform.condition import Condition
from shunter.transform.moves import MoveMatching, MoveOne
from shunter.transform.parser import parse_transform, use_refused
from shunter.transform.run import Run, SiteScope, Skipped, TransformError
from shunter.transform.statements import (
    Arm,
    Assignment,
    Branch,
    Directive,
    Invalid,
    Move,
    Statement,
    Transform,
    Write,
)
from shunter.transform.step import (
    Planner,
    Runnable,
    Step,
    expanded,
    failure,
    memoized,
    observe,
    run_steps,
    with_macros,
)
from shunter.transform.taint import reveal
from shunter.transform.writes import Assign, EvalMacro, EvalSet, Set

_WRITES = {"SET": Set, "DEFAULT": Set, "EVALSET": EvalSet, "EVALMACRO": EvalMacro}


def compile_transform(transform: Transform, guarded: bool) -> list[Step]:
    """The transform's steps. If `guarded`, they run only where its REQUIREMENTS hold."""
    steps = _compile_all(transform.statements, 0)
    return [_Guard(transform.requirements, steps)] if guarded and transform.requirements else steps


def dry_run(transform: Transform, run: Run) -> None:
    """Run a transform with no job, as HTCondor does at load. Raises TransformError where that fails."""
    for step in compile_transform(transform, guarded=False):
        step.dry_run(run)


def _compile_all(statements: Iterable[Statement], depth: int) -> list[Step]:
    return [_compile(statement, depth) for statement in statements]


def _compile(statement: Statement, depth: int) -> Step:
    match statement:
        case Write():
            return _WRITES[statement.keyword](statement)
        case Assignment():
            return Assign(statement)
        case Move():
            return MoveOne(statement) if statement.options is None else MoveMatching(statement)
        case Branch():
            return _Choose(statement, depth)
        case Directive():
            return _Include(statement, depth) if statement.line.kind == "include" else _Message(statement)
    assert isinstance(statement, Invalid)
    return _Fail(statement)


class _Guard(Step):
    """A transform's REQUIREMENTS, with the steps that they guard."""

    __slots__ = ("_condition", "_steps")

    def __init__(self, condition: Condition, steps: list[Step]) -> None:
        self._condition = condition
        self._steps = steps

    def run(self, run: Run) -> None:
        if observe(run, self._condition, self._holds):
            run_steps(self._steps, run)

    trace = run

    def for_each_job(self, plan: Planner) -> Runnable:
        return _Switch([(memoized(self._holds), plan(self._steps))])

    def _holds(self, run: Run) -> bool:
        return self._condition.holds(run.ad, run.context)


class _Nesting(Step):
    """A step that runs the other steps which `_body` picks."""

    __slots__ = ()

    def _body(self, run: Run) -> list[Step]:
        raise NotImplementedError

    def run(self, run: Run) -> None:
        run_steps(self._body(run), run)

    trace = run

    def dry_run(self, run: Run) -> None:
        for step in self._body(run):
            step.dry_run(run)


class _Choose(_Nesting):
    """An `if` statement, with its `elif` and `else` arms."""

    __slots__ = ("_arms",)

    def __init__(self, statement: Branch, depth: int) -> None:
        self._arms = [(arm, _compile_all(arm.body, depth)) for arm in statement.arms]

    def _body(self, run: Run) -> list[Step]:
        for arm, steps in self._arms:
            if observe(run, arm, partial(_is_taken, arm)):
                return steps
        return []

    def for_each_job(self, plan: Planner) -> Runnable:
        return _Switch([(_test_for_each_job(arm), plan(steps)) for arm, steps in self._arms])


class _Switch:
    """Runs the first body whose test holds. The tests are made for every job; the bodies are replayed."""

    __slots__ = ("_cases",)

    def __init__(self, cases: list[tuple[Callable[[Run], bool], Runnable]]) -> None:
        self._cases = cases

    def run(self, run: Run) -> None:
        for holds, body in self._cases:
            if holds(run):
                body.run(run)
                return


def _test_for_each_job(arm: Arm) -> Callable[[Run], bool]:
    """The arm's test. `defined MY.x` is not memoized, since the attribute may have many values."""
    if arm.condition and (found := re.fullmatch(r"(?ai)(!?) *defined +(my\.\w+)", arm.condition.text)):
        negated, name = bool(found[1]), found[2]
        return lambda run: run.is_defined(name) != negated
    return memoized(partial(_is_taken, arm))


def _is_taken(arm: Arm, run: Run) -> bool:
    condition = arm.condition
    return condition is None or with_macros(partial(condition_holds, condition.text, run), condition, run)


class _Include(_Nesting):
    """An `include` statement. A file is read once for each compilation; a command runs for every job."""

    __slots__ = ("_depth", "_files")

    statement: Directive

    def __init__(self, statement: Directive, depth: int) -> None:
        self.statement = statement
        self._depth = depth
        self._files: dict[str, list[Step]] = {}

    def _body(self, run: Run) -> list[Step]:
        line = self.statement.line
        target = expanded(line.value, SiteScope(run))
        if target in self._files:
            return self._files[target]
        if self._depth >= MAX_INCLUDE_DEPTH:
            raise TransformError(f"includes are nested over {MAX_INCLUDE_DEPTH} deep", self.statement.span)
        try:
            steps = _compile_all(included_statements(self.statement, run), self._depth + 1)
        except ShunterError as error:
            raise failure(error, self.statement.span) from None
        if {"command", "output"}.intersection(line.name.text.split()) or target.endswith("|"):
            run.note_unrepeatable()
        else:
            self._files[target] = steps
        return steps


def included_statements(include: Directive, run: Run) -> list[Statement]:
    """Read and parse the file or command output that an `include` names, and return its statements.

    There are none if an `ifexist` file is missing. Raises ShunterError.
    """
    source = read_include(run.config.sources, include.line, SiteScope(run), [], run.config.allow_commands)
    return (
        parse_transform("", source.span(), source, included=True, release=run.release).statements
        if source is not None
        else []
    )


class _Message(Step):
    """A `warning` or `error` statement, or a `use`, which is always an error here."""

    __slots__ = ()

    statement: Directive

    def __init__(self, statement: Directive) -> None:
        self.statement = statement

    def run(self, run: Run) -> None:
        line = self.statement.line
        if line.kind == "use":
            raise _as_error(use_refused(line))
        text = reveal(expanded(line.value, run))
        if line.kind == "error":
            raise TransformError(text or "`error` was reached", self.statement.span)
        run.skipped.append(Skipped(self.statement.span, text))

    dry_run = run


class _Fail(Step):
    """A statement that does not parse. It fails each job that reaches it."""

    __slots__ = ()

    statement: Invalid

    def __init__(self, statement: Invalid) -> None:
        self.statement = statement

    def run(self, run: Run) -> None:
        raise _as_error(self.statement.finding)

    def dry_run(self, run: Run) -> None:
        if self.statement.fails_dry_run:
            self.run(run)


def _as_error(finding: Finding) -> TransformError:
    return TransformError(finding.message, finding.span, finding.help)
