"""Built-in functions that use regular expressions."""

import re
from collections.abc import Callable, Iterable

from shunter.cache import Cache
from shunter.classad.eval.functions.registry import function, unusable
from shunter.classad.eval.functions.string_lists import items_of
from shunter.classad.eval.regex import Pattern, PatternError, compile_pattern
from shunter.classad.eval.scope import List, Scope
from shunter.classad.strings import from_bytes, to_bytes
from shunter.classad.values import ERROR, UNDEFINED, Value

_STEPS_PER_PATTERN = 32


def _compiled(scope: Scope, pattern: str, options: str) -> Pattern:
    # Paid even when it is cached, so that a result never depends on what ran before.
    scope.context.spend(_STEPS_PER_PATTERN + len(pattern) // 4)
    return compile_pattern(pattern, options and "".join(filter(options.__contains__, "imsx")))


def any_match(scope: Scope, pattern: str, options: str, texts: Iterable[str]) -> Value:
    """Whether the regex `pattern` matches anywhere in one of the texts; `error` if the regex is invalid."""
    try:
        compiled = _compiled(scope, pattern, options)
        for text in texts:
            if compiled.find(to_bytes(text), 0, scope.context):
                return True
    except PatternError:
        return ERROR
    return False


@function("regexp", 2, 3)
def regexp(scope: Scope, pattern: Value, text: Value, options: Value = "") -> Value:
    """`regexp(pattern, text, options)`: whether the pattern matches anywhere in the text."""
    if type(pattern) is not str or type(text) is not str or type(options) is not str:
        return unusable(pattern, text, options)
    return any_match(scope, pattern, options, (text,))


@function("regexpMember", 2, 3)
def regexp_member(scope: Scope, pattern: Value, items: Value, options: Value = "") -> Value:
    """`regexpMember(pattern, list, options)`: whether the pattern matches some string in the list."""
    if type(pattern) is not str or not isinstance(items, List) or type(options) is not str:
        return unusable(pattern, items, options)
    result: Value = False
    for item in items.values(scope):
        if item is UNDEFINED:
            result = UNDEFINED
        elif type(item) is not str:
            return ERROR
        elif any_match(scope, pattern, options, (item,)) is True:
            return True
    return result


@function("stringList_regexpMember", 2, 4)
def string_list_regexp_member(
    scope: Scope, pattern: Value, text: Value, delimiters: Value = ", ", options: Value = ""
) -> Value:
    """`stringList_regexpMember(pattern, text, delimiters, options)`: search a string list with a regex.

    `text` is split into items at `delimiters`. The result is whether the pattern matches anywhere in some
    item, or `undefined` if there are no items.
    """
    if not (type(pattern) is str and type(text) is str and type(delimiters) is str and type(options) is str):
        return ERROR
    items = items_of(scope, text, delimiters)
    result = any_match(scope, pattern, options.lower(), items)
    return result if items or result is ERROR else UNDEFINED


def _substituter(implied: str) -> Callable[..., Value]:
    def substitute(scope: Scope, pattern: Value, text: Value, template: Value, options: Value = "") -> Value:
        if not (
            type(pattern) is str and type(text) is str and type(template) is str and type(options) is str
        ):
            return unusable(pattern, text, template, options)
        try:
            compiled = _compiled(scope, pattern, options)
            return _substitute(scope, compiled, to_bytes(text), template, options + implied)
        except PatternError:
            return ERROR

    return substitute


def _parse_template(template: str) -> tuple[list[bytes], list[int]]:
    """Text alternating with the places of groups, and the number of each group."""
    pieces = re.split(rb"\\([0-9])", to_bytes(template))
    return pieces, [int(digit) for digit in pieces[1::2]]


_templates = Cache(_parse_template, lambda template: 40 * len(template), 1 << 20)


def _substitute(scope: Scope, pattern: Pattern, subject: bytes, template: str, options: str) -> Value:
    """Replace a match by the template. Option `f` keeps the text around it, and `g` replaces them all."""
    context = scope.context
    keep, repeat = "f" in options, "g" in options
    context.spend(template.count("\\"))
    pieces, numbers = _templates[template]
    output: list[bytes] = []
    position = 0
    after_empty = False
    while True:
        spans = pattern.find(subject, position, context, advance=after_empty)
        if spans is None:
            if not after_empty:
                break
            if position == len(subject):
                # HTCondor steps past the end of the subject, and PCRE2 refuses.
                return ERROR
            # HTCondor copies the byte that it steps over, even without `f`.
            output.append(subject[position : position + 1])
            position += 1
            after_empty = False
            continue
        context.spend(len(pieces))
        context.spend_on_text(len(template))
        start, end = spans[0]
        if keep:
            output.append(subject[position:start])
        output.append(pieces[0])
        for number, following in zip(numbers, pieces[2::2], strict=True):
            if number >= len(spans):
                return ERROR
            first, last = spans[number]
            context.spend_on_text(last - first)
            output += subject[first:last], following
        position = end
        after_empty = start == end
        if not repeat:
            break
    if keep:
        output.append(subject[position:])
    context.spend_on_text(sum(map(len, output)))
    return from_bytes(b"".join(output))


function("regexps", 3, 4)(_substituter(""))
function("replace", 3, 4)(_substituter("f"))
function("replaceAll", 3, 4)(_substituter("fg"))
