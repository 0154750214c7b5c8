import io
import json
import sys

import pytest

from shunter.classad.formats.files import FORMATS, AdWriter
from tests.match.pools import make_ad, partitionable, save, static

ROUTES = """
JOB_ROUTER_ROUTE_NAMES = Local
JOB_ROUTER_ROUTE_Local @=end
  UNIVERSE vanilla
  REQUIREMENTS Project =?= "lhc"
  SET Requirements TARGET.Cpus >= 16
@end
"""


@pytest.fixture
def job(tmp_path):
    def write(commands="", queue="queue"):
        (path := tmp_path / "job.sub").write_text(f"executable = job.sh\n{commands}\n{queue}\n")
        return path

    return write


@pytest.fixture
def slots(tmp_path):
    others = static(DynamicSlot="true"), make_ad(MyType='"Negotiator"'), make_ad(MyType='"Scheduler"')
    return save(tmp_path / "slots.ads", partitionable(users=["alice"]), *others)


def answers(shunter, *arguments):
    result = shunter("match", *arguments, "--format", "json")
    return result.status, json.loads(result.out)


def test_json_has_an_object_for_each_job(shunter, job, slots):
    status, found = answers(shunter, job("request_cpus = $(n)", "queue n in (1, 1, 8, 9)"), "--slots", slots)
    assert status == 1
    assert [(each["job"], each["verdict"], each["matching"], each["slots"]) for each in found] == [
        ("1.0", "starts", 1, 1),
        ("1.1", "starts", 1, 1),
        ("1.2", "busy", 0, 1),
        ("1.3", "never", 0, 1),
    ]
    assert all(type(reason) is str for each in found for reason in each["reasons"])
    assert found[0]["copies"]["landings"] == [{"machine": "node1", "copies": 7}]


@pytest.mark.parametrize("format", FORMATS)
def test_slots_come_in_any_format(shunter, job, tmp_path, format):
    text = io.StringIO()
    with AdWriter(text, format) as writer:
        writer.write(partitionable(users=["bob"] * 7))
    (path := tmp_path / "slots").write_text(text.getvalue())
    assert answers(shunter, job("request_cpus = 2"), "--slots", path)[1][0]["verdict"] == "busy"


def test_text_prints_a_run_of_like_jobs_once(shunter, job, slots):
    result = shunter("match", job(queue="queue 5"), "--slots", slots)
    assert result.status == 0
    assert result.out.count(": starts\n") == 1
    assert result.out.endswith("\nThe same holds for 4 more jobs: 1.1 to 1.4\n")


def test_the_user_can_be_named(shunter, job, slots):
    path = job("requirements = !member(MY.User, TARGET.ChildRemoteUser)")
    for user, verdict in (("alice@example.org", "busy"), ("bob@example.org", "starts")):
        assert answers(shunter, path, "--slots", slots, "--user", user)[1][0]["verdict"] == verdict


def test_a_job_is_routed_first(shunter, job, slots, tmp_path):
    (config := tmp_path / "site.conf").write_text(ROUTES)
    _, (routed,) = answers(shunter, job('+Project = "lhc"'), "--slots", slots, "-c", config)
    assert (routed["route"], routed["verdict"], routed["conflicts"]) == (
        "Local",
        "never",
        [["TARGET.Cpus >= 16"]],
    )
    status, (unrouted,) = answers(shunter, job(), "--slots", slots, "-c", config)
    assert (status, unrouted["route"], unrouted["verdict"]) == (1, None, "never")
    assert unrouted["reasons"][0].startswith("it is not routed")


def test_a_scheduler_job_needs_no_slots_and_shows_the_private_ad(shunter, job):
    path = job("universe = scheduler\nrequest_cpus = 2")
    result = shunter("match", path, "--schedd-version", "24.0.7")
    assert result.status == 1
    assert "The private ad of schedd 24.0.7\n" in result.out
    assert "\n  Cpus = 1\n" in result.out
    assert answers(shunter, path, "--schedd-version", "24.0.7")[1][0]["schedds"][0]["ad"]["Cpus"] == "1"


def test_an_empty_file_is_an_empty_pool(shunter, job, tmp_path):
    status, (found,) = answers(shunter, job(), "--slots", save(tmp_path / "empty"))
    assert (status, found["verdict"], found["reasons"]) == (1, "never", ["the pool has no slots"])


def test_a_broken_slot_is_reported_and_the_others_count(shunter, job, tmp_path):
    (path := tmp_path / "slots").write_text(f"Cpus = (\n\n{static(Arch=None)}")
    result = shunter("match", job("MY.Requirements = true"), "--slots", path)
    assert result.status == 2
    assert f"{path}:1" in result.err
    assert ": starts" in result.out


def test_text_from_ads_cannot_steer_the_terminal(shunter, job, tmp_path):
    path = save(tmp_path / "slots", static("a\x1b[2J", Site='"\x1b[2J"'), static(Site='"\x1b[1J"'))
    for commands in ('MY.Requirements = Site == "x"', "MY.Requirements = true"):
        out = shunter("match", job(commands), "--slots", path).out
        assert "\\x1b[2J" in out
        assert "\x1b" not in out


def test_unusable_input(shunter, job, slots, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "htcondor2", raising=False)
    monkeypatch.setenv("SHUNTER_BINDINGS", "/nowhere")
    jobs = save(tmp_path / "jobs.ads", make_ad(MyType='"Job"'))
    for arguments, message in [
        ((job(),), "needs a slot, and none are given"),
        ((job(), "--pool"), "bindings are not installed"),
        ((job(), "--slots", jobs), "none of a slot or a schedd"),
        ((job(), "--slots", tmp_path / "absent"), "cannot read"),
        ((job(), "--schedd-version", "new"), "is not a version"),
        ((save(tmp_path / "empty"), "--slots", slots), "no job to match"),
        ((slots, "--slots", slots), "is not a job"),
        (("-", "--slots", "-"), "cannot hold both"),
    ]:
        result = shunter("match", *arguments)
        assert (result.status, result.out) == (2, "")
        assert message in result.err


ONE_EACH = "requirements = !member(MY.User, TARGET.ChildRemoteUser)"


def test_a_dry_run_is_matched_as_the_schedd_would_complete_it(shunter, job, slots, tmp_path):
    (ads := tmp_path / "job.ads").write_text(shunter("submit", "--dry-run", job(ONE_EACH)).out)
    assert answers(shunter, ads, "--slots", slots)[1][0]["verdict"] == "starts"


@pytest.mark.parametrize(("commands", "options"), [('+Owner = "alice"', ()), ("", ("--user", "alice"))])
def test_the_user_is_in_the_domain_of_the_slots(shunter, job, tmp_path, commands, options):
    slots = save(tmp_path / "slots.ads", partitionable(users=["alice"], UidDomain='"example.org"'))
    _, (found,) = answers(shunter, job(f"{ONE_EACH}\n{commands}"), "--slots", slots, *options)
    assert found["verdict"] == "busy"


def test_a_long_run_of_like_jobs_is_printed_as_it_goes(shunter, job, slots, monkeypatch):
    monkeypatch.setattr("shunter.cli.render.match_text.LONGEST_RUN", 2)
    out = shunter("match", job(queue="queue 6"), "--slots", slots).out
    assert [line.partition(": ")[2] for line in out.splitlines() if line.startswith("The same")] == [
        "1.1 to 1.2",
        "1.3 to 1.4",
        "1.5",
    ]


def test_passing_over_dynamic_slots_loses_no_other(shunter, job, tmp_path):
    dynamic = make_ad(DynamicSlot="true", **{f"A{number}": 1 for number in range(6)})
    short = [make_ad(DynamicSlot="true", A=1, B=1), make_ad(Name='"a"', Cpus=1, Requirements="true")]
    slots = save(tmp_path / "slots.ads", dynamic, dynamic, *short, dynamic, static())
    assert answers(shunter, job(), "--slots", slots)[1][0]["slots"] == 2
