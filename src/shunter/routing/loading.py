"""Read configuration files and build a router from them."""

import os
import time
from collections.abc import Callable, Iterable

from shunter.config.loader import ConfigReader, load_installed
from shunter.config.table import Config
from shunter.diagnostics import Finding
from shunter.routing import stock
from shunter.routing.maps import context_for
from shunter.routing.router import Router, RouterKind
from shunter.routing.table import build_table
from shunter.sources import CE_FOLDER, Sources, path_list

SUBSYSTEM = "JOB_ROUTER"
Paths = Iterable[str | os.PathLike[str]]


def load_router(
    paths: Paths = (),
    defaults: bool = True,
    allow_commands: bool = False,
    clock: Callable[[], float] = time.time,
    sources: Sources | None = None,
    kind: RouterKind | None = None,
) -> Router:
    """Load a router from `paths`, over the built-in defaults, or else from the installed configuration.

    Faults that HTCondor would work around are in the router's `findings`: see `Router.refuse_if_broken`.
    """
    return router_from(read_config(paths, defaults, allow_commands, sources), clock, kind)


def read_config(
    paths: Paths = (), defaults: bool = True, allow_commands: bool = False, sources: Sources | None = None
) -> Config:
    """Read the configuration in `paths` or, if there are none, the installed one.

    With `defaults`, the built-in CE defaults are read too, some before `paths` and some after.
    """
    paths = path_list(paths)
    if not paths and sources and sources.root:
        paths = [sources.locate(f"{CE_FOLDER}/config.d")]
    if not paths:
        return load_installed(SUBSYSTEM, sources=sources)
    reader = ConfigReader(SUBSYSTEM, allow_commands, sources=sources)
    if defaults:
        reader.read_text(stock.text_of(stock.BEFORE_SITE), stock.BEFORE_SITE)
    for path in paths:
        reader.read_path(path)
    reader.read_local_sources()
    if defaults:
        reader.read_text(stock.text_of(stock.AFTER_SITE), stock.AFTER_SITE)
    reader.apply_environment()
    return reader.config


def router_from(
    config: Config, clock: Callable[[], float] = time.time, kind: RouterKind | None = None
) -> Router:
    """Build a router from a loaded configuration.

    `kind` says whose matching to follow, HTCondor's or Shunter's. By default it is that of the program which
    the `JOB_ROUTER` setting names.
    """
    findings: list[Finding] = list(config.findings)
    context = context_for(config, findings, clock)
    return Router(
        build_table(config, context, findings), config, context, findings, kind or configured_kind(config)
    )


def configured_kind(config: Config) -> RouterKind:
    """Return "shunter" if the `JOB_ROUTER` setting names the program shunter-router, or else "htcondor"."""
    return "shunter" if os.path.basename(config.get("JOB_ROUTER")) == "shunter-router" else "htcondor"
