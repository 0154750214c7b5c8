"""Changes and events as text for HTCondor's library."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.classad.ad import Ad, line_text
from shunter.classad.syntax.nodes import ListNode, Literal
from shunter.classad.syntax.parser import parse
from shunter.daemon.queue import Event
from shunter.daemon.schedd import plans, records
from shunter.daemon.schedd.queuelog import QueueLog
from shunter.diagnostics import ShunterError
from tests.daemon.world import ad


@given(st.lists(st.text('a"\\\n\r\0 ,+', max_size=6), min_size=1, max_size=3))
def test_text_stays_text_in_a_queue_record_or_is_refused(strings):
    job = Ad()
    job.set_node("Words", ListNode(tuple(map(Literal, strings))))
    try:
        text = records.long_form(job.all_lines())
    except ShunterError:
        assert set("".join(strings)) & set("\\\r\0")
    else:
        assert not set(text) & set("\n\r\0")
        read = parse(line_text(text), old=True)
        assert [item.value for item in read.items] == [string.replace("\n", "\\n") for string in strings]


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
        plans.require_readable(log.ad("1.0"))
