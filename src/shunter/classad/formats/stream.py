"""Reading a file of ads as a stream of text blocks, and the entries that the format readers make of it."""

import codecs
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, cast

from shunter.classad.ad import Ad
from shunter.diagnostics import ShunterError, Span
from shunter.text import UTF16_HELP, is_utf16

# Sizes are in characters.
MAX_AD_SIZE = 4 << 20
MAX_ATTRIBUTES = 50_000
# An oversized ad is passed over, but not for ever.
MAX_TEXT_WITHOUT_AD = 4 * MAX_AD_SIZE
TOO_MANY_ATTRIBUTES = f"the ad has more than the limit of {MAX_ATTRIBUTES:,} attributes"

# Prints one ad in some format, given its lines in order.
Printer = Callable[[Sequence[str]], str]

BLOCK_SIZE = 1 << 17
_GZIP_FIRST_BYTE = b"\x1f"
_ARCHIVES = {b"PK\3\4": "zip", b"BZh91AY": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


class Entry(NamedTuple):
    """An ad and the line where it starts. One that could not be read has `error` in place of `ad`."""

    ad: Ad | None
    file: str
    line: int
    error: ShunterError | None = None


class BrokenStreamError(ShunterError):
    """The rest of the file cannot be read. Everything before this point has been delivered."""


def oversized_ad(span: Span) -> ShunterError:
    """The error for an ad that is past the limit on size."""
    help = "if these are several ads, separate them"
    return ShunterError(f"the ad is larger than the limit of {MAX_AD_SIZE:,} characters", span, help)


class Source:
    """An open file of ads.

    `blocks` yields its whole text, once; `head` is the first block. A caller can set `unwanted` to an
    attribute's line that marks the ads which it will skip. A reader may then save time by returning such an
    ad with only that attribute.
    """

    __slots__ = ("blocks", "first_line", "head", "name", "unwanted")

    def __init__(
        self, name: str, blocks: Iterator[str], first_line: int = 1, head: str | None = None
    ) -> None:
        """For a part of a file, `first_line` is where the part starts and `head` is the whole file's."""
        self.name = name
        self.first_line = first_line
        self.unwanted = ""
        self.head = next(blocks, "") if head is None else head
        self.blocks = chain([self.head], blocks) if head is None else blocks

    @classmethod
    def open(cls, path: str) -> "Source":
        """Open a file, or standard input for `-`. Either may be gzipped."""
        name = "<stdin>" if path == "-" else path
        return cls(name, _text_blocks(path, name))

    def text(self, limit: int) -> str:
        """The whole text. Raises ShunterError if it has more than `limit` characters."""
        text = ""
        for block in self.blocks:
            text += block
            if len(text) > limit:
                raise ShunterError(f"{self.name} is larger than the limit of {limit:,} characters")
        return text


def _text_blocks(path: str, name: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape")
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            blocks = _byte_blocks(file, name)
            head = next(blocks)
            _require_text(head, name)
            yield from map(decoder.decode, chain([head], blocks))
    except OSError as error:
        raise BrokenStreamError(f"cannot read {name}: {error.strerror or error}") from None
    yield decoder.decode(b"", final=True)


def _byte_blocks(file: io.BufferedReader, name: str) -> Iterator[bytes]:
    if file.peek(1).startswith(_GZIP_FIRST_BYTE):
        yield from _unzipped_blocks(file, name)
        return
    while len(block := file.read(BLOCK_SIZE)) == BLOCK_SIZE:
        yield block
    yield block


def _unzipped_blocks(file: io.BufferedReader, name: str) -> Iterator[bytes]:
    import gzip
    import zlib

    stream, block = cast(io.BufferedIOBase, gzip.GzipFile(fileobj=file)), b""
    try:
        # Unlike `read`, this hands over everything that precedes the damage.
        while part := stream.read1(BLOCK_SIZE):
            block += part
            if len(block) >= BLOCK_SIZE:
                yield block
                block = b""
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        yield block
        problem = "is cut off" if isinstance(error, EOFError) else f"is damaged ({error})"
        raise BrokenStreamError(f"the gzip data in {name} {problem}", help="copy the file again") from None
    yield block


def _require_text(head: bytes, name: str) -> None:
    for signature, kind in _ARCHIVES.items():
        if head.startswith(signature):
            raise ShunterError(f"{name} is a {kind} file", help="unpack it first; only gzip is read directly")
    if is_utf16(head):
        raise ShunterError(f"{name} is UTF-16 text", help=UTF16_HELP)
    if b"\0" in head[:1024].partition(b" = ")[0]:
        raise ShunterError(f"{name} is a binary file, not a file of ads")
