"""Choose a command, run it, and turn failures into messages and exit statuses."""

import atexit
import gc
import os
import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from shunter import __version__
from shunter.diagnostics import RefusedError, ShunterError
from shunter.release import OPTION_HELP, following

if TYPE_CHECKING:
    from argparse import ArgumentParser

# These take HTCondor's one-dash flags. A module has a docstring, EXAMPLE, FLAGS and run(flags).
STAND_INS = {
    "job-router-info": "for condor_job_router_info",
    "transform-ads": "for condor_transform_ads",
    "config-val": "for condor_config_val",
}
# Every command, by task. Any other module has a docstring, EXAMPLE, configure(parser) and run(arguments).
TASKS = {
    "find out what happens to a job": {
        "why": "say where a job on a CE is stuck, or how it ended",
        "explain": "say why a job takes its route, and who wrote each attribute",
        "match": "say why a job does or doesn't start",
        "route": "print the routed jobs",
        "eval": "evaluate a ClassAd expression",
    },
    "change routes safely": {
        "check": "find mistakes in a configuration",
        "test": "run a site's route tests",
        "diff": "show what a configuration change does to real jobs",
        "prove": "answer a question for every possible job",
        "convert": "turn old-syntax routes into transforms",
    },
    "run the router": {
        "status": "show the router and its jobs at a glance",
        "doctor": "say whether the daemon would start and work on this host",
        "serve": "run the router daemon",
    },
    "use the embedded queue": {
        "submit": "add jobs",
        "q": "list jobs",
        "hold": "hold jobs",
        "release": "release held jobs",
        "rm": "remove jobs",
    },
    "stand in for HTCondor's tools": STAND_INS,
}
COMMANDS = [name for commands in TASKS.values() for name in commands if name not in STAND_INS]
UNUSABLE_INPUT = 2
INTERRUPTED = 130
BROKEN_PIPE = 141
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(argv: list[str] | None = None) -> int:
    """Run the `shunter` command, and return its exit status."""
    # Searching for cycles, as modules load and again at exit, would take an eighth of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # Python leaves None for a stream that the caller has closed.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # Bytes in a job that are not UTF-8 pass through unchanged.
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        return _fail(ShunterError(f"{subject}{error.strerror or error}"))
    except ShunterError as error:
        return _fail(error)
    return status


def router_main() -> int:
    """Run `shunter-router`: the daemon, as condor_master starts it."""
    return main(["serve", *sys.argv[1:]])


def _fail(error: ShunterError) -> int:
    from shunter.cli.render.findings import report

    report(*error.findings if isinstance(error, RefusedError) else [error.finding()])
    return UNUSABLE_INPUT


def _module(command: str) -> ModuleType:
    return import_module("shunter.cli.commands." + command.replace("-", "_"))


def _dispatch(argv: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        _complete()
    command = argv[0] if argv else ""
    if command in STAND_INS:
        from shunter.cli.flags import run_stand_in

        return run_stand_in(command, _module(command), argv[1:])
    if command not in COMMANDS:
        parser, _ = _overview()
        parser.parse_args(argv)
        parser.print_help(sys.stderr)
        return UNUSABLE_INPUT
    import argparse

    module = _module(command)
    parser = argparse.ArgumentParser(
        prog=f"shunter {command}",
        description=module.__doc__,
        epilog=f"example:\n  {module.EXAMPLE}",
        # Left to find the width itself, argparse loads `shutil` and with it every compression library.
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=_help_width()),
    )
    module.configure(parser)
    parser.add_argument("--htcondor", metavar="VERSION", help=OPTION_HELP)
    arguments = parser.parse_intermixed_args(argv[1:])
    with following(arguments.htcondor):
        status: int = module.run(arguments)
    return status


def _help_width() -> int:
    return ((sys.stdout.isatty() and os.get_terminal_size().columns) or 80) - 2


def _overview() -> "tuple[ArgumentParser, dict[str, ArgumentParser]]":
    import argparse

    sections = [
        "\n".join([f"{task}:", *(f"  {name:<17}{summary}" for name, summary in commands.items())])
        for task, commands in TASKS.items()
    ]
    parser = argparse.ArgumentParser(
        prog="shunter",
        description="\n\n".join(["A job router for HTCondor-CE that says why.", *sections]),
        epilog="example:\n  shunter explain -c site.conf jobs.ads",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"shunter {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", help="`shunter COMMAND --help` lists its options")
    return parser, {name: commands.add_parser(name) for name in (*COMMANDS, *STAND_INS)}


def _complete() -> None:
    import argcomplete

    parser, subparsers = _overview()
    for command in subparsers.keys() & os.environ.get("COMP_LINE", "").split()[1:2]:
        if command in COMMANDS:
            _module(command).configure(subparsers[command])
        else:
            for flag in _module(command).FLAGS:
                subparsers[command].add_argument(f"-{flag.name}", nargs="?", help=flag.help)
    argcomplete.autocomplete(parser)
