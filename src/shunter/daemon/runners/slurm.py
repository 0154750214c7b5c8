"""Run jobs in Slurm: decide when to poll the cluster, and what to submit to it."""

import threading
from concurrent.futures import Future, wait
from itertools import islice
from time import monotonic

from shunter.batch.slurm import slurm_request
from shunter.daemon.job import JobId
from shunter.daemon.runners import slurm_commands as commands
from shunter.daemon.runners.launch import launch_of
from shunter.daemon.runners.runner import Report, Run, UnrunnableError
from shunter.daemon.runners.slurm_cluster import Cluster, Sbatch
from shunter.daemon.settings import polling_period
from shunter.routing.router import Router

PROGRAMS = ("sbatch", "squeue", "scancel", "scontrol")
_SUBMISSIONS_A_ROUND = 100
_SHORTEST_PAUSE = 0.5
_FIRST_ROUND_WAIT = 20


class SlurmRunner:
    """The `Runner` for Slurm.

    It polls in rounds, one at a time and in a thread, since a command can take minutes to fail. Rounds come
    quickly after any news, and back off while there is none.
    """

    destination = "Slurm"
    first_wait = "waiting to be submitted to Slurm"

    def __init__(self, lock_path: str, suffix: str) -> None:
        """Create the runner for one queue, the names of whose Slurm jobs all end with `suffix`."""
        self._cluster = Cluster(lock_path, suffix)
        self._runs: dict[JobId, Run] = {}
        self._round: Future[list[Report]] | None = None
        self._last_round, self._pause = 0.0, _SHORTEST_PAUSE
        self._is_urgent = False

    def configure(self, router: Router) -> None:
        """Take up a configuration: JOB_ROUTER_POLLING_PERIOD is the longest pause between polls of Slurm."""
        self._context = router.context
        self._longest_pause = polling_period(router.config)

    def track(self, run: Run) -> None:
        """Start managing a run, or note the new state of one that is managed already.

        A new run, or one with a new Slurm id or a request to stop, counts as urgent work.
        """
        known = self._runs.get(run.job)
        self._runs[run.job] = run
        if known is None or (known.batch_id, known.stopping) != (run.batch_id, run.stopping):
            self._is_urgent = True

    def forget(self, job: JobId) -> None:
        """Stop tracking the job's run, once the queue has recorded its end."""
        self._runs.pop(job, None)

    def poll(self) -> list[Report]:
        """Return the reports of a finished background poll of Slurm, or start one if it is due.

        Also reports jobs that cannot be submitted. The list is empty while there is no news.
        """
        if self._round is not None:
            return self._end_round(self._round) if self._round.done() else []
        pause = _SHORTEST_PAUSE if self._is_urgent and not self._cluster.trouble else self._pause
        if not self._runs or monotonic() < self._last_round + pause:
            return []
        if not self._last_round and any(run.is_running for run in self._runs.values()):
            # Or policy would judge, as still running, jobs that ended while no daemon ran.
            self._round = self._begin_round([])
            return self._end_round(self._round) if wait([self._round], _FIRST_ROUND_WAIT).done else []
        submissions, refusals = [], list[Report]()
        unsent = (run for run in self._runs.values() if not (run.batch_id or run.stopping))
        for run in islice(unsent, _SUBMISSIONS_A_ROUND):
            try:
                submissions.append(self._submission(run))
            except UnrunnableError as error:
                refusals.append((run.job, error.report))
        if not refusals:
            self._round = self._begin_round(submissions)
        return refusals

    def _submission(self, run: Run) -> Sbatch:
        launch = launch_of(run.ad, self._context, run.name)
        request = slurm_request(run.ad, self._context, round_up=True)
        command = commands.sbatch_command(run.name, request)
        return Sbatch(run.job, command, commands.batch_script(launch), launch.folder)

    def _begin_round(self, submissions: list[Sbatch]) -> Future[list[Report]]:
        runs, future = list(self._runs.values()), Future[list[Report]]()
        self._is_urgent = False

        def work() -> None:
            try:
                future.set_result(self._cluster.round(runs, submissions))
            except Exception as error:
                future.set_exception(error)

        # Not an executor's thread, which the daemon would have to wait for when it stops.
        threading.Thread(target=work, daemon=True).start()
        return future

    def _end_round(self, future: Future[list[Report]]) -> list[Report]:
        reports, self._round, self._last_round = future.result(), None, monotonic()
        self._pause = _SHORTEST_PAUSE if reports else min(1.5 * self._pause, self._longest_pause)
        return reports
