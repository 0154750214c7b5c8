"""Built-in functions on lists that are written as one string, such as "cms, atlas"."""

from collections.abc import Callable
from functools import reduce
from operator import add

from shunter.classad.eval.functions.conversion import leading_number
from shunter.classad.eval.functions.registry import function, unusable
from shunter.classad.eval.scope import MadeList, Scope
from shunter.classad.strings import from_bytes, lower, split_items, to_bytes
from shunter.classad.values import ERROR, UNDEFINED, Value, truncate

# HTCondor starts its minimum and maximum from C's FLT_MAX and FLT_MIN, and the latter is positive.
_LARGEST_FLOAT = 3.4028234663852886e38
_SMALLEST_FLOAT = 1.1754943508222875e-38
_STEPS_PER_NUMBER = 4
_DELIMITERS = ", \t\r\n"


def items_of(scope: Scope, text: str, delimiters: str, *, trim: bool = True) -> list[str]:
    """Split a string list into its items, and charge the work to the evaluation's step budget."""
    items = split_items(text, delimiters, trim=trim)
    scope.context.spend(max(len(items), len(text) // 16))
    return items


@function("stringListSize", 1, 2)
def size(scope: Scope, text: Value, delimiters: Value = ", ") -> Value:
    """`stringListSize(text, delimiters)`: the number of items."""
    return len(items_of(scope, text, delimiters)) if type(text) is str and type(delimiters) is str else ERROR


def _summary(summarise: Callable[[list[float]], float], empty: Value) -> Callable[..., Value]:
    def run(scope: Scope, text: Value, delimiters: Value = ", ") -> Value:
        if type(text) is not str or type(delimiters) is not str:
            return ERROR
        items = items_of(scope, text, delimiters)
        if not items:
            return empty
        scope.context.spend(_STEPS_PER_NUMBER * len(items))
        numbers = [number for item in items if (number := leading_number(item)) is not None]
        if len(numbers) < len(items):
            return ERROR
        result = summarise(numbers)
        return result if "".join(items).strip("+-0123456789") else truncate(result)

    return run


# Not `sum`, which from Python 3.12 rounds differently from C.
function("stringListSum", 1, 2)(_summary(lambda numbers: reduce(add, numbers, 0.0), 0.0))
function("stringListAvg", 1, 2)(_summary(lambda numbers: reduce(add, numbers, 0.0) / len(numbers), 0.0))
function("stringListMin", 1, 2)(_summary(lambda numbers: min(_LARGEST_FLOAT, *numbers), UNDEFINED))
function("stringListMax", 1, 2)(_summary(lambda numbers: max(_SMALLEST_FLOAT, *numbers), UNDEFINED))


def _membership(*, subset: bool, caseless: bool) -> Callable[..., Value]:
    def run(scope: Scope, wanted: Value, text: Value, delimiters: Value = _DELIMITERS) -> Value:
        neither = wanted is UNDEFINED and text is UNDEFINED
        wanted = "" if wanted is UNDEFINED else wanted
        text = "" if text is UNDEFINED else text
        delimiters = _DELIMITERS if delimiters is UNDEFINED else delimiters
        if type(wanted) is not str or type(text) is not str or type(delimiters) is not str:
            return ERROR
        if neither:
            return UNDEFINED
        items = items_of(scope, text, delimiters)
        needed = items_of(scope, wanted, delimiters) if subset else [wanted]
        if caseless:
            items, needed = list(map(lower, items)), list(map(lower, needed))
        return set(needed).issubset(items) if needed else not wanted

    return run


function("stringListMember", 2, 3)(_membership(subset=False, caseless=False))
function("stringListIMember", 2, 3)(_membership(subset=False, caseless=True))
function("stringListSubsetMatch", 2, 3)(_membership(subset=True, caseless=False))
function("stringListISubsetMatch", 2, 3)(_membership(subset=True, caseless=True))


@function("stringListsIntersect", 2, 3)
def intersect(scope: Scope, left: Value, right: Value, delimiters: Value = "") -> Value:
    """`stringListsIntersect(a, b, delimiters)`: whether two lists share an item."""
    if type(left) is not str or type(right) is not str or type(delimiters) is not str:
        return unusable(left, right, delimiters)
    first, second = (items_of(scope, text, delimiters or " ,", trim=False) for text in (left, right))
    return not set(first).isdisjoint(second)


@function("split", 1, 2, pure=False)
def split(scope: Scope, text: Value, separators: Value = ", \t") -> Value:
    """`split(text, separators)`: split text into a list of strings.

    Empty items are dropped, except between repeats of one separator that is not white space, as in `a,,b`.
    """
    if type(text) is not str or type(separators) is not str:
        return ERROR
    data, marks = to_bytes(text), bytes(sorted(set(to_bytes(separators))))
    scope.context.spend(2 * (len(data) - len(data.translate(None, marks))) + len(data) // 16)
    pieces = data.translate(bytes.maketrans(marks, bytes(len(marks)))).split(b"\0")
    items = []
    previous = b""
    position = -1
    for piece in pieces:
        position += len(piece) + 1
        separator = data[position : position + 1]
        if piece or (separator and separator == previous):
            items.append(from_bytes(piece))
        if not separator.isspace():
            previous = separator
    return MadeList(items, scope)


@function("splitUserName", 1, 1, pure=False)
def split_user_name(scope: Scope, name: Value) -> Value:
    """`splitUserName(name)`: the parts before and after `@`. Without one, the second is empty."""
    return MadeList(name.partition("@")[::2], scope) if type(name) is str else ERROR


@function("splitSlotName", 1, 1, pure=False)
def split_slot_name(scope: Scope, name: Value) -> Value:
    """`splitSlotName(name)`: the parts before and after `@`. Without one, the first is empty."""
    return split_user_name(scope, "@" + name if type(name) is str and "@" not in name else name)
