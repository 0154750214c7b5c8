"""Read-only access to the jobs of a schedd or of the embedded queue, present and past."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.formats.files import read_entries
from shunter.classad.formats.stream import Source
from shunter.classad.syntax.parser import parse
from shunter.classad.values import is_true
from shunter.daemon.job import JobId, id_order
from shunter.daemon.schedd.site import Location
from shunter.diagnostics import ShunterError
from shunter.programs import run_program

if TYPE_CHECKING:
    from shunter.daemon.embedded.record import StoredJob
    from shunter.daemon.embedded.store import Store

_LONGEST_RUN = 120
# condor_q would prefer these to the address file.
_OTHER_ADDRESSES = "SCHEDD_HOST", "SCHEDD_DAEMON_AD_FILE", "SCHEDD_SUPER_ADDRESS_FILE"


# Waits for a query and gives its ads. A schedd scans its whole queue for each query, but in a process of
# its own, so it pays to start several before waiting for any.
Answer = Callable[[], list[Ad]]


class QueryError(ShunterError):
    """A daemon did not answer, or the tool that asks it could not be run."""


class JobList(Protocol):
    """Read-only access to the jobs of one queue and its history. Each method may raise a QueryError."""

    def job(self, job: JobId, *, past: bool = False) -> Ad | None:
        """Return a job's whole ad from the queue or, with `past`, the history; None if it is not there."""

    def select(self, constraint: str, attributes: Sequence[str] = ()) -> Answer:
        """Start a query for the queued jobs that meet a constraint. Call the result to get their ads.

        If `attributes` are given, the ads may hold only those and the attributes that they refer to.
        """

    def latest(self, constraint: str) -> Ad | None:
        """Return the ad of the newest job in the history that meets a constraint, or None if none does."""


def id_of(ad: AdView) -> JobId:
    """Return a job's id as `cluster.proc`. A missing number counts as 0."""
    return f"{ad.integer('ClusterId') or 0}.{ad.integer('ProcId') or 0}"


def run_tool(
    command: Sequence[str], subject: str, environment: Mapping[str, str], keep: Sequence[int] = ()
) -> str:
    """Run a command and return its output. Raises QueryError if it fails or takes too long.

    The command inherits the file descriptors in `keep`. `subject` names the daemon that it asks, for the
    error message.
    """
    name = os.path.basename(command[0])
    try:
        run = run_program(command, _LONGEST_RUN, environment, keep)
    except subprocess.TimeoutExpired:
        raise QueryError(f"{subject} did not answer {name} in {_LONGEST_RUN} s") from None
    except OSError as error:
        raise QueryError(f"cannot ask {subject}: cannot run {name}: {error.strerror}") from None
    if run.returncode:
        # HTCondor's tools follow their first paragraph with pages of general advice.
        complaint = (run.stderr or run.stdout).decode(errors="replace").strip().partition("\n\n")[0]
        cause = " ".join(complaint.split()) or f"{name} ended with status {run.returncode}"
        raise QueryError(
            f"cannot ask {subject}: {cause}", help="see that it is running, and that you may read it"
        )
    return run.stdout.decode(errors="surrogateescape")


class CondorTools:
    """Runs HTCondor's command-line tools, from `folder` or else from PATH.

    They inherit the file descriptors in `keep`.
    """

    def __init__(self, folder: str, environment: Mapping[str, str], keep: Sequence[int] = ()) -> None:
        self._folder = folder
        self._environment = environment
        self._keep = keep
        self._threads = ThreadPoolExecutor()

    def ask(self, tool: str, arguments: Iterable[str], subject: str, **settings: str) -> Answer:
        """Start a tool that prints ads, and return a function that waits for them.

        `subject` names the daemon that it asks, for errors. `settings` override the configuration's.
        """
        command = self._command(tool, [*arguments, "-long"])
        environment = {**self._environment, **{f"_CONDOR_{name}": value for name, value in settings.items()}}
        output = self._threads.submit(run_tool, command, subject, environment, self._keep)

        def answer() -> list[Ad]:
            entries = list(read_entries(Source(f"<{tool}>", iter([output.result()]))))
            if len(entries) == 1 and (error := entries[0].error) and "-constraint" not in command:
                raise ShunterError(f"the job's ad cannot be read: {error.message}", help=error.help)
            return [entry.ad for entry in entries if entry.ad is not None]

        return answer

    def run(self, tool: str, arguments: Iterable[str], subject: str) -> str:
        """Run a tool and return what it prints. `subject` names the daemon that it asks, for errors."""
        return run_tool(self._command(tool, arguments), subject, self._environment, self._keep)

    def _command(self, tool: str, arguments: Iterable[str]) -> list[str]:
        return [shutil.which(tool, path=self._folder) or tool, *arguments]


class ScheddJobs(JobList):
    """The jobs of one schedd. `history` is its history file, if that is known."""

    def __init__(self, tools: CondorTools, schedd: Location, history: str = "") -> None:
        self._tools = tools
        self._schedd = schedd
        self._history = history
        pool = ["-pool", schedd.pool] if schedd.pool else []
        self._by_name = ["-name", schedd.name, *pool] if schedd.name else []

    def job(self, job: JobId, *, past: bool = False) -> Ad | None:
        return next(iter(self._past([job]) if past else self._queued([job])()), None)

    def select(self, constraint: str, attributes: Sequence[str] = ()) -> Answer:
        # A schedd adds to the projection whatever its attributes refer to.
        projection = ["-attributes", ",".join(attributes)] if attributes else []
        return self._queued(["-constraint", constraint, *projection])

    def latest(self, constraint: str) -> Ad | None:
        return next(iter(self._past(["-constraint", constraint])), None)

    def _queued(self, arguments: list[str]) -> Answer:
        """As the daemon does, this prefers the address file to the collector."""
        schedd, arguments = self._schedd, ["-allusers", "-stream-results", *arguments]
        if self._by_name and not os.path.exists(schedd.address_file):
            return self._tools.ask("condor_q", self._by_name + arguments, str(schedd))
        settings = dict.fromkeys(_OTHER_ADDRESSES, "") | {"SCHEDD_ADDRESS_FILE": schedd.address_file}
        return self._tools.ask("condor_q", arguments, str(schedd), **settings)

    def _past(self, arguments: list[str]) -> list[Ad]:
        arguments, subject = [*arguments, "-limit", "1"], f"the history of {self._schedd}"
        if self._by_name and not self._history:
            return self._tools.ask("condor_history", self._by_name + arguments, subject)()
        history = self._history or os.path.join(os.path.dirname(self._schedd.log), "history")
        # A schedd makes the file when the first job leaves.
        if not os.path.exists(history):
            return []
        return self._tools.ask("condor_history", arguments, subject, HISTORY=history)()


class EmbeddedJobs(JobList):
    """The source jobs of an embedded queue or, with `copies`, their copies, which have the same ids."""

    def __init__(self, store: "Store", *, copies: bool) -> None:
        self._store = store
        self._copies = copies

    def job(self, job: JobId, *, past: bool = False) -> Ad | None:
        stored = self._store.jobs([id_order(job)], finished=past)
        return next(iter(self._ads(stored)), None)

    def select(self, constraint: str, attributes: Sequence[str] = ()) -> Answer:
        return lambda: _meeting(constraint, self._queued)

    def latest(self, constraint: str) -> Ad | None:
        return next(reversed(_meeting(constraint, self._ads(self._store.jobs(finished=True)))), None)

    @cached_property
    def _queued(self) -> list[Ad]:
        return self._ads(self._store.jobs())

    def _ads(self, stored: "Iterable[StoredJob]") -> list[Ad]:
        if not self._copies:
            return [job.ad for job in stored]
        return [job.copy | job.ad.only(("clusterid", "procid")) for job in stored if job.copy is not None]


def _meeting(constraint: str, ads: list[Ad]) -> list[Ad]:
    test = compile_expression(parse(constraint, old=True))
    return [ad for ad in ads if is_true(evaluate_or_error(test, ad))]
