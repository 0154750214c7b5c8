"""Strings are `str` here but bytes in HTCondor, which counts, orders and folds them as bytes."""

C_SPACE = " \t\n\v\f\r"


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def lower(text: str) -> str:
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())


def upper(text: str) -> str:
    return text.upper() if text.isascii() else from_bytes(to_bytes(text).upper())


def rejoined(text: str) -> str:
    """Text put together from pieces, in which stray bytes may have met to form a character."""
    return text if text.isascii() else from_bytes(to_bytes(text))
