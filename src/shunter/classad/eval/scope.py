"""Scopes: ads and lists as they are during an evaluation, where names are looked up and steps are counted.

An expression compiles to *code*: a function of a `Scope`, or just the value if that is a constant. A scope is
an ad together with the ads around it. A name is looked up in the scope's own ad, then in those that it is
nested in and then, if it has no `MY.` or `TARGET.`, in the other ad of the match. An attribute runs in the
scope of the ad that holds it, so MY and TARGET swap whenever evaluation crosses to the other ad.

Attributes can refer to each other so that a short ad takes exponential time. Code that can run more than once
is therefore `metered`: each run is paid from the context's budget, and the depth of such runs is bounded.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from shunter.cache import Cache, SeenSet
from shunter.classad.ad import count_parts, line_name, line_node, line_text, plain_value
from shunter.classad.eval.context import Context
from shunter.classad.limits import CHARACTERS_PER_STEP, MAX_DEPTH, CircularError, EvaluationError
from shunter.classad.syntax.nodes import ListNode, Node, Record, walk
from shunter.classad.syntax.printer import literal
from shunter.classad.values import UNDEFINED, AdValue, ListValue, Value
from shunter.release import Change

Expression: TypeAlias = Callable[["Scope"], Value]
# A compiled expression, or its value where that is known without evaluating.
Code: TypeAlias = Expression | Value

NO_LINES: Mapping[str, str] = {}
# Names that mean something even when no ad defines them.
BUILT_IN_NAMES = frozenset(("my", "self", "parent", "root", "toplevel", "currenttime", "target", "other"))

_FREE_STRING_LENGTH = 16 * CHARACTERS_PER_STEP
_STEPS_PER_LINE = 8
CODE_BYTES_PER_PART = 800
_REPEAT_DISCOUNT = 5
# Enough for a line from each slot of a large pool, which `match` evaluates again for every job.
_MAX_SEEN_LINES = 16_384


class TooDeepError(EvaluationError):
    """Evaluation has passed the depth limit. `trail` gathers the attributes in use, innermost first."""

    def __init__(self) -> None:
        super().__init__("")
        self.trail: list[str] = []

    def explained(self) -> EvaluationError:
        """The error to show to the user, which names the cycle if there is one."""
        path: list[str] = []
        for name in filter(None, reversed(self.trail)):
            if name in path:
                cycle = " -> ".join([*path[path.index(name) :], name])
                return CircularError(f"attribute `{name}` is circular: {cycle}")
            path.append(name)
        return EvaluationError(f"the expression is nested too deeply to evaluate: the limit is {MAX_DEPTH}")


class Scope(AdValue):
    """An ad during an evaluation, in which attribute names are looked up.

    `lines` are its attributes, `other` those of the ad that it is matched against, and `parent` is the scope
    of the ad that it is nested in.
    """

    __slots__ = ("context", "lines", "other", "parent")

    def __init__(self, lines: Mapping[str, str], other: Mapping[str, str] | None, context: Context) -> None:
        self.lines = lines
        self.other = other
        self.context = context
        self.parent: Scope | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def node(self) -> Record:
        lines = list(self.lines.values())
        # Printing a result must not fail, so only a later step notices the debt.
        self.context.steps -= sum(_STEPS_PER_LINE + len(line) // CHARACTERS_PER_STEP for line in lines)
        return Record((line_name(line), line_node(line)) for line in lines)

    def own(self, key: str) -> Code | None:
        """Return an attribute's compiled expression, or None if this ad itself lacks the attribute."""
        line = self.lines.get(key)
        return None if line is None else line_code[line]

    def own_node(self, key: str) -> Node | None:
        """Return an attribute's syntax tree, or None if this ad itself lacks the attribute."""
        line = self.lines.get(key)
        return None if line is None else line_node(line)

    def outermost(self) -> Scope:
        """The top-level ad that this one is nested in, or else this one."""
        scope = self
        while scope.parent is not None:
            scope = scope.parent
        return scope

    def root(self) -> Scope:
        """Return the scope in which a reference with a leading dot, `.name`, is looked up.

        That is the outermost ad. In a match it is empty, since HTCondor nests both ads in a third.
        """
        top = self.outermost()
        return top if top.other is None else Scope(NO_LINES, None, self.context)

    def target(self) -> Scope | None:
        """Return the scope of the TARGET ad, or None if the evaluation has no such ad."""
        top = self.outermost()
        return None if top.other is None else Scope(top.other, top.lines, self.context)

    def find(self, key: str, *, bare: bool) -> tuple[Scope, Code] | None:
        """Look an attribute up in this ad, then in the ads that it is nested in, then in TARGET if `bare`.

        `bare` means that the name was written with no prefix such as `MY.`. Returns the scope that has the
        attribute and its compiled expression, or None if none has it.
        """
        scope: Scope | None = self
        while scope is not None:
            if (code := scope.own(key)) is not None:
                return scope, code
            if key in BUILT_IN_NAMES and (code := scope._built_in(key)) is not None:
                return scope, code
            scope = scope.parent
            self.context.steps -= 1
        if bare and self.other is not None and (target := self.target()) is not None:
            return target.find(key, bare=False)
        return None

    def look_up(self, key: str, *, bare: bool = False) -> Value:
        """Find the attribute and evaluate it. One that is not found is `undefined`."""
        found = self.find(key, bare=bare)
        return UNDEFINED if found is None else found[0].run(found[1])

    def run(self, code: Code) -> Value:
        """Evaluate a compiled expression in this scope. A constant is returned as it is."""
        return code(self) if callable(code) else code

    def _built_in(self, key: str) -> Code | None:
        if key in ("my", "self"):
            return self
        if key in ("root", "toplevel"):
            return self.root()
        if key == "currenttime":
            return _current_time
        if key != "parent":
            return self.target() if self.parent is None else None
        if self.parent is None:
            return None if self.other is None else self.root()
        return None if isinstance(self.parent, Nowhere) else self.parent


def _current_time(scope: Scope) -> Value:
    return scope.context.now()


class Nowhere(Scope):
    """The empty scope, for expressions and values that belong to no ad."""

    __slots__ = ()

    def __init__(self, context: Context) -> None:
        super().__init__(NO_LINES, None, context)

    def _built_in(self, key: str) -> Code | None:
        return None


class RecordScope(Scope):
    """A nested ad. `members` maps each lower-case name to its tree and code."""

    __slots__ = ("members", "record")

    def __init__(self, record: Record, members: Mapping[str, tuple[Node, Code]], parent: Scope) -> None:
        super().__init__(NO_LINES, None, parent.context)
        self.record = record
        self.members = members
        self.parent = parent

    def __len__(self) -> int:
        return len(self.members)

    def node(self) -> Record:
        return self.record

    def own(self, key: str) -> Code | None:
        return self.members[key][1] if key in self.members else None

    def own_node(self, key: str) -> Node | None:
        return self.members[key][0] if key in self.members else None


class SubscriptedRecord(RecordScope):
    """A nested ad that was obtained by a subscript, `ad["name"]`.

    Selecting from it with a dot, `ad["name"].x`, gives `undefined`, which copies a quirk of HTCondor.
    """

    __slots__ = ()


class List(ListValue):
    """A list value whose members are compiled, and evaluated only when they are read.

    `home` is the scope where the list was written, and `tree` its syntax tree. A list made without a tree
    holds only constants.
    """

    __slots__ = ("codes", "home", "tree")

    def __init__(self, codes: Sequence[Code], home: Scope, tree: ListNode | None = None) -> None:
        self.codes = codes
        self.home = home
        self.tree = tree

    def __len__(self) -> int:
        return len(self.codes)

    def node(self) -> ListNode:
        if self.tree:
            return self.tree
        tree = ListNode([literal(value) for value in self.values(self.home)])
        # Members may share one large value, which printing would repeat.
        for part in walk(tree):
            self.home.context.spend(1 + len(part.label()) // CHARACTERS_PER_STEP)
        self.tree = tree
        return tree

    def member(self, index: int) -> Value:
        return self.home.run(self.codes[index])

    def values(self, reader: Scope) -> Iterator[Value]:
        """Evaluate the members one by one, for an expression that runs in the scope `reader`.

        As in HTCondor, names are looked up from `reader`, except within a member that is itself a list or an
        ad.
        """
        reader.context.spend(len(self.codes))
        for index, code in enumerate(self.codes):
            if not callable(code):
                yield code
            elif self.tree and type(self.tree.items[index]) in (Record, ListNode):
                yield code(self.home)
            else:
                yield code(reader)


class MadeList(List):
    """A list that a built-in function returned.

    It has its own class because `=?=` treats it as of a different type from a `{ ... }` list.
    """

    __slots__ = ()


def metered(code: Code, weight: int, name: str = "") -> Code:
    """Wrap a compiled expression so that each run counts against the evaluation's limits on work and depth.

    `weight` is the work to charge. `name` is the attribute that holds the expression, if any. A constant
    other than a long string is returned unwrapped.
    """
    if not callable(code) and not (type(code) is str and len(code) > _FREE_STRING_LENGTH):
        return code
    # `run` could stand for itself, but that cycle would keep evicted code in memory until a full collection.
    expression, identity = as_expression(code), object()

    def run(scope: Scope) -> Value:
        context = scope.context
        context.spend(weight)
        active, this = context.active, (identity, id(scope.lines))
        if name and this in active and context.release.has(Change.CIRCULAR_IS_UNDEFINED):
            return UNDEFINED
        active.append(this)
        try:
            if len(active) > MAX_DEPTH:
                raise TooDeepError
            return expression(scope)
        except TooDeepError as error:
            error.trail.append(name)
            raise
        except RecursionError:
            raise TooDeepError from None
        finally:
            del active[-1]

    return run


def as_expression(code: Code) -> Expression:
    """Return a compiled expression as a function of a scope, wrapping it if it was compiled to a constant."""
    if callable(code):
        return code
    value: Value = code
    return lambda scope: value


def weigh_code(text: str) -> int:
    """Estimate the bytes that an expression's text takes once it is compiled."""
    return 2 * len(text) + CODE_BYTES_PER_PART * count_parts(text)


def _read_line(line: str) -> Code:
    if (value := plain_value(line)) is None:
        return _compiled_lines[line]
    if len(line) > _FREE_STRING_LENGTH:
        return metered(value, len(line_text(line)) // CHARACTERS_PER_STEP, line_name(line))
    return value


def _compile_line(line: str) -> Code:
    from shunter.classad.eval.compiler import compile_metered

    if not _compiled_lines:
        # This cache has just been emptied. The memory is freed only once `line_code` lets go of the code too.
        line_code.clear()
    return compile_metered(line_node(line), line_name(line))


def _weigh_compiled(line: str) -> int:
    """A line's weight in the cache. One that was evicted and is needed again weighs less.

    That way all the code that one evaluation can run fits. Otherwise a job with a few huge attributes would
    have them compiled afresh for every route.
    """
    return weigh_code(line) // (_REPEAT_DISCOUNT if _seen_lines.check_and_add(line) else 1)


_seen_lines = SeenSet(_MAX_SEEN_LINES)
# `line_code` gives the code for an attribute's line. Compiled lines have a second cache behind it, so that a
# stream of unique strings does not evict them.
_compiled_lines = Cache(_compile_line, _weigh_compiled, 16 << 20)
line_code = Cache(_read_line, len, 4 << 20)
