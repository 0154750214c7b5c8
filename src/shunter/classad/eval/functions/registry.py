"""The table of built-in functions, and the decorators that add to it.

To add one, write it under `@function` in its topic's module, and list its name in `_TOPICS`. A topic's module
is imported when an expression first names one of its functions.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TypeAlias, TypeVar

from shunter.classad.eval.scope import Code, Scope, as_expression
from shunter.classad.syntax.nodes import Call
from shunter.classad.values import ERROR, UNDEFINED, Value

Builder: TypeAlias = Callable[[Call, list[Code]], Code]
Implementation = TypeVar("Implementation", bound=Callable[..., Value])

_TOPICS = {
    "conversion": "isUndefined isError isString isInteger isReal isList isClassAd isBoolean isAbsTime "
    "isRelTime int real string bool ifThenElse debug",
    "text": "strcat join size toUpper toLower substr strcmp stricmp",
    "jobs": "mergeEnvironment envV1ToV2 listToArgs argsToList userHome userMap",
    "reflection": "unparse unresolved eval evalInEachContext countMatches",
    "patterns": "regexp regexpMember regexps replace replaceAll stringList_regexpMember",
    "lists": "member identicalMember sum avg min max anyCompare allCompare",
    "string_lists": "stringListSize stringListSum stringListAvg stringListMin stringListMax stringListMember "
    "stringListIMember stringListSubsetMatch stringListISubsetMatch stringListsIntersect "
    "split splitUserName splitSlotName",
    "numbers": "floor ceil ceiling round pow quantize random",
    "versions": "versioncmp versionLE versionLT versionGE versionGT versionEQ version_in_range",
    "calendar": "time currentTime timeZoneOffset dayTime getYear getMonth getDayOfYear getDayOfMonth "
    "getDayOfWeek getDays getHours getMinutes getSeconds splitTime formatTime absTime relTime interval",
}
FUNCTION_NAMES = [name for names in _TOPICS.values() for name in names.split()]
_TOPIC_OF = {name: topic for topic, names in _TOPICS.items() for name in names.lower().split()}


class Function:
    """A built-in function. It takes from `least` to `most` arguments; None is no limit.

    A `pure` function depends on its arguments alone, so a call with constants is folded. One that `repeats`
    may evaluate an argument many times.
    """

    __slots__ = ("build", "least", "most", "pure", "repeats")

    def __init__(self, build: Builder, least: int, most: int | None, pure: bool, repeats: bool) -> None:
        self.build = build
        self.least = least
        self.most = most
        self.pure = pure
        self.repeats = repeats

    def accepts(self, count: int) -> bool:
        """Whether a call may have this many arguments. Otherwise its value is `error`."""
        return self.least <= count and (self.most is None or count <= self.most)


_functions: dict[str, Function] = {}


def find_function(name: str) -> Function | None:
    """The built-in function of this name, in any case, or None."""
    key = name.lower()
    if key not in _functions and key in _TOPIC_OF:
        import_module(f"{__package__}.{_TOPIC_OF[key]}")
    return _functions.get(key)


def special_form(
    name: str, least: int, most: int | None, *, pure: bool = False, repeats: bool = False
) -> Callable[[Builder], Builder]:
    """Return a decorator to register a built-in function that evaluates its own arguments, like `ifThenElse`.

    The decorated function takes the call's syntax tree and compiled arguments, and returns the compiled call.
    `least` and `most` bound the number of arguments; see `Function` for `pure` and `repeats`.
    """

    def register(build: Builder) -> Builder:
        _functions[name.lower()] = Function(build, least, most, pure, repeats)
        return build

    return register


def function(
    name: str, least: int, most: int | None, *, pure: bool = True
) -> Callable[[Implementation], Implementation]:
    """Register a function that is given the caller's scope and the values of its arguments."""

    def register(implementation: Implementation) -> Implementation:
        special_form(name, least, most, pure=pure)(lambda _, codes: call(implementation, codes))
        return implementation

    return register


def call(implementation: Callable[..., Value], codes: list[Code]) -> Code:
    """Compile a call of a built-in function, given its compiled arguments `codes`.

    When run, it evaluates them and calls `implementation` with the scope and their values.
    """
    arguments = [as_expression(code) for code in codes]
    if len(arguments) == 1:
        (only,) = arguments
        return lambda scope: implementation(scope, only(scope))
    if len(arguments) == 2:
        first, second = arguments
        return lambda scope: implementation(scope, first(scope), second(scope))
    if len(arguments) == 3:
        first, second, third = arguments
        return lambda scope: implementation(scope, first(scope), second(scope), third(scope))

    def run(scope: Scope) -> Value:
        return implementation(scope, *[argument(scope) for argument in arguments])

    return run


def unusable(*values: Value) -> Value:
    """Return what a built-in function gives for arguments of the wrong type.

    That is `undefined` if some argument is undefined and none is an error, and otherwise `error`.
    """
    return UNDEFINED if UNDEFINED in values and ERROR not in values else ERROR
