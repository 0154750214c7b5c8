"""Show HTCondor that the router is there: keep-alives to condor_master, and an ad in the collector."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from shunter import __version__
from shunter.classad.ad import Ad
from shunter.classad.formats.files import ad_printer
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.nodes import Binary, Literal, Reference
from shunter.classad.syntax.parser import ParseError
from shunter.config.syntax import list_items
from shunter.config.table import Config
from shunter.daemon.health import Health
from shunter.daemon.log import one_line
from shunter.daemon.queue import UnavailableError
from shunter.daemon.settings import SettingReader, is_under_master, setting_error
from shunter.diagnostics import Finding

# `check` reads the settings, and has no use for the rest of the daemon.
if TYPE_CHECKING:
    from shunter.daemon.monitoring.monitor import DaemonSnapshot

log = logging.getLogger(__name__)

AD_TYPE = "Job_Router"
_EXTRA_ATTRIBUTES = ("JOB_ROUTER_ATTRS", "JOB_ROUTER_EXPRS", "SYSTEM_JOB_ROUTER_ATTRS")
_RETRY_DELAY = 5
_COUNTS_DELAY = 9
_LONGEST_TEXT = 1000


class PresenceSettings(NamedTuple):
    """The settings for the router's ad in the collector and its keep-alives to condor_master.

    The ad is sent every `update_period` seconds, if `has_collector` says that one is configured. The master
    takes the daemon for hung after `master_timeout` seconds without a keep-alive.
    """

    has_collector: bool
    update_period: int
    master_timeout: int
    # The attributes that JOB_ROUTER_ATTRS adds to the ad.
    extras: Ad
    findings: list[Finding]

    @classmethod
    def read(cls, config: Config) -> PresenceSettings:
        """Read the settings. A bad one gets its default, and a warning in `findings`."""
        read, extras = SettingReader(config), Ad()

        def add_extra(name: str) -> None:
            try:
                if text := config.get(name):
                    extras.set_line(*parse_line(f"{name} = {text}"))
            except ParseError:
                problem = "is not an expression, so it is left out of the router's ad"
                raise setting_error(config, name, problem, "put quotes around a string") from None

        for name in list_items(" ".join(map(read.text, _EXTRA_ATTRIBUTES))):
            read.attempt(partial(add_extra, name), None)
        return cls(
            bool(read.text("COLLECTOR_HOST") or read.text("CONDOR_HOST")),
            max(read.integer("UPDATE_INTERVAL", 300), 1),
            read.integer("JOB_ROUTER_NOT_RESPONDING_TIMEOUT", read.integer("NOT_RESPONDING_TIMEOUT", 3600)),
            extras,
            read.warnings(),
        )


def daemon_name(config: Config, router_name: str) -> str:
    """The router's `Name` in the collector."""
    return router_name if "@" in router_name else f"{router_name}@{config.get('FULL_HOSTNAME')}"


def advertised_address(config: Config) -> str:
    """The address that HTCondor's tools expect. The router takes no commands, so its port is 0."""
    host = config.get("IP_ADDRESS")
    return f"<{f'[{host}]' if ':' in host else host}:0?alias={config.get('FULL_HOSTNAME')}>"


def log_banner(config: Config) -> None:
    """Log the start in the words that `condor_who` looks for, which finds a daemon's process id there."""
    log.info("** Shunter %s (CONDOR_JOB_ROUTER) STARTING UP", __version__)
    log.info("** PID = %d", os.getpid())
    log.info("** Log last touched time unavailable")
    log.info("** Shunter takes signals only. DaemonCore: command socket at %s", advertised_address(config))


class Presence:
    """Sends keep-alives to condor_master, and the router's status ad to the collector, when they are due.

    `call` runs a named operation in the client process, which has HTCondor's library.
    """

    def __init__(self, config: Config, router_name: str, call: Callable[..., object]) -> None:
        self._call = call
        self._settings = PresenceSettings.read(config)
        self._name = daemon_name(config, router_name)
        identity = {"MyType": AD_TYPE, "Name": self._name, "Machine": config.get("FULL_HOSTNAME")}
        self._identity = self._settings.extras | Ad.of(identity | {"MyAddress": advertised_address(config)})
        self._next_update = self._next_alive = 0.0
        self._advertised: DaemonSnapshot | None = None
        self._failures: dict[str, str] = {}

    def maintain(self, snapshot: DaemonSnapshot) -> None:
        """Send a keep-alive to condor_master, and the router's ad to the collector, if either is due.

        The ad is sent early if the daemon's health has changed, or within seconds if its job counts have.
        """
        now, timeout = time.monotonic(), self._settings.master_timeout
        if now >= self._next_alive:
            sent = not is_under_master() or self._send("condor_master", "keep_alive", timeout=timeout)
            self._next_alive = now + (timeout / 3 if sent else min(_RETRY_DELAY, timeout / 3))
        has_news = self._is_news(snapshot) and "the collector" not in self._failures
        if self._settings.has_collector and (has_news or now >= self._next_update):
            if self._send(
                "the collector",
                "advertise",
                ad=ad_printer("new")(self._ad(snapshot.health) | snapshot.counts_ad()),
                command="UPDATE_AD_GENERIC",
            ):
                self._advertised, self._next_update = snapshot, now + self._settings.update_period
            else:
                # A collector that takes long to fail must not take most of the router's time.
                self._next_update = now + max(_RETRY_DELAY, 20 * (time.monotonic() - now))

    def withdraw(self) -> None:
        """Ask the collector to drop the router's status ad."""
        if self._advertised:
            query = Ad.of({"MyType": "Query", "TargetType": AD_TYPE, "Name": self._name})
            query.set_node("Requirements", Binary("==", Reference("Name", None), Literal(self._name)))
            self._send(
                "the collector", "advertise", ad=ad_printer("new")(query), command="INVALIDATE_ADS_GENERIC"
            )

    def _is_news(self, snapshot: DaemonSnapshot) -> bool:
        if not (old := self._advertised) or snapshot.health != old.health:
            return True
        return snapshot.taken >= old.taken + _COUNTS_DELAY and snapshot.counts_ad() != old.counts_ad()

    def _ad(self, health: Health) -> Ad:
        """The client adds CondorVersion and CondorPlatform, which are its library's."""
        ad = self._identity | Ad.of(
            {
                "MyCurrentTime": int(time.time()),
                "DaemonStartTime": health.started,
                "DaemonLastReconfigTime": health.loaded,
                "ShunterVersion": __version__,
                "ShunterConfigState": str(health.config_state),
                "ShunterConfigFiles": health.config_files,
            }
        )
        for name, text in ("ShunterConfigError", health.config_error), ("ShunterOutage", health.outage):
            if text:
                # A backslash might not read back as it was written.
                ad.set(name, one_line(text[:_LONGEST_TEXT]).replace("\\", "/"))
        return ad

    def _send(self, recipient: str, operation: str, **arguments: object) -> bool:
        try:
            self._call(operation, **arguments)
        except UnavailableError as error:
            if self._failures.get(recipient) != error.message:
                log.warning("cannot reach %s: %s", recipient, error.message)
            self._failures[recipient] = error.message
            return False
        self._failures.pop(recipient, None)
        return True
