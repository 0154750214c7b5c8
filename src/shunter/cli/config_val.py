"""Print configuration values as condor_config_val does. It reads files and never asks a daemon."""

import sys

from shunter import __version__
from shunter.cli.findings import print_findings
from shunter.cli.flags import Flag, Flags
from shunter.config.builtins import UNCHANGEABLE
from shunter.config.conditions import ConditionError, condition_holds
from shunter.config.errors import ConfigError
from shunter.config.loader import DETECTED_FILE, ENVIRONMENT_FILE, ConfigReader, htcondor_root, load_installed
from shunter.config.macros import expand
from shunter.config.table import DEFAULT_FILE, Config, Definition
from shunter.config.text import BLANKS
from shunter.diagnostics import ShunterError

EXAMPLE = "shunter config-val -subsystem JOB_ROUTER -verbose JOB_ROUTER_ROUTE_NAMES"

_REMOTE = "refused: it needs a running daemon"
_UNSUPPORTED = "refused: not supported"
FLAGS = [
    Flag("verbose", 1, "also print where each value was set, and its raw text"),
    Flag("raw", 3, "print values unexpanded"),
    Flag("dump", 1, "print every name that matches the given regular expressions"),
    Flag("expanded", 2, "with -dump, expand the values"),
    Flag("summary", 3, "print what the files and the environment set; `:detected` adds the host's values"),
    Flag("config", 2, "print the files that were read"),
    Flag("macro", 3, "expand the arguments as if they were values"),
    Flag("check-if", 8, "test the condition of an `if`", "CONDITION"),
    Flag("subsystem", 3, "read as this daemon does (default TOOL)", "NAME"),
    Flag("local-name", 2, "read as a daemon with this local name does", "NAME"),
    Flag("root-config", 4, "start from this file, not from CONDOR_CONFIG", "FILE"),
    Flag("allow-commands", 2, "with -root-config, run the commands that the files name"),
    Flag("tilde", 1, "print the home of the user condor"),
    Flag("version", 3, "print the version"),
    *(
        Flag(name, shortest, "accepted; as in HTCondor, it does not change what is read from files")
        for name, shortest in {"evaluate": 2, "mixedcase": 2, "default": 3, "debug": 2}.items()
    ),
    *(
        Flag(name, shortest, _REMOTE)
        for name, shortest in {
            "name": 1,
            "address": 1,
            "pool": 1,
            "master": 2,
            "schedd": 2,
            "startd": 2,
            "collector": 3,
            "negotiator": 3,
            "set": 2,
            "unset": 3,
            "rset": 3,
            "runset": 5,
            "used": 2,
            "unused": 4,
        }.items()
    ),
    *(
        Flag(name, shortest, _UNSUPPORTED)
        for name, shortest in {"writeconfig": 3, "reconfig": 5, "stats": 4, "info": 3, "owner": 1}.items()
    ),
]


class _Entry:
    """A name as the reference reports it: the spelling in force, its raw value and where that was set."""

    def __init__(self, config: Config, name: str, raw: str, definition: Definition | None) -> None:
        self.name = name
        self.raw = raw
        self.line = 0
        self.template = ""
        self.default = config.builtins.default(name.rpartition(".")[2])
        self.file = DETECTED_FILE if self.default is None else DEFAULT_FILE
        if definition is None:
            return
        history = list(definition.history())
        # An assignment that only repeats the default is not stored.
        if "." in definition.name or not all(self.is_default(d.value.text) for d in history):
            self.name = history[-1].name
            self.file, self.line, *_ = definition.last.span(definition.last.size)
            self.template = definition.template

    def is_default(self, text: str) -> bool:
        is_boolean = text.lower() in ("true", "false")
        return text.lower() == (self.default or "").lower() if is_boolean else text == self.default

    @property
    def location(self) -> str:
        if self.file in (DEFAULT_FILE, DETECTED_FILE, ENVIRONMENT_FILE):
            return self.file
        return f"{self.file}, line {self.line}" + (f", use {self.template}" if self.template else "")


def run(flags: Flags) -> int:
    for flag in FLAGS:
        if flag.help in (_REMOTE, _UNSUPPORTED) and flags.last(flag.name):
            reason = "needs a running daemon" if flag.help == _REMOTE else "is not supported"
            raise ShunterError(f"`-{flag.name}` {reason}", help="use condor_config_val for that")
    if flags.last("version"):
        print(f"shunter {__version__}")
        return 0
    try:
        if flags.last("tilde"):
            return _print_values(Config("TOOL"), ["TILDE"], flags)
        return _report(_load(flags), flags)
    except ConfigError as error:
        print_findings([error.finding()], sys.stderr)
        return 1


def _load(flags: Flags) -> Config:
    subsystem = ["TOOL", *flags.arguments("subsystem")][-1]
    local_name = ["", *flags.arguments("local-name")][-1]
    if root := flags.last("root-config"):
        reader = ConfigReader(subsystem, bool(flags.last("allow-commands")), local_name)
        reader.read_installed(root.argument)
        return reader.config
    return load_installed(subsystem, htcondor_root(), local_name)


def _report(config: Config, flags: Flags) -> int:
    if config.findings:
        print_findings(config.findings, sys.stderr)
    if flags.last("config"):
        _print_files(config)
    if check := flags.last("check-if"):
        _print_condition(config, check.argument)
        return 0
    if summary := flags.last("summary"):
        _print_summary(config, with_detected=summary.options.startswith("det"))
    if flags.last("dump"):
        _print_dump(config, flags)
    elif flags.last("macro"):
        for word in flags.words:
            print(expand(word, config))
    elif flags.words or summary or flags.last("config"):
        return _print_values(config, flags.words, flags)
    else:
        raise ConfigError("nothing was asked for", help=f"name a setting, as in `{EXAMPLE}`", rule="")
    return 0


def _indented(text: str, indent: str) -> str:
    return "".join(f"\n{indent}{line}" for part in text.split("\n") if (line := part.strip(BLANKS)))


def _assignment(name: str, value: str, as_block: bool) -> str:
    return f"{name} @=end{_indented(value, '   ')}\n@end" if as_block else f"{name} = {value}"


def _entry(config: Config, name: str) -> _Entry | None:
    raw = config.raw(name)
    return None if raw is None else _Entry(config, name, raw, config.definition(name))


def _all_names(config: Config) -> list[str]:
    names = [*(definition.name for definition in config.definitions()), *config.builtins.names()]
    return sorted({name.lower(): name for name in names}.values(), key=str.lower)


def _print_values(config: Config, words: list[str], flags: Flags) -> int:
    verbose, raw = flags.last("verbose"), flags.last("raw")
    spellings = {name.lower(): name for name in config.builtins.names()}
    status = 0
    remaining = iter(words)
    for word in remaining:
        if word.lower() == "use":
            _print_template(config, next(remaining, ""))
            continue
        entry = _entry(config, spellings.get(word.lower(), word))
        value = None if entry is None else entry.raw if raw else config.get(word) or None
        if entry is None or value is None:
            print(f"Not defined: {entry.name if entry else word.upper()}", file=sys.stderr)
            status = 1
        else:
            print(_assignment(entry.name, value, "\n" in value) if verbose else value)
        if verbose and entry:
            print(f" # at: {entry.location}")
            if not raw:
                text = f"{entry.name} = {entry.raw}"
                print(" # raw:", _indented(text, " #   ") if "\n" in text else text)
        if verbose:
            print()
    return status


def _print_dump(config: Config, flags: Flags) -> None:
    from shunter.classad.regex import compile_pattern

    verbose, expanded = flags.last("verbose"), flags.last("expanded")
    print(f"# Configuration from machine: {config.get('FULL_HOSTNAME')}")
    for pattern in flags.words or [""]:
        if pattern:
            print(f"\n# Parameters with names that match {pattern}:")
        for name in filter(compile_pattern(pattern, "i").search, _all_names(config)):
            if (entry := _entry(config, name)) is None:
                continue
            is_block = "\n" in entry.raw
            if expanded:
                spelling = entry.name if entry.name.lower() == name.lower() else name
                print(_assignment(spelling, config.get(name), is_block))
            else:
                print(_assignment(entry.name, entry.raw, is_block))
            if verbose:
                label, other = ("raw", entry.raw) if expanded else ("expanded", config.get(name))
                print(f" # at: {entry.location}")
                print(f" # {label}:", _indented(other, " #     ") if is_block else other)
                if entry.default:
                    print(f" # default: {entry.default}")
    if not verbose:
        print("# Contributing configuration file(s):", *config.files, sep="\n#\t")


def _print_summary(config: Config, with_detected: bool) -> None:
    files: dict[str, list[_Entry]] = {file: [] for file in (DETECTED_FILE, *config.files, ENVIRONMENT_FILE)}
    entries = [
        _Entry(config, definition.name, definition.value.text, definition)
        for definition in config.definitions()
        if definition.name.lower() not in UNCHANGEABLE
    ]
    if with_detected:
        unset = [name for name in config.builtins.names() if not config.definition(name)]
        entries += filter(None, (_entry(config, name) for name in unset))
    else:
        del files[DETECTED_FILE]
    for entry in sorted(entries, key=lambda entry: entry.name.lower()):
        if entry.file in files and not entry.is_default(entry.raw):
            files[entry.file].append(entry)
    if any(files.values()):
        print(f"# shunter config-val {__version__}")
    for file, entries in files.items():
        if entries:
            print(f"\n#\n# from {file}\n#")
        for entry in sorted(entries, key=lambda entry: entry.line):
            print(_assignment(entry.name, entry.raw, "\n" in entry.raw))


def _print_files(config: Config) -> None:
    root, *others = config.files or [""]
    print("Configuration source:", file=sys.stderr)
    print(f"\t{root}", flush=True)
    if others:
        print(f"Local configuration source{'s' * (len(others) > 1)}:", file=sys.stderr)
        print(*(f"\t{file}" for file in others), sep="\n", flush=True)
        print(file=sys.stderr)


def _print_condition(config: Config, text: str) -> None:
    try:
        print(f'# ok: "{text}" \n{str(condition_holds(text, config)).lower()}')
    except ConditionError as error:
        print(f'# not supported: "{text}" {error.help}')


def _print_template(config: Config, text: str) -> None:
    from shunter.config.use import template_names, uses

    category, _, name = text.partition(":")
    if name or not template_names(category):
        settings = [f"\t{key} = {value}" for _, key, value in uses(category, name or "?", config)]
        print(f"use {category.upper()}:{name} is", *settings, sep="\n")
    else:
        print(f"use {category.upper()} accepts", *template_names(category), sep="\n  ")
