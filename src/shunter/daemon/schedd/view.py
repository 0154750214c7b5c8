"""Source jobs and their copies, as the queue logs of one or two schedds show them."""

import logging
import os
import re

from shunter.classad.ad import Ad
from shunter.daemon.accounts import Account
from shunter.daemon.job import JobId, id_order, owner
from shunter.daemon.schedd.queuelog import QueueLog
from shunter.daemon.schedd.site import Site
from shunter.diagnostics import ShunterError

log = logging.getLogger(__name__)

_LINKING = ("routedby", "routedfromjobid", "owner")
_JOB_ID = re.compile(r"[1-9][0-9]{0,9}\.[0-9]{1,10}")
# A name that a schedd cannot mistake for another, or for "the caller". Directories have `carol@ad.example`.
_ACCOUNT_NAME = re.compile(r"[^@\s\x00-\x1f]+(@[\w.-]+)?")


class View:
    """A view of the schedds' queue logs that links source jobs to their copies and lists changed jobs.

    Unless it is `read_only`, it leaves out the jobs of owners whom the router must not act as.
    """

    def __init__(self, site: Site, router_name: str, read_only: bool = False) -> None:
        self.source_log = QueueLog(site.source.log)
        self.target_log = self.source_log if site.target == site.source else QueueLog(site.target.log)
        self._router_name = router_name
        self._uid_domain = site.uid_domain
        self._read_only = read_only
        self._copies: dict[JobId, set[JobId]] = {}
        self._origins: dict[JobId, JobId] = {}
        self._changed: set[JobId] = set()
        self._served: dict[str | None, bool] = {}

    def catch_up(self, *, target: bool = True) -> None:
        """Read what is new in the schedds' queue logs.

        If `target` is false and the copies are in a second schedd, that one's log is left for later.
        """
        if self.source_log is self.target_log:
            self._changed.update([job for job in self.source_log.catch_up() if not self._index(job)])
            return
        for job in self.target_log.catch_up() if target else ():
            self._index(job)
        self._changed |= self.source_log.catch_up()

    def changes(self, *, target: bool = True) -> list[JobId]:
        """Catch up, and list the source jobs that have changed since the last call, or whose copies have."""
        self.catch_up(target=target)
        changed, self._changed = self._changed, set()
        return sorted(changed, key=id_order)

    def source(self, job: JobId) -> Ad | None:
        """Return a job's ad from the source schedd.

        None if there is no such job, or if it is left out because the router may not act as its owner.
        """
        ad = self.source_log.ad(job)
        return ad if ad is not None and self._serves(owner(ad)) else None

    def copies(self, job: JobId) -> dict[JobId, Ad]:
        """The jobs of the target schedd that say that this router made them from `job`."""
        return {copy: ad for copy in self._copies.get(job, ()) if (ad := self.target_log.ad(copy))}

    def account(self, source: Ad) -> str:
        """The Unix account that a job's files belong to: the one in its user record, else its Owner.

        The job's own OsUser is not used, because older schedds let a user set it.
        """
        return self.source_log.os_user(queue_user(source, self._uid_domain)) or owner(source) or ""

    def close(self) -> None:
        """Close the logs."""
        self.source_log.close()
        self.target_log.close()

    def _index(self, job: JobId) -> bool:
        """File a job of the target schedd under its source, if it is a copy, and say whether it is."""
        old, new = self._origins.get(job), self._origin(job)
        if old and old != new:
            del self._origins[job]
            self._copies[old].remove(job)
            if not self._copies[old]:
                del self._copies[old]
            self._changed.add(old)
        if new:
            self._origins[job] = new
            self._copies.setdefault(new, set()).add(job)
            self._changed.add(new)
        return new is not None

    def _origin(self, job: JobId) -> JobId | None:
        ad = self.target_log.excerpt(job, _LINKING)
        if ad is None or ad.string("RoutedBy") != self._router_name or not self._serves(owner(ad)):
            return None
        origin = ad.string("RoutedFromJobId")
        return origin if origin and is_job_id(origin) else None

    def _serves(self, name: str | None) -> bool:
        if name not in self._served:
            self._served[name] = self._read_only or may_act_as(name)
            if not self._served[name]:
                log.warning("leaving the jobs of %s alone: the router may not act as that owner", name)
        return self._served[name]


def queue_user(ad: Ad, uid_domain: str) -> str:
    """Return the job's user as `owner@domain`, always with the name in its `Owner`.

    The domain is that of its `User` if that is well formed and names the same owner, else `uid_domain`.
    """
    name, user = owner(ad), ad.string("User") or ""
    claimed, _, domain = user.rpartition("@")
    return user if claimed == name and re.fullmatch(r"[\w.-]+", domain) else f"{name}@{uid_domain}"


def is_job_id(text: str) -> bool:
    """Whether the text has the form `cluster.proc`."""
    return _JOB_ID.fullmatch(text) is not None


def may_act_as(name: str | None) -> bool:
    """Whether the router serves this owner: never root, and only its own account unless it runs as root."""
    if name is None or name == "root" or not _ACCOUNT_NAME.fullmatch(name):
        return False
    try:
        uid = Account.named(name).uid
    except ShunterError:
        # The directory may be down. The schedd, and the worker that touches files, check again.
        return os.getuid() == 0
    return uid != 0 and os.getuid() in (0, uid)
