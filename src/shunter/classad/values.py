"""The values that expressions evaluate to, and the C integer arithmetic that HTCondor applies to them."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from typing import TYPE_CHECKING, Final, TypeAlias

if TYPE_CHECKING:
    from shunter.classad.syntax.nodes import ListNode, Record

SMALLEST_INTEGER = -(1 << 63)
LARGEST_INTEGER = (1 << 63) - 1


class Special(Enum):
    """The two values that are not data: `undefined` and `error`."""

    UNDEFINED = "undefined"
    ERROR = "error"

    def __repr__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        """Neither value satisfies a condition."""
        return False


UNDEFINED: Final = Special.UNDEFINED
ERROR: Final = Special.ERROR


class AbsTime:
    """A point in time: `seconds` since 1970, and the zone's `offset` east of Greenwich in seconds."""

    __slots__ = ("offset", "seconds")

    def __init__(self, seconds: int, offset: int) -> None:
        self.seconds = seconds
        self.offset = offset

    def __eq__(self, other: object) -> bool:
        return type(other) is AbsTime and (self.seconds, self.offset) == (other.seconds, other.offset)

    def __hash__(self) -> int:
        return hash(self.seconds)

    def __repr__(self) -> str:
        return f"AbsTime({self.seconds}, {self.offset})"


class RelTime:
    """A length of time."""

    __slots__ = ("seconds",)

    def __init__(self, seconds: float) -> None:
        self.seconds = float(seconds)

    @property
    def whole_seconds(self) -> int:
        """The length as HTCondor truncates it, to a 32-bit integer."""
        return truncate(self.seconds, 32)

    def __eq__(self, other: object) -> bool:
        return type(other) is RelTime and self.seconds == other.seconds

    def __hash__(self) -> int:
        return hash(self.seconds)

    def __repr__(self) -> str:
        return f"RelTime({self.seconds!r})"


class ListValue:
    """A list. Its members stay unevaluated until something reads them: see `evaluation.members`."""

    __slots__ = ()

    def node(self) -> ListNode:
        """The list as a syntax tree."""
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Value]:
        """Evaluate the members one by one."""
        return map(self.member, range(len(self)))

    def member(self, index: int) -> Value:
        """Evaluate one member."""
        raise NotImplementedError


class AdValue:
    """An ad as a value. Its attributes stay unevaluated until something reads them."""

    __slots__ = ()

    def node(self) -> Record:
        """The ad as a syntax tree."""
        raise NotImplementedError


Scalar: TypeAlias = Special | bool | int | float | str | AbsTime | RelTime
Value: TypeAlias = Scalar | ListValue | AdValue

_TYPE_NAMES = {
    bool: "boolean",
    int: "integer",
    float: "real",
    str: "string",
    AbsTime: "abstime",
    RelTime: "reltime",
}


def is_true(value: Value) -> bool:
    """Whether a condition with this value holds: it is `true` or a number other than zero."""
    return value is True or ((type(value) is int or type(value) is float) and value != 0)


def as_number(value: Value) -> float | None:
    """Return the value if it is an integer or a finite real, and otherwise None, even for a boolean."""
    return value if (type(value) is int or type(value) is float) and value - value == 0 else None


def type_name(value: Value) -> str:
    """The name of the value's ClassAd type, such as `integer`."""
    if type(value) is Special:
        return value.value
    return _TYPE_NAMES.get(type(value)) or ("list" if isinstance(value, ListValue) else "classad")


def wrap(number: int) -> int:
    """The number after overflow in 64-bit arithmetic."""
    if SMALLEST_INTEGER <= number <= LARGEST_INTEGER:
        return number
    return (number - SMALLEST_INTEGER) % (1 << 64) + SMALLEST_INTEGER


def wrap32(number: int) -> int:
    """Wrap an integer around to the signed 32-bit range, as HTCondor does with most indexes and times."""
    return (number + (1 << 31)) % (1 << 32) - (1 << 31)


def truncate(number: float, bits: int = 64) -> int:
    """Convert a real to a signed integer of `bits` bits, dropping the fraction.

    As with C's cast on x86-64, NaN or a number out of range gives the most negative integer.
    """
    bound = 1 << bits - 1
    return int(number) if -bound <= number < bound else -bound


def quotient(dividend: int, divisor: int) -> int:
    """Division as in C, which rounds towards zero."""
    return dividend // divisor if (dividend < 0) == (divisor < 0) else -(-dividend // divisor)


def remainder(dividend: int, divisor: int) -> int:
    """The remainder as in C, which has the sign of the dividend."""
    return dividend - divisor * quotient(dividend, divisor)
