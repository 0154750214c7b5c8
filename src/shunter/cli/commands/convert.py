"""Turn old-syntax routes and job transforms into transforms, and report all that changes.

FILE is a configuration file, a config.d folder, or the output of `condor_ce_config_val -summary`.
"""

import os
import sys
from argparse import ArgumentParser, Namespace

from shunter.cli.render.findings import report
from shunter.cli.render.layout import print_json
from shunter.config.loader import htcondor_root, load_installed
from shunter.config.table import Config
from shunter.convert.conversion import Conversion, convert, read_old_config
from shunter.diagnostics import ShunterError
from shunter.routing.loading import SUBSYSTEM
from shunter.routing.table import POST_NAMES
from shunter.text import counted

EXAMPLE = "shunter convert 02-ce-slurm.conf -o /etc/condor-ce/config.d/90-routes.conf"


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="read in order; - is stdin (default: the installed configuration)",
    )
    add("-o", "--output", default="", metavar="PATH", help="write this new file, not stdout")
    add("--no-defaults", action="store_true", help="the router is not a CE's, and has no stock transforms")
    add("--allow-commands", action="store_true", help="run the commands that the files name")
    add("--format", choices=("text", "json"), default="text")


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    is_ce = not arguments.no_defaults
    if arguments.files:
        config = _read(arguments.files, is_ce, arguments.allow_commands)
    else:
        config = load_installed(SUBSYSTEM)
    conversion = convert(config, is_ce, arguments.output)
    if arguments.output:
        _write_new(arguments.output, conversion.text)
    if arguments.format == "json":
        fields = ("rule", "severity", "message", "span", "help")
        findings = [{field: getattr(each, field) for field in fields} for each in conversion.findings]
        print_json(conversion._asdict() | {"findings": findings})
    else:
        _print(conversion, with_text=not arguments.output)
    return 0


def run_for_stand_in(options: str, words: list[str]) -> int:
    """Run `transform-ads -convert` or `-convert:file FILE`, and return the exit status.

    `options` is the text after the colon. Without a file, the installed configuration is converted.
    """
    if options and not options.isdigit():
        if not "file".startswith(options) or not words:
            raise ShunterError("`-convert` takes only `:file`, followed by a file")
        conversion = convert(_read(words, is_ce=True, allow_commands=False))
    else:
        config = load_installed(SUBSYSTEM, htcondor_root())
        conversion = convert(config, is_ce=bool(config.get(POST_NAMES)))
    _print(conversion, with_text=True)
    return 0


def _write_new(path: str, text: str) -> None:
    """Write a file that does not exist yet. A device or a pipe, such as /dev/stdout, will do too."""
    mode = "w" if os.path.exists(path) and not os.path.isfile(path) else "x"
    try:
        with open(path, mode, encoding="utf-8", errors="surrogateescape") as stream:
            stream.write(text)
    except FileExistsError:
        raise ShunterError(f"`{path}` exists already", help="remove it, or pick another name") from None


def _read(files: list[str], is_ce: bool, allow_commands: bool) -> Config:
    return read_old_config(["/dev/stdin" if file == "-" else file for file in files], is_ce, allow_commands)


def _print(conversion: Conversion, with_text: bool) -> None:
    if with_text:
        sys.stdout.write(conversion.text)
        sys.stdout.flush()
    report(*conversion.findings)
    kinds = [each.kind for each in conversion.converted]
    counts = " and ".join(counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
    warnings = sum(finding.severity == "warning" for finding in conversion.findings)
    print(
        "\n" * bool(conversion.findings) + f"converted {counts}, with {counted(warnings, 'warning')}",
        file=sys.stderr,
    )
