"""Apply a job's TransferOutputRemaps, which has the form `name = new name; ...`."""

import re

from shunter.diagnostics import ShunterError
from shunter.release import NEWEST, Change, Release

_MAX_REMAPS = 128
_RULE = re.compile(r"((?:\\=|[^=;])*+)(?:=((?:\\;|[^;])*+))?;?")


def remap(rules: str, path: str, release: Release = NEWEST) -> str:
    """Apply `transfer_output_remaps` rules, repeatedly, to a path and its folders, and return the new path.

    Raises ShunterError if the rules form a cycle.
    """
    if not release.has(Change.REMAP_WITHOUT_TARGET_SKIPPED):
        # Such a field becomes part of the next rule's name, which then fits no file.
        rules = re.sub(r"(?:^|(?<=;))(?:[^=;]*+;)++[^=;]*+=[^;]*+;?", "", rules)
    return _remapped(remap_table(rules), path, 0)


def remap_table(rules: str) -> dict[str, str]:
    """Parse `transfer_output_remaps` into a map from old name to new. The first rule for a name wins."""
    table: dict[str, str] = {}
    for rule in _RULE.finditer(re.sub("[\t\n]", "", rules)):
        if rule[2] is not None:
            table.setdefault(rule[1].replace("\\=", "=").strip(), rule[2].replace("\\;", ";").strip())
    return table


def _remapped(table: dict[str, str], path: str, depth: int) -> str:
    if depth > _MAX_REMAPS:
        raise ShunterError(f"TransferOutputRemaps is circular, or remaps a path over {_MAX_REMAPS} times")
    if table.get(path, path) != path:
        return _remapped(table, table[path], depth + 1)
    folder, slash, name = path.rpartition("/")
    return f"{_remapped(table, folder, depth + 1)}/{name}" if slash else path
