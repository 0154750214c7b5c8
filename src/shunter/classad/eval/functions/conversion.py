"""Built-in functions that test and convert types."""

import re
from collections.abc import Callable

from shunter.classad.eval.control import conditional
from shunter.classad.eval.functions.registry import function, special_form, unusable
from shunter.classad.eval.scope import Code, Scope, as_expression
from shunter.classad.strings import lower
from shunter.classad.syntax.nodes import Call
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import (
    ERROR,
    UNDEFINED,
    AbsTime,
    AdValue,
    ListValue,
    RelTime,
    Special,
    Value,
    truncate,
)

# What C's strtod reads.
_NUMBER_PREFIX = (
    r"(?ai)\s*+([-+]?(?:(0x(?:[\da-f]++\.?[\da-f]*+|\.[\da-f]++)(?:p[-+]?\d++)?)"
    r"|(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|inf|nan))"
)
_TESTS: dict[str, Callable[[Value], bool]] = {
    "isUndefined": lambda value: value is UNDEFINED,
    "isError": lambda value: value is ERROR,
    "isString": lambda value: type(value) is str,
    "isInteger": lambda value: type(value) is int,
    "isReal": lambda value: type(value) is float,
    "isBoolean": lambda value: type(value) is bool,
    "isAbsTime": lambda value: type(value) is AbsTime,
    "isRelTime": lambda value: type(value) is RelTime,
    "isList": lambda value: isinstance(value, ListValue),
    "isClassAd": lambda value: isinstance(value, AdValue),
}


def _type_test(call: Call, codes: list[Code]) -> Code:
    test = next(test for name, test in _TESTS.items() if name.lower() == call.name.lower())
    argument = as_expression(codes[0])
    return lambda scope: test(argument(scope))


for _name in _TESTS:
    special_form(_name, 1, 1, pure=True)(_type_test)
special_form("ifThenElse", 3, 3)(lambda call, codes: conditional(codes))
special_form("debug", 1, 1)(lambda call, codes: codes[0])


def leading_number(text: str) -> float | None:
    """The number that the text starts with, as C's `strtod` reads it, or None."""
    found = re.match(_NUMBER_PREFIX, text)
    if found is None:
        return None
    try:
        return float.fromhex(found[1]) if found[2] else float(found[1])
    except OverflowError:
        return float("-inf" if found[1][0] == "-" else "inf")


def to_real(value: Value) -> float | None:
    """The value as a real, or None if it cannot be converted."""
    if isinstance(value, (int, float)):
        return float(value)
    if isinstance(value, str):
        return leading_number(value)
    if isinstance(value, RelTime):
        return float(value.whole_seconds)
    return float(value.seconds) if isinstance(value, AbsTime) else None


@function("real", 1, 1)
def real(scope: Scope, value: Value) -> Value:
    """`real(x)`: convert a value to a real number."""
    number = to_real(value)
    return unusable(value) if number is None else number


@function("int", 1, 1)
def to_integer(scope: Scope, value: Value) -> Value:
    """`int(x)`: convert a value to an integer, dropping any fraction."""
    if isinstance(value, int):
        return int(value)
    number = to_real(value)
    return unusable(value) if number is None else truncate(number)


@function("string", 1, 1)
def to_text(scope: Scope, value: Value) -> str | Special:
    """`string(x)`: convert a value to a string. `undefined` and `error` are returned unchanged."""
    if isinstance(value, (str, Special)):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, (AbsTime, RelTime)):
        from shunter.classad.times import format_time

        return format_time(RelTime(value.whole_seconds) if isinstance(value, RelTime) else value)
    text = format_value(value)
    scope.context.spend(len(text))
    return text


@function("bool", 1, 1)
def to_boolean(scope: Scope, value: Value) -> Value:
    """`bool(x)`: convert a value to a boolean. A string other than "true" or "false" gives `undefined`."""
    if isinstance(value, (int, float)):
        return value != 0
    if isinstance(value, str):
        return lower(value) == "true" if lower(value) in ("true", "false") else UNDEFINED
    return value.whole_seconds != 0 if isinstance(value, RelTime) else unusable(value)
