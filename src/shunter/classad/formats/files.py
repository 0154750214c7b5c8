"""Read and write files of ads, in every format that HTCondor's tools print."""

import re
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TextIO

from shunter.classad.ad import Ad, AdView
from shunter.classad.formats.fast.key_order import KeyOrders
from shunter.classad.formats.lines import BLANKS
from shunter.classad.formats.stream import MAX_TEXT_WITHOUT_AD, BrokenStreamError, Entry, Printer, Source

_XML_OPENING = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
# The module, its function that makes a Printer, and the text before, between and after the ads.
_FORMATS = {
    "long": ("longform", "printer", "", "", ""),
    "new": ("newform", "printer", "{\n", ",\n", "}\n"),
    "json": ("jsonform", "printer", "[\n", ",\n", "]\n"),
    "jsonl": ("jsonform", "one_line_printer", "", "", ""),
    "xml": ("xmlform", "printer", _XML_OPENING, "", "</classads>\n"),
}
FORMATS = tuple(_FORMATS)

_FILLER = rf"(?:[\n{BLANKS}]++|(?:#|//|-- )[^\n]*+|/\*(?s:.*?)\*/)*+"


def read_ads(path: str) -> Iterator[Entry]:
    """Each ad in the file, or in standard input for `-`. An ad with a mistake doesn't stop the others.

    Raises ShunterError if the file cannot be opened or is not text.
    """
    return read_entries(Source.open(path))


def require_ads(path: str) -> Iterator[Ad]:
    """Yield each ad in a file, and raise ShunterError on reaching one with a mistake."""
    for entry in read_ads(path):
        if entry.error:
            raise entry.error
        if entry.ad is not None:
            yield entry.ad


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield each ad in an open file, or the error for one that cannot be read. The format is detected."""
    module = import_module(f"shunter.classad.formats.{_FORMATS[detect_format(source.head)][0]}")
    unused = 0

    def bounded(blocks: Iterator[str]) -> Iterator[str]:
        nonlocal unused
        for block in blocks:
            if unused > MAX_TEXT_WITHOUT_AD:
                message = f"no ad ends within the limit of {MAX_TEXT_WITHOUT_AD:,} characters"
                raise BrokenStreamError(message, help="reading stops here; is this a file of ads?")
            unused += len(block)
            yield block

    source.blocks = bounded(source.blocks)
    for entry in module.read(source):
        unused = 0
        yield entry


def detect_format(head: str) -> str:
    """Return "long", "new", "json" or "xml" for a file of ads that starts with this text.

    JSON Lines counts as "json", and anything unrecognised as "long".
    """
    if head[:1].isalpha():
        return "long"
    found = re.match(rf"{_FILLER}(?:(<)|(\[{_FILLER}[{{\]]|\{{{_FILLER}[\"}}])|([\[{{]))", head)
    return ("xml", "json", "new")[found.lastindex - 1] if found and found.lastindex else "long"


def ad_printer(format: str = "long", *, by_spelling: bool = False) -> Callable[[AdView], str]:
    """A function that prints an ad as `condor_q` does: in order of name, and without secrets.

    With `by_spelling`, capitals sort first, as they do for `condor_job_router_info`. An empty ad has no text.
    """
    module, function = _FORMATS[format][:2]
    format_ad: Printer = getattr(import_module(f"shunter.classad.formats.{module}"), function)()
    public_lines = KeyOrders(by_spelling).public_lines
    return lambda ad: format_ad(ordered) if (ordered := public_lines(ad._lines)) else ""


class AdWriter:
    """Writes a list of ads to a stream, one by one. As a context manager, it closes the list at the end."""

    def __init__(self, stream: TextIO, format: str = "long") -> None:
        self._opening, self._between, self._closing = _FORMATS[format][2:]
        self.printed = ad_printer(format)
        self._write = stream.write
        self._lead = self._opening

    def __enter__(self) -> "AdWriter":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        """End the list of ads, unless the block raised: output that was cut short must not look whole."""
        if error is None:
            self.close()

    def write(self, ad: AdView) -> None:
        """Add an ad to the list."""
        self.write_printed(self.printed(ad))

    def write_printed(self, text: str) -> None:
        """Add an ad that has already been turned into text in this writer's format."""
        if text:
            self._write(self._lead + text)
            self._lead = self._between

    def close(self) -> None:
        """End the list. With no ads it is still a valid, empty one."""
        self._write(("" if self._lead == self._between else self._opening) + self._closing)
