"""The file work that goes with a change, with workers that the test answers for."""

import collections
import contextlib
import time

from shunter.daemon.accounts import current_account
from shunter.daemon.queue import Change, ChangeKind, Event
from shunter.daemon.schedd.files import Files, PendingError
from shunter.daemon.schedd.site import Location
from tests.daemon.world import ad


class Worker:
    """Stands for a Child. It keeps the requests, and gives `reply` to each unless that is None."""

    def __init__(self, reply, asked):
        self.replies = collections.deque([{}])
        self.reply, self.asked = reply, asked

    def send(self, request):
        self.asked.append(request)
        self.replies += [self.reply] if self.reply is not None else []

    def exchange(self): ...

    def has_ended(self): ...

    def stop(self): ...


def finish(files, job, copy):
    """Whether the files of a finished job are dealt with, after a few turns."""
    source = ad(Owner="alice", UserLog="log")
    change = Change(ChangeKind.FINISH, job, "", source, {}, events=(Event.TERMINATED,))
    for _ in range(9):
        with contextlib.suppress(PendingError):
            files.before(change, source, copy)
            return True
        list(files.advance())
    return False


def files_with(start_worker):
    return Files(start_worker, lambda job: "alice", Location("", "", "", ""), current_account())


def test_a_jobs_end_is_logged_by_a_second_worker_if_the_first_is_killed():
    asked = []
    files = files_with(lambda user: Worker({"error": "killed", "fatal": True}, asked))
    assert finish(files, "7.0", ad(JobFinishedHookDone=int(time.time()) + 60))
    assert [request.get("ended") for request in asked] == [None, "7.0"]


def test_a_long_transfer_does_not_hold_up_user_logs():
    files = files_with(lambda user, *schedd: Worker(None if schedd else {}, []))
    assert not finish(files, "7.0", ad(SUBMIT_Iwd="/"))
    assert finish(files, "8.0", ad())
