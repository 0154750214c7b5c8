"""What the daemon relies on in every implementation of `Queue`.

A subclass supplies the fixture `user`, which stands for the queue's users. It has `router`, `open()` (a
context manager that gives the queue), `submit(count)`, `hold(job)` and `remove(job)`.
"""

import time
from contextlib import ExitStack

import pytest

from shunter.classad.ad import assignments
from shunter.daemon import lifecycle
from shunter.daemon.admission.dispatch import Dispatcher
from shunter.daemon.admission.limits import Limits
from shunter.daemon.job import HELD, REMOVED, is_claimed, status
from shunter.daemon.queue import ApplyStatus, Change, ChangeKind
from shunter.daemon.settings import Settings
from tests.daemon.embedded.site import wait_for


class Driver:
    """Plays the daemon, one step at a time."""

    def __init__(self, user, stack):
        self.user, self._stack = user, stack
        self.settings = Settings.read(user.router.config, user.router.name)
        self._dispatcher = Dispatcher(user.router, self.settings, Limits(0))
        self.reopen()

    def reopen(self):
        self._stack.close()
        self.queue = self._stack.enter_context(self.user.open())

    def await_listing(self, *jobs, condition=lambda: True):
        """Wait until the queue has listed these jobs as changed, and the condition holds."""
        unlisted = set(jobs)

        def is_done():
            unlisted.difference_update(self.queue.changes())
            return not unlisted and condition()

        wait_for(is_done, f"{jobs} to be listed", pause=0.02)

    def submit(self, count=1):
        self.await_listing(*(jobs := self.user.submit(count)))
        return jobs

    def routing(self, job):
        return self._dispatcher.dispatch(job, self.queue.source(job), int(time.time()))

    def next_change(self, job):
        copies = self.queue.copies(job)
        pair = lifecycle.pair_up(job, self.queue.source(job), copies, self.settings.name)
        return lifecycle.decide(job, pair, copies, self.settings, int(time.time()))

    def apply(self, *changes):
        return [result.status for result in self.queue.apply(iter(changes))]

    def carry_out(self, plan, job):
        """Apply a change, planning it again whenever it has been deferred."""
        while (answer := self.apply(plan(job))) == [ApplyStatus.DEFERRED]:
            self.await_listing(job)
        assert answer == [ApplyStatus.DONE]
        self.await_listing(job)

    def routed(self):
        (job,) = self.submit()
        self.carry_out(self.routing, job)
        return job

    def live_copies(self, job):
        return [copy for copy, ad in self.queue.copies(job).items() if status(ad) != REMOVED]


class QueueContract:
    @pytest.fixture
    def driver(self, user):
        with ExitStack() as stack:
            yield Driver(user, stack)

    def test_a_job_that_is_not_there_has_no_ad_and_no_copies(self, driver):
        driver.submit()
        assert (driver.queue.source("99.0"), dict(driver.queue.copies("99.0"))) == (None, {})

    def test_each_routed_job_of_a_batch_is_claimed_and_linked_to_its_one_copy(self, driver):
        jobs, queue = driver.submit(3), driver.queue
        assert driver.apply(*map(driver.routing, jobs)) == [ApplyStatus.DONE] * 3
        driver.await_listing(*jobs)
        for job in jobs:
            ((copy_id, copy),) = queue.copies(job).items()
            assert is_claimed(queue.source(job), driver.settings.name)
            assert queue.source(job).string("RoutedToJobId") == copy_id
            assert copy.string("RoutedFromJobId") == job

    def test_edits_set_and_delete_attributes(self, driver):
        (job,) = driver.submit()
        for edits in assignments({"Note": 'a "b"', "Count": 1}), {"count": None}:
            assert driver.apply(Change(ChangeKind.EDIT, job, "", driver.queue.source(job), edits)) == [
                ApplyStatus.DONE
            ]
            driver.await_listing(job)
        source = driver.queue.source(job)
        assert (source.string("Note"), source.text("Count")) == ('a "b"', None)

    def test_a_copy_can_be_edited(self, driver):
        job = driver.routed()
        (copy,), edits = driver.queue.copies(job), assignments({"Note": 7})
        driver.carry_out(lambda job: Change(ChangeKind.HOOK, job, "", None, {}, copy, copy_edits=edits), job)
        assert (driver.queue.copies(job)[copy].integer("Note"), driver.queue.source(job).integer("Note")) == (
            7,
            None,
        )

    def test_a_stale_change_is_not_made_and_holds_up_no_other(self, driver):
        jobs = driver.submit(3)
        changes = list(map(driver.routing, jobs))
        driver.user.hold(jobs[1])
        assert driver.apply(*changes) == [ApplyStatus.DONE, ApplyStatus.STALE, ApplyStatus.DONE]
        driver.await_listing(*jobs)
        assert [len(driver.queue.copies(job)) for job in jobs] == [1, 0, 1]
        assert not is_claimed(driver.queue.source(jobs[1]), driver.settings.name)

    def test_repeating_a_routing_makes_no_second_copy(self, driver):
        (job,) = driver.submit()
        change = driver.routing(job)
        assert driver.apply(change) + driver.apply(change) == [ApplyStatus.DONE, ApplyStatus.STALE]
        driver.await_listing(job)
        assert len(driver.queue.copies(job)) == 1

    def test_a_held_job_is_listed_and_can_be_taken_off_its_route(self, driver):
        job = driver.routed()
        driver.user.hold(job)
        driver.await_listing(job, condition=lambda: status(driver.queue.source(job)) == HELD)
        driver.carry_out(driver.next_change, job)
        source = driver.queue.source(job)
        assert (status(source), source.string("Managed"), driver.live_copies(job)) == (HELD, "Schedd", [])

    def test_a_removed_job_leaves_the_queue_with_its_copy(self, driver):
        job = driver.routed()
        driver.user.remove(job)
        driver.await_listing(job, condition=lambda: status(driver.queue.source(job)) == REMOVED)
        driver.carry_out(driver.next_change, job)
        driver.await_listing(condition=lambda: driver.queue.source(job) is None)
        assert driver.live_copies(job) == []

    def test_a_queue_that_is_opened_again_lists_every_job_at_once_as_it_was(self, driver):
        routed, (idle,) = driver.routed(), driver.submit()
        copies = driver.live_copies(routed)
        driver.reopen()
        assert {routed, idle} <= set(driver.queue.changes())
        assert (driver.live_copies(routed), driver.live_copies(idle)) == (copies, [])
        assert driver.queue.destination_outage is None
