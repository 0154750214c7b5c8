"""Built-in functions for rounding, powers and random numbers."""

import math
from collections.abc import Callable

from shunter.classad.eval.functions.conversion import to_real
from shunter.classad.eval.functions.registry import function
from shunter.classad.eval.scope import List, Scope
from shunter.classad.limits import EvaluationError
from shunter.classad.values import ERROR, Value, quotient, truncate, wrap, wrap32

_NEGLIGIBLE_STEP = 1e-8


def _rounder(to_whole: Callable[[float], int]) -> Callable[[Scope, Value], Value]:
    def run(scope: Scope, value: Value) -> Value:
        if type(value) is int:
            return value
        number = to_real(value)
        if number is None:
            return ERROR
        return truncate(to_whole(number) if math.isfinite(number) else number)

    return run


function("floor", 1, 1)(_rounder(math.floor))
function("ceil", 1, 1)(_rounder(math.ceil))
function("ceiling", 1, 1)(_rounder(math.ceil))
function("round", 1, 1)(_rounder(round))


def _power(base: float, exponent: float) -> float:
    """C's pow, which returns infinities and NaN where Python's raises."""
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@function("pow", 2, 2)
def power(scope: Scope, base: Value, exponent: Value) -> Value:
    """`pow(base, exponent)`: raise a number to a power.

    The result is an integer if both arguments are integers and the exponent is not negative.
    """
    real_base, real_exponent = to_real(base), to_real(exponent)
    if real_base is None or real_exponent is None:
        return ERROR
    result = _power(real_base, real_exponent)
    return truncate(result + 0.5) if type(base) is int and type(exponent) is int and exponent >= 0 else result


@function("quantize", 2, 2)
def quantize(scope: Scope, value: Value, step: Value) -> Value:
    """`quantize(x, step)`: round up to a multiple of the step.

    A list of steps gives its first member that is large enough, or else a multiple of its last.
    """
    number = to_real(value)
    if number is None:
        return ERROR
    if isinstance(step, List):
        choices, step = step.values(scope), 0.0
        for step in choices:
            size = to_real(step)
            if size is None or size >= number:
                return ERROR if size is None else step
    size = to_real(step)
    if size is None:
        return ERROR
    if abs(size) <= _NEGLIGIBLE_STEP:
        return value
    if type(value) is int and type(step) is int:
        return wrap(quotient(wrap(value + step - 1), step) * step)
    steps = number / size
    return (math.copysign(math.ceil(steps), steps) if math.isfinite(steps) else steps) * size


@function("random", 0, 1, pure=False)
def random(scope: Scope, bound: Value = 1.0) -> Value:
    """`random(bound)`: a random number from 0 to just under the bound, of the bound's type."""
    if type(bound) is int:
        if wrap32(bound) <= 0 < bound:
            raise EvaluationError("the argument of `random` is too large for a 32-bit integer")
        bound = wrap32(bound)
    elif type(bound) is not float:
        return ERROR
    if bound <= 0:
        raise EvaluationError("the argument of `random` is not positive")
    number = scope.context.random() * bound
    return int(number) if type(bound) is int else number
