"""Turn a change into a plan: the message that tells `writer` what to write, and to which schedd.

A plan has a record for each of its steps. A record that edits a job names the `job`, the `user` to act as,
the attributes to `expect`, and what to `set`, `delete` or `destroy`.
"""

from shunter.classad.ad import Ad, line_text, value_line
from shunter.daemon.job import JobId, owner
from shunter.daemon.queue import GUARDED, Change, ChangeKind
from shunter.daemon.schedd.queuelog import UNREADABLE
from shunter.daemon.schedd.records import long_form
from shunter.daemon.schedd.site import Location, Site
from shunter.daemon.schedd.view import View, is_job_id, queue_user
from shunter.daemon.workers.child import Message
from shunter.diagnostics import ShunterError


class Planner:
    """Turns the daemon's changes into plans: messages that tell the client what to write to a schedd."""

    def __init__(self, site: Site, router_name: str, view: View) -> None:
        self._site = site
        self._router_name = router_name
        self._view = view

    def plan(self, change: Change, new_copy: Ad | None) -> Message:
        """Return the plan of queue writes for a change, including the submission of any `new_copy`.

        Raises ShunterError if a job queue cannot hold a value that the change writes.
        """
        plan = removal(change)
        if self._site.source != self._site.target:
            plan |= self._absences(change)
        if change.seen is not None:
            plan["edit"] = self._edit(change, change.seen)
        if new_copy is not None:
            plan["create"] = self._creation(new_copy)
        if change.release:
            plan["edit_copies"] = list(map(self._release, change.release))
        elif change.copy and change.copy_edits:
            copy = self._view.target_log.ad(change.copy) or Ad()
            plan["edit_copies"] = [
                self._edit(Change(change.kind, change.copy, "", copy, change.copy_edits), copy)
            ]
        return plan

    def _absences(self, change: Change) -> Message:
        """A log that lags, was emptied or is another schedd's must not kill a job, nor make it run twice."""
        site, name = self._site, self._router_name
        if change.kind is ChangeKind.DISCARD and change.job not in self._view.source_log:
            return {"absent_source": _probe(site.source, change.job, Managed="External", ManagedManager=name)}
        link = change.kind is ChangeKind.GIVE_BACK and change.seen and change.seen.string("RoutedToJobId")
        if link and is_job_id(link):
            return {"absent_copy": _probe(site.target, link, RoutedFromJobId=change.job, RoutedBy=name)}
        return {}

    def _edit(self, change: Change, source: Ad) -> Message:
        edits = change.edits
        return {
            "job": change.job,
            "user": queue_user(source, self._site.uid_domain),
            "expect": {name: source.text(name) or "undefined" for name in GUARDED},
            "set": long_form(line for line in edits.values() if line and not line.endswith(UNREADABLE)),
            "delete": [source.spelling(key) for key, line in edits.items() if line is None],
            "destroy": change.destroy,
        }

    def _creation(self, copy: Ad) -> Message:
        """As under HTCondor's router, each copy is a cluster of its own, whose ad has all but the status."""
        # A schedd sets X_RAW whenever X is set, so the job's own X_RAW must come after.
        lines = [line for key, line in sorted(copy.pairs()) if key != "jobstatus"]
        return {
            "creator": f"{owner(copy)}@{self._site.uid_domain}",
            "cluster": long_form(lines),
            "proc": long_form([copy.line("JobStatus") or "JobStatus = 1"]),
        }

    def _release(self, copy: JobId) -> Message:
        user = queue_user(self._view.target_log.ad(copy) or Ad(), self._site.uid_domain)
        return {"job": copy, "user": user, "expect": {"JobStatus": "4"}, "set": "LeaveJobInQueue = false"}


def removal(change: Change) -> Message:
    """Return a plan for just one part of a change: the removal of copies. It is empty if there are none."""
    return {"remove": {"jobs": change.remove}} if change.remove else {}


def require_readable(source: Ad) -> None:
    """Raise ShunterError if an attribute of the job was too large or deep to read from the queue log."""
    for line in source.all_lines():
        if line.endswith(UNREADABLE):
            name = line.removesuffix(UNREADABLE)
            raise ShunterError(f"`{name}` is too large or too deeply nested to be read")


def _probe(schedd: Location, job: JobId, **values: str) -> Message:
    expected = {name: line_text(value_line(name, value)) for name, value in values.items()}
    return {"job": job, "expect": expected, "log": schedd.log}
