"""A transform that needs one of HTCondor's defaults, in a release whose tables are not here."""

from pathlib import Path

import pytest

from shunter.config.defaults import tables
from tests.conftest import run_shunter
from tests.daemon.embedded.site import Site, wait_for

JOB = 'ClusterId = 1\nProcId = 0\nOwner = "alice"\nJobStatus = 1\nJobUniverse = 5\nIdle = true\n'
ROUTE = "JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A @=end\nUNIVERSE vanilla\n{}\n@end\n"
FOR_SOME_JOBS = ROUTE.format("if defined MY.Idle\nSET T $(StartIdleTime)\nendif")
CONFIGURATIONS = {
    "statement": ROUTE.format("SET T $(StartIdleTime)"),
    "for some jobs": FOR_SOME_JOBS,
    "through a macro": "WAIT = $(StartIdleTime)\n" + ROUTE.format("EVALSET T $INT(WAIT) + 1"),
    "condition": ROUTE.format("if $(StartIdleTime)\nSET T 1\nendif"),
    "route setting": ROUTE.format("MaxJobs = $(StartIdleTime)"),
    "post-route": ROUTE.format("")
    + "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = P\nJOB_ROUTER_TRANSFORM_P = SET T $(StartIdleTime)\n",
}
NAMED = "HTCondor's default for `StartIdleTime`"


@pytest.fixture(autouse=True)
def without_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "tables_of", lambda release: None)
    monkeypatch.chdir(tmp_path)
    Path("jobs").write_text(JOB)
    Path("cases.toml").write_text('[[case]]\nname = "a"\nfile = "jobs"\nroute = false\n')


@pytest.mark.parametrize("name", CONFIGURATIONS)
@pytest.mark.parametrize(
    "command",
    [
        "route -c site.conf jobs",
        "explain -c site.conf jobs",
        "diff --old site.conf --new site.conf jobs",
        "test -c site.conf cases.toml",
    ],
)
def test_commands_refuse(name, command):
    Path("site.conf").write_text(CONFIGURATIONS[name])
    result = run_shunter(*command.split())
    assert (result.status, NAMED in result.err) == (2, True), result


@pytest.mark.parametrize("name", CONFIGURATIONS)
@pytest.mark.parametrize("samples", [(), ("--jobs", "jobs")])
def test_check_names_the_default_once(name, samples):
    Path("site.conf").write_text(CONFIGURATIONS[name])
    result = run_shunter("check", "-c", "site.conf", *samples)
    assert (result.status, result.out.count(NAMED)) == (1, 1), result.out
    assert "would drop" not in result.out and "is not routed" not in result.out


def test_a_variable_of_the_same_name_is_no_default():
    Path("site.conf").write_text(ROUTE.format("StartIdleTime = 5\nSET T $(StartIdleTime)"))
    assert NAMED not in run_shunter("check", "-c", "site.conf").out
    assert "\nT = 5\n" in run_shunter("route", "-c", "site.conf", "jobs").out


def test_the_daemon_routes_the_other_jobs(tmp_path):
    with Site(tmp_path, FOR_SOME_JOBS) as site:
        # No machine that runs these tests has this series installed.
        site.environment["SHUNTER_HTCONDOR"] = "24.1"
        (stuck,), (other,) = site.submit_pilots("+Idle = true"), site.submit_pilots()
        site.serve()
        site.wait_for_job(other, "running")
        wait_for(lambda: NAMED in (site.jobs()[stuck]["reason"] or ""), "the wait reason")
        site.submit_pilots("+Idle = true")
