"""One job's trouble, or one owner's, stays its own."""

import pytest

from shunter.daemon.admission.limits import THROTTLE_WINDOW
from shunter.daemon.job import HELD, IDLE, REMOVED, RUNNING
from shunter.daemon.queue import ApplyResult, ApplyStatus, ChangeKind, UnavailableError
from tests.daemon.world import NAME, World


def refuse_discarding(world):
    world.queue.refuses = lambda change: change.kind is ChangeKind.DISCARD


def stray(world, job, user):
    return world.submit(Owner=user, RoutedBy=NAME, RoutedFromJobId=job, RouteName="Cpu")


@pytest.mark.parametrize("user", ["alice", "bob"])
def test_a_stray_that_cannot_be_discarded_does_not_strand_a_routed_job(user):
    world = World()
    job, copy = world.routed()
    refuse_discarding(world)
    extra = stray(world, job, user)
    world.set(copy, JobStatus=RUNNING)
    assert world.status(job) == RUNNING
    world.set(job, JobStatus=HELD)
    assert world.status(copy) == REMOVED
    world.queue.refuses = lambda change: False
    world.settle(300)
    assert world.status(extra) == REMOVED


@pytest.mark.parametrize(("user", "is_routed"), [("alice", False), ("bob", True)])
def test_only_its_owners_stray_keeps_a_job_from_being_routed(user, is_routed):
    world = World()
    refuse_discarding(world)
    job = world.submit()
    stray(world, job, user)
    world.settle()
    assert bool(world.link(job)) == is_routed


def test_an_outage_between_claim_and_copy_is_no_failure_of_the_route():
    world = World(Cpu="FailureRateThreshold = 0.0001")
    job, world.queue.fuse = world.submit(), 1
    with pytest.raises(UnavailableError):
        world.settle()
    assert world.has(job, Managed="External") and not world.queue.made
    world.settle()
    assert world.link(job)
    world.settle(THROTTLE_WINDOW)
    assert world.daemon.limits.throttle("Cpu", "alice").allowance == 0


FAILING = "JobFailureTest = ExitCode != 0\nFailureRateThreshold = 0.005\n"
THROTTLED = "route Cpu is throttled after failures"


def end_a_window(world, **failures):
    for user, count in failures.items():
        for _ in range(count):
            world.complete(world.routed(Owner=user)[1], ExitCode=1)
    world.settle(THROTTLE_WINDOW)


def admitted(world, user):
    return sum(bool(world.routed(Owner=user)[1]) for _ in range(8))


@pytest.mark.parametrize(
    ("failures", "expected"),
    [
        # Three failures in a window are tolerated.
        ({"alice": 6}, [3, 8, 8]),
        ({"alice": 2, "bob": 1}, [8, 8, 8]),
        ({"alice": 6, "bob": 1}, [2, 8, 8]),
        ({"alice": 2, "bob": 2, "carol": 2}, [1, 1, 1]),
    ],
)
def test_a_throttle_holds_only_the_owners_whose_jobs_fail(failures, expected):
    world = World(Cpu=FAILING)
    end_a_window(world, **failures)
    assert [admitted(world, user) for user in ("alice", "bob", "carol")] == expected


def test_jobs_whose_transform_fails_throttle_no_other_owner():
    world = World(Cpu=FAILING + "if defined MY.Bad\nerror : no\nendif")
    for _ in range(30):
        world.routed(Bad=1)
    world.settle(THROTTLE_WINDOW)
    assert admitted(world, "bob") == 8


def test_throttled_jobs_keep_their_order_and_block_no_line_for_room():
    world = World(Cpu=FAILING + "MaxJobs = 4")
    end_a_window(world, alice=6)
    hers = [world.routed()[0] for _ in range(12)]
    his = [world.routed(Owner="bob")[0] for _ in range(2)]
    assert [world.reason(job) for job in (hers[3], *his)] == [THROTTLED, None, "route Cpu is at MaxJobs"]
    world.complete(world.link(his[0]), ExitCode=0)
    assert world.link(his[1]) and not world.link(hers[3])
    for job in *hers[:3], his[1]:
        world.complete(world.link(job), ExitCode=0)
    world.settle(THROTTLE_WINDOW)
    assert [job for job in hers if world.link(job)] == hers[:7]


def test_a_change_that_stays_stale_is_tried_less_and_less_often():
    world, attempts = World(), []
    world.queue.apply = lambda changes: [
        attempts.append(c) or ApplyResult(ApplyStatus.STALE) for c in changes
    ]
    world.submit()
    for _ in range(600):
        world.settle(1)
    assert 5 < len(attempts) < 15


def test_a_copy_without_a_route_name_escapes_neither_policy_nor_the_routers_limit():
    world = World("JOB_ROUTER_MAX_JOBS = 1\nSYSTEM_PERIODIC_HOLD = Overdue")
    job, copy = world.routed()
    world.queue.edit(copy, {"routename": None})
    world.restart()
    other, _ = world.routed()
    assert world.reason(other) == "the router is at JOB_ROUTER_MAX_JOBS"
    world.set(job, Overdue=True)
    world.settle(60)
    assert world.status(job) == HELD


def test_invented_route_names_are_forgotten():
    world = World()
    _, copy = world.routed()
    for number in range(5):
        world.set(copy, RouteName=f"n{number}")
    world.settle(THROTTLE_WINDOW)
    assert set(world.daemon.limits.loads) == {"cpu", "n4"}


COSTLY_FOR_ALICE = '(Owner == "bob" || time() > 0)'


@pytest.mark.parametrize("statement", ["REQUIREMENTS", "EVALSET A"])
def test_costly_jobs_are_routed_in_order_but_let_other_owners_pass(statement):
    world = World(Cpu=f"{statement} {COSTLY_FOR_ALICE}")
    world.clock_cost = 1
    costly, cheap = [world.submit() for _ in range(20)], world.submit(Owner="bob")
    world.daemon.turn()
    assert world.link(cheap)
    assert len(world.queue.made) == 2
    world.settle()
    assert [job for job, _ in world.queue.made if job != cheap] == costly


def test_costly_policy_does_not_put_off_other_owners_policy():
    world = World(f"SYSTEM_PERIODIC_HOLD = {COSTLY_FOR_ALICE} && Overdue")
    costly, cheap = [world.routed()[0] for _ in range(20)], world.routed(Owner="bob")[0]
    world.clock_cost = 1
    for job in *costly, cheap:
        world.queue.set(job, Overdue=True)
    world.settle(60)
    assert world.status(cheap) == HELD
    assert world.status(costly[-1]) == IDLE
    for _ in costly:
        world.settle(200)
    assert {world.status(job) for job in costly} == {HELD}


def test_the_longest_policy_interval_overrides_the_timeslice():
    world = World(
        "SYSTEM_PERIODIC_HOLD = Overdue\nPERIODIC_EXPR_TIMESLICE = 1e-12\nMAX_PERIODIC_EXPR_INTERVAL = 100"
    )
    job, _ = world.routed()
    world.settle(100)
    world.set(job, Overdue=True)
    world.settle(100)
    assert world.status(job) == HELD


def test_jobs_that_the_queue_refuses_let_other_owners_pass():
    world = World()
    world.queue.batch_size = 20
    world.queue.refuses = lambda change: change.submit and change.seen.text("Owner") == '"alice"'
    refused, other = [world.submit() for _ in range(200)], world.submit(Owner="bob")
    for _ in range(2):
        world.daemon.turn()
    assert world.link(other)
    assert world.daemon.statistics().rejections < 25
    world.settle()
    assert {world.reason(job) for job in refused} == {"route Cpu failed: not allowed"}
