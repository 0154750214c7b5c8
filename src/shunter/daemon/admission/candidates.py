"""Decide which idle jobs are routed next, and give each of the others a reason for waiting.

Theory of operation
-------------------
HTCondor's router tests every idle job against every route at every poll. This module reaches the same
decisions while looking at a job only when something gives it cause to. Every idle, unclaimed job is a
*candidate*, and goes through three stages:

1. *Examine*: is it eligible, and which routes does it match? It joins the wait queue of its bucket on each.
2. *Admit*: while some bucket has room, the candidate that has waited longest goes to its first route with
   room. On a route with ShareBy, that room goes to the share that has the fewest jobs there instead.
3. *Explain*: a candidate that cannot go has the reason written into its ad, if the ad does not show it yet.

No job is forgotten, because every cause of waiting has something that ends it:

- the job's own attributes: the queue reports each change, and the loop calls `add`;
- the configuration: `configure` examines every candidate again;
- a limit: the job is in a wait queue, and those are served whenever `Limits.revision` moves;
- the clock or chance: a candidate whose examination or transform read either has a timer of one polling
  period;
- a failure: its backoff has a timer;
- a translate hook: the job keeps its place on the route, and `admit` takes it up again when the hook ends;
- anything else, such as a home folder: a candidate that waits for more than room has a timer of five minutes.

A candidate keeps its ticket through all of these, so being examined again never costs it its place. It is
admitted only on an examination made in the same turn, since its ad or the time may have changed since.
"""

import logging
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice

from shunter.classad.ad import Ad
from shunter.daemon.admission.dispatch import NO_ROUTE, Dispatcher, as_submitted
from shunter.daemon.admission.fairness import FairQueue, TimeSlices
from shunter.daemon.admission.limits import Bucket
from shunter.daemon.admission.order import Grants
from shunter.daemon.admission.wait_queues import Ticket, WaitQueues
from shunter.daemon.backoff import LONGEST_BACKOFF, Backoffs, Timers
from shunter.daemon.hooks.pool import MOST_AT_ONCE
from shunter.daemon.hooks.translation import Translation, Translations
from shunter.daemon.job import REMOVED, JobId, is_unmanaged, owner, status
from shunter.daemon.queue import ApplyStatus, Change, ChangeKind, Queue
from shunter.daemon.reasons import NOT_WAITING, WAIT_KEYS, Wait, WaitKind, waiting_change
from shunter.routing.hooks.protocol import HookError, NoOutputError, translated_ad

log = logging.getLogger(__name__)

# Shares are fair only if every candidate has been examined, but costly jobs must not stop routing for long.
_LONGEST_EXAMINATION = 10
_PREPARING = Wait(WaitKind.PREPARING, "the queue is not ready for its copy yet")
_INTERNAL_ERROR = Wait(WaitKind.OTHER, "the router failed on this job; its log has the details")


@dataclass(slots=True)
class Candidate:
    """An idle, unclaimed job that may be routed. `wait` is the latest reason found why it has not been."""

    ticket: Ticket
    owner: str
    wait: Wait | None = None
    # Whether it may fare differently as time passes, with no change to the job.
    is_volatile: bool = False
    # Whether it is known to be none of this router's business, and its ad has been cleared of any reason.
    is_ignored: bool = False
    # Why the last route that it was given did not take it, and until when no other such reason replaces that.
    failure: Wait | None = None
    failure_until: float = 0
    # Its translation, from the planning of its copy until the queue has answered.
    translation: Translation | None = None
    # For each route that has edited it in place, when that route may do so again.
    next_edits: dict[str, float] = field(default_factory=dict)


class Admission:
    """Decides which idle jobs are routed next, and queues the others until their routes have room.

    Call `configure` before anything else.
    """

    def __init__(
        self,
        queue: Queue,
        timers: Timers,
        backoffs: Backoffs,
        translations: Translations,
        cpu_clock: Callable[[], float],
        alone: bool,
    ) -> None:
        """Start with no jobs.

        `alone` means that nothing but this daemon runs the queue's jobs, so ineligible jobs get a wait reason
        too.
        """
        self.candidates: dict[JobId, Candidate] = {}
        self._queue, self._timers, self._backoffs, self._alone = queue, timers, backoffs, alone
        self._translations = translations
        self._numbers = count()
        self._unexamined = FairQueue(cpu_clock)
        # The candidates whose ads may need a new reason, with that reason unless it is a limit.
        self._unexplained: OrderedDict[JobId, Wait | None] = OrderedDict()
        self._slices = TimeSlices(cpu_clock)
        # The ads of the candidates that were examined in this turn.
        self._examined: dict[JobId, Ad] = {}
        self._backlog_began: float | None = None

    def configure(self, dispatcher: Dispatcher, halted: str) -> None:
        """Switch to a new configuration, and examine every waiting job again.

        `halted`, unless it is empty, is the reason why no job may be routed.
        """
        self._dispatcher, self._router, self._limits = dispatcher, dispatcher.router, dispatcher.limits
        self._period = dispatcher.settings.retry_period
        self._halted = halted
        self._has_shares = any(route.share_by for route in self._router.routes)
        self._queues = WaitQueues()
        # The revision of the limits at which the wait queues last had no job that could go.
        self._served_revision: int | None = None
        self._unexplained.clear()
        for candidate in sorted(self.candidates.values(), key=lambda candidate: candidate.ticket):
            candidate.failure = None
            self._unexamined.add(candidate.ticket.job, candidate.owner)

    def add(self, job: JobId, source: Ad, since: float) -> None:
        """Queue an idle, unclaimed job to be matched against the routes.

        `since` is when the job began to wait. It is ignored if the job is a candidate already.
        """
        if job not in self.candidates:
            self.candidates[job] = Candidate(Ticket(since, next(self._numbers), job), owner(source) or "")
        self._unexamined.add(job, self.candidates[job].owner)

    def discard(self, job: JobId) -> None:
        """Forget a job that is no longer idle and unclaimed."""
        if candidate := self.candidates.pop(job, None):
            self._queues.move(candidate.ticket)
            self._unexplained.pop(job, None)

    def queue_lengths(self) -> dict[Bucket, int]:
        """Count the jobs that wait for room, by `Bucket` (route, share and owner)."""
        return self._queues.lengths()

    @property
    def is_busy(self) -> bool:
        """Whether there is work left for the next turn."""
        return (
            bool(self._unexamined or self._unexplained or self._translations.ended)
            or self._served_revision != self._limits.revision
        )

    def admit(self, now: float) -> Iterator[Change]:
        """Match new and changed jobs to routes, and yield up to a batch of routings and in-place edits."""
        self._examined = {}
        translated = list(islice(self._translations.ended, self._queue.batch_size))
        for job in translated:
            if change := self._after_translation(job, now):
                yield change
        for job in self._unexamined.round():
            if job in self.candidates and job not in translated:
                self._examine(job, now)
        if not self._unexamined:
            self._backlog_began = None
        elif self._has_shares:
            self._backlog_began = self._backlog_began or now
            if now < self._backlog_began + _LONGEST_EXAMINATION:
                return
        if self._served_revision == self._limits.revision or len(translated) == self._queue.batch_size:
            return
        self._slices.start_round()
        self._served_revision = self._limits.revision
        grants = Grants(self._queues, self._dispatcher, self._is_paused, partial(self._refresh, now=now))
        for job, bucket in islice(grants, self._queue.batch_size - len(translated)):
            self._served_revision = change = None
            with self._slices.charging(bucket.owner), self._evaluating(job, now):
                change = self._send(job, bucket, now)
            if change:
                yield change

    def explain(self, now: float) -> Iterator[Change]:
        """Yield up to a batch of changes that write into waiting jobs' ads why they are not routed."""
        for job in list(islice(self._unexplained, self._queue.batch_size)):
            buckets = self._queues.buckets(job)
            if wait := self._unexplained.pop(job) or self._dispatcher.why_blocked(buckets):
                source = self._queue.source(job)
                if change := source and self._reason_change(job, source, wait, now):
                    yield change
            elif all(self._dispatcher.why_closed(each) or self._awaits_hooks(each) for each in buckets):
                self._note_hook_running(job, self._translations.oldest(buckets[0].owner), now)
            else:
                # There is room, so its turn or a reason will come soon.
                self._unexplained[job] = None

    def note_unapplied(self, change: Change, why: ApplyStatus | None, now: float) -> None:
        """Undo the bookkeeping for a planned change that the queue did not make, such as its use of a limit.

        `why` is the queue's answer, or None if it gave none.
        """
        if change.submit and (place := self._limits.vacate(change.job)):
            place.throttle.started -= 1
        if not (candidate := self.candidates.get(change.job)):
            return
        candidate.is_ignored = False
        if change.submit and candidate.translation and why in (ApplyStatus.STALE, ApplyStatus.REJECTED):
            self._translations.undo(candidate.translation, change.submit.ad)
        if change.kind is ChangeKind.EDIT:
            candidate.next_edits.clear()
        if why is ApplyStatus.REJECTED:
            self._slices.penalize(candidate.owner)
        elif why is ApplyStatus.DEFERRED and change.kind is not ChangeKind.WAIT:
            # This is usually over at once, and then is not worth a write to the queue.
            if now >= (patience := candidate.ticket.since + self._period):
                self._set_aside(change.job, _PREPARING, now)
            else:
                self._timers.set(change.job, patience)

    @contextmanager
    def _evaluating(self, job: JobId, now: float) -> Iterator[None]:
        """Guard the evaluation of one job: set a timer if it reads the clock, and survive if it crashes."""
        readings = self._router.context.unrepeatable
        try:
            yield
        except Exception:
            log.exception("job %s: internal error", job)
            self._set_aside(job, _INTERNAL_ERROR, now)
        if readings != self._router.context.unrepeatable:
            self._retry_soon(job, now)

    def _retry_soon(self, job: JobId, now: float) -> None:
        self.candidates[job].is_volatile = True
        self._timers.set(job, now + self._period)

    def _examine(self, job: JobId, now: float) -> None:
        if (source := self._queue.source(job)) is None:
            self.discard(job)
            return
        candidate, self._examined[job] = self.candidates[job], source
        candidate.is_volatile = False
        with self._evaluating(job, now):
            if translation := self._translations.by_job.get(job):
                self._note_hook_running(job, translation, now)
            elif wait := self._why_unroutable(job, source, now):
                self._set_aside(job, wait, now)
            elif buckets := self._dispatcher.buckets(source):
                self._queues.move(candidate.ticket, buckets)
                self._unexplained[job] = self._served_revision = None
            else:
                self._set_aside(job, NO_ROUTE, now)

    def _set_aside(self, job: JobId, wait: Wait, now: float, buckets: tuple[Bucket, ...] = ()) -> None:
        """Make the job wait for something other than room. It stays in the queues of these buckets only."""
        self._queues.move(self.candidates[job].ticket, buckets)
        self._unexplained[job] = wait
        self._timers.set(job, now + LONGEST_BACKOFF)

    def _note_hook_running(self, job: JobId, translation: Translation, now: float) -> None:
        """Give a reason to a job that waits for this translation, once that has become slow."""
        if now < (patience := translation.began + self._period):
            self._timers.set(job, patience)
        else:
            whose = "it" if job == translation.job else "its owner's earlier jobs"
            self._unexplained[job] = Wait(
                WaitKind.HOOK_RUNNING, f"hook {translation.hook.name} is still running for {whose}"
            )

    def _why_unroutable(self, job: JobId, source: Ad, now: float) -> Wait | None:
        """What keeps the job from every route, whatever their conditions and limits."""
        if self._halted and is_unmanaged(source, self._router.name):
            return Wait(WaitKind.HALTED, self._halted)
        if reason := self._halted or self._router.why_ineligible(source):
            return Wait(WaitKind.INELIGIBLE, reason)
        if backoff := self._backoffs.in_force(job, ChangeKind.ROUTE, now):
            return backoff.cause
        for copy_id, copy in self._queue.copies(job).items():
            # A removed copy may still be running in the batch system.
            deadline = (copy.integer("EnteredCurrentStatus") or 0) + self._dispatcher.settings.longest_lag
            if status(copy) == REMOVED and now < deadline and owner(copy) == owner(source):
                self._timers.set(job, deadline)
                return Wait(WaitKind.COPY_LEAVING, f"its earlier copy {copy_id} is still being removed")
        return self._dispatcher.why_too_large(source)

    def _refresh(self, job: JobId, now: float) -> bool:
        if is_outdated := job not in self._examined:
            self._examine(job, now)
        return is_outdated

    def _is_paused(self, bucket: Bucket) -> bool:
        # Where there are shares, processor time must not decide who gets the room.
        has_shares = self._dispatcher.routes[bucket.route].share_by
        return (self._slices.is_used_up(bucket.owner) and not has_shares) or self._awaits_hooks(bucket)

    def _awaits_hooks(self, bucket: Bucket) -> bool:
        """Whether the owner's translations must end first. Hooks that hang must leave room for others."""
        running = self._translations.count(bucket.owner)
        return running > 0 and running >= min(MOST_AT_ONCE, self._dispatcher.free_places(bucket.route))

    def _send(self, job: JobId, bucket: Bucket, now: float) -> Change | None:
        """Give the job this bucket's room: plan its change, or start its translate hook."""
        candidate, source = self.candidates[job], self._examined[job]
        route = self._dispatcher.routes[bucket.route]
        # A route that is full now may take the job later, if this one does not.
        full = tuple(filter(self._dispatcher.why_closed, self._queues.buckets(job)))
        self._queues.move(candidate.ticket)
        self._unexplained.pop(job, None)
        if (hooks := self._router.hooks.of(source)).translate:
            self._limits.place(job, bucket.route, bucket.owner, False, bucket.share)
            self._translations.start(job, as_submitted(source), route, hooks, now)
            self._timers.set(job, now + self._period)
            return None
        plan = self._plan(job, source, bucket, None, now)
        if isinstance(plan, Change):
            return plan
        # Writing a reason brings the job back here, where round robin or chance could give another for ever.
        if candidate.failure is None or (now >= candidate.failure_until and candidate.failure != plan):
            candidate.failure, candidate.failure_until = plan, now + self._period
            self._count_failure(source, bucket, plan)
        elif candidate.failure != plan:
            self._timers.set(job, candidate.failure_until)
        self._set_aside(job, candidate.failure, now, full)
        return None

    def _plan(
        self, job: JobId, source: Ad, bucket: Bucket, translated: Ad | None, now: float
    ) -> Change | Wait:
        candidate, route = self.candidates[job], self._dispatcher.routes[bucket.route]
        plan = self._dispatcher.send(job, source, route, int(now), translated)
        if isinstance(plan, Wait):
            return plan
        if plan.submit:
            self._limits.place(job, bucket.route, bucket.owner, False, bucket.share).throttle.started += 1
            return plan
        # A job can still match after the edit, which HTCondor then makes once in each polling period.
        if plan.edits and now >= candidate.next_edits.get(bucket.route, now):
            candidate.next_edits[bucket.route] = now + self._period
            return plan
        if plan.edits:
            candidate.is_volatile = True
            self._timers.set(job, candidate.next_edits[bucket.route])
        return Wait(WaitKind.EDITED_IN_PLACE, f"route {route.name} has edited it in place, and still matches")

    def _count_failure(self, source: Ad, bucket: Bucket, wait: Wait) -> None:
        """Count once, and not at each attempt: one bad job must not throttle its owner's others."""
        if wait.kind is not WaitKind.EDITED_IN_PLACE and Wait.of(source) != wait.shown():
            self._limits.throttle(bucket.route, bucket.owner).failed += 1

    def _after_translation(self, job: JobId, now: float) -> Change | None:
        """Plan the job's change from what its hook printed. If there is none, back off."""
        translation, run = self._translations.take(job)
        candidate, current = self.candidates.get(job), self._queue.source(job)
        place = self._limits.vacate(job) if candidate else None
        plan: Change | Wait | None = None
        self._served_revision = translated = None
        self._unexplained.pop(job, None)
        try:
            translated = translated_ad(translation.hook, run, translation.source)
        except HookError as error:
            plan = Wait(WaitKind.HOOK_FAILED, error.message)
            if isinstance(error, NoOutputError):
                # This is no failure, so the delay does not grow and nothing is counted.
                self._backoffs.by_job.pop(job, None)
                place = None
        if candidate and current:
            # As in HTCondor, the job is routed as it was when the hook began.
            source = translation.source | current.only(WAIT_KEYS)
            bucket = Bucket(translation.route, place.share if place else "", candidate.owner)
            if translated and place and translation.route in self._dispatcher.routes:
                with self._evaluating(job, now):
                    plan = self._plan(job, source, bucket, translated, now)
            if isinstance(plan, Wait):
                self._backoffs.start(job, ChangeKind.ROUTE, plan, self._period, now)
                self._set_aside(job, plan, now)
                if place:
                    self._count_failure(source, bucket, plan)
            elif plan is None:
                self._timers.set(job, now + self._period)
            candidate.translation = translation
        if translated and not (isinstance(plan, Change) and plan.submit):
            self._translations.undo(translation, translated)
        return plan if isinstance(plan, Change) else None

    def _reason_change(self, job: JobId, source: Ad, wait: Wait, now: float) -> Change | None:
        candidate = self.candidates[job]
        candidate.wait, shown, was_ignored = wait, Wait.of(source), candidate.is_ignored
        if self._backoffs.in_force(job, ChangeKind.WAIT, now):
            return None
        candidate.is_ignored = wait.kind is WaitKind.INELIGIBLE and not self._alone
        if candidate.is_ignored:
            # An old reason would mislead. Clear it only once: another router may be the one that writes it.
            is_outdated = shown and not was_ignored
            return Change(ChangeKind.WAIT, job, "", source, NOT_WAITING) if is_outdated else None
        return None if shown == wait.shown() else waiting_change(job, source, wait)
