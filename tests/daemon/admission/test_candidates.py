"""The daemon looks at a job only when it has cause to. A model that polls every job must agree."""

import random
from dataclasses import dataclass
from typing import NamedTuple

import pytest

from shunter.daemon.job import COMPLETED, HELD, IDLE, RUNNING, id_order
from shunter.daemon.queue import ApplyResult, ApplyStatus, UnavailableError
from shunter.daemon.reasons import LIMIT_KINDS, Wait, WaitKind
from tests.daemon.world import NAME, START, World, make_router

PERIOD = 10
# Each condition as the daemon reads it, and as the model does.
CONDITIONS = {
    "true": lambda job, now: True,
    "Size == 0": lambda job, now: job.size == 0,
    "Size >= 1": lambda job, now: job.size >= 1,
    "Tried is undefined": lambda job, now: not job.tried,
    "time() - QDate >= 20": lambda job, now: now - job.submitted >= 20,
    "time() - QDate < 20": lambda job, now: now - job.submitted < 20,
}


@dataclass
class Job:
    id: str
    size: int
    vo: str
    submitted: int
    entered: int
    status: int = IDLE
    tried: bool = False
    route: str | None = None


class Route(NamedTuple):
    condition: str
    max_jobs: int
    max_idle: int
    style: str

    def text(self):
        extra = {
            "plain": "",
            "edit": "EditJobInPlace = true\nSET Tried true",
            "shared": "ShareBy = VO",
            "capped": "ShareBy = VO\nMaxJobsPerShare = 2\nMaxIdleJobsPerShare = 1",
        }[self.style]
        limits = f"MaxJobs = {self.max_jobs}\nMaxIdleJobs = {self.max_idle}"
        return f"REQUIREMENTS {self.condition}\n{limits}\n{extra}"


class Site(NamedTuple):
    constraint: str
    max_jobs: int
    routes: dict[str, Route]
    halted: str


def random_site(chance, styles):
    def condition():
        return chance.choice(["true", "true", *CONDITIONS])

    def route():
        limits = chance.choices([0, 1, 2, 3, 4, 99], [1, 3, 4, 4, 4, 3], k=2)
        return Route(condition(), *limits, chance.choice(styles))

    names = chance.sample("ABC", chance.choices(range(4), [1, 5, 7, 7])[0])
    halted = "site.conf:1: a slip" * (chance.random() < 0.1)
    return Site(condition(), chance.choice([-1, -1, 3, 5]), {name: route() for name in names}, halted)


class Model:
    """Polls. `jobs` is in order of arrival."""

    def __init__(self):
        self.jobs, self.site, self.now = [], None, START

    def is_eligible(self, job):
        return CONDITIONS[self.site.constraint](job, self.now)

    def matches(self, job):
        return [
            name for name, route in self.site.routes.items() if CONDITIONS[route.condition](job, self.now)
        ]

    def on(self, name, vo=None):
        return [job for job in self.jobs if job.route == name and vo in (None, job.vo)]

    def has_room(self, name, job):
        def fits(jobs, most, most_idle):
            return len(jobs) < most and sum(each.status == IDLE for each in jobs) < most_idle

        route = self.site.routes[name]
        return (
            not 0 <= self.site.max_jobs <= sum(bool(each.route) for each in self.jobs)
            and fits(self.on(name), route.max_jobs, route.max_idle)
            and (route.style != "capped" or fits(self.on(name, job.vo), 2, 1))
        )

    def rooms(self, job):
        return [name for name in self.matches(job) if self.has_room(name, job)]

    def waiting(self):
        return [job for job in self.jobs if job.status == IDLE and not job.route]

    def poll(self):
        """One pass, in which each job goes at most once. Says whether it edited a job."""
        edited = False
        left = [] if self.site.halted else list(filter(self.is_eligible, self.waiting()))
        while job := next(filter(self.rooms, left), None):
            while self.site.routes[name := self.rooms(job)[0]].style in ("shared", "capped"):
                rivals = [each for each in left if name in self.rooms(each)]
                if (fairest := min(rivals, key=lambda each: len(self.on(name, each.vo)))) is job:
                    break
                job = fairest
            left.remove(job)
            if self.site.routes[name].style != "edit":
                job.route = name
            elif not job.tried:
                job.tried = edited = True
        return edited

    def kinds(self, job):
        """The kinds of reason that would be true of a waiting job."""
        if self.site.halted or not self.site.routes:
            return {WaitKind.HALTED}
        if not self.is_eligible(job):
            return {None}
        if not self.matches(job):
            return {WaitKind.NO_ROUTE}
        # Which limit is named is settled when the job is examined, and is not rewritten as room comes and
        # goes.
        edits = any(self.site.routes[name].style == "edit" for name in self.matches(job))
        return LIMIT_KINDS | {WaitKind.EDITED_IN_PLACE} if edits else LIMIT_KINDS


class Walk:
    """Does the same random things to a daemon and to the model."""

    def __init__(self, seed):
        self.chance, self.world, self.model = random.Random(seed), World(), Model()
        self.queue = self.world.queue
        # Where a batch ends decides whether an edited job is back before a younger one has gone.
        self.queue.batch_size, edits = (2, []) if seed % 2 else (1000, ["edit"])
        self.styles = ["plain", "plain", "shared", "capped", *edits]
        self.reload()

    def step(self):
        weights = {self.submit: 4, self.tick: 4, self.end_copies: 4, self.run_copies: 2, self.edit: 2}
        weights |= {self.reload: 2, self.hold: 1, self.release: 1, self.restart: 1}
        (action,) = self.chance.choices(list(weights), list(weights.values()))
        print(action.__name__)
        action()

    def some(self, wanted):
        jobs = list(filter(wanted, self.model.jobs))
        return self.chance.sample(jobs, min(len(jobs), self.chance.randint(1, 3)))

    def reload(self):
        print(site := random_site(self.chance, self.styles))
        text = (
            f"JOB_ROUTER_SOURCE_JOB_CONSTRAINT = {site.constraint}\nJOB_ROUTER_MAX_JOBS = {site.max_jobs}\n"
        )
        text += f"PERIODIC_EXPR_INTERVAL = 0\nJOB_ROUTER_ROUTE_NAMES = {' '.join(site.routes)}"
        routes = {name: route.text() for name, route in site.routes.items()}
        self.model.site, self.world.router = site, make_router(text, lambda: self.world.now, **routes)
        self.world.daemon.reconfigure(self.world.router, site.halted)

    def restart(self):
        self.world.restart(halted=self.model.site.halted)
        self.model.jobs.sort(key=lambda job: (job.entered, id_order(job.id)))

    def submit(self):
        now = self.world.now
        for _ in range(self.chance.randint(1, 5)):
            size, vo, user = map(self.chance.choice, [(0, 1), "xxyz", "pq"])
            id = self.world.submit(Size=size, VO=vo, Owner=user, QDate=now, EnteredCurrentStatus=now)
            self.model.jobs.append(Job(id, size, vo, now, now))

    def tick(self):
        self.model.now = self.world.now = self.world.now + self.chance.choice([1, 1, 1, 2, 70]) * PERIOD

    def edit(self):
        for job in self.some(lambda job: True):
            job.size = 1 - job.size
            self.queue.set(job.id, Size=job.size)

    def hold(self):
        for job in self.some(lambda job: job.status != HELD):
            if job.route:
                self.queue.drop(self.world.link(job.id))
            job.status, job.route = HELD, None
            self.queue.set(job.id, JobStatus=HELD)

    def release(self):
        for job in sorted(self.some(lambda job: job.status == HELD), key=lambda job: id_order(job.id)):
            job.status, job.entered = IDLE, self.world.now
            self.model.jobs.remove(job)
            self.model.jobs.append(job)
            self.queue.set(job.id, JobStatus=IDLE, EnteredCurrentStatus=job.entered)

    def run_copies(self):
        for job in self.some(lambda job: job.route):
            job.status = RUNNING
            self.queue.set(self.world.link(job.id), JobStatus=RUNNING)

    def end_copies(self):
        for job in self.some(lambda job: job.route):
            self.model.jobs.remove(job)
            self.queue.set(self.world.link(job.id), JobStatus=COMPLETED, JobFinishedHookDone=1)

    def compare(self):
        self.world.settle()
        while self.model.poll():
            pass
        for job in self.model.jobs:
            is_claimed = self.world.has(job.id, Managed="External")
            assert (self.world.route_of(job.id) if is_claimed else None) == job.route, job
            assert ("Tried" in self.queue.ads[job.id]) == job.tried, job
        for job in self.model.waiting():
            assert self.world.wait_kind(job.id) in self.model.kinds(job), job


@pytest.mark.parametrize("seed", range(60))
def test_the_daemon_routes_what_the_model_does_and_the_rest_have_a_true_reason(seed):
    walk = Walk(seed)
    for _ in range(40):
        walk.step()
        walk.compare()


def test_a_job_that_a_reload_shuts_out_loses_its_reason_once():
    world = World(Cpu="MaxJobs = 0")
    job, _ = world.routed()
    world.daemon.reconfigure(make_router("JOB_ROUTER_SOURCE_JOB_CONSTRAINT = false"))
    world.settle()
    assert world.reason(job) is None
    world.set(job, RouteWaitReason="another router's")
    world.settle(1000)
    assert world.reason(job) == "another router's"


def test_jobs_get_a_reason_while_the_destination_is_down():
    world = World("JOB_ROUTER_SOURCE_JOB_CONSTRAINT = Ours isnt false", Cpu="REQUIREMENTS Gpus is undefined")
    unmatched, _ = world.routed(Gpus=1)
    cut_off, world.queue.fuse = world.submit(), 2
    with pytest.raises(UnavailableError):
        world.settle()
    world.queue.destination_outage = UnavailableError("schedd far is down")
    new, foreign = world.submit(), world.submit(Ours=False)
    for _ in range(2):
        with pytest.raises(UnavailableError, match="far is down"):
            world.settle()
    down = Wait(WaitKind.DESTINATION_DOWN, "schedd far is down")
    assert [Wait.of(world.queue.ads[job]) for job in (cut_off, new, foreign)] == [down, down, None]
    assert world.wait_kind(unmatched) is WaitKind.NO_ROUTE
    world.queue.destination_outage = None
    world.settle()
    assert [job for job, _ in world.queue.made] == [cut_off, new]
    assert [(world.route_of(job), world.reason(job)) for job in (cut_off, new)] == [("Cpu", None)] * 2


def test_reasons_follow_the_clock_and_reloads_while_the_destination_is_down():
    def turn(seconds=0):
        with pytest.raises(UnavailableError):
            world.settle(seconds)
        return list(map(world.wait_kind, jobs))

    world = World("JOB_ROUTER_ROUTE_NAMES =")
    jobs = [world.routed(NotBefore=0)[0]]
    world.queue.destination_outage = UnavailableError("down")
    assert turn() == [WaitKind.HALTED]
    jobs.append(world.submit(NotBefore=START + 5))
    world.daemon.reconfigure(
        make_router("JOB_ROUTER_SOURCE_JOB_CONSTRAINT = NotBefore < time()", world.read_clock)
    )
    assert turn() == [WaitKind.DESTINATION_DOWN, None]
    assert turn(PERIOD) == [WaitKind.DESTINATION_DOWN] * 2


def test_a_halted_daemon_finishes_jobs_but_acts_on_no_absence():
    world = World()
    (ending, copy), (orphaned, lost), (gone, stray) = (world.routed() for _ in range(3))
    world.restart(halted="site.conf:3: a slip")
    world.queue.drop(lost)
    world.queue.drop(gone)
    world.complete(copy)
    assert world.status(ending) == COMPLETED
    assert world.has(orphaned, ManagedManager=NAME) and world.status(stray) == IDLE
    assert world.reason(world.routed()[0]) == "site.conf:3: a slip"
    world.daemon.reconfigure(world.router)
    for _ in range(2):
        world.settle(PERIOD)
    assert world.link(orphaned) != lost and world.status(stray) != IDLE


def test_a_job_that_the_queue_keeps_deferring_gets_a_reason():
    world = World()
    apply = world.queue.apply
    world.queue.apply = lambda changes: [
        ApplyResult(ApplyStatus.DEFERRED) if change.submit else apply([change])[0] for change in changes
    ]
    job, _ = world.routed()
    assert world.reason(job) is None
    world.settle(PERIOD)
    assert world.wait_kind(job) is WaitKind.PREPARING


def test_a_job_held_between_its_examination_and_its_turn_is_not_routed():
    world = World()
    jobs = [world.submit() for _ in range(world.queue.batch_size + 1)]
    world.daemon.turn()
    # A schedd's log can be ahead of the changes that have been listed.
    world.queue.ads[jobs[-1]] = world.queue.ads[jobs[-1]].edited({"jobstatus": f"JobStatus = {HELD}"})
    world.settle()
    assert [job for job, _ in world.queue.made] == jobs[:-1]


def test_a_job_whose_transform_fails_still_waits_for_an_earlier_route():
    world = World(Good="MaxJobs = 1", Bad="if defined MY.Owner\nerror : no\nendif")
    (_, copy), (job, _) = world.routed(), world.routed()
    assert world.wait_kind(job) is WaitKind.TRANSFORM_FAILED
    world.complete(copy)
    assert world.route_of(job) == "Good"


def test_routes_that_fail_in_turn_do_not_rewrite_the_reason_for_ever():
    failing = "if defined MY.Owner\nerror : no\nendif"
    world = World("JOB_ROUTER_ROUND_ROBIN_SELECTION = true", A=failing, B=failing)
    world.routed()
    assert len(world.queue.applied) == 1


def test_a_queued_job_that_is_too_large_waits_and_the_others_go():
    world = World()
    large, small = world.submit(**{f"A{n}": "x" * 900_000 for n in range(5)}), world.submit()
    world.settle()
    assert world.reason(large) == "the ad is larger than the limit of 4,194,304 characters"
    assert world.link(small)


def test_shares_are_fair_from_the_first_pass_however_long_the_backlog_takes_to_examine():
    world = World(Cpu="REQUIREMENTS time() > 0\nMaxJobs = 6\nShareBy = VO")
    world.clock_cost = 0.02
    jobs = {
        vo: [world.submit(VO=vo) for _ in range(count)] for vo, count in (("big", 40), ("mid", 9), ("few", 1))
    }
    world.settle()
    assert {job for job, _ in world.queue.made} == {*jobs["big"][:3], *jobs["mid"][:2], *jobs["few"]}


def test_a_share_at_its_limit_overflows_to_the_next_route_and_then_says_so():
    world = World(Own="ShareBy = VO\nMaxJobsPerShare = 1", Spare="MaxJobs = 1")
    jobs = [world.routed(VO=vo)[0] for vo in ("cms", "cms", "cms", "lhcb")]
    assert list(map(world.route_of, jobs)) == ["Own", "Spare", None, "Own"]
    assert world.reason(jobs[2]) == "share cms of route Own is at MaxJobsPerShare; route Spare is at MaxJobs"
