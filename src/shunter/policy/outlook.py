"""Forecast policy for each state that a job and its routed copy will pass through."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.context import Context
from shunter.config.table import Config
from shunter.memo import ReadSetMemo
from shunter.policy.forecast import Forecast, entering, forecast
from shunter.policy.rules import HELD, IDLE, RUNNING, SUSPENDED, TRANSFERRING_OUTPUT, JobPolicy

Subject = Literal["job", "copy"]
State = Literal["idle", "running", "held"]

_STATES: dict[int | None, State] = {
    IDLE: "idle",
    HELD: "held",
    **dict.fromkeys((RUNNING, TRANSFERRING_OUTPUT, SUSPENDED), "running"),
}
# An ad from the history shows what the job will use when it runs.
_MEASURED = ("memoryusage", "residentsetsize")
_FORECAST_BYTES = 3000


class Situation(NamedTuple):
    """The job, or its routed copy, in one state. `is_present` says that the job is in that state already."""

    subject: Subject
    state: State
    is_present: bool = False

    def __str__(self) -> str:
        return (
            f"{'its copy, ' * (self.subject == 'copy')}{'while' if self.is_present else 'once'} {self.state}"
        )


class Forecaster:
    """Forecasts the policy of a configuration's schedd for many jobs, with the clock stopped."""

    def __init__(self, config: Config, context: Context) -> None:
        self.policy = JobPolicy(config.seen_by("SCHEDD"))
        self.now = int(context.clock())
        self._context = context
        # A second schedd has a configuration of its own, so only a copy's own rules are known there.
        is_elsewhere = config.is_defined("JOB_ROUTER_SCHEDD2_NAME")
        self._copy_policy = JobPolicy(Config(config.subsystem)) if is_elsewhere else self.policy
        self._memo = ReadSetMemo[tuple[Forecast | None]](lambda _: _FORECAST_BYTES)

    def outlook(self, job: Ad, copy: Ad | None, *, as_arrival: bool) -> dict[Situation, Forecast | None]:
        """The first rule to fire in each situation. `copy` is the routed ad, if the job is routed.

        The job starts from the state in its ad. If it has ended, or with `as_arrival`, it has just arrived.
        """
        if as_arrival or job.integer("JobStatus") not in _STATES:
            start = entering(job, IDLE, self.now)
        else:
            # An ad written by hand may lack its dates.
            start = entering(entering(Ad(), IDLE, self.now), job.integer("JobStatus") or IDLE, self.now) | job
        found = self._forecast(self.policy, start)
        if copy is not None and "RoutedToJobId" not in start and not (found and found.after == 0):
            start.set("RoutedToJobId", "0.0")
        outlook = dict(self._through_states(self.policy, "job", start, job.only(_MEASURED)))
        if copy is not None and "RoutedFromJobId" in copy:
            start = entering(copy, IDLE, self.now)
            outlook |= self._through_states(self._copy_policy, "copy", start, job.only(_MEASURED))
        return outlook

    def _through_states(
        self, policy: JobPolicy, subject: Subject, start: Ad, usage: Ad
    ) -> Iterator[tuple[Situation, Forecast | None]]:
        state = _STATES[start.integer("JobStatus")]
        found = self._forecast(policy, start)
        yield Situation(subject, state, subject == "job"), found
        action = found.firing.rule.action if found and found.after == 0 else None
        if state == "idle" and not action:
            yield (
                Situation(subject, "running"),
                self._forecast(policy, entering(start, RUNNING, self.now) | usage),
            )
        if state != "held" and action != "remove":
            yield Situation(subject, "held"), self._forecast(policy, entering(start, HELD, self.now))

    def _forecast(self, policy: JobPolicy, job: Ad) -> Forecast | None:
        def compute(seen: AdView) -> tuple[Forecast | None]:
            # In a tuple, since a memo cannot keep None.
            return (forecast(policy, seen, self._context, self.now),)

        return self._memo.result(job, compute, policy)[0]
