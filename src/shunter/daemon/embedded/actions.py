"""The `hold`, `release` and `rm` commands' changes to the store. A daemon that sees one stops the run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.daemon.embedded import states, userlog
from shunter.daemon.embedded.record import DAMAGED, StoredJob
from shunter.daemon.embedded.store import Selector, Store
from shunter.daemon.embedded.transaction import Transaction
from shunter.daemon.job import HELD, IDLE, RUNNING
from shunter.daemon.queue import UnavailableError


class Action(NamedTuple):
    """One of the commands `hold`, `release` and `rm`. It applies only to jobs with one of the `statuses`.

    `participle` is the word for its report, such as "held". `change(job, reason, now)` returns the changed
    job.
    """

    command: str
    participle: str
    statuses: tuple[int, ...]
    change: Callable[[StoredJob, str, int], StoredJob]

    @property
    def default_reason(self) -> str:
        """The reason that is stored in a job's ad if the user gives none."""
        return f"via shunter {self.command}"


HOLD = Action("hold", "held", (IDLE, RUNNING), states.held)
RELEASE = Action("release", "released", (HELD,), states.released)
REMOVE = Action("rm", "removed", (IDLE, RUNNING, HELD, DAMAGED), states.removed)


def act(
    store: Store, action: Action, selectors: Sequence[Selector], wanted: Callable[[Ad], bool], reason: str
) -> tuple[list[StoredJob], list[StoredJob]]:
    """Apply an action, such as hold, to the selected jobs whose ads `wanted` accepts, in one transaction.

    Returns the jobs that changed, and those that were skipped because of their status.
    """
    passed = []
    with store.writing():
        if not selectors or any(cluster == 0 for cluster, _ in selectors):
            store.repair_ids()
        transaction = Transaction(store)
        for job in store.jobs(selectors, finished=bool(selectors)):
            if not wanted(job.ad):
                continue
            if job.status in action.statuses:
                transaction.replace(job, action.change(job, reason, transaction.now))
            else:
                passed.append(job)
        transaction.save()
    with suppress(UnavailableError):
        userlog.deliver(store)
    return list(transaction.jobs.values()), passed
