"""Find the job that an id stands for: a source job, a copy or a job in Slurm, in the queue or in history."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad
from shunter.daemon.job import owner
from shunter.daemon.schedd.view import is_job_id
from shunter.diagnostics import ShunterError
from shunter.inspection.installation import Installation
from shunter.inspection.past_ids import past_copy
from shunter.inspection.queues import JobList, QueryError, id_of
from shunter.inspection.slurm_ids import has_slurm_id

IdKind = Literal["job", "copy", "slurm"]
# Looks in a queue or, given `past=True`, in its history.
_Search = Callable[..., Ad | None]


class FoundJob(NamedTuple):
    """The result of looking up a job id: a source job, and its copy if it has one.

    If a copy's source is in neither the queue nor the history, the copy fills both fields. `remarks` tell the
    user how the id was understood. `is_copy_out_of_reach` says that the queue with the copies did not answer,
    so the job may have one.
    """

    source: Ad
    copy: Ad | None
    remarks: list[str]
    is_copy_out_of_reach: bool = False


def find_job(installation: Installation, text: str, kind: IdKind | None = None) -> FoundJob:
    """Look up a job by a source job's id, a copy's id or a Slurm id. Raises ShunterError if none is found.

    `kind` says which sort of id `text` is. Without it, they are tried in that order, and the result's
    `remarks` name any other queued job that the id could mean.
    """
    parts = re.fullmatch(r"0*([1-9][0-9]{0,9})(?:\.([0-9]{1,9}))?", text)
    if parts is None or (kind == "slurm" and parts[2]):
        wanted = "a Slurm id, such as 981" if kind == "slurm" else "an id, such as 1234.0, or 981 in Slurm"
        raise ShunterError(f"`{text}` is not {wanted}")
    job_id = f"{parts[1]}.{int(parts[2] or 0)}"
    searches: dict[IdKind, _Search] = {"job": partial(installation.sources.job, job_id)}
    if installation.has_two_schedds or kind == "copy":
        searches["copy"] = partial(_copy_by_id, installation, job_id)
    if not parts[2]:
        searches["slurm"] = partial(_by_slurm_id, installation, int(parts[1]))
    found = None
    for number, (each, search) in enumerate([(kind, searches[kind])] if kind else searches.items()):
        # The first queue has to answer. A history is slow to search, so that is done only for want of a job.
        ad = _attempt(installation, search, past=False) if number else search(past=False)
        if ad is None and found is None:
            ad = _attempt(installation, search, past=True)
        if ad is not None and found is None:
            is_copy = _is_copy(installation, ad) and (each != "job" or not installation.has_two_schedds)
            found = _with_source(installation, ad) if is_copy else _with_copy(installation, ad)
        elif ad and found and (origin := ad.string("RoutedFromJobId") or id_of(ad)) != id_of(found.source):
            what = "Slurm job" if each == "slurm" else "copy"
            found.remarks.append(f"{text} is also the {what} of job {origin}; for that, add `--{each}`")
    if found is None:
        unseen = "".join(f"; it could not see {part}" for part in dict.fromkeys(installation.unseen))
        help = (
            "a schedd forgets old jobs, and in time the Slurm id of a held one" if installation.tools else ""
        )
        raise ShunterError(f"there is no job {text} in the queue or its history{unseen}", help=help)
    return found


def _attempt(installation: Installation, search: _Search, past: bool) -> Ad | None:
    try:
        return search(past=past)
    except QueryError as error:
        installation.unseen.append(f"{'a history' if past else 'the copies'}: {error.message}")
        return None


def _is_copy(installation: Installation, ad: Ad) -> bool:
    return ad.string("RoutedBy") == installation.router.name and "RoutedFromJobId" in ad


def _copy_by_id(installation: Installation, job_id: str, past: bool) -> Ad | None:
    ad = installation.copies.job(job_id, past=past)
    return ad if ad is not None and _is_copy(installation, ad) else None


def _by_slurm_id(installation: Installation, number: int, past: bool) -> Ad | None:
    jobs, constraint = installation.copies, f"{installation.is_copy} && {has_slurm_id(number)}"
    if installation.tools is None:
        jobs, constraint = installation.sources, f'BatchJobId =?= "{number}"'
    if past:
        return jobs.latest(constraint) or _by_past_slurm_id(installation, number)
    return next(iter(jobs.select(constraint)()), None)


def _by_past_slurm_id(installation: Installation, number: int) -> Ad | None:
    if installation.site is None:
        return None
    try:
        copy = past_copy(log := installation.site.target.log, str(number))
    except OSError as error:
        installation.unseen.append(f"the Slurm ids of held copies, which only {log} keeps: {error.strerror}")
        return None
    ad = _anywhere(installation.copies, copy)
    return ad if ad is not None and _is_copy(installation, ad) else None


def _with_source(installation: Installation, copy: Ad) -> FoundJob:
    """Any job can claim to be a copy, so the owners must agree."""
    origin = copy.string("RoutedFromJobId")
    try:
        source = _anywhere(installation.sources, origin)
    except QueryError as error:
        installation.unseen.append(f"its source job: {error.message}")
        source = None
    if source is None or owner(source) != owner(copy):
        return FoundJob(copy, copy, [f"it is a copy of job {origin}, which was not found"])
    if source.string("RoutedToJobId") == id_of(copy):
        return FoundJob(source, copy, [])
    remark = f"{id_of(copy)} is a copy of this job, but not the one that it has now"
    return _with_copy(installation, source)._replace(remarks=[remark])


def _with_copy(installation: Installation, ad: Ad) -> FoundJob:
    try:
        copy = _anywhere(installation.copies, ad.string("RoutedToJobId"))
    except QueryError as error:
        installation.unseen.append(f"the copies: {error.message}")
        return FoundJob(ad, None, [], is_copy_out_of_reach=True)
    is_own = copy is not None and copy.string("RoutedFromJobId") == id_of(ad) and owner(copy) == owner(ad)
    return FoundJob(ad, copy if is_own else None, [])


def _anywhere(jobs: JobList, job_id: str | None) -> Ad | None:
    return (jobs.job(job_id) or jobs.job(job_id, past=True)) if job_id and is_job_id(job_id) else None
