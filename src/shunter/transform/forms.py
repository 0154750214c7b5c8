"""Expand and parse a statement's value once, leaving blanks for the strings and numbers that jobs paste in.

A blank is a whole number or part of a string, so what fills it is data. Other pastes get no form.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic, NoReturn, TypeVar

from shunter.classad.ad import ExactLine, line_text, make_line
from shunter.classad.formats.fast.templates import format_string
from shunter.classad.syntax.nodes import Blank, ListNode, Literal, Node, Record, Reference, rewrite, walk
from shunter.classad.syntax.plain import is_whole_number, plain_string
from shunter.classad.syntax.printer import unparse
from shunter.config.macros import MacroScope, expand, find_macros
from shunter.diagnostics import ShunterError
from shunter.transform.run import Run
from shunter.transform.statements import Write
from shunter.transform.taint import (
    MARK,
    Formula,
    is_harmless,
    parse_statement_value,
    reveal,
    revealed_whole,
)

T = TypeVar("T")
# Gives a job's text for one blank, or None if it has none that fits.
_Reader = Callable[[Run], str | None]
# From the texts for the blanks to what the statement needs.
_Filler = Callable[[list[str]], T]

# A blank is a mark and two digits. The first mark can be no part of a macro's name; the second parses.
_UNPARSED = "\ufdd2"
_STAND_IN = "1618033988749"
_STAND_INS = re.compile(_STAND_IN + "([0-9]{2})")
_MAX_BLANKS = 32
_MAX_FORM_SIZE = 4096
# Keeps a filled form well within the limits on macros and strings.
_MAX_FILLING_SIZE = 1 << 18
_ATTEMPTS = 8


class _NoFormError(ShunterError):
    def __init__(self) -> None:
        super().__init__("")


class _Draft(MacroScope):
    """A statement's value, as expanded for one job. Raises ShunterError if no form can be made of it.

    `fixed` has the other macros that were read: a variable's name and value, and an attribute's key and line.
    """

    __slots__ = ("_run", "blanks", "fixed", "node", "numbers", "text")

    def __init__(self, statement: Write, run: Run) -> None:
        self._run = run
        self.blanks: list[_Reader] = []
        self.fixed: list[tuple[str, str | None, str, str | None]] = []
        self.text = self._expanded(self._without_functions(statement.value.text))
        self.node = parse_statement_value(self.text, statement.evaluates)
        self.numbers = self._blanks_outside_quotes()

    def lookup(self, name: str) -> str | None:
        run, name = self._run, name.lower()
        key = name.removeprefix("my.") if name.startswith("my.") else ""
        if _macro_text(name, key, run):
            return self._blank(partial(_macro_text, name, key))
        self.fixed.append((name, run.variables.get(name), key, run.ad.lines.get(key)))
        value = run.lookup(name)
        return value and self._without_functions(value)

    # A function in another macro's default calls these, and needs its operand's real text.
    def evaluate(self, text: str) -> NoReturn:
        raise _NoFormError

    def reveal(self, text: str) -> NoReturn:
        raise _NoFormError

    def note_unrepeatable(self) -> NoReturn:
        raise _NoFormError

    def _blank(self, read: _Reader) -> str:
        self.blanks.append(read)
        return f"{_UNPARSED}{len(self.blanks) - 1:02}"

    def _without_functions(self, source: str) -> str:
        for macro in reversed([macro for macro in find_macros(source) if macro.function]):
            blank = self._blank(partial(_function_text, source[macro.start : macro.end]))
            source = source[: macro.start] + blank + source[macro.end :]
        return source

    def _expanded(self, source: str) -> str:
        text = expand(source, self)
        is_too_large = len(text) > _MAX_FORM_SIZE or len(self.blanks) > _MAX_BLANKS
        # A blank may have kept a macro from expanding; and the parser reads the string in a time.
        if is_too_large or "$" in text or re.search(f"(?i){_STAND_IN}|abstime|reltime", reveal(text)):
            raise _NoFormError
        return text.replace(_UNPARSED, _STAND_IN)

    def _blanks_outside_quotes(self) -> set[int]:
        """Each blank must have reached the tree whole: not in a name, a comment or a longer number."""
        values = [part.value for part in walk(self.node) if type(part) is Literal]
        quoted = _STAND_INS.findall(" ".join(value for value in values if type(value) is str))
        words = re.findall(r"[\w.]+", reveal(self.text))
        numbers = [str(value) for value in values if type(value) is int and str(value) in words]
        bare = [found[1] for found in map(_STAND_INS.fullmatch, numbers) if found]
        if sorted(map(int, quoted + bare)) != list(range(len(self.blanks))):
            raise _NoFormError
        # Other text can print like a blank, as a real with an exponent does.
        if unparse(self.node, old=True).count(_STAND_IN) != len(self.blanks):
            raise _NoFormError
        return set(map(int, bare))


def _macro_text(name: str, key: str, run: Run) -> str | None:
    """A whole number, or a job's string that needs no escapes. `key` is empty unless `name` has `MY.`."""
    value = run.variables.get(name)
    if value is not None:
        return value if is_whole_number(value) else _if_plain(revealed_whole(value))
    line = run.ad.lines.get(key)
    if not key or type(line) is not str:
        return None
    text = line[line.index(" ") + len(" = ") :]
    return text if text.isdigit() else plain_string(text)


def _function_text(call: str, run: Run) -> str | None:
    try:
        value = expand(call, run)
    except ShunterError:
        return None
    return value if is_harmless(value) else _if_plain(revealed_whole(value))


def _if_plain(text: str | None) -> str | None:
    return text and plain_string(f'"{text}"')


class _Form(Generic[T]):
    __slots__ = ("_blanks", "_fill", "_fixed", "_longest")

    def __init__(self, draft: _Draft, fill: _Filler[T]) -> None:
        self._fixed = draft.fixed
        self._blanks = [(read, at in draft.numbers) for at, read in enumerate(draft.blanks)]
        self._longest = _MAX_FILLING_SIZE // max(len(draft.blanks), 1)
        self._fill = fill

    def filled(self, run: Run) -> T | None:
        """None if the job's macros do not fit."""
        for name, value, key, line in self._fixed:
            if run.variables.get(name) != value or run.ad.lines.get(key) != line:
                return None
        texts = []
        for read, is_number in self._blanks:
            text = read(run)
            if not text or len(text) > self._longest or (is_number and not is_whole_number(text)):
                return None
            texts.append(text)
        return self._fill(texts)


class Forms(Generic[T]):
    """`forms.result(run)` is `compute(run)`, which expands and parses the statement's value."""

    __slots__ = ("_attempts", "_compute", "_forms", "_prepare", "_statement")

    def __init__(
        self, statement: Write, prepare: Callable[[Write, _Draft], _Filler[T]], compute: Callable[[Run], T]
    ) -> None:
        self._statement = statement
        self._prepare = prepare
        self._compute = compute
        self._forms: list[_Form[T]] = []
        self._attempts = _ATTEMPTS if statement.name.text else 0

    def result(self, run: Run) -> T:
        for form in self._forms:
            if (result := form.filled(run)) is not None:
                return result
        if self._attempts:
            self._attempts -= 1
            with suppress(ShunterError):
                draft = _Draft(self._statement, run)
                self._forms.append(_Form(draft, self._prepare(self._statement, draft)))
        return self._compute(run)


def line_filler(statement: Write, draft: _Draft) -> _Filler[str]:
    """For SET and DEFAULT."""
    name = statement.name.text
    line = make_line(name, draft.node)
    if type(line) is ExactLine:
        raise _NoFormError
    layout = f"{name} = {format_string(line_text(line), _STAND_INS.pattern)}"
    return lambda texts: layout.format(*texts)


def formula_filler(statement: Write, draft: _Draft) -> _Filler[Formula]:
    """For EVALSET and EVALMACRO. The formula is good until it is filled again."""
    # Whether EVALMACRO's result counts as job text depends on what was pasted into its strings.
    if statement.keyword == "EVALMACRO" and len(draft.numbers) < len(draft.blanks):
        raise _NoFormError
    # Forms are never dropped, and a job's own expression could be large once compiled.
    if MARK in draft.text:
        raise _NoFormError
    fillings: list[str] = []

    def open_up(node: Node) -> Node:
        if type(node) in (ListNode, Record, Reference) and Blank in map(type, walk(node)):
            # An evaluation may print these.
            raise _NoFormError
        value = node.value if type(node) is Literal else None
        if type(value) not in (str, int) or _STAND_IN not in str(value):
            return node
        layout, kind = format_string(str(value), _STAND_INS.pattern), str if type(value) is str else int
        return Blank(lambda: kind(layout.format(*fillings)))

    formula = Formula(rewrite(draft.node, open_up), draft.text, detached=True)

    def fill(texts: list[str]) -> Formula:
        fillings[:] = texts
        return formula

    return fill
