"""See what a computation reads and writes, without its help."""

from collections.abc import Iterator, MutableMapping
from typing import Any, cast


class Watch(MutableMapping[str, str]):
    """Stands in for a dict, which it leaves untouched until `commit`. None stands for an absent key."""

    __slots__ = ("base", "changes", "read_everything", "reads")

    def __init__(self, base: dict[str, str]) -> None:
        self.base = base
        self.reads: dict[str, str | None] = {}
        self.changes: dict[str, str | None] = {}
        self.read_everything = False

    def as_dict(self) -> dict[str, str]:
        # Unwatched code keeps the speed of a real dict; a subclass would let unseen reads slip by.
        return cast("dict[str, str]", self)

    def get(self, key: str, default: Any = None) -> Any:
        if key in self.changes:
            value = self.changes[key]
        else:
            value = self.reads[key] = self.base.get(key)
        return default if value is None else value

    def pop(self, key: str, default: Any = None) -> Any:
        """Delete without reading, so that the old value doesn't count as an input."""
        self.changes[key] = None
        return default

    def __getitem__(self, key: str) -> str:
        value: str | None = self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.get(key) is not None

    def __setitem__(self, key: str, value: str) -> None:
        self.changes[key] = value

    def __delitem__(self, key: str) -> None:
        self.changes[key] = None

    def __iter__(self) -> Iterator[str]:
        self.read_everything = True
        current = {**dict.fromkeys(self.base, ""), **self.changes}
        return (key for key, value in current.items() if value is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def commit(self) -> None:
        for key, value in self.changes.items():
            if value is None:
                self.base.pop(key, None)
            else:
                self.base[key] = value
