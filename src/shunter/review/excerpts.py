"""Shorten values. A width of None leaves them whole."""

_CONTEXT = 12
_ELLIPSIS = "..."


def clipped(text: str, width: int | None) -> str:
    return text if width is None or len(text) <= width else text[: width - len(_ELLIPSIS)] + _ELLIPSIS


def contrast(old: str | None, new: str | None, width: int | None) -> tuple[str | None, str | None]:
    """Both values, cut in such a way that their first difference stays in view."""
    if old and new and width and old != new and max(len(old), len(new)) > width:
        shared = min(len(old), len(new))
        start = next((at for at in range(shared) if old[at] != new[at]), shared) - _CONTEXT
        if start > len(_ELLIPSIS):
            old, new = _ELLIPSIS + old[start:], _ELLIPSIS + new[start:]
    return old and clipped(old, width), new and clipped(new, width)
