"""`shunter doctor` passes a CE on which the daemon works, and names each fault of one on which it doesn't."""

import json
import os

import pytest

from tests.live.bed.pools import wait_for
from tests.live.sites import CONDOR, let_router_look

pytestmark = pytest.mark.shunter_only

TOKEN = """\
JOB_ROUTER_CREATE_IDTOKEN_NAMES = cms
JOB_ROUTER_CREATE_IDTOKEN_cms @=end
  kid = "{key}"
  dir = "{folder}"
@end
"""


def diagnoses(ce, **options):
    result = ce.run("shunter", "doctor", "--format", "json", check=False, **options)
    found = json.loads(result.stdout)
    failures = [each for each in found if each["outcome"] == "failure"]
    assert (result.returncode, result.stderr) == (int(bool(failures)), "")
    assert all(each["repair"] for each in failures)
    return {each["subject"]: each["message"] for each in failures}, found


def test_a_real_ce_passes_and_is_left_as_it_was(start_real_ce):
    ce = start_real_ce("condor", router="reference")
    ce.routed(job_id := ce.submit_pilot(seconds=600))
    # With the CE's own security settings, an ordinary user can see all of it.
    assert "Not seen" not in ce.run("shunter", "status", "--by", "AuthTokenSubject", user="bob").stdout
    story = ce.run("shunter", "why", job_id, user="bob", check=False).stdout
    assert ("with a token for cms-pilot" in story, "Not seen" in story) == (True, False), story
    ce.switch_router(None)
    before = sorted(os.listdir(ce.folder / "log")), ce.log("JobRouterLog"), os.path.exists("/var/lib/shunter")
    failures, found = diagnoses(ce)
    assert failures == {}
    messages = {each["subject"]: each["message"] for each in found}
    assert "also as alice@" in messages["schedd"]
    assert "also as alice@" in messages["batch schedd"]
    assert {each["subject"] for each in found if each["outcome"] == "warning"} <= {"program"}
    assert before == (
        sorted(os.listdir(ce.folder / "log")),
        ce.log("JobRouterLog"),
        os.path.exists("/var/lib/shunter"),
    )
    assert ce.run("shunter", "doctor").stdout.startswith("The daemon would start and work here.\n")


def test_each_fault_is_named_with_a_repair(start_ce, batch):
    ce = start_ce(CONDOR, batch)
    let_router_look(ce)
    wait_for((ce.folder / "passwords/POOL").exists, "the signing key")
    ce.configure(TOKEN.format(key="POOL", folder=ce.folder / "log"), "60-slips.conf")
    failures, found = diagnoses(ce)
    assert failures == {}
    assert f"process {ce.router_pid()};" in str(found)
    assert list(diagnoses(ce, user="alice")[0]) == ["account"]

    batch.stop_schedd()
    slips = (
        "JOB_ROUTER_ROUTE_NAMES = Old_Gpu Cpu\nJOB_ROUTER_LOG = /no/folder/log\nJOB_ROUTER_LOCK = /etc/lock\n"
        "JOB_ROUTER.SEC_CLIENT_AUTHENTICATION_METHODS = KERBEROS\nSTRICT_CLASSAD_EVALUATION = true\n"
        "JOB_ROUTER = /opt/gone/shunter-router\nSITE_HOOK_JOB_EXIT = /opt/gone/hook\n"
    )
    ce.configure(slips + TOKEN.format(key="LOST", folder=ce.folder / "log"), "95-slips.conf")
    failures, found = diagnoses(ce)
    expected = {
        "configuration": "Old_Gpu",
        "program": "/opt/gone",
        "hook": "/opt/gone/hook",
        "log": "no folder /no/folder",
        "lock": "cannot write /etc",
        "schedd": "cannot authenticate",
        "batch schedd": "lrms@bed",
        "token cms": "cannot sign",
    }
    assert failures.keys() == expected.keys()
    assert [subject for subject, text in expected.items() if text not in failures[subject]] == []
    assert "STRICT_CLASSAD_EVALUATION" in str(found)
    assert "the last good one stays in force" in str(found)
