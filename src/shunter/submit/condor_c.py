"""The job that a CE receives from a pilot factory, whose file says `grid_resource = condor ...`.

The factory's gridmanager submits a copy to the CE. The copy is a vanilla job without the sender's own policy
and logs, in which each `remote_X` has become `X`.
"""

import os

from shunter.classad.ad import Ad, AdView, renamed
from shunter.classad.formats.lines import parse_line
from shunter.classad.universes import GRID, UNIVERSES

_REMOTE = "remote_"
# The id and the owner are left as they are, to stand for those that the CE would give.
_DROPPED = """
    GridResource Managed FileSystemDomain UserLog UserLogUseXML DAGManNodesLog NotifyUser OnExitHold
    OnExitRemove PeriodicHold PeriodicRelease PeriodicVacate AllowedJobDuration AllowedExecuteDuration
    CondorPlatform HoldReason HoldReasonCode JobLeaseDuration TimerRemove
""".lower().split()
_SET = (
    "JobStatus = 1",
    f"JobUniverse = {UNIVERSES['vanilla']}",
    "JobNotification = 0",
    "LeaveJobInQueue = JobStatus == 4",
    "PeriodicRemove = (StageInFinish > 0) =!= true && time() > QDate + 28800",
)
# A `remote_` form of one spelling replaces all of them.
_ALTERNATIVES = ({"env", "envdelim", "environment"}, {"args", "arguments"})
_LEASE_SECONDS = 2400


def is_sent_to_schedd(job: AdView) -> bool:
    """Whether this is a Condor-C job: one with `grid_resource = condor ...`, sent to another schedd."""
    return job.integer("JobUniverse") == GRID and (job.string("GridResource") or "").lower().split()[:1] == [
        "condor"
    ]


def as_received(job: AdView) -> Ad:
    """Return the ad that a remote schedd, such as a CE's, receives for a Condor-C grid job.

    It lacks the attributes that come from the pilot's credential.
    """
    remote = {
        key.removeprefix(_REMOTE): renamed(line, job.spelling(key)[len(_REMOTE) :])
        for key, line in job.pairs()
        if key.startswith(_REMOTE) and key != _REMOTE
    }
    ad = job.without([*_DROPPED, *(key for key in job.keys() if key.startswith((_REMOTE, "submit_")))])  # noqa: SIM118
    ad.apply(dict(map(parse_line, _SET)))
    ad.set("SubmitterGlobalJobId", job.string("GlobalJobId") or "")
    # Its input has been spooled.
    for name in ("StageInStart", "StageInFinish"):
        ad.set(name, job.integer("QDate") or 1)
    remaps = [job.string("TransferOutputRemaps")]
    for stream, name in (("Out", "_condor_stdout"), ("Err", "_condor_stderr")):
        if (path := job.string(stream) or "") not in (os.path.basename(path), os.devnull):
            remaps.append(f"{name}={path}")
            ad.set(stream, name)
    if any(remaps):
        ad.set("TransferOutputRemaps", ";".join(filter(None, remaps)))
    for spellings in _ALTERNATIVES:
        if not spellings.isdisjoint(remote):
            ad.discard(spellings)
    ad.apply(remote)
    if "JobLeaseDuration" not in ad:
        ad.set("JobLeaseDuration", _LEASE_SECONDS)
    return ad
