"""Values that HTCondor has before any file is read."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shunter.config.table import Config


def builtin_value(name: str, config: "Config") -> str | None:
    return None
