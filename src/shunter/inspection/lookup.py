"""Find the job that an id stands for: a source job, a copy or a job in Slurm, in the queue or in history."""

import re
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad
from shunter.daemon.job import owner
from shunter.daemon.schedd.view import is_job_id
from shunter.diagnostics import ShunterError
from shunter.inspection.batch import has_slurm_id
from shunter.inspection.installation import Installation
from shunter.inspection.queues import JobList, QueryError, id_of

IdKind = Literal["job", "copy", "slurm"]


class FoundJob(NamedTuple):
    """A source job and its copy. A copy whose source is in neither queue nor history stands as both."""

    source: Ad
    copy: Ad | None
    remarks: list[str]
    is_copy_out_of_reach: bool = False


def find_job(installation: Installation, text: str, kind: IdKind | None = None) -> FoundJob:
    """Search the queues, then the histories. Without `kind`, a source job wins; remarks name the rest."""
    if not (parts := re.fullmatch(r"0*([1-9][0-9]{0,9})(?:\.([0-9]{1,9}))?", text)) or (
        kind == "slurm" and parts[2]
    ):
        wanted = "a Slurm id, such as 981" if kind == "slurm" else "an id, such as 1234.0, or 981 in Slurm"
        raise ShunterError(f"`{text}` is not {wanted}")
    job_id = f"{parts[1]}.{int(parts[2] or 0)}"
    searches: dict[IdKind, Callable[..., Ad | None]] = {"job": partial(installation.sources.job, job_id)}
    if installation.has_two_schedds or kind == "copy":
        searches["copy"] = partial(_copy_by_id, installation, job_id)
    if not parts[2]:
        searches["slurm"] = partial(_by_slurm_id, installation, int(parts[1]))
    for past in False, True:
        hits = _search(installation, {kind: searches[kind]} if kind else searches, past)
        if hits:
            (first_kind, first), *others = hits
            found = _with_partner(installation, first, first_kind)
            for other_kind, other in others:
                if (origin := other.string("RoutedFromJobId") or id_of(other)) != id_of(found.source):
                    what = "Slurm job" if other_kind == "slurm" else "copy"
                    found.remarks.append(
                        f"{text} is also the {what} of job {origin}; for that, add `--{other_kind}`"
                    )
            return found
    places = "".join(f"; it could not see {each}" for each in dict.fromkeys(installation.unseen))
    help = "HTCondor forgets a job when its history is rotated, and a Slurm id when the job is held"
    raise ShunterError(
        f"there is no job {text} in the queue or its history{places}", help=help if installation.tools else ""
    )


def _search(
    installation: Installation, searches: dict[IdKind, Callable[..., Ad | None]], past: bool
) -> list[tuple[IdKind, Ad]]:
    """Only the first search must succeed. A history is slow to search, so there the first hit ends it."""
    hits: list[tuple[IdKind, Ad]] = []
    for number, (kind, search) in enumerate(searches.items()):
        try:
            if (ad := search(past=past)) is not None:
                hits.append((kind, ad))
        except QueryError as error:
            if not (number or past):
                raise
            installation.unseen.append(f"{'a history' if past else 'the copies'}: {error.message}")
        if hits and past:
            break
    return hits


def _is_copy(installation: Installation, ad: Ad) -> bool:
    return ad.string("RoutedBy") == installation.router.name and "RoutedFromJobId" in ad


def _copy_by_id(installation: Installation, job_id: str, past: bool) -> Ad | None:
    ad = installation.copies.job(job_id, past=past)
    return ad if ad is not None and _is_copy(installation, ad) else None


def _by_slurm_id(installation: Installation, number: int, past: bool) -> Ad | None:
    jobs, constraint = installation.copies, f"{installation.is_copy} && {has_slurm_id(number)}"
    if installation.tools is None:
        jobs, constraint = installation.sources, f'BatchJobId =?= "{number}"'
    return jobs.latest(constraint) if past else next(iter(jobs.select(constraint)()), None)


def _with_partner(installation: Installation, ad: Ad, kind: IdKind) -> FoundJob:
    """Find a source's copy, or a copy's source. Any job can claim to be a copy, so owners must agree."""
    if _is_copy(installation, ad) and (kind != "job" or not installation.has_two_schedds):
        try:
            source = _anywhere(installation.sources, ad.string("RoutedFromJobId"))
        except QueryError as error:
            installation.unseen.append(f"its source job: {error.message}")
            source = None
        if source is None or owner(source) != owner(ad):
            return FoundJob(
                ad, ad, [f"it is a copy of job {ad.string('RoutedFromJobId')}, which was not found"]
            )
        if source.string("RoutedToJobId") == id_of(ad):
            return FoundJob(source, ad, [])
        found = _with_partner(installation, source, "job")
        return found._replace(remarks=[f"{id_of(ad)} is a copy of this job, but not the one that it has now"])
    try:
        copy = _anywhere(installation.copies, ad.string("RoutedToJobId"))
    except QueryError as error:
        installation.unseen.append(f"the copies: {error.message}")
        return FoundJob(ad, None, [], is_copy_out_of_reach=True)
    is_own = copy is not None and copy.string("RoutedFromJobId") == id_of(ad) and owner(copy) == owner(ad)
    return FoundJob(ad, copy if is_own else None, [])


def _anywhere(jobs: JobList, job_id: str | None) -> Ad | None:
    return (jobs.job(job_id) or jobs.job(job_id, past=True)) if job_id and is_job_id(job_id) else None
