"""GPUs and the like: a slot lists them in `AvailableX`, and a job picks among them with `RequireX`."""

import re
from collections.abc import Iterator

from shunter.classad.ad import AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import Value
from shunter.match.clause_results import ClauseEvaluator
from shunter.match.conjuncts import Conjunct
from shunter.match.slots import Mask

_MAX_DEVICES = 16


def tested_devices(clause: Conjunct, job: AdView) -> str:
    """Return the resource, such as "GPUs", whose devices the clause tests.

    The result is empty unless condor_submit added the clause for a command such as `require_gpus`.
    """
    found = clause.appended and re.match(r"countMatches\(MY\.Require(\w+),", clause.text)
    return found[1] if found and f"Require{found[1]}" in job else ""


def device_counts(evaluator: ClauseEvaluator, resource: str, among: Mask) -> set[int]:
    """The different numbers of free devices that these slots have."""
    counts = _on_slots(evaluator, f"size(Available{resource})", among)
    return {count for count in counts if type(count) is int}


def device_values(evaluator: ClauseEvaluator, resource: str, name: str, among: Mask) -> list[Value]:
    """Return the distinct values of the property `name` among these slots' free devices, such as GPUs.

    Numbers come first and then strings, each sorted.
    """
    found = [
        each
        for index in range(min(max(device_counts(evaluator, resource, among), default=0), _MAX_DEVICES))
        for each in _on_slots(evaluator, f"Available{resource}[{index}][{format_value(name)}]", among)
    ]
    numbers = {each for each in found if isinstance(each, int | float)}
    return [*sorted(numbers), *sorted({each for each in found if isinstance(each, str)})]


def _on_slots(evaluator: ClauseEvaluator, text: str, among: Mask) -> Iterator[Value | None]:
    expression = compile_expression(parse(text))
    values = evaluator.slots.apply(
        lambda slot: evaluate_or_error(expression, slot, None, evaluator.context), among
    ).each
    return evaluator.slots.pick(values, among)
