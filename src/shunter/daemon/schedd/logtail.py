"""Tell whether a user log already has a job's end, which a router that was killed may have written."""

import os
import re

from shunter.daemon.queue import Event

_TAIL_SIZE = 4 << 20
# In the text, XML and JSON formats.
_EVENT_END = re.compile(rb"\n(?:\.\.\.|</c>|\})\n")
_TEXT_HEAD = re.compile(rb"\s*(\d{1,9}) \((\d{1,10})\.(\d{1,10})\.")
_FIELDS = [
    re.compile(rb'"%s"(?:><i>|: )(\d{1,10})' % name) for name in (b"EventTypeNumber", b"Cluster", b"Proc")
]
_SUBMITTED = 0


def has_ended(path: str, job: tuple[int, int]) -> bool:
    """Whether the last 4 MiB of a user log show that the job, `(cluster, proc)`, terminated or was removed.

    False if a submit or execute event for that id follows, since ids can be reused, or if the log cannot be
    read.
    """
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_SIZE, 0))
            *events, _unfinished = _EVENT_END.split(file.read(_TAIL_SIZE))
    except (OSError, ValueError):
        return False
    for head in map(_head, reversed(events)):
        if head[1:] == job and head[0] in (_SUBMITTED, Event.EXECUTE, Event.TERMINATED, Event.ABORTED):
            return head[0] in (Event.TERMINATED, Event.ABORTED)
    return False


def _head(event: bytes) -> tuple[int, ...]:
    """The event's number, cluster and proc."""
    if text := _TEXT_HEAD.match(event):
        return tuple(map(int, text.groups()))
    return tuple(int(found[1]) for field in _FIELDS if (found := field.search(event)))
