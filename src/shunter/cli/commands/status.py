"""Show the router and its jobs on one screen. It works under either router, and only reads.

Exit status: 0 if all is well, 1 if the router is down or is not running on the installed configuration,
2 if a schedd cannot be reached.
"""

import json
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from shunter.classad.syntax.nodes import Node
from shunter.cli.expressions import parsed
from shunter.cli.render.layout import plain
from shunter.cli.render.status_text import status_lines
from shunter.cli.render.terminal import painter, printable
from shunter.diagnostics import ShunterError
from shunter.inspection.installation import open_installation
from shunter.inspection.status import Status, take_status

EXAMPLE = "shunter status --by 'AuthTokenIssuer ?: x509UserProxyVOName' --watch"

_CLEAR_SCREEN = "\x1b[H\x1b[2J"
_LONGEST_PERIOD = 86400


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("--by", metavar="EXPR", help="split the counts by this value of each job, such as Owner")
    add(
        "--watch",
        nargs="?",
        type=_period,
        const=10.0,
        metavar="SECONDS",
        help="refresh (default: every 10 s)",
    )
    add("--all", action="store_true", help="show every row, and shorten no reason")
    add("--state", metavar="DIR", help="look at this embedded queue, and not at the CE")
    add("--format", choices=("text", "json"), default="text")


def _period(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) <= _LONGEST_PERIOD:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f"`{text}` is not a number of seconds, up to a day")


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    by = None if arguments.by is None else parsed(arguments.by, old=True, subject="`--by` ")
    if arguments.watch is None:
        status = _take(arguments.state, by)
        print(_shown(status, arguments))
        return 2 if status.routes is None else int(not status.router.is_well)
    is_text = arguments.format == "text"
    while True:
        try:
            screen = _shown(_take(arguments.state, by), arguments)
        except ShunterError as error:
            # A schedd that restarts should not end the watch.
            screen = f"error: {printable(str(error))}" if is_text else json.dumps({"error": str(error)})
        if is_text:
            screen = f"{_CLEAR_SCREEN * sys.stdout.isatty()}{time.strftime('%H:%M:%S')}  {screen}\n"
        print(screen, flush=True)
        time.sleep(arguments.watch)


def _take(state: str | None, by: Node | None) -> Status:
    with open_installation(state) as installation:
        return take_status(installation, by)


def _shown(status: Status, arguments: Namespace) -> str:
    if arguments.format == "json":
        return json.dumps(plain(status), indent=None if arguments.watch else 2)
    return "\n".join(status_lines(status, painter(sys.stdout), whole=arguments.all))
