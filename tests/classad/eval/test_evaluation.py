from pathlib import Path

import pytest

from shunter.classad.ad import Ad
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate, evaluate_attribute, members
from shunter.classad.eval.functions.registry import FUNCTION_NAMES, find_function
from shunter.classad.eval.usermap import UserMap
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.nodes import Literal, Reference, rewrite
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import UNDEFINED
from shunter.classad.views import TrackedAd
from tests.classad.random_expressions import AD, USER_MAP, random_expressions
from tests.classad.support import cases, printed, read_ad, value_of

VALUES = Path(__file__).with_name("values.txt")
JOB = read_ad(AD)
CONTEXT = Context({"groups": UserMap.parse(USER_MAP, "map")})


@pytest.mark.parametrize(("text", "expected"), cases(VALUES))
def test_value(text, expected):
    assert printed(text, JOB, context=CONTEXT) == expected


def test_every_listed_function_exists():
    assert [name for name in FUNCTION_NAMES if find_function(name.upper()) is None] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Both", '"job"'),
        ("TARGET.Both", '"slot"'),
        ("other.Both", '"slot"'),
        ("Cpus", "8"),
        ("MY.Cpus", "undefined"),
        ("TARGET.Request", "undefined"),
        ("Spare", "6"),
        ("TARGET.Echo", '"job"'),
        ("[a = Cpus].a", "undefined"),
        ("[a = TARGET.Cpus].a", "8"),
        ("countMatches(Size >= Request, TARGET.Gpus)", "1"),
    ],
)
def test_two_ads(text, expected):
    job = read_ad('Both = "job"\nRequest = 2')
    slot = read_ad(
        'Both = "slot"\nCpus = 8\nSpare = Cpus - Request\nEcho = TARGET.Both\n'
        "Gpus = { Small,Large }\nSmall = [ Size = 1 ]\nLarge = [ Size = 4 ]"
    )
    assert printed(text, job, slot) == expected


def test_an_ad_cannot_redefine_my_or_target():
    job = read_ad("x = 1\nMY = [ x = 2 ]\nTARGET = [ x = 3 ]")
    assert value_of("MY.x", job) == 1
    assert value_of("TARGET.x", job) is UNDEFINED


def test_detached_literals_see_no_attributes():
    tree = parse("{Cpus}[0] ?: [a = Cpus].a ?: sum({Cpus, 1})")
    assert evaluate(compile_expression(tree), JOB) == 4
    assert evaluate(compile_expression(tree, detached=True), JOB) == 5


@pytest.mark.parametrize(
    ("text", "expected", "unrepeatable"),
    [
        ("time()", 1000, True),
        ("CurrentTime", 1000, True),
        ("int(absTime())", 1000, True),
        ("random(8)", 2, True),
        ("true ? 1 : time()", 1, False),
        ("int(absTime(5))", 5, False),
    ],
)
def test_clock_and_randomness_come_from_the_context(text, expected, unrepeatable):
    context = Context(clock=lambda: 1000.5, randomness=lambda: 0.25)
    assert value_of(text, context=context) == expected
    assert bool(context.unrepeatable) == unrepeatable


def test_user_home_can_be_switched_off():
    assert value_of('userHome("root", "none")').startswith("/")
    assert value_of('userHome("root", "none")', context=Context(user_home=False)) == "none"


def test_attributes_keep_what_long_form_cannot_print():
    ad = Ad.of({"Real": 0.1 + 0.2, "Text": 'a\n\\"', "Large": 2**63 - 1})
    assert [evaluate_attribute(ad, name) for name in ("real", "TEXT", "Large", "Absent")] == [
        0.1 + 0.2,
        'a\n\\"',
        2**63 - 1,
        UNDEFINED,
    ]


def test_opening_a_list():
    assert members(value_of("Sizes", JOB)) == [1, 4, 2.5]


def test_only_the_attributes_needed_are_read():
    job = TrackedAd(JOB)
    assert value_of("Memory > 1 || Owner", job) is True
    assert list(job.tracker.reads) == ["memory", "cpus"]


def test_folding_constants_changes_no_value():
    """Each literal is replaced by an attribute of that value, which the compiler cannot see through."""
    compared = 0
    for text in random_expressions(seed=5, count=2500):
        # These look at their argument's text, or at the clock.
        if any(word in text for word in ("unparse", "unresolved", "Each", "count", "string(", "[", "{")):
            continue
        ad = JOB.copy()

        def hide(node, ad=ad):
            if type(node) is not Literal:
                return node
            name = f"Hidden{len(ad)}"
            ad.set_node(name, node)
            return Reference(name)

        try:
            tree = parse(text)
            expected = format_value(evaluate(compile_expression(tree), JOB, None, CONTEXT))
        except (ParseError, EvaluationError):
            continue
        assert (
            format_value(evaluate(compile_expression(rewrite(tree, hide)), ad, None, CONTEXT)) == expected
        ), text
        compared += 1
    assert compared > 1500


def test_unparse_of_expressions_that_differ_only_in_their_values():
    for number in range(1, 300):
        ad = read_ad(f'x = Disk_{number} =?= "run {number}" && Load < {number}.5')
        expected = f'Disk_{number} is "run {number}" && Load < {number + 0.5:.15E}'
        assert value_of("unparse(x)", ad) == expected
