"""Tell condor_master that the router is alive, and the collector that it exists."""

import logging
import os
import time

from shunter import __version__
from shunter.classad.ad import Ad
from shunter.classad.syntax.nodes import Binary, Literal, Reference
from shunter.config.table import Config
from shunter.daemon.queue import UnavailableError
from shunter.daemon.schedd.connection import Connection

log = logging.getLogger(__name__)

_AD_TYPE = "Job_Router"
_RETRY_DELAY = 5


class Presence:
    def __init__(self, config: Config, router_name: str, connection: Connection) -> None:
        self._connection = connection
        self._host = config.get("FULL_HOSTNAME")
        self._name = router_name if "@" in router_name else f"{router_name}@{self._host}"
        self._update_period = max(config.integer("UPDATE_INTERVAL", 300), 1)
        timeout = config.integer("NOT_RESPONDING_TIMEOUT", 3600)
        self._timeout = config.integer("JOB_ROUTER_NOT_RESPONDING_TIMEOUT", timeout)
        self._next_update = 0.0 if config.get("COLLECTOR_HOST") or config.get("CONDOR_HOST") else float("inf")
        self._next_alive = 0.0 if "CONDOR_INHERIT" in os.environ else float("inf")
        self._failures: dict[str, str] = {}
        self._is_advertised = False

    def maintain(self) -> None:
        now = time.monotonic()
        if now >= self._next_alive:
            sent = self._send("condor_master", "keep_alive", timeout=self._timeout)
            self._next_alive = now + (self._timeout / 3 if sent else min(_RETRY_DELAY, self._timeout / 3))
        if now >= self._next_update:
            ad = Ad.of({"MyType": _AD_TYPE, "Name": self._name, "Machine": self._host})
            ad.set("MyCurrentTime", int(time.time()))
            ad.set("ShunterVersion", __version__)
            sent = self._send("the collector", "advertise", ad=str(ad), command="UPDATE_AD_GENERIC")
            self._is_advertised |= sent
            # A collector that takes long to fail must not take most of the router's time.
            retry = max(_RETRY_DELAY, 20 * (time.monotonic() - now))
            self._next_update = now + (self._update_period if sent else retry)

    def withdraw(self) -> None:
        if self._is_advertised:
            query = Ad.of({"MyType": "Query", "TargetType": _AD_TYPE, "Name": self._name})
            query.set_node("Requirements", Binary("==", Reference("Name", None), Literal(self._name)))
            self._send("the collector", "advertise", ad=str(query), command="INVALIDATE_ADS_GENERIC")

    def _send(self, recipient: str, operation: str, **arguments: object) -> bool:
        try:
            self._connection.call(operation, None, **arguments)
        except UnavailableError as error:
            if self._failures.get(recipient) != error.message:
                log.warning("cannot reach %s: %s", recipient, error.message)
            self._failures[recipient] = error.message
            return False
        self._failures.pop(recipient, None)
        return True
