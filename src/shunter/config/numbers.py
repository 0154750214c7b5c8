"""Numbers in settings, commands and macro functions, any of which may also be written as an expression."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from shunter.classad.strings import C_SPACE
from shunter.config.scope import MacroScope
from shunter.diagnostics import ShunterError

if TYPE_CHECKING:
    from shunter.classad.values import Value

INTEGER = r"(?a)\s*[-+]?\d{1,18}"
_REAL = r"(?a)\s*[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?\s*"


def try_evaluate(evaluate: "Callable[[str], Value]", text: str) -> "Value | None":
    """The value of the expression `text`; None if it does not parse."""
    from shunter.classad.syntax.parser import ParseError

    try:
        return evaluate(text)
    except ParseError:
        return None


def to_integer(text: str, scope: MacroScope) -> int | None:
    """Evaluate `text` as a number or ClassAd expression, and drop any fraction. None if it is no number."""
    if _is_integer(text):
        return int(text)
    value = try_evaluate(scope.evaluate, text)
    return int(value) if isinstance(value, int | float) and math.isfinite(value) else None


def to_real(text: str, scope: MacroScope) -> float | None:
    """Evaluate `text` as a number or ClassAd expression, and return a float. None if it is no number."""
    if re.fullmatch(_REAL, text):
        return float(text)
    value = try_evaluate(scope.evaluate, text)
    return float(value) if isinstance(value, int | float) else None


def whole_number(text: str) -> int | None:
    """Evaluate `text` as a number and drop its fraction. Returns None if that fails or overflows 64 bits."""
    if _is_integer(digits := text.strip()):
        return int(digits)
    try:
        number = to_real(text, MacroScope())
    except ShunterError:
        return None
    return int(number) if number is not None and abs(number) < 2**63 else None


def _is_integer(text: str) -> bool:
    return re.fullmatch(INTEGER, text.rstrip(C_SPACE)) is not None
