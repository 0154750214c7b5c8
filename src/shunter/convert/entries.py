"""Read the old routes, their defaults and old job transforms from a configuration."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from shunter.config.errors import excerpt
from shunter.config.files import check_status, read_source, run_command
from shunter.config.table import Config, Definition
from shunter.config.text import SourceText
from shunter.convert.comments import HEAD, TAIL, CommentFinder
from shunter.convert.dialect import TOKEN
from shunter.convert.macros import MacroMasker
from shunter.convert.report import ConversionLog
from shunter.diagnostics import Code, Span
from shunter.text import COLOUR_CODE, COLOUR_HELP
from shunter.transform.old_syntax import OldAd, OldSyntaxError, read_old_ad
from shunter.transform.parser import parse_transform
from shunter.transform.statements import Transform

ENTRIES = "JOB_ROUTER_ENTRIES"
DEFAULTS = "JOB_ROUTER_DEFAULTS"
MERGE = "MERGE_JOB_ROUTER_DEFAULT_ADS"
_COMMENTS = r"(?:\s++|/\*(?s:.*?)\*/|//[^\n]*+)*+"
_GAP = re.compile(rf"(?:{_COMMENTS}(?:[,;\]]|#[^\n]*+))*+{_COMMENTS}")
_BETWEEN_ADS = re.compile(rf"\]{_COMMENTS}\[{_COMMENTS}\w++\s*+=")
_FOLLOWED_GAP = re.compile(rf"\s*+(?:(?=/\*){_COMMENTS})?")


class OldEntry(NamedTuple):
    """One entry of an old-syntax setting: an ad, or a `transform` in the new syntax among the ads.

    `label` is the name that HTCondor gives an unnamed entry. `unused` says why HTCondor never used the entry,
    and is empty if it did. `comments` are the comment lines, by the key of the attribute that they belong to.
    """

    ad: OldAd
    span: Span
    comments: dict[str, list[str]]
    label: str = ""
    unused: str = ""
    transform: Transform | None = None

    def over(self, base: "OldEntry") -> "OldEntry":
        """Return this route's ad merged over the defaults in `base`.

        For an attribute in both, the route's value is used, with the name capitalised as in the defaults.
        """
        respelt = {key: own._replace(name=base.ad.get(key, own).name) for key, own in self.ad.items()}
        return self._replace(ad=base.ad | respelt, comments=base.comments | self.comments)


class EntryReader:
    """Parses the settings that hold old ads. An ad that does not parse is logged, and reading goes on."""

    def __init__(
        self, config: Config, macros: MacroMasker, comments: CommentFinder, report: ConversionLog
    ) -> None:
        self._config = config
        self._macros = macros
        self._comments = comments
        self._report = report

    def routes(self) -> Iterator[OldEntry]:
        """The old routes in the order that HTCondor read them: from the command, the file, the setting."""
        config = self._config
        if command := config.get(setting := f"{ENTRIES}_CMD"):
            span = config.value_span(setting)
            output, status = run_command(config.sources, command, config.allow_commands, span)
            check_status(command, status, span)
            help = "have the command print transforms, and read them with `include command`"
            self._report.warn("snapshot", "the routes are those that this command prints now", span, help)
            yield from self._list(self._macros.unmasked(SourceText.of(output, f"{command} |")), "cmd")
        if path := config.get(setting := f"{ENTRIES}_FILE"):
            span = config.value_span(setting)
            if span and not os.path.isabs(path) and not config.sources.exists(path):
                path = os.path.join(os.path.dirname(span.file), path)
            yield from self._list(
                self._macros.unmasked(read_source(config.sources, path, config.findings, span)), "file"
            )
        if source := config.source(ENTRIES):
            yield from self._list(self._macros.masked(source), "entries")

    def defaults(self) -> list[OldEntry]:
        """The ads in JOB_ROUTER_DEFAULTS."""
        source = self._config.source(DEFAULTS)
        if source is None:
            return []
        masked = self._macros.masked(source)
        if masked.text[_gap_end(masked.text, 0) :][:1] not in ("[", ""):
            # The brackets are optional here.
            opening, closing = (SourceText.placed(text, source.span()) for text in ("[", "\n]"))
            masked = SourceText.join([opening, masked, closing])
        entries, offset = [], 0
        while (start := _gap_end(masked.text, offset)) < masked.size:
            after, offset = offset, _next_ad(masked.text, start)
            with self._report.collecting_errors():
                entry, offset = self._ad(masked, after, start)
                entries.append(entry._replace(comments=entry.comments | {HEAD: [], TAIL: []}))
        return entries

    def single(self, definition: Definition) -> OldEntry | None:
        """Parse a setting that defines one route or job transform.

        Returns None if it is in the new syntax.
        """
        if not is_old(definition):
            return None
        masked = self._macros.masked(definition.value)
        entry, end = self._ad(masked, 0, _gap_end(masked.text, 0))
        if (rest := _gap_end(masked.text, end)) < masked.size:
            self._report.warn(
                "no-effect", "HTCondor ignored all that follows the first ad", masked.span(rest)
            )
        return entry

    def _list(self, masked: SourceText, kind: str) -> Iterator[OldEntry]:
        text, offset, number, unused = masked.text, 0, 0, ""
        while (start := _gap_end(text, offset)) < len(text):
            followed = _FOLLOWED_GAP.match(text, offset)
            assert followed
            after, offset, entry = offset, _next_ad(text, start), None
            with self._report.collecting_errors():
                if text[start] != "[":
                    entry, offset = self._transform(masked, start)
                else:
                    if (stop := followed.end()) < start:
                        unused = unused or f"it stopped reading at {excerpt(text[stop:start].split()[0])}"
                    entry, offset = self._ad(masked, after, start)
            if entry:
                yield entry._replace(label=f"{kind}:{number}", unused=unused)
            number += 1

    def _ad(self, source: SourceText, after: int, start: int) -> tuple[OldEntry, int]:
        try:
            ad, end = read_old_ad(source, start)
        except OldSyntaxError as error:
            error.message = self._macros.restored(error.message)
            if (quote := _open_quote(source, start, error.span)) is not None:
                error.message, error.help = "this string is not closed", 'add the missing `"`'
                error.span = source.span(quote, quote + 1)
            elif error.code is Code.EXPRESSION_ENDS_EARLY:
                error.help = "the value ends here: add the missing `\\` or `]`"
            elif not error.help and error.code is Code.RECORD_SEPARATOR_EXPECTED:
                error.help = "end the attribute before it with `;`"
            if error.span and _is_coloured(source, start, error.span.line):
                error.help = COLOUR_HELP
            raise
        return OldEntry(
            ad, source.span(start, start + 1), self._comments.of(ad, source, after, start, end)
        ), end

    def _transform(self, source: SourceText, start: int) -> tuple[OldEntry, int]:
        """Parse a transform among the entries, as HTCondor allowed from 8.9. It ends at TRANSFORM."""
        closing = re.compile(r"(?im)^[ \t]*TRANSFORM\b.*").search(source.text, start)
        stop, end = closing.span() if closing else (source.size, source.size)
        written = source.slice(start, stop)
        text = self._macros.text_of(written)
        span = written.span()
        transform = parse_transform(
            "", span, written if text == written.text else SourceText.placed(text, span)
        )
        # Attributes outside their brackets would read as variables.
        has_keyword = transform.declared_name or transform.requirements or transform.universe
        if transform.findings or not (has_keyword or closing):
            at = transform.findings[0].span if transform.findings else span
            help = "is there a `]` too many before it, or a `[` missing?"
            raise OldSyntaxError("this is neither a `[ ... ]` route nor a transform", at, help)
        return OldEntry({}, span, {}, transform=transform), end


def is_old(definition: Definition) -> bool:
    """Whether the setting's value is in the old ClassAd syntax."""
    return definition.value.text.lstrip().startswith(("[", "/*"))


def extends(definition: Definition) -> bool:
    """Whether the assignment builds on the setting's earlier value."""
    return f"$({definition.name.lower().rpartition('.')[2]})" in definition.written.text.lower()


def builds_on_unseen(definition: Definition) -> bool:
    """Whether every assignment read for the setting refers to its earlier value, as `X = $(X) ...` does.

    Its first value must then be in a file that was not read, if it has one.
    """
    return all(map(extends, definition.history()))


def _next_ad(text: str, start: int) -> int:
    """Where to read on if the entry at `start` does not parse. After an odd quote, nothing can be trusted."""
    found = _BETWEEN_ADS.search(text, start)
    if found is None or any(token["open"] for token in TOKEN.finditer(text, start, found.start())):
        return len(text)
    return found.start() + 1


def _open_quote(source: SourceText, start: int, fault: Span | None) -> int | None:
    """The start of a string that runs on from an earlier line to that of the fault, and so caused it."""
    for token in TOKEN.finditer(source.text, start):
        if token[0].startswith('"'):
            first, last = (source.span(at).line for at in (token.start(), token.end() - 1))
            if fault is None or first >= fault.line:
                break
            if last == fault.line:
                return token.start()
    return None


def _is_coloured(source: SourceText, start: int, line: int) -> bool:
    """Whether the first colour code from `start` on is in this line."""
    offset = source.text.find(COLOUR_CODE, start)
    return offset >= 0 and source.span(offset).line == line


def _gap_end(text: str, offset: int) -> int:
    gap = _GAP.match(text, offset)
    assert gap
    return gap.end()
