"""The signature of every ClassAd function: what it can work on, and what it returns.

How many arguments a function takes is in the evaluator's registry. An argument outside its parameter's type
makes the call `error` or `undefined`, or is ignored.
"""

from typing import NamedTuple

from shunter.classad.analysis.types import Type

# A parameter's name says what it is for, and so gives its type.
_PARAMETER_TYPES = {
    **dict.fromkeys(
        ("text", "pattern", "options", "replacement", "items", "delimiters", "item", "operator"), Type.STRING
    ),
    **dict.fromkeys(("map", "key", "user", "environment", "format"), Type.STRING),
    **dict.fromkeys(("offset", "length", "version"), Type.INTEGER),
    "value": Type.VALUE,
    "scalar": Type.SCALAR,
    "condition": Type.TRUTH,
    "bound": Type.NUMBER,
    "list": Type.LIST,
    "step": Type.SCALAR | Type.LIST,
    "collection": Type.STRING | Type.LIST | Type.AD,
}
_RESULTS = {
    Type.BOOLEAN: """
        isUndefined isError isString isInteger isReal isList isClassAd isBoolean isAbsTime isRelTime (value)
        bool (scalar)
        regexp (pattern text options)
        regexpMember (pattern list options)
        stringList_regexpMember (pattern items delimiters options)
        member identicalMember (scalar list)
        anyCompare allCompare (operator list value)
        stringListMember stringListIMember (item items delimiters)
        stringListSubsetMatch stringListISubsetMatch stringListsIntersect (items items delimiters)
        versionLE versionLT versionGE versionGT versionEQ version_in_range (value)
    """,
    Type.INTEGER: """
        int floor ceil ceiling round (scalar)
        size (collection)
        strcmp stricmp versioncmp countMatches (value)
        stringListSize (items delimiters)
        time ()
        getYear getMonth getDayOfYear getDayOfMonth getDayOfWeek getDays getHours getMinutes (scalar)
    """,
    Type.REAL: "real (scalar)",
    Type.NUMBER: """
        pow getSeconds (scalar)
        random (bound)
        stringListSum stringListAvg stringListMin stringListMax (items delimiters)
    """,
    Type.TRUTH: "sum avg min max (list)",
    Type.STRING: """
        string strcat join toUpper toLower unparse (value)
        substr (text offset length)
        regexps replace replaceAll (pattern text replacement options)
        mergeEnvironment envV1ToV2 (environment)
        listToArgs (list version)
        userHome (user text)
        formatTime (scalar format)
        interval (scalar)
    """,
    Type.LIST: """
        split (text delimiters)
        splitUserName splitSlotName (text)
        argsToList (text version)
        evalInEachContext (value)
    """,
    Type.TIME: "currentTime timeZoneOffset dayTime () relTime (scalar)",
    # A string that is no time comes back as it is.
    Type.TIME | Type.STRING: "absTime (scalar)",
    Type.AD: "splitTime (value)",
    Type.VALUE: """
        ifThenElse (condition value)
        debug eval unresolved (value)
        userMap (map key value)
        quantize (scalar step)
    """,
}


class Parameter(NamedTuple):
    """One parameter of a function. Its name, such as "pattern" or "options", is its role."""

    name: str
    type: Type


class FunctionSignature(NamedTuple):
    """A function's parameters, of which the last stands for any further ones, and its result's type.

    Any function may return `undefined` or `error` as well.
    """

    name: str
    parameters: tuple[Parameter, ...]
    result: Type

    def parameter(self, position: int) -> Parameter:
        """The parameter for the argument at this position, counted from 0."""
        return self.parameters[min(position, len(self.parameters) - 1)]


def _read_table() -> dict[str, FunctionSignature]:
    signatures: dict[str, FunctionSignature] = {}
    for result, text in _RESULTS.items():
        for row in text.split(")")[:-1]:
            names, _, roles = row.partition("(")
            parameters = tuple(Parameter(role, _PARAMETER_TYPES[role]) for role in roles.split())
            signatures |= {
                name.lower(): FunctionSignature(name, parameters, result) for name in names.split()
            }
    return signatures


# By lower-case name.
SIGNATURES = _read_table()
