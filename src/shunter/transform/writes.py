"""The steps that write a variable or an attribute: assignments, SET, DEFAULT, EVALSET and EVALMACRO."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from shunter.classad.ad import value_line
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_value
from shunter.config.errors import excerpt
from shunter.config.syntax import is_macro_name
from shunter.diagnostics import ShunterError
from shunter.transform.run import Run, SiteScope, Skipped, TransformError
from shunter.transform.statements import Assignment, Write
from shunter.transform.step import Step, expanded, failure, memoized
from shunter.transform.taint import Formula, JobTextError, formula_of, reveal, set_line

T = TypeVar("T")


class Assign(Step):
    """`name = value`, which sets a variable."""

    __slots__ = ()

    statement: Assignment

    def __init__(self, statement: Assignment) -> None:
        self.statement = statement

    def run(self, run: Run) -> None:
        name, text = expanded(self.statement.name, SiteScope(run)), self.statement.value.text
        if name.startswith(("+", "-")):
            # Submit-file syntax. It defines a macro and leaves the job alone.
            run.variables[f"my.{name[1:].lower()}"] = text if name[0] == "+" else ""
        elif not is_macro_name(name):
            raise TransformError(f"{excerpt(name)} is not a variable name", self.statement.name.span())
        else:
            if self.statement.initial and not run.raw(name):
                text = self.statement.initial.text
            try:
                run.assign(name, text)
            except ShunterError as error:
                raise failure(error, self.statement.span) from None

    dry_run = run


class _WriteStep(Step):
    __slots__ = ("_key", "_name")

    statement: Write

    def __init__(self, statement: Write) -> None:
        self.statement = statement
        self._name = statement.name.text
        self._key = self._name.lower()

    def dry_run(self, run: Run) -> None:
        """Look only for a macro cycle. HTCondor ignores the value here, but a cycle would hang it later."""
        try:
            expanded(self.statement.value, run)
        except TransformError as error:
            if error.rule == "macro-cycle":
                raise

    def _make(self, make: Callable[[str], T], run: Run) -> T | Skipped:
        """Expand the statement's value and pass it to `make`, which parses it."""
        if not self._name:
            return self._skip("it names no attribute")
        text = expanded(self.statement.value, run)
        try:
            return make(text)
        except ParseError as error:
            return self._skip(f"{excerpt(reveal(text))} does not parse: {error.message}")
        except JobTextError as error:
            raise failure(error, self.statement.value.span()) from None

    def _write(self, run: Run, line: str) -> None:
        run.ad.set_line(self._key, line)
        run.note_growth(len(line), self.statement)

    def _skip(self, reason: str) -> Skipped:
        return Skipped(self.statement.span, f"{self.statement.keyword} {self._name} was skipped: {reason}")


class Set(_WriteStep):
    """SET and DEFAULT, which store an expression without evaluating it."""

    __slots__ = ("_line_for", "_only_if_absent")

    def __init__(self, statement: Write) -> None:
        super().__init__(statement)
        self._line_for = memoized(partial(self._make, partial(set_line, self._name)), len)
        self._only_if_absent = statement.keyword == "DEFAULT"

    def run(self, run: Run) -> None:
        if self._only_if_absent and self._key in run.ad:
            return
        line = self._line_for(run)
        if isinstance(line, str):
            self._write(run, line)
        else:
            run.skipped.append(line)


class _Evaluating(_WriteStep):
    __slots__ = ("_formula_for",)

    def __init__(self, statement: Write) -> None:
        super().__init__(statement)
        self._formula_for = memoized(partial(self._make, formula_of), _weigh_formula)

    def run(self, run: Run) -> None:
        formula = self._formula_for(run)
        if isinstance(formula, Skipped):
            run.skipped.append(formula)
            return
        try:
            self._store(run, formula)
        except EvaluationError as error:
            run.skipped.append(self._skip(error.message))

    def _store(self, run: Run, formula: Formula) -> None:
        raise NotImplementedError


def _weigh_formula(made: Formula | Skipped) -> int:
    return made.weight if isinstance(made, Formula) else 0


class EvalSet(_Evaluating):
    """EVALSET, which stores an expression's value in an attribute."""

    __slots__ = ()

    def _store(self, run: Run, formula: Formula) -> None:
        value = evaluate(formula.expression, run.ad, None, run.context)
        self._write(run, value_line(self._name, value))


class EvalMacro(_Evaluating):
    """EVALMACRO, which stores an expression's value, as text, in a variable."""

    __slots__ = ()

    def _store(self, run: Run, formula: Formula) -> None:
        value = run.macro_value(formula, run.ad)
        run.variables[self._key] = value if isinstance(value, str) else format_value(value, old=True)
