"""What the embedded queue asks of whatever runs its jobs.

The queue tells a runner what it has committed, and the runner reports what it finds. Either may be killed
at any moment: the next runner, told the same, finds the same again.
"""

from typing import NamedTuple, Protocol

from shunter.classad.ad import Ad
from shunter.daemon.job import JobId
from shunter.diagnostics import ShunterError
from shunter.routing.router import Router

# HTCondor's hold codes.
BATCH_SYSTEM, CANNOT_EXECUTE, CANNOT_OPEN_OUTPUT, CANNOT_OPEN_INPUT, BAD_FOLDER = 0, 6, 7, 8, 14
CANNOT_DELIVER, CANNOT_STAGE = 12, 13


class Run(NamedTuple):
    """One attempt at a routed job. Its program starts at most once, and no other has its `name`."""

    job: JobId
    attempt: int
    name: str
    ad: Ad
    batch_id: str
    is_running: bool
    stopping: bool


class Waiting(NamedTuple):
    batch_id: str
    reason: str


class Running(NamedTuple):
    batch_id: str
    since: int
    host: str


class Exited(NamedTuple):
    """`code` is the exit code, or minus the signal."""

    code: int
    when: int
    user_cpu: float = 0.0
    system_cpu: float = 0.0
    peak_kib: int = 0


class Failed(NamedTuple):
    """The run is over, and has no exit status."""

    reason: str
    code: int = BATCH_SYSTEM
    subcode: int = 0


Report = tuple[JobId, Waiting | Running | Exited | Failed]
STOPPED = Failed("it was stopped")


class UnrunnableError(ShunterError):
    """A job to be held rather than started."""

    def __init__(self, message: str, code: int = CANNOT_EXECUTE, subcode: int = 0, help: str = "") -> None:
        super().__init__(message, help=help)
        self.report = Failed(f"{message}{help and f': {help}'}", code, subcode)


def outcome_unknown(cause: str) -> Failed:
    return Failed(f"{cause}, so how the job ended is unknown; releasing it runs it again")


class Runner(Protocol):
    # The place that jobs go to, and what a new one waits for.
    destination: str
    first_wait: str

    def configure(self, router: Router) -> None: ...

    def tend(self, run: Run) -> None:
        """Take on a run, or note its new state."""

    def forget(self, job: JobId) -> None:
        """The end of the job's run has been committed."""

    def poll(self) -> list[Report]:
        """Cheap, after the first call. The reports are committed before the next call."""
