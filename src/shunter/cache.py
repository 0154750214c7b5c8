"""A cache bounded in bytes, a set of recently seen keys, and the switch that turns fast paths off."""

import os
from collections.abc import Callable, Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ENTRY_OVERHEAD = 200


def fast_paths_enabled() -> bool:
    """False if `SHUNTER_FAST_PATHS=0` is in the environment, which makes every result be computed plainly.

    Ask when a reader, router or matcher is made, and not at import, so that a test can compare both ways.
    A `Cache` of a pure function is not a fast path in this sense, and stays on.
    """
    return os.environ.get("SHUNTER_FAST_PATHS") != "0"


class Cache(dict[K, V]):
    """A dict that computes missing values: `cache[key]` is `compute(key)`. A hit costs one lookup.

    It holds about `budget` bytes, as `weigh` estimates them from the keys. `functools.lru_cache` counts
    entries instead, so jobs with huge attributes could fill the memory through it. A full cache is simply
    emptied, since what is in common use comes back at once. The newest entry stays, whatever its size.
    """

    __slots__ = ("_budget", "_compute", "_room", "_weigh")

    def __init__(self, compute: Callable[[K], V], weigh: Callable[[K], int], budget: int = 4 << 20) -> None:
        self._compute = compute
        self._weigh = weigh
        self._budget = self._room = budget

    def __missing__(self, key: K) -> V:
        """Compute and store the key's value, first emptying the cache if the entry would not fit."""
        weight = self._weigh(key) + _ENTRY_OVERHEAD
        if weight > self._room:
            self.clear()
            self._room = self._budget
        self._room -= weight
        value = self[key] = self._compute(key)
        return value


class SeenSet:
    """Up to `capacity` recently seen keys, for telling values that recur from those that come only once."""

    __slots__ = ("_capacity", "_hashes")

    def __init__(self, capacity: int = 5000) -> None:
        self._capacity = capacity
        self._hashes: set[int] = set()

    def check_and_add(self, key: Hashable) -> bool:
        """Record the key and return whether it was seen recently. A hash collision gives a false yes."""
        if (digest := hash(key)) in self._hashes:
            return True
        if len(self._hashes) >= self._capacity:
            self._hashes.clear()
        self._hashes.add(digest)
        return False
