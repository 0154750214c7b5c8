"""Print an expression canonically, in old or new syntax, mostly without parsing it.

Expressions that are unique to a job usually differ only in their strings, whole numbers and numbered names,
which print as they are written.
"""

import re
from functools import partial

from shunter.classad.ad import ExactLine, line_text, parsed_line
from shunter.classad.canonical import PLAIN_STRING
from shunter.classad.parser import parse
from shunter.classad.printer import unparse
from shunter.classad.stencils import INTEGER, Stencils

# No keyword has a digit in it.
_NUMBERED_NAME = r"[A-Za-z_](?<!\w.)(?<![0-9]\..)[A-Za-z_]*+[0-9][A-Za-z0-9_]*+"
_VARIANT = f"{PLAIN_STRING}|{INTEGER}|{_NUMBERED_NAME}"
# Other quoting and comments can hide what looks like a variant.
_HAZARDS = ('"', "\\", "//", "/*")


def _printed(from_old: bool, to_old: bool, shape: str) -> str | None:
    syntax = re.sub(PLAIN_STRING, " ", shape)
    # Names decide the order within a nested ad.
    if any(hazard in syntax for hazard in _HAZARDS) or ("[" in syntax and re.search(_NUMBERED_NAME, syntax)):
        return None
    if not to_old:
        return unparse(parse(shape, old=from_old))
    line = parsed_line("x", shape, old=from_old)
    return None if type(line) is ExactLine else line_text(line)


_stencils = {
    (from_old, to_old): Stencils(_VARIANT, partial(_printed, from_old, to_old))
    for from_old in (False, True)
    for to_old in (False, True)
}


def respell(text: str, *, from_old: bool, to_old: bool) -> str | None:
    """None if the text has to be parsed after all."""
    return _stencils[from_old, to_old].fill(text)
