"""Convert single attributes between long form and another format, and cache the results."""

import re
from collections.abc import Callable, Sequence

from shunter.cache import Cache
from shunter.classad.ad import Pair, key_of
from shunter.classad.formats.fast.columns import ValueKind
from shunter.classad.formats.fast.templates import Templates
from shunter.classad.limits import MAX_LINE_SIZE

PLAIN_NAME = "([A-Za-z_][A-Za-z0-9_]*+)"

_MAX_CACHED_PIECES = 16_384
_MAX_CACHED_PIECE_SIZE = 400


class Conversion(dict[str, Pair]):
    """Converts the text of single attributes from one file format to another, and caches the results.

    `conversion[text]` is the attribute's key and its converted text, where `text` is a name, `separator` and
    a value. If the name matches the regex `name` and the value is of one of the `plain` kinds, only the
    separator and the value's delimiters change. `convert`, kept as `plainly`, handles any text, and the fast
    paths must agree with it. The `other` kinds of value are used only by `Layouts`, to convert in bulk.

    Texts that needed the parser have a second cache, so that a stream of unique ids does not evict them.
    """

    __slots__ = ("_converted", "_templates", "kinds", "match_plain", "new_separator", "plainly", "separator")

    def __init__(
        self,
        convert: Callable[[str], Pair],
        plain: Sequence[ValueKind],
        other: Sequence[ValueKind],
        separator: str = " = ",
        new_separator: str = " = ",
        name: str = PLAIN_NAME,
    ) -> None:
        self.kinds = [*plain, *other]
        self.separator, self.new_separator = separator, new_separator
        values = "|".join(f"{kind.given[0]}({kind.pattern}){kind.given[1]}" for kind in plain)
        self.match_plain = re.compile(f"{name}{separator}(?:{values})").fullmatch
        self.plainly = convert
        self._converted = Cache(self._convert_irregular, lambda piece: 2 * len(piece))
        self._templates = Templates(lambda shape: convert(shape)[1])

    def __missing__(self, piece: str) -> Pair:
        """Convert one attribute's text, and cache the result unless the text is long."""
        size = len(piece)
        plain = type(piece) is str and size <= MAX_LINE_SIZE and self.match_plain(piece)
        if not plain:
            pair = self._converted[piece]
        elif self.separator == self.new_separator:
            pair = key_of(plain[1]), piece
        else:
            name, group = plain[1], plain.lastindex or 0
            before, after = self.kinds[group - 2].wanted
            pair = key_of(name), f"{name}{self.new_separator}{before}{plain[group]}{after}"
        if size <= _MAX_CACHED_PIECE_SIZE:
            if len(self) >= _MAX_CACHED_PIECES:
                self.clear()
            self[piece] = pair
        return pair

    def _convert_irregular(self, piece: str) -> Pair:
        name = piece.partition(self.separator)[0]
        filled = name.isidentifier() and type(piece) is str and self._templates.fill(name, piece)
        return (key_of(name), filled) if filled else self.plainly(piece)
