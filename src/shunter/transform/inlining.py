"""Inline an old-syntax route's own attributes into its expressions, as HTCondor does when it loads the route.

HTCondor also folds constants. That is imitated only where it changes a result.
"""

from collections.abc import Container, Mapping

from shunter.classad.limits import MAX_EXPRESSION_TOKENS, MAX_NESTING, EvaluationError
from shunter.classad.syntax.nodes import (
    Binary,
    Conditional,
    Literal,
    Node,
    Parenthesized,
    Reference,
    Unary,
    fold,
    references,
    rewrite,
    unwrap,
    walk,
)


def reads_any(node: Node, keys: Container[str]) -> bool:
    """Whether the expression refers to any attribute in `keys`, other than as `TARGET.x`."""
    return any(found.prefix != "target" and found.name.lower() in keys for found in references(node))


def is_constant(node: Node) -> bool:
    """Whether the expression refers to no attribute."""
    return next(references(node), None) is None


def is_compound(node: Node) -> bool:
    """Whether an expression is an operation, which needs parentheses to be used as an operand."""
    return isinstance(node, Binary | Conditional | Unary)


def without_target(node: Node, scope: str) -> Node:
    """The expression with `TARGET.x` replaced by `scope.x`, or by `x` if `scope` is empty."""

    def change(node: Node) -> Node:
        if isinstance(node, Reference) and node.prefix == "target":
            return Reference(node.name, Reference(scope) if scope else None)
        return node

    return rewrite(node, change)


def inlined(node: Node, attributes: Mapping[str, Node]) -> Node:
    """Replace references to `attributes` by their expressions. Raises EvaluationError if it grows too large.

    As in HTCondor, an attribute that reads the job goes in without parentheses, so printing may regroup it.
    An expression that runs into a cycle is left as it is.
    """
    try:
        return _Inliner(attributes).expression(node)
    except _CycleError:
        return node


class _CycleError(Exception):
    pass


class _Inliner:
    def __init__(self, attributes: Mapping[str, Node]) -> None:
        self._attributes = attributes
        self._done: dict[str, tuple[Node, int]] = {}
        self._open: list[str] = []

    def expression(self, node: Node) -> Node:
        own = [found for found in references(node) if reads_any(found, self._attributes)]
        keys = {id(found): found.name.lower() for found in own}
        if sum(self._attribute(key)[1] for key in keys.values()) > MAX_EXPRESSION_TOKENS:
            raise EvaluationError(
                f"with its attributes written out it has over {MAX_EXPRESSION_TOKENS:,} parts"
            )

        def combine(part: Node, children: list[Node]) -> Node:
            if id(part) in keys:
                return self._done[keys[id(part)]][0]
            return _folded(part.with_children(children))

        return fold(node, combine)

    def _attribute(self, key: str) -> tuple[Node, int]:
        """Its expression, inlined in turn, and the size of that."""
        if key in self._open:
            raise _CycleError
        if len(self._open) >= MAX_NESTING:
            raise EvaluationError(f"its attributes refer to each other over {MAX_NESTING} deep")
        if key not in self._done:
            self._open.append(key)
            node = self.expression(self._attributes[key])
            self._open.pop()
            if is_compound(node) and is_constant(node):
                node = Parenthesized(node)
            self._done[key] = node, sum(1 for _ in walk(node))
        return self._done[key]


def _folded(node: Node) -> Node:
    if not isinstance(node, Binary):
        return node
    if node.op in ("&&", "||"):
        for side, other in ((node.left, node.right), (node.right, node.left)):
            side = unwrap(side)
            if isinstance(side, Literal) and isinstance(side.value, int | float) and not is_constant(other):
                if bool(side.value) == (node.op == "||"):
                    return Literal(bool(side.value))
                if node.op == "&&":
                    return other
    elif node.op == "*" and is_constant(node.right) and _divides(node.left) and not is_constant(node.left):
        # HTCondor moves a constant factor to the front, so `a / b * 2` rounds as `2 * a / b`.
        return Binary("*", node.right, node.left)
    return node


def _divides(product: Node) -> bool:
    while isinstance(product, Binary) and product.op == "*":
        product = product.right if is_constant(product.left) else product.left
    return isinstance(product, Binary) and product.op in ("/", "%")
