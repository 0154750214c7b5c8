"""Built-in functions on strings."""

from collections.abc import Callable, Iterable
from itertools import dropwhile

from shunter.classad.eval.functions.conversion import to_text
from shunter.classad.eval.functions.registry import function, special_form, unusable
from shunter.classad.eval.scope import Code, List, Scope, as_expression
from shunter.classad.strings import from_bytes, lower, rejoined, to_bytes, upper
from shunter.classad.syntax.nodes import Call
from shunter.classad.values import ERROR, UNDEFINED, Value, wrap32


@special_form("strcat", 0, None, pure=True)
def strcat(call: Call, codes: list[Code]) -> Code:
    """`strcat(a, ...)`: concatenate values as text."""
    arguments = [as_expression(code) for code in codes]

    def run(scope: Scope) -> Value:
        parts = []
        length = 0
        for argument in arguments:
            value = argument(scope)
            if not isinstance(value, str) and not isinstance(value := to_text(scope, value), str):
                return value
            parts.append(value)
            length += len(value)
        scope.context.spend_on_text(length)
        return rejoined("".join(parts))

    return run


@function("join", 0, None)
def join(scope: Scope, *values: Value) -> Value:
    """`join(separator, a, ...)` or `join(separator, list)`: join values as text, skipping undefined ones."""
    items: Iterable[Value] = values[1:]
    separator = values[0] if values else ""
    if 0 < len(values) <= 2 and isinstance(values[-1], List):
        items = values[-1].values(scope)
        separator = separator if len(values) == 2 else ""
    separator = to_text(scope, separator)
    if separator is ERROR:
        return ERROR
    skipped = separator is UNDEFINED
    parts = []
    for item in items:
        text = to_text(scope, item)
        if isinstance(text, str):
            parts.append(text)
        elif text is ERROR:
            return ERROR
        else:
            skipped = True
    if skipped and not parts:
        return UNDEFINED
    glue = separator if isinstance(separator, str) else ""
    scope.context.spend_on_text(sum(map(len, parts)) + len(glue) * len(parts))
    # HTCondor writes no separator while the result is still empty.
    return rejoined(glue.join(dropwhile("".__eq__, parts)))


@function("size", 1, 1)
def size(scope: Scope, value: Value) -> Value:
    """`size(x)`: the bytes in a string, or the members of a list or an ad."""
    if isinstance(value, str):
        return len(value if value.isascii() else to_bytes(value))
    return len(value) if isinstance(value, (List, Scope)) else unusable(value)


def _case_changer(change: Callable[[str], str]) -> Callable[[Scope, Value], Value]:
    def change_case(scope: Scope, value: Value) -> Value:
        text = to_text(scope, value)
        if not isinstance(text, str):
            return text
        scope.context.spend_on_text(len(text))
        return change(text)

    return change_case


function("toUpper", 1, 1)(_case_changer(upper))
function("toLower", 1, 1)(_case_changer(lower))


@function("substr", 2, 3)
def substr(scope: Scope, text: Value, offset: Value, length: Value = (1 << 31) - 1) -> Value:
    """`substr(text, offset, length)`: a substring, measured in bytes.

    A negative offset counts from the end, and a negative length leaves that many bytes off the end.
    """
    if type(text) is not str or type(offset) is not int or type(length) is not int:
        return UNDEFINED if UNDEFINED in (text, offset, length) else ERROR
    scope.context.spend_on_text(len(text))
    return from_bytes(to_bytes(text)[wrap32(offset) :][: wrap32(length)])


def text_pair(scope: Scope, left: Value, right: Value) -> tuple[bytes, bytes] | Value:
    """Convert two values to byte strings, so that they can be compared as text.

    If either is `undefined` or `error`, returns the comparison's result instead, with `undefined` winning.
    """
    first, second = to_text(scope, left), to_text(scope, right)
    if isinstance(first, str) and isinstance(second, str):
        return to_bytes(first), to_bytes(second)
    return UNDEFINED if UNDEFINED in (first, second) else ERROR


def _comparer(fold: Callable[[bytes], bytes]) -> Callable[[Scope, Value, Value], Value]:
    def compare(scope: Scope, left: Value, right: Value) -> Value:
        pair = text_pair(scope, left, right)
        if not isinstance(pair, tuple):
            return pair
        first, second = map(fold, pair)
        return (first > second) - (first < second)

    return compare


function("strcmp", 2, 2)(_comparer(bytes))
function("stricmp", 2, 2)(_comparer(bytes.lower))
