"""The work on a job's files that goes with a change: user logs, sandboxes and shared proxies."""

import logging
import os
from collections.abc import Hashable, Iterator
from functools import partial
from time import monotonic, time

from shunter.classad.ad import Ad, assignments
from shunter.classad.eval.evaluation import string_attribute
from shunter.classad.strings import from_bytes, split_items
from shunter.daemon.accounts import Account
from shunter.daemon.job import HELD, SPOOLING_INPUT, JobId, id_order, owner
from shunter.daemon.queue import Change, ChangeKind, Submission
from shunter.daemon.schedd.connection import address_of
from shunter.daemon.schedd.records import log_request, long_form
from shunter.daemon.schedd.site import Location
from shunter.daemon.waiting import Timers
from shunter.daemon.workers.child import Message
from shunter.daemon.workers.pool import Errands
from shunter.diagnostics import ShunterError

log = logging.getLogger(__name__)

# A schedd notes the arrival of input a little after the sender has finished.
_ARRIVAL_GRACE = 60
# A workflow waits for these steps' events, so they are written before the job is let go.
_LOGGED_BEFOREHAND = (ChangeKind.FINISH, ChangeKind.WITHDRAW)
_SPOOLING = assignments(
    {"JobStatus": HELD, "HoldReason": "Spooling input data files", "HoldReasonCode": SPOOLING_INPUT}
)


class NotYet(Exception):  # noqa: N818
    """An errand has to end first."""


class Files:
    def __init__(self, errands: Errands, target: Location, condor: Account) -> None:
        self._errands = errands
        self._target = address_of(target)
        self._condor = condor
        # For each job, its errands' replies; None while one is under way.
        self._replies: dict[JobId, dict[Hashable, Message | None]] = {}
        self._uploads: dict[JobId, float] = {}
        self._timers = Timers()
        self._started = time()

    def advance(self) -> Iterator[JobId]:
        """The jobs whose errands have ended."""
        self._errands.advance()
        for job in self._timers.due(now := monotonic()):
            if self._uploads.get(job, 0) <= now:
                self._uploads.pop(job, None)
            elif self._uploads[job] < float("inf"):
                self._timers.set(job, self._uploads[job])
            yield job

    def forget(self, job: JobId) -> None:
        self._replies.pop(job, None)

    def before(self, change: Change, source: Ad, copy: Ad | None) -> None:
        """Raises NotYet, or a ShunterError if the change cannot be made."""
        if change.kind is ChangeKind.RESPOOL and change.job in self._uploads:
            raise NotYet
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
        self.forget(change.job)
        if change.kind not in _LOGGED_BEFOREHAND and (request := self._log_request(change, source)):
            self._errands.add(owner(source) or "", request, partial(_warn_of_log_failure, change.job))

    def prepare(self, job: JobId, submission: Submission, tokens: list[str]) -> Ad:
        """The ad to submit. Raises as `before` does."""
        ad = submission.ad
        if not (tokens or submission.sandboxed):
            return ad
        given = string_attribute(ad, "TransferInput") or ""
        entries = [*tokens, *split_items(given, ",")]
        ad = ad.edited(_SPOOLING if submission.sandboxed else {})
        if submission.sandboxed and any(entry.endswith("/") for entry in entries):
            folder = string_attribute(ad, "Iwd") or "/"
            request = {"operation": "list_input", "folder": folder, "entries": entries}
            listed = self._require(job, ad, (folder, *entries), request, "cannot list its input")
            ad.set("TransferInput", ",".join(listed["entries"]))
        elif tokens:
            ad.set("TransferInput", ",".join(filter(None, [*tokens, given])))
        if submission.shared_proxy:
            self._read_proxy(submission.shared_proxy)
            ad.set("x509userproxy", f"{submission.shared_proxy}.{job}")
        return ad

    def upload(self, job: JobId, copy: JobId, ad: Ad, shared_proxy: str | None) -> None:
        """Only for a copy just made: one found in the queue could be a forgery, fishing for the proxy."""

        def uploaded(reply: Message) -> None:
            if "error" in reply:
                log.error("job %s: cannot send its input to %s: %s", job, copy, reply["error"])
            self._uploads[job] = monotonic() + (0 if "error" in reply else _ARRIVAL_GRACE)
            self._timers.set(job, self._uploads[job])

        cluster, proc = id_order(copy)
        text = long_form(ad.edited(assignments({"ClusterId": cluster, "ProcId": proc})).lines.values())
        request = {"operation": "upload", "schedd": self._target, "ad": text, "proxy_name": "", "proxy": ""}
        try:
            if shared_proxy:
                request["proxy_name"] = f"{os.path.basename(shared_proxy)}.{job}"
                request["proxy"] = self._read_proxy(shared_proxy)
        except ShunterError as error:
            uploaded({"error": error.message})
        else:
            self._uploads[job] = float("inf")
            self._errands.add(owner(ad) or "", request, uploaded)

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
        """If so, an earlier router may have logged the end, and been stopped before it let the job go."""
        if change.kind is ChangeKind.FINISH:
            return ((copy or Ad()).integer("JobFinishedHookDone") or 0) <= self._started
        return change.destroy and (source.integer("EnteredCurrentStatus") or 0) <= self._started

    def _log_request(self, change: Change, source: Ad) -> Message | None:
        return log_request(source.edited(change.edits), change.events) if change.events else None

    def _require(self, job: JobId, ad: Ad, key: Hashable, request: Message, problem: str) -> Message:
        reply = self._reply(job, ad, key, request)
        if "error" in reply:
            self.forget(job)
            raise ShunterError(f"{problem}: {reply['error']}")
        return reply

    def _reply(self, job: JobId, ad: Ad, key: Hashable, request: Message) -> Message:
        """Start the errand at the first call, and give its reply once there is one."""
        replies = self._replies.setdefault(job, {})

        def note(reply: Message) -> None:
            replies[key] = reply
            self._timers.set(job, 0)

        if key not in replies:
            replies[key] = None
            self._errands.add(owner(ad) or "", request, note)
        if (reply := replies[key]) is None:
            raise NotYet
        return reply


def _warn_of_log_failure(job: JobId, reply: Message) -> None:
    if "error" in reply:
        log.warning("job %s: its user log lacks an event: %s", job, reply["error"])
