"""Build an evaluation context from the configuration. Above all, that loads the map files of `userMap()`."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from shunter.classad.eval.context import Context
from shunter.config.errors import ConfigError
from shunter.config.files import read_files, read_source
from shunter.config.table import Config
from shunter.diagnostics import Finding, warning
from shunter.routing.stock import is_stock

if TYPE_CHECKING:
    from shunter.classad.eval.usermap import UserMap


def context_for(config: Config, findings: list[Finding], clock: Callable[[], float] = time.time) -> Context:
    """Build the ClassAd evaluation context, with its user maps, from a configuration.

    Faults in map files are added to `findings`.
    """
    setting = f"{config.subsystem}_CLASSAD_USER_MAP_NAMES"
    names = config.names(setting)
    maps = {name: found for name in names if (found := _load_map(name, config, findings))}
    findings += islice(_misspelt_names(config, setting, [name for name in names if name not in maps]), 1)
    return Context(
        maps, clock, user_home=config.boolean("CLASSAD_ENABLE_USER_HOME", True), release=config.release
    )


def _misspelt_names(config: Config, setting: str, unloaded: list[str]) -> Iterator[Finding]:
    """Findings for names that stand for no map because of how the list is written."""
    for name in unloaded:
        if not name.isidentifier():
            from shunter.config.syntax_hints import listed_name_help

            if help := listed_name_help(config.get(setting), name, ""):
                message = f"map {name} is listed, but not defined"
                yield warning("unreadable-map", message, config.value_span(setting), help)


def _load_map(name: str, config: Config, findings: list[Finding]) -> "UserMap | None":
    """Load one map. As in HTCondor, a file that cannot be opened maps nothing."""
    file_setting, data_setting = f"CLASSAD_USER_MAPFILE_{name}", f"CLASSAD_USER_MAPDATA_{name}"

    if path := config.sources.locate(config.get(file_setting)):
        try:
            text = read_source(config.sources, path, findings).text
        except ConfigError as error:
            error.span = span = config.value_span(file_setting)
            if not isinstance(error.__cause__, OSError):
                raise
            if not is_stock(span):
                message = f"map {name} can't be read, so it maps nothing"
                reason = str(error.__cause__.strerror)
                findings.append(warning("unreadable-map", message, span, label=reason))
            return None
    elif not (text := config.get(data_setting)):
        return None
    from shunter.classad.eval.usermap import UserMap

    is_prefix_map = config.boolean(f"CLASSAD_USER_MAP_PREFIX_{name}", False)
    user_map = UserMap.parse(
        text,
        path or data_setting,
        prefix=is_prefix_map,
        read_files=lambda path: read_files(config.sources, path, findings),
    )
    findings += user_map.findings
    return user_map
