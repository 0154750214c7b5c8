"""Turn what hold and remove policy decides into changes to the queue.

A schedd does not apply periodic policy to a claimed job, so the router must. The embedded queue needs the
rest as well: periodic release, and what follows a job's exit. The rules themselves are in `shunter.policy`.
"""

import logging
from collections.abc import Callable, Iterator

from shunter.classad.ad import Ad, Edits
from shunter.classad.eval.context import Context
from shunter.config.table import Config
from shunter.daemon import mirror
from shunter.daemon.admission.fairness import FairQueue
from shunter.daemon.admission.limits import Limits
from shunter.daemon.job import COMPLETED, JobId, owner, status
from shunter.daemon.queue import Change, ChangeKind, Event, Queue
from shunter.daemon.settings import Settings, setting_error
from shunter.policy.rules import ON_EXIT_HOLD, ON_EXIT_REMOVE, Firing, JobPolicy, fire

log = logging.getLogger(__name__)

_LEAST_SWEPT = 100


class Policy:
    """Applies the configured hold, release and remove rules, such as SYSTEM_PERIODIC_HOLD, to jobs.

    The rules in the built-in CE defaults are left out, because they describe a CE's schedd.
    """

    def __init__(self, config: Config, context: Context) -> None:
        self._context = context
        self._rules = JobPolicy(config, built_in=False)
        for unknown in self._rules.unknown.values():
            raise unknown
        # No ground for refusing the configuration: a stock CE has such a setting.
        for name, error in self._rules.unparsable.items():
            problem = f"is ignored, as the schedd ignores it: {error.message}"
            log.warning("%s", setting_error(config, name, problem))

    def verdict(self, job: JobId, source: Ad, now: int) -> Change | None:
        """Return the change that holds or removes the job if a periodic rule fires now, else None.

        No rule applies to a completed job.
        """
        if status(source) == COMPLETED:
            return None
        firing = self._rules.firing(source, self._context, ("hold", "remove"))
        return firing and _change(job, source, firing, now)

    def why_release(self, ad: Ad) -> str | None:
        """The reason for releasing a held job now, or None if it stays held."""
        firing = self._rules.firing(ad, self._context, ("release",))
        return firing and firing.rule.default_reason(ad)

    def hold_on_exit(self, job: JobId, ad: Ad, now: int) -> Edits | None:
        """Return the edits that hold a job which has just exited if its OnExitHold is true, else None."""
        firing = fire(ON_EXIT_HOLD, ad, self._context)
        return firing and _change(job, ad, firing, now).edits

    def why_run_again(self, ad: Ad) -> str | None:
        """Return the reason to rerun an exited job if its OnExitRemove is false, and otherwise None."""
        value = ON_EXIT_REMOVE.test.value(ad, self._context)
        stays = isinstance(value, int | float) and not value
        return ON_EXIT_REMOVE.default_reason(ad, "FALSE") if stays else None


class PolicySweep:
    """Spreads the periodic check of the routed jobs over PERIODIC_EXPR_INTERVAL, a part each second."""

    def __init__(self, queue: Queue, limits: Limits, cpu_clock: Callable[[], float]) -> None:
        self._queue, self._limits, self._cpu_clock = queue, limits, cpu_clock
        self._unswept: list[JobId] = []
        self._due = FairQueue(cpu_clock)
        self._began = self._next_part = 0.0

    def due(self, settings: Settings, now: float) -> Iterator[JobId]:
        """Yield the routed jobs whose periodic policy should be tested now.

        The caller's processor time on them is measured, and the next batch delayed to keep it within
        PERIODIC_EXPR_TIMESLICE.
        """
        period, placed = settings.policy_period, self._limits.placed
        if now < self._next_part or period <= 0:
            return
        if not self._unswept and now >= self._began + period:
            self._began, self._unswept = now, list(placed)
        size = max(len(placed) // period + 1, _LEAST_SWEPT)
        started = self._cpu_clock()
        for job in self._unswept[-size:]:
            self._due.add(job, owner(self._queue.source(job) or Ad()) or "")
        del self._unswept[-size:]
        yield from self._due.round()
        pause = (self._cpu_clock() - started) / (settings.policy_timeslice or 1)
        self._next_part = now + max(1, min(pause, settings.longest_policy_period / (len(placed) // size + 1)))


def _change(job: JobId, source: Ad, firing: Firing, now: int) -> Change:
    rule, reason, subcode, _ = firing
    if rule.action == "remove":
        edits = mirror.removing(source, reason, now)
        return Change(ChangeKind.POLICY, job, f"removed by policy: {reason}", source, edits)
    edits = mirror.holding(source, reason, rule.code, subcode, now)
    return Change(ChangeKind.POLICY, job, f"held by policy: {reason}", source, edits, events=(Event.HELD,))
