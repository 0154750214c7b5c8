"""Expressions given on the command line, and their values in JSON."""

import re
from argparse import ArgumentTypeError
from math import isfinite

from shunter.classad.ad import Pair, value_line
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.scope import Expression
from shunter.classad.formats.lines import expression_pair, require_string
from shunter.classad.syntax.nodes import Node
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.plain import is_attribute_name
from shunter.classad.values import Value
from shunter.diagnostics import ShunterError

_EXPRESSION = r'(?is)["({].*|true|false|undefined|-?(0|[1-9][0-9]*)(\.[0-9]+)?'


def compiled(text: str, *, old: bool, subject: str = "") -> Expression:
    """Parse and compile an expression. A syntax error raises ShunterError, which starts with `subject`."""
    return compile_expression(parsed(text, old=old, subject=subject))


def parsed(text: str, *, old: bool, subject: str = "") -> Node:
    """Parse an expression, or raise a ShunterError whose message starts with `subject`."""
    try:
        return parse(text, old=old)
    except ParseError as error:
        message = f"{subject}at character {error.offset + 1}: {error.message}"
        raise ShunterError(message, help=error.help) from None


def attribute_setting(text: str) -> Pair:
    """Read `NAME=VALUE` for argparse. The value is a string, unless it starts as an expression would.

    So numbers, `true`, `false` and `undefined` need no quotes, nor do words and URLs. Quoted strings, lists
    and expressions in parentheses are parsed.
    """
    name, equals, value = (part.strip() for part in text.partition("="))
    name = name.removeprefix("+").removeprefix("MY.")
    if not equals or not is_attribute_name(name):
        raise ArgumentTypeError(f"`{text}` is not NAME=VALUE, such as `Owner=cms001`")
    try:
        if re.fullmatch(_EXPRESSION, value):
            return expression_pair(name, value, old=True)
        return name.lower(), value_line(name, require_string(value))
    except ParseError as error:
        raise ArgumentTypeError(f"in `{text}`: {error.message}") from None


def fits_json(value: Value) -> bool:
    """Whether a ClassAd value is a JSON scalar as it is: a boolean, integer, string or finite real."""
    return isinstance(value, int | str) or (isinstance(value, float) and isfinite(value))
