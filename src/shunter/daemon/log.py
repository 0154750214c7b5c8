"""The daemon's log: HTCondor's settings, time stamps and rotation, with exactly one line for each message.

Nothing here may stop routing. A setting that makes no sense gives way to its default, with a warning. When
the file cannot be written, that is said once on standard error and to syslog, and messages are dropped
until it can be again.
"""

import logging
import os
import re
import stat
import sys
import syslog
import time
from contextlib import suppress
from typing import NamedTuple

from shunter.config.table import Config
from shunter.daemon.accounts import Account
from shunter.daemon.settings import SettingReader, findings_of, ignored_setting, is_under_master
from shunter.diagnostics import Finding, ShunterError

SYSLOG, STDOUT, STDERR = "SYSLOG", "1>", "2>"
_DEFAULT_SIZE = 10 << 20
_BYTES = {"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DETAILED = {"FULLDEBUG", "FULLDEBUG:1", "FULLDEBUG:2", "ALWAYS:2", "ALL", "ALL:2", "ANY:2"}
_ORDINARY = {"", "ALWAYS", "ALWAYS:1", "ERROR", "STATUS"}
_STYLE_SWITCHES = ("LOGS_USE_TIMESTAMP", "TRUNC_JOB_ROUTER_LOG_ON_OPEN")

log = logging.getLogger(__name__)


def one_line(text: str) -> str:
    """Return the text with newlines and other unprintable characters escaped, so that it is safe to log."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Rotation(NamedTuple):
    """When the log is rotated: at a size in bytes, or after a period in seconds. Zero means never."""

    size: int = 0
    period: int = 0


class LogSettings(NamedTuple):
    """What a configuration says about the daemon's log.

    `destination` is a file's path, syslog or a standard stream. `old_logs` is how many rotated files to keep,
    and `is_detailed` turns on debug messages. `findings` name the settings that will not be followed.
    """

    destination: str
    rotation: Rotation
    old_logs: int
    is_detailed: bool
    findings: list[Finding]

    @classmethod
    def read(cls, config: Config) -> "LogSettings":
        """Read the log settings from a configuration. A bad one gets its default, and a finding."""
        read = SettingReader(config)
        destination = SYSLOG if read.boolean("LOG_TO_SYSLOG", False) else read.text("JOB_ROUTER_LOG", STDERR)
        rotation = read.attempt(lambda: _rotation(config), Rotation(_DEFAULT_SIZE))
        old_logs = read.integer("MAX_NUM_JOB_ROUTER_LOG", 1)
        unused = [name for name in _STYLE_SWITCHES if read.boolean(name, False)]
        unused += filter(config.definition, ["DEBUG_TIME_FORMAT"])
        notes = [ignored_setting(config, name, "has no effect on Shunter's log", "note") for name in unused]
        is_detailed = read.attempt(lambda: _is_detailed(config, notes), False)
        return cls(destination, rotation, old_logs, is_detailed, read.warnings() + notes)

    @property
    def file(self) -> str | None:
        """The log file's path, or None if the log goes to syslog or a standard stream."""
        return None if self.destination in (SYSLOG, STDOUT, STDERR) else self.destination


def _rotation(config: Config) -> Rotation:
    """HTCondor goes by a unit's first letter, but `m` and `min` are minutes, and `M` and `Mb` sizes."""
    name = "MAX_JOB_ROUTER_LOG" if config.definition("MAX_JOB_ROUTER_LOG") else "MAX_DEFAULT_LOG"
    if found := re.fullmatch(r"(\d{1,18}(?:\.\d+)?)\s*([A-Za-z]*)", config.get(name, "10 Mb").strip()):
        amount, unit = float(found[1]), found[2]
        letter = unit[:1].lower()
        is_minutes = unit == "m" or unit.lower().startswith("min")
        if letter in _BYTES and not is_minutes:
            return Rotation(size=int(amount * _BYTES[letter]))
        if letter in _SECONDS:
            return Rotation(period=int(amount * _SECONDS[letter]))
    help = "write a size such as `10 Mb`, or a time such as `1 day`"
    raise ShunterError(f"`{name}` is neither a size nor a time", config.value_span(name), help)


def _is_detailed(config: Config, findings: list[Finding]) -> bool:
    is_detailed = False
    for name in "ALL_DEBUG", "JOB_ROUTER_DEBUG":
        unused = []
        for flag in re.split(r"[\s,|]+", config.get(name).upper()):
            bare = flag.removeprefix("-").removeprefix("D_")
            if bare in _DETAILED:
                is_detailed = not flag.startswith("-")
            elif bare not in _ORDINARY:
                unused.append(flag)
        if unused:
            problem = f"has flags with no effect on Shunter's log: {', '.join(unused)}"
            findings.append(ignored_setting(config, name, problem, "note"))
    return is_detailed


class _Format(logging.Formatter):
    def __init__(self, with_time: bool = True) -> None:
        super().__init__()
        self._with_time = with_time

    def format(self, record: logging.LogRecord) -> str:
        stamp = self.formatTime(record, "%m/%d/%y %H:%M:%S ") if self._with_time else ""
        level = "" if record.levelno == logging.INFO else f"{record.levelname}: "
        return f"{stamp}{level}{one_line(super().format(record))}"


class _LogFile(logging.Handler):
    """A log that is rotated as HTCondor rotates its own, so that either router can carry on the other's.

    It is unbuffered, so that a message which could not be written does not linger.
    """

    def __init__(self, settings: LogSettings, account: Account) -> None:
        super().__init__()
        self._path = settings.destination
        self._rotation = settings.rotation
        self._old_logs = settings.old_logs
        self._account = account
        self._descriptor: int | None = None
        self._lost = 0

    def emit(self, record: logging.LogRecord) -> None:
        # A line may have been cut off where the disk filled up.
        gap = f"\n{self._lost} messages could not be written here\n" if self._lost else ""
        data = f"{gap}{self.format(record)}\n".encode()
        try:
            descriptor = self._current_file(record.created)
            while data:
                data = data[os.write(descriptor, data) :]
        except OSError as error:
            if not self._lost:
                message = f"cannot write the log {self._path}: {error.strerror}; routing goes on"
                syslog.syslog(syslog.LOG_ERR | syslog.LOG_DAEMON, one_line(message))
                with suppress(OSError):
                    print(one_line(message), file=sys.stderr)
            self._lost += 1
            # The repair may be to delete the file, which frees no room while it is open.
            self._close_file()
        else:
            self._lost = 0

    def close(self) -> None:
        self._close_file()
        super().close()

    def _close_file(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def _open(self) -> int:
        if self._descriptor is None:
            with self._account.acting():
                flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
                self._descriptor = os.open(self._path, flags, 0o644)
        return self._descriptor

    def _current_file(self, now: float) -> int:
        state, (size, period) = os.fstat(self._open()), self._rotation
        began = state.st_mtime // period * period if period else now
        is_due = now >= began + period if period else 0 < size <= state.st_size
        if not state.st_nlink:
            self._close_file()
        elif is_due and state.st_size and stat.S_ISREG(state.st_mode):
            self._close_file()
            # If the folder is closed to us, a log that grows is better than none.
            with suppress(OSError), self._account.acting():
                self._rotate(began)
        return self._open()

    def _rotate(self, stamp: float) -> None:
        suffix = time.strftime("%Y%m%dT%H%M%S", time.localtime(stamp)) if self._old_logs > 1 else "old"
        os.replace(self._path, f"{self._path}.{suffix}")
        if self._old_logs > 1:
            folder, name = os.path.split(os.path.abspath(self._path))
            is_old_log = re.compile(rf"{re.escape(name)}\.\d{{8}}T\d{{6}}").fullmatch
            for old in sorted(filter(is_old_log, os.listdir(folder)))[: -self._old_logs]:
                os.unlink(os.path.join(folder, old))


class _Syslog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(_Format(with_time=False))

    def emit(self, record: logging.LogRecord) -> None:
        priorities = {logging.ERROR: syslog.LOG_ERR, logging.WARNING: syslog.LOG_WARNING}
        priority = priorities.get(record.levelno, syslog.LOG_INFO)
        syslog.syslog(priority | syslog.LOG_DAEMON, self.format(record))


def log_to_stderr() -> None:
    """Send the log to standard error alone."""
    _install(logging.StreamHandler(sys.stderr))


def log_as_configured(settings: LogSettings, account: Account) -> None:
    """Send the log to the configured file, syslog or standard stream. A file is opened as `account`.

    With a file or syslog, standard error also gets warnings and errors, and on a terminal INFO messages too.
    """
    if settings.destination in (STDOUT, STDERR):
        _install(logging.StreamHandler(sys.stdout if settings.destination == STDOUT else sys.stderr))
        return
    echo = logging.StreamHandler(sys.stderr)
    echo.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    _install(_LogFile(settings, account) if settings.file else _Syslog(), echo)


def set_detail(settings: LogSettings) -> None:
    """Set the log level to DEBUG or INFO, as JOB_ROUTER_DEBUG asks."""
    logging.getLogger("shunter").setLevel(logging.DEBUG if settings.is_detailed else logging.INFO)


def log_fatal_error(error: Exception) -> None:
    """Log the error that ends the daemon to its log file or syslog, but not to the standard streams.

    The caller prints it there. Under condor_master, which discards those, syslog is used if there is no file.
    """
    logger = logging.getLogger("shunter")
    lasting: list[logging.Handler] = [
        each for each in logger.handlers if isinstance(each, _LogFile | _Syslog)
    ]
    logger.handlers[:] = lasting or [_Syslog() if is_under_master() else logging.NullHandler()]
    log_error(error)


def log_error(error: Exception) -> None:
    """Log each of an error's findings on a line of its own."""
    for finding in findings_of(error):
        log.error("%s", described(finding))


def described(finding: Finding) -> str:
    """A finding in one line: its place, the problem and the repair."""
    place = f"{finding.span}: " if finding.span else ""
    return f"{place}{finding.message}{finding.help and f' ({finding.help})'}"


def _install(*handlers: logging.Handler) -> None:
    # Otherwise a standard stream on a full disk would get a traceback for each message.
    logging.raiseExceptions = False
    syslog.openlog("shunter", syslog.LOG_PID)
    logger = logging.getLogger("shunter")
    for old in logger.handlers[:]:
        logger.removeHandler(old)
        old.close()
    for handler in handlers:
        handler.setFormatter(handler.formatter or _Format())
        logger.addHandler(handler)
    logger.setLevel(logging.INFO)
