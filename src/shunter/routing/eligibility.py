"""The rules that a job must meet before any route is tried."""

from functools import partial

from shunter.classad.eval.scope import line_code
from shunter.classad.syntax.printer import format_value
from shunter.config.text import SourceText
from shunter.diagnostics import Span
from shunter.transform.condition import Condition
from shunter.transform.recall import Recall
from shunter.transform.run import Run

SOURCE_CONSTRAINT = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT"
_FILE = "<router>"


class Rule:
    """`condition` sees the job as both MY and TARGET. `failure` says what it means when that is not true.

    Only a rule that the site wrote has a `span`.
    """

    __slots__ = ("condition", "failure", "span")

    def __init__(self, condition: Condition, failure: str, span: Span | None = None) -> None:
        self.condition = condition
        self.failure = failure
        self.span = span

    def __str__(self) -> str:
        return f"{self.failure} ({self.span})" if self.span else self.failure


def _rule(expression: str, failure: str) -> Rule:
    return Rule(Condition(SourceText.of(expression, _FILE), old=False), failure)


class Eligibility:
    def __init__(self, router_name: str, source_constraint: Condition | None) -> None:
        is_a_job = _rule("ProcId >= 0", "it is a cluster ad, or has no ProcId")
        has_owner = _rule("isString(Owner)", "it has no Owner")
        self.rules = [
            is_a_job,
            _rule("JobStatus == 1", "it is not idle"),
            _rule(
                "StageInStart is undefined || StageInFinish isnt undefined",
                "its input is still being spooled",
            ),
            _rule('Managed isnt "External" && Managed isnt "ScheddDone"', "it is managed already"),
            _rule(f"RoutedBy isnt {format_value(router_name)}", "it is a routed copy"),
            has_owner,
            _rule("JobUniverse isnt undefined", "it has no JobUniverse"),
        ]
        if source_constraint:
            self.rules.append(
                Rule(source_constraint, f"it fails {SOURCE_CONSTRAINT}", source_constraint.span)
            )
        # Those two read what differs from job to job, which would leave little to remember.
        others = [rule for rule in self.rules if rule not in (is_a_job, has_owner)]
        self._other_failures = Recall(partial(_first_failure, others))

    def failure(self, run: Run) -> str:
        """Why the job is not eligible; empty if it is."""
        lines = run.ad.lines
        has_number = lines.get("procid", "")[len("ProcId = ") :].isdigit()
        if has_number and (owner := lines.get("owner")) and type(line_code[owner]) is str:
            return self._other_failures.result(run)
        return _first_failure(self.rules, run)


def _first_failure(rules: list[Rule], run: Run) -> str:
    return next((str(rule) for rule in rules if not rule.condition.holds(run.ad, run.context, run.ad)), "")
