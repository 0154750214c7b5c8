"""Run the update, finalize and cleanup hooks of claimed jobs, and hold back the changes that wait for them.

Theory of operation
-------------------
`lifecycle` plans a job's next change as if there were no hooks, and `HookGate.review` then lets it through,
holds it back or replaces it. To hold a change back is only to drop it: when the hook ends the job is woken,
and the change is planned afresh from the ads as they then are. There are three gates, in this order:

1. Mirroring and finishing wait for a successful update hook, which runs once in each polling period.
2. Finishing waits for the finalize hook. If that says no, the job is routed again instead.
3. Ending the claim waits for the cleanup hook. A finishing job is first completed, with the claim kept, so
   that its output has been fetched when the hook runs.

What the gates know is in memory only. After a restart they are all shut again, so a hook may run twice for a
job but is never skipped, and the queue is only ever in states that `lifecycle` can carry on from.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from shunter.classad.ad import Ad, Edits
from shunter.daemon import lifecycle
from shunter.daemon.hooks.pool import HookCall, HookPool
from shunter.daemon.hooks.translation import log_failure
from shunter.daemon.job import COMPLETED, JobId, status
from shunter.daemon.lifecycle import Pair
from shunter.daemon.queue import Change, ChangeKind
from shunter.daemon.reasons import NOT_WAITING, Wait, WaitKind, waiting_change
from shunter.daemon.settings import Settings
from shunter.routing.hooks.process import HookRun
from shunter.routing.hooks.protocol import HookError, HookOutputError, finalize_input, printed_ad
from shunter.routing.hooks.settings import Hook, HookSet

log = logging.getLogger(__name__)

# For a cleanup hook that fails, and a finalize hook that is killed.
MOST_ATTEMPTS = 5
# What a hook prints cannot change these: they tie a copy to its source, or a schedd would refuse the edit.
_PROTECTED = """
    MyType TargetType Managed ManagedManager RoutedBy RoutedFromJobId RoutedToJobId LeaveJobInQueue
    """.lower().split()
_ENDINGS = (
    ChangeKind.FINISH,
    ChangeKind.WITHDRAW,
    ChangeKind.GIVE_BACK,
    ChangeKind.RESPOOL,
    ChangeKind.REROUTE,
)


@dataclass(slots=True)
class _Progress:
    """How far one copy has got through the gates."""

    copy_id: JobId
    account: str
    # The copy as last seen, for a cleanup hook that runs after it has gone.
    copy: Ad = field(default_factory=Ad)
    cleanup: Hook | None = None
    # By name, the result of each hook that was started; None while it runs.
    runs: dict[str, HookRun | None] = field(default_factory=dict)
    failure: Wait | None = None
    # A change that merges a hook's output into an ad, until the queue has answered it.
    merge: Change | None = None
    next_update: float = 0
    # The copy as the update hook was given it, while that runs.
    given: Ad = field(default_factory=Ad)
    may_mirror: bool = False
    next_finalize: float = 0
    finalizes_left: int = MOST_ATTEMPTS
    # The finalize hook's output, once it has succeeded.
    finalized: Ad | None = None
    # Why the job has to be routed again, if a hook has called for that.
    reroute: str = ""
    is_finished: bool = False
    next_cleanup: float = 0
    cleanups_left: int = MOST_ATTEMPTS


class HookGate:
    """Runs claimed jobs' update, finalize and cleanup hooks, and delays the changes that must wait for them.

    `wake(job, time)` asks the daemon's loop to look at a job again at that time.
    """

    def __init__(
        self, pool: HookPool, account_of: Callable[[Ad], str], wake: Callable[[JobId, float], None]
    ) -> None:
        self._pool, self._account_of, self._wake = pool, account_of, wake
        self._jobs: dict[JobId, _Progress] = {}

    def forget(self, job: JobId) -> None:
        """Drop a job that has lost its claim or its copy. If no cleanup hook has run for it, run it now."""
        if (progress := self._jobs.pop(job, None)) and (hook := progress.cleanup) and progress.cleanups_left:
            call = HookCall(job, hook, str(progress.copy), partial(log_failure, job, hook))
            if hook.name not in progress.runs:
                self._pool.submit(progress.account, call)

    def note_answered(self, change: Change, is_done: bool) -> None:
        """Record that the queue applied (`is_done`) or rejected a change, so the job's hooks can go on."""
        if progress := self._jobs.get(change.job):
            if change.kind is ChangeKind.HOOK:
                progress.merge = None
            progress.is_finished |= is_done and change.kind is ChangeKind.FINISH

    def review(
        self, pair: Pair, hooks: HookSet, change: Change | None, settings: Settings, now: float
    ) -> Change | None:
        """Start any hooks that a job's planned `change` needs, and return the change to make now instead.

        That may be `change` itself, one that a hook's result calls for, or None if there is nothing to do
        yet.
        """
        if not (progress := self._track(pair, hooks)):
            return change
        if change is None or change.kind in (ChangeKind.MIRROR, ChangeKind.FINISH):
            if hooks.update and not progress.reroute and status(pair.source) != COMPLETED:
                change = self._after_update(pair, progress, hooks.update, change, settings.retry_period, now)
            if hooks.finalize and change and change.kind is ChangeKind.FINISH and not progress.reroute:
                change = self._after_finalize(
                    pair, progress, hooks.finalize, change, settings.retry_period, now
                )
            if progress.reroute:
                change = lifecycle.reroute(pair, settings, int(now), progress.reroute)
            change = progress.merge or change
        if progress.cleanup and change and change.kind in _ENDINGS:
            change = self._after_cleanup(pair, progress, progress.cleanup, change, settings.retry_period, now)
        return _showing_failure(pair, progress.failure, change)

    def _track(self, pair: Pair, hooks: HookSet) -> _Progress | None:
        progress = self._jobs.get(pair.job)
        if pair.copy_id is None:
            return progress
        if progress and progress.copy_id != pair.copy_id:
            self.forget(pair.job)
        if pair.job not in self._jobs:
            if not (hooks.update or hooks.finalize or hooks.cleanup):
                return None
            self._jobs[pair.job] = _Progress(pair.copy_id, self._account_of(pair.source))
        progress = self._jobs[pair.job]
        # The job's owner can edit its HookKeyword, but that must not undo a cleanup that is owed.
        progress.cleanup = hooks.cleanup or progress.cleanup
        if progress.cleanup:
            progress.copy = pair.copy
        return progress

    def _result(self, job: JobId, progress: _Progress, hook: Hook, text: Callable[[], str]) -> HookRun | None:
        """Take the hook's result if it has ended. Otherwise start it, unless it is running."""

        def on_end(run: HookRun) -> None:
            progress.runs[hook.name] = run
            self._wake(job, 0)

        if hook.name not in progress.runs:
            progress.runs[hook.name] = None
            self._pool.submit(progress.account, HookCall(job, hook, text(), on_end))
        return progress.runs[hook.name] and progress.runs.pop(hook.name)

    def _after_update(
        self, pair: Pair, progress: _Progress, hook: Hook, change: Change | None, period: int, now: float
    ) -> Change | None:
        if not progress.may_mirror and now >= progress.next_update:
            if hook.name not in progress.runs:
                progress.given = pair.copy
            if run := self._result(pair.job, progress, hook, pair.copy.__str__):
                progress.next_update = now + period
                self._take_update(pair, progress, hook, run)
        if now < progress.next_update:
            self._wake(pair.job, progress.next_update)
        if not progress.may_mirror or progress.merge:
            return None
        # Finishing can take several looks at the job.
        progress.may_mirror = change is not None and change.kind is ChangeKind.FINISH
        return change

    def _take_update(self, pair: Pair, progress: _Progress, hook: Hook, run: HookRun) -> None:
        given, progress.given = progress.given, Ad()
        try:
            printed = printed_ad(hook, run)
        except HookOutputError as error:
            progress.reroute = error.message
        except HookError as error:
            progress.failure = Wait(WaitKind.HOOK_FAILED, error.message)
        else:
            progress.failure, progress.may_mirror = None, True
            # The copy may have moved on meanwhile. What the hook only echoed must not undo that.
            news = printed.only(_news(printed, given))
            if status(pair.copy) != status(given):
                news.delete("JobStatus")
            if edits := _news(news, pair.copy):
                progress.merge = Change(
                    ChangeKind.HOOK, pair.job, "", None, {}, pair.copy_id, copy_edits=edits
                )

    def _after_finalize(
        self, pair: Pair, progress: _Progress, hook: Hook, change: Change, period: int, now: float
    ) -> Change | None:
        if progress.finalized is None and now >= progress.next_finalize:
            finished = pair.source.edited(lifecycle.keeping_claim(change).edits)
            if run := self._result(pair.job, progress, hook, partial(finalize_input, finished, pair.copy)):
                progress.next_finalize = now + period
                self._take_finalize(pair, progress, hook, run)
        if progress.finalized is None:
            if now < progress.next_finalize:
                self._wake(pair.job, progress.next_finalize)
            return None
        edits = {key: line for key, line in change.edits.items() if key not in progress.finalized}
        return change._replace(edits=edits)

    def _take_finalize(self, pair: Pair, progress: _Progress, hook: Hook, run: HookRun) -> None:
        try:
            progress.finalized = printed_ad(hook, run).without([*_PROTECTED, "jobstatus"])
        except HookError as error:
            log.warning("job %s: %s", pair.job, error.message)
            # A hook that was killed, or never ran, has not judged the job. Repeat it rather than the job.
            progress.finalizes_left -= run.status is not None
            if run.status is None or (run.status < 0 and progress.finalizes_left):
                progress.failure = Wait(WaitKind.HOOK_FAILED, error.message)
                return
            # A source that is completed already has been reported so, and must not run again.
            progress.finalized, progress.reroute = Ad(), error.message * (status(pair.source) != COMPLETED)
        progress.failure = None
        if edits := _news(progress.finalized, pair.source):
            # Apart from finishing, so that the job still finishes if the schedd refuses an attribute.
            progress.merge = Change(ChangeKind.HOOK, pair.job, "", pair.source, edits)

    def _after_cleanup(
        self, pair: Pair, progress: _Progress, hook: Hook, change: Change, period: int, now: float
    ) -> Change | None:
        if change.kind is ChangeKind.FINISH:
            if not progress.is_finished:
                return lifecycle.keeping_claim(change)
            change = change._replace(kind=ChangeKind.RELEASE, note="", events=())
        is_due = progress.cleanups_left and now >= progress.next_cleanup
        if is_due and (run := self._result(pair.job, progress, hook, progress.copy.__str__)):
            log_failure(pair.job, hook, run)
            progress.cleanups_left = progress.cleanups_left - 1 if run.failure else 0
            progress.failure = Wait(WaitKind.HOOK_FAILED, f"hook {hook.name} {run.failure}")
            progress.next_cleanup = now + period
        if not progress.cleanups_left:
            progress.failure = None
            return change
        if now < progress.next_cleanup:
            self._wake(pair.job, progress.next_cleanup)
        return None


def _news(printed: Ad, ad: Ad) -> Edits:
    """The edits that merge a hook's output into an ad."""
    return {
        key: line for key, line in printed.without(_PROTECTED).pairs() if ad.text(key) != printed.text(key)
    }


def _showing_failure(pair: Pair, failure: Wait | None, change: Change | None) -> Change | None:
    """Keep a hook's failure in the source's wait reason for as long as it holds the job up."""
    shown = Wait.of(pair.source)
    if failure and change is None:
        return None if shown == failure.shown() else waiting_change(pair.job, pair.source, failure)
    if not shown or shown.kind is not WaitKind.HOOK_FAILED:
        return change
    change = change or Change(ChangeKind.WAIT, pair.job, "", pair.source, {})
    return change._replace(edits=change.edits | NOT_WAITING) if change.seen else change
