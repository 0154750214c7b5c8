"""Terms of first-order logic, hash-consed and simplified as they are built.

Equal terms are one object, so two configurations that compute the same thing yield the same term, and their
difference simplifies to false without a solver.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum, auto
from fractions import Fraction
from functools import lru_cache
from itertools import count
from typing import Any, Protocol
from weakref import WeakValueDictionary

from shunter.diagnostics import Span

# A conjunction or disjunction is spliced into its parent only up to this size, or ladders would be quadratic.
_MOST_SPLICED = 8
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Sort(Enum):
    """The type of a term. The solver sees only the first five; the others label the cases of a value."""

    BOOL = auto()
    INT = auto()
    REAL = auto()
    STRING = auto()
    REGEX = auto()
    UNDEFINED = auto()
    ERROR = auto()
    LIST = auto()
    AD = auto()
    # A time, or a real that is not finite. Only a computation can yield one.
    EXOTIC = auto()
    # An evaluation that is abandoned, such as a circular one.
    FAILED = auto()
    ABSENT = auto()


class Model(Protocol):
    """An assignment that satisfies a formula."""

    def __getitem__(self, term: Term) -> Any:
        """The term's value: a bool, int, Fraction or str."""


class Symbol:
    """An uninterpreted function or a variable. Symbols with equal keys are the same.

    `construct` and `span` tell a user what the symbol stands for, if it keeps a proof from being found.
    """

    def __init__(self, key: Hashable, construct: str = "", span: Span | None = None) -> None:
        self.key = key
        self.construct = construct
        self.span = span

    def axioms(self, application: Term) -> Iterable[Term]:
        """Return formulas that always hold of `application`, a term that applies this symbol.

        The solver is given them before it searches. By default there are none.
        """
        return ()

    def refine(self, application: Term, model: Model) -> Refinement | None:
        """Check the solver's model against the true value of one application of this symbol.

        Returns a `Refinement` to guide the next search, or None if the model's value can stand.
        """
        if not self.construct:
            return None
        # Nothing can be learnt. A condition is named for the unusual case, so false is the likelier.
        return Refinement(hint=~application if application.sort is Sort.BOOL else None)


class Refinement:
    """Guidance for the solver, after its model gave an uninterpreted function a wrong result.

    `lemmas` are true formulas to assert. So are the `costly` ones, which are held back until it errs there a
    second time. `hint` is an optional assumption that steers it to arguments whose true result is known.
    """

    def __init__(
        self, lemmas: Iterable[Term] = (), hint: Term | None = None, costly: Iterable[Term] = ()
    ) -> None:
        self.lemmas = list(lemmas)
        self.hint = hint
        self.costly = list(costly)


class Term:
    """An interned node of a logical formula: `op` applied to `args`.

    `data` is a constant's value, an application's Symbol, or an op's parameter.

    `tags` maps each type tag that a condition constrains to the bit set of the values that it allows.
    """

    __slots__ = ("__weakref__", "args", "data", "number", "op", "sort", "tags")

    def __init__(self, op: str, sort: Sort, args: tuple[Term, ...], data: Any) -> None:
        self.op, self.sort, self.args, self.data = op, sort, args, data
        self.number = next(_numbers)
        self.tags: dict[Term, int] = {}

    @property
    def is_constant(self) -> bool:
        """Whether the term is a constant, whose value is then in `data`."""
        return self.op == "constant"

    def __and__(self, other: Term) -> Term:
        """Logical and, simplified."""
        return other if self is TRUE else _both(self, other)

    def __or__(self, other: Term) -> Term:
        """Logical or, simplified."""
        return any_of((self, other))

    def __invert__(self) -> Term:
        """Logical not, simplified."""
        if self.is_constant:
            return boolean(not self.data)
        if self.op == "tag":
            return has_tag(self.args[0], ~self.data)
        return self.args[0] if self.op == "not" else make("not", Sort.BOOL, self)


_numbers = count()
_interned: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()


def make(op: str, sort: Sort, *args: Term, data: Any = None, key: Hashable = None) -> Term:
    """Return the interned term with these parts.

    `key` stands in for `data` that cannot be hashed or compared.
    """
    identity = op, sort, args, data if key is None else key
    term = _interned.get(identity)
    if term is None:
        term = _interned[identity] = Term(op, sort, args, data)
    return term


TRUE = make("constant", Sort.BOOL, data=True)
FALSE = make("constant", Sort.BOOL, data=False)


def boolean(value: bool) -> Term:
    """The constant true or false."""
    return TRUE if value else FALSE


def integer(value: int) -> Term:
    """An integer constant."""
    return make("constant", Sort.INT, data=value)


def real(value: Fraction | float) -> Term:
    """An exact real constant."""
    return make("constant", Sort.REAL, data=Fraction(value))


def string(value: str) -> Term:
    """A string constant."""
    return make("constant", Sort.STRING, data=value)


def apply(symbol: Symbol, sort: Sort, *args: Term) -> Term:
    """Return the term for an uninterpreted function applied to `args`; with none, for a variable."""
    return make("apply", sort, *args, data=symbol, key=symbol.key)


def has_tag(tag: Term, allowed: int) -> Term:
    """Return the condition that the type tag `tag` has one of the values in the bit set `allowed`.

    The tag's Symbol has the bit set of all its possible values, as `domain`.
    """
    allowed &= tag.data.domain
    if allowed in (0, tag.data.domain):
        return boolean(bool(allowed))
    term = make("tag", Sort.BOOL, tag, data=allowed)
    term.tags = {tag: allowed}
    return term


def all_of(conditions: Iterable[Term]) -> Term:
    """Return the conjunction. It simplifies to false if it requires one value to have two types."""
    parts = _parts("and", conditions, TRUE)
    if parts is None:
        return FALSE
    tags: dict[Term, int] = {}
    for part in parts:
        for tag, allowed in part.tags.items():
            tags[tag] = tags.get(tag, -1) & allowed
    if not all(tags.values()):
        return FALSE
    parts = {has_tag(part.args[0], tags[part.args[0]]) if part.op == "tag" else part for part in parts}
    return _connective("and", parts, tags) if parts else TRUE


@lru_cache(maxsize=1 << 14)
def _both(left: Term, right: Term) -> Term:
    """Every route runs the same stock transforms, so the same pairs come up again and again."""
    return all_of((left, right))


def any_of(conditions: Iterable[Term]) -> Term:
    """Return the simplified disjunction (logical or) of the formulas; FALSE if there are none."""
    parts = _parts("or", conditions, FALSE)
    if parts is None:
        return TRUE
    tested: dict[Term, int] = {}
    for part in parts:
        if part.op == "tag":
            tested[part.args[0]] = tested.get(part.args[0], 0) | part.data
    parts = {has_tag(part.args[0], tested[part.args[0]]) if part.op == "tag" else part for part in parts}
    if not parts or TRUE in parts:
        return boolean(bool(parts))
    first, *others = parts
    tags = first.tags
    for part in others:
        tags = {tag: allowed | part.tags[tag] for tag, allowed in tags.items() if tag in part.tags}
    return _connective("or", parts, tags)


def _parts(op: str, conditions: Iterable[Term], neutral: Term) -> set[Term] | None:
    """The operands of an `and` or `or`; None if one of them, or a contradictory pair, decides it."""
    parts: set[Term] = set()
    for condition in conditions:
        if condition.op == op and len(condition.args) <= _MOST_SPLICED:
            parts.update(condition.args)
        elif not condition.is_constant:
            parts.add(condition)
        elif condition is not neutral:
            return None
    return None if any(part.op == "not" and part.args[0] in parts for part in parts) else parts


def _connective(op: str, parts: set[Term], tags: dict[Term, int]) -> Term:
    if len(parts) == 1:
        return parts.pop()
    term = make(op, Sort.BOOL, *_in_order(parts))
    term.tags = tags
    return term


def _in_order(terms: Iterable[Term]) -> list[Term]:
    return sorted(terms, key=operator.attrgetter("number"))


def implies(premise: Term, conclusion: Term) -> Term:
    """Return the formula "if `premise`, then `conclusion`"."""
    return ~premise | conclusion


def differ(left: Term, right: Term) -> Term:
    """Whether exactly one of two conditions holds."""
    return FALSE if left is right else (left & ~right) | (~left & right)


def if_then_else(condition: Term, then: Term, otherwise: Term) -> Term:
    """A choice between two numbers or strings of one sort."""
    if condition.is_constant or then is otherwise:
        return then if condition is TRUE else otherwise
    return make("if", then.sort, condition, then, otherwise)


def equal(left: Term, right: Term) -> Term:
    """Whether two numbers or strings of one sort are equal."""
    if left is right or (left.is_constant and right.is_constant):
        return boolean(left is right)
    return make("=", Sort.BOOL, *_in_order((left, right)))


def less(left: Term, right: Term) -> Term:
    """Whether one number is below another of its sort."""
    if left.is_constant and right.is_constant:
        return boolean(left.data < right.data)
    return FALSE if left is right else make("<", Sort.BOOL, left, right)


def between(low: Term, number: Term, high: Term) -> Term:
    """Whether `low <= number <= high`."""
    return ~less(number, low) & ~less(high, number)


def calculate(op: str, left: Term, right: Term) -> Term:
    """Build the term `left op right` in exact arithmetic, with no overflow or rounding.

    `op` is `+`, `-` or `*`; `/` for reals; or `div` or `mod` for integers with a positive divisor.
    """
    if op in _ARITHMETIC and left.is_constant and right.is_constant:
        return make("constant", left.sort, data=_ARITHMETIC[op](left.data, right.data))
    return make(op, left.sort, *(_in_order((left, right)) if op in ("+", "*") else (left, right)))


def negated(number: Term) -> Term:
    """The number with the other sign."""
    return calculate("-", integer(0) if number.sort is Sort.INT else real(0), number)


def is_negative(number: Term) -> Term:
    """Whether the number is below zero."""
    return less(number, integer(0) if number.sort is Sort.INT else real(0))


def magnitude(number: Term) -> Term:
    """The absolute value."""
    return if_then_else(is_negative(number), negated(number), number)


def as_real(number: Term) -> Term:
    """An integer or a real as an exact real."""
    if number.sort is Sort.REAL:
        return number
    return real(number.data) if number.is_constant else make("real", Sort.REAL, number)


def floor(number: Term) -> Term:
    """The largest integer that is not above a real."""
    return make("floor", Sort.INT, number)


def descendants(roots: Iterable[Term], seen: set[Term]) -> Iterator[Term]:
    """Yield every subterm of `roots` that is not in `seen`, arguments first, and add each to `seen`."""
    pending = [(root, False) for root in roots]
    while pending:
        term, is_ready = pending.pop()
        if is_ready:
            yield term
        elif term not in seen:
            seen.add(term)
            pending.append((term, True))
            pending += [(arg, False) for arg in term.args]
