import logging
import os
import re
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry

from shunter.daemon import service as service_module
from shunter.daemon.accounts import current_account
from shunter.daemon.log import log_to_file, one_line
from shunter.daemon.monitoring.metrics import Readings
from shunter.daemon.service import Service
from shunter.diagnostics import ShunterError
from tests.daemon.world import World, config_of, make_router

SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGQUIT, signal.SIGINT)


@pytest.fixture(autouse=True)
def restore_process_state(monkeypatch):
    logger, handlers = logging.getLogger("shunter"), {number: signal.getsignal(number) for number in SIGNALS}
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(service_module.time, "sleep", lambda seconds: None)
    yield
    for handler in logger.handlers:
        handler.close()
    for number, handler in handlers.items():
        signal.signal(number, handler)


@given(st.text(st.characters(exclude_categories=())))
def test_no_text_breaks_a_log_line(text):
    assert one_line(text).isprintable()


def test_the_log_rotates_under_htcondors_names(tmp_path):
    log_to_file(config_of(f"LOG = {tmp_path}\nMAX_JOB_ROUTER_LOG = 1 Kb"), current_account())
    for number in range(100):
        logging.getLogger("shunter.daemon").info("job %d: %s", number, "a\nb")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["JobRouterLog", "JobRouterLog.old"]
    assert (tmp_path / "JobRouterLog").read_text().endswith(" job 99: a\\nb\n")
    assert 1024 <= (tmp_path / "JobRouterLog.old").stat().st_size < 1100


def test_rotation_by_time_is_refused_by_name(tmp_path):
    with pytest.raises(ShunterError, match="MAX_JOB_ROUTER_LOG"):
        log_to_file(config_of(f"LOG = {tmp_path}\nMAX_JOB_ROUTER_LOG = 1 Day"), current_account())


@pytest.mark.parametrize(("body", "route"), [("", "New"), ("SET A 1 +", "Cpu")])
def test_sighup_reloads_unless_the_configuration_is_broken(caplog, body, route):
    world, service = World(), Service(lambda: make_router(New=body).refuse_if_broken())
    os.kill(os.getpid(), signal.SIGHUP)
    job = world.submit()
    service.run(world.daemon, until=lambda: True)
    assert world.route_of(job) == route
    assert ("site.conf:3: " in caplog.text) == (not service.config_is_current) == bool(body)


def test_it_outlasts_an_outage_and_stops_on_sigterm(caplog):
    world, service = World(), Service(make_router)
    job, world.queue.fuse = world.submit(), 0
    service.run(world.daemon, until=lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert world.link(job)
    assert "outage" in caplog.text


def test_metrics():
    world, registry = World(Cpu="MaxIdleJobs = 2"), CollectorRegistry()
    for _ in range(3):
        world.routed()
    registry.register(Readings(world.daemon, Service(make_router)))
    assert registry.get_sample_value("shunter_route_jobs", {"route": "Cpu", "state": "idle"}) == 2
    assert registry.get_sample_value("shunter_route_full", {"route": "Cpu"}) == 1
    assert registry.get_sample_value("shunter_changes_total", {"step": "route"}) == 2
    assert registry.get_sample_value("shunter_waiting_jobs") == 1


@pytest.mark.parametrize(
    ("settings", "is_detailed", "unused"),
    [
        ("", False, None),
        ("JOB_ROUTER_DEBUG = D_FULLDEBUG", True, None),
        ("ALL_DEBUG = D_CAT d_always:2", True, "D_CAT in ALL_DEBUG"),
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
    assert re.findall("no effect on this router's log: (.*)", caplog.text) == ([unused] if unused else [])


def test_attributes_to_copy_are_refused_as_part_of_job_hooks():
    World("CONDORC_ATTRS_TO_COPY = A")
    with pytest.raises(ShunterError, match="SITE_ATTRS_TO_COPY"):
        World("SITE_ATTRS_TO_COPY = A")
