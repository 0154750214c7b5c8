"""Add the jobs of a submit file, or of a file of ads, to the embedded queue: all of them or none."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from shunter.classad.ad import Ad, Signature, assignments
from shunter.classad.eval.context import DEFAULT
from shunter.classad.formats.files import read_entries
from shunter.classad.formats.stream import Source
from shunter.classad.size import check_size
from shunter.config.table import Config
from shunter.daemon import mirror
from shunter.daemon.embedded import userlog
from shunter.daemon.embedded.preview import Remark
from shunter.daemon.embedded.record import StoredJob
from shunter.daemon.embedded.store import BATCH_ID, ROUTE, Row, Store, row_of
from shunter.daemon.job import HELD, IDLE, WAIT_KIND, WAIT_REASON, JobId, status
from shunter.daemon.queue import UnavailableError
from shunter.daemon.runners.launch import check_writable, launch_of, refuse_unsupported
from shunter.daemon.runners.sandbox import inputs_of, remaps_of, wants_transfer
from shunter.diagnostics import Finding, ShunterError, Span
from shunter.sources import MAX_FILE_SIZE
from shunter.submit.arguments import NO_ARGUMENTS, SubmitArguments
from shunter.submit.detection import looks_like_submit_file, refuse_other_files
from shunter.submit.host import Submitter
from shunter.submit.reader import SECOND_QUEUE, read_submit
from shunter.submit.schedd import RejectedError, ScheddRules

MAX_JOBS = 100_000
# The queue's own bookkeeping, which no job may bring along.
_RESERVED = frozenset(
    f"""
    Managed ManagedManager RoutedBy RoutedToJobId RoutedFromJobId StageInStart StageInFinish OsUser
    HoldCopiedFromTargetJob JobFinishedHookDone ExitCode ExitSignal {ROUTE} {BATCH_ID}
    {WAIT_REASON} {WAIT_KIND}
    """.lower().split()
)
# What an ad from `condor_q` or `condor_history` says of its earlier runs.
_PAST = (mirror.USAGE - {"imagesize", "diskusage"}) | {"holdreason", "holdreasoncode", "holdreasonsubcode"}
_READ = ("iwd", "cmd", "in", "transferinput", "shouldtransferfiles", "transferoutputremaps")
_IGNORED = {
    "concurrencylimits": "concurrency_limits",
    "jobmaterializemaxidle": "max_idle",
    "jobprio": "priority",
    "notifyuser": "notify_user",
}
_EXTRA_OPTIONS = ("batchextrasubmitargs", "remote_batchextrasubmitargs")


def submit(
    store: Store,
    path: str,
    report: Callable[[Finding], object],
    inspect: Callable[[Ad], object],
    config: Config | None = None,
    arguments: SubmitArguments = NO_ARGUMENTS,
) -> list[JobId]:
    """Queue the file's jobs and return their ids once they are on disk. `inspect` is shown each job.

    A submit file's jobs get the submit defaults, job transforms and submit requirements of `config`.
    """
    submitter, source = Submitter.here(), Source.open(path)
    refuse_other_files(source.head, source.name)
    is_submit_file = looks_like_submit_file(source.head)
    read = partial(_from_submit_file, config, arguments) if is_submit_file else _from_ads
    rules = ScheddRules(config) if config and is_submit_file else None
    identity = assignments({"Owner": submitter.user, "User": f"{submitter.user}@{submitter.host}"})
    bases: dict[int, Ad] = {}
    rows: list[Row] = []
    ids: list[JobId] = []
    checked: set[Signature] = set()
    notes: dict[Remark, Span] = {}
    warnings: dict[Span | None, Finding] = {}
    outbox = userlog.Outbox()
    for cluster, proc, ad, span in read(source, submitter, partial(_new_cluster, store), report):
        if len(ids) == MAX_JOBS:
            raise ShunterError(
                f"one submission is limited to {MAX_JOBS:,} jobs", span, "submit them in parts"
            )
        ids.append(id := f"{cluster}.{proc}")
        if rules:
            admission = rules.admit(ad.edited(identity))
            if admission.rejection:
                raise RejectedError(admission.rejection, id)
            warnings |= {
                finding.span: finding for finding in admission.findings(id) if finding.span not in warnings
            }
            ad = admission.ad
        ad.discard(_RESERVED)
        state = {"NumHolds": 1} if status(ad) == HELD else {"JobStatus": IDLE}
        ad.apply(identity | assignments({"ClusterId": cluster, "ProcId": proc, **state}))
        try:
            check_size(ad)
            _refuse_unsupported(ad)
            # As in HTCondor, only a submit file's paths are checked before the job starts.
            if is_submit_file and (places := _places(ad)) not in checked:
                _check_paths(ad)
                checked.add(places)
                notes = dict.fromkeys(_ignored_commands(ad), span) | notes
        except ShunterError as error:
            raise ShunterError(error.message, span, error.help) from None
        inspect(ad)
        rows.append(row_of(StoredJob(id, cluster, ad), bases.setdefault(cluster, ad)))
        outbox.add(id, ad, userlog.submitted(submitter.host), submitter.time)
    with store.writing():
        for cluster, base in bases.items():
            store.add_base(cluster, base)
        outbox.save(store)
        store.put(rows)
    for warning in warnings.values():
        report(warning)
    for (message, help), span in notes.items():
        report(Finding("", "note", message, span, help=help))
    # The jobs are accepted now, whatever follows. Events that stay behind go with the next delivery.
    with suppress(UnavailableError):
        userlog.deliver(store)
    return ids


def _new_cluster(store: Store) -> int:
    """Reserve a cluster id, in a transaction of its own so that reading a long file holds up nobody."""
    with store.writing():
        return store.count("cluster")


def _refuse_unsupported(ad: Ad) -> None:
    if not ad.keys().isdisjoint(_EXTRA_OPTIONS):
        help = "only a route may set `BatchExtraSubmitArgs`"
        raise ShunterError("a job cannot bring its own options for sbatch", help=help)
    refuse_unsupported(ad, DEFAULT)


def _places(ad: Ad) -> Signature:
    """The files that the job reads, and the folders that it writes in."""
    folders = [(ad.text(name) or "").rpartition("/")[0] for name in ("Out", "Err", "UserLog")]
    return *ad.signature(_READ), *folders


def _check_paths(ad: Ad) -> None:
    launch_of(ad, DEFAULT, "")
    if path := userlog.log_path(ad):
        check_writable(path)


def _ignored_commands(ad: Ad) -> Iterator[Remark]:
    for key, command in _IGNORED.items():
        if key in ad and ad.text(key) != "0":
            yield f"the embedded queue ignores `{command}`", ""
    if wants_transfer(ad, DEFAULT):
        return
    help = "`should_transfer_files = YES` runs it in a scratch folder, and copies its files"
    if any(os.path.dirname(entry) not in ("", ".") for entry in inputs_of(ad, DEFAULT)):
        yield "the job runs in its `initialdir`, and its `transfer_input_files` stay where they are", help
    if remaps_of(ad, DEFAULT):
        yield "the job runs in its `initialdir`, so `transfer_output_remaps` has no effect", help


_Arrival = tuple[int, int, Ad, Span]


def _from_submit_file(
    config: Config | None,
    arguments: SubmitArguments,
    source: Source,
    submitter: Submitter,
    new_cluster: Callable[[], int],
    report: Callable[[Finding], object],
) -> Iterator[_Arrival]:
    cluster, count = 0, 0

    def next_cluster() -> int:
        nonlocal cluster, count
        cluster, count = new_cluster(), 0
        return cluster

    def warn(finding: Finding) -> None:
        # What `condor_submit` would refuse does not matter to this queue.
        if finding.rule != SECOND_QUEUE:
            report(finding)

    text = source.text(MAX_FILE_SIZE)
    for job in read_submit(
        text,
        source.name,
        report=warn,
        submitter=submitter,
        next_cluster=next_cluster,
        config=config,
        arguments=arguments,
    ):
        yield cluster, count, job.ad, job.span
        count += 1


def _from_ads(
    source: Source, submitter: Submitter, new_cluster: Callable[[], int], report: Callable[[Finding], object]
) -> Iterator[_Arrival]:
    """The file's ads as one cluster. Routed copies are left out: a history file has their sources too."""
    cluster, count, copies = new_cluster(), 0, 0
    defaults = Ad.of({"JobUniverse": 5, "Iwd": submitter.folder})
    counters = dict.fromkeys(("NumJobStarts", "NumJobCompletions"), 0)
    fresh = Ad.of(
        {"JobStatus": IDLE, "QDate": submitter.time, "EnteredCurrentStatus": submitter.time, **counters}
    )
    for ad, file, line, error in read_entries(source):
        if ad is None:
            raise error or ShunterError("cannot read this ad", Span(file, line))
        if "RoutedFromJobId" in ad and "RoutedBy" in ad:
            copies += 1
            continue
        yield cluster, count, defaults | ad.without(_PAST) | fresh, Span(file, line)
        count += 1
    if copies:
        report(Finding("routed-copy", "note", f"routed copies of other jobs were left out: {copies:,}", None))
