"""Conditions that HTCondor's two matching stages read differently, compared with the real tool."""

import random

import pytest

from tests.reference import tools
from tests.reference.routing import TOOL_ONLY, assert_same, by_reference, by_route, by_stand_in, write_jobs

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


def random_site(dice):
    clauses = [clause.strip() for clause in CLAUSES.replace("||", "OR").split("|")]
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
