"""Jobs reach the batch system as HTCondor's router would send them, and their output comes back."""

import re

import pytest

from tests.live.bed.observer import Observer
from tests.live.bed.pools import COMPLETED, REMOVED, user_folder, wait_for
from tests.live.sites import (
    OWN_TO_EACH_JOB,
    PARK,
    SLEEPER,
    TERMINATED,
    TRANSFER,
    burst,
    in_a_mixed_batch,
    let_router_look,
    mixed,
    routes,
    wait_until_linked,
)

JOBS = {
    "plain": "",
    "gpu": "request_gpus = 1",
    "old arguments": "arguments = one two",
    "pilot": '+xcount = 4\n+maxMemory = 3000\n+maxWallTime = 90\n+queue = "cpu"\n+minWalltime = 2',
    "environment": "environment = \"A=1 B='two words'\"",
    "policy": "periodic_remove = NumJobStarts > 7\non_exit_hold = ExitCode =?= 9",
    "files": f'{TRANSFER}output = out\nerror = err\nlog = log\ntransfer_output_remaps = "a=b"',
    "streams in a folder": f"{TRANSFER}output = /tmp/equal.out\nerror = /tmp/equal.err",
    "awkward text": '+Note = "back\\\\slash \\"quoted\\" é $(DOLLAR)(HOME) $(DOLLAR)ENV(HOME)"\n+Real = 0.1',
    "sandboxed": f'{TRANSFER}+Neighbour = "sandboxed"\ntransfer_input_files = /etc/passwd\noutput = out',
    "nested": '+List = {1, "two", 3.0}\n+Record = [a = 1; b = "x"]',
}


def test_gpu_and_plain_jobs_run_where_they_should(start_site, pilot):
    ce = start_site(mixed(""))
    with in_a_mixed_batch(ce):
        gpu = pilot(ce, "request_gpus = 1").finish()
        plain = pilot(ce, "arguments = one two", user="bob").finish()
    for job, route in (gpu, "Gpu"), (plain, "Cpu"):
        assert job.wait_until_done().has(ExitCode=0)
        assert ce.routed(job.id).has(RouteName=route, Owner=job.user)
        assert job.output()["user"] == job.user
        assert job.output()["partition"] == (route.lower() if ce.destination is ce else "")
        assert (job.folder / "err").read_text() == "complaint\n"
        assert job.starts() == 1
    assert gpu.output()["gpus"]
    assert plain.output()["arguments"] == "one two"


def test_spooled_job_returns_its_output(start_site, pilot):
    ce = start_site(mixed(""))
    with in_a_mixed_batch(ce):
        job = pilot(ce, "transfer_input_files = /etc/passwd\ntransfer_output_files = result", "-spool")
    job.finish().wait_until_done()
    assert not (job.folder / "result").exists()
    job.command("condor_transfer_data")
    assert "passwd" in job.output()["files"].split()
    assert (job.folder / "result").read_text() == "result\n"
    assert job.events()[-1] == TERMINATED
    assert ce.routed(job.id)["HoldReasonCode"] is None


@pytest.mark.parametrize("flags", [(), ("-spool",)], ids=["local", "spooled"])
def test_sandboxed_route_carries_files_both_ways(start_ce, batch, pilot, flags):
    ce = start_ce(mixed(routes(Far="UNIVERSE VANILLA\nJobShouldBeSandboxed = true")), batch)
    data = user_folder()
    (data / "inner").write_text("input")
    with in_a_mixed_batch(ce):
        job = pilot(ce, f"{TRANSFER}transfer_input_files = /etc/passwd, {data}/", *flags)
    job.wait_until_running()
    assert ce.routed(job.id)["Iwd"].startswith(f"{batch.folder}/spool/")
    job.finish().wait_until_done()
    if flags:
        job.command("condor_transfer_data")
    assert {"passwd", "inner"} <= set(job.output()["files"].split())
    assert (job.folder / "result").owner() == "alice"
    wait_for(lambda: not batch.queue('RouteName == "Far"'), "the copy to leave the queue")
    assert ce.routed(job.id).has(JobStatus=COMPLETED)


def test_edit_in_place_changes_the_job_and_makes_no_copy(start_ce):
    edit = "REQUIREMENTS Edits =?= 0\nEditJobInPlace = true\nEVALSET Edits Edits + 1\nDELETE Unwanted"
    ce = start_ce(mixed(routes(Edit=f"UNIVERSE VANILLA\n{edit}", Parked=f"REQUIREMENTS Park\n{PARK}")))
    with in_a_mixed_batch(ce):
        ids = ce.submit(f"{SLEEPER}+Edits = 0\n+Unwanted = 1\nqueue 2")
    for job_id in ids:
        ce.wait_for_job(job_id, Edits=1)
    let_router_look(ce)
    for job_id in ids:
        assert ce.job(job_id).has(Edits=1, Unwanted=None, RequestMemory=2000, RoutedToJobId=None)
        assert ce.job(job_id)["Managed"] != "External"
        assert not ce.copies(job_id)


def routed_ads(ce, folder):
    """The copies of JOBS as the router submits them, before anything else edits them."""
    with in_a_mixed_batch(ce):
        ids = {name: ce.submit(f"{SLEEPER}{lines}\nqueue", folder=folder)[0] for name, lines in JOBS.items()}
        (ids["spooled"],) = ce.submit(f"{SLEEPER}output = out\nlog = log\nqueue", "-spool", folder=folder)
        ids["second of a cluster"] = ce.submit(f"{SLEEPER}+Step = $(Process)\nqueue 2", folder=folder)[1]
    wait_until_linked(ce, ids.values())
    submitted = Observer(ce.destination).update().as_submitted
    ads = {}
    for name, job_id in ids.items():
        ad = submitted[ce.job(job_id)["RoutedToJobId"]]
        assert ad["routedfromjobid"] == f'"{job_id}"'
        ads[name] = {
            key: "its own" if key in OWN_TO_EACH_JOB else re.sub(r"/spool/\d+/[^\"]*", "/spool/", text)
            for key, text in ad.items()
        }
    return ads


def test_routed_ads_equal_the_reference_daemons(start_site, request):
    # The copies are only looked at, so nothing needs to run them.
    ce = start_site(mixed("GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE = 1"), router="reference")
    folder = user_folder()
    expected = routed_ads(ce, folder)
    ce.switch_router(request.config.getoption("router"))
    found = routed_ads(ce, folder)
    assert len(expected["plain"]) > 60
    differences = {
        (name, key): (ad.get(key), found[name].get(key))
        for name, ad in expected.items()
        for key in ad | found[name]
        if ad.get(key) != found[name].get(key)
    }
    assert not differences, "\n".join(f"{place}: {pair}" for place, pair in differences.items())


def test_a_removed_copy_says_why(start_site):
    ce = start_site()
    (job_id,) = burst(ce, 1)
    copy = ce.routed(job_id)
    ce.run("condor_rm", job_id)
    removed = ce.destination.wait_for_job(copy.id, JobStatus=REMOVED)
    assert removed["RemoveReason"].startswith("JobRouter aborted job")


@pytest.mark.shunter_only
def test_a_job_that_the_schedd_rejects_does_not_hold_up_its_batch(start_site):
    rule = (
        "SUBMIT_REQUIREMENT_NAMES = Fit\nSUBMIT_REQUIREMENT_Fit = RoutedBy is undefined || Step % 10 != 9\n"
    )
    ce = start_site(rule, router=None)
    if ce.destination is not ce:
        ce.destination.configure(rule)
        ce.destination.stop_schedd()
        ce.destination.start_schedd()
    ce.switch_router("shunter")
    ids = burst(ce, 50, "+Step = $(Process)")
    rejected = ids[9::10]
    wait_until_linked(ce, set(ids) - set(rejected))
    for job_id in rejected:
        assert "Fit" in wait_for(lambda job_id=job_id: ce.job(job_id)["RouteWaitReason"], "a reason")
        assert not ce.copies(job_id)
        assert ce.job(job_id).has(JobStatus=1, RoutedToJobId=None)
    assert "exists, but not in" not in ce.log("JobRouterLog")
