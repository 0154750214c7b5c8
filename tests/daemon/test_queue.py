"""The queue contract, on the embedded queue and on the tests' own. For the schedd, see tests/live."""

import gc
from contextlib import nullcontext

import pytest

from shunter.daemon.embedded.queue import open_queue
from shunter.daemon.job import HELD, REMOVED
from tests.conftest import run_shunter
from tests.daemon.queue_contract import QueueContract
from tests.daemon.world import World, make_router


class MemoryUser:
    def __init__(self):
        self.world = World()
        self.router = self.world.router

    def open(self):
        self.world.restart()
        return nullcontext(self.world.queue)

    def submit(self, count):
        return [self.world.submit() for _ in range(count)]

    def hold(self, job):
        self.world.queue.set(job, JobStatus=HELD)

    def remove(self, job):
        self.world.queue.set(job, JobStatus=REMOVED)


class TestMemoryQueue(QueueContract):
    @pytest.fixture
    def user(self):
        return MemoryUser()


class EmbeddedUser:
    def __init__(self, folder):
        self.folder, self.state, self.router = folder, folder / "state", make_router()
        self.clusters = 0

    def open(self):
        return open_queue(str(self.state), self.router, '{"paths": []}')

    def run(self, *words):
        assert run_shunter(*words, "--state", self.state).status == 0

    def submit(self, count):
        (self.folder / "job.sub").write_text(f"executable = {self.folder}/job.sh\nqueue {count}\n")
        self.run("submit", self.folder / "job.sub")
        self.clusters += 1
        return [f"{self.clusters}.{proc}" for proc in range(count)]

    def hold(self, job):
        self.run("hold", job)

    def remove(self, job):
        self.run("rm", job)


# A job's starter is meant to outlive the queue, which is otherwise in a process that ends.
@pytest.mark.filterwarnings("ignore:subprocess .* is still running:ResourceWarning")
class TestEmbeddedQueue(QueueContract):
    @pytest.fixture
    def user(self, tmp_path):
        (program := tmp_path / "job.sh").write_text('#!/bin/sh\nwhile [ -e "$0" ]; do sleep 0.1; done\n')
        program.chmod(0o755)
        yield EmbeddedUser(tmp_path)
        program.unlink()
        gc.collect()
