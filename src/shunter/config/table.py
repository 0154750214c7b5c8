"""A configuration once read: every definition, and the values that follow from them."""

from collections.abc import Callable, Iterator
from math import isfinite

from shunter.classad.strings import C_SPACE
from shunter.config.defaults.builtins import UNCHANGEABLE, Builtins
from shunter.config.defaults.tables import PLACEHOLDER_PREFIX, require_known
from shunter.config.errors import OWN_LINE, ConfigError, excerpt
from shunter.config.macros import expand, find_macros, splice_self
from shunter.config.numbers import to_real
from shunter.config.scope import MacroScope
from shunter.config.syntax import list_items
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Span
from shunter.release import Release
from shunter.sources import Sources

DEFAULT_FILE = "<Default>"
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class Definition:
    """One assignment. `span` is that of its name, and `previous` the assignment that it replaced.

    `written` is the right-hand side as typed; in `value`, references to the name itself have given way to
    the earlier value. `is_block` tells `NAME @=tag` from `NAME =`. What a template defines has the position
    of its `use` line, and `template` names it. `last` is the logical line on which the assignment ends.
    """

    __slots__ = ("_place", "is_block", "last", "name", "previous", "template", "value", "written")

    def __init__(
        self, name: str, value: SourceText, place: SourceText, previous: "Definition | None" = None
    ) -> None:
        self.name = name
        self.value = self.written = self.last = value
        self._place = place
        self.previous = previous
        self.is_block = False
        self.template = ""

    @property
    def span(self) -> Span:
        """Where the name was written."""
        return self._place.span()

    def history(self) -> "Iterator[Definition]":
        """This definition and all that it replaced, newest first."""
        definition: Definition | None = self
        while definition:
            yield definition
            definition = definition.previous


class Config(MacroScope):
    """The settings as one program sees them, with typed getters that expand macros.

    Names ignore case. `LOCALNAME.X` overrides `SUBSYSTEM.X`, which overrides `X`, and then a built-in `X`.
    `findings` holds the warnings from reading, and `files` the files read.
    """

    def __init__(
        self,
        subsystem: str,
        allow_commands: bool = False,
        local_name: str = "",
        sources: Sources | None = None,
    ) -> None:
        self.sources = sources or Sources()
        self.subsystem = subsystem
        self.local_name = local_name
        self.allow_commands = allow_commands
        self.findings: list[Finding] = []
        self.files: list[str] = []
        # Reads the same sources as another subsystem. The loader sets it.
        self.reread: Callable[[str], Config] | None = None
        self._views = {subsystem: self}
        self.builtins = Builtins(self)
        self._table: dict[str, Definition] = {}
        self._prefixes = [f"{prefix.lower()}." for prefix in (local_name, subsystem) if prefix]
        # The table with this reader's prefixes resolved, so that a look-up is one step.
        self._visible: dict[str, Definition] = {}

    @property
    def release(self) -> Release:
        return self.sources.release

    def seen_by(self, subsystem: str) -> "Config":
        """The same configuration as another program reads it, such as SCHEDD or SUBMIT."""
        if subsystem not in self._views:
            view = self.reread(subsystem) if self.reread else Config(subsystem, sources=self.sources)
            self._views[subsystem] = view
        return self._views[subsystem]

    def define(self, name: str, value: SourceText, place: SourceText) -> Definition:
        """Record the assignment `name = value`, and return it. `place` is where the name was written.

        A `$(name)` in the value is replaced at once by the setting's earlier value.
        """
        key = bare = name.lower()
        if "." in key:
            bare = next((key[len(prefix) :] for prefix in self._prefixes if key.startswith(prefix)), key)
        definition = Definition(name, value, place, self._table.get(key))
        if "$" in value.text and bare in value.text.lower():
            definition.value = splice_self((key, bare), value, self.source)
        self._table[key] = definition
        self._resolve(key)
        if bare != key:
            self._resolve(bare)
        return definition

    def _resolve(self, key: str) -> None:
        if key not in UNCHANGEABLE:
            for prefix in self._prefixes:
                if winner := self._table.get(prefix + key):
                    self._visible[key] = winner
                    return
            self._visible[key] = self._table[key]

    def definition(self, name: str) -> Definition | None:
        """The assignment in force for a setting, or None if it is unset or has only a built-in value."""
        return self._visible.get(name.lower())

    def history(self, name: str) -> Iterator[Definition]:
        """The assignment in force and all that it replaced, newest first."""
        return newest.history() if (newest := self.definition(name)) else iter(())

    def definitions(self) -> list[Definition]:
        """The last assignment of each name, whatever its prefix, in the order the names first appeared."""
        return list(self._table.values())

    def source(self, name: str) -> SourceText | None:
        """Return a setting's unexpanded value or default, with its positions, or else None."""
        if definition := self.definition(name):
            return definition.value
        value = self.lookup(name)
        return None if value is None else SourceText.of(value, DEFAULT_FILE)

    def raw(self, name: str) -> str | None:
        """Return a setting's unexpanded value, or None if it is neither assigned nor built into Shunter.

        Unlike `lookup`, this does not fall back on the full table of defaults in HTCondor's library.
        """
        definition = self._visible.get(name.lower())
        return definition.value.text if definition else self.builtins.value(name)

    def lookup(self, name: str) -> str | None:
        """Return the unexpanded text that `$(name)` stands for, using any of HTCondor's defaults, or None."""
        if (text := self.raw(name)) is not None:
            return text
        if name.startswith(PLACEHOLDER_PREFIX):
            require_known(name, self.release)
        return self.builtins.default(name)

    def getenv(self, name: str) -> str | None:
        return self.sources.getenv(name)

    def is_defined(self, name: str) -> bool:
        value = self.source(name)
        return value is not None and value.size > 0

    def get(self, name: str, default: str = "") -> str:
        """Return a setting's value with its macros expanded, or `default` if it is unset or empty."""
        try:
            return expand(self.raw(name) or "", self, name) or default
        except ConfigError as error:
            error.span = error.span or self.value_span(name)
            if error.span is None:
                # A default is in no file, so report the setting that it is built on.
                for macro in find_macros(self.raw(name) or ""):
                    self.get(macro.body)
            raise

    def names(self, name: str) -> list[str]:
        """Return a setting's expanded value as a list, split at commas and white space."""
        return list_items(self.get(name))

    def boolean(self, name: str, default: bool) -> bool:
        """Return a setting as a boolean, or `default` if it is unset or empty.

        It may be an expression. Raises ConfigError unless that gives a boolean or a number.
        """
        text = self.get(name).strip(C_SPACE)
        if not text:
            return default
        known = _BOOLEANS.get(text.lower())
        return self._number(name, text, "true or false") != 0 if known is None else known

    def integer(self, name: str, default: int) -> int:
        """Return a setting as an integer, or `default` if it is unset or empty.

        It may be an expression, and a fraction is dropped. Raises ConfigError if it is no number.
        """
        text = self.get(name).strip(C_SPACE)
        if not text:
            return default
        is_plain = text.isascii() and text.isdigit() and len(text) < 19
        return int(text if is_plain else self._number(name, text, "an integer"))

    def _number(self, name: str, text: str, wanted: str) -> float:
        number = to_real(text, self)
        if number is None or not isfinite(number):
            help = OWN_LINE if "#" in text else ""
            message = f"`{name}` must be {wanted}, but is {excerpt(text)}"
            raise ConfigError(message, self.value_span(name), help, rule="bad-value")
        return number

    def value_span(self, name: str) -> Span | None:
        definition = self.definition(name)
        return definition.written.span() if definition else None
