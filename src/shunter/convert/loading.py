"""Load a configuration whose routes may be in the old syntax, for comparing it with its successor."""

import time
from collections.abc import Callable

from shunter.config.syntax import scan
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.diagnostics import Finding
from shunter.routing.loading import Paths, read_config, router_from
from shunter.routing.router import Router, RouterKind
from shunter.routing.table import OLD_SETTINGS, ROUTE_PREFIX, listed_routes
from shunter.sources import Sources

# The file name in the positions of converted routes. Its lines are those that `shunter convert` prints.
CONVERTED = "<converted>"
# The rules of the findings which say that the converted routes may not do what the old ones did.
_DEPARTURES = (
    *("changed-value", "stock-change", "stock-transforms", "renamed-route"),
    *("undefined-macro", "listed-undefined", "partial-input"),
)


def load_old_router(
    paths: Paths,
    defaults: bool = True,
    allow_commands: bool = False,
    clock: Callable[[], float] = time.time,
    sources: Sources | None = None,
    kind: RouterKind | None = None,
) -> tuple[Router, list[Finding] | None]:
    """Load a router from a configuration, first converting any routes that are in the old syntax.

    The second result lists what the conversion could not carry over, and is None if there was nothing to
    convert. Raises RefusedError if an old route that is in use does not parse.
    """
    config = read_config(paths, defaults, allow_commands, sources)
    departures = _convert_in_place(config, is_ce=defaults) if _uses_old_routes(config) else None
    return router_from(config, clock, kind), departures


def _uses_old_routes(config: Config) -> bool:
    """Entries left behind in a configuration whose listed routes are all transforms are not in use."""
    listed = [(config.raw(ROUTE_PREFIX + name) or "").lstrip() for name in listed_routes(config)]
    has_entries = any(map(config.is_defined, OLD_SETTINGS))
    return any(text.startswith(("[", "/*")) for text in listed) or (
        has_entries and not (listed and all(listed))
    )


def _convert_in_place(config: Config, is_ce: bool) -> list[Finding]:
    from shunter.convert.conversion import convert

    conversion = convert(config, is_ce)
    emptied = [f"{old.name} =\n" for old in map(config.definition, OLD_SETTINGS) if old]
    for line in scan(SourceText.of(conversion.text + "".join(emptied), CONVERTED)):
        config.define(line.name.text, line.value, line.name).last = line.last
    return [
        finding
        for finding in conversion.findings
        if finding.rule in _DEPARTURES or (finding.rule, finding.severity) == ("overwritten", "warning")
    ]
