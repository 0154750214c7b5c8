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
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from shunter.config.errors import ConfigError
from shunter.config.table import Config
from shunter.daemon.accounts import condor_account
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
from shunter.routing.table import ROUTE_NAMES
from shunter.sources import Snapshot, Sources

_MOST_ATTEMPTS = 200


class Configuration(NamedTuple):
    """The configuration that the daemon runs on: its router, and a recording from which to load it again.

    If it is a fallback, `state` says which, and `errors` say why the installed configuration was refused.
    """

    router: Router
    recording: SavedConfiguration
    state: ConfigState = ConfigState.CURRENT
    errors: tuple[Finding, ...] = ()


def why_halted(state: ConfigState, error: Finding) -> str:
    """Return the wait reason for all jobs if a refused configuration stops routing, and otherwise "".

    Routing stops if there is no earlier configuration to fall back on. It also stops if the refused one has
    an empty list of routes, unless a line that could not be read might have added to the list.
    """
    if state is ConfigState.NONE:
        return f"the router's configuration is refused: {described(error)}"
    router, skipped = _salvage()
    names = router.config.definition(ROUTE_NAMES) if router else None
    if names is None or names.written.text.strip() or re.search(r"(?i)route_names|include", skipped):
        return ""
    return f"{ROUTE_NAMES} is empty at {names.span}, so routing is stopped"


def installed_configuration() -> Configuration:
    """Load the configuration from the installed files. Raises ShunterError if the daemon cannot run on it."""
    sources, now = Sources(record=True), int(time.time())
    router = accepted(load_router(sources=sources, kind="shunter"))
    _require_folders(router.config)
    return Configuration(router, SavedConfiguration(now, sources.snapshot(), read_installed()))


def configuration_at_start() -> Configuration:
    """Load the installed configuration or, failing that, the last saved one, or else a salvaged one.

    A salvaged configuration is the installed one without its bad lines, and routes no new job. Raises a
    ShunterError only if nothing can be salvaged, as when there is no root file.
    """
    try:
        return installed_configuration()
    except (ShunterError, OSError) as error:
        errors = findings_of(error)
    try:
        if saved := read_saved(saved_path()):
            return Configuration(restored_router(saved.answers), saved, ConfigState.STALE, tuple(errors))
    except ShunterError as error:
        errors = [*errors, *findings_of(error)]
    if (router := _salvage(_require_folders)[0]) is None:
        raise RefusedError(errors)
    try:
        htcondor = read_installed()
    except ShunterError:
        htcondor = as_read_by_shunter(router.config)
    return Configuration(router, SavedConfiguration(0, {}, htcondor), ConfigState.NONE, tuple(errors))


def restored_router(answers: Snapshot) -> Router:
    """Build a router from the file contents and command outputs recorded in a saved configuration."""
    router = load_router(sources=Sources(replay=answers), kind="shunter")
    if errors := refused_settings(router):
        raise RefusedError(errors)
    return router


def salvaged_router() -> Router | None:
    """Load the installed configuration without the lines that keep it from loading; None if that fails.

    The routes may have errors.
    """
    return _salvage()[0]


def _salvage(check: Callable[[Config], None] = lambda config: None) -> tuple[Router | None, str]:
    """The router, and the text that was skipped. A line is also skipped if `check` raises an error for it."""
    skipped = ""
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
            check(router.config)
        except ShunterError as error:
            if (text := _skip_cause(error, sources)) is None:
                break
            skipped += f"{text}\n"
            answers |= {kind: answers.get(kind, {}) | new for kind, new in sources.snapshot().items()}
        else:
            # With nothing left of the files, the defaults would name some other router's jobs.
            return router if router.config.definitions() else None, skipped
    return None, skipped


def _require_folders(config: Config) -> None:
    """A mistyped path would stop the daemon at its lock, or leave it waiting for a schedd for ever."""
    site = Site.read(config)
    folder = os.path.dirname(site.lock) or "."
    with condor_account(config).acting():
        can_lock = os.access(site.lock if os.path.exists(site.lock) else folder, os.W_OK, effective_ids=True)
    if not can_lock:
        suspects = ["JOB_ROUTER_LOCK"]
        suspects += ["JOB_ROUTER_NAME"] if "/" in config.get("JOB_ROUTER_NAME") else []
        suspects += ["CONDOR_IDS"] if os.path.isdir(folder) else []
        name = next(filter(config.definition, suspects), "LOCK")
        raise setting_error(config, name, f"leaves the router unable to write its lock, {site.lock}")
    for number, schedd in enumerate((site.source, site.target), 1):
        settings = (f"JOB_ROUTER_SCHEDD{number}_{name}" for name in ("JOB_QUEUE_LOG", "SPOOL"))
        setting, folder = next(filter(config.definition, settings), None), os.path.dirname(schedd.log)
        if setting and not os.path.isdir(folder):
            raise setting_error(config, setting, f"needs the folder {folder}, which does not exist")


def _skip_cause(error: ShunterError, sources: Sources) -> str | None:
    """Draft the faulty file with the line blank, or else empty. Returns what was skipped, if anything."""
    span = error.span
    file = span.file if span else error.file if isinstance(error, ConfigError) else ""
    key = os.path.realpath(file)
    if not os.path.lexists(file) or sources.drafts.get(key) == "":
        return None
    lines: list[str] = []
    with suppress(OSError):
        lines = re.split(r"\r\n?|\n", sources.read(file))
    if span and (line := "".join(lines[span.line - 1 : span.line])).strip():
        lines[span.line - 1] = ""
        sources.drafts[key] = "\n".join(lines)
        return line
    sources.drafts[key] = ""
    return f"include : {file}"
