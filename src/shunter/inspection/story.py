"""The data that `shunter why` reports for one job."""

from enum import StrEnum, auto
from typing import NamedTuple

from shunter.daemon.job import JobId
from shunter.diagnostics import Span

# How much of a clause or a value is quoted.
WIDTH = 200


class Cause(StrEnum):
    """Where a job is stuck or how it ended. A job that waits for a route has a `WaitKind` instead."""

    SPOOLING = auto()
    ROUTER_DOWN = auto()
    # Nothing is in the way, and the router has yet to act.
    NOT_YET = auto()
    # The files as they are now would route the job, but the router has not read them.
    NOT_RELOADED = auto()
    # The copy is waiting to be handed to the batch system.
    NOT_SUBMITTED = auto()
    BATCH_PENDING = auto()
    POOL_BUSY = auto()
    POOL_NO_MATCH = auto()
    RUNNING = auto()
    HELD_BY_USER = auto()
    HELD_BY_POLICY = auto()
    HELD_AFTER_ERROR = auto()
    REMOVED_BY_USER = auto()
    REMOVED_BY_POLICY = auto()
    REMOVED = auto()
    SUCCEEDED = auto()
    FAILED = auto()
    # The part that holds the answer could not be read.
    UNKNOWN = auto()


class Evidence(NamedTuple):
    """One fact that `shunter why` lists under a step, with any configuration line that it concerns."""

    text: str
    span: Span | None = None


class Step(NamedTuple):
    """One stage of a job's progress as `shunter why` shows it, such as "route" or "Slurm"."""

    stage: str
    text: str
    evidence: tuple[Evidence, ...] = ()


class Verdict(NamedTuple):
    """The conclusion of `shunter why`: the cause of a job's state, and advice on what to do.

    `text` is a sentence without its subject, the job, as in "is not routed: ...". `steps` hold the evidence.
    """

    cause: str
    text: str
    advice: str = ""
    steps: tuple[Step, ...] = ()


class Story(NamedTuple):
    """All that `shunter why` shows about one job.

    `cause`, `verdict` and `advice` are the cause, text and advice of its `Verdict`, and `steps` are the
    stages of its progress. `remarks` are asides for the user, and `unseen` says what could not be read.
    """

    job: JobId
    cause: str
    verdict: str
    advice: str
    steps: list[Step]
    remarks: list[str]
    unseen: list[str]
