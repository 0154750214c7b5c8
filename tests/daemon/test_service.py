import os
import re
import signal
import time

import pytest

from shunter.daemon.health import ConfigState
from shunter.daemon.service import Service
from tests.daemon.world import World, make_router


@pytest.fixture(autouse=True)
def without_pauses(own_process, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)


@pytest.mark.parametrize(("body", "route"), [("", "New"), ("SET A 1 +", "Cpu")])
def test_sighup_reloads_unless_the_configuration_is_broken(caplog, body, route):
    world, service = World(), Service(lambda: make_router(New=body).refuse_if_broken())
    os.kill(os.getpid(), signal.SIGHUP)
    job = world.submit()
    service.run(world.daemon, until=lambda: True)
    assert world.route_of(job) == route
    assert (
        ("site.conf:3: " in caplog.text) == (service.health.config_state is ConfigState.STALE) == bool(body)
    )


def test_it_reloads_when_the_schedd_does(tmp_path):
    world, service = World(), Service(lambda: make_router(New=""))
    (address_file := tmp_path / "address").touch()
    service.follow_reconfigs(str(address_file))
    before = world.submit()
    service.run(world.daemon, until=lambda: True)
    os.utime(address_file, (5, 5))
    after = world.submit()
    service.run(world.daemon, until=lambda: True)
    assert (world.route_of(before), world.route_of(after)) == ("Cpu", "New")


def test_it_outlasts_an_outage_and_stops_on_sigterm(caplog):
    world, service = World(), Service(make_router)
    job, world.queue.fuse = world.submit(), 0
    service.run(world.daemon, until=lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert world.link(job)
    assert "outage" in caplog.text


@pytest.mark.parametrize(
    ("settings", "is_detailed", "unused"),
    [
        ("", False, None),
        ("JOB_ROUTER_DEBUG = D_FULLDEBUG", True, None),
        ("ALL_DEBUG = D_CAT d_always:2", True, "ALL_DEBUG"),
        ("ALL_DEBUG = D_FULLDEBUG\nJOB_ROUTER_DEBUG = -D_FULLDEBUG", False, None),
        ("LOGS_USE_TIMESTAMP = true", False, "LOGS_USE_TIMESTAMP"),
    ],
)
def test_a_reload_sets_the_logs_detail(caplog, settings, is_detailed, unused):
    world, service = World(), Service(lambda: make_router(settings, Cpu='SET Key "secret"'))
    os.kill(os.getpid(), signal.SIGHUP)
    world.submit()
    service.run(world.daemon, until=lambda: True)
    assert bool(re.search(r"its copy differs in .*\bkey\b", caplog.text)) == is_detailed
    assert "secret" not in caplog.text
    assert re.findall(r"`(\w+)` has .*no effect on Shunter's log", caplog.text) == (
        [unused] if unused else []
    )
