"""Remove jobs from the embedded queue, stopping those that run."""

from argparse import ArgumentParser, Namespace

from shunter.cli.actions import configure_action, run_action
from shunter.daemon.embedded.actions import REMOVE

EXAMPLE = "shunter rm -constraint 'JobStatus == 5'"


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    configure_action(parser)


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    return run_action(REMOVE, arguments)
