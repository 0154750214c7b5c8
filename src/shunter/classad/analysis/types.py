"""Sets of ClassAd types, for reasoning about an expression without an ad."""

from enum import Flag, auto

from shunter.classad.values import ERROR, UNDEFINED, AbsTime, AdValue, ListValue, RelTime, Value


class Type(Flag):
    """The types that a value may have. `a & b` is what two sets share, and `a in b` tests for a subset."""

    BOOLEAN = auto()
    INTEGER = auto()
    REAL = auto()
    STRING = auto()
    LIST = auto()
    AD = auto()
    TIME = auto()
    UNDEFINED = auto()
    ERROR = auto()

    NUMBER = INTEGER | REAL
    # What `&&`, `!` and a condition take.
    TRUTH = BOOLEAN | NUMBER
    SCALAR = TRUTH | STRING | TIME
    VALUE = SCALAR | LIST | AD

    def describe(self) -> str:
        """Name the types for a message, such as "a string" or "a number or a list"."""
        names = [_NOUNS[each] for each in self & Type.VALUE]
        return " or ".join(dict.fromkeys(names)) or str(self.name).lower()


_NOUNS = {
    Type.BOOLEAN: "a boolean",
    Type.INTEGER: "a number",
    Type.REAL: "a number",
    Type.STRING: "a string",
    Type.LIST: "a list",
    Type.AD: "an ad",
    Type.TIME: "a time",
}
_OF_CLASS: dict[type, Type] = {
    bool: Type.BOOLEAN,
    int: Type.INTEGER,
    float: Type.REAL,
    str: Type.STRING,
    AbsTime: Type.TIME,
    RelTime: Type.TIME,
}


def type_of(value: Value) -> Type:
    """The one type of a value."""
    if value is UNDEFINED or value is ERROR:
        return Type.UNDEFINED if value is UNDEFINED else Type.ERROR
    if isinstance(value, (ListValue, AdValue)):
        return Type.LIST if isinstance(value, ListValue) else Type.AD
    return _OF_CLASS[type(value)]
