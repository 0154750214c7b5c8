"""Each change to a source job or its routed copy, with jobs that really run."""

import pytest

from tests.live.bed.pools import COMPLETED, HELD, IDLE, REMOVED, RUNNING, wait_for
from tests.live.sites import (
    ABORTED,
    EVICTED,
    EXECUTE,
    PARKED,
    PUT_ON_HOLD,
    ROUTER_NAME,
    SLEEPER,
    SUBMITTED,
    TERMINATED,
    burst,
    let_router_look,
    wait_until_linked,
)

# A stock CE removes a job that is idle again after it has run.
RETRIES = "ENABLE_JOB_RETRIES = True\n"


def wait_until_gone(pool, job_id):
    wait_for(lambda: job_id not in [ad.id for ad in pool.queue()], f"job {job_id} to leave the queue")
    return pool.job(job_id)


def wait_for_new_copy(ce, job_id, old):
    wait_for(lambda: ce.job(job_id)["RoutedToJobId"] not in (None, old.id), f"a new copy of job {job_id}")
    return ce.routed(job_id)


def test_only_candidates_are_claimed(start_ce):
    ce = start_ce(PARKED)
    others = {
        "held": "hold = true",
        "another router's": '+Managed = "External"\n+ManagedManager = "other"',
        "done": '+Managed = "ScheddDone"',
        "still staging in": "+StageInStart = 1",
        "outside the source constraint": "universe = local\nrequirements = false",
    }
    ids = {name: ce.submit(f"{SLEEPER}{lines}\nqueue")[0] for name, lines in others.items()}
    let_router_look(ce)
    for name, job_id in ids.items():
        assert not ce.copies(job_id), name
        assert ce.job(job_id)["ManagedManager"] != ROUTER_NAME, name
    assert len(ce.queue("RoutedBy isnt undefined")) == 1, "a copy was routed in its turn"
    ce.run("condor_release", ids["held"], user="alice")
    assert ce.routed(ids["held"]).has(RoutedFromJobId=ids["held"])


def test_claimed_submitted_linked_running_and_done(start_site, pilot):
    ce = start_site()
    job = pilot(ce)
    copy = ce.routed(job.id)
    assert ce.job(job.id).has(Managed="External", ManagedManager=ROUTER_NAME, CompletionDate=0)
    assert copy.has(RoutedFromJobId=job.id, RoutedBy=ROUTER_NAME, RouteName="Cpu", Owner="alice", ProcId=0)
    assert copy.has(LeaveJobInQueue="/Expr(JobStatus == 4)/", UserLog=None)

    source = job.wait_until_running()
    assert source["EnteredCurrentStatus"] >= copy["QDate"]
    job.wait_for_event(EXECUTE)

    source = job.finish(3).wait_until_done()
    copy = wait_until_gone(ce.destination, copy.id)
    assert copy.has(JobStatus=COMPLETED, LeaveJobInQueue=False)
    assert source.has(ManagedManager="", ExitBySignal=False)
    assert source["CompletionDate"] > 0
    for name in "ExitCode", "NumJobStarts", "RemoteWallClockTime", "RemoteUserCpu":
        assert source[name] == copy[name] is not None, name
    if ce.destination is not ce:  # This blahp reports 0 for every Slurm job.
        assert source["ExitCode"] == 3
    assert wait_until_gone(ce, job.id).has(JobStatus=COMPLETED)
    job.wait_for_event(TERMINATED)
    assert job.events() == [SUBMITTED, EXECUTE, TERMINATED]
    assert job.starts() == 1


def test_usage_and_chirp_attributes_are_mirrored(start_ce):
    ce = start_ce(PARKED)
    (job_id,) = burst(ce, 1)
    copy = ce.routed(job_id)
    ce.run("condor_qedit", copy.id, "RemoteUserCpu", "12.5", "ChirpStage", '"two"', "Private", "1")
    assert ce.wait_for_job(job_id, RemoteUserCpu=12.5, ChirpStage="two").has(Private=None)


def test_hold_and_release_of_the_copy_reach_the_source(start_site, pilot):
    ce = start_site()
    job = pilot(ce, "+Park = true")
    copy = ce.routed(job.id)
    ce.destination.run("condor_hold", "-reason", "disk full", "-subcode", 7, copy.id)
    source = ce.wait_for_job(job.id, JobStatus=HELD, HoldCopiedFromTargetJob=True)
    assert source.has(HoldReasonCode=1, HoldReasonSubCode=7, NumSystemHolds=1, Managed="External")
    assert "disk full" in source["HoldReason"]

    job.command("condor_release")
    ce.wait_for_job(job.id, JobStatus=HELD, HoldCopiedFromTargetJob=True)
    assert ce.destination.job(copy.id).has(JobStatus=HELD)

    ce.destination.run("condor_release", copy.id)
    ce.wait_for_job(job.id, JobStatus=IDLE, HoldCopiedFromTargetJob=False)
    assert [ad.id for ad in ce.copies(job.id)] == [copy.id]
    assert PUT_ON_HOLD not in job.events()


def test_holding_the_source_removes_the_copy_and_release_routes_afresh(start_site, pilot):
    ce = start_site(RETRIES)
    job = pilot(ce)
    job.wait_until_running()
    first = ce.routed(job.id)
    job.command("condor_hold")
    ce.wait_for_job(job.id, JobStatus=HELD, Managed="Schedd", ManagedManager="")
    assert wait_until_gone(ce.destination, first.id).has(JobStatus=REMOVED)
    job.wait_for_event(EVICTED)

    job.command("condor_release")
    wait_for_new_copy(ce, job.id, first)
    job.finish().wait_until_done()
    assert job.starts() == len(ce.copies(job.id)) == 2


def test_removing_the_source_removes_the_copy(start_site, pilot):
    # With this interval only the router can drop the source in time.
    ce = start_site("SCHEDD.PERIODIC_EXPR_INTERVAL = 1200\n")
    job = pilot(ce)
    job.wait_until_running()
    copy = ce.routed(job.id)
    job.command("condor_rm")
    assert wait_until_gone(ce.destination, copy.id).has(JobStatus=REMOVED)
    assert wait_until_gone(ce, job.id).has(JobStatus=REMOVED)
    job.wait_for_event(ABORTED)
    job.wait_for_event(EVICTED)


def test_removing_the_copy_routes_the_source_again(start_site, pilot):
    ce = start_site(RETRIES)
    job = pilot(ce)
    job.wait_until_running()
    first = ce.routed(job.id)
    ce.destination.run("condor_rm", first.id)
    second = wait_for_new_copy(ce, job.id, first)
    job.wait_for_event(EVICTED)
    ce.destination.wait_for_job(second.id, JobStatus=RUNNING)
    job.finish().wait_until_done()
    assert job.starts() == len(ce.copies(job.id)) == 2


@pytest.mark.parametrize(("policy", "status"), [("periodic_hold", HELD), ("periodic_remove", REMOVED)])
def test_the_sources_periodic_policy_applies_while_it_is_routed(start_ce, pilot, policy, status):
    ce = start_ce(PARKED)
    # Only the source has RoutedToJobId, so the copy's own policy never fires.
    job = pilot(ce, f"{policy} = RoutedToJobId isnt undefined && time() - QDate > 3")
    copy = ce.routed(job.id)
    source = ce.wait_for_job(job.id, JobStatus=status)
    assert wait_until_gone(ce, copy.id).has(JobStatus=REMOVED)
    assert "Periodic" in source["HoldReason" if status == HELD else "RemoveReason"]
    job.wait_for_event(PUT_ON_HOLD if status == HELD else ABORTED)


def test_restart_adopts_copies_and_gives_back_bare_claims(start_site):
    ce = start_site()
    router = ce.router
    adopted = burst(ce, 3)
    wait_until_linked(ce, adopted)
    ce.switch_router(None)
    (claimed,) = burst(ce, 1)
    ce.run("condor_qedit", claimed, "Managed", '"External"', "ManagedManager", f'"{ROUTER_NAME}"')
    ce.switch_router(router)
    assert ce.routed(claimed).has(RoutedFromJobId=claimed)
    for job_id in adopted:
        (copy,) = ce.copies(job_id)
        ce.destination.run("condor_hold", copy.id)
        ce.wait_for_job(job_id, JobStatus=HELD, RoutedToJobId=copy.id)


def test_restart_removes_a_copy_whose_source_is_gone(start_site):
    ce = start_site()
    router = ce.router
    (job_id,) = burst(ce, 1)
    copy = ce.routed(job_id)
    ce.switch_router(None)
    ce.run("condor_qedit", job_id, "Managed", '"Schedd"')
    ce.run("condor_rm", job_id)
    wait_until_gone(ce, job_id)
    ce.switch_router(router)
    assert wait_until_gone(ce.destination, copy.id).has(JobStatus=REMOVED)


@pytest.mark.shunter_only
def test_restart_repairs_a_missing_link(start_site):
    ce = start_site()
    (job_id,) = burst(ce, 1)
    copy = ce.routed(job_id)
    ce.switch_router(None)
    ce.run("condor_qedit", job_id, "RoutedToJobId", "undefined")
    ce.switch_router("shunter")
    ce.wait_for_job(job_id, RoutedToJobId=copy.id)
    assert len(ce.copies(job_id)) == 1


def test_a_job_that_finished_while_no_router_ran_is_completed(start_site, pilot):
    ce = start_site()
    router = ce.router
    job = pilot(ce)
    job.wait_until_running()
    ce.switch_router(None)
    job.finish()
    ce.destination.wait_for_job(ce.routed(job.id).id, JobStatus=COMPLETED)
    ce.switch_router(router)
    assert job.wait_until_done().has(ExitCode=0)
    assert job.starts() == len(ce.copies(job.id)) == 1
