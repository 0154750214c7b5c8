"""Expand a statement's macros on the symbolic state, with the engine's own expander and parser.

The expander needs plain text, so a statement is expanded once for each combination of the cases that it
reads, and the results are merged. A case that is not a constant goes through as a placeholder. In the
parsed tree each placeholder is given the value that its text would have had in that position.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from shunter.classad.ad import Ad, line_text, value_line
from shunter.classad.syntax.nodes import Literal, Node, Reference, rewrite, walk
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import AdValue, ListValue, Value
from shunter.diagnostics import Code, ShunterError, Span
from shunter.smt.errors import NotModelledError
from shunter.smt.expressions import Evaluator, constant_value
from shunter.smt.numbers import reprinted
from shunter.smt.opaque import VALUE_SORTS, opaque
from shunter.smt.state import PLACEHOLDER, Expression, Hole, State, Stored, Unmodelled
from shunter.smt.strings import decimal, joined
from shunter.smt.terms import FALSE, TRUE, Sort, Term, boolean, equal, string
from shunter.smt.values import ABSENT, FAILED, Union, example, from_condition
from shunter.transform import taint
from shunter.transform.run import Run

T = TypeVar("T")
C = TypeVar("C", bound=Hashable)

_MOST_COMBINATIONS = 2000


class Expansion(Run):
    """A `Run` for expanding macros symbolically, along one combination of the cases of what they read.

    The real macro expander takes it for an ordinary run. Each variable or attribute is fixed to one of its
    cases when first read, and `guard` is the condition under which all of those choices apply.
    """

    def __init__(self, state: State, span: Span, guard: Term, script: list[int]) -> None:
        super().__init__(Ad(), state.config, state.context)
        self.guard = guard
        # Where the job's text does not parse in the place where it is pasted, which fails the job.
        self.fails = FALSE
        self.widths: list[int] = []
        self._state = state
        self._span = span
        self._script = script
        self._loaded: set[str] = set()

    def pick(self, union: Union[C]) -> C:
        """Choose one case of a guarded union for this run, and add the case's condition to `guard`.

        `for_each_case` repeats the run until every combination of choices has been made.
        """
        options = [(case, both) for case, guard in union if (both := self.guard & guard) is not FALSE]
        if len(self.widths) == len(self._script):
            self._script.append(0)
        case, self.guard = (
            options[self._script[len(self.widths)]] if options else (next(iter(union.cases)), FALSE)
        )
        self.widths.append(len(options))
        return case

    def text_of(self, case: Term) -> str:
        """Return the text that a macro pastes for an unknown value: a placeholder, or "" if it is empty."""
        if case.sort is Sort.STRING:
            is_empty = equal(case, string(""))
            if self.pick(Union([(True, is_empty), (False, ~is_empty)])):
                return ""
        return self._state.placeholders.for_text(case)

    def _load(self, name: str) -> None:
        key = name.lower()
        if PLACEHOLDER.search(key):
            raise NotModelledError("a macro whose name comes from the job")
        if key in self._loaded:
            return
        self._loaded.add(key)
        variable = self.pick(self._state.variable(key))
        if isinstance(variable, Unmodelled):
            raise NotModelledError(variable.construct, variable.span)
        if variable is not None:
            self.variables[key] = variable
        elif key.startswith("my."):
            self._state.job.note_use(name[len("my.") :])
            self._load_attribute(key.removeprefix("my."))

    def _load_attribute(self, key: str) -> None:
        stored = self.pick(self._state.attribute(key))
        if isinstance(stored, Unmodelled):
            raise NotModelledError(stored.construct, stored.span)
        if isinstance(stored, Expression):
            if PLACEHOLDER.fullmatch(line_text(stored.line).strip("()")):
                raise NotModelledError("the text of an attribute that was pasted from the job")
            self.ad.set_line(key, stored.line)
        elif stored is not ABSENT:
            self.ad.set_line(
                key, value_line("x", example(stored) if stored.is_constant else self.text_of(stored))
            )

    def raw(self, name: str) -> str | None:
        """As `Run.raw`, after fixing the name's symbolic value to one of its cases."""
        self._load(name)
        return super().raw(name)

    def lookup(self, name: str) -> str | None:
        """As `Run.lookup`, after fixing the name's symbolic value to one of its cases."""
        self._load(name)
        return super().lookup(name)

    def is_defined(self, name: str) -> bool:
        """Whether the macro has a non-empty value, in the case that this run picks for it."""
        key = name.lower()
        if key.startswith("my.") and key not in self._loaded and key not in self._state.variables:
            # Whether an attribute is there takes two cases, where its text takes one for each type.
            stored = self._state.attribute(key.removeprefix("my."))
            if not has_placeholder(key) and all(isinstance(case, Term) for case in stored.cases):
                self._state.job.note_use(name[len("my.") :])
                has_text = stored.where(_has_text)
                return self.pick(from_condition(has_text)) is TRUE or bool(self.config.raw(name))
        self._load(name)
        return super().is_defined(name)

    def reveal(self, text: str) -> str:
        """As `Run.reveal`, but raises NotModelledError for text that comes from the unknown job."""
        if has_placeholder(text):
            raise NotModelledError("a macro function of the job's text")
        return super().reveal(text)

    def evaluate(self, text: str) -> Value:
        """As `Run.evaluate`, but raises NotModelledError for text that comes from the unknown job."""
        self.reveal(text)
        return super().evaluate(text)

    def evaluate_in_job(self, text: str) -> Value:
        """Evaluate the argument of `$EVAL` symbolically, and return the case that this run picks.

        Raises NotModelledError if that is not a constant, or is a string, a list or an ad.
        """
        try:
            case = self.pick(Evaluator(self._state, self._span).value(self.parse(text, evaluates=False)))
        except taint.JobTextError:
            case = FAILED
        if (
            not case.is_constant
            or isinstance(case.data, str | ListValue | AdValue)
            or self.fails is not FALSE
        ):
            raise NotModelledError("`$EVAL` with a result that comes from the job")
        return example(case)

    def note_unrepeatable(self) -> None:
        """Raise NotModelledError, since random macros have no symbolic model."""
        raise NotModelledError("a random macro")

    def parse(self, text: str, evaluates: bool) -> Node:
        """Parse a statement's macro-expanded value into an expression tree.

        Each placeholder, an identifier that stands for text from the unknown job, becomes a reference to the
        symbolic value that the text has in that position. Raises NotModelledError if that cannot be done.
        """
        shown = taint.reveal(text)
        names = PLACEHOLDER.findall(shown)
        if any(before.endswith(("\\", "$")) for before in PLACEHOLDER.split(shown)[:-1:2]):
            raise NotModelledError("the job's text after `\\` or `$`")
        try:
            tree = taint.parse_statement_value(text, evaluates)
        except ParseError:
            if names:
                self._require_unparsable(text, evaluates)
            raise
        if not names:
            return tree
        placed = [name for node in walk(tree) for name in _placeholders_of(node)]
        if sorted(placed) != sorted(names):
            raise NotModelledError("the job's text as part of a name or a number")
        return rewrite(tree, lambda node: self._resolved(node, evaluates))

    def _require_unparsable(self, text: str, evaluates: bool) -> None:
        """Make sure that a statement which does not parse with placeholders parses with no values either."""
        for stand_in in "1", "-1", "{}", '"a"':
            try:
                taint.parse_statement_value(PLACEHOLDER.sub(stand_in, text), evaluates)
            except ParseError:
                continue
            raise NotModelledError("a statement that parses only for some jobs")
        for name in PLACEHOLDER.findall(text):
            try:
                taint.parse_statement_value(text.replace(name, taint.conceal("(")), evaluates)
            except taint.JobTextError:
                self._resolved(Reference(name), evaluates)
            except ParseError:
                continue

    def _resolved(self, node: Node, evaluates: bool) -> Node:
        placeholders = self._state.placeholders
        if not _placeholders_of(node):
            return node
        if type(node) is Literal:
            pieces = PLACEHOLDER.split(str(node.value))
            parts = [self._quoted(piece) if at % 2 else string(piece) for at, piece in enumerate(pieces)]
            return Reference(placeholders.name(Hole(None, Union.of(joined(parts)))))
        assert type(node) is Reference
        source, value = placeholders.holes[node.name]
        if value or not source:
            return node
        return Reference(placeholders.name(self._pasted(source, evaluates)))

    def _quoted(self, name: str) -> Term:
        source, value = self._state.placeholders.holes[name]
        if value or not source:
            raise NotModelledError("an expression with the job's text in it, pasted between quotes")
        if source.sort in (Sort.STRING, Sort.INT):
            return source if source.sort is Sort.STRING else decimal(source)
        construct = "a real, a list or an ad pasted between quotes"
        (text,) = opaque(
            "macro text", [Union.of(source)], [Sort.STRING], _macro_text, construct, self._span
        ).cases
        return text

    def _pasted(self, source: Term, evaluates: bool) -> Hole:
        """What the text of a value means outside quotes."""
        if source.sort in (Sort.INT, Sort.REAL):
            return Hole(None, Union.of(source if source.sort is Sort.INT else reprinted(source)))
        if source.sort is Sort.EXOTIC or source.op == "written":
            raise NotModelledError("a time or a list of expressions, pasted as a macro")
        if source.sort is not Sort.STRING:
            return Hole(None, Union.of(source))
        if not self._state.job.is_own_string(source):
            raise NotModelledError("a computed string that is pasted as an expression")

        def read(text: Value) -> Value:
            return constant_value(taint.parse_statement_value(taint.conceal(str(text)), evaluates))

        construct = "a string of the job's, pasted outside quotes"
        sorts = {*VALUE_SORTS, Sort.FAILED} - {Sort.EXOTIC}
        value = opaque(("pasted", evaluates), [Union.of(source)], sorts, read, construct, self._span)
        self.fails |= value.guard(FAILED)
        return Hole(source, value.without(FAILED))


def _has_text(stored: Stored) -> Term:
    assert isinstance(stored, Term)
    return ~equal(stored, string("")) if stored.sort is Sort.STRING else boolean(stored is not ABSENT)


def _macro_text(value: Value) -> str:
    return format_value(value, old=True)


def _placeholders_of(node: Node) -> list[str]:
    """The placeholders in a string literal, or the one that a reference is."""
    if type(node) is Literal and type(node.value) is str:
        return PLACEHOLDER.findall(node.value)
    is_whole = type(node) is Reference and node.scope is None and PLACEHOLDER.fullmatch(node.name)
    return [node.name] if is_whole and type(node) is Reference else []


def has_placeholder(text: str) -> bool:
    """Whether macro-expanded text holds a placeholder, which stands for text from the unknown job."""
    return PLACEHOLDER.search(taint.reveal(text)) is not None


def for_each_case(
    state: State, span: Span, guard: Term, action: Callable[[Expansion], T]
) -> Iterator[tuple[Expansion, T | ShunterError | NotModelledError]]:
    """Run `action` once for each combination of the cases of the symbolic values that it reads.

    Yields each `Expansion` with the action's result, or with the error that it raised. Raises
    NotModelledError if there are too many combinations.
    """
    script: list[int] = []
    for _ in range(_MOST_COMBINATIONS):
        expansion = Expansion(state, span, guard, script)
        try:
            yield expansion, action(expansion)
        except (ShunterError, NotModelledError) as error:
            if isinstance(error, ShunterError) and error.code is Code.UNKNOWN_VALUE:
                # HTCondor has the value, so this is no failure of the job.
                raise
            yield expansion, error
        # Depth first: move on to the next case at the last choice that has one.
        while script and script[-1] + 1 >= expansion.widths[len(script) - 1]:
            script.pop()
        if not script:
            return
        script[-1] += 1
    raise NotModelledError(f"a statement whose macros have over {_MOST_COMBINATIONS:,} combinations", span)


def expansion_key(state: State, text: str, *, evaluates: bool) -> Hashable:
    """Return a memo key for expanding the text, made of every macro and attribute that it might read."""
    found: dict[str, Hashable] = {}
    pending, reads_ad = [text], evaluates
    every_name = {
        *state.variables,
        *(each.name.lower().rpartition(".")[2] for each in state.config.definitions()),
    }
    while pending:
        # A word that runs into a macro, as in `$(QUEUE_$(VO))`, may begin any name.
        for word, is_prefix in re.findall(r"([\w.]+|(?<=\()(?=\$))(\$?)", pending.pop().lower()):
            reads_ad |= word == "eval" or bool(is_prefix and "my.".startswith(word[:3]))
            for key in [name for name in every_name if name.startswith(word)] if is_prefix else [word]:
                if key not in found:
                    variable, setting = state.variable(key), state.config.raw(key)
                    found[key] = (
                        variable,
                        setting,
                        key.startswith("my.") and state.attribute(key[len("my.") :]),
                    )
                    pending += [each for each in (*variable.cases, setting) if isinstance(each, str)]
    return state.key_for(text, frozenset(found.items()), reads_ad=reads_ad)
