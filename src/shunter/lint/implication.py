"""Prove that one condition holds whenever another does. What can't be proved counts as not so."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, product
from typing import Generic, NamedTuple, TypeVar

from shunter.classad.ad import Ad
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import DEFAULT
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.eval.functions.registry import find_function
from shunter.classad.eval.operators import BINARY
from shunter.classad.eval.scope import Expression
from shunter.classad.syntax.comparisons import COMPARISONS, IDENTITIES, MIRRORED
from shunter.classad.syntax.nodes import (
    ELVIS,
    Binary,
    Call,
    Literal,
    Node,
    Reference,
    Unary,
    operands,
    references,
    rewrite,
    unwrap,
    walk,
)
from shunter.classad.values import UNDEFINED, Value, is_true

T = TypeVar("T")
_MOST_TERMS = 256
_DEEPEST = 8
_TEXT_TESTS = ("regexp", "member", "stringlistmember", "stringlistimember")


class Atom(NamedTuple):
    """`subject op value`. Any other test is its own subject, with no `op`.

    A subject `x ?: d` has `inner`, the subject `x`, which it equals whenever a comparison of `x` holds.
    A call that reads only the attribute `x` has that for `inner`, and can be tried on a value as `call`.
    """

    subject: str
    op: str = ""
    value: Value = True
    inner: str = ""
    call: Expression | None = None


# All of its atoms hold.
Term = tuple[Atom, ...]


def terms_of(node: Node | None, depth: int = 0) -> list[Term]:
    """The condition holds if any of these does."""
    if node is None:
        return [()]
    node = unwrap(node)
    if type(node) is Literal:
        return [()] if is_true(node.value) else []
    if type(node) is Binary and node.op in ("&&", "||") and depth < _DEEPEST:
        parts = [terms_of(operand, depth + 1) for operand in operands(node, node.op)]
        if node.op == "||":
            return list(chain(*parts))
        size = 1
        for part in parts:
            size = min(size * len(part), _MOST_TERMS + 1)
        if size <= _MOST_TERMS:
            return [tuple(chain(*choice)) for choice in product(*parts)]
        return [tuple(map(_atom, operands(node, "&&")))]
    return [(_atom(node),)]


def _atom(node: Node) -> Atom:
    match node:
        case Binary(op, left, right) if op in COMPARISONS or op in IDENTITIES:
            left, right = unwrap(left), unwrap(right)
            if type(left) is Literal:
                left, right, op = right, left, MIRRORED.get(op, op)
            if type(right) is Literal:
                inner = _subject(left.left) if type(left) is Binary and left.op == ELVIS else ""
                return Atom(_subject(left), op, right.value, inner)
        case Unary("!", operand) if (
            type(call := unwrap(operand)) is Call and call.name.lower() == "isundefined"
        ):
            if len(call.arguments) == 1:
                return Atom(_subject(call.arguments[0]), "=!=", UNDEFINED)
        case Call(name) if name.lower() in _TEXT_TESTS and _is_pure(node):
            if len(names := set(map(_subject, references(node)))) == 1:
                return Atom(_subject(node), inner=names.pop(), call=compile_expression(node))
    return Atom(_subject(node))


def _subject(node: Node) -> str:
    """Equal for expressions that always have equal values."""
    if type(node) is Reference and node.prefix in ("", "my"):
        return node.name.lower()
    if not _is_pure(node):
        return str(id(node))
    plain = rewrite(node, _plain)
    return plain.name if type(plain) is Reference and plain.scope is None else repr(plain)


def _is_pure(node: Node) -> bool:
    calls = (find_function(each.name) for each in walk(node) if type(each) is Call)
    return all(function and function.pure for function in calls)


def _plain(node: Node) -> Node:
    match node:
        case Reference(name, scope):
            return Reference(name.lower(), None if node.prefix == "my" else scope)
        case Call(name, arguments):
            return Call(name.lower(), arguments)
    return unwrap(node)


def _implies(known: Atom, wanted: Atom) -> bool:
    if wanted.call and known.subject == wanted.inner:
        # `==` lets other spellings through as well, but the route was written for this one.
        word = known.value if _word(known) else None
        return word is not None and is_true(
            evaluate_or_error(wanted.call, Ad.of({known.subject: word}), None, DEFAULT)
        )
    is_defined = (
        known.op in COMPARISONS or not known.op or (known.op == "=?=" and known.value is not UNDEFINED)
    )
    if known.subject != wanted.subject and not (known.subject == wanted.inner and is_defined):
        return False
    if (known.op, known.value, type(known.value)) == (wanted.op, wanted.value, type(wanted.value)):
        return True
    if wanted.op == "=!=" and wanted.value is UNDEFINED:
        return is_defined
    if not wanted.op:
        return known.op in ("==", "=?=") and known.value is True
    if known.op == "=?=" or (known.op == "==" and wanted.op in COMPARISONS):
        return BINARY[wanted.op](known.value, wanted.value) is True
    if known.op == "==":
        return wanted.op == "=!=" and BINARY["!="](known.value, wanted.value) is True
    if known.op not in MIRRORED or wanted.op[0] != known.op[0]:
        return False
    # The known bound must lie within the wanted one, or on it if it is itself left out.
    op = wanted.op if known.op.endswith("=") else wanted.op[0] + "="
    return BINARY[op](known.value, wanted.value) is True


def term_implies(known: Term, wanted: Term) -> bool:
    return all(any(_implies(fact, atom) for fact in known) for atom in wanted)


class Cover(Generic[T]):
    """The terms of earlier conditions, filed under one atom each so that few have to be tried."""

    def __init__(self) -> None:
        self._filed: dict[tuple[str, str], list[tuple[int, Term, T]]] = defaultdict(list)
        self._count = 0

    def add(self, terms: list[Term], owner: T) -> None:
        for term in terms:
            self._count += 1
            for place in self._places(term):
                self._filed[place].append((self._count, term, owner))

    def _places(self, term: Term) -> list[tuple[str, str]]:
        if not term:
            return [("", "")]
        atom = min(term, key=lambda atom: len(self._filed[atom.subject, _word(atom)]))
        return [(subject, _word(atom)) for subject in (atom.subject, atom.inner) if subject]

    def owner_of(self, term: Term) -> T | None:
        """The first whose condition holds whenever `term` does."""
        found = (entry for entry in self._candidates(term) if term_implies(term, entry[1]))
        first = min(found, key=lambda entry: entry[0], default=None)
        return first[2] if first else None

    def _candidates(self, term: Term) -> Iterator[tuple[int, Term, T]]:
        places = {("", "")} | {(atom.subject, word) for atom in term for word in ("", _word(atom))}
        for place in places:
            yield from self._filed.get(place, ())


def _word(atom: Atom) -> str:
    return atom.value.lower() if atom.op in ("==", "=?=") and isinstance(atom.value, str) else ""
