"""The state folder, and the SQLite file in it that holds the queue."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.strings import from_bytes, to_bytes
from shunter.daemon.embedded.record import DAMAGED, DamageError, StoredJob, pack, unpack
from shunter.daemon.job import COMPLETED, HELD, IDLE, REMOVED, RUNNING, WAIT_REASON, JobId, id_order, status
from shunter.daemon.queue import UnavailableError
from shunter.diagnostics import ShunterError

FORMAT = 1
FILE = "queue.db"
ROUTE, BATCH_ID = "RouteName", "BatchJobId"
LOCAL, SLURM = "local", "slurm"
RUNNERS = ("", LOCAL, SLURM)
DAMAGE_REASON = f"its record in {FILE} cannot be read; `shunter rm` removes it"
# No cluster has this number.
_NO_BASE = 0
# "Shnt".
_APPLICATION = 0x53686E74
_LONGEST_WAIT = 60
_TYPICAL_AD = 10_000
_PRUNED_AT_ONCE = 2000
# The columns from `status` to `exit_signal` repeat what the ad says, so that a listing need not read it.
_SCHEMA = f"""
    CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL);
    CREATE TABLE bases (id INTEGER PRIMARY KEY, ad TEXT NOT NULL);
    CREATE TABLE jobs (
        cluster INTEGER, proc INTEGER, revision INTEGER NOT NULL, finished INTEGER NOT NULL,
        status INTEGER NOT NULL, route BLOB NOT NULL, shown_id TEXT NOT NULL, program BLOB NOT NULL,
        reason BLOB NOT NULL, exit_code INTEGER, exit_signal INTEGER,
        runner TEXT NOT NULL, attempt INTEGER NOT NULL, batch_id TEXT NOT NULL,
        base INTEGER NOT NULL, ad TEXT NOT NULL, copy TEXT,
        PRIMARY KEY (cluster, proc));
    CREATE INDEX jobs_by_revision ON jobs (revision);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, path BLOB NOT NULL, size INTEGER NOT NULL, text BLOB NOT NULL);
    INSERT INTO facts VALUES ('id', lower(hex(randomblob(4)))), ('revision', 0), ('cluster', 0);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT}
"""
# Any column can be damaged. A row whose key is no job id goes by one in cluster 0, which is otherwise unused.
_HAS_ID = "(typeof(cluster) = 'integer' AND typeof(proc) = 'integer' AND cluster >= 0 AND proc >= 0)"
_ID = f"CASE WHEN {_HAS_ID} THEN cluster || '.' || proc ELSE '0.' || rowid END"
_IS_FINISHED = f"(finished IS 1 AND status IN ({REMOVED}, {COMPLETED}))"
_JOB = f"{_ID}, base, ad, copy, runner, attempt, batch_id, {_IS_FINISHED}, status"
_SUMMARY = f"""
    {_ID}, CASE WHEN {_HAS_ID} AND status IN (1, 2, 3, 4, 5) THEN status ELSE {DAMAGED} END,
    CAST(route AS BLOB), CAST(shown_id AS TEXT), CAST(program AS BLOB), CAST(reason AS BLOB),
    CAST(exit_code AS INTEGER), CAST(exit_signal AS INTEGER)
"""
_REASONS = {IDLE: WAIT_REASON, HELD: "HoldReason", REMOVED: "RemoveReason"}

Row = tuple[object, ...]
# A cluster, and one of its jobs or None for all of them.
Selector = tuple[int, int | None]


class Summary(NamedTuple):
    """What `shunter q` lists for a job. It is read without unpacking the job's ads.

    `reason` is why the job waits, is held or was removed, according to its `status`.
    """

    id: JobId
    status: int
    route: str
    batch_id: str
    program: str
    reason: str
    exit_code: int | None
    exit_signal: int | None


def default_folder() -> str:
    """The state folder to use when `--state` is not given."""
    home = os.environ.get("XDG_STATE_HOME", "")
    return os.path.join(home if os.path.isabs(home) else os.path.expanduser("~/.local/state"), "shunter")


class DiskFullError(UnavailableError):
    """The state folder has no room."""


class Store:
    """A connection to the queue's SQLite file. Any number of processes may have one.

    Failures of SQLite are raised as UnavailableError. Each cluster has a *base* ad, and its jobs' ads are
    stored as differences from that. The journal is a rollback journal: unlike a write-ahead log, that can be
    read on a full disk and needs no memory shared between hosts. A reader then holds up writers, so every
    query is fetched whole.
    """

    def __init__(self, folder: str, *, create: bool = False) -> None:
        self.folder = os.path.abspath(folder)
        self.path = os.path.join(self.folder, FILE)
        self.bases = Cache(self._read_base, lambda _: _TYPICAL_AD, budget=64 << 20)
        self._prepare_folder(create)
        with self._translating():
            self._db = sqlite3.connect(self.path, timeout=_LONGEST_WAIT, isolation_level=None)
        # By default, one bad byte would fail every query that returns its row.
        self._db.text_factory = partial(str, encoding="utf-8", errors="replace")
        try:
            self._prepare_file()
        except ShunterError:
            self.close()
            raise

    def _prepare_folder(self, create: bool) -> None:
        if create:
            os.makedirs(self.folder, 0o700, exist_ok=True)
        elif not os.path.exists(self.path):
            raise ShunterError(f"there is no queue in {self.folder}", help="`shunter submit` makes one")
        if os.stat(self.folder).st_uid != os.geteuid():
            help = "a queue serves one user, and runs its jobs as that user"
            raise ShunterError(f"{self.folder} belongs to someone else", help=help)
        if not os.listdir(self.folder):
            os.chmod(self.folder, 0o700)
        if os.stat(self.folder).st_mode & 0o022:
            help = "whoever can write there can run programs as you: use a new folder, or `chmod 700`"
            raise ShunterError(f"other users can write to {self.folder}", help=help)
        if not os.path.exists(self.path):
            os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600))

    def _prepare_file(self) -> None:
        is_new = self._is_new()
        self.query("PRAGMA journal_mode = TRUNCATE")
        self.query("PRAGMA synchronous = FULL")
        if is_new:
            with self.writing():
                for statement in _SCHEMA.split(";") if self._is_new() else ():
                    self.query(statement)

    def _is_new(self) -> bool:
        query = (
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        ((application, version, tables),) = self.query(query)
        if tables and application != _APPLICATION:
            raise ShunterError(f"{self.path} is not a Shunter queue")
        if version > FORMAT:
            message = f"{self.path} has format {version}, and this version of Shunter knows only {FORMAT}"
            raise ShunterError(message, help="upgrade Shunter, or choose another folder with `--state`")
        return not tables

    def close(self) -> None:
        """Close the connection."""
        self._db.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            # SQLite reports a quota or a limit on file size as a failed write.
            is_full = getattr(error, "sqlite_errorcode", 0) in (
                sqlite3.SQLITE_FULL,
                sqlite3.SQLITE_IOERR_WRITE,
            )
            raise (DiskFullError if is_full else UnavailableError)(
                f"cannot use the queue {self.path}: {error}"
            ) from None

    def query(self, statement: str, *parameters: object) -> list[Any]:
        """Run one SQL statement and return all its rows."""
        with self._translating():
            return self._db.execute(statement, parameters).fetchall()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Run the block as one transaction: committed to disk at its end, or rolled back on an error."""
        with self._translating(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def fact(self, name: str) -> Any:
        """Read a value from the queue's key-value table, such as its revision. None if it was never set."""
        rows = self.query("SELECT value FROM facts WHERE name = ?", name)
        return rows[0][0] if rows else None

    def set_fact(self, name: str, value: object) -> None:
        """Store a value in the queue's key-value table, for `fact` to read."""
        self.query("REPLACE INTO facts VALUES (?, ?)", name, value)

    def count(self, name: str) -> int:
        """Within a transaction, increase a named counter and return its new value."""
        if type(last := self.fact(name)) is not int:
            raise ShunterError(f"{self.path} is damaged: its `{name}` counter is not a number")
        self.set_fact(name, number := last + 1)
        return number

    def _read_base(self, number: int) -> Ad:
        if number == _NO_BASE:
            return Ad()
        if not (rows := self.query("SELECT ad FROM bases WHERE id = ?", number)):
            raise DamageError
        return unpack(rows[0][0], Ad())

    def add_base(self, number: int, ad: Ad) -> None:
        """Store the base ad of cluster `number`. Its jobs' ads are stored as differences from that ad."""
        self.query("INSERT INTO bases VALUES (?, ?)", number, pack(ad, Ad()))

    def put(self, rows: Iterable[Row]) -> int:
        """Within a transaction, write rows that `row_of` made. Returns the queue's new revision."""
        revision = self.count("revision")
        self._db.executemany(f"REPLACE INTO jobs VALUES (?, ?, {revision}{', ?' * 14})", rows)
        return revision

    def prune(self, kept: int, revision: int) -> int:
        """Delete all but the newest `kept` finished jobs, and return how many were deleted.

        Jobs written after the queue's revision `revision` are neither deleted nor counted among those kept.
        """
        old = self.query(
            f"SELECT cluster, proc FROM jobs WHERE {_IS_FINISHED} AND revision <= ?"
            " ORDER BY revision DESC, cluster DESC, proc DESC LIMIT -1 OFFSET ?",
            revision,
            kept,
        )
        # In parts, so that the journal stays small and other writers get their turn.
        for start in range(0, len(old), _PRUNED_AT_ONCE):
            part = old[start : start + _PRUNED_AT_ONCE]
            with self.writing():
                self._db.executemany("DELETE FROM jobs WHERE cluster = ? AND proc = ?", part)
                self._db.executemany(
                    "DELETE FROM bases WHERE id = :n AND NOT EXISTS (SELECT 1 FROM jobs WHERE cluster = :n)",
                    [{"n": cluster} for cluster in dict(part)],
                )
        return len(old)

    def changed_since(self, revision: int | None) -> Iterator[StoredJob]:
        """Return the jobs written after this value of the write counter; with None, all unfinished ones."""
        if revision is None:
            return self.jobs()
        query = (
            f"SELECT {_JOB} FROM jobs INDEXED BY jobs_by_revision WHERE revision > ? ORDER BY cluster, proc"
        )
        return self._unpacked(self.query(query, revision))

    def jobs(self, selectors: Sequence[Selector] = (), *, finished: bool = False) -> Iterator[StoredJob]:
        """The selected jobs, or all, in order of id. Finished ones are included only if asked for."""
        return self._unpacked(self._select(_JOB, selectors, finished))

    def summaries(self, selectors: Sequence[Selector] = (), *, finished: bool = False) -> list[Summary]:
        """Return a `Summary` of each selected job, or of all.

        Finished jobs are included only if asked for.
        """
        text = Cache[bytes, str](from_bytes, len)
        return [
            Summary(id, state, text[route], batch_id, text[program], text[reason], code, signal)
            for id, state, route, batch_id, program, reason, code, signal in self._select(
                _SUMMARY, selectors, finished
            )
        ]

    def _select(self, columns: str, selectors: Sequence[Selector], finished: bool) -> list[Any]:
        query = f"SELECT {columns} FROM jobs WHERE (? OR NOT {_IS_FINISHED})"
        if not selectors:
            return self.query(f"{query} ORDER BY cluster, proc", finished)
        rows = {}
        for cluster, proc in selectors:
            first, last = (0, 1 << 62) if proc is None else (proc, proc)
            found = self.query(
                f"{query} AND cluster = ? AND proc BETWEEN ? AND ?", finished, cluster, first, last
            )
            rows.update({row[0]: row for row in found})
        return [rows[id] for id in sorted(rows, key=id_order)]

    def _unpacked(self, rows: list[Any]) -> Iterator[StoredJob]:
        for id, number, ad, copy, runner, attempt, batch_id, finished, state in rows:
            try:
                base = self.bases[number]
                if runner not in RUNNERS or type(attempt) is not int or type(batch_id) is not str:
                    raise DamageError
                routed = None if copy is None else unpack(copy, base)
                job = StoredJob(id, number, unpack(ad, base), routed, runner, attempt, batch_id)
                if status(job.ad) is None or f"{job.ad.text('ClusterId')}.{job.ad.text('ProcId')}" != id:
                    raise DamageError
            except DamageError:
                # A base that is missing may only have been pruned, with its jobs, since the rows were read.
                key = id_order(id)
                if key[0] and not self.query("SELECT 1 FROM jobs WHERE cluster = ? AND proc = ?", *key):
                    continue
                job = _placeholder(id, state if finished else HELD)
                if copy is not None and runner in filter(None, RUNNERS) and type(attempt) is int:
                    # With these, removing the job can still stop its run.
                    running = Ad.of({"JobStatus": RUNNING})
                    job = job._replace(copy=running, runner=runner, attempt=attempt, batch_id=str(batch_id))
            yield job

    def mark_damaged(self, job: JobId) -> None:
        """Make listings show the job as damaged. Its ads are left as they are, for repair."""
        if not id_order(job)[0]:
            self.repair_ids()
        query = (
            f"UPDATE jobs SET status = ?, reason = ? WHERE cluster = ? AND proc = ? AND NOT {_IS_FINISHED}"
        )
        self.query(query, DAMAGED, to_bytes(DAMAGE_REASON), *id_order(job))

    def repair_ids(self) -> None:
        """Give each row with a corrupt cluster or proc number the id `0.<rowid>`, so that it can be updated.

        That is the id under which listings already show it.
        """
        self.query(f"UPDATE OR REPLACE jobs SET cluster = 0, proc = rowid WHERE NOT {_HAS_ID}")

    def row(self, job: StoredJob) -> Row:
        """Build the database row, for `put`, of a job whose cluster's base ad is stored already.

        The job's ads are packed as differences from that base, or whole if the base is corrupt.
        """
        try:
            return row_of(job, self.bases[job.base])
        except DamageError:
            return row_of(job._replace(base=_NO_BASE), Ad())


def _placeholder(id: JobId, state: int) -> StoredJob:
    cluster, proc = id_order(id)
    ad = Ad.of({"ClusterId": cluster, "ProcId": proc, "JobStatus": state, "HoldReason": DAMAGE_REASON})
    return StoredJob(id, _NO_BASE, ad, is_damaged=True)


def row_of(job: StoredJob, base: Ad) -> Row:
    """Return the column values of a job's database row, except the revision, for `Store.put`.

    The job's ad and its copy's are serialized as their differences from the ad `base`.
    """
    ad, state = job.ad, status(job.ad) or IDLE
    return (
        *id_order(job.id),
        job.is_finished,
        state,
        to_bytes(ad.string(ROUTE) or ""),
        ad.string(BATCH_ID) or "",
        to_bytes(ad.string("Cmd") or ""),
        to_bytes(ad.string(_REASONS.get(state, "")) or ""),
        ad.integer("ExitCode"),
        ad.integer("ExitSignal"),
        job.runner,
        job.attempt,
        job.batch_id,
        job.base,
        pack(ad, base),
        None if job.copy is None else pack(job.copy, base),
    )
