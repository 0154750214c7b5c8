"""Share processor time between job owners, so that one owner's costly jobs do not hold up the others'."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shunter.daemon.job import JobId

# Enough for a few hundred ordinary jobs.
_SLICE_SECONDS = 0.05
_LEAST_PENALTY = 1e-4


class TimeSlices:
    """Gives each owner 50 ms of processor time in each round. `cpu_clock` measures that time."""

    def __init__(self, cpu_clock: Callable[[], float]) -> None:
        self._cpu_clock = cpu_clock
        self._used: defaultdict[str, float] = defaultdict(float)
        self._penalties: dict[str, float] = {}

    def start_round(self) -> None:
        """Reset every owner's used processor time, and halve the extra charges that `penalize` imposed."""
        self._used.clear()
        self._penalties = {name: cost / 2 for name, cost in self._penalties.items() if cost > _LEAST_PENALTY}

    def is_used_up(self, owner: str) -> bool:
        """Whether the owner has used over 50 ms of processor time in this round, and so must wait."""
        return self._used.get(owner, 0) > _SLICE_SECONDS

    @contextmanager
    def charging(self, owner: str) -> Iterator[None]:
        """Charge the block's processor time, plus any extra from `penalize`, to the owner for this round."""
        started = self._cpu_clock()
        yield
        self._used[owner] += self._cpu_clock() - started + self._penalties.get(owner, 0)

    def penalize(self, owner: str) -> None:
        """Slow down an owner whose job the queue rejected, by charging extra processor time for each job.

        The charge halves in each round, so the owner gets about one job in the next round, then two, then
        four.
        """
        self._penalties[owner] = 2 * _SLICE_SECONDS


class FairQueue:
    """A first-in, first-out queue of jobs for each owner, served one time slice per owner at a time."""

    def __init__(self, cpu_clock: Callable[[], float]) -> None:
        self._slices = TimeSlices(cpu_clock)
        self._jobs: dict[str, OrderedDict[JobId, None]] = {}

    def __bool__(self) -> bool:
        """Whether any job is queued."""
        return bool(self._jobs)

    def add(self, job: JobId, owner: str) -> None:
        """Queue the job, unless it is queued already."""
        self._jobs.setdefault(owner, OrderedDict())[job] = None

    def round(self) -> Iterator[JobId]:
        """Yield each owner's jobs in turn, until that owner's time slice is used up.

        The time that the caller spends on a job, before it asks for the next, is charged to the job's owner.
        """
        self._slices.start_round()
        for owner, jobs in list(self._jobs.items()):
            while jobs and not self._slices.is_used_up(owner):
                with self._slices.charging(owner):
                    yield jobs.popitem(last=False)[0]
            if not jobs:
                del self._jobs[owner]
