"""String operations that agree with HTCondor, which counts, orders and folds strings as bytes."""

C_SPACE = " \t\n\v\f\r"


def to_bytes(text: str) -> bytes:
    """Encode text as UTF-8, the form in which HTCondor holds, measures and compares strings.

    Input that was not valid UTF-8 is kept in a `str` as surrogate escapes, which become the original bytes
    again.
    """
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    """Decode UTF-8 so that `to_bytes` gives the same bytes back, even invalid ones."""
    return data.decode("utf-8", "surrogateescape")


def lower(text: str) -> str:
    """The text with its ASCII letters, and no others, in lower case."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())


def upper(text: str) -> str:
    """The text with its ASCII letters, and no others, in upper case."""
    return text.upper() if text.isascii() else from_bytes(to_bytes(text).upper())


def rejoined(text: str) -> str:
    """Normalize concatenated text, in which stray bytes may have met to form a valid character."""
    return text if text.isascii() else from_bytes(to_bytes(text))


def split_items(text: str, delimiters: str = ", \t\r\n", *, trim: bool = True) -> list[str]:
    """Split text at each byte of `delimiters`, and return the non-empty items, stripped if `trim` is set."""
    marks = to_bytes(delimiters)
    items = from_bytes(to_bytes(text).translate(bytes.maketrans(marks, bytes(len(marks))))).split("\0")
    filled = filter(None, items)
    return [item for piece in filled if (item := piece.strip(C_SPACE))] if trim else list(filled)
