"""The release of HTCondor that Shunter follows, and the table of what differs between releases.

The release is the one named by `--htcondor` or SHUNTER_HTCONDOR, else the installed one, else the newest
known. Code never compares version numbers itself: it asks `release.has(Change.NAME)`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cache
from typing import NamedTuple

from shunter.diagnostics import ShunterError

VARIABLE = "SHUNTER_HTCONDOR"
OPTION_HELP = "behave as this release, such as 25.0 (default: the installed one, else the newest known)"


class Change(Enum):
    """A change in HTCondor's behaviour: the first release to have it, and what it is.

    A change that was also made to older long-term series lists their first releases before that one.
    """

    # Configuration files and transforms
    OLD_ROUTES_REMOVED = "24.10.2", "JOB_ROUTER_USE_DEPRECATED_ROUTER_ENTRIES is gone"
    BASENAME_SUFFIX = "24.12.4", "$BASENAME takes a suffix to remove"
    APPEND_OPERATORS = "25.11.0", "`+=`, `+,=`, `+&&=` and their like append"
    MACRO_FAILURE_IS_EMPTY = "25.13.2", "a failing macro function does not stop a transform"
    OLD_JOB_TRANSFORMS_REMOVED = "25.8.2", "a JOB_TRANSFORM_ may not be in the old ClassAd syntax"
    # ClassAd expressions
    CIRCULAR_IS_UNDEFINED = "25.13.2", "a circular reference is `undefined`, and does not stop the evaluation"
    VERSION_TESTS_IGNORE_CASE = "25.13.2", "`versionGE` and its like may be spelt in any case"
    SPACED_ELVIS_IS_TIGHT = "25.13.2", "`a ? : b` binds as tightly as `a ?: b`"
    # The router and the schedd's policy
    ROUTER_DROPS_OS_USER = "24.12.15 25.0.5 25.5.1", "a routed copy loses `OsUser`"
    REMAP_WITHOUT_TARGET_SKIPPED = "24.7.3", "a remap with no `=` does not spoil the next one"
    MAX_RELEASES = "24.7.3", "SYSTEM_MAX_RELEASES limits periodic releases"
    EXECUTE_DURATION_FROM_START = "24.0.19 24.12.19 25.0.9 25.8.2", "a job that starts at once is timed too"
    SCHEDD_SEES_RENAME = "25.13.2", "RENAME in a JOB_TRANSFORM_ leaves the old name undefined, not as it was"
    # Submit files
    MPI_CLAUSE_REMOVED = "24.2.1", "an mpi job no longer requires `HasMPI`"
    PRIMARY_UNIX_GROUP = "24.2.1", "`primary_unix_group`"
    MOUNT_UNDER_SCRATCH = "24.3.0", "`mount_under_scratch`"
    SHELL = "24.7.3", "`shell`, `docker_send_credentials` and `want_job_networking`"
    OPTIONAL_QUOTES = "24.8.1", "lists of files and remaps may be written with or without quotes"
    NOTIFY_ON_START = "24.10.2", "`notification = start`"
    FIXED_REQUESTS = "25.2.1", "default memory and disk requests do not follow usage, and sizes round up"
    RETRY_REQUESTS = "25.2.1", "`retry_request_memory`, and several sizes in a request"
    COMMON_CONTAINERS = "25.2.1", "`container_is_common`"
    CONTAINER_FULL_PATH = "24.12.14 25.0.3 25.3.1", "`ContainerImageFullPath`"
    COMMON_FILES_CLAUSE = "25.4.0", "`RequireCommonFilesTransfer` adds a clause"
    OUTPUT_DIRECTORY = "24.12.15 25.0.5 25.5.1", "`output_directory`"
    PROJECT_NAME = "25.6.1", "`project_name`"
    OCU_JOBS = "25.6.1", "`OCUWanted` adds a clause"
    CIRCULAR_REQUIREMENTS_REFUSED = "24.12.18 25.0.8 25.7.2", "`requirements` may not refer to itself"
    JOB_LIST_ID = "25.10.1", "`$(JobListId)`"
    RETRY_REQUEST_DISK = "25.10.1", "`retry_request_disk`"
    SUBMIT_VERSION = "25.10.1", "`SubmitVersion`"
    EVENT_NOTES_ATTRIBUTES = "25.11.0", "`submit_event_notes_attrs`"
    DISK_CLAUSE_BY_VERSION = "25.12.2", "the `Disk` clause spares slots of 25.12 and later"
    CATALOG_NAMED_FOR_IMAGE = "25.13.2", "a common container's catalog is named after its image"
    WILDCARDS_ANCHORED = "24.0.23 24.12.23 25.0.13 25.13.2", "`getenv = *X` picks only names that end in X"
    ONE_CLUSTER = "25.14.0", "a new `executable` does not start a new cluster"
    ONE_QUEUE_LINE = "25.14.0", "SUBMIT_PREVENT_MULTI_QUEUE is true, so nothing may follow the `queue` line"
    CATALOG_NAMED_BY_HASH = "25.14.0", "that name is a hash of the image's path"

    @property
    def since(self) -> str:
        """The first release, such as "25.5.1", from which all later ones have the change. Backports aside."""
        return self.value[0].rpartition(" ")[2]


class Release(NamedTuple):
    """A version of HTCondor."""

    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"

    def has(self, change: Change) -> bool:
        """Whether this release includes the change in behaviour."""
        return change in _changes_in(self)


NEWEST = Release(25, 14, 1)
# What a series stands for when it is named without its third number.
_LAST_PATCHES = {(24, 0): 24, (24, 12): 24, (25, 0): 14, NEWEST[:2]: NEWEST.patch}
_OLDEST_SERIES = (24, 0)


@cache
def parse_release(text: str) -> Release:
    """Parse an HTCondor version such as `25.0.3`, or `25.0` for the last known release of that series.

    Raises ShunterError if it is malformed or older than 24.0.
    """
    found = re.fullmatch(r"(?a)[vV]?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3})|\.x)?", text.strip())
    if not found or (series := (int(found[1]), int(found[2]))) < _OLDEST_SERIES:
        help = f"name 24.0 or a later release, as in `25.0` or `{NEWEST}`"
        raise ShunterError(f"`{text}` is not a release of HTCondor that Shunter can follow", help=help)
    if found[3]:
        return Release(*series, int(found[3]))
    known = [first.patch for change in Change for first in _first_releases(change) if first[:2] == series]
    return Release(*series, _LAST_PATCHES.get(series) or max(known, default=0))


def default_release() -> Release:
    """Return the HTCondor release in SHUNTER_HTCONDOR, else the installed one, else the newest known."""
    named = os.environ.get(VARIABLE)
    return parse_release(named) if named else installed_release() or NEWEST


@contextmanager
def following(version: str | None) -> Iterator[None]:
    """Make `version`, if given, the default release of this process and its children within the block."""
    before = os.environ.get(VARIABLE)
    if named := version or before:
        os.environ[VARIABLE] = str(parse_release(named))
    try:
        yield
    finally:
        os.environ.pop(VARIABLE, None)
        if before:
            os.environ[VARIABLE] = before


def installed_release() -> Release | None:
    """The release of the HTCondor on this machine, if there is one."""
    found = installed_library()
    return found[1] if found else None


@cache
def installed_library() -> tuple[str, Release] | None:
    """Return the path and release of the installed `libcondor_utils`, or None if none is found.

    It is looked for in the installation of a `condor_version` on PATH. The release is read from the library's
    file name, so nothing is run.
    """
    for folder in [*os.get_exec_path(), "/usr/bin"]:
        if os.path.isfile(program := os.path.join(folder, "condor_version")):
            prefix = os.path.dirname(os.path.dirname(os.path.realpath(program)))
            libraries = [each for name in ("lib64", "lib") for each in libraries_in(f"{prefix}/{name}")]
            if libraries:
                return max(libraries, key=lambda library: library[1])
    return None


def libraries_in(folder: str) -> Iterator[tuple[str, Release]]:
    """The path and release of each `libcondor_utils` in a folder, which need not exist."""
    for name in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else ():
        if found := re.match(r"libcondor_utils_(\d+)_(\d+)_(\d+)\b", name):
            yield os.path.join(folder, name), Release(*map(int, found.groups()))


def _first_releases(change: Change) -> list[Release]:
    return [Release(*map(int, version.split("."))) for version in change.value[0].split()]


@cache
def _changes_in(release: Release) -> frozenset[Change]:
    def has(change: Change) -> bool:
        *backports, first = _first_releases(change)
        return release >= first or any(release >= each and release[:2] == each[:2] for each in backports)

    return frozenset(filter(has, Change))
