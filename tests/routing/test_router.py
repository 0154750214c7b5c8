import itertools
import random

import pytest

from shunter.transform.condition import Condition
from shunter.transform.trace import Trace
from tests.transform.harness import job, router_of


def site(settings="", **bodies):
    blocks = "".join(f"JOB_ROUTER_ROUTE_{name} @=end\n{body}\n@end\n" for name, body in bodies.items())
    head = f"JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\nJOB_ROUTER_ROUTE_NAMES = {' '.join(bodies)}\n"
    return router_of(head + blocks + settings)


def taken(router, text=""):
    route = router.route(job(text)).route
    return route and route.name


@pytest.mark.parametrize(
    ("condition", "attributes", "expected"),
    [
        ("n == 3", "n = 3", "A"),
        ("MY.n == 3", "n = 3", "A"),
        ("TARGET.n == 3", "n = 3", "B"),
        ("n", "n = 0.5", "A"),
        ("n", 'n = "true"', "B"),
        ("n > 1", "", "B"),
        ("n > 1", 'n = "x"', "B"),
        ("n > 1", "n = n", "B"),
        ('regexp("^a\\d$", s)', 's = "a1"', "A"),
        ('regexp("^(a+)+$", s)', f's = "{"a" * 60}b"', "B"),
    ],
)
def test_only_a_true_condition_matches_and_none_blocks_other_routes(condition, attributes, expected):
    assert taken(site(A=f"REQUIREMENTS {condition}", B="MaxJobs = 1"), attributes) == expected


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ("JobStatus = 5", "not idle"),
        ("ProcId = -1", "cluster ad"),
        ("StageInStart = 5", "spooled"),
        ('Managed = "External"', "managed"),
        ('Managed = "ScheddDone"', "managed"),
        ('RoutedBy = "jobrouter"', "routed copy"),
        ("Owner = undefined", "no Owner"),
        ('ProcId = "0"', "its ProcId is a string, and must be an integer"),
        ("JobUniverse = 7.0", "its JobUniverse is a real, and must be an integer"),
        ("JobUniverse = 7", "JOB_ROUTER_SOURCE_JOB_CONSTRAINT (site.conf:6)"),
    ],
)
def test_an_ineligible_job_gets_the_reason(attributes, reason):
    router = site(
        "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = TARGET.JobUniverse == 5 && MY.Owner isnt 1", A="MaxJobs = 1"
    )
    assert taken(router, 'RoutedBy = "JobRouter"\nStageInStart = 5\nStageInFinish = 6') == "A"
    assert reason in router.route(job(attributes)).reason


def test_round_robin_has_one_counter_for_all_jobs():
    router = site("JOB_ROUTER_ROUND_ROBIN_SELECTION = true", A="x = 1", B="REQUIREMENTS b", C="x = 1")
    assert [taken(router, text) for text in ("b = true", "b = true", "", "", "b = true")] == list("ABACB")


def test_matches_gives_every_matching_route_in_order():
    router = site(A="REQUIREMENTS false", B="x = 1", C="REQUIREMENTS false", D="x = 1")
    assert [route.name for route in router.matches(job())] == ["B", "D"]


def test_settings_are_frozen_at_load_and_fall_back_to_the_configuration():
    body = 'if defined MY.big\nMaxJobs = 9\nendif\nMaxIdleJobs = 2 * 3\nGridResource = "batch $(KIND)"'
    (route,) = site("KIND = slurm\nMaxJobs = 7", A=body).routes
    assert (route.max_jobs, route.max_idle_jobs, route.grid_resource) == (7, 6, "batch slurm")


@pytest.mark.parametrize(
    ("body", "universe"),
    [
        ("x = 1", 9),
        ("TargetUniverse = 5", 5),
        ("TargetUniverse = vanilla", 9),
        ("UNIVERSE Local\nTargetUniverse = 5", 12),
    ],
)
def test_universe(body, universe):
    routed = site(A=body).route(job()).ad
    assert (routed.text("JobUniverse"), routed.text("Remote_JobUniverse")) == (str(universe), "5")
    assert ("GridResource" in routed) == (universe == 9)


def test_a_job_edited_in_place_keeps_its_identity():
    router = site(A='EditJobInPlace = Owner == "ada"\nSET Tag 1')
    assert router.route(job("QDate = 5")).ad == job("QDate = 5\nTag = 1")
    assert router.route(job('Owner = "bo"')).ad.text("RoutedFromJobId") == '"12.0"'


@pytest.mark.parametrize(("sandboxed", "out"), [("false", '"/final/o;1"'), ("true", '"logs/out"')])
def test_output_remaps_are_folded_in_unless_sandboxed(sandboxed, out):
    attributes = 'Out = "logs/out"\nTransferOutputRemaps = "x; logs/out = tmp/o\\;1 ;tmp=/final"'
    routed = site(A=f"JobShouldBeSandboxed = {sandboxed}").route(job(attributes)).ad
    assert routed.text("Out") == out
    assert ("TransferOutputRemaps" in routed) == (sandboxed == "true")


def test_circular_remaps_fail_the_job():
    assert "circular" in site(A="x = 1").route(job('Out = "a"\nTransferOutputRemaps = "a=b;b=a"')).reason


@pytest.mark.parametrize(
    ("bodies", "settings", "rule", "route"),
    [
        ({"A": "REQUIREMENTS = false"}, "", "requirements-equals", "A"),
        ({"A": "REQUIREMENTS : false"}, "", "requirements-equals", "A"),
        ({"A": "REQUIREMENTS (true"}, "", "route-dropped", "B"),
        ({"A": "if $(MY.n) > 1\nendif"}, "", "route-dropped", "B"),
        ({"A": "error : not here"}, "", "route-dropped", "B"),
        ({"A": ""}, "", "listed-undefined", "B"),
        ({"A": "[ TargetUniverse = 5; ]"}, "", "old-syntax", "B"),
        ({"A": "SET a 1 +"}, "", "statement-dropped", "A"),
        ({"A": "SET a $(X)"}, "X = $(Y)\nY = $(X)", "macro-cycle", "B"),
        ({}, "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Gone", "listed-undefined", None),
        ({}, "JOB_ROUTER_ROUTE_NAMES =", "no-routes", None),
    ],
)
def test_a_broken_configuration_loads_as_in_htcondor_with_an_error(bodies, settings, rule, route):
    router = site(settings, **bodies, B="x = 1")
    assert [(finding.rule, finding.severity) for finding in router.findings] == [(rule, "error")]
    assert taken(router) == route


@pytest.mark.parametrize(
    ("setting", "help"),
    [
        ("JOB_ROUTER_ROUTE_NAMES = A # main", "starts no comment"),
        ("JOB_ROUTER_ROUTE_NAMES = A; A", "remove the `;`"),
        ('JOB_ROUTER_CLASSAD_USER_MAP_NAMES = "groups"', "quotes in a list"),
    ],
)
def test_a_slip_in_a_list_of_names_is_named(setting, help):
    assert help in site(setting, A="x = 1").findings[0].help


def test_leftover_entries_beside_a_working_route_are_only_a_warning():
    router = site('JOB_ROUTER_ENTRIES = [ name = "Old" ]', A="x = 1").refuse_if_broken()
    assert [(finding.rule, finding.severity) for finding in router.findings] == [("old-syntax", "warning")]


def test_a_variable_named_requirements_is_fine_if_it_is_read():
    assert site(A="requirements = Cpus > 1\nSET Requirements $(requirements)").findings == []


def test_a_file_remapped_to_itself_keeps_its_name():
    assert site(A="x = 1").route(job('Out = "a"\nTransferOutputRemaps = "a=a"')).ad.text("Out") == '"a"'


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ('SharedX509UserProxy = "/p"', "`JobShouldBeSandboxed` is not"),
        ("JobShouldBeSandboxed = true", "`SharedX509UserProxy` is not a string"),
        ('JobShouldBeSandboxed = true\nSharedX509UserProxy = "/p"', ""),
    ],
)
def test_a_shared_proxy_that_the_daemon_would_refuse_fails_offline_too(settings, problem):
    router = site(A=f"UseSharedX509UserProxy = shared\n{settings}")
    assert router.route(job("shared = true")).reason == (
        problem and f"`UseSharedX509UserProxy` is true, but {problem}"
    )
    assert router.route(job()).ad


def mixed_site():
    bodies = {f"Kind{n}": f"REQUIREMENTS kind == {n}" for n in range(20)}
    unique = "REQUIREMENTS kind % 2 == 0 && ClusterId % 3 == 0"
    return site(Unique=unique, **bodies, Late="REQUIREMENTS ClusterId % 2 == 0", Rest="SET a 1")


def test_the_first_condition_that_holds_is_chosen():
    router, dice = mixed_site(), random.Random(1)
    for number in range(1500):
        ad = job(f"ClusterId = {number}\nkind = {dice.randrange(25)}")
        met = [r for r in router.routes if not r.requirements or r.requirements.holds(ad, router.context)]
        assert list(router.matches(ad)) == met
        assert router.route(ad).route is router.route(ad, Trace()).route is met[0]


TEXTS = ["ab", "AB", "b", "", "a,b", "é", "É", "b\\nab", "7"]
CLAUSES = [
    '{0} == "{1}"',
    '"{1}" =?= MY.{0}',
    '{0} != "{1}"',
    "{0} =?= undefined",
    '!({0} == "{1}")',
    'regexp("^{1}", {0})',
    'regexp("{1}$|^a", {0}, "im")',
    'regexp({0}, "{1}")',
    'member({0}, {{"{1}", "b"}})',
    'member({0}, {{"{1}", 7}})',
    'stringListMember({0}, "{1}, ab")',
    'stringListIMember("{1}", {0})',
    'toUpper({0}) =?= "{1}"',
    'regexp("{1}", toLower({0} ?: y))',
    '({0} ?: "b") == "{1}"',
    'TARGET.{0} == "{1}"',
]


def random_condition(dice, depth=2):
    if not depth or dice.random() < 0.4:
        return dice.choice(CLAUSES).format(dice.choice("xy"), dice.choice(TEXTS))
    left, right = random_condition(dice, depth - 1), random_condition(dice, depth - 1)
    return f"({left} {dice.choice(('&&', '||'))} {right})"


@pytest.mark.parametrize("seed", range(4))
def test_no_route_that_matches_is_prefiltered_out(seed):
    dice = random.Random(seed)
    settings = f"JOB_ROUTER_ROUND_ROBIN_SELECTION = {seed % 2}"
    router = site(settings, **{f"R{n}": f"REQUIREMENTS {random_condition(dice)}" for n in range(40)})
    values = [*(f'"{text}"' for text in TEXTS), "7", "undefined", 'strcat("a", "b")', "Owner", 'y ?: "b"']
    for number in range(700):
        x = dice.choice(values) if number % 8 == 0 else f'"{dice.choice(TEXTS)},{number}"'
        ad = job(f"x = {x}\n{dice.choice('yyyz')} = {dice.choice(values)}")
        met = [route for route in router.routes if route.requirements.holds(ad, router.context)]
        assert list(router.matches(ad)) == met
        assert router.route(ad).route in (met if seed % 2 and met else met[:1] or [None])


def test_only_conditions_that_ask_for_the_jobs_text_are_tested(monkeypatch):
    tests = ['Owner == "u{0}"', 'regexp("^u{0}$", Owner)', 'Cpus > 0 && stringListMember(Owner, "a, u{0}")']
    router = site(**{f"R{n}": f"REQUIREMENTS {tests[n % 3].format(n)}" for n in range(10, 70)})
    tested, value = [], Condition.value
    monkeypatch.setattr(Condition, "value", lambda self, *given: tested.append(self) or value(self, *given))
    for n in (60, 61, 62):
        assert taken(router, f'Cpus = 1\nOwner = "u{n}"') == f"R{n}"
    assert [route.name for route in router.routes if route.requirements in tested] == ["R60", "R61", "R62"]


def test_a_condition_on_the_clock_is_tested_for_every_job():
    router = site(Early="REQUIREMENTS time() < 5", Late="SET a 1")
    router.context.clock = itertools.count().__next__
    names = [taken(router) for _ in range(10)]
    assert (names[0], names[-1]) == ("Early", "Late")
