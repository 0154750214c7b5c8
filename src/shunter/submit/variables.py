"""The macros of a submit file: its commands, the loop's variables and the built-in ones."""

import time
from collections.abc import Iterator

from shunter.config.errors import ConfigError
from shunter.config.macros import expand, substitute_self
from shunter.config.scope import ReleaseScope
from shunter.config.text import SourceText
from shunter.diagnostics import Span
from shunter.release import Change, Release
from shunter.submit.host import Submitter, this_host

# `+Name` is short for `MY.Name`.
ATTRIBUTE_PREFIX = "my."
# Counts as changed for every job. A step that draws a random number has read it.
UNREPEATABLE = "?"
# Stands among a step's reads for "which variables there are".
VARIABLE_NAMES = "$"
# Stands among them for the job's working directory, which `$Ff` reads.
FOLDER = "/"
# What HTCondor leaves in a loop's variables when the loop is over.
SPENT = "<Queue_item>"

_OPSYS_NAMES = ("opsysandver", "opsysmajorver", "opsysver")
_ALIASES = {"clusterid": "cluster", "procid": "process", "itemindex": "row"}


class Variables(ReleaseScope):
    """The variables of a submit file, by lower-case name: its commands, loop variables and built-in macros.

    `reads` collects the names looked up by the current step of building the job ad. `used` has every variable
    of the file whose value was ever read, so that unused lines can be reported.
    """

    def __init__(self, file: str, submitter: Submitter, release: Release) -> None:
        super().__init__(release)
        self.reads: set[str] = set()
        self.used: set[str] = set()
        self.used_when_spent: set[str] = set()
        # The variables that were missing, each with the one whose value asked for it, if any.
        self.undefined: dict[str, str] = {}
        self._expanding = ""
        self.queue_span: Span | None = None
        self._folder, self._folder_reads = submitter.folder, {FOLDER}
        self._values: dict[str, str] = {}
        self._new_names: list[str] = []
        self._drawn: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self._lines: dict[str, SourceText] = {}
        self._changed: set[str] = set()
        year, month, day = time.strftime("%Y %m %d", time.localtime(submitter.time)).split()
        self.built_in = {
            "arch": submitter.arch,
            "opsys": submitter.opsys,
            "islinux": "1" if submitter.opsys == "LINUX" else "0",
            "iswindows": "0",
            "submit_file": file,
            "submit_time": str(submitter.time),
            "year": year,
            "month": month,
            "day": day,
            "cluster": "1",
            "process": "0",
            "row": "0",
            "step": "0",
            "jobid": "$(ClusterId).$(ProcId)",
            "request_cpus": "$(RequestCpus)",
            "request_memory": "$(RequestMemory)",
            "vm_memory": "$(request_memory)",
            "vm_vcpus": "$(request_cpus)",
        }
        if release.has(Change.JOB_LIST_ID):
            self.built_in["joblistid"] = "$(ClusterId)"

    def first_defined(self, names: tuple[str, ...]) -> str:
        """Return the first of `names` that the submit file defines, or `names[0]` if it defines none."""
        self.reads.update(names)
        for name in names:
            if name in self._values:
                return name
        return names[0]

    def __iter__(self) -> Iterator[str]:
        """The names that the file defines. The current build step then depends on which names there are."""
        self.reads.add(VARIABLE_NAMES)
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def define(self, written: str, value: str, line: SourceText) -> None:
        """Apply the assignment `written = value`, which stands on `line`."""
        name = written.lower()
        old = self._values.get(name)
        if "$" in value:
            value = substitute_self(name, value, old)
        if old is None:
            self._changed.add(VARIABLE_NAMES)
            self._new_names.append(name)
            if written != name:
                self._spellings[name] = written
        self._lines[name] = line
        if value != old:
            self._values[name] = value
            self._changed.add(name)

    def bind(self, values: dict[str, str]) -> None:
        """Give the variables of a `queue` loop their values for one item."""
        self._values.update(values)
        self._changed.update(values)

    def set_built_in(self, name: str, value: object) -> None:
        """Set a variable that submit itself provides, such as `process`."""
        if self.built_in.get(name) != (text := str(value)):
            self.built_in[name] = text
            self._changed.add(name)

    def take_changes(self) -> set[str]:
        """Return and reset the set of variables that were given a value since the last call.

        It may also hold markers that are not variables, such as the one that makes random macros be drawn
        again.
        """
        changed, self._changed = self._changed, {UNREPEATABLE}
        self._drawn.clear()
        return changed

    def take_new_names(self) -> Iterator[tuple[int, str]]:
        """Return (index, name) for each variable first defined since the last call, in order of definition.

        The index counts all of the file's variables.
        """
        names, self._new_names = self._new_names, []
        return enumerate(names, len(self._values) - len(names))

    def written(self, name: str) -> str:
        """The name as the file first spelt it."""
        return self._spellings.get(name, name)

    def span(self, name: str) -> Span | None:
        """The line that last defined the name, or else the current `queue` line."""
        return self._lines[name].span() if name in self._lines else self.queue_span

    def expanded(self, names: tuple[str, ...]) -> str:
        """Return the expanded value of the first of `names` that is defined, or "" if none is."""
        name = self.first_defined(names)
        if name not in self._values and name not in self.built_in:
            return ""
        text = self.lookup(name) or ""
        if "$" not in text:
            return text
        # Several steps may read a command, and all must see the same random draw for one job.
        if name in self._drawn:
            self.note_unrepeatable()
            return self._drawn[name]
        self._expanding = name
        try:
            text = expand(text, self, name)
        except ConfigError as error:
            error.span = error.span or self.span(name)
            raise
        finally:
            self._expanding = ""
        if UNREPEATABLE in self.reads:
            self._drawn[name] = text
        return text

    def lookup(self, name: str) -> str | None:
        """Return the unexpanded value of a variable or a built-in macro, or None, and record the read."""
        name = name.lower()
        value = self._values.get(name)
        if value is None:
            name = _ALIASES.get(name, name)
            value = str(getattr(this_host(), name)) if name in _OPSYS_NAMES else self.built_in.get(name)
        else:
            self.used.add(name)
            if value is SPENT:
                self.used_when_spent.add(name)
        self.reads.add(name)
        return value

    def note_undefined(self, name: str) -> None:
        # The built-in `request_memory` and its like ask for these.
        if name not in ("RequestCpus", "RequestMemory") or self._expanding in self._values:
            self.undefined.setdefault(name, self._expanding)

    def note_unrepeatable(self) -> None:
        self.reads.add(UNREPEATABLE)

    def directory(self) -> str:
        self.reads |= self._folder_reads
        return self._folder

    def set_directory(self, folder: str) -> None:
        """Set the job's working directory, against which the macro function `$Ff(path)` resolves a path.

        Whatever uses it later is recorded as depending on the variables that the current build step has read.
        """
        self._folder, self._folder_reads = folder, {FOLDER, *self.reads}
