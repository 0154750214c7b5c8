"""Jobs from files, made to look as they did when they arrived at the CE."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from os import PathLike
from typing import NamedTuple

from shunter.classad.ad import Ad, value_line
from shunter.classad.formats.files import read_entries
from shunter.classad.formats.stream import Entry, Source
from shunter.diagnostics import Finding, ShunterError
from shunter.sources import MAX_FILE_SIZE, path_list
from shunter.submit.detection import looks_like_submit_file

Report = Callable[[Finding], object]

# What a job that is given only as a few attributes has besides.
BARE_JOB = Ad.of({"ClusterId": 1, "ProcId": 0, "JobStatus": 1, "JobUniverse": 5, "Owner": "pilot"})
_CLAIM_KEYS = ("managed", "routedby", "stageinstart", "stageinfinish")
_IDLE = value_line("JobStatus", 1)


class Job(NamedTuple):
    """A job to route. `ad` is None if it is unreadable (`error`) or is no arrival (`skipped` says why).

    `label` is its id, such as `12.0`, or its file and line if it has none that can be shown.
    """

    ad: Ad | None
    label: str
    file: str
    line: int
    error: ShunterError | None = None
    skipped: str | None = None
    queued: Ad | None = None


def read_jobs(
    paths: str | PathLike[str] | Iterable[str | PathLike[str] | Source],
    router_name: str = "htcondor-ce",
    *,
    as_arrivals: bool = True,
    keep_queued: bool = False,
    report: Report = lambda finding: None,
    domain: str = "",
) -> Iterator[Job]:
    """The jobs in ad files and submit files, in order. `report` gets the warnings about submit files.

    Without `as_arrivals`, jobs keep their state and routed copies are not skipped.
    With `keep_queued`, each job's `queued` is a copy of its ad in the state that the file gives.
    `domain` is that of a submit file's `User`; by default, this host's name.
    Raises ShunterError on reaching a file that cannot be opened or is not text.
    """
    reader = JobReader(router_name, as_arrivals, keep_queued, report, domain)
    for path in path_list(paths):
        yield from reader.read(Source.open(path) if isinstance(path, str) else path)


class JobReader:
    """Reads jobs from one source after another. The arguments are as for `read_jobs`.

    `position` counts the jobs so far. A job that lacks a ClusterId gets its position as one, which sets
    `has_numbered`.
    """

    def __init__(
        self,
        router_name: str = "htcondor-ce",
        as_arrivals: bool = True,
        keep_queued: bool = False,
        report: Report = lambda finding: None,
        domain: str = "",
    ) -> None:
        self.position = 0
        self.has_numbered = False
        self._router_name, self._as_arrivals, self._keep_queued = router_name, as_arrivals, keep_queued
        self._submitted = partial(_submitted, report=report, clusters=count(1), domain=domain)

    def read(self, source: Source) -> Iterator[Job]:
        """The jobs in an ad file or a submit file."""
        router_name, as_arrivals = self._router_name, self._as_arrivals
        for ad, file, line, error in read_entries(source) if holds_ads(source) else self._submitted(source):
            self.position += 1
            if ad is None:
                yield Job(None, f"{file}:{line}", file, line, error)
                continue
            cluster, proc = ad.text("clusterid"), ad.text("procid")
            if cluster is None:
                ad.set("ClusterId", self.position)
                cluster, self.has_numbered = str(self.position), True
            if proc is None:
                ad.set("ProcId", 0)
                proc = "0"
            label = f"{cluster}.{proc}" if cluster.isdigit() and proc.isdigit() else f"{file}:{line}"
            # A copy made by another router is an arrival like any other: that is how routers are chained.
            if as_arrivals and "routedfromjobid" in ad and ad.string("RoutedBy") == router_name:
                yield Job(
                    None, label, file, line, None, f"it is a copy that {router_name} made of another job"
                )
                continue
            queued = ad.copy() if self._keep_queued else None
            if as_arrivals:
                forget_routing(ad)
            yield Job(ad, label, file, line, queued=queued)


def holds_ads(source: Source) -> bool:
    """Whether the source is a file of ads, which may be cut into chunks, and not some other kind."""
    return not looks_like_submit_file(source.head)


def forget_routing(ad: Ad) -> None:
    """Make the job idle and unclaimed, as `condor_job_router_info -ignore-prior-routing` does."""
    ad.discard(_CLAIM_KEYS)
    ad.set_line("jobstatus", _IDLE)


def _submitted(source: Source, report: Report, clusters: Iterator[int], domain: str) -> Iterator[Entry]:
    from shunter.submit.host import Submitter
    from shunter.submit.reader import read_submit

    try:
        text = source.text(MAX_FILE_SIZE)
        submitter = Submitter.here()._replace(domain=domain)
        for job in read_submit(
            text,
            source.name,
            complete=True,
            report=report,
            submitter=submitter,
            next_cluster=clusters.__next__,
        ):
            yield Entry(job.ad, source.name, job.span.line)
    except ShunterError as error:
        yield Entry(None, source.name, error.span.line if error.span else 1, error)
