"""Conditions that HTCondor's two matching stages read differently, compared with the real tool."""

import random

import pytest

from shunter.release import Change, default_release
from tests.reference import tools
from tests.reference.routing import (
    TOOL_ONLY,
    assert_same,
    by_reference,
    by_route,
    by_stand_in,
    differences,
    write_jobs,
)

CLAUSES = r"""
    n == 3 | MY.n == 3 | TARGET.n == 3 | TARGET.n =!= 3 | MY.n =?= undefined | n | n > 1 | s | !n | m < n
    | s == "a1" | MY.s =?= "a1" | regexp("^a\d$", s) | regexp("^a\\d$", s) | regexp("a\.", s) | s == "a\t"
    | s == "ad" || "x" | member(n, {1, 3}) | member(3, {n, m}) | {k, 0}[0] | [a = n].a | eval("MY.n") == 3
    | isError(n > 1) | (n ?: 0) > 2 | stringListMember(s, "a1,ad") | Requirements | MY.Requirements isnt 1
    | false | undefined | n ? 1 : false
"""
NUMBERS = [
    "3",
    "3",
    "1",
    "0",
    "2.5",
    "true",
    '"3"',
    "undefined",
    "error",
    "m",
    "n",
    "MY.m",
    "TARGET.m",
    "{3}",
]
STRINGS = ['"a1"', '"ad"', '"A1"', '"a.b"', '"ab"', r'"a\t"', "3", 'strcat("a", n)', "s"]
CONSTRAINTS = ["true", "true", "TARGET.JobUniverse == 5", "MY.n isnt 3", "m isnt 1"]
# Clauses with an operand that cannot change the result. Each is given again in a form that evaluates the
# operand, as HTCondor does, and in one that lacks it, since Shunter skips it.
NEEDLESS_OPERANDS = [
    ("error || n", "error + n", "error"),
    ('isError("x" && s)', "isError(error + s)", "true"),
    ("isUndefined(undefined ? n : s)", "isError(error + n + s)", "true"),
    ("isError(error ? m : 1)", "isError(error + m)", "true"),
]


def random_site(dice, more=()):
    clauses = [clause.strip() for clause in CLAUSES.replace("||", "OR").split("|")] + list(more)
    names = dice.sample(["A", "b", "C", "d", "E_1", "e2", "Z9"], dice.randint(1, 4))
    text = f"JOB_ROUTER_ROUTE_NAMES = {' '.join(names)}\n"
    for name in names:
        parts = [
            f"({clause.replace('OR', '||')})" for clause in dice.sample(clauses, dice.choice((0, 1, 1, 1, 2)))
        ]
        condition = dice.choice((" && ", " || ")).join(parts)
        text += (
            f"JOB_ROUTER_ROUTE_{name} @=end\n{condition and 'REQUIREMENTS '}{condition}\nUNIVERSE 5\n@end\n"
        )
    text += f"JOB_ROUTER_SOURCE_JOB_CONSTRAINT = {dice.choice(CONSTRAINTS)}\n"
    return text + f"JOB_ROUTER_ROUND_ROBIN_SELECTION = {dice.random() < 0.2}\n"


def random_job(dice):
    choices = {"n": NUMBERS, "m": NUMBERS, "s": STRINGS, "k": ["1", '"x"'], "Requirements": ["true", "false"]}
    return {name: dice.choice(values) for name, values in choices.items() if dice.random() < 0.8}


@pytest.mark.parametrize("seed", range(6))
def test_random_conditions(scratch, seed):
    dice, routed, disputed = random.Random(seed), 0, 0
    jobs = write_jobs(scratch / "jobs.ads", [random_job(dice) for _ in range(40)])
    for _ in range(12):
        (site := scratch / "site.conf").write_text(text := random_site(dice))
        print(text)
        config = tools.stock_ce_config(scratch, site)
        _, expected = by_reference(config, jobs)
        assert_same(by_stand_in(config, jobs)[1], expected)
        result, ours = by_route(site, jobs)
        assert_same(ours, expected, TOOL_ONLY)
        routed += len(expected)
        disputed += result.err.count("passes it over")
    assert min(routed, disputed) > 10


def circles_fail():
    return not default_release().has(Change.CIRCULAR_IS_UNDEFINED)


def test_a_needless_operand_is_skipped_even_if_circular(scratch):
    dice, differing = random.Random(0), 0
    jobs = write_jobs(scratch / "jobs.ads", [random_job(dice) for _ in range(80)])

    def routed(by, seed, clauses):
        (site := scratch / "site.conf").write_text(random_site(random.Random(seed), clauses * 4))
        return by(tools.stock_ce_config(scratch, site), jobs)[1]

    written, evaluated, skipped = zip(*NEEDLESS_OPERANDS, strict=True)
    for seed in range(12):
        theirs, ours = routed(by_reference, seed, written), routed(by_stand_in, seed, written)
        assert_same(routed(by_stand_in, seed, evaluated), theirs)
        assert_same(ours, routed(by_reference, seed, skipped))
        differing += ours != theirs
    assert differing >= 3 if circles_fail() else not differing


@pytest.mark.parametrize("condition", ["n", "n == 3", "isError(n)", "member(3, {n})", "error || n"])
def test_a_transforms_circular_condition_does_not_hold(scratch, condition):
    (site := scratch / "site.conf").write_text(
        "JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A = UNIVERSE 5\n"
        "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = T\n"
        f"JOB_ROUTER_TRANSFORM_T @=end\nREQUIREMENTS {condition}\nSET Applied true\n@end\n"
    )
    config, jobs = tools.stock_ce_config(scratch, site), write_jobs(scratch / "jobs.ads", [{"n": "n"}])
    found = differences(by_stand_in(config, jobs)[1], by_reference(config, jobs)[1])
    assert found == [('"1.0"', "Applied", None, "true")] * circles_fail()


def test_a_list_hides_a_circle_through_my_from_htcondors_first_stage(scratch):
    (site := scratch / "site.conf").write_text(
        "JOB_ROUTER_ROUTE_A @=end\nREQUIREMENTS {n, 0}[0]\nUNIVERSE 5\n@end\n"
        "JOB_ROUTER_ROUTE_NAMES = B A\nJOB_ROUTER_ROUTE_B = UNIVERSE 5\n"
    )
    given = [{"n": text} for text in ("MY.n", "n", "TARGET.n", "MY.m", "3")]
    config, jobs = tools.stock_ce_config(scratch, site), write_jobs(scratch / "jobs.ads", given)
    found = differences(by_stand_in(config, jobs)[1], by_reference(config, jobs)[1])
    assert found == [('"1.0"', None, False, True)] * circles_fail()


@pytest.mark.parametrize("condition", ["n // the usual", r's == "c:\"', "n ? true : false junk"])
def test_conditions_that_make_the_router_exit(scratch, condition):
    (site := scratch / "site.conf").write_text(
        f"JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A @=end\nREQUIREMENTS {condition}\n@end\n"
    )
    jobs = write_jobs(scratch / "jobs.ads", [{"n": 1}])
    status, expected = by_reference(tools.stock_ce_config(scratch, site), jobs)
    result, ours = by_route(site, jobs)
    assert (status != 0, result.status, ours, expected) == (True, 2, {}, {})


def test_a_route_that_admits_nothing_is_no_part_of_the_first_stage(scratch):
    (site := scratch / "site.conf").write_text(
        "JOB_ROUTER_ROUTE_NAMES = A B C\nJOB_ROUTER_ROUTE_A @=end\nREQUIREMENTS n > 1\nMaxJobs = 0\n@end\n"
        "JOB_ROUTER_ROUTE_B = REQUIREMENTS MY.n isnt undefined\nJOB_ROUTER_ROUTE_C = REQUIREMENTS s\n"
    )
    jobs = write_jobs(scratch / "jobs.ads", [{"n": 2}, {"n": '"x"', "s": "true"}])
    config = tools.stock_ce_config(scratch, site)
    _, expected = by_reference(config, jobs)
    assert list(expected) == ['"2.0"']
    assert_same(by_stand_in(config, jobs)[1], expected)
