"""Convert attributes that differ only in their numbers, numbered names and the insides of their strings.

Such variants come through a conversion as they are, or else are reals. So the shape around them is converted
once, with marks in their places, and each attribute's own variants are put where the marks came out.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from operator import add

from shunter.cache import Cache, SeenSet
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_real

_TEXT = r"[\w /@#:.,+=-]"
# The regex of each sort of variant, and its mark. A mark comes through only where any such variant would:
# `@` parses only in a string, `\n` and `\2` are escapes, and 18 digits are too many for a part of a real.
_SORTS = (
    (rf'(?:(?<=")|(?<="/)|(?<=<s>)|(?<=<s>/))(?={_TEXT}*?\d){_TEXT}++(?=\\?"(?![:>])|</s>)', "n@{}@"),
    (r"(?!0\.0++\b)(?:0|[1-9]\d{0,15})\.\d{1,20}+(?:[eE][-+]?\d\d?)?\b", "{}.250"),
    (r"(?!(?<=\\)[23][0-7]{2}\b)[1-9]\d{0,17}+\b", "{}0101"),
    (r'[A-Za-z_]++\d\w*+(?! = |":|">)', "n{}n"),
)
_STRIDE = len(_SORTS) + 1
_FIRST_MARK = 27_182_818_280_000
# The names in a nested ad decide its order, and times are folded.
_HAZARD = r"(?i)'|abstime|reltime|\d{14}n = "

_MAX_SIZE = 4096
_MAX_VARIANTS = 200
_MAX_NAMES = 256
# By then a regex for one shape has paid for its compiling.
_USES_BEFORE_COMPILING = 256

# The text between the variants, then whether each place of the split text is filled.
_Shape = tuple[str | bool, ...]


@cache
def _splitter() -> Callable[[str], list[str]]:
    return re.compile(r"\b(?:{})".format("|".join(f"({pattern})" for pattern, _ in _SORTS)), re.ASCII).split


def _without_fields(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def format_string(text: str, mark: str) -> str:
    """For `str.format`: each match of the regex `mark` becomes the field that its group numbers."""
    return re.sub(mark, r"{\1}", _without_fields(text))


def _interleaved(between: Iterable[str], variants: list[str]) -> str:
    return "".join(map(add, between, [*variants, ""]))


class _Stencil:
    """`places` are those of the variants in the split text."""

    def __init__(self, shape: _Shape) -> None:
        self._between = [part for part in shape if isinstance(part, str)]
        self.places = [at for at, filled in enumerate(shape[len(self._between) :]) if filled and at % _STRIDE]
        self._sorts = [_SORTS[place % _STRIDE - 1] for place in self.places]
        self._template = ""
        # Which variants are reals, and whether each is printed in old syntax.
        self._reals: list[tuple[int, bool]] = []
        self.uses = 0

    def cut(self, convert: Callable[[str], str]) -> bool:
        """Whether each mark comes through, once."""
        marks, others = self._marks(_FIRST_MARK), self._marks(_FIRST_MARK + _MAX_VARIANTS)
        marked = _interleaved(self._between, marks)
        try:
            converted, expected = convert(marked), convert(_interleaved(self._between, others))
        except ParseError:
            return False
        if type(converted) is not str or re.search(_HAZARD, marked + converted):
            return False
        self._template = _without_fields(converted)
        for number, mark in enumerate(marks):
            if mark not in converted and "." in mark:
                old = format_real(float(mark)) not in converted
                self._reals.append((number, old))
                mark = format_real(float(mark), old=old)
            if converted.count(mark) != 1:
                return False
            self._template = self._template.replace(mark, f"{{{number}}}")
        # The text between may spell a mark that was itself dropped, as one in a comment is.
        return self.fill(others) == expected

    def _marks(self, first: int) -> list[str]:
        return [mark.format(number) for number, (_, mark) in enumerate(self._sorts, first)]

    @cached_property
    def match(self) -> Callable[[str], re.Match[str] | None]:
        groups = [f"({pattern})" for pattern, _ in self._sorts]
        return re.compile(_interleaved(map(re.escape, self._between), groups), re.ASCII).fullmatch

    def fill(self, variants: Sequence[str]) -> str | None:
        """None if a real would lose digits."""
        if self._reals:
            variants = list(variants)
            for at, old in self._reals:
                number = float(variants[at])
                variants[at] = format_real(number, old=old)
                if float(variants[at]) != number:
                    return None
        return self._template.format(*variants)


class Stencils:
    """`convert` may raise ParseError, and gives a subclass of `str` where the text is not the whole value."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert
        self._by_shape = Cache(self._cut, lambda shape: 4 * len(repr(shape)))
        self._by_name: dict[str, _Stencil] = {}
        self._sightings = SeenSet()

    def fill(self, name: str, piece: str) -> str | None:
        """None if the attribute has to be converted by itself after all."""
        if len(piece) > _MAX_SIZE:
            return None
        if (stencil := self._by_name.get(name)) and (found := stencil.match(piece)):
            return stencil.fill(found.groups())
        parts = _splitter()(piece)
        shape: _Shape = (*parts[::_STRIDE], *map(bool, parts))
        # A shape that never comes again would be converted in vain.
        if shape not in self._by_shape and not self._sightings.check_and_add(shape):
            return None
        if not (stencil := self._by_shape[shape]):
            return None
        stencil.uses += 1
        if stencil.uses % _USES_BEFORE_COMPILING == 0 and len(self._by_name) < _MAX_NAMES:
            self._by_name[name] = stencil
        return stencil.fill([parts[place] for place in stencil.places])

    def _cut(self, shape: _Shape) -> _Stencil | None:
        stencil = _Stencil(shape)
        return stencil if len(stencil.places) <= _MAX_VARIANTS and stencil.cut(self._convert) else None
