"""The interface between the embedded queue and whatever runs its jobs.

The queue tells a runner what it has committed, and the runner reports what it finds. The daemon may be killed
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
    """One attempt to run a routed job. Its program starts at most once, and its `name` is unique.

    `ad` is the routed copy, and `batch_id` the run's id in the runner, once it has one. `is_running` says
    that the queue has recorded its start, and `stopping` that the runner must end it.
    """

    job: JobId
    attempt: int
    name: str
    ad: Ad
    batch_id: str
    is_running: bool
    stopping: bool


class Waiting(NamedTuple):
    """A report that a run has not started, and why."""

    batch_id: str
    reason: str


class Running(NamedTuple):
    """A report that a run's program has started."""

    batch_id: str
    since: int
    host: str


class Exited(NamedTuple):
    """A report that a run's program has ended. `code` is the exit code, or minus the signal."""

    code: int
    when: int
    user_cpu: float = 0.0
    system_cpu: float = 0.0
    peak_kib: int = 0


class Failed(NamedTuple):
    """A report that a run is over with no exit status. The job is held with this reason and code."""

    reason: str
    code: int = BATCH_SYSTEM
    subcode: int = 0


Report = tuple[JobId, Waiting | Running | Exited | Failed]
STOPPED = Failed("it was stopped")


class UnrunnableError(ShunterError):
    """Raised when a job cannot be started. `report` is the `Failed` report that puts the job on hold."""

    def __init__(self, message: str, code: int = CANNOT_EXECUTE, subcode: int = 0, help: str = "") -> None:
        super().__init__(message, help=help)
        self.report = Failed(f"{message}{help and f': {help}'}", code, subcode)


def outcome_unknown(cause: str) -> Failed:
    """Build the `Failed` report, which puts the job on hold, for a run whose exit status was lost."""
    return Failed(f"{cause}, so how the job ended is unknown; releasing it runs it again")


class Runner(Protocol):
    """The interface for starting, watching and stopping jobs on a back end: this machine or Slurm."""

    # For messages: where jobs go, such as "Slurm", and the wait reason of a new run.
    destination: str
    first_wait: str

    def configure(self, router: Router) -> None:
        """Read the runner's settings from a new or reloaded configuration."""

    def track(self, run: Run) -> None:
        """Start managing a run, or note the new state of one that is managed already."""

    def forget(self, job: JobId) -> None:
        """Stop tracking the job's run, once the queue has recorded its end."""

    def poll(self) -> list[Report]:
        """Do any work that is due, and report on the runs. The reports are committed before the next call.

        It is called many times a second, and only the first call may block.
        """
