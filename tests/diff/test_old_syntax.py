"""`diff --old` with routes in the old syntax."""

import json

import pytest

from tests.conftest import EXAMPLES
from tests.sites import job, slurm_routes

OLD = """\
JOB_ROUTER_ENTRIES @=jre
[ name = "Gpu"; GridResource = "batch slurm"; Requirements = TARGET.RequestGPUs >= 1;
  set_default_queue = "gpu"; ]
[ name = "Rest"; GridResource = "batch slurm"; set_default_maxMemory = 3000; {more} ]
@jre
JOB_ROUTER_ROUTE_NAMES = Gpu Rest
"""
JOBS = job(1) + job(2, RequestGPUs=1) + job(3)


@pytest.fixture
def diff(diff):
    return lambda old, new, *flags: diff(old, new, JOBS, *flags)


def test_a_faithful_migration_shows_no_difference(diff):
    new = slurm_routes(
        Gpu="REQUIREMENTS RequestGPUs >= 1\ndefault_queue = gpu", Rest="default_maxMemory = 3000"
    )
    result = diff(OLD.format(more=""), new)
    assert (result.status, result.err) == (0, "")
    assert result.out.startswith("no difference in 3 jobs\n  3 routed as before\n")
    assert "The old routes were converted first" in result.out


def test_a_slip_in_a_migration_is_found_with_its_jobs(diff):
    new = slurm_routes(Gpu="REQUIREMENTS RequestGPUs > 1\ndefault_queue = gpu", Rest="")
    result = diff(OLD.format(more=""), new, "--format", "json")
    report = json.loads(result.out)
    assert (result.status, report["moves"]) == (1, [{"old": "Gpu", "new": "Rest", "count": 1}])
    (memory,) = (each for each in report["attributes"] if each["name"] == "RequestMemory")
    example = memory["examples"][0]
    assert (example["old"], example["new"], example["jobs"]) == ("3000", "2000", 2)
    assert example["cause"]["text"] == "default_maxMemory = 3000"


def test_what_the_conversion_cannot_keep_is_stated(diff, tmp_path):
    old, lost = OLD.format(more='set_BatchQueue = "x";'), "`set_BatchQueue` lost to the `remote_queue`"
    assert f"old.conf:4  {lost}" in diff(old, slurm_routes(Rest=""), "--html", "page.html").out
    assert lost in (tmp_path / "page.html").read_text()
    found = json.loads(diff(old, slurm_routes(Rest=""), "--format", "json").out)["conversion"]
    assert ("changed-value", 4) in [(each["rule"], each["span"] and each["span"]["line"]) for each in found]


def test_the_output_of_convert_equals_its_input(shunter, diff):
    old = EXAMPLES / "convert" / "old.conf"
    result = diff(old.read_text(), shunter("convert", old).out)
    assert (result.status, result.out.split("\n")[0]) == (0, "no difference in 3 jobs")


def test_an_old_route_that_does_not_parse_is_refused(diff):
    result = diff(OLD.format(more="set_x = ;"), slurm_routes(Rest=""))
    assert (result.status, result.out) == (2, "")
    assert "old.conf:4" in result.err


def test_entries_left_behind_after_a_migration_are_not_converted(diff):
    migrated = "JOB_ROUTER_ENTRIES = [ name = ; ]\n" + slurm_routes(Rest="")
    assert json.loads(diff(migrated, slurm_routes(Rest=""), "--format", "json").out)["conversion"] is None
