"""HTCondor's first matching stage. The reference tests compare it with the real tool."""

import random

import pytest

import shunter as library
from tests.conftest import without_fast_paths
from tests.transform.harness import job, router_of

JOB = 'ClusterId = 1\nProcId = 0\nJobStatus = 1\nJobUniverse = 5\nRequirements = true\nOwner = "lhcb001"\n'


def site(**conditions):
    blocks = "".join(
        f"JOB_ROUTER_ROUTE_{name} @=end\n{text and 'REQUIREMENTS '}{text}\nTargetUniverse = 5\n@end\n"
        for name, text in conditions.items()
    )
    return f"{blocks}JOB_ROUTER_ROUTE_NAMES = {' '.join(conditions)}\n"


def router(kind="htcondor", constraint="true", settings="", **conditions):
    return router_of(f"{site(**conditions)}JOB_ROUTER_SOURCE_JOB_CONSTRAINT = {constraint}\n{settings}", kind)


def taken(router, attributes=""):
    route = router.route(job(attributes)).route
    return route and route.name


OUTAGES = {
    "backslash": (site(Lhcb=r'regexp("^lhcb\d+$", Owner)'), "Lhcb", "has a backslash in a string"),
    "error": (site(Cms='Owner == "cms001" || "cms002"', Other=""), "Other", "Cms (site.conf:2) is an error"),
    "my": (site(Lhcb='MY.Owner == "lhcb001"'), "Lhcb", "reads `MY.Owner`"),
}


@pytest.fixture(params=OUTAGES)
def outage(request, write):
    text, route, reason = OUTAGES[request.param]
    write("site.conf", text)
    write("job.ad", JOB)
    write("switch.conf", "JOB_ROUTER = /opt/shunter/bin/shunter-router\n")
    return route, reason


@pytest.mark.parametrize("command", ["route", "explain"])
def test_a_job_that_htcondor_leaves_is_not_routed(shunter, outage, command):
    route, reason = outage
    status, out, err = shunter(command, "-c", "site.conf", "job.ad")
    assert status == 1
    assert reason in " ".join((out + err).split())
    for switch in (["--router", "shunter"], ["-c", "switch.conf"]):
        status, out, _ = shunter(command, "-c", "site.conf", *switch, "job.ad")
        assert (status, route in out) == (0, True)
    assert (
        shunter(command, "-c", "site.conf", "-c", "switch.conf", "--router", "htcondor", "job.ad").status == 1
    )


def test_route_tests_follow_the_sites_router(shunter, write, outage):
    write("cases.toml", f'[[case]]\nname = "pilot"\nfile = "job.ad"\nroute = "{outage[0]}"\n')
    assert shunter("test", "-c", "site.conf", "cases.toml").status == 1
    assert shunter("test", "-c", "site.conf", "--router", "shunter", "cases.toml").status == 0


def test_diff_shows_what_switching_routers_changes(shunter, write, outage):
    write("new.conf", "include : site.conf\ninclude : switch.conf\n")
    arguments = ["diff", "--old", "site.conf", "--new", "new.conf", "job.ad"]
    assert shunter(*arguments).status == 1
    assert shunter(*arguments, "--router", "shunter").status == 0


def test_the_library_follows_the_sites_router(outage):
    (ad,) = library.read_ads("job.ad")
    assert outage[1] in library.load_router("site.conf").route(ad).reason
    assert library.load_router("site.conf", router="shunter").route(ad).route.name == outage[0]


@pytest.mark.parametrize(
    ("conditions", "attributes", "htcondor", "shunter"),
    [
        ({"A": "n > 1", "B": ""}, 'n = "x"', None, "B"),
        ({"B": "n > 1", "a": ""}, 'n = "x"', "a", "a"),
        ({"A": "", "B": "n > 1"}, 'n = "x"', "A", "A"),
        ({"B": "", "A": "n"}, 'n = "x"', None, "B"),
        ({"A": "MY.n == 3", "B": ""}, "n = 3", "A", "A"),
        ({"A": "MY.n == 3", "B": "TARGET.n == 3"}, "n = 3", "A", "A"),
        ({"A": "TARGET.n == 3"}, "n = 3", None, None),
        ({"A": "Requirements"}, "Requirements = true", None, "A"),
        ({"B": "n > 1", "A": ""}, "n = n", "B", "A"),
        ({"A": "n > 1", "B": ""}, "n = n", None, "B"),
    ],
)
@pytest.mark.usefixtures("lts")
def test_where_the_routers_differ(conditions, attributes, htcondor, shunter):
    assert taken(router("htcondor", **conditions), attributes) == htcondor
    assert taken(router("shunter", **conditions), attributes) == shunter
    assert any(router("htcondor", **conditions).matches(job(attributes))) == bool(htcondor)


@pytest.mark.parametrize(
    ("constraint", "htcondor", "shunter"), [("MY.n", None, "A"), ("MY.n isnt 1", "A", None)]
)
def test_the_source_constraint_cannot_read_the_job_as_my(constraint, htcondor, shunter):
    assert taken(router("htcondor", constraint, A=""), "n = 1") == htcondor
    assert taken(router("shunter", constraint, A=""), "n = 1") == shunter


def test_a_full_route_lets_no_job_through():
    site = router(A="MY.n == 3", B="")
    assert site.why_blocked(job("n = 3")) is None
    assert site.screen(job("n = 3"), frozenset(site.routes[1:]))[1].cause == "unseen"


def test_a_blocked_job_takes_no_turn_in_round_robin():
    site = router(settings="JOB_ROUTER_ROUND_ROBIN_SELECTION = true", A="n > 0", B="")
    assert [taken(site, f"n = {n}") for n in ("1", '"x"', "1")] == ["A", None, "B"]


@pytest.mark.parametrize("condition", ["n // the usual", r's == "c:\"', "n ? true : false junk"])
def test_a_condition_that_makes_htcondor_exit_is_an_error_only_for_it(condition):
    (finding,) = (broken := router(A=condition, B="")).errors
    assert finding.span.line == 2
    assert taken(broken) is None
    assert router("shunter", A=condition, B="").errors == []


@pytest.mark.parametrize("seed", range(3))
def test_memoizing_changes_no_verdict(seed):
    dice = random.Random(seed)
    clauses = ["a == {}", "b > {}", "MY.a == {}", "a + b == {}", "ClusterId % 9 == {}", 's == "{}"']
    conditions = {f"R{n}": dice.choice(clauses).format(dice.randrange(4)) for n in dice.sample(range(99), 10)}
    fast, verdicts = router(**conditions), set()
    with without_fast_paths():
        plain = router(**conditions)
    literals = [0, 1, 3, '"1"']
    for number in range(400):
        values = "".join(f"{name} = {dice.choice(literals)}\n" for name in "abs")
        ad = job(f"{values}ClusterId = {number}")
        ours, expected = fast.route(ad), plain.route(ad)
        assert (ours.ad, ours.reason) == (expected.ad, expected.reason)
        verdicts.add(ours.blocked is None)
    assert verdicts == {True, False}
