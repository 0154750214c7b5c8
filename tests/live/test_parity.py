"""What a job's owner sees, in the job and in its log, is the same under either router."""

import htcondor2
import pytest

from tests.live.bed.pools import user_folder, wait_for
from tests.live.sites import CONDOR, PARKED, SLEEPER, audit, wait_until_linked

OUTCOME = ["JobStatus", "ExitCode", "ExitBySignal", "NumJobStarts", "Managed", "ManagedManager"]


def logged_events(path):
    with htcondor2.JobEventLog(str(path)) as log:
        return [(event.type.name, event.get("ReturnValue")) for event in log.events(stop_after=0)]


@pytest.mark.parametrize("log_format", ["", "log_xml = true"], ids=["text", "xml"])
def test_a_finished_job_and_its_log(start_ce, batch, pilot, request, log_format):
    ce = start_ce(CONDOR, batch, router=None)

    def run_under(router):
        ce.switch_router(router)
        job = pilot(ce, log_format)
        job.wait_until_running()
        job.finish(3)
        (ad,) = wait_for(lambda: ce.history(f"ClusterId == {job.id}"), "the job to leave the queue")
        log = job.folder / "log"
        wait_for(lambda: logged_events(log)[-1][0] == "JOB_TERMINATED", "the last event")
        return ad, logged_events(log)

    expected, expected_events = run_under("reference")
    found, events = run_under(request.config.getoption("router"))
    assert events == expected_events
    assert events[-1] == ("JOB_TERMINATED", 3)
    assert found.has(**{name: expected[name] for name in OUTCOME})
    # A very short job may end before its processor use is first measured.
    assert set(found) ^ set(expected) <= {"cpususage"}


@pytest.mark.shunter_only
def test_jobs_that_materialize_late_are_all_routed(start_ce):
    ce = start_ce(PARKED)
    # HTCondor's router makes each copy a factory too, and so runs these jobs several times.
    factory = f"{SLEEPER}+Factory = true\n+Step = $(Process)\nmax_materialize = 3\nqueue 6\n"
    ce.run("condor_submit", "-", input=factory, user="alice", cwd="/tmp")
    (cluster,) = wait_for(
        lambda: {ad["ClusterId"] for ad in ce.queue("Factory && RoutedBy is undefined")}, "a job"
    )
    ids = [f"{cluster}.{proc}" for proc in range(6)]
    wait_until_linked(ce, ids[:3])
    ce.run("condor_rm", *ids[:3])
    wait_until_linked(ce, ids)
    assert audit(ce, ids) == {}
    assert ce.routed(ids[5]).has(Step=5)


def test_the_sites_event_log_and_the_owners_mail(start_ce, batch, pilot):
    post = user_folder()
    post.chmod(0o777)
    mailer = post / "mailer"
    mailer.write_text(
        f'#!/bin/sh\n{{ id -un; echo "$*"; cat; }} >{post}/draft && mv {post}/draft {post}/mail\n'
    )
    mailer.chmod(0o755)
    ce = start_ce(f"{CONDOR}EVENT_LOG = $(LOG)/EventLog\nMAIL = {mailer}\nSENDMAIL =\n", batch)
    job = pilot(ce, "notification = complete\nnotify_user = alice@bed.test")
    job.wait_until_running()
    job.finish(3).wait_until_done()
    ce.wait_for_log("EventLog", "Job terminated")
    events = logged_events(ce.folder / "log/EventLog")
    assert events[1:] == [("SUBMIT", None), ("EXECUTE", None), ("JOB_TERMINATED", 3)]
    wait_for((post / "mail").exists, "the mail")
    sender, arguments, *body = (post / "mail").read_text().splitlines()
    assert sender != "root"
    assert job.id in arguments
    assert arguments.endswith("alice@bed.test")
    assert "status 3" in " ".join(body)
