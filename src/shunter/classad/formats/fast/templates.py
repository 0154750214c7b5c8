"""Convert attributes that differ only in their numbers and strings by filling in a template.

A history file has many expressions such as `(Memory > 2048) && (Name == "slot1")` that differ from job to job
only in their *fields*: numbers, numbered names and the insides of strings. Parsing each is slow. So a piece
is split by a regex into its fields and the *shape* around them. The shape is converted once, with a distinct
placeholder for each field, and the result becomes a format string for all pieces of that shape.

This is safe only if the conversion copies each field unchanged, whatever it holds. Three things ensure it:

- Fields are limited to characters that no format escapes. Reals are the exception: they are printed anew.
- A template is kept only if each placeholder comes out exactly once, and no `_HAZARD` is in sight.
- It must also give the right result for a second set of placeholders. That catches text of the user's own
  that happens to look like one.

Any other piece goes through the parser. This is the only placeholder mechanism in Shunter.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from operator import add

from shunter.cache import Cache, SeenSet, fast_paths_enabled
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_real

_TEXT = r"[\w /@#:.,+=-]"
# The regex for each kind of field, and its placeholder. A placeholder survives conversion only where any such
# field would: `@` parses only in a string, `\n` and `\2` are escapes, and 18 digits are too many for a real.
_FIELD_KINDS = (
    (rf'(?:(?<=")|(?<="/)|(?<=<s>)|(?<=<s>/))(?={_TEXT}*?\d){_TEXT}++(?=\\?"(?![:>])|</s>)', "n@{}@"),
    (r"(?!0\.0++\b)(?:0|[1-9]\d{0,15})\.\d{1,20}+(?:[eE][-+]?\d\d?)?\b", "{}.250"),
    (r"(?!(?<=\\)[23][0-7]{2}\b)[1-9]\d{0,17}+\b", "{}0101"),
    (r'[A-Za-z_]++\d\w*+(?! = |":|">)', "n{}n"),
)
_STRIDE = len(_FIELD_KINDS) + 1
_FIRST_PLACEHOLDER = 27_182_818_280_000
# No template is made of these: the names in a nested ad decide its order, and times are rewritten.
_HAZARD = r"(?i)'|abstime|reltime|\d{14}n = "

_MAX_SIZE = 4096
_MAX_FIELDS = 200
_MAX_NAMES = 256
# After this many uses, a shape is worth a regex of its own.
_USES_BEFORE_COMPILING = 256

# The text between the fields, then whether each place of the split text holds a field.
_Shape = tuple[str | bool, ...]


@cache
def _field_splitter() -> Callable[[str], list[str]]:
    return re.compile(
        r"\b(?:{})".format("|".join(f"({pattern})" for pattern, _ in _FIELD_KINDS)), re.ASCII
    ).split


def _with_braces_escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _interleaved(between: Iterable[str], fields: list[str]) -> str:
    return "".join(map(add, between, [*fields, ""]))


class _Template:
    """The conversion of one shape. `places` are the indexes of its fields in the split text."""

    def __init__(self, shape: _Shape) -> None:
        self._between = [part for part in shape if isinstance(part, str)]
        self.places = [at for at, filled in enumerate(shape[len(self._between) :]) if filled and at % _STRIDE]
        self._kinds = [_FIELD_KINDS[place % _STRIDE - 1] for place in self.places]
        self._format = ""
        # Which fields are reals, and whether each is printed in old syntax.
        self._reals: list[tuple[int, bool]] = []
        self.uses = 0

    def learn(self, convert: Callable[[str], str]) -> bool:
        """Convert the shape with placeholders, and return whether the result is safe to use."""
        placeholders, others = (
            self._placeholders(_FIRST_PLACEHOLDER),
            self._placeholders(_FIRST_PLACEHOLDER + _MAX_FIELDS),
        )
        sample = _interleaved(self._between, placeholders)
        try:
            converted, expected = convert(sample), convert(_interleaved(self._between, others))
        except ParseError:
            return False
        if type(converted) is not str or re.search(_HAZARD, sample + converted):
            return False
        self._format = _with_braces_escaped(converted)
        for number, placeholder in enumerate(placeholders):
            if placeholder not in converted and "." in placeholder:
                old = format_real(float(placeholder)) not in converted
                self._reals.append((number, old))
                placeholder = format_real(float(placeholder), old=old)
            if converted.count(placeholder) != 1:
                return False
            self._format = self._format.replace(placeholder, f"{{{number}}}")
        # The text between might spell a placeholder that was itself dropped, as one in a comment is.
        return self.fill(others) == expected

    def _placeholders(self, first: int) -> list[str]:
        return [placeholder.format(number) for number, (_, placeholder) in enumerate(self._kinds, first)]

    @cached_property
    def match(self) -> Callable[[str], re.Match[str] | None]:
        """A regex match for pieces of this shape, whose groups are the fields."""
        groups = [f"({pattern})" for pattern, _ in self._kinds]
        return re.compile(_interleaved(map(re.escape, self._between), groups), re.ASCII).fullmatch

    def fill(self, fields: Sequence[str]) -> str | None:
        """The converted piece with these fields, or None if a real would lose digits."""
        if self._reals:
            fields = list(fields)
            for at, old in self._reals:
                number = float(fields[at])
                fields[at] = format_real(number, old=old)
                if float(fields[at]) != number:
                    return None
        return self._format.format(*fields)


class Templates:
    """A cache that converts expressions which differ only in numbers and strings with a single parse.

    `convert` is the full conversion of one attribute's text. It may raise ParseError, and returns a subclass
    of `str` where printing loses part of the value.
    """

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert
        self._by_shape = Cache(self._new_template, lambda shape: 4 * len(repr(shape)))
        self._by_name: dict[str, _Template] = {}
        self._seen = SeenSet()

    def fill(self, name: str, piece: str) -> str | None:
        """Convert one attribute's text by a template. Returns None if the text needs the parser."""
        if len(piece) > _MAX_SIZE:
            return None
        if (template := self._by_name.get(name)) and (found := template.match(piece)):
            return template.fill(found.groups())
        if not fast_paths_enabled():
            return None
        parts = _field_splitter()(piece)
        shape: _Shape = (*parts[::_STRIDE], *map(bool, parts))
        # A shape that never comes again would be converted in vain.
        if shape not in self._by_shape and not self._seen.check_and_add(shape):
            return None
        if not (template := self._by_shape[shape]):
            return None
        template.uses += 1
        if template.uses % _USES_BEFORE_COMPILING == 0 and len(self._by_name) < _MAX_NAMES:
            self._by_name[name] = template
        return template.fill([parts[place] for place in template.places])

    def _new_template(self, shape: _Shape) -> _Template | None:
        template = _Template(shape)
        return template if len(template.places) <= _MAX_FIELDS and template.learn(self._convert) else None
