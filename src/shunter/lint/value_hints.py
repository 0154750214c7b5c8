"""Guess why a value is unusable: a unit suffix, a trailing comment or `;`, `=` for `==`, and the like."""

import re
from typing import NamedTuple

from shunter.analysis.macro_ast import MaskedExpression
from shunter.classad.syntax.lexer import NEW_STRING
from shunter.classad.syntax.parser import parse_whole
from shunter.config.text import SourceText
from shunter.diagnostics import Fix
from shunter.lint.edits import inserted_above, quoted, replaced, together, wrapped
from shunter.lint.vocabulary import is_string

_STRING = re.compile(NEW_STRING)
_SPACED_MACRO = re.compile(r"(?<!\$)\$(?:\s+\(\s*([\w.]+)\s*|\(\s+([\w.]+)\s*|\(([\w.]+)\s+)\)")
_ODD_DEFAULT = re.compile(r"(?<!\$)\$\([\w.]+:[^()]*\)")
_QUANTITY = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?) *([A-Za-z]+)\b")
_CLOCK = re.compile(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)")
_MEGABYTES = {"m": 1, "g": 1 << 10, "t": 1 << 20}
_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_OPERATORS = {"=": "==", "and": "&&", "or": "||", "=>": ">=", "=<": "<=", "<>": "!="}
_FOREIGN_OPERATOR = re.compile(r"(?<![=!<>?])(?:=>|=<|<>|=)(?![=?!<>])|\b(?:and|or)\b", re.IGNORECASE)


class ValueHint(NamedTuple):
    """A likely reason why a value is unusable, with its position (`source`) and a fix.

    `is_trailer` means that the value itself is sound, but is followed by text such as a comment. `is_unit`
    means that a number has a unit, as in `4GB`.
    """

    source: SourceText
    problem: str
    help: str
    fix: Fix | None
    is_trailer: bool = False
    is_unit: bool = False

    @property
    def is_in_value(self) -> bool:
        """Whether the fault is a unit or trailing text, as opposed to a bracket or an operator."""
        return self.is_trailer or self.is_unit


def find_hint(name: str, value: SourceText, statement: SourceText | None) -> ValueHint | None:
    """Guess why an unusable value of `name` is wrong, or return None if no familiar mistake fits.

    The fix for a trailing comment moves it above `statement`.
    """
    code = _without_strings(value)
    return (
        find_macro_hint(value)
        or find_trailer(value, statement)
        or _unquoted_text(name, value, code)
        or _unit(name, value, code)
        or _bracket(value, code)
        or _operator(value, code)
    )


def _without_strings(value: SourceText) -> str:
    return _STRING.sub(lambda found: '"' * len(found[0]), MaskedExpression(value).masked)


def find_macro_hint(value: SourceText) -> ValueHint | None:
    """Return a hint for a malformed macro in the value, such as `$( NAME )`, or None if it has none."""
    if "$" not in value.text:
        return None
    if found := _SPACED_MACRO.search(value.text):
        source, meant = value.slice(*found.span()), f"$({found[found.lastindex or 0]})"
        return ValueHint(
            source, f"`{found[0]}` has spaces, so it is no macro", f"write `{meant}`", replaced(source, meant)
        )
    if found := _ODD_DEFAULT.search(MaskedExpression(value).masked):
        source = value.slice(*found.span())
        problem = f"`{source.text}` is no macro: a default holds only letters, digits and `_./$,\\:`"
        return ValueHint(source, problem, "put the default in a variable of its own", None)
    return None


def find_trailer(value: SourceText, statement: SourceText | None) -> ValueHint | None:
    """Return a hint for a `#` comment or a semicolon at the end of the value, or None if it has neither.

    The fix for a comment moves it above `statement`, and is left out if that is None.
    """
    found = re.search(r"(?:(?<=[\d\")])\s*|\s+)(#.*)|\s*(;+)\s*(?:#.*)?$", _without_strings(value))
    if found is None:
        return None
    removal = replaced(value.slice(found.start()), "")
    if found[2]:
        return ValueHint(
            value.slice(*found.span(2)), "the `;` is part of the value", "remove it", removal, True
        )
    comment = value.slice(found.start(1))
    fix = together(inserted_above(statement, comment.text), removal) if statement else None
    problem = "`#` starts a comment only at the start of a line"
    return ValueHint(comment, problem, "put the comment on a line of its own", fix, True)


def _unquoted_text(name: str, value: SourceText, code: str) -> ValueHint | None:
    if not is_string(name) or re.search(r'["(?]', code):
        return None
    fix = wrapped(value, '"', '"')
    return ValueHint(value, "this is text, and has no quotes", f"write `{quoted(value.text)}`", fix)


def _unit(name: str, value: SourceText, code: str) -> ValueHint | None:
    name = name.lower()
    unit = (
        "seconds"
        if "runtime" in name
        else "minutes"
        if "time" in name
        else "megabytes"
        if "mem" in name
        else ""
    )
    unit = "kilobytes" if "disk" in name else unit
    amount: float | None = None
    if found := _CLOCK.fullmatch(code):
        amount = sum(
            int(part or 0) * size for part, size in zip(found.groups(), (86400, 3600, 60, 1), strict=True)
        )
    elif (found := _QUANTITY.search(code)) and found[2].lower() not in ("is", "isnt", "and", "or", "e"):
        suffix = found[2].lower()
        if unit.endswith("bytes"):
            size = _MEGABYTES.get(suffix.removesuffix("b").removesuffix("i"))
        else:
            size = _SECONDS.get(suffix) or _SECONDS.get(suffix.removesuffix("s"))
        amount = size and float(found[1]) * size
    else:
        return None
    source = value.slice(*found.span())
    problem = f"`{source.text}` is no number: units are not understood here"
    if not (amount and unit) or amount > 1e15:
        return ValueHint(source, problem, "write a plain number", None, is_unit=True)
    number = round(amount * {"minutes": 1 / 60, "kilobytes": 1024}.get(unit, 1))
    return ValueHint(
        source, problem, f"write {number}, in {unit}", replaced(source, str(number)), is_unit=True
    )


def unclosed(value: SourceText) -> list[int]:
    """Return the offsets in `value` of the opening brackets, outside strings, that are never closed."""
    return _unmatched(_without_strings(value))[0]


def _unmatched(code: str) -> tuple[list[int], list[int]]:
    opened: list[int] = []
    spare = []
    for found in re.finditer(r"[(){}]", code):
        if found[0] in "({":
            opened.append(found.start())
        elif opened:
            opened.pop()
        else:
            spare.append(found.start())
    return opened, spare


def _bracket(value: SourceText, code: str) -> ValueHint | None:
    opened, spare = _unmatched(code)
    if spare:
        source = value.slice(spare[0], spare[0] + 1)
        return ValueHint(source, f"this `{source.text}` closes nothing", "remove it", replaced(source, ""))
    if not opened:
        return None
    source = value.slice(opened[-1], opened[-1] + 1)
    closers = "".join(")" if code[at] == "(" else "}" for at in reversed(opened))
    fix = wrapped(value, "", closers) if parse_whole(MaskedExpression(value).masked + closers) else None
    return ValueHint(
        source, f"this `{source.text}` is never closed", f"add `{closers}` where it should end", fix
    )


def _operator(value: SourceText, code: str) -> ValueHint | None:
    found = list(_FOREIGN_OPERATOR.finditer(code)) if "[" not in code else []
    if not found:
        return None
    source = value.slice(*found[0].span())
    fix = together(*(replaced(value.slice(*each.span()), _OPERATORS[each[0].lower()]) for each in found))
    repaired = MaskedExpression(value).masked
    for each in reversed(found):
        repaired = repaired[: each.start()] + _OPERATORS[each[0].lower()] + repaired[each.end() :]
    if parse_whole(repaired) is None:
        return None
    return ValueHint(
        source, f"`{source.text}` is not an operator", f"write `{_OPERATORS[source.text.lower()]}`", fix
    )
