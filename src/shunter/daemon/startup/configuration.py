"""Choose the configuration that the daemon runs on, so that a slip in the files never stops a CE.

There are three, in order of preference:

1. The installed one, if `preflight` accepts it and HTCondor's library can read it.
2. The saved one: the last that was accepted. It is not judged again, so that a stricter release of Shunter
   cannot refuse both.
3. What can be salvaged of the installed one by skipping each line that is at fault. That is enough to find
   the schedds and the log, but not to be trusted with routing. Since a skipped line may have named a
   schedd, the daemon also acts on no job's absence in this state (see `Daemon`).
"""

import os
import re
import time
from contextlib import suppress
from typing import NamedTuple

from shunter.config.errors import ConfigError
from shunter.config.table import Config
from shunter.daemon.health import ConfigState
from shunter.daemon.log import described
from shunter.daemon.schedd.site import Site
from shunter.daemon.schedd.snapshot import as_read_by_shunter, read_installed
from shunter.daemon.settings import findings_of, setting_error
from shunter.daemon.startup.preflight import accepted, refused_settings
from shunter.daemon.startup.saved import SavedConfiguration, read_saved, saved_path
from shunter.diagnostics import Finding, RefusedError, ShunterError
from shunter.routing.loading import load_router
from shunter.routing.router import Router
from shunter.sources import Snapshot, Sources

_MOST_ATTEMPTS = 200


class Configuration(NamedTuple):
    """A router, and where it came from. `errors` say why the installed configuration is not the one."""

    router: Router
    recording: SavedConfiguration
    state: ConfigState = ConfigState.CURRENT
    errors: tuple[Finding, ...] = ()

    @property
    def halted(self) -> str:
        """The reason that jobs are given for waiting, if there is no configuration to route them by."""
        if self.state is ConfigState.NONE:
            return halt_reason(self.errors[0])
        return ""


def halt_reason(error: Finding) -> str:
    """What waiting jobs are told while this error leaves the daemon without a configuration."""
    return f"the router's configuration is refused: {described(error)}"


def installed_configuration() -> Configuration:
    """The installed configuration. Raises a ShunterError if it is refused."""
    sources, now = Sources(record=True), int(time.time())
    router = accepted(load_router(sources=sources, kind="shunter"))
    _require_folders(router.config)
    return Configuration(router, SavedConfiguration(now, sources.snapshot(), read_installed()))


def configuration_at_start() -> Configuration:
    """The best of the three. Raises a ShunterError only if nothing can be salvaged, as with no root file."""
    try:
        return installed_configuration()
    except (ShunterError, OSError) as error:
        errors = findings_of(error)
    try:
        if saved := read_saved(saved_path()):
            return Configuration(restored_router(saved.answers), saved, ConfigState.STALE, tuple(errors))
    except ShunterError as error:
        errors = [*errors, *findings_of(error)]
    if (router := salvaged_router()) is None:
        raise RefusedError(errors)
    try:
        htcondor = read_installed()
    except ShunterError:
        htcondor = as_read_by_shunter(router.config)
    return Configuration(router, SavedConfiguration(0, {}, htcondor), ConfigState.NONE, tuple(errors))


def restored_router(answers: Snapshot) -> Router:
    """Load a saved configuration again."""
    router = load_router(sources=Sources(replay=answers), kind="shunter")
    if errors := refused_settings(router):
        raise RefusedError(errors)
    return router


def salvaged_router() -> Router | None:
    """The installed configuration without the lines that keep it from loading. Its routes may have errors."""
    answers: Snapshot = {}
    drafts: dict[str, str] = {}
    for _ in range(_MOST_ATTEMPTS):
        # Replaying the last attempt keeps each command from being run again.
        sources = Sources(record=True, replay=answers)
        sources.drafts = drafts
        try:
            router = load_router(sources=sources, kind="shunter")
            if errors := refused_settings(router):
                raise RefusedError(errors)
            _require_folders(router.config)
        except ShunterError as error:
            if not _skip_cause(error, sources):
                break
            answers |= {kind: answers.get(kind, {}) | new for kind, new in sources.snapshot().items()}
        else:
            # With nothing left of the files, the defaults would name some other router's jobs.
            return router if router.config.definitions() else None
    return None


def _require_folders(config: Config) -> None:
    """A mistyped folder would stop the daemon at its lock, or leave it waiting for a schedd for ever."""
    site = Site.read(config)
    for path, settings in (
        (site.lock, ["JOB_ROUTER_LOCK", "LOCK"]),
        (site.source.log, ["JOB_ROUTER_SCHEDD1_JOB_QUEUE_LOG", "JOB_ROUTER_SCHEDD1_SPOOL"]),
        (site.target.log, ["JOB_ROUTER_SCHEDD2_JOB_QUEUE_LOG", "JOB_ROUTER_SCHEDD2_SPOOL"]),
    ):
        folder, name = os.path.dirname(path), next(filter(config.definition, settings), None)
        if name and folder and not os.path.isdir(folder):
            raise setting_error(config, name, f"needs the folder {folder}, which does not exist")


def _skip_cause(error: ShunterError, sources: Sources) -> bool:
    """Draft the faulty file with the line blank, or else empty. Says whether there was anything to skip."""
    span = error.span
    file = span.file if span else error.file if isinstance(error, ConfigError) else ""
    key = os.path.realpath(file)
    if not os.path.lexists(file) or sources.drafts.get(key) == "":
        return False
    lines: list[str] = []
    with suppress(OSError):
        lines = re.split(r"\r\n?|\n", sources.read(file))
    if span and "".join(lines[span.line - 1 : span.line]).strip():
        lines[span.line - 1] = ""
        sources.drafts[key] = "\n".join(lines)
    else:
        sources.drafts[key] = ""
    return True
