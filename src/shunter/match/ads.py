"""Read values from ads, and see an ad with changes while the original stays as it is."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar, cast

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.context import DEFAULT, Context
from shunter.classad.evaluation import attribute_or_error
from shunter.classad.strings import split_items
from shunter.classad.values import Value, is_true
from shunter.transform.watch import Watch

T = TypeVar("T")
Version = tuple[int, ...]

STANDARD_RESOURCES = ("Cpus", "Memory", "Disk")
RESOURCE_LIMITS = "withinresourcelimits"
# A GPU's properties are looked up in the job first, under a name that is that GPU's alone.
_MAX_MEMO_KEYS = 100_000
_MAX_MEMO_LINES = 1 << 20


def as_number(found: Value) -> float | None:
    """Infinity and NaN are no amounts."""
    return found if (type(found) is int or type(found) is float) and found - found == 0 else None


def number(ad: Ad, name: str, target: Ad | None = None, context: Context = DEFAULT) -> float | None:
    return as_number(attribute_or_error(ad, name, target, context))


def string(ad: Ad, name: str, target: Ad | None = None, context: Context = DEFAULT) -> str:
    found = attribute_or_error(ad, name, target, context)
    return found if type(found) is str else ""


def whole(amount: float) -> float:
    """4 for 4.0, as HTCondor publishes amounts."""
    return int(amount) if amount == int(amount) and abs(amount) < 1e18 else amount


def accepts(ad: Ad, other: Ad, context: Context) -> bool:
    return is_true(attribute_or_error(ad, "requirements", other, context))


def match_each_other(job: Ad, slot: Ad, context: Context) -> bool:
    return accepts(job, slot, context) and accepts(slot, job, context)


def parse_version(text: str) -> Version | None:
    """From `24.0.7`, or from a CondorVersion string."""
    found = re.match(r"(?:\$CondorVersion: )?([0-9]{1,4}(?:\.[0-9]{1,4}){1,2})(?: |$)", text)
    return tuple(map(int, found[1].split("."))) if found else None


def is_older(ad: Ad, version: Version) -> bool:
    """An ad that names no version counts as current."""
    return (parse_version(string(ad, "condorversion")) or version) < version


def is_partitionable(slot: Ad) -> bool:
    return (
        is_true(attribute_or_error(slot, "partitionableslot")) or string(slot, "slottype") == "Partitionable"
    )


def _resources(listed: str) -> dict[str, str]:
    names = [*STANDARD_RESOURCES, *split_items(listed or "GPUs", " ,")]
    return {name.lower(): name for name in names if name.lower() != "swap" and name.isidentifier()}


_RESOURCES = Cache(_resources, len)


def resources(slot: Ad) -> dict[str, str]:
    """The names of what a slot hands out, by key."""
    return _RESOURCES[string(slot, "machineresources")]


def edited(ad: Ad, changes: Mapping[str, str | None]) -> Ad:
    """The ad with these lines in place of its own. None removes an attribute."""
    watch = Watch(ad.lines)
    watch.changes.update(changes)
    return Ad(watch.as_dict())


class Derived(Mapping[str, str]):
    """The lines of an ad that is made from `base`, each only when it is read."""

    __slots__ = ("base",)

    def __init__(self, base: Ad) -> None:
        self.base = base

    def line(self, key: str) -> str | None:
        raise NotImplementedError

    def as_ad(self) -> Ad:
        return Ad(cast("dict[str, str]", self))

    def get(self, key: str, default: Any = None) -> Any:
        return self.line(key) or default

    def __getitem__(self, key: str) -> str:
        if (line := self.line(key)) is None:
            raise KeyError(key)
        return line

    def __iter__(self) -> Iterator[str]:
        return filter(self.line, self.base.lines)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Memo(Generic[T]):
    """One computation's results, shared between jobs that agree on every line that it has read."""

    __slots__ = ("_keys", "_results", "_size")

    def __init__(self, size: int) -> None:
        self._size = size
        self._keys: list[str] = []
        self._results: dict[tuple[str | None, ...], T] = {}

    def result(self, job: Ad, compute: Callable[[Ad], T]) -> T:
        known = self._results.get(tuple(map(job.lines.get, self._keys)))
        if known is not None:
            return known
        watch = Watch(job.lines)
        computed = compute(Ad(watch.as_dict()))
        unseen = sorted(watch.reads.keys() - self._keys)
        if not watch.read_everything and len(self._keys) + len(unseen) <= _MAX_MEMO_KEYS:
            if unseen or len(self._results) >= min(self._size, _MAX_MEMO_LINES / (len(self._keys) + 1)):
                self._keys += unseen
                self._results.clear()
            self._results[tuple(map(job.lines.get, self._keys))] = computed
        return computed
