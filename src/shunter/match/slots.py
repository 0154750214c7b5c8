"""Many slots at once. Slots that agree on every line that a computation reads share one run of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, count
from typing import Generic, NamedTuple, TypeVar

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.eval.scope import line_code
from shunter.classad.watch import Watch

T = TypeVar("T")
# A set of slots, with one byte for each: that converts to and from lists at the speed of C.
Mask = int
Column = list[str | None]

# Some names are a slot's own, such as those of its GPUs. Then regrouping would never end.
_MAX_REGROUPINGS = 8
_CACHE_BYTES = 32 << 20


class Results(NamedTuple, Generic[T]):
    """A result for each slot, meaningful only for those asked about, and the keys that were read."""

    each: list[T | None]
    keys: tuple[str, ...]


def mask_of(flags: Iterable[bool]) -> Mask:
    return int.from_bytes(bytes(flags), "little")


def includes(mask: Mask, index: int) -> bool:
    return bool(mask >> 8 * index & 1)


class Slots:
    def __init__(self, ads: Sequence[Ad]) -> None:
        self.ads = ads
        self.everyone = mask_of([True] * len(ads))
        weight = 8 * len(ads)
        self.column = Cache(self._column, lambda _: weight, _CACHE_BYTES).__getitem__
        self.numbers = Cache(self._numbers, lambda _: weight, _CACHE_BYTES).__getitem__
        self.steps = Cache(self._steps, lambda _: weight, _CACHE_BYTES).__getitem__
        self.similar = Cache(self._similar, lambda question: len(question[0]) + len(ads))
        self.has = Cache[str, bool](lambda key: any(self.column(key)), len).__getitem__
        self._varies = Cache[str, bool](lambda key: len(set(self.column(key))) > 1, len).__getitem__
        self._leaders = Cache(self._find_leaders, lambda _: weight, _CACHE_BYTES).__getitem__

    def pick(self, items: Iterable[T], among: Mask) -> Iterator[T]:
        """Of one item for each slot, those of these slots."""
        return compress(items, among.to_bytes(len(self.ads), "little"))

    def first(self, among: Mask) -> Ad:
        return self.ads[(among & -among).bit_length() // 8]

    def distinct(self, key: str) -> list[Ad]:
        """One slot for each line that the attribute has."""
        return [self.ads[leader] for leader in set(self._leaders((key,)))]

    def where(self, test: Callable[[Ad], bool], among: Mask | None = None) -> Mask:
        among = self.everyone if among is None else among
        return among and mask_of(map(bool, self.apply(test, among).each)) & among

    def apply(self, compute: Callable[[Ad], T], among: Mask) -> Results[T]:
        """Start with all slots in one group, and regroup whenever a run reads a line that may split one."""
        watch = Watch({})
        watched = Ad(watch.as_dict())
        for _ in range(_MAX_REGROUPINGS):
            varying = self._varying(watch)
            leaders, known = self._leaders(varying), len(watch.reads)
            results: dict[int, T] = {}
            for leader in dict.fromkeys(self.pick(leaders, among)):
                watch.base = self.ads[leader].lines
                results[leader] = compute(watched)
                if watch.read_everything or (len(watch.reads) > known and self._varying(watch) != varying):
                    break
                known = len(watch.reads)
            else:
                return Results(list(map(results.get, leaders)), tuple(watch.reads))
        results = {}
        for index, ad in self.pick(enumerate(self.ads), among):
            watch.base = ad.lines
            results[index] = compute(watched)
        return Results(list(map(results.get, range(len(self.ads)))), tuple(watch.reads))

    def _varying(self, watch: Watch) -> tuple[str, ...]:
        return tuple(sorted(filter(self._varies, watch.reads)))

    def _column(self, key: str) -> Column:
        return [ad.lines.get(key) for ad in self.ads]

    def _numbers(self, key: str) -> list[float] | None:
        """The attribute's values, if it is a plain number on every slot."""
        values = [line and line_code[line] for line in self.column(key)]
        numbers = [found for found in values if type(found) is int or type(found) is float]
        return numbers if len(numbers) == len(values) else None

    def _steps(self, key: str) -> list[float]:
        """The different `numbers`, in order. NaN compares the same with everything, and is left out."""
        return sorted({amount for amount in self.numbers(key) or () if amount == amount})

    def _similar(self, question: tuple[str, Mask]) -> list[str]:
        """The keys of one slot that are nearly this one."""
        from difflib import get_close_matches

        return get_close_matches(question[0], self.first(question[1]).lines, 2, 0.8)

    def _find_leaders(self, keys: tuple[str, ...]) -> list[int]:
        """For each slot, the first that has the same lines for these keys."""
        if not keys:
            return [0] * len(self.ads)
        first: dict[tuple[str | None, ...], int] = {}
        return list(map(first.setdefault, zip(*map(self.column, keys), strict=True), count()))
