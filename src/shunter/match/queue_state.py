"""What a queued job's own ad says about why it has not started."""

from shunter.classad.ad import AdView
from shunter.policy.rules import HELD
from shunter.text import clipped

HOLD_KEYS = ("jobstatus", "holdreason", "holdreasoncode")
_WIDTH = 400


def hold_reason(job: AdView) -> str | None:
    """A held job's HoldReason, with its code. None unless the job is held."""
    if job.integer("JobStatus") != HELD:
        return None
    reason = clipped(job.string("HoldReason") or "its ad gives no HoldReason", _WIDTH)
    code = job.integer("HoldReasonCode")
    return reason if code is None else f"{reason} (HoldReasonCode {code})"


def last_rejection(job: AdView) -> str | None:
    """Why the negotiator last turned the job down, unless it has found the job a match since."""
    reason = (job.string("LastRejMatchReason") or "").strip()
    is_outdated = (job.integer("LastMatchTime") or 0) > (job.integer("LastRejMatchTime") or float("inf"))
    return clipped(reason, _WIDTH) if reason and not is_outdated else None
