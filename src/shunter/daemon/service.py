"""The daemon as a process: signals, reloading, outages, and word to systemd."""

import logging
import os
import signal
import socket
import time
from collections.abc import Callable
from types import FrameType
from typing import Protocol

from shunter.daemon.log import set_detail
from shunter.daemon.queue import UnavailableError
from shunter.daemon.settings import Settings
from shunter.diagnostics import Finding, RefusedError, ShunterError
from shunter.routing.router import Router

log = logging.getLogger(__name__)

# A look at an unchanged queue is one system call, and unlike inotify it works on every file system.
IDLE_PAUSE = 0.025
_OUTAGE_PAUSE = 1.0
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGQUIT, signal.SIGINT)


class Worker(Protocol):
    """The daemon, or its shadow."""

    router: Router
    settings: Settings

    def turn(self) -> bool: ...

    def reconfigure(self, router: Router) -> None: ...


class Service:
    """Make one before any slow start-up work: from then on, signals wait their turn."""

    def __init__(self, load: Callable[[], Router]) -> None:
        self._load = load
        self._stopping = self._reloading = False
        self.outage: str | None = None
        self.config_is_current = True
        for number in (signal.SIGHUP, *_STOP_SIGNALS):
            signal.signal(number, self._receive)
        # condor_master starts its children with nearly every signal blocked.
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGHUP:
            self._reloading = True
        else:
            self._stopping = True

    def run(self, worker: Worker, until: Callable[[], bool] = lambda: False) -> None:
        """Serve until a signal says to stop, or until `until` holds with nothing left to do."""
        set_detail(worker.router.config)
        loaded, ready = time.monotonic(), False
        while not self._stopping:
            if self._reloading or 0 < worker.settings.reload_period <= time.monotonic() - loaded:
                self._reloading, loaded = False, time.monotonic()
                self._reload(worker)
            try:
                busy = worker.turn()
            except UnavailableError as error:
                if error.message != self.outage:
                    log_refusal(error)
                    _tell_systemd(f"STATUS={error.message.splitlines()[0]}")
                self.outage = error.message
                time.sleep(_OUTAGE_PAUSE)
                continue
            if self.outage or not ready:
                self.outage, ready = None, True
                log.info("ready")
                _tell_systemd("READY=1\nSTATUS=ready")
            if not busy:
                if until():
                    break
                time.sleep(IDLE_PAUSE)
        _tell_systemd("STOPPING=1")
        log.info("stopping; jobs in flight stay as they are")

    def _reload(self, worker: Worker) -> None:
        try:
            router = self._load()
            set_detail(router.config)
            worker.reconfigure(router)
        except (ShunterError, OSError) as error:
            self.config_is_current = False
            log_refusal(error)
            log.error("the configuration was not reloaded; the last good one stays in force")
        else:
            self.config_is_current = True
            log.info("reloaded the configuration")
            log_routes(router)


def log_refusal(error: Exception) -> None:
    if not isinstance(error, ShunterError):
        log.error("%s", error)
        return
    for finding in error.findings if isinstance(error, RefusedError) else [error.finding()]:
        log.error("%s", _described(finding))


def _described(finding: Finding) -> str:
    place = f"{finding.span}: " if finding.span else ""
    return f"{place}{finding.message}{finding.help and f' ({finding.help})'}"


def log_routes(router: Router) -> None:
    for finding in router.findings:
        log.warning("%s", _described(finding))
    log.info("router %s; routes in order: %s", router.name, ", ".join(route.name for route in router.routes))


def _tell_systemd(message: str) -> None:
    # Under condor_master the socket, if it shows through, is the master's.
    address = os.environ.get("NOTIFY_SOCKET")
    if not address or "CONDOR_INHERIT" in os.environ:
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(
                message.encode(errors="replace"), "\0" + address[1:] if address[0] == "@" else address
            )
    except OSError as error:
        log.warning("cannot notify systemd: %s", error)
