"""The edits that change a job's status, and that make a source job show what its copy is doing."""

from collections.abc import Sequence

from shunter.classad.ad import Ad, Edits, assignments, renamed
from shunter.daemon.job import (
    ACTIVE,
    COMPLETED,
    HELD,
    IDLE,
    REMOVED,
    RUNNING,
    SPOOLING_INPUT,
    SUSPENDED,
    TRANSFERRING_OUTPUT,
    status,
)
from shunter.daemon.queue import Event
from shunter.daemon.settings import Settings

USAGE = frozenset(
    """
    BytesSent BytesRecvd CompletionDate JobRunCount JobStartDate ExitBySignal ExitSignal ExitCode ExitReason
    JobCurrentStartDate JobCurrentStartExecutingDate JobLastStartDate ShadowBday RemoteSysCpu RemoteUserCpu
    NumCkpts NumJobStarts NumJobReconnects NumShadowExceptions NumShadowStarts NumJobMatches NumRestarts
    RemoteWallClockTime LastRemoteWallClockTime JobCoreDumped ImageSize MemoryUsage ResidentSetSize
    ProportionalSetSizeKb DiskUsage ScratchDirFileCount SpooledOutputFiles CpusUsage CpusProvisioned
    DiskProvisioned MemoryProvisioned
    """.lower().split()
)
_MIRRORED_HOLD = "HoldCopiedFromTargetJob"
# Completion and removal are not mirrored: each ends the claim.
_SHOWN_AS = {IDLE: IDLE, RUNNING: RUNNING, TRANSFERRING_OUTPUT: RUNNING, HELD: HELD, SUSPENDED: SUSPENDED}
_NOTES = {IDLE: "idle", RUNNING: "running", SUSPENDED: "suspended"}


def hold_is_mirrored(source: Ad) -> bool:
    """Whether the source is held only because its copy is."""
    return source.literal(_MIRRORED_HOLD) is True


def usage(source: Ad, copy: Ad, settings: Settings, also: Sequence[str] = ()) -> Edits:
    """Return the edits that bring the source job's usage attributes up to date with its copy's.

    Attributes set by `condor_chirp`, and those whose keys are in `also`, are copied too.
    """
    keys = [
        *sorted(copy.keys() & (USAGE.union(also) if also else USAGE)),
        *filter(settings.chirped.fullmatch, copy.keys()),
    ]
    # An attribute keeps its spelling in the source, so lines can differ where their expressions do not.
    return {
        key: new
        for key, old, new in zip(keys, source.signature(keys), copy.signature(keys), strict=True)
        if old != new and source.text(key) != copy.text(key)
    }


def entering(source: Ad, new_status: int, now: int) -> Edits:
    """Return the edits that set a job's JobStatus and EnteredCurrentStatus, if the status is new.

    They also clear any mark that the job is held only because its copy is.
    """
    edits = assignments({_MIRRORED_HOLD: False}) if hold_is_mirrored(source) else {}
    if status(source) != new_status:
        edits |= assignments({"JobStatus": new_status, "EnteredCurrentStatus": now})
    return edits


def holding(source: Ad, reason: str, code: int, subcode: int, now: int) -> Edits:
    """Return the edits that put a job on hold with this reason, code and subcode, as a schedd would."""
    holds = (source.integer("NumSystemHolds") or 0) + 1
    edits = entering(source, HELD, now) | assignments(
        {"HoldReason": reason, "HoldReasonCode": code, "HoldReasonSubCode": subcode, "NumSystemHolds": holds}
    )
    return edits | archiving(source, "ReleaseReason")


def archiving(ad: Ad, name: str) -> Edits:
    """The edits that rename an attribute `X`, if the ad has it, to `LastX`."""
    line = ad.line(name)
    return {name.lower(): None, f"last{name.lower()}": renamed(line, f"Last{name}")} if line else {}


def removing(source: Ad, reason: str, now: int) -> Edits:
    """The edits that mark a job as removed."""
    return entering(source, REMOVED, now) | assignments({"RemoveReason": reason})


def follow_status(source: Ad, copy: Ad, now: int) -> tuple[Edits, tuple[Event, ...], str]:
    """Work out how to make the source job show its copy's status.

    Returns the edits to the source, the events for its user log, and a note for the daemon's log.
    """
    old, new = status(source), _SHOWN_AS.get(status(copy) or 0)
    code = copy.integer("HoldReasonCode") or 0 if new == HELD else 0
    if code == SPOOLING_INPUT:
        new = IDLE
    elif old == IDLE and status(copy) == COMPLETED:
        # It ran between two looks. A stock CE removes a routed job that is idle and has been started.
        new = RUNNING
    if new is None or old == COMPLETED or old == new == HELD:
        return {}, (), ""
    if new == HELD:
        reason = copy.string("HoldReason") or "Unknown reason"
        edits = holding(source, reason, code, copy.integer("HoldReasonSubCode") or 0, now)
        return edits | assignments({_MIRRORED_HOLD: True}), (), f"held with its copy: {reason}"
    events: tuple[Event, ...] = ()
    if new == RUNNING and old in (IDLE, HELD):
        events = (Event.EXECUTE,)
    elif new == IDLE and old in ACTIVE:
        events = (Event.EVICTED,)
    return entering(source, new, now), events, "" if old == new else _NOTES[new]
