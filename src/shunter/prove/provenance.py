"""Find the lines behind a counterexample, with the machinery of `diff`."""

from shunter.diff.blame import Side, SideName
from shunter.diff.submission import Arrival
from shunter.routing.router import Outcome, Router
from shunter.smt.inputs import Example
from shunter.submit.schedd import Admission


def side_of(name: SideName, router: Router, example: Example, outcome: Outcome) -> Side:
    """The outcome in the form in which `diff` finds the lines behind it. The job is past the schedd."""
    return Side(name, router, Arrival(Admission(example.job, example.job)), outcome)
