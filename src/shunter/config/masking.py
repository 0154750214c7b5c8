"""Mask the macros in a text, so that it can be parsed before they are expanded."""

from typing import NamedTuple

from shunter.config.limits import MAX_MACRO_DEPTH
from shunter.config.macros import Macro, find_macros


class MaskedText(NamedTuple):
    """A text in which each macro is replaced by as many underscores, so that it parses as a name.

    `macros` are the replaced macros, inner ones first. In `$(QUEUE_$(VO))`, the outer macro's recorded name
    has underscores in place of the inner macro.
    """

    text: str
    macros: list[Macro]

    def outermost(self) -> list[Macro]:
        """The macros that are not within another, left to right."""
        found: list[Macro] = []
        for macro in sorted(self.macros, key=lambda macro: macro.start):
            if not found or macro.start >= found[-1].end:
                found.append(macro)
        return found


def mask_macros(text: str) -> MaskedText:
    """Replace each macro, nested ones included, by as many underscores, so that the text can be parsed."""
    macros: list[Macro] = []
    for _ in range(MAX_MACRO_DEPTH):
        if "$" not in text or not (found := list(find_macros(text))):
            break
        pieces, done = [], 0
        for macro in found:
            pieces += [text[done : macro.start], "_" * (macro.end - macro.start)]
            done = macro.end
        text = "".join(pieces) + text[done:]
        macros += found
    return MaskedText(text, macros)
