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
from shunter.submit.variables import FOLDER, SPENT, UNREPEATABLE, Variables

# A mark is a number, so that it can stand in an expression as well as in a string.
MARK = r"7391([0-9]{5})846205"
_MOST_PARTS = 10_000
_LONGEST_PHRASE = 1000
# Together these keep a filled line below the limit on an attribute.
_LONGEST_TEXT = 1 << 16
_LONGEST_PART = 200

_NUMBER = r"(0|[1-9][0-9]{0,14})"
_WORD = rf"(\w{{1,{_LONGEST_PART}}}+)"
_PATH = rf"(?=[^\0]{{1,{_LONGEST_PART}}}(?:\0|\Z))([\w.+-]++(?:/[\w.+-]++)*+)"
# What makes a path absolute, or a URL, matters to the steps. It stays in the text, before the mark.
_ROOT = r"(?:[a-z]{1,20}:(?=/))?/{0,3}"


class UnmarkableError(Exception):
    """What the step writes depends on more than where the marks stand."""


class Hole(NamedTuple):
    """`value` gives a macro's or a variable's present text. If that fits `shape`, each group is a part."""

    value: Callable[[], str]
    shape: str


class Marks:
    """Marks what comes from the `varying` names, of which `changed` are the latest. A mark indexes a part."""

    def __init__(self, variables: Variables, varying: Set[str], changed: Set[str]) -> None:
        self.holes: list[Hole] = []
        self._variables = variables
        self._varying = varying
        self._changed = changed
        self._parts: list[str] = []
        self._kept = 0, 0
        # For each hole, by a macro's source or a variable's name.
        self._stand_ins: dict[str, str] = {}

    def expanded(self, names: tuple[str, ...]) -> str:
        variables = self._variables
        reads = variables.reads.copy()
        name = variables.first_defined(names)
        written = variables.lookup(name) or ""
        if marked := self._word_by_word(name):
            variables.reads = reads
        else:
            marked = self._marked(written)
        text = expand(marked, variables, name)
        if len(text) > _LONGEST_TEXT or re.findall(MARK, text) != re.findall(MARK, marked):
            raise UnmarkableError
        return text

    def keep(self) -> None:
        self._kept = len(self.holes), len(self._parts)

    def discard(self) -> None:
        """Forget the marks made since the last `keep`, so that no job has to fill them."""
        holes, parts = self._kept
        del self.holes[holes:], self._parts[parts:]
        while len(self._stand_ins) > holes:
            self._stand_ins.popitem()

    def filled(self, line: str) -> str:
        """The line with the present job's parts for the marks."""
        return re.sub(MARK, lambda mark: self._part(mark[1]), line)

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
        for mark in re.finditer(rf"([\w.]|-\s*+|[eE]\+)?{MARK}([\w.])?", code):
            if mark[1] or mark[3] or not re.fullmatch(_NUMBER, self._part(mark[2])):
                raise UnmarkableError

    def _part(self, digits: str) -> str:
        """The file's own text may happen to look like a mark."""
        if int(digits) >= len(self._parts):
            raise UnmarkableError
        return self._parts[int(digits)]

    def _mark(self, part: str, shape: str) -> tuple[str, str]:
        """A new mark, and what later parts must fit: `shape`, unless this one is a number."""
        self._parts.append(part)
        return f"7391{len(self._parts) - 1:05}846205", _NUMBER if re.fullmatch(_NUMBER, part) else shape

    def _word_by_word(self, name: str) -> str:
        """For a variable that has just got a value with the same spaces and punctuation as the last."""
        if name in self._stand_ins:
            return self._stand_ins[name]
        getter = self._variables.getter(name)
        if not getter or name not in self._changed:
            return ""
        text = getter()
        if not text or "$" in text or not text.isascii() or len(text) > _LONGEST_PHRASE:
            return ""
        # A variable that is read after its loop draws a warning, so its placeholder must not fit.
        if text[0] == SPENT[0]:
            return ""
        before, is_item = self._variables.earlier(name)
        pieces, earlier = re.split(_WORD, text), re.split(_WORD, before)
        if pieces[::2] != earlier[::2] or len(self._parts) + len(pieces) > _MOST_PARTS:
            return ""
        if is_item:
            # Any word of a row may be the next to differ.
            earlier[1::2] = [""] * (len(earlier) // 2)
        marked, shapes = zip(
            *(
                self._mark(piece, _WORD) if piece != old or piece.isdigit() else (piece, re.escape(piece))
                for piece, old in zip(pieces, earlier, strict=True)
            ),
            strict=True,
        )
        self.holes.append(Hole(getter, "".join(shapes)))
        return self._stand_ins.setdefault(name, "".join(marked))

    def _marked(self, text: str) -> str:
        split = split_macros(text)
        if split is None:
            raise UnmarkableError
        macros, rest = split
        pieces = [before + self._stand_in(macro, text[macro.start : macro.end]) for before, macro in macros]
        return "".join(pieces) + rest

    def _stand_in(self, macro: Macro, source: str) -> str:
        if source in self._stand_ins:
            return self._stand_ins[source]
        variables = self._variables
        value, reads = variables.expand_aside(source)
        if reads.isdisjoint(self._varying) or len(self._parts) >= _MOST_PARTS:
            return source
        # Steps settle the folder and share random draws, and holes are filled before any step runs.
        if FOLDER in reads or UNREPEATABLE in reads:
            raise UnmarkableError
        getter = None if macro.function else variables.getter(macro.body)
        if getter and "$" in getter():
            return self._marked(variables.lookup(macro.body) or "")
        found = re.fullmatch(f"({_ROOT}){_PATH}", value, re.ASCII)
        if not found:
            return (getter and self._word_by_word(macro.body.lower())) or source
        root, part = found.groups()
        mark, shape = self._mark(part, _PATH)
        self.holes.append(
            Hole(getter if getter and getter() else partial(self._value_of, source), root + shape)
        )
        return self._stand_ins.setdefault(source, root + mark)

    def _value_of(self, source: str) -> str:
        return self._variables.expand_aside(source)[0]
