"""Jobs that agree on all that a computation reads get the same result, so compute it once."""

from collections.abc import Callable
from typing import Generic, TypeVar

from shunter.transform.run import Run, WatchedRun

T = TypeVar("T")
Key = tuple[str | None, ...]

# A job can widen the key, through attributes that refer to others, but only so far.
_MAX_INPUTS = 160
_MAX_BYTES = 1 << 20
_ENTRY_OVERHEAD = 400
_TRIAL_MISSES = 256
_RESTING_CALLS = 8192


class Table(Generic[T]):
    """Results, keyed by the attributes and variables that any of their computations has read."""

    __slots__ = ("_room", "attributes", "results", "variables")

    def __init__(self) -> None:
        self.attributes: list[str] = []
        self.variables: list[str] = []
        self.results: dict[Key, T] = {}
        self._room = _MAX_BYTES

    def key(self, run: Run) -> Key:
        # For the usual handful of names, plain loops are quicker than `map`.
        key = []
        lines, variables = run.ad.lines, run.variables
        for name in self.attributes:
            key.append(lines.get(name))
        for name in self.variables:
            key.append(variables.get(name))
        return tuple(key)

    def store(self, run: Run, watched: WatchedRun, result: T) -> None:
        """`run` must still be as it was when the watching began."""
        attributes, variables = watched.attribute_watch.reads, watched.variable_watch.reads
        if len(attributes) + len(variables) > _MAX_INPUTS:
            return
        if attributes.keys() - self.attributes or variables.keys() - self.variables:
            crowded = len(self.attributes) + len(self.variables) > _MAX_INPUTS
            self.attributes = list(attributes if crowded else dict.fromkeys(self.attributes) | attributes)
            self.variables = list(variables if crowded else dict.fromkeys(self.variables) | variables)
            self._clear()
        key = self.key(run)
        held = (*key, *watched.attribute_watch.changes.values(), *watched.variable_watch.changes.values())
        size = _ENTRY_OVERHEAD + sum(map(len, filter(None, held)))
        if size > self._room:
            self._clear()
        if size <= self._room:
            self._room -= size
            self.results[key] = result

    def _clear(self) -> None:
        self.results.clear()
        self._room = _MAX_BYTES


class Recall(Table[T]):
    """`recall.result(run)` is `compute(run)`, which must change nothing and never give None."""

    __slots__ = ("_compute", "_credit", "_resting")

    def __init__(self, compute: Callable[[Run], T]) -> None:
        super().__init__()
        self._compute = compute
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
            self.store(run, watched, result)
        self._credit -= 1
        if not self._credit:
            # Watching costs more than it saves while most jobs differ.
            self._credit, self._resting = _TRIAL_MISSES, _RESTING_CALLS
        return result
