"""Print `names.txt` anew: `python -m tests.reference.name_index LIBCONDOR_UTILS...`"""

import re
import sys

from shunter.config.defaults.tables import read_tables
from shunter.config.syntax import scan
from shunter.config.text import SourceText
from shunter.release import NEWEST

HEADING = (
    "# The settings that have a default, and what each template may set. See tests/reference/name_index.py."
)


def outline(text):
    """The names that a template assigns, and its `use` lines."""
    # A default such as `$(1:1)` would end the name at its colon.
    for line in scan(SourceText.of(re.sub(r"(\$\(\d\+?):", r"\1;", text), ""), release=NEWEST):
        if line.kind in ("assignment", "block"):
            yield line.name.text.replace(";", ":")
        elif line.kind == "use":
            yield " ".join(f"use {line.name.text} : {line.value.text}".replace(";", ":").split())


def index(all_tables):
    """By lower-case name, the spelling and the outline."""
    rows = {}
    for tables in all_tables:
        for key, (name, text) in tables.defaults.items():
            if text and "." not in name:
                rows.setdefault(key, (name, {}))
        for key, (name, text) in tables.templates.items():
            rows.setdefault(key, (name, {}))[1].update(dict.fromkeys(outline(text)))
    return rows


if __name__ == "__main__":
    rows = index(map(read_tables, sys.argv[1:]))
    print(HEADING, *("\t".join([name, *items]) for _, (name, items) in sorted(rows.items())), sep="\n")
