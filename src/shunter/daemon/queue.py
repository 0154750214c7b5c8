"""The interface between the daemon and a job queue, which is a schedd or the embedded queue.

All lasting state is in the queue. The daemon looks at a source job and its copies, asks for one change, and
looks again, so it may be killed at any moment.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum, IntEnum, StrEnum, auto
from typing import TYPE_CHECKING, NamedTuple, Protocol

from shunter.classad.ad import Ad, Edits
from shunter.daemon.job import JobId
from shunter.diagnostics import ShunterError

if TYPE_CHECKING:
    from shunter.routing.router import Router


class ChangeKind(StrEnum):
    """Why a change is made. The values label log lines and metrics."""

    ROUTE = auto()
    EDIT = auto()
    WAIT = auto()
    MIRROR = auto()
    FINISH = auto()
    WITHDRAW = auto()
    GIVE_BACK = auto()
    RESPOOL = auto()
    POLICY = auto()
    DISCARD = auto()
    # Merge a hook's output into an ad.
    HOOK = auto()
    # Give a job back although it has a copy, because a hook says so.
    REROUTE = auto()
    # End the claim on a job that has finished, after its cleanup hook.
    RELEASE = auto()


class Event(IntEnum):
    """User-log events, by HTCondor's numbers."""

    EXECUTE = 1
    EVICTED = 4
    TERMINATED = 5
    ABORTED = 9
    HELD = 12


class Submission(NamedTuple):
    """A routed copy to submit, complete but for its id, and the name of its route.

    Only a schedd uses the rest: whether to spool the input files (`sandboxed`), the path of a shared X.509
    proxy, and the names of the IDTOKENs to send.
    """

    ad: Ad
    route: str
    sandboxed: bool = False
    shared_proxy: str | None = None
    tokens: tuple[str, ...] = ()


class Change(NamedTuple):
    """A request to the queue for one source job: edits to its ad, and copies to submit, edit or remove.

    `seen` is the source as the daemon saw it, or None if only copies are affected. The change is stale, and
    must not be made, if the source's JobStatus or Managed now differs from that. `edits` are for the source's
    ad, and `note` describes the change for the daemon's log.
    """

    kind: ChangeKind
    job: JobId
    note: str
    seen: Ad | None
    edits: Edits
    # The copy that the decision rests on.
    copy: JobId | None = None
    # Create this copy, and put its id in the source's RoutedToJobId.
    submit: Submission | None = None
    # Stop these copies, as condor_rm does.
    remove: tuple[JobId, ...] = ()
    # Let these completed copies leave the queue: LeaveJobInQueue = false.
    release: tuple[JobId, ...] = ()
    # Take the removed source out of the queue.
    destroy: bool = False
    # For the source's user log.
    events: tuple[Event, ...] = ()
    # Attributes to set in `copy`.
    copy_edits: Edits | None = None


GUARDED = ("JobStatus", "Managed")


class ApplyStatus(Enum):
    """What became of a change that a queue was asked to make."""

    DONE = auto()
    # The job is no longer as it was seen.
    STALE = auto()
    # Slow work comes first. The queue lists the job among its changes when that is over.
    DEFERRED = auto()
    REJECTED = auto()


class ApplyResult(NamedTuple):
    """A queue's answer to one change. `detail` is the new copy's id, or the reason for a rejection."""

    status: ApplyStatus
    detail: str = ""


class UnavailableError(ShunterError):
    """The queue cannot be used just now. Any part of the changes asked for may have been made."""


class Queue(Protocol):
    """A queue of source jobs, together with the queue that holds their routed copies."""

    # The most changes that `apply` should be given at once.
    batch_size: int

    @property
    def destination_outage(self) -> UnavailableError | None:
        """The error that kept the last `changes()` from reading the queue that holds the copies, or None.

        While there is one, `copies()` may be stale, and `apply()` is given only changes of the kind WAIT.
        """

    def changes(self) -> Iterable[JobId]:
        """Catch up, and list the source jobs that have changed or gone, or whose copies have.

        The first call lists every job. The list covers what `apply` did, even if that ended in an
        UnavailableError. This is called many times a second: it must be cheap when nothing has happened,
        and is the place for a queue's own chores.
        """

    def source(self, job: JobId) -> Ad | None:
        """Return a source job's ad, or None if it is not in the queue. The caller must not alter the ad."""

    def copies(self, job: JobId) -> Mapping[JobId, Ad]:
        """Return, by id, the jobs whose ads mark them as this router's copies of `job`."""

    def account(self, source: Ad) -> str:
        """The Unix account as which to run the job's hooks."""

    def apply(self, changes: Iterable[Change]) -> list[ApplyResult]:
        """Apply the changes, and return a result for each, in order. A rejection does not hold up the rest.

        `changes` may be a generator that plans each change on demand, so a queue can write some while the
        next are planned.
        """

    def reconfigure(self, router: Router) -> None:
        """Take up a reloaded configuration, or refuse it with a ShunterError before changing anything."""
