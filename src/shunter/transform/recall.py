"""Jobs that agree on all that a computation reads get the same result, so compute it once."""

from collections.abc import Callable
from itertools import compress
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from shunter.transform.run import Run, WatchedRun

T = TypeVar("T")
Key = tuple[str | None, ...]

# A job can widen the key, through attributes that refer to others, but only so far.
_MAX_INPUTS = 160
_MAX_BYTES = 1 << 20
# A site's long expression may fill those bytes by itself.
_MIN_ENTRIES = 16
_MAX_ENTRY_BYTES = 4 << 20
_MAX_BYTES_IN_ALL = 16 << 20
_ENTRY_OVERHEAD = 400
_SLOT_BYTES = 8
_LEAST_EVIDENCE = 16
_TRIAL_MISSES = 256
_RESTING_CALLS = 8192


class _Ledger:
    """Bounds all tables together, since a site has one for each statement of each route."""

    def __init__(self) -> None:
        self._tables: WeakSet[Table[Any]] = WeakSet()
        self._size = 0

    def make_room(self, table: "Table[Any]", size: int) -> None:
        if table.is_full():
            self._size -= table.size
            table.clear()
        if self._size + size > _MAX_BYTES_IN_ALL:
            while self._tables:
                self._tables.pop().clear()
            self._size = 0
        if not table.size:
            self._tables.add(table)
        table.size += size
        self._size += size


_LEDGER = _Ledger()


class Table(Generic[T]):
    """Results, keyed by the attributes and variables that any of their computations has read."""

    __slots__ = ("__weakref__", "attributes", "results", "size", "variables")

    def __init__(self) -> None:
        self.attributes: list[str] = []
        self.variables: list[str] = []
        self.results: dict[Key, T] = {}
        self.size = 0

    def key(self, run: Run) -> Key:
        # For the usual handful of names, plain loops are quicker than `map`.
        key = []
        lines, variables = run.ad.lines, run.variables
        for name in self.attributes:
            key.append(lines.get(name))
        for name in self.variables:
            key.append(variables.get(name))
        return tuple(key)

    def store(self, run: Run, watched: WatchedRun, result: T, weight: int = 0) -> None:
        """`run` must be as it was when the watching began. `weight` is what `result` holds besides edits."""
        attributes, variables = watched.attribute_watch.reads, watched.variable_watch.reads
        if len(attributes) + len(variables) > _MAX_INPUTS:
            return
        if attributes.keys() - self.attributes or variables.keys() - self.variables:
            crowded = len(self.attributes) + len(self.variables) > _MAX_INPUTS
            self.attributes = list(attributes if crowded else dict.fromkeys(self.attributes) | attributes)
            self.variables = list(variables if crowded else dict.fromkeys(self.variables) | variables)
            self.clear()
        key = self.key(run)
        held = (*key, *watched.attribute_watch.changes.values(), *watched.variable_watch.changes.values())
        size = _ENTRY_OVERHEAD + weight + _SLOT_BYTES * len(held) + sum(map(len, filter(None, held)))
        if size <= _MAX_ENTRY_BYTES:
            _LEDGER.make_room(self, size)
            self.results[key] = result

    def unique_inputs(self) -> tuple[set[str], set[str]]:
        """The attributes and the variables that have been different on nearly every miss."""
        threshold = max(_LEAST_EVIDENCE, len(self.results) * 7 // 8)
        is_unique = [len(set(column)) >= threshold for column in zip(*self.results, strict=True)]
        attributes = set(compress(self.attributes, is_unique))
        return attributes, set(compress(self.variables, is_unique[len(self.attributes) :]))

    def is_full(self) -> bool:
        return self.size > _MAX_BYTES and len(self.results) >= _MIN_ENTRIES

    def clear(self) -> None:
        self.results = {}
        self.size = 0


class Recall(Table[T]):
    """`recall.result(run)` is `compute(run)`, which must change nothing and never give None.

    `weigh` estimates the bytes in a result that a job can make large.
    """

    __slots__ = ("_compute", "_credit", "_resting", "_weigh")

    def __init__(self, compute: Callable[[Run], T], weigh: Callable[[T], int] = lambda _: 0) -> None:
        super().__init__()
        self._compute = compute
        self._weigh = weigh
        self._credit = _TRIAL_MISSES
        self._resting = 0

    def result(self, run: Run) -> T:
        if self._resting or run.trace is not None:
            self._resting -= bool(self._resting)
            return self._compute(run)
        result = self.results.get(self.key(run))
        if result is not None:
            if self._credit < _TRIAL_MISSES:
                self._credit += 1
            return result
        watched = WatchedRun(run)
        result = self._compute(watched)
        if watched.is_repeatable():
            self.store(run, watched, result, self._weigh(result))
        self._credit -= 1
        if not self._credit:
            self._credit = _TRIAL_MISSES
            self._retreat()
        return result

    def _retreat(self) -> None:
        """Watching costs more than it saves while most jobs differ."""
        self._resting = _RESTING_CALLS
