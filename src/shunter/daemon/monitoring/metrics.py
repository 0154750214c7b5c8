"""Serve the daemon's latest snapshot as Prometheus metrics."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from shunter.daemon.health import ConfigState
from shunter.daemon.monitoring.monitor import DaemonSnapshot, Monitor
from shunter.daemon.monitoring.statistics import DELAY_BOUNDS, JobCounts, RouteStatistics
from shunter.diagnostics import ShunterError


class SnapshotCollector(Collector):
    """Turns the monitor's snapshot into metrics at each scrape."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        """All of Shunter's metrics, from one snapshot."""
        snapshot = self._monitor.snapshot
        yield from _health_metrics(snapshot)
        yield from _job_metrics(snapshot)
        yield from _route_metrics(snapshot.statistics.routes)


def serve_metrics(monitor: Monitor, host: str, port: str) -> None:
    """Answer scrapes on this address, in a thread."""
    registry = CollectorRegistry()
    registry.register(SnapshotCollector(monitor))
    ProcessCollector(registry=registry)
    try:
        start_http_server(int(port), host, registry)
    except (OSError, OverflowError, ValueError) as error:
        raise ShunterError(f"cannot serve metrics on {host}:{port}: {error}") from None


def _gauge(name: str, help: str, labels: str, samples: Iterable[tuple[list[str], float]]) -> Metric:
    gauge = GaugeMetricFamily(f"shunter_{name}", help, labels=labels.split())
    for values, sample in samples:
        gauge.add_metric(values, sample)
    return gauge


def _health_metrics(snapshot: DaemonSnapshot) -> Iterator[Metric]:
    state = snapshot.health.config_state
    yield GaugeMetricFamily("shunter_queue_up", "Whether the queue can be used", not snapshot.health.outage)
    yield GaugeMetricFamily(
        "shunter_config_current", "0 while the installed one is refused", state is ConfigState.CURRENT
    )
    yield _gauge(
        "config_state", "Which configuration is in force", "state", (([s], s is state) for s in ConfigState)
    )
    yield GaugeMetricFamily("shunter_snapshot_time_seconds", "When these figures were taken", snapshot.taken)


def _job_metrics(snapshot: DaemonSnapshot) -> Iterator[Metric]:
    counts = snapshot.statistics
    yield GaugeMetricFamily("shunter_waiting_jobs", "Jobs waiting for a route", sum(counts.waiting.values()))
    kinds = (([kind.value], count) for kind, count in counts.waiting.items())
    yield _gauge("waiting_jobs_by_kind", "Jobs waiting for a route, by kind of reason", "kind", kinds)
    yield GaugeMetricFamily("shunter_oldest_wait_seconds", "The longest present wait", snapshot.oldest_wait)
    yield GaugeMetricFamily("shunter_held_jobs", "Held jobs, on a route or not", counts.held)
    changes = CounterMetricFamily("shunter_changes", "Changes made to jobs", labels=["step"])
    for kind, count in counts.changes.items():
        changes.add_metric([kind], count)
    yield changes
    yield CounterMetricFamily("shunter_rejections", "Changes that the queue refused", counts.rejections)
    buckets = list(zip(map(floatToGoString, DELAY_BOUNDS), accumulate(counts.delays), strict=True))
    yield HistogramMetricFamily(
        "shunter_time_to_route_seconds", "From a job's arrival to its routing", buckets, counts.total_delay
    )


def _route_metrics(routes: tuple[RouteStatistics, ...]) -> Iterator[Metric]:
    states = (([r.name, state], getattr(r.jobs, state)) for r in routes for state in ("idle", "running"))
    yield _gauge("route_jobs", "Jobs on a route", "route state", states)
    for name, help, values in (
        ("held_jobs", "Held jobs among a route's idle ones", [r.held for r in routes]),
        ("waiting_jobs", "Jobs that wait for room on a route", [r.jobs.waiting for r in routes]),
        ("full", "Whether a route is at a limit", [r.is_full for r in routes]),
        ("throttle", "Jobs that throttled owners may start in ten minutes", [r.throttle for r in routes]),
    ):
        yield _gauge(f"route_{name}", help, "route", zip(([r.name] for r in routes), values, strict=True))
    shares = (
        ([route.name, share, state], count)
        for route in routes
        for share, jobs in route.shares.items()
        for state, count in zip(JobCounts._fields, jobs, strict=True)
    )
    yield _gauge("share_jobs", "Jobs of one share of a route", "route share state", shares)
