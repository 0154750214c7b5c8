"""The order in which HTCondor 23.0 tried its routes when no names were listed: that of a hash table."""

from shunter.classad.strings import to_bytes

_FIRST_SIZE = 7
_FULL = 0.8


class HashOrder:
    """A model of HTCondor's hash table, for the order in which it lists its keys."""

    def __init__(self) -> None:
        # The newest name of each bucket is its last.
        self._buckets: list[list[str]] = [[] for _ in range(_FIRST_SIZE)]
        self._count = 0

    def add(self, name: str) -> None:
        """Insert a name, and grow the table as HTCondor does."""
        self._bucket(name).append(name)
        self._count += 1
        if self._count / len(self._buckets) >= _FULL:
            names = self.names()
            self._buckets = [[] for _ in range(2 * len(self._buckets) + 1)]
            for each in names:
                self._bucket(each).append(each)

    def remove(self, name: str) -> None:
        """Remove a name that is in the table."""
        self._bucket(name).remove(name)
        self._count -= 1

    def names(self) -> list[str]:
        """The names, in the order of iteration."""
        return [name for bucket in self._buckets for name in reversed(bucket)]

    def _bucket(self, name: str) -> list[str]:
        code = 0
        for byte in to_bytes(name):
            code = (33 * code + byte) % 2**64
        return self._buckets[code % len(self._buckets)]
