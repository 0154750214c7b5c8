"""Read one clause of a condition as a test on an attribute.

A condition can say the same thing in many ways: `"cms" == Owner`, `member(Owner, {"cms"})`,
`stringListMember(Owner, "cms")`. `predicates` brings them to one form, subject first, for the code that
indexes routes, compares a slot's resources or judges the values that a condition asks for.
"""

from collections.abc import Iterator
from typing import NamedTuple

from shunter.classad.eval.scope import BUILT_IN_NAMES
from shunter.classad.strings import split_items
from shunter.classad.syntax.comparisons import COMPARISONS, IDENTITIES, MIRRORED
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Call,
    ListNode,
    Literal,
    Node,
    Reference,
    operands,
    unwrap,
)

# Beside the comparison operators: the subject is a string list with this item, or matches this pattern.
HAS_ITEM, MATCHES = "has item", "matches"


class Predicate(NamedTuple):
    """A clause rewritten as a test `subject op operand`, which holds if it does for any of `operands`.

    `op` is a comparison operator, "has item" (the subject is a string list) or "matches" (the operand is a
    regex, with the flags `options`). If the clause is true, so is the predicate, but not always the reverse.
    The nodes have no parentheses around them.
    """

    subject: Node
    op: str
    operands: tuple[Node, ...]
    options: str = ""

    def strings(self) -> list[str]:
        """Return the operands' values if all are string literals, and otherwise an empty list."""
        texts = [each.value for each in self.operands if type(each) is Literal and type(each.value) is str]
        return texts if len(texts) == len(self.operands) else []


def predicates(clause: Node) -> Iterator[Predicate]:
    """Yield each way to read the clause as a `Predicate`.

    A comparison has two, with either side as the subject.
    """
    match unwrap(clause):
        case Binary(op, left, right) if op in COMPARISONS or op in IDENTITIES:
            yield Predicate(unwrap(left), op, (unwrap(right),))
            yield Predicate(unwrap(right), MIRRORED.get(op, op), (unwrap(left),))
        case Call(name, arguments):
            yield from _of_call(name.lower(), tuple(map(unwrap, arguments)))


def _of_call(function: str, arguments: tuple[Node, ...]) -> Iterator[Predicate]:
    match function, arguments:
        case "member", (subject, ListNode(items)):
            yield Predicate(subject, "==", tuple(map(unwrap, items)))
        case "stringlistmember" | "stringlistimember", (subject, Literal(str(text)) as whole):
            items = tuple(Literal(item, whole.start, whole.end) for item in split_items(text))
            yield Predicate(subject, "=?=" if function == "stringlistmember" else "==", items)
        case "stringlistmember" | "stringlistimember", (item, subject):
            yield Predicate(subject, HAS_ITEM, (item,))
        case "regexp", (pattern, subject):
            yield Predicate(subject, MATCHES, (pattern,))
        case "regexp", (pattern, subject, Literal(str(options))):
            yield Predicate(subject, MATCHES, (pattern,), options)


def own_attributes(subject: Node) -> list[str]:
    """Return the lower-case names of the attributes of MY from which an expression takes its value.

    For `toLower(A ?: B)` they are `a` and `b`. The list is empty if the expression has anything but such
    names, `?:`, `toLower` and `toUpper`.
    """
    match subject := unwrap(subject):
        case Reference(name) if subject.prefix in ("", "my") and name.lower() not in BUILT_IN_NAMES:
            return [name.lower()]
        case Call(name, (argument,)) if name.lower() in ("tolower", "toupper"):
            return own_attributes(argument)
        case Binary(op) if op in (ELVIS, LOOSE_ELVIS):
            choices = list(map(own_attributes, operands(subject, op)))
            return [key for keys in choices for key in keys] if all(choices) else []
    return []
