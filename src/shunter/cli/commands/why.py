"""Say where a job is stuck, or how it ended, and what to do. It works under either router, and only reads.

ID is a job such as 1234.0, its routed copy, or its number in Slurm, in the queue or in history.
Exit status: 0 if the job is running or has succeeded, 1 if not, 2 if it cannot be found.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from shunter.cli.render.layout import GAP, PLACE, Cell, columns, print_json
from shunter.cli.render.terminal import painter, printable
from shunter.inspection.installation import open_installation
from shunter.inspection.story import Cause, Story
from shunter.inspection.why import tell_story
from shunter.text import clipped

EXAMPLE = "shunter why 1234.0"

_MOST_EVIDENCE = 12
_LONGEST_LINE = 600


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("id", metavar="ID", help="a job, a copy, or a number in Slurm")
    kinds = parser.add_mutually_exclusive_group()
    for kind, what in ("copy", "a routed copy"), ("slurm", "a job in Slurm"):
        kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, help=f"ID is {what}")
    parser.add_argument("--state", metavar="DIR", help="look in this embedded queue, and not at the CE")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(arguments: Namespace) -> int:
    """Run the command, and return its exit status."""
    with open_installation(arguments.state) as installation:
        story = tell_story(installation, arguments.id, arguments.kind)
    if arguments.format == "json":
        print_json(story)
    else:
        print(*_lines(story), sep="\n")
    return int(story.cause not in (Cause.RUNNING, Cause.SUCCEEDED))


def _lines(story: Story) -> Iterator[str]:
    paint = painter(sys.stdout)
    yield paint(_shown(f"Job {story.job} {story.verdict}").removesuffix(".") + ".", "bold")
    if story.advice:
        # Whole, because the command to run comes last.
        yield printable(story.advice)
    yield ""
    yield from columns(_rows(story), paint)
    notes = [*(f"Note: {each}" for each in story.remarks), *(f"Not seen: {each}" for each in story.unseen)]
    yield from [""] * bool(notes) + [paint(_shown(note), "yellow") for note in notes]


def _rows(story: Story) -> Iterator[list[Cell]]:
    for step in story.steps:
        yield [(step.stage, "bold"), (_shown(step.text), "")]
        last = None
        for text, span in step.evidence[:_MOST_EVIDENCE]:
            if span and span != last:
                yield [GAP, (str(span), PLACE)]
            yield [GAP, ("  " + _shown(text), "")]
            last = span
        if (more := len(step.evidence) - _MOST_EVIDENCE) > 0:
            yield [GAP, (f"and {more:,} more, which `--format json` lists", "dim")]


def _shown(text: str) -> str:
    return printable(clipped(text, _LONGEST_LINE))
