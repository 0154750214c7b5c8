"""What the schedd and the negotiator have done to a job: transforms, a hold, a refusal."""

import re
from collections.abc import Iterator, Mapping

from shunter.classad.ad import Ad, AdView
from shunter.classad.syntax.parser import parse
from shunter.excerpts import contrast
from shunter.match.report import MatchReport
from shunter.policy.rules import HELD
from shunter.submit.schedd import Admission, ScheddRules
from shunter.text import clipped

HOLD_KEYS = ("jobstatus", "holdreason", "holdreasoncode")
_WIDTH = 400
_VALUE_WIDTH = 60


def hold_reason(job: AdView) -> str | None:
    """A held job's HoldReason, with its code. None unless the job is held."""
    if job.integer("JobStatus") != HELD:
        return None
    reason = clipped(job.string("HoldReason") or "its ad gives no HoldReason", _WIDTH)
    code = job.integer("HoldReasonCode")
    return reason if code is None else f"{reason} (HoldReasonCode {code})"


def last_rejection(job: AdView) -> str | None:
    """Return why the negotiator last rejected the job, or None if it never did or has matched it since."""
    if not (reason := (job.string("LastRejMatchReason") or "").strip()):
        return None
    is_outdated = (job.integer("LastMatchTime") or 0) > (job.integer("LastRejMatchTime") or float("inf"))
    return None if is_outdated else clipped(reason, _WIDTH)


def transform_reasons(rules: ScheddRules, admission: Admission, report: MatchReport) -> Iterator[str]:
    """Yield a sentence for each change by the schedd's job transforms that may bear on the match.

    Those are changes to `Request*` and `Require*` attributes, and to any that a clause in `report` names.
    """
    named = {word.lower() for row in report.clauses for word in re.findall(r"\w+", row.text)}
    for edit in rules.edits(admission.submitted) if admission.ad != admission.submitted else ():
        key = edit.attribute.lower()
        if key in named or key.startswith(("request", "require")):
            old, new = contrast(edit.old or "undefined", edit.new or "undefined", _VALUE_WIDTH)
            place = f"the schedd's transform {edit.transform} ({edit.span})"
            yield f"{place} changes {edit.attribute} from {old} to {new}"


def resubmitted(rules: ScheddRules, admission: Admission, edits: Mapping[str, str | None]) -> Ad | None:
    """The job as the schedd would queue it if its author made these edits. None if it would be rejected."""
    job, config = admission.submitted.edited(edits), rules.config.seen_by("SUBMIT")
    appended = config.get("APPEND_REQ_VANILLA") or config.get("APPEND_REQUIREMENTS")
    if appended and "requirements" in edits:
        job.set_node("Requirements", parse(f"({job.text('Requirements')}) && ({appended})", old=True))
    again = rules.admit(job)
    return None if again.rejection else again.ad
