"""Convert an ad by its likeness to earlier ones.

Jobs from one source have the same attributes in the same order, and most values repeat. A layout notes which
attributes change. The others need only be compared, and the changing ones are checked and converted together.
"""

import re
from collections.abc import Callable, Sequence
from itertools import compress
from operator import itemgetter, ne

from shunter.classad.adsource import MAX_LINE_SIZE
from shunter.classad.lines import Pair

_MAX_LAYOUTS = 256
_MAX_SAMPLE_SIZE = 1 << 16
_PIECE_OVERHEAD = 100
# Learning a layout costs about as much as converting two ads. It is paid from credit that a hit earns quickly
# and a miss slowly, so that a file with no two ads alike wastes little.
_LEARNING_COST = 32
_HIT_CREDIT = 16
_FIRST_CREDIT = 64 * _LEARNING_COST


def picker(places: Sequence[object]) -> Callable[..., tuple[str, ...]]:
    """`itemgetter`, giving a tuple however few places there are."""
    if len(places) > 1:
        return itemgetter(*places)
    return lambda items: tuple([items[place] for place in places])


class Layouts:
    """Converts the pieces of an ad, one for each attribute and starting with its name.

    `convert` takes any piece. `plain` is a regex for the easy ones, with the name as its only group.
    Given those, each after a newline, `rewrite` converts them all at once, or returns None if it cannot.
    Without it, they stay as they are.
    """

    def __init__(
        self, convert: Callable[[str], Pair], plain: str, rewrite: Callable[[str], str | None] | None = None
    ) -> None:
        self.convert_piece = convert
        self._plain, self._rewrite = plain, rewrite
        self._find_names: Callable[[str], list[str]] | None = None
        self._known: dict[tuple[int, str, str], _Layout] = {}
        self._credit = _FIRST_CREDIT

    def convert(self, pieces: Sequence[str]) -> dict[str, str]:
        """The converted pieces by key; fewer of them if a name repeats."""
        count = len(pieces)
        mark = count, pieces[count // 3][:4], pieces[2 * count // 3][:4]
        layout = self._known.get(mark)
        if layout and (converted := layout.convert(pieces)):
            if self._credit < _FIRST_CREDIT:
                self._credit += _HIT_CREDIT
            return converted
        converted = dict(map(self.convert_piece, pieces))
        self._credit += 1
        if self._credit >= _LEARNING_COST and len(converted) == count:
            self._credit -= _LEARNING_COST
            if len(self._known) >= _MAX_LAYOUTS:
                self._known.clear()
            if sum(map(len, pieces)) + _PIECE_OVERHEAD * count <= _MAX_SAMPLE_SIZE:
                self._known[mark] = _Layout(self, pieces, converted, layout)
        return converted

    def convert_plain(self, pieces: Sequence[str]) -> tuple[list[str], Sequence[str]]:
        """The pieces' names and conversions. Names are missing unless all the pieces are plain."""
        if not self._find_names:
            self._find_names = re.compile(rf"\n{self._plain}(?![^\n])").findall
        text = "\n" + "\n".join(pieces)
        if "\0" in text or len(text) > MAX_LINE_SIZE:
            return [], ()
        if self._rewrite:
            lines = (self._rewrite(text) or "").split("\n")[1:]
            return (self._find_names(text), lines) if len(lines) == len(pieces) else ([], ())
        return self._find_names(text), pieces


class _Layout:
    """Each piece is fixed, or changes and is plain, or changes and has to be converted by itself."""

    def __init__(
        self, owner: Layouts, pieces: Sequence[str], converted: dict[str, str], earlier: "_Layout | None"
    ) -> None:
        self.convert_piece, self.convert_plain = owner.convert_piece, owner.convert_plain
        self.sample, self.keys, self.converted = pieces, list(converted), converted.copy()
        places = range(len(pieces))
        self.changing: set[int] = set()
        self.irregular: set[int] = set()
        if earlier and earlier.keys == self.keys:
            self.changing = earlier.changing.union(compress(places, map(ne, pieces, earlier.sample)))
            self.irregular = earlier.irregular.union(
                at for at in self.changing if "\n" in pieces[at] or not self.convert_plain([pieces[at]])[0]
            )
        self.pick_fixed = picker([at for at in places if at not in self.changing])
        self.fixed = self.pick_fixed(pieces)
        self.pick_plain = picker(sorted(self.changing - self.irregular))
        self.plain_keys = self.pick_plain(self.keys)
        self.plain_names = self.convert_plain(self.pick_plain(pieces))[0] if self.plain_keys else []
        self.pick_irregular = picker(sorted(self.irregular))
        self.irregular_keys = self.pick_irregular(self.keys)

    def convert(self, pieces: Sequence[str]) -> dict[str, str] | None:
        if self.pick_fixed(pieces) != self.fixed:
            return None
        converted = self.converted.copy()
        if self.plain_keys:
            names, plain = self.convert_plain(self.pick_plain(pieces))
            if names != self.plain_names:
                return None
            converted.update(zip(self.plain_keys, plain))  # noqa: B905 (the keyword costs time)
        if self.irregular_keys:
            others = dict(map(self.convert_piece, self.pick_irregular(pieces)))
            if tuple(others) != self.irregular_keys:
                return None
            converted.update(others)
        return converted
