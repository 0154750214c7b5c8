"""Share a result between jobs that agree on every line that its computation has read."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from shunter.cache import SeenSet
from shunter.classad.ad import Ad
from shunter.classad.watch import Watch

T = TypeVar("T")

# A GPU's properties are looked up in the job first, under a name that is that GPU's alone.
_MAX_KEYS = 100_000
_ENTRY_BYTES = 400
_KEY_BYTES = 8


class Memo(Generic[T]):
    """Holds about `budget` bytes, where a result takes `weight`. The clock must stand still.

    The router's `Recall` forgoes all that reads the clock or more than a few names, as most matches do.
    """

    __slots__ = ("_budget", "_room", "_sightings", "_tables", "_weight")

    def __init__(self, weight: int = 0, budget: int = 4 << 20) -> None:
        self._weight = weight + _ENTRY_BYTES
        self._budget = self._room = budget
        self._sightings = SeenSet()
        self._tables: dict[Hashable, tuple[dict[str, None], dict[tuple[str | None, ...], T]]] = {}

    def result_if_common(self, job: Ad, compute: Callable[[Ad], T]) -> T:
        """As `result`, but the first job of a kind is spared the watching, since it may stay the only one."""
        keys, results = self._tables.get(None) or ({}, {})
        signature = (*map(job.lines.get, keys),)
        if (known := results.get(signature)) is not None:
            return known
        if keys and not self._sightings.check_and_add(signature):
            return compute(job)
        return self.result(job, compute)

    def result(self, job: Ad, compute: Callable[[Ad], T], question: Hashable = None, weight: int = 0) -> T:
        """`compute(job)`. `question` is all else that the result depends on, and takes `weight` bytes."""
        keys, results = self._tables.get(question) or ({}, {})
        signature = (*map(job.lines.get, keys),)
        if (known := results.get(signature)) is not None:
            return known
        watch = Watch(job.lines)
        computed = compute(Ad(watch.as_dict()))
        if watch.read_everything:
            return computed
        if not keys.keys() >= watch.reads.keys():
            keys, results = keys | dict.fromkeys(watch.reads), {}
            if len(keys) > _MAX_KEYS:
                return computed
            signature = (*map(job.lines.get, keys),)
        if self._room < 0:
            self._tables, self._room, results = {}, self._budget, {}
        self._room -= self._weight + weight + _KEY_BYTES * len(keys) + sum(map(len, filter(None, signature)))
        results[signature] = computed
        self._tables[question] = keys, results
        return computed
