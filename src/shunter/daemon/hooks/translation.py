"""Keep track of the translate hooks that are running for jobs on their way onto a route.

A job is not claimed while its hook runs, so if the daemon is killed the job is simply still idle.
"""

import logging
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.daemon.hooks.pool import HookCall, HookPool
from shunter.daemon.job import JobId, owner
from shunter.routing.hooks.process import HookRun
from shunter.routing.hooks.protocol import translate_input
from shunter.routing.hooks.settings import Hook, HookSet
from shunter.routing.route import Route

log = logging.getLogger(__name__)


class Translation(NamedTuple):
    """One call of a translate hook, with the job's ad and route as they were when it began.

    `cleanup` is the hook to run if the translated ad is never submitted.
    """

    job: JobId
    source: Ad
    route: str
    hook: Hook
    cleanup: Hook | None
    began: float


class Translations:
    """Tracks the translate hooks that are running, at most one for each job.

    `ended` holds the results that have come in and have yet to be taken.
    """

    def __init__(self, pool: HookPool, account_of: Callable[[Ad], str]) -> None:
        self.by_job: dict[JobId, Translation] = {}
        self.ended: dict[JobId, HookRun] = {}
        self._pool, self._account_of = pool, account_of
        self._by_owner: Counter[str | None] = Counter()

    def start(self, job: JobId, source: Ad, route: Route, hooks: HookSet, now: float) -> None:
        """Start the job's translate hook."""
        assert hooks.translate
        self.by_job[job] = Translation(job, source, route.name.lower(), hooks.translate, hooks.cleanup, now)
        self._by_owner[owner(source)] += 1
        call = HookCall(
            job, hooks.translate, translate_input(route, source), partial(self.ended.__setitem__, job)
        )
        self._pool.submit(self._account_of(source), call)

    def take(self, job: JobId) -> tuple[Translation, HookRun]:
        """Remove a call that has ended, and return it with its result."""
        translation = self.by_job.pop(job)
        self._by_owner[owner(translation.source)] -= 1
        return translation, self.ended.pop(job)

    def count(self, user: str) -> int:
        """Count this owner's translate hook calls that were started and whose results are yet to be taken."""
        return self._by_owner[user]

    def oldest(self, user: str) -> Translation:
        """Return the earliest translate hook call among this owner's jobs. The owner must have one."""
        return next(each for each in self.by_job.values() if owner(each.source) == user)

    def undo(self, translation: Translation, ad: Ad) -> None:
        """Run the cleanup hook, once, for a translated ad of which no copy will be made."""
        if hook := translation.cleanup:
            call = HookCall(translation.job, hook, str(ad), partial(log_failure, translation.job, hook))
            self._pool.submit(self._account_of(translation.source), call)


def log_failure(job: JobId, hook: Hook, run: HookRun) -> None:
    """Log a warning if the hook failed. This is the callback for hooks whose results nothing waits for."""
    if run.failure:
        log.warning("job %s: hook %s %s", job, hook.name, run.failure)
