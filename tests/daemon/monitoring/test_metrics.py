import logging
import re

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from shunter.classad.ad import Ad
from shunter.daemon.health import Health
from shunter.daemon.job import HELD, RUNNING
from shunter.daemon.monitoring.metrics import SnapshotCollector
from shunter.daemon.monitoring.monitor import TABLE_PERIOD, Monitor
from shunter.daemon.monitoring.statistics import MOST_SHARES
from shunter.daemon.reasons import LIMIT_KINDS
from tests.conftest import EXAMPLES
from tests.daemon.world import START, World

HEALTH = Health(START, START)


def monitor_of(world):
    return Monitor(world.daemon.statistics, HEALTH, lambda: world.now)


def scrape(monitor):
    """Each sample by its name and label values, read back from the text that Prometheus would get."""
    registry = CollectorRegistry()
    registry.register(SnapshotCollector(monitor))
    families = text_string_to_metric_families(generate_latest(registry).decode())
    return {
        (s.name.removeprefix("shunter_"), *s.labels.values()): s.value for f in families for s in f.samples
    }


@pytest.fixture
def world():
    world = World(Cpu="REQUIREMENTS VO isnt undefined\nMaxJobs = 3\nShareBy = VO")
    copies = [world.routed(VO=vo)[1] for vo in ("cms", "cms", "lhcb", "cms", "cms")]
    world.routed()
    world.routed(JobStatus=HELD)
    world.routed(JobStatus=HELD, HoldReasonCode=16)
    world.settle(30)
    world.complete(copies[0])
    world.set(copies[1], JobStatus=RUNNING)
    world.set(copies[2], JobStatus=HELD)
    return world


def test_the_metrics_count_the_jobs(world):
    expected = {
        ("route_jobs", "Cpu", "idle"): 2,
        ("route_jobs", "Cpu", "running"): 1,
        ("route_held_jobs", "Cpu"): 1,
        ("route_waiting_jobs", "Cpu"): 1,
        ("route_full", "Cpu"): 1,
        ("share_jobs", "Cpu", "cms", "waiting"): 1,
        ("share_jobs", "Cpu", "lhcb", "idle"): 1,
        ("held_jobs",): 2,
        ("waiting_jobs",): 2,
        ("waiting_jobs_by_kind", "route_full"): 1,
        ("waiting_jobs_by_kind", "no_route"): 1,
        ("waiting_jobs_by_kind", "throttled"): 0,
        ("oldest_wait_seconds",): 30,
        ("changes_total", "route"): 4,
        ("time_to_route_seconds_bucket", "10.0"): 3,
        ("time_to_route_seconds_bucket", "60.0"): 4,
        ("time_to_route_seconds_sum",): 30,
    }
    samples = scrape(monitor_of(world))
    assert {key: samples[key] for key in expected} == expected


def test_the_collector_ad_and_the_table_say_the_same(world):
    snapshot = monitor_of(world).snapshot
    counts = {"RoutedJobs": 3, "HeldJobs": 2, "WaitingJobs": 2, "WaitingSince": START, "FullRoutes": "Cpu"}
    counts["ThrottledRoutes"] = ""
    assert snapshot.counts_ad() == Ad.of({f"Shunter{name}": value for name, value in counts.items()})
    assert list(snapshot.table()) == [
        "route     idle running waiting    held",
        "Cpu          2       1       1       1    full",
        "  cms        1       1       1",
        "  lhcb       1       0       0",
        "waiting: 1 no_route, 1 route_full; the oldest for 30 s",
    ]


def test_a_scrape_reads_only_the_snapshot(world):
    monitor = monitor_of(world)
    before = scrape(monitor)
    world.routed(VO="atlas")
    assert scrape(monitor) == before
    monitor.update(HEALTH._replace(outage="down"))
    assert (scrape(monitor)["waiting_jobs",], scrape(monitor)["queue_up",]) == (3, 0)


def test_the_table_is_logged_periodically_unless_nothing_has_changed(world, caplog):
    caplog.set_level(logging.INFO, "shunter")
    monitor, tables = monitor_of(world), []
    for seconds, new_jobs in (100, 1), (TABLE_PERIOD, 0), (TABLE_PERIOD, 0), (TABLE_PERIOD, 1):
        for _ in range(new_jobs):
            world.submit()
        world.settle(seconds)
        monitor.update(HEALTH)
        tables.append(caplog.text.count("idle running waiting"))
    assert tables == [0, 1, 1, 2]


def test_jobs_can_neither_multiply_nor_break_the_labels():
    world = World(Cpu="MaxJobs = 0\nShareBy = VO")
    hostile = ['a"} 1\n\x1b[2J\\', "\udcff", "x" * 500, "x" * 100]
    for name in hostile * 2 + list(map(str, range(100))):
        world.submit(VO=name)
    world.settle()
    shares = {
        k[2]: v for k, v in scrape(monitor_of(world)).items() if k[0] == "share_jobs" and k[3] == "waiting"
    }
    assert len(shares) <= MOST_SHARES + 1 and sum(shares.values()) == 108
    assert all(name.isprintable() and len(name) <= 64 for name in shares)


def test_the_alert_rules_and_the_manual_name_the_metrics_that_exist(world):
    served = {re.sub("_(bucket|sum|count)$", "", name) for name, *_ in scrape(monitor_of(world))}
    rules = (EXAMPLES / "monitoring/alerts.yml").read_text()
    assert set(re.findall(r"shunter_(\w+)", rules)) <= served
    assert set(re.search('kind!~"(.*?)"', rules)[1].split("|")) == LIMIT_KINDS
    assert set(re.findall(r"`shunter_(\w+)", (EXAMPLES.parent / "docs/monitoring.md").read_text())) == served
