"""A job as the embedded queue keeps it, and its ads as stored text."""

import json
from typing import NamedTuple

from shunter.classad.ad import Ad, ExactLine, make_line, value_line
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import unparse
from shunter.classad.values import ERROR
from shunter.daemon.job import COMPLETED, IDLE, REMOVED, RUNNING, JobId, status

_to_json = json.JSONEncoder(separators=(",", ":")).encode


class StoredJob(NamedTuple):
    """A source job and its routed copy, which has the same id. The ads are never altered.

    `base`, its cluster, numbers the stored ad that both are kept as differences from.
    `attempt` names the copy's present or next run.
    """

    id: JobId
    base: int
    ad: Ad
    copy: Ad | None = None
    runner: str = ""
    attempt: int = 1
    batch_id: str = ""

    @property
    def status(self) -> int | None:
        """A job has completed once its copy has, even if the daemon has yet to say so."""
        return COMPLETED if self.copy is not None and status(self.copy) == COMPLETED else status(self.ad)

    @property
    def stopping(self) -> bool:
        return self.copy is not None and status(self.copy) == REMOVED

    @property
    def is_claimed(self) -> bool:
        return self.ad.string("Managed") == "External"

    @property
    def is_finished(self) -> bool:
        return self.copy is None and status(self.ad) in (COMPLETED, REMOVED) and not self.is_claimed

    @property
    def has_run(self) -> bool:
        """Whether a runner has work to do for it."""
        return self.copy is not None and status(self.copy) in (IDLE, RUNNING, REMOVED)


def pack(ad: Ad, base: Ad) -> str:
    """A JSON object of the lines that differ. A deleted one is null, and an inexact one in new syntax."""
    known = base.lines.get
    changed: dict[str, object] = {key: line for key, line in ad.lines.items() if line != known(key)}
    if ExactLine in map(type, changed.values()):
        changed |= {k: [v.name, unparse(v.node)] for k, v in changed.items() if type(v) is ExactLine}
    if not base.lines.keys() <= ad.lines.keys():
        changed |= dict.fromkeys(base.lines.keys() - ad.lines.keys())
    return _to_json(changed)


def unpack(text: str, base: Ad) -> Ad:
    changed = json.loads(text)
    lines = base.lines | changed
    if "null" in text or "[" in text:
        for key, line in changed.items():
            if line is None:
                del lines[key]
            elif type(line) is list:
                lines[key] = _exact_line(*line)
    return Ad(lines)


def _exact_line(name: str, text: str) -> str:
    try:
        return make_line(name, parse(text))
    except ParseError:
        # A route can build an expression past the parser's limits, and one job must not close the queue.
        return value_line(name, ERROR)
