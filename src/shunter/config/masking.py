"""Mask the macros in a text, so that it can be parsed before they are expanded."""

from typing import NamedTuple

from shunter.config.limits import MAX_MACRO_DEPTH
from shunter.config.macros import Macro, find_macros


class MaskedText(NamedTuple):
    """A text with each macro replaced by as many underscores, so that the macro parses as a name.

    `macros` are those replaced. The inner macro of `$(QUEUE_$(VO))` comes before the outer one, whose body is
    masked in turn.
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
    """Mask every macro, nested ones included."""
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
