"""The daemon's loop: follow the jobs that changed, route those that can go, and apply periodic policy.

Theory of operation
-------------------
All lasting state is in the queue. What the daemon keeps in memory is an index of that state, which it builds
again at each start, along with timers, backoffs and throttles, whose loss only makes a retry come sooner.

The loop is level-triggered. The queue says only *which* jobs have changed. For each, the daemon reads the
source job and its copies as they are now, and plans the one change that they call for. Applying the change
makes the queue list the job again, and so the job moves on step by step until it calls for nothing.
A crash, an outage or a stale change therefore needs no undoing: the next look starts from whatever is there.

One turn has three phases, each of bounded length, so that a burst in one does not starve the others:

1. *Reconcile* the jobs that changed or whose timer is due. `lifecycle` decides about a claimed job, which is
   also counted against its route's limits here. The change may first have to pass `hooks.gate`. An idle,
   unclaimed job is handed to `admission`.
2. *Admit* waiting jobs to routes, and write a reason into the others. This waits until phase 1 has no
   backlog, so that no job is let in before every job in flight has been counted.
3. *Sweep* a part of the claimed jobs with the periodic hold and remove policy.

The invariant is that a job which calls for a change is always on its way back to phase 1: the change was
applied or deferred, and the queue will list the job; or it was stale or rejected, and the job has a timer;
or the queue was out of reach, and the job is in `_changed`.
"""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from shunter.classad.ad import Ad, Edits
from shunter.daemon import lifecycle
from shunter.daemon.admission.candidates import Admission
from shunter.daemon.admission.dispatch import Dispatcher
from shunter.daemon.admission.limits import Limits
from shunter.daemon.admission.outage import OutageReasons
from shunter.daemon.backoff import LONGEST_BACKOFF, Backoffs, Timers
from shunter.daemon.hooks.gate import HookGate
from shunter.daemon.hooks.pool import HookPool
from shunter.daemon.hooks.translation import Translations
from shunter.daemon.job import (
    ACTIVE,
    COMPLETED,
    HELD,
    IDLE,
    SPOOLING_INPUT,
    JobId,
    is_claimed,
    owner,
    status,
)
from shunter.daemon.monitoring.statistics import Counters, Statistics
from shunter.daemon.policy import Policy, PolicySweep
from shunter.daemon.queue import ApplyResult, ApplyStatus, Change, ChangeKind, Queue, UnavailableError
from shunter.daemon.reasons import Wait, WaitKind
from shunter.daemon.settings import Settings
from shunter.diagnostics import ShunterError
from shunter.routing.hooks.settings import NO_HOOKS
from shunter.routing.router import Router

log = logging.getLogger(__name__)

_JOBS_A_TURN = 500
_STALE_DELAY = 0.5
_NO_ROUTES = "JOB_ROUTER_ROUTE_NAMES lists no route, so routing is stopped"
# The engine's memos rest on home folders and included files, which can change.
_MEMO_SECONDS = 60
# The changes that give a job back after a failure of its route, and what the job then waits for.
_FAILURES = {
    ChangeKind.GIVE_BACK: Wait(WaitKind.COPY_REMOVED, "its copy was removed"),
    ChangeKind.RESPOOL: Wait(WaitKind.INPUT_FAILED, "its input files could not be sent"),
}


class Daemon:
    """Routes the jobs of one queue, one `turn` at a time."""

    def __init__(
        self,
        router: Router,
        queue: Queue,
        clock: Callable[[], float] = time.time,
        *,
        halted: str = "",
        alone: bool = False,
        cpu_clock: Callable[[], float] = time.thread_time,
        hook_pool: HookPool | None = None,
    ) -> None:
        """Set the daemon up to route the jobs of `queue` with `router`.

        `halted`, unless it is empty, says why the configuration is unusable. Routed jobs are then still
        looked after, and new ones wait with that reason. `alone` means that nothing else runs the queue's
        jobs, so ineligible jobs get a wait reason too.
        """
        self.queue = queue
        self.clock = clock
        self.limits = Limits(clock())
        self._counters = Counters()
        self._changed: OrderedDict[JobId, None] = OrderedDict()
        self._timers = Timers()
        self._backoffs = Backoffs(self._timers)
        self._hook_pool = HookPool() if hook_pool is None else hook_pool
        self._translations = Translations(self._hook_pool, queue.account)
        self._gate = HookGate(self._hook_pool, queue.account, self._timers.set)
        self._admission = Admission(queue, self._timers, self._backoffs, self._translations, cpu_clock, alone)
        self._sweep = PolicySweep(queue, self.limits, cpu_clock)
        # The edits just mirrored into each job, and the next delay for each job whose change was stale.
        self._mirrored: dict[JobId, Edits] = {}
        self._stale_delays: dict[JobId, float] = {}
        self._is_starting = True
        self._next_forgetting = 0.0
        self._adopt(router, Settings.read(router.config, router.name), halted)

    def reconfigure(self, router: Router, halted: str = "") -> None:
        """Switch to a new configuration. If it is unusable, raise a ShunterError and change nothing."""
        settings = Settings.read(router.config, router.name)
        if settings.name != self.settings.name:
            raise ShunterError("`JOB_ROUTER_NAME` has changed, which would abandon the jobs in flight")
        self.queue.reconfigure(router)
        self._adopt(router, settings, halted)
        # What failed may work now, and a job in flight may belong to another share.
        shared = {name for name, route in self._dispatcher.routes.items() if route.share_by}
        recounted = (job for job, place in self.limits.placed.items() if place.share or place.route in shared)
        self._changed.update(dict.fromkeys(chain(self._backoffs.by_job, recounted)))
        self._backoffs.by_job.clear()

    def _adopt(self, router: Router, settings: Settings, halted: str) -> None:
        self.router, self.settings, self._halted = router, settings, halted
        self._policy = Policy(router.config, router.context)
        self._dispatcher = Dispatcher(router, settings, self.limits)
        stopped = halted or ("" if router.routes else _NO_ROUTES)
        self._admission.configure(self._dispatcher, stopped)
        self._outage = OutageReasons(self.queue, self._dispatcher, stopped)

    def close(self) -> None:
        """Stop the hooks that are running. Jobs stay as they are."""
        self._hook_pool.close()

    def statistics(self) -> Statistics:
        """Count the jobs, as of the last turn."""
        return self._counters.statistics(self.router.routes, self.limits, self._admission)

    @property
    def is_running_hooks(self) -> bool:
        """Whether any hook is running, or waiting to."""
        return bool(self._hook_pool)

    @property
    def is_empty(self) -> bool:
        """Whether no work is left: no job is on a route, and no waiting job could be routed as time passes.

        Jobs may still wait that only a change to them or to the configuration would let through.
        """
        if self.limits.placed or self._changed or self._backoffs.by_job or self._admission.is_busy:
            return False
        return not any(candidate.is_volatile for candidate in self._admission.candidates.values())

    def turn(self) -> bool:
        """Do a bounded amount of work, and say whether there may be more to do at once.

        Raises UnavailableError if the queue is out of reach. The next turn carries on from there.
        """
        self._hook_pool.advance()
        changed = dict.fromkeys(self.queue.changes())
        self._changed.update(changed)
        now = self.clock()
        if outage := self.queue.destination_outage:
            every = chain(self._changed, self._admission.candidates)
            self._apply_all(self._outage.plan(changed, every, outage.message, now), now)
            raise outage
        self._outage.end()
        self._changed.update(dict.fromkeys(self._timers.due(now)))
        jobs = [self._changed.popitem(last=False)[0] for _ in range(min(len(self._changed), _JOBS_A_TURN))]
        has_backlog = bool(self._changed)
        is_busy = self._apply_all(self._plan(jobs, self._reconcile, now), now)
        if has_backlog:
            return True
        self._is_starting = False
        if now >= self._next_forgetting:
            self.router.forget()
            self._next_forgetting = now + _MEMO_SECONDS
        self.limits.adjust_throttles(self.router.routes, now)
        is_busy |= self._apply_batch(self._admission.admit(now), now)
        is_busy |= self._apply_all(self._admission.explain(now), now)
        is_busy |= self._apply_all(self._plan(self._sweep.due(self.settings, now), self._judge, now), now)
        # Start the hooks that this turn asked for, before the service pauses.
        self._hook_pool.advance()
        return is_busy or self._admission.is_busy

    def _plan(
        self, jobs: Iterable[JobId], decide: Callable[[JobId, float], Change | None], now: float
    ) -> Iterator[Change]:
        for job in jobs:
            try:
                change = decide(job, now)
            except Exception:
                # Whatever one job provokes, the others must go on.
                log.exception("job %s: internal error", job)
                self._timers.set(job, now + LONGEST_BACKOFF)
            else:
                if change:
                    yield change

    def _reconcile(self, job: JobId, now: float) -> Change | None:
        """Bring the indexes up to date with one job, and plan its next change other than routing it."""
        source, copies = self.queue.source(job), self.queue.copies(job)
        pair = lifecycle.pair_up(job, source, copies, self.settings.name)
        self._count(job, source, pair)
        hooks = self.router.hooks.of(pair.source) if pair else NO_HOOKS
        if pair and hooks.attrs_to_copy:
            pair = pair._replace(attrs_to_copy=hooks.attrs_to_copy)
        if has_stuck_stray := self._backoffs.in_force(job, ChangeKind.DISCARD, now) is not None:
            copies = lifecycle.without_harmless_strays(source, pair, copies)
        change = lifecycle.decide(job, pair, copies, self.settings, int(now))
        last = self._mirrored.pop(job, {})
        if change and change.kind is ChangeKind.MIRROR and change.edits.items() <= last.items():
            # A schedd rounds some values, so that writing them again would never end.
            self._mirrored[job], change = last, None
        if self._halted and change and (source is None or change.kind is ChangeKind.GIVE_BACK):
            # With a broken configuration, the source or copy that seems missing may be in a queue not being
            # read.
            self._timers.set(job, now + self.settings.retry_period)
            return None
        if pair:
            change = self._gate.review(pair, hooks, change, self.settings, now)
        else:
            self._gate.forget(job)
        if pair is None and source is not None and status(source) == IDLE and change is None:
            entered = source.integer("EnteredCurrentStatus") if self._is_starting else None
            self._admission.add(job, source, min(entered or now, now))
            return None
        self._admission.discard(job)
        if change is None:
            self._stale_delays.pop(job, None)
            if not has_stuck_stray:
                self._backoffs.by_job.pop(job, None)
            return None
        return None if self._backoffs.in_force(job, change.kind, now) else change

    def _count(self, job: JobId, source: Ad | None, pair: lifecycle.Pair | None) -> None:
        self._counters.held.discard(job)
        if source and status(source) == HELD and source.integer("HoldReasonCode") != SPOOLING_INPUT:
            self._counters.held.add(job)
        if pair is None:
            if not (job in self._translations.by_job and source and status(source) == IDLE):
                self.limits.vacate(job)
        elif pair.copy_id:
            # A copy that has lost its RouteName still counts for the router, and for policy.
            route = self._dispatcher.routes.get(pair.route.lower())
            share = route.share_of(pair.source, self.router.context) if route else ""
            self.limits.place(job, pair.route, owner(pair.source), status(pair.copy) in ACTIVE, share)

    def _judge(self, job: JobId, now: float) -> Change | None:
        source = self.queue.source(job)
        if source is None or not is_claimed(source, self.settings.name):
            return None
        verdict = self._policy.verdict(job, source, int(now))
        pair = verdict and lifecycle.pair_up(job, source, self.queue.copies(job), self.settings.name)
        # A job that has ended, and only waits for its hooks or its output, is past periodic policy.
        return None if pair and status(pair.copy) == COMPLETED else verdict

    def _apply_all(self, planned: Iterable[Change], now: float) -> bool:
        """Plan all the changes, then apply them in batches. Say whether there were any."""
        changes, size = list(planned), self.queue.batch_size
        for start in range(0, len(changes), size):
            try:
                self._apply_batch(iter(changes[start : start + size]), now)
            except UnavailableError:
                self._retry_after_outage(changes[start:], now)
                raise
        return bool(changes)

    def _apply_batch(self, planned: Iterator[Change], now: float) -> bool:
        """Let the queue draw the changes as it is ready for them, so that planning overlaps with writing."""
        if (first := next(planned, None)) is None:
            return False
        drawn = [first]

        def draw() -> Iterator[Change]:
            yield first
            for change in planned:
                drawn.append(change)
                yield change

        try:
            results = self.queue.apply(draw())
        except UnavailableError:
            self._retry_after_outage(drawn, now)
            raise
        for change, result in zip(drawn, results, strict=True):
            if result.status is ApplyStatus.DONE:
                self._note_done(change, result.detail, now)
            else:
                self._note_not_done(change, result, now)
        return True

    def _retry_after_outage(self, changes: list[Change], now: float) -> None:
        for change in changes:
            self._changed[change.job] = None
            # If it leaves a bare claim, that is the outage's doing, and no failure of the route.
            self._admission.note_unapplied(change, None, now)

    def _note_done(self, change: Change, detail: str, now: float) -> None:
        job, kind = change.job, change.kind
        self._counters.changes[kind] += 1
        self._gate.note_answered(change, is_done=True)
        self._stale_delays.pop(job, None)
        if change.note:
            log.info("job %s: %s%s", job, change.note, detail and f" to {detail}")
        if log.isEnabledFor(logging.DEBUG):
            _log_details(change)
        if kind is ChangeKind.MIRROR:
            self._mirrored[job] = change.edits
        elif kind is ChangeKind.ROUTE:
            self._counters.add_delay(self.clock() - self._admission.candidates[job].ticket.since)
        elif kind is ChangeKind.FINISH and change.seen and (place := self.limits.vacate(job)):
            route = self._dispatcher.routes.get(place.route)
            test = route.failure_test if route else None
            if route and test and test.holds(change.seen.edited(change.edits), self.router.context):
                log.info("job %s: counts as a failure of route %s: JobFailureTest is true", job, route.name)
                place.throttle.failed += 1
            else:
                place.throttle.succeeded += 1
        elif kind in (*_FAILURES, ChangeKind.REROUTE) and (place := self.limits.vacate(job)):
            place.throttle.failed += 1
            cause = _FAILURES.get(kind) or Wait(WaitKind.HOOK_FAILED, change.note)
            self._backoffs.start(job, ChangeKind.ROUTE, cause, self.settings.retry_period, now)

    def _note_not_done(self, change: Change, result: ApplyResult, now: float) -> None:
        job = change.job
        self._admission.note_unapplied(change, result.status, now)
        if result.status is ApplyStatus.STALE:
            # The change that made it stale is usually seen at once, but a queue and its log can disagree.
            delay = self._stale_delays.get(job, _STALE_DELAY)
            self._stale_delays[job] = min(2 * delay, LONGEST_BACKOFF)
            self._timers.set(job, now + delay)
        elif result.status is ApplyStatus.REJECTED:
            self._counters.rejections += 1
            self._gate.note_answered(change, is_done=False)
            log.error("job %s: %s failed: %s", job, change.kind, result.detail)
            kind = ChangeKind.ROUTE if change.kind is ChangeKind.EDIT else change.kind
            if change.submit and not self._backoffs.last(job, kind):
                self.limits.throttle(change.submit.route, owner(change.submit.ad)).failed += 1
            attempt = f"route {change.submit.route}" if change.submit else change.kind
            cause = Wait(WaitKind.REFUSED, f"{attempt} failed: {result.detail}")
            # A hook's output that is refused is dropped, and must not hold up what follows.
            if kind is not ChangeKind.HOOK:
                self._backoffs.start(job, kind, cause, self.settings.retry_period, now)
            self._changed[job] = None


def _log_details(change: Change) -> None:
    """Log the names of the attributes that a change touches. Values can be secret, and the log is public."""
    log.debug("job %s: %s: edited %s", change.job, change.kind, " ".join(change.edits) or "nothing")
    if change.submit and change.seen:
        differing = sorted(change.seen.edits_to(change.submit.ad))
        log.debug("job %s: its copy differs in %s", change.job, " ".join(differing))
