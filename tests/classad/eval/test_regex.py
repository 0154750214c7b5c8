"""What a search skips never changes its result."""

import random
from contextlib import suppress

import pytest

from shunter.classad.eval.context import Context
from shunter.classad.eval.regex import Pattern, PatternError
from shunter.classad.eval.regex_literals import LINE_START, required_literals
from shunter.classad.limits import EvaluationError

PIECES = r"a a b b B / \/ \. . ^ $ ? * {0} | (?i) (?#) \E \Q (b) [ab] \K \n"
MORE_PIECES = r"a b ab ( ( ) ) (?: (?! + {1,2} [^a] []a] \b \w \x61 \1 { }"


def test_a_needle_rules_out_no_match():
    dice, found = random.Random(1), 0
    for _ in range(4000):
        source = dice.choice(("", "^")) + "".join(dice.choices([*PIECES.split(), " "], k=dice.randint(1, 4)))
        options = dice.choice(("", "", "i", "m", "x"))
        with suppress(PatternError):
            quick, plain = Pattern(source, options), Pattern("(?=)" + source, options)
            for _ in range(8):
                subject, start = bytes(dice.choices(b"aabbB/. \n", k=4)), dice.choice((0, 0, 1))
                spans = quick.find(subject, start, None)
                assert spans == plain.find(subject, start, None), (source, options, subject, start)
                found += spans is not None
    assert found > 3000


def test_every_subject_that_matches_holds_a_needle():
    pieces = [*PIECES.split(), *MORE_PIECES.split()]
    dice, found = random.Random(2), 0
    for _ in range(20_000):
        source, options = (
            "".join(dice.choices(pieces, k=dice.randint(1, 6))),
            dice.choice(("", "i", "m", "x")),
        )
        if literals := required_literals(source, options):
            with suppress(PatternError):
                pattern = Pattern("(?=)" + source, options)
                for subject in ("".join(dice.choices("aabbB/.\n", k=5)) for _ in range(10)):
                    if pattern.search(subject):
                        found += 1
                        held = LINE_START + subject.lower()
                        assert any(literal.lower() in held for literal in literals), (
                            source,
                            options,
                            subject,
                        )
    assert found > 3000


@pytest.mark.parametrize(
    ("pattern", "literals"),
    [
        (r"^\/cms\/Role=pilot", ["\n/cms/Role=pilot"]),
        (r"(?i)cn=\w+ pilots?", [" pilot"]),
        ("^(atlas|cms)[0-9]+$", ["atlas", "cms"]),
        ("atlas|.*", []),
        ("(?<=a)bc", []),
    ],
)
def test_required_literals_of_usual_patterns(pattern, literals):
    assert required_literals(pattern) == literals


def test_a_runaway_search_costs_as_many_steps_the_second_time():
    pattern, first, second = Pattern("^(a+)+$", ""), Context(), Context()
    with pytest.raises(EvaluationError):
        pattern.search("a" * 60 + "b", first)
    with pytest.raises(EvaluationError):
        pattern.search("a" * 60 + "b", second)
    assert first.steps == second.steps
    assert pattern.search("aa") == ("aa", "aa")
