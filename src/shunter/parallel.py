"""Apply a function to every job in some files, on several cores if the files are large.

This process reads the text, cuts it into chunks of whole ads, and hands those to a pool of workers, which
parse the ads and apply the function. The results come back in the order of the input, and only a few chunks
are in flight at a time, so memory stays flat.

The workers are forked, so the function may be a closure over routers, which could not be pickled; only its
results must be. Each worker has its own copy of any state, and sees only some of the jobs, though in order.

A chunk and its results travel through a `_Buffer`, and the pool's pipes carry only that buffer's number. A
pipe holds a fraction of a chunk, so a worker would otherwise wait for this process many times for each.

The first few chunks are handled here. So a small input starts no process, and the workers inherit warm
caches. So is any chunk that no worker can handle, as when one has been killed for lack of memory.
"""

from __future__ import annotations

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from shunter.cache import fast_paths_enabled
from shunter.classad.formats.chunks import Chunk, cut_into_chunks
from shunter.classad.formats.stream import Source
from shunter.diagnostics import ShunterError
from shunter.jobs import Job, JobReader, holds_ads

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

    from shunter.routing.router import Router

R = TypeVar("R")
# A job's result and, if a worker computed it, a way to get the job. That rereads its chunk, so ask rarely.
Result = tuple[R, Callable[[], Job] | None]

_CHUNKS_BEFORE_FORKING = 6
_CHUNKS_PER_WORKER = 3
# With more, they would wait for this process to read and write.
_MAX_USEFUL_WORKERS = 8


def _usable_processes() -> int:
    """How many workers to start by default: one for each core that this process may use, up to a limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_USEFUL_WORKERS) if fast_paths_enabled() else 1


def is_order_dependent(*routers: Router) -> bool:
    """Whether routing a job may depend on earlier jobs, so that one process must route them all.

    That is so with round robin, and may be so with a translate hook.
    """
    return any(router.table.round_robin or router.hooks.translators for router in routers)


class _Buffer:
    """A temporary file that holds one object. Forked processes share it, and must take turns."""

    def __init__(self) -> None:
        from tempfile import TemporaryFile

        self.file = TemporaryFile(buffering=0)  # noqa: SIM115

    def put(self, value: object) -> None:
        self.file.seek(0)
        pickle.dump(value, self.file)

    def get(self) -> Any:
        self.file.seek(0)
        return pickle.load(self.file)


class JobPool(Generic[R]):
    """Applies a function to the jobs of one file after another. Use it as a context manager.

    `processes` is the number of workers; 0 means one for each core, and 1 that all is done in this process.
    """

    def __init__(self, function: Callable[[Job], R], reader: JobReader, processes: int) -> None:
        self._function = function
        self._reader = reader
        self._processes = processes or _usable_processes()
        self._chunks = 0
        self._pool: Executor | None = None
        # Used in turn. There is one for each chunk that can be in flight.
        self._buffers: list[_Buffer] = []

    def __enter__(self) -> JobPool[R]:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        """Drop the work that has not begun, and wait for the workers to end."""
        if not self._buffers:
            return
        # If this were interrupted, the workers would never be told to end, and exiting would hang. A second
        # Ctrl-C adds nothing, and in a generator's finalizer it would only print a traceback.
        with suppress(KeyboardInterrupt) if kind else nullcontext(), _ctrl_c_deferred():
            if self._pool:
                self._pool.shutdown(cancel_futures=True)
            for buffer in self._buffers:
                buffer.file.close()

    def map(self, paths: Iterable[str | Source]) -> Iterator[Result[R]]:
        """The function's result for each job in these files, in order."""
        for path in paths:
            source = Source.open(path) if isinstance(path, str) else path
            yield from (
                self._in_chunks(source) if self._processes > 1 and holds_ads(source) else self._here(source)
            )

    def _here(self, source: Source) -> Iterator[Result[R]]:
        for job in self._reader.read(source):
            yield self._function(job), None

    def _in_chunks(self, source: Source) -> Iterator[Result[R]]:
        in_flight: deque[tuple[Chunk, Future[int | None]]] = deque()
        for part in cut_into_chunks(source):
            if isinstance(part, Chunk) and (future := self._submit(part)):
                in_flight.append((part, future))
                if len(in_flight) == len(self._buffers):
                    yield from self._collect(*in_flight.popleft())
                continue
            while in_flight:
                yield from self._collect(*in_flight.popleft())
            yield from self._here(part.open() if isinstance(part, Chunk) else part)

    def _submit(self, chunk: Chunk) -> Future[int | None] | None:
        """Hand the chunk to a worker. None means that it has to be handled here."""
        self._chunks += 1
        if self._chunks <= _CHUNKS_BEFORE_FORKING or self._reader.has_numbered or self._processes == 1:
            return None
        try:
            if not self._pool:
                self._buffers = [_Buffer() for _ in range(_CHUNKS_PER_WORKER * self._processes)]
                self._pool = _start_pool(self._processes, self._in_worker)
            number = self._chunks % len(self._buffers)
            self._buffers[number].put(chunk)
            return self._pool.submit(_run_task, number)
        except (OSError, NotImplementedError, RuntimeError):
            # No processes, semaphores or disk space are to be had, or a worker has died.
            self._processes = 1
            return None

    def _in_worker(self, number: int) -> int | None:
        """Replace the chunk in a buffer with its results. Returns the buffer's number, or None on failure."""
        buffer = self._buffers[number]
        try:
            buffer.put(list(map(self._function, self._reader.read(buffer.get().open()))))
        except (ShunterError, OSError):
            # If the job is at fault, the parent will run into it too, after the jobs that come before.
            return None
        # A job that has no id is numbered by its place in the whole input, which a worker does not know.
        return None if self._reader.has_numbered else number

    def _collect(self, chunk: Chunk, future: Future[int | None]) -> Iterator[Result[R]]:
        from concurrent.futures import BrokenExecutor

        try:
            number = future.result()
        except BrokenExecutor:
            number = None
        if number is None:
            yield from self._here(chunk.open())
            return
        results: list[R] = self._buffers[number].get()
        self._reader.position += len(results)
        jobs = cache(partial(self._read_again, chunk))
        for index, result in enumerate(results):
            yield result, partial(_job_at, jobs, index)

    def _read_again(self, chunk: Chunk) -> list[Job]:
        position, jobs = self._reader.position, list(self._reader.read(chunk.open()))
        self._reader.position = position
        return jobs


def _job_at(jobs: Callable[[], list[Job]], index: int) -> Job:
    return jobs()[index]


# In a worker: what to do with each buffer's number.
_task: Callable[[int], int | None]


def _start_pool(processes: int, task: Callable[[int], int | None]) -> Executor:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_worker, (task,))
    # Ctrl-C reaches every process of the command, and only this one is to act on it. The workers are forked
    # at the first submission, and never leave this block.
    with _ctrl_c_deferred():
        pool.submit(int)
    return pool


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Act on Ctrl-C only when the block ends. A signal mask would not do, since it holds for one thread."""
    import signal

    caught: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
        if caught:
            signal.raise_signal(signal.SIGINT)


def _start_worker(task: Callable[[int], int | None]) -> None:
    import multiprocessing
    import threading

    def exit_with_parent() -> None:
        # If the parent is killed, nothing else would end a worker that waits for a chunk.
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _task
    _task = task
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_task(number: int) -> int | None:
    return _task(number)
