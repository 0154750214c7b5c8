"""Gather changes to stored jobs, with their user-log events, and write them together."""

import time

from shunter.classad.ad import assignments
from shunter.daemon.embedded import userlog
from shunter.daemon.embedded.record import StoredJob
from shunter.daemon.embedded.store import Store
from shunter.daemon.job import HELD, JobId, status


class Transaction:
    """Collects changes to jobs, and their user-log events, to be saved together.

    Use it in `Store.writing`.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.now = int(time.time())
        self.jobs: dict[JobId, StoredJob] = {}
        self.outbox = userlog.Outbox()

    def replace(self, old: StoredJob, new: StoredJob) -> None:
        """Record a job's new state for `save`, with the user-log events for the change from `old`.

        If the job has just been held, its NumHolds goes up by one.
        """
        if status(new.ad) == HELD != status(old.ad):
            holds = (new.ad.integer("NumHolds") or 0) + 1
            new = new._replace(ad=new.ad.edited(assignments({"NumHolds": holds})))
        self.jobs[new.id] = new
        if "UserLog" in new.ad:
            for event in userlog.transition(old, new):
                self.outbox.add(new.id, new.ad, event)

    def save(self) -> int:
        """Write everything to the store, and return the queue's new revision."""
        self.outbox.save(self._store)
        return self._store.put(list(map(self._store.row, self.jobs.values())))
