"""Say whether the router daemon would start and work on this host. Nothing is changed.

It checks the installed configuration, HTCondor's library, the daemon's folders, its access to each schedd,
and the keys for tokens. Run it as root. Exit status: 0 if all is well, 1 if a check fails.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from shunter.cli.render.layout import GAP, Cell, columns, print_json
from shunter.cli.render.terminal import painter
from shunter.daemon.startup.doctor import Diagnosis, diagnose
from shunter.text import counted

EXAMPLE = "shunter doctor"

_MARKS = {"ok": ("ok", "green"), "note": ("note", "cyan"), "warning": ("warning", "yellow")}
_FAILED = ("FAILED", "bold red")


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    found = sorted(diagnose(), key=lambda each: each.outcome != "failure")
    failures = sum(each.outcome == "failure" for each in found)
    if arguments.format == "json":
        print_json(found)
    else:
        paint = painter(sys.stdout)
        verdict = (
            f"{counted(failures, 'check')} failed." if failures else "The daemon would start and work here."
        )
        print(paint(verdict, "bold"), "", *columns(_rows(found), paint), sep="\n")
    return int(failures > 0)


def _rows(found: list[Diagnosis]) -> Iterator[list[Cell]]:
    for each in found:
        place = f"{each.span}: " if each.span else ""
        yield [_MARKS.get(each.outcome, _FAILED), (each.subject, ""), (place + each.message, "")]
        if each.repair:
            yield [GAP, GAP, (f"repair: {each.repair}", "bold")]
