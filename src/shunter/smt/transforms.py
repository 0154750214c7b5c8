"""Run a transform's statements on the symbolic state, with the effects of `transform.compiler`'s steps.

Each statement runs under a guard, the condition for reaching it. Both arms of an `if` run in turn on the one
state, and each write takes effect only where its guard holds.
"""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any

from shunter.classad.ad import Ad, make_line
from shunter.classad.syntax.nodes import Node, Reference, walk
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.printer import format_value, literal
from shunter.classad.values import Value
from shunter.config.conditions import condition_holds
from shunter.config.limits import MAX_INCLUDE_DEPTH
from shunter.config.text import SourceText
from shunter.diagnostics import ShunterError
from shunter.smt import operators
from shunter.smt.errors import NotModelledError
from shunter.smt.expressions import Evaluator, constant_value, is_data, read_back
from shunter.smt.macros import Expansion, expansion_key, for_each_case, has_placeholder
from shunter.smt.moves import PatternMove, move
from shunter.smt.opaque import opaque, unknown_condition
from shunter.smt.state import Expression, State, Stored, Unmodelled
from shunter.smt.terms import FALSE, TRUE, Sort, Term, any_of, boolean, equal, string
from shunter.smt.values import ABSENT, FAILED, Symbolic, Union, constant, example, known
from shunter.transform import taint
from shunter.transform.compiler import included_statements
from shunter.transform.run import Run
from shunter.transform.statements import Assignment, Branch, Directive, Move, Statement, Transform, Write
from shunter.transform.step import expanded, with_macros
from shunter.transform.writes import Assign


class Executor:
    """Runs transforms symbolically on one `State`. `pattern_moves` lists its moves by regular expression."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._depth = 0
        self.pattern_moves: list[PatternMove] = []

    def apply(self, transform: Transform, *, guarded: bool = True) -> None:
        """Run a transform symbolically; if `guarded`, only for the jobs that meet its REQUIREMENTS."""
        condition = transform.requirements if guarded else None
        value = Evaluator(self._state, condition.span).condition(condition.node) if condition else known(True)
        self._run(transform.statements, operators.holds(value))

    def _run(self, statements: Iterable[Statement], guard: Term) -> None:
        for statement in statements if guard is not FALSE else ():
            match statement:
                case Write():
                    self._write(statement, guard)
                case Assignment():
                    self._assign(statement, guard)
                case Branch():
                    self._branch(statement, guard)
                case Move():
                    self._move(statement, guard)
                case Directive() if statement.line.kind == "include":
                    self._include(statement, guard)
                case Directive() if statement.line.kind == "warning":
                    self._expanded(statement.line.value, guard, needs_text=False)
                case _:
                    self._state.fails |= guard

    def _unmodelled(
        self, source: SourceText, error: NotModelledError, guard: Term, evaluates: bool = False
    ) -> Unmodelled:
        """The unknown result of expanding some text. For all that is known, it may also fail the job."""
        key = expansion_key(self._state, source.text, evaluates=evaluates)
        unknown = Unmodelled(key, error.construct, error.span or source.span())
        self._state.fails |= guard & _flag(unknown, "fails")
        return unknown

    def _write(self, statement: Write, guard: Term) -> None:
        state, key = self._state, statement.name.text.lower()
        if statement.keyword == "DEFAULT":
            guard &= state.attribute(key).guard(ABSENT)
        if not key or guard is FALSE:
            return
        state.job.note_use(statement.name.text)
        # None is a statement that is skipped. Nothing is stored until every combination has read the state.
        results: list[tuple[Hashable, Term]] = []
        for expansion, result in for_each_case(
            state, statement.span, guard, partial(self._written, statement)
        ):
            state.fails |= expansion.guard & expansion.fails
            if isinstance(result, NotModelledError):
                unknown = self._unmodelled(statement.source, result, expansion.guard, statement.evaluates)
                results.append((unknown, expansion.guard & ~_flag(unknown, "is skipped")))
            elif isinstance(result, Union):
                results += [(case, expansion.guard & inner) for case, inner in result if case is not None]
            elif not isinstance(result, ParseError):
                state.fails |= expansion.guard
        unchanged = ~any_of(inner for _, inner in results)
        if statement.keyword == "EVALMACRO":
            state.assign(TRUE, key, _replacing(state.variable(key), results, unchanged))
        else:
            state.store(TRUE, key, _replacing(state.attribute(key), results, unchanged))

    def _written(self, statement: Write, expansion: Expansion) -> Union[Hashable]:
        text = expanded(statement.value, expansion)
        node = expansion.parse(text, statement.evaluates)
        if not statement.evaluates:
            return self._unevaluated(node)
        value = Evaluator(self._state, statement.span).value(node)
        if statement.keyword == "EVALSET":
            return Union((_as_attribute(case), guard) for case, guard in value)
        return value.then(partial(self._as_variable, statement, expansion, node, text))

    def _unevaluated(self, node: Node) -> Union[Stored]:
        """What SET stores. A literal is kept as its value, so that it equals the same value from EVALSET."""
        hole = self._state.placeholders.holes.get(node.name) if type(node) is Reference else None
        if hole and hole.value and not hole.source:
            return hole.value
        if is_data(node) and literal(value := constant_value(node)) == node:
            return Union.of(constant(value))
        return Union.of(Expression(make_line("x", node)))

    def _as_variable(
        self, statement: Write, expansion: Expansion, node: Node, text: str, case: Term
    ) -> Union[Hashable]:
        """What EVALMACRO stores for one case of its value, concealed where `Run.macro_value` conceals it."""
        if case is FAILED:
            return Union.of(None)
        formula = taint.Formula(taint.parse_statement_value(text, evaluates=True), text)
        if not case.is_constant:
            if case.sort is not Sort.STRING:
                return Union.of(expansion.text_of(case))
            # A string that is computed from numbers alone is not concealed, so the site's own `$` or quote
            # in it would be read again.
            if any(set(each) & set('$"\\') for each in formula.site_strings):
                raise NotModelledError("a variable that is built from the job's text and `$`, `\"` or `\\`")
            plain = {"", *(each for each in formula.site_strings if not has_placeholder(each))}
            tests = [(each, equal(case, string(each))) for each in sorted(plain)]
            name = self._state.placeholders.for_text(case)
            return Union([*tests, (name, ~any_of(test for _, test in tests))])
        value = example(case)
        shown = value if isinstance(value, str) else format_value(value, old=True)
        is_text = case.sort in (Sort.STRING, Sort.LIST, Sort.AD)
        if not is_text or shown in formula.site_strings or taint.is_harmless(shown):
            return Union.of(shown)
        if formula.holds_job_text or all(type(part) is not Reference for part in walk(node)):
            return Union.of(taint.conceal(shown) if formula.holds_job_text else shown)
        key = self._state.key_for("reads job text", repr(node))
        is_concealed = unknown_condition(key, "whether a variable holds the job's text", statement.span)
        return Union([(taint.conceal(shown), is_concealed), (shown, ~is_concealed)])

    def _assign(self, statement: Assignment, guard: Term) -> None:
        def assigned(expansion: Expansion) -> tuple[str, str]:
            name = expanded(statement.name, expansion)
            if has_placeholder(name):
                raise NotModelledError("a variable whose name comes from the job")
            Assign(statement).run(expansion)
            key = (f"my.{name[1:]}" if name.startswith(("+", "-")) else name).lower()
            return key, expansion.variables[key]

        for expansion, result in list(for_each_case(self._state, statement.span, guard, assigned)):
            if isinstance(result, NotModelledError):
                if not statement.name.text.replace(".", "_").isidentifier():
                    raise NotModelledError(result.construct, statement.span)
                unknown = self._unmodelled(statement.source, result, expansion.guard)
                self._state.assign(expansion.guard, statement.name.text.lower(), Union.of(unknown))
            elif isinstance(result, ShunterError):
                self._state.fails |= expansion.guard
            else:
                self._state.assign(expansion.guard, result[0], Union.of(result[1]))

    def _branch(self, statement: Branch, guard: Term) -> None:
        taken = []
        for arm in statement.arms:
            holds = self._is_taken(arm.condition, guard) if arm.condition else TRUE
            taken.append((arm, guard & holds))
            guard &= ~holds
        for arm, inner in taken:
            self._run(arm.body, inner)

    def _is_taken(self, condition: SourceText, guard: Term) -> Term:
        """Whether an `if` holds, wherever the guard does."""

        def test(expansion: Expansion) -> Symbolic:
            text = expanded(condition, expansion)
            if not has_placeholder(text):
                holds = partial(condition_holds, condition.text, expansion)
                return Union.of(boolean(with_macros(holds, condition, expansion)))
            is_negated = text.strip().startswith("!")
            hole = self._state.placeholders.holes.get(text.strip().removeprefix("!").strip())
            if not hole or not hole.source or hole.value:
                raise NotModelledError("an `if` with the job's text in it")
            value = self._as_condition(hole.source, condition)
            return operators.unary("!", value) if is_negated else value

        results = []
        for expansion, result in for_each_case(self._state, condition.span(), guard, test):
            if isinstance(result, NotModelledError):
                unknown = self._unmodelled(condition, result, expansion.guard)
                results.append(expansion.guard & _flag(unknown, "holds"))
            elif isinstance(result, ShunterError):
                self._state.fails |= expansion.guard
            else:
                self._state.fails |= expansion.guard & result.guard(FAILED)
                results.append(expansion.guard & result.guard(TRUE))
        return any_of(results)

    def _as_condition(self, case: Term, condition: SourceText) -> Symbolic:
        """What `if` makes of the text of a value."""
        if case.sort is Sort.INT:
            return operators.truth(Union.of(case))
        if case.sort is not Sort.STRING or not self._state.job.is_own_string(case):
            raise NotModelledError("an `if` on a real, a list or a computed string")
        state = self._state

        def holds(text: Value) -> Value:
            run = Run(Ad.of({"x": text}), state.config, state.context)
            return condition_holds("$(MY.x)", run)

        construct = "an `if` on a string of the job's"
        return opaque("if", [Union.of(case)], [Sort.BOOL, Sort.FAILED], holds, construct, condition.span())

    def _expanded(
        self, source: SourceText, guard: Term, *, needs_text: bool = True
    ) -> list[tuple[str, Term]]:
        """Each text that `source` can expand to, with its guard. It must not depend on an unknown value."""
        texts = []
        for expansion, result in for_each_case(self._state, source.span(), guard, partial(expanded, source)):
            if isinstance(result, ShunterError):
                self._state.fails |= expansion.guard
            elif isinstance(result, str) and not (needs_text and has_placeholder(result)):
                texts.append((taint.reveal(result), expansion.guard))
            elif isinstance(result, NotModelledError) and not needs_text:
                self._unmodelled(source, result, expansion.guard)
            else:
                raise NotModelledError("a name that comes from the job", source.span())
        return texts

    def _move(self, statement: Move, guard: Term) -> None:
        targets = [("", guard)] if statement.keyword == "DELETE" else self._expanded(statement.target, guard)
        for target, inner in targets:
            if made := move(self._state, statement, target, inner):
                self.pattern_moves.append(made)

    def _include(self, statement: Directive, guard: Term) -> None:
        words = statement.line.name.text.split()
        if {"command", "output"}.intersection(words) or self._depth >= MAX_INCLUDE_DEPTH:
            raise NotModelledError("a command or a circular file that a transform includes", statement.span)

        def read(expansion: Expansion) -> list[Statement]:
            target = expanded(statement.line.value, expansion)
            if has_placeholder(target) or target.rstrip().endswith("|"):
                raise NotModelledError("an `include` of a command, or of a file that the job names")
            return included_statements(statement, expansion)

        for expansion, result in list(for_each_case(self._state, statement.span, guard, read)):
            if isinstance(result, NotModelledError):
                raise NotModelledError(result.construct, statement.span)
            if isinstance(result, ShunterError):
                self._state.fails |= expansion.guard
            else:
                self._depth += 1
                self._run(result, expansion.guard)
                self._depth -= 1


def _flag(unknown: Unmodelled, what: str) -> Term:
    return unknown_condition((unknown.key, what), unknown.construct, unknown.span)


def _replacing(old: Union[Any], new: list[tuple[Any, Term]], unchanged: Term) -> Union[Any]:
    return Union([*new, *((case, guard & unchanged) for case, guard in old)])


def _as_attribute(case: Term) -> Stored | None:
    """What EVALSET stores for one case of its value."""
    if case.op == "written":
        return Expression(make_line("x", case.data.node))
    if case.is_constant and case.sort is Sort.LIST:
        return constant(read_back(case.data))
    return None if case is FAILED else case
