"""From configuration files to a router."""

import os
import time
from collections.abc import Callable, Iterable

from shunter.config.loader import ConfigReader, load_installed
from shunter.config.table import Config
from shunter.diagnostics import Finding
from shunter.routing import stock
from shunter.routing.maps import context_for
from shunter.routing.router import Router
from shunter.routing.table import build_table
from shunter.sources import Sources

SUBSYSTEM = "JOB_ROUTER"
Paths = Iterable[str | os.PathLike[str]]


def load_router(
    paths: Paths = (),
    defaults: bool = True,
    allow_commands: bool = False,
    clock: Callable[[], float] = time.time,
    sources: Sources | None = None,
) -> Router:
    """Read `paths` on top of the built-in defaults or, with no paths, the installed configuration.

    Faults that HTCondor would work around are in the router's `findings`: see `Router.refuse_if_broken`.
    """
    return router_from(read_config(paths, defaults, allow_commands, sources), clock)


def read_config(
    paths: Paths = (), defaults: bool = True, allow_commands: bool = False, sources: Sources | None = None
) -> Config:
    paths = list(paths)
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


def router_from(config: Config, clock: Callable[[], float] = time.time) -> Router:
    findings: list[Finding] = list(config.findings)
    context = context_for(config, findings, clock)
    return Router(build_table(config, context, findings), config, context, findings)
