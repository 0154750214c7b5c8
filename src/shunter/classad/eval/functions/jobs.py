"""Built-in functions for environments, argument lists and users."""

import time
from functools import lru_cache

from shunter.classad import environment
from shunter.classad.environment import QuotingError
from shunter.classad.eval.functions.registry import function, special_form, unusable
from shunter.classad.eval.scope import Code, List, MadeList, Scope, as_expression
from shunter.classad.strings import lower, split_items
from shunter.classad.syntax.nodes import Call
from shunter.classad.values import ERROR, UNDEFINED, Value, wrap32

_HOME_LIFETIME_SECONDS = 60
_LONGEST_USER_NAME = 256
_STEPS_PER_ACCOUNT_LOOKUP = 500
# Words and quotes are handled one by one, so a long text pays for each that it might hold.
_SHORT_TEXT = 2048
_LONGEST_REMEMBERED_TEXT = 8192


def _spend_on_words(scope: Scope, text: str) -> None:
    scope.context.spend(sum(text.count(mark) for mark in " \t\n\r'" if mark in text))


@special_form("mergeEnvironment", 0, None, pure=True)
def merge_environment(call: Call, codes: list[Code]) -> Code:
    """`mergeEnvironment(a, ...)`: join V2 environments, in which later arguments win."""
    arguments = list(enumerate(as_expression(code) for code in codes if code != ""))
    # Most arguments are the same from job to job, so each remembers its last text and entries.
    remembered: list[tuple[str, dict[str, str]]] = [("", {})] * len(arguments)

    def run(scope: Scope) -> Value:
        merged: dict[str, str] = {}
        for index, argument in arguments:
            text = argument(scope)
            if type(text) is not str:
                if text is UNDEFINED:
                    continue
                return ERROR
            if len(text) > _SHORT_TEXT or ("'" in text and "''" in text):
                _spend_on_words(scope, text)
            last_text, entries = remembered[index]
            if text != last_text:
                try:
                    entries = environment.entries_by_name(environment.parse_arguments_v2(text))
                except QuotingError:
                    return ERROR
                if len(text) <= _LONGEST_REMEMBERED_TEXT:
                    remembered[index] = text, entries
            merged |= entries
        result = environment.format_entries(merged)
        scope.context.steps -= len(merged)
        scope.context.spend_on_text(len(result))
        return result

    return run


@function("envV1ToV2", 1, 1)
def environment_v1_to_v2(scope: Scope, text: Value) -> Value:
    """`envV1ToV2(text)`: convert a job's environment from the old syntax (V1) to the new (V2)."""
    if type(text) is not str:
        return unusable(text)
    scope.context.spend(len(text) // 2)
    try:
        return environment.format_environment_v2(environment.parse_environment_v1(text))
    except QuotingError:
        return ERROR


def _version(value: Value) -> int | None:
    return wrap32(value) if type(value) is int and wrap32(value) in (1, 2) else None


@function("argsToList", 1, 2, pure=False)
def arguments_to_list(scope: Scope, text: Value, version: Value = 2) -> Value:
    """`argsToList(text, version)`: split a job's arguments, in syntax `version` 1 or 2, into a list."""
    if type(text) is not str or not _version(version):
        return ERROR
    _spend_on_words(scope, text)
    parse = environment.parse_arguments_v1 if _version(version) == 1 else environment.parse_arguments_v2
    try:
        return MadeList(parse(text), scope)
    except QuotingError:
        return ERROR


@function("listToArgs", 1, 2)
def list_to_arguments(scope: Scope, items: Value, version: Value = 2) -> Value:
    """`listToArgs(list, version)`: join a list into a job's arguments, in syntax `version` 1 or 2."""
    if not isinstance(items, List) or not _version(version):
        return ERROR
    words = []
    for item in items.values(scope):
        if type(item) is not str:
            return ERROR
        _spend_on_words(scope, item)
        scope.context.spend_on_text(len(item))
        words.append(item)
    write = environment.format_arguments_v1 if _version(version) == 1 else environment.format_arguments_v2
    try:
        text = write(words)
    except QuotingError:
        return ERROR
    scope.context.spend_on_text(len(text))
    return text


@lru_cache(maxsize=8192)
def _home(user: str, period: int) -> str | None:
    """A user's home folder. Asking can involve a directory server, so an answer is kept for a `period`."""
    import pwd

    try:
        return pwd.getpwnam(user).pw_dir
    except (KeyError, ValueError):
        return None


@function("userHome", 1, 2, pure=False)
def user_home(scope: Scope, user: Value, default: Value = "") -> Value:
    """`userHome(user, default)`: a user's home folder, or else `default`, or else `undefined`.

    The folder is looked up only if CLASSAD_ENABLE_USER_HOME is true.
    """
    fallback = default if type(default) is str else ""
    if type(user) is not str:
        return fallback or unusable(user)
    scope.context.spend(_STEPS_PER_ACCOUNT_LOOKUP)
    if scope.context.user_home and len(user) <= _LONGEST_USER_NAME:
        home = _home(user, int(time.monotonic()) // _HOME_LIFETIME_SECONDS)
        if home is not None:
            return home
    return fallback or UNDEFINED


@function("userMap", 2, 4, pure=False)
def user_map(
    scope: Scope, name: Value, key: Value, preferred: Value | None = None, default: Value = UNDEFINED
) -> Value:
    """`userMap(name, key, preferred, default)`: look a key up in a map file, or else give `default`.

    With `preferred`, the entry is read as a comma-separated list. The result is then that item if the list
    has it, and otherwise the first item.
    """
    if type(name) is not str or type(key) is not str:
        return ERROR if ERROR in (name, key) else default
    name, dot, method = name.partition(".")
    table = scope.context.maps.get(lower(name))
    if table is None:
        return default
    scope.context.spend(table.patterns)
    result = table.look_up(key, method if dot else "*")
    if result is None:
        return default
    scope.context.spend_on_text(len(result))
    if preferred is None:
        return result
    items = split_items(result, ",")
    wanted = lower(preferred) if type(preferred) is str else None
    return next((item for item in items if lower(item) == wanted), items[0] if items else default)
