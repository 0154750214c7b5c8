"""Write jobs' user logs, in HTCondor's text format.

This is a transactional outbox: an event is committed together with the change that it reports, and copied to
its log afterwards. A crash therefore neither loses nor repeats it.
"""

import errno
import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator

from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import string_attribute
from shunter.classad.strings import to_bytes
from shunter.daemon.details import cpu_usage, phrase
from shunter.daemon.embedded.record import StoredJob
from shunter.daemon.embedded.store import Store
from shunter.daemon.job import COMPLETED, HELD, REMOVED, RUNNING, JobId, id_order, status

log = logging.getLogger(__name__)

# A number, and the text after the time stamp.
LogEvent = tuple[int, str]


def submitted(host: str) -> LogEvent:
    """Return the user-log event for a job's submission."""
    return 0, f"Job submitted from host: <{host}>\n"


def executing(host: str) -> LogEvent:
    """Return the user-log event for a job that has begun to execute."""
    return 1, f"Job executing on host: <{host}>\n"


def requeued(ad: Ad, reason: str) -> LogEvent:
    """The event for a job that has exited and is to run again."""
    details = f"{_usage(ad, 'Run')}{_bytes('Run')}{_termination(ad)}\t{' '.join(reason.split())}\n"
    return 4, f"Job was evicted.\n\t(0) Job terminated and was requeued\n{details}"


def transition(old: StoredJob, job: StoredJob) -> Iterator[LogEvent]:
    """Yield the user-log events, such as held or terminated, for a job's change from the state `old`."""
    new = job.ad
    if job.stopping and old.copy is not None and status(old.copy) == RUNNING:
        yield 4, f"Job was evicted.\n\t(0) CPU times\n{_usage(new, 'Run')}{_bytes('Run')}"
    before, after = status(old.ad), status(new)
    if before == after:
        return
    if before == HELD and after != REMOVED:
        yield 13, f"Job was released.\n{_reason(new, 'ReleaseReason')}"
    if after == HELD:
        code, subcode = (new.integer(name) or 0 for name in ("HoldReasonCode", "HoldReasonSubCode"))
        yield 12, f"Job was held.\n{_reason(new, 'HoldReason')}\tCode {code} Subcode {subcode}\n"
    elif after == REMOVED:
        yield 9, f"Job was aborted.\n{_reason(new, 'RemoveReason')}"
    elif after == COMPLETED:
        totals = f"{_usage(new, 'Run')}{_usage(new, 'Total')}{_bytes('Run')}{_bytes('Total')}"
        yield 5, f"Job terminated.\n{_termination(new)}{totals}"


def _reason(ad: Ad, name: str) -> str:
    return f"\t{phrase(ad, name) or 'Reason unspecified'}\n"


def _termination(ad: Ad) -> str:
    if ad.literal("ExitBySignal") is True:
        return f"\t(0) Abnormal termination (signal {ad.integer('ExitSignal')})\n\t(0) No core file\n"
    return f"\t(1) Normal termination (return value {ad.integer('ExitCode')})\n"


def _usage(ad: Ad, span: str) -> str:
    return f"\t\t{cpu_usage(ad)}  -  {span} Remote Usage\n\t\t{cpu_usage(Ad())}  -  {span} Local Usage\n"


def _bytes(span: str) -> str:
    return f"\t0  -  {span} Bytes Sent By Job\n\t0  -  {span} Bytes Received By Job\n"


def log_path(ad: Ad) -> str | None:
    """The absolute path of the job's user log, if it has one."""
    name = string_attribute(ad, "UserLog")
    return os.path.join(string_attribute(ad, "Iwd") or "/", name) if name else None


class Outbox:
    """The user-log events of one transaction."""

    def __init__(self) -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, job: JobId, ad: Ad, event: LogEvent, when: float | None = None) -> None:
        """Add an event for a job, if the job has a user log. `when` defaults to now."""
        if path := log_path(ad):
            cluster, proc = id_order(job)
            stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(when))
            self._texts[path].append(f"{event[0]:03} ({cluster:03}.{proc:03}.000) {stamp} {event[1]}...\n")

    def __bool__(self) -> bool:
        """Whether there are any events to save."""
        return bool(self._texts)

    def save(self, store: Store) -> None:
        """Save the events in the store, for `deliver` to append to the user logs after the commit.

        Each log's present size is saved too, so that `deliver` can tell whether it has written the events
        before.
        """
        for path, texts in self._texts.items():
            size = os.path.getsize(path) if os.path.isfile(path) else 0
            store.query(
                "INSERT INTO events VALUES (NULL, ?, ?, ?)", to_bytes(path), size, to_bytes("".join(texts))
            )


def deliver(store: Store) -> None:
    """Append the events saved in the store to their user logs, and delete them from the store.

    Events for a log on a full disk stay for the next call. On any other error they are dropped with a
    warning.
    """
    if not store.query("SELECT 1 FROM events LIMIT 1"):
        return
    full = set()
    with store.writing():
        for number, path, size, text in store.query("SELECT * FROM events ORDER BY id"):
            if path in full:
                continue
            try:
                if _is_sound(path, size, text):
                    _append(path, size, text)
                else:
                    log.warning("an event for a user log is damaged, and is dropped")
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    full.add(path)
                    continue
                log.warning("the user log %s lacks an event: %s", os.fsdecode(path), error.strerror)
            store.query("DELETE FROM events WHERE id = ?", number)


def _is_sound(path: object, size: object, text: object) -> bool:
    is_path = type(path) is bytes and b"\0" not in path
    return is_path and type(size) is int and size >= 0 and type(text) is bytes


def _append(path: bytes, size: int, text: bytes) -> None:
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o666)
    try:
        end = os.fstat(descriptor).st_size
        if end > size and text in os.pread(descriptor, end - size, size):
            return
        if os.write(descriptor, text) < len(text):
            os.ftruncate(descriptor, end)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    finally:
        os.close(descriptor)
