"""Functions that convert and round numbers, and those that read the clock or draw one at random."""

from __future__ import annotations

from fractions import Fraction

from shunter.smt import numbers
from shunter.smt.errors import NotModelledError
from shunter.smt.functions.call import Application, on_cases, on_values
from shunter.smt.inputs import NOW, random_draw
from shunter.smt.operators import binary_case
from shunter.smt.terms import (
    Sort,
    Term,
    as_real,
    calculate,
    equal,
    floor,
    if_then_else,
    integer,
    negated,
    real,
)
from shunter.smt.values import (
    Symbolic,
    Union,
    choose,
    combine,
    known,
)


@on_cases("int real bool floor ceil ceiling round")
def _convert(call: Application, case: Term) -> Symbolic:
    if case.sort not in (Sort.INT, Sort.REAL):
        return call.unknown(case) if case.sort is Sort.STRING else call.by_example(case)
    if call.name == "bool":
        return binary_case("!=", case, integer(0))
    if call.name == "real" or case.sort is Sort.INT:
        return Union.of(numbers.as_double(case) if call.name == "real" else case)
    if call.name == "int":
        return Union.of(numbers.truncated(case))
    if call.name == "round":
        raised = calculate("+", case, real(Fraction(1, 2)))
        whole = floor(raised)
        is_tie = equal(as_real(whole), raised)
        even = calculate("-", whole, calculate("mod", whole, integer(2)))
        return Union.of(numbers.fitted(if_then_else(is_tie, even, whole)))
    return Union.of(numbers.fitted(floor(case) if call.name == "floor" else negated(floor(negated(case)))))


@on_cases("quantize")
def _quantize(call: Application, value: Term, step: Term) -> Symbolic:
    if not value.sort is step.sort is Sort.INT:
        return call.unknown(value, step)
    raised = numbers.wrapped(calculate("+", value, calculate("-", step, integer(1))))
    multiple = numbers.wrapped(calculate("*", numbers.quotient(raised, step), step))
    return choose(equal(step, integer(0)), Union.of(value), Union.of(multiple))


@on_values("time")
def _time(call: Application) -> Symbolic:
    return Union.of(NOW)


@on_values("random")
def _random(call: Application, bound: Symbolic | None = None) -> Symbolic:
    draw = random_draw(call.state.draws)
    call.state.draws += 1

    def scaled(case: Term) -> Symbolic:
        if case.sort not in (Sort.INT, Sort.REAL):
            return call.by_example(case)
        if not (case.is_constant and 0 < case.data < 2**31):
            raise NotModelledError("`random()` with such a bound")
        number = calculate("*", draw, real(case.data))
        return Union.of(floor(number) if case.sort is Sort.INT else number)

    return combine(scaled, bound or known(1.0))
