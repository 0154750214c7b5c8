"""The transitions of a stored job.

Each function gives the job's new record after a command, a policy or a runner's report.
"""

from shunter.classad.ad import Ad, Edits, assignments
from shunter.classad.values import Value
from shunter.daemon import mirror
from shunter.daemon.embedded.record import StoredJob
from shunter.daemon.embedded.store import BATCH_ID
from shunter.daemon.job import COMPLETED, IDLE, REMOVED, RUNNING, WAIT_REASON
from shunter.daemon.reasons import NOT_WAITING
from shunter.daemon.runners.runner import Exited, Failed, Running, Waiting
from shunter.policy.rules import USER_REQUEST

_HOLD_DETAILS = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")


def held(job: StoredJob, reason: str, now: int) -> StoredJob:
    """Return the job as `shunter hold` leaves it: on hold for this reason, and with its copy dropped."""
    edits = mirror.holding(job.ad, reason, USER_REQUEST, 0, now)
    del edits["numsystemholds"]
    return halted(job, edits, now)


def removed(job: StoredJob, reason: str, now: int) -> StoredJob:
    """Return the job as `shunter rm` leaves it: removed for this reason, and with its copy dropped."""
    return halted(job, mirror.removing(job.ad, reason, now), now)


def halted(job: StoredJob, edits: Edits, now: int) -> StoredJob:
    """Return the job with the edits of a hold or a removal applied, and its copy dropped.

    The copy goes at once, because a daemon that starts later might otherwise run it before seeing the change.
    """
    return without_copy(job._replace(ad=job.ad.edited(edits)), now)


def released(job: StoredJob, reason: str, now: int) -> StoredJob:
    """Return the job released from hold. If it was claimed, it loses its copy and will be routed afresh."""
    job = job._replace(ad=job.ad.edited(_releasing(job.ad, reason, now)))
    if not job.is_claimed:
        return job
    unclaimed = job.ad.edited(assignments({"Managed": "Schedd", "ManagedManager": ""}))
    return without_copy(job._replace(ad=unclaimed), now)


def _releasing(ad: Ad, reason: str, now: int) -> Edits:
    edits = mirror.entering(ad, IDLE, now) | assignments({"ReleaseReason": reason}) | NOT_WAITING
    for name in _HOLD_DETAILS:
        edits |= mirror.archiving(ad, name)
    return edits


def without_copy(job: StoredJob, now: int) -> StoredJob:
    """Return the job with its copy dropped. A copy that may be running is marked removed until it stops."""
    if job.copy is None or not job.has_run:
        return job._replace(copy=None)
    return job._replace(copy=job.copy.edited(mirror.entering(job.copy, REMOVED, now)))


def with_copy_edits(job: StoredJob, edits: Edits) -> StoredJob:
    """The job with these edits made to its copy."""
    assert job.copy is not None
    return job._replace(copy=job.copy.edited(edits))


def _with_shared_edits(job: StoredJob, edits: Edits) -> StoredJob:
    """The job with these edits made to both ads, for attributes that the daemon does not mirror."""
    return with_copy_edits(job._replace(ad=job.ad.edited(edits)), edits)


def waiting(job: StoredJob, news: Waiting) -> StoredJob:
    """Return the job with the batch id and the wait reason from its runner's report."""
    shown = assignments({BATCH_ID: news.batch_id, WAIT_REASON: news.reason})
    return job._replace(batch_id=news.batch_id, ad=job.ad.edited(shown))


def started(job: StoredJob, news: Running) -> StoredJob:
    """Return the job with its copy marked running, and the start times and counts set in both ads."""
    assert job.copy is not None
    since, starts = news.since, (job.copy.integer("NumJobStarts") or 0) + 1
    values: dict[str, Value] = {
        "JobStartDate": job.copy.integer("JobStartDate") or since,
        "JobCurrentStartDate": since,
        "JobCurrentStartExecutingDate": since,
        # AllowedExecuteDuration counts only an execution that began after this.
        "ShadowBday": since - 1,
        "NumJobStarts": starts,
        "JobRunCount": starts,
        BATCH_ID: news.batch_id,
    }
    job = _with_shared_edits(job._replace(batch_id=news.batch_id), assignments(values) | NOT_WAITING)
    return with_copy_edits(job, mirror.entering(Ad(), RUNNING, since))


def exited(job: StoredJob, news: Exited) -> StoredJob:
    """Return the job with its run's exit status and usage recorded.

    Its JobStatus is unchanged: the caller applies OnExitHold and OnExitRemove next.
    """
    assert job.copy is not None
    seconds = max(news.when - (job.copy.integer("JobCurrentStartDate") or news.when), 0)
    earlier = job.ad.literal("RemoteWallClockTime")
    values: dict[str, Value] = {
        "ExitBySignal": news.code < 0,
        "ExitSignal" if news.code < 0 else "ExitCode": abs(news.code),
        "NumJobCompletions": (job.copy.integer("NumJobCompletions") or 0) + 1,
        "RemoteWallClockTime": float(seconds) + (earlier if isinstance(earlier, int | float) else 0),
        "RemoteUserCpu": float(round(news.user_cpu)),
        "RemoteSysCpu": float(round(news.system_cpu)),
    }
    if news.peak_kib:
        values |= {"ResidentSetSize": news.peak_kib, "MemoryUsage": -(-news.peak_kib // 1024)}
    return _with_shared_edits(_run_over(job), {"exitcode": None, "exitsignal": None} | assignments(values))


def completed(job: StoredJob, when: int) -> StoredJob:
    """The job with its copy completed. The daemon then completes the source."""
    done = assignments({"CompletionDate": when, "JobFinishedHookDone": when})
    return with_copy_edits(job, mirror.entering(Ad(), COMPLETED, when) | done)


def requeued(job: StoredJob, now: int) -> StoredJob:
    """The job with its copy idle again, because OnExitRemove is false."""
    return with_copy_edits(job, mirror.entering(Ad(), IDLE, now))


def failed(job: StoredJob, news: Failed, now: int) -> StoredJob:
    """The job with its copy held, because the run failed."""
    assert job.copy is not None
    return with_copy_edits(
        _run_over(job), mirror.holding(job.copy, news.reason, news.code, news.subcode, now)
    )


def stopped(job: StoredJob) -> StoredJob:
    """Return the job without its removed copy, for when the runner has stopped that copy's run."""
    return _run_over(job)._replace(copy=None)


def _run_over(job: StoredJob) -> StoredJob:
    return job._replace(attempt=job.attempt + 1, batch_id="")
