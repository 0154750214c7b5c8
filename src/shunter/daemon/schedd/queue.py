"""The queue interface on a real schedd, or on two.

Jobs are read by following the schedds' queue logs (`view`), which costs the schedds nothing. Changes are
turned into plans (`plans`) and written by the client process (`writer`, which explains crash safety). Work on
users' files goes to workers (`files`).

The daemon must never decide from a log that lacks one of the router's own commits, or it would make that
change again. So a schedd is *unsettled* at the start and after any write whose answer was lost, and no job is
reported until the client has waited for the schedd to finish with everything that was sent to it.
"""

import logging
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from shunter.classad.ad import Ad, line_text, value_line
from shunter.daemon.accounts import condor_account
from shunter.daemon.job import JobId
from shunter.daemon.queue import ApplyResult, ApplyStatus, Change, ChangeKind, UnavailableError
from shunter.daemon.schedd import plans
from shunter.daemon.schedd.connection import Connection, address_of
from shunter.daemon.schedd.files import Files, PendingError
from shunter.daemon.schedd.installation import find_library
from shunter.daemon.schedd.lock import take_lock
from shunter.daemon.schedd.records import global_entry
from shunter.daemon.schedd.site import Location, Site
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.schedd.tokens import Tokens
from shunter.daemon.schedd.view import View
from shunter.daemon.workers.child import Message
from shunter.diagnostics import ShunterError
from shunter.routing.router import Router

log = logging.getLogger(__name__)

_DONE = ApplyResult(ApplyStatus.DONE)
_RESCHEDULE_PERIOD = 1
# A schedd serves nobody else while it is written to. This many new jobs take it about 50 ms.
_CHUNK_SIZE = 40
# A job that was in this many lost transactions in a row is suspected of the loss, and sent alone.
_SUSPICIOUS_LOSSES = 3


@dataclass(slots=True)
class _Task:
    """A change, its plan, the ad of the copy that it makes, and its result so far."""

    change: Change
    plan: Message | None = None
    new_copy: Ad | None = None
    result: ApplyResult = _DONE


class ScheddQueue:
    """The job queue of a CE: its own schedd, and the batch pool's if the copies go there."""

    batch_size = 500

    def __init__(self, router: Router, snapshot: Snapshot) -> None:
        config, condor = router.config, condor_account(router.config)
        self._site = Site.read(config)
        self._snapshot = snapshot
        self._tokens = Tokens(config, self._snapshot)
        library, self._lock = find_library(), take_lock(self._site.lock, condor)
        self._connection = Connection(self._snapshot, condor, library, self._lock)
        self._view = View(self._site, router.name)
        self._files = Files(self._connection.start_worker, self._view.account, self._site.target, condor)
        self._planner = plans.Planner(self._site, router.name, self._view)
        self._own_copies = f"RoutedBy == {line_text(value_line('RoutedBy', router.name))}"
        self._unsettled = {self._site.source, self._site.target}
        self.destination_outage: UnavailableError | None = None
        self._wants_reschedule = False
        self._has_event_log = bool(config.get("EVENT_LOG"))
        self._next_reschedule = 0.0
        self._losses: dict[JobId, int] = {}

    def changes(self) -> Iterable[JobId]:
        """The source jobs to look at again: those that the logs show changed, or whose file work is done."""
        self._tokens.maintain()
        self._settle(self._site.source)
        if self._site.target != self._site.source:
            self.destination_outage = self._reach_target()
        self._reschedule()
        changed = self._view.changes(target=not self.destination_outage)
        for job in changed:
            if job not in self._view.source_log:
                self._files.forget(job)
                self._losses.pop(job, None)
        return [*changed, *self._files.advance()]

    def call(self, operation: str, **arguments: object) -> Message:
        """Run a client operation that needs no schedd, such as a keep-alive, and return its reply."""
        return self._connection.call(operation, None, **arguments)

    def source(self, job: JobId) -> Ad | None:
        """Return a job's ad from the source schedd, or None if there is no such job."""
        return self._view.source(job)

    def copies(self, job: JobId) -> Mapping[JobId, Ad]:
        """The copies that this router made from a job."""
        return self._view.copies(job)

    def account(self, source: Ad) -> str:
        """The Unix account of the job's user."""
        return self._view.account(source)

    def reconfigure(self, router: Router) -> None:
        """Take up a reloaded configuration, or raise ShunterError if that needs a restart."""
        if Site.read(router.config) != self._site:
            raise ShunterError(
                "the schedds, `UID_DOMAIN` or the lock file have changed, which takes a restart"
            )
        tokens = Tokens(router.config, self._snapshot)
        self._tokens.delete_unlisted(tokens)
        self._tokens = tokens
        self._has_event_log = bool(router.config.get("EVENT_LOG"))
        # The next client reads the new security settings.
        self._connection.close()

    def close(self) -> None:
        """Stop the child processes. Jobs in flight stay as they are."""
        self._files.close()
        self._connection.close()
        self._view.close()
        os.close(self._lock)

    def apply(self, changes: Iterable[Change]) -> list[ApplyResult]:
        """Write the changes to the schedds, and return a result for each, in order.

        They go to the client process in chunks, so that one is planned while the one before is written.
        """
        tasks: list[_Task] = []
        in_flight: deque[list[_Task]] = deque()
        try:
            for chunk in self._chunks(changes, tasks):
                in_flight.append(chunk)
                self._send(chunk)
                if len(in_flight) > 1:
                    self._receive(in_flight)
            while in_flight:
                self._receive(in_flight)
        finally:
            if in_flight:
                self._connection.close()
                self._unsettled = {self._site.source, self._site.target}
        done = [task.change for task in tasks if task.result.status is ApplyStatus.DONE]
        if self._has_event_log:
            self._log_globally(done)
        return [task.result for task in tasks]

    def _chunks(self, changes: Iterable[Change], tasks: list[_Task]) -> Iterator[list[_Task]]:
        """Group the changes that have something to write. Each change's task is added to `tasks`."""
        chunk: list[_Task] = []
        for change in changes:
            tasks.append(task := self._prepare(change))
            if not task.plan:
                continue
            if self._losses.get(change.job) == _SUSPICIOUS_LOSSES:
                yield [task]
                continue
            chunk.append(task)
            if len(chunk) == _CHUNK_SIZE:
                yield chunk
                chunk = []
        if chunk:
            yield chunk

    def _prepare(self, change: Change) -> _Task:
        task, source, submission = _Task(change), change.seen, change.submit
        if self._losses.get(change.job, 0) > _SUSPICIOUS_LOSSES:
            self._losses[change.job] = _SUSPICIOUS_LOSSES
            task.result = ApplyResult(ApplyStatus.REJECTED, "the schedd drops the connection over this job")
            return task
        try:
            if source is not None:
                if change.kind in (ChangeKind.ROUTE, ChangeKind.EDIT):
                    plans.require_readable(source)
                copy = self._view.target_log.ad(change.copy) if change.copy else None
                self._files.before(change, source, copy)
                if submission:
                    tokens = self._tokens.paths(submission.tokens)
                    task.new_copy = self._files.prepare(change.job, source, submission, tokens)
            task.plan = self._planner.plan(change, task.new_copy)
        except PendingError:
            task.result = ApplyResult(ApplyStatus.DEFERRED)
        except ShunterError as error:
            task.result = ApplyResult(ApplyStatus.REJECTED, error.message)
        if change.kind is ChangeKind.WITHDRAW and not task.plan:
            # A user's log that hangs must not keep a held or removed job running.
            task.plan = plans.removal(change)
        return task

    def _send(self, chunk: list[_Task]) -> None:
        source, target = address_of(self._site.source), address_of(self._site.target)
        self._connection.send("apply", source=source, target=target, plans=[task.plan for task in chunk])

    def _receive(self, in_flight: deque[list[_Task]]) -> None:
        """Take the results of the oldest chunk, and read what it has added to the logs."""
        try:
            results = self._connection.receive()["results"]
        except UnavailableError:
            for task in in_flight[0]:
                self._losses[task.change.job] = self._losses.get(task.change.job, 0) + 1
            raise
        for task, result in zip(in_flight.popleft(), results, strict=True):
            if "rejected" in result:
                task.result = ApplyResult(ApplyStatus.REJECTED, result["rejected"])
            elif "stale" in result:
                task.result = ApplyResult(ApplyStatus.STALE)
            elif task.result.status is ApplyStatus.DONE:
                task.result = ApplyResult(ApplyStatus.DONE, result.get("created", ""))
                self._follow_up(task)
        self._view.catch_up(target=not self.destination_outage)

    def _follow_up(self, task: _Task) -> None:
        change = task.change
        if change.kind not in (ChangeKind.GIVE_BACK, ChangeKind.WAIT):
            self._losses.pop(change.job, None)
        if change.seen is None:
            return
        self._files.after(change, change.seen)
        if change.submit and task.new_copy:
            self._wants_reschedule = True
            if change.submit.sandboxed:
                copy, proxy = task.result.detail, change.submit.shared_proxy
                self._files.upload(change.job, change.seen, copy, task.new_copy, proxy)

    def _settle(self, schedd: Location) -> None:
        if schedd in self._unsettled:
            self._connection.call("settle", schedd, copies=self._own_copies)
            self._unsettled.remove(schedd)

    def _reach_target(self) -> UnavailableError | None:
        """Settle the target schedd and read its log. Returns the error if that fails."""
        try:
            self._settle(self._site.target)
            self._view.catch_up()
        except UnavailableError as error:
            return error
        return None

    def _reschedule(self) -> None:
        if self._wants_reschedule and (now := time.monotonic()) >= self._next_reschedule:
            self._wants_reschedule, self._next_reschedule = False, now + _RESCHEDULE_PERIOD
            # The schedd finds new jobs by itself in the end.
            with suppress(UnavailableError):
                self._connection.call("reschedule", self._site.target)

    def _log_globally(self, changes: list[Change]) -> None:
        entries = [global_entry(c.seen.edited(c.edits), c.events) for c in changes if c.seen and c.events]
        try:
            if entries:
                self._connection.call("log_globally", entries=entries)
        except UnavailableError as error:
            log.warning("cannot write to EVENT_LOG: %s", error)
