"""Read jobs from files of ads and submit files, by default reset to idle and not yet routed."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, count
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

from shunter.classad.ad import Ad, value_line
from shunter.classad.formats.files import read_entries
from shunter.classad.formats.stream import Source
from shunter.diagnostics import Finding, ShunterError, Span, note
from shunter.sources import MAX_FILE_SIZE, path_list
from shunter.submit.arguments import NO_ARGUMENTS, SubmitArguments
from shunter.submit.detection import looks_like_submit_file, refuse_other_files

if TYPE_CHECKING:
    from shunter.config.table import Config
    from shunter.routing.router import Router
    from shunter.submit.schedd import Admission, ScheddRules

Report = Callable[[Finding], object]

# What a job that is given only as a few attributes has besides.
BARE_JOB = Ad.of({"ClusterId": 1, "ProcId": 0, "JobStatus": 1, "JobUniverse": 5, "Owner": "pilot"})
_CLAIM_KEYS = ("managed", "routedby", "stageinstart", "stageinfinish")
_IDLE = value_line("JobStatus", 1)


class Job(NamedTuple):
    """A job read from a file of ads or a submit file.

    `ad` is None if the job is unreadable (see `error`) or is not one to route, such as a routed copy
    (`skipped` says why).

    `label` is its id, such as `12.0`, or its file and line if it has none that can be shown. A job from a
    submit file has an `admission` if a configuration was given: what its schedd did with the job. If that
    rejects it, `error` is a RejectedError.
    """

    ad: Ad | None
    label: str
    file: str
    line: int
    error: ShunterError | None = None
    skipped: str | None = None
    queued: Ad | None = None
    admission: "Admission | None" = None

    @property
    def rejection(self) -> str:
        """Why the schedd refuses the job, and at which line; empty if it does not."""
        found = self.admission and self.admission.rejection
        return f"the schedd rejects it: {found.message} ({found.span})" if found else ""


def read_jobs(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]], router: "Router | None" = None
) -> Iterator[Job]:
    """The jobs in ad files and submit files, in order, each as a new arrival.

    With a `router`, the jobs of submit files pass through the schedd's rules in its configuration.
    Raises ShunterError on reaching a file that cannot be opened or is not text.
    """
    reader = JobReader() if router is None else JobReader(router)
    return chain.from_iterable(map(reader.read, path_list(paths)))


class JobReader:
    """Reads jobs from files of ads and submit files, numbering them across all the files.

    `position` counts the jobs so far. One without a ClusterId gets its position as that, which sets
    `has_numbered`. `overrides` are attributes that a submit file's jobs get before the schedd sees them.

    Given a `Router` and not just its name, or a `config`, the jobs of submit files get that configuration's
    submit defaults, job transforms and submit requirements. With a `Router`, a job that a pilot factory would
    send on to the CE is converted to the job that the CE receives.

    With `as_arrivals`, jobs are reset to idle and unclaimed, and this router's copies are marked as skipped.
    With `keep_queued`, each job's `queued` is its ad before that reset. `report` gets the warnings about
    submit files. `domain` is the domain in their jobs' `User`; by default, this host's.
    """

    def __init__(
        self,
        router: "str | Router" = "htcondor-ce",
        *,
        as_arrivals: bool = True,
        keep_queued: bool = False,
        report: Report = lambda finding: None,
        domain: str = "",
        config: "Config | None" = None,
        arguments: SubmitArguments = NO_ARGUMENTS,
    ) -> None:
        self.position = 0
        self.has_numbered = False
        self.overrides = Ad()
        self._router = None if isinstance(router, str) else router
        self._router_name = router if isinstance(router, str) else router.name
        self._config = config or (self._router.config if self._router else None)
        self._as_arrivals = as_arrivals
        self._keep_queued = keep_queued
        self._report = report
        self._domain = domain
        self._arguments = arguments
        self._clusters = count(1)
        self._reported: set[Span | str | None] = set()

    @cached_property
    def rules(self) -> "ScheddRules | None":
        """The schedd's transforms and requirements for submitted jobs; None without a configuration."""
        from shunter.submit.schedd import ScheddRules

        clock = self._router.context.clock if self._router else time.time
        return ScheddRules(self._config, clock) if self._config else None

    def read(self, path: str | Source) -> Iterator[Job]:
        """Yield the jobs of one file, which may be a file of ads or a submit file."""
        source = Source.open(path) if isinstance(path, str) else path
        try:
            refuse_other_files(source.head, source.name)
            if looks_like_submit_file(source.head):
                yield from self._submitted(source)
                return
        except ShunterError as error:
            yield self._job(None, source.name, error.span.line if error.span else 1, error)
            return
        if self._arguments != NO_ARGUMENTS:
            message = f"{source.name} holds ads, so `NAME=value`, `-append` and `-queue` do not apply to it"
            self._report(Finding("no-effect", "warning", message, None))
        for entry in read_entries(source):
            yield self._job(*entry)

    def _job(self, ad: Ad | None, file: str, line: int, error: ShunterError | None = None) -> Job:
        self.position += 1
        if ad is None:
            return Job(None, f"{file}:{line}", file, line, error)
        cluster, proc = ad.text("clusterid"), ad.text("procid")
        if cluster is None:
            ad.set("ClusterId", self.position)
            self.has_numbered = True
        if proc is None:
            ad.set("ProcId", 0)
        cluster, proc = cluster or str(self.position), proc or "0"
        label = f"{cluster}.{proc}" if cluster.isdigit() and proc.isdigit() else f"{file}:{line}"
        if not cluster.isdigit() and (error := _retyped(ad, Span(file, line))):
            return Job(None, label, file, line, error)
        queued = ad.copy() if self._keep_queued else None
        if self._as_arrivals:
            # A copy made by another router is an arrival like any other: that is how routers are chained.
            if "RoutedFromJobId" in ad and ad.string("RoutedBy") == (name := self._router_name):
                source = ad.string("RoutedFromJobId") or ""
                of = f"job {source}" if re.fullmatch(r"[0-9]+\.[0-9]+", source) else "another job"
                return Job(None, label, file, line, None, f"it is a copy that {name} made of {of}")
            forget_routing(ad)
        return Job(ad, label, file, line, None, None, queued)

    def _submitted(self, source: Source) -> Iterator[Job]:
        from shunter.submit.host import Submitter
        from shunter.submit.reader import read_submit
        from shunter.submit.schedd import RejectedError

        for ad, span, _ in read_submit(
            source.text(MAX_FILE_SIZE),
            source.name,
            complete=True,
            report=self._report,
            submitter=Submitter.here()._replace(domain=self._domain),
            next_cluster=self._clusters.__next__,
            config=self._config,
            is_for_ce=bool(self._router),
            arguments=self._arguments,
        ):
            line = span.line if span.file == source.name else 1
            if self.rules is None:
                yield self._job(ad, source.name, line)
                continue
            admission = self.rules.admit(self._as_received(ad, span) | self.overrides)
            job = self._job(admission.ad.copy(), source.name, line)._replace(admission=admission)
            for finding in admission.findings(job.label):
                self._report_once(finding.span, finding)
            if admission.rejection:
                job = job._replace(ad=None, error=RejectedError(admission.rejection, job.label))
            yield job

    def _as_received(self, ad: Ad, span: Span) -> Ad:
        """A router that takes grid jobs themselves is on the sender's side, and sees the job as it is."""
        from shunter.submit.condor_c import as_received, is_sent_to_schedd

        if not self._router or not is_sent_to_schedd(ad) or self._router.eligibility.failure(ad) == "":
            return ad
        message = "a pilot factory sends this job to the CE, so it is shown as the CE receives it"
        help = "give what the CE takes from the credential as `+Owner`, `+AuthTokenIssuer` and the like"
        self._report_once(span.file, note(message, span, help))
        return as_received(ad)

    def _report_once(self, key: Span | str | None, finding: Finding) -> None:
        if key not in self._reported:
            self._reported.add(key)
            self._report(finding)


def _retyped(ad: Ad, span: Span) -> ShunterError | None:
    """The error for an ad whose integers have become reals or strings, which no router would take."""
    if not all(re.fullmatch(r'\d+\.0|"\d+"', ad.text(key) or "") for key in ("clusterid", "jobuniverse")):
        return None
    kind = "strings" if ad.string("JobUniverse") else "reals"
    message = f"this job's integers are written as {kind}, as in `JobUniverse = {ad.text('jobuniverse')}`"
    return ShunterError(message, span, "a program has rewritten the file: use what HTCondor's tools print")


def holds_ads(source: Source) -> bool:
    """Whether the file's start suggests a file of ads, and not a submit file or some other kind."""
    try:
        refuse_other_files(source.head, source.name)
    except ShunterError:
        return False
    return not looks_like_submit_file(source.head)


def forget_routing(ad: Ad) -> None:
    """Make the job idle and unclaimed, as `condor_job_router_info -ignore-prior-routing` does."""
    ad.discard(_CLAIM_KEYS)
    ad.set_line("jobstatus", _IDLE)
