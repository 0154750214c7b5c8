"""Pieces of wording that every layer needs."""

ELLIPSIS = "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clipped(text: str, width: int | None) -> str:
    """A width of None leaves the text whole."""
    return text if width is None or len(text) <= width else text[: width - len(ELLIPSIS)] + ELLIPSIS
