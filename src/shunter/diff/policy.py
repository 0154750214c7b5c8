"""Compare what the two configurations' hold and remove policies do to a job."""

from collections.abc import Iterator

from shunter.classad.ad import Ad
from shunter.diff.blame import Cause, Side, cause_of_edit
from shunter.policy.forecast import Forecast, duration
from shunter.policy.outlook import Forecaster, Situation
from shunter.policy.rules import PolicyAction
from shunter.routing.stock import is_stock

_PARTICIPLES = {"hold": "held", "release": "released", "remove": "removed"}

PolicyChange = tuple[Situation, Forecast | None, Forecast | None]


def policy_changes(
    forecasters: tuple[Forecaster, Forecaster], jobs: tuple[Ad, Ad], copies: tuple[Ad | None, Ad | None]
) -> Iterator[PolicyChange]:
    """Yield each situation in which the two hold and remove policies treat a new job differently.

    They differ if the action or its delay does. Each item has the situation, and the old and new forecasts.
    """
    old, new = (
        each.outlook(job, copy, as_arrival=True)
        for each, job, copy in zip(forecasters, jobs, copies, strict=True)
    )
    seen = set()
    for situation, after in new.items():
        if situation not in old or _effect(before := old[situation]) == _effect(after):
            continue
        # A copy that now fares as its source does adds nothing.
        if fate(before) != (words := fate(after)) and (situation.state, words) not in seen:
            seen.add((situation.state, words))
            yield situation, before, after


def _effect(found: Forecast | None) -> tuple[PolicyAction, int] | None:
    return found and (found.firing.rule.action, found.after)


def fate(found: Forecast | None) -> str:
    """Describe a policy forecast in words, such as "held after 30 min"; for None, "left alone"."""
    if found is None:
        return "left alone"
    when = f"after {duration(found.after)}" if found.after else "at once"
    return f"{_PARTICIPLES[found.firing.rule.action]} {when}"


def cause_of_fate(old: Side, new: Side, before: Forecast | None, after: Forecast | None) -> Cause:
    """Return the line to blame for a change in when a job is held or removed.

    That is the policy clause that fires sooner or, if it is a stock clause, the site's setting that changed
    it.
    """
    is_new = after is not None and (
        before is None or after.after <= before.after or after.span == before.span
    )
    side, found = (new, after) if is_new else (old, before)
    assert found
    name = found.firing.rule.name
    if is_stock(found.span) and (cause := cause_of_edit(old, new, "SCHEDD", name)):
        return cause
    return side.cause(found.span, f"{name}: `{found.clause.text}`")
