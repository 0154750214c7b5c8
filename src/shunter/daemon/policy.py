"""Turn what hold and remove policy decides into changes to the queue.

A schedd does not apply periodic policy to a claimed job, so the router must. The embedded queue needs the
rest as well: periodic release, and what follows a job's exit. The rules themselves are in `shunter.policy`.
"""

import logging

from shunter.classad.ad import Ad, Edits
from shunter.classad.eval.context import Context
from shunter.config.table import Config
from shunter.daemon import mirror
from shunter.daemon.job import COMPLETED, JobId, status
from shunter.daemon.queue import Change, ChangeKind, Event
from shunter.daemon.settings import setting_error
from shunter.policy.rules import ON_EXIT_HOLD, ON_EXIT_REMOVE, Firing, JobPolicy, fire

log = logging.getLogger(__name__)


class Policy:
    """Applies a configuration's policy. The built-in defaults describe a CE's schedd, and are not applied."""

    def __init__(self, config: Config, context: Context) -> None:
        self._context = context
        self._rules = JobPolicy(config, built_in=False)
        # No ground for refusing the configuration: a stock CE has such a setting.
        for name, error in self._rules.unparsable.items():
            problem = f"is ignored, as the schedd ignores it: {error.message}"
            log.warning("%s", setting_error(config, name, problem))

    def verdict(self, job: JobId, source: Ad, now: int) -> Change | None:
        """The hold or removal that periodic policy calls for now, if any."""
        if status(source) == COMPLETED:
            return None
        firing = self._rules.firing(source, self._context, ("hold", "remove"))
        return firing and _change(job, source, firing, now)

    def why_release(self, ad: Ad) -> str | None:
        """The reason for releasing a held job now, or None if it stays held."""
        firing = self._rules.firing(ad, self._context, ("release",))
        return firing and firing.rule.default_reason(ad)

    def hold_on_exit(self, job: JobId, ad: Ad, now: int) -> Edits | None:
        """The edits that hold a job which has just exited, if its OnExitHold is true."""
        firing = fire(ON_EXIT_HOLD, ad, self._context)
        return firing and _change(job, ad, firing, now).edits

    def why_run_again(self, ad: Ad) -> str | None:
        """The reason for running a job again: its OnExitRemove is false. Undefined will not keep it."""
        value = ON_EXIT_REMOVE.test.value(ad, self._context)
        stays = isinstance(value, int | float) and not value
        return ON_EXIT_REMOVE.default_reason(ad, "FALSE") if stays else None


def _change(job: JobId, source: Ad, firing: Firing, now: int) -> Change:
    rule, reason, subcode = firing
    if rule.action == "remove":
        edits = mirror.removing(source, reason, now)
        return Change(ChangeKind.POLICY, job, f"removed by policy: {reason}", source, edits)
    edits = mirror.holding(source, reason, rule.code, subcode, now)
    return Change(ChangeKind.POLICY, job, f"held by policy: {reason}", source, edits, events=(Event.HELD,))
