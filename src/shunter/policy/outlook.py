"""Forecast policy for each state that a job and its routed copy will pass through."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad, AdView, assignments
from shunter.classad.eval.context import Context
from shunter.classad.views import derived, overlay
from shunter.config.table import Config
from shunter.memo import ReadSetMemo
from shunter.policy.forecast import Forecast, candidates, entering, forecast_among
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
_LINK = assignments({"RoutedToJobId": "0.0"})
_FORECAST_BYTES = 2000


class Situation(NamedTuple):
    """A case to forecast: the source job or its routed copy, in one state, such as idle or running.

    `is_present` says that the job is in that state already.
    """

    subject: Subject
    state: State
    is_present: bool = False

    def __str__(self) -> str:
        """A phrase for a report, such as "while idle" or "its copy, once running"."""
        return (
            f"{'its copy, ' * (self.subject == 'copy')}{'while' if self.is_present else 'once'} {self.state}"
        )


Outlook = dict[Situation, Forecast | None]


class Forecaster:
    """Predicts when a schedd's hold, release and remove rules will act on jobs and their routed copies.

    All predictions count from `now`, the time at which it was created.
    """

    def __init__(self, config: Config, context: Context) -> None:
        self.policy = JobPolicy(config.seen_by("SCHEDD"))
        self.now = int(context.clock())
        self._context = context
        # A second schedd has a configuration of its own, so only a copy's own rules are known there.
        is_elsewhere = config.is_defined("JOB_ROUTER_SCHEDD2_NAME")
        self._copy_policy = JobPolicy(Config(config.subsystem)) if is_elsewhere else self.policy
        self._outlooks = ReadSetMemo[Outlook](lambda found: _FORECAST_BYTES * len(found), only_repeats=True)
        # In a tuple, since a memo cannot keep None.
        self._forecasts = ReadSetMemo[tuple[Forecast | None]](lambda _: _FORECAST_BYTES, only_repeats=True)

    def outlook(self, job: AdView, copy: AdView | None, *, as_arrival: bool) -> Outlook:
        """Forecast the first policy rule to fire in each `Situation` of the job and of its copy.

        `copy` is the routed ad, if the job is routed. The job starts from the state in its ad. If it has
        ended, or with `as_arrival`, it is treated as newly arrived.
        """
        question = copy is not None, as_arrival
        outlook = self._outlooks.result(job, partial(self._of_job, *question), question)
        if copy is None or "RoutedFromJobId" not in copy:
            return outlook
        return outlook | self._outlooks.result(copy, self._of_copy)

    def _of_job(self, is_routed: bool, as_arrival: bool, job: AdView) -> Outlook:
        status = None if as_arrival else job.integer("JobStatus")
        if status is not None and status in _STATES:
            # An ad written by hand may lack its dates.
            dates = entering(entering(Ad(), IDLE, self.now), status, self.now)
            start = derived(job, lambda key: job.line(key) or dates.line(key))
        else:
            start = entering(job, IDLE, self.now)
        # The router will link the job to a copy, whose id is not known yet, unless policy acts first.
        if is_routed and (as_arrival or not self._fires_now(start)):
            start = overlay(start, _LINK)
        return dict(self._through_states(self.policy, "job", start, job))

    def _of_copy(self, copy: AdView) -> Outlook:
        return dict(self._through_states(self._copy_policy, "copy", entering(copy, IDLE, self.now), copy))

    def _fires_now(self, job: AdView) -> bool:
        found = self._forecast(self.policy, job)
        return found is not None and found.after == 0

    def _forecast(self, policy: JobPolicy, job: AdView) -> Forecast | None:
        """Memoize only the search among the candidates, since other rules often read a job's own dates."""
        if not (rules := candidates(policy, job, self._context, self.now)):
            return None
        search = partial(forecast_among, rules, policy.config, self._context, self.now)
        question = job.line("jobstatus"), *(rule.test for rule in rules)
        return self._forecasts.result(job, lambda ad: (search(ad),), question)[0]

    def _through_states(
        self, policy: JobPolicy, subject: Subject, start: AdView, measured: AdView
    ) -> Iterator[tuple[Situation, Forecast | None]]:
        state = _STATES[start.integer("JobStatus")]
        found = self._forecast(policy, start)
        yield Situation(subject, state, subject == "job"), found
        action = found.firing.rule.action if found and found.after == 0 else None
        if state == "idle" and not action:
            started = entering(start, RUNNING, self.now)
            running = derived(started, lambda key: (measured if key in _MEASURED else started).line(key))
            yield Situation(subject, "running"), self._forecast(policy, running)
        if state != "held" and action != "remove":
            held = entering(start, HELD, self.now)
            yield Situation(subject, "held"), self._forecast(policy, held)
