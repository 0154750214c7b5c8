"""Run jobs as processes on this machine, within its cores. Each runs under a `starter` of its own."""

import fcntl
import json
import logging
import math
import os
import signal
import subprocess
import sys
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic
from typing import Any, BinaryIO

from shunter.daemon.details import amount
from shunter.daemon.job import JobId
from shunter.daemon.runners import starter
from shunter.daemon.runners.launch import launch_of
from shunter.daemon.runners.runner import (
    BAD_FOLDER,
    CANNOT_EXECUTE,
    CANNOT_OPEN_INPUT,
    CANNOT_OPEN_OUTPUT,
    CANNOT_STAGE,
    STOPPED,
    Exited,
    Failed,
    Report,
    Run,
    Running,
    UnrunnableError,
    outcome_unknown,
)
from shunter.routing.router import Router

log = logging.getLogger(__name__)

# Seconds between a job's kill signal and SIGKILL, unless it sets JobMaxVacateTime.
_GRACE = 10
_RETRY_PAUSE = 1.0
_PAUSE_A_JOB = 0.005
# For each step at which a starter can fail, the verb for the hold reason, and the hold code.
_STEPS = {
    "folder": ("enter", BAD_FOLDER),
    "input": ("read", CANNOT_OPEN_INPUT),
    "output": ("write", CANNOT_OPEN_OUTPUT),
    "error": ("write", CANNOT_OPEN_OUTPUT),
    "scratch": ("copy the input files to", CANNOT_STAGE),
    "command": ("execute", CANNOT_EXECUTE),
}
# As under HTCondor, these tell common libraries how many cores the job has.
_THREAD_COUNTS = """
    CUBACORES GOMAXPROCS JULIA_NUM_THREADS MKL_NUM_THREADS NUMEXPR_NUM_THREADS OMP_NUM_THREADS
    OMP_THREAD_LIMIT OPENBLAS_NUM_THREADS PYTHON_CPU_COUNT ROOT_MAX_THREADS TF_LOOP_PARALLEL_ITERATIONS
    TF_NUM_THREADS
"""


class LocalRunner:
    """The `Runner` that starts jobs as processes on this machine, as its cores become free.

    Each run has a status file in `folder`, from just before it starts until the queue has recorded its end.
    """

    destination = "this machine"
    first_wait = "waiting for a free core"

    def __init__(self, folder: str) -> None:
        os.makedirs(folder, 0o700, exist_ok=True)
        self._folder = folder
        # Run files to delete, unless `track` claims them first: an earlier daemon's, and those of ended runs.
        self._unclaimed = set(os.listdir(folder))
        self._waiting: OrderedDict[JobId, Run] = OrderedDict()
        self._started: dict[JobId, Run] = {}
        self._cancelled: set[JobId] = set()
        self._starters: list[subprocess.Popen[bytes]] = []
        self._next_look = self._next_start = 0.0

    def configure(self, router: Router) -> None:
        """Read how many cores jobs may use."""
        self._context = router.context
        available = len(os.sched_getaffinity(0))
        is_set = router.config.definition("NUM_CPUS") is not None
        self._cores = router.config.integer("NUM_CPUS", available) if is_set else available

    def track(self, run: Run) -> None:
        """Start managing a run, or note the new state of one that is managed already."""
        name = _file_name(run)
        if run.job in self._started or name in self._unclaimed or run.is_running:
            self._unclaimed.discard(name)
            self._started[run.job] = run
        elif run.stopping:
            self._waiting.pop(run.job, None)
            self._cancelled.add(run.job)
        else:
            self._waiting[run.job] = run

    def forget(self, job: JobId) -> None:
        """Stop tracking the job's run, once the queue has recorded its end."""
        self._waiting.pop(job, None)
        self._cancelled.discard(job)
        if run := self._started.pop(job, None):
            self._unclaimed.add(_file_name(run))

    def poll(self) -> list[Report]:
        """Report on the runs that have started, and start others on the free cores."""
        if (now := monotonic()) < self._next_look:
            return []
        self._next_look = now + _PAUSE_A_JOB * len(self._started)
        self._unclaimed = {name for name in self._unclaimed if not self._delete_if_ended(name)}
        self._starters = [process for process in self._starters if process.poll() is None]
        reports: list[Report] = [(job, STOPPED) for job in self._cancelled]
        try:
            for run in list(self._started.values()):
                reports += self._look_at(run)
            if self._waiting and now >= self._next_start:
                reports += self._fill_cores()
        except OSError as error:
            log.error("cannot start or watch local jobs just now: %s", error)
            self._next_look = now + _RETRY_PAUSE
        return reports

    def _delete_if_ended(self, name: str) -> bool:
        """A run that is alive but unclaimed has a damaged record. Its file is the only way to stop it."""
        with suppress(OSError), open(f"{self._folder}/{name}", "rb") as file:
            if not _lock(file):
                return False
            os.unlink(file.name)
        return True

    def _look_at(self, run: Run) -> Iterator[Report]:
        try:
            with open(f"{self._folder}/{_file_name(run)}", "r+b", buffering=0) as file:
                # The lock comes first: a record read before it could be out of date.
                is_alive = not _lock(file)
                progress = _progress(file)
                if is_alive and run.stopping:
                    os.pwrite(file.fileno(), starter.STOP, 0)
                job = json.loads(file.readall()[starter.JOB_AT :]) if "failed" in progress else {}
        except FileNotFoundError:
            yield run.job, outcome_unknown("its run file has been deleted")
            return
        if "pid" in progress and not (run.is_running or run.stopping):
            yield run.job, Running(str(progress["pid"]), progress["began"], os.uname().nodename)
        if is_alive:
            return
        if progress or run.stopping or run.is_running:
            yield run.job, _ending(progress, job)
        else:
            # The daemon or the starter died before the job could begin.
            self._waiting[run.job] = self._started.pop(run.job)
            self._waiting.move_to_end(run.job, last=False)
            self._next_start = monotonic() + _RETRY_PAUSE

    def _fill_cores(self) -> Iterator[Report]:
        """Start waiting runs in strict order of arrival, so that small jobs cannot starve a large one."""
        free = self._cores - sum(map(self._cores_of, self._started.values()))
        while self._waiting:
            run = next(iter(self._waiting.values()))
            cores = self._cores_of(run)
            if free < cores <= self._cores:
                return
            try:
                self._start(run, cores)
            except UnrunnableError as error:
                yield run.job, error.report
            else:
                self._started[run.job] = run
                free -= cores
            del self._waiting[run.job]

    def _cores_of(self, run: Run) -> int:
        return math.ceil(amount(run.ad, "RequestCpus", self._context) or 1)

    def _start(self, run: Run, cores: int) -> None:
        if cores > self._cores:
            raise UnrunnableError(f"it asks for {cores} cores, and this machine offers {self._cores}")
        launch = launch_of(run.ad, self._context, run.name)
        given = dict.fromkeys(_THREAD_COUNTS.split(), str(cores))
        given |= {"HOME": os.path.expanduser("~"), "_CONDOR_JOB_IWD": launch.scratch or launch.folder}
        grace = run.ad.integer("JobMaxVacateTime")
        job = launch._replace(environment=given | launch.environment)._asdict() | {
            "signal": signal.Signals.__members__.get(run.ad.string("KillSig") or "", signal.SIGTERM),
            "grace": _GRACE if grace is None else grace,
        }
        path = f"{self._folder}/{_file_name(run)}"
        with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600), "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(b" " * starter.JOB_AT + json.dumps(job).encode())
            file.flush()
            _sync_folder(self._folder)
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", starter.__file__, str(file.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                pass_fds=[file.fileno()],
                start_new_session=True,
            )
        self._starters.append(process)


def _sync_folder(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _file_name(run: Run) -> str:
    return f"{run.job}-{run.attempt}"


def _lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _progress(file: BinaryIO) -> dict[str, Any]:
    text = os.pread(file.fileno(), starter.JOB_AT - starter.RECORD_AT, starter.RECORD_AT).strip(b" \0")
    try:
        return dict(json.loads(text)) if text else {}
    except ValueError:
        # Caught in the middle of a write, or damaged: either way the job may have begun.
        return {"began": 0}


def _ending(progress: dict[str, Any], job: dict[str, Any]) -> Exited | Failed:
    if "exited" in progress:
        return Exited(*progress["exited"])
    if step := progress.get("failed"):
        verb, code = _STEPS[step]
        path = job[step][0] if step == "command" else job[step]
        return Failed(f"cannot {verb} {path}: {os.strerror(progress['errno'])}", code, progress["errno"])
    if "stopped" in progress:
        return Failed("its starter was told to stop, as at a shutdown; releasing the job runs it again")
    return outcome_unknown("the machine restarted, or the job's starter was killed")
