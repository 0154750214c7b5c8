"""Read from a schedd's job queue log the Slurm ids that copies had before they were held or removed.

The grid manager takes the id out of GridJobId then, and puts it in no other attribute, log or file. The
queue log has every value that was set since the schedd last compacted it, but only root and HTCondor's own
account can read it. Both functions raise OSError if it cannot be read.
"""

import mmap
import re
from collections.abc import Iterator
from contextlib import suppress

from shunter.daemon.job import JobId
from shunter.inspection.slurm_ids import parse_slurm_id

_ENTRY = re.compile(rb'\n103 (\d+\.\d+) GridJobId "(.*)"')


def past_slurm_id(log: str, copy: JobId) -> str | None:
    """The last Slurm id that a copy had, or None if the log has none."""
    return next((number for _, number in _entries(log, f"\n103 {copy} GridJobId ")), None)


def past_copy(log: str, slurm_id: str) -> JobId | None:
    """The last copy that had a Slurm id, or None if the log has none."""
    return next((copy for copy, number in _entries(log, f"/{slurm_id}") if number == slurm_id), None)


def _entries(log: str, text: str) -> Iterator[tuple[JobId, str]]:
    """The copy and the Slurm id in each entry that contains `text`, newest first."""
    # An empty file cannot be mapped.
    with (
        open(log, "rb") as file,
        suppress(ValueError),
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        end = len(data)
        while (found := data.rfind(text.encode(), 0, end)) > 0:
            end = max(data.rfind(b"\n", 0, found + 1), 0)
            entry = _ENTRY.match(data[end : data.find(b"\n", end + 1)])
            if entry and (number := parse_slurm_id(entry[2].decode(errors="replace"))):
                yield entry[1].decode(), number
