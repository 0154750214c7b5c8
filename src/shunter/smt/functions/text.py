"""Functions that build and take apart strings."""

from __future__ import annotations

from functools import partial, reduce

from shunter.classad.values import ERROR, UNDEFINED
from shunter.smt import numbers, strings
from shunter.smt.functions.call import Application, on_cases, on_values
from shunter.smt.lists import members
from shunter.smt.terms import (
    Sort,
    Term,
    calculate,
    equal,
    if_then_else,
    integer,
    is_negative,
    string,
)
from shunter.smt.values import (
    ERROR_CASE,
    UNDEFINED_CASE,
    Symbolic,
    Union,
    choose,
    combine,
    known,
)


@on_values("strcat")
def _strcat(call: Application, *arguments: Symbolic) -> Symbolic:
    def append(start: Term, end: Term) -> Symbolic:
        if start.sort is end.sort is Sort.STRING:
            return Union.of(strings.joined([start, end]))
        return Union.of(end if start.sort is Sort.STRING else start)

    return reduce(partial(combine, append), map(call.text, arguments), known(""))


@on_values("join")
def _join(call: Application, *arguments: Symbolic) -> Symbolic:
    if not 0 < len(arguments) <= 2:
        return _joined(call, *arguments) if arguments else known("")

    def with_last(last: Term) -> Symbolic:
        if last.sort is not Sort.LIST:
            return _joined(call, *arguments[:-1], Union.of(last))
        if (items := members(last)) is None:
            return call.uninterpreted(*arguments[:-1], Union.of(last))
        return _joined(call, arguments[0] if len(arguments) == 2 else known(""), *items)

    return arguments[-1].then(with_last)


def _joined(call: Application, separator: Symbolic, *items: Symbolic) -> Symbolic:
    def append(glue: Term, start: Term, end: Term) -> Symbolic:
        if ERROR_CASE in (start, end) or UNDEFINED_CASE in (start, end):
            return Union.of(
                ERROR_CASE if ERROR_CASE in (start, end) else end if start is UNDEFINED_CASE else start
            )
        # HTCondor writes no separator while the result is still empty.
        both = strings.joined([start, glue if glue.sort is Sort.STRING else string(""), end])
        return choose(equal(start, string("")), Union.of(end), Union.of(both))

    glue = call.text(separator)
    result = reduce(partial(combine, append, glue), map(call.text, items), known(UNDEFINED))
    if not items:
        result = choose(glue.guard(UNDEFINED_CASE), result, known(""))
    return choose(glue.guard(ERROR_CASE), known(ERROR), result)


@on_cases("string")
def _string(call: Application, case: Term) -> Symbolic:
    if case.sort in (Sort.INT, Sort.STRING):
        return Union.of(strings.decimal(case) if case.sort is Sort.INT else case)
    return call.opaque("a real, a list or an ad as a string", [Union.of(case)], [Sort.STRING], call.run)


@on_values("toLower toUpper")
def _change_case(call: Application, value: Symbolic) -> Symbolic:
    change = call.name.removeprefix("to")
    return call.text(value).then(
        lambda text: Union.of(strings.changed_case(text, change) if text.sort is Sort.STRING else text)
    )


@on_cases("strcmp stricmp")
def _compare(call: Application, left: Term, right: Term) -> Symbolic:
    if not left.sort is right.sort is Sort.STRING:
        return call.unknown(left, right)
    caseless = call.name == "stricmp"
    unequal = choose(strings.comes_before(left, right, caseless=caseless), known(-1), known(1))
    return choose(strings.same_text(left, right, caseless=caseless), known(0), unequal)


@on_cases("size")
def _size(call: Application, case: Term) -> Symbolic:
    if (items := members(case)) is not None:
        return known(len(items))
    if case.sort is Sort.STRING:
        return Union.of(strings.length(case))
    return call.unknown(case) if case.sort in (Sort.LIST, Sort.AD) else call.by_example(case)


@on_cases("substr")
def _substring(call: Application, text: Term, *bounds: Term) -> Symbolic:
    if text.sort is not Sort.STRING or any(bound.sort is not Sort.INT for bound in bounds):
        return call.by_example(text, *bounds)

    def position(bound: Term, size: Term) -> Term:
        """As in a Python slice, a negative number counts from the end."""
        bound = numbers.low_32_bits(bound)
        from_end = calculate("+", size, bound)
        return if_then_else(
            is_negative(bound), if_then_else(is_negative(from_end), integer(0), from_end), bound
        )

    size = strings.length(text)
    start = position(bounds[0], size)
    rest = calculate("-", size, start)
    return Union.of(strings.substring(text, start, position(bounds[1], rest) if bounds[1:] else rest))
