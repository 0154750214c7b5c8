"""The operators that evaluate all of their operands, as functions on values."""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from shunter.classad.strings import to_bytes
from shunter.classad.values import (
    ERROR,
    LARGEST_INTEGER,
    SMALLEST_INTEGER,
    UNDEFINED,
    AbsTime,
    AdValue,
    ListValue,
    RelTime,
    Value,
    quotient,
    remainder,
    wrap,
)

Operator: TypeAlias = Callable[[Value, Value], Value]

_INFINITY = float("inf")
_TIMES = (AbsTime, RelTime)


def _mismatch(left: Value, right: Value) -> Value:
    """The result for operands that do not suit the operator."""
    if left is ERROR or right is ERROR:
        return ERROR
    return UNDEFINED if left is UNDEFINED or right is UNDEFINED else ERROR


def _comparison(holds: Callable[[Any, Any], bool]) -> Operator:
    def compare(left: Value, right: Value) -> Value:
        if isinstance(left, int):
            if isinstance(right, int):
                return holds(left, right)
        elif type(left) is str and type(right) is str:
            if left.isascii() and right.isascii():
                return holds(left.lower(), right.lower())
            return holds(to_bytes(left).lower(), to_bytes(right).lower())
        elif left is UNDEFINED:
            return ERROR if right is ERROR else UNDEFINED
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            return holds(float(left), float(right))
        if isinstance(left, _TIMES) and isinstance(right, _TIMES) and type(left) is type(right):
            return holds(left.seconds, right.seconds)
        return _mismatch(left, right)

    return compare


def identical(left: Value, right: Value) -> Value:
    """The operator `=?=`: whether two values have the same type and value. Strings are case-sensitive.

    Two ads, or two lists of the same kind, give `error`.
    """
    if type(left) is not type(right):
        return ERROR if isinstance(left, AdValue) and isinstance(right, AdValue) else False
    return ERROR if isinstance(left, (ListValue, AdValue)) else left == right


def _not_identical(left: Value, right: Value) -> Value:
    same = identical(left, right)
    return ERROR if same is ERROR else not same


def _arithmetic(
    op: str, on_integers: Callable[[int, int], int], on_reals: Callable[[float, float], float]
) -> Operator:
    def calculate(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            try:
                number = on_integers(left, right)
            except ZeroDivisionError:
                return ERROR
            return number if SMALLEST_INTEGER <= number <= LARGEST_INTEGER else wrap(number)
        if isinstance(left, (int, float)) and isinstance(right, (int, float)):
            real = on_reals(float(left), float(right))
            # HTCondor refuses positive infinity only.
            return ERROR if real == _INFINITY else real
        if isinstance(left, _TIMES) or isinstance(right, _TIMES):
            return _time_arithmetic(op, on_reals, left, right)
        return _mismatch(left, right)

    return calculate


def _time_arithmetic(op: str, on_reals: Callable[[float, float], float], left: Value, right: Value) -> Value:
    if op in "+*" and type(right) in _TIMES and type(left) is not AbsTime:
        left, right = right, left
    match left, op, right:
        case AbsTime() as moment, "+" | "-", RelTime() as length:
            shift = length.whole_seconds
            return AbsTime(moment.seconds + (shift if op == "+" else -shift), moment.offset)
        case AbsTime() as moment, "-", AbsTime() as earlier:
            return RelTime(moment.seconds - earlier.seconds)
        case RelTime() as length, "+" | "-", RelTime() as other:
            return RelTime(on_reals(length.seconds, other.seconds))
        case RelTime() as length, "*" | "/", (int() | float()) as factor if type(factor) is not bool:
            return RelTime(on_reals(length.seconds, factor))
    return _mismatch(left, right)


def divide_reals(dividend: float, divisor: float) -> float:
    """Division as in C, where dividing by zero gives an infinity or NaN."""
    if divisor:
        return dividend / divisor
    return dividend * (-_INFINITY if str(divisor)[0] == "-" else _INFINITY)


def _bitwise(on_integers: Callable[[int, int], int]) -> Operator:
    def calculate(left: Value, right: Value) -> Value:
        if type(left) is int and type(right) is int:
            return wrap(on_integers(left, right))
        return _mismatch(left, right)

    return calculate


# The processor takes a shift count modulo 64, except where HTCondor shifts a negative number in a loop.
def _shift_right(number: int, count: int) -> int:
    return number >> (count & 63 if number >= 0 else min(max(count, 0), 64))


def _shift_right_unsigned(number: int, count: int) -> int:
    return number >> (count & 63) if number >= 0 else (number >> 1 & LARGEST_INTEGER) >> (count - 1 & 63)


def truth(value: Value) -> Value:
    """Convert a value for `&&`, `||` or `? :`: a boolean or number gives whether it is non-zero.

    `undefined` stays so, and anything else gives `error`.
    """
    if isinstance(value, (int, float)):
        return value != 0
    return UNDEFINED if value is UNDEFINED else ERROR


def _not(value: Value) -> Value:
    return not value if isinstance(value, (int, float)) else truth(value)


def _negate(value: Value) -> Value:
    if type(value) is int:
        return wrap(-value)
    if type(value) is float:
        return -value
    return RelTime(-value.seconds) if type(value) is RelTime else _mismatch(value, value)


def _plus(value: Value) -> Value:
    return value if type(value) in (int, float, RelTime) else _mismatch(value, value)


def _complement(value: Value) -> Value:
    return ~value if type(value) is int else _mismatch(value, value)


UNARY: dict[str, Callable[[Value], Value]] = {"!": _not, "-": _negate, "+": _plus, "~": _complement}
BINARY: dict[str, Operator] = {
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "=?=": identical,
    "=!=": _not_identical,
    "+": _arithmetic("+", operator.add, operator.add),
    "-": _arithmetic("-", operator.sub, operator.sub),
    "*": _arithmetic("*", operator.mul, operator.mul),
    "/": _arithmetic("/", lambda a, b: min(quotient(a, b), LARGEST_INTEGER), divide_reals),
    "%": _arithmetic("%", remainder, lambda a, b: _INFINITY),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(lambda number, count: number << (count & 63)),
    ">>": _bitwise(_shift_right),
    ">>>": _bitwise(_shift_right_unsigned),
}
