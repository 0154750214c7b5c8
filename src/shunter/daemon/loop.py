"""One turn of the daemon: look at the jobs that changed, route those that can go, apply policy."""

import logging
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from shunter.classad.ad import Ad, Edits, assignments
from shunter.daemon import lifecycle
from shunter.daemon.dispatch import Dispatcher, Wait
from shunter.daemon.fairness import FairScheduler
from shunter.daemon.job import ACTIVE, IDLE, REMOVED, WAIT_REASON, JobId, id_order, is_claimed, owner, status
from shunter.daemon.limits import Limits
from shunter.daemon.log import one_line
from shunter.daemon.policy import Policy
from shunter.daemon.queue import ApplyResult, ApplyStatus, Change, ChangeKind, Queue, UnavailableError
from shunter.daemon.settings import Settings
from shunter.daemon.waiting import LONGEST_BACKOFF, ROUTER_LINE, Backoffs, Line, Timers, WaitQueues
from shunter.diagnostics import ShunterError
from shunter.routing.route import Route
from shunter.routing.router import Router

log = logging.getLogger(__name__)

_JOBS_A_TURN = 500
_LEAST_SWEPT = 100
_STALE_DELAY = 0.5
_MEMORY_SECONDS = 60
_LONGEST_REASON = 400


class Daemon:
    """Remembers nothing that it could not work out again from the queue, except throttles and back-offs."""

    def __init__(
        self, router: Router, queue: Queue, clock: Callable[[], float] = time.time, *, alone: bool = False
    ) -> None:
        """`alone`: nothing else runs the queue's jobs, so those not meant for the router are told so."""
        self.queue = queue
        self._alone = alone
        self.clock = clock
        self.limits = Limits(clock())
        self.steps: Counter[ChangeKind] = Counter()
        self.rejections = 0
        self.waiting: set[JobId] = set()
        self._changed: OrderedDict[JobId, None] = OrderedDict()
        self._arrivals: OrderedDict[JobId, None] = OrderedDict()
        self._lines = WaitQueues()
        self._timers = Timers()
        self._backoffs = Backoffs(self._timers)
        self._mirrored: dict[JobId, Edits] = {}
        self._stale_delays: dict[JobId, float] = {}
        self._admitting, self._judging = FairScheduler(self._owner_of), FairScheduler(self._owner_of)
        self._unswept: list[JobId] = []
        self._next_sweep = self._sweep_began = self._next_forgetting = 0.0
        self._adopt(router, Settings.read(router.config, router.name), Policy(router.config, router.context))

    def reconfigure(self, router: Router) -> None:
        """Raises a ShunterError, and changes nothing, if the new configuration will not do."""
        settings, policy = Settings.read(router.config, router.name), Policy(router.config, router.context)
        if settings.name != self.settings.name:
            raise ShunterError("`JOB_ROUTER_NAME` has changed, which would abandon the jobs in flight")
        self.queue.reconfigure(router)
        self._adopt(router, settings, policy)
        self._changed.update(dict.fromkeys(sorted(self.waiting.union(self._backoffs.by_job), key=id_order)))
        self._backoffs.by_job.clear()

    def _adopt(self, router: Router, settings: Settings, policy: Policy) -> None:
        self.router, self.settings, self._policy = router, settings, policy
        self._dispatcher = Dispatcher(router, settings, self.limits)

    @property
    def is_empty(self) -> bool:
        """Whether no job is on a route or on its way to one. Jobs that no route will take do not count."""
        pending = self._changed or self._arrivals or self._admitting or self._backoffs.by_job
        return not (self.limits.placed or pending)

    def _owner_of(self, job: JobId) -> str | None:
        return owner(self.queue.source(job) or Ad())

    def turn(self) -> bool:
        """Say whether there may be more to do at once. Raises UnavailableError, after which it can go on."""
        self._changed.update(dict.fromkeys(self.queue.changes()))
        now = self.clock()
        self._changed.update(dict.fromkeys(self._timers.due(now)))
        jobs = [self._changed.popitem(last=False)[0] for _ in range(min(len(self._changed), _JOBS_A_TURN))]
        # Every job in flight is counted against its route's limits before any other is let in.
        has_backlog = bool(self._changed)
        tended = self._apply(self._considering(jobs, self._tend, now), now)
        if has_backlog:
            return True
        if now >= self._next_forgetting:
            # The engine's memory includes home folders and included files, which can change.
            self.router.forget()
            self._next_forgetting = now + _MEMORY_SECONDS
        self.limits.adjust_throttles(self.router.routes, now)
        admissions = self._considering(self._candidates(), self._admit, now)
        admitted = self._apply(islice(admissions, self.queue.batch_size), now)
        judged = self._apply(self._considering(self._sweep(now), self._judge, now), now)
        return tended or admitted or judged or bool(self._admitting)

    def _considering(
        self, jobs: Iterable[JobId], consider: Callable[[JobId, float], Change | None], now: float
    ) -> Iterator[Change]:
        for job in jobs:
            try:
                change = consider(job, now)
            except Exception:
                # Whatever one job provokes, the others must go on.
                log.exception("job %s: internal error", job)
                self._timers.set(job, now + LONGEST_BACKOFF)
            else:
                if change:
                    yield change

    def _tend(self, job: JobId, now: float) -> Change | None:
        source, copies = self.queue.source(job), self.queue.copies(job)
        pair = lifecycle.pair_up(job, source, copies, self.settings.name)
        if pair is None:
            self.limits.vacate(job)
        elif pair.copy_id:
            # A copy that has lost its RouteName still counts for the router, and for policy.
            self.limits.place(job, pair.route or "", owner(pair.source), status(pair.copy) in ACTIVE)
        if has_stuck_stray := self._backoffs.in_force(job, ChangeKind.DISCARD, now) is not None:
            copies = lifecycle.without_harmless_strays(source, pair, copies)
        change = lifecycle.decide(job, pair, copies, self.settings, int(now))
        last = self._mirrored.pop(job, {})
        if change and change.kind is ChangeKind.MIRROR and change.edits.items() <= last.items():
            # A schedd rounds some values, so that writing them again would never end.
            self._mirrored[job], change = last, None
        if pair is None and source is not None and status(source) == IDLE and change is None:
            self._arrivals[job] = None
            return None
        self._stop_waiting(job)
        if change is None:
            self._stale_delays.pop(job, None)
            if not has_stuck_stray:
                self._backoffs.by_job.pop(job, None)
            return None
        return None if self._backoffs.in_force(job, change.kind, now) else change

    def _candidates(self) -> Iterator[JobId]:
        """Those that have been waiting for room, then those that are new or have changed, each once."""
        seen = set()
        for job in chain(self._first_in_line(), self._admitting.round(_draining(self._arrivals))):
            if job in seen:
                self._changed[job] = None
            else:
                seen.add(job)
                yield job

    def _first_in_line(self) -> Iterator[JobId]:
        routes = {route.name: route for route in self.router.routes}
        ranks = {name: rank for rank, name in enumerate((ROUTER_LINE.route, *routes))}
        # A throttle lets few jobs through, and they have waited for it, so they come first on their route.
        lines = [line for line in self._lines if line.route in ranks]
        for line in sorted(lines, key=lambda line: (ranks[line.route], line.owner is None)):
            while (job := self._lines.first(line)) and self._is_open(line, routes.get(line.route)):
                self._lines.leave(job, line)
                self._arrivals.pop(job, None)
                yield job

    def _is_open(self, line: Line, route: Route | None) -> bool:
        if self._dispatcher.router_is_full() or (route and self.limits.why_full(route)):
            return False
        return line.owner is None or not self.limits.throttle(line.route, line.owner).is_shut

    def _admit(self, job: JobId, now: float) -> Change | None:
        source = self.queue.source(job)
        reason = None if source is None else self.router.why_ineligible(source)
        if source is not None and reason and self._alone and status(source) == IDLE:
            return self._wait(job, source, Wait(reason), now)
        if source is None or reason:
            self._stop_waiting(job)
            return None
        if setback := self._backoffs.in_force(job, ChangeKind.ROUTE, now):
            return self._wait(job, source, Wait(setback.reason), now)
        if leaving := self._leaving_copy(job, source, now):
            self._timers.set(job, now + self.settings.retry_period)
            return self._wait(job, source, Wait(f"its earlier copy {leaving} is still being removed"), now)
        readings = self.router.context.unrepeatable
        plan = self._dispatcher.dispatch(job, source, int(now))
        if isinstance(plan, Wait):
            if readings != self.router.context.unrepeatable:
                self._backoffs.postpone(job, ChangeKind.ROUTE, plan.reason, self.settings.retry_period, now)
            elif plan.failed:
                self._timers.set(job, now + LONGEST_BACKOFF)
            return self._wait(job, source, plan, now)
        self._stop_waiting(job)
        if plan.submit:
            self.limits.place(job, plan.submit.route, owner(source), running=False).throttle.started += 1
            return plan
        # An edit that a job does not outgrow would otherwise be made again as fast as the queue allows.
        self.waiting.add(job)
        recent = self._backoffs.in_force(job, ChangeKind.EDIT, now)
        return plan if plan.edits and not (recent and plan.note in recent.reason.splitlines()) else None

    def _leaving_copy(self, job: JobId, source: Ad, now: float) -> JobId | None:
        """A removed copy may still be running in the batch system."""
        for copy_id, copy in self.queue.copies(job).items():
            age = now - (copy.integer("EnteredCurrentStatus") or 0)
            if status(copy) == REMOVED and age < self.settings.longest_lag and owner(copy) == owner(source):
                return copy_id
        return None

    def _wait(self, job: JobId, source: Ad, wait: Wait, now: float) -> Change | None:
        self.waiting.add(job)
        self._lines.stand(job, wait.lines)
        # A backslash might not read back as it was written.
        reason = one_line(wait.reason[:_LONGEST_REASON]).replace("\\", "/")
        if source.string(WAIT_REASON) == reason or self._backoffs.in_force(job, ChangeKind.WAIT, now):
            return None
        if wait.failed:
            # Once, not at each attempt: one bad job must not throttle its owner's others.
            self.limits.throttle(wait.failed, owner(source)).failed += 1
        return Change(ChangeKind.WAIT, job, f"waits: {reason}", source, assignments({WAIT_REASON: reason}))

    def _stop_waiting(self, job: JobId) -> None:
        if job in self.waiting:
            self.waiting.remove(job)
            self._lines.stand(job)

    def _sweep(self, now: float) -> Iterator[JobId]:
        """Each second's share of the claimed jobs, within the share of a core that policy may take."""
        period = self.settings.policy_period
        if now < self._next_sweep or period <= 0:
            return
        if not self._unswept and now >= self._sweep_began + period:
            self._sweep_began, self._unswept = now, list(self.limits.placed)
        share = max(len(self.limits.placed) // period + 1, _LEAST_SWEPT)
        jobs, self._unswept[-share:] = self._unswept[-share:], []
        started = time.process_time()
        yield from self._judging.round(jobs)
        pause = (time.process_time() - started) / (self.settings.policy_timeslice or 1)
        shares = len(self.limits.placed) // share + 1
        self._next_sweep = now + max(1, min(pause, self.settings.longest_policy_period / shares))

    def _judge(self, job: JobId, now: float) -> Change | None:
        source = self.queue.source(job)
        if source is None or not is_claimed(source, self.settings.name):
            return None
        return self._policy.verdict(job, source, int(now))

    def _apply(self, planned: Iterable[Change], now: float) -> bool:
        changes, size = list(planned), self.queue.batch_size
        for start in range(0, len(changes), size):
            batch = changes[start : start + size]
            try:
                results = self.queue.apply(batch)
            except UnavailableError:
                for change in changes[start:]:
                    self._changed[change.job] = None
                    # If it leaves a bare claim, that is the outage's doing, and no failure of the route.
                    self._take_back(change)
                raise
            for change, result in zip(batch, results, strict=True):
                self._settle(change, result, now)
        return bool(changes)

    def _settle(self, change: Change, result: ApplyResult, now: float) -> None:
        if result.status is ApplyStatus.DONE:
            self._record(change, result, now)
            return
        if result.status is ApplyStatus.REJECTED:
            self._note_rejection(change, result.detail, now)
        elif result.status is ApplyStatus.STALE:
            # The change that made it stale is usually seen at once, but a queue and its log can disagree.
            delay = self._stale_delays.get(change.job, _STALE_DELAY)
            self._stale_delays[change.job] = min(2 * delay, LONGEST_BACKOFF)
            self._timers.set(change.job, now + delay)
        self._take_back(change)

    def _take_back(self, change: Change) -> None:
        if change.submit and (place := self.limits.vacate(change.job)):
            place.throttle.started -= 1

    def _note_rejection(self, change: Change, problem: str, now: float) -> None:
        job, step = change.job, ChangeKind.ROUTE if change.kind is ChangeKind.EDIT else change.kind
        self.rejections += 1
        self._admitting.surcharge(job)
        log.error("job %s: %s failed: %s", job, change.kind, problem)
        if change.submit and not self._backoffs.last(job, step):
            self.limits.throttle(change.submit.route, owner(change.submit.ad)).failed += 1
        attempt = f"route {change.submit.route}" if change.submit else change.kind
        self._backoffs.back_off(job, step, f"{attempt} failed: {problem}", self.settings.retry_period, now)
        self._changed[job] = None

    def _record(self, change: Change, result: ApplyResult, now: float) -> None:
        job, step = change.job, change.kind
        self.steps[step] += 1
        self._stale_delays.pop(job, None)
        if change.note:
            log.info("job %s: %s%s", job, change.note, result.detail and f" to {result.detail}")
        if log.isEnabledFor(logging.DEBUG):
            _log_details(change)
        if step is ChangeKind.MIRROR:
            self._mirrored[job] = change.edits
        elif step is ChangeKind.EDIT:
            recent = self._backoffs.in_force(job, step, now)
            made = f"{recent.reason if recent else ''}{change.note}\n"
            self._backoffs.postpone(job, step, made, self.settings.retry_period, now)
        elif step is ChangeKind.FINISH and change.seen and (place := self.limits.vacate(job)):
            route = next((r for r in self.router.routes if self.limits.load(r.name) is place.load), None)
            test = route.failure_test if route else None
            if route and test and test.holds(change.seen.edited(change.edits), self.router.context):
                log.info("job %s: counts as a failure of route %s: JobFailureTest is true", job, route.name)
                place.throttle.failed += 1
            else:
                place.throttle.succeeded += 1
        elif step in (ChangeKind.GIVE_BACK, ChangeKind.RESPOOL) and (place := self.limits.vacate(job)):
            place.throttle.failed += 1
            reason = (
                "its copy was removed"
                if step is ChangeKind.GIVE_BACK
                else "its input files could not be sent"
            )
            self._backoffs.back_off(job, ChangeKind.ROUTE, reason, self.settings.retry_period, now)


def _draining(jobs: OrderedDict[JobId, None]) -> Iterator[JobId]:
    while jobs:
        yield jobs.popitem(last=False)[0]


def _log_details(change: Change) -> None:
    """Only names: the log is readable by all, and a job's values can be secret."""
    log.debug("job %s: %s: edited %s", change.job, change.kind, " ".join(change.edits) or "nothing")
    if change.submit and change.seen:
        old, new = change.seen.lines, change.submit.ad.lines
        differing = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
        log.debug("job %s: its copy differs in %s", change.job, " ".join(differing))
