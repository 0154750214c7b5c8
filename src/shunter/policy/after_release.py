"""Predict whether policy would remove a held job as soon as it was released.

It is not certain: policy is tested only now and then, so a job can pass through a state unseen.
"""

from collections.abc import Iterator

from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.context import Context
from shunter.policy.forecast import Forecast, entering, forecast_among
from shunter.policy.rules import IDLE, RUNNING, JobPolicy

_HOLD_DETAILS = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
# A rule that fires within this many seconds leaves the job no time to do anything.
_AT_ONCE = 60


def removal_after_release(policy: JobPolicy, job: Ad, context: Context) -> Forecast | None:
    """The first remove rule to fire as the released job goes idle, is routed and starts; None if none does.

    Hold rules are left out, because whoever releases a job must deal with those first. A copy is not routed.
    """
    now = int(context.clock())
    for ad in _states(job, now):
        rules = policy.applicable(ad, ("remove",))
        if (found := forecast_among(rules, policy.config, context, now, ad)) and found.after <= _AT_ONCE:
            return found
    return None


def _states(held: Ad, now: int) -> Iterator[AdView]:
    """Unlike a new arrival, a released job keeps its history, such as NumJobStarts."""
    job = held | Ad.of({"JobStatus": IDLE, "EnteredCurrentStatus": now})
    for name in _HOLD_DETAILS:
        if node := job.node(name):
            job.set_node(f"Last{name}", node)
            job.delete(name)
    yield job
    if "RoutedFromJobId" not in job and job.string("RoutedToJobId") is None:
        yield (job := job | Ad.of({"RoutedToJobId": "0.0"}))
    yield entering(job, RUNNING, now)
