"""Warn when a later file in a config.d folder would override the converted output."""

import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from itertools import filterfalse

from shunter.config.files import read_source
from shunter.config.loader import ConfigReader
from shunter.config.syntax import scan
from shunter.config.table import Config
from shunter.convert.entries import extends
from shunter.convert.report import ConversionLog
from shunter.diagnostics import ShunterError, Span
from shunter.sources import Sources

_HEADING = re.compile(r"# from (\S*/\S+)")


class OriginFinder:
    """Finds a setting's original file, from the `# from FILE` headings of `condor_config_val -summary`."""

    def __init__(self, lines_of: Callable[[str], list[str]]) -> None:
        self._lines_of = lines_of
        self._headings = cache(self._find_headings)

    def of(self, span: Span) -> str:
        """Return the file named by the last `# from` heading above `span`, or else the span's own file."""
        headings = self._headings(span.file)
        return headings[bisect_left(headings, (span.line, "")) - 1][1]

    def _find_headings(self, file: str) -> list[tuple[int, str]]:
        lines = enumerate(self._lines_of(file), 1)
        return [(0, file), *((n, found[1]) for n, line in lines if (found := _HEADING.fullmatch(line)))]


def is_in_config_folder(path: str) -> bool:
    """Whether the name of the file's folder ends in `.d`, as config.d does."""
    return os.path.dirname(os.path.abspath(path)).endswith(".d")


def warn_of_later_files(
    settings: set[str], place: str, config: Config, origins: OriginFinder, report: ConversionLog
) -> None:
    """Warn of each of `settings` (lower case) that a later file would override in the converted output.

    `place` is the output's path. Later files are those in its folder whose names sort after it.
    """
    folder, name = os.path.split(place)
    replacing = (next(filterfalse(extends, config.history(setting)), None) for setting in sorted(settings))
    assigned = [(each.name, each.span, origins.of(each.span)) for each in replacing if each]
    if is_in_config_folder(place) and config.sources.is_folder(folder or "."):
        assigned += _assignments_in(config.sources, folder, settings)
    once = {(file, setting.lower()): (setting, span, file) for setting, span, file in assigned}
    for setting, span, file in once.values():
        other_folder, other = os.path.split(file)
        if other_folder == folder and os.fsencode(other) > os.fsencode(name):
            message = f"`{other}` is read after `{name}`, and would override the output's {setting}"
            report.warn("overridden-later", message, span, "remove it there, or give the output a later name")


def _assignments_in(sources: Sources, folder: str, settings: set[str]) -> Iterator[tuple[str, Span, str]]:
    """The folder's assignments that replace one of these settings, and do not merely extend it."""
    for path in ConfigReader("", sources=sources).folder_files(folder or "."):
        try:
            lines = list(scan(read_source(sources, path, [])))
        except ShunterError:
            continue
        for line in lines:
            key = line.name.text.lower().removeprefix("job_router.")
            if (
                line.kind in ("assignment", "block")
                and key in settings
                and f"$({key})" not in line.value.text.lower()
            ):
                yield line.name.text, line.name.span(), os.path.join(folder, os.path.basename(path))
