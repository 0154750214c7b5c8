"""Print configuration values as condor_config_val does. It reads files and never asks a daemon."""

from shunter.cli.flags import Flag, Flags
from shunter.cli.render.config_val_text import (
    print_condition,
    print_dump,
    print_files,
    print_summary,
    print_values,
)
from shunter.cli.render.findings import report
from shunter.config.errors import ConfigError
from shunter.config.loader import ConfigReader, htcondor_root, load_installed
from shunter.config.macros import expand
from shunter.config.table import Config
from shunter.diagnostics import ShunterError

EXAMPLE = "shunter config-val -subsystem JOB_ROUTER -verbose JOB_ROUTER_ROUTE_NAMES"

# By reason, the flags that are refused, each with the length of its shortest form.
_REFUSED = {
    "needs a running daemon": {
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
    },
    "is not supported": {"writeconfig": 3, "reconfig": 5, "stats": 4, "info": 3, "owner": 1},
}
FLAGS = [
    Flag("verbose", 1, "also print where each value was set, and its raw text"),
    Flag("raw", 3, "print values unexpanded"),
    Flag("dump", 1, "print every name that matches the given regular expressions"),
    Flag("expanded", 2, "with -dump, expand the values"),
    Flag("summary", 3, "print what the files and the environment set; `:detected` adds the host's values"),
    Flag("c", 1, "read this file or folder over the CE defaults, as the router does; repeatable", "PATH"),
    Flag("no-defaults", 4, "with -c, leave out the built-in CE defaults"),
    Flag("config", 2, "print the files that were read"),
    Flag("macro", 3, "expand the arguments as if they were values"),
    Flag("check-if", 8, "test the condition of an `if`", "CONDITION"),
    Flag("subsystem", 3, "read as this daemon does (default TOOL)", "NAME"),
    Flag("local-name", 2, "read as a daemon with this local name does", "NAME"),
    Flag("root-config", 4, "start from this file, not from CONDOR_CONFIG", "FILE"),
    Flag("allow-commands", 2, "with -c or -root-config, run the commands that the files name"),
    Flag("tilde", 1, "print the home of the user condor"),
    Flag("version", 3, "print the version"),
    *(
        Flag(name, shortest, "accepted; as in HTCondor, it does not change what is read from files")
        for name, shortest in {"evaluate": 2, "mixedcase": 2, "default": 3, "debug": 2}.items()
    ),
    *(
        Flag(name, shortest, f"refused: it {reason}")
        for reason, names in _REFUSED.items()
        for name, shortest in names.items()
    ),
]


def run(flags: Flags) -> int:
    """Run the command, and return its exit status."""
    for reason, names in _REFUSED.items():
        for name in filter(flags.last, names):
            raise ShunterError(f"`-{name}` {reason}", help="use condor_config_val for that")

    try:
        if flags.last("tilde"):
            return print_values(Config("TOOL"), ["TILDE"], **_detail(flags))
        return _answer(_load(flags), flags)
    except ConfigError as error:
        report(error.finding())
        return 1


def _detail(flags: Flags) -> dict[str, bool]:
    return {name: bool(flags.last(name)) for name in ("verbose", "raw")}


def _load(flags: Flags) -> Config:
    subsystem = ["TOOL", *flags.arguments("subsystem")][-1]
    local_name = ["", *flags.arguments("local-name")][-1]
    if paths := flags.arguments("c"):
        from shunter.routing.loading import read_config

        config = read_config(paths, not flags.last("no-defaults"), bool(flags.last("allow-commands")))
        return config.seen_by(subsystem.upper()) if flags.last("subsystem") else config
    if root := flags.last("root-config"):
        reader = ConfigReader(subsystem, bool(flags.last("allow-commands")), local_name)
        reader.read_installed(root.argument)
        return reader.config
    return load_installed(subsystem, htcondor_root(), local_name)


def _answer(config: Config, flags: Flags) -> int:
    report(*config.findings)
    if flags.last("config"):
        print_files(config)
    if check := flags.last("check-if"):
        print_condition(config, check.argument)
        return 0
    if summary := flags.last("summary"):
        print_summary(config, with_detected=summary.options.startswith("det"))
    if flags.last("dump"):
        print_dump(
            config, flags.words, verbose=bool(flags.last("verbose")), expanded=bool(flags.last("expanded"))
        )
    elif flags.last("macro"):
        for word in flags.words:
            print(expand(word, config))
    elif flags.words or summary or flags.last("config"):
        return print_values(config, flags.words, **_detail(flags))
    else:
        raise ConfigError("nothing was asked for", help=f"name a setting, as in `{EXAMPLE}`", rule="")
    return 0
