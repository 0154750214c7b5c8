"""Convert a configuration: find all that is in the old syntax, and lay out the file that replaces it."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shunter.config.loader import ConfigReader
from shunter.config.table import Config, Definition
from shunter.config.text import SourceText
from shunter.convert import stock
from shunter.convert.body import JobTransformBody
from shunter.convert.comments import HEAD, CommentFinder
from shunter.convert.entries import DEFAULTS, EntryReader
from shunter.convert.macros import MacroMasker, settings_read
from shunter.convert.placement import OriginFinder, is_in_config_folder, warn_of_later_files
from shunter.convert.printing import block, comment_lines, wrapped_list
from shunter.convert.report import ConversionLog
from shunter.convert.routes import KEEPER, keeper_lines
from shunter.convert.table import OldTable
from shunter.diagnostics import Finding, RefusedError, ShunterError, Span
from shunter.routing import stock as built_in
from shunter.routing.loading import SUBSYSTEM
from shunter.routing.table import OLD_SETTINGS, POST_NAMES, ROUTE_NAMES, ROUTE_PREFIX, TRANSFORM_PREFIX
from shunter.sources import Sources

_JOB_TRANSFORM = "JOB_TRANSFORM_"


class Converted(NamedTuple):
    """A summary of one route or job transform that was converted from the old syntax.

    `kind` is "route" or "job transform". `name` is its name in the new file, and `old_name` the one that it
    had before; for a route with no name, that is the one that HTCondor made up. `listed` says that it is in
    use, that is, in JOB_ROUTER_ROUTE_NAMES or JOB_TRANSFORM_NAMES. `span` is where the original is written.
    """

    kind: str
    name: str
    old_name: str
    listed: bool
    span: Span


class Conversion(NamedTuple):
    """The result of converting a configuration from the old route syntax.

    `text` is the new file, and `names` its JOB_ROUTER_ROUTE_NAMES. `converted` summarises each route and job
    transform, and `findings` say what was rewritten or behaves differently.
    """

    text: str
    names: list[str]
    converted: list[Converted]
    findings: list[Finding]


def read_old_config(
    paths: Iterable[str], is_ce: bool = True, allow_commands: bool = False, sources: Sources | None = None
) -> Config:
    """Read the configuration to convert, over the CE's built-in defaults if `is_ce`.

    LOCAL_CONFIG_FILE and LOCAL_CONFIG_DIR are not followed, since the input may be the output of
    `condor_config_val -summary` on another host.
    """
    reader = ConfigReader(SUBSYSTEM, allow_commands, sources=sources)
    if is_ce:
        reader.read_text(built_in.text_of(built_in.BEFORE_SITE), built_in.BEFORE_SITE)
    for path in paths:
        reader.read_path(path)
    return reader.config


def convert(config: Config, is_ce: bool = True, destination: str = "") -> Conversion:
    """Convert a configuration's old-syntax routes and transforms. Raises RefusedError if any do not parse.

    `destination` is where the text will be saved, if that is known.
    """
    if any(finding.severity == "error" for finding in config.findings):
        raise RefusedError(config.findings)
    return _Converter(config, is_ce).run(destination)


class _Converter:
    def __init__(self, config: Config, is_ce: bool) -> None:
        self._config = config
        self._is_ce = is_ce
        self._report = ConversionLog()
        self._comments = CommentFinder(config.sources)
        self._origins = OriginFinder(self._comments.lines_of)
        self._macros = MacroMasker(config, self._report, frozenset([stock.GENERATED.lower()] * is_ce))
        self._reader = EntryReader(config, self._macros, self._comments, self._report)
        self._converted: list[Converted] = []
        self._defined: set[str] = set()

    def run(self, destination: str) -> Conversion:
        config = self._config
        table = OldTable(config, self._reader, self._macros, self._report, self._is_ce)
        routes, transforms = list(self._routes(table)), self._job_transforms()
        self._report.refuse_if_failed()
        if not self._converted:
            help = f"it reads {', '.join(OLD_SETTINGS)}, and routes and job transforms written as `[ ... ]`"
            if config.definition(DEFAULTS):
                help = f"{DEFAULTS} becomes part of each old route: name the file that has the routes too"
            raise ShunterError("there is nothing in the old syntax to convert", help=help)
        old = [found for name in (*OLD_SETTINGS, DEFAULTS) if (found := config.definition(name))]
        old = [each for each in old if each.value.size]
        old_files = {self._origins.of(each.span) for each in self._converted}
        old_files |= {self._origins.of(each.span) for each in old}
        carried = self._carried([*routes, *transforms], table, old_files)
        sections = [self._heading(old), *carried, *routes, *self._lists(table), *transforms]
        place = (
            destination if is_in_config_folder(destination or "/") else max(old_files, key=os.path.basename)
        )
        warn_of_later_files(self._defined, place, config, self._origins, self._report)
        text = "\n".join("\n".join(section) + "\n" for section in sections)
        findings = [*config.findings, *self._report.findings]
        return Conversion(text, table.names, self._converted, findings)

    def _block(self, setting: str, comments: list[str], lines: list[str]) -> list[str]:
        self._defined.add(setting.lower())
        return [*(line for text in comments for line in comment_lines(text)), *block(setting, lines)]

    def _heading(self, old: list[Definition]) -> list[str]:
        text = "Converted from the old syntax. This file must be read after the old one"
        names = " and ".join(each.name for each in old)
        return comment_lines(
            f"{text}, whose other settings stay." + f" Remove {names} from it." * bool(names)
        )

    def _routes(self, table: OldTable) -> Iterator[list[str]]:
        for route in table.routes:
            self._converted.append(
                Converted("route", route.name, route.old_name, not route.unused, route.span)
            )
            comments = list(route.heading)
            if route.old_name not in (route.name, route.entry.label):
                comments.append(f'Formerly "{route.old_name}".')
            if route.unused:
                comments.append(f"Not in {ROUTE_NAMES}, because HTCondor did not use it: {route.unused}.")
            yield self._block(ROUTE_PREFIX + route.name, comments, route.lines)

    def _lists(self, table: OldTable) -> Iterator[list[str]]:
        if not table.routes:
            return
        if kept := [name for route in table.routes for name in route.kept]:
            why = "The stock transforms overwrite these after the route. This puts its values back."
            lines = self._block(TRANSFORM_PREFIX + KEEPER, [why], keeper_lines(kept))
            yield [*lines, f"{POST_NAMES} = $({POST_NAMES}) {KEEPER}"]
        self._defined.add(ROUTE_NAMES.lower())
        why = "The order in which HTCondor tried the routes, which was not the order of the file."
        if table.is_hashed:
            message = f"with no {ROUTE_NAMES}, HTCondor tried the routes in hash order; the new list keeps it"
            self._report.note("route-order", message, None)
        yield [*comment_lines(why * table.is_hashed), *wrapped_list(ROUTE_NAMES, table.names)]

    def _job_transforms(self) -> list[list[str]]:
        blocks = []
        for definition in self._config.definitions():
            prefix, found, name = definition.name.upper().partition(_JOB_TRANSFORM)
            if not found or prefix[-1:] not in ("", "."):
                continue
            with self._report.collecting_errors():
                if entry := self._reader.single(definition):
                    listed = name in map(str.upper, self._config.names(f"{prefix}{_JOB_TRANSFORM}NAMES"))
                    name = definition.name[-len(name) :]
                    self._converted.append(Converted("job transform", name, name, listed, definition.span))
                    lines = JobTransformBody(entry, self._macros, self._report).lines()
                    blocks.append(self._block(definition.name, entry.comments[HEAD], lines))
        return blocks

    def _carried(
        self, sections: list[list[str]], table: OldTable, old_files: set[str]
    ) -> Iterator[list[str]]:
        """The definitions that the output needs from the old files, so that it works without them."""
        others = [each for each in table.others if table.routes and self._origins.of(each.span) in old_files]
        texts = [line for section in sections for line in section if not line.lstrip().startswith("#")]
        texts += [line for each in others for line in each.value.text.split("\n")]
        needed = [
            found for name in settings_read(texts, self._config) if (found := self._config.definition(name))
        ]
        macros = [each for each in needed if self._origins.of(each.span) in old_files]
        if macros:
            yield [
                line
                for each in sorted(macros, key=lambda each: each.span)
                for line in _copy(each.name, each.value)
            ]
        yield from (_copy(each.name, each.value) for each in others)


def _copy(name: str, value: SourceText) -> list[str]:
    return block(name, value.text.split("\n")) if "\n" in value.text else [f"{name} = {value.text}".rstrip()]
