"""An attribute that is converted by its shape comes out as it would by itself."""

import random
from operator import add

import pytest

from shunter.classad.formats.fast.templates import Templates
from shunter.classad.formats.lines import LONG_FORM
from tests.classad.formats.conversions import CONVERSIONS, check, outcome

TEMPLATES = [
    "#",
    "# + #",
    '"#"',
    '"a #.#"',
    "{#,#}",
    "[#=1;b=#]",
    '[a=#;b="#"]',
    'f("#",-#)',
    "a.#",
    '"é\\#"',
]
TOKENS = r"""a # - . + ! ( ) ; , ? is e E+ " \ \\ \" ' // /* */ relTime( é & &# < /Expr( )/ 0 1"""
VARIANTS = [
    ["1", "17", "101", "999999999999999999"],
    ["9.3", "1.0", "0.5e-7", "1.234567890123456E+20", "0.12345678901234567"],
    ["a1", "e5", "E1", "t1", "u0041", "x41", "z9z"],
    ["1 a", "a//1", "0f", "1,2", "/1"],
]


def family(dice):
    """Texts that mostly have one shape, which may be damaged."""
    template = dice.choice(TEMPLATES)
    for token in dice.choices(TOKENS.split(), k=dice.choice((0, 1, 1, 2))):
        at = dice.randint(0, len(template))
        template = template[:at] + token + template[at:]
    first, *others = template.split("#")
    sorts = dice.choices(VARIANTS, k=len(others))
    return [first + "".join(map(add, map(dice.choice, sorts), others)) for _ in range(6)]


@pytest.mark.parametrize("format", CONVERSIONS)
def test_random_shapes(format):
    dice, (reading, writing) = random.Random(1), CONVERSIONS[format]

    frame = {"json": ['A": #', 'A": "#"', 'A": "/Expr(#)/"'], "xml": [f'A"><{t}>#</{t}>' for t in "sier"]}
    for _ in range(700):
        around = dice.choice(frame.get(format, ["A = #"]))
        for text in family(dice):
            check(reading, around.replace("#", text))
            if writing and type(line := outcome(LONG_FORM.plainly, f"A = {text}")) is tuple:
                check(reading, check(writing, line[1]))


def test_a_shape_that_recurs_is_not_parsed_again():
    parsed = []
    templates = Templates(lambda piece: parsed.append(piece) or LONG_FORM.plainly(piece)[1])
    # Enough of them for the shape to get a regex of its own.
    for number in range(1, 600):
        piece = f'A = x{number}>{number}.5&&y=="v{number}"'
        assert templates.fill("A", piece) == (LONG_FORM.plainly(piece)[1] if number > 1 else None)
    assert templates.fill("A", 'A = x1>0.12345678901234567&&y=="v1"') is None
    assert len(parsed) == 2


@pytest.mark.parametrize("dropped", ['"0271828182800000101!" /* # */', '[a=#;a="0271828182800000101!"]'])
def test_text_that_spells_a_dropped_placeholder_stays(dropped):
    for number in "1234":
        assert '"0271828182800000101!"' in LONG_FORM["A = " + dropped.replace("#", number)][1]
