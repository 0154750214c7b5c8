"""Shorten values. A width of None leaves them whole."""

import re
from collections.abc import Sequence

from shunter.phrases import ELLIPSIS, clipped

_CONTEXT = 12


def contrast(old: str | None, new: str | None, width: int | None) -> tuple[str | None, str | None]:
    """Both values, cut in such a way that their first difference stays in view."""
    if old and new and width and old != new and max(len(old), len(new)) > width:
        start = _shared(old, new) - _CONTEXT
        if start > len(ELLIPSIS):
            old, new = ELLIPSIS + old[start:], ELLIPSIS + new[start:]
    return old and clipped(old, width), new and clipped(new, width)


def split_at_difference(text: str, other: str) -> tuple[str, str, str]:
    """The words of `text` before it departs from `other`, those of its own, and those after it returns."""
    words, others = (re.findall(r"[\w.]+|.", each, re.DOTALL) for each in (text, other))
    start = _shared(words, others)
    end = len(words) - _shared(words[start:][::-1], others[start:][::-1])
    return "".join(words[:start]), "".join(words[start:end]), "".join(words[end:])


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    length = min(len(one), len(other))
    return next((at for at in range(length) if one[at] != other[at]), length)
