"""Symbolic ClassAd values: unions of guarded cases."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import reduce
from math import isfinite, prod
from typing import Any, Generic, TypeAlias, TypeVar

from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.syntax.parser import parse
from shunter.classad.values import ERROR, UNDEFINED, AdValue, ListValue, Value
from shunter.smt.terms import (
    FALSE,
    TRUE,
    Sort,
    Term,
    any_of,
    boolean,
    if_then_else,
    integer,
    make,
    real,
    string,
)

T_co = TypeVar("T_co", bound=Hashable, covariant=True)
U = TypeVar("U", bound=Hashable)

# Past this many combinations of operands, cases of one sort are merged first.
_MOST_COMBINATIONS = 1024


class Union(Generic[T_co]):
    """A guarded union: a symbolic value that is one of several cases, depending on the job.

    `cases` maps each case to its guard, the condition under which it applies. Exactly one guard holds for any
    job.
    """

    __slots__ = ("cases",)

    def __init__(self, guarded: Iterable[tuple[T_co, Term]]) -> None:
        guards: dict[T_co, list[Term]] = {}
        for case, guard in guarded:
            if guard is not FALSE:
                guards.setdefault(case, []).append(guard)
        self.cases: Mapping[T_co, Term] = {
            case: TRUE if len(guards) == 1 else any_of(found) if found[1:] else found[0]
            for case, found in guards.items()
        }

    @staticmethod
    def of(case: U) -> Union[U]:
        """A union with just one case."""
        return Union([(case, TRUE)])

    @staticmethod
    def merge(guarded: Iterable[tuple[Union[U], Term]]) -> Union[U]:
        """Merge (union, guard) pairs into one union, which equals each of them where its guard holds."""
        return Union(
            (case, guard & inner)
            for union, guard in guarded
            if guard is not FALSE
            for case, inner in union.cases.items()
        )

    def __iter__(self) -> Iterator[tuple[T_co, Term]]:
        """Each case with its guard."""
        return iter(self.cases.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Union) and self.cases == other.cases

    def __hash__(self) -> int:
        return hash(frozenset(self.cases.items()))

    def guard(self, case: Any) -> Term:
        """Return the condition under which `case` applies; FALSE if the union has no such case."""
        return self.cases.get(case, FALSE)

    def where(self, test: Callable[[T_co], Term]) -> Term:
        """The condition under which the case that applies passes `test`."""
        return any_of(guard & test(case) for case, guard in self)

    def without(self, unwanted: Hashable) -> Union[T_co]:
        """Return the union without the case `unwanted`. It is valid only where that case does not apply."""
        return Union((case, guard) for case, guard in self if case != unwanted)

    def then(self, function: Callable[[T_co], Union[U]]) -> Union[U]:
        """Apply `function` to each case, and merge the results."""
        return Union.merge((function(case), guard) for case, guard in self)


def choose(condition: Term, then: Union[U], otherwise: Union[U]) -> Union[U]:
    """Return the guarded union that is `then` where the condition holds, and `otherwise` elsewhere."""
    if condition.is_constant or then == otherwise:
        return then if condition is TRUE else otherwise
    return Union.merge([(then, condition), (otherwise, ~condition)])


# Booleans are always the two constant cases, so that logic stays in the guards.
Symbolic: TypeAlias = Union[Term]

FAILED = make("failed", Sort.FAILED)
ABSENT = make("absent", Sort.ABSENT)


def constant(value: Value) -> Term:
    """Return the constant term for a ClassAd value. A list or an ad must hold only literals."""
    match value:
        case bool():
            return boolean(value)
        case int():
            return integer(value)
        case float() if isfinite(value):
            return real(value)
        case str():
            return string(value)
        case ListValue() | AdValue():
            sort = Sort.LIST if isinstance(value, ListValue) else Sort.AD
            return make("constant", sort, data=value, key=(type(value).__name__, repr(value.node())))
    sort = Sort.UNDEFINED if value is UNDEFINED else Sort.ERROR if value is ERROR else Sort.EXOTIC
    return make("constant", sort, data=value, key=repr(value))


def known(value: Value) -> Symbolic:
    """Wrap a concrete ClassAd value as a symbolic one, which is the same for every job."""
    return Union.of(constant(value))


def _value(text: str) -> Value:
    return evaluate(compile_expression(parse(text)))


_EXAMPLES: dict[Sort, Value] = {
    Sort.INT: 1,
    Sort.REAL: 1.0,
    Sort.STRING: "a",
    Sort.LIST: _value("{}"),
    Sort.AD: _value("[]"),
    Sort.EXOTIC: float("nan"),
}
UNDEFINED_CASE, ERROR_CASE = constant(UNDEFINED), constant(ERROR)


def example(case: Term) -> Value:
    """Return a concrete value for a case: its own if it is a constant, and otherwise a sample of its type."""
    if not case.is_constant:
        return _EXAMPLES[case.sort]
    value: Value = float(case.data) if case.sort is Sort.REAL else case.data
    return value


def from_condition(condition: Term) -> Symbolic:
    """Turn a formula into a symbolic ClassAd boolean: true where it holds, and false elsewhere."""
    return Union([(TRUE, condition), (FALSE, ~condition)])


def combine(function: Callable[..., Symbolic], *operands: Symbolic) -> Symbolic:
    """Apply `function` to each possible combination of the operands' cases, and merge the results.

    Where an operand has failed to evaluate, so does the result.
    """
    if prod(len(operand.cases) for operand in operands) > _MOST_COMBINATIONS:
        operands = tuple(map(_one_case_for_each_sort, operands))
    combinations: list[tuple[tuple[Term, ...], Term]] = [((), TRUE)]
    for operand in operands:
        combinations = [
            ((*cases, case), both)
            for cases, guard in combinations
            for case, inner in operand
            if (both := guard & inner) is not FALSE
        ]
    return Union.merge(
        (Union.of(FAILED) if FAILED in cases else function(*cases), guard) for cases, guard in combinations
    )


def select(guarded: list[tuple[Term, Term]]) -> Term:
    """Build an if-then-else chain that gives the term whose guard holds, or the first term if none does.

    The terms must all be numbers or strings of one sort.
    """
    return reduce(lambda rest, pair: if_then_else(pair[1], pair[0], rest), guarded[1:], guarded[0][0])


def _one_case_for_each_sort(value: Symbolic) -> Symbolic:
    groups: dict[Sort | Term, list[tuple[Term, Term]]] = {}
    for case, guard in value:
        is_mergeable = case.sort in (Sort.INT, Sort.REAL, Sort.STRING)
        groups.setdefault(case.sort if is_mergeable else case, []).append((case, guard))
    return Union((select(group), any_of(guard for _, guard in group)) for group in groups.values())
