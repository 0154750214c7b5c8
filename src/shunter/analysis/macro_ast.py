"""Parse the expressions of a transform as they were written, before their macros are expanded."""

from collections.abc import Iterator
from functools import cached_property

from shunter.classad.analysis.inference import alternatives
from shunter.classad.syntax.comparisons import IDENTITIES
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Call,
    Literal,
    Node,
    Reference,
    references,
    unwrap,
    walk,
)
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.values import UNDEFINED, Value
from shunter.config.macros import Macro
from shunter.config.masking import mask_macros
from shunter.config.text import SourceText

ARITHMETIC = ("+", "-", "*", "/", "%")


class MaskedExpression:
    """A statement's value, parsed as a ClassAd expression with a placeholder name for each `$(...)` macro.

    `masked` is the text with those placeholders. It is as long as `source`, so offsets in `tree` are valid in
    both. With `evaluates` the text is parsed as EVALSET parses it: with new ClassAd string escapes, and
    ignoring whatever follows the first complete expression.
    """

    def __init__(self, source: SourceText, evaluates: bool = False) -> None:
        self.source = source
        self.evaluates = evaluates
        self.masked, self.macros = mask_macros(source.text)

    @cached_property
    def tree(self) -> Node | None:
        """The syntax tree, or None if the masked text does not parse."""
        try:
            return parse(self.masked, old=not self.evaluates, prefix=self.evaluates, lenient=True)
        except ParseError:
            return None

    @cached_property
    def nodes(self) -> list[Node]:
        """Every node of the tree, parents first."""
        return list(walk(self.tree)) if self.tree else []

    @cached_property
    def references(self) -> list[Reference]:
        """The expression's attribute references, leaving out any whose name comes from a macro."""
        found = references(self.tree) if self.tree else ()
        return [reference for reference in found if not self.holds_macro(reference)]

    @cached_property
    def parents(self) -> dict[int, Node]:
        """Each node's parent, by the `id` of the node."""
        return {id(child): node for node in self.nodes for child in node.children()}

    @cached_property
    def _macros_by_start(self) -> dict[int, Macro]:
        return {macro.start: macro for macro in self.macros}

    def holds_macro(self, node: Node) -> bool:
        """Whether any part of the node's text is a macro."""
        return bool(self.macros) and self.masked[node.start : node.end] != self.text(node)

    def macro_at(self, node: Node) -> Macro | None:
        """Return the `$(NAME)` that this node stands for. None for a macro function or any other node."""
        macro = self._macros_by_start.get(node.start) if type(node) is Reference else None
        return macro if macro and macro.end == node.end and not macro.function else None

    @property
    def whole_macro(self) -> Macro | None:
        """The `$(NAME)` macro that is the entire expression, or None if the expression is anything else."""
        return self.macro_at(self.tree) if self.macros and self.tree else None

    def is_quoted(self, macro: Macro) -> bool:
        """Whether the macro stands inside a string literal."""
        return any(node.start < macro.start < node.end for node in self.strings())

    def strings(self) -> Iterator[Literal]:
        """The string literals."""
        return (node for node in self.nodes if type(node) is Literal and isinstance(node.value, str))

    def text(self, node: Node) -> str:
        """The node's text as written, macros included."""
        return self.source.text[node.start : node.end]

    def part(self, node: Node) -> SourceText:
        """The node's text with its position in the file."""
        return self.source.slice(node.start, node.end)

    def name_of(self, reference: Reference) -> SourceText:
        """The name in a reference, without `MY.`, `TARGET.` or quotes."""
        end = reference.end - self.text(reference).endswith("'")
        return self.source.slice(max(end - len(reference.name), reference.start), end)

    def operator_of(self, node: Binary) -> SourceText:
        """The operator as written, which may be `is` where the node says `=?=`."""
        return self.source.slice(node.left.end, node.right.start).strip()

    @property
    def constant(self) -> Value | None:
        """The expression's value if it is a single literal with no macro in it, and otherwise None."""
        node = self.tree and unwrap(self.tree)
        return node.value if type(node) is Literal and not self.macros else None

    def outcomes(self) -> Iterator[Node]:
        """Yield the subexpressions that can become the value: a conditional's branches, or else the whole."""
        pending = [self.tree] if self.tree else []
        while pending:
            node = unwrap(pending.pop())
            if found := alternatives(node):
                pending += reversed(found)
            else:
                yield node

    def has_fallback(self, reference: Reference) -> bool:
        """Whether the expression handles the referenced attribute being undefined.

        It does if the reference is to the left of `?:`, or if the attribute is anywhere compared with
        `undefined` by `=?=` or `=!=`, or passed to a function such as `isUndefined` or `isString`.
        """
        return reference.name.lower() in self._tested_names or id(reference) in self._before_elvis

    @cached_property
    def _before_elvis(self) -> set[int]:
        found: set[int] = set()
        for node in self.nodes:
            if id(node) in found:
                found.update(map(id, node.children()))
            elif type(node) is Binary and node.op in (ELVIS, LOOSE_ELVIS):
                found.add(id(node.left))
        return found

    @cached_property
    def _tested_names(self) -> set[str]:
        tests = [node for node in self.nodes if _is_presence_test(node)]
        return {reference.name.lower() for test in tests for reference in references(test)}


def is_undefined(node: Node) -> bool:
    """Whether the node is the literal `undefined` or the name `null`.

    The CE's configuration writes `null` to mean undefined, relying on no job having such an attribute.
    """
    match unwrap(node):
        case Literal(value):
            return value is UNDEFINED
        case Reference(name, None):
            return name.lower() == "null"
    return False


def _is_presence_test(node: Node) -> bool:
    match node:
        case Binary(op, left, right) if op in IDENTITIES:
            return is_undefined(left) or is_undefined(right)
        case Call(name, _):
            return name.lower().startswith("is")
    return False
