"""Built-in functions on lists."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from shunter.classad.eval.functions.registry import function, unusable
from shunter.classad.eval.operators import BINARY, Operator
from shunter.classad.eval.scope import List, Scope
from shunter.classad.limits import CHARACTERS_PER_STEP
from shunter.classad.values import ERROR, UNDEFINED, Value

_COMPARISONS = {op: BINARY[op] for op in ("<", "<=", "!=", "==", ">", ">=")} | {
    "is": BINARY["=?="],
    "isnt": BINARY["=!="],
}


def _spend_on_comparing(scope: Scope, items: List, value: Value) -> None:
    if type(value) is str:
        scope.context.spend(len(value) // CHARACTERS_PER_STEP * len(items))


def _contains(scope: Scope, value: Value, items: Value, same: Operator) -> Value:
    if not isinstance(items, List) or isinstance(value, (List, Scope)):
        return UNDEFINED if items is UNDEFINED else ERROR
    _spend_on_comparing(scope, items, value)
    return any(same(item, value) is True for item in items.values(scope))


@function("member", 2, 2)
def member(scope: Scope, value: Value, items: Value) -> Value:
    """`member(x, list)`: whether some member of the list equals `x` by `==`."""
    if value is UNDEFINED or value is ERROR:
        return UNDEFINED if items is UNDEFINED else value
    return _contains(scope, value, items, BINARY["=="])


@function("identicalMember", 2, 2)
def identical_member(scope: Scope, value: Value, items: Value) -> Value:
    """`identicalMember(x, list)`: whether some member of the list equals `x` by `=?=`."""
    return _contains(scope, value, items, BINARY["=?="])


def _summary(summarise: Callable[[list[Value]], Value], empty: Value) -> Callable[[Scope, Value], Value]:
    def run(scope: Scope, items: Value) -> Value:
        if not isinstance(items, List):
            return unusable(items)
        numbers: list[Value] = []
        for item in items.values(scope):
            if isinstance(item, (int, float)):
                numbers.append(item)
            elif item is not UNDEFINED:
                return ERROR
        return summarise(numbers) if numbers else empty

    return run


def _total(numbers: list[Value]) -> Value:
    return reduce(BINARY["+"], numbers)


def _extreme(beats: Operator) -> Callable[[list[Value]], Value]:
    def better(best: Any, number: Any) -> Value:
        common_type = float if float in (type(best), type(number)) else int
        return common_type(number if beats(number, best) else best)

    return lambda numbers: reduce(better, numbers)


function("sum", 1, 1)(_summary(_total, 0))
function("avg", 1, 1)(_summary(lambda numbers: BINARY["/"](_total(numbers), float(len(numbers))), 0))
function("min", 1, 1)(_summary(_extreme(BINARY["<"]), UNDEFINED))
function("max", 1, 1)(_summary(_extreme(BINARY[">"]), UNDEFINED))


def _comparer(decisive: bool) -> Callable[[Scope, Value, Value, Value], Value]:
    def compare(scope: Scope, op: Value, items: Value, value: Value) -> Value:
        if type(op) is not str or op not in _COMPARISONS:
            return unusable(op)
        if not isinstance(items, List):
            return unusable(items)
        _spend_on_comparing(scope, items, value)
        for item in items.values(scope):
            result = _COMPARISONS[op](item, value)
            if result is UNDEFINED:
                return False
            if result is decisive or result is ERROR:
                return result
        return not decisive

    return compare


function("anyCompare", 3, 3)(_comparer(True))
function("allCompare", 3, 3)(_comparer(False))
