"""Text from a job is data, wherever a transform pastes it."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.classad.ad import make_line
from shunter.classad.eval.evaluation import evaluate_attribute
from shunter.diagnostics import ShunterError
from shunter.transform.taint import conceal, parse_statement_value, set_line
from tests.transform.harness import job, own_lines, transform_router

PIECES = ['"', "\\", "'", "$(", ")", "$(SECRET)", "$(MY.s)", "$INT(x)", "$ENV(PATH)", "$(DOLLAR)", "$", "\n"]
PIECES += ["SET x 1", " ", "+", "//", "/*", "a", "é", "\udcff", "\ufdd0", "\ufdd1", "41", "SECRET", "@end"]
PIECES += ["{0}", "{", "161803398874900"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
SETTINGS = "SECRET = hunter2\nWRAPPED = <$(MY.s)>"
PASTES = [
    'SET r "<$(MY.s)>"',
    'EVALSET r "<$(MY.s)>"',
    'EVALSET r strcat("\\074", "$(MY.s)", /* " */ ">")',
    'v = <$(MY.s)\nv = $(v)>\nSET r "$(v)"',
    'EVALMACRO v strcat("<", s, ">")\nSET r "$(v)"',
    'EVALMACRO v "$(MY.s)"\nEVALMACRO w "<$(v)>"\nDEFAULT r "$(w)"',
    'EVALMACRO v eval("s")\nSET r "<$(v)>"',
    'EVALMACRO v MY["s"]\nSET r "<$(v)>"',
    'SET r "$(WRAPPED)"',
    'SET r "<$(unset:$(MY.s))>"',
    'SET r "<$EVAL(s)>"',
    "v = <$(MY.s)>\nSET r $Fq(v)",
    'v = <$(MY.s)>\nSET r $STRING(v,"%s")',
    'v = <$(MY.s)>\nSET r "$STRING(v)"',
    'v = <$(MY.s)>\nSET r "$SUBSTR(v,0)"',
]
ROUTERS = [transform_router(statements, SETTINGS).refuse_if_broken() for statements in PASTES]


def job_with(text):
    ad = job()
    ad.set("s", text)
    return ad


def used_to_unique_text(router):
    """By then it has given up remembering results, and fills in forms."""
    for number in range(200):
        router.route(job_with(f"text {number}"))
    return router


ROUTERS += [used_to_unique_text(transform_router(statements, SETTINGS)) for statements in PASTES]


@given(TEXTS)
def test_within_quotes_it_arrives_unchanged(text):
    for statements, router in zip(PASTES * 2, ROUTERS, strict=True):
        routed = router.route(job_with(text)).ad
        assert evaluate_attribute(routed, "r") == f"<{text}>", statements
        assert len(own_lines(routed)) == 2
        assert str(routed).count("\n") == len(routed)


@given(TEXTS)
def test_outside_quotes_it_cannot_reach_the_rest_of_the_statement(text):
    outcome = transform_router('SET r {$(MY.s), "kept"}', SETTINGS).route(job_with(text))
    if outcome.ad is None:
        assert outcome.error.rule == "job-text"
    elif "r" in outcome.ad:
        assert len(outcome.ad.node("r").items) == 2
        assert outcome.ad.node("r").items[1].value == "kept"
        assert "hunter2" not in str(outcome.ad)


TOKENS = r"""
a a1 e5 MY is true 0 17 007 .5 9.3 0.12345678901234567 . + - / * ! ( ) ( ) { } [ ] , ? : ?: =?= &&
= "" "s1" "\" "\"" "\d" " " \ ' 'q1' '"' // /* */ f1( é"""


def test_pasting_as_text_gives_what_pasting_into_a_tree_gives():
    dice, tokens, valid = random.Random(1), [*TOKENS.split(), "a || b", "\u00a0", "\n", " "], 0
    for _ in range(20_000):
        parts = dice.choices(tokens, k=dice.randint(0, 3))
        for _ in range(dice.choice((0, 1, 1, 2))):
            pasted = conceal("".join(dice.choices(tokens, k=dice.randint(1, 2))))
            parts.insert(dice.randint(0, len(parts)), pasted)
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


@pytest.mark.parametrize("text", ["true) || (true", "1 +", "a b", '"open'])
def test_a_fragment_outside_quotes_fails_the_job(text):
    outcome = transform_router("SET r ($(MY.s)) && Allowed").route(job_with(text))
    assert outcome.reason.startswith("transform failed at site.conf:2: job text")


def test_a_comment_does_not_swallow_what_follows():
    routed = transform_router("SET r $(MY.s) && Allowed").route(job_with("true // the rest")).ad
    assert routed.text("r") == "true && Allowed"


@pytest.mark.parametrize(
    "statements",
    [
        "include : $(MY.s)",
        "EVALMACRO v s\ninclude ifexist : /etc/$(v)",
        "$(MY.s) = 1",
        "include command : $(MY.s)",
    ],
)
def test_it_names_no_file_command_or_variable(statements):
    outcome = transform_router(statements, allow_commands=True).route(job_with("passwd"))
    assert outcome.error.rule == "job-text"


def test_it_is_not_a_condition():
    router = transform_router("if $(MY.s)\nSET r 1\nendif", SETTINGS)
    assert router.route(job_with("defined SECRET")).ad is None
    assert "r" in router.route(job_with("true")).ad


@pytest.mark.parametrize("statements", ["SET r $(MY.s)", "error : $(MY.s)", "if $(MY.s)\nendif"])
@pytest.mark.parametrize("text", ["\ufdd0ff\ufdd1 (", "a few words that are longer than half an excerpt"])
def test_a_message_quotes_it_as_it_was(statements, text):
    assert text in transform_router(statements).route(job_with(text)).reason


def test_a_name_that_exhausts_a_pattern_shields_no_other():
    outcome = transform_router("DELETE /^(a+)+b|^Secret/").route(job(f"{'a' * 40}_b = 1\nSecret = 1"))
    assert (outcome.ad, outcome.error.span.line) == (None, 2)
