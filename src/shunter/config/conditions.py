"""Evaluate the conditions of `if` and `elif`, and track which branch of a file is active."""

import re

from shunter.classad.strings import C_SPACE
from shunter.config.errors import ConfigError, excerpt
from shunter.config.limits import MAX_IF_DEPTH
from shunter.config.macros import expand
from shunter.config.scope import MacroScope
from shunter.config.syntax import Line, is_macro_name

_WORDS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
# These are compiled on first use: most conditions are a word or `defined NAME`.
_NUMBER = r"(?a)-?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?"
_VERSION = r"(?a)version\s*(!?)([<=>])(=?)\s*v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?[\w.]*"


class ConditionError(ConfigError):
    """The text after `if` is not a valid condition. `written` is that text as typed, and `text` expanded."""

    def __init__(self, text: str, written: str) -> None:
        origin = f" (it comes from {excerpt(written)})" if "$" in written else ""
        super().__init__(
            f"{excerpt(text)} is not a condition{origin}" if text else "the condition is missing",
            help="`if` takes an optional `!`, then true, false, a number, `defined X` or `version >= x.y`",
            rule="bad-condition",
        )
        self.text = text


def condition_holds(text: str, scope: MacroScope) -> bool:
    """Whether the text after an `if` is true. Raises ConditionError if it is no condition."""
    expanded = expand(text, scope).strip(C_SPACE)
    test = expanded.removeprefix("!").lstrip(C_SPACE)
    result = False if not test and "$" in text else _test(test, scope)
    if result is None:
        raise ConditionError(scope.reveal(expanded), text)
    return result != expanded.startswith("!")


def _test(text: str, scope: MacroScope) -> bool | None:
    lower = text.lower()
    if lower in _WORDS:
        return _WORDS[lower]
    if lower.startswith("defined") and lower[7:8] in C_SPACE:
        return _is_defined(text[7:].lstrip(C_SPACE), scope)
    if re.fullmatch(_NUMBER, lower):
        return float(text) != 0
    # Without any white space HTCondor does not take it for a version test.
    version = re.fullmatch(_VERSION, lower) if len(lower.split()) > 1 else None
    if version is None or int(version[4]) < 6:
        return None
    negated, operator, or_equal, *numbers = version.groups()
    wanted = tuple(int(number) for number in numbers if number)
    ours = scope.release[: len(wanted)]
    order = "<" if ours < wanted else ">" if ours > wanted else "="
    return (order == operator or (order == "=" and bool(or_equal))) != bool(negated)


def _is_defined(name: str, scope: MacroScope) -> bool | None:
    if not name:
        return False
    if name[:4].lower() == "use ":
        from shunter.config.defaults.templates import is_template

        template = name[4:].lstrip(C_SPACE)
        return is_template(template, scope.release) if len(template.split()) == 1 else None
    if not is_macro_name(name):
        return None
    if name[0].isdigit() and re.fullmatch(_NUMBER, name.lower()):
        return True
    return name.lower() in _WORDS or scope.is_defined(name)


class Branches:
    """Tracks the nested `if`/`elif`/`else` blocks while a file is read.

    `active` is false while the current line is in a branch that is not taken.
    """

    __slots__ = ("_open", "active")

    def __init__(self) -> None:
        self.active = True
        # For each: its line, whether its surroundings are active, whether a branch was taken, its `else`.
        self._open: list[tuple[Line, bool, bool, bool]] = []

    def follow(self, line: Line, scope: MacroScope) -> None:
        """Process an `if`, `elif`, `else` or `endif` line, and update `active`. Raises ConfigError."""
        if line.kind == "if":
            if len(self._open) >= MAX_IF_DEPTH:
                raise ConfigError(f"`if` is nested over {MAX_IF_DEPTH} deep", line.name.span(), rule="limit")
            self._open.append((line, self.active, False, False))
        elif not self._open:
            raise ConfigError(f"`{line.kind}` has no `if`", line.name.span(), rule="bad-condition")
        opening, outer, taken, after_else = self._open.pop()
        if line.kind == "endif":
            self.active = outer
            return
        if after_else:
            raise ConfigError(f"`{line.kind}` comes after `else`", line.name.span(), rule="bad-condition")
        try:
            self.active = (
                outer and not taken and (line.kind == "else" or condition_holds(line.value.text, scope))
            )
        except ConfigError as error:
            error.span = error.span or line.value.span()
            raise
        self._open.append((opening, outer, taken or self.active, line.kind == "else"))

    def close(self) -> None:
        """Check at the end of a file that every `if` has its `endif`."""
        if self._open:
            raise ConfigError("this `if` has no `endif`", self._open[-1][0].text.span(), rule="bad-condition")
