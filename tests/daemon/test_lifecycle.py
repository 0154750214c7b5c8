import contextlib
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.daemon.job import COMPLETED, HELD, IDLE, REMOVED, RUNNING, status
from shunter.daemon.lifecycle import TABLE, CopyState, SourceState
from shunter.daemon.queue import UnavailableError
from tests.daemon.world import NAME, START, World

CLAIM = {"Managed": "External", "ManagedManager": NAME}
GIVEN_BACK = {"Managed": "Schedd", "ManagedManager": ""}


@pytest.fixture
def world():
    return World()


def forge(world, job, **values):
    return world.submit(**{"RoutedBy": NAME, "RoutedFromJobId": job, "RouteName": "Cpu"} | values)


def test_the_table_is_complete():
    assert set(TABLE) == set(itertools.product(SourceState, CopyState))


def test_a_job_is_claimed_copied_and_linked_in_one_change(world):
    job, copy = world.routed(x509UserProxyVOName="cms", AuthTokenSubject="me")
    assert world.has(job, **CLAIM, CompletionDate=0)
    assert world.has(copy, RoutedFromJobId=job, RoutedBy=NAME, QDate=START)
    made = world.queue.ads[copy]
    assert made.text("LeaveJobInQueue") == "JobStatus == 4"
    assert not any(name in made for name in ("x509UserProxyVOName", "AuthTokenSubject", "Managed"))
    assert len(world.queue.applied) == 1


def test_the_copy_of_a_factorys_job_is_no_factory(world):
    _, copy = world.routed(JobMaterializeDigestFile="/spool/digest", JobMaterializeLimit=3)
    assert "JobMaterialize" not in str(world.queue.ads[copy])


def test_a_job_runs_and_finishes(world):
    job, copy = world.routed()
    world.set(copy, JobStatus=RUNNING, ImageSize=7, ChirpStage="two", Other=1)
    assert world.has(job, JobStatus=RUNNING, ImageSize=7, ChirpStage="two")
    assert "Other" not in world.queue.ads[job]
    world.set(copy, JobStatus=COMPLETED, ExitCode=3)
    assert world.has(job, JobStatus=RUNNING, **CLAIM), "its output may not be in place yet"
    world.complete(copy)
    assert world.has(job, JobStatus=COMPLETED, ExitCode=3, Managed="ScheddDone", ManagedManager="")
    assert world.has(copy, LeaveJobInQueue=False)
    assert world.events(job) == [1, 5]
    assert world.daemon.is_empty


def test_a_spelling_difference_is_not_mirrored_for_ever(world):
    _, copy = world.routed(imagesize=7)
    world.set(copy, ImageSize=7)
    assert len(world.queue.applied) == 1


def test_a_value_that_the_queue_rounds_is_written_once(world):
    job, copy = world.routed()
    edit = world.queue.edit
    world.queue.edit = lambda to, edits: edit(
        to, edits | {"imagesize": "ImageSize = 10"} if to == job else edits
    )
    world.set(copy, ImageSize=7)
    world.set(copy, JobStatus=RUNNING)
    assert world.has(job, ImageSize=10, JobStatus=RUNNING)
    assert len(world.queue.applied) == 3


def test_a_hold_of_the_copy_is_mirrored_and_undone(world):
    job, copy = world.routed(ReleaseReason="before")
    world.set(copy, JobStatus=HELD, HoldReason="no disk", HoldReasonCode=13)
    assert world.has(
        job, JobStatus=HELD, HoldReason="no disk", HoldCopiedFromTargetJob=True, NumSystemHolds=1
    )
    assert world.has(job, LastReleaseReason="before", **CLAIM)
    world.set(job, JobStatus=IDLE)
    assert world.has(job, JobStatus=HELD, NumSystemHolds=2)
    world.set(copy, JobStatus=IDLE)
    assert world.has(job, JobStatus=IDLE, HoldCopiedFromTargetJob=False)


def test_a_held_source_is_withdrawn_and_waits_for_its_copy_to_stop(world):
    job, copy = world.routed()
    world.set(copy, JobStatus=RUNNING)
    world.set(job, JobStatus=HELD)
    assert world.has(job, JobStatus=HELD, **GIVEN_BACK)
    assert (world.status(copy), world.events(job)) == (REMOVED, [1, 4])
    world.set(job, JobStatus=IDLE)
    assert world.reason(job) == f"its earlier copy {copy} is still being removed"
    world.queue.drop(copy)
    world.settle()
    assert world.link(job) != copy
    assert world.reason(job) is None


def test_a_removed_source_takes_its_copy_along(world):
    job, copy = world.routed()
    world.set(job, JobStatus=REMOVED)
    assert job not in world.queue.ads
    assert (world.status(copy), world.events(job)) == (REMOVED, [9])


def test_a_job_whose_copy_is_removed_is_routed_again_after_a_pause(world):
    job, copy = world.routed()
    world.set(copy, JobStatus=RUNNING)
    world.queue.drop(copy)
    world.settle()
    assert world.has(job, JobStatus=IDLE, **GIVEN_BACK)
    assert world.events(job) == [1, 4]
    world.settle(10)
    assert world.link(job) != copy


@pytest.mark.parametrize(("setting", "expected"), [("true", IDLE), ("false", HELD)])
def test_release_on_hold(setting, expected):
    world = World(f"JOB_ROUTER_RELEASE_ON_HOLD = {setting}")
    job, copy = world.routed()
    world.set(copy, JobStatus=HELD)
    world.queue.drop(copy)
    world.settle()
    assert world.has(job, JobStatus=expected, **GIVEN_BACK)


def test_a_copy_whose_upload_was_cut_off_is_made_again(world):
    job = world.submit(**CLAIM)
    copy = forge(world, job, JobStatus=HELD, HoldReasonCode=16)
    world.settle()
    assert world.status(copy) == REMOVED
    assert world.has(job, JobStatus=IDLE, **GIVEN_BACK)


def test_a_copy_with_all_its_input_is_not_shown_as_held(world):
    job = world.submit(**CLAIM)
    copy = forge(world, job, JobStatus=HELD, HoldReasonCode=16, StageInFinish=START)
    world.settle()
    assert world.has(job, JobStatus=IDLE, RoutedToJobId=copy)


def test_of_two_copies_the_running_one_is_adopted(world):
    job = world.submit(**CLAIM)
    idle, running = forge(world, job), forge(world, job, JobStatus=RUNNING)
    world.settle()
    assert world.has(job, JobStatus=RUNNING, RoutedToJobId=running)
    assert world.status(idle) == REMOVED


def test_a_completion_that_was_cut_off_is_carried_through(world):
    job = world.submit(**CLAIM, JobStatus=COMPLETED)
    world.settle()
    assert world.has(job, JobStatus=COMPLETED, Managed="ScheddDone")


def test_another_users_forged_copy_changes_nothing(world):
    job, copy = world.routed()
    forged = forge(world, job, Owner="bob", JobStatus=RUNNING, ExitCode=9)
    world.settle()
    assert world.has(job, JobStatus=IDLE, RoutedToJobId=copy)
    assert "ExitCode" not in world.queue.ads[job]
    assert (world.status(copy), world.status(forged)) == (IDLE, REMOVED)


def test_another_routers_job_is_left_alone(world):
    world.submit(Managed="External", ManagedManager="other")
    world.settle()
    assert not world.queue.applied


ACTIONS = st.tuples(
    st.sampled_from(["submit", "turn", "turn", "crash", "outage", "run", "end"]), st.integers(0, 12)
)


@given(st.lists(ACTIONS, max_size=40))
def test_no_crash_loses_doubles_or_unlinks_a_job(actions):
    world = World(Cpu="MaxIdleJobs = 2")
    queue, jobs = world.queue, []

    def advance(copy, old, **values):
        if status(queue.ads[copy]) == old:
            queue.set(copy, **values)

    for action, number in actions:
        if action == "submit":
            jobs.append(world.submit())
        elif action in ("run", "end") and queue.made:
            copy = queue.made[number % len(queue.made)][1]
            advance(copy, IDLE, JobStatus=RUNNING)
            if action == "end":
                advance(copy, RUNNING, JobStatus=COMPLETED, JobFinishedHookDone=1)
        else:
            queue.fuse = None if action == "turn" else number
            with contextlib.suppress(UnavailableError):
                world.daemon.turn()
            if action == "crash":
                world.restart()
        assert sum(status(queue.ads[copy]) == IDLE for _, copy in queue.made) <= 2

    queue.fuse = None
    for _ in range(len(jobs) + 1):
        world.settle(20)
        for _, copy in queue.made:
            queue.set(copy, JobStatus=COMPLETED, JobFinishedHookDone=1)
    world.settle()
    assert sorted(job for job, _ in queue.made) == sorted(jobs)
    for job, copy in queue.made:
        assert world.has(job, JobStatus=COMPLETED, Managed="ScheddDone", RoutedToJobId=copy)
        assert world.has(copy, LeaveJobInQueue=False)
        assert queue.ads[job].string("RouteWaitReason") is None
