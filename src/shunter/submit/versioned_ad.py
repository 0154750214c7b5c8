"""A job's lines, kept apart by the step that wrote them, so that any step can run again by itself."""

# The position of the ad that the first step starts from, and one past the last step.
BASE, END = -1, 1 << 40
# Among a step's reads, these stand for "which attributes there are", and after a key for "is it there,
# and how is it spelt".
ATTRIBUTE_NAMES, PRESENCE = "*", "?"


class Layers(dict[str, str]):
    """As a dict, the finished ad. `get` gives the ad as the step at `position` sees it, and notes the read.

    `writes` are that step's own lines, which nothing else sees until they are published.
    """

    __slots__ = ("_keys", "position", "reads", "versions", "writes")

    def __init__(self) -> None:
        # For each key, its line by the position that wrote it, last position first.
        self.versions: dict[str, dict[int, str]] = {}
        self._keys: dict[int, tuple[str, ...]] = {}
        self.begin(BASE)

    def begin(self, position: int) -> None:
        self.position = position
        self.reads: set[str] = set()
        self.writes: dict[str, str] = {}

    def get(self, key: str, suffix: str = "", /) -> str | None:  # type: ignore[override]
        """With the suffix PRESENCE, the caller depends on no more than the line's name."""
        self.reads.add(key + suffix)
        if key in self.writes:
            return self.writes[key]
        if versions := self.versions.get(key):
            for position in versions:
                if position < self.position:
                    return versions[position]
        return None

    def keys_starting(self, prefix: str) -> list[str]:
        self.reads.add(ATTRIBUTE_NAMES)
        return [key for key in {*self, *self.writes} if key.startswith(prefix) and self.get(key, PRESENCE)]

    def written_at(self, position: int) -> dict[str, str]:
        return {key: self.versions[key][position] for key in self._keys.get(position, ())}

    def publish(self, position: int, lines: dict[str, str]) -> list[str]:
        """Store what was written at `position`. Returns the reads that this puts out of date."""
        changed: list[str] = []
        for key, line in lines.items():
            versions = self.versions.get(key)
            if versions is None:
                versions = self.versions[key] = {}
            old = versions.get(position)
            if old == line:
                continue
            changed.append(key)
            if old is None or not line.startswith(old[: len(key)]):
                changed += key + PRESENCE, ATTRIBUTE_NAMES
            versions[position] = line
            if old is None and len(versions) > 1:
                versions = self.versions[key] = dict(sorted(versions.items(), reverse=True))
            self[key] = next(iter(versions.values()))
        if (keys := tuple(lines)) != (before := self._keys.get(position, ())):
            self._keys[position] = keys
            changed += self._withdraw(position, [key for key in before if key not in lines])
        return changed

    def _withdraw(self, position: int, keys: list[str]) -> list[str]:
        changed: list[str] = []
        for key in keys:
            changed += key, key + PRESENCE, ATTRIBUTE_NAMES
            versions = self.versions[key]
            del versions[position]
            if versions:
                self[key] = next(iter(versions.values()))
            else:
                del self[key], self.versions[key]
        return changed
