"""Convert texts that differ only in parts which the conversion leaves as they are, such as whole numbers.

The shape around those parts is converted once, and they are put back into the result.
"""

import re
from collections.abc import Callable
from functools import cached_property

from shunter.cache import Cache
from shunter.classad.parser import ParseError

# No part of a real, a name or an escape.
INTEGER = r"[1-9](?<![\w.\\#].)(?<![0-9.][eE][-+].)[0-9]{0,17}+(?![\w.])"

# A variant is an integer, a string or a name, and a stand-in is of the same sort.
_STAND_INS = {'"': '"1"', **dict.fromkeys("123456789", "1")}
_NAME_STAND_IN = "x1"
# Too long to survive as a real.
_FIRST_MARK = 123_456_789_012_345_601
# Quoted names decide the order within a nested ad, and times are folded.
_HAZARDS = ("'", "abstime", "reltime")
_MAX_SIZE = 1 << 16

# Converted text with gaps at its odd places, and for each gap the place of its variant in the original.
_Stencil = tuple[list[str], list[int]]


class Stencils:
    """`variant` is a regex. `convert` gives None, or raises ParseError, for a shape that must not be used."""

    def __init__(self, variant: str, convert: Callable[[str], str | None]) -> None:
        self._variant, self._convert = f"({variant})", convert
        self._stencils = Cache(self._cut, lambda shape: 4 * len(shape))
        self._seen = Cache[str, list[bool]](lambda shape: [], len)

    def fill(self, text: str) -> str | None:
        """None if the text has to be converted by itself after all."""
        if len(text) > _MAX_SIZE:
            return None
        parts = self._split(text)
        blank = parts.copy()
        blank[1::2] = [_STAND_INS.get(variant[0], _NAME_STAND_IN) for variant in parts[1::2]]
        shape = "".join(blank)
        # A shape that never comes again would be converted in vain.
        if shape not in self._stencils and not (seen := self._seen[shape]):
            seen.append(True)
            return None
        stencil = self._stencils[shape]
        if stencil is None or len(stencil[0]) != len(parts):
            return None
        filled = stencil[0].copy()
        filled[1::2] = map(parts.__getitem__, stencil[1])
        return "".join(filled)

    @cached_property
    def _split(self) -> Callable[[str], list[str]]:
        return re.compile(self._variant).split

    def _cut(self, shape: str) -> _Stencil | None:
        parts = self._split(shape)
        places = {parts[at].replace("1", str(_FIRST_MARK + at)): at for at in range(1, len(parts), 2)}
        parts[1::2] = places
        try:
            converted = self._convert("".join(parts))
        except ParseError:
            return None
        if type(converted) is not str or any(hazard in (shape + converted).lower() for hazard in _HAZARDS):
            return None
        gapped = self._split(converted)
        if sorted(gapped[1::2]) != sorted(places):
            return None
        return gapped, [places[mark] for mark in gapped[1::2]]
