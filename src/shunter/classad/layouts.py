"""Convert an ad by its likeness to earlier ones.

Jobs from one source have the same attributes in the same order, and most values repeat. A layout notes which
attributes change. The others need only be compared, and the changing ones are checked and converted together.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from operator import add, itemgetter, ne

from shunter.classad.adsource import MAX_LINE_SIZE
from shunter.classad.lines import Conversion

# In bytes, roughly.
_BUDGET = 16 << 20
_MAX_LAYOUT_SIZE = 1 << 18
_PIECE_OVERHEAD = 250
# Learning a layout costs about as much as converting two ads. It is paid from credit that a hit earns quickly
# and a miss slowly, so that a file with no two ads alike wastes little.
_LEARNING_COST = 32
_HIT_CREDIT = 16
_FIRST_CREDIT = 256 * _LEARNING_COST
# Ends each value while they are checked together. No string can run on past it.
_END = '\n"\0'


def picker(places: Sequence[object]) -> Callable[..., tuple[str, ...]]:
    """`itemgetter`, giving a tuple however few places there are."""
    if len(places) > 1:
        return itemgetter(*places)
    return lambda items: tuple([items[place] for place in places])


def _first_difference(one: Sequence[str], other: Sequence[str]) -> int:
    return [*map(ne, one, other), True].index(True)


class Layouts:
    """Converts the pieces of an ad, one for each attribute."""

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.convert_piece = conversion, conversion.__getitem__
        self._match_plain: Callable[[str], object] | None = None
        self._credit = _FIRST_CREDIT
        self._forget()

    def convert(self, pieces: Sequence[str]) -> dict[str, str]:
        """The converted pieces by key; fewer of them if a name repeats."""
        branches, label = self._by_length, str(len(pieces))
        while type(layout := branches.get(label)) is _Fork:
            branches, label = layout.branches, pieces[layout.place][: layout.size]
        if type(layout) is _Layout and (converted := layout.convert(pieces)):
            if self._credit < _FIRST_CREDIT:
                self._credit += _HIT_CREDIT
            return converted
        converted = dict(map(self.convert_piece, pieces))
        self._credit += 1
        if self._credit >= _LEARNING_COST and len(converted) == len(pieces):
            self._credit -= _LEARNING_COST
            self._learn(pieces, converted, branches, label)
        return converted

    def convert_plain(self, pieces: Sequence[str], layout: "_Layout") -> Iterable[str] | None:
        """None unless each piece is a head of the layout and a plain value."""
        conversion = self.conversion
        if not self._match_plain:
            self._match_plain = re.compile(f"(?:(?:{conversion.plain}){_END})*+").fullmatch
        values = list(map(str.removeprefix, pieces, layout.heads))
        whole, text = "".join(pieces), _END.join(values) + _END
        if len(text) - len(_END) * len(values) != len(whole) - layout.heads_size:
            return None
        if "\0" in whole or len(whole) > MAX_LINE_SIZE or not self._match_plain(text):
            return None
        if conversion.separator == conversion.new_separator:
            return pieces
        return map(add, layout.new_heads, conversion.rewrite(values) if conversion.rewrite else values)

    def _forget(self) -> None:
        self._by_length: _Branches = {}
        # A new layout starts with what the others have found to change, and to be irregular.
        self._changing: set[str] = set()
        self._irregular: set[str] = set()
        self._room = _BUDGET

    def _learn(
        self, pieces: Sequence[str], converted: dict[str, str], branches: "_Branches", label: str
    ) -> None:
        size = sum(map(len, pieces)) + _PIECE_OVERHEAD * len(pieces)
        if size > _MAX_LAYOUT_SIZE:
            return
        keys, earlier = list(converted), branches.get(label)
        if type(earlier) is _Layout and earlier.keys == keys:
            self._changing.update(compress(keys, map(ne, pieces, earlier.sample)))
            self._room += earlier.size
        elif type(earlier) is _Layout:
            place = _first_difference(keys, earlier.keys)
            branches[label] = fork = _Fork(place, _first_difference(pieces[place], earlier.sample[place]) + 1)
            branches, label = fork.branches, pieces[place][: fork.size]
            branches[earlier.sample[place][: fork.size]] = earlier
        changing, irregular = (
            set(compress(range(len(keys)), map(known.__contains__, keys)))
            for known in (self._changing, self._irregular)
        )
        branches[label] = layout = _Layout(self, pieces, converted, changing, irregular, size)
        self._irregular.update(layout.irregular_keys)
        self._room -= size
        if self._room < 0:
            self._forget()


class _Fork:
    """Tells apart layouts of one length, by how the piece at `place` starts."""

    __slots__ = ("branches", "place", "size")

    def __init__(self, place: int, size: int) -> None:
        self.place, self.size = place, size
        self.branches: _Branches = {}


class _Layout:
    """Each piece is fixed, or changes and is plain, or changes and is irregular: converted by itself."""

    def __init__(
        self,
        owner: Layouts,
        pieces: Sequence[str],
        converted: dict[str, str],
        changing: set[int],
        irregular: set[int],
        size: int,
    ) -> None:
        self.owner, self.sample, self.size = owner, pieces, size
        self.keys, self.converted = list(converted), converted.copy()
        self.pick_fixed = picker(sorted(set(range(len(pieces))) - changing))
        self.fixed = self.pick_fixed(pieces)
        plain = sorted(changing - irregular)
        if not self._adopt_plain(plain):
            plain = [place for place in plain if self._adopt_plain([place])]
            self._adopt_plain(plain)
        self.pick_irregular = picker(sorted(changing.difference(plain)))
        self.irregular_keys = self.pick_irregular(self.keys)

    def _adopt_plain(self, places: list[int]) -> bool:
        """Take these places for the plain ones, and say whether the sample then converts rightly."""
        self.pick_plain = pick = picker(places)
        self.plain_keys = pick(self.keys)
        conversion, pieces = self.owner.conversion, pick(self.sample)
        names = [piece.partition(conversion.separator)[0] for piece in pieces]
        self.heads = [name + conversion.separator for name in names]
        self.new_heads = [name + conversion.new_separator for name in names]
        self.heads_size = sum(map(len, self.heads))
        result = self.owner.convert_plain(pieces, self) if places else ()
        return result is not None and list(result) == list(map(self.converted.get, self.plain_keys))

    def convert(self, pieces: Sequence[str]) -> dict[str, str] | None:
        if self.pick_fixed(pieces) != self.fixed:
            return None
        converted = self.converted.copy()
        if self.plain_keys:
            plain = self.owner.convert_plain(self.pick_plain(pieces), self)
            if plain is None:
                return None
            converted.update(zip(self.plain_keys, plain))  # noqa: B905 (the keyword costs time)
        if self.irregular_keys:
            others = dict(map(self.owner.convert_piece, self.pick_irregular(pieces)))
            if tuple(others) != self.irregular_keys:
                return None
            converted.update(others)
        return converted


_Branches = dict[str, _Fork | _Layout]
