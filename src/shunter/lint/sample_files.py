"""The files of sample jobs and slots. An unreadable sample raises ShunterError."""

import os
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryFile
from weakref import finalize

from shunter.classad.ad import Ad
from shunter.classad.formats.files import require_ads
from shunter.classad.formats.stream import BLOCK_SIZE, Source
from shunter.jobs import read_jobs
from shunter.routing.loading import Paths
from shunter.routing.router import Router
from shunter.sources import path_list


class SampleFiles:
    """Reads the slots once, and streams the jobs. Piped jobs that are needed `repeatedly` are saved first."""

    def __init__(self, jobs: Paths, slots: Paths, repeatedly: bool = False) -> None:
        self.slots = [ad for path in path_list(slots) for ad in require_ads(path)]
        paths = path_list(jobs)
        self._jobs = [_SavedPipe(path) if repeatedly and not os.path.isfile(path) else path for path in paths]

    def jobs(self, router: Router) -> Iterator[tuple[str, Ad]]:
        """Each sample job with its name for messages."""
        sources = (each if isinstance(each, str) else each.reopened() for each in self._jobs)
        for job in read_jobs(sources, router):
            if job.error and not job.admission:
                raise job.error
            # A rule reports a job that the schedd rejects.
            if (ad := job.admission.ad if job.error and job.admission else job.ad) is not None:
                yield job.label, ad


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
