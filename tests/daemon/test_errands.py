"""The workers for users' files, and what they share with the other child processes."""

import os
import signal
import sys
import time
from types import SimpleNamespace

import pytest

from shunter.daemon.accounts import current_account
from shunter.daemon.queue import Change, ChangeKind, Event
from shunter.daemon.schedd import tokens as tokens_module
from shunter.daemon.schedd.files import Files, NotYet
from shunter.daemon.schedd.logtail import has_ended
from shunter.daemon.schedd.site import Location
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.schedd.tokens import Recipe, Tokens
from shunter.daemon.workers import pool as errands_module
from shunter.daemon.workers.pool import Errands
from shunter.diagnostics import ShunterError
from tests.daemon.world import ad, config_of

WORKER = """
import os, time
from shunter.daemon.workers.child import answer

def handle(request):
    time.sleep(request.get("seconds", 0))
    if request.get("die"):
        os._exit(1)
    return {"pid": os.getpid(), "config": open(os.environ["CONDOR_CONFIG"]).read()}

answer(handle, greet=True)
"""


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    made = Snapshot(b"A = 1\n")
    yield made
    os.close(made.descriptor)


@pytest.fixture
def errands(tmp_path, monkeypatch, snapshot):
    (tmp_path / "stand_in.py").write_text(WORKER)
    monkeypatch.setattr(errands_module, "_WORKER", "stand_in")
    monkeypatch.setattr(errands_module, "_MOST_WORKERS", 1)
    made = Errands(snapshot, current_account())
    yield made
    made.finish(0)


def reply_to(errands, user):
    replies, deadline = [], time.monotonic() + 60
    errands.add(user, {}, replies.append)
    while not replies:
        assert time.monotonic() < deadline
        errands.advance()
        time.sleep(0.005)
    return replies[0]


def test_a_worker_killed_while_idle_costs_no_errand(errands):
    pid = reply_to(errands, "alice")["pid"]
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert "error" not in reply_to(errands, "alice")


def test_long_transfers_leave_workers_for_user_logs(errands):
    errands.add("alice", {"schedd": ["file"], "seconds": 600}, print)
    assert "pid" in reply_to(errands, "bob")


def test_an_owner_whose_errands_end_the_worker_does_not_keep_its_place(errands):
    failed = []
    for _ in range(5):
        errands.add("alice", {"die": True}, failed.append)
    reply_to(errands, "bob")
    assert len(failed) == 1


def test_a_jobs_end_is_logged_by_a_second_worker_if_the_first_is_killed():
    asked = []
    errands = SimpleNamespace(add=lambda user, request, then: asked.append((request, then)))
    files = Files(errands, Location("", "", "", ""), current_account())
    source, copy = ad(Owner="alice", UserLog="log"), ad(JobFinishedHookDone=int(time.time()) + 60)
    change = Change(ChangeKind.FINISH, "7.0", "", source, {}, events=(Event.TERMINATED,))
    for _ in range(2):
        with pytest.raises(NotYet):
            files.before(change, source, copy)
        asked[-1][1]({"error": "killed", "cut_off": True})
    files.before(change, source, copy)
    assert [request.get("ended") for request, _ in asked] == [None, "7.0"]


def test_workers_read_the_snapshot_and_cannot_change_it(errands, snapshot):
    assert reply_to(errands, "alice")["config"] == "A = 1\n"
    snapshot.replace(b"A = 2\n")
    assert reply_to(errands, "bob")["config"] == "A = 2\n"
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.pwrite(snapshot.descriptor, b"B", 0)


def test_a_fifo_in_place_of_a_token_is_an_error_and_no_hang(tmp_path, snapshot):
    os.mkfifo(tmp_path / "token", 0o600)
    with pytest.raises(OSError, match="No such device"):
        Recipe(["echo"], str(tmp_path / "token"), current_account()).make(snapshot)


def test_a_token_for_a_missing_account_fails_alone(tmp_path, snapshot, monkeypatch, caplog):
    caplog.set_level("INFO", "shunter")
    (tmp_path / "condor_token_create").symlink_to("/bin/echo")
    config = config_of(
        f"BIN = {tmp_path}\nSEC_TOKEN_DIRECTORY = {tmp_path}\nCONDOR_IDS = 0.0\n"
        'JOB_ROUTER_CREATE_IDTOKEN_NAMES = bad good\nJOB_ROUTER_CREATE_IDTOKEN_good = sub = "a"\n'
        'JOB_ROUTER_CREATE_IDTOKEN_bad = owner = "no-such-account"'
    )
    tokens = Tokens(config, snapshot)
    for now in 0, 30, 60:
        monkeypatch.setattr(tokens_module, "time", SimpleNamespace(monotonic=lambda now=now: now))
        tokens.maintain()
    assert (caplog.text.count("there is no account"), caplog.text.count("wrote the IDTOKEN")) == (2, 1)
    assert tokens.paths(["good"]) == [str(tmp_path / "good")]
    with pytest.raises(ShunterError, match="no IDTOKEN bad"):
        tokens.paths(["bad"])


FORMATS = {
    "text": "{0:03} ({1:03}.{2:03}.000) 2026-01-01 10:00:00 Something.\n\t005 (007.000.000)\n...\n",
    "xml": '<c>\n <a n="Cluster"><i>{1}</i></a>\n <a n="Proc"><i>{2}</i></a>\n'
    ' <a n="EventTypeNumber"><i>{0}</i></a>\n</c>\n',
    "json": '{{\n "Cluster": {1},\n "EventTypeNumber": {0},\n "Proc": {2}\n}}\n',
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], False),
        ([(0, 7, 0), (1, 7, 0)], False),
        ([(1, 7, 0), (5, 7, 0), (1, 8, 0)], True),
        ([(9, 7, 0), (4, 7, 0)], True),
        ([(1, 7, 0), (5, 7, 1), (5, 77, 0)], False),
        ([(5, 7, 0), (0, 7, 0)], False),
    ],
)
def test_whether_a_log_has_a_jobs_end(tmp_path, form, events, expected):
    unfinished = FORMATS[form].format(5, 7, 0)[:-3]
    (tmp_path / "log").write_text("".join(FORMATS[form].format(*event) for event in events) + unfinished)
    assert has_ended(str(tmp_path / "log"), (7, 0)) == expected


def test_odd_files_hold_no_end(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(1 << 36)
    assert not any(has_ended(str(tmp_path / name), (7, 0)) for name in ("fifo", "huge", "absent"))
