"""A job ad that keeps each step's writes apart, so that any step can run again by itself."""

from shunter.classad.ad import line_name, renamed

# The position of the ad that the first step starts from, and one past the last step.
BASE, END = -1, 1 << 40
# Among a step's reads, these stand for "which attributes there are", and after a key for "is it there,
# and how is it spelt".
ATTRIBUTE_NAMES, PRESENCE = "*", "?"


class VersionedAd(dict[str, str]):
    """A job ad under construction, which keeps each build step's version of an attribute separately.

    As a dict it maps keys to the final lines. `get` returns a line as the running step, number `position`,
    sees it, and records the read in `reads`. That step's `writes` are hidden from the others until `publish`.
    """

    __slots__ = ("_keys", "_versions", "position", "reads", "writes")

    def __init__(self) -> None:
        # For each key, its line by the position that wrote it, last position first.
        self._versions: dict[str, dict[int, str]] = {}
        self._keys: dict[int, tuple[str, ...]] = {}
        self.begin(BASE)

    def begin(self, position: int) -> None:
        """Start recording the reads and writes of the step at this position."""
        self.position = position
        self.reads: set[str] = set()
        self.writes: dict[str, str] = {}

    def get(self, key: str, suffix: str = "", /) -> str | None:  # type: ignore[override]
        """Return an attribute's line as the current step of building the job sees it, or None if absent.

        The read is recorded, so that the step runs again when the line changes. A caller that ignores the
        value passes this module's constant `PRESENCE` as `suffix`: the step then runs again only if the
        attribute appears, disappears or changes the case of its name.
        """
        self.reads.add(key + suffix)
        if key in self.writes:
            return self.writes[key]
        if versions := self._versions.get(key):
            for position in versions:
                if position < self.position:
                    return versions[position]
        return None

    def set_line(self, key: str, line: str) -> None:
        """Write a line for the current step. An attribute keeps the spelling that it was first given."""
        if (old := self.get(key, PRESENCE)) and old[: len(key)] != line[: len(key)]:
            line = renamed(line, line_name(old))
        self.writes[key] = line

    def keys_starting(self, prefix: str) -> list[str]:
        """Return the lower-case attribute names with this prefix that the current build step can see.

        The read is recorded, so that the step runs again when attributes are added or removed.
        """
        self.reads.add(ATTRIBUTE_NAMES)
        return [key for key in {*self, *self.writes} if key.startswith(prefix) and self.get(key, PRESENCE)]

    def publish(self, position: int, lines: dict[str, str]) -> list[str]:
        """Store the lines that the build step at `position` wrote, replacing those from its last run.

        Returns what changed, in the form that `reads` records, so that the steps which read it can run again.
        """
        changed: list[str] = []
        for key, line in lines.items():
            versions = self._versions.get(key)
            if versions is None:
                versions = self._versions[key] = {}
            old = versions.get(position)
            if old == line:
                continue
            changed.append(key)
            if old is None or old[: len(key)] != line[: len(key)]:
                changed += key + PRESENCE, ATTRIBUTE_NAMES
            versions[position] = line
            if old is None and len(versions) > 1:
                versions = self._versions[key] = dict(sorted(versions.items(), reverse=True))
            self[key] = next(iter(versions.values()))
        if (keys := (*lines,)) != (before := self._keys.get(position, ())):
            self._keys[position] = keys
            changed += self._withdraw(position, [key for key in before if key not in lines])
        return changed

    def _withdraw(self, position: int, keys: list[str]) -> list[str]:
        changed: list[str] = []
        for key in keys:
            changed += key, key + PRESENCE, ATTRIBUTE_NAMES
            versions = self._versions[key]
            del versions[position]
            if versions:
                self[key] = next(iter(versions.values()))
            else:
                del self[key], self._versions[key]
        return changed
