"""Hold jobs in the embedded queue. A running job is stopped, and starts over once it is released."""

from argparse import ArgumentParser, Namespace

from shunter.cli.actions import configure_action, run_action
from shunter.daemon.embedded.actions import HOLD

EXAMPLE = "shunter hold 12.0 --reason 'wrong input'"


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    configure_action(parser)


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    return run_action(HOLD, arguments)
