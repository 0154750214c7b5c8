"""Values that the encoding knows nothing about: job attributes, and results of what is not modelled.

Such a value is a type tag with a payload for each sort. A computation's result is an uninterpreted function
of its arguments, and where the real engine can run the computation, it supplies lemmas point by point.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.syntax.nodes import ListNode
from shunter.classad.syntax.printer import format_value, literal
from shunter.classad.values import LARGEST_INTEGER, SMALLEST_INTEGER, Value, wrap
from shunter.diagnostics import ShunterError, Span
from shunter.smt.errors import NotModelledError
from shunter.smt.terms import (
    FALSE,
    TRUE,
    Model,
    Refinement,
    Sort,
    Symbol,
    Term,
    all_of,
    any_of,
    apply,
    between,
    equal,
    has_tag,
    implies,
    integer,
    make,
    real,
    string,
)
from shunter.smt.values import (
    ABSENT,
    ERROR_CASE,
    FAILED,
    UNDEFINED_CASE,
    Symbolic,
    Union,
    constant,
    example,
    select,
)

# What each value of a tag stands for: a whole case, or a sort whose payload is a further unknown.
_TAGGED: list[Term | Sort] = [
    *(ABSENT, UNDEFINED_CASE, ERROR_CASE, FALSE, TRUE, FAILED),
    *(Sort.INT, Sort.REAL, Sort.STRING, Sort.LIST, Sort.AD, Sort.EXOTIC),
]
LITERAL_SORTS = frozenset(Sort) - {Sort.REGEX, Sort.EXOTIC, Sort.FAILED, Sort.ABSENT}
VALUE_SORTS = LITERAL_SORTS | {Sort.EXOTIC}
LARGEST_REAL = real(sys.float_info.max)

# Lists, ads and exotic values are identified by number. These constants have one, and must keep it.
_numbered: dict[int, Term] = {}


def is_64_bit(number: Term) -> Term:
    """Return the formula for when an unbounded integer term is in the signed 64-bit range."""
    return between(integer(SMALLEST_INTEGER), number, integer(LARGEST_INTEGER))


class _Payload(Symbol):
    """The number or the string that an unknown value has if it is of this sort."""

    def __init__(self, tag: Unknown, sort: Sort) -> None:
        super().__init__((tag.key, sort), "a real of more than 16 digits")
        self._tag = tag

    def axioms(self, application: Term) -> Iterator[Term]:
        # This brings the tag into the formula, and it is the tag that is refined.
        yield from self._tag.axioms(apply(self._tag, Sort.INT, *application.args))
        if application.sort is Sort.REAL:
            yield between(real(-LARGEST_REAL.data), application, LARGEST_REAL)
        elif application.sort is Sort.INT:
            yield is_64_bit(application)

    def refine(self, application: Term, model: Model) -> Refinement | None:
        """The solver's reals are exact fractions. A job's are doubles, and only short ones can be printed."""
        if application.sort is not Sort.REAL or application.args:
            return None
        value = model[application]
        if value == float(f"{float(value):.16G}"):
            return None
        neighbours = [math.nextafter(float(value), end * sys.float_info.max) for end in (-1, 1)]
        points = [real(each) for each in (neighbours[0], float(value), neighbours[1])]
        is_double = implies(
            between(points[0], application, points[2]), any_of(equal(application, each) for each in points)
        )
        short = [(math.floor(value * scale) + step) / scale for scale in (2, 1000) for step in (-1, 0, 1, 2)]
        return Refinement([is_double], any_of(equal(application, real(each)) for each in short))


class Unknown(Symbol):
    """A solver symbol for the type of an unknown value, which is one of `sorts`.

    Applied to arguments, it stands for the type of an uninterpreted function's result.
    """

    def __init__(
        self, key: Hashable, sorts: Iterable[Sort], construct: str = "", span: Span | None = None
    ) -> None:
        allowed = set(sorts)
        self.domain = sum(
            1 << tag
            for tag, meaning in enumerate(_TAGGED)
            if (meaning if isinstance(meaning, Sort) else meaning.sort) in allowed
        )
        super().__init__((key, self.domain), construct, span)

    def axioms(self, application: Term) -> Iterable[Term]:
        return [make("tag", Sort.BOOL, application, data=self.domain)]

    def value(self, *arguments: Term) -> Symbolic:
        """Return the unknown value as a guarded union, with a case for each type that it may have."""
        tag = apply(self, Sort.INT, *arguments)
        return Union(
            (self._case(meaning, arguments), has_tag(tag, 1 << index))
            for index, meaning in enumerate(_TAGGED)
            if self.domain >> index & 1
        )

    def _case(self, meaning: Term | Sort, arguments: Sequence[Term]) -> Term:
        if isinstance(meaning, Term):
            return meaning
        symbol = _Payload(self, meaning)
        if meaning in (Sort.INT, Sort.REAL, Sort.STRING):
            return apply(symbol, meaning, *arguments)
        return make("numbered", meaning, apply(symbol, Sort.INT, *arguments))


class _Computation(Unknown):
    """A function of values that `compute` can run at any one point. Raising ShunterError is failure."""

    compute: Callable[..., Value]
    samples: Sequence[Sequence[Value]]

    def refine(self, application: Term, model: Model) -> Refinement | None:
        boxes = [_Box(*application.args[at : at + 4]) for at in range(0, len(application.args), 4)]
        point = [_unboxed(model, box) for box in boxes]
        result = self.value(*application.args)
        claimed = case_in(model, result)
        at_point = self._is_at(application, point)
        if model[at_point] and self._result(point) is claimed:
            return None
        points = [point, *_guesses(point, boxes, claimed), *([*map(constant, each)] for each in self.samples)]
        lemmas = [
            implies(self._is_at(application, each), is_case(result, self._result(each))) for each in points
        ]
        return Refinement(lemmas, any_of(self._is_at(application, each) for each in points))

    def _result(self, point: list[Term]) -> Term:
        try:
            return constant(self.compute(*map(example, point)))
        except ShunterError:
            return FAILED

    @staticmethod
    def _is_at(application: Term, point: list[Term]) -> Term:
        return all_of(map(equal, application.args, (part for case in point for part in _box(case))))


def _guesses(point: list[Term], boxes: list[_Box], wanted: Term) -> Iterator[list[Term]]:
    """Points that may give the result that the solver wants, since it cannot invert a function itself."""
    if wanted is FAILED:
        return
    for index, box in enumerate(boxes):
        if all(part.is_constant for part in box):
            continue
        others = [case for case in point if case is not point[index]]
        candidates = [wanted, string(format_value(example(wanted))), *others]
        with suppress(ShunterError):
            members = ListNode(literal(example(case)) for case in [*others, wanted])
            candidates.append(constant(evaluate(compile_expression(members))))
        for case in candidates:
            if equal(box.tag, _box(case).tag) is not FALSE:
                yield [*point[:index], case, *point[index + 1 :]]


def opaque(
    key: Hashable,
    arguments: Iterable[Symbolic],
    sorts: Iterable[Sort],
    compute: Callable[..., Value] | None,
    construct: str,
    span: Span | None = None,
    samples: Sequence[Sequence[Value]] = (),
) -> Symbolic:
    """Return the result of a function that is not modelled, as an uninterpreted function of `arguments`.

    `key` and the arguments must determine the result. `compute`, if given, runs the real function, to correct
    the solver's guesses. `samples` are arguments worth trying that the solver would not find by itself.
    """
    boxed = [
        select([(_box(case)[part], guard) for case, guard in argument])
        for argument in arguments
        for part in range(4)
    ]
    symbol = (_Computation if compute else Unknown)((key, len(boxed)), sorts, construct, span)
    if isinstance(symbol, _Computation) and compute:
        symbol.compute, symbol.samples = compute, samples
    return symbol.value(*boxed)


def unknown_condition(key: Hashable, construct: str, span: Span | None = None) -> Term:
    """Return a new boolean solver variable, for a condition that is not modelled.

    Equal keys give the same variable. `construct` and `span` tell the user what it stands for and where.
    """
    return apply(Symbol(key, construct, span), Sort.BOOL)


class _Box(NamedTuple):
    """A case of any type in four terms, so that one function can take it. The unused parts are constant."""

    tag: Term
    whole: Term = integer(0)
    fraction: Term = real(0)
    text: Term = string("")


def _box(case: Term) -> _Box:
    if case.op == "written":
        raise NotModelledError("this use of a list of expressions")
    tag = integer(_TAGGED.index(case if case in _TAGGED else case.sort))
    match case.sort:
        case Sort.LIST | Sort.AD | Sort.EXOTIC if case.is_constant:
            _numbered[case.number] = case
            return _Box(tag, whole=integer(case.number))
        case Sort.LIST | Sort.AD | Sort.EXOTIC:
            return _Box(tag, whole=case.args[0])
        case Sort.INT:
            return _Box(tag, whole=case)
        case Sort.REAL:
            return _Box(tag, fraction=case)
    return _Box(tag, text=case) if case.sort is Sort.STRING else _Box(tag)


def _unboxed(model: Model, box: _Box) -> Term:
    """The constant nearest to a box's value in a model."""
    match meaning := _TAGGED[model[box.tag]]:
        case Term():
            return meaning
        case Sort.INT:
            return integer(wrap(model[box.whole]))
        case Sort.REAL:
            return real(float(max(-LARGEST_REAL.data, min(model[box.fraction], LARGEST_REAL.data))))
        case Sort.STRING:
            return string(model[box.text])
    found = _numbered.get(model[box.whole])
    return found if found and found.sort is meaning else constant(example(make("numbered", meaning)))


def case_in(model: Model, value: Symbolic) -> Term:
    """Return the concrete value, as a constant term, that a symbolic value has in a solver's model."""
    case = next(case for case, guard in value if model[guard])
    return case if case.is_constant or case in _TAGGED else _unboxed(model, _box(case))


def same_case(left: Term, right: Term) -> Term:
    """Return the formula for when two cases of symbolic values have the same type and value."""
    if left.sort is not right.sort:
        return FALSE
    if left.sort in (Sort.INT, Sort.REAL, Sort.STRING):
        return equal(left, right)
    return all_of(map(equal, _box(left), _box(right)))


def is_case(value: Symbolic, wanted: Term) -> Term:
    """Return the formula for when a symbolic value equals the term `wanted` in type and value."""
    return value.where(lambda case: same_case(case, wanted))
