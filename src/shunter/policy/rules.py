"""Read the policy rules from a configuration, and find the one that fires for a job now."""

from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

from shunter.classad.ad import AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import attribute_or_error, evaluate_or_error
from shunter.classad.syntax.nodes import Node
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.values import UNDEFINED, Value, is_true
from shunter.config.errors import ConfigError
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.release import Change, Release
from shunter.routing.stock import BEFORE_SITE

PolicyAction = Literal["hold", "release", "remove"]

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING_OUTPUT, SUSPENDED = range(1, 8)
# HTCondor's hold codes.
USER_REQUEST, JOB_POLICY, JOB_POLICY_UNDEFINED, SPOOLING_INPUT = 1, 3, 5, 16
SYSTEM_POLICY, JOB_DURATION, EXECUTE_DURATION = 26, 46, 47

ACTIONS: tuple[PolicyAction, ...] = ("hold", "release", "remove")
_IS_RUNNING = f"(JobStatus == {RUNNING} || JobStatus == {SUSPENDED})"
_BEGAN = "JobCurrentStartExecutingDate"
# A self-checkpointing job's allowance starts again at each checkpoint.
_RESUMED = f"((TransferOutFinished ?: 0) > {_BEGAN} ? TransferOutFinished : {_BEGAN})"


class Formula:
    """An expression that is evaluated in a job. The offsets in `node` are offsets into `text`."""

    __slots__ = ("_code", "node", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.node = parse(text, old=True, lenient=True)
        self._code = compile_expression(self.node)

    def value(self, job: AdView, context: Context) -> Value:
        """Evaluate the expression in the job. A circular or runaway evaluation gives `error`."""
        return evaluate_or_error(self._code, job, None, context)


class PolicyRule(NamedTuple):
    """A condition under which a job is held, released or removed.

    `name` is the setting, or the job attribute, that states the rule. Only a setting has a `source`, which is
    its unexpanded value. `code` is the HoldReasonCode. `test` is the condition, and `reason` and `subcode`
    are the expressions, if any, for what to record when it fires.
    """

    name: str
    action: PolicyAction
    test: Formula
    code: int
    reason: Formula | None = None
    subcode: Formula | None = None
    source: SourceText | None = None

    def condition(self, job: AdView) -> Node:
        """The expression to show: for a rule such as PeriodicHold, what the job has under that name."""
        return (self.test.text == self.name and job.node(self.name)) or self.test.node

    def default_reason(self, job: AdView, value: str = "TRUE") -> str:
        """Return the HoldReason or the like that HTCondor records when a rule that fires gives none.

        `value` is the word for what the condition evaluated to.
        """
        if self.source is not None:
            subject = f"system macro SYSTEM_PERIODIC_{self.action.upper()} expression '{self.test.text}'"
        else:
            subject = f"job attribute {self.name} expression '{job.text(self.name)}'"
        return f"The {subject} evaluated to {'UNDEFINED' if self.code == JOB_POLICY_UNDEFINED else value}"


class Firing(NamedTuple):
    """A policy rule whose condition is true for a job, with the reason and subcode for the job's ad.

    `is_own_reason` is false if the rule gave no reason, so that `reason` is HTCondor's default text.
    """

    rule: PolicyRule
    reason: str
    subcode: int
    is_own_reason: bool


def _job_rule(name: str, action: PolicyAction) -> PolicyRule:
    test, reason, subcode = (Formula(name + suffix) for suffix in ("", "Reason", "SubCode"))
    return PolicyRule(name, action, test, JOB_POLICY, reason, subcode)


def _duration_rule(kind: str, is_exceeded: str, code: int) -> PolicyRule:
    name = f"Allowed{kind.title()}Duration"
    reason = f'strcat("The job exceeded allowed {kind} duration of ", interval({name}))'
    return PolicyRule(name, "hold", Formula(f"{_IS_RUNNING} && {is_exceeded} {name}"), code, Formula(reason))


ON_EXIT_HOLD, ON_EXIT_REMOVE = _job_rule("OnExitHold", "hold"), _job_rule("OnExitRemove", "remove")


def _timer_rules(release: Release) -> list[PolicyRule]:
    later = ">=" if release.has(Change.EXECUTE_DURATION_FROM_START) else ">"
    return [
        _duration_rule("job", "time() - ShadowBday >=", JOB_DURATION),
        _duration_rule("execute", f"{_BEGAN} {later} ShadowBday && time() - {_RESUMED} >", EXECUTE_DURATION),
        PolicyRule(
            "TimerRemove",
            "hold",
            Formula("!isInteger(TimerRemove) && !isReal(TimerRemove)"),
            JOB_POLICY_UNDEFINED,
        ),
        PolicyRule("TimerRemove", "remove", Formula("TimerRemove >= 0 && TimerRemove < time()"), JOB_POLICY),
    ]


def system_rule_names(config: Config, action: PolicyAction) -> list[str]:
    """List an action's settings in order: each SYSTEM_PERIODIC_<ACTION>_<name>, then the unnamed one."""
    base = f"SYSTEM_PERIODIC_{action.upper()}"
    tags = {tag.upper(): tag for tag in config.names(f"{base}_NAMES") if tag.upper() != "NAMES"}
    return [*(f"{base}_{tag}" for tag in tags.values()), base]


class JobPolicy:
    """The periodic rules, in the order in which HTCondor tests them. The first that fires decides.

    A setting that does not parse is left out, as a schedd leaves it out, and is listed in `unparsable`. An
    action's settings are left out and listed in `unknown` if their macros cannot be expanded here. `settings`
    has the expanded text of every policy setting in use. Without `built_in`, the rules of the built-in CE
    defaults are left out too.
    """

    def __init__(self, config: Config, *, built_in: bool = True) -> None:
        self.config = config
        self.settings: dict[str, str] = {}
        self.unknown: dict[str, ConfigError] = {}
        self.unparsable: dict[str, ParseError] = {}
        self.rules = _timer_rules(config.release)
        for action in ACTIONS:
            self.rules.append(_job_rule(f"Periodic{action.title()}", action))
            try:
                self.rules += list(self._system_rules(action, built_in))
            except ConfigError as error:
                self.unknown[f"SYSTEM_PERIODIC_{action.upper()}"] = error
        self._max_releases = (
            config.integer("SYSTEM_MAX_RELEASES", -1) if config.release.has(Change.MAX_RELEASES) else -1
        )

    def _system_rules(self, action: PolicyAction, built_in: bool) -> Iterator[PolicyRule]:
        for name in system_rule_names(self.config, action):
            if self.config.is_defined(name) and (built_in or not self._is_built_in(name)):
                # The built-in reasons are not in a CE's words. They are there for settings that extend them.
                reason, subcode = (
                    None if self._is_built_in(detail) else self._formula(detail)
                    for detail in (f"{name}_REASON", f"{name}_SUBCODE")
                )
                if test := self._formula(name):
                    yield PolicyRule(
                        name, action, test, SYSTEM_POLICY, reason, subcode, self.config.source(name)
                    )

    def _is_built_in(self, name: str) -> bool:
        definition = self.config.definition(name)
        return definition is not None and definition.span.file == BEFORE_SITE

    def _formula(self, name: str) -> Formula | None:
        if not (text := self.config.get(name)):
            return None
        self.settings[name] = text
        try:
            return Formula(text)
        except ParseError as error:
            self.unparsable[name] = error
            return None

    def applicable(self, job: AdView, actions: Container[PolicyAction] = ACTIONS) -> list[PolicyRule]:
        """List, in order, the rules with these actions that HTCondor tests given the job's present status."""
        status = attribute_or_error(job, "JobStatus")
        applies = {
            "hold": status not in (HELD, COMPLETED, REMOVED),
            "release": status == HELD and self._may_release(job),
            "remove": status != REMOVED,
        }
        return [
            rule
            for rule in self.rules
            if rule.action in actions and applies[rule.action] and (rule.source or rule.name in job)
        ]

    def _may_release(self, job: AdView) -> bool:
        holds = attribute_or_error(job, "NumHolds")
        is_spent = self._max_releases != -1 and (holds if type(holds) is int else 0) >= self._max_releases
        # Only its user releases a job that the user held.
        return not is_spent and attribute_or_error(job, "HoldReasonCode") != USER_REQUEST

    def firing(
        self, job: AdView, context: Context, actions: Container[PolicyAction] = ACTIONS
    ) -> Firing | None:
        """Return the first rule with one of these actions whose condition is true now, or None if none is."""
        return next(filter(None, (fire(rule, job, context) for rule in self.applicable(job, actions))), None)


def fire(rule: PolicyRule, job: AdView, context: Context) -> Firing | None:
    """Test one policy rule on a job. Return the `Firing`, or None if the condition is not true."""
    if not is_true(rule.test.value(job, context)):
        return None
    reason, subcode = (
        each.value(job, context) if each else UNDEFINED for each in (rule.reason, rule.subcode)
    )
    text = " ".join(reason.splitlines()) if isinstance(reason, str) else ""
    return Firing(rule, text or rule.default_reason(job), subcode if type(subcode) is int else 0, bool(text))
