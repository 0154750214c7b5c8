"""Broken files, and what a killed router leaves half done."""

import os
import re
import signal

import pytest

from tests.live.bed.pools import IDLE, family, kill, wait_for
from tests.live.sites import (
    ABORTED,
    CONDOR,
    PARKED,
    TERMINATED,
    audit,
    burst,
    let_router_look,
    routes,
    wait_until_linked,
)

pytestmark = pytest.mark.shunter_only


def test_jobs_finish_while_a_configuration_file_is_unreadable(start_ce, batch, pilot):
    ce = start_ce(routes(Cpu="UNIVERSE VANILLA\nJobShouldBeSandboxed = true"), batch)
    job = pilot(ce, "should_transfer_files = yes")
    job.wait_until_running()
    router = ce.router_pid()
    broken = ce.configure("this is no assignment\n", "60-broken.conf")
    os.kill(router, signal.SIGHUP)
    ce.wait_for_log("JobRouterLog", "the last good one stays")
    kill(family(router)[1:])
    job.finish()
    # HTCondor's tools cannot run now, so only files can tell.
    ce.wait_for_log("JobRouterLog", f"job {job.id}: finished")
    assert job.events().count(TERMINATED) == 1
    assert (job.folder / "result").exists()
    broken.unlink()


def test_a_reload_that_only_htcondor_cannot_read_is_refused(start_ce):
    ce = start_ce(PARKED)
    let_router_look(ce)
    marked = ce.configure("\ufeff# Saved with a byte order mark.\n", "60-marked.conf")
    os.kill(ce.router_pid(), signal.SIGHUP)
    ce.wait_for_log("JobRouterLog", r"HTCondor cannot read the configuration: .*60-marked\.conf")
    marked.unlink()
    let_router_look(ce)


@pytest.mark.parametrize(
    "log_format", ["", "+UserLogUseXML = 1", "+UserLogUseXML = 2"], ids=["text", "xml", "json"]
)
def test_an_end_that_is_logged_already_is_not_logged_again(start_ce, batch, pilot, log_format):
    ce = start_ce(CONDOR, batch)
    finished, removed = pilot(ce, log_format), pilot(ce, f"+Park = true\n{log_format}")
    finished.wait_until_running()
    copy = ce.routed(finished.id).id
    ce.routed(removed.id)
    ce.switch_router(None)
    removed.command("condor_rm")
    finished.finish()
    wait_for(lambda: batch.job(copy)["JobFinishedHookDone"], "the copy to finish")

    def ends(job, code):
        pattern = rf'(?m)^{code:03} \(|"EventTypeNumber"(?:><i>|: ){code}\b'
        return len(re.findall(pattern, (job.folder / "log").read_text()))

    # Winding the source queue back is as if the router had been killed just after it wrote the logs.
    ce.stop_schedd()
    earlier = ce.queue_log.read_bytes()
    ce.start_schedd()
    batch.configure("SYSTEM_IMMUTABLE_JOB_ATTRS = Owner ClusterId ProcId LeaveJobInQueue\n", "60-keep.conf")
    batch.stop_schedd()
    batch.start_schedd()
    for life in 1, 2:
        ce.switch_router("shunter")
        for note in f"job {finished.id}: finished", f"job {removed.id}: removed":
            wait_for(lambda n=note, count=life: ce.log("JobRouterLog").count(n) == count, note)
        assert (ends(finished, TERMINATED), ends(removed, ABORTED)) == (1, 1)
        ce.switch_router(None)
        ce.stop_schedd()
        ce.queue_log.write_bytes(earlier)
        ce.start_schedd()


def test_a_fifo_as_user_log_does_not_delay_its_owners_other_jobs(start_ce, batch, pilot):
    ce = start_ce(CONDOR, batch, router=None)
    job = pilot(ce).finish()
    (job.folder / "log").unlink()
    ce.run("mkfifo", job.folder / "log", user="alice")
    ce.switch_router("shunter")
    ce.wait_for_log("JobRouterLog", f"job {job.id}: finished")
    assert "log is a FIFO" in ce.log("JobRouterLog")
    assert "gave no answer" not in ce.log("JobRouterLog")


@pytest.mark.parametrize("side", ["source", "target"])
def test_an_emptied_queue_log_neither_kills_nor_doubles_a_job(start_ce, batch, side):
    ce = start_ce(PARKED, batch)
    ids = burst(ce, 3)
    wait_until_linked(ce, ids)
    os.truncate((ce if side == "source" else batch).queue_log, 0)
    for job_id in ids:
        ce.wait_for_log("JobRouterLog", rf"job {job_id}: \w+ failed: \S+ exists, but not in")
    assert [copy["JobStatus"] for copy in batch.queue()] == [IDLE] * 3
    assert audit(ce, ids) == {}


def test_the_shadow_finds_nothing_amiss_with_spooled_jobs(start_ce, pilot):
    ce = start_ce(PARKED, router="reference")
    with ce.serve("--shadow") as shadow:
        ce.wait_for_log("serve.out", "ready")
        ce.routed(pilot(ce, "", "-spool").id)
        let_router_look(ce)
        shadow.terminate()
        assert shadow.wait(120) == 0
    assert "2 jobs compared" in ce.log("serve.out")


def test_an_owner_at_the_schedds_limit_gets_the_copies_that_fit(start_ce):
    ce = start_ce(PARKED + "MAX_JOBS_PER_OWNER = 50\nJOB_ROUTER_POLLING_PERIOD = 300\n")
    ids = burst(ce, 40)
    wait_for(lambda: len(ce.queue('regexp("refused", RouteWaitReason)')) == 30, "30 refusals")
    assert audit(ce, ids[:10]) == {}
    assert not ce.queue('Managed == "External" && RoutedToJobId is undefined')
    # A refused transaction uses up a cluster id, so they count the attempts.
    assert int(float(burst(ce, 1, user="bob")[0])) == 42


def test_jobs_say_that_the_second_schedd_is_down(start_ce, batch):
    ce = start_ce(PARKED, batch)
    let_router_look(ce)
    batch.stop_schedd()
    ids = burst(ce, 3)
    for job_id in ids:
        ce.wait_for_job(job_id, RouteWaitKind="destination_down", Managed=None)
    batch.start_schedd()
    wait_until_linked(ce, ids)
    assert audit(ce, ids) == {}
