"""Follow a schedd's job_queue.log, which records each change to each ad, a line at a time."""

import os
import re
from collections import defaultdict
from io import FileIO

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.formats.lines import parse_line
from shunter.classad.strings import from_bytes
from shunter.classad.syntax.parser import ParseError
from shunter.daemon.job import JobId
from shunter.daemon.queue import UnavailableError

_NEW, _DESTROY, _SET, _DELETE, _BEGIN, _END = "101", "102", "103", "104", "105", "106"
# Stands for a value that is past the parser's limits. It evaluates to error.
UNREADABLE = " = unreadable()"
_BLOCK = 1 << 18
# A job is like `12.0`, its cluster `012.-1`, and a user record `0.3`. The header and other ads are skipped.
_WANTED_KEY = re.compile(r"(?P<job>[1-9][0-9]*\.[0-9]+)|0[1-9][0-9]*\.-1|(?P<user>0\.[1-9][0-9]*)")


def _attribute(record: str) -> tuple[str, str]:
    name, _, text = record.partition(" ")
    try:
        return parse_line(f"{name} = {text}")
    except ParseError:
        return name.lower(), name + UNREADABLE


# Besides saving time, this makes jobs share one string for each line that they have in common.
_attributes = Cache(_attribute, lambda record: 2 * len(record))


def _cluster_key(job: JobId) -> str:
    return f"0{job.partition('.')[0]}.-1"


class QueueLog:
    """The jobs as of the last whole transaction read."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._file: FileIO | None = None
        self._inode = self._offset = 0
        self._ads: dict[str, dict[str, str]] = {}
        self._members: defaultdict[str, set[JobId]] = defaultdict(set)
        self._user_keys: set[str] = set()
        self._os_users: dict[str | None, str | None] = {}
        self._partial_line = bytearray()
        self._transaction: list[str] | None = None
        self._touched: set[str] = set()

    def __contains__(self, job: JobId) -> bool:
        return job in self._ads

    def ad(self, job: JobId) -> Ad | None:
        own = self._ads.get(job)
        return None if own is None else Ad(self._ads.get(_cluster_key(job), {}) | own)

    def cluster_ad(self, job: JobId) -> Ad:
        return Ad(self._ads.get(_cluster_key(job), {}))

    def excerpt(self, job: JobId, keys: tuple[str, ...]) -> Ad | None:
        """A few of a job's attributes, far faster than all of them."""
        own, shared = self._ads.get(job), self._ads.get(_cluster_key(job), {})
        if own is None:
            return None
        return Ad({key: line for key in keys if (line := own.get(key) or shared.get(key))})

    def os_user(self, user: str) -> str | None:
        """The Unix account in the schedd's record of this user, if it has one."""
        return self._os_users.get(user)

    def catch_up(self) -> set[JobId]:
        """The jobs that have come, changed or gone since the last call."""
        try:
            state = os.stat(self.path)
            if self._file is None or state.st_ino != self._inode or state.st_size < self._offset:
                self._start_over()
            elif state.st_size == self._offset and not self._touched:
                return set()
            while self._file and (block := self._file.read(_BLOCK)):
                self._offset += len(block)
                self._read(block)
        except OSError as error:
            raise UnavailableError(f"cannot read the job queue log {self.path}: {error.strerror}") from None
        touched, self._touched = self._touched, set()
        if not self._user_keys.isdisjoint(touched):
            users = [Ad(self._ads.get(key, {})) for key in self._user_keys]
            self._os_users = {user.string("User"): user.string("OsUser") for user in users}
        jobs = {key for key in touched if key[0] != "0"}
        return jobs.union(*(self._members.get(key, ()) for key in touched - jobs))

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _start_over(self) -> None:
        """The schedd compacts its log by renaming a new one into place."""
        file = FileIO(self.path)
        self.close()
        # While the file is held open, its inode number cannot be given to its successor.
        self._file, self._inode, self._offset = file, os.fstat(file.fileno()).st_ino, 0
        self._touched.update(self._ads)
        self._ads.clear()
        self._members.clear()
        self._partial_line, self._transaction = bytearray(), None

    def _read(self, block: bytes) -> None:
        self._partial_line += block
        if b"\n" not in block:
            return
        whole, _, self._partial_line = self._partial_line.rpartition(b"\n")
        first, *marked = re.split(r"\n(10[56])\b[^\n]*", "\n" + from_bytes(bytes(whole)))
        self._take(first)
        for marker, text in zip(marked[::2], marked[1::2], strict=True):
            if marker == _END and self._transaction:
                self._play("".join(self._transaction))
            # A beginning also drops a transaction that a crash left unfinished.
            self._transaction = [] if marker == _BEGIN else None
            self._take(text)

    def _take(self, text: str) -> None:
        if self._transaction is not None:
            self._transaction.append(text)
        elif text:
            self._play(text)

    def _play(self, text: str) -> None:
        # Most records set an attribute of the same ad as the one before, which `prefix` recognises.
        prefix, start = "\n", 0
        lines: dict[str, str] = {}
        attributes = _attributes
        for record in text.split("\n"):
            if not record.startswith(prefix):
                operation, _, rest = record.partition(" ")
                key, _, rest = rest.partition(" ")
                if operation != _SET or key not in self._ads:
                    prefix = "\n"
                    self._play_other(operation, key, rest)
                    continue
                prefix = f"{_SET} {key} "
                start, lines = len(prefix), self._ads[key]
                self._touched.add(key)
            name, line = attributes[record[start:]]
            lines[name] = line

    def _play_other(self, operation: str, key: str, name: str) -> None:
        if operation == _NEW and (kind := _WANTED_KEY.fullmatch(key)):
            self._ads.setdefault(key, {})
            if kind["job"]:
                self._members[_cluster_key(key)].add(key)
            elif kind["user"]:
                self._user_keys.add(key)
        elif key not in self._ads:
            return
        elif operation == _DESTROY:
            del self._ads[key]
            if members := self._members.get(_cluster_key(key)):
                members.discard(key)
                if not members:
                    del self._members[_cluster_key(key)]
        elif operation == _DELETE:
            name = name.strip()
            self._ads[key].pop(name.lower(), None)
            # The cluster's value does not show through a deleted attribute.
            if name.lower() in self._ads.get(_cluster_key(key), ()):
                self._ads[key][name.lower()] = f"{name} = undefined"
        self._touched.add(key)
