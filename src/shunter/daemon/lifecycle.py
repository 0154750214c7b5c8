"""The life of a routed job: one table from the states of a source job and its copy to the next change."""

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


class Source(Enum):
    """The state of a claimed source job. A hold that only mirrors the copy's leaves it LIVE."""

    LIVE = auto()
    HELD = auto()
    REMOVED = auto()
    COMPLETED = auto()


class Copy(Enum):
    MISSING = auto()
    AWAITING_INPUT = auto()
    LIVE = auto()
    # Removed or completed, but its queue is still clearing up.
    LEAVING = auto()
    DONE = auto()


class Pair(NamedTuple):
    """A claimed source job, and the copy that counts for it, if it has one."""

    job: JobId
    source: Ad
    copy_id: JobId | None
    copy: Ad

    @property
    def route(self) -> str:
        """The name of the route that made the copy, or empty if the copy does not say."""
        return self.copy.string("RouteName") or ""


def pair_up(job: JobId, source: Ad | None, copies: Mapping[JobId, Ad], router_name: str) -> Pair | None:
    """None unless the source is claimed. Any job can call itself a copy, so the owners must agree."""
    if source is None or not is_claimed(source, router_name):
        return None
    user = owner(source)
    own = [copy_id for copy_id, copy in copies.items() if owner(copy) == user]
    if not own:
        return Pair(job, source, None, Ad())
    if len(own) > 1:
        linked = source.string("RoutedToJobId")
        own.sort(
            key=lambda c: (_is_spent(copies[c]), status(copies[c]) not in ACTIVE, c != linked, id_order(c))
        )
    return Pair(job, source, own[0], copies[own[0]])


def decide(
    job: JobId, pair: Pair | None, copies: Mapping[JobId, Ad], settings: Settings, now: int
) -> Change | None:
    """The next change for a job, apart from routing it."""
    kept = pair.copy_id if pair else None
    if strays := {
        copy_id: copy for copy_id, copy in copies.items() if copy_id != kept and not _is_spent(copy)
    }:
        note = f"discarded {', '.join(strays)}, a copy with no claim to this job"
        return _discarding(strays, Change(ChangeKind.DISCARD, job, note, None, {}))
    if pair is None:
        return None
    return TABLE[source_state(pair.source), copy_state(pair)](pair, settings, now)


def without_harmless_strays(
    source: Ad | None, pair: Pair | None, copies: Mapping[JobId, Ad]
) -> Mapping[JobId, Ad]:
    """A stray that cannot be discarded stops nothing, unless routing the job would make it run twice."""
    if pair and pair.copy_id:
        return {pair.copy_id: pair.copy}
    return {copy_id: copy for copy_id, copy in copies.items() if source and owner(copy) == owner(source)}


def source_state(source: Ad) -> Source:
    current = status(source)
    if current == HELD and not mirror.hold_is_mirrored(source):
        return Source.HELD
    return Source.REMOVED if current == REMOVED else Source.COMPLETED if current == COMPLETED else Source.LIVE


def copy_state(pair: Pair) -> Copy:
    copy, current = pair.copy, status(pair.copy)
    if pair.copy_id is None:
        return Copy.MISSING
    if current == COMPLETED and copy.integer("JobFinishedHookDone"):
        return Copy.DONE
    if current in (COMPLETED, REMOVED):
        return Copy.LEAVING
    if current == HELD and copy.integer("HoldReasonCode") == SPOOLING_INPUT and "StageInFinish" not in copy:
        return Copy.AWAITING_INPUT
    return Copy.LIVE


def _is_spent(copy: Ad) -> bool:
    """Whether the copy will leave its queue without more help."""
    current = status(copy)
    return current == REMOVED or (current == COMPLETED and copy.literal("LeaveJobInQueue") is False)


def _discarding(copies: Mapping[JobId, Ad], change: Change) -> Change:
    unspent = {copy_id: status(copy) for copy_id, copy in copies.items() if not _is_spent(copy)}
    return change._replace(
        remove=tuple(copy_id for copy_id, current in unspent.items() if current != COMPLETED),
        release=tuple(copy_id for copy_id, current in unspent.items() if current == COMPLETED),
    )


def _letting_go(pair: Pair, change: Change, *, done: bool = False) -> Change:
    """Add the end of the claim, and of the copy, to a change."""
    edits = change.edits | assignments({"Managed": "ScheddDone" if done else "Schedd", "ManagedManager": ""})
    copies = {pair.copy_id: pair.copy} if pair.copy_id else {}
    return _discarding(copies, change._replace(edits=edits, copy=pair.copy_id))


def _eviction(pair: Pair) -> tuple[Event, ...]:
    return (Event.EVICTED,) if status(pair.source) in ACTIVE or status(pair.copy) in ACTIVE else ()


def _follow(pair: Pair, settings: Settings, now: int) -> Change | None:
    edits, events, note = mirror.follow_status(pair.source, pair.copy, now)
    edits |= mirror.usage(pair.source, pair.copy, settings)
    if pair.copy_id and pair.source.string("RoutedToJobId") != pair.copy_id:
        edits |= assignments({"RoutedToJobId": pair.copy_id})
        if WAIT_KIND in pair.source:
            # An outage cut the routing short, and the job was told to wait for its end.
            edits |= NOT_WAITING
        note = f"linked to {pair.copy_id}" + (note and f"; {note}")
    return (
        Change(ChangeKind.MIRROR, pair.job, note, pair.source, edits, pair.copy_id, events=events)
        if edits
        else None
    )


def _finish(pair: Pair, settings: Settings, now: int) -> Change:
    edits = mirror.usage(pair.source, pair.copy, settings) | mirror.entering(pair.source, COMPLETED, now)
    if pair.copy_id:
        edits |= assignments({"RoutedToJobId": pair.copy_id})
    # A job can start and end between two looks at it.
    started = (Event.EXECUTE,) if status(pair.source) == IDLE else ()
    change = Change(
        ChangeKind.FINISH, pair.job, "finished", pair.source, edits, events=(*started, Event.TERMINATED)
    )
    return _letting_go(pair, change, done=True)


def _withdraw_held(pair: Pair, settings: Settings, now: int) -> Change:
    note = "held, so taken off its route"
    return _letting_go(
        pair, Change(ChangeKind.WITHDRAW, pair.job, note, pair.source, {}, events=_eviction(pair))
    )


def _withdraw_removed(pair: Pair, settings: Settings, now: int) -> Change:
    note, events = "removed, so taken off its route", (Event.ABORTED, *_eviction(pair))
    return _letting_go(
        pair, Change(ChangeKind.WITHDRAW, pair.job, note, pair.source, {}, destroy=True, events=events)
    )


def _give_back(pair: Pair, settings: Settings, now: int) -> Change:
    stays_held = status(pair.source) == HELD and not settings.release_on_hold
    edits = {} if stays_held else mirror.entering(pair.source, IDLE, now)
    note = "given back to the queue: it has no copy"
    return _letting_go(
        pair, Change(ChangeKind.GIVE_BACK, pair.job, note, pair.source, edits, events=_eviction(pair))
    )


def _respool(pair: Pair, settings: Settings, now: int) -> Change:
    """The queue defers this for as long as it is sending the input."""
    note = f"given back to the queue: its input files did not reach {pair.copy_id}"
    return _give_back(pair, settings, now)._replace(kind=ChangeKind.RESPOOL, note=note)


TABLE: dict[tuple[Source, Copy], Callable[[Pair, Settings, int], Change | None]] = {
    (Source.LIVE, Copy.MISSING): _give_back,
    (Source.LIVE, Copy.AWAITING_INPUT): _respool,
    (Source.LIVE, Copy.LIVE): _follow,
    (Source.LIVE, Copy.LEAVING): _follow,
    (Source.LIVE, Copy.DONE): _finish,
    **{(Source.HELD, copy): _withdraw_held for copy in Copy},
    **{(Source.REMOVED, copy): _withdraw_removed for copy in Copy},
    # HTCondor's router completes a job in several steps, and may have been stopped between them.
    **{(Source.COMPLETED, copy): _finish for copy in Copy},
    (Source.COMPLETED, Copy.LEAVING): _follow,
}
