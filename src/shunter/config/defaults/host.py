"""What HTCondor detects about the host and the process. Each attribute is the macro of that name."""

import os
import pwd
import re
from functools import cache, cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shunter.config.table import Config

_SYSTEMS = {"Darwin": "macOS"}
_ARCHITECTURES = {"x86_64": "X86_64", "amd64": "X86_64", "i686": "INTEL"}
_DISTRIBUTIONS = {"almalinux": "AlmaLinux", "centos": "CentOS", "rhel": "RedHat", "amzn": "AmazonLinux"}
_GET_INTERFACE_ADDRESS = 0x8915  # SIOCGIFADDR


class Host:
    """The detected macros, such as FULL_HOSTNAME, as attributes in lower case. Costly ones are lazy."""

    def __init__(self, config: "Config") -> None:
        self._config = config
        self._reading: set[str] = set()
        self.subsystem = config.subsystem
        self.localname = config.local_name or config.subsystem
        self.pid, self.ppid = os.getpid(), os.getppid()
        self.real_uid, self.real_gid = os.getuid(), os.getgid()
        self.condorisadmin = str(os.geteuid() == 0).lower()
        system = os.uname()
        self.uname_opsys = self.utsname_sysname = system.sysname
        self.uname_arch = self.utsname_machine = system.machine
        self.utsname_nodename, self.utsname_release, self.utsname_version = system[1:4]
        self.arch = _ARCHITECTURES.get(self.uname_arch, self.uname_arch)
        self.opsys = self.opsyslegacy = _SYSTEMS.get(self.uname_opsys, self.uname_opsys.upper())
        self.detected_cpus = self.detected_cores = os.cpu_count() or 1
        self.detected_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20

    def _setting(self, name: str) -> str:
        """A setting that steers detection. In `NETWORK_HOSTNAME = $(FULL_HOSTNAME)`, it counts as unset."""
        if name in self._reading:
            return ""
        self._reading.add(name)
        try:
            return self._config.get(name)
        finally:
            self._reading.remove(name)

    @property
    def full_hostname(self) -> str:
        """The host's name, with its domain."""
        name = self._setting("NETWORK_HOSTNAME")
        if not name and self._setting("NO_DNS").lower() in ("true", "1"):
            name = re.sub("[.:]", "-", self.ip_address)
        name = name or _canonical_name(self.utsname_nodename)
        domain = "" if "." in name else self._setting("DEFAULT_DOMAIN_NAME").removeprefix(".")
        return f"{name}.{domain}" if domain else name

    @property
    def hostname(self) -> str:
        """The host's name, without its domain."""
        return self.full_hostname.partition(".")[0]

    @property
    def ipv4_address(self) -> str | None:
        """The host's IPv4 address, preferably public, that matches NETWORK_INTERFACE; None if none does."""
        return _best_address(self._setting("NETWORK_INTERFACE"), 4)

    @property
    def ipv6_address(self) -> str | None:
        """The host's IPv6 address, preferably public, that matches NETWORK_INTERFACE; None if none does."""
        return _best_address(self._setting("NETWORK_INTERFACE"), 6)

    @property
    def ip_address(self) -> str:
        """The host's IPv4 address, or else its IPv6 one, or else 127.0.0.1."""
        return self.ipv4_address or self.ipv6_address or "127.0.0.1"

    @property
    def ip_address_is_ipv6(self) -> str:
        """Whether `ip_address` is an IPv6 address, as `true` or `false`."""
        return str(":" in self.ip_address).lower()

    @cached_property
    def username(self) -> str | None:
        """The name of the effective user, if it has one."""
        try:
            return pwd.getpwuid(os.geteuid()).pw_name
        except KeyError:
            return None

    @cached_property
    def tilde(self) -> str | None:
        """The home folder of the user condor, if there is one."""
        home = os.path.expanduser("~condor")
        return None if home == "~condor" else home

    @cached_property
    def detected_physical_cpus(self) -> int:
        """The number of cores, not counting hyperthreads."""
        cores = re.findall(r"physical id\s*: (\d+)\n(?:.+\n)*?core id\s*: (\d+)", _text_of("/proc/cpuinfo"))
        return len(set(cores)) or self.detected_cpus

    @cached_property
    def _release(self) -> dict[str, str]:
        import platform

        try:
            return platform.freedesktop_os_release()
        except OSError:
            return {}

    @property
    def opsysname(self) -> str:
        """The distribution's name, such as AlmaLinux."""
        name = self._release.get("ID", "")
        return _DISTRIBUTIONS.get(name, name.capitalize()) or self.opsys

    opsysshortname = opsysname

    @property
    def opsyslongname(self) -> str:
        """The distribution's full name and version."""
        return self._release.get("PRETTY_NAME", self.opsys).removesuffix(
            f" ({self._release.get('VERSION_CODENAME')})"
        )

    @property
    def opsysver(self) -> int:
        """The distribution's version as one number: 904 for 9.4."""
        major, minor, *_ = [*re.findall(r"\d+", self._release.get("VERSION_ID", "")), "0", "0"]
        return 100 * int(major) + int(minor)

    @property
    def opsysmajorver(self) -> int:
        """The distribution's major version."""
        return self.opsysver // 100

    @property
    def opsysandver(self) -> str:
        """The name and the major version, such as AlmaLinux9."""
        return f"{self.opsysname}{self.opsysmajorver}"


def _text_of(path: str) -> str:
    """Empty on a system that has no such file."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


@cache
def _canonical_name(node: str) -> str:
    import socket

    try:
        # Given text, this would load the tables for international names.
        return socket.getaddrinfo(os.fsencode(node), None, flags=socket.AI_CANONNAME)[0][3] or node
    except OSError:
        return node


@cache
def _best_address(interfaces: str, version: int) -> str | None:
    """Of the addresses that NETWORK_INTERFACE admits: a public one, else a private one, else loopback."""
    import ipaddress
    from fnmatch import fnmatchcase

    try:
        addresses = [ipaddress.ip_address(interfaces)]
    except ValueError:
        patterns = interfaces.replace(",", " ").split() or ["*"]
        found = [(name, ipaddress.ip_address(packed)) for name, packed in _interface_addresses()]
        addresses = [
            address
            for name, address in found
            if any(fnmatchcase(name, pattern) or fnmatchcase(str(address), pattern) for pattern in patterns)
        ]
    addresses = [address for address in addresses if address.version == version]
    addresses.sort(key=lambda address: (address.is_loopback, address.is_link_local, address.is_private))
    return str(addresses[0]) if addresses else None


def _interface_addresses() -> list[tuple[str, bytes]]:
    import fcntl
    import socket
    from contextlib import suppress

    rows = [line.split() for line in _text_of("/proc/net/if_inet6").splitlines()]
    found = [(row[-1], bytes.fromhex(row[0])) for row in rows]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # The interface has no IPv4 address.
                reply = fcntl.ioctl(handle, _GET_INTERFACE_ADDRESS, name.encode().ljust(40, b"\0"))
                found.append((name, reply[20:24]))
    return found
