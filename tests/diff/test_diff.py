import random
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.batch.slurm import slurm_destination, slurm_request
from shunter.classad.ad import Ad
from shunter.classad.formats.lines import parse_line
from shunter.diff import blame, comparison
from shunter.diff.submission import JobPair
from shunter.excerpts import contrast, split_at_difference
from shunter.jobs import Job, read_jobs
from shunter.routing.loading import load_router
from shunter.transform.trace import Trace
from tests.conftest import without_fast_paths
from tests.sites import Site, job, random_jobs, slurm_routes

POST = "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES"


def cause(difference):
    found = difference["examples"][0]["cause"]
    return f"{found['span']['file']}:{found['span']['line']} {found['text']}"


def named(differences, name):
    (found,) = (each for each in differences if each["name"] == name)
    return found


def test_no_difference(diff):
    result = diff(slurm_routes(A="SET a 1"), "# note\n" + slurm_routes(A="set A  1"), job(1) + job(2))
    assert (result.status, result.out) == (0, "no difference in 2 jobs\n  2 routed as before\n")


@pytest.mark.parametrize(
    ("copies", "rows"),
    [(0, []), (1, ["  1 skipped as a routed copy"]), (2, ["  2 skipped as routed copies"])],
)
def test_a_history_without_source_jobs_is_no_comparison(diff, copies, rows):
    jobs = job(7, RoutedBy='"htcondor-ce"', RoutedFromJobId='"1.0"') * copies
    result = diff(slurm_routes(A=""), slurm_routes(A=""), jobs)
    assert (result.status, result.out.splitlines()) == (2, ["no job was replayed", *rows])
    assert "condor_ce_q -l" in result.err


def test_a_replay_of_ineligible_jobs_says_that_it_compared_no_route(diff, report):
    old, new = slurm_routes(A="SET a 1"), slurm_routes(A="SET a 2")
    jobs = job(1, JobUniverse=7) + job(2, JobUniverse=7)
    result = diff(old, new, jobs)
    assert result.status == 0
    assert result.out.startswith("no route was compared, as none of 2 jobs is eligible\n")
    assert "warning: no job is eligible on either side" in result.err
    assert "2 jobs: it fails JOB_ROUTER_SOURCE_JOB_CONSTRAINT" in result.err
    assert [*report(old, new, jobs)["ineligible"].values()] == [2]


@pytest.mark.parametrize(
    ("setting", "jobs", "headline"),
    [
        ("", job(1, JobUniverse=7) + job(2), "no difference in 2 jobs"),
        ("JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n", job(1, JobUniverse=7), "no difference in 1 job"),
    ],
)
def test_one_job_that_either_side_tries_makes_a_comparison(diff, setting, jobs, headline):
    routes = slurm_routes(A="REQUIREMENTS n == 1")
    for sides in (routes, routes + setting), (routes + setting, routes):
        result = diff(*sides, jobs)
        assert (result.out.split("\n")[0], result.err) == (headline, "")


def test_a_job_that_fails_a_random_constraint_is_counted_as_ineligible(report):
    site = slurm_routes(A="") + "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = random(2) == 0\n"
    found = report(site, site, "".join(map(job, range(1, 41))), "--router", "shunter")
    (unrouted,) = (flow["jobs"] for flow in found["flows"] if flow["new"] is None)
    assert [*found["ineligible"].values()] == [unrouted]


def test_every_job_is_accounted_for(diff):
    old = slurm_routes(A="REQUIREMENTS n <= 3", B="REQUIREMENTS n == 4")
    new = slurm_routes(
        A="REQUIREMENTS n == 2 || n == 3\nEVALSET m n == 3 ? 1 : m", C="REQUIREMENTS n == 4 || n == 5"
    )
    copy = job(7, RoutedBy='"htcondor-ce"', RoutedFromJobId='"1.0"')
    result = diff(old, new, "".join(job(n, n=n, m=0) for n in range(1, 7)) + copy + job(8, n="("))
    assert result.status == 2
    assert result.out.split("\n\n")[0].splitlines() == [
        "4 of 6 jobs changed",
        "  1 no longer routed",
        "  1 newly routed",
        "  1 on another route",
        "  1 on the same route, with other values",
        "  1 routed as before",
        "  1 not routed, as before",
        "  1 skipped as a routed copy",
        "  1 unreadable",
    ]


def test_lost_jobs_come_first_however_few(diff, report):
    arguments = slurm_routes(A=""), slurm_routes(B="REQUIREMENTS ClusterId > 1"), job(1) + job(2) + job(3)
    assert report(*arguments)["moves"] == [
        {"old": "A", "new": None, "count": 1},
        {"old": "A", "new": "B", "count": 2},
    ]
    result = diff(*arguments)
    assert result.status == 1
    assert result.out.index("A -> (not routed): 1 job") < result.out.index("A -> B: 2 jobs")


def test_no_jobs_is_no_proof(diff):
    assert diff(slurm_routes(A=""), slurm_routes(B=""), "").status == 2


@pytest.mark.parametrize(
    ("new", "wanted"),
    [
        (slurm_routes(A="REQUIREMENTS n > 5", B=""), "new.conf:4 `n > 5` is false: n is 1"),
        (slurm_routes(A="REQUIREMENTS (n", B=""), "new.conf:4 HTCondor drops route A: REQUIREMENTS does not"),
        (slurm_routes(B=""), "new.conf:6 route A is not listed"),
        (slurm_routes(C="REQUIREMENTS n == 1", A=""), "new.conf:4 `n == 1` is true: n is 1"),
        (slurm_routes(B="", A=""), "new.conf:11 both routes match"),
        (slurm_routes(A="if defined MY.n\nerror : shut\nendif"), "new.conf:5 a transform fails: shut"),
        (slurm_routes(A="") + f"{POST} = Gone", "new.conf:7 all routing is off"),
        (
            slurm_routes(A="") + "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = n > 1",
            "new.conf:7 it fails JOB_ROUTER_SOURCE",
        ),
    ],
)
def test_the_line_behind_a_move(report, new, wanted):
    (move,) = report(slurm_routes(A="REQUIREMENTS n > 0", B=""), new, job(n=1))["routes"]
    assert cause(move).startswith(wanted)


@pytest.mark.parametrize(
    ("old", "new", "name", "wanted"),
    [
        ("SET a 1", "SET b 1\nSET a 2", "a", "new.conf:5 SET a 2"),
        ("SET a 1", "", "a", "old.conf:4 SET a 1"),
        ("", "DELETE Cmd", "Cmd", "new.conf:4 DELETE Cmd"),
        ("v = 1\nSET a $(v)", "v = 2\nSET a $(v)", "a", "new.conf:4 v = 2"),
        ("", "default_maxMemory = 9", "RequestMemory", "new.conf:4 default_maxMemory = 9"),
        ("SET b 1\nEVALSET a b", "SET b 2\nEVALSET a b", "a", "new.conf:4 SET b 2"),
        ("if true\nSET a 1\nendif", "if false\nSET a 1\nendif", "a", "new.conf:4 if false"),
        ("", "if false\nx = 1\nendif\ndefault_queue = q", "BatchQueue", "new.conf:7 default_queue = q"),
        ("", 'GridResource = "batch pbs"', "GridResource", 'new.conf:4 GridResource = "batch pbs"'),
    ],
)
def test_the_line_behind_a_value(report, old, new, name, wanted):
    assert cause(named(report(slurm_routes(A=old), slurm_routes(A=new), job())["attributes"], name)) == wanted


@pytest.mark.parametrize(
    ("body", "outside"), [("", "v = 1\n"), ("include : {file}\n", "")], ids=["macro", "included"]
)
def test_a_line_that_only_moved_is_not_blamed(report, write, body, outside):
    body = body.format(file=write("included.rules", "v = 1\n"))
    old = slurm_routes(A=f"{body}w = 2\nEVALSET a $(v) + $(w)") + outside
    new = slurm_routes(A="v = 1\nw = 3\nEVALSET a $(v) + $(w)")
    assert cause(named(report(old, new, job())["attributes"], "a")) == "new.conf:5 w = 3"


def test_an_added_line_is_found_without_tracing_the_old_side(report, monkeypatch):
    traced = []
    monkeypatch.setattr(blame, "Trace", lambda: traced.append(Trace()) or traced[-1])
    found = report(slurm_routes(A="SET a 1"), slurm_routes(A="SET a 2"), job())
    assert (cause(named(found["attributes"], "a")), len(traced)) == ("new.conf:4 SET a 2", 1)


def test_one_cause_on_many_routes_is_one_difference(report):
    site = slurm_routes(A="REQUIREMENTS ClusterId == 1", B="")
    found = report(site, "ROUTED_JOB_MAX_TIME = 60\n" + site, job(1) + job(2) + job(3))
    for difference, values in (
        (found["attributes"], ["259200", "3600"]),
        (found["directives"], ["-t 4320", "-t 60"]),
    ):
        (only,) = difference
        assert (only["jobs"], only["routes"]) == (3, [["B", "B"], ["A", "A"]])
        assert [[each["old"], each["new"], each["jobs"]] for each in only["examples"]] == [[*values, 3]]
        assert cause(only) == "new.conf:1 ROUTED_JOB_MAX_TIME = 60"


def test_a_directive_can_change_through_an_unchanged_expression(report):
    old, new = (slurm_routes(A=f"SET RequestGPUs Cards\nSET Cards {count}") for count in (1, 2))
    assert cause(named(report(old, new, job())["directives"], "--gres")) == "new.conf:5 SET Cards 2"


def test_ignoring_an_attribute_ignores_its_directive(diff):
    arguments = slurm_routes(A=""), slurm_routes(A="default_maxMemory = 9\nSET Stamp 1"), job()
    assert diff(*arguments, "--ignore", "requestmemory,STAMP").status == 0
    assert "--mem=2000 -> --mem=9" in diff(*arguments, "--ignore", "Stamp").out


def test_both_sides_have_one_clock_and_the_same_luck(diff, report, monkeypatch):
    monkeypatch.setattr("time.time", iter(range(10**9, 10**10, 1000)).__next__)
    body = "EVALSET t time()\nEVALSET r random(9999)\nSET m $RANDOM_INTEGER(1,9999)"
    body += "\nSET RequestGPUs random(99) + 1\nGridResource = batch slurm host$RANDOM_INTEGER(1,9999)"
    site, jobs = slurm_routes(A=f"REQUIREMENTS random(2) == 0\n{body}", B=body), "".join(map(job, range(60)))
    assert diff(site, site, jobs).status == 0
    found = report(site, site.replace("SET m", "SET other 1\nSET m"), jobs)
    assert ({each["name"] for each in found["attributes"]}, found["directives"]) == ({"other"}, [])
    assert all(15 < flow["jobs"] < 45 for flow in found["flows"])


def test_private_values_are_not_shown(diff):
    result = diff(slurm_routes(A=""), slurm_routes(A="DELETE ClaimId"), job(ClaimId='"secret"'))
    assert "ClaimId" in result.out
    assert "secret" not in result.out


def test_long_lists_are_folded_but_counted(diff):
    new = slurm_routes(**{f"R{n}": f"REQUIREMENTS ClusterId == {n}" for n in range(20)})
    arguments = slurm_routes(A=""), new, "".join(map(job, range(20)))
    assert "8 more jobs in 8 groups" in diff(*arguments).out
    assert diff(*arguments, "--all").out.count("A -> R") == 20


def test_memory_is_bounded_whatever_the_jobs_hold(write, monkeypatch):
    """Each job has a large value of its own, in an attribute of its own."""
    monkeypatch.setattr(comparison, "MAX_COUNTERS", 20)
    *routers, _ = comparison.load_both(
        [write("a", slurm_routes(A=""))], [write("b", slurm_routes(A="DELETE /^own[0-9]/"))]
    )
    usual = dict(map(parse_line, job().split("\n")[:-2]))
    ads = (Ad({**usual, f"own{n}": f'own{n} = "{n:0100000}"'}) for n in range(300))
    tracemalloc.start()
    replay = comparison.Replay(*routers)
    for ad in ads:
        replay.count(replay.observe(JobPair(*[Job(ad, "1.0", "jobs", 1)] * 2)))
    found = replay.result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.changed, len(found.attributes), found.unlisted) == (300, 20, 280)
    assert len(repr(found)) < 30_000
    assert peak < 10_000_000


@pytest.mark.parametrize("seed", range(20))
def test_counts_agree_with_routing_twice(report, seed):
    dice = random.Random(seed)
    site = Site(dice)
    old = str(site)
    for _ in range(3):
        site.edit()
    found = report(old, str(site), random_jobs(dice, 30))
    routers, wanted = [load_router([name]) for name in ("old.conf", "new.conf")], Counter()
    for each in read_jobs(["jobs.ads"]):
        before, after = (router.route(each.ad).ad for router in routers)
        wanted["changed"] += before != after
        if before and after:
            names = {name.lower() for name in (*before, *after)} - {"routename"}
            wanted.update(name for name in names if before.text(name) != after.text(name))
            lines = [slurm_request(ad).directives if slurm_destination(ad) else () for ad in (before, after)]
            wanted.update(
                {line.option for line in lines[0] + lines[1] if (line in lines[0]) != (line in lines[1])}
            )
    counted = Counter(changed=found["changed"])
    for each in found["attributes"] + found["directives"]:
        counted[each["name"] if each["name"].startswith("-") else each["name"].lower()] += each["jobs"]
        assert all(example["cause"]["span"] for example in each["examples"])
    assert counted == wanted


def test_memoized_directives_give_the_plain_result(report):
    old, new = slurm_routes(A=""), slurm_routes(A='EVALSET xcount RequestCpus\nSET remote_queue "long"')
    jobs = random_jobs(random.Random(1), 200)
    quick = report(old, new, jobs)
    assert {each["name"] for each in quick["directives"]} >= {"-n", "-p"}
    with without_fast_paths():
        assert report(old, new, jobs) == quick


@given(*[st.text("ab ", max_size=60)] * 3)
def test_a_shortened_pair_still_differs(shared, one, other):
    old, new = contrast(shared + one, shared + other, 30)
    assert (old == new) == (one == other)
    assert max(len(old), len(new)) <= 30
    assert "".join(split_at_difference(old, new)) == old


def test_a_setting_alone_is_a_difference(diff, report, tmp_path):
    old = slurm_routes(A="MaxJobs = 5\nJobFailureTest = a>1", B="MaxIdleJobs = 7", C="")
    new = slurm_routes(A="MaxJobs = 2 + 4\nJobFailureTest = a > 1", B="", C="")
    new += "JOB_ROUTER_SCHEDD2_NAME = other\n"
    result = diff(old, new, job(1), "--html", "page.html")
    assert (result.status, result.out.split("\n")[0]) == (1, "3 settings changed, but none of 1 job")
    assert "MaxIdleJobs" in (tmp_path / "page.html").read_text()
    found = [
        (each["name"], each["old"], each["new"], each["routes"], each["span"]["file"])
        for each in report(old, new, job(1))["settings"]
    ]
    assert found == [
        ("JOB_ROUTER_SCHEDD2_NAME", None, "other", [], "new.conf"),
        ("MaxJobs", "5", "6", ["A"], "new.conf"),
        ("MaxIdleJobs", "7", "2000", ["B"], "old.conf"),
    ]
    assert diff(old, new, job(1), "--ignore", "maxjobs,MaxIdleJobs,JOB_ROUTER_SCHEDD2_NAME").status == 0


def test_a_default_limit_is_one_change(report):
    old = slurm_routes(A="", B="MaxJobs = 1", C="")
    (setting,) = report(old, old + "CONDORCE_MAX_JOBS = 3\n", job(1))["settings"]
    assert (setting["new"], setting["routes"]) == ("3", ["A", "C"])


def test_an_edit_that_no_job_tries_is_named(diff):
    result = diff(slurm_routes(A="", B="SET a 1", C=""), slurm_routes(A="", B="SET a 2", C="", D=""), job(1))
    assert result.status == 0
    assert result.out.endswith("taken by no job\n  B\n  D\n")


def test_a_respelt_name_is_blamed_on_the_list(report):
    old = slurm_routes(Grid="")
    (move,) = report(old, old + "JOB_ROUTER_ROUTE_NAMES = GRID\n", job(1))["routes"]
    assert "spells the name differently" in cause(move)


@pytest.mark.parametrize(
    ("setting", "kind", "text"),
    [
        (f"{POST} = Cpus Queue BatchRuntime CERequirements", "attributes", f"{POST} no longer lists Memory"),
        ("JOB_ROUTER_NAME = other", "attributes", None),
        ("JOB_ROUTER_ROUND_ROBIN_SELECTION = true", "routes", None),
    ],
)
def test_a_setting_is_blamed_for_what_it_does(report, setting, kind, text):
    old, jobs = slurm_routes(A="", B=""), job(1) + job(2)
    new, line = f"{old}{setting}\n", old.count("\n") + 1
    assert cause(report(old, new, jobs)[kind][0]) == f"new.conf:{line} {text or setting}"
    assert cause(report(new, old, jobs)[kind][0]) == f"old.conf:{line} {setting}"


@pytest.mark.parametrize("name", ["jobs.ads", "old.conf"])
def test_the_page_replaces_no_input(diff, tmp_path, name):
    assert diff(slurm_routes(A=""), slurm_routes(A=""), job(1), "--html", name).status == 2
    assert "doctype" not in (tmp_path / name).read_text()
