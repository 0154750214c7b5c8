"""The rules that a job must meet before any route is tried."""

from shunter.classad.printer import format_value
from shunter.config.text import SourceText
from shunter.transform.condition import Condition

SOURCE_CONSTRAINT = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT"
_FILE = "<router>"


class Rule:
    """`condition` sees the job as both MY and TARGET. `failure` says what it means when that is not true."""

    __slots__ = ("condition", "failure")

    def __init__(self, condition: Condition, failure: str) -> None:
        self.condition = condition
        self.failure = failure


def _rule(expression: str, failure: str) -> Rule:
    return Rule(Condition(SourceText.of(expression, _FILE), old=False), failure)


# Apart from the others, since it reads what differs from job to job.
IS_A_JOB = _rule("ProcId >= 0", "it is a cluster ad, or has no ProcId")


def eligibility_rules(router_name: str, source_constraint: Condition | None) -> list[Rule]:
    rules = [
        _rule("JobStatus == 1", "it is not idle"),
        _rule(
            "StageInStart is undefined || StageInFinish isnt undefined", "its input is still being spooled"
        ),
        _rule('Managed isnt "External" && Managed isnt "ScheddDone"', "it is managed already"),
        _rule(f"RoutedBy isnt {format_value(router_name)}", "it is a routed copy"),
        _rule("isString(Owner)", "it has no Owner"),
        _rule("JobUniverse isnt undefined", "it has no JobUniverse"),
    ]
    if source_constraint:
        rules.append(Rule(source_constraint, f"it fails {SOURCE_CONSTRAINT} ({source_constraint.span})"))
    return rules
