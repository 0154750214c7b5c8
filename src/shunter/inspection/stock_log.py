"""Read route throttles and routing failures from the log of HTCondor's router, their only record."""

import os
import re
from itertools import pairwise

from shunter.daemon.job import JobId

_TAIL_SIZE = 1 << 20
_TABLE = "JobRouter: Checking for candidate jobs. routing table is:"
# A row of that table, such as `Gpu  Gpu  3/100  1/50  0.03 jobs/sec  4  0  9`.
_THROTTLED = re.compile(r"(?m)^(\S+) .*/ *-?\d+ +(\S+ jobs/sec)")
# The cause of a failure is on the line before, if anywhere.
_CAUSE = re.compile(r"(?:Failed to (?:commit|create|spool)|Unable to connect|Can.t find address).*")
_FAILURE = re.compile(r"JobRouter failure \(src=([\d.]+),(?:dest=[\d.]+,)?route=([^)]*)\): (.*)")


class StockLog:
    """The route throttles and routing failures found in the tail of the log of HTCondor's own router.

    `throttles` are keyed by route name in lower case, and `failures` by source job id.
    """

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_SIZE, 0))
            text = file.read().decode(errors="replace").rpartition(") STARTING UP")[2]
        rows = _THROTTLED.findall(text.rpartition(_TABLE)[2])
        self.throttles: dict[str, str] = {name.lower(): rate for name, rate in rows}
        self.failures: dict[JobId, str] = {}
        for before, line in pairwise(["", *text.split("\n")]):
            if failure := _FAILURE.search(line):
                job, route, problem = failure.groups()
                cause = _CAUSE.search(before)
                self.failures[job] = f"route {route} failed: {cause[0] if cause else problem}"
