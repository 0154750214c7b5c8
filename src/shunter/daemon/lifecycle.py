"""The life cycle of a routed job: a table from the states of a source job and its copy to the next change.

Theory of operation
-------------------
Routing a job takes three writes: claim the source, submit the copy, and link the source to it. Ending it
takes several more. The daemon can be killed between any two, and so can HTCondor's router, whose jobs it
adopts. There is no journal to replay. Instead, `TABLE` has an entry for every combination of states,
including those that only an interrupted sequence leaves behind:

- A claim with no copy is given back, and the job is routed again.
- A copy names its source, so it is found and linked even if the link was never written.
- A copy whose source is gone, unclaimed or another user's is a *stray*, and is removed. So is a second copy.
- A source that was completed but is still claimed is finished again, which is harmless to repeat.

A job cannot run twice, because a copy is made only for an unclaimed source, and strays are dealt with before
anything else. It cannot be lost, because a completed copy stays in its queue until the source has its
results. Everything here is a pure function of the ads.
"""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from shunter.classad.ad import Ad, assignments
from shunter.daemon import mirror
from shunter.daemon.job import (
    ACTIVE,
    COMPLETED,
    HELD,
    IDLE,
    REMOVED,
    SPOOLING_INPUT,
    WAIT_KIND,
    JobId,
    id_order,
    is_claimed,
    owner,
    status,
)
from shunter.daemon.queue import Change, ChangeKind, Event
from shunter.daemon.reasons import NOT_WAITING
from shunter.daemon.settings import Settings


class SourceState(Enum):
    """The state of a claimed source job. A hold that only mirrors the copy's leaves it LIVE."""

    LIVE = auto()
    HELD = auto()
    REMOVED = auto()
    COMPLETED = auto()


class CopyState(Enum):
    """The state of a claimed job's routed copy."""

    MISSING = auto()
    AWAITING_INPUT = auto()
    LIVE = auto()
    # Removed or completed, but its queue is still clearing up.
    LEAVING = auto()
    DONE = auto()


class Pair(NamedTuple):
    """A claimed source job and its routed copy, if it has one. Of several copies, `pair_up` picks one."""

    job: JobId
    source: Ad
    copy_id: JobId | None
    copy: Ad
    # The keys of further attributes to mirror, from the job's hook keyword.
    attrs_to_copy: tuple[str, ...] = ()

    @property
    def route(self) -> str:
        """The name of the route that made the copy, or empty if the copy does not say."""
        return self.copy.string("RouteName") or ""


def pair_up(job: JobId, source: Ad | None, copies: Mapping[JobId, Ad], router_name: str) -> Pair | None:
    """Pair a source job with its copy. Returns None if the job is gone or this router has not claimed it.

    Any job can call itself a copy, so only copies with the source's owner count. Of several, a live one wins.
    """
    if source is None or not is_claimed(source, router_name):
        return None
    user = owner(source)
    own = [copy_id for copy_id, copy in copies.items() if owner(copy) == user]
    if not own:
        return Pair(job, source, None, Ad())
    if len(own) > 1:
        linked = source.string("RoutedToJobId")
        own.sort(
            key=lambda c: (_is_leaving(copies[c]), status(copies[c]) not in ACTIVE, c != linked, id_order(c))
        )
    return Pair(job, source, own[0], copies[own[0]])


def decide(
    job: JobId, pair: Pair | None, copies: Mapping[JobId, Ad], settings: Settings, now: int
) -> Change | None:
    """Plan a job's next change, other than routing it, from the states of the source and its copies.

    Surplus copies are discarded first. `pair` is None for a job that is gone or unclaimed. Returns None if
    nothing needs to be done.
    """
    kept = pair.copy_id if pair else None
    if strays := {
        copy_id: copy for copy_id, copy in copies.items() if copy_id != kept and not _is_leaving(copy)
    }:
        note = f"discarded {', '.join(strays)}, a copy with no claim to this job"
        return _discarding(strays, Change(ChangeKind.DISCARD, job, note, None, {}))
    if pair is None:
        return None
    return TABLE[source_state(pair.source), copy_state(pair)](pair, settings, now)


def without_harmless_strays(
    source: Ad | None, pair: Pair | None, copies: Mapping[JobId, Ad]
) -> Mapping[JobId, Ad]:
    """Return only those of a job's copies that must still be acted on while surplus ones resist removal.

    That is the copy in `pair`, if there is one. Otherwise it is every copy with the source's owner, since
    routing the job again beside such a copy could run it twice.
    """
    if pair and pair.copy_id:
        return {pair.copy_id: pair.copy}
    return {copy_id: copy for copy_id, copy in copies.items() if source and owner(copy) == owner(source)}


def source_state(source: Ad) -> SourceState:
    """Classify a claimed source job as live, held, removed or completed.

    A job that is held only because its copy is counts as live.
    """
    current = status(source)
    if current == HELD and not mirror.hold_is_mirrored(source):
        return SourceState.HELD
    return (
        SourceState.REMOVED
        if current == REMOVED
        else SourceState.COMPLETED
        if current == COMPLETED
        else SourceState.LIVE
    )


def copy_state(pair: Pair) -> CopyState:
    """Classify a claimed job's copy: missing, awaiting its input files, live, leaving its queue, or done."""
    copy, current = pair.copy, status(pair.copy)
    if pair.copy_id is None:
        return CopyState.MISSING
    if current == COMPLETED and copy.integer("JobFinishedHookDone"):
        return CopyState.DONE
    if current in (COMPLETED, REMOVED):
        return CopyState.LEAVING
    if current == HELD and copy.integer("HoldReasonCode") == SPOOLING_INPUT and "StageInFinish" not in copy:
        return CopyState.AWAITING_INPUT
    return CopyState.LIVE


def _is_leaving(copy: Ad) -> bool:
    """Whether the copy will leave its queue without more help."""
    current = status(copy)
    return current == REMOVED or (current == COMPLETED and copy.literal("LeaveJobInQueue") is False)


def _discarding(copies: Mapping[JobId, Ad], change: Change) -> Change:
    staying = {copy_id: status(copy) for copy_id, copy in copies.items() if not _is_leaving(copy)}
    return change._replace(
        remove=tuple(copy_id for copy_id, current in staying.items() if current != COMPLETED),
        release=tuple(copy_id for copy_id, current in staying.items() if current == COMPLETED),
    )


def _ending_claim(pair: Pair, change: Change, *, done: bool = False) -> Change:
    """Add the end of the claim, and of the copy, to a change."""
    edits = change.edits | assignments({"Managed": "ScheddDone" if done else "Schedd", "ManagedManager": ""})
    copies = {pair.copy_id: pair.copy} if pair.copy_id else {}
    return _discarding(copies, change._replace(edits=edits, copy=pair.copy_id))


def _eviction(pair: Pair) -> tuple[Event, ...]:
    return (Event.EVICTED,) if status(pair.source) in ACTIVE or status(pair.copy) in ACTIVE else ()


def _follow(pair: Pair, settings: Settings, now: int) -> Change | None:
    edits, events, note = mirror.follow_status(pair.source, pair.copy, now)
    edits |= mirror.usage(pair.source, pair.copy, settings, pair.attrs_to_copy)
    if pair.copy_id and pair.source.string("RoutedToJobId") != pair.copy_id:
        edits |= assignments({"RoutedToJobId": pair.copy_id})
        if WAIT_KIND in pair.source:
            # An outage cut the routing short, and the job was told to wait for its end.
            edits |= NOT_WAITING
        note = f"linked to {pair.copy_id}" + (note and f"; {note}")
    change = Change(ChangeKind.MIRROR, pair.job, note, pair.source, edits, pair.copy_id, events=events)
    if WAIT_KIND in pair.copy and WAIT_KIND in pair.source:
        # The job waited under Shunter. HTCondor's router then routed it, and copied the reason too.
        return change._replace(edits=edits | NOT_WAITING, copy_edits=NOT_WAITING)
    return change if edits else None


def _finish(pair: Pair, settings: Settings, now: int) -> Change:
    edits = mirror.usage(pair.source, pair.copy, settings, pair.attrs_to_copy) | mirror.entering(
        pair.source, COMPLETED, now
    )
    if pair.copy_id:
        edits |= assignments({"RoutedToJobId": pair.copy_id})
    # A job can start and end between two looks at it.
    started = (Event.EXECUTE,) if status(pair.source) == IDLE else ()
    change = Change(
        ChangeKind.FINISH, pair.job, "finished", pair.source, edits, events=(*started, Event.TERMINATED)
    )
    return _ending_claim(pair, change, done=True)


def _withdraw_held(pair: Pair, settings: Settings, now: int) -> Change:
    note = "held, so taken off its route"
    return _ending_claim(
        pair, Change(ChangeKind.WITHDRAW, pair.job, note, pair.source, {}, events=_eviction(pair))
    )


def _withdraw_removed(pair: Pair, settings: Settings, now: int) -> Change:
    note, events = "removed, so taken off its route", (Event.ABORTED, *_eviction(pair))
    return _ending_claim(
        pair, Change(ChangeKind.WITHDRAW, pair.job, note, pair.source, {}, destroy=True, events=events)
    )


def _give_back(pair: Pair, settings: Settings, now: int) -> Change:
    stays_held = status(pair.source) == HELD and not settings.release_on_hold
    edits = {} if stays_held else mirror.entering(pair.source, IDLE, now)
    note = "given back to the queue: it has no copy"
    return _ending_claim(
        pair, Change(ChangeKind.GIVE_BACK, pair.job, note, pair.source, edits, events=_eviction(pair))
    )


def reroute(pair: Pair, settings: Settings, now: int, why: str) -> Change:
    """Return the change that unclaims a job and removes its copy, so that the job is routed again."""
    return _give_back(pair, settings, now)._replace(kind=ChangeKind.REROUTE, note=why)


def keeping_claim(finish: Change) -> Change:
    """Return a FINISH change that leaves the claim and the copy in place, for a later change to remove."""
    edits = {key: line for key, line in finish.edits.items() if key not in ("managed", "managedmanager")}
    return finish._replace(edits=edits, remove=(), release=())


def _respool(pair: Pair, settings: Settings, now: int) -> Change:
    """Give back a job whose input never reached its copy. The queue defers this while it is sending."""
    note = f"given back to the queue: its input files did not reach {pair.copy_id}"
    return _give_back(pair, settings, now)._replace(kind=ChangeKind.RESPOOL, note=note)


TABLE: dict[tuple[SourceState, CopyState], Callable[[Pair, Settings, int], Change | None]] = {
    (SourceState.LIVE, CopyState.MISSING): _give_back,
    (SourceState.LIVE, CopyState.AWAITING_INPUT): _respool,
    (SourceState.LIVE, CopyState.LIVE): _follow,
    (SourceState.LIVE, CopyState.LEAVING): _follow,
    (SourceState.LIVE, CopyState.DONE): _finish,
    **{(SourceState.HELD, copy): _withdraw_held for copy in CopyState},
    **{(SourceState.REMOVED, copy): _withdraw_removed for copy in CopyState},
    # HTCondor's router completes a job in several steps, and may have been stopped between them.
    **{(SourceState.COMPLETED, copy): _finish for copy in CopyState},
    (SourceState.COMPLETED, CopyState.LEAVING): _follow,
}
