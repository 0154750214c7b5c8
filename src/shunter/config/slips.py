"""Name the likely cause when a file does not parse: a malformed block, or text pasted from mail."""

from shunter.config.errors import ConfigError
from shunter.config.syntax import Line
from shunter.config.text import SourceText

RULE = "block-marker"


def unclosed_block(opening: Line, body: list[SourceText]) -> ConfigError:
    return ConfigError(f"the block `{opening.name.text}` is never closed", opening.text.span(), rule=RULE)
