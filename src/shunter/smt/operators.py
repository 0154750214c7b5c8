"""ClassAd's operators on symbolic values, with the results of `classad.eval.operators`."""

from functools import partial

from shunter.classad.eval import operators as engine
from shunter.classad.syntax.comparisons import COMPARISONS, IDENTITIES
from shunter.classad.values import is_true
from shunter.smt.numbers import NUMERIC, arithmetic, as_number, bitwise, comparable, wrapped
from shunter.smt.opaque import VALUE_SORTS, opaque, unknown_condition
from shunter.smt.strings import comes_before, same_text
from shunter.smt.terms import FALSE, TRUE, Sort, Term, boolean, calculate, equal, integer, less, negated
from shunter.smt.values import (
    ERROR_CASE,
    FAILED,
    UNDEFINED_CASE,
    Symbolic,
    Union,
    choose,
    combine,
    example,
    from_condition,
    known,
)


def truth(value: Symbolic) -> Symbolic:
    """Convert a value as `&&` and `||` convert their operands: to true, false, undefined or error."""
    return combine(lambda case: _unary_case("!", case), unary("!", value))


def holds(value: Symbolic) -> Term:
    """Return the formula for when this value, used as a condition, counts as true."""
    if all(case.is_constant for case in value.cases):
        return value.where(lambda case: boolean(is_true(example(case))))
    return truth(value).guard(TRUE)


def unary(op: str, operand: Symbolic) -> Symbolic:
    """Apply ClassAd's unary operator `!`, `-`, `+` or `~` to a symbolic value."""
    return combine(partial(_unary_case, op), operand)


def _unary_case(op: str, case: Term) -> Symbolic:
    if not case.is_constant:
        if case.sort is Sort.EXOTIC:
            return opaque(op, [Union.of(case)], VALUE_SORTS, engine.UNARY[op], f"`{op}` on a time")
        if case.sort in NUMERIC and op == "!":
            return from_condition(equal(*comparable(case, integer(0))))
        if case.sort in NUMERIC and op == "+":
            return Union.of(case)
        if case.sort in NUMERIC and op == "-":
            return Union.of(wrapped(negated(case)) if case.sort is Sort.INT else negated(case))
        if case.sort is Sort.INT:
            return Union.of(calculate("-", integer(-1), case))
    return known(engine.UNARY[op](example(case)))


def binary(op: str, left: Symbolic, right: Symbolic) -> Symbolic:
    """Apply a ClassAd binary operator that does not short-circuit, such as `+`, to symbolic values."""
    return combine(partial(binary_case, op), left, right)


def binary_case(op: str, left: Term, right: Term) -> Symbolic:
    """Apply a ClassAd binary operator to two terms, each one case of an operand's guarded union."""
    if not (left.is_constant and right.is_constant):
        result = _identity(op, left, right) if op in IDENTITIES else _on_unknowns(op, left, right)
        if result is not None:
            return result
    # Both are constants, or the result depends on their types alone.
    return known(engine.BINARY[op](example(left), example(right)))


def _identity(op: str, left: Term, right: Term) -> Symbolic | None:
    if left.sort is not right.sort:
        return known(op == "=!=")
    if left.sort is Sort.LIST:
        # A list that a function made is of another type than a written one, which the terms don't record.
        is_alike = unknown_condition(object(), f"`{op}` on two lists")
        return choose(is_alike, Union.of(ERROR_CASE), known(op == "=!="))
    if left.sort in (Sort.AD, Sort.EXOTIC):
        return _on_unknowns(op, left, right)
    same = same_text(left, right) if left.sort is Sort.STRING else equal(left, right)
    return from_condition(same if op == "=?=" else ~same)


def _on_unknowns(op: str, left: Term, right: Term) -> Symbolic | None:
    if exotic := [case for case in (left, right) if case.sort is Sort.EXOTIC]:
        other = right if left is exotic[0] else left
        if other.sort not in (*NUMERIC, Sort.EXOTIC):
            return None
        if op in COMPARISONS and all(case.is_constant for case in exotic):
            return None
        construct = f"`{op}` on a time or an infinite number"
        return opaque(op, map(Union.of, (left, right)), VALUE_SORTS, engine.BINARY[op], construct)
    if left.sort is right.sort is Sort.STRING and op in COMPARISONS:
        return _compared(op, left, right)
    if left.sort in NUMERIC and right.sort in NUMERIC:
        if op in COMPARISONS:
            return _compared(op, *comparable(as_number(left), as_number(right)))
        if op in ("+", "-", "*", "/", "%"):
            return arithmetic(op, as_number(left), as_number(right))
        if left.sort is right.sort is Sort.INT:
            return Union.of(bitwise(op, left, right))
    return None


def _compared(op: str, left: Term, right: Term) -> Symbolic:
    if op in (">", "<="):
        left, right = right, left
    if left.sort is Sort.STRING:
        result = (same_text if op in ("==", "!=") else comes_before)(left, right, caseless=True)
    else:
        result = (equal if op in ("==", "!=") else less)(left, right)
    return from_condition(result if op in ("==", "<", ">") else ~result)


def logical(op: str, clauses: list[Symbolic]) -> Symbolic:
    """Evaluate a chain of `&&` or `||` symbolically, from left to right.

    It short-circuits at the first clause that decides the result, is `error`, or fails to evaluate.
    """
    decisive = boolean(op == "||")
    neutral = FALSE if decisive is TRUE else TRUE
    reached, is_undefined = TRUE, FALSE
    endings: list[tuple[Term, Term]] = []
    for clause in map(truth, clauses):
        endings += [(case, reached & clause.guard(case)) for case in (decisive, ERROR_CASE, FAILED)]
        reached &= clause.guard(neutral) | clause.guard(UNDEFINED_CASE)
        is_undefined |= clause.guard(UNDEFINED_CASE)
    return Union([*endings, (UNDEFINED_CASE, reached & is_undefined), (neutral, reached & ~is_undefined)])


def conditional(condition: Symbolic, then: Symbolic, otherwise: Symbolic) -> Symbolic:
    """Evaluate ClassAd's `condition ? then : otherwise` on symbolic values."""
    return truth(condition).then(lambda case: {TRUE: then, FALSE: otherwise}.get(case) or Union.of(case))


def first_defined(value: Symbolic, default: Symbolic) -> Symbolic:
    """Evaluate `value ?: default` symbolically: `default` where `value` is undefined, else `value`."""
    return value.then(lambda case: default if case is UNDEFINED_CASE else Union.of(case))
