"""The macro functions, such as `$INT(name)`. An argument is a macro's name, or else stands for itself."""

import re
from typing import TYPE_CHECKING

from shunter.classad.strings import C_SPACE, from_bytes, to_bytes
from shunter.config.errors import MacroFunctionError, excerpt
from shunter.config.limits import MAX_VALUE_SIZE
from shunter.config.numbers import INTEGER, to_integer, to_real, try_evaluate
from shunter.config.scope import MacroScope
from shunter.config.syntax import comma_list, list_items
from shunter.release import Change

if TYPE_CHECKING:
    from shunter.config.macros import Expansion

_FORMAT = re.compile(
    r"((?:[^%]|%%)*+)%([-+ #0]*+)(\d{0,9})(\.\d{0,9})?([hlLqjzt]*+)(\w)((?:[^%]|%%)*+)", re.ASCII
)
# HTCondor prints a number into a buffer of this size.
_NUMBER_SIZE = 55


class _Call:
    """One use of a function. It keeps track of whether an operand held concealed text."""

    __slots__ = ("_expansion", "body", "concealed", "function", "scope")

    def __init__(self, function: str, body: str, expansion: "Expansion") -> None:
        self.function = function
        self.body = body
        self.scope = expansion.scope
        self.concealed = False
        self._expansion = expansion

    def named(self, name: str) -> str | None:
        """The expanded and revealed value of a macro; None if it is not defined."""
        return None if self.scope.lookup(name) is None else self.operand(name)

    def operand(self, argument: str) -> str:
        """The expanded and revealed argument."""
        return self.revealed(self.expression(argument))

    def expression(self, argument: str) -> str:
        """The expanded argument, not yet revealed."""
        value = self.scope.lookup(argument)
        name, text = ("", argument) if value is None else (argument, value)
        return self._expansion.finish(self._expansion.value_of(name, text)) if "$" in text else text

    def revealed(self, text: str) -> str:
        revealed = self.scope.reveal(text)
        self.concealed |= revealed != text
        return revealed

    def result(self, text: str) -> str:
        """Text made from the operands, concealed if they held job text. Quotes and formats go around it."""
        return self.scope.conceal(text) if self.concealed else text

    def integer(self, argument: str) -> int:
        text = self.expression(argument)
        number = to_integer(text, self.scope)
        if number is None:
            raise self.error(f"{excerpt(self.revealed(text))} is not an integer")
        return number

    def index(self, argument: str) -> int:
        """For `$CHOICE`, which falls back on its first item."""
        if self._expansion.is_lenient:
            return max(to_integer(self.expression(argument), self.scope) or 0, 0)
        return self.integer(argument)

    def error(self, problem: str, fallback: str = "") -> MacroFunctionError:
        nested = "$(" in self.body
        help = "the argument ends at the first `)`; name a macro without `$(...)`" if nested else ""
        return MacroFunctionError(
            f"{excerpt(f'${self.function}({self.body})')} fails: {problem}", help, fallback
        )


def call(function: str, body: str, expansion: "Expansion") -> str:
    """Evaluate the macro function `$function(body)`, such as `$INT(x)`, and return its text."""
    try:
        return _FUNCTIONS.get(function, _file)(_Call(function, body, expansion))
    except MacroFunctionError as error:
        if expansion.is_lenient:
            return error.fallback
        raise


def _printf(use: _Call, template: str, conversions: str, value: bytes | float) -> str:
    match = _FORMAT.fullmatch(template)
    if not match or match[6] not in conversions:
        raise use.error(f"{excerpt(template)} is not a format with one `%{conversions[0]}`", template)
    before, flags, width, precision, size, conversion, after = match.groups("")
    if max(int(width or 0), int(precision[1:] or 0)) > MAX_VALUE_SIZE:
        raise use.error("the format is too wide")
    if isinstance(value, int):
        # C reads 32 bits of the number unless the format asks for more.
        bits = {"": 32, "h": 16, "hh": 8}.get(size, 64)
        value %= 1 << bits
        if conversion in "di" and value >> bits - 1:
            value -= 1 << bits
    shown = from_bytes(to_bytes(f"%{flags}{width}{precision}{conversion}") % value)
    return before.replace("%%", "%") + use.result(shown) + after.replace("%%", "%")


def _int(use: _Call) -> str:
    name, comma, template = use.body.partition(",")
    return _printf(use, template if comma else "%ld", "diuxXo", use.integer(name))[:_NUMBER_SIZE]


def _real(use: _Call) -> str:
    name, comma, template = use.body.partition(",")
    text = use.expression(name)
    number = to_real(text, use.scope)
    if number is None:
        raise use.error(f"{excerpt(use.revealed(text))} is not a number")
    result = _printf(use, template if comma else "%.16G", "feEgG", number)[:_NUMBER_SIZE]
    return result + ".0" if comma and "." not in result else result


def _string(use: _Call) -> str:
    name, comma, template = use.body.partition(",")
    text = use.expression(name)
    value = try_evaluate(use.scope.evaluate, text)
    text = use.revealed(value if isinstance(value, str) else text)
    return _printf(use, template, "s", to_bytes(text)) if comma else use.result(text)


def _eval(use: _Call) -> str:
    from shunter.classad.syntax.printer import format_value

    text = use.expression(use.body)
    value = try_evaluate(use.scope.evaluate_in_job, text)
    if value is None:
        # What is not an expression vanishes, unless it held a macro.
        return text if "$" in (use.scope.lookup(use.body) or use.body) else ""
    return value if isinstance(value, str) else format_value(value)


def _substr(use: _Call) -> str:
    name, *bounds = use.body.split(",", 2)
    if not bounds:
        raise use.error("it needs a start")
    start, *length = map(use.integer, bounds)
    rest = to_bytes(use.named(name) or "")[start:]
    return use.result(from_bytes(rest[: length[0]] if length else rest))


def _choice(use: _Call) -> str:
    position, *items = [item.strip(C_SPACE) for item in use.body.split(",") if item] or [""]
    if not items:
        raise use.error("it needs an index and a list")
    index = use.index(position)
    if len(items) == 1:
        listed = use.named(items[0])
        if listed is None:
            raise use.error(f"no list is named {excerpt(items[0])}")
        items = comma_list(listed)
    if not 0 <= index < len(items):
        raise use.error(f"the list has no item {index}")
    return use.result(items[index])


def _random_choice(use: _Call) -> str:
    import random

    items = comma_list(use.body)
    if len(items) == 1 and (listed := use.named(items[0])) is not None:
        items = list_items(listed)
    if not items:
        raise use.error("the list is empty")
    use.scope.note_unrepeatable()
    return use.result(random.choice(items))


def _random_integer(use: _Call) -> str:
    import random

    matches = [re.match(INTEGER, field) for field in [*comma_list(use.body), "1"][:3]]
    numbers = [int(match[0]) for match in matches if match]
    if len(numbers) < 3 or numbers[0] > numbers[1] or numbers[2] < 1:
        raise use.error("it takes a minimum, a maximum and an optional step above 0, written as numbers")
    use.scope.note_unrepeatable()
    return str(random.randrange(numbers[0], numbers[1] + 1, numbers[2]))


def _basename(use: _Call) -> str:
    if "," not in use.body or not use.scope.release.has(Change.BASENAME_SUFFIX):
        return use.result(_file_parts("nx", use.operand(use.body)))
    name, _, suffix = use.body.rpartition(",")
    base, suffix = _file_parts("nx", use.operand(name)), suffix.lstrip(C_SPACE)
    return use.result(base[: len(base) - len(suffix)] if base.lower().endswith(suffix.lower()) else base)


def _dirname(use: _Call) -> str:
    return use.result(_file_parts("p", use.operand(use.body)))


def _file(use: _Call) -> str:
    return file_macro(use.function[1:], use.expression(use.body), use.scope)


def file_macro(letters: str, operand: str, scope: MacroScope) -> str:
    """Evaluate `$F<letters>(operand)`, the macro function that picks parts of a file name.

    If the operand held concealed job text, the result is concealed too, except for any quotes added.
    """
    path = scope.reveal(operand)
    parts = _file_parts(letters, path, scope.directory() if "f" in letters.lower() else "")
    if path == operand:
        return parts
    return (
        parts[0] + scope.conceal(parts[1:-1]) + parts[-1] if "q" in letters.lower() else scope.conceal(parts)
    )


def _file_parts(letters: str, path: str, directory: str = "") -> str:
    """`$F` and its letters: full, parent path, directory, name, extension, bare, quoted, and slash style."""
    letters = letters.lower()
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    path = path.removeprefix('"')
    if directory and not path.startswith("/"):
        path = f"{directory.removesuffix('/')}/{path.removeprefix('./')}"
    if slashes := [letter for letter in letters if letter in "uw"]:
        path = path.replace("\\", "/") if slashes[-1] == "u" else path.replace("/", "\\")
    quote = "" if "q" not in letters else "'" if "a" in letters else '"'
    start, end = _file_bounds(letters, path)
    return quote + path[start:end] + quote


def _file_bounds(letters: str, path: str) -> tuple[int, int]:
    name, end = path.rfind("/") + 1, len(path)
    extension = path.rfind(".", name + 1)
    extension = end if extension < 0 else extension
    bare = "b" in letters
    if "n" in letters and "x" not in letters:
        end = extension
    elif "x" not in letters and ("p" in letters or "d" in letters):
        end = max(name - bare, 0)
    if name and "d" in letters:
        starts = [0, *(separator.end() for separator in re.finditer(r"[/\\]", path))]
        return starts[max(len(starts) - 1 - letters.count("d"), 0)], end
    if name and "p" in letters:
        return 0, end
    return name if "n" in letters else extension + bare if "x" in letters else 0, end


_FUNCTIONS = {
    "INT": _int,
    "REAL": _real,
    "STRING": _string,
    "EVAL": _eval,
    "SUBSTR": _substr,
    "CHOICE": _choice,
    "RANDOM_CHOICE": _random_choice,
    "RANDOM_INTEGER": _random_integer,
    "BASENAME": _basename,
    "DIRNAME": _dirname,
}
