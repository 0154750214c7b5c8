"""The parts of the schedd queue that need no schedd."""

import contextlib
import os
import pwd
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.classad.ad import Ad, line_text
from shunter.classad.syntax.nodes import ListNode, Literal
from shunter.classad.syntax.parser import parse
from shunter.daemon.accounts import current_account
from shunter.daemon.queue import Event
from shunter.daemon.schedd import records
from shunter.daemon.schedd.lock import take_lock
from shunter.daemon.schedd.queuelog import QueueLog
from shunter.daemon.schedd.site import Site
from shunter.daemon.schedd.tokens import Recipe
from shunter.daemon.schedd.view import View, may_act_as
from shunter.daemon.shadow import Shadow
from shunter.daemon.workers.child import Child, ChildError
from shunter.diagnostics import ShunterError
from tests.daemon.world import NAME, ad, config_of, make_router


@given(st.lists(st.text('a"\\\n\r\0 ,+', max_size=6), min_size=1, max_size=3))
def test_text_stays_text_in_a_queue_record_or_is_refused(strings):
    job = Ad()
    job.set_node("Words", ListNode(tuple(map(Literal, strings))))
    try:
        text = records.long_form(job.lines.values())
    except ShunterError:
        assert set("".join(strings)) & set("\\\r\0")
    else:
        assert not set(text) & set("\n\r\0")
        read = parse(line_text(text), old=True)
        assert [item.value for item in read.items] == [string.replace("\n", "\\n") for string in strings]


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("alice@users.org", "alice@users.org"),
        ("root@users.org", "alice@here"),
        ("alice@x@y", "alice@here"),
        ("alice", "alice@here"),
    ],
)
def test_user_supplies_only_a_domain(user, expected):
    assert records.queue_user(ad(Owner="alice", User=user, OsUser="root"), "here") == expected


@pytest.mark.parametrize("name", [None, "", "root", "root@x", "a b", pwd.getpwuid(0).pw_name])
def test_owners_that_the_router_never_acts_as(name):
    assert not may_act_as(name)


def test_a_job_without_a_log_needs_no_worker():
    assert records.log_request(ad(Owner="alice", JobNotification=0), (Event.TERMINATED,)) is None
    job = ad(UserLog="log", ExitBySignal=True, ExitSignal=9, RemoteUserCpu=90061.5)
    (event,) = map(ad, records.log_request(job, (Event.TERMINATED,))["events"])
    assert event.text("TerminatedBySignal") == "9"
    assert event.text("RunRemoteUsage") == '"Usr 1 01:01:01, Sys 0 00:00:00"'


def test_the_global_log_is_not_given_a_users_files():
    job, _ = records.global_entry(ad(Owner="alice", USERLOG="a", DAGManNodesLog="b"), (Event.EXECUTE,))
    assert job == 'Owner = "alice"'


def test_a_job_past_the_parsers_limits_is_not_routed_in_part(tmp_path):
    (tmp_path / "log").write_text(f"101 1.0 Job M\n103 1.0 Deep {'(' * 999}1{')' * 999}\n")
    with (
        contextlib.closing(QueueLog(str(tmp_path / "log"))) as log,
        pytest.raises(ShunterError, match="`Deep`"),
    ):
        log.catch_up()
        records.require_readable(log.ad("1.0"))


def test_the_second_schedd_is_found_by_its_spool():
    site = Site.read(config_of("SPOOL = /a\nJOB_ROUTER_SCHEDD2_SPOOL = /b\nJOB_ROUTER_SCHEDD2_NAME = b"))
    assert site.source[:2] == ("/a/job_queue.log", "/a/.schedd_address")
    assert site.target[:3] == ("/b/job_queue.log", "/b/.schedd_address", "b")


def test_a_second_schedd_that_cannot_be_followed_is_refused():
    with pytest.raises(ShunterError, match=r"site\.conf:1: `JOB_ROUTER_SCHEDD2_NAME`"):
        Site.read(config_of("JOB_ROUTER_SCHEDD2_NAME = b"))


def test_a_token_recipe():
    text = 'JOB_ROUTER_CREATE_IDTOKEN_T @=e\nsub="a@b"\nlifetime = 6*6\nscope = "READ, WRITE"\ndir = "/t"\n@e'
    recipe = Recipe.read(config_of(f"CONDOR_IDS = 1.1\n{text}"), "T")
    assert " ".join(recipe.command[1:]) == "-identity a@b -lifetime 36 -authz READ -authz WRITE"
    assert recipe.path == "/t/T"


def test_the_lock_keeps_out_a_second_process(tmp_path):
    descriptor = take_lock(str(tmp_path / "lock"), current_account())
    code = f"import fcntl; fcntl.lockf(open({str(tmp_path / 'lock')!r}, 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 1
    os.close(descriptor)
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("code", "problem"), [("os._exit(7)", "ended"), ("time.sleep(60)", "no answer")])
def test_a_child_that_dies_or_hangs_is_an_error(tmp_path, code, problem):
    (tmp_path / "echo.py").write_text(
        "import os, time\nfrom shunter.daemon.workers.child import answer\n"
        f"answer(lambda request: request or {code})\n"
    )
    child = Child(
        "echo", environment=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    )
    request = {"text": "\udcff\n" * 200_000}
    assert child.ask(request, 60) == request
    with pytest.raises(ChildError, match=problem):
        child.ask({}, 60 if problem == "ended" else 0.1)
    child.stop()


@pytest.fixture
def shadowed(tmp_path):
    """Add jobs to a queue log, and get what the shadow says of them."""
    path, reports, now = tmp_path / "job_queue.log", [], [0]
    path.touch()
    router = make_router(f"SPOOL = {tmp_path}", Cpu="REQUIREMENTS Wanted\nSET Memory 2")
    with contextlib.closing(View(Site.read(router.config), NAME, read_only=True)) as view:
        shadow = Shadow(router, view, lambda job, text: reports.append(text), lambda: now[0])
        shadow.turn()

        def add(*jobs, seconds=0):
            with path.open("a") as file:
                for cluster, job in jobs:
                    file.write(f"101 0{cluster}.-1 Job M\n101 {cluster}.0 Job M\n")
                    file.writelines(f"103 0{cluster}.-1 {name} {job.text(name)}\n" for name in job)
            now[0] += seconds
            shadow.turn()
            return reports

        yield router, add


SOURCE = {"ClusterId": 1, "ProcId": 0, "Owner": "alice", "JobStatus": 1, "JobUniverse": 5, "Wanted": True}


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ({}, []),
        ({"NumHolds": 1}, []),
        ({"Memory": 3}, ["Memory is 3 in HTCondor's copy, but would be 2"]),
        ({"Extra": 1}, ["Extra is 1 in HTCondor's copy, but would be absent"]),
        ({"RouteName": "Old"}, ["HTCondor routed it by Old, but it would go by Cpu"]),
    ],
)
def test_the_shadow_compares_a_copy(shadowed, theirs, expected):
    router, add = shadowed
    copy = Ad(router.route(ad(**SOURCE)).ad.lines | ad(**theirs).lines)
    assert add((1, ad(**SOURCE, Managed="External", ManagedManager=NAME)), (2, copy)) == expected


def test_the_shadow_reports_a_job_left_waiting(shadowed):
    _, add = shadowed
    add((1, ad(**SOURCE)), (2, ad(**SOURCE | {"Wanted": False})))
    assert add(seconds=30) == []
    assert add(seconds=10) == ["HTCondor leaves it waiting, but it would be routed by Cpu"]
