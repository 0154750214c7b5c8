"""After each fault no job is lost, doubled or unlinked, and no running job starts again."""

import os
import random
import signal
import time

import pytest

from tests.live.bed.observer import Observer
from tests.live.bed.pools import REMOVED, family, kill, wait_for
from tests.live.sites import (
    EXECUTE,
    PARK,
    SLURM,
    SUBMITTED,
    TERMINATED,
    audit,
    burst,
    let_router_look,
    routes,
    wait_until_linked,
)
from tests.reference.tools import NO_LIMITS

KILLS = 50


def running_pilots(ce, pilot, count):
    jobs = [pilot(ce, user=("alice", "bob")[number % 2]) for number in range(count)]
    for job in jobs:
        job.wait_until_running()
        job.wait_for_event(EXECUTE)
    return jobs


def assert_unharmed(ce, ids, pilots):
    wait_until_linked(ce, ids)
    for job in pilots:
        job.finish()
    for job in pilots:
        assert job.wait_until_done().has(ExitCode=0)
        assert job.starts() == 1
    assert audit(ce, ids + [job.id for job in pilots]) == {}


def test_the_audit_sees_each_kind_of_harm(start_ce):
    ce = start_ce(routes(Parked=PARK))
    fine, doubled, unlinked = ids = burst(ce, 3)
    wait_until_linked(ce, ids)
    ce.switch_router(None)
    (lost,) = burst(ce, 1)
    burst(ce, 1, f'+RoutedFromJobId = "{doubled}"')
    ce.run("condor_qedit", unlinked, "RoutedToJobId", "undefined")
    assert audit(ce, [fine, doubled, unlinked, lost]) == {
        "lost": [lost],
        "doubled": [doubled],
        "unlinked": [unlinked],
    }


@pytest.mark.shunter_only
def test_fifty_kills_in_bursts(start_site, pilot):
    ce = start_site(NO_LIMITS, router=None)
    chance = random.Random(4)
    observer = Observer(ce, ["RoutedToJobId"])
    with ce.serve():
        pilots = running_pilots(ce, pilot, 6)
    ids, removed, kills, window = [], [], 0, 0.2
    for turn in range(4 * KILLS):
        with ce.serve() as router:
            ids += burst(ce, 1)
            observer.wait_until_linked(ids, pause=0.02)
            if turn % 10 == 3:
                pilots[turn // 10 % 3].finish()
            if turn % 10 == 7:
                ce.run("condor_rm", *ids[-11:-1])
                removed += ids[-11:-1]
            ids += burst(ce, 40, user=chance.choice(["alice", "bob"]))
            time.sleep(chance.uniform(0, window))
            assert router.poll() is None
            # Half the time the router's children are left to notice by themselves.
            kill(family(router.pid) if chance.random() < 0.5 else [router.pid])
        # Only a kill with work unfinished counts. The window follows the machine's speed, so most do.
        interrupted = observer.count_linked(ids) < len(ids)
        window *= 1.05 if interrupted else 0.8
        if (kills := kills + interrupted) == KILLS:
            break
    assert kills == KILLS
    with ce.serve():
        assert_unharmed(ce, ids, pilots)
        for job_id in removed[::10]:
            ce.destination.wait_for_job(ce.job(job_id)["RoutedToJobId"], JobStatus=REMOVED)
        parked = 'RouteName == "Parked"'
        wait_for(lambda: len(ce.destination.queue(parked, ["Owner"])) == len(ids) - len(removed), "removals")


def test_the_master_restarts_a_killed_router(start_site, pilot):
    ce = start_site()
    pilots = running_pilots(ce, pilot, 2)
    kill([ce.router_pid()])
    assert_unharmed(ce, burst(ce, 20), pilots)


@pytest.mark.shunter_only
def test_the_routers_children_are_killed_in_bursts(start_site, pilot):
    ce = start_site(NO_LIMITS)
    pilots = running_pilots(ce, pilot, 2)
    router, observer, ids = ce.router_pid(), Observer(ce, ["RoutedToJobId"]), []
    for _ in range(4):
        ids += burst(ce, 300)
        observer.wait_until_linked(ids, at_least=len(ids) - 299, pause=0.005)
        kill(family(router)[1:])
    assert_unharmed(ce, ids, pilots)
    assert ce.router_pid() == router


def wait_for_new_schedd(pool, old):
    wait_for(lambda: pool.pid("condor_schedd") not in (None, old), "the schedd to restart")
    pool.wait_until_ready()


def kill_schedd_in_a_burst(ce, pool):
    """The ids of the jobs submitted until a kill came with a burst partly routed."""
    observer, ids = Observer(ce, ["RoutedToJobId"]), []
    for _ in range(5):
        schedd = pool.pid("condor_schedd")
        done = len(ids)
        ids += burst(ce, 600)
        observer.wait_until_linked(ids, at_least=done + 1, pause=0.005)
        kill([schedd])
        interrupted = observer.count_linked(ids) < len(ids)
        wait_for_new_schedd(pool, schedd)
        wait_until_linked(ce, ids)
        if interrupted:
            return ids
    raise AssertionError("every kill came after its burst")


@pytest.mark.shunter_only
def test_a_schedd_is_killed_in_a_burst(start_site, pilot):
    # Once restarted, a schedd refuses its own shadows' updates to jobs from another domain.
    ce = start_site(NO_LIMITS + "UID_DOMAIN = bed.test\n")
    pilots = running_pilots(ce, pilot, 2)
    router = ce.router_pid()
    ids = kill_schedd_in_a_burst(ce, ce)
    if ce.destination is not ce:
        ids += kill_schedd_in_a_burst(ce, ce.destination)
    assert_unharmed(ce, ids, pilots)
    assert ce.router_pid() == router


def test_the_schedd_restarts_gracefully(start_ce, pilot):
    ce = start_ce(SLURM)
    pilots = running_pilots(ce, pilot, 2)
    schedd = ce.pid("condor_schedd")
    os.kill(schedd, signal.SIGTERM)
    wait_for_new_schedd(ce, schedd)
    assert_unharmed(ce, burst(ce, 20), pilots)


def test_the_queue_log_rotates(start_site, pilot):
    rotate = "QUEUE_CLEAN_INTERVAL = 1\n"
    ce = start_site(rotate)
    if ce.destination is not ce:
        ce.destination.configure(rotate)
        ce.destination.master.send_signal(signal.SIGHUP)
    pilots = running_pilots(ce, pilot, 2)
    ids = []
    for _ in range(5):
        before = {pool: generation(pool) for pool in (ce, ce.destination)}
        ids += burst(ce, 60)
        wait_for_rotation(before)
    assert_unharmed(ce, ids, pilots)


def generation(pool):
    with pool.queue_log.open() as log:
        return log.readline()


def wait_for_rotation(before):
    wait_for(lambda: all(generation(pool) != old for pool, old in before.items()), "the queue logs to rotate")


@pytest.mark.shunter_only
def test_a_broken_reload_keeps_the_last_good_routes(start_site, pilot):
    ce = start_site()
    pilots = running_pilots(ce, pilot, 2)
    router = ce.router_pid()
    path = ce.configure(
        "JOB_ROUTER_ROUTE_Parked @=end\nUNIVERSE VANILLA\nREQUIREMENTS Park &&\n@end\n", "60.conf"
    )
    ce.run("condor_reconfig")
    ce.wait_for_log("JobRouterLog", rf"{path}:3\b")
    ids = burst(ce, 5)
    assert ce.routed(ids[0]).has(RouteName="Parked")
    assert_unharmed(ce, ids, pilots)

    ce.configure(routes(Repaired=PARK), path.name)
    ce.run("condor_reconfig")
    wait_for(lambda: ce.routed(burst(ce, 1)[0]).has(RouteName="Repaired"), "the repaired routes")
    assert ce.router_pid() == router


def test_handover_in_both_directions(start_site, pilot, request):
    ce = start_site(router="reference")
    ids, pilots = [], []
    for successor in request.config.getoption("router"), "reference":
        finishing, staying = running_pilots(ce, pilot, 2)
        pilots += [finishing, staying]
        ids += burst(ce, 20)
        wait_until_linked(ce, ids)
        ce.switch_router(successor)
        finishing.finish().wait_until_done()
    let_router_look(ce)
    assert_unharmed(ce, ids, pilots)
    for job in pilots:
        job.wait_for_event(TERMINATED)
        assert job.events() == [SUBMITTED, EXECUTE, TERMINATED]


@pytest.mark.shunter_only
def test_takeover_from_a_reference_router_killed_in_a_burst(start_site):
    ce = start_site(router="reference")
    observer = Observer(ce.destination, ["RoutedFromJobId"])
    ids = burst(ce, 300)
    wait_for(lambda: any(observer.update().jobs.values()), "the first copy", pause=0.01)
    ce.switch_router("shunter", by_force=True)
    assert_unharmed(ce, ids, [])
