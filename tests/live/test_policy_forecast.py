"""A real schedd holds, releases and removes jobs as the forecast says, and no sooner."""

import time

import pytest

from shunter.classad.formats.files import require_ads
from shunter.policy.forecast import forecast
from shunter.policy.rules import HELD, IDLE, REMOVED, JobPolicy
from shunter.routing.loading import load_router
from tests.live.sites import SLURM

pytestmark = pytest.mark.shunter_only

POLICY = """
SYSTEM_PERIODIC_HOLD_NAMES = Broken Big Late
SYSTEM_PERIODIC_HOLD_Broken = (Kind == "none"
SYSTEM_PERIODIC_HOLD_Big = RequestMemory > 8000
SYSTEM_PERIODIC_HOLD_Big_REASON = strcat("it asks for ", RequestMemory)
SYSTEM_PERIODIC_HOLD_Big_SUBCODE = 7
SYSTEM_PERIODIC_HOLD_Late = Kind == "late" &&   time() - QDate > 20
SYSTEM_PERIODIC_HOLD = Kind == "plain" || Kind == "both"
SYSTEM_PERIODIC_HOLD_REASON = strcat("it is ", Kind)
SYSTEM_PERIODIC_RELEASE = Kind == "released"
SYSTEM_PERIODIC_REMOVE = $(SYSTEM_PERIODIC_REMOVE) || Kind == "removed"
"""
JOBS = {
    "none": "",
    "big": "request_memory = 9000",
    "both": "request_memory = 9001",
    "late": "",
    "plain": "",
    "own": 'periodic_hold = true\nperiodic_hold_reason = "mine"\nrequest_memory = 9000',
    "own-default": "periodic_hold = time() - QDate > 15",
    "own-remove": "periodic_remove = RequestCpus == 1",
    "timer": "+TimerRemove = 1000",
    "bad-timer": '+TimerRemove = "soon"\nrequest_memory = 9000',
    "removed": "hold = true",
    "released": "hold = true",
}
STATUSES = {"hold": HELD, "release": IDLE, "remove": REMOVED}


def test_a_schedd_acts_as_forecast(start_ce, tmp_path):
    ce = start_ce(SLURM + "PERIODIC_EXPR_INTERVAL = 0\n", router=None)
    for kind, commands in JOBS.items():
        ce.submit(f'executable = /bin/true\n+Kind = "{kind}"\n{commands}\nqueue\n')
    ce.run("condor_qedit", "-constraint", 'Kind == "released"', "HoldReasonCode", "13")
    (tmp_path / "jobs.ads").write_text(ce.run("condor_q", "-allusers", "-long").stdout)
    (tmp_path / "site.conf").write_text(SLURM + POLICY)
    router, now = load_router([tmp_path / "site.conf"]), int(time.time())
    forecasts = {
        f"{job.text('ClusterId')}.0": (job, forecast(JobPolicy(router.config), job, router.context, now))
        for job in require_ads(str(tmp_path / "jobs.ads"))
    }
    spared = [job_id for job_id, (_, found) in forecasts.items() if not found]
    assert [forecasts[job_id][0].string("Kind") for job_id in spared] == ["none", "bad-timer"]

    ce.stop_schedd()
    ce.configure(SLURM + POLICY + "PERIODIC_EXPR_INTERVAL = 1\nPERIODIC_EXPR_TIMESLICE = 0.5\n")
    ce.start_schedd()
    for job_id, (_, found) in forecasts.items():
        if found:
            rule, reason, subcode, _ = found.firing
            ad = ce.wait_for_job(job_id, JobStatus=STATUSES[rule.action])
            # A rule that holds already may have fired before `now`.
            assert not found.after or ad["EnteredCurrentStatus"] >= now + found.after
            if rule.action == "hold":
                # A schedd fails to store a reason that has a double quote in it.
                assert (ad["HoldReason"], ad["HoldReasonCode"]) == (
                    None if '"' in reason else reason,
                    rule.code,
                )
                assert (ad["HoldReasonSubCode"] or 0) == subcode
    assert [ce.job(job_id)["JobStatus"] for job_id in spared] == [IDLE, IDLE]
