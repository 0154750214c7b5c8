"""Limits on routing, and the reason that a waiting job carries."""

import re
from collections import Counter

import pytest

from tests.live.bed.pools import wait_for
from tests.live.sites import PARK, SLEEPER, burst, let_router_look, routes, wait_until_linked

OPEN = f"REQUIREMENTS Park\n{PARK}"


def copies_by_route(ce):
    return Counter(
        ad["RouteName"] for ad in ce.destination.queue("RoutedBy isnt undefined && JobStatus != 3")
    )


def wait_for_reason(ce, job_id, text):
    wait_for(lambda: text in (ce.job(job_id)["RouteWaitReason"] or ""), f"job {job_id} to wait with {text!r}")


@pytest.mark.parametrize("limit", ["MaxJobs", "MaxIdleJobs"])
def test_a_full_route_overflows_to_the_next_and_refills(start_ce, limit):
    ce = start_ce(routes(Small=f"{limit} = 3\n{PARK}", Large=PARK))
    ids = burst(ce, 10)
    wait_until_linked(ce, ids)
    assert copies_by_route(ce) == {"Small": 3, "Large": 7}
    ce.run("condor_rm", ce.queue('RouteName == "Small"')[0]["RoutedFromJobId"])
    wait_for(lambda: len(ce.queue()) == 18, "the job and its copy to leave")
    wait_for(lambda: ce.routed(burst(ce, 1)[0]).has(RouteName="Small"), "the route to take a job again")
    assert copies_by_route(ce)["Small"] == 3


def test_running_jobs_count_towards_max_jobs_but_not_max_idle_jobs(start_ce, batch, pilot):
    ce = start_ce(routes(Parked=OPEN, Cpu="UNIVERSE VANILLA\nMaxIdleJobs = 1\nMaxJobs = 2"), batch)
    first, second = pilot(ce), pilot(ce)
    first.wait_until_running()
    second.wait_until_running()
    third = pilot(ce)
    let_router_look(ce)
    assert not ce.copies(third.id)
    first.finish()
    third.wait_until_running()


def test_the_routers_own_limit_holds_across_a_restart(start_ce):
    ce = start_ce(routes(Parked=PARK) + "JOB_ROUTER_MAX_JOBS = 4\n")
    router = ce.router
    burst(ce, 10)
    wait_for(lambda: len(ce.queue("RoutedToJobId isnt undefined")) >= 4, "four jobs to be routed")
    ce.switch_router(None)
    ce.switch_router(router)
    ce.run("condor_rm", ce.queue("RoutedToJobId isnt undefined")[0].id)
    wait_for(lambda: len(ce.ever("RoutedToJobId isnt undefined")) >= 5, "a fifth job to be routed")
    assert copies_by_route(ce) == {"Parked": 4}


def test_round_robin_spreads_jobs_over_the_matching_routes(start_ce):
    table = routes(One=PARK, Never=f"REQUIREMENTS false\n{PARK}", Two=PARK, Three=PARK)
    ce = start_ce(table + "JOB_ROUTER_ROUND_ROBIN_SELECTION = true\n")
    wait_until_linked(ce, burst(ce, 12))
    assert copies_by_route(ce) == {"One": 4, "Two": 4, "Three": 4}


@pytest.mark.shunter_only
def test_a_waiting_job_says_why(start_ce):
    ce = start_ce(
        routes(
            Broken=f"REQUIREMENTS Break\nSET Pasted $(MY.Text)\n{PARK}",
            Gpu=f"REQUIREMENTS RequestGpus >= 1\nMaxIdleJobs = 1\n{PARK}",
            Parked=OPEN,
        )
    )
    (unmatched,) = ce.submit(f"{SLEEPER}queue")
    first, second = ce.submit(f"{SLEEPER}request_gpus = 1\nqueue 2")
    (failing,) = ce.submit(f'{SLEEPER}+Break = true\n+Text = "1 +"\nqueue')
    wait_for_reason(ce, unmatched, "no route matches")
    wait_for_reason(ce, second, "route Gpu is at MaxIdleJobs")
    wait_for_reason(ce, failing, f"transform failed at {ce.folder}/config.d/50-site.conf:4")
    assert ce.run("condor_q", unmatched, "-af", "RouteWaitReason").stdout == "no route matches\n"

    for _ in range(10):
        let_router_look(ce)
    for job_id in unmatched, second, failing:
        assert ce.queue_log.read_text().count(f"103 {job_id} RouteWaitReason ") == 1

    ce.run("condor_rm", first)
    ce.run("condor_qedit", unmatched, "Park", "true", user="alice")
    for job_id in unmatched, second:
        assert ce.routed(job_id).has(RouteWaitReason=None)
        ce.wait_for_job(job_id, RouteWaitReason=None)


@pytest.mark.shunter_only
def test_failing_jobs_throttle_their_route(start_ce, batch, pilot):
    failing = "UNIVERSE VANILLA\nJobFailureTest = ExitCode =!= 0\nFailureRateThreshold = 0.001"
    ce = start_ce(routes(Cpu=failing), batch, router=None)
    # Failures are counted over ten minutes, and no setting changes that.
    hurried = (
        "import shunter.cli.main, shunter.daemon.admission.limits\n"
        "shunter.daemon.admission.limits.THROTTLE_WINDOW = 5\n"
        "shunter.cli.main.main()"
    )
    with ce.serve(program=["python", "-c", hurried]):
        good, bad = pilot(ce), pilot(ce)
        good.finish(0).wait_until_done()
        bad.finish(1).wait_until_done()
        ce.wait_for_log("JobRouterLog", "route Cpu: .*throttle")
        ids = burst(ce, 50, "requirements = false")
        wait_for_reason(ce, ids[-1], "route Cpu is throttled")
    assert re.findall(r"job (\S+): .*JobFailureTest", ce.log("JobRouterLog")) == [bad.id]


SHARED = routes(Parked=f"MaxJobs = 12\nShareBy = VO\nMaxJobsPerShare = 7\n{PARK}")


def copies_by_vo(ce):
    return Counter(ad["VO"] for ad in ce.queue("RoutedBy isnt undefined && JobStatus != 3", ["VO"]))


@pytest.mark.shunter_only
def test_shares_get_room_in_turn_from_the_first_pass_and_the_collector_has_the_counts(start_ce):
    ce = start_ce(SHARED, router=None)
    jobs = {vo: burst(ce, count, f'+VO = "{vo}"') for vo, count in (("big", 600), ("mid", 20), ("few", 2))}
    ce.switch_router("shunter")
    wait_for_reason(ce, jobs["mid"][-1], "route Parked is at MaxJobs")
    assert copies_by_vo(ce) == {"big": 5, "mid": 5, "few": 2}
    counts = "ShunterRoutedJobs == 12 && ShunterWaitingJobs == 610"
    wait_for(lambda: ce.ads("condor_status", "-any", "-constraint", counts), "the counts in the collector")
    ce.run("condor_rm", *jobs["mid"])
    wait_for(lambda: copies_by_vo(ce) == {"big": 7, "few": 2}, "the largest share to take the room")
    assert not ce.job(jobs["big"][7])["RoutedToJobId"]
    wait_for_reason(ce, burst(ce, 1, '+VO = "big"')[0], "share big of route Parked is at MaxJobsPerShare")


def test_htcondors_router_ignores_shares(start_ce):
    ce = start_ce(SHARED, router="reference")
    burst(ce, 20, '+VO = "big"')
    wait_for(lambda: copies_by_vo(ce) == {"big": 12}, "the route to fill")


@pytest.mark.shunter_only
def test_a_reason_that_htcondors_router_left_behind_is_cleared(start_ce):
    ce = start_ce(routes(Small=f"MaxJobs = 1\n{PARK}"))
    first, second = burst(ce, 2)
    wait_for_reason(ce, second, "MaxJobs")
    ce.switch_router(None)
    ce.run("condor_rm", first)
    ce.switch_router("reference")
    assert "MaxJobs" in ce.routed(second)["RouteWaitReason"]
    ce.switch_router("shunter")
    wait_for(lambda: not ce.queue("(RouteWaitReason ?: RouteWaitKind) isnt undefined"), "the reasons to go")
    assert len(ce.copies(second)) == 1
