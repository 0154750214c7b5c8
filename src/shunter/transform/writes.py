"""Variables, SET, DEFAULT, EVALSET and EVALMACRO."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from shunter.classad.ad import store_line, value_line
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_value
from shunter.config.errors import excerpt
from shunter.config.syntax import is_macro_name
from shunter.diagnostics import ShunterError
from shunter.transform.recall import Recall
from shunter.transform.run import Run, SiteScope, Skipped, TransformError
from shunter.transform.statements import Assignment, Write
from shunter.transform.step import Part, Remember, Step, expanded, failure
from shunter.transform.taint import Formula, JobTextError, formula_of, reveal, set_line

T = TypeVar("T")


class Assign(Step):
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
            try:
                run.assign(name, text)
            except ShunterError as error:
                raise failure(error, self.statement.span) from None

    rehearse = run


class _WriteStep(Step):
    __slots__ = ("_key", "_name")

    statement: Write

    def __init__(self, statement: Write) -> None:
        self.statement = statement
        self._name = statement.name.text
        self._key = self._name.lower()

    def rehearse(self, run: Run) -> None:
        """HTCondor doesn't look at the value, but a macro cycle in it would hang its router."""
        try:
            expanded(self.statement.value, run)
        except TransformError as error:
            if error.rule == "macro-cycle":
                raise

    def _make(self, make: Callable[[str], T], run: Run) -> T | Skipped:
        """What `make` makes of the expanded value."""
        if not self._name:
            return self._skip("it names no attribute")
        text = expanded(self.statement.value, run)
        try:
            return make(text)
        except ParseError as error:
            return self._skip(f"{excerpt(reveal(text))} does not parse: {error.message}")
        except JobTextError as error:
            raise failure(error, self.statement.value.span()) from None

    def _skip(self, reason: str) -> Skipped:
        return Skipped(self.statement.span, f"{self.statement.keyword} {self._name} was skipped: {reason}")


class Set(_WriteStep):
    __slots__ = ("_lines", "_only_if_absent")

    def __init__(self, statement: Write) -> None:
        super().__init__(statement)
        self._lines = Recall(partial(self._make, partial(set_line, self._name)), len).result
        self._only_if_absent = statement.keyword == "DEFAULT"

    def run(self, run: Run) -> None:
        lines = run.ad.lines
        if self._only_if_absent and self._key in lines:
            return
        line = self._lines(run)
        if isinstance(line, str):
            store_line(lines, self._key, line)
        else:
            run.skipped.append(line)

    def for_each_job(self, remember: Remember) -> Part:
        from shunter.transform.forms import Forms, line_filler

        step = Set(self.statement)
        step._lines = Forms(self.statement, line_filler, self._lines).result
        return step


class _Evaluating(_WriteStep):
    __slots__ = ("_formulas",)

    def __init__(self, statement: Write) -> None:
        super().__init__(statement)
        self._formulas = Recall(partial(self._make, formula_of), _weigh_formula).result

    def run(self, run: Run) -> None:
        formula = self._formulas(run)
        if isinstance(formula, Skipped):
            run.skipped.append(formula)
            return
        try:
            self._store(run, formula)
        except EvaluationError as error:
            run.skipped.append(self._skip(error.message))

    def for_each_job(self, remember: Remember) -> Part:
        from shunter.transform.forms import Forms, formula_filler

        step = type(self)(self.statement)
        step._formulas = Forms(self.statement, formula_filler, self._formulas).result
        return step

    def _store(self, run: Run, formula: Formula) -> None:
        raise NotImplementedError


def _weigh_formula(made: Formula | Skipped) -> int:
    return made.weight if isinstance(made, Formula) else 0


class EvalSet(_Evaluating):
    __slots__ = ()

    def _store(self, run: Run, formula: Formula) -> None:
        value = evaluate(formula.expression, run.ad, None, run.context)
        store_line(run.ad.lines, self._key, value_line(self._name, value))


class EvalMacro(_Evaluating):
    __slots__ = ()

    def _store(self, run: Run, formula: Formula) -> None:
        value = run.macro_value(formula, run.ad)
        run.variables[self._key] = value if isinstance(value, str) else format_value(value, old=True)
