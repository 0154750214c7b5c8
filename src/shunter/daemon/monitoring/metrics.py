"""Prometheus metrics. They are read off the daemon when asked for, so they cost nothing in between."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from shunter.daemon.health import ConfigState
from shunter.daemon.loop import Daemon
from shunter.daemon.queue import ChangeKind
from shunter.daemon.service import Service
from shunter.diagnostics import ShunterError


class Readings(Collector):
    def __init__(self, daemon: Daemon, service: Service) -> None:
        self._daemon = daemon
        self._service = service

    def collect(self) -> Iterator[Metric]:
        daemon = self._daemon
        jobs = GaugeMetricFamily("shunter_route_jobs", "Jobs on a route", labels=["route", "state"])
        full = GaugeMetricFamily("shunter_route_full", "Whether a route is at a limit", labels=["route"])
        throttle = GaugeMetricFamily(
            "shunter_route_throttle", "Jobs that throttled owners may start in ten minutes", labels=["route"]
        )
        for route in daemon.router.routes:
            load = daemon.limits.load(route.name)
            jobs.add_metric([route.name, "idle"], load.jobs - load.running)
            jobs.add_metric([route.name, "running"], load.running)
            # A copy, since the daemon's thread goes on changing them.
            throttles = list(load.throttles.values())
            is_shut = any(each.is_shut for each in throttles)
            full.add_metric([route.name], is_shut or daemon.limits.why_full(route) is not None)
            throttle.add_metric([route.name], sum(each.allowance for each in throttles))
        steps = CounterMetricFamily("shunter_changes", "Changes made to jobs", labels=["step"])
        for step in ChangeKind:
            steps.add_metric([step], daemon.steps[step])
        yield from (jobs, full, throttle, steps)
        yield CounterMetricFamily("shunter_rejections", "Changes that the queue refused", daemon.rejections)
        yield GaugeMetricFamily("shunter_waiting_jobs", "Jobs waiting for a route", len(daemon.waiting))
        yield GaugeMetricFamily(
            "shunter_queue_up", "Whether the queue can be used", not self._service.health.outage
        )
        state = self._service.health.config_state
        yield GaugeMetricFamily(
            "shunter_config_current", "0 while the installed one is refused", state is ConfigState.CURRENT
        )
        states = GaugeMetricFamily(
            "shunter_config_state", "Which configuration is in force", labels=["state"]
        )
        for each in ConfigState:
            states.add_metric([each], each is state)
        yield states


def serve_metrics(daemon: Daemon, service: Service, host: str, port: str) -> None:
    registry = CollectorRegistry()
    registry.register(Readings(daemon, service))
    ProcessCollector(registry=registry)
    try:
        start_http_server(int(port), host, registry)
    except (OSError, OverflowError, ValueError) as error:
        raise ShunterError(f"cannot serve metrics on {host}:{port}: {error}") from None
