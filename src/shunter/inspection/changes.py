"""Tell whether a configuration file has been edited, added or removed since the router read it.

The router says which files it read, and each is compared with what is at its path now. Shunter's daemon
gives each file's modification time too. HTCondor's router gives only names, and not all of them, so there the
time of the inode's last change is compared with that of the load. Moving a file sets that time, however old
the file is. Only files that were read or would be read count, so an editor's swap file does not.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from shunter.inspection.queues import CondorTools
from shunter.sources import MAX_STAMPS

# The files that a router read, each with its modification time in nanoseconds if the router gives that.
FilesRead = Mapping[str, int | None]


def describe_changes(read: FilesRead, present: Iterable[str], loaded: int) -> str:
    """Describe the changes, as in "a.conf has been removed" or "a.conf and 1 more have changed"; "" if none.

    `present` are the files that a reload would read, and `loaded` is when the router read its own.
    """
    changes = list(_changes(read, present, loaded))
    if not changes:
        return ""
    file, change = changes[0]
    # The router may know a file by another path.
    others = len({os.path.realpath(each) for each, _ in changes}) - 1
    return f"{file} and {others:,} more have changed" if others else f"{file} has {change}"


def _changes(read: FilesRead, present: Iterable[str], loaded: int) -> Iterator[tuple[str, str]]:
    # The folders for which `read` is known to be whole. Elsewhere, a user may have files of their own.
    folders = {os.path.dirname(file) for file, stamp in read.items() if stamp and len(read) < MAX_STAMPS}
    for file in dict.fromkeys([*read, *present]):
        try:
            modified = os.stat(file).st_mtime_ns
        except (FileNotFoundError, NotADirectoryError):
            yield file, "been removed"
            continue
        except OSError:
            continue
        if file not in read and os.path.dirname(file) in folders:
            yield file, "been added"
        elif _is_newer(file, loaded) if read.get(file) is None else modified != read[file]:
            yield file, "changed"


def may_have_lost_files(folders: Iterable[str], loaded: int) -> bool:
    """Whether any of these folders has had an entry added or removed since the time `loaded`."""
    return any(_is_newer(folder, loaded) for folder in set(folders))


def files_of_stock_router(tools: CondorTools, address: str) -> FilesRead:
    """Ask HTCondor's router which files its settings come from. Raises QueryError if it does not answer."""
    summary = tools.run("condor_config_val", ["-address", address, "-summary"], "the router")
    # A name that ends in `|` is a command.
    return dict.fromkeys(map(os.path.abspath, re.findall(r"(?m)^#\n# from (/.*)(?<!\|)\n#$", summary)))


def _is_newer(path: str, loaded: int) -> bool:
    with suppress(OSError):
        return int(max(os.stat(path).st_ctime, os.lstat(path).st_ctime)) > loaded
    return False
