"""What `condor_submit` takes on its command line, besides the file."""

from typing import NamedTuple


class SubmitArguments(NamedTuple):
    """Additions to a submit file.

    `assignments`, each `NAME=value`, are read before the file. `appended` lines are read before each of its
    `queue` lines. `queue` is what would follow `queue`, for a file that has no such line.
    """

    assignments: tuple[str, ...] = ()
    appended: tuple[str, ...] = ()
    queue: str | None = None


NO_ARGUMENTS = SubmitArguments()
