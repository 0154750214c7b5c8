"""Built-in functions that compare version strings, in which runs of digits count as numbers."""

import operator
from collections.abc import Callable

from shunter.classad.eval.functions.registry import call, function, special_form
from shunter.classad.eval.functions.text import text_pair
from shunter.classad.eval.scope import Code, Scope
from shunter.classad.syntax.nodes import Call
from shunter.classad.values import ERROR, UNDEFINED, Value
from shunter.release import Change

_DIGITS = b"0123456789"
_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "versionLE": operator.le,
    "versionLT": operator.lt,
    "versionGE": operator.ge,
    "versionGT": operator.gt,
    "versionEQ": operator.eq,
}


def _number_at(text: bytes) -> tuple[int, int]:
    """How many digits the text starts with, and how many of them are padding zeros."""
    digits = len(text) - len(text.lstrip(_DIGITS))
    return digits, min(len(text) - len(text.lstrip(b"0")), max(digits - 1, 0))


def _order(left: bytes, right: bytes) -> int:
    """Negative, zero or positive, as for `strcmp`. HTCondor returns this very number, not just its sign."""
    if left == right:
        return 0
    left, right = left + b"\0", right + b"\0"
    at = next((index for index, pair in enumerate(zip(left, right, strict=False)) if pair[0] != pair[1]), 0)
    # C's `char` is signed.
    difference = (left[at] ^ 128) - (right[at] ^ 128)
    start = len(left[:at].rstrip(_DIGITS))
    if start == at and not (left[at] in _DIGITS and right[at] in _DIGITS):
        return difference
    (left_digits, left_zeros), (right_digits, right_zeros) = (
        _number_at(left[start:]),
        _number_at(right[start:]),
    )
    if left_zeros or right_zeros:
        return right_zeros - left_zeros or difference
    return left_digits - right_digits or difference


@function("versioncmp", 2, 2)
def compare_versions(scope: Scope, left: Value, right: Value) -> Value:
    """`versioncmp(a, b)`: negative, zero or positive as version `a` is before, equal to or after `b`."""
    pair = text_pair(scope, left, right)
    if not isinstance(pair, tuple):
        return pair
    scope.context.spend(min(map(len, pair)))
    return _order(*pair)


def _relation(node: Call, codes: list[Code]) -> Code:
    spelling = "version" + node.name[-2:].upper()

    def run(scope: Scope, left: Value, right: Value) -> Value:
        order = compare_versions(scope, left, right)
        if not isinstance(order, int):
            return order
        if node.name != spelling and not scope.context.release.has(Change.VERSION_TESTS_IGNORE_CASE):
            return ERROR
        return _RELATIONS[spelling](order, 0)

    return call(run, codes)


# Not marked pure: a folded constant would be shared by routers that follow different releases.
for _name in _RELATIONS:
    special_form(_name, 2, 2)(_relation)


@function("version_in_range", 3, 3)
def version_in_range(scope: Scope, version: Value, lowest: Value, highest: Value) -> Value:
    """`version_in_range(v, lowest, highest)`: whether version `v` is between the two, inclusive."""
    if lowest is UNDEFINED or highest is UNDEFINED:
        return UNDEFINED
    below, above = compare_versions(scope, lowest, version), compare_versions(scope, version, highest)
    return below <= 0 and above <= 0 if isinstance(below, int) and isinstance(above, int) else ERROR
