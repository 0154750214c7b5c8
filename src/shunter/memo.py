"""Memoize a computation on an ad by the attributes that it reads.

Jobs differ in their ids and times, so a cache keyed by the whole ad would never hit. Most computations read
only a few attributes, though, and which ones can be observed by running them on a `TrackedAd`.

A table has a *read set*, the keys that any of its computations has read, and stores each result under the
ad's *signature*, its lines for those keys. This is safe for a deterministic computation: on a second ad
with the same signature it would make the same first read, get the same answer, make the same second read,
and so on to the same result. When a computation reads a new key, the read set grows and the stored results
are dropped, as their signatures are now too short. Nothing is stored if the computation read the clock or
randomness, or iterated over the ad.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from shunter.cache import Cache, SeenSet, fast_paths_enabled
from shunter.classad.ad import AdView, Signature
from shunter.classad.eval.context import Context
from shunter.classad.views import ReadTracker, TrackedAd

T = TypeVar("T")

# A job can widen a read set, through attributes that refer to others, but only this far.
MAX_KEYS = 160

_NO_VARIABLES: Mapping[str, str] = {}
_ENTRY_BYTES = 400
_KEY_BYTES = 8
_SIGNATURES_SEEN = 512


class Budget:
    """A bound on the bytes that some tables hold together. When it is reached, all of them are emptied."""

    def __init__(self, limit: int = 4 << 20) -> None:
        self.limit = self._room = limit
        self._tables: WeakSet[ReadSetTable[Any]] = WeakSet()

    def charge(self, table: ReadSetTable[Any], size: int) -> None:
        """Count `size` more bytes against a table, first emptying all tables if they would not fit."""
        if size > self._room:
            while self._tables:
                self._tables.pop().clear()
            self._room = self.limit
        if not table.size:
            self._tables.add(table)
        table.size += size
        self._room -= size


class ReadSetTable(Generic[T]):
    """A memo table for one computation, keyed by the values of the attributes and variables that it reads."""

    __slots__ = ("__weakref__", "_budget", "_max_keys", "_seen", "attributes", "results", "size", "variables")

    def __init__(self, budget: Budget, max_keys: int = MAX_KEYS) -> None:
        self._budget = budget
        self._max_keys = max_keys
        self._seen = SeenSet(_SIGNATURES_SEEN)
        self.attributes: list[str] = []
        self.variables: list[str] = []
        self.clear()

    def clear(self) -> None:
        """Drop the results, and keep the read set."""
        self.results: dict[Signature, T] = {}
        self.size = 0

    def signature(self, ad: AdView, variables: Mapping[str, str] = _NO_VARIABLES) -> Signature:
        """Return the key in `results` for these inputs: their values for all that is in the read set."""
        lines = ad.signature(self.attributes)
        return (*lines, *map(variables.get, self.variables)) if self.variables else lines

    def is_repeat(self, signature: Signature) -> bool:
        """Record a cache miss, and return whether its result is worth storing.

        It is if the same signature has missed recently, or is empty.
        """
        return not signature or self._seen.check_and_add(signature)

    def store(self, result: T, weight: int, ad: ReadTracker, variables: ReadTracker | None = None) -> None:
        """Store a result of about `weight` bytes, under the values that its computation read.

        `ad` and `variables` are the trackers that recorded the reads; the data under them must not have
        changed since. A result that is too large, or read too much, is not stored.
        """
        variables = ReadTracker(_NO_VARIABLES) if variables is None else variables
        if len(ad.reads) + len(variables.reads) > self._max_keys:
            return
        if ad.reads.keys() - self.attributes or variables.reads.keys() - self.variables:
            if len(self.attributes) + len(self.variables) > self._max_keys:
                self.attributes, self.variables = [], []
            self.attributes = list(dict.fromkeys(self.attributes) | ad.reads)
            self.variables = list(dict.fromkeys(self.variables) | variables.reads)
            self.clear()
        signature = self.signature(AdView(ad.base), variables.base)
        size = _ENTRY_BYTES + weight + _KEY_BYTES * len(signature) + sum(map(len, filter(None, signature)))
        if size <= self._budget.limit:
            self._budget.charge(self, size)
            self.results[signature] = result


class ReadSetMemo(Generic[T]):
    """Memoizes computations that read an ad, change nothing and never return None.

    `weigh` estimates a result's size in bytes. `context` is the one in which they evaluate; leave it out if
    its clock stands still. With `only_repeats`, a result is stored the second time that its signature comes
    up, which saves the cost of tracking where most ads differ.
    """

    __slots__ = ("_context", "_is_enabled", "_only_repeats", "_tables", "_weigh")

    def __init__(
        self,
        weigh: Callable[[T], int] = lambda _: 0,
        *,
        context: Context | None = None,
        budget: Budget | None = None,
        max_keys: int = MAX_KEYS,
        only_repeats: bool = False,
    ) -> None:
        shared = budget or Budget()
        self._weigh = weigh
        self._context = context or Context()
        self._is_enabled = fast_paths_enabled()
        self._only_repeats = only_repeats
        self._tables = Cache[tuple[Hashable, int], ReadSetTable[T]](
            lambda _: ReadSetTable(shared, max_keys), lambda question: question[1], shared.limit
        )

    def result(
        self, ad: AdView, compute: Callable[[AdView], T], question: Hashable = None, weight: int = 0
    ) -> T:
        """Return `compute(ad)`, from the memo if an earlier ad agreed on every attribute that it read.

        `question` is a key for whatever else the result depends on, and `weight` is that key's size in bytes.
        """
        if not self._is_enabled:
            return compute(ad)
        table = self._tables[question, weight]
        signature = ad.signature(table.attributes)
        if (known := table.results.get(signature)) is not None:
            return known
        if self._only_repeats and not table.is_repeat(signature):
            return compute(ad)
        tracked, unrepeatable = TrackedAd(ad), self._context.unrepeatable
        result = compute(tracked)
        if unrepeatable == self._context.unrepeatable and not tracked.tracker.read_everything:
            table.store(result, self._weigh(result), tracked.tracker)
        return result
