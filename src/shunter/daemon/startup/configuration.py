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
from typing import NamedTuple

from shunter.config.table import Config
from shunter.daemon.accounts import condor_account
from shunter.daemon.health import ConfigState
from shunter.daemon.log import described
from shunter.daemon.schedd.site import Site
from shunter.daemon.schedd.snapshot import as_read_by_shunter, read_installed
from shunter.daemon.settings import findings_of, setting_error
from shunter.daemon.startup.preflight import accepted, refused_settings
from shunter.daemon.startup.salvage import salvage
from shunter.daemon.startup.saved import SavedConfiguration, read_saved, saved_path
from shunter.diagnostics import Finding, RefusedError, ShunterError
from shunter.routing.loading import load_router
from shunter.routing.router import Router
from shunter.routing.table import ROUTE_NAMES
from shunter.sources import Snapshot, Sources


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
    router, skipped = salvage()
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
    if (router := salvage(_require_folders).router) is None:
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


def _require_folders(config: Config) -> None:
    """A mistyped path would stop the daemon at its lock, or leave it waiting for a schedd for ever."""
    site = Site.read(config)
    folder = os.path.dirname(site.lock) or "."
    with condor_account(config).acting():
        can_lock = os.access(site.lock if os.path.exists(site.lock) else folder, os.W_OK, effective_ids=True)
    if not can_lock or os.path.isdir(site.lock):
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
