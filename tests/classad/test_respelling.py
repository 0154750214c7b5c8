"""The short cuts to a printed line give what parsing and printing give."""

import random

import pytest

from shunter.classad.ad import ExactLine, line_node, make_line, value_line
from shunter.classad.lines import expression_pair
from shunter.classad.nodes import Literal
from shunter.classad.parser import ParseError, parse
from shunter.diagnostics import ShunterError
from shunter.transform.jobtext import conceal, parse_statement_value, set_line

TOKENS = r"""a a1 _2b e5 E+1 x1 MY is true parent 0 1 17 007 1e5 .5 9.3 0.12345678901234567
9223372036854775808 . . + - - ! ( ) ( ) { } [ ] , ? : ?: =?= && = "" "s1" "\" "\"" 'q1' // f1( absTime( é"""


@pytest.mark.parametrize("old", [True, False])
def test_random_tokens(old):
    dice, valid = random.Random(1), 0
    for _ in range(15_000):
        text = dice.choice(("", " ")).join(dice.choices(TOKENS.split(), k=dice.randint(1, 4)))
        try:
            node = parse(text, old=old)
        except ParseError:
            with pytest.raises(ParseError):
                expression_pair("A", text, old=old)
            continue
        # The short cut is taken from the second time on.
        for _ in range(2):
            _, line = expression_pair("A", text, old=old)
            assert (line, line_node(line)) == (make_line("A", node), node), text
        valid += 1
    assert valid > 2000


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


def test_pasted_job_text():
    dice, tokens, valid = random.Random(1), [*TOKENS.split(), '"', '"', "a || b", "/*", "*/"], 0
    for _ in range(20_000):
        parts = dice.choices(tokens, k=dice.randint(0, 3))
        parts.insert(
            dice.randint(0, len(parts)), conceal("".join(dice.choices(tokens, k=dice.randint(1, 2))))
        )
        text = dice.choice(("{}", '"{}"', "({})", 'f("{}")')).format("".join(parts))
        try:
            node = parse_statement_value(text, evaluates=False)
        except ShunterError:
            with pytest.raises(ShunterError):
                set_line("A", text)
            continue
        assert set_line("A", text) == make_line("A", node), text
        valid += 1
    assert valid > 5000
