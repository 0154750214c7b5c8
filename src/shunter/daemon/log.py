"""The router's log: HTCondor's time stamps and rotation, and exactly one line for each message."""

import io
import logging
import os
import re
import sys
import syslog
from logging.handlers import RotatingFileHandler

from shunter.config.table import Config
from shunter.daemon.accounts import Account
from shunter.daemon.settings import setting_error

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])b?|b|bytes)?", re.IGNORECASE)
_DEBUG_SETTINGS = ("ALL_DEBUG", "JOB_ROUTER_DEBUG")
_DETAILED = {"FULLDEBUG", "FULLDEBUG:1", "FULLDEBUG:2", "ALWAYS:2", "ALL", "ALL:2", "ANY:2"}
_ORDINARY = {"", "ALWAYS", "ALWAYS:1", "ERROR", "STATUS"}
_STYLE_SWITCHES = ("LOG_TO_SYSLOG", "LOGS_USE_TIMESTAMP", "TRUNC_JOB_ROUTER_LOG_ON_OPEN")

log = logging.getLogger(__name__)


def one_line(text: str) -> str:
    """Escape whatever could end a line or drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class _Format(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno == logging.INFO else f"{record.levelname}: "
        return f"{self.formatTime(record, '%m/%d/%y %H:%M:%S')} {level}{one_line(super().format(record))}"


class _LogFile(RotatingFileHandler):
    def __init__(self, path: str, size: int, copies: int, account: Account) -> None:
        self._account = account
        super().__init__(path, maxBytes=size, backupCount=copies, encoding="utf-8")

    def _open(self) -> io.TextIOWrapper:
        with self._account.acting():
            return super()._open()

    def rotation_filename(self, default_name: str) -> str:
        return re.sub(r"\.1$", ".old", default_name)

    def shouldRollover(self, record: logging.LogRecord) -> bool:  # noqa: N802
        # The standard test formats each record twice and looks the file up.
        return self.stream is not None and 0 < self.maxBytes <= self.stream.tell()

    def doRollover(self) -> None:  # noqa: N802
        with self._account.acting():
            super().doRollover()


class _Syslog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if "CONDOR_INHERIT" in os.environ:
            syslog.syslog(syslog.LOG_ERR | syslog.LOG_DAEMON, one_line(record.getMessage()))


def log_to_stderr() -> None:
    _install(logging.StreamHandler(sys.stderr))


def log_to_file(config: Config, account: Account) -> None:
    """JOB_ROUTER_LOG, and standard error too: all of it on a terminal, otherwise the problems."""
    path = config.get("JOB_ROUTER_LOG")
    if path in ("1>", "2>"):
        _install(logging.StreamHandler(sys.stdout if path == "1>" else sys.stderr))
        return
    if path.upper() == "SYSLOG":
        raise setting_error(
            config, "JOB_ROUTER_LOG", "is `SYSLOG`, which is not implemented", "use `2>` or a file"
        )
    copies = max(config.integer("MAX_NUM_JOB_ROUTER_LOG", 1), 1)
    echo = logging.StreamHandler(sys.stderr)
    echo.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    _install(_LogFile(path, _size_limit(config), copies, account), echo)


def set_detail(config: Config) -> None:
    """Follow JOB_ROUTER_DEBUG. A setting that only HTCondor's log has a use for is no ground for refusal."""
    is_detailed, unused = False, [name for name in _STYLE_SWITCHES if config.boolean(name, False)]
    for name in _DEBUG_SETTINGS:
        for flag in re.split(r"[\s,|]+", config.get(name).upper()):
            bare = flag.removeprefix("-").removeprefix("D_")
            if bare in _DETAILED:
                is_detailed = not flag.startswith("-")
            elif bare not in _ORDINARY:
                unused.append(f"{flag} in {name}")
    unused += filter(config.definition, ["DEBUG_TIME_FORMAT"])
    logging.getLogger("shunter").setLevel(logging.DEBUG if is_detailed else logging.INFO)
    if unused:
        log.warning("these have no effect on this router's log: %s", ", ".join(unused))


def log_without_stderr() -> None:
    """For a last message, which the caller prints. If the log was never opened, it goes to syslog."""
    logger = logging.getLogger("shunter")
    files: list[logging.Handler] = [handler for handler in logger.handlers if isinstance(handler, _LogFile)]
    logger.handlers[:] = files or [_Syslog()]


def _size_limit(config: Config) -> int:
    name = "MAX_JOB_ROUTER_LOG"
    size = _SIZE.fullmatch(config.get(name, "10 Mb").strip())
    if not size:
        raise setting_error(
            config, name, "is not a size, and rotation by time is not implemented", "write `10 Mb`"
        )
    return int(float(size[1]) * 1024 ** " kmgt".index((size[2] or " ").lower()))


def _install(*handlers: logging.Handler) -> None:
    logger = logging.getLogger("shunter")
    for old in logger.handlers[:]:
        logger.removeHandler(old)
        old.close()
    for handler in handlers:
        handler.setFormatter(_Format())
        logger.addHandler(handler)
    logger.setLevel(logging.INFO)
