"""Expand and parse a statement's value once, leaving blanks for the strings and numbers that jobs paste in.

A blank is a whole number or part of a string, so what fills it is data. Other pastes get no form.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, NoReturn, TypeVar

from shunter.classad.ad import ExactLine, line_text, make_line
from shunter.classad.nodes import Blank, ListNode, Literal, Node, Record, Reference, rewrite, walk
from shunter.classad.plain import is_whole_number, plain_string
from shunter.config.macros import MacroScope, expand
from shunter.diagnostics import ShunterError
from shunter.transform.jobtext import MARK, Formula, conceal, parse_statement_value, revealed_whole
from shunter.transform.run import Run
from shunter.transform.statements import Write

T = TypeVar("T")
# From the texts for the blanks to what the statement needs.
_Filler = Callable[[list[str]], T]

# Followed by a blank's number, this parses both inside and outside quotes.
_STAND_IN = "1618033988749"
_STAND_INS = re.compile(_STAND_IN + "([0-9]{2})")
_MAX_BLANKS = 32
_MAX_FORM_SIZE = 4096
# Keeps a filled form well within the limits on macros and strings.
_MAX_FILLING_SIZE = 1 << 18
_ATTEMPTS = 6


class _NoFormError(ShunterError):
    def __init__(self) -> None:
        super().__init__("")


class _Draft(MacroScope):
    """A statement's value, as expanded for one job. Raises ShunterError if no form can be made of it.

    A macro is known by its variable's name and its attribute's key, which is empty without `MY.`.
    """

    __slots__ = ("_run", "blanks", "fixed", "node", "numbers", "text")

    def __init__(self, statement: Write, run: Run) -> None:
        self._run = run
        self.blanks: list[tuple[str, str]] = []
        self.fixed: list[tuple[str, str, str | None, str | None]] = []
        self.text = self._expanded(statement.value.text)
        self.node = parse_statement_value(self.text, statement.evaluates)
        self.numbers = self._blanks_outside_quotes()

    def lookup(self, name: str) -> str | None:
        run, name = self._run, name.lower()
        key = name[len("my.") :] if name.startswith("my.") else ""
        if _filling(run, name, key):
            self.blanks.append((name, key))
            return conceal("?") + str(len(self.blanks) - 1).zfill(2)
        self.fixed.append((name, key, run.variables.get(name), run.ad.lines.get(key)))
        if (value := run.lookup(name)) and MARK in value:
            raise _NoFormError
        return value

    # Macro functions call these, and need their operands' real text.
    def evaluate(self, text: str) -> NoReturn:
        raise _NoFormError

    def reveal(self, text: str) -> NoReturn:
        raise _NoFormError

    def note_unrepeatable(self) -> NoReturn:
        raise _NoFormError

    def _expanded(self, source: str) -> str:
        text = expand(source, self)
        is_too_large = len(text) > _MAX_FORM_SIZE or len(self.blanks) > _MAX_BLANKS
        # A blank may have kept a macro from expanding; and the parser reads the string in a time.
        if is_too_large or _STAND_IN in text or re.search(r"(?i)\$|(?:abs|rel)time", text):
            raise _NoFormError
        return text.replace(conceal("?"), _STAND_IN)

    def _blanks_outside_quotes(self) -> set[int]:
        """Each blank must have reached the tree whole: not in a name, a comment or a longer number."""
        found: list[int] = []
        numbers = set()
        for part in walk(self.node):
            if type(part) is Literal and type(part.value) is str:
                found += map(int, _STAND_INS.findall(part.value))
            elif type(part) is Literal and (whole := _STAND_INS.fullmatch(self.text, part.start, part.end)):
                if re.match(r"[\w.]", self.text[part.end :]):
                    raise _NoFormError
                numbers.add(int(whole[1]))
        if sorted([*found, *numbers]) != list(range(len(self.blanks))):
            raise _NoFormError
        return numbers


def _filling(run: Run, name: str, key: str) -> str | None:
    """The macro's text, if that is a whole number or a job's string that needs no escapes."""
    value = run.variables.get(name)
    if value is not None:
        text = revealed_whole(value)
        return value if is_whole_number(value) else text and plain_string(f'"{text}"')
    line = run.ad.lines.get(key)
    if not key or type(line) is not str:
        return None
    text = line[line.index(" ") + len(" = ") :]
    return text if text.isdigit() else plain_string(text)


class _Form(Generic[T]):
    __slots__ = ("_blanks", "_fill", "_fixed", "_longest")

    def __init__(self, draft: _Draft, fill: _Filler[T]) -> None:
        self._fixed = draft.fixed
        self._blanks = [(name, key, at in draft.numbers) for at, (name, key) in enumerate(draft.blanks)]
        self._longest = _MAX_FILLING_SIZE // max(len(draft.blanks), 1)
        self._fill = fill

    def filled(self, run: Run) -> T | None:
        """None if the job's macros do not fit."""
        for name, key, value, line in self._fixed:
            if run.variables.get(name) != value or run.ad.lines.get(key) != line:
                return None
        texts = []
        for name, key, is_number in self._blanks:
            text = _filling(run, name, key)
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
    layout = f"{name} = {_layout(line_text(line))}"
    return lambda texts: layout.format(*texts)


def formula_filler(statement: Write, draft: _Draft) -> _Filler[Formula]:
    """For EVALSET and EVALMACRO. The formula is good until it is filled again."""
    # Whether EVALMACRO's result counts as job text depends on what was pasted into its strings.
    if statement.keyword == "EVALMACRO" and len(draft.numbers) < len(draft.blanks):
        raise _NoFormError
    fillings: list[str] = []

    def open_up(node: Node) -> Node:
        if type(node) in (ListNode, Record, Reference) and Blank in map(type, walk(node)):
            # An evaluation may print these.
            raise _NoFormError
        if type(node) is not Literal or _STAND_IN not in str(node.value):
            return node
        layout, kind = _layout(str(node.value)), str if type(node.value) is str else int
        return Blank(lambda: kind(layout.format(*fillings)))

    formula = Formula(rewrite(draft.node, open_up), draft.text, detached=True)

    def fill(texts: list[str]) -> Formula:
        fillings[:] = texts
        return formula

    return fill


def _layout(text: str) -> str:
    """For `str.format`."""
    return _STAND_INS.sub(r"{\1}", text.replace("{", "{{").replace("}", "}}"))
