"""Print an expression canonically, in old or new syntax, mostly without parsing it.

Expressions that are unique to a job usually differ only in their strings, whole numbers and numbered names,
which print as they are written. So the shape around those is parsed once, and they are put back into what
it prints.
"""

import re

from shunter.cache import Cache
from shunter.classad.ad import ExactLine, line_text, parsed_line
from shunter.classad.parser import ParseError, parse
from shunter.classad.printer import unparse

# No keyword has a digit in it.
_VARIANT = re.compile(
    r'("[ !#-\[\]-~]*+"'
    r"|[1-9](?<![\w.].)(?<![0-9.][eE][-+].)[0-9]{0,17}+(?![\w.])"
    r"|[A-Za-z_](?<!\w.)(?<![0-9]\..)[A-Za-z_]*+[0-9][A-Za-z0-9_]*+)"
)
_STAND_INS = {'"': '""', **dict.fromkeys("123456789", "1")}
# Other quoting and comments can hide what looks like a variant. Records are reordered, and times are folded.
_HAZARDS = ('"', "'", "\\", "//", "/*", "[", "abstime", "reltime")


def _split(text: str) -> tuple[list[str], str]:
    """Alternate stretches of syntax and variants, and the text with a stand-in for each variant."""
    parts = _VARIANT.split(text)
    shape = parts.copy()
    shape[1::2] = [_STAND_INS.get(variant[0], "x1") for variant in parts[1::2]]
    return parts, "".join(shape)


def _print_shape(key: tuple[str, bool, bool]) -> list[str] | None:
    shape, from_old, to_old = key
    parts = _VARIANT.split(shape)
    syntax = " ".join(parts[::2]).lower()
    if any(hazard in syntax for hazard in _HAZARDS):
        return None
    try:
        line = (
            parsed_line("x", shape, old=from_old) if to_old else "x = " + unparse(parse(shape, old=from_old))
        )
    except ParseError:
        return None
    if type(line) is ExactLine:
        return None
    printed = _VARIANT.split(line_text(line))
    return printed if printed[1::2] == parts[1::2] else None


_printed_shapes = Cache(_print_shape, lambda key: 4 * len(key[0]))


def respell(text: str, *, from_old: bool, to_old: bool) -> str | None:
    """None if the text has to be parsed after all."""
    parts, shape = _split(text)
    printed = _printed_shapes[shape, from_old, to_old]
    if printed is None or len(printed) != len(parts):
        return None
    parts[::2] = printed[::2]
    return "".join(parts)
