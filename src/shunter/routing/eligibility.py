"""The rules that a job must meet before any route is tried."""

from functools import partial
from typing import NamedTuple

from shunter.classad.ad import AdView
from shunter.classad.eval.context import Context
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import type_name
from shunter.config.text import SourceText
from shunter.diagnostics import Span
from shunter.memo import ReadSetMemo
from shunter.transform.condition import Condition

SOURCE_CONSTRAINT = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT"
_FILE = "<router>"


class Rule(NamedTuple):
    """One requirement for eligibility. `failure` says what it means when `condition` is not true.

    The job is TARGET, and also MY unless `my` is set. Only a rule that the site wrote has a `span`.
    """

    condition: Condition
    failure: str
    span: Span | None = None
    my: AdView | None = None

    def holds(self, job: AdView, context: Context) -> bool:
        """Whether the job meets the rule."""
        return self.condition.holds(job if self.my is None else self.my, context, job)

    def __str__(self) -> str:
        return f"{self.failure} ({self.span})" if self.span else self.failure


def _rule(expression: str, failure: str) -> Rule:
    return Rule(Condition(SourceText.of(expression, _FILE), old=False), failure)


class Eligibility:
    """Decides whether the router considers a job at all, by its own rules and the source constraint."""

    def __init__(
        self,
        router_name: str,
        source_constraint: Condition | None,
        context: Context,
        my: AdView | None = None,
    ) -> None:
        """Build the rules. `my` is the ad that the source constraint sees as MY, if that is not the job."""
        self.rules = [
            _rule("ProcId >= 0", "it is a cluster ad, or has no ProcId"),
            _rule("JobStatus == 1", "it is not idle"),
            _rule(
                "StageInStart is undefined || StageInFinish isnt undefined",
                "its input is still being spooled",
            ),
            _rule('Managed isnt "External" && Managed isnt "ScheddDone"', "it is managed already"),
            _rule(f"RoutedBy isnt {format_value(router_name)}", "it is a routed copy"),
            _rule("isString(Owner)", "it has no Owner"),
            _rule("JobUniverse isnt undefined", "it has no JobUniverse"),
        ]
        if source_constraint:
            self.rules.append(
                Rule(source_constraint, f"it fails {SOURCE_CONSTRAINT}", source_constraint.span, my)
            )
        self._first_failure = partial(_first_failure, self.rules, context)
        # The first rule reads what differs from job to job, which would defeat the memo.
        self._other_failure = partial(_first_failure, self.rules[1:], context)
        self._memo = ReadSetMemo[str](context=context, only_repeats=True)

    def failure(self, job: AdView) -> str:
        """Why the job is not eligible; empty if it is."""
        if (job.text("procid") or "").isdigit():
            failure = self._memo.result(job, self._other_failure)
        else:
            failure = self._first_failure(job)
        return failure and failure + _damage_hint(job)


def _damage_hint(job: AdView) -> str:
    """Words to add to the reason if the job's file seems to have been damaged, and otherwise empty."""
    # A history that has been through a spreadsheet or a database may have `5.0` or `"5"` for `5`.
    for name in ("ProcId", "JobStatus", "JobUniverse"):
        if isinstance(value := job.literal(name), str | float):
            return f"; its {name} is a {type_name(value)}, and must be an integer"
    if job.integer("ProcId") != -1 and ("Owner" not in job or "JobUniverse" not in job):
        return "; a blank line may have split its ad in two"
    return ""


def _first_failure(rules: list[Rule], context: Context, job: AdView) -> str:
    return next((str(rule) for rule in rules if not rule.holds(job, context)), "")
