"""A bounded cache whose hits cost one dictionary lookup, and a record of what has come up before."""

from collections.abc import Callable, Hashable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ENTRY_OVERHEAD = 200


class Cache(dict[K, V]):
    """`cache[key]` is `compute(key)`. Holds about `budget` bytes, as `weigh` estimates them.

    `functools.lru_cache` counts entries, so jobs with huge attributes could fill the memory through it.
    A full cache is emptied: what is in common use comes back at once. The newest entry stays, whatever
    its size, since the job that brought it will ask again.
    """

    __slots__ = ("_budget", "_compute", "_room", "_weigh")

    def __init__(self, compute: Callable[[K], V], weigh: Callable[[K], int], budget: int = 4 << 20) -> None:
        self._compute = compute
        self._weigh = weigh
        self._budget = self._room = budget

    def __missing__(self, key: K) -> V:
        weight = self._weigh(key) + _ENTRY_OVERHEAD
        if weight > self._room:
            self.clear()
            self._room = self._budget
        self._room -= weight
        value = self[key] = self._compute(key)
        return value


class Sightings:
    """Tells what recurs from what comes only once, by the hashes of up to `most` recent things."""

    __slots__ = ("_most", "_seen")

    def __init__(self, most: int = 5000) -> None:
        self._most = most
        self._seen: set[int] = set()

    def is_repeat(self, thing: Hashable) -> bool:
        """From now on it is one."""
        if (digest := hash(thing)) in self._seen:
            return True
        if len(self._seen) >= self._most:
            self._seen.clear()
        self._seen.add(digest)
        return False
