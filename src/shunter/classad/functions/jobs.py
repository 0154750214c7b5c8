"""Environments, argument lists and users."""

import time
from functools import lru_cache

from shunter.classad import environment
from shunter.classad.environment import QuotingError
from shunter.classad.functions.registry import function, unusable
from shunter.classad.limits import CHARACTERS_PER_STEP
from shunter.classad.scope import List, MadeList, Scope
from shunter.classad.strings import lower, split_items
from shunter.classad.values import ERROR, UNDEFINED, Value, wrap32

_HOME_LIFETIME_SECONDS = 60
_LONGEST_USER_NAME = 256
_STEPS_PER_ACCOUNT_LOOKUP = 500
# Words and quotes are handled one by one, so a long text pays for each that it might hold.
_SHORT_TEXT = 32 * CHARACTERS_PER_STEP


def _spend_on_words(scope: Scope, text: str) -> None:
    scope.context.spend(sum(map(text.count, " \t\n\r';")))


@function("mergeEnvironment", 0, None)
def merge_environment(scope: Scope, *values: Value) -> Value:
    texts = []
    for value in values:
        if type(value) is str:
            if value:
                texts.append(value)
                if len(value) > _SHORT_TEXT:
                    _spend_on_words(scope, value)
        elif value is not UNDEFINED:
            return ERROR
    try:
        merged, count = environment.merge_environments(texts)
    except QuotingError:
        return ERROR
    scope.context.steps -= count
    scope.context.spend_on_text(len(merged))
    return merged


@function("envV1ToV2", 1, 1)
def environment_v1_to_v2(scope: Scope, text: Value) -> Value:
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


@lru_cache(maxsize=1024)
def _home(user: str, period: int) -> str | None:
    """Asking the system can mean asking a directory server, so an answer is kept for its `period`."""
    import pwd

    try:
        return pwd.getpwnam(user).pw_dir
    except (KeyError, ValueError):
        return None


@function("userHome", 1, 2, pure=False)
def user_home(scope: Scope, user: Value, default: Value = "") -> Value:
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
