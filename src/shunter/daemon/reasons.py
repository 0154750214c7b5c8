"""Why a job waits for a route, and the attributes that show the reason in the job's ad."""

from __future__ import annotations

from enum import StrEnum, auto
from typing import NamedTuple

from shunter.classad.ad import Ad, AdView, Edits, assignments
from shunter.daemon.job import WAIT_KIND, WAIT_REASON, JobId
from shunter.daemon.log import one_line
from shunter.daemon.queue import Change, ChangeKind

WAIT_KEYS = (WAIT_REASON.lower(), WAIT_KIND.lower())
NOT_WAITING: Edits = dict.fromkeys(WAIT_KEYS)
_LONGEST_REASON = 400


class WaitKind(StrEnum):
    """Why a job waits, as a code. The values are what a job's RouteWaitKind holds, and they label metrics."""

    # The daemon has no usable configuration, or the configuration lists no route.
    HALTED = auto()
    # The job fails a rule that comes before any route, such as JOB_ROUTER_SOURCE_JOB_CONSTRAINT.
    INELIGIBLE = auto()
    TOO_LARGE = auto()
    NO_ROUTE = auto()
    ROUTE_FULL = auto()
    SHARE_FULL = auto()
    ROUTER_FULL = auto()
    THROTTLED = auto()
    TRANSFORM_FAILED = auto()
    # The transforms ran, but their result may not be submitted.
    ROUTE_UNUSABLE = auto()
    # The job still matches an EditJobInPlace route that has edited it already.
    EDITED_IN_PLACE = auto()
    # The queue rejected the copy or the edit.
    REFUSED = auto()
    # The queue has slow work to do first.
    PREPARING = auto()
    COPY_REMOVED = auto()
    COPY_LEAVING = auto()
    INPUT_FAILED = auto()
    DESTINATION_DOWN = auto()
    # Its translate hook is slow, or those of its owner's earlier jobs are.
    HOOK_RUNNING = auto()
    # A job that is on a route can have this one too.
    HOOK_FAILED = auto()
    # A fault in Shunter itself, or a reason whose kind the ad does not give.
    OTHER = auto()


# A job that waits for one of these goes as soon as there is room.
LIMIT_KINDS = frozenset({WaitKind.ROUTE_FULL, WaitKind.SHARE_FULL, WaitKind.ROUTER_FULL, WaitKind.THROTTLED})


class Wait(NamedTuple):
    """A reason for waiting: its kind for programs, and a sentence for people."""

    kind: WaitKind
    reason: str

    @classmethod
    def of(cls, job: AdView) -> Wait | None:
        """Read the wait reason from a job's ad, or return None if it has none.

        The job's owner can edit these attributes, so an unknown kind is read as `WaitKind.OTHER`.
        """
        if (reason := job.string(WAIT_REASON)) is None:
            return None
        try:
            return cls(WaitKind(job.string(WAIT_KIND) or ""), reason)
        except ValueError:
            return cls(WaitKind.OTHER, reason)

    def shown(self) -> Wait:
        """Return this reason as it is written to an ad: cut to 400 characters, and on one line.

        Backslashes become slashes, since they might not read back unchanged.
        """
        return Wait(self.kind, one_line(self.reason[:_LONGEST_REASON]).replace("\\", "/"))

    def edits(self) -> Edits:
        """The edits that show this reason in a job's ad."""
        return assignments({WAIT_REASON: self.shown().reason, WAIT_KIND: self.kind.value})


def waiting_change(job: JobId, source: Ad, wait: Wait) -> Change:
    """The change that writes a wait reason into a job's ad."""
    return Change(ChangeKind.WAIT, job, f"waits: {wait.shown().reason}", source, wait.edits())
