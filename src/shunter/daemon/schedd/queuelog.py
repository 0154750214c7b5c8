"""Follow a schedd's job_queue.log, and keep a copy of its queue in memory.

Theory of operation
-------------------
The log is the schedd's write-ahead log. Each line is a record: 101 makes an ad, 102 destroys one, 103 sets an
attribute and 104 deletes one. The records between 105 and 106 are a transaction. Replaying the log gives the
queue, at no cost to the schedd. A job has an ad of its own, and inherits the rest from its cluster's ad.

The schedd may be in the middle of a line or of a transaction, and after a crash it may never finish them. So
text is held back until its line, and its transaction, have ended. The invariant is that the ads in memory are
a state that the schedd has committed.

From time to time the schedd compacts the log. It closes it, writes its whole queue to a new file with the
next sequence number, and renames that into place. The old file is still open here, and once it has been read
to its end, the ads in memory are that same queue. So the dump at the start of the new file is skipped, which
saves a large CE many seconds. If the sequence number or the list of ads is not as expected, or the log has
shrunk, it is replayed from the start.

Memory is what limits the size of a queue. Ads share the string for each line that they have in common, and an
ad is only a tuple of those strings and a reference to a layout, which ads with the same attributes share.
"""

import os
import re
from collections.abc import Iterator
from io import BufferedReader
from itertools import count

from shunter.cache import Cache, fast_paths_enabled
from shunter.classad.ad import Ad
from shunter.classad.formats.lines import parse_line
from shunter.classad.strings import from_bytes
from shunter.classad.syntax.parser import ParseError
from shunter.daemon.job import JobId
from shunter.daemon.queue import UnavailableError

# Stands for a value that is past the parser's limits. It evaluates to error.
UNREADABLE = " = unreadable()"

_NEW, _DESTROY, _DELETE, _BEGIN, _END = "101", "102", "104", "105", "106"
_BLOCK = 1 << 18
# A job is like `12.0`, its cluster `012.-1`, and a user record `0.3`. The header and other ads are skipped.
_WANTED_KEY = re.compile(r"[1-9][0-9]*\.[0-9]+|0[1-9][0-9]*\.-1|0\.[1-9][0-9]*")
# A run of records that set attributes of one ad, which is most of a log; or any other record.
_RECORDS = re.compile(r"(\n103 (\S+) )(.*+(?:\1.*+)*+)|\n(10[124] .*)")
_HEADER = re.compile(rb"107 (\d{1,18}) ")
_NEW_OR_BEGIN = re.compile(rb"\n10(?:1 (\S+)|5\b)")

# A layout, which gives the position of each attribute, and the attributes' lines.
_Packed = tuple[dict[str, int], tuple[str, ...]]
_EMPTY: _Packed = {}, ()


def _attribute(record: str) -> tuple[str, str]:
    name, _, text = record.partition(" ")
    try:
        return parse_line(f"{name} = {text}")
    except ParseError:
        return name.lower(), name + UNREADABLE


_attributes = Cache(_attribute, lambda record: 2 * len(record))
_layouts: Cache[tuple[str, ...], dict[str, int]] = Cache(
    lambda keys: dict(zip(keys, count())), lambda keys: 50 * len(keys)
)


def _cluster_key(job: JobId) -> str:
    return f"0{job.partition('.')[0]}.-1"


class QueueLog:
    """An in-memory copy of a schedd's queue, built from its job_queue.log as of the last `catch_up`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._file: BufferedReader | None = None
        self._inode = self._offset = 0
        self._skips_dumps = fast_paths_enabled()
        self._ads: dict[str, _Packed] = {}
        # The ads that the block being replayed has changed, as dictionaries.
        self._unpacked: dict[str, dict[str, str]] = {}
        # Each cluster's jobs other than proc 0. Most clusters have none.
        self._later_procs: dict[str, set[JobId]] = {}
        self._user_keys: set[str] = set()
        self._os_users: dict[str | None, str | None] = {}
        self._partial_line = bytearray()
        self._transaction: list[str] | None = None
        self._changed: set[JobId] = set()

    def __contains__(self, job: JobId) -> bool:
        """Whether the queue has an ad with this id."""
        return job in self._ads

    def ad(self, job: JobId) -> Ad | None:
        """Return a job's ad, with the attributes inherited from its cluster; None if it is not queued."""
        if (own := self._ads.get(job)) is None:
            return None
        lines = self._lines(_cluster_key(job))
        lines.update(zip(*own, strict=False))
        return Ad(lines)

    def cluster_ad(self, job: JobId) -> Ad:
        """The ad of a job's cluster."""
        return Ad(self._lines(_cluster_key(job)))

    def excerpt(self, job: JobId, keys: tuple[str, ...]) -> Ad | None:
        """Return an ad with only these attributes of a job, or None if it is gone. Far quicker than `ad`."""
        if (own := self._ads.get(job)) is None:
            return None
        ads = self._ads.get(_cluster_key(job), _EMPTY), own
        return Ad({key: lines[layout[key]] for layout, lines in ads for key in keys if key in layout})

    def os_user(self, user: str) -> str | None:
        """Return the Unix account (OsUser) that the schedd records for `owner@domain`, or None."""
        return self._os_users.get(user)

    def catch_up(self) -> set[JobId]:
        """Replay what has been appended to the log, and return the jobs that have come, changed or gone."""
        try:
            state = os.stat(self.path)
            if self._file is None or state.st_ino != self._inode or state.st_size < self._offset:
                self._reopen()
                self._read_to_end()
            elif state.st_size > self._offset:
                self._read_to_end()
        except OSError as error:
            raise UnavailableError(f"cannot read the job queue log {self.path}: {error.strerror}") from None
        return self.take_changes()

    def take_changes(self) -> set[JobId]:
        """The jobs that have come, changed or gone since the last call."""
        changed, self._changed = self._changed, set()
        return changed

    def close(self) -> None:
        """Close the file."""
        if self._file:
            self._file.close()

    def _lines(self, key: str) -> dict[str, str]:
        return dict(zip(*self._ads.get(key, _EMPTY), strict=False))

    def _reopen(self) -> None:
        new = open(self.path, "rb")  # noqa: SIM115
        try:
            start = self._end_of_known_dump(new)
            new.seek(start)
        except OSError:
            new.close()
            raise
        self.close()
        # While the file is held open, its inode number cannot be given to its successor.
        self._file, self._inode, self._offset = new, os.fstat(new.fileno()).st_ino, start
        self._partial_line, self._transaction = bytearray(), None
        if not start:
            self._changed.update(key for key in self._ads if key[0] != "0")
            self._ads.clear()
            self._later_procs.clear()

    def _end_of_known_dump(self, new: BufferedReader) -> int:
        """Where to go on reading a compacted log, or 0 if its dump may differ from the ads in memory."""
        if not (self._skips_dumps and self._file and (number := _sequence_number(self._file))):
            return 0
        if _sequence_number(new) != number + 1:
            return 0
        self._read_to_end()
        start = known = 0
        for key, offset in _dumped_ads(new):
            if key in self._ads:
                known += 1
            elif _WANTED_KEY.fullmatch(key):
                return 0
            # Nothing marks the end of the dump, so its last ad is replayed. That changes nothing.
            start = offset
        return start if known == len(self._ads) else 0

    def _read_to_end(self) -> None:
        while self._file and (block := self._file.read(_BLOCK)):
            self._offset += len(block)
            self.feed(block)

    def feed(self, block: bytes) -> None:
        """Replay the next bytes of the log, which may end anywhere."""
        self._partial_line += block
        if b"\n" not in block:
            return
        whole, _, self._partial_line = self._partial_line.rpartition(b"\n")
        first, *marked = re.split(r"\n(10[56])\b[^\n]*", "\n" + from_bytes(bytes(whole)))
        self._replay_or_hold(first)
        for marker, text in zip(marked[::2], marked[1::2], strict=True):
            if marker == _END and self._transaction:
                self._replay("".join(self._transaction))
            # A beginning also drops a transaction that a crash left unfinished.
            self._transaction = [] if marker == _BEGIN else None
            self._replay_or_hold(text)
        self._pack()

    def _replay_or_hold(self, text: str) -> None:
        if self._transaction is not None:
            self._transaction.append(text)
        elif text:
            self._replay(text)

    def _replay(self, text: str) -> None:
        for prefix, key, settings, other in _RECORDS.findall(text):
            if key in self._ads:
                self._unpack(key).update(map(_attributes.__getitem__, settings.split(prefix)))
            elif other:
                self._replay_other(*f"{other}  ".split(" ", 3)[:3])

    def _replay_other(self, operation: str, key: str, name: str) -> None:
        if operation == _NEW and key not in self._ads and _WANTED_KEY.fullmatch(key):
            self._ads[key], self._unpacked[key] = _EMPTY, {}
            if key.startswith("0."):
                self._user_keys.add(key)
            elif key[0] != "0" and not key.endswith(".0"):
                self._later_procs.setdefault(_cluster_key(key), set()).add(key)
        elif operation == _DESTROY and key in self._ads:
            del self._ads[key]
            self._unpacked[key] = {}
            if procs := self._later_procs.get(_cluster_key(key)):
                procs.discard(key)
                if not procs:
                    del self._later_procs[_cluster_key(key)]
        elif operation == _DELETE and key in self._ads:
            lines, cluster = self._unpack(key), _cluster_key(key)
            lines.pop(name.lower(), None)
            # The cluster's value does not show through a deleted attribute.
            if name.lower() in self._unpacked.get(cluster, self._ads.get(cluster, _EMPTY)[0]):
                lines[name.lower()] = f"{name} = undefined"

    def _unpack(self, key: str) -> dict[str, str]:
        if key not in self._unpacked:
            self._unpacked[key] = self._lines(key)
        return self._unpacked[key]

    def _pack(self) -> None:
        """Store the ads that have been changed, and note the jobs that this affects."""
        for key, lines in self._unpacked.items():
            if key in self._ads:
                self._ads[key] = _layouts[tuple(lines)], tuple(lines.values())
            if key[0] != "0":
                self._changed.add(key)
            elif key[1] != ".":
                self._changed.update(self._later_procs.get(key, ()))
                if (first := f"{key[1:-3]}.0") in self._ads:
                    self._changed.add(first)
        if not self._user_keys.isdisjoint(self._unpacked):
            users = [Ad(self._lines(key)) for key in self._user_keys]
            self._os_users = {user.string("User"): user.string("OsUser") for user in users}
        self._unpacked.clear()


def _sequence_number(file: BufferedReader) -> int | None:
    header = _HEADER.match(os.pread(file.fileno(), 32, 0))
    return int(header[1]) if header else None


def _dumped_ads(file: BufferedReader) -> Iterator[tuple[str, int]]:
    """The key and offset of each ad that a log makes before its first transaction."""
    offset = 0
    while block := file.read(_BLOCK) + file.readline():
        for found in _NEW_OR_BEGIN.finditer(b"\n" + block):
            if found[1] is None:
                return
            yield from_bytes(found[1]), offset + found.start()
        offset += len(block)
