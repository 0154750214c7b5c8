from shunter.daemon.job import COMPLETED, RUNNING
from shunter.daemon.queue import Event
from tests.daemon.world import World


def test_a_change_to_a_file_that_a_route_includes_is_noticed_within_a_minute(tmp_path):
    (included := tmp_path / "limits").write_text("SET Limit 1\n")
    world = World(Cpu=f"include : {included}")
    assert all(world.has(world.routed()[1], Limit=1) for _ in range(3))
    included.write_text("SET Limit 2\n")
    world.settle(60)
    assert world.has(world.routed()[1], Limit=2)


def test_policy_spares_a_job_whose_copy_has_completed_and_is_being_cleared_up():
    world = World("SYSTEM_PERIODIC_REMOVE = NumJobStarts > 0")
    job, copy = world.routed()
    world.set(copy, JobStatus=COMPLETED, NumJobStarts=1)
    world.settle(100)
    assert world.status(job) == RUNNING
    world.complete(copy)
    assert (world.status(job), world.events(job)) == (COMPLETED, [Event.EXECUTE, Event.TERMINATED])
