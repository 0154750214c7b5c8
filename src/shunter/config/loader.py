"""Read configuration files in HTCondor's order."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

from shunter.classad.strings import C_SPACE
from shunter.config.conditions import Branches, condition_holds
from shunter.config.errors import ConfigError
from shunter.config.files import (
    check_status,
    clean_source,
    piped_command,
    read_include,
    read_source,
    run_command,
)
from shunter.config.limits import MAX_INCLUDE_DEPTH, MAX_INCLUDES
from shunter.config.macros import expand
from shunter.config.syntax import CONDITIONALS, Line, is_macro_name, list_items, scan
from shunter.config.table import Config
from shunter.config.text import SourceText
from shunter.diagnostics import Span, warning
from shunter.sources import Sources

CE_ROOT = "/etc/condor-ce/condor_config"
ENVIRONMENT_FILE = "<Environment>"
DETECTED_FILE = "<Detected>"
ENVIRONMENT_PREFIX = "_condor_"


class ConfigReader:
    """Reads files and other sources, in the order asked, into its `config`."""

    def __init__(
        self,
        subsystem: str,
        allow_commands: bool = False,
        local_name: str = "",
        sources: Sources | None = None,
    ) -> None:
        self.config = Config(subsystem, allow_commands, local_name, sources)
        self._sources = self.config.sources
        self._depth = 0
        self._includes = 0
        # The name and the `use` line of the template that is being read.
        self._template: tuple[str, SourceText] | None = None
        # The top-level reads so far, and the texts that they found. With these, the configuration can be
        # read again as another subsystem, without running a command or emptying a pipe a second time.
        self._history: list[Callable[[ConfigReader], None]] = []
        self._texts: dict[str, SourceText | None] = {}
        self._earlier_texts: dict[str, SourceText | None] = {}
        self.config.reread = self._reread

    def _reread(self, subsystem: str) -> Config:
        reader = ConfigReader(subsystem, self.config.allow_commands, sources=self._sources)
        reader._earlier_texts = self._earlier_texts | self._texts
        for read in self._history:
            read(reader)
        return reader.config

    def _fetch(self, name: str, read: Callable[[], SourceText | None]) -> SourceText | None:
        text = self._texts[name] = self._earlier_texts[name] if name in self._earlier_texts else read()
        return text

    def read_path(self, path: str | os.PathLike[str]) -> None:
        """Read a file, or the files of a `config.d` folder."""
        self._history.append(lambda reader: reader.read_path(path))
        path = os.fspath(path)
        for file in self.folder_files(path) if self._sources.is_folder(path) else [path]:
            self._read_file(file)

    def read_text(self, text: str, name: str) -> None:
        """Read a text as if it were the file `name`."""
        self._history.append(lambda reader: reader.read_text(text, name))
        self._read(clean_source(text, name, self.config.findings))

    def read_installed(self, root: str) -> None:
        """Read a host's whole configuration as an HTCondor program would, starting at the file `root`.

        As in CONDOR_CONFIG, the root `ONLY_ENV` means that there is no main file and no local ones.
        """
        self._history.append(lambda reader: reader.read_installed(root))
        if root.upper() != "ONLY_ENV":
            self._define_text("CONFIG_ROOT", os.path.dirname(root) or ".", DETECTED_FILE)
            self._read_file_or_command(root)
            self._read_local_sources()
            self._read_user_file()
        self._apply_environment()
        self._read_persistent_files()
        self._apply_automatic_templates()

    def read_local_sources(self) -> None:
        """Read the folders and files that LOCAL_CONFIG_DIR and LOCAL_CONFIG_FILE currently name."""
        self._history.append(ConfigReader.read_local_sources)
        self._read_local_sources()

    def _read_local_sources(self) -> None:
        folders = self.config.get("LOCAL_CONFIG_DIR")
        self._read_local_folders()
        self._read_local_files()
        if self.config.get("LOCAL_CONFIG_DIR") != folders:
            self._read_local_folders()

    def apply_environment(self) -> None:
        """Define the settings that `_CONDOR_` variables give."""
        self._history.append(ConfigReader.apply_environment)
        self._apply_environment()

    def _apply_environment(self) -> None:
        for name, text in self._sources.variables(ENVIRONMENT_PREFIX).items():
            if name:
                self._define_text(name, text.lstrip(C_SPACE), ENVIRONMENT_FILE)
        # HTCondor leaves neither domain empty.
        for name in filter(self.config.definition, ("UID_DOMAIN", "FILESYSTEM_DOMAIN")):
            with suppress(ConfigError):
                if "HOSTNAME" not in (self.config.raw(name) or "") and not self.config.get(name):
                    self._define_text(name, "$(FULL_HOSTNAME)", DETECTED_FILE)

    def _define_text(self, name: str, text: str, origin: str) -> None:
        value = SourceText.of(text, origin)
        self.config.define(name, value, value)

    def folder_files(self, folder: str, named_at: Span | None = None) -> list[str]:
        """The files that HTCondor would read from a `config.d` folder, in order."""
        is_excluded = self._exclusion()
        try:
            files = self._sources.files_in(folder)
        except OSError as error:
            message = f"cannot read `{folder}`: {error.strerror}"
            raise ConfigError(message, named_at, rule="missing-file") from None
        return [file for file in files if not is_excluded(os.path.basename(file))]

    def _exclusion(self) -> Callable[[str], object]:
        name = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"
        pattern = self.config.get(name, "(?!)")
        if self.config.definition(name) is None:
            # The default means the same to `re`, which spares loading PCRE2.
            return re.compile(pattern).search
        from shunter.classad.eval.regex import PatternError, compile_pattern

        try:
            return compile_pattern(pattern).search
        except PatternError as error:
            raise ConfigError(error.message, self.config.value_span(name), rule="bad-value") from None

    def _is_wanted(self, source: str) -> bool:
        required = self.config.get("REQUIRE_LOCAL_CONFIG_FILE", "true")[0] not in "fF0"
        return required or "|" in source or self._sources.is_readable(source)

    def _read_local_folders(self) -> None:
        for folder in filter(
            self._sources.is_folder, map(self._sources.locate, self.config.names("LOCAL_CONFIG_DIR"))
        ):
            files = self.folder_files(folder, self.config.value_span("LOCAL_CONFIG_DIR"))
            for file in filter(self._is_wanted, files):
                self._read_file(file)

    def _read_local_files(self) -> None:
        """A file may change the list, which then starts over without those already read."""
        done: set[str] = set()
        listed = ""
        pending: list[str] = []
        while True:
            current = self.config.get("LOCAL_CONFIG_FILE", listed)
            if current != listed:
                listed = current
                sources = [listed] if "|" in listed else [*map(self._sources.locate, list_items(listed))]
                pending = [source for source in reversed(sources) if source not in done]
                span = self.config.value_span("LOCAL_CONFIG_FILE")
            if not pending:
                return
            done.add(source := pending.pop())
            self._count_include(span)
            if self._is_wanted(source):
                self._read_file_or_command(source, span)

    def _read_user_file(self) -> None:
        name = self.config.get("USER_CONFIG_FILE")
        if name and os.geteuid() != 0:
            path = os.path.join(os.path.expanduser(f"~{self.config.get('USERNAME')}/.condor"), name)
            if self._sources.is_readable(path):
                self._read_file(path)

    def _read_persistent_files(self) -> None:
        """Read what `condor_config_val -set` has stored for this subsystem."""
        config = self.config
        if not config.boolean("ENABLE_PERSISTENT_CONFIG", False):
            return
        in_folder = f"{config.get('PERSISTENT_CONFIG_DIR')}/.config.{config.subsystem}"
        index = config.get(f"{config.subsystem}_CONFIG", in_folder)
        if self._sources.is_readable(index):
            self._read_file(index)
            for name in sorted(config.names("RUNTIME_CONFIG_ADMIN"), key=str.lower):
                self._read_file(f"{index}.{name}", config.value_span("RUNTIME_CONFIG_ADMIN"))

    def _apply_automatic_templates(self) -> None:
        """Apply each template whose `AUTO_USE_CATEGORY_Name` setting is true."""
        switches = [each for each in self.config.definitions() if each.name.upper().startswith("AUTO_USE_")]
        for switch in sorted(switches, key=lambda each: each.name.lower()):
            category, _, name = switch.name[len("AUTO_USE_") :].partition("_")
            try:
                if condition_holds(self.config.get(switch.name, "false"), self.config):
                    self._use(category, name, switch.written)
            except ConfigError as error:
                self.config.findings.append(error.finding()._replace(severity="warning", span=switch.span))

    def _read_file_or_command(self, source: str, named_at: Span | None = None) -> None:
        command = piped_command(source, named_at)
        if command is None:
            self._read_file(source, named_at)
            return

        def run() -> SourceText:
            output, status = run_command(self._sources, command, self.config.allow_commands, named_at)
            check_status(command, status, named_at)
            return clean_source(output, source, self.config.findings)

        self._read_named(source, run)

    def _read_file(self, path: str, named_at: Span | None = None) -> None:
        self._read_named(path, lambda: read_source(self._sources, path, self.config.findings, named_at))

    def _read_named(self, name: str, read: Callable[[], SourceText]) -> None:
        self.config.files.append(name)
        if source := self._fetch(name, read):
            self._read(source)

    def _read(self, source: SourceText) -> None:
        branches = Branches()
        for line in scan(source, release=self.config.release, active=lambda: branches.active):
            try:
                if line.kind in CONDITIONALS:
                    branches.follow(line, self.config)
                elif branches.active:
                    self._apply(line, source)
            except ConfigError as error:
                error.span = error.span or line.text.span()
                raise
        branches.close()
        last = source.text[source.text.rfind("\n") + 1 :]
        if last.strip(C_SPACE) and (last[0] in C_SPACE or (last[0] == "@" and last[-1] in C_SPACE)):
            from shunter.config.syntax_hints import unfinished_last_line

            self.config.findings.append(unfinished_last_line(source))

    def _apply(self, line: Line, source: SourceText) -> None:
        config = self.config
        match line.kind:
            case "assignment" | "block" if is_macro_name(
                name := line.name.text if self._template else expand(line.name.text, config)
            ):
                self._assign(name, line)
            case "include":
                self._include(line)
            case "use":
                self._use(expand(line.name.text, config), line.value.text, line.text)
            case "error":
                raise ConfigError(expand(line.value.text, config) or "`error` line", rule="error-line")
            case "warning":
                message = expand(line.value.text, config)
                config.findings.append(warning("warning-line", message, line.text.span()))
            case "other" if line.text.text.startswith("[") and not line.value.size:
                pass  # A section heading, as in an .ini file.
            case _:
                from shunter.config.syntax_hints import not_an_assignment

                raise not_an_assignment(line, source)

    def _assign(self, name: str, line: Line) -> None:
        definition = self.config.define(name, line.assigned(name, self.config), line.name)
        definition.last = line.last
        definition.is_block = line.kind == "block"
        if self._template:
            definition.template, definition.last = self._template
            return
        value = line.value.text
        if definition.is_block:
            if "@=" in value:
                from shunter.config.syntax_hints import swallowed_block

                self.config.findings += filter(None, [swallowed_block(line)])
            return
        text = line.text.text
        operator = text[len(line.name.text) : len(text) - len(value)].strip(C_SPACE)
        if line.separator is None and (operator != "=" or value.startswith("=")):
            from shunter.config.syntax_hints import odd_assignment

            self.config.findings.append(odd_assignment(line, operator, self.config.release))

    def _use(self, category: str, names: str, where: SourceText) -> None:
        """Read templates. All that they set is placed at the outermost `use` line."""
        from shunter.config.defaults.templates import expand_use

        outer = self._template
        for name, text in expand_use(category, names, self.config.release, outer[0] if outer else ""):
            self._template = outer or (name, where)
            try:
                self._read(SourceText.placed(f"{text}\n", where.span()))
            except ConfigError as error:
                error.rule = "template" if error.rule == "error-line" else error.rule
                raise
            finally:
                self._template = outer

    def _include(self, line: Line) -> None:
        config = self.config
        self._count_include(line.text.span())
        name = expand(f"{line.name.text} : {line.value.text}", config)
        source = self._fetch(
            name, lambda: read_include(self._sources, line, config, config.findings, config.allow_commands)
        )
        if source is None:
            return
        if self._depth + 1 >= MAX_INCLUDE_DEPTH:
            help = f"does `{source.file}` include itself?"
            raise ConfigError(f"includes are nested {MAX_INCLUDE_DEPTH} deep", help=help, rule="limit")
        config.files.append(source.file)
        self._depth += 1
        try:
            self._read(source)
        finally:
            self._depth -= 1

    def _count_include(self, span: Span | None) -> None:
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise ConfigError(f"more than {MAX_INCLUDES:,} files are included", span, rule="limit")


def htcondor_root() -> str:
    """Return the path of this host's main `condor_config`: HTCondor's own, not the CE's."""
    places = ["/etc/condor/condor_config", "/usr/local/etc/condor_config", "~condor/condor_config"]
    return next(filter(os.path.exists, map(os.path.expanduser, places)), places[0])


def load_access_point() -> Config | None:
    """Load the configuration that `condor_submit` would read on this host, or return None if it has none."""
    root = htcondor_root()
    return load_installed("SUBMIT", root) if os.environ.get("CONDOR_CONFIG") or os.path.exists(root) else None


def load_installed(
    subsystem: str, default_root: str = CE_ROOT, local_name: str = "", sources: Sources | None = None
) -> Config:
    """Load this host's configuration as the HTCondor program `subsystem`, such as SCHEDD, reads it.

    The main file is the one that CONDOR_CONFIG names, or else `default_root`. Commands that the configuration
    includes are run. Raises ConfigError if the file is missing or faulty.
    """
    reader = ConfigReader(subsystem, True, local_name, sources)
    root = reader.config.sources.getenv("CONDOR_CONFIG") or default_root
    if root == default_root and not reader.config.sources.exists(root):
        help = "set CONDOR_CONFIG to the root file, or name your own files"
        raise ConfigError(f"no configuration is installed at `{root}`", help=help, rule="missing-file")
    reader.read_installed(root)
    return reader.config
