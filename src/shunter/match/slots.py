"""Run a computation on many slots at once, and represent sets of slots.

Slots that agree on every attribute that the computation reads form a group, and share one run of it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, count
from typing import Generic, NamedTuple, TypeVar

from shunter.cache import Cache, fast_paths_enabled
from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.scope import line_code
from shunter.classad.views import TrackedAd

T = TypeVar("T")
# A set of slots, with one byte for each: that converts to and from lists at the speed of C.
Mask = int
Column = list[str | None]

# Some names are a slot's own, such as those of its GPUs. Then regrouping would never end.
_MAX_REGROUPINGS = 8
_CACHE_BYTES = 32 << 20


class SlotResults(NamedTuple, Generic[T]):
    """The results of a computation over slots, and the attributes (`keys`) that it read.

    `each` is indexed by slot. Only the entries for the slots that were asked about are meaningful.
    """

    each: list[T | None]
    keys: tuple[str, ...]


def mask_of(flags: Iterable[bool]) -> Mask:
    """Build a set of slots from one flag for each slot. The set is an integer with one byte for each slot."""
    return int.from_bytes(bytes(flags), "little")


def includes(mask: Mask, index: int) -> bool:
    """Whether the slot at this index is in the set."""
    return bool(mask >> 8 * index & 1)


class Slots:
    """A list of slot ads, with cached views of each attribute across them.

    `column(key)` is every slot's line for an attribute, `numbers(key)` its values, and `has(key)` whether any
    slot has it.
    """

    def __init__(self, ads: Sequence[AdView]) -> None:
        self.ads = ads
        self.every = mask_of([True] * len(ads))
        self._regroupings = _MAX_REGROUPINGS if fast_paths_enabled() else 0
        weight = 8 * len(ads)
        self.column = Cache(self._column, lambda _: weight, _CACHE_BYTES).__getitem__
        self.numbers = Cache(self._numbers, lambda _: weight, _CACHE_BYTES).__getitem__
        self.distinct_numbers = Cache(self._distinct_numbers, lambda _: weight, _CACHE_BYTES).__getitem__
        self.similar = Cache(self._similar, lambda question: len(question[0]) + len(ads))
        self.has = Cache[str, bool](lambda key: any(self.column(key)), len).__getitem__
        self._varies = Cache[str, bool](lambda key: len(set(self.column(key))) > 1, len).__getitem__
        self._groups = Cache(self._find_groups, lambda _: weight, _CACHE_BYTES).__getitem__

    def pick(self, items: Iterable[T], among: Mask) -> Iterator[T]:
        """Filter `items`, which has one item for each slot, down to those of the slots in `among`."""
        return compress(items, among.to_bytes(len(self.ads), "little"))

    def first(self, among: Mask) -> AdView:
        """The first slot in a set that is not empty."""
        return self.ads[(among & -among).bit_length() // 8]

    def distinct(self, key: str) -> list[AdView]:
        """One slot for each different value of the attribute."""
        return [self.ads[first] for first in set(self._groups((key,)))]

    def where(self, test: Callable[[AdView], bool], among: Mask | None = None) -> Mask:
        """Return the set of the slots in `among`, by default all, for which `test` is true."""
        among = self.every if among is None else among
        return among and mask_of(map(bool, self.apply(test, among).each)) & among

    def apply(self, compute: Callable[[AdView], T], among: Mask) -> SlotResults[T]:
        """Call `compute` on the slots in `among`, and return its results by slot, with the attributes read.

        Slots that agree on all that it reads share one call. It may be called again for a slot, so it must
        have no side effects.
        """
        tracked = TrackedAd(Ad())
        reads, asked = tracked.tracker.reads, [*self.pick(range(len(self.ads)), among)][::-1]
        for _ in range(self._regroupings):
            varying = self._varying(reads)
            groups, known = self._groups(varying), len(reads)
            results: dict[int, T] = {}
            # Going backwards leaves each group with its first slot among those asked about.
            firsts = dict(zip([*self.pick(groups, among)][::-1], asked, strict=True))
            for index in sorted(firsts.values()):
                tracked.rebase(self.ads[index])
                results[groups[index]] = compute(tracked)
                if tracked.tracker.read_everything or (
                    len(reads) > known and self._varying(reads) != varying
                ):
                    break
                known = len(reads)
            else:
                return SlotResults(list(map(results.get, groups)), tuple(reads))
        results = {}
        for index, ad in self.pick(enumerate(self.ads), among):
            tracked.rebase(ad)
            results[index] = compute(tracked)
        return SlotResults(list(map(results.get, range(len(self.ads)))), tuple(reads))

    def _varying(self, keys: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(filter(self._varies, keys)))

    def _column(self, key: str) -> Column:
        return [ad.line(key) for ad in self.ads]

    def _numbers(self, key: str) -> list[float] | None:
        """The attribute's values, if it is a plain number on every slot."""
        values = [line and line_code[line] for line in self.column(key)]
        numbers = [found for found in values if type(found) is int or type(found) is float]
        return numbers if len(numbers) == len(values) else None

    def _distinct_numbers(self, key: str) -> list[float]:
        """The attribute's different values, sorted. NaN has no order, and is left out."""
        return sorted({amount for amount in self.numbers(key) or () if amount == amount})

    def _similar(self, question: tuple[str, Mask]) -> list[str]:
        """The first slot's keys that are spelt most like this one."""
        from difflib import get_close_matches

        return get_close_matches(question[0], self.first(question[1]).keys(), 2, 0.8)

    def _find_groups(self, keys: tuple[str, ...]) -> list[int]:
        """For each slot, the index of the first that has the same lines for these keys."""
        if not keys:
            return [0] * len(self.ads)
        first: dict[tuple[str | None, ...], int] = {}
        return list(map(first.setdefault, zip(*map(self.column, keys), strict=True), count()))
