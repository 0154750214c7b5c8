"""Syntax trees of ClassAd expressions, and functions that walk and rewrite them.

Real conditions chain thousands of clauses, which makes trees that deep, so nothing here recurses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import is_
from typing import TypeVar

from shunter.classad.values import Scalar

T = TypeVar("T")

# `a ?: b` binds tighter than any other operator. Written `a ? : b` it binds loosest, but prints the same.
ELVIS = "?:"
LOOSE_ELVIS = "? :"


class Node:
    """A node of a syntax tree, immutable by convention. Nodes are equal if their structure is.

    `start` and `end` are offsets in the parsed text, and are never compared.
    """

    __slots__ = ("end", "start")
    start: int
    end: int

    def children(self) -> tuple[Node, ...]:
        """The nodes directly below this one, left to right."""
        return ()

    def with_children(self, children: Sequence[Node]) -> Node:
        """A node like this one, with other children."""
        return self

    def label(self) -> str:
        """Whatever the node holds besides its children, as text. `repr`, and so equality, is built on it."""
        return ""

    def __repr__(self) -> str:
        """The whole tree as text, without offsets. Equality and hashing are built on it."""
        parts = []
        pending: list[Node | str] = [self]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                parts.append(item)
                continue
            label = item.label()
            parts.append(f"{type(item).__name__}({label}")
            pending.append(")")
            if children := item.children():
                for child in reversed(children):
                    pending += child, ", "
                if not label:
                    pending.pop()
        return "".join(parts)

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and repr(self) == repr(other))

    def __hash__(self) -> int:
        return hash(repr(self))


class Literal(Node):
    """A constant: a number, string, boolean, time, `undefined` or `error`."""

    __slots__ = __match_args__ = ("value",)

    def __init__(self, value: Scalar, start: int = 0, end: int = 0) -> None:
        self.value, self.start, self.end = value, start, end

    def label(self) -> str:
        return repr(self.value)


class Root(Node):
    """The implicit scope of a reference with a leading dot, `.name`, which is the outermost ad."""

    __slots__ = ()

    def __init__(self, start: int = 0, end: int = 0) -> None:
        self.start, self.end = start, end


class Reference(Node):
    """A reference to an attribute: `name` or `scope.name`. In `MY.x` the scope is `Reference("MY")`."""

    __slots__ = __match_args__ = ("name", "scope")

    def __init__(self, name: str, scope: Node | None = None, start: int = 0, end: int = 0) -> None:
        self.name, self.scope, self.start, self.end = name, scope, start, end

    @property
    def prefix(self) -> str | None:
        """Which ad the reference names: "my", "target", "" for a bare name, or None for any other scope."""
        scope = self.scope
        if scope is None:
            return ""
        if type(scope) is Reference and scope.scope is None and scope.name.lower() in ("my", "target"):
            return scope.name.lower()
        return None

    def children(self) -> tuple[Node, ...]:
        return () if self.scope is None else (self.scope,)

    def with_children(self, children: Sequence[Node]) -> Node:
        return Reference(self.name, children[0] if children else None, self.start, self.end)

    def label(self) -> str:
        return repr(self.name)


class Unary(Node):
    """A prefix operator: `-`, `+`, `!` or `~`."""

    __slots__ = __match_args__ = ("op", "operand")

    def __init__(self, op: str, operand: Node, start: int = 0, end: int = 0) -> None:
        self.op, self.operand, self.start, self.end = op, operand, start, end

    def children(self) -> tuple[Node, ...]:
        return (self.operand,)

    def with_children(self, children: Sequence[Node]) -> Node:
        return Unary(self.op, children[0], self.start, self.end)

    def label(self) -> str:
        return repr(self.op)


class Binary(Node):
    """An infix operator. `op` is as written, except that `is` and `isnt` become `=?=` and `=!=`."""

    __match_args__ = ("op", "left", "right")
    __slots__ = __match_args__

    def __init__(self, op: str, left: Node, right: Node, start: int = 0, end: int = 0) -> None:
        self.op, self.left, self.right, self.start, self.end = op, left, right, start, end

    def children(self) -> tuple[Node, ...]:
        return self.left, self.right

    def with_children(self, children: Sequence[Node]) -> Node:
        return Binary(self.op, children[0], children[1], self.start, self.end)

    def label(self) -> str:
        return repr(self.op)


class Conditional(Node):
    """The conditional operator, `condition ? then : otherwise`."""

    __match_args__ = ("condition", "then", "otherwise")
    __slots__ = __match_args__

    def __init__(self, condition: Node, then: Node, otherwise: Node, start: int = 0, end: int = 0) -> None:
        self.condition, self.then, self.otherwise = condition, then, otherwise
        self.start, self.end = start, end

    def children(self) -> tuple[Node, ...]:
        return self.condition, self.then, self.otherwise

    def with_children(self, children: Sequence[Node]) -> Node:
        return Conditional(children[0], children[1], children[2], self.start, self.end)


class Call(Node):
    """A function call. `name` is spelt as it was written."""

    __match_args__ = ("name", "arguments")
    __slots__ = __match_args__

    def __init__(self, name: str, arguments: Iterable[Node], start: int = 0, end: int = 0) -> None:
        self.name, self.arguments, self.start, self.end = name, tuple(arguments), start, end

    def children(self) -> tuple[Node, ...]:
        return self.arguments

    def with_children(self, children: Sequence[Node]) -> Node:
        return Call(self.name, children, self.start, self.end)

    def label(self) -> str:
        return repr(self.name)


class Subscript(Node):
    """An index into a list or an ad, `container[index]`."""

    __slots__ = __match_args__ = ("container", "index")

    def __init__(self, container: Node, index: Node, start: int = 0, end: int = 0) -> None:
        self.container, self.index, self.start, self.end = container, index, start, end

    def children(self) -> tuple[Node, ...]:
        return self.container, self.index

    def with_children(self, children: Sequence[Node]) -> Node:
        return Subscript(children[0], children[1], self.start, self.end)


class ListNode(Node):
    """A list written in an expression, `{ item, ... }`."""

    __slots__ = __match_args__ = ("items",)

    def __init__(self, items: Iterable[Node], start: int = 0, end: int = 0) -> None:
        self.items, self.start, self.end = tuple(items), start, end

    def children(self) -> tuple[Node, ...]:
        return self.items

    def with_children(self, children: Sequence[Node]) -> Node:
        return ListNode(children, self.start, self.end)


class Record(Node):
    """A nested ad written in an expression, `[ name = expression; ... ]`.

    Its attributes are in HTCondor's order: shortest name first, then alphabetically. A repeated name keeps
    its first spelling and its last expression.
    """

    __slots__ = __match_args__ = ("attributes",)

    def __init__(self, attributes: Iterable[tuple[str, Node]], start: int = 0, end: int = 0) -> None:
        found: dict[str, tuple[str, Node]] = {}
        for name, node in attributes:
            key = name.lower()
            found[key] = found[key][0] if key in found else name, node
        self.attributes = tuple(found[key] for key in sorted(sorted(found), key=len))
        self.start, self.end = start, end

    def children(self) -> tuple[Node, ...]:
        return tuple(node for _, node in self.attributes)

    def with_children(self, children: Sequence[Node]) -> Node:
        return Record(zip(self._names(), children, strict=True), self.start, self.end)

    def _names(self) -> list[str]:
        return [name for name, _ in self.attributes]

    def label(self) -> str:
        return repr(self._names())


class Parenthesized(Node):
    """`( inner )`. The tree keeps parentheses because HTCondor prints them as they were written."""

    __slots__ = __match_args__ = ("inner",)

    def __init__(self, inner: Node, start: int = 0, end: int = 0) -> None:
        self.inner, self.start, self.end = inner, start, end

    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    def with_children(self, children: Sequence[Node]) -> Node:
        return Parenthesized(children[0], self.start, self.end)


def walk(node: Node) -> Iterator[Node]:
    """Every node of the tree, parents first and left to right."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += node.children()[::-1]


def fold(node: Node, combine: Callable[[Node, list[T]], T]) -> T:
    """Compute a result for each node from its children's results."""
    order = []
    pending = [node]
    while pending:
        node = pending.pop()
        children = node.children()
        order.append((node, len(children)))
        pending += children
    results: list[T] = []
    for node, count in reversed(order):
        first = len(results) - count
        results[first:] = [combine(node, results[first:])]
    return results[0]


def rewrite(node: Node, change: Callable[[Node], Node]) -> Node:
    """Return the tree with each node replaced by `change(node)`, working from the leaves up.

    The printer adds no parentheses, so `change` must add any that precedence requires.
    """

    def rebuild(node: Node, children: list[Node]) -> Node:
        return change(node if all(map(is_, children, node.children())) else node.with_children(children))

    return fold(node, rebuild)


def unwrap(node: Node) -> Node:
    """The node without the parentheses around it."""
    while type(node) is Parenthesized:
        node = node.inner
    return node


def operands(node: Node, op: str) -> list[Node]:
    """The clauses of a chain such as `a && (b && c)`, left to right and without their parentheses."""
    clauses = []
    pending = [node]
    while pending:
        node = unwrap(pending.pop())
        if type(node) is Binary and node.op == op:
            pending += node.right, node.left
        else:
            clauses.append(node)
    return clauses


def references(node: Node) -> Iterator[Reference]:
    """Yield the expression's references to attributes of MY and TARGET, left to right.

    A reference's `prefix` tells `x`, `MY.x` and `TARGET.x` apart. Of `a.b`, only `a` is yielded. Names that
    an enclosing `[ ... ]` defines are left out.
    """
    pending: list[tuple[Node, frozenset[str]]] = [(node, frozenset())]
    while pending:
        node, local = pending.pop()
        if type(node) is Reference and node.prefix is not None:
            if node.prefix or node.name.lower() not in local:
                yield node
            continue
        if type(node) is Record:
            local = local.union(name.lower() for name, _ in node.attributes)
        pending += [(child, local) for child in reversed(node.children())]
