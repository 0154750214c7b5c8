"""The queue interface on a real schedd, or on two.

On one schedd a job is claimed, copied and linked in a single transaction. On two, each step is a transaction
of its own, in an order that leaves the life-cycle table a way forward after any of them.
"""

import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from shunter.classad.ad import Ad, line_text, value_line
from shunter.daemon.accounts import condor_account
from shunter.daemon.job import REMOVED, JobId, status
from shunter.daemon.queue import ApplyResult, ApplyStatus, Change, ChangeKind, UnavailableError
from shunter.daemon.schedd import records
from shunter.daemon.schedd.connection import Connection, HandshakeError, require_tested_wheel
from shunter.daemon.schedd.files import Files, PendingError
from shunter.daemon.schedd.lock import take_lock
from shunter.daemon.schedd.presence import Presence
from shunter.daemon.schedd.site import Location, Site
from shunter.daemon.schedd.snapshot import Snapshot, read_installed
from shunter.daemon.schedd.tokens import Tokens
from shunter.daemon.schedd.view import View, is_job_id
from shunter.daemon.workers.child import Message
from shunter.diagnostics import ShunterError
from shunter.routing.router import Router

log = logging.getLogger(__name__)

_DONE = ApplyResult(ApplyStatus.DONE)
_RESCHEDULE_PERIOD = 1
# A job that was in this many lost transactions in a row is suspected of causing the loss.
_SUSPICIOUS_LOSSES = 3


class _Task:
    """A change on its way through the steps. The first step that does not succeed ends it."""

    __slots__ = ("ad", "change", "creation", "edit", "result")

    def __init__(self, change: Change) -> None:
        self.change = change
        self.result = _DONE
        self.ad = Ad()
        self.edit: Message = {}
        self.creation: Message = {}


class ScheddQueue:
    # A schedd serves nobody else during a transaction, so one should last about a tenth of a second.
    batch_size = 100
    destination_outage: UnavailableError | None = None

    def __init__(self, router: Router) -> None:
        require_tested_wheel()
        config, condor = router.config, condor_account(router.config)
        self._name = router.name
        self._site = Site.read(config)
        self._has_two = self._site.source != self._site.target
        self._snapshot = Snapshot(read_installed())
        self._tokens = Tokens(config, self._snapshot)
        self._connection = Connection(self._snapshot, take_lock(self._site.lock, condor), condor)
        self._presence = Presence(config, router.name, self._connection)
        self._view = View(self._site, router.name)
        self._files = Files(self._connection.start_worker, self._site.target, condor)
        self._is_settled = self._has_connected = self._wants_reschedule = False
        self._has_event_log = bool(config.get("EVENT_LOG"))
        self._next_reschedule = 0.0
        self._losses: dict[JobId, int] = {}

    def changes(self) -> Iterable[JobId]:
        self._presence.maintain()
        self._tokens.maintain()
        if not self._is_settled:
            self._settle()
        self._reschedule()
        changed = self._view.changes()
        for job in changed:
            if job not in self._view.source_log:
                self._files.forget(job)
                self._losses.pop(job, None)
        return [*changed, *self._files.advance()]

    def source(self, job: JobId) -> Ad | None:
        return self._view.source(job)

    def copies(self, job: JobId) -> Mapping[JobId, Ad]:
        return self._view.copies(job)

    def reconfigure(self, router: Router) -> None:
        if Site.read(router.config) != self._site:
            raise ShunterError(
                "the schedds, `UID_DOMAIN` or the lock file have changed, which takes a restart"
            )
        presence = Presence(router.config, router.name, self._connection)
        tokens = Tokens(router.config, self._snapshot)
        self._snapshot.replace(read_installed())
        self._tokens.hand_over(tokens)
        self._presence, self._tokens = presence, tokens
        self._has_event_log = bool(router.config.get("EVENT_LOG"))
        # The next client reads the new security settings.
        self._connection.close()

    def close(self) -> None:
        self._files.close()
        self._presence.withdraw()
        self._connection.close()
        self._view.close()

    def apply(self, changes: Iterable[Change]) -> list[ApplyResult]:
        tasks = list(map(self._prepare, changes))
        source, target = self._site.source, self._site.target
        self._is_settled = False
        if self._has_two:
            self._confirm_absences(_live(tasks))
        # A user's log that hangs must not keep a held or removed job running.
        self._remove_copies([t for t in tasks if t.result is _DONE or t.change.kind is ChangeKind.WITHDRAW])
        if self._has_two:
            self._write(source, [(task, task.edit) for task in _live(tasks) if task.edit])
            self._write(target, [(task, task.creation) for task in _live(tasks) if task.creation])
            self._write(source, [(task, _link_record(task)) for task in _live(tasks) if task.creation])
        else:
            self._write(source, [(task, task.creation | task.edit) for task in _live(tasks) if task.edit])
        releases = [
            (task, self._release_record(copy)) for task in _live(tasks) for copy in task.change.release
        ]
        # If this fails, the copy is a stray, and is released as one.
        self._write(
            target, [(t if t.change.kind is ChangeKind.DISCARD else _Task(t.change), r) for t, r in releases]
        )
        self._is_settled = True
        for task in _live(tasks):
            self._follow_up(task)
        if self._has_event_log:
            self._log_globally(_live(tasks))
        self._view.catch_up()
        return [task.result for task in tasks]

    def _settle(self) -> None:
        """A commit whose answer was lost, in this life or the last, must be in the log before it is read."""
        try:
            for schedd in dict.fromkeys((self._site.source, self._site.target)):
                self._connection.call("drain", schedd)
        except HandshakeError as error:
            if self._has_connected:
                raise
            raise ShunterError(error.message, help=error.help) from None
        self._is_settled = self._has_connected = True

    def _reschedule(self) -> None:
        if self._wants_reschedule and (now := time.monotonic()) >= self._next_reschedule:
            self._wants_reschedule, self._next_reschedule = False, now + _RESCHEDULE_PERIOD
            # The schedd finds new jobs by itself in the end.
            with suppress(UnavailableError):
                self._connection.call("reschedule", self._site.target)

    def _prepare(self, change: Change) -> _Task:
        task, source = _Task(change), change.seen
        if source is None:
            return task
        try:
            if change.kind in (ChangeKind.ROUTE, ChangeKind.EDIT):
                records.require_readable(source)
            self._files.before(change, source, self._view.target_log.ad(change.copy) if change.copy else None)
            if change.submit:
                task.ad = self._files.prepare(
                    change.job, change.submit, self._tokens.paths(change.submit.tokens)
                )
                task.creation = records.creation_record(task.ad, self._site.uid_domain)
            task.edit = records.edit_record(change, source, self._site.uid_domain)
        except PendingError:
            task.result = ApplyResult(ApplyStatus.DEFERRED)
        except ShunterError as error:
            task.result = ApplyResult(ApplyStatus.REJECTED, error.message)
        return task

    def _remove_copies(self, tasks: list[_Task]) -> None:
        """The log, not the schedd's answer, tells which removals worked."""
        if not (copies := [copy for task in tasks for copy in task.change.remove]):
            return
        problem = "the schedd declined"
        try:
            self._connection.call("remove", self._site.target, jobs=copies, reason="JobRouter aborted job")
        except UnavailableError as error:
            problem = error.message
            self._connection.call("drain", self._site.target)
        self._view.catch_up()
        for task in tasks:
            for copy in task.change.remove:
                if (ad := self._view.target_log.ad(copy)) and status(ad) != REMOVED:
                    task.result = ApplyResult(ApplyStatus.REJECTED, f"cannot remove {copy}: {problem}")

    def _confirm_absences(self, tasks: list[_Task]) -> None:
        """A log that lags, was emptied or is another schedd's must not kill a job, nor make it run twice."""
        sources, copies = [], []
        for task in tasks:
            change = task.change
            link = change.kind is ChangeKind.GIVE_BACK and change.seen and change.seen.string("RoutedToJobId")
            if link and is_job_id(link):
                copies.append((task, _probe(link, RoutedFromJobId=change.job, RoutedBy=self._name)))
            elif change.kind is ChangeKind.DISCARD and change.job not in self._view.source_log:
                sources.append((task, _probe(change.job, Managed="External", ManagedManager=self._name)))
        for schedd, probes in (self._site.source, sources), (self._site.target, copies):
            self._write(schedd, probes)
            for task, probe in probes:
                if task.result.status is ApplyStatus.STALE:
                    task.result = _DONE
                elif task.result.status is ApplyStatus.DONE:
                    task.result = ApplyResult(
                        ApplyStatus.REJECTED, f"{probe['job']} exists, but not in {schedd.log}"
                    )

    def _release_record(self, copy: JobId) -> Message:
        user = records.queue_user(self._view.target_log.ad(copy) or Ad(), self._site.uid_domain)
        return {"job": copy, "user": user, "expect": {"JobStatus": "4"}, "set": "LeaveJobInQueue = false"}

    def _write(self, schedd: Location, work: list[tuple[_Task, Message]]) -> None:
        trusted = []
        for task, record in work:
            losses = self._losses.get(task.change.job, 0)
            if losses > _SUSPICIOUS_LOSSES:
                task.result = ApplyResult(
                    ApplyStatus.REJECTED, "the schedd drops the connection over this job"
                )
                self._losses[task.change.job] = _SUSPICIOUS_LOSSES
            elif losses == _SUSPICIOUS_LOSSES:
                self._send(schedd, [(task, record)])
            else:
                trusted.append((task, record))
        if trusted:
            self._send(schedd, trusted)

    def _send(self, schedd: Location, work: list[tuple[_Task, Message]]) -> None:
        try:
            reply = self._connection.call("write", schedd, records=[record for _, record in work])
        except UnavailableError:
            self._losses |= {task.change.job: self._losses.get(task.change.job, 0) + 1 for task, _ in work}
            raise
        for (task, _), result in zip(work, reply["results"], strict=True):
            if "created" in result:
                task.result = ApplyResult(ApplyStatus.DONE, result["created"])
            elif "stale" in result:
                task.result = ApplyResult(ApplyStatus.STALE)
            elif "refused" in result:
                task.result = ApplyResult(ApplyStatus.REJECTED, f"the schedd refused it: {result['refused']}")

    def _log_globally(self, tasks: list[_Task]) -> None:
        changes = [task.change for task in tasks]
        entries = [
            records.global_entry(c.seen.edited(c.edits), c.events) for c in changes if c.seen and c.events
        ]
        try:
            if entries:
                self._connection.call("log_globally", entries=entries)
        except UnavailableError as error:
            log.warning("cannot write to EVENT_LOG: %s", error)

    def _follow_up(self, task: _Task) -> None:
        change = task.change
        if change.seen:
            self._files.after(change, change.seen)
        if change.kind not in (ChangeKind.GIVE_BACK, ChangeKind.WAIT):
            self._losses.pop(change.job, None)
        if change.submit:
            self._wants_reschedule = True
            if change.submit.sandboxed:
                self._files.upload(change.job, task.result.detail, task.ad, change.submit.shared_proxy)


def _live(tasks: list[_Task]) -> list[_Task]:
    return [task for task in tasks if task.result.status is ApplyStatus.DONE]


def _probe(job: JobId, **marks: str) -> Message:
    """A record that changes nothing, and is stale unless the job has these marks."""
    expected = {name: line_text(value_line(name, value)) for name, value in marks.items()}
    return {"job": job, "user": "", "expect": expected}


def _link_record(task: _Task) -> Message:
    return {
        "job": task.change.job,
        "user": task.edit["user"],
        "set": f'RoutedToJobId = "{task.result.detail}"',
    }
