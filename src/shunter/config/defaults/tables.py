"""HTCondor's own tables of defaults and `use` templates, and what to do without them.

The tables are compiled into `libcondor_utils`. They are read from the installed HTCondor, or else from the
`htcondor` wheel, if that is of the series that Shunter follows. That takes a process and a tenth of a second,
so it waits until a file uses a template, or refers to a default that `builtins` lacks.

`names.txt` is generated from several releases, and lists which settings have a default and which ones each
template may set. It tells when the tables are needed. Without the tables, those settings get a *placeholder*
for a value. A placeholder is a macro, so it is carried along by `A = $(A) more` and dropped by `A = other`.
Expanding it raises UnknownValueError. So a result is either free of all unknown values, or is refused.
"""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from shunter.config.errors import UnknownValueError
from shunter.diagnostics import Code
from shunter.release import NEWEST, Release, installed_library, libraries_in

PLACEHOLDER_PREFIX = "SHUNTER_UNKNOWN."
_HERE = os.path.dirname(__file__)
_SECONDS = 30


class Tables(NamedTuple):
    """HTCondor's default settings and `use` templates.

    Each maps a lower-case name, `category:name` for a template, to its usual spelling and its text.
    """

    defaults: dict[str, tuple[str, str]]
    templates: dict[str, tuple[str, str]]


def placeholder(name: str) -> str:
    """Return a marker macro that stands in for a default or template whose text is not known here."""
    return f"$({PLACEHOLDER_PREFIX}{name.replace(':', '/')})"


def require_known(text: str, release: Release) -> None:
    """Raise UnknownValueError if the unexpanded text depends on a default or template that is missing here.

    Such text holds the marker macro that `placeholder` returns.
    """
    if found := re.search(rf"{re.escape(PLACEHOLDER_PREFIX)}([\w./]+)", text):
        name = found[1].replace("/", ":")
        source = f"what `use {name}` sets" if ":" in name else f"HTCondor's default for `{name}`"
        wheel = f"htcondor=={release.major}.{release.minor}.*"
        raise UnknownValueError(
            f"this depends on {source}, and HTCondor {release.major}.{release.minor} is not here to ask",
            help=f"set the value in your files, or run `{sys.executable} -m pip install '{wheel}'`",
            rule="bad-macro",
            code=Code.UNKNOWN_VALUE,
        )


def libraries() -> Iterator[tuple[str, Release]]:
    """Each `libcondor_utils` on this machine with its release: the installed one, and then a wheel's."""
    if installed := installed_library():
        yield installed
    for entry in sys.path:
        yield from libraries_in(os.path.join(entry, "htcondor.libs"))


@cache
def tables_of(release: Release) -> Tables | None:
    """Return HTCondor's default settings and `use` templates for the release's series, such as 24.0.

    They are read from a `libcondor_utils` on this machine. Returns None if none of that series can be loaded.
    """
    found = (read_tables(path) for path, its_release in libraries() if its_release[:2] == release[:2])
    return next(filter(None, found), None)


def read_tables(library: str) -> Tables | None:
    """Read the default settings and `use` templates from the `libcondor_utils` at the path `library`.

    A child process loads it. Returns None if that fails.
    """
    import json
    import subprocess

    command = [sys.executable, "-I", "-S", os.path.join(_HERE, "dump_tables.py"), library]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None
    tables = json.loads(done.stdout)
    return Tables(
        *({name.lower(): (name, text) for name, text in tables[part].items()} for part in Tables._fields)
    )


@cache
def outlines() -> Tables:
    """Read `names.txt`, which names HTCondor's defaults and templates but lacks their values.

    A template's text there lists the settings that it may set, and its own `use` lines.
    """
    with open(os.path.join(_HERE, "names.txt"), encoding="ascii") as file:
        rows = [line.rstrip("\n").partition("\t") for line in file if line[0] != "#"]
    found = Tables({}, {})
    for name, _, outline in rows:
        found[":" in name][name.lower()] = name, outline
    return found


def default_of(name: str, subsystem: str, release: Release) -> str | None:
    """Return HTCondor's unexpanded default for a setting, or None if it has none.

    If there is a default but no HTCondor library here to read it from, the result is a placeholder: a macro
    that raises UnknownValueError when expanded.
    """
    key = name.lower()
    listed = outlines().defaults.get(key)
    # A later release may have defaults that the list lacks.
    if (listed or release[:2] > NEWEST[:2]) and (tables := tables_of(release)):
        found = tables.defaults.get(f"{subsystem.lower()}.{key}") or tables.defaults.get(key)
        return found[1] if found else None
    return placeholder(listed[0]) if listed else None
