"""The queue interface on a SQLite file. It also does a schedd's work: it runs jobs and applies their policy.

Theory of operation
-------------------
A job and its routed copy are one row of the store, so every change to them is atomic. Other processes
(`submit`, `hold`, `rm`) write rows too. Each write raises the store's revision, and the queue reads the rows
that are newer than the last revision that it saw.

What is in memory is always exactly what has been committed: `_adopt` is the only way in, and is called only
after a commit or a read. Runners hear of a job only from `_adopt`, so none can start a run that is not on
disk. In the other direction, their reports are kept until they have been committed, and a runner finds the
same facts again after a crash. So no job is lost or started twice, wherever the daemon is killed.
"""

import errno
import logging
import os
import pwd
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from shunter.classad.ad import Ad, assignments
from shunter.classad.eval.evaluation import string_attribute
from shunter.daemon import mirror
from shunter.daemon.embedded import destinations, states, userlog
from shunter.daemon.embedded.lock import serving
from shunter.daemon.embedded.preview import Preview
from shunter.daemon.embedded.record import StoredJob
from shunter.daemon.embedded.store import BATCH_ID, DAMAGE_REASON, LOCAL, ROUTE, SLURM, DiskFullError, Store
from shunter.daemon.embedded.transaction import Transaction
from shunter.daemon.job import HELD, RUNNING, WAIT_REASON, JobId, status
from shunter.daemon.policy import Policy
from shunter.daemon.queue import GUARDED, ApplyResult, ApplyStatus, Change, ChangeKind, Submission
from shunter.daemon.runners.local import LocalRunner
from shunter.daemon.runners.runner import Exited, Failed, Report, Run, Runner, Running, Waiting
from shunter.daemon.runners.sandbox import Sandbox, remaps_of, sandbox_of
from shunter.daemon.runners.slurm import SlurmRunner
from shunter.daemon.settings import Settings
from shunter.diagnostics import ShunterError
from shunter.routing.hooks.process import UNPRIVILEGED
from shunter.routing.router import Router
from shunter.text import counted

log = logging.getLogger(__name__)

_GUARDED_KEYS = [name.lower() for name in GUARDED]
_HOLD_COUNTS = ("numholds", "numsystemholds")
_SWEPT_A_TURN = 2000
_DELIVERY_PAUSE = 5
_PRUNING_PAUSE = 3600


class EmbeddedQueue:
    """The daemon's `Queue` on a SQLite `Store`, which also runs the jobs, locally or in Slurm.

    Unfinished jobs are kept in memory. Make one with `open_queue`.
    """

    batch_size = 500
    destination_outage = None

    def __init__(self, store: Store, router: Router) -> None:
        self._store = store
        self._suffix = f"-{store.fact('id')}"
        self._runners: dict[str, Runner] = {
            LOCAL: LocalRunner(os.path.join(store.folder, "runs")),
            SLURM: SlurmRunner(os.path.join(store.folder, "sbatch.lock"), self._suffix),
        }
        self._jobs: dict[JobId, StoredJob] = {}
        self._revision: int | None = None
        self._unmarked: list[JobId] = []
        self._changed: OrderedDict[JobId, None] = OrderedDict()
        self._reports: list[Report] = []
        self._used_sandboxes: list[Sandbox] = []
        self._active: set[JobId] = set()
        self._held: set[JobId] = set()
        self._unswept: list[JobId] = []
        self._next_sweep = self._next_delivery = self._next_pruning = 0.0
        self.reconfigure(router)
        self._catch_up()
        managers = {job.ad.string("ManagedManager") for job in self._jobs.values() if job.is_claimed}
        if others := managers - {router.name}:
            message = f"the jobs in flight belong to a router named `{others.pop()}`, not `{router.name}`"
            raise ShunterError(message, help="keep `JOB_ROUTER_NAME` as it was until they have finished")

    def reconfigure(self, router: Router) -> None:
        """Take up a configuration, unless a route leads somewhere that this queue cannot run jobs."""
        destinations.refuse_other_destinations(router)
        period = Settings.read(router.config, router.name).policy_period
        policy = Policy(router.config, router.context)
        kept = router.config.integer("SHUNTER_MAX_FINISHED_JOBS", -1)
        for runner in self._runners.values():
            runner.configure(router)
        self._context, self._policy, self._policy_period = router.context, policy, period
        self._preview, self._finished_kept = Preview(router), kept

    @property
    def has_held_copies(self) -> bool:
        """Whether any job's routed copy is on hold, as it is after a failed run."""
        return bool(self._held)

    @property
    def unfinished(self) -> int:
        """The number of jobs that have not finished, including those whose database rows are corrupt."""
        return len(self._store.summaries())

    @property
    def has_runs(self) -> bool:
        """Whether any job is waiting for a runner, running, or being finished."""
        return bool(self._active)

    def source(self, job: JobId) -> Ad | None:
        """Return the ad of an unfinished job, or None if the job has finished or is unknown."""
        return record.ad if (record := self._jobs.get(job)) else None

    def copies(self, job: JobId) -> Mapping[JobId, Ad]:
        """The job's copy, which has the same id, if it has one."""
        record = self._jobs.get(job)
        return {job: record.copy} if record and record.copy is not None else {}

    def account(self, source: Ad) -> str:
        """Return the Unix account for hooks: the daemon's own or, for root, an unprivileged one."""
        return pwd.getpwuid(os.geteuid()).pw_name if os.geteuid() else UNPRIVILEGED

    def changes(self) -> Iterable[JobId]:
        """Commit the runners' reports, do the periodic work, and list the jobs that have changed."""
        self._catch_up()
        while self._unmarked:
            self._store.mark_damaged(self._unmarked[-1])
            log.error("job %s: %s", self._unmarked.pop(), DAMAGE_REASON)
        # Reports that a full disk kept from being committed are still here, and come first.
        self._reports = self._reports or [
            self._with_outputs(report) for runner in self._runners.values() for report in runner.poll()
        ]
        if self._reports:
            with self._transaction() as transaction:
                for report in self._reports:
                    self._apply_report(transaction, report)
            self._reports = []
        while self._used_sandboxes:
            self._used_sandboxes.pop().remove()
        self._sweep_policy()
        if time.monotonic() >= self._next_delivery:
            userlog.deliver(self._store)
            self._next_delivery = time.monotonic() + _DELIVERY_PAUSE
        self._prune()
        changed, self._changed = self._changed, OrderedDict()
        return changed

    def apply(self, changes: Iterable[Change]) -> list[ApplyResult]:
        """Make the changes in one transaction."""
        # Plan first: a transaction keeps other processes out of the store.
        changes = list(changes)
        with self._transaction() as transaction:
            return [self._apply(transaction, change) for change in changes]

    def _prune(self) -> None:
        """Delete old finished jobs, but none whose end this daemon has yet to read."""
        if self._finished_kept >= 0 and (now := time.monotonic()) >= self._next_pruning:
            self._next_pruning = now + _PRUNING_PAUSE
            if pruned := self._store.prune(self._finished_kept, self._revision or 0):
                log.info("deleted %s, over SHUNTER_MAX_FINISHED_JOBS", counted(pruned, "finished job"))

    def _run_name(self, job: StoredJob) -> str:
        return f"shunter-{job.id}-{job.attempt}{self._suffix}"

    def _with_outputs(self, report: Report) -> Report:
        """Deliver the outputs of a run that has ended. A failed run keeps its folder, and so its results."""
        id, news = report
        job = self._jobs.get(id)
        if job is None or job.copy is None or not isinstance(news, Exited | Failed):
            return report
        if sandbox := sandbox_of(job.copy, self._context, self._run_name(job)):
            if isinstance(news, Exited) and not job.stopping:
                # The router takes the remaps out of a copy for a batch system.
                remaps = sandbox.remaps or remaps_of(job.ad, self._context)
                news = sandbox._replace(remaps=remaps).deliver(news)
            if isinstance(news, Exited) or job.stopping:
                self._used_sandboxes.append(sandbox)
        return id, news

    def _catch_up(self) -> None:
        # Read first: a job that changes in between is then only read twice.
        revision = self._store.fact("revision")
        if revision != self._revision:
            for job in self._store.changed_since(self._revision):
                self._adopt(job)
            self._revision = revision

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        with self._store.writing():
            self._catch_up()
            yield (transaction := Transaction(self._store))
            revision = transaction.save() if transaction.jobs else self._revision
        self._revision = revision
        for job in transaction.jobs.values():
            self._adopt(job)
        if transaction.outbox:
            self._next_delivery = 0

    def _adopt(self, job: StoredJob) -> None:
        """Put a committed record in memory, and tell its runner."""
        old = self._jobs.pop(job.id, None)
        self._changed[job.id] = None
        self._active.discard(job.id)
        self._held.discard(job.id)
        if job.is_damaged:
            self._unmarked.append(job.id)
            if old and old.runner:
                self._runners[old.runner].forget(job.id)
            return
        if not job.is_finished:
            self._jobs[job.id] = job
        if old and old.attempt != job.attempt and old.runner:
            self._runners[old.runner].forget(job.id)
        if job.copy is None:
            return
        (self._held if status(job.copy) == HELD else self._active).add(job.id)
        if job.has_run:
            is_running, stopping = status(job.copy) == RUNNING, job.stopping
            self._runners[job.runner].track(
                Run(job.id, job.attempt, self._run_name(job), job.copy, job.batch_id, is_running, stopping)
            )

    def _apply(self, transaction: Transaction, change: Change) -> ApplyResult:
        old = self._jobs.get(change.job)
        if old is None or (
            change.seen and old.ad.signature(_GUARDED_KEYS) != change.seen.signature(_GUARDED_KEYS)
        ):
            return ApplyResult(ApplyStatus.STALE)
        job, detail = old._replace(ad=old.ad.edited(change.edits)), ""
        if change.remove or change.release or change.kind is ChangeKind.POLICY:
            job = states.without_copy(job, transaction.now)
        if change.copy_edits and job.copy is not None:
            # Here only a runner knows a copy's status.
            job = states.with_copy_edits(job, change.copy_edits | {"jobstatus": job.copy.line("JobStatus")})
        if change.submit:
            if old.copy is not None:
                return ApplyResult(ApplyStatus.DEFERRED)
            job = self._with_copy(job, change.submit, transaction.now)
            detail = self._runners[job.runner].destination if job.runner else ""
        transaction.replace(old, job)
        return ApplyResult(ApplyStatus.DONE, detail)

    def _with_copy(self, job: StoredJob, submission: Submission, now: int) -> StoredJob:
        copy = submission.ad | job.ad.only(("clusterid", "procid"))
        place = copy.integer("JobUniverse"), string_attribute(copy, "GridResource", self._context) or ""
        name = destinations.runner_name(*place) or ""
        links = {"RoutedToJobId": job.id, ROUTE: submission.route}
        links[WAIT_REASON] = self._runners[name].first_wait if name else ""
        source = job.ad.edited(assignments(links) | {BATCH_ID.lower(): None})
        # `submit` cannot have said so if it ran before the first `serve`.
        for message, help in self._preview.compare(job.ad, copy, submission.route):
            log.warning("job %s: %s%s", job.id, message, help and f" ({help})")
        job = job._replace(ad=source, copy=copy, runner=name)
        if name:
            return job
        return states.failed(
            job, Failed(f"the embedded queue cannot reach {destinations.described(*place)}"), now
        )

    def _apply_report(self, transaction: Transaction, report: Report) -> None:
        id, news = report
        old = transaction.jobs.get(id) or self._jobs.get(id)
        if old is None or not old.has_run:
            return
        if old.stopping:
            job = states.stopped(old) if isinstance(news, Exited | Failed) else old
            job = job._replace(batch_id=news.batch_id) if isinstance(news, Waiting) else job
        elif isinstance(news, Waiting):
            job = states.waiting(old, news)
        elif isinstance(news, Running):
            job = states.started(old, news)
            transaction.outbox.add(id, job.ad, userlog.executing(news.host), news.since)
        elif isinstance(news, Exited):
            job = self._after_exit(transaction, states.exited(old, news), news.when)
        else:
            job = states.failed(old, news, transaction.now)
        if job is not old:
            transaction.replace(old, job)

    def _after_exit(self, transaction: Transaction, job: StoredJob, when: int) -> StoredJob:
        assert job.copy is not None
        if edits := self._policy.hold_on_exit(job.id, job.copy, transaction.now):
            return states.with_copy_edits(job, edits)
        if reason := self._policy.why_run_again(job.copy):
            transaction.outbox.add(job.id, job.ad, userlog.requeued(job.copy, reason), when)
            return states.requeued(job, transaction.now)
        return states.completed(job, when)

    def _sweep_policy(self) -> None:
        if not self._unswept and self._policy_period > 0 and time.monotonic() >= self._next_sweep:
            self._unswept, self._next_sweep = list(self._jobs), time.monotonic() + self._policy_period
        ids, self._unswept[-_SWEPT_A_TURN:] = self._unswept[-_SWEPT_A_TURN:], []
        now = int(time.time())
        jobs = [job for id in ids if (job := self._jobs.get(id))]
        if verdicts := [(job, verdict) for job in jobs if (verdict := self._verdict(job, now))]:
            with self._transaction() as transaction:
                for old, (new, note) in verdicts:
                    if self._jobs.get(old.id) is old:
                        transaction.replace(old, new)
                        log.info("job %s: %s", old.id, note)

    def _verdict(self, job: StoredJob, now: int) -> tuple[StoredJob, str] | None:
        """The daemon holds and removes claimed jobs by their own policy. All the rest is decided here.

        A copy's policy acts on its source, since a removed copy would only be routed and run again.
        """
        ad = job.ad
        if job.is_claimed:
            if job.copy is None or (status(job.copy) == HELD) != mirror.hold_is_mirrored(ad):
                return None
            ad = job.copy.edited({key: ad.line(key) for key in _HOLD_COUNTS})
        if reason := self._policy.why_release(ad):
            return states.released(job, reason, now), f"released by policy: {reason}"
        if change := self._policy.verdict(job.id, ad, now):
            return states.halted(job, change.edits, now), change.note
        return None


@contextmanager
def open_queue(folder: str, router: Router, configuration: str) -> Iterator[EmbeddedQueue]:
    """Open a state folder for a daemon, making it if need be. Raises DiskFullError if that needs more room.

    `configuration` is stored for `submit`, which tries new jobs on the routes that it names.
    """
    with ExitStack() as stack:
        try:
            store = stack.enter_context(closing(Store(folder, create=True)))
            stack.enter_context(serving(store.folder))
            queue = EmbeddedQueue(store, router)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFullError(f"cannot use the queue in {folder}: {error.strerror}") from None
            raise
        store.set_fact("configuration", configuration)
        yield queue
