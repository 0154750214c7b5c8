"""Hold and remove policy.

A schedd does not apply the periodic kind to a claimed job, so the router must. The embedded queue needs the
rest as well: periodic release, and what follows a job's exit.
"""

import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.eval.scope import Expression
from shunter.classad.syntax.nodes import Node
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import unparse
from shunter.classad.values import UNDEFINED, Value, is_true
from shunter.config.table import Config
from shunter.daemon import mirror
from shunter.daemon.job import (
    COMPLETED,
    HELD,
    REMOVED,
    RUNNING,
    SUSPENDED,
    Edits,
    JobId,
    integer,
    status,
)
from shunter.daemon.queue import Change, ChangeKind, Event
from shunter.daemon.settings import setting_error

log = logging.getLogger(__name__)

# HTCondor's hold codes.
USER_REQUEST, JOB_POLICY, JOB_POLICY_UNDEFINED = 1, 3, 5
SYSTEM_POLICY, JOB_DURATION, EXECUTE_DURATION = 26, 46, 47


def _compiled(text: str) -> Expression:
    return compile_expression(parse(text, old=True))


class Rule(NamedTuple):
    """`key` is an attribute without which the rule cannot fire, and `describe` gives the default reason."""

    key: str
    test: Expression
    describe: Callable[[Ad], str]
    code: int
    reason: Expression | None = None
    subcode: Expression | None = None


def _describing(attribute: str, value: str = "TRUE") -> Callable[[Ad], str]:
    return lambda ad: f"The job attribute {attribute} expression '{ad.text(attribute)}' evaluated to {value}"


def _job_rule(name: str) -> Rule:
    test, reason, subcode = (_compiled(name + suffix) for suffix in ("", "Reason", "SubCode"))
    return Rule(name.lower(), test, _describing(name), JOB_POLICY, reason, subcode)


def _duration_rule(kind: str, start: str, condition: str, code: int) -> Rule:
    name = f"Allowed{kind.title()}Duration"
    running = f"(JobStatus == {RUNNING} || JobStatus == {SUSPENDED})"
    reason = f'strcat("The job exceeded allowed {kind} duration of ", interval({name}))'
    test = f"{running} && {condition} && time() - {start} >= {name}"
    return Rule(name.lower(), _compiled(test), _describing(name), code, _compiled(reason))


def _system_rules(config: Config, base: str) -> Iterator[Rule]:
    tags = [f"_{tag}" for tag in config.names(f"{base}_NAMES") if tag.upper() != "NAMES"]
    for name in (base + tag for tag in [*tags, ""]):
        if test := _setting(config, name):
            yield _system_rule(
                name, test, _setting(config, f"{name}_REASON"), _setting(config, f"{name}_SUBCODE")
            )


def _system_rule(name: str, test: Node, *details: Node | None) -> Rule:
    text = f"The system macro {name} expression '{unparse(test, old=True)}' evaluated to TRUE"
    reason, subcode = (compile_expression(node) if node else None for node in details)
    return Rule("jobstatus", compile_expression(test), lambda _: text, SYSTEM_POLICY, reason, subcode)


def _setting(config: Config, name: str) -> Node | None:
    """A policy that does not parse is no ground for refusal: a stock CE has one."""
    try:
        return parse(text, old=True, lenient=True) if (text := config.get(name)) else None
    except ParseError as error:
        log.warning(
            "%s", setting_error(config, name, f"is ignored, as the schedd ignores it: {error.message}")
        )
        return None


class Policy:
    def __init__(self, config: Config, context: Context) -> None:
        self._context = context
        began = "JobCurrentStartExecutingDate"
        timer = "TimerRemove"
        bad_timer = _compiled(f"!isInteger({timer}) && !isReal({timer})")
        holds = [_job_rule("PeriodicHold"), *_system_rules(config, "SYSTEM_PERIODIC_HOLD")]
        removals = [_job_rule("PeriodicRemove"), *_system_rules(config, "SYSTEM_PERIODIC_REMOVE")]
        # In HTCondor's order: the first to fire decides.
        self._rules = [
            (HELD, _duration_rule("job", "ShadowBday", "true", JOB_DURATION)),
            (HELD, _duration_rule("execute", began, f"{began} > ShadowBday", EXECUTE_DURATION)),
            (HELD, Rule(timer.lower(), bad_timer, _describing(timer, "UNDEFINED"), JOB_POLICY_UNDEFINED)),
            (
                REMOVED,
                Rule(timer.lower(), _compiled(f"{timer} >= 0 && {timer} < time()"), _describing(timer), 0),
            ),
            *((HELD, rule) for rule in holds),
            *((REMOVED, rule) for rule in removals),
        ]
        self._releases = [_job_rule("PeriodicRelease"), *_system_rules(config, "SYSTEM_PERIODIC_RELEASE")]
        self._exit_hold, self._exit_remove = _job_rule("OnExitHold"), _job_rule("OnExitRemove")

    def verdict(self, job: JobId, source: Ad, now: int) -> Change | None:
        current = status(source)
        if current in (REMOVED, COMPLETED):
            return None
        for new_status, rule in self._rules:
            if new_status != current and rule.key in source.lines and self._fires(rule, source):
                return self._change(job, source, new_status, rule, now)
        return None

    def why_release(self, ad: Ad) -> str | None:
        """Only its user releases a job that the user held."""
        if status(ad) != HELD or integer(ad, "HoldReasonCode") == USER_REQUEST:
            return None
        firing = (rule for rule in self._releases if self._fires(rule, ad))
        return next((rule.describe(ad) for rule in firing), None)

    def hold_on_exit(self, job: JobId, ad: Ad, now: int) -> Edits | None:
        if not self._fires(self._exit_hold, ad):
            return None
        return self._change(job, ad, HELD, self._exit_hold, now).edits

    def why_run_again(self, ad: Ad) -> str | None:
        """A job leaves unless OnExitRemove is false: undefined will not keep it."""
        value = self._value(self._exit_remove.test, ad)
        stays = isinstance(value, int | float) and not value
        return _describing("OnExitRemove", "FALSE")(ad) if stays else None

    def _value(self, expression: Expression | None, ad: Ad) -> Value:
        return UNDEFINED if expression is None else evaluate_or_error(expression, ad, None, self._context)

    def _fires(self, rule: Rule, ad: Ad) -> bool:
        return is_true(self._value(rule.test, ad))

    def _change(self, job: JobId, source: Ad, new_status: int, rule: Rule, now: int) -> Change:
        reason, subcode = self._value(rule.reason, source), self._value(rule.subcode, source)
        reason = (
            " ".join(reason.splitlines()) if reason and isinstance(reason, str) else rule.describe(source)
        )
        if new_status == REMOVED:
            edits = mirror.removing(source, reason, now)
            return Change(ChangeKind.POLICY, job, f"removed by policy: {reason}", source, edits)
        edits = mirror.holding(source, reason, rule.code, subcode if type(subcode) is int else 0, now)
        return Change(
            ChangeKind.POLICY, job, f"held by policy: {reason}", source, edits, events=(Event.HELD,)
        )
