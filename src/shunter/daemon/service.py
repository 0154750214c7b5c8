"""The daemon as a process: it turns the loop, reloads on a signal, waits out outages and notifies systemd."""

import logging
import os
import signal
import socket
import time
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, Protocol

from shunter.daemon.health import ConfigState, Health, encode_stamps
from shunter.daemon.log import LogSettings, described, log_error, one_line, set_detail
from shunter.daemon.monitoring.monitor import Monitor
from shunter.daemon.queue import UnavailableError
from shunter.daemon.settings import Settings, change_time, findings_of, is_under_master
from shunter.daemon.startup.preflight import ignored_settings
from shunter.diagnostics import Finding, ShunterError
from shunter.routing.router import Router

log = logging.getLogger(__name__)

# A look at an unchanged queue is one system call, and unlike inotify it works on every file system.
IDLE_PAUSE = 0.025
SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGQUIT, signal.SIGINT)
_OUTAGE_PAUSE = 1.0
# A refused configuration is logged again this often, so that it cannot be rotated out of sight.
_REMINDER_PERIOD = 3600


class Worker(Protocol):
    """The interface of the loop that a `Service` drives: a `Daemon`, or a `Shadow` for a shadow run."""

    @property
    def router(self) -> Router:
        """The router of the configuration in force."""

    @property
    def settings(self) -> Settings:
        """The daemon's settings, other than routes, from the configuration in force."""

    def turn(self) -> bool:
        """Do some work, and say whether there may be more to do at once."""

    def reconfigure(self, router: Router) -> None:
        """Take up a new configuration, or raise a ShunterError and keep the old one."""


class Service:
    """Runs a worker until a signal says to stop. `load` reads the configuration for a reload.

    Make one before any slow start-up work: from then on, signals are noted and acted on between turns.
    """

    def __init__(self, load: Callable[[], Router]) -> None:
        self.health = Health(started=int(time.time()), loaded=int(time.time()))
        self.on_health: Callable[[Health], None] = lambda health: None
        self._load = load
        self._is_stopping = self._wants_reload = self._is_ready = False
        self._last_reload = self._last_reminder = time.monotonic()
        self._followed: tuple[str, float] | None = None
        for number in SIGNALS:
            signal.signal(number, self._receive)
        # condor_master starts its children with nearly every signal blocked.
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def follow_reconfigs(self, address_file: str) -> None:
        """Reload the configuration whenever the schedd does, which shows as a rewrite of its address file.

        This is for a daemon that condor_master did not start, since `condor_reconfig` reaches only the
        master's children.
        """
        if not is_under_master():
            self._followed = address_file, change_time(address_file)

    def run(
        self, worker: Worker, until: Callable[[], bool] = lambda: False, monitor: Monitor | None = None
    ) -> None:
        """Serve until a signal says to stop, or until `until` holds with nothing left to do."""
        set_detail(LogSettings.read(worker.router.config))
        self.health = self.health._replace(config_files=_files_read(worker))
        while not self._is_stopping:
            if self._is_reload_due(worker):
                self._reload(worker)
            elif self.health.config_error and time.monotonic() > self._last_reminder + _REMINDER_PERIOD:
                self._log_config_state()
            if monitor:
                monitor.update(self.health)
            self._before_turn()
            try:
                is_busy = worker.turn()
            except UnavailableError as error:
                self.wait_out(error)
                continue
            if self.health.outage or not self._is_ready:
                log.info("ready")
                self._is_ready = True
                self._set_health(outage="")
            if not is_busy:
                if until():
                    break
                time.sleep(IDLE_PAUSE)
        _notify_systemd("STOPPING=1")
        log.info("stopping; jobs in flight stay as they are")

    def wait_out(self, error: UnavailableError) -> bool:
        """Log that the queue is unavailable, unless that is logged already, and sleep for a second.

        Returns False if a signal has said to stop, and True if the caller should try again.
        """
        if error.message != self.health.outage:
            log_error(error)
            self._set_health(outage=error.message)
        time.sleep(_OUTAGE_PAUSE)
        return not self._is_stopping

    def _before_turn(self) -> None:
        """For a subclass's periodic work."""

    def _reconfigure(self, worker: Worker) -> None:
        """Put the files' configuration in force, or raise an error and change nothing."""
        worker.reconfigure(self._load())

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGHUP:
            self._wants_reload = True
        else:
            self._is_stopping = True

    def _is_reload_due(self, worker: Worker) -> bool:
        if self._followed:
            path, seen = self._followed
            # A schedd that is down has no address file.
            if (changed := change_time(path)) not in (0, seen):
                self._followed, self._wants_reload = (path, changed), True
        return self._wants_reload or 0 < worker.settings.reload_period <= time.monotonic() - self._last_reload

    def _reload(self, worker: Worker) -> None:
        self._wants_reload, self._last_reload = False, time.monotonic()
        try:
            self._reconfigure(worker)
        except (ShunterError, OSError) as error:
            is_halted = self.health.config_state is ConfigState.NONE
            self._note_refusal(findings_of(error), ConfigState.NONE if is_halted else ConfigState.STALE)
        else:
            set_detail(LogSettings.read(worker.router.config))
            self._set_health(
                config_state=ConfigState.CURRENT,
                config_error="",
                config_files=_files_read(worker),
                loaded=int(time.time()),
            )
            log.info("reloaded the configuration")
            log_routes(worker.router)

    def _note_refusal(self, errors: Sequence[Finding], state: ConfigState) -> None:
        for error in errors[1:]:
            log.error("%s", described(error))
        self._set_health(config_state=state, config_error=described(errors[0]))
        self._log_config_state()

    def _log_config_state(self) -> None:
        self._last_reminder = time.monotonic()
        log.error("%s", self.health.config_error)
        log.error("%s", self.health.config_summary)

    def _set_health(self, **changes: Any) -> None:
        self.health = health = self.health._replace(**changes)
        self.on_health(health)
        status = health.outage or (health.config_summary if health.config_error else "ready")
        _notify_systemd("READY=1\n" * self._is_ready + f"STATUS={one_line(status)}")


def log_routes(router: Router) -> None:
    """Log the names of the routes in force, and a warning for each finding about the configuration."""
    for finding in router.findings + ignored_settings(router.config):
        log.warning("%s", described(finding))
    names = ", ".join(route.name for route in router.routes)
    log.info("router %s; %s", router.name, f"routes in order: {names}" if names else "routing is stopped")


def _files_read(worker: Worker) -> str:
    return encode_stamps(worker.router.config.sources.stamps)


def _notify_systemd(message: str) -> None:
    # Under condor_master the socket, if it shows through, is the master's.
    address = os.environ.get("NOTIFY_SOCKET")
    if not address or is_under_master():
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
    except OSError as error:
        log.warning("cannot notify systemd: %s", error)
