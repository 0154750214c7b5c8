"""Cut a file of ads into chunks that can be read independently, without parsing it.

A cut is made only at text that, in a file laid out as HTCondor or `jq` prints it, can stand only between two
ads. A file laid out in any other way is not cut.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from shunter.classad.formats.files import detect_format
from shunter.classad.formats.stream import MAX_AD_SIZE, BrokenStreamError, Source

CHUNK_SIZE = 1 << 20


class _Style(NamedTuple):
    """One way to print a list of ads. A file has it if `start` matches, and is cut where `cut` ends.

    `opening` and `closing` make a chunk a whole list again. The closing starts with an empty ad, which is
    not reported, so that a reader can resume there after a damaged ad just as it would in the whole file.
    """

    format: str
    start: str
    cut: str
    opening: str = ""
    closing: str = ""


_STYLES = (
    _Style("long", "", r"\n\w.*+\n(?:\r?|\*\*\*.*)\n"),
    _Style("json", r'\{".*\}\r?\n', r'\}\r?(?=\n\{")', "", "\n{}"),
    _Style("json", r'\[\s*\{\r?\n  "', r"\n\}\s*,(?=\r?\n\{)", "[", "\n{}]"),
    _Style("json", r'\[\s*\n  \{\r?\n    "', r"\n  \},(?=\r?\n  \{)", "[", "\n{}]"),
    _Style("new", r"\{\r?\n\[ .* \]\r?\n", r" \]\r?\n,(?=\r?\n\[ )", "{", "\n[ ]}"),
    _Style(
        "xml",
        r"(?:<[?!].*\n)*<classads>\r?\n<c>\r?\n ",
        r"\n</c>(?=\r?\n<c>)",
        "<classads>",
        "\n<c></c></classads>",
    ),
)


class Chunk(NamedTuple):
    """Some whole ads of a file. Unlike a `Source`, it can be pickled, and read more than once.

    `blocks` are their text, which starts at line `first_line` of the file `name`. `head` is the start of the
    whole file, which shows its format.
    """

    name: str
    head: str
    first_line: int
    blocks: list[str]

    def open(self) -> Source:
        """The chunk as a source, whose format and line numbers are those of the whole file."""
        return Source(self.name, iter(self.blocks), self.first_line, self.head)


def cut_into_chunks(source: Source) -> Iterator[Chunk | Source]:
    """Cut a file of ads into chunks of about CHUNK_SIZE characters that can be read independently.

    The last item is a `Source` for the rest of the file, which raises any read error. If the file's layout
    allows no cuts, that is the only item.
    """
    format = detect_format(source.head)
    style = next(
        (each for each in _STYLES if each.format == format and re.match(each.start, source.head)), None
    )
    if style is None:
        yield source
        return
    pending: list[str] = []
    line, size, rest = 1, 0, source.blocks
    try:
        for block in source.blocks:
            # The cut is in the block before, so that the rest never starts with the file's last ad:
            # whether that one is cut off is judged by the ad before it.
            if size >= CHUNK_SIZE and (found := re.search(style.cut, pending[-1])):
                last = pending.pop()
                pending.append(last[: found.end()])
                yield Chunk(source.name, source.head, line, [*pending, style.closing])
                line += sum(text.count("\n") for text in pending)
                pending, size = [style.opening + last[found.end() :]], 0
            pending.append(block)
            size += len(block)
            if size > MAX_AD_SIZE // 2:
                # An ad this large may be past the limit, which the reader must see as the text comes.
                break
    except BrokenStreamError as error:
        rest = _raising(error)
    yield Source(source.name, chain(pending, rest), line, source.head)


def _raising(error: Exception) -> Iterator[str]:
    yield from ()
    raise error
