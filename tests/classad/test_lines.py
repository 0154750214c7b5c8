"""The short cuts to a printed line give what parsing and printing give."""

import pytest

from shunter.classad.ad import ExactLine, make_line, value_line
from shunter.classad.syntax.nodes import Literal


@pytest.mark.parametrize(
    "number", [0.0, -0.0, 2.0, 9.3, -1 / 7, 0.1 + 0.2, 1e16, 1e-300, 1.7976931348623157e308]
)
def test_reals(number):
    assert value_line("A", number) == make_line("A", Literal(number))


def test_lines_that_print_alike_can_differ():
    one, other = value_line("A", 0.1 + 0.2), value_line("A", 0.3)
    assert (type(one), str.__eq__(one, other)) == (ExactLine, True)
    assert one != other
    assert len({one, other, value_line("A", 0.1 + 0.2)}) == 2
