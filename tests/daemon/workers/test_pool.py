"""The worker pool, with real child processes."""

import contextlib
import os
import signal
import sys
import time

import pytest

from shunter.daemon.workers.child import Child
from shunter.daemon.workers.pool import WorkerPool

WORKER = """
import os, time
from shunter.daemon.workers.child import answer

def handle(request):
    time.sleep(request.get("seconds", 0))
    if request.get("die"):
        os._exit(1)
    return request | {"pid": os.getpid()}

answer(handle, greet=True)
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "echo.py").write_text(WORKER)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    return lambda user: Child("echo", environment=environment)


@pytest.fixture
def pool(start):
    with contextlib.closing(WorkerPool(start, timeout=60, size=1)) as made:
        yield made


def reply_to(pool, user, **request):
    replies, deadline = [], time.monotonic() + 60
    pool.submit(user, request, replies.append)
    while not replies:
        assert time.monotonic() < deadline
        pool.advance()
        time.sleep(0.005)
    return replies[0]


def test_a_worker_killed_while_idle_costs_no_request(pool):
    pid = reply_to(pool, "alice")["pid"]
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert "error" not in reply_to(pool, "alice")


def test_a_user_whose_requests_end_the_worker_does_not_keep_its_place(pool):
    failed = []
    for _ in range(5):
        pool.submit("alice", {"die": True}, failed.append)
    reply_to(pool, "bob")
    assert len(failed) == 1


def test_a_fatal_reply_fails_one_request_and_replaces_the_worker(pool):
    first = reply_to(pool, "alice")["pid"]
    assert reply_to(pool, "alice", fatal=True, error="no session") == {"error": "no session", "cut_off": True}
    assert reply_to(pool, "alice")["pid"] != first


def test_a_request_that_hangs_holds_up_only_its_user(start):
    with contextlib.closing(WorkerPool(start, timeout=600, size=2)) as pool:
        pool.submit("alice", {"seconds": 600}, pytest.fail)
        assert "pid" in reply_to(pool, "bob")
