import pytest

from shunter.daemon.admission.limits import THROTTLE_WINDOW, Throttle
from shunter.daemon.job import HELD, RUNNING
from shunter.daemon.queue import ChangeKind
from shunter.diagnostics import ShunterError
from tests.daemon.world import START, World, make_router


def steps(world):
    return [change.kind for change in world.queue.applied]


def test_a_reason_is_written_once_and_never_reaches_the_copy():
    world = World(Gpu="REQUIREMENTS RequestGpus >= 1")
    job, _ = world.routed()
    world.set(job, Unrelated=1)
    world.settle(1000)
    assert (world.reason(job), steps(world)) == ("no route matches", [ChangeKind.WAIT])
    world.set(job, RequestGpus=1)
    assert world.reason(job) is None
    assert world.reason(world.link(job)) is None


def test_jobs_wait_for_room_in_order():
    world = World(Gpu="MaxIdleJobs = 1\nMaxJobs = 2")
    (_, copy), (second, _), (third, _) = (world.routed() for _ in range(3))
    assert world.reason(second) == "route Gpu is at MaxIdleJobs"
    world.queue.set(copy, JobStatus=RUNNING)
    late, _ = world.routed()
    assert world.link(second)
    assert world.reason(late) == "route Gpu is at MaxJobs"
    world.set(third, JobStatus=HELD)
    world.set(world.link(second), JobStatus=RUNNING)
    world.complete(copy)
    assert (world.link(third), world.route_of(late)) == (None, "Gpu")


def test_a_full_route_falls_through():
    world = World(First="MaxJobs = 1", Second="MaxJobs = 1")
    jobs = [world.routed()[0] for _ in range(3)]
    assert list(map(world.route_of, jobs)) == ["First", "Second", None]
    assert world.reason(jobs[2]) == "route First is at MaxJobs; route Second is at MaxJobs"


def test_the_limit_of_the_whole_router():
    world = World("JOB_ROUTER_MAX_JOBS = 1")
    (_, copy), (second, _) = world.routed(), world.routed()
    assert world.reason(second) == "the router is at JOB_ROUTER_MAX_JOBS"
    world.complete(copy)
    assert world.link(second)


def test_limits_count_adopted_jobs_before_any_is_let_in():
    world = World(Cpu="MaxJobs = 1")
    early = world.submit(JobStatus=HELD)
    world.routed()
    world.queue.set(early, JobStatus=1)
    world.restart()
    world.settle()
    assert world.link(early) is None


def test_round_robin():
    world = World("JOB_ROUTER_ROUND_ROBIN_SELECTION = true", A="", B="")
    assert [world.route_of(world.routed()[0]) for _ in range(4)] == ["A", "B", "A", "B"]


def test_a_condition_on_the_time_is_tried_again():
    world = World(Later=f"REQUIREMENTS time() > {START + 25}")
    job, _ = world.routed()
    for _ in range(3):
        assert world.link(job) is None
        world.settle(10)
    assert world.link(job)


def test_a_failed_transform_names_its_line_and_counts_once():
    world = World(Cpu="if defined MY.Bad\nerror : no\nendif")
    job, _ = world.routed(Bad=1)
    assert world.reason(job).startswith("transform failed at site.conf:4")
    world.settle(400)
    assert (world.daemon.limits.throttle("Cpu", "alice").failed, steps(world)) == (1, [ChangeKind.WAIT])


def test_a_route_cannot_change_the_owner():
    world = World(Cpu="EVALSET Owner Wanted")
    job, copy = world.routed(Wanted="root")
    assert (copy, world.reason(job)) == (None, "route Cpu cannot be used: it changes `Owner`")


def test_a_rejected_job_backs_off_and_holds_up_no_other():
    world = World()
    world.queue.refuses = lambda change: change.submit and "Bad" in change.seen
    bad, good = world.submit(Bad=1), world.submit()
    for _ in range(80):
        world.settle(1)
    assert world.link(good)
    assert world.reason(bad) == "route Cpu failed: not allowed"
    # After 0, 10, 30 and 70 seconds.
    assert sum(change.job == bad and change.kind is ChangeKind.ROUTE for change in world.queue.applied) == 4
    limits = world.daemon.limits
    assert (limits.load("Cpu").jobs, limits.throttle("Cpu", "alice").failed) == (1, 1)


def test_an_edit_in_place_leads_on_to_the_next_route():
    world = World(
        Fix="REQUIREMENTS Fixed is undefined\nEditJobInPlace = true\nSET Fixed 1\nDELETE Junk", Cpu=""
    )
    job, copy = world.routed(Junk=1)
    assert steps(world) == [ChangeKind.EDIT, ChangeKind.ROUTE]
    assert world.has(copy, Fixed=1, RouteName="Cpu")
    assert "Junk" not in world.queue.ads[job]


def test_an_edit_that_always_applies_is_made_once_a_period():
    world = World(Count="EditJobInPlace = true\nEVALSET N N + 1")
    job, _ = world.routed(N=0)
    world.settle(10)
    assert world.has(job, N=2)


def test_two_edits_that_undo_each_other_do_not_spin():
    edit = "REQUIREMENTS N == {}\nEditJobInPlace = true\nSET N {}".format
    world = World(Up=edit(0, 1), Down=edit(1, 0))
    world.routed(N=0)
    assert steps(world) == [ChangeKind.EDIT, ChangeKind.EDIT, ChangeKind.WAIT]


@pytest.mark.parametrize("route", ["", "EditJobInPlace = true\nSET N 1"])
def test_a_job_that_can_be_neither_routed_nor_told_why_does_not_spin(route):
    world = World(Cpu=route)
    world.queue.refuses = lambda change: True
    world.routed()
    world.settle(1)
    assert steps(world)[1:] == [ChangeKind.WAIT]


def test_a_stream_of_updates_does_not_keep_new_jobs_out():
    world = World()
    _, copy = world.routed()
    job = world.submit()
    world.queue.set(copy, ImageSize=1)
    world.daemon.turn()
    assert world.link(job)


def test_failures_throttle_a_route_and_success_lifts_that():
    world = World(Cpu="JobFailureTest = ExitCode != 0\nFailureRateThreshold = 0.003")
    for _ in range(3):
        world.complete(world.routed()[1], ExitCode=1)
    world.settle(THROTTLE_WINDOW)
    jobs = [world.routed()[0] for _ in range(3)]
    assert list(map(world.reason, jobs)) == [None, None, "route Cpu is throttled after failures"]
    world.settle(THROTTLE_WINDOW)
    assert world.link(jobs[2])


@pytest.mark.parametrize(
    ("throttle", "allowance"),
    [
        (Throttle(failed=30, succeeded=20, jobs=10), 36),
        (Throttle(failed=18), 0),
        (Throttle(allowance=10), 20),
        (Throttle(allowance=10, succeeded=4), 50),
        (Throttle(allowance=10, succeeded=4, failed=4), 25),
        (Throttle(allowance=10, failed=4), 10),
        (Throttle(allowance=100_000), 0),
    ],
)
def test_the_throttle_follows_htcondors_formula(throttle, allowance):
    assert throttle.next_allowance(0.03, 600) == pytest.approx(allowance)


def test_a_reload_gives_waiting_jobs_another_chance():
    world = World(Gpu="REQUIREMENTS false")
    job, _ = world.routed()
    world.daemon.reconfigure(make_router())
    world.settle()
    assert world.route_of(job) == "Cpu"


@pytest.mark.parametrize("setting", ["JOB_ROUTER_MAX_JOBS = many", "JOB_ROUTER_NAME = other"])
def test_a_refused_reload_names_the_setting_and_changes_nothing(setting):
    world = World()
    with pytest.raises(ShunterError, match=setting.split()[0]):
        world.daemon.reconfigure(make_router(setting, New=""))
    assert world.route_of(world.routed()[0]) == "Cpu"


@pytest.mark.parametrize(
    ("settings", "route", "tokens"),
    [
        ("", "", ()),
        ("JOB_ROUTER_SEND_ROUTE_IDTOKENS = a, b", "", ("a", "b")),
        ("JOB_ROUTER_SEND_ROUTE_IDTOKENS = a", "SendIDTokens =", ()),
        ("JOB_ROUTER_SEND_ROUTE_IDTOKENS = a", "SendIDTokens = undefined", ()),
        ("JOB_ROUTER_SEND_ROUTE_IDTOKENS = a", "SendIDTokens = Owner", ("alice",)),
    ],
)
def test_which_tokens_go_with_a_job(settings, route, tokens):
    world = World(settings, Cpu=route)
    world.routed()
    assert world.queue.applied[0].submit.tokens == tokens


def test_a_shared_proxy_needs_a_sandbox():
    world = World(Cpu='UseSharedX509UserProxy = true\nSharedX509UserProxy = "/p"')
    assert "JobShouldBeSandboxed" in world.reason(world.routed()[0])
