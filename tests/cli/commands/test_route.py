import json
import os
import subprocess
import sys

import pytest

from bench import workload
from tests.conftest import without_fast_paths

SITE = """\
NETWORK_HOSTNAME = ce.example.org
JOB_ROUTER_ROUTE_Gpu @=end
  REQUIREMENTS RequestGPUs >= 1 || regexp("^(a+)+$", Tag)
  GridResource = "batch slurm"
  default_queue = gpu
  MaxIdleJobs = 1
@end
JOB_ROUTER_ROUTE_Pool @=end
  REQUIREMENTS Owner != "nobody"
  TargetUniverse = 5
@end
JOB_ROUTER_ROUTE_NAMES = Gpu Pool
"""


def ads(*extras):
    head = 'ProcId = 0\nJobUniverse = 5\nJobStatus = 1\nOwner = "ada"\n'
    return "".join(f"ClusterId = {n}\n{head}{extra}\n\n" for n, extra in enumerate(extras, 9))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.conf").write_text(SITE)
    return tmp_path


@pytest.fixture
def route(shunter, folder):
    def run(jobs, *options):
        (folder / "jobs.ads").write_text(jobs)
        result = shunter("route", "-c", "site.conf", "jobs.ads", "--format", "json", *options)
        return result.status, json.loads(result.out) if result.out else None, result.err

    return run


def test_the_defaults_fill_in_the_request(route):
    status, (gpu, plain), err = route(
        ads("RequestGPUs = 1\nmaxWallTime = 60", 'xcount = 8\nEnvironment = "B=1"')
    )
    assert (status, err) == (0, "")
    assert (gpu["RouteName"], gpu["BatchQueue"], gpu["BatchRuntime"]) == ("Gpu", "gpu", 3600)
    assert (plain["RouteName"], plain["RequestCpus"], plain["RequestMemory"]) == ("Pool", 8, 2000)
    assert plain["Environment"] == "B=1 CONDORCE_COLLECTOR_HOST=ce.example.org:9619"


def test_every_job_is_accounted_for(route):
    copy = 'RoutedBy = "htcondor-ce"\nRoutedFromJobId = "1.0"'
    status, routed, err = route(ads('Owner = "nobody"', "JobStatus = 4", copy, 'RequestCpus = "many"'))
    assert (status, [ad["RoutedFromJobId"] for ad in routed]) == (1, ["10.0"])
    first, second, summary = err.splitlines()
    assert first == "jobs.ads:1: job 9.0 is not routed: no route matches"
    assert "job 12.0 is not routed: route Pool: transform failed at <built-in>/ce.conf:" in second
    assert summary == "4 jobs: 1 routed, 2 not routed, 1 skipped as a routed copy"


def test_a_job_with_an_unparsable_line_is_reported_and_the_others_go_on(route):
    status, routed, err = route(ads("a = 1", "a = (1 +\nb = 2", "a = 3"))
    assert (status, [ad["a"] for ad in routed]) == (2, [1, 3])
    assert "--> jobs.ads:13:" in err


@pytest.mark.parametrize(
    "text", ["$(ROUTED_JOB_MAX_TIME)", "$ENV(PATH)", "$(MY.default_CERequirements)", "$INT(x)"]
)
def test_macros_in_a_job_stay_text(route, text):
    status, (routed,), _ = route(ads(f'default_CERequirements = "{text}"'))
    assert (status, routed["CERequirements"]) == (0, f"{text},CondorCE")


@pytest.mark.parametrize(
    "harm",
    [
        "RequestGPUs = RequestGPUs + 1\nmaxMemory = maxMemory",
        "RequestGPUs = " + "(" * 100_000 + "1" + ")" * 100_000,
        "RequestGPUs = a0\n" + "".join(f"a{n} = a{n + 1} + a{n + 1}\n" for n in range(60)) + "a60 = 1",
        f'Tag = "{"a" * 5000}b"',
    ],
    ids=["circular", "nested", "exponential", "regexp"],
)
def test_a_harmful_job_picks_no_route_and_leaves_the_others_alone(route, harm):
    _, alone, _ = route(ads("", "", "RequestGPUs = 1"))
    _, routed, _ = route(ads("", harm, "RequestGPUs = 1"))
    assert (routed[0], routed[-1]) == (alone[0], alone[-1])
    assert [ad["RouteName"] for ad in routed[1:-1]] in ([], ["Pool"])


def test_a_broken_configuration_is_refused_with_its_line(route, folder):
    (folder / "site.conf").write_text(SITE.replace("REQUIREMENTS Request", "REQUIREMENTS = Request"))
    status, routed, err = route(ads(""))
    assert (status, routed) == (2, None)
    assert err.startswith("error[requirements-equals]: route Gpu has no condition")
    assert "--> site.conf:3:16" in err


def test_a_macro_cycle_is_refused_by_name(route, folder):
    (folder / "site.conf").write_text(SITE + "default_maxMemory = $(BIG)\nBIG = $(default_maxMemory)\n")
    status, _, err = route(ads(""))
    assert status == 2
    assert "`DEFAULT_MAXMEMORY` -> `BIG` -> `DEFAULT_MAXMEMORY`" in err
    assert "--> site.conf:13:" in err


@pytest.mark.parametrize(
    "saved",
    [lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n"), lambda t: t.replace("  ", "\u00a0\u00a0")],
)
def test_a_file_as_an_editor_saved_it_routes_as_the_clean_one(route, folder, saved):
    clean = route(ads("RequestGPUs = 1"))[:2]
    (folder / "site.conf").write_bytes(saved(SITE).encode())
    assert route(ads("RequestGPUs = 1"))[:2] == clean


def test_a_skipped_statement_is_reported_once(route, folder):
    (folder / "site.conf").write_text(SITE.replace("TargetUniverse = 5", "SET a $(typo) * 2"))
    status, routed, err = route(ads("", ""))
    assert (status, len(routed), err.count("SET a was skipped")) == (0, 2, 1)


def test_the_installed_configuration_has_no_built_in_defaults(shunter, folder, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "site.conf")
    monkeypatch.setenv("_CONDOR_JOB_ROUTER.JOB_ROUTER_NAME", "mine")
    (folder / "jobs.ads").write_text(ads(""))
    out = shunter("route", "jobs.ads").out
    assert 'RoutedBy = "mine"' in out
    assert "RequestMemory" not in out


def test_the_stand_in_applies_limits_and_orders_by_id_as_text(shunter, folder, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "site.conf")
    (folder / "jobs.ads").write_text(ads("RequestGPUs = 1", "RequestGPUs = 1", "JobStatus = 2"))
    result = shunter("job-router-info", "-ma", "-job", "jobs.ads", "--route", "-")
    wanted = [
        line for line in result.out.splitlines() if line.startswith(("RouteName", "RoutedFrom", "Managed "))
    ]
    assert wanted == [
        *('Managed = "External"', 'RouteName = "Pool"', 'RoutedFromJobId = "10.0"'),
        *('Managed = "External"', 'RouteName = "Gpu"', 'RoutedFromJobId = "9.0"'),
    ]
    assert 'Name         : "Pool"' in shunter("job-router-info", "-co").out
    assert shunter("job-router-info", "-nonsense").status == 2


@pytest.mark.parametrize("output", ["jobs.ads", "site.conf"])
def test_the_stand_in_does_not_write_over_what_it_reads(shunter, folder, monkeypatch, output):
    monkeypatch.setenv("CONDOR_CONFIG", "site.conf")
    (folder / "jobs.ads").write_text(ads(""))
    before = (folder / output).read_text()
    result = shunter("job-router-info", "-jobads", "jobs.ads", "-route-jobs", output)
    assert (result.status, (folder / output).read_text()) == (2, before)
    assert "both input and output" in result.err


def test_a_missing_file_is_one_line(shunter):
    result = shunter("route", "-c", "site.conf", "gone.ads")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "gone.ads" in result.err


def test_a_closed_pipe_is_silent(folder):
    (folder / "jobs.ads").write_text(ads(*[""] * 500))
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "shunter", "route", "-c", "site.conf", "jobs.ads"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.stderr == b""


def modules_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


def test_one_job_loads_no_heavy_module(folder):
    (folder / "jobs.ads").write_text(ads(""))
    # From Python 3.14 on, argparse itself loads some.
    unavoidable = modules_loaded_by("-c", "import argparse; argparse.ArgumentParser().parse_args()")
    loaded = modules_loaded_by("-m", "shunter", "route", "-c", "site.conf", "jobs.ads") - unavoidable
    assert "shunter.routing.router" in loaded
    assert loaded.isdisjoint(
        {"dataclasses", "logging", "rich", "jinja2", "htcondor2", "subprocess", "inspect"}
    )


@pytest.mark.parametrize(("closing", "jobs"), [("<&-", "-"), (">&-", "jobs.ads"), ("2>&-", "jobs.ads")])
def test_a_closed_standard_stream_counts_as_empty(folder, closing, jobs):
    (folder / "jobs.ads").write_text(ads(""))
    command = ["sh", "-c", f'"$0" -m shunter route -c site.conf {jobs} {closing}', sys.executable]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("format", ["long", "json"])
def test_turning_fast_paths_off_changes_no_output(shunter, write, format):
    site, jobs = write("pilots.conf", workload.site(12)), write("pilots.ads", "".join(workload.pilots(150)))
    fast = shunter("route", "-c", site, jobs, "--format", format)
    with without_fast_paths():
        assert shunter("route", "-c", site, jobs, "--format", format) == fast
    assert (fast.status, fast.out.count("RouteName")) == (0, 150)


def test_each_half_of_an_ad_that_a_blank_line_splits_names_the_likely_cause(route):
    status, _, err = route('ClusterId = 9\nJobStatus = 1\nJobUniverse = 5\n\nOwner = "ada"\nProcId = 0\n')
    first, second, _ = err.splitlines()
    assert status == 1
    assert first.endswith("it has no Owner; a blank line may have split its ad in two")
    assert second.endswith("it has no JobUniverse; a blank line may have split its ad in two")


def test_a_cluster_ad_is_not_taken_for_half_an_ad(route):
    assert route("ClusterId = 9\nProcId = -1\n")[2].splitlines()[0].endswith("or has no ProcId")


def test_a_bound_of_random_that_overflows_is_called_too_large(route, folder):
    (folder / "site.conf").write_text(SITE.replace("default_queue = gpu", "EVALSET x random(1000000000000)"))
    assert "`random` is too large for a 32-bit integer" in route(ads("RequestGPUs = 1"))[2]
