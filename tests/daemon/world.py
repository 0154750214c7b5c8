"""A daemon on a queue in memory, with a clock that the test moves."""

import itertools

from shunter.classad.ad import Ad, assignments
from shunter.classad.formats.lines import parse_line
from shunter.config.loader import ConfigReader
from shunter.daemon.job import COMPLETED, REMOVED, id_order, status
from shunter.daemon.loop import Daemon
from shunter.daemon.queue import GUARDED, ApplyResult, ApplyStatus, UnavailableError
from shunter.daemon.reasons import Wait
from shunter.routing.loading import router_from

NAME = "ce"
START = 1_000_000


def ad(text="", **values):
    return Ad(dict(parse_line(line) for line in text.splitlines() if line.strip())) | Ad.of(values)


def config_of(text):
    reader = ConfigReader("JOB_ROUTER")
    reader.read_text(text, "site.conf")
    return reader.config


def make_router(settings="", clock=None, **routes):
    routes = routes or {"Cpu": ""}
    blocks = "".join(
        f"JOB_ROUTER_ROUTE_{name} @=end\nUNIVERSE 5\n{body}\n@end\n" for name, body in routes.items()
    )
    common = f"JOB_ROUTER_NAME = {NAME}\nJOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n"
    return router_from(
        config_of(f"{blocks}{common}JOB_ROUTER_ROUTE_NAMES = {' '.join(routes)}\n{settings}"), clock
    )


class MemoryQueue:
    """Writes in separate steps, as on two schedds. `fuse` counts the steps left before an outage."""

    batch_size = 3
    destination_outage = None

    def __init__(self):
        self.ads = {}
        self.changed = set()
        self.clusters = itertools.count(1)
        self.made = []
        self.events = []
        self.applied = []
        self.fuse = None
        self.refuses = lambda change: False

    def add(self, job):
        cluster = next(self.clusters)
        self.ads[f"{cluster}.0"] = job
        self.set(f"{cluster}.0", ClusterId=cluster, ProcId=0)
        return f"{cluster}.0"

    def set(self, job, **values):
        self.edit(job, assignments(values))

    def edit(self, job, edits):
        self.ads[job] = self.ads[job].edited(edits)
        self.touch(job)

    def drop(self, job):
        self.touch(job)
        del self.ads[job]

    def touch(self, job):
        self.changed.add(self.ads[job].string("RoutedFromJobId") or job)

    def changes(self):
        changed, self.changed = self.changed, set()
        return sorted(changed, key=id_order)

    def source(self, job):
        return self.ads.get(job)

    def copies(self, job):
        return {other: copy for other, copy in self.ads.items() if copy.string("RoutedFromJobId") == job}

    def account(self, source):
        return source.string("Owner")

    def reconfigure(self, router):
        pass

    def apply(self, changes):
        changes = list(changes)
        assert len({change.job for change in changes}) == len(changes) <= self.batch_size
        return list(map(self._apply, changes))

    def _step(self):
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                self.fuse = None
                raise UnavailableError("outage")

    def _apply(self, change):
        self.applied.append(change)
        if self.refuses(change):
            return ApplyResult(ApplyStatus.REJECTED, "not allowed")
        for copy in change.remove:
            self._step()
            self.set(copy, JobStatus=REMOVED, EnteredCurrentStatus=START)
        if change.seen:
            current = self.ads.get(change.job, Ad())
            if any(current.text(name) != change.seen.text(name) for name in GUARDED):
                return ApplyResult(ApplyStatus.STALE)
            self._step()
            self.edit(change.job, change.edits)
            self.events += [(change.job, event) for event in change.events]
        if change.copy_edits:
            self._step()
            self.edit(change.copy, change.copy_edits)
        created = ""
        if change.submit:
            self._step()
            self.made.append((change.job, created := self.add(change.submit.ad)))
            self._step()
            self.set(change.job, RoutedToJobId=created)
        for copy in change.release:
            self._step()
            self.set(copy, LeaveJobInQueue=False)
        if change.destroy:
            self.drop(change.job)
        self._step()
        return ApplyResult(ApplyStatus.DONE, created)


class World:
    def __init__(self, settings="", **routes):
        self.now, self.cpu_time, self.clock_cost = START, 0, 0
        self.queue = MemoryQueue()
        self.router = make_router(settings, self.read_clock, **routes)
        self.restart()

    def read_clock(self):
        """What expressions call. Each call seems to take `clock_cost` seconds of processor time."""
        self.cpu_time += self.clock_cost
        return self.now

    def restart(self, **options):
        self.daemon = Daemon(
            self.router, self.queue, lambda: self.now, cpu_clock=lambda: self.cpu_time, **options
        )
        for job in self.queue.ads:
            self.queue.touch(job)

    def submit(self, text="", **values):
        return self.queue.add(ad(text, **{"Owner": "alice", "JobStatus": 1, "JobUniverse": 5} | values))

    def settle(self, seconds=0):
        self.now += seconds
        for _ in range(500):
            if not self.daemon.turn():
                return
        raise AssertionError(f"the daemon never rests: {self.queue.applied[-1]}")

    def routed(self, text="", **values):
        job = self.submit(text, **values)
        self.settle()
        return job, self.link(job)

    def set(self, job, **values):
        self.queue.set(job, **values)
        self.settle()

    def complete(self, copy, **values):
        self.set(copy, JobStatus=COMPLETED, JobFinishedHookDone=self.now, **values)

    def link(self, job):
        return self.queue.ads[job].string("RoutedToJobId")

    def route_of(self, job):
        return self.link(job) and self.queue.ads[self.link(job)].string("RouteName")

    def reason(self, job):
        return self.queue.ads[job].string("RouteWaitReason")

    def wait_kind(self, job):
        return (wait := Wait.of(self.queue.ads[job])) and wait.kind

    def status(self, job):
        return status(self.queue.ads[job])

    def has(self, job, **values):
        expected = Ad.of(values)
        return {name: self.queue.ads[job].text(name) for name in values} == {
            name: expected.text(name) for name in values
        }

    def events(self, job):
        return [event for source, event in self.queue.events if source == job]
