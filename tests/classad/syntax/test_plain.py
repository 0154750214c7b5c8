"""The short cuts between a value and its line give what printing and parsing give."""

from hypothesis import example, given
from hypothesis import strategies as st

from shunter.classad.ad import Ad, line_node, make_line, value_line
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate, evaluate_attribute
from shunter.classad.syntax.nodes import Binary, ListNode, Literal
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import ERROR, LARGEST_INTEGER, SMALLEST_INTEGER, UNDEFINED

STRINGS = st.text('a"\\\n n}é', max_size=5)
SCALARS = (
    STRINGS
    | st.integers(SMALLEST_INTEGER, LARGEST_INTEGER)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([True, False, UNDEFINED, ERROR, 2.5])
)


def assert_round_trip(node):
    value = evaluate(compile_expression(node))
    line, expected = value_line("A", value), make_line("A", node)
    assert (type(line), line, line_node(line)) == (type(expected), expected, node)
    assert format_value(evaluate_attribute(Ad({"a": line}), "A")) == format_value(value)


@given(SCALARS)
@example(SMALLEST_INTEGER)
def test_a_scalar(value):
    assert_round_trip(Literal(value))


@given(st.lists(SCALARS, max_size=3))
def test_a_list(values):
    assert_round_trip(ListNode(map(Literal, values)))


@given(STRINGS, STRINGS)
def test_two_strings_are_not_taken_for_one(left, right):
    line = make_line("A", Binary("=?=", Literal(left), Literal(right)))
    assert evaluate_attribute(Ad({"a": line}), "A") is (left == right)
