"""Lists whose members are known, though their values may not be."""

from typing import NamedTuple

from shunter.classad.eval import evaluation, lookups
from shunter.classad.strings import lower
from shunter.classad.syntax.nodes import ListNode, Record, unwrap
from shunter.classad.values import ERROR, UNDEFINED
from shunter.smt.errors import NotModelledError
from shunter.smt.numbers import low_32_bits
from shunter.smt.opaque import VALUE_SORTS, opaque
from shunter.smt.strings import same_text
from shunter.smt.terms import Sort, Term, any_of, equal, integer, make, string
from shunter.smt.values import FAILED, Symbolic, Union, example, known


class Written(NamedTuple):
    """A list expression whose members are not all literals: its syntax node and their symbolic values."""

    node: ListNode
    members: tuple[Symbolic, ...]


def written_list(node: ListNode, values: list[Symbolic]) -> Symbolic:
    """Return the symbolic value of a list expression such as `{a, b}`, given its members' values.

    Raises NotModelledError if a member is a nested list or ad, or may fail to evaluate.
    """
    # HTCondor evaluates members only when they are read, and nested ones in another scope.
    if any(FAILED in value.cases for value in values) or any(
        type(unwrap(item)) in (ListNode, Record) for item in node.items
    ):
        raise NotModelledError("a list with such members")
    return Union.of(make("written", Sort.LIST, data=Written(node, tuple(values))))


def members(case: Term) -> list[Symbolic] | None:
    """Return the symbolic values of a list term's members; None if it is no list of known length."""
    if case.op == "written":
        return list(case.data.members)
    if case.is_constant and case.sort is Sort.LIST:
        return [known(member) for member in evaluation.members(case.data)]
    return None


def subscript(container: Term, index: Term) -> Symbolic:
    """Evaluate ClassAd's `container[index]` symbolically, for one case of each operand."""
    is_lookup = (container.sort, index.sort) in ((Sort.LIST, Sort.INT), (Sort.AD, Sort.STRING))
    if not is_lookup or (container.is_constant and index.is_constant):
        return known(lookups.subscript(example(container), example(index)))
    if not container.is_constant:
        arguments = [Union.of(container), Union.of(index)]
        return opaque("[]", arguments, VALUE_SORTS, lookups.subscript, "a member of an unknown list or ad")
    if container.sort is Sort.LIST:
        positions = range(len(container.data))
        tests = [(at, equal(low_32_bits(index), integer(at))) for at in positions]
        return _first([(known(container.data.member(at)), test) for at, test in tests], known(ERROR))
    names = [lower(name) for name, _ in container.data.node().attributes]
    if not all(name.isascii() for name in names):
        raise NotModelledError("an ad with such names")
    found = [known(lookups.subscript(container.data, name)) for name in names]
    matches = [same_text(index, string(name), caseless=True) for name in names]
    return _first(list(zip(found, matches, strict=True)), known(UNDEFINED))


def _first(exclusive: list[tuple[Symbolic, Term]], otherwise: Symbolic) -> Symbolic:
    return Union.merge([*exclusive, (otherwise, ~any_of(test for _, test in exclusive))])
