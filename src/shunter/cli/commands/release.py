"""Release held jobs in the embedded queue. They are routed afresh."""

from argparse import ArgumentParser, Namespace

from shunter.cli.actions import configure_action, run_action
from shunter.daemon.embedded.actions import RELEASE

EXAMPLE = "shunter release 12"


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    configure_action(parser)


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    return run_action(RELEASE, arguments)
