"""Predict what policy will do to a job, and when, if nothing about the job changes.

The clock is wound forward in doubling steps until a rule holds, and the moment is then found by bisection.
So a rule that holds only within a window can be missed, but one that is reported does hold at that time.
"""

from bisect import bisect_left
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from shunter.classad.ad import AdView, Edits, assignments
from shunter.classad.analysis.clauses import Clause, examine
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.syntax.nodes import operands
from shunter.classad.values import is_true
from shunter.classad.views import overlay
from shunter.config.macros import find_macros
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.diagnostics import Span
from shunter.policy.rules import (
    HELD,
    IDLE,
    JOB_POLICY_UNDEFINED,
    RUNNING,
    SPOOLING_INPUT,
    Firing,
    JobPolicy,
    PolicyRule,
    fire,
)

# Seconds from now, doubling up to a little over a year.
_STEPS = [2**power for power in range(26)]
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_LONGEST_SEARCHED = 200
_START_DATES = ("JobCurrentStartDate", "JobCurrentStartExecutingDate", "ShadowBday")
_HISTORY = (
    *("JobStartDate", "NumHolds", "RoutedToJobId"),
    *("RemoteWallClockTime", "RemoteUserCpu", "RemoteSysCpu", "MemoryUsage", "ResidentSetSize"),
)


class Forecast(NamedTuple):
    """A prediction of the next policy rule to act on a job: `firing`, in `after` seconds, or 0 for now.

    `clause` is the operand of the rule's `||` that holds, with the values that it read. `span` is where a
    setting's clause was written; a job's own rule has none.
    """

    firing: Firing
    after: int
    clause: Clause
    span: Span | None


def duration(seconds: int) -> str:
    """Format seconds as text in at most two adjacent units, such as "2 h 5 min"."""
    parts: list[str] = []
    for unit, size in _UNITS:
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append(f"{count} {unit}" * bool(count))
    return " ".join(filter(None, parts[:2])) or "0 s"


def forecast(policy: JobPolicy, job: AdView, context: Context, now: int | None = None) -> Forecast | None:
    """Predict which periodic rule fires first for a job that stays in its present state, and when.

    Returns None if no rule is found to act on it. `now` defaults to the context's time.
    """
    now = int(context.clock()) if now is None else now
    return forecast_among(candidates(policy, job, context, now), policy.config, context, now, job)


def candidates(policy: JobPolicy, job: AdView, context: Context, now: int) -> list[PolicyRule]:
    """The rules that may be the first to fire: the first that holds now, or else those that read the time."""
    if attribute_or_error(job, "JobStatus") == HELD and (
        attribute_or_error(job, "HoldReasonCode") == SPOOLING_INPUT
    ):
        # A schedd tests no policy while a job's input is being spooled.
        return []
    then = _at(context, now)
    timed = []
    for rule in policy.applicable(job):
        clock_reads = then.unrepeatable
        if is_true(rule.test.value(job, then)):
            return [rule]
        if then.unrepeatable != clock_reads:
            timed.append(rule)
    return timed


def forecast_among(
    rules: list[PolicyRule], config: Config, context: Context, now: int, job: AdView
) -> Forecast | None:
    """Predict which of a job's `candidates` fires first, and when. `config` is where they were read."""
    if (first := _first_to_fire(rules, job, context, now)) is None:
        return None
    after, rule = first
    is_with_schedd = "RoutedToJobId" not in job and attribute_or_error(job, "JobStatus") != RUNNING
    if rule.code == JOB_POLICY_UNDEFINED and is_with_schedd:
        # A shadow or a router holds such a job. A schedd does nothing, and tests no further rule.
        return None
    then = _at(context, now + after)
    firing = fire(rule, job, then)
    assert firing
    for node in operands(rule.condition(job), "||"):
        if (clause := examine(node, job, None, then)).holds:
            break
    text = rule.test.text[node.start : node.end]
    span = None if rule.source is None else _origin(config, rule.source, text)
    return Forecast(firing, after, clause, span)


def entering(job: AdView, status: int, now: int) -> AdView:
    """Return a view of the job as it would be on entering `status` (IDLE, RUNNING or HELD) at `now`."""
    counter = {RUNNING: "NumJobStarts", HELD: "NumHolds"}.get(status)
    return overlay(
        job, _entry_edits(status, now, _count(job, counter) if counter else 0, "JobStartDate" in job)
    )


@lru_cache(maxsize=64)
def _entry_edits(status: int, now: int, times_before: int, has_started: bool) -> Edits:
    edits = assignments({"JobStatus": status, "EnteredCurrentStatus": now})
    if status == IDLE:
        edits |= dict.fromkeys(map(str.lower, (*_START_DATES, *_HISTORY)))
        return edits | assignments({"QDate": now, "NumJobStarts": 0, "NumShadowStarts": 0, "JobRunCount": 0})
    if status == HELD:
        return edits | assignments({"NumHolds": times_before + 1})
    dates = _START_DATES if has_started else (*_START_DATES, "JobStartDate")
    return edits | assignments({**dict.fromkeys(dates, now), "NumJobStarts": times_before + 1})


def _count(job: AdView, name: str) -> int:
    value = attribute_or_error(job, name)
    return value if type(value) is int else 0


def _at(context: Context, moment: int) -> Context:
    """A stopped clock. Chance is stopped too, so that a rule gives the same answer when tested again."""
    return Context(context.maps, lambda: moment, lambda: 0.5, context.user_home, context.release)


def _first_to_fire(
    rules: list[PolicyRule], job: AdView, context: Context, now: int
) -> tuple[int, PolicyRule] | None:
    """The first rule to hold and the seconds until it does, or None if none does within a year."""
    then = _at(context, now)

    def holding_after(seconds: int) -> list[PolicyRule]:
        then.clock = lambda: now + seconds
        return [rule for rule in rules if is_true(rule.test.value(job, then))]

    if at_once := holding_after(0):
        return 0, at_once[0]
    if not rules or (late := next(filter(holding_after, _STEPS), None)) is None:
        return None
    rules = holding_after(late)
    after = bisect_left(range(late), True, late // 2, key=lambda seconds: bool(holding_after(seconds)))
    return after, holding_after(after)[0]


@lru_cache(maxsize=256)
def _origin(config: Config, source: SourceText, clause: str) -> Span:
    """Where a clause of an expanded setting was written: in `source`, or in a macro that it uses."""
    if clause not in source.text:
        for macro in find_macros(source.text):
            inner = None if macro.function else config.definition(macro.body)
            if inner and clause in config.get(macro.body):
                return _origin(config, inner.value, clause)
    # The clause may have macros of its own, so only a part of it need be there.
    matcher = SequenceMatcher(None, source.text, clause[:_LONGEST_SEARCHED], autojunk=False)
    start, _, length = matcher.find_longest_match()
    return source.span(start, start + length)
