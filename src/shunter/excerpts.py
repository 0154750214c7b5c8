"""Shorten pairs of values for display, keeping their difference visible.

A width of None leaves them whole.
"""

import re
from collections.abc import Sequence

from shunter.text import ELLIPSIS, clipped

_CONTEXT = 12
_SHARED_WIDTH = 48


def contrast(old: str | None, new: str | None, width: int | None) -> tuple[str | None, str | None]:
    """Shorten two values to `width` characters each, so that their first difference stays visible."""
    if old and new and width and old != new and max(len(old), len(new)) > width:
        start = _shared(old, new) - _CONTEXT
        if start > len(ELLIPSIS):
            old, new = ELLIPSIS + old[start:], ELLIPSIS + new[start:]
    return old and clipped(old, width), new and clipped(new, width)


def split_at_difference(text: str, other: str) -> tuple[str, str, str]:
    """Split `text` into the words before it differs from `other`, those that differ, and the rest.

    The shared parts are cut down to what is needed to place the difference.
    """
    words, others = (re.findall(r"[\w.]+|.", each, re.DOTALL) for each in (text, other))
    start = _shared(words, others)
    end = len(words) - _shared(words[start:][::-1], others[start:][::-1])
    before, after = "".join(words[:start]), "".join(words[end:])
    return (
        clipped(before[::-1], _SHARED_WIDTH)[::-1],
        "".join(words[start:end]),
        clipped(after, _SHARED_WIDTH),
    )


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    length = min(len(one), len(other))
    return next((at for at in range(length) if one[at] != other[at]), length)
