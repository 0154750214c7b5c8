"""Say which hold or remove policy applies to a job, now or later."""

from collections.abc import Iterator
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.diagnostics import Span
from shunter.explanation.attempts import ClauseReport
from shunter.explanation.provenance import Provenance
from shunter.policy.forecast import Forecast
from shunter.policy.outlook import Forecaster, Situation, State, Subject
from shunter.policy.rules import PolicyAction
from shunter.routing.stock import is_stock


class PolicyEvent(NamedTuple):
    """A forecast that the policy `rule` will act on a job or its copy after `after` seconds in `state`.

    `is_present` says that the job is in that state already, and then `after` counts from now. `span` is where
    the clause is written; a rule that came with the job has none. `reason` is the rule's own, if it gives
    one. `is_routine` marks what a stock CE does to every job in a state that is still to come.
    """

    subject: Subject
    state: State
    is_present: bool
    action: PolicyAction
    after: int
    rule: str
    span: Span | None
    tests: tuple[ClauseReport, ...]
    reason: str
    is_routine: bool


def policy_events(
    forecaster: Forecaster, job: Ad, copy: Ad | None, history: Provenance
) -> Iterator[PolicyEvent]:
    """Yield what the hold and remove policy would do to the job and its routed copy, state by state.

    A clause that would fire alike in several situations is given once.
    """
    seen = set()
    for situation, found in forecaster.outlook(job, copy, as_arrival=False).items():
        if found and (key := (found.firing.rule.name, found.clause.text, found.after)) not in seen:
            seen.add(key)
            writes = history.writes(found.firing.rule.name.lower()) if situation.subject == "copy" else []
            span = found.span or (writes[-1].span if writes else None)
            yield _event(situation, found, span, forecaster.now)


def _event(situation: Situation, found: Forecast, span: Span | None, now: int) -> PolicyEvent:
    rule = found.firing.rule
    # The date on which a job enters a later state is made up, and would only confuse.
    tests = tuple(ClauseReport.of(each, lambda read: read.value != now) for each in found.clause.supporters())
    reason = found.firing.reason if found.firing.is_own_reason and not is_stock(span) else ""
    is_routine = is_stock(span) and not situation.is_present
    return PolicyEvent(*situation, rule.action, found.after, rule.name, span, tests, reason, is_routine)
