"""The reports of `config-val`, in the layout of condor_config_val."""

import sys
from collections.abc import Iterable, Iterator

from shunter import __version__
from shunter.classad.strings import C_SPACE
from shunter.cli.render.findings import report
from shunter.config.conditions import ConditionError, condition_holds
from shunter.config.defaults.builtins import UNCHANGEABLE
from shunter.config.defaults.tables import PLACEHOLDER_PREFIX, require_known
from shunter.config.errors import UnknownValueError
from shunter.config.loader import DETECTED_FILE, ENVIRONMENT_FILE
from shunter.config.macros import expand
from shunter.config.table import DEFAULT_FILE, Config, Definition


class _Entry:
    """A name as the reference reports it: the spelling in force, its raw value and where that was set."""

    __slots__ = ("_definition", "default", "name", "raw")

    def __init__(self, config: Config, name: str, raw: str, definition: Definition | None) -> None:
        self.name = name
        self.raw = raw
        self.default = config.builtins.default(name.rpartition(".")[2])
        self._definition = None
        if definition is None:
            return
        history = list(definition.history()) if definition.previous else [definition]
        # An assignment that only repeats the default is not stored.
        may_repeat = self.default is not None and "." not in definition.name
        if not (may_repeat and all(self.is_default(each.value.text) for each in history)):
            self.name, self._definition = history[-1].name, definition

    def is_default(self, text: str) -> bool:
        is_boolean = text.lower() in ("true", "false")
        return text.lower() == (self.default or "").lower() if is_boolean else text == self.default

    def place(self) -> tuple[str, int]:
        """The file, and the line on which the assignment ends."""
        if self._definition is None:
            return DETECTED_FILE if self.default is None else DEFAULT_FILE, 0
        last = self._definition.last
        return last.span(last.size)[:2]

    def location(self) -> str:
        file, line = self.place()
        if self._definition is None or file in (DETECTED_FILE, ENVIRONMENT_FILE):
            return file
        template = self._definition.template
        return f"{file}, line {line}, use {template}" if template else f"{file}, line {line}"


def _indented(text: str, indent: str) -> str:
    return "".join(f"\n{indent}{line}" for part in text.split("\n") if (line := part.strip(C_SPACE)))


def _assignment(name: str, value: str, as_block: bool) -> str:
    return f"{name} @=end{_indented(value, '   ')}\n@end" if as_block else f"{name} = {value}"


def _entry(config: Config, name: str) -> _Entry | None:
    raw = config.lookup(name)
    return None if raw is None else _Entry(config, name, raw, config.definition(name))


def _all_names(config: Config) -> list[str]:
    names = [*(definition.name for definition in config.definitions()), *config.builtins.names()]
    return sorted({name.lower(): name for name in names}.values(), key=str.lower)


def _value(config: Config, name: str, raw: bool) -> str:
    """The setting's text. Raises UnknownValueError if that rests on something that is not known here."""
    require_known(text := config.lookup(name) or "", config.release)
    return text if raw else config.get(name) if config.definition(name) else expand(text, config, name)


def print_values(config: Config, words: list[str], *, verbose: bool, raw: bool) -> int:
    """Print the value of each setting named in `words`. Returns 1 if one has no value, or else 0.

    The two words `use CATEGORY:NAME` print that configuration template instead. `raw` leaves macros
    unexpanded, and `verbose` adds where each value was set.
    """
    spellings = {name.lower(): name for name in config.builtins.names()} if verbose else {}
    status = 0
    remaining = iter(words)
    for word in remaining:
        if word.lower() == "use":
            _print_template(config, next(remaining, ""))
            continue
        entry = _entry(config, spellings.get(word.lower(), word))
        try:
            value = (_value(config, word, raw) or ("" if raw else None)) if entry else None
        except UnknownValueError as error:
            report(error.finding()._replace(message=f"{word}: {error.message}", span=config.value_span(word)))
            status = 1
            continue
        if entry is None or value is None:
            print(f"Not defined: {entry.name if entry else word.upper()}", file=sys.stderr)
            status = 1
        else:
            print(_assignment(entry.name, value, "\n" in value) if verbose else value)
        if verbose and entry:
            print(f" # at: {entry.location()}")
            if not raw:
                text = f"{entry.name} = {entry.raw}"
                print(" # raw:", _indented(text, " #   ") if "\n" in text else text)
        if verbose:
            print()
    return status


def print_dump(config: Config, patterns: list[str], *, verbose: bool, expanded: bool) -> None:
    """Print all settings whose names match any of the patterns."""
    print(f"# Configuration from machine: {config.get('FULL_HOSTNAME')}")
    all_names = _all_names(config)
    for pattern in patterns or [""]:
        names: Iterable[str] = all_names
        if pattern:
            from shunter.classad.eval.regex import compile_pattern

            print(f"\n# Parameters with names that match {pattern}:")
            names = filter(compile_pattern(pattern, "i").search, all_names)
        for name in names:
            if entry := _entry(config, name):
                try:
                    sys.stdout.write(_dumped(config, name, entry, verbose, expanded))
                except UnknownValueError as error:
                    print(f"# {name}: {error.message}")
    if not verbose:
        print("# Contributing configuration file(s):", *config.files, sep="\n#\t")


def _dumped(config: Config, name: str, entry: _Entry, verbose: bool, expanded: bool) -> str:
    is_block = "\n" in _value(config, name, raw=True)
    if expanded:
        spelling = entry.name if entry.name.lower() == name.lower() else name
        text = _assignment(spelling, _value(config, name, raw=False), is_block)
    else:
        text = _assignment(entry.name, entry.raw, is_block)
    if not verbose:
        return f"{text}\n"
    label, other = ("raw", entry.raw) if expanded else ("expanded", _value(config, name, raw=False))
    other = _indented(other, " #     ") if is_block else other
    default = (
        f" # default: {entry.default}\n" if entry.default and PLACEHOLDER_PREFIX not in entry.default else ""
    )
    return f"{text}\n # at: {entry.location()}\n # {label}: {other}\n{default}"


def print_summary(config: Config, with_detected: bool) -> None:
    """Print the settings that differ from their defaults, by file, as `condor_config_val -summary` does.

    Those from the environment come last. `with_detected` adds the values detected on this host.
    """
    files: dict[str, list[tuple[int, str, str]]] = {
        file: [] for file in (DETECTED_FILE, *config.files, ENVIRONMENT_FILE)
    }
    if not with_detected:
        del files[DETECTED_FILE]
    for entry in _summarised(config, with_detected):
        file, line = entry.place()
        if file in files and not entry.is_default(entry.raw):
            text = _assignment(entry.name, entry.raw, "\n" in entry.raw)
            if PLACEHOLDER_PREFIX in text:
                text = f"# {entry.name}: its value is not known without HTCondor"
            files[file].append((line, entry.name.lower(), text))
    if any(files.values()):
        print(f"# shunter config-val {__version__}")
    for file, rows in files.items():
        if rows:
            print(f"\n#\n# from {file}\n#")
            print("\n".join([text for _, _, text in sorted(rows)]))


def _summarised(config: Config, with_detected: bool) -> Iterator[_Entry]:
    for definition in config.definitions():
        if definition.name.lower() not in UNCHANGEABLE:
            yield _Entry(config, definition.name, definition.value.text, definition)
    if with_detected:
        unset = [name for name in config.builtins.names() if not config.definition(name)]
        yield from filter(None, (_entry(config, name) for name in unset))


def print_files(config: Config) -> None:
    """Print the files that were read."""
    root, *others = config.files or [""]
    print("Configuration source:", file=sys.stderr)
    print(f"\t{root}", flush=True)
    if others:
        print(f"Local configuration source{'s' * (len(others) > 1)}:", file=sys.stderr)
        print(*(f"\t{file}" for file in others), sep="\n", flush=True)
        print(file=sys.stderr)


def print_condition(config: Config, text: str) -> None:
    """Print whether the condition of an `if` holds."""
    try:
        print(f'# ok: "{text}" \n{str(condition_holds(text, config)).lower()}')
    except ConditionError as error:
        print(f'# not supported: "{text}" {error.help}')


def _print_template(config: Config, text: str) -> None:
    from shunter.config.defaults.templates import template_names, template_text

    category, _, name = text.partition(":")
    if name or not (names := template_names(category, config.release)):
        lines = template_text(text, config.release).strip("\n").rstrip()
        print(
            f"use {category.upper()}:{name} is",
            *(f"\t{line.strip()}" for line in lines.split("\n")),
            sep="\n",
        )
    else:
        print(f"use {category.upper()} accepts", *names, sep="\n  ")
