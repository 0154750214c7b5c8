"""ClassAd arithmetic on terms: integers that wrap at 64 bits, and reals that round as doubles do."""

import math
import sys
from collections.abc import Iterable
from fractions import Fraction

from shunter.classad.syntax.printer import format_real
from shunter.classad.values import ERROR, LARGEST_INTEGER, SMALLEST_INTEGER, wrap32
from shunter.smt.opaque import LARGEST_REAL, is_64_bit, unknown_condition
from shunter.smt.terms import (
    Model,
    Refinement,
    Sort,
    Symbol,
    Term,
    any_of,
    apply,
    as_real,
    between,
    calculate,
    differ,
    equal,
    floor,
    if_then_else,
    implies,
    integer,
    is_negative,
    less,
    magnitude,
    make,
    negated,
    real,
)
from shunter.smt.values import Symbolic, Union, choose, known

# Doubles hold every integer up to this.
_EXACT = 1 << 53
# From here on, a result rounds to infinity.
_OVERFLOW = real(LARGEST_REAL.data + Fraction(math.ulp(sys.float_info.max)) / 2)
NUMERIC = (Sort.BOOL, Sort.INT, Sort.REAL)


class _Rounding(Symbol):
    """The double nearest to an exact real. The solver starts with an error bound, and learns the rest."""

    def axioms(self, application: Term) -> Iterable[Term]:
        (exact,) = application.args
        error = calculate("+", calculate("*", magnitude(exact), real(2.0**-53)), real(math.ulp(0.0)))
        yield between(calculate("-", exact, error), application, calculate("+", exact, error))
        yield from self._monotonic(application, 0.0)

    def refine(self, application: Term, model: Model) -> Refinement | None:
        exact = model[application.args[0]]
        if abs(exact) >= LARGEST_REAL.data or model[application] == float(exact):
            return None
        claimed = float(max(-LARGEST_REAL.data, min(model[application], LARGEST_REAL.data)))
        doubles = [float(exact), claimed, float(round(exact)), float(round(exact) + 1)]
        lemmas = [lemma for double in doubles for lemma in self._monotonic(application, double)]
        return Refinement(lemmas, any_of(equal(application, real(double)) for double in doubles))

    @staticmethod
    def _monotonic(application: Term, double: float) -> Iterable[Term]:
        """Up to the midpoint with its neighbour, nothing rounds past a double; a tie goes to the even one."""
        (exact,) = application.args
        for direction in 1, -1:
            neighbour = math.nextafter(double, direction * sys.float_info.max)
            middle = (Fraction(double) + Fraction(neighbour)) / 2
            before = less if direction > 0 else _greater
            is_past = before(real(middle), exact)
            if float(middle) != double:
                is_past |= equal(real(middle), exact)
            yield is_past | ~before(real(double), application)
            yield implies(is_past, ~before(application, real(neighbour)))


def _greater(left: Term, right: Term) -> Term:
    return less(right, left)


def rounded(exact: Term) -> Term:
    """Return the term for an exact real rounded to the nearest double. The caller handles overflow."""
    if exact.is_constant and abs(exact.data) <= LARGEST_REAL.data:
        return real(float(exact.data))
    return apply(_Rounding("round", "the rounding of real numbers"), Sort.REAL, exact)


def as_number(case: Term) -> Term:
    """A boolean as 0 or 1, and a number as it is."""
    return integer(int(case.data)) if case.sort is Sort.BOOL else case


def as_double(number: Term) -> Term:
    """Convert a number to a double, with C's rounding."""
    if number.sort is Sort.REAL:
        return number
    exact = as_real(number)
    return if_then_else(between(integer(-_EXACT), number, integer(_EXACT)), exact, rounded(exact))


def comparable(left: Term, right: Term) -> tuple[Term, Term]:
    """Convert two numbers to one sort, so that comparing them gives the result that ClassAd gives."""
    if left.sort is right.sort:
        return left, right
    # Rounding cannot carry an integer across a constant that is small enough to be exact.
    is_small = any(side.is_constant and abs(side.data) < _EXACT for side in (left, right))
    convert = as_real if is_small else as_double
    return convert(left), convert(right)


def wrapped(exact: Term) -> Term:
    """Wrap an unbounded integer around to 64 bits, as overflow does."""
    smallest = integer(SMALLEST_INTEGER)
    remainder = calculate("mod", calculate("-", exact, smallest), integer(1 << 64))
    return if_then_else(is_64_bit(exact), exact, calculate("+", remainder, smallest))


def quotient(dividend: Term, divisor: Term) -> Term:
    """Divide two integer terms, rounding towards zero as C does. The result is not limited to 64 bits."""
    size = calculate("div", magnitude(dividend), magnitude(divisor))
    return if_then_else(differ(is_negative(dividend), is_negative(divisor)), negated(size), size)


def truncated(number: Term) -> Term:
    """Convert a real term to an integer, rounding towards zero; out of range, it gives -2**63."""
    whole = if_then_else(is_negative(number), negated(floor(negated(number))), floor(number))
    return fitted(whole)


def fitted(whole: Term) -> Term:
    """Return the integer term if it fits in 64 bits, and otherwise -2**63, as C's cast does on x86."""
    return if_then_else(is_64_bit(whole), whole, integer(SMALLEST_INTEGER))


def arithmetic(op: str, left: Term, right: Term) -> Symbolic:
    """`+`, `-`, `*`, `/` or `%` on two numbers."""
    if left.sort is right.sort is Sort.INT:
        return _on_integers(op, left, right)
    if op == "%":
        return known(ERROR)
    left, right = as_double(left), as_double(right)
    exact = calculate(op, left, right)
    # HTCondor refuses positive infinity only.
    overflow = choose(is_negative(exact), known(-math.inf), known(ERROR))
    result = choose(less(magnitude(exact), _OVERFLOW), Union.of(rounded(exact)), overflow)
    if op != "/":
        return result
    infinite = unknown_condition(("sign of zero", left, right), "a real divided by zero")
    by_zero = choose(equal(left, real(0)), known(math.nan), choose(infinite, known(-math.inf), known(ERROR)))
    return choose(equal(right, real(0)), by_zero, result)


def _on_integers(op: str, left: Term, right: Term) -> Symbolic:
    if op == "/":
        exact = quotient(left, right)
        result = if_then_else(is_64_bit(exact), exact, integer(LARGEST_INTEGER))
    elif op == "%":
        size = calculate("mod", magnitude(left), magnitude(right))
        result = if_then_else(is_negative(left), negated(size), size)
    else:
        return Union.of(wrapped(calculate(op, left, right)))
    return choose(equal(right, integer(0)), known(ERROR), Union.of(result))


def bitwise(op: str, left: Term, right: Term) -> Term:
    """`&`, `|`, `^`, `<<`, `>>` or `>>>` on two integers."""
    if op in ("&", "|", "^"):
        if not (left.is_constant or right.is_constant):
            return make(op, Sort.INT, left, right)
        number, mask = (right, left) if left.is_constant else (left, right)
        common = _masked(number, mask.data)
        either = calculate("-", calculate("+", number, mask), common)
        return {"&": common, "|": either, "^": calculate("-", either, common)}[op]
    count = _masked(right, 63)
    if op == "<<":
        return wrapped(calculate("*", left, _power_of_two(count)))
    # HTCondor shifts a negative number in a loop, so its count is not taken modulo 64.
    if op == ">>":
        clamped = if_then_else(
            is_negative(right), integer(0), if_then_else(less(right, integer(63)), right, integer(63))
        )
        negative = calculate("div", left, _power_of_two(clamped))
    else:
        halved = calculate("div", calculate("+", left, integer(1 << 64)), integer(2))
        negative = calculate("div", halved, _power_of_two(_masked(calculate("-", right, integer(1)), 63)))
    return if_then_else(is_negative(left), negative, calculate("div", left, _power_of_two(count)))


def _masked(number: Term, mask: int) -> Term:
    """`number & mask`, as a sum of remainders: one pair for each run of ones."""
    if number.is_constant:
        return integer(number.data & mask)
    total = number if mask < 0 else integer(0)
    for bit in range(1, 64):
        if step := (mask >> bit - 1 & 1) - (mask >> bit & 1):
            total = calculate("+" if step > 0 else "-", total, calculate("mod", number, integer(1 << bit)))
    return total


def _power_of_two(count: Term) -> Term:
    power = integer(1)
    for bits in range(1, 64):
        power = if_then_else(equal(count, integer(bits)), integer(1 << bits), power)
    return power


def low_32_bits(number: Term) -> Term:
    """Wrap an integer term to a signed 32-bit value, as HTCondor does with an index."""
    if number.is_constant:
        return integer(wrap32(number.data))
    half = integer(1 << 31)
    return calculate("-", calculate("mod", calculate("+", number, half), integer(1 << 32)), half)


class _Reprinting(Symbol):
    """A real after it has been printed to 16 digits and read again, which is not always the same real."""

    def axioms(self, application: Term) -> Iterable[Term]:
        (number,) = application.args
        error = calculate("*", magnitude(number), real(2e-15))
        yield between(calculate("-", number, error), application, calculate("+", number, error))

    def refine(self, application: Term, model: Model) -> Refinement | None:
        (number,) = application.args
        if abs(model[number]) >= 1e308 or model[application] == _reprint(model[number]):
            return None
        # Printing keeps the order, and leaves alone a real that has been printed before.
        points = [real(_reprint(each)) for each in (model[number], round(model[number]))]
        lemmas = [
            implies(~before(number, point), ~before(application, point))
            for point in points
            for before in (less, _greater)
        ]
        return Refinement(lemmas, any_of(equal(number, point) for point in points))


def _reprint(number: Fraction) -> float:
    return float(format_real(float(number), old=True))


def reprinted(number: Term) -> Term:
    """Model the value of a real after a macro has printed it into an expression and it is parsed again."""
    return apply(_Reprinting("reprint", "a real that is pasted as a macro"), Sort.REAL, number)
