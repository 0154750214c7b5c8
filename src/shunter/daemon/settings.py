"""The daemon's settings, other than routes, and how to read them so that every bad one is reported."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from shunter.config.table import Config
from shunter.diagnostics import Finding, RefusedError, Severity, ShunterError

T = TypeVar("T")


class SettingReader:
    """Reads settings without stopping at a bad one, which gets its default and an entry in `errors`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.errors: list[Finding] = []

    def attempt(self, read: Callable[[], T], default: T) -> T:
        """The result of `read`, or `default` if it raises a ShunterError."""
        try:
            return read()
        except ShunterError as error:
            self.errors += findings_of(error)
            return default

    def text(self, name: str, default: str = "") -> str:
        """Read a string setting. If it cannot be expanded, record the error and return `default`."""
        return self.attempt(lambda: self._config.get(name, default), default)

    def integer(self, name: str, default: int) -> int:
        """Read an integer setting. If it is invalid, record the error and return `default`."""
        return self.attempt(lambda: self._config.integer(name, default), default)

    def boolean(self, name: str, default: bool) -> bool:
        """Read a boolean setting. If it is invalid, record the error and return `default`."""
        return self.attempt(lambda: self._config.boolean(name, default), default)

    def warnings(self) -> list[Finding]:
        """Return the recorded errors as warnings, for settings too minor to refuse a configuration over."""
        notes = ("Shunter's daemon goes on as if this were not set",)
        return [
            each._replace(rule="ignored-setting", severity="warning", notes=notes) for each in self.errors
        ]


class Settings(NamedTuple):
    """The settings that the daemon's loop follows. Periods are in seconds."""

    name: str
    # JOB_ROUTER_MAX_JOBS: the most routed jobs on all routes together.
    max_jobs: int = -1
    # JOB_ROUTER_RELEASE_ON_HOLD: whether a held job becomes idle when it is given back without a copy.
    release_on_hold: bool = True
    # The daemon does not poll: this is how soon it tries again what failed or depends on the time.
    retry_period: int = 10
    # JOB_ROUTER_ENTRIES_REFRESH: how often to reload the configuration unasked; 0 is never.
    reload_period: int = 0
    # PERIODIC_EXPR_INTERVAL, its maximum and its timeslice: how often hold and remove rules are tested.
    policy_period: int = 60
    longest_policy_period: int = 1200
    policy_timeslice: float = 0.01
    # MAX_JOB_MIRROR_UPDATE_LAG: how long a removed copy may keep its job from being routed again.
    longest_lag: int = 600
    # CHIRP_DELAYED_UPDATE_PREFIX: matches the keys that a running job sets, to be mirrored to its source.
    chirped: re.Pattern[str] = re.compile("chirp.*")
    # JOB_ROUTER_SEND_ROUTE_IDTOKENS: the tokens to send for a route that names none.
    default_tokens: str = ""

    @classmethod
    def read(cls, config: Config, name: str) -> "Settings":
        """Read the settings from a configuration. Raises a RefusedError that lists every unusable one."""
        read = SettingReader(config)
        prefixes = re.split(r"[\s,]+", read.text("CHIRP_DELAYED_UPDATE_PREFIX", "Chirp*").lower())
        settings = cls(
            name=name,
            max_jobs=read.integer("JOB_ROUTER_MAX_JOBS", -1),
            release_on_hold=read.boolean("JOB_ROUTER_RELEASE_ON_HOLD", True),
            retry_period=read.attempt(lambda: polling_period(config), 10),
            reload_period=read.integer("JOB_ROUTER_ENTRIES_REFRESH", 0),
            policy_period=read.integer("PERIODIC_EXPR_INTERVAL", 60),
            longest_policy_period=read.integer("MAX_PERIODIC_EXPR_INTERVAL", 1200),
            policy_timeslice=read.attempt(lambda: _fraction(config, "PERIODIC_EXPR_TIMESLICE", 0.01), 0.01),
            longest_lag=read.integer("MAX_JOB_MIRROR_UPDATE_LAG", 600),
            chirped=re.compile("|".join(re.escape(prefix).replace(r"\*", ".*") for prefix in prefixes)),
            default_tokens=read.text("JOB_ROUTER_SEND_ROUTE_IDTOKENS"),
        )
        if read.errors:
            raise RefusedError(read.errors)
        return settings


def is_under_master() -> bool:
    """Whether condor_master started this process."""
    return "CONDOR_INHERIT" in os.environ


def change_time(path: str) -> float:
    """When the file was last written, or 0 if that cannot be known."""
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0


def polling_period(config: Config) -> int:
    """Return JOB_ROUTER_POLLING_PERIOD in seconds: 10 by default, and never less than 1."""
    return max(config.integer("JOB_ROUTER_POLLING_PERIOD", 10), 1)


def setting_error(config: Config, name: str, problem: str, help: str = "") -> ShunterError:
    """An error that points at a setting's line. `problem` completes a sentence that begins with its name."""
    definition = config.definition(name)
    return ShunterError(f"`{name}` {problem}", definition.span if definition else None, help)


def ignored_setting(config: Config, name: str, problem: str, severity: Severity = "warning") -> Finding:
    """A finding for a setting that HTCondor's router follows and Shunter does not."""
    return setting_error(config, name, problem).finding("ignored-setting")._replace(severity=severity)


def findings_of(error: Exception) -> list[Finding]:
    """Return an exception as a list of one or more findings."""
    if isinstance(error, RefusedError):
        return error.findings
    return [(error if isinstance(error, ShunterError) else ShunterError(str(error))).finding()]


def _fraction(config: Config, name: str, default: float) -> float:
    try:
        return float(config.get(name) or default)
    except ValueError:
        raise setting_error(config, name, "is not a number") from None
