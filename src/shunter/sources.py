"""The one way in which a configuration reaches files, folders, commands and the environment.

Everything that loading reads goes through a `Sources` object: configuration files, their includes, map
files, the listings of `config.d` folders, the output of commands and environment variables. Three features
rest on that:

- Drafts. `check` tries its repairs on texts that stand in for files before it writes any.
- Snapshots. The daemon records every answer while it loads, and can later load the same configuration from
  the record, whatever has happened to the files since.
- Checkouts. `locate` finds the files that a configuration names under /etc/condor-ce in a copy of it.

Files of job ads are streamed instead: see `classad.formats.stream`.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from shunter.release import Release, default_release

T = TypeVar("T")

CE_FOLDER = "/etc/condor-ce"

# Sizes count characters.
MAX_FILE_SIZE = 32 << 20
MAX_COMMAND_SECONDS = 60
# A route's `include` may name another file for each job, and the daemon publishes these.
MAX_STAMPS = 256

# By kind of question and its subject, `{"value": answer}` or `{"errno": number, "strerror": text}`.
# It holds only what `json` can write.
Snapshot = dict[str, dict[str, dict[str, Any]]]


class Sources:
    """Gives the configuration loader access to files, commands and the environment. Raises OSError.

    `drafts` maps real paths to unsaved texts to return in place of those files. With `record`, the result of
    every call is kept until `snapshot` is called. Given such a recording as `replay`, a recorded call returns
    its recorded result, and any other goes to the system. With `read_only` or `replay`, no file is written.

    `stamps` has, by absolute path, the modification time in nanoseconds that each regular file had when it
    was first read from the system.
    """

    def __init__(
        self,
        *,
        record: bool = False,
        replay: Snapshot | None = None,
        read_only: bool = False,
        release: Release | None = None,
        root: str = "",
    ) -> None:
        self._is_read_only = read_only or replay is not None
        self.root = root
        self._release = release
        self.drafts: dict[str, str] = {}
        self.stamps: dict[str, int] = {}
        self._replay: Mapping[str, Mapping[str, dict[str, Any]]] = replay or {}
        self._record: Snapshot | None = {} if record else None

    @cached_property
    def release(self) -> Release:
        """The release of HTCondor by whose rules the configuration is read."""
        return self._release or default_release()

    def snapshot(self) -> Snapshot:
        """Stop recording, and return the results of all calls so far, for a new `Sources` to `replay`."""
        recorded, self._record = self._record, None
        return recorded or {}

    def locate(self, path: str) -> str:
        """Map a path in a configuration to where it is read, when `root` holds a copy of a CE's files.

        `root` normally stands for /etc/condor-ce. If it contains etc/condor-ce itself, it stands for `/`: for
        all of /etc/condor-ce, and for any other file that it holds. Other paths are returned unchanged.
        """
        if not self.root or not path.startswith("/"):
            return path
        full = os.path.normpath(path)
        is_in_ce = f"{full}/".startswith(f"{CE_FOLDER}/")
        top = self.root.rstrip("/")
        if not os.path.isdir(top + CE_FOLDER):
            return os.path.normpath(top + full.removeprefix(CE_FOLDER)) if is_in_ce else path
        return os.path.normpath(top + full) if is_in_ce or os.path.exists(top + full) else path

    def read(self, path: str) -> str:
        """Return a file's text, or its entry in `drafts`, with line ends and any byte order mark unchanged.

        At most MAX_FILE_SIZE + 1 characters are read, so that the caller can tell that a file is too large.
        """
        if self.drafts and (draft := self.drafts.get(os.path.realpath(path))) is not None:
            return draft
        return self._ask("read", path, lambda: self._read(path))

    def reread(self, path: str) -> str:
        """Return a file's text again; "" if it is not a readable regular file, such as a pipe."""
        return self.read(path) if self.is_file(path) and self.is_readable(path) else ""

    def files_in(self, folder: str) -> list[str]:
        """The paths of a folder's entries, subfolders aside, in the order in which HTCondor reads them."""
        return self._ask("list", folder, lambda: _files_in(folder))

    def exists(self, path: str) -> bool:
        """Whether a file or folder exists at this path."""
        return self._ask("exists", path, lambda: os.path.exists(path))

    def is_file(self, path: str) -> bool:
        """Whether the path leads to a regular file."""
        return self._ask("is_file", path, lambda: os.path.isfile(path))

    def is_folder(self, path: str) -> bool:
        """Whether the path leads to a folder."""
        return self._ask("is_folder", path, lambda: os.path.isdir(path))

    def is_readable(self, path: str) -> bool:
        """Whether this process may read the path."""
        return self._ask("is_readable", path, lambda: os.access(path, os.R_OK))

    def run(self, arguments: Sequence[str]) -> tuple[str, int]:
        """A command's output and exit status. No shell reads the arguments."""
        output, status = self._ask("run", "\0".join(arguments), lambda: _run(arguments))
        return output, status

    def getenv(self, name: str) -> str | None:
        """Return an environment variable's value, or None if it is not set."""
        return self._ask("getenv", name, lambda: os.environ.get(name))

    def variables(self, prefix: str) -> dict[str, str]:
        """Return the environment variables whose names start with `prefix`, keyed by the rest of the name.

        `prefix` must be in lower case, and matches in any case.
        """
        found = {
            name[len(prefix) :]: text for name, text in os.environ.items() if name.lower().startswith(prefix)
        }
        return self._ask("variables", prefix, lambda: found)

    def write(self, path: str, text: str) -> None:
        """Write a file, as `include command into FILE` does. Does nothing if read-only or replaying."""
        if not self._is_read_only:
            with open(path, "w", encoding="utf-8", errors="surrogateescape") as file:
                file.write(text)

    def _read(self, path: str) -> str:
        with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
            state = os.fstat(file.fileno())
            if stat.S_ISREG(state.st_mode) and len(self.stamps) < MAX_STAMPS:
                self.stamps.setdefault(os.path.abspath(path), state.st_mtime_ns)
            return file.read(MAX_FILE_SIZE + 1)

    def _ask(self, kind: str, subject: str, ask_system: Callable[[], T]) -> T:
        answer = self._replay.get(kind, {}).get(subject)
        if answer is None:
            try:
                answer = {"value": ask_system()}
            except OSError as error:
                answer = {"errno": error.errno, "strerror": error.strerror}
        if self._record is not None:
            self._record.setdefault(kind, {})[subject] = answer
        if "value" not in answer:
            raise OSError(answer["errno"], answer["strerror"], subject)
        value: T = answer["value"]
        return value


def path_list(paths: str | os.PathLike[str] | Iterable[T | os.PathLike[str]]) -> list[T | str]:
    """One path or several, as a list with strings in place of path objects."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [os.fspath(path) if isinstance(path, os.PathLike) else path for path in given]


def _files_in(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        return sorted((entry.path for entry in entries if not entry.is_dir()), key=os.fsencode)


def _run(arguments: Sequence[str]) -> tuple[str, int]:
    import subprocess
    import tempfile

    # A file takes the output so that an endless one cannot fill the memory.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogateescape") as output:
        try:
            done = subprocess.run(
                arguments, stdin=subprocess.DEVNULL, stdout=output, timeout=MAX_COMMAND_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            raise OSError(errno.ETIMEDOUT, f"it timed out after {MAX_COMMAND_SECONDS} seconds") from None
        output.seek(0)
        return output.read(MAX_FILE_SIZE + 1), done.returncode
