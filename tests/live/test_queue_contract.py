"""The queue contract, on one schedd and on two."""

from contextlib import closing

import pytest

from shunter.daemon.schedd.queue import ScheddQueue
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.startup.configuration import installed_configuration
from tests.daemon.queue_contract import QueueContract
from tests.live.sites import PARKED, burst

pytestmark = pytest.mark.shunter_only


class ScheddUser:
    def __init__(self, ce):
        self.ce, self.configuration = ce, installed_configuration()
        self.router = self.configuration.router

    def open(self):
        return closing(ScheddQueue(self.router, Snapshot(self.configuration.recording.htcondor)))

    def submit(self, count):
        return burst(self.ce, count)

    def hold(self, job):
        self.ce.run("condor_hold", job, user="alice")

    def remove(self, job):
        self.ce.run("condor_rm", job, user="alice")


class TestScheddQueue(QueueContract):
    @pytest.fixture(params=["one-schedd", "two-schedds"])
    def user(self, request, start_ce, monkeypatch):
        batch = request.getfixturevalue("batch") if request.param == "two-schedds" else None
        ce = start_ce(PARKED, batch, router=None)
        monkeypatch.setenv("CONDOR_CONFIG", str(ce.config))
        return ScheddUser(ce)
