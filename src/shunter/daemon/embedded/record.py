"""A job as the embedded queue keeps it, and its ads as stored text."""

import json
from typing import NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad, ExactLine, Pair, line_literal, make_line, value_line
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import unparse
from shunter.classad.values import ERROR
from shunter.daemon.job import COMPLETED, IDLE, REMOVED, RUNNING, JobId, status

# The status of a job whose row cannot be read. No ad has it.
DAMAGED = 0
_to_json = json.JSONEncoder(separators=(",", ":")).encode


class StoredJob(NamedTuple):
    """A job in the embedded queue: its source ad and its routed copy, which share one id.

    The ads are never altered in place. Both are stored as differences from the ad whose number is `base`.
    `attempt` is the number of the copy's present or next run. `runner` names what runs the copy, "local" or
    "slurm", and `batch_id` is the run's id there.
    """

    id: JobId
    base: int
    ad: Ad
    copy: Ad | None = None
    runner: str = ""
    attempt: int = 1
    batch_id: str = ""
    # If so, the ads are placeholders, with little more than the id.
    is_damaged: bool = False

    @property
    def status(self) -> int | None:
        """The status to show. A job has completed once its copy has, even if the daemon has yet to say so."""
        if self.is_damaged and not self.is_finished:
            return DAMAGED
        return COMPLETED if self.copy is not None and status(self.copy) == COMPLETED else status(self.ad)

    @property
    def stopping(self) -> bool:
        """Whether the copy has been removed, and its run has yet to end."""
        return self.copy is not None and status(self.copy) == REMOVED

    @property
    def is_claimed(self) -> bool:
        """Whether the router has taken the job over."""
        return self.ad.string("Managed") == "External"

    @property
    def is_finished(self) -> bool:
        """Whether the job has completed or been removed, and nothing is left to do for it."""
        return self.copy is None and status(self.ad) in (COMPLETED, REMOVED) and not self.is_claimed

    @property
    def has_run(self) -> bool:
        """Whether a run is pending or under way: the job's copy is idle, running or being removed."""
        return self.copy is not None and status(self.copy) in (IDLE, RUNNING, REMOVED)


class DamageError(Exception):
    """Raised when a stored ad is corrupt and cannot be unpacked."""


def pack(ad: Ad, base: Ad) -> str:
    """Serialize an ad as its differences from `base`: a JSON object that maps keys to lines.

    A deleted attribute is null. One that cannot be written in long form is a pair of its name and its
    expression in new syntax.
    """
    changed: dict[str, object] = {**base.edits_to(ad)}
    if ExactLine in map(type, changed.values()):
        changed |= {k: [v.name, unparse(v.node)] for k, v in changed.items() if type(v) is ExactLine}
    return _to_json(changed)


def unpack(text: str, base: Ad) -> Ad:
    """Rebuild an ad from the text that `pack` made. Raises DamageError if the text is corrupt."""
    try:
        edits = json.loads(text.encode("ascii"))
        for key, line in edits.items():
            if type(line) is list:
                edits[key] = _exact_line(*line)
            elif line is not None and not _is_sound[key, line]:
                raise DamageError
        return base.edited(edits)
    except (AttributeError, IndexError, ParseError, TypeError, ValueError):
        raise DamageError from None


def _check_line(pair: Pair) -> bool:
    key, line = pair
    line_literal(line)
    return line[: len(key) + 3].lower() == f"{key} = "


_is_sound = Cache(_check_line, lambda pair: len(pair[1]), budget=4 << 20)


def _exact_line(name: str, text: str) -> str:
    try:
        return make_line(name, parse(text))
    except ParseError:
        # A route can build an expression past the parser's limits, and one job must not close the queue.
        return value_line(name, ERROR)
