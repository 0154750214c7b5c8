"""Read from the engine's trace which statement wrote each attribute, and what that statement read.

A trace is a list of events, one for each statement or test that ran, with the attributes and variables that
it read and changed. An event's index is its *step*. The input of a read is the last write before that step,
so following reads backwards gives a tree that ends in the job and the configuration.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import Literal, NamedTuple, TypeVar

from shunter.cache import Cache
from shunter.classad.ad import Ad, line_name, line_node, line_text
from shunter.classad.syntax.nodes import references
from shunter.classad.syntax.plain import is_whole_number, plain_string
from shunter.diagnostics import Span
from shunter.routing.hooks.settings import Hook
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.routing.stock import is_stock
from shunter.transform import statements
from shunter.transform.condition import Condition
from shunter.transform.statements import Arm, Assignment, Branch, Directive, Move, Statement, Transform, walk
from shunter.transform.trace import Event, Trace

K = TypeVar("K")
Origin = Literal["job", "site", "stock", "router", "unset"]
Guard = Arm | Condition

_MAX_DEPTH = 8
_BY_THE_ROUTER: tuple[Origin, Span | None, str] = "router", None, ""
_LONGEST_WORDY_STRING = 200
_SPELLING_BYTES_PER_CHARACTER = 30
_WORD = re.compile(r"\w+")
# The attributes that the router writes from a route's settings.
_SETTINGS = {"gridresource": "GridResource", "jobuniverse": "TargetUniverse"}


class Write(NamedTuple):
    """One change to an attribute. `old` and `new` are expressions, and None means absent.

    The router's own edits have no `span`. `step` is the position in the trace, or -1 for a schedd's edit.
    """

    attribute: str
    old: str | None
    new: str | None
    origin: Origin
    span: Span | None
    statement: str
    transform: str
    step: int


class Input(NamedTuple):
    """Something that a statement depended on, where that was set, and what it depended on in turn.

    A macro is a name defined in the configuration, outside any transform. A test is an `if` or a
    transform's REQUIREMENTS; its `name` is its text, and its `value` "true" or "false".
    """

    kind: Literal["attribute", "variable", "macro", "test"]
    name: str
    value: str | None
    origin: Origin
    span: Span | None = None
    statement: str = ""
    inputs: tuple[Input, ...] = ()


class UnusedStatement(NamedTuple):
    """A statement that could have affected an attribute, but did not. `tests` kept it from running."""

    span: Span
    statement: str
    origin: Origin
    reason: str
    tests: tuple[Input, ...] = ()


def origin_of(span: Span | None) -> Origin:
    """Classify a configuration line as "site" or "stock"; with no span, the result is "router"."""
    return "router" if span is None else "stock" if is_stock(span) else "site"


def text_of(subject: Statement | Guard) -> str:
    """A statement or a test as it was written."""
    return "REQUIREMENTS " * isinstance(subject, Condition) + subject.source.text


@lru_cache(maxsize=4096)
def _described(subject: Statement | Guard) -> tuple[Origin, Span, str]:
    return origin_of(subject.span), subject.span, text_of(subject)


def flattened(inputs: Iterable[Input]) -> Iterator[Input]:
    """The inputs and all their own inputs, depth first."""
    for each in inputs:
        yield each
        yield from flattened(each.inputs)


class Provenance:
    """Answers questions about one job's trace. Attributes are given by their lower-case keys."""

    def __init__(self, router: Router, job: Ad, route: Route | None, trace: Trace) -> None:
        self.job = job
        self.config = router.config
        self.transforms = [*router.table.pre, route.transform, *router.table.post] if route else []
        self.events = trace.events
        self._route = route
        self._moves: dict[int, dict[str, list[str]]] = {}
        self._steps = _steps_by_key(event.changes for event in self.events)

    def written(self) -> list[str]:
        """The attributes that were written, in the order of their last writes."""
        return sorted(self._steps, key=lambda key: self._steps[key][-1])

    def writes(self, key: str) -> list[Write]:
        """Every write to the attribute, in order."""
        return [self._write(key, step) for step in self._steps.get(key, ())]

    def final_line(self, key: str) -> str | None:
        """Return the attribute's line after all the transforms, or None if it is then absent."""
        at = self._last_write(key, len(self.events))
        return self.job.line(key) if at is None else self.events[at].changes[key][1]

    def inputs(self, key: str) -> list[Input]:
        """Return the attributes, variables and tests on which an attribute's final value depends.

        First come those that its last write read, and then those that its final expression refers to.
        """
        end, seen = len(self.events), set[int]()
        step = self._last_write(key, end)
        found = [] if step is None else self._inputs(step, key, seen, _MAX_DEPTH)
        names = _named_in(self.final_line(key))
        late = [self._attribute(other, name, end, seen, _MAX_DEPTH) for other, name in names.items()]
        shown = {each[:5] for each in found}
        return found + [each for each in late if each[:5] not in shown]

    def may_depend_on_site(self, key: str) -> bool:
        """Whether a line that the site wrote may have contributed to the attribute's value.

        This is a quick prefilter for `inputs`. It does not count conditions.
        """
        return not self._fed_by_site.isdisjoint([key, *_named_in(self.final_line(key))])

    @cached_property
    def _fed_by_site(self) -> set[str]:
        attributes, variables = set[str](), set[str]()
        for event in self.events:
            if event.subject is None:
                attributes.update(_SETTINGS)
            elif (
                _described(event.subject)[0] == "site"
                or not attributes.isdisjoint(event.read)
                or any(name in variables or self._is_site_macro(name) for name in event.variables_read)
            ):
                attributes.update(event.changes)
                variables.update(event.variable_changes)
        return attributes

    def _is_site_macro(self, name: str) -> bool:
        definition = self.config.definition(name)
        return definition is not None and not is_stock(definition.span)

    def builds_on_old_value(self, key: str, write: Write) -> bool:
        """Whether the write used the value that it replaced."""
        return (
            self.events[write.step].subject is not None and key in self._attributes_used(write.step, key)[0]
        )

    def misses(self, key: str, inputs: list[Input]) -> Iterator[UnusedStatement]:
        """Yield the statements that could have affected the attribute but were not reached or did nothing.

        They are those that would write the attribute, or a variable among its `inputs`.
        """
        variables = {each.name.lower() for each in flattened(inputs) if each.kind in ("variable", "macro")}
        for transform in self.transforms:
            for statement, attribute, variable in _writers(transform):
                if (attribute == key or variable in variables) and (miss := self._miss(statement, key)):
                    yield miss

    def _miss(self, statement: Statement, key: str) -> UnusedStatement | None:
        span, end = statement.span, len(self.events)
        if (step := self._step_of(statement, end)) is None:
            tests = self._tests(statement, end, set(), _MAX_DEPTH)
            return UnusedStatement(
                span, text_of(statement), origin_of(span), "not reached", tuple(tests[-1:])
            )
        event = self.events[step]
        if key in event.changes or event.variable_changes:
            return None
        idle = "nothing to take" if isinstance(statement, Move) else "already set"
        return UnusedStatement(span, text_of(statement), origin_of(span), event.skipped or idle)

    def _write(self, key: str, step: int) -> Write:
        event = self.events[step]
        old, new = event.changes[key]
        subject, transform = event.subject, event.transform.name if event.transform else ""
        origin, span, text = _described(subject) if subject else _BY_THE_ROUTER
        if isinstance(subject, Hook):
            transform = "translate hook"
        elif subject is None and key in _SETTINGS and self._route:
            span, text = self._setting(self._route, _SETTINGS[key])
            origin, transform = origin_of(span), self._route.name
        name = line_name(new or old or "")
        return Write(
            name, old and line_text(old), new and line_text(new), origin, span, text, transform, step
        )

    def _setting(self, route: Route, name: str) -> tuple[Span, str]:
        if name == "TargetUniverse" and (universe := route.transform.universe):
            return universe.span(), f"UNIVERSE {universe.text}"
        for event in reversed(self.events):
            is_own = event.transform is route.transform and isinstance(event.subject, Assignment)
            if is_own and event.subject and name.lower() in event.variable_changes:
                return event.subject.span, text_of(event.subject)
        if definition := self.config.definition(name):
            return definition.span, f"{definition.name} = {definition.value.text}"
        return route.span, ""

    def _last_write(self, key: str, before: int) -> int | None:
        return _latest(self._steps.get(key, ()), before)

    def _step_of(self, subject: Statement | Guard, before: int) -> int | None:
        return _latest(self._subjects.get(subject, ()), before)

    @cached_property
    def _subjects(self) -> dict[object, list[int]]:
        return _steps_by_key([event.subject] for event in self.events)

    @cached_property
    def _assignments(self) -> dict[str, list[int]]:
        return _steps_by_key(event.variable_changes for event in self.events)

    def _inputs(self, step: int, key: str, seen: set[int], depth: int) -> list[Input]:
        """The inputs of one step. Each step is expanded once, so the tree is no larger than the trace."""
        event = self.events[step]
        if step in seen or not depth or event.subject is None:
            return []
        seen.add(step)
        used, spellings = self._attributes_used(step, key)
        found = [self._attribute(other, spellings.get(other, other), step, seen, depth - 1) for other in used]
        found += [
            self._variable(name, spellings.get(name, name), step, seen, depth - 1)
            for name, value in event.variables_read.items()
            if value is not None or not name.startswith("my.")
        ]
        if isinstance(event.subject, Statement):
            found += self._tests(event.subject, step, seen, depth - 1)
        return found

    def _attributes_used(self, step: int, key: str) -> tuple[list[str], dict[str, str]]:
        """The attributes that went into `key` at this step, and how the step spells their names."""
        event = self.events[step]
        if isinstance(event.subject, Move):
            return self._sources(step).get(key, []), {}
        spellings: dict[str, str] = {}
        for text in self._texts(event, key):
            spellings |= _spellings[text]
        # A statement looks up the attribute it writes, to keep its spelling. That alone is no input.
        return [other for other in event.read if other != key or key in spellings], spellings

    def _sources(self, step: int) -> dict[str, list[str]]:
        """Where a COPY or RENAME took each attribute from. Equal values pair up in order of name."""
        if step not in self._moves:
            event = self.events[step]
            targets = {key: line_text(new) for key, (_, new) in event.changes.items() if new}
            found = [(line, key) for key, line in event.read.items() if line and key not in targets]
            waiting: dict[str, list[str]] = {}
            for line, key in sorted(found, reverse=True):
                waiting.setdefault(line_text(line), []).append(key)
            self._moves[step] = {
                key: [waiting[text].pop()] for key, text in targets.items() if waiting.get(text)
            }
        return self._moves[step]

    def _texts(self, event: Event, key: str) -> Iterator[str]:
        """All the text in which the statement can have come across a name."""
        subject = event.subject
        assert subject
        yield subject.value.text if isinstance(subject, statements.Write) else subject.source.text
        texts = [value or self.config.raw(name) or "" for name, value in event.variables_read.items()]
        texts += [line_text(line) for other, line in event.read.items() if line and other != key]
        # Such as a job's environment.
        yield from (text for text in texts if len(text) < _LONGEST_WORDY_STRING or plain_string(text) is None)

    def _attribute(self, key: str, name: str, before: int, seen: set[int], depth: int) -> Input:
        step = self._last_write(key, before)
        if step is None:
            value = self.job.text(key)
            return Input("attribute", self.job.spelling(name), value, "unset" if value is None else "job")
        write, inputs = self._write(key, step), tuple(self._inputs(step, key, seen, depth))
        return Input(
            "attribute", write.attribute, write.new, write.origin, write.span, write.statement, inputs
        )

    def _variable(self, key: str, name: str, before: int, seen: set[int], depth: int) -> Input:
        step = _latest(self._assignments.get(key, ()), before)
        if step is not None and (event := self.events[step]).subject:
            inputs = tuple(self._inputs(step, "", seen, depth))
            return Input("variable", name, event.variable_changes[key], *_described(event.subject), inputs)
        if definition := self.config.definition(key):
            value, span = definition.value.text, definition.span
            return Input("macro", name, value, origin_of(span), span, f"{definition.name} = {value}")
        built_in = self.config.raw(key)
        return (
            Input("variable", name, None, "unset")
            if built_in is None
            else Input("macro", name, built_in, "router")
        )

    def _tests(self, statement: Statement, before: int, seen: set[int], depth: int) -> list[Input]:
        """The tests that were made on the way to the statement, outermost first."""
        tests = []
        for guard in self._guards.get(statement, ()):
            step = self._step_of(guard, before)
            if step is not None and (isinstance(guard, Condition) or guard.condition):
                held, inputs = str(self.events[step].held).lower(), tuple(self._inputs(step, "", seen, depth))
                origin, span, text = _described(guard)
                tests.append(Input("test", text, held, origin, span, text, inputs))
        return tests

    @cached_property
    def _guards(self) -> dict[Statement, tuple[Guard, ...]]:
        return dict(chain.from_iterable(map(_guarded, self.transforms)))


def _steps_by_key(keys_of_steps: Iterable[Iterable[K]]) -> dict[K, list[int]]:
    """Given the keys of each step, list the steps of each key."""
    steps: dict[K, list[int]] = {}
    for step, keys in enumerate(keys_of_steps):
        for key in keys:
            steps.setdefault(key, []).append(step)
    return steps


def _latest(steps: Sequence[int], before: int) -> int | None:
    earlier = bisect_left(steps, before)
    return steps[earlier - 1] if earlier else None


# Each word of a text, by its lower case.
_spellings = Cache[str, dict[str, str]](
    lambda text: {word.lower(): word for word in _WORD.findall(text)},
    lambda text: _SPELLING_BYTES_PER_CHARACTER * len(text),
)


@lru_cache(maxsize=256)
def _guarded(transform: Transform) -> list[tuple[Statement, tuple[Guard, ...]]]:
    """Each statement, with the tests that decide whether it runs. An `else` rests on the arms before it."""
    outermost: tuple[Guard, ...] = (transform.requirements,) if transform.requirements else ()
    found, pending = [], [(transform.statements, outermost)]
    while pending:
        body, guards = pending.pop()
        for statement in body:
            found.append((statement, guards))
            if isinstance(statement, Branch):
                arms = statement.arms
                pending += [(arm.body, (*guards, *arms[: at + 1])) for at, arm in enumerate(arms)]
    return found


@lru_cache(maxsize=256)
def texts_in(transform: Transform) -> frozenset[str]:
    """The source text of a transform's statements and their conditions, without any file that it includes."""
    found = list(walk(transform.statements))
    arms = (arm for each in found if isinstance(each, Branch) for arm in each.arms)
    return frozenset(text_of(each) for each in (transform.requirements, *found, *arms) if each)


@lru_cache(maxsize=256)
def has_include(transform: Transform) -> bool:
    """Whether a transform has an `include`, whose statements only a trace shows."""
    return any(
        isinstance(each, Directive) and each.line.kind == "include" for each in walk(transform.statements)
    )


def _named_in(line: str | None) -> dict[str, str]:
    """The spellings of the attributes that the line refers to, by key."""
    if line is None or is_whole_number(text := line_text(line)) or plain_string(text) is not None:
        return {}
    return {each.name.lower(): each.name for each in references(line_node(line))}


@lru_cache(maxsize=256)
def _writers(transform: Transform) -> list[tuple[Statement, str | None, str | None]]:
    """Each statement, with its `_targets`."""
    return [(statement, *_targets(statement)) for statement in walk(transform.statements)]


def _targets(statement: Statement) -> tuple[str | None, str | None]:
    """The attribute and the variable that the statement writes by name."""
    if isinstance(statement, Assignment | statements.Write):
        name = statement.name.text.lower()
        is_variable = isinstance(statement, Assignment) or statement.keyword == "EVALMACRO"
        return (None, name) if is_variable else (name, None)
    if isinstance(statement, Move) and statement.options is None and statement.keyword != "DELETE":
        return statement.target.text.lower(), None
    return None, None
