"""The daemon with all four hooks, which the tests play themselves."""

import contextlib
import random

import pytest

from shunter.daemon.hooks.gate import MOST_ATTEMPTS
from shunter.daemon.hooks.pool import MOST_AT_ONCE
from shunter.daemon.job import COMPLETED, HELD, IDLE, REMOVED, RUNNING, status
from shunter.daemon.queue import ChangeKind, Event, UnavailableError
from shunter.daemon.reasons import WaitKind
from shunter.routing.hooks.process import HookRun
from tests.daemon.world import World

PERIOD = 10
NAMES = {
    "translate": "TRANSLATE_JOB",
    "update": "UPDATE_JOB_INFO",
    "finalize": "JOB_FINALIZE",
    "cleanup": "JOB_CLEANUP",
}
FAILURE, GARBAGE = HookRun(failure="exited with status 1", status=1), HookRun("garbage", status=0)


class ScriptedPool:
    """`scripts` has a function for each hook, from its input to its result, or to None while it hangs."""

    def __init__(self):
        self.scripts = dict.fromkeys(NAMES, lambda text: HookRun())
        self.scripts["translate"] = lambda text: HookRun(text.partition("------\n")[2])
        self.pending, self.ended = [], []

    def __bool__(self):
        return bool(self.pending)

    def submit(self, user, call):
        self.pending.append(call)

    def advance(self):
        for call in list(self.pending):
            if run := self.scripts[call.hook.path](call.text):
                self.pending.remove(call)
                self.ended.append(call)
                call.on_end(run)


class HookedWorld(World):
    def __init__(self, hooks=NAMES, settings="", **routes):
        self.pool = ScriptedPool()
        defined = "".join(f"K_HOOK_{NAMES[hook]} = {hook}\n" for hook in hooks)
        super().__init__(f"JOB_ROUTER_HOOK_KEYWORD = K\n{defined}{settings}", **routes)

    def restart(self):
        self.pool.pending.clear()
        super().restart(hook_pool=self.pool)

    def settle(self, seconds=0):
        super().settle(seconds)
        for _ in range(5):
            super().settle()

    def script(self, **results):
        self.pool.scripts |= {
            hook: run if callable(run) else lambda _, run=run: run for hook, run in results.items()
        }

    def calls(self, job):
        return [call.hook.path for call in self.pool.ended if call.job == job]


def test_a_whole_life_with_every_hook():
    world = HookedWorld(settings="K_ATTRS_TO_COPY = Cost, Other")
    forged = 'Owner = "bob"\nRoutedFromJobId = "9.0"\nManaged = "x"\n'
    world.script(
        translate=HookRun(f"JobUniverse = 5\nSite = 1\n{forged}"),
        update=HookRun(f"Cost = 2\nUnlisted = 3\n{forged}"),
        finalize=HookRun(f"ExitCode = 9\nJobStatus = 1\n{forged}"),
        cleanup=lambda text: HookRun() if world.has(job, JobStatus=COMPLETED, Managed="External") else None,
    )
    job, copy = world.routed(Junk=1)
    assert world.has(copy, Site=1, Unlisted=3, Owner="alice", RoutedFromJobId=job)
    assert (
        world.has(job, Cost=2)
        and "Unlisted" not in world.queue.ads[job]
        and "Junk" not in world.queue.ads[copy]
    )
    world.complete(copy, ExitCode=0)
    assert world.status(job) == IDLE
    world.settle(PERIOD)
    assert world.calls(job) == ["translate", "update", "update", "finalize", "cleanup"]
    assert world.has(job, JobStatus=COMPLETED, Managed="ScheddDone", ExitCode=9, Owner="alice")
    assert world.has(copy, LeaveJobInQueue=False)
    assert world.events(job) == [Event.EXECUTE, Event.TERMINATED]


def test_attributes_are_copied_with_a_keyword_and_no_hook():
    world = HookedWorld([], "K_ATTRS_TO_COPY = Cost")
    (job, copy), (opted_out, other) = world.routed(), world.routed(HookKeyword="")
    for each in copy, other:
        world.set(each, Cost=5)
    assert world.has(job, Cost=5) and "Cost" not in world.queue.ads[opted_out]


@pytest.mark.parametrize(("run", "runs", "failures"), [(FAILURE, 3, 1), (GARBAGE, 3, 1), (HookRun(), 5, 0)])
def test_a_job_whose_translate_hook_gives_no_ad_waits_with_the_reason(run, runs, failures):
    world = HookedWorld()
    working = world.pool.scripts["translate"]
    world.script(translate=run)
    job, _ = world.routed()
    for _ in range(4):
        world.settle(PERIOD)
    assert world.wait_kind(job) is WaitKind.HOOK_FAILED and world.calls(job) == ["translate"] * runs
    assert (world.daemon.limits.throttle("Cpu", "alice").failed, world.daemon.limits.placed) == (failures, {})
    world.script(translate=working)
    world.settle(300)
    assert world.link(job) and world.reason(job) is None


@pytest.mark.parametrize(("limit", "hanging"), [(40, MOST_AT_ONCE), (4, 2)])
def test_hooks_that_hang_hold_few_places_and_no_other_owner(limit, hanging):
    world = HookedWorld(["translate"], Cpu=f"MaxIdleJobs = {limit}")
    working = world.pool.scripts["translate"]
    world.script(translate=lambda text: None if "alice" in text else working(text))
    hers = [world.submit() for _ in range(50)]
    assert world.routed(Owner="bob")[1]
    assert len(world.pool.pending) == hanging and not any(map(world.reason, hers))
    world.settle(PERIOD)
    assert set(map(world.wait_kind, hers)) == {WaitKind.HOOK_RUNNING}
    world.script(translate=working)
    world.settle()
    assert [job for job in hers if world.link(job) and not world.reason(job)] == hers[: limit - 1]


def test_a_job_that_is_held_during_its_translation_is_cleaned_up_and_not_routed():
    world = HookedWorld(Cpu="MaxJobs = 1")
    working = world.pool.scripts["translate"]
    world.script(translate=None)
    (held, _), (second, _) = world.routed(), world.routed()
    assert world.reason(second) == "route Cpu is at MaxJobs"
    world.set(held, JobStatus=HELD)
    world.script(translate=working)
    world.settle()
    assert [job for job, _ in world.queue.made] == [second]
    assert world.calls(held) == ["translate", "cleanup"]


def test_a_translate_hook_can_edit_a_job_in_place():
    world = HookedWorld(["translate"], Fix="REQUIREMENTS Site is undefined\nEditJobInPlace = true", Cpu="")
    working = world.pool.scripts["translate"]
    world.script(translate=lambda text: working(f"{text}Site = 1\n"))
    job, _ = world.routed()
    assert world.has(job, Site=1) and world.route_of(job) == "Cpu"


def test_a_failing_update_hook_stops_the_mirroring_but_not_a_removal():
    world = HookedWorld(["update"])
    world.script(update=FAILURE)
    (job, copy), (removed, its_copy) = world.routed(), world.routed()
    world.set(copy, JobStatus=RUNNING)
    world.set(removed, JobStatus=REMOVED)
    world.settle(PERIOD)
    assert (world.status(job), world.reason(job)) == (
        IDLE,
        "hook K_HOOK_UPDATE_JOB_INFO exited with status 1",
    )
    assert world.status(its_copy) == REMOVED
    world.script(update=HookRun())
    world.settle(PERIOD)
    assert (world.status(job), world.reason(job)) == (RUNNING, None)


def test_an_update_hook_that_echoes_adds_its_news_but_undoes_no_newer_status():
    world = HookedWorld(["update"])
    world.script(update=None)
    job, copy = world.routed()
    world.complete(copy)
    world.script(update=lambda text: HookRun(f"{text}Cost = 2\n"))
    world.settle()
    assert (world.status(copy), world.status(job)) == (COMPLETED, COMPLETED)
    assert world.has(copy, Cost=2)


@pytest.mark.parametrize(("hook", "run"), [("update", GARBAGE), ("finalize", GARBAGE), ("finalize", FAILURE)])
def test_these_failures_have_the_job_run_again(hook, run):
    world = HookedWorld([hook, "cleanup"])
    job, copy = world.routed()
    world.script(**{hook: run})
    world.complete(copy)
    world.settle(PERIOD * (hook == "update"))
    assert world.has(job, JobStatus=IDLE, Managed="Schedd") and world.wait_kind(job) is WaitKind.HOOK_FAILED
    assert world.calls(job)[-2:] == [hook, "cleanup"] and Event.TERMINATED not in world.events(job)
    world.script(**{hook: HookRun()})
    world.settle(PERIOD)
    assert world.link(job) != copy and world.reason(job) is None


@pytest.mark.parametrize(
    ("run", "failures", "copies"),
    [
        (HookRun(failure="lost its worker"), 2 * MOST_ATTEMPTS, 1),
        (HookRun(failure="was killed by signal 9", status=-9), MOST_ATTEMPTS - 1, 1),
        (HookRun(failure="was killed by signal 9", status=-9), MOST_ATTEMPTS, 2),
    ],
)
def test_a_finalize_hook_that_gave_no_verdict_is_repeated_rather_than_the_job(run, failures, copies):
    world, runs = HookedWorld(["update", "finalize"]), [run] * failures
    world.script(finalize=lambda text: runs.pop() if runs else HookRun())
    job, copy = world.routed()
    world.complete(copy)
    world.settle(PERIOD)
    assert run.failure in world.reason(job)
    for _ in range(failures):
        world.settle(PERIOD)
    assert (len(world.queue.made), world.reason(job)) == (copies, None)
    assert world.has(job, Managed="ScheddDone" if copies == 1 else "External")


def test_a_job_finishes_although_the_queue_refuses_its_hooks_output():
    world = HookedWorld(["update", "finalize"])
    world.script(update=HookRun("A = 1"), finalize=HookRun("A = 1"))
    world.queue.refuses = lambda change: change.kind is ChangeKind.HOOK
    job, copy = world.routed()
    world.complete(copy)
    world.settle(PERIOD)
    assert world.has(job, Managed="ScheddDone")


def test_a_failing_cleanup_hook_delays_a_removal_only_for_a_while():
    world = HookedWorld(["cleanup"])
    world.script(cleanup=FAILURE)
    job, copy = world.routed()
    world.set(job, JobStatus=HELD)
    for _ in range(MOST_ATTEMPTS - 1):
        assert world.status(copy) == IDLE and world.wait_kind(job) is WaitKind.HOOK_FAILED
        world.settle(PERIOD)
    assert world.status(copy) == REMOVED and world.reason(job) is None
    assert world.calls(job) == ["cleanup"] * MOST_ATTEMPTS


@pytest.mark.parametrize("lost", [0, 1], ids=["source", "copy"])
def test_the_cleanup_hook_gets_the_last_ad_when_one_has_vanished(lost):
    world = HookedWorld(["cleanup"])
    pair = world.routed()
    world.set(pair[1], Machine="vm7")
    world.queue.drop(pair[lost])
    world.settle()
    (call,) = world.pool.ended
    assert 'Machine = "vm7"' in call.text


@pytest.mark.parametrize("seed", range(40))
def test_no_crash_loses_or_doubles_a_job_or_skips_a_hook(seed):
    chance, world = random.Random(seed), HookedWorld(Cpu="MaxIdleJobs = 3")
    queue, scripts = world.queue, dict(world.pool.scripts)
    world.script(
        **{hook: lambda text, run=run: chance.choice([None, run(text)]) for hook, run in scripts.items()}
    )
    jobs = [world.submit() for _ in range(6)]
    for _ in range(400):
        world.now += 2
        queue.fuse = chance.randrange(8) if world.now < 1_000_400 else None
        with contextlib.suppress(UnavailableError):
            world.daemon.turn()
        if queue.fuse is not None and chance.random() < 0.1:
            world.restart()
        for _, copy in queue.made:
            if status(queue.ads[copy]) == IDLE and chance.random() < 0.2:
                queue.set(copy, JobStatus=COMPLETED, JobFinishedHookDone=1)
    assert sorted(job for job, _ in queue.made) == jobs
    for job, copy in queue.made:
        assert world.has(job, JobStatus=COMPLETED, Managed="ScheddDone") and world.has(
            copy, LeaveJobInQueue=False
        )
        assert set(world.calls(job)) == set(NAMES) and world.calls(job)[-1] == "cleanup"
