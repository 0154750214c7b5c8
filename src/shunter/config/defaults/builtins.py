"""Values that HTCondor has before any file is read: defaults, and facts about this host and process.

The defaults here are those that Shunter itself reads, and the folders and domains that most sites build on.
They need no HTCondor. All others come from `tables`.
"""

from functools import cached_property
from typing import TYPE_CHECKING

from shunter.config.defaults import tables
from shunter.release import Change, Release

if TYPE_CHECKING:
    from shunter.config.defaults.host import Host
    from shunter.config.table import Config

_DEFAULTS = {
    # Reading the configuration
    "LOCAL_CONFIG_DIR": "",
    "LOCAL_CONFIG_FILE": "",
    "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP": r"^((\..*)|(.*\.pl)|(.*\.py)|(.*\.sh)|(.*~)|(#.*)|(.*\.rpmsave)"
    r"|(.*\.rpmnew)|(.*\.dpkg-old)|(.*\.dpkg-dist)|(.*\.cfsaved))$",
    "REQUIRE_LOCAL_CONFIG_FILE": "true",
    "USER_CONFIG_FILE": "user_config",
    "ENABLE_PERSISTENT_CONFIG": "false",
    # Folders and files
    "RELEASE_DIR": "/usr",
    "BIN": "$(RELEASE_DIR)/bin",
    "SBIN": "$(RELEASE_DIR)/sbin",
    "LIB": "$(RELEASE_DIR)/lib",
    "LIBEXEC": "$(RELEASE_DIR)/libexec",
    "INCLUDE": "$(RELEASE_DIR)/include",
    "LOCAL_DIR": "$(TILDE)",
    "ETC": "$(LOCAL_DIR)",
    "LOG": "$(LOCAL_DIR)/log",
    "SPOOL": "$(LOCAL_DIR)/spool",
    "EXECUTE": "$(LOCAL_DIR)/execute",
    "LOCK": "$(LOG)",
    "RUN": "$(LOCK)",
    "HISTORY": "$(SPOOL)/history",
    "JOB_QUEUE_LOG": "$(SPOOL)/job_queue.log",
    "SCHEDD_ADDRESS_FILE": "$(SPOOL)/.schedd_address",
    "SCHEDD_DAEMON_AD_FILE": "$(SPOOL)/.schedd_classad",
    "SCHEDD_LOG": "$(LOG)/SchedLog",
    "MAX_DEFAULT_LOG": "10 Mb",
    "BATCH_GAHP": "$(BIN)/blahpd",
    "BLAHPD_LOCATION": "$(RELEASE_DIR)",
    # The router
    "JOB_ROUTER": "$(LIBEXEC)/condor_job_router",
    "JOB_ROUTER_NAME": "jobrouter",
    "JOB_ROUTER_LOG": "$(LOG)/JobRouterLog",
    "JOB_ROUTER_LOCK": "$(LOCK)/$(JOB_ROUTER_NAME)Lock",
    "JOB_ROUTER_DEBUG": "",
    "JOB_ROUTER_POLLING_PERIOD": "10",
    "JOB_ROUTER_ROUND_ROBIN_SELECTION": "false",
    "JOB_ROUTER_SOURCE_JOB_CONSTRAINT": "",
    "MAX_JOB_ROUTER_LOG": "$(MAX_DEFAULT_LOG)",
    "CLASSAD_ENABLE_USER_HOME": "true",
    # The pool
    "DAEMON_LIST": "MASTER",
    "COLLECTOR_HOST": "$(CONDOR_HOST)",
    "COLLECTOR_HOST_STRING": '"$(COLLECTOR_HOST)"',
    "COLLECTOR_NAME": "My Pool - $(CONDOR_HOST)",
    "COLLECTOR_PORT": "9618",
    "SHARED_PORT_PORT": "$(COLLECTOR_PORT)",
    "SCHEDD_NAME": "",
    "CONDOR_ADMIN": "root@$(FULL_HOSTNAME)",
    "UID_DOMAIN": "$(FULL_HOSTNAME)",
    "FILESYSTEM_DOMAIN": "$(FULL_HOSTNAME)",
    "ACCOUNTING_DOMAIN": "$(UID_DOMAIN)",
    "TRUST_DOMAIN": "$(UID_DOMAIN)",
    "NETWORK_INTERFACE": "*",
    "NETWORK_HOSTNAME": "",
    "DEFAULT_DOMAIN_NAME": "",
    "NO_DNS": "false",
    # Security
    "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS,IDTOKENS,KERBEROS,SCITOKENS,SSL",
    "SEC_PASSWORD_DIRECTORY": "$(ETC)/passwords.d",
    "SEC_PASSWORD_FILE": "$(SEC_PASSWORD_DIRECTORY)/POOL",
    "SEC_TOKEN_ISSUER_KEY": "POOL",
    "SEC_TOKEN_POOL_SIGNING_KEY_FILE": "$(SEC_PASSWORD_FILE)",
    "SEC_TOKEN_SYSTEM_DIRECTORY": "$(ETC)/tokens.d",
    # Jobs and their policy
    "JOB_DEFAULT_LEASE_DURATION": "2400",
    "JOB_DEFAULT_REQUESTCPUS": "1",
    "MAX_JOBS_PER_OWNER": "100000",
    "MAX_JOBS_RUNNING": "MIN({$(DETECTED_MEMORY), 10000})",
    "START_LOCAL_UNIVERSE": "TotalLocalJobsRunning < 200",
    "START_SCHEDULER_UNIVERSE": "TotalSchedulerJobsRunning < 500",
    "NUM_CPUS": "$(DETECTED_CPUS_LIMIT)",
    "DETECTED_CPUS_LIMIT": "$(DETECTED_CPUS)",
    # Constants
    "MINUTE": "60",
    "HOUR": "3600",
    "IsWindows": "false",
}
_PROGRAMS = ("Master", "Collector", "Negotiator", "Schedd", "Shadow", "Startd", "Starter", "Submit", "Tool")

# HTCondor sets these again after the last file, so assigning them has no effect.
_ALWAYS_DETECTED = (
    *("FULL_HOSTNAME", "HOSTNAME", "IP_ADDRESS", "IPV4_ADDRESS", "IPV6_ADDRESS", "IP_ADDRESS_IS_IPV6"),
    *("USERNAME", "REAL_UID", "REAL_GID", "PID", "PPID", "SUBSYSTEM", "LOCALNAME", "DETECTED_CPUS"),
)
UNCHANGEABLE = frozenset(name.lower() for name in _ALWAYS_DETECTED)
# Each is the attribute of `Host` with that name in lower case.
_DETECTED = (
    *_ALWAYS_DETECTED,
    *("TILDE", "CondorIsAdmin", "DETECTED_CORES", "DETECTED_PHYSICAL_CPUS", "DETECTED_MEMORY"),
    *("ARCH", "UNAME_ARCH", "UNAME_OPSYS", "OPSYS", "OPSYSLEGACY", "OPSYSNAME", "OPSYSSHORTNAME"),
    *("OPSYSMAJORVER", "OPSYSVER", "OPSYSANDVER", "OPSYSLONGNAME"),
    *("UTSNAME_SYSNAME", "UTSNAME_NODENAME", "UTSNAME_RELEASE", "UTSNAME_VERSION", "UTSNAME_MACHINE"),
)
_DETECTED_KEYS = frozenset(name.lower() for name in _DETECTED)


def _by_release(release: Release) -> dict[str, str]:
    if release.has(Change.FIXED_REQUESTS):
        memory, disk = "128", "MAX({1024, (TransferInputSizeMB+1) * 1.25}) * 1024"
    else:
        memory, disk = "ifthenelse(MemoryUsage =!= UNDEFINED,MemoryUsage,(ImageSize+1023)/1024)", "DiskUsage"
    return {
        "CONDOR_VERSION": str(release),
        "JOB_DEFAULT_REQUESTMEMORY": memory,
        "JOB_DEFAULT_REQUESTDISK": disk,
    }


class Builtins:
    """The values that settings have before any file is read: defaults, and facts detected about this host."""

    def __init__(self, config: "Config") -> None:
        self._config = config
        subsystem = config.subsystem.capitalize()
        self._defaults = (
            _DEFAULTS
            | _by_release(config.release)
            | {f"Is{name}": str(name == subsystem).lower() for name in _PROGRAMS}
        )
        self._by_key = {name.lower(): value for name, value in self._defaults.items()}

    @cached_property
    def _host(self) -> "Host":
        from shunter.config.defaults.host import Host

        return Host(self._config)

    def value(self, name: str) -> str | None:
        """Return a value detected on this host, or a default that Shunter itself lists, or else None."""
        key = name.lower()
        if key not in _DETECTED_KEYS:
            return self._by_key.get(key)
        value = getattr(self._host, key)
        return None if value is None else str(value)

    def default(self, name: str) -> str | None:
        """Return HTCondor's default for a setting, or None if it has none or is detected, as HOSTNAME is.

        If there is a default but no HTCondor library here to read it from, the result is a placeholder: a
        macro that raises UnknownValueError when expanded.
        """
        key, config = name.lower(), self._config
        if key in self._by_key or key in _DETECTED_KEYS:
            return self._by_key.get(key)
        return tables.default_of(key, config.subsystem, config.release)

    def names(self) -> list[str]:
        """The names of all built-in settings whose values are known here."""
        found = tables.tables_of(self._config.release)
        others = [name for name, text in found.defaults.values() if text and "." not in name] if found else []
        return [*others, *self._defaults, *_DETECTED]
