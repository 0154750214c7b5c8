"""The edits that change a job's status, and that make a source job show what its copy is doing."""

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
    return source.literal(_MIRRORED_HOLD) is True


def usage(source: Ad, copy: Ad, settings: Settings) -> Edits:
    """An attribute keeps its spelling in the source, so only the text after the name is compared."""
    shown, lines = source.lines, copy.lines
    keys = [*sorted(USAGE.intersection(lines)), *filter(settings.chirped.fullmatch, lines)]
    return {
        key: lines[key]
        for key in keys
        if (line := shown.get(key, "")) != lines[key] and line[len(key) :] != lines[key][len(key) :]
    }


def entering(source: Ad, new_status: int, now: int) -> Edits:
    edits = assignments({_MIRRORED_HOLD: False}) if hold_is_mirrored(source) else {}
    if status(source) != new_status:
        edits |= assignments({"JobStatus": new_status, "EnteredCurrentStatus": now})
    return edits


def holding(source: Ad, reason: str, code: int, subcode: int, now: int) -> Edits:
    holds = (source.integer("NumSystemHolds") or 0) + 1
    edits = entering(source, HELD, now) | assignments(
        {"HoldReason": reason, "HoldReasonCode": code, "HoldReasonSubCode": subcode, "NumSystemHolds": holds}
    )
    if source.string("ReleaseReason") is not None:
        edits["lastreleasereason"] = renamed(source.lines["releasereason"], "LastReleaseReason")
        edits["releasereason"] = None
    return edits


def removing(source: Ad, reason: str, now: int) -> Edits:
    return entering(source, REMOVED, now) | assignments({"RemoveReason": reason})


def follow_status(source: Ad, copy: Ad, now: int) -> tuple[Edits, tuple[Event, ...], str]:
    """The edits, the user-log events, and a note for the router's log."""
    old, new = status(source), _SHOWN_AS.get(status(copy) or 0)
    code = copy.integer("HoldReasonCode") or 0 if new == HELD else 0
    if code == SPOOLING_INPUT:
        new = IDLE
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
