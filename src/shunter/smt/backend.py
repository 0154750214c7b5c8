"""Terms to Z3, and its models back. No other module imports Z3."""

from __future__ import annotations

import ctypes
import operator
import re
import time
from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import count, groupby
from typing import Any

import z3

from shunter.classad.limits import MAX_STRING_LENGTH
from shunter.classad.strings import from_bytes, to_bytes
from shunter.smt.errors import NotModelledError
from shunter.smt.strings import ALL_BYTES
from shunter.smt.terms import Sort, Term, descendants, equal, integer

# In Z3's own units of work: about a tenth of a second.
_FIRST_EFFORT = 300_000
_LARGEST_SETTING = 2**31 - 1


def _bitwise(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: z3.BV2Int(function(z3.Int2BV(left, 64), z3.Int2BV(right, 64)), is_signed=True)


def _connective(build: Any) -> Callable[..., Any]:
    """Z3's own `And` and `Or` spend most of their time on checking their arguments' sorts."""

    def connect(*parts: Any) -> Any:
        array = (z3.Ast * len(parts))(*[part.ast for part in parts])
        return z3.BoolRef(build(z3.main_ctx().ref(), len(parts), array))

    return connect


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "and": _connective(z3.Z3_mk_and),
    "or": _connective(z3.Z3_mk_or),
    "not": z3.Not,
    "if": z3.If,
    "=": operator.eq,
    "<": operator.lt,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "div": operator.truediv,
    "mod": operator.mod,
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "real": z3.ToReal,
    "floor": z3.ToInt,
    "join": z3.Concat,
    "length": z3.Length,
    "substring": z3.SubString,
    "in": z3.InRe,
    "union": z3.Union,
    "intersection": z3.Intersect,
    "complement": z3.Complement,
}
_SORTS = {Sort.BOOL: z3.BoolSort, Sort.INT: z3.IntSort, Sort.REAL: z3.RealSort, Sort.STRING: z3.StringSort}


def _text(data: bytes) -> Any:
    return z3.StringVal("".join(f"\\u{{{byte:x}}}" for byte in data))


def _byte_class(members: int) -> Any:
    if members in (0, ALL_BYTES):
        return (z3.AllChar if members else z3.Empty)(z3.ReSort(z3.StringSort()))
    runs = [run.span() for run in re.finditer("1+", f"{members:b}"[::-1])]
    return z3.Union([z3.Range(_text(bytes([start])), _text(bytes([end - 1]))) for start, end in runs])


def _number_of(value: Any) -> Fraction:
    if not (z3.is_int_value(value) or z3.is_rational_value(value) or z3.is_algebraic_value(value)):
        raise NotModelledError("a number that the solver cannot give")
    return Fraction((value.approx(20) if z3.is_algebraic_value(value) else value).as_string())


def _bytes_of(value: Any) -> bytes:
    """A string in a model. Z3 gives a long one as a concatenation of repeats."""
    if z3.is_string_value(value):
        size = z3.Z3_get_string_length(value.ctx_ref(), value.ast)
        characters = (ctypes.c_uint * size)()
        z3.Z3_get_string_contents(value.ctx_ref(), value.ast, size, characters)
        # Z3 has more characters than there are bytes. A wrong one here costs no more than another round.
        return bytes(each if 0 < each < 256 else ord("?") for each in characters)
    if value.decl().kind() == z3.Z3_OP_SEQ_CONCAT:
        return b"".join(map(_bytes_of, value.children()))
    if value.decl().name().endswith(".power") and (count := _number_of(value.arg(1))) <= MAX_STRING_LENGTH:
        return _bytes_of(value.arg(0)) * int(count)
    raise NotModelledError("a string that the solver cannot give")


class Backend:
    """A wrapper around Z3 that caches each term's translation, so that similar formulas share the work."""

    def __init__(self) -> None:
        self._solver = z3.SimpleSolver()
        self._solver.set("rlimit", _FIRST_EFFORT)
        self.core: list[Term] = []
        self._expressions: dict[Term, Any] = {}
        self._seen: set[Term] = set()
        self._functions: dict[object, Any] = {}
        self._model: Any = None
        self._values: dict[Term, Any] = {}

    def reset(self) -> None:
        """Forget every assertion."""
        self._solver.pop(self._solver.num_scopes())
        self._solver.push()

    def add(self, facts: Iterable[Term]) -> None:
        """Assert formulas, which every later `check` must satisfy until `reset` is called."""
        for fact in facts:
            z3.Z3_solver_assert(z3.main_ctx().ref(), self._solver.solver, self._expression(fact).ast)

    def check(self, assumptions: list[Term], deadline: float) -> bool | None:
        """Whether the assertions and the assumptions can all hold; None if the CPU time passes `deadline`.

        If they cannot, `core` becomes some of the assumptions that are enough to make it so.
        """
        expressions = [self._expression(term) for term in assumptions]
        result = self._run(self._solver, expressions, deadline)
        if result is False:
            needed = {each.get_id() for each in self._solver.unsat_core()}
            self.core = [term for term in assumptions if self._expression(term).get_id() in needed]
        elif result is None:
            result = self._run_afresh(expressions, deadline)
            if result is False:
                self.core = assumptions if assumptions and self._run_afresh([], deadline) is not False else []
        return result

    def _run_afresh(self, expressions: list[Any], deadline: float) -> bool | None:
        """Check with new solvers, each of which simplifies the whole formula first.

        On strings Z3 is either quick or very slow, by chance. So it starts again with other random choices,
        and more effort each time.
        """
        for attempt in count():
            solver = z3.Solver()
            solver.set(
                random_seed=attempt,
                rlimit=min(int(_FIRST_EFFORT * 1.5 ** min(attempt, 30)), _LARGEST_SETTING),
            )
            solver.add(*self._solver.assertions(), *expressions)
            if (result := self._run(solver, [], deadline)) is not None or time.process_time() > deadline:
                break
        return result

    def _run(self, solver: Any, assumptions: list[Any], deadline: float) -> bool | None:
        # Z3's own limit is on wall time. If that ends a check early on a busy machine, the next one goes on.
        seconds = max(deadline - time.process_time(), 0)
        solver.set("timeout", min(int(seconds * 1000) + 1, _LARGEST_SETTING))
        result = solver.check(*assumptions)
        if result == z3.sat:
            self._model, self._values = solver.model(), {}
        elif result == z3.unknown and "keyboard" in solver.reason_unknown():
            raise KeyboardInterrupt
        return None if result == z3.unknown else bool(result == z3.sat)

    def __getitem__(self, term: Term) -> Any:
        """A term's value in the last model."""
        if term.is_constant:
            return term.data
        if term.op == "tag":
            return bool(term.data >> self[term.args[0]] & 1)
        if term not in self._values:
            self._values[term] = self._value(term)
        return self._values[term]

    def _value(self, term: Term) -> Any:
        value = self._model.eval(self._expression(term), model_completion=True)
        if term.sort is Sort.BOOL:
            return z3.is_true(value)
        if term.sort is Sort.STRING:
            return from_bytes(_bytes_of(value))
        number = _number_of(value)
        return int(number) if term.sort is Sort.INT else number

    def _expression(self, root: Term) -> Any:
        for term in descendants([root], self._seen):
            self._expressions[term] = self._translated(term, [self._expressions[arg] for arg in term.args])
        return self._expressions[root]

    def _translated(self, term: Term, args: list[Any]) -> Any:
        match term.op:
            case "constant" if term.sort is Sort.STRING:
                return _text(to_bytes(term.data))
            case "constant":
                return {Sort.BOOL: z3.BoolVal, Sort.INT: z3.IntVal, Sort.REAL: z3.RealVal}[term.sort](
                    term.data
                )
            case "apply":
                if term.data.key not in self._functions:
                    sorts = [_SORTS[each.sort]() for each in (*term.args, term)]
                    self._functions[term.data.key] = z3.FreshFunction(*sorts)
                return self._functions[term.data.key](*args)
            case "tag":
                values = [value for value in range(term.data.bit_length()) if term.data >> value & 1]
                return _OPERATIONS["or"](
                    *(self._expression(equal(term.args[0], integer(each))) for each in values)
                )
            case "bytes":
                return _byte_class(term.data)
            case "sequence":
                return self._sequence(term)
            case "repeat":
                least, most = term.data
                if most is not None:
                    return z3.Loop(args[0], least, most)
                return (
                    z3.Star(args[0])
                    if not least
                    else z3.Plus(args[0])
                    if least == 1
                    else z3.Loop(args[0], least)
                )
        return _OPERATIONS[term.op](*args)

    def _sequence(self, term: Term) -> Any:
        parts = []
        for is_text, run in groupby(
            term.args, lambda part: part.op == "bytes" and part.data.bit_count() == 1
        ):
            if is_text:
                parts.append(z3.Re(_text(bytes(part.data.bit_length() - 1 for part in run))))
            else:
                parts += [self._expressions[part] for part in run]
        return z3.Concat(parts) if len(parts) > 1 else parts[0] if parts else z3.Re("")
