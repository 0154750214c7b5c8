"""Marks that stand for the parts of a command's value that change from job to job.

A step that only carries such a part into the ad is run once on the marked text. What it writes is then the
pattern for later jobs, as long as their parts are as harmless: numbers, or words and paths without white
space, quotes or separators.
"""

import re
from collections.abc import Callable, Set
from functools import partial
from typing import NamedTuple

from shunter.config.macros import Macro, expand, split_macros
from shunter.submit.variables import FOLDER, Variables

# A mark is a number, so that it can stand in an expression as well as in a string.
MARK = r"7391([0-9]{5})846205"
_MOST_HOLES = 10_000
# Together these keep a filled line below the limit on an attribute.
_LONGEST_TEXT = 1 << 16
_LONGEST_PART = 200

_NUMBER = r"(0|[1-9][0-9]{0,14})"
_WORDS = rf"(?=[^\0]{{1,{_LONGEST_PART}}}(?:\0|\Z))([\w.+-]++(?:/[\w.+-]++)*+)"
# What makes a path absolute, or a URL, matters to the steps. It stays in the text, before the mark.
_ROOT = r"(?:[a-z]{1,20}:(?=/))?/{0,3}"


class UnmarkableError(Exception):
    """What the step writes depends on more than where the marks stand."""


class Hole(NamedTuple):
    """`value` gives a macro's present value. If that fits `shape`, its one group takes the mark's place."""

    value: Callable[[], str]
    shape: str


class Marks:
    """Marks the macros that read one of the `varying` names. A mark holds the index of its hole."""

    def __init__(self, variables: Variables, varying: Set[str]) -> None:
        self.holes: list[Hole] = []
        self._variables = variables
        self._varying = varying
        self._parts: list[str] = []
        self._by_source: dict[str, str] = {}

    def expanded(self, names: tuple[str, ...]) -> str:
        name = self._variables.first_defined(names)
        marked = self._marked(self._variables.lookup(name) or "")
        text = expand(marked, self._variables, name)
        if len(text) > _LONGEST_TEXT or re.findall(MARK, text) != re.findall(MARK, marked):
            raise UnmarkableError
        return text

    def filled(self, line: str) -> str:
        """The line with the present job's parts for the marks."""
        return re.sub(MARK, lambda mark: self._parts[self._index(mark[1])], line)

    def require_none(self, text: str) -> None:
        if re.search(MARK, text):
            raise UnmarkableError

    def require_operands(self, expression: str) -> None:
        """Each mark must be within a string, or else be a whole number that prints as it is written."""
        if not re.search(MARK, expression):
            return
        code = '"'.join(expression.split('"')[::2])
        # Escapes, quoted names and comments would hide where the strings are. A time's string is parsed.
        if "\\" in expression or re.search(r"(?i)['#]|/[/*]|(?:abs|rel)time", code):
            raise UnmarkableError
        for mark in re.finditer(rf"([\w.]|-\s*+)?{MARK}([\w.])?", code):
            if mark[1] or mark[3] or self.holes[self._index(mark[2])].shape != _NUMBER:
                raise UnmarkableError

    def _index(self, digits: str) -> int:
        """The file's own text may happen to look like a mark."""
        if int(digits) >= len(self.holes):
            raise UnmarkableError
        return int(digits)

    def _marked(self, text: str) -> str:
        split = split_macros(text)
        if split is None:
            raise UnmarkableError
        macros, rest = split
        pieces = [before + self._stand_in(macro, text[macro.start : macro.end]) for before, macro in macros]
        return "".join(pieces) + rest

    def _stand_in(self, macro: Macro, source: str) -> str:
        if source in self._by_source:
            return self._by_source[source]
        variables = self._variables
        value, reads = variables.expand_aside(source)
        # The folder is settled by a step, and holes are filled before any step runs.
        if reads.isdisjoint(self._varying) or FOLDER in reads or len(self.holes) >= _MOST_HOLES:
            return source
        getter = None if macro.function else variables.getter(macro.body)
        if getter and "$" in getter():
            return self._marked(variables.lookup(macro.body) or "")
        found = re.fullmatch(f"({_ROOT}){_WORDS}", value, re.ASCII)
        if not found:
            return source
        root = found[1]
        self._parts.append(found[2])
        shape = _NUMBER if re.fullmatch(_NUMBER, value) else root + _WORDS
        self._by_source[source] = mark = f"{root}7391{len(self.holes):05}846205"
        self.holes.append(Hole(getter if getter and getter() else partial(self._value_of, source), shape))
        return mark

    def _value_of(self, source: str) -> str:
        return self._variables.expand_aside(source)[0]
