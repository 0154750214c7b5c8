"""The files of sample jobs and slots. An unreadable sample raises ShunterError, as does a lack of any."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryFile
from typing import TypeVar
from weakref import finalize

from shunter.classad.ad import AdView
from shunter.classad.formats.stream import BLOCK_SIZE, Source
from shunter.diagnostics import ShunterError
from shunter.jobs import Job, JobReader
from shunter.match.pool import read_pool
from shunter.parallel import JobPool, Result, is_order_dependent
from shunter.routing.loading import Paths
from shunter.routing.router import Router
from shunter.sources import path_list

R = TypeVar("R")


class SampleFiles:
    """The files of sample jobs and slots for `check`. Slots are held in memory, and jobs are streamed.

    With `repeatedly`, jobs from a pipe are saved first so that they can be read more than once.
    """

    def __init__(self, jobs: Paths, slots: Paths, repeatedly: bool = False, processes: int = 1) -> None:
        self.slots = _read_slots(path_list(slots)) if slots else []
        self._processes = processes
        paths = path_list(jobs)
        self._jobs = [_SavedPipe(path) if repeatedly and not os.path.isfile(path) else path for path in paths]

    def map(self, function: Callable[[Job], R], router: Router) -> Iterator[Result[R]]:
        """Apply a function to each sample job, perhaps in worker processes, and yield the results."""
        reader = JobReader(router)
        with JobPool(function, reader, 1 if is_order_dependent(router) else self._processes) as pool:
            yield from pool.map(each if isinstance(each, str) else each.reopened() for each in self._jobs)
        if self._jobs and not reader.position:
            raise _no_samples("job")


def _read_slots(paths: list[str]) -> list[AdView]:
    pool = read_pool(paths)
    if pool.errors or not pool.slots:
        raise pool.errors[0] if pool.errors else _no_samples("slot")
    return pool.slots


def _no_samples(kind: str) -> ShunterError:
    """A clean report would pass for one that had tried the samples."""
    return ShunterError(
        f"the input of `--{kind}s` has no {kind}", help="save it again, or leave the option out"
    )


class _SavedPipe:
    def __init__(self, path: str) -> None:
        source = Source.open(path)
        self._name = source.name
        self._file = TemporaryFile("w+", encoding="utf-8", errors="surrogateescape", newline="")  # noqa: SIM115
        finalize(self, self._file.close)
        self._file.writelines(source.blocks)

    def reopened(self) -> Source:
        self._file.seek(0)
        return Source(self._name, iter(partial(self._file.read, BLOCK_SIZE), ""))
