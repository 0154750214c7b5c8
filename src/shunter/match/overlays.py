"""See an ad with changes, while the original stays as it is."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from shunter.classad.ad import Ad
from shunter.classad.watch import Watch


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
