"""Gather the transforms that a command line names: rules files, and settings of the configuration."""

from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.classad.formats.stream import Source
from shunter.config.files import clean_source, read_source
from shunter.config.syntax import list_items
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, ShunterError, Span
from shunter.sources import MAX_FILE_SIZE
from shunter.transform.compiler import dry_run
from shunter.transform.parser import parse_transform
from shunter.transform.run import Run, TransformError
from shunter.transform.statements import Assignment, Directive, Move, Transform, Write, walk
from shunter.transform.step import expanded, failure

CONFIG_SCHEME = "config://"


class Rules:
    """Loads the rules given to `transform-ads` into `transforms`, which run in order.

    A rules file that edits nothing adds no transform: it only defines settings for later rules.
    """

    def __init__(self, config: Config, context: Context, findings: list[Finding]) -> None:
        self.transforms: list[Transform] = []
        self._config = config
        self._findings = findings
        self._defined = Run(Ad(), config, context)
        self._written: dict[tuple[str, str], SourceText] = {}

    def add(self, name: str) -> None:
        """Load transforms from a file, from standard input (`-`) or from the configuration.

        `config://SETTING` names one setting, and `config://PREFIX_%s/A,B` names PREFIX_A and PREFIX_B.
        """
        if name.startswith(CONFIG_SCHEME):
            pattern, _, names = name.removeprefix(CONFIG_SCHEME).partition("/")
            for each in list_items(names) or [pattern]:
                self._add_setting(each, pattern.replace("%s", each))
        elif name == "-":
            text = Source.open(name).text(MAX_FILE_SIZE)
            self._add_file(clean_source(text, "<stdin>", self._findings))
        else:
            self._add_file(read_source(self._config.sources, name, self._findings))

    def _add_file(self, source: SourceText) -> None:
        transform = parse_transform(source.file, Span(source.file, 1), source)
        statements = list(walk(transform.statements))
        for each in statements:
            if isinstance(each, Assignment):
                self._written[each.name.text.lower(), each.value.text] = each.value
        edits = any(isinstance(each, Write | Move) for each in statements)
        try:
            dry_run(transform, self._defined)
        except TransformError:
            # A file with edits may need an ad; its faults show when it runs.
            if not edits and not transform.findings:
                raise
        if edits or transform.iteration or transform.findings or _includes(transform):
            self._append(transform)

    def _add_setting(self, name: str, setting: str) -> None:
        text = self._defined.raw(setting)
        if not text:
            message = f"{setting} is not defined, so it is left out"
            self._findings.append(Finding("listed-undefined", "warning", message, None))
            return
        source = self._written.get((setting.lower(), text)) or self._config.source(setting)
        if source is None or source.text != text:
            source = SourceText.of(text, setting)
        span = source.span()
        if text.lstrip().startswith("["):
            source = self._from_old_syntax(source)
        self._append(parse_transform(name, span, source))

    def _from_old_syntax(self, source: SourceText) -> SourceText:
        from shunter.transform.old_syntax import as_statements, read_old_ad

        # Line by line, so that the lines keep their positions.
        lines, start = [], 0
        for text in source.text.split("\n"):
            line = source.slice(start, start + len(text))
            start += len(text) + 1
            value = expanded(line, self._defined)
            lines += [line if value == text else SourceText.placed(value, line.span())]
            lines += [SourceText("\n", line, line.size)]
        try:
            return as_statements(read_old_ad(SourceText.join(lines))[0])
        except ShunterError as error:
            raise failure(error, source.span()) from None

    def _append(self, transform: Transform) -> None:
        if self.transforms and is_loop(last := self.transforms[-1]):
            help = "name the rules with TRANSFORM last"
            raise ShunterError(f"{transform.name} follows a TRANSFORM loop", last.iteration[0].span(), help)
        self._findings += transform.findings
        self.transforms.append(transform)


def is_loop(transform: Transform) -> bool:
    """Whether the transform ends in a TRANSFORM loop. To HTCondor, a count of 0 or 1 is no loop."""
    return bool(transform.iteration) and transform.iteration[0].text not in ("0", "1")


def _includes(transform: Transform) -> bool:
    return any(
        isinstance(each, Directive) and each.line.kind == "include" for each in walk(transform.statements)
    )
