"""Where the schedds and the router's own files are."""

from typing import NamedTuple

from shunter.config.table import Config
from shunter.daemon.settings import setting_error


class Location(NamedTuple):
    """Where one schedd is. `log` is its job queue log.

    It is found by its address file if it has one, and otherwise by asking the collector `pool` for `name`.
    """

    log: str
    address_file: str
    name: str
    pool: str

    def __str__(self) -> str:
        return f"schedd {self.name}" if self.name else "the local schedd"


class Site(NamedTuple):
    """The settings that only a restart changes: the two schedds, UID_DOMAIN and the lock file.

    `source` is the schedd where jobs arrive, and `target` the one that gets their copies. They may be the
    same.
    """

    source: Location
    target: Location
    uid_domain: str
    lock: str

    @classmethod
    def read(cls, config: Config) -> "Site":
        """Read these settings from a configuration. With one schedd, `target` equals `source`."""
        source, target = _location(config, 1), _location(config, 2)
        if not source.log:
            address_file = source.address_file or config.get("SCHEDD_ADDRESS_FILE")
            source = source._replace(log=config.get("JOB_QUEUE_LOG"), address_file=address_file)
        if not target.log and target.name not in ("", source.name):
            problem = "names a second schedd, but its job queue log is not given"
            help = "set `JOB_ROUTER_SCHEDD2_SPOOL` or `JOB_ROUTER_SCHEDD2_JOB_QUEUE_LOG`"
            raise setting_error(config, "JOB_ROUTER_SCHEDD2_NAME", problem, help)
        return cls(
            source,
            source if target.log in ("", source.log) else target,
            config.get("UID_DOMAIN"),
            config.get("JOB_ROUTER_LOCK"),
        )


def _location(config: Config, number: int) -> Location:
    prefix = f"JOB_ROUTER_SCHEDD{number}_"
    spool = config.get(prefix + "SPOOL")
    return Location(
        config.get(prefix + "JOB_QUEUE_LOG", spool and f"{spool}/job_queue.log"),
        config.get(prefix + "ADDRESS_FILE", spool and f"{spool}/.schedd_address"),
        config.get(prefix + "NAME"),
        config.get(prefix + "POOL"),
    )
