"""Functions that search a string, a string list or a list, or sum one up."""

from __future__ import annotations

from functools import partial, reduce

from shunter.classad.eval.regex import PatternError, compile_pattern
from shunter.classad.eval.scope import List, Nowhere
from shunter.classad.strings import C_SPACE, split_items, to_bytes
from shunter.classad.values import ERROR, UNDEFINED, Value
from shunter.smt import numbers, strings
from shunter.smt.functions.call import Application, on_cases
from shunter.smt.lists import members
from shunter.smt.opaque import VALUE_SORTS
from shunter.smt.operators import binary, binary_case, conditional, first_defined
from shunter.smt.patterns import search_language
from shunter.smt.terms import (
    TRUE,
    Sort,
    Term,
    any_of,
    string,
)
from shunter.smt.values import (
    ERROR_CASE,
    UNDEFINED_CASE,
    Symbolic,
    Union,
    combine,
    from_condition,
    known,
)

_NO_OPTIONS = string("")


@on_cases("regexp")
def _regexp(call: Application, pattern: Term, text: Term, options: Term = _NO_OPTIONS) -> Symbolic:
    if any(case.sort is not Sort.STRING for case in (pattern, text, options)):
        return call.by_example(pattern, text, options)
    if pattern.is_constant and options.is_constant:
        letters = "".join(filter(options.data.__contains__, "imsx"))
        try:
            compile_pattern(pattern.data, letters)
        except PatternError:
            return known(ERROR)
        if language := search_language(pattern.data, letters):
            return from_condition(strings.is_in(text, language))
    construct = "`regexp()` with a pattern that is not constant or not regular"
    return call.opaque(construct, map(Union.of, (pattern, text, options)), [Sort.BOOL, Sort.ERROR], call.run)


@on_cases("stringListMember stringListIMember")
def _string_list_member(
    call: Application, wanted: Term, text: Term, delimiters: Term = UNDEFINED_CASE
) -> Symbolic:
    given = wanted, text, delimiters
    if any(case.sort not in (Sort.STRING, Sort.UNDEFINED) for case in given):
        return call.by_example(*given)
    wanted, text = (string("") if case is UNDEFINED_CASE else case for case in (wanted, text))
    if not delimiters.is_constant or wanted.is_constant == text.is_constant:
        return call.unknown(*given)
    marks = ", \t\r\n" if delimiters is UNDEFINED_CASE else delimiters.data
    caseless = call.name == "stringlistimember"
    if text.is_constant:
        items = map(string, split_items(text.data, marks))
        return from_condition(any_of(strings.same_text(wanted, item, caseless=caseless) for item in items))
    if any(mark.isalpha() for mark in marks):
        return call.unknown(*given)
    if split_items(wanted.data, marks) != [wanted.data]:
        return known(False)
    return from_condition(_lists(text, strings.word(wanted.data, caseless=caseless), marks, C_SPACE))


@on_cases("stringListsIntersect")
def _string_lists_intersect(call: Application, *given: Term) -> Symbolic:
    if any(case.sort is not Sort.STRING for case in given):
        return call.by_example(*given)
    (listed, text), delimiters = sorted(given[:2], key=lambda case: not case.is_constant), given[2:]
    if not all(case.is_constant for case in (listed, *delimiters)):
        return call.unknown(*given)
    marks = "".join(case.data for case in delimiters) or " ,"
    words = map(strings.word, split_items(listed.data, marks, trim=False))
    return from_condition(_lists(text, strings.union(*words), marks, ""))


def _lists(text: Term, items: Term, delimiters: str, padding: str) -> Term:
    """Whether a string list has an item from the language `items`, with any of `padding` around it."""
    delimiter = strings.one_of(strings.byte_set(to_bytes(delimiters)))
    spaces = strings.repeat(strings.one_of(strings.byte_set(to_bytes(padding))))
    before = strings.repeat(strings.sequence(strings.ANYTHING, delimiter), 0, 1)
    after = strings.repeat(strings.sequence(delimiter, strings.ANYTHING), 0, 1)
    return strings.is_in(text, strings.sequence(before, spaces, items, spaces, after))


@on_cases("member identicalMember")
def _member(call: Application, value: Term, listed: Term) -> Symbolic:
    is_member = call.name == "member"
    if (
        listed.sort is not Sort.LIST
        or value.sort in (Sort.LIST, Sort.AD)
        or (is_member and value in (UNDEFINED_CASE, ERROR_CASE))
    ):
        return call.by_example(value, listed)
    if (items := members(listed)) is None:
        return call.unknown(value, listed)
    op = "==" if is_member else "=?="
    return from_condition(any_of(binary(op, item, Union.of(value)).guard(TRUE) for item in items))


@on_cases("min max sum")
def _summary(call: Application, listed: Term) -> Symbolic:
    if (items := members(listed)) is None:
        return call.unknown(listed) if listed.sort is Sort.LIST else call.by_example(listed)
    result = reduce(partial(combine, partial(_summarised, call)), items, known(UNDEFINED))
    return first_defined(result, known(0)) if call.name == "sum" else result


def _summarised(call: Application, so_far: Term, item: Term) -> Symbolic:
    if item is UNDEFINED_CASE or so_far is ERROR_CASE:
        return Union.of(so_far)
    if Sort.EXOTIC in (so_far.sort, item.sort):
        construct = f"`{call.spelling}()` of a time or an infinite number"
        pair = map(Union.of, (so_far, item))
        return call.opaque(construct, pair, VALUE_SORTS, partial(_run_on_list, call))
    if item.sort not in numbers.NUMERIC or so_far is UNDEFINED_CASE:
        return Union.of(item if item.sort in numbers.NUMERIC else ERROR_CASE)
    if call.name == "sum":
        return binary_case("+", so_far, item)
    convert = numbers.as_double if Sort.REAL in (so_far.sort, item.sort) else numbers.as_number
    kept, replaced = (Union.of(convert(numbers.as_number(case))) for case in (so_far, item))
    return conditional(binary_case("<" if call.name == "min" else ">", item, so_far), replaced, kept)


def _run_on_list(call: Application, *values: Value) -> Value:
    return call.run(List(values, Nowhere(call.state.context)))
