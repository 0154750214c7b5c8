"""One round of Slurm commands: list all jobs, then cancel, release and submit.

Submission is a two-phase commit. A job is submitted on hold, and released only once the queue has committed
its Slurm id. So a Slurm job whose id the queue never learned has never run, whatever became of sbatch or of
the daemon, and the next round can adopt it by its name or cancel it.
"""

import errno
import fcntl
import logging
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import NamedTuple

from shunter.daemon.job import JobId
from shunter.daemon.memfd import memfd_create
from shunter.daemon.runners import slurm_commands as commands
from shunter.daemon.runners.runner import (
    STOPPED,
    Failed,
    Report,
    Run,
    Running,
    Waiting,
    outcome_unknown,
)
from shunter.daemon.runners.slurm_commands import SlurmJob

log = logging.getLogger(__name__)

_IDS_A_COMMAND = 1000
_COMMAND_TIMEOUT = 300
_ACCOUNTING_LAG = 600
# Anything more, such as SBATCH_PARTITION or SQUEUE_STATES, would sway the commands or reach the job.
_PASSED_ON = "HOME KRB5CCNAME LD_LIBRARY_PATH LOGNAME PATH SLURM_CONF SLURM_CONF_SERVER USER"

# By id and name, since Slurm reuses ids.
_Listing = dict[tuple[str, str], SlurmJob]


class Sbatch(NamedTuple):
    """A submission that is ready to make: the command, the script for its input, and the folder to run in."""

    job: JobId
    command: list[str]
    script: str
    folder: str


class _CommandError(Exception):
    """A Slurm command failed. `is_refusal` means that it ran to its end and said no."""

    def __init__(self, message: str, is_refusal: bool = False) -> None:
        super().__init__(message)
        self.is_refusal = is_refusal


class Cluster:
    """Lists, submits, releases and cancels one embedded queue's Slurm jobs, whose names end in `suffix`.

    Each call of `round` polls Slurm once. `trouble` holds that poll's error messages, or "" if it had none.
    """

    def __init__(self, lock_path: str, suffix: str) -> None:
        self.trouble = ""
        self._lock_path = lock_path
        self._suffix = suffix
        self._environment = {name: os.environ[name] for name in _PASSED_ON.split() if name in os.environ}
        self._released: set[str] = set()
        self._missing_since: dict[str, float] = {}
        self._reasons: dict[str, str] = {}

    def round(self, runs: list[Run], submissions: list[Sbatch]) -> list[Report]:
        """Poll Slurm once: list the jobs, cancel, release and submit as needed, and report any changes."""
        reports: list[Report] = []
        errors: list[str] = []
        with _collecting_errors(errors), open(self._lock_path, "ab") as lock:
            # Each sbatch inherits the lock, so one that a killed daemon left in flight is waited for.
            fcntl.flock(lock, fcntl.LOCK_EX)
            listed = self._own(self._run(commands.SQUEUE))
            reports += self._reports(runs, listed)
            # Each part is tried, since one job's lasting trouble must not hold up the others.
            with _collecting_errors(errors):
                reports += self._cancel(runs, listed)
            with _collecting_errors(errors):
                self._release(runs, listed)
            with _collecting_errors(errors):
                settled = {job for job, _ in reports}
                for submission in submissions:
                    if submission.job not in settled:
                        reports.append(self._submit(submission, lock.fileno()))
            reports += self._account_for(
                [run for run in runs if run.batch_id and (run.batch_id, run.name) not in listed]
            )
        trouble = "; ".join(errors)
        if trouble and trouble != self.trouble:
            log.warning("%s; trying again later", trouble)
            settled, delay = {job for job, _ in reports}, Waiting("", f"not yet in Slurm: {trouble}")
            reports += [(sent.job, delay) for sent in submissions if sent.job not in settled]
        self.trouble = trouble
        return reports

    def _own(self, output: str) -> _Listing:
        return {
            (job.id, job.name): job for job in commands.parse_jobs(output) if job.name.endswith(self._suffix)
        }

    def _reports(self, runs: list[Run], listed: _Listing) -> Iterator[Report]:
        ids = {job.name: job.id for job in listed.values()}
        self._reasons = {id: self._reasons[id] for id, _ in listed if id in self._reasons}
        for run in runs:
            if job := listed.get((run.batch_id, run.name)):
                yield from self._reports_on(run, job)
            elif not run.batch_id and run.stopping:
                yield run.job, STOPPED
            elif not run.batch_id and (found := ids.get(run.name)):
                yield run.job, Waiting(found, "submitted to Slurm")

    def _reports_on(self, run: Run, job: SlurmJob) -> Iterator[Report]:
        if job.has_started and not (run.is_running or run.stopping):
            yield run.job, Running(job.id, job.start, job.nodes)
        if ending := job.ending():
            yield run.job, ending
        elif job.state == "PENDING" and job.reason != self._reasons.get(job.id):
            if job.reason == "JobHeldUser" and job.id not in self._released:
                return
            self._reasons[job.id] = job.reason
            yield run.job, Waiting(job.id, "pending in Slurm" + f": {job.reason}" * (job.reason != "None"))

    def _cancel(self, runs: list[Run], listed: _Listing) -> list[Report]:
        by_name = {run.name: run for run in runs}
        cancel, refusals = [], list[Report]()
        for job in listed.values():
            run = by_name.get(job.name)
            if job.ending() or job.state == "COMPLETING":
                continue
            if run is None or run.batch_id not in ("", job.id):
                # Left by an sbatch that seemed to have failed.
                cancel += [job.id] * job.is_held
            elif run.stopping:
                cancel.append(job.id)
            elif run.batch_id and job.is_impossible and (job.is_held or job.id not in self._released):
                cancel.append(job.id)
                problem = f"Slurm refused the job: its partition cannot meet its requests ({job.reason})"
                refusals.append((run.job, Failed(problem)))
        for ids in _in_batches(cancel):
            self._run(["scancel", "--quiet", *ids])
        return refusals

    def _release(self, runs: list[Run], listed: _Listing) -> None:
        self._released &= {id for id, _ in listed}
        wanted = [job for run in runs if not run.stopping and (job := listed.get((run.batch_id, run.name)))]
        self._released.update(job.id for job in wanted if not (job.is_held or job.is_impossible))
        held = [job.id for job in wanted if job.id not in self._released and not job.is_impossible]
        for ids in _in_batches(held):
            self._run(["scontrol", "release", ",".join(ids)])
            self._released.update(ids)

    def _submit(self, submission: Sbatch, lock: int) -> Report:
        # Through a pipe, sbatch could get half a script from a daemon that is being killed.
        with open(memfd_create("script"), "w+", encoding="utf-8", errors="surrogateescape") as script:
            script.write(submission.script)
            script.seek(0)
            try:
                answer = self._run(submission.command, script.fileno(), submission.folder, (lock,))
            except _CommandError as error:
                if not error.is_refusal or commands.is_transient(str(error)):
                    raise
                return submission.job, Failed(f"Slurm refused the job: {error}")
        # A site's wrapper may print more than the id.
        ids = [id for line in answer.splitlines() if (id := line.partition(";")[0].strip()).isdecimal()]
        if not ids:
            return submission.job, Failed(f"sbatch gave no job id: {answer.strip()}")
        return submission.job, Waiting(ids[-1], "submitted to Slurm")

    def _account_for(self, missing: list[Run]) -> list[Report]:
        """Report on runs that squeue no longer lists. Only accounting can say how they ended."""
        now = monotonic()
        self._missing_since = {run.batch_id: self._missing_since.get(run.batch_id, now) for run in missing}
        reports: list[Report] = [(run.job, STOPPED) for run in missing if run.stopping]
        missing = [run for run in missing if not run.stopping]
        recorded = self._accounting([run.batch_id for run in missing])
        for run in missing:
            job = None if recorded is None else recorded.get((run.batch_id, run.name))
            if job and job.ending():
                reports += self._reports_on(run, job)
            elif recorded is None or now > self._missing_since[run.batch_id] + _ACCOUNTING_LAG:
                cause = f"Slurm has forgotten job {run.batch_id}, and has no accounting record of its end"
                reports.append((run.job, outcome_unknown(cause)))
        return reports

    def _accounting(self, ids: list[str]) -> _Listing | None:
        """What sacct has on these jobs, or None if the cluster keeps no accounts."""
        if not shutil.which("sacct"):
            return None
        try:
            answers = [self._run([*commands.SACCT, f"--jobs={','.join(part)}"]) for part in _in_batches(ids)]
        except _CommandError as error:
            if commands.NO_ACCOUNTING in str(error):
                return None
            raise
        return self._own("\n".join(answers))

    def _run(
        self, command: list[str], stdin: int = subprocess.DEVNULL, folder: str = "/", keep: Sequence[int] = ()
    ) -> str:
        try:
            done = subprocess.run(
                [os.path.abspath(shutil.which(command[0]) or f"/usr/bin/{command[0]}"), *command[1:]],
                stdin=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                cwd=folder,
                env=self._environment | ({} if keep else {"SLURM_TIME_FORMAT": "%s"}),
                timeout=_COMMAND_TIMEOUT,
                pass_fds=keep,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise _CommandError(f"{command[0]} did not answer in {_COMMAND_TIMEOUT} s") from None
        except OSError as error:
            raise _CommandError(f"cannot run {command[0]}: {error}", error.errno == errno.E2BIG) from None
        if done.returncode:
            complaint = "; ".join(done.stderr.strip().splitlines())
            raise _CommandError(complaint or f"{command[0]} failed", is_refusal=done.returncode > 0)
        return done.stdout


@contextmanager
def _collecting_errors(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except (_CommandError, OSError) as error:
        errors.append(str(error))


def _in_batches(ids: list[str]) -> Iterator[list[str]]:
    return (ids[at : at + _IDS_A_COMMAND] for at in range(0, len(ids), _IDS_A_COMMAND))
