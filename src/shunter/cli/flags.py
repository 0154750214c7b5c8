"""Parse flags in HTCondor's style: one dash or two, any long enough prefix, and options after a colon."""

from types import ModuleType
from typing import NamedTuple

from shunter import __version__
from shunter.diagnostics import ShunterError
from shunter.release import OPTION_HELP, following


class Flag(NamedTuple):
    """The definition of a command-line flag in HTCondor's style, which may be abbreviated.

    `shortest` is the fewest letters that must be typed. `argument` is the name, for the help, of the value
    that follows the flag, and is empty if it takes none.
    """

    name: str
    shortest: int
    help: str
    argument: str = ""


class Given(NamedTuple):
    """One use of a flag on a command line. `argument` is the word after it, if the flag takes one.

    `options` is the text after a colon: `-long:xml` has the name "long" and the options "xml".
    """

    name: str
    options: str
    argument: str


class Flags(NamedTuple):
    """A parsed command line: the flags in order, and the other words."""

    given: list[Given]
    words: list[str]

    def last(self, name: str) -> Given | None:
        """Return the last occurrence of the flag `name` on the command line, or None if it was not given."""
        return next((flag for flag in reversed(self.given) if flag.name == name), None)

    def arguments(self, name: str) -> list[str]:
        """The argument of each use of a flag."""
        return [flag.argument for flag in self.given if flag.name == name]


_HELP = Flag("help", 1, "print this text")
_RELEASE = Flag("htcondor", 3, OPTION_HELP, "VERSION")


def parse_flags(known: list[Flag], argv: list[str]) -> Flags:
    """Parse a command line. Where a prefix fits several flags, the first in `known` wins."""
    flags = Flags([], [])
    words = iter(argv)
    for word in words:
        if word == "-" or not word.startswith("-"):
            flags.words.append(word)
            continue
        typed, _, options = word[1:].removeprefix("-").partition(":")
        flag = next((f for f in known if f.name.startswith(typed) and len(typed) >= f.shortest), None)
        if flag is None:
            raise ShunterError(f"unknown flag `{word}`", help="`-help` lists the flags")
        argument = next(words, None) if flag.argument else ""
        if argument is None:
            raise ShunterError(f"`-{flag.name}` must be followed by {flag.argument}")
        flags.given.append(Given(flag.name, options, argument))
    return flags


def run_stand_in(command: str, module: ModuleType, argv: list[str]) -> int:
    """Run a command that imitates an HTCondor tool, such as `config-val`, and return its exit status.

    `module` has the command's FLAGS and `run`. With `-help` or `-version`, that text is printed instead.
    """
    known: list[Flag] = [*module.FLAGS, _HELP, _RELEASE]
    flags = parse_flags(known, argv)
    if flags.last("version") and not flags.last("help"):
        print(f"shunter {__version__}")
        return 0
    if not flags.last("help"):
        with following([None, *flags.arguments("htcondor")][-1]):
            status: int = module.run(flags)
        return status
    print(f"usage: shunter {command} [flags]\n\n{module.__doc__}\n\nflags (a prefix will do):")
    for flag in known:
        print(f"  {f'-{flag.name} {flag.argument}':<26} {flag.help}")
    print(f"\nexample:\n  {module.EXAMPLE}")
    return 0
