import random
import re

from shunter.classad.parser import parse
from shunter.classad.printed import PRINTED_EXPRESSION
from shunter.classad.printer import unparse

OPERANDS = [
    "a",
    "MY.b_1",
    "true",
    "True",
    "is",
    "error",
    "0",
    "7",
    "007",
    "1.5",
    "-1",
    '"s"',
    '"q\\""',
    "a.b.c",
]
OPERANDS += ["parent.a", "truer", "1e3", "9" * 19, "a.true", '"(,"', "é"]
JOINS = [" || ", " && ", " =?= ", " - ", " / ", " % ", " <= ", " is ", "+", " ? ", " = ", ",", ", ", " ", ""]
OPENINGS = ["(", "f(", "absTime(", "is(", "!(", "a.f("]


def random_text(dice, depth=3):
    parts = []
    for _ in range(dice.choice((0, 1, 1, 1, 2, 2, 3))):
        nested = depth and dice.random() < 0.35
        closing = dice.choice([")"] * 20 + ["", "))"])
        parts += [
            dice.choice(OPENINGS) + random_text(dice, depth - 1) + closing
            if nested
            else dice.choice(OPERANDS)
        ]
        parts += [dice.choice(JOINS)]
    return "".join(parts if dice.random() < 0.05 else parts[:-1])


def test_what_is_recognised_parses_and_prints_as_itself():
    dice, recognise = random.Random(1), re.compile(f"(?:{PRINTED_EXPRESSION})\n").fullmatch
    recognised = {text for _ in range(60_000) if recognise((text := random_text(dice)) + "\n")}
    assert len(recognised) > 500
    for text in recognised:
        assert unparse(parse(text, old=True), old=True) == unparse(parse(text), old=True) == text
    assert recognise('((a > 0) =!= true && time() > QDate + 28800) || f("x",TARGET.y)\n')
