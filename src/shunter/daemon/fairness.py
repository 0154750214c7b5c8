"""Keep one owner's costly jobs from holding up everyone else's."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from time import thread_time

from shunter.daemon.job import JobId

# Processor time, enough for a few hundred ordinary jobs.
_SLICE_SECONDS = 0.05
_LEAST_SURCHARGE = 1e-4


class FairScheduler:
    """Once an owner has used up a slice of time, that owner's further jobs stand aside, in order."""

    def __init__(self, owner_of: Callable[[JobId], str | None]) -> None:
        self._owner_of = owner_of
        self._aside: OrderedDict[str | None, OrderedDict[JobId, None]] = OrderedDict()
        self._surcharges: dict[str | None, float] = {}

    def __bool__(self) -> bool:
        return bool(self._aside)

    def surcharge(self, job: JobId) -> None:
        """The job has wasted the queue's time. Its owner gets few jobs in the next round, then ever more."""
        self._surcharges[self._owner_of(job)] = _SLICE_SECONDS

    def round(self, jobs: Iterable[JobId]) -> Iterator[JobId]:
        """These jobs, then a slice for those aside. A job's cost is the time until the next is asked for."""
        surcharges = self._surcharges
        self._surcharges = {name: cost / 2 for name, cost in surcharges.items() if cost > _LEAST_SURCHARGE}
        spent: defaultdict[str | None, float] = defaultdict(float)
        for job in jobs:
            name = self._owner_of(job)
            if name in self._aside or spent[name] > _SLICE_SECONDS:
                self._aside.setdefault(name, OrderedDict())[job] = None
            else:
                started = thread_time()
                yield job
                spent[name] += thread_time() - started + surcharges.get(name, 0)
        deadline = thread_time() + _SLICE_SECONDS
        while self._aside and thread_time() < deadline:
            name, line = self._aside.popitem(last=False)
            job, _ = line.popitem(last=False)
            if line:
                self._aside[name] = line
            deadline -= surcharges.get(name, 0)
            yield job
