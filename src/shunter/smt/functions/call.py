"""One call of a function: choosing between a model, the real engine and an uninterpreted result."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from math import prod
from typing import TypeAlias

from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.eval.functions.registry import find_function
from shunter.classad.eval.scope import as_expression
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.nodes import Call
from shunter.classad.values import Value
from shunter.diagnostics import Span
from shunter.smt.errors import NotModelledError
from shunter.smt.inputs import NOW
from shunter.smt.opaque import VALUE_SORTS, opaque
from shunter.smt.state import State
from shunter.smt.terms import (
    Sort,
    Term,
)
from shunter.smt.values import (
    FAILED,
    Symbolic,
    Union,
    combine,
    example,
    known,
)

Model: TypeAlias = Callable[..., Symbolic]

_MOST_CONSTANT_CALLS = 256
_READ_THE_CLOCK = ("currenttime", "timezoneoffset", "daytime", "formattime", "abstime")
_TYPE_TESTS = "isundefined iserror isstring isinteger isreal isboolean islist isclassad isabstime isreltime"
# Narrower result types than "any", where that helps a proof. Each may also be undefined or error.
_RESULT_SORTS = {
    name: sorts
    for sorts, names in [
        ([Sort.STRING], "string strcat join substr regexps replace replaceall mergeenvironment userhome"),
        ([Sort.STRING], "envv1tov2 listtoargs formattime interval"),
        ([Sort.INT], "int floor ceil ceiling round size stringlistsize strcmp stricmp versioncmp"),
        (
            [Sort.BOOL],
            f"{_TYPE_TESTS} bool regexp regexpmember stringlist_regexpmember member identicalmember",
        ),
        ([Sort.BOOL], "stringlistmember stringlistimember stringlistsubsetmatch stringlistisubsetmatch"),
        ([Sort.BOOL], "stringlistsintersect anycompare allcompare"),
        ([Sort.LIST], "split splitusername splitslotname argstolist"),
        ([Sort.INT, Sort.REAL, Sort.EXOTIC], "real pow"),
    ]
    for name in names.split()
}
_on_values: dict[str, Model] = {}
_on_cases: dict[str, Model] = {}


def on_values(names: str) -> Callable[[Model], Model]:
    """Return a decorator that registers the symbolic model of the named ClassAd functions.

    The model is called with the `Application` and each argument's whole guarded union.
    """
    return partial(_register, _on_values, names)


def on_cases(names: str) -> Callable[[Model], Model]:
    """Return a decorator that registers a case-by-case symbolic model of the named ClassAd functions.

    The model is called with the `Application` and one case of each argument, never all of them constant.
    """
    return partial(_register, _on_cases, names)


def _register(models: dict[str, Model], names: str, model: Model) -> Model:
    models.update(dict.fromkeys(names.lower().split(), model))
    return model


class Application:
    """One call of a ClassAd function under symbolic evaluation, with helpers for the function's model.

    The function must exist and accept the number of arguments. `span` is the line of the call.
    """

    def __init__(self, spelling: str, state: State, span: Span | None) -> None:
        self.spelling = spelling
        self.name = spelling.lower()
        self.state = state
        self.span = span

    def result(self, *arguments: Symbolic) -> Symbolic:
        """Return the call's symbolic value for these arguments.

        It comes from the function's model or, for constants, the real function; failing those, it is
        uninterpreted. Raises NotModelledError if an argument may fail to evaluate.
        """
        if any(FAILED in argument.cases for argument in arguments):
            raise NotModelledError(f"an argument of `{self.spelling}()` that may be circular")
        if model := _on_values.get(self.name):
            return model(self, *arguments)
        is_few_constants = prod(len(each.cases) for each in arguments) <= _MOST_CONSTANT_CALLS and all(
            case.is_constant for each in arguments for case in each.cases
        )
        if self.name in _READ_THE_CLOCK or not (is_few_constants or self.name in _on_cases):
            return self.uninterpreted(*arguments)
        return combine(self._result_for, *arguments)

    def _result_for(self, *cases: Term) -> Symbolic:
        if all(case.is_constant for case in cases):
            return self.by_example(*cases)
        if any(case.sort is Sort.EXOTIC for case in cases):
            return self.unknown(*cases)
        return _on_cases[self.name](self, *cases)

    def run(self, *values: Value, context: Context | None = None) -> Value:
        """Call the real ClassAd function on concrete values, and return its result."""
        function = find_function(self.name)
        assert function
        code = function.build(Call(self.spelling, []), list(values))
        return evaluate(as_expression(code), context=context or self.state.context)

    def _run_at(self, now: Value, *values: Value) -> Value:
        assert isinstance(now, int)
        return self.run(*values, context=Context(clock=lambda: now, release=self.state.config.release))

    def by_example(self, *cases: Term) -> Symbolic:
        """Call the real function on a sample value of each case, and return the result as a constant.

        This is right only if the cases are constants, or the result depends on their types alone.
        """
        try:
            return known(self.run(*map(example, cases)))
        except EvaluationError:
            return Union.of(FAILED)

    def unknown(self, *cases: Term) -> Symbolic:
        """Return an uninterpreted result, for argument cases that the function's model does not cover."""
        return self.uninterpreted(*map(Union.of, cases))

    def uninterpreted(self, *arguments: Symbolic) -> Symbolic:
        """The result as an uninterpreted function of the arguments."""
        sorts = {*_RESULT_SORTS.get(self.name, VALUE_SORTS), Sort.UNDEFINED, Sort.ERROR}
        construct = f"`{self.spelling}()`"
        if self.name in _READ_THE_CLOCK:
            return self.opaque(construct, [Union.of(NOW), *arguments], sorts, self._run_at)
        return self.opaque(construct, arguments, sorts, self.run)

    def opaque(
        self,
        construct: str,
        arguments: Iterable[Symbolic],
        sorts: Iterable[Sort],
        compute: Callable[..., Value] | None,
    ) -> Symbolic:
        """Return the result of an uninterpreted function of `arguments`, whose type is one of `sorts`.

        `construct` describes the function to the user, and also identifies it. `compute` gives its real
        result for concrete arguments.
        """
        # Before 25.13, what a version test does depends on how its name is spelt.
        name = construct if self.name.startswith("version") else construct.lower()
        return opaque((name, self.state.config.release), arguments, sorts, compute, construct, self.span)

    def text(self, value: Symbolic) -> Symbolic:
        """Convert a symbolic value to a string, as ClassAd's `string()` does."""
        return Application("string", self.state, self.span).result(value)


on_cases(_TYPE_TESTS)(Application.by_example)
on_values("debug")(lambda call, value: value)
