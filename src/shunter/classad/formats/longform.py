"""Long form, as `condor_q -long` prints it: an attribute a line, and a blank line or a banner between ads."""

import re
from collections import Counter
from collections.abc import Iterator

from shunter.cache import fast_paths_enabled
from shunter.classad.ad import Ad, Pair, line_name
from shunter.classad.formats.fast.layouts import Layouts
from shunter.classad.formats.hints import likely_remedy
from shunter.classad.formats.lines import BLANKS, LONG_FORM, merge, parse_line
from shunter.classad.formats.stream import (
    MAX_AD_SIZE,
    MAX_ATTRIBUTES,
    TOO_MANY_ATTRIBUTES,
    BrokenStreamError,
    Entry,
    Printer,
    Source,
    oversized_ad,
)
from shunter.classad.syntax.parser import ParseError
from shunter.diagnostics import ShunterError, Span

_BANNERS = ("***", "-- ", "...")
# Separators become blank lines. Searching takes time, so it is done only in blocks that seem to need it.
_HISTORY_BANNER = r"\*(?<=\n\*)\*\*[^\n]*+(?=\n)"
_OTHER_SEPARATOR = rf"\n(?:-- [^\n]*+|\.\.\.[^\n]*+|[{BLANKS}]++)(?=\n)"
# Some lines may be comments.
_MAX_LINES = 2 * MAX_ATTRIBUTES
_USUAL_AD_SIZE = 1 << 14
_IDENTITY = ("clusterid", "procid", "globaljobid")
# An ad with this many attributes was printed by a program, which would have ended the last line.
_PRINTED_AD_LENGTH = 30

# Three times as quick as `str.find`.
_find_blank_line = re.compile("\n\n").search
_LAYOUTS = Layouts(LONG_FORM)


def read(source: Source) -> Iterator[Entry]:
    """Yield an entry, with an ad or an error, for each ad in a file of `Name = value` lines."""
    file, convert, new = source.name, _LAYOUTS.converter(), tuple.__new__
    previous: list[str] = []
    # The lengths of unwanted ads that were read whole. Any other length may be several ads in one.
    lengths: set[int] = set()
    unwanted = source.unwanted if fast_paths_enabled() else ""
    for first, lines, is_finished, problem in _paragraphs(source):
        if problem:
            yield Entry(None, file, first, problem)
            continue
        if not is_finished:
            yield from _read_unfinished(lines, file, first, previous)
            continue
        previous, length = lines, len(lines)
        is_unwanted = unwanted and unwanted in lines
        if is_unwanted and length in lengths:
            yield new(Entry, (Ad(dict([parse_line(unwanted)])), file, first, None))
            continue
        try:
            ad = convert(lines) if length <= MAX_ATTRIBUTES else {}
        except ParseError:
            ad = {}
        if len(ad) == length:
            if is_unwanted:
                lengths.add(length)
            yield new(Entry, (Ad(ad), file, first, None))
        else:
            yield from _read_line_by_line(lines, file, first)


def _paragraphs(source: Source) -> Iterator[tuple[int, list[str], bool, ShunterError | None]]:
    """Each run of lines between blank ones: its first line's number, its lines, a flag and any error.

    The flag is false for the last run if the file lacks its final newline.
    """
    # `rest` starts with the newline that precedes line `number`.
    rest, number, skipping = "\n", source.first_line, False
    try:
        for block in source.blocks:
            text = _with_blank_separators(rest + block)
            end = text.find("\n\n")
            if not skipping and (excess := _excess(text, end, Span(source.name, number))):
                skipping = True
                yield number, [], False, excess
            if skipping:
                skipping = end < 0
                start = text.rfind("\n") if skipping else end
                number += text.count("\n", 0, start)
                # The start of an unfinished line is enough to tell whether it is a separator.
                text = text[start : start + 80] if skipping else text[start:]
            start = 0
            # One ad at a time, since the lines of a whole block would not stay in the processor's cache.
            while blank := _find_blank_line(text, start):
                if (end := blank.start()) > start:
                    yield number, (lines := text[start + 1 : end].split("\n")), True, None
                    number += len(lines)
                start, number = end + 1, number + 1
            rest = text[start:]
    except BrokenStreamError as error:
        error.span = Span(source.name, number + rest.count("\n") - 1)
        yield number, [], False, error
        return
    if rest[1:] and not skipping:
        yield number, rest[1:].removesuffix("\n").split("\n"), rest.endswith("\n"), None


def _excess(text: str, end: int, span: Span) -> ShunterError | None:
    """The error for a first ad that is too large to split into lines. It ends at `end`, if anywhere."""
    size = end if end >= 0 else len(text)
    if size > MAX_AD_SIZE:
        return oversized_ad(span)
    if text.count("\n", 0, size) > _MAX_LINES:
        return ShunterError(f"the ad has more than the limit of {_MAX_LINES:,} lines", span)
    return None


def _with_blank_separators(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if text.find("\n\n", 1, _USUAL_AD_SIZE) < 0 and "*" in text:
        text = re.sub(_HISTORY_BANNER, "", text)
    return text if text.find("\n\n", 1) > 0 else re.sub(_OTHER_SEPARATOR, "\n", text)


def _read_line_by_line(lines: list[str], file: str, first: int) -> Iterator[Entry]:
    """Read lines among which there may be comments, separators, repeats and mistakes."""
    numbered: list[tuple[int, str]] = []
    for number, line in enumerate([*lines, ""], first):
        bare = line.lstrip(BLANKS)
        if bare and not bare.startswith(_BANNERS):
            if bare[0] != "#" and len(numbered) <= MAX_ATTRIBUTES:
                numbered.append((number, line))
        elif numbered:
            yield from _read_group(numbered, file)
            numbered = []


def _read_group(numbered: list[tuple[int, str]], file: str) -> Iterator[Entry]:
    """Read numbered lines that have no separator among them: one ad, or several run together."""
    first, pairs = numbered[0][0], []
    if len(numbered) > MAX_ATTRIBUTES:
        yield Entry(None, file, first, ShunterError(TOO_MANY_ATTRIBUTES, Span(file, first)))
        return
    for number, line in numbered:
        try:
            pairs.append(parse_line(line))
        except ParseError as error:
            yield Entry(
                None, file, first, _located(error, line, Span(file, number, error.offset + 1, error.length))
            )
            return
    keys = [key for key, _ in pairs]
    length = len(set(keys))
    if length > 1 and keys == keys[:length] * (len(keys) // length):
        # The same attributes over again leave no doubt about where each ad starts.
        for start in range(0, len(keys), length):
            yield Entry(Ad(dict(pairs[start : start + length])), file, numbered[start][0])
    elif _run_together(pairs):
        seen: dict[str, int] = {}
        again = next(at for at, key in enumerate(keys) if seen.setdefault(key, at) != at)
        message = f"several ads seem to run together: `{line_name(pairs[again][1])}` is set again"
        help = "put a blank line between ads; if this is one ad, remove the repeated attributes"
        yield Entry(None, file, first, ShunterError(message, Span(file, numbered[again][0]), help))
    else:
        yield Entry(Ad(merge(pairs)), file, first)


def _located(error: ParseError, line: str, span: Span) -> ShunterError:
    help = likely_remedy(line, error.offset) or error.help
    if "\r" in line.rstrip():
        help = "end each line with a line feed, not with a carriage return alone"
    return ShunterError(error.message, span, help)


def _run_together(pairs: list[Pair]) -> bool:
    """Whether so many attributes, or such telling ones, repeat that these must be several ads."""
    counts = Counter(key for key, _ in pairs)
    repeated = sum(count > 1 for count in counts.values())
    identities = [key for key, _ in set(pairs) if key in _IDENTITY]
    return len(identities) > len(set(identities)) or repeated >= max(3, len(counts) / 2)


def _read_unfinished(lines: list[str], file: str, first: int, previous: list[str]) -> Iterator[Entry]:
    """Read the end of a file that has no final newline: it was typed that way, or cut off."""
    last = first + len(lines) - 1
    entries = list(_read_line_by_line(lines, file, first))
    if entries and not lines[-1].startswith(_BANNERS):
        ad, _, line, error = entries[-1]
        if error and error.span and error.span.line == last:
            error.help = error.help or "the file ends in the middle of this line; it may have been cut off"
        elif ad and _stops_early(ad, previous):
            message = "the file seems cut off: it ends in the middle of a line, and the ad lacks its end"
            error = ShunterError(message, Span(file, last), "if the ad is whole, end the line with a newline")
            entries[-1] = Entry(None, file, line, error)
    yield from entries


def _stops_early(ad: Ad, previous: list[str]) -> bool:
    """Whether several attributes followed this ad's last one in the ad before, and all are missing here."""
    keys = [line.partition("=")[0].strip().lower() for line in previous]
    last = [*ad.keys()][-1]
    if len(keys) < _PRINTED_AD_LENGTH or last not in keys:
        return False
    following = keys[keys.index(last) + 1 :]
    return len(following) >= 3 and ad.keys().isdisjoint(following)


def printer() -> Printer:
    """A function that prints an ad in long form."""
    return lambda lines: "\n".join(lines) + "\n\n"
