"""The settings that ClassAd functions depend on: above all, the map files that `userMap()` reads."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from shunter.classad.context import Context
from shunter.config.table import Config
from shunter.diagnostics import Finding
from shunter.routing.stock import is_stock

if TYPE_CHECKING:
    from shunter.classad.usermap import UserMap


def context_for(config: Config, findings: list[Finding], clock: Callable[[], float] = time.time) -> Context:
    names = config.names(f"{config.subsystem}_CLASSAD_USER_MAP_NAMES")
    maps = {name: found for name in names if (found := _load_map(name, config, findings))}
    return Context(maps, clock, user_home=config.boolean("CLASSAD_ENABLE_USER_HOME", True))


def _load_map(name: str, config: Config, findings: list[Finding]) -> "UserMap | None":
    """As in HTCondor, a map that can't be read maps nothing."""
    file_setting, data_setting = f"CLASSAD_USER_MAPFILE_{name}", f"CLASSAD_USER_MAPDATA_{name}"
    if path := config.get(file_setting):
        try:
            with open(path, encoding="utf-8-sig", errors="surrogateescape") as stream:
                text = stream.read()
        except OSError as error:
            span = config.value_span(file_setting)
            if not is_stock(span):
                message = f"map {name} can't be read, so it maps nothing"
                findings.append(Finding("unreadable-map", "warning", message, span, str(error.strerror)))
            return None
    elif not (text := config.get(data_setting)):
        return None
    from shunter.classad.usermap import UserMap

    is_prefix_map = config.boolean(f"CLASSAD_USER_MAP_PREFIX_{name}", False)
    user_map = UserMap.parse(text, path or data_setting, prefix=is_prefix_map)
    findings += user_map.findings
    return user_map
