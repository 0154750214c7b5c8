"""Ads that stand in for another without copying it: with edits, computed on demand, or tracking access."""

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from itertools import chain
from typing import Any

from shunter.classad.ad import Ad, AdView


class _PartialLines(Mapping[str, str]):
    """A mapping defined by `get`, in which None means that the key is absent."""

    __slots__ = ()

    def __getitem__(self, key: str) -> str:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

    def __len__(self) -> int:
        return sum(1 for _ in self)


class ReadTracker(_PartialLines, MutableMapping[str, str]):
    """Stands in for the mapping `base`, recording the values read from it and keeping writes to itself.

    In `reads` and `changes`, None means absent. A key read after it was written is not an input, so it is
    not in `reads`. `read_everything` is set by iteration, which depends on which keys there are.
    """

    __slots__ = ("base", "changes", "read_everything", "reads")

    def __init__(self, base: Mapping[str, str]) -> None:
        self.base = base
        self.reads: dict[str, str | None] = {}
        self.changes: dict[str, str | None] = {}
        self.read_everything = False

    def get(self, key: str, default: Any = None) -> Any:
        """Return the value last written for the key, or else read it from `base` and record that read."""
        if key in self.changes:
            value = self.changes[key]
        else:
            value = self.reads[key] = self.base.get(key)
        return default if value is None else value

    def __setitem__(self, key: str, value: str) -> None:
        self.changes[key] = value

    def __delitem__(self, key: str) -> None:
        """Unlike a dict, this accepts an absent key: looking first would make the old value an input."""
        self.changes[key] = None

    def __iter__(self) -> Iterator[str]:
        """The keys that are present after the writes. This sets `read_everything`."""
        self.read_everything = True
        current = {**dict.fromkeys(self.base, ""), **self.changes}
        return (key for key, value in current.items() if value is not None)


class TrackedAd(Ad):
    """Stands in for an ad, and records in `tracker` what is read and written. The original is unchanged."""

    __slots__ = ("tracker",)

    def __init__(self, base: AdView) -> None:
        self._lines = self.tracker = ReadTracker(base._lines)

    def rebase(self, base: AdView) -> None:
        """Read from the ad `base` from now on, keeping the reads and writes recorded so far."""
        self.tracker.base = base._lines

    def discard(self, keys: Iterable[str]) -> None:
        """Remove these attributes without reading them."""
        self.tracker.changes.update(dict.fromkeys(keys))


def overlay(base: AdView, edits: Mapping[str, str | None]) -> AdView:
    """Return a read-only view of `base` with edits applied, without copying it.

    `edits` maps each key to its new line, or to None to delete the attribute.
    """
    base_line = base._lines.get
    return derived(base, lambda key: edits[key] if key in edits else base_line(key), edits)


def derived(base: AdView, line_of: Callable[[str], str | None], new_keys: Iterable[str] = ()) -> AdView:
    """An ad whose line for a key is `line_of(key)`, computed each time that it is read.

    Iterating over the view tries the keys of `base` and the `new_keys`.
    """
    return AdView(_ComputedLines(base, line_of, new_keys))


class _ComputedLines(_PartialLines):
    __slots__ = ("_base", "_line_of", "_new_keys")

    def __init__(self, base: AdView, line_of: Callable[[str], str | None], new_keys: Iterable[str]) -> None:
        self._base, self._line_of, self._new_keys = base, line_of, new_keys

    def get(self, key: str, default: Any = None) -> Any:
        return self._line_of(key) or default

    def __iter__(self) -> Iterator[str]:
        return filter(self._line_of, dict.fromkeys(chain(self._base.keys(), self._new_keys)))
