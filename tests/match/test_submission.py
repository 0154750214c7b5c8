"""`match` on a submit file, with the configuration of the schedd that will take it."""

import json

import pytest

from tests.match.pools import partitionable, save

FLOOR = """\
JOB_TRANSFORM_NAMES = Floor
JOB_TRANSFORM_Floor @=end
  EVALSET RequestCpus max({RequestCpus, 5})
@end
"""


@pytest.fixture
def match(shunter, write, tmp_path):
    slots = save(tmp_path / "slots.ads", partitionable(cpus=4))

    def run(config, commands, *flags):
        submit = write("job.submit", f"executable = /bin/true\n{commands}\nqueue\n")
        options = ["-c", write("ap.conf", config)] if config else []
        return shunter("match", submit, "--slots", slots, *options, *flags)

    return run


def suggested(match, *arguments):
    (answer,) = json.loads(match(*arguments, "--format", "json").out)
    return answer["verdict"], [change for each in answer["suggestions"] for change in each["changes"]]


@pytest.mark.parametrize("flags", [(), ("--no-defaults",)])
def test_a_transform_that_raises_a_request_is_named_and_not_argued_with(match, flags):
    result = match(FLOOR, "request_cpus = 4", *flags)
    assert (result.status, result.err) == (1, "")
    assert result.out.startswith("job 1.0 (job.submit:3): never\n")
    assert "the schedd's transform Floor (ap.conf:3) changes RequestCpus from 4 to 5" in result.out
    assert "request_cpus" not in result.out


def test_the_installed_access_point_is_used_without_options(match, write, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", write("condor_config", FLOOR))
    assert suggested(match, "", "request_cpus = 4") == ("never", [])


def test_a_change_that_the_schedd_leaves_alone_is_still_suggested(match):
    config = FLOOR.replace("5}", "2}")
    assert suggested(match, config, "request_memory = 64000") == ("never", ["set `request_memory = 16000`"])


@pytest.mark.parametrize(
    "config",
    [
        "APPEND_REQUIREMENTS = TARGET.HasScratch =?= true\n",
        "JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A = SET Requirements $(MY.Requirements) && HasScratch\n",
    ],
)
def test_a_clause_that_the_site_adds_is_not_the_users_to_remove(match, config):
    assert suggested(match, config, "") == ("never", [])
    own = suggested(match, "UNUSED = 1\n", "requirements = TARGET.HasScratch")
    assert own == ("never", ["remove `TARGET.HasScratch`"])


def test_a_change_that_the_schedd_would_reject_is_not_suggested(match):
    config = "SUBMIT_REQUIREMENT_NAMES = Big\nSUBMIT_REQUIREMENT_Big = RequestCpus >= 8\n"
    assert suggested(match, config, "request_cpus = 8") == ("never", [])


def test_a_rejected_job_never_starts(match):
    config = 'SUBMIT_REQUIREMENT_NAMES = Known\nSUBMIT_REQUIREMENT_Known = Owner == "ana"\n'
    result = match(config, "", "--user", "bob")
    assert (result.status, result.err) == (1, "")
    assert "never\n  - the schedd rejects it: submit requirement Known is not met (ap.conf:2)" in result.out
    assert match(config, "", "--user", "ana").status == 0


def test_a_submit_variable_from_the_command_line_counts(match):
    assert suggested(match, "", "request_memory = $(mem)", "mem=64GB")[0] == "never"
    assert "mem" in match("", "request_memory = $(mem)").err


def test_an_event_log_is_named_in_one_message(shunter, write):
    event = "000 (012.000.000) 2026-03-12 16:26:46 Job submitted from host: <192.0.2.1:9618>\n...\n"
    result = shunter("match", write("job.log", event * 3), "--slots", write("slots.ads", ""))
    assert (result.status, result.err.count("error"), "event log" in result.err) == (2, 1, True)
