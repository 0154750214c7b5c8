"""Shared text helpers: wording for messages, and Unicode look-alikes of spaces, quotes and dashes."""

from collections.abc import Iterable, Sequence

ELLIPSIS = "..."

BOM = "\ufeff"
# Characters that look like a space or like nothing, and that HTCondor does not take for white space. Names
# that start with WINDOWS are bytes of Windows-1252, as decoding them as UTF-8 leaves them.
INVISIBLE = "\u200b\u200c\u200d\u2060" + BOM
WINDOWS_SPACE = "\udca0"
ODD_SPACES = "\u00a0\u202f\u3000" + "".join(map(chr, range(0x2000, 0x200B))) + WINDOWS_SPACE + INVISIBLE
# The first byte of a no-break space in UTF-8, as a mail archive shows it when it takes the text for Latin-1.
MAIL_DEBRIS = "\u00c2"
DOUBLE_QUOTES, SINGLE_QUOTES = "\u201c\u201d\u201e", "\u2018\u2019"
WINDOWS_DOUBLE_QUOTES, WINDOWS_SINGLE_QUOTES = "\udc93\udc94", "\udc91\udc92"
CURLY_QUOTES = DOUBLE_QUOTES + SINGLE_QUOTES
WINDOWS_QUOTES = WINDOWS_DOUBLE_QUOTES + WINDOWS_SINGLE_QUOTES
DASHES = "\u2013\u2014\u2212"
# How a file saved as rich text starts.
RICH_TEXT = "{\\rtf"
# How a terminal's colour codes start.
COLOUR_CODE = "\x1b["

COLOUR_HELP = "these are a terminal's colour codes: save the text without colours"
UTF16_HELP = "save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`"
_MOST_LISTED = 10
_LONGEST_COMPARED = 200


def counted(number: int, noun: str) -> str:
    """The number with its noun, as in `1 job` and `2,000 jobs`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def skipped_as_copies(number: int) -> str:
    """The words that follow a number of jobs that were left out because the router had made them."""
    return "skipped as a routed copy" if number == 1 else "skipped as routed copies"


def clipped(text: str, width: int | None) -> str:
    """The text cut to `width` characters, with an ellipsis. A width of None leaves it whole."""
    return text if width is None or len(text) <= width else text[: width - len(ELLIPSIS)] + ELLIPSIS


def listing(names: Sequence[str]) -> str:
    """Join one or more names as in `a, b and c`. Of more than ten, nine are shown, then "and N more"."""
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def closest(name: str, candidates: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The candidate most like a misspelt name, or None if none reaches a similarity of `cutoff` (0 to 1).

    Case and underscores are ignored.
    """
    from difflib import get_close_matches

    spellings = {candidate.lower().replace("_", ""): candidate for candidate in candidates}
    found = get_close_matches(name[:_LONGEST_COMPARED].lower().replace("_", ""), spellings, 1, cutoff)
    return spellings[found[0]] if found else None


def describe_character(character: str) -> str:
    """A character's Unicode name and number, as in `no-break space (U+00A0)`."""
    import unicodedata

    if "\udc80" <= character <= "\udcff":
        character = character.encode("utf-8", "surrogateescape").decode("cp1252", "replace")
    name = "byte order mark" if character == BOM else unicodedata.name(character, "with no name").lower()
    return f"{name} (U+{ord(character):04X})"


def is_utf16(start: bytes) -> bool:
    """Whether a file that starts with these bytes has UTF-16's byte order mark, or every other byte zero."""
    start = start[:64]
    alternates = b"\0" in start and any(start) and not (any(start[::2]) and any(start[1::2]))
    return alternates or start.startswith((b"\xff\xfe", b"\xfe\xff"))
