"""Find mistakes in a configuration. A correct one prints nothing.

Exit status: 0 if there is no error or warning, 1 if there is, 2 if a path or a sample is unusable.
"""

import difflib
import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter

from shunter.cli.options import add_config_options, add_processes_option, add_router_option, sources_for
from shunter.cli.render.check_formats import FORMATS
from shunter.cli.render.terminal import painter
from shunter.daemon.startup.preflight import setting_findings
from shunter.diagnostics import Finding, ShunterError
from shunter.lint.checking import Checker
from shunter.lint.edits import lines_of
from shunter.lint.repair import Change, is_applicable, plan_repair, write
from shunter.lint.sample_files import SampleFiles
from shunter.text import closest, counted

EXAMPLE = "shunter check -c /etc/condor-ce/config.d --jobs last-week.ads"
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def configure(parser: ArgumentParser) -> None:
    """Add the command's options."""
    add_config_options(parser)
    add_router_option(parser)
    add_processes_option(parser)
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="check each on its own, after any -c; a file in a folder named *.d stands for that folder",
    )
    parser.add_argument("--jobs", action="append", default=[], metavar="FILE", help="sample jobs")
    parser.add_argument("--slots", action="append", default=[], metavar="FILE", help="sample slot ads")
    parser.add_argument("--notes", action="store_true", help="show notes as well")
    parser.add_argument("--format", choices=FORMATS, default="text", help="how to report (default: text)")
    parser.add_argument("--fix", action="store_true", help="make the repairs that keep routing the same")
    parser.add_argument(
        "--unsafe-fixes", action="store_true", help="with --fix or --diff: also those that change it"
    )
    parser.add_argument("--diff", action="store_true", help="show the repairs, and change no file")
    parser.add_argument("--rule", metavar="NAME", help="print the page of a rule")


def run(arguments: Namespace) -> int:
    """Check the configuration, repair it if asked, and return the exit status."""
    if arguments.rule:
        return _print_page(arguments.rule)
    configurations = [[*arguments.config, path] for path in _subjects(arguments.files)] or [arguments.config]
    repeatedly = len(configurations) > 1 or arguments.fix or arguments.diff
    samples = SampleFiles(arguments.jobs, arguments.slots, repeatedly, arguments.processes)
    checker = Checker(
        not arguments.no_defaults,
        arguments.allow_commands,
        samples,
        arguments.notes,
        sources_for(arguments),
        kind=arguments.router,
        extra_rules=[setting_findings],
    )

    def check() -> list[Finding]:
        return list(dict.fromkeys(finding for paths in configurations for finding in checker.check(paths)))

    if not (arguments.fix or arguments.diff):
        return _report(check(), arguments)
    repair = plan_repair(check, checker.sources, arguments.unsafe_fixes)
    if arguments.diff:
        for change in repair.changes:
            _print_diff(change)
        summary = f"{counted(len(repair.fixed), 'finding')} would be fixed"
        if repair.fixed or repair.remaining:
            print(f"{summary}; {_summary(repair.remaining) or 'none'} would remain", file=sys.stderr)
        return _status(repair.fixed + repair.remaining)
    for change in repair.changes:
        write(change)
    if repair.fixed:
        files = ", ".join(change.file for change in repair.changes)
        print(f"fixed {counted(len(repair.fixed), 'finding')} in {files}", file=sys.stderr)
    return _report(repair.remaining, arguments)


def _subjects(files: list[str]) -> list[str]:
    """What to check for these files. pre-commit names changed files, but a part of `config.d` needs
    the rest.
    """
    subjects = []
    for file in files:
        folder = os.path.dirname(file) or "."
        is_part = os.path.isfile(file) and os.path.abspath(folder).endswith(".d")
        subjects.append(folder if is_part else file)
    return list(dict.fromkeys(subjects))


def _report(findings: list[Finding], arguments: Namespace) -> int:
    FORMATS[arguments.format](findings, sys.stdout)
    if findings and arguments.format == "text":
        sys.stdout.flush()
        print(f"\n{_summary(findings)}{_offer(findings)}", file=sys.stderr)
    return _status(findings)


def _status(findings: list[Finding]) -> int:
    return int(any(finding.severity != "note" for finding in findings))


def _summary(findings: list[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(counted(counts[kind], kind) for kind in ("error", "warning", "note") if counts[kind])


def _offer(findings: list[Finding]) -> str:
    safe, every = (sum(is_applicable(each.fix, unsafe) for each in findings) for unsafe in (False, True))
    offers = [f"`--fix` repairs {safe}"] * bool(safe) + [f"`--fix --unsafe-fixes` repairs {every}"] * (
        every > safe
    )
    return "".join(f"; {offer}" for offer in offers)


def _print_diff(change: Change) -> None:
    paint = painter(sys.stdout)
    for line in difflib.unified_diff(
        lines_of(change.before), lines_of(change.after), change.file, change.file
    ):
        text, style = line.removesuffix("\n"), _DIFF_STYLES.get(line[0])
        print(paint(text, style) if style else text)
        if text == line:
            print("\\ No newline at end of file")


def _print_page(name: str) -> int:
    from shunter.lint.pages import pages

    if name not in pages():
        meant = closest(name, pages(), 0.6)
        help = f"did you mean `{meant}`?" if meant else f"the rules are {', '.join(sorted(pages()))}"
        raise ShunterError(f"there is no rule `{name}`", help=help)
    print(pages()[name].markdown(), end="")
    return 0
