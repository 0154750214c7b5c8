"""The work on a job's files that goes with a change: user logs, sandboxes and shared proxies."""

import logging
import os
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from time import monotonic, time

from shunter.classad.ad import Ad, assignments
from shunter.classad.eval.evaluation import string_attribute
from shunter.classad.strings import from_bytes, split_items
from shunter.daemon.accounts import Account
from shunter.daemon.backoff import Timers
from shunter.daemon.job import HELD, SPOOLING_INPUT, JobId, id_order
from shunter.daemon.queue import Change, ChangeKind, Submission
from shunter.daemon.schedd.connection import address_of
from shunter.daemon.schedd.records import log_request, long_form
from shunter.daemon.schedd.site import Location
from shunter.daemon.workers.child import Child, Message
from shunter.daemon.workers.pool import WorkerPool
from shunter.diagnostics import ShunterError

log = logging.getLogger(__name__)

# A schedd notes the arrival of input a little after the sender has finished.
_ARRIVAL_GRACE = 60
_TRANSFER_TIMEOUT, _OTHER_TIMEOUT = 4 * 3600, 30
_CLOSING_SECONDS = 2
# A workflow waits for these steps' events, so they are written before the job is let go.
_LOGGED_BEFOREHAND = (ChangeKind.FINISH, ChangeKind.WITHDRAW)
_SPOOLING = assignments(
    {"JobStatus": HELD, "HoldReason": "Spooling input data files", "HoldReasonCode": SPOOLING_INPUT}
)


class PendingError(Exception):
    """Raised when a change must wait for a worker to finish its file work. Try the change again later."""


class Files:
    """Transfers sandboxes and writes user logs, in worker processes that run as the job's user.

    `start_worker(user, *schedd)` starts a worker; given a schedd's address, it can transfer sandboxes.
    `account_of(source)` returns a job's Unix account.
    """

    def __init__(
        self,
        start_worker: Callable[..., Child],
        account_of: Callable[[Ad], str],
        target: Location,
        condor: Account,
    ) -> None:
        self._account_of = account_of
        self._target = address_of(target)
        # Transfers can take hours, and user logs must not wait for them.
        self._transfers = WorkerPool(lambda user: start_worker(user, *self._target), _TRANSFER_TIMEOUT)
        self._others = WorkerPool(start_worker, _OTHER_TIMEOUT)
        self._condor = condor
        # For each job, the workers' replies; None while one is awaited.
        self._replies: dict[JobId, dict[Hashable, Message | None]] = {}
        self._uploads: dict[JobId, float] = {}
        self._timers = Timers()
        self._started = time()

    def advance(self) -> Iterator[JobId]:
        """Talk to the workers without blocking, and yield the jobs whose file work has ended."""
        self._transfers.advance()
        self._others.advance()
        for job in self._timers.due(now := monotonic()):
            if self._uploads.get(job, 0) <= now:
                self._uploads.pop(job, None)
            elif self._uploads[job] < float("inf"):
                self._timers.set(job, self._uploads[job])
            yield job

    def close(self) -> None:
        """Give the work under way a moment, then stop the workers."""
        self._others.close(_CLOSING_SECONDS)
        self._transfers.close(_CLOSING_SECONDS)

    def forget(self, job: JobId) -> None:
        """Drop the workers' replies for this job, so that its next change starts its file work afresh."""
        self._replies.pop(job, None)

    def before(self, change: Change, source: Ad, copy: Ad | None) -> None:
        """Do the file work that must precede a change: fetch the copy's output, and log the job's end.

        Raises PendingError until a worker has done that, or a ShunterError if the change cannot be made.
        """
        if change.kind is ChangeKind.RESPOOL and change.job in self._uploads:
            raise PendingError
        if change.kind is ChangeKind.FINISH and copy and "SUBMIT_Iwd" in copy:
            download = {"operation": "download", "schedd": self._target, "copy": change.copy}
            self._require(change.job, source, change.copy, download, "cannot fetch its output")
        if change.kind in _LOGGED_BEFOREHAND and (request := self._log_request(change, source)):
            if self._ended_before_start(change, source, copy):
                request["ended"] = change.job
            key = change.kind, change.destroy
            reply = self._reply(change.job, source, key, request)
            if "cut_off" in reply and (change.kind is ChangeKind.FINISH or change.destroy):
                reply = self._reply(change.job, source, (key, "again"), request | {"ended": change.job})
            _warn_of_log_failure(change.job, reply)

    def after(self, change: Change, source: Ad) -> None:
        """Write the user-log events of a change that has been made."""
        self.forget(change.job)
        if change.kind not in _LOGGED_BEFOREHAND and (request := self._log_request(change, source)):
            self._submit(source, request, partial(_warn_of_log_failure, change.job))

    def prepare(self, job: JobId, source: Ad, submission: Submission, tokens: list[str]) -> Ad:
        """Return a copy's ad to submit: with its tokens and shared proxy, and held if it needs input.

        Raises PendingError while a worker is still busy for it, or a ShunterError if it cannot be submitted.
        """
        ad = submission.ad
        if not (tokens or submission.sandboxed):
            return ad
        given = string_attribute(ad, "TransferInput") or ""
        entries = [*tokens, *split_items(given, ",")]
        ad = ad.edited(_SPOOLING if submission.sandboxed else {})
        if submission.sandboxed and any(entry.endswith("/") for entry in entries):
            folder = string_attribute(ad, "Iwd") or "/"
            request = {"operation": "list_input", "folder": folder, "entries": entries}
            listed = self._require(job, source, (folder, *entries), request, "cannot list its input")
            ad.set("TransferInput", ",".join(listed["entries"]))
        elif tokens:
            ad.set("TransferInput", ",".join(filter(None, [*tokens, given])))
        if submission.shared_proxy:
            self._read_proxy(submission.shared_proxy)
            ad.set("x509userproxy", f"{submission.shared_proxy}.{job}")
        return ad

    def upload(self, job: JobId, source: Ad, copy: JobId, ad: Ad, shared_proxy: str | None) -> None:
        """Start sending a sandboxed copy its input.

        Call this only for a copy just made: one found in the queue could be forged to obtain the proxy.
        """

        def uploaded(reply: Message) -> None:
            if "error" in reply:
                log.error("job %s: cannot send its input to %s: %s", job, copy, reply["error"])
            self._uploads[job] = monotonic() + (0 if "error" in reply else _ARRIVAL_GRACE)
            self._timers.set(job, self._uploads[job])

        cluster, proc = id_order(copy)
        text = long_form(ad.edited(assignments({"ClusterId": cluster, "ProcId": proc})).all_lines())
        request = {"operation": "upload", "schedd": self._target, "ad": text, "proxy_name": "", "proxy": ""}
        try:
            if shared_proxy:
                request["proxy_name"] = f"{os.path.basename(shared_proxy)}.{job}"
                request["proxy"] = self._read_proxy(shared_proxy)
        except ShunterError as error:
            uploaded({"error": error.message})
        else:
            self._uploads[job] = float("inf")
            self._submit(source, request, uploaded)

    def _submit(self, source: Ad, request: Message, on_reply: Callable[[Message], None]) -> None:
        pool = self._transfers if "schedd" in request else self._others
        pool.submit(self._account_of(source), request, on_reply)

    def _read_proxy(self, path: str) -> str:
        # A route may build the path from a job's attributes.
        if ".." in path.split("/") or not path.isprintable() or '"' in path:
            raise ShunterError("the shared proxy's path has `..` or an odd character in it")
        try:
            with self._condor.acting(), open(path, "rb") as file:
                return from_bytes(file.read())
        except OSError as error:
            raise ShunterError(f"cannot read the shared proxy {path}: {error.strerror}") from None

    def _ended_before_start(self, change: Change, source: Ad, copy: Ad | None) -> bool:
        """Whether the job ended before this process began, so that an earlier router may have logged it."""
        if change.kind is ChangeKind.FINISH:
            return ((copy or Ad()).integer("JobFinishedHookDone") or 0) <= self._started
        return change.destroy and (source.integer("EnteredCurrentStatus") or 0) <= self._started

    def _log_request(self, change: Change, source: Ad) -> Message | None:
        return log_request(source.edited(change.edits), change.events) if change.events else None

    def _require(self, job: JobId, source: Ad, key: Hashable, request: Message, problem: str) -> Message:
        reply = self._reply(job, source, key, request)
        if "error" in reply:
            self.forget(job)
            raise ShunterError(f"{problem}: {reply['error']}")
        return reply

    def _reply(self, job: JobId, source: Ad, key: Hashable, request: Message) -> Message:
        """The reply to a request. The first call submits it, and calls raise PendingError until it comes."""
        replies = self._replies.setdefault(job, {})

        def note(reply: Message) -> None:
            replies[key] = reply
            self._timers.set(job, 0)

        if key not in replies:
            replies[key] = None
            self._submit(source, request, note)
        if (reply := replies[key]) is None:
            raise PendingError
        return reply


def _warn_of_log_failure(job: JobId, reply: Message) -> None:
    if "error" in reply:
        log.warning("job %s: its user log lacks an event: %s", job, reply["error"])
