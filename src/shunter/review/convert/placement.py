"""Where the output can go in a config.d folder, whose files are read in order of name."""

import os
import re
from collections.abc import Callable, Iterator

from shunter.config.files import read_source
from shunter.config.loader import ConfigReader
from shunter.config.syntax import scan
from shunter.config.table import Config
from shunter.diagnostics import ShunterError, Span
from shunter.review.convert.report import Report


class Origins:
    """The file that a setting really comes from, which a `-summary` names in its headings."""

    def __init__(self, lines_of: Callable[[str], list[str]]) -> None:
        self._lines_of = lines_of

    def of(self, span: Span) -> str:
        above = reversed(self._lines_of(span.file)[: span.line])
        return next(
            (found[1] for line in above if (found := re.fullmatch(r"# from (\S*/\S+)", line))), span.file
        )


def warn_of_later_files(
    settings: set[str], place: str, config: Config, origins: Origins, report: Report
) -> None:
    """The output defines `settings` (lower case), and will have the path `place`."""
    folder, name = os.path.split(place)
    assigned = [(each.name, each.span, origins.of(each.span)) for each in config.definitions()]
    assigned = [each for each in assigned if each[0].lower() in settings and each[1].file != each[2]]
    if os.path.abspath(folder).endswith(".d") and os.path.isdir(folder or "."):
        assigned += _assignments_in(folder, settings)
    for setting, span, file in assigned:
        other_folder, other = os.path.split(file)
        if other_folder == folder and os.fsencode(other) > os.fsencode(name):
            message = f"`{other}` is read after `{name}`, and would override the output's {setting}"
            report.warn("overridden-later", message, span, "remove it there, or give the output a later name")


def _assignments_in(folder: str, settings: set[str]) -> Iterator[tuple[str, Span, str]]:
    """An assignment that extends the old value overrides nothing."""
    for path in ConfigReader("").folder_files(folder or "."):
        try:
            lines = list(scan(read_source(path, [])))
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
