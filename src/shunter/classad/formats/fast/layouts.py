"""Convert an ad between formats by comparing it with earlier ads of the same layout.

Jobs from one source have the same attributes in the same order, and most of their values repeat. A *layout*
is made from two such ads. It keeps the conversion of one of them, and divides the pieces into three sets:

- Fixed pieces were equal in both. For a later ad they are only compared, as one tuple.
- Pieces that change, and whose values are of a simple kind, are converted together as a `Column`.
- The remaining, irregular pieces are converted one by one.

This is safe because every piece of the later ad is checked: it equals a piece that was converted before, or
its name and value pass the column's checks, or it goes through the ordinary conversion. If any check fails,
the whole ad is converted piece by piece, and may then be used to improve the layout. Layouts are found by the
number of pieces and then by a decision tree of `_Fork`s; a wrong guess there only fails the checks.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from operator import itemgetter, ne
from sys import intern

from shunter.cache import fast_paths_enabled
from shunter.classad.formats.fast.columns import Column, UnchangedColumn, column
from shunter.classad.formats.fast.conversion import Conversion

# In bytes, roughly.
_BUDGET = 16 << 20
_MAX_LAYOUT_SIZE = 1 << 18
_PIECE_OVERHEAD = 250
# Learning is paid from credit that a hit earns quickly and a miss slowly, so that a file with no two ads
# alike wastes little.
_LEARNING_COST = 32
_HIT_CREDIT = 16
_FIRST_CREDIT = 512 * _LEARNING_COST

_Picker = Callable[..., tuple[str, ...]]


def picker(places: Sequence[object]) -> _Picker:
    """Return a function that takes the items at these indexes or keys from a container, always as a tuple."""
    if len(places) > 1:
        return itemgetter(*places)
    return lambda items: tuple([items[place] for place in places])


def _first_difference(one: Sequence[str], other: Sequence[str]) -> int:
    return [*map(ne, one, other), True].index(True)


class Layouts:
    """Converts ads between formats, reusing the work done for earlier ads with the same attributes.

    An ad is given as a sequence of pieces, each the text of one attribute.
    """

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.convert_piece = conversion, conversion.__getitem__
        self._credit = _FIRST_CREDIT
        self._forget()

    def converter(self) -> Callable[[Sequence[str]], dict[str, str]]:
        """Return the function that converts an ad: `convert`, or an uncached one if fast paths are off."""
        return (
            self.convert
            if fast_paths_enabled()
            else lambda pieces: dict(map(self.conversion.plainly, pieces))
        )

    def convert(self, pieces: Sequence[str]) -> dict[str, str]:
        """Convert the texts of an ad's attributes, and return them by lower-case name.

        A repeated name gives only one entry. Raises ParseError.
        """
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

    def _forget(self) -> None:
        self._by_length: _Branches = {}
        # The keys that are known to change, each with the rank of the kind that it was last seen to have.
        self.changing: dict[str, int] = {}
        self._room = _BUDGET

    def _learn(
        self, pieces: Sequence[str], converted: dict[str, str], branches: "_Branches", label: str
    ) -> None:
        """Keep an ad that missed: as a new sample, a layout with the earlier one, or a fork from it."""
        size = sum(map(len, pieces)) + _PIECE_OVERHEAD * len(pieces)
        if size > _MAX_LAYOUT_SIZE:
            return
        sample, earlier = _Sample(pieces, list(converted), size), branches.get(label)
        if isinstance(earlier, _Sample) and earlier.keys == sample.keys:
            differing = compress(sample.keys, map(ne, pieces, earlier.pieces))
            self.changing = dict.fromkeys(differing, 0) | self.changing
            sample = _Layout(self, pieces, converted, earlier.ranks, size)
            self._room += earlier.size
        elif isinstance(earlier, _Sample):
            place = _first_difference(sample.keys, earlier.keys)
            branches[label] = fork = _Fork(place, _first_difference(pieces[place], earlier.pieces[place]) + 1)
            branches, label = fork.branches, pieces[place][: fork.size]
            branches[earlier.pieces[place][: fork.size]] = earlier
        branches[label] = sample
        self._room -= size
        if self._room < 0:
            self._forget()


class _Fork:
    """Tells apart layouts of one length, by the first `size` characters of the piece at `place`."""

    __slots__ = ("branches", "place", "size")

    def __init__(self, place: int, size: int) -> None:
        self.place, self.size = place, size
        self.branches: _Branches = {}


class _Sample:
    """One ad's pieces. Making a layout costs as much as several ads, so it waits for a second like it."""

    def __init__(self, pieces: Sequence[str], keys: list[str], size: int) -> None:
        self.pieces, self.keys, self.size = pieces, keys, size
        self.ranks: dict[str, int] = {}


class _Layout(_Sample):
    """Converts ads that have the same attributes as its sample, in the same order.

    `ranks` has, for each changing key, the index of its kind in the conversion, or one past the last if it is
    irregular. A layout that replaces another never goes back to an earlier kind, so relearning comes to an
    end.
    """

    def __init__(
        self,
        owner: Layouts,
        pieces: Sequence[str],
        converted: dict[str, str],
        least: dict[str, int],
        size: int,
    ) -> None:
        super().__init__(pieces, list(converted), size)
        self._converted = converted.copy()
        self._conversion, self._convert_piece = owner.conversion, owner.convert_piece
        self._places = {key: place for place, key in enumerate(self.keys)}
        self._pick_fixed = self._picker([key for key in self.keys if key not in owner.changing])
        # Layouts that share their strings stay in the processor's cache.
        self._fixed = tuple(
            [intern(piece) if type(piece) is str else piece for piece in self._pick_fixed(pieces)]
        )
        self.ranks = {key: least.get(key, owner.changing[key]) for key in self.keys if key in owner.changing}
        last = len(self._conversion.kinds)
        for rank, keys in self._by_rank().items():
            if rank == last or not self._fits(rank, keys):
                for key in keys:
                    fitting = (other for other in range(least.get(key, 0), last) if self._fits(other, [key]))
                    owner.changing[key] = self.ranks[key] = next(fitting, last)
        groups = self._by_rank()
        self._irregular_keys = tuple(groups.pop(last, ()))
        self._pick_irregular = self._picker(self._irregular_keys)
        self._columns = [
            (keys, self._picker(keys), self._column(rank, keys).convert) for rank, keys in groups.items()
        ]

    def _by_rank(self) -> dict[int, list[str]]:
        groups: dict[int, list[str]] = {}
        for key, rank in self.ranks.items():
            groups.setdefault(rank, []).append(key)
        return groups

    def _picker(self, keys: Sequence[str]) -> _Picker:
        return picker([self._places[key] for key in keys])

    def _column(self, rank: int, keys: list[str]) -> Column | UnchangedColumn:
        conversion = self._conversion
        names = [piece.partition(conversion.separator)[0] for piece in self._picker(keys)(self.pieces)]
        return column(conversion.kinds[rank], names, conversion.separator, conversion.new_separator)

    def _fits(self, rank: int, keys: list[str]) -> bool:
        """Whether a column of this kind converts the sample rightly."""
        lines = self._column(rank, keys).convert(self._picker(keys)(self.pieces))
        return lines is not None and list(lines) == [self._converted[key] for key in keys]

    def convert(self, pieces: Sequence[str]) -> dict[str, str] | None:
        """The converted pieces by key, or None if the ad does not fit."""
        if self._pick_fixed(pieces) != self._fixed:
            return None
        converted = self._converted.copy()
        for keys, pick, convert in self._columns:
            if (lines := convert(pick(pieces))) is None:
                return None
            converted.update(zip(keys, lines))  # noqa: B905 (the keyword costs time)
        if self._irregular_keys:
            others = dict(map(self._convert_piece, self._pick_irregular(pieces)))
            if tuple(others) != self._irregular_keys:
                return None
            converted.update(others)
        return converted


_Branches = dict[str, _Fork | _Sample]
