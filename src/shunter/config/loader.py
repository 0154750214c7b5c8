"""Read configuration files in HTCondor's order."""

import os

from shunter.config.conditions import Branches
from shunter.config.errors import ConfigError, excerpt
from shunter.config.files import (
    clean_source,
    read_include,
    read_source,
)
from shunter.config.macros import expand
from shunter.config.syntax import CONDITIONALS, scan
from shunter.config.table import Config
from shunter.config.text import BLANKS, SourceText

CE_ROOT = "/etc/condor-ce/condor_config"
ENVIRONMENT_FILE = "<Environment>"
_ENVIRONMENT_PREFIX = "_condor_"


class ConfigReader:
    """Adds to `config`, source by source."""

    def __init__(self, subsystem: str, allow_commands: bool = False, local_name: str = "") -> None:
        self.config = Config(subsystem, allow_commands, local_name)
        self._includes = 0

    def read_path(self, path: str | os.PathLike[str]) -> None:
        path = os.fspath(path)
        for file in (
            sorted(os.path.join(path, n) for n in os.listdir(path)) if os.path.isdir(path) else [path]
        ):
            self.config.files.append(file)
            self._read(read_source(file, self.config.findings))

    def read_text(self, text: str, name: str) -> None:
        self._read(clean_source(text, name, self.config.findings))

    def apply_environment(self) -> None:
        for variable, text in os.environ.items():
            name = variable[len(_ENVIRONMENT_PREFIX) :]
            if name and variable.lower().startswith(_ENVIRONMENT_PREFIX):
                value = SourceText.of(text.lstrip(BLANKS), ENVIRONMENT_FILE)
                self.config.define(name, value, value.span())

    def _read(self, source: SourceText) -> None:
        branches = Branches()
        config = self.config
        for line in scan(source, active=lambda: branches.active):
            if line.kind in CONDITIONALS:
                branches.follow(line, config)
            elif not branches.active:
                continue
            elif line.kind in ("assignment", "block"):
                config.define(expand(line.name.text, config), line.value, line.name.span())
            elif line.kind == "include":
                if inner := read_include(line, config, config.findings, config.allow_commands):
                    self._read(inner)
            else:
                raise ConfigError(f"{excerpt(line.text.text)} is not an assignment", line.text.span())
        branches.close()


def load_installed(subsystem: str, default_root: str = CE_ROOT) -> Config:
    reader = ConfigReader(subsystem, allow_commands=True)
    reader.read_path(os.environ.get("CONDOR_CONFIG", default_root))
    reader.apply_environment()
    return reader.config
