import random

from shunter.classad.formats.fast.canonical import EXPRESSION, OPERATION
from shunter.classad.formats.fast.columns import Column, ValueKind
from shunter.classad.syntax.nodes import ListNode, Literal
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import unparse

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
OPERANDS += [
    "parent.a",
    "truer",
    "1e3",
    "9" * 19,
    "a.true",
    '"(,"',
    "é",
    " !a",
    " !-1",
    "!a",
    "-0",
    '" =?= "',
    '" is "',
]
JOINS = [
    " || ",
    " && ",
    " =?= ",
    " - ",
    " / ",
    " % ",
    " <= ",
    " is ",
    "+",
    " ? ",
    " ? a : ",
    " : ",
    " = ",
    ",",
    ", ",
    " ",
    "",
]
OPENINGS = ["(", "f(", "absTime(", "is(", "!(", "a.f(", " !(", "{ ", "{"]


def random_text(dice, depth=3):
    parts = []
    for _ in range(dice.choice((0, 1, 1, 1, 2, 2, 3))):
        nested = depth and dice.random() < 0.35
        closing = dice.choice([")"] * 16 + [" }"] * 5 + ["", "))"])
        parts += [
            dice.choice(OPENINGS) + random_text(dice, depth - 1) + closing
            if nested
            else dice.choice(OPERANDS)
        ]
        parts += [dice.choice(JOINS)]
    return "".join(parts if dice.random() < 0.05 else parts[:-1])


def recognises(pattern, text):
    return Column(ValueKind(pattern), ["A"], " = ", " = ").convert([f"A = {text}"]) is not None


def test_what_is_recognised_parses_and_prints_as_itself():
    dice = random.Random(1)
    recognised = {text for _ in range(60_000) if recognises(EXPRESSION, text := random_text(dice))}
    assert len(recognised) > 500
    for text in recognised:
        assert unparse(parse(text, old=True), old=True) == unparse(node := parse(text), old=True) == text
        assert unparse(node) == text.replace(" =?= ", " is ")
        if recognises(OPERATION, text):
            assert not isinstance(node, Literal | ListNode)


def test_usual_expressions_are_recognised():
    assert recognises(OPERATION, '((a > 0) =!= true && time() > QDate + 28800) || f("x",TARGET.y)')
    assert recognises(OPERATION, 'member(a,{ 1,-2 }) ? "x" :  !b')


def test_nothing_past_a_limit_of_the_parser_is_recognised():
    assert not recognises(EXPRESSION, "(" * 201 + "a" + ")" * 201)
    assert not recognises(EXPRESSION, "f(" + ",".join("a" * 50_001) + ")")
