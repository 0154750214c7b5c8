"""What a search skips never changes its result."""

import random
from contextlib import suppress

import pytest

from shunter.classad.context import Context
from shunter.classad.limits import EvaluationError
from shunter.classad.regex import Pattern, PatternError

PIECES = r"a a b b B / \/ \. . ^ $ ? * {0} | (?i) (?#) \E \Q (b) [ab] \K \n"


def test_the_opening_text_rules_out_no_match():
    dice, found = random.Random(1), 0
    for _ in range(4000):
        source = dice.choice(("", "^")) + "".join(dice.choices([*PIECES.split(), " "], k=dice.randint(1, 4)))
        options = dice.choice(("", "", "i", "m", "x"))
        with suppress(PatternError):
            quick, plain = Pattern(source, options), Pattern("(?:)" + source, options)
            for _ in range(8):
                subject, start = bytes(dice.choices(b"aabbB/. \n", k=4)), dice.choice((0, 0, 1))
                spans = quick.find(subject, start, None)
                assert spans == plain.find(subject, start, None), (source, options, subject, start)
                found += spans is not None
    assert found > 3000


def test_a_runaway_search_is_not_run_again_but_costs_as_many_steps(monkeypatch):
    pattern, first, second = Pattern("^(a+)+$", ""), Context(), Context()
    with pytest.raises(EvaluationError):
        pattern.search("a" * 60 + "b", first)
    with monkeypatch.context() as patch, pytest.raises(EvaluationError):
        patch.setattr(pattern, "_engine", None)
        pattern.search("a" * 60 + "b", second)
    assert first.steps == second.steps
    assert pattern.search("aa") == ("aa", "aa")
