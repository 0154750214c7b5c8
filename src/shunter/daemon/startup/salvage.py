"""Load what can be loaded of a broken installed configuration.

Loading stops at the first fault, so it is repeated, each time without the line at which it last stopped.
No file is changed. A file's text gives way to a draft, and a command's output or the environment to an
edited recording, which also keeps each command from being run again.
"""

import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from shunter.config.errors import ConfigError
from shunter.config.files import command_arguments
from shunter.config.loader import ENVIRONMENT_FILE, ENVIRONMENT_PREFIX
from shunter.config.table import Config
from shunter.daemon.startup.preflight import refused_settings
from shunter.diagnostics import RefusedError, ShunterError
from shunter.routing.loading import load_router
from shunter.routing.router import Router
from shunter.sources import Snapshot, Sources

_MOST_ATTEMPTS = 1000
# A file or an output with more faulty lines than this is no configuration, and is skipped whole.
_MOST_FAULTS = 100


class Salvaged(NamedTuple):
    """The router of a salvaged configuration, or None if nothing loads, and the lines that were skipped.

    The routes may have errors. A file or output that was skipped whole appears as an `include` line.
    """

    router: Router | None
    skipped: str


def salvage(check: Callable[[Config], None] = lambda config: None) -> Salvaged:
    """Load the installed configuration without the lines that keep it from loading.

    A line is also skipped if `check` raises a ShunterError for it.
    """
    edited, skipped = _EditedConfiguration(check), ""
    for _ in range(_MOST_ATTEMPTS):
        try:
            router = edited.load()
        except ShunterError as error:
            if (text := edited.skip_cause(error)) is None:
                break
            skipped += f"{text}\n"
        else:
            # With nothing left of the files, the defaults would name some other router's jobs.
            return Salvaged(router if router.config.definitions() else None, skipped)
    return Salvaged(None, skipped)


class _EditedConfiguration:
    """The installed configuration, less what has been skipped so far."""

    def __init__(self, check: Callable[[Config], None]) -> None:
        self._check = check
        self._answers: Snapshot = {}
        self._drafts: dict[str, str] = {}
        self._faults: Counter[str] = Counter()

    def load(self) -> Router:
        sources = self._sources()
        try:
            router = load_router(sources=sources, kind="shunter")
            if errors := refused_settings(router):
                raise RefusedError(errors)
            self._check(router.config)
        finally:
            for kind, new in sources.snapshot().items():
                self._answers.setdefault(kind, {}).update(new)
        return router

    def skip_cause(self, error: ShunterError) -> str | None:
        """Leave out what caused `error`, and return it. Returns None if there is nothing to leave out."""
        name = error.span.file if error.span else error.file if isinstance(error, ConfigError) else ""
        line = error.span.line if error.span else 0
        if name == ENVIRONMENT_FILE:
            return self._skip_variable(error)
        if name.endswith("|"):
            return self._skip_in_output(name, line)
        return self._skip_in_file(name, line)

    def _sources(self) -> Sources:
        sources = Sources(record=True, replay=self._answers)
        sources.drafts = self._drafts
        return sources

    def _skip_in_file(self, file: str, line: int) -> str | None:
        key, text = os.path.realpath(file), ""
        if not os.path.lexists(file) or self._drafts.get(key) == "":
            return None
        with suppress(OSError):
            text = self._sources().read(file)
        self._drafts[key], skipped = self._without(file, text, line)
        return skipped

    def _skip_in_output(self, name: str, line: int) -> str | None:
        runs, key = self._answers.get("run", {}), "\0".join(command_arguments(name.rstrip("| ")))
        output, status = runs.get(key, {}).get("value", ("", 0))
        if not output:
            return None
        output, skipped = self._without(name, output, line)
        runs[key] = {"value": (output, status)}
        return skipped

    def _without(self, name: str, text: str, number: int) -> tuple[str, str]:
        """The text with that line blank or, if that cannot help, an empty text; and what was taken out."""
        self._faults[name] += 1
        lines = re.split(r"\r\n?|\n", text)
        line = "".join(lines[number - 1 : number])
        if not line.strip() or self._faults[name] > _MOST_FAULTS:
            return "", f"include : {name}"
        lines[number - 1] = ""
        return "\n".join(lines), line

    def _skip_variable(self, error: ShunterError) -> str | None:
        """All `_CONDOR_` variables have one position, so find the one without which the error goes."""
        variables = self._sources().variables(ENVIRONMENT_PREFIX)
        for name, text in variables.items():
            others = {other: value for other, value in variables.items() if other != name}
            self._answers["variables"] = {ENVIRONMENT_PREFIX: {"value": others}}
            try:
                self.load()
            except ShunterError as remaining:
                if (remaining.span, remaining.message) == (error.span, error.message):
                    continue
            return f"{name} = {text}"
        return None
