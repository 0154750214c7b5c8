"""Share a result between jobs that agree on every line that its computation has read."""

from collections.abc import Callable
from typing import Generic, TypeVar

from shunter.classad.ad import Ad
from shunter.classad.watch import Watch

T = TypeVar("T")

# A GPU's properties are looked up in the job first, under a name that is that GPU's alone.
_MAX_KEYS = 100_000
_MAX_LINES = 1 << 20


class Memo(Generic[T]):
    """Holds up to `size` results. The clock must stand still.

    The router's `Recall` forgoes all that reads the clock or more than a few names, as most matches do.
    """

    __slots__ = ("_keys", "_results", "_size")

    def __init__(self, size: int) -> None:
        self._size = size
        self._keys: dict[str, None] = {}
        self._results: dict[tuple[str | None, ...], T] = {}

    def result(self, job: Ad, compute: Callable[[Watch], T]) -> T:
        """`compute` is given the job's lines."""
        keys, results = self._keys, self._results
        signature = (*map(job.lines.get, keys),)
        if (known := results.get(signature)) is not None:
            return known
        computed = compute(watch := Watch(job.lines))
        if watch.read_everything:
            return computed
        if unseen := watch.reads.keys() - keys.keys():
            if len(keys) + len(unseen) > _MAX_KEYS:
                return computed
            keys |= dict.fromkeys(unseen)
            signature = (*map(job.lines.get, keys),)
        if unseen or len(results) >= self._size or len(results) * len(keys) > _MAX_LINES:
            results.clear()
        results[signature] = computed
        return computed
