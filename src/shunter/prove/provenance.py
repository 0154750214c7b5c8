"""Find the lines behind a counterexample, with the machinery of `diff`."""

from shunter.diff.blame import Side, SideName
from shunter.diff.submission import Arrival
from shunter.routing.router import Outcome, Router
from shunter.smt.inputs import Example
from shunter.submit.schedd import Admission


def side_of(name: SideName, router: Router, example: Example, outcome: Outcome) -> Side:
    """Wrap an example job's outcome as a `Side`, from which `diff` finds the lines that caused a change.

    The job is treated as already accepted by the schedd, so no job transform is applied to it.
    """
    return Side(name, router, Arrival(Admission(example.job, example.job)), outcome)
