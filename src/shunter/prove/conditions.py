"""Whether a condition, taken by itself, can be true and can be false."""

from __future__ import annotations

from shunter.classad.eval.context import Context
from shunter.classad.syntax.nodes import Node, Reference, rewrite
from shunter.config.table import Config
from shunter.smt import operators
from shunter.smt.expressions import Evaluator
from shunter.smt.inputs import UnknownJob
from shunter.smt.solver import Solver, Undecided, attempt
from shunter.smt.state import Placeholders, State
from shunter.smt.terms import boolean


class ConditionSolver:
    """Proves that a condition is never true, or never false, whatever the values of its attributes."""

    def __init__(self, config: Config, context: Context, seconds: float) -> None:
        job = UnknownJob(has_arrived=False)
        self._evaluator = Evaluator(State(job, Placeholders(), config, context), None)
        self._solver = Solver(job, seconds)

    def is_never(self, truth: bool, condition: Node) -> bool:
        """Whether it is proved that the condition never evaluates to `truth`, whatever its attributes.

        Never true does not mean always false, since a condition can also be undefined or an error.
        """
        value = attempt(self._evaluator.condition, rewrite(condition, _as_own_attribute))
        if isinstance(value, Undecided):
            return False
        return self._solver.is_impossible(operators.truth(value).guard(boolean(truth)))


def _as_own_attribute(node: Node) -> Node:
    """`x`, `MY.x` and `TARGET.x` as three attributes, since a bare name may be found in either ad."""
    return Reference(f"{node.prefix}.{node.name}") if type(node) is Reference and node.prefix else node
