"""How the daemon itself is doing, as the log, the collector ad, the metrics and `status` report it."""

import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

_FILE = "health.json"


class ConfigState(StrEnum):
    """Which configuration the daemon runs on."""

    # The installed one, as of the last start or reload.
    CURRENT = auto()
    # An earlier one, because the installed one was refused.
    STALE = auto()
    # None: the installed one was refused, and there is no earlier one. No job is routed.
    NONE = auto()


class Health(NamedTuple):
    """The state of the daemon itself: when it started, which configuration it runs on, and any outage.

    `loaded` is when the configuration in force was read. `outage` says why the queue is out of reach, if it
    is. `config_error` is why the installed configuration was refused, if it was. `config_files` lists the
    files that the configuration in force was read from, as `encode_stamps` writes them.
    """

    started: int
    loaded: int
    config_state: ConfigState = ConfigState.CURRENT
    config_error: str = ""
    outage: str = ""
    config_files: str = ""

    @property
    def config_summary(self) -> str:
        """One sentence on the configuration in force."""
        loaded = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.loaded))
        return {
            ConfigState.CURRENT: f"the configuration was read at {loaded}",
            ConfigState.STALE: f"the configuration is refused; the last good one stays in force ({loaded})",
            ConfigState.NONE: "the configuration is refused and none is saved, so no new job is routed",
        }[self.config_state]


def encode_stamps(stamps: Mapping[str, int]) -> str:
    """Write files and their modification times as words of the form `PATH=TIME`, with the path URL-quoted."""
    return " ".join(f"{quote(os.fsencode(path))}={stamp}" for path, stamp in stamps.items())


def decode_stamps(text: str) -> dict[str, int]:
    """The inverse of `encode_stamps`. A word of another form is skipped."""
    words = (re.fullmatch(r"(/[!-~]*)=(-?[0-9]{1,30})", word) for word in text.split() if "%00" not in word)
    return {os.fsdecode(unquote_to_bytes(word[1])): int(word[2]) for word in words if word}


def write_health(folder: str, health: Health) -> None:
    """Write the daemon's health to a file in the embedded queue's folder. A failure to write is ignored."""
    path = os.path.join(folder, _FILE)
    with suppress(OSError):
        Path(f"{path}.new").write_text(json.dumps(health._asdict()), encoding="ascii")
        os.replace(f"{path}.new", path)


def read_health(folder: str) -> Health | None:
    """Read the health file in an embedded queue's folder. Returns None if it is missing or unreadable."""
    with suppress(OSError, TypeError, ValueError):
        health = Health(**json.loads(Path(folder, _FILE).read_bytes()))
        return health._replace(config_state=ConfigState(health.config_state))
    return None
