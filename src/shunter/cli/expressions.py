"""Expressions given on the command line, and their values in JSON."""

from math import isfinite

from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.scope import Expression
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.values import Value
from shunter.diagnostics import ShunterError


def compiled(text: str, *, old: bool, subject: str = "") -> Expression:
    """Compile an expression, or raise a ShunterError whose message starts with `subject`."""
    try:
        return compile_expression(parse(text, old=old))
    except ParseError as error:
        message = f"{subject}at character {error.offset + 1}: {error.message}"
        raise ShunterError(message, help=error.help) from None


def fits_json(value: Value) -> bool:
    """Whether JSON can hold the value as it is."""
    return isinstance(value, int | str) or (isinstance(value, float) and isfinite(value))
