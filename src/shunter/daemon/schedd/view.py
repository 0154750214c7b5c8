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
# A name that a schedd cannot mistake for another, for a domain, or for "the caller".
_ACCOUNT_NAME = re.compile(r"[^@\s\x00-\x1f]+")


class View:
    """Leaves out the jobs of owners whom the router must not act as, unless it is only to be read."""

    def __init__(self, site: Site, router_name: str, read_only: bool = False) -> None:
        self.source_log = QueueLog(site.source.log)
        self.target_log = self.source_log if site.target == site.source else QueueLog(site.target.log)
        self._router_name = router_name
        self._read_only = read_only
        self._copies: dict[JobId, set[JobId]] = {}
        self._origins: dict[JobId, JobId] = {}
        self._changed: set[JobId] = set()
        self._served: dict[str | None, bool] = {}

    def catch_up(self) -> None:
        touched = self.target_log.catch_up()
        copies = set(filter(self._index, touched))
        if self.source_log is self.target_log:
            self._changed |= touched - copies
        else:
            self._changed |= self.source_log.catch_up()

    def changes(self) -> list[JobId]:
        self.catch_up()
        changed, self._changed = self._changed, set()
        return sorted(changed, key=id_order)

    def source(self, job: JobId) -> Ad | None:
        ad = self.source_log.ad(job)
        return ad if ad is not None and self._serves(owner(ad)) else None

    def copies(self, job: JobId) -> dict[JobId, Ad]:
        return {copy: ad for copy in self._copies.get(job, ()) if (ad := self.target_log.ad(copy))}

    def close(self) -> None:
        self.source_log.close()
        self.target_log.close()

    def _index(self, job: JobId) -> bool:
        """File a job of the target schedd under its source, if it is a copy."""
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


def is_job_id(text: str) -> bool:
    return _JOB_ID.fullmatch(text) is not None


def may_act_as(name: str | None) -> bool:
    """Never as root. Unless it was started as root, the router serves only its own account."""
    if name is None or name == "root" or not _ACCOUNT_NAME.fullmatch(name):
        return False
    try:
        uid = Account.named(name).uid
    except ShunterError:
        # The directory may be down. The schedd, and the worker that touches files, check again.
        return os.getuid() == 0
    return uid != 0 and os.getuid() in (0, uid)
