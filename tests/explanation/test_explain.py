import json
import random
import re

import pytest

from shunter.classad.formats.files import read_ads
from tests.conftest import EXAMPLES
from tests.explanation.conftest import squeezed
from tests.sites import Site, job, random_jobs, slurm_routes


@pytest.fixture
def example(shunter, monkeypatch):
    monkeypatch.chdir(EXAMPLES / "explain")
    return lambda config, *arguments: squeezed(shunter("explain", "-c", config, *arguments).out)


def story(explain, config, ad, name):
    return json.loads(explain(config, ad, "--attr", name, "--format", "json").out)[0]["attributes"][0]


def tree(inputs):
    return [(each["name"], each["value"], each["origin"], *tree(each["inputs"])) for each in inputs]


def test_requirements_with_equals(example):
    assert "takes route Gpu" in example("equals.conf", "cpu.ad")
    assert "equals.conf:4: route Gpu has no condition" in example("equals.conf", "cpu.ad")
    half = example("equals-half-fixed.conf", "cuda.ad")
    assert "`RequestGPUs >= 1` is undefined: RequestGPUs is undefined" in half
    assert "`!= undefined` is never true" in half
    for ad, route in ("cpu.ad", "Cpu"), ("gpu.ad", "Gpu"), ("cuda.ad", "Gpu"):
        assert f"takes route {route}" in example("equals-fixed.conf", ad)


def test_submit_command_as_attribute(example):
    broken = example("keyword.conf", "gpu.ad")
    assert 'batch_queue "gpu" keyword.conf:5' in broken
    assert "whose attribute is BatchQueue" in broken
    assert "#SBATCH -p" not in broken
    assert "#SBATCH -p gpu BatchQueue" in example("keyword-fixed.conf", "gpu.ad")


def test_memory_overwritten_by_stock_transform(example):
    assert "overwrites 6600.000000000001 memory.conf:4" in example("memory.conf", "cpu.ad")
    writes = example("memory.conf", "cpu.ad", "--attr", "requestmemory")
    in_order = r"overwritten 6600.0+1 memory.conf:4 .*\s+EVALSET .*\n final 6000 \S+ \(Memory\)"
    assert re.search(in_order, writes)
    assert "#SBATCH --mem=6600 " in example("memory-fixed.conf", "cpu.ad")


def test_a_lost_request_is_named(example):
    assert "lost: RequestCpus is 8" in example("keyword-fixed.conf", "gpu.ad")


def test_routine_changes_are_folded_and_counted(explain):
    config = slurm_routes(Only="SET NumRestarts 3")
    short, full = (explain(config, job(), *flags).out for flags in ((), ("--all",)))
    assert "NumRestarts 3 site.conf:4" in short
    assert "RoutedBy" not in short
    assert 'RoutedBy "htcondor-ce" the router' in full
    folded = int(re.search(r"(\d+) routine changes", short)[1])
    assert full.partition("\nHold and remove policy")[0].count("\n") == short.count("\n") + folded - 1


def test_many_routes_fit_a_screen(explain):
    config = slurm_routes(**{f"R{n}": f'REQUIREMENTS Owner == "u{n}"' for n in range(60)}, Last="")
    short = explain(config, job()).out
    assert short.count("\n") < 40
    assert "52 more routes missed" in short
    assert "yes Last" in short
    assert explain(config, job(), "--all").out.count('Owner is "astro"') == 60


@pytest.mark.parametrize(
    ("attributes", "wanted"),
    [
        ({"JobUniverse": 7}, "`TARGET.JobUniverse =?= 5` is false: TARGET.JobUniverse is 7"),
        ({"Owner": None}, "Owner is undefined"),
        ({"ProcId": -1}, "ProcId is -1"),
    ],
)
def test_hidden_rules(explain, attributes, wanted):
    result = explain(slurm_routes(Only=""), job(**attributes))
    assert result.status == 1
    assert wanted in result.out
    assert "Routes" not in result.out


@pytest.mark.parametrize(
    ("attributes", "wanted"),
    [
        ({"JobStatus": 5}, "JobStatus is 5"),
        ({"StageInStart": 1}, "still being spooled"),
        ({"Managed": '"External"'}, 'Managed is "External"'),
        ({"RoutedBy": '"htcondor-ce"', "RoutedFromJobId": '"0.1"'}, "it is a routed copy"),
    ],
)
def test_rules_on_a_jobs_state(explain, attributes, wanted):
    config = slurm_routes(Only="")
    assert wanted in explain(config, job(**attributes), "--as-queued").out
    assert "is not routed" not in explain(config, job(**attributes)).out


@pytest.mark.parametrize(
    ("copies", "start"), [(1, "job 7.0 is skipped: it is a copy"), (2, "2 jobs skipped as routed copies\n")]
)
def test_routed_copies_point_to_their_source_jobs(explain, copies, start):
    result = explain(
        slurm_routes(Only=""), job(7, RoutedBy='"htcondor-ce"', RoutedFromJobId='"6.0"') * copies
    )
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith(start)
    assert "give the source job instead" in result.err


@pytest.mark.usefixtures("lts")
def test_conditions_that_cannot_be_evaluated(explain):
    config = slurm_routes(
        A="REQUIREMENTS Loop > 1", B="REQUIREMENTS TARGET.RequestCpus == 1", C="REQUIREMENTS Owner > 1"
    )
    result = explain(config, job(Loop="Loop + 1"))
    assert "is not routed: HTCondor's router passes it over" in result.out
    assert "nothing is in `TARGET.` here" in result.out
    assert '`Owner > 1` is error: Owner is "astro"' in result.out
    assert json.loads(explain(config, job(Loop="Loop + 1"), "--format=json").out)[0]["attempts"][0]["tests"][
        0
    ]["remark"]


def test_clauses_are_evaluated_as_the_router_does(explain):
    """In a route's condition, a list sees none of the job's attributes."""
    result = explain(slurm_routes(A="REQUIREMENTS {RequestCpus}[0] == 1 && true"), job())
    assert "`{ RequestCpus }[0] == 1` is undefined" in result.out


def test_a_dropped_route_is_shown_in_its_place(explain):
    result = explain(slurm_routes(Bad="REQUIREMENTS (a > 1", Good="", Late="FROB x"), job())
    assert result.status == 1
    assert re.search(r"dropped Bad site.conf:4 .*\n REQUIREMENTS does not parse(.*\n)+ yes Good", result.out)
    assert "Late" not in result.out
    assert "what HTCondor would do" in result.err


def test_a_missing_transform_stops_all_routing(explain):
    result = explain(slurm_routes(Only="") + "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Gone\n", job())
    assert "site.conf:7\n all routing is off: transform Gone is listed" in result.out


def test_skipped_statements_and_failed_transforms(explain):
    config = slurm_routes(A="SET a 1 + $(nothing)\nSET b 2\nif defined MY.Owner\nerror : closed\nendif", B="")
    result = explain(config, job())
    assert result.status == 1
    assert "site.conf:4 SET a was skipped" in result.out
    assert "Failure\n site.conf:7 closed" in result.out
    assert "final 2 site.conf:5" in explain(config, job(), "--attr=b").out


def test_inputs_lead_back_to_the_job_and_the_configuration(explain):
    body = "EVALMACRO perCore Base * $(FACTOR)\nSET Base 1\nEVALSET Total $(perCore) * RequestCpus + Total"
    found = story(explain, "FACTOR = 3\n" + slurm_routes(Only=body), job(Base=5, Total=1), "total")
    assert tree(found["inputs"]) == [
        ("RequestCpus", "1", "job"),
        ("Total", "1", "job"),
        ("perCore", "15", "site", ("Base", "5", "job"), ("FACTOR", "3", "site")),
    ]
    assert found["inputs"][2]["inputs"][1]["span"]["line"] == 1


def test_the_old_value_is_no_input_unless_it_is_read(explain):
    assert story(explain, slurm_routes(Only="SET a 2"), job(a=1), "a")["inputs"] == []


def test_a_write_that_is_built_on_is_not_lost(explain):
    out = explain(slurm_routes(Only="SET a 100\nSET a 0\n" + "EVALSET a a + 1\n" * 20), job()).out
    assert re.findall("overwrites.*", out) == ["overwrites 100 site.conf:4 (Only)"]


def test_a_copy_by_pattern_has_one_source(explain):
    found = story(explain, slurm_routes(Only="COPY /^a(.)$/ b\\1"), job(a1=2, a2=2, a3=2), "b2")
    assert tree(found["inputs"]) == [("a2", "2", "job")]


def test_writes_that_did_not_happen(explain):
    body = "DEFAULT a 2\nif defined MY.b\nSET a 3\nendif\nCOPY b a"
    found = story(explain, slurm_routes(Only=body), job(a=1), "a")
    assert [miss["reason"] for miss in found["misses"]] == ["already set", "not reached", "nothing to take"]
    assert tree(found["misses"][1]["tests"]) == [("if defined MY.b", "false", "site", ("b", None, "unset"))]


def test_a_variable_that_was_not_set(explain):
    out = explain(
        slurm_routes(Only="if defined MY.b\ndefault_queue = b\nendif"), job(), "--attr=BatchQueue"
    ).out
    assert "`default_queue = b`: not reached site.conf:5\n `if defined MY.b` was false" in out


def test_picking_jobs(explain):
    config, jobs = slurm_routes(Only=""), job(1) + job(2) + job(2, ProcId=1)
    for flags, wanted in ((), ["1.0", "2.0", "2.1"]), (["--job=2"], ["2.0", "2.1"]), (["--job=2.1"], ["2.1"]):
        assert re.findall(r"^job (\S+)", explain(config, jobs, *flags).out, re.M) == wanted
    missing = explain(config, jobs, "--job=3", "--format=json")
    assert (missing.status, json.loads(missing.out)) == (2, [])
    assert "no job 3" in missing.err


def test_a_picked_job_keeps_its_turn_in_round_robin(explain):
    config = slurm_routes(A="", B="") + "JOB_ROUTER_ROUND_ROBIN_SELECTION = true\n"
    assert "takes route B" in explain(config, job(1) + job(2), "--job=2").out


def test_an_unreadable_job_does_not_hide_the_others(explain):
    result = explain(slurm_routes(Only=""), job(1, a="(") + job(2))
    assert result.status == 2
    assert "job 2.0" in result.out
    assert "jobs.ads:9" in result.err


def test_job_text_cannot_steer_the_terminal(explain):
    config = slurm_routes(A='REQUIREMENTS Owner == "x"', B="COPY Owner BatchProject")
    for flags in ["--all"], ["--attr", "BatchProject"]:
        assert "\x1b" not in explain(config, job(Owner='"\x1b[2J\udcff"'), *flags).out


@pytest.mark.parametrize("seed", range(12))
def test_explain_agrees_with_route(shunter, write, seed):
    """The job with the changes made to it is the routed ad."""
    dice = random.Random(seed)
    config = str(Site(dice)) + f"JOB_ROUTER_ROUND_ROBIN_SELECTION = {seed % 4 == 3}\n"
    arguments = "-c", write("site.conf", config), write("jobs.ads", random_jobs(dice, 20))
    routed, explained = shunter("route", *arguments), shunter("explain", *arguments, "--format", "json")
    assert explained.status == routed.status != 2
    ads = {entry.ad.text("RoutedFromJobId"): entry.ad for entry in read_ads(write("routed.ads", routed.out))}
    for entry, record in zip(read_ads("jobs.ads"), json.loads(explained.out), strict=True):
        ad = ads.get(f'"{record["job"]}"')
        if ad is None:
            assert record["route"] is None
            assert f"job {record['job']} is not routed" in routed.err
            assert record["reason"] in routed.err
            continue
        assert [f'"{each["route"]}"' for each in record["attempts"] if each["verdict"] == "taken"] == [
            ad.text("RouteName")
        ]
        replayed = {name.lower(): entry.ad.text(name) for name in entry.ad}
        for change in record["changes"]:
            assert replayed.pop(change["attribute"].lower(), None) == change["old"]
            if change["new"] is not None:
                replayed[change["attribute"].lower()] = change["new"]
        assert replayed == {name.lower(): ad.text(name) for name in ad}


@pytest.mark.parametrize("flags", [[], ["--attr", "RequestMemory"]])
def test_long_reasons_move_below_their_lines(shunter, write, flags):
    issuer = '"https://tokens.example.org/a/long/path/to/an/issuer"'
    config = slurm_routes(Tokens=f"REQUIREMENTS AuthTokenIssuer == {issuer} && Owner != Cmd", Rest="")
    ads = write("jobs.ads", job(1, AuthTokenIssuer=issuer.upper().replace("LONG", "OTHER")))
    lines = shunter("explain", "-c", write("config.d/02-ce-slurm.conf", config), ads, *flags).out.split("\n")
    assert max(map(len, lines)) <= 100
    assert any("/A/OTHER/PATH/TO/AN/ISSUER" in line or "default_maxMemory:2000" in line for line in lines)


def test_an_attribute_that_never_existed(explain):
    assert "nothing wrote it" in explain(slurm_routes(A=""), job(1), "--attr", "Nope").out
