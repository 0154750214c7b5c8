"""Expressions as they were written, parsed with their macros still in them."""

from collections.abc import Iterator
from functools import cached_property

from shunter.classad.syntax.comparisons import IDENTITIES
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Call,
    Conditional,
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


class Template:
    """`masked` has a name of equal length in place of each macro, so offsets in `tree` are those in `source`.

    `tree` is None if that doesn't parse. With `evaluates` it is read as EVALSET reads it.
    """

    def __init__(self, source: SourceText, evaluates: bool = False) -> None:
        self.source = source
        self.evaluates = evaluates
        self.masked, self.macros = mask_macros(source.text)

    @cached_property
    def tree(self) -> Node | None:
        try:
            return parse(self.masked, old=not self.evaluates, prefix=self.evaluates, lenient=True)
        except ParseError:
            return None

    @cached_property
    def nodes(self) -> list[Node]:
        return list(walk(self.tree)) if self.tree else []

    @cached_property
    def references(self) -> list[Reference]:
        found = references(self.tree) if self.tree else ()
        return [reference for reference in found if not self.holds_macro(reference)]

    @cached_property
    def parents(self) -> dict[int, Node]:
        """By the `id` of the child."""
        return {id(child): node for node in self.nodes for child in node.children()}

    @cached_property
    def _macros_by_start(self) -> dict[int, Macro]:
        return {macro.start: macro for macro in self.macros}

    def holds_macro(self, node: Node) -> bool:
        return bool(self.macros) and self.masked[node.start : node.end] != self.text(node)

    def macro_at(self, node: Node) -> Macro | None:
        """The plain `$(NAME)` that this very node stands for."""
        macro = self._macros_by_start.get(node.start) if type(node) is Reference else None
        return macro if macro and macro.end == node.end and not macro.function else None

    @property
    def whole_macro(self) -> Macro | None:
        """The plain `$(NAME)` that is all of the text."""
        return self.macro_at(self.tree) if self.macros and self.tree else None

    def is_quoted(self, macro: Macro) -> bool:
        return any(node.start < macro.start < node.end for node in self.strings())

    def strings(self) -> Iterator[Literal]:
        return (node for node in self.nodes if type(node) is Literal and isinstance(node.value, str))

    def text(self, node: Node) -> str:
        return self.source.text[node.start : node.end]

    def part(self, node: Node) -> SourceText:
        return self.source.slice(node.start, node.end)

    def name_of(self, reference: Reference) -> SourceText:
        """Without its `MY.` or `TARGET.`, and within any quotes."""
        end = reference.end - self.text(reference).endswith("'")
        return self.source.slice(max(end - len(reference.name), reference.start), end)

    def operator_of(self, node: Binary) -> SourceText:
        return self.source.slice(node.left.end, node.right.start).strip()

    @property
    def constant(self) -> Value | None:
        """The value, if the whole expression is one literal."""
        node = self.tree and unwrap(self.tree)
        return node.value if type(node) is Literal and not self.macros else None

    def outcomes(self) -> Iterator[Node]:
        """The parts whose value may become that of the whole."""
        pending = [self.tree] if self.tree else []
        while pending:
            node = unwrap(pending.pop())
            if found := alternatives(node):
                pending += reversed(found)
            else:
                yield node

    def has_fallback(self, reference: Reference) -> bool:
        """Whether the author allowed for this attribute being undefined."""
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


def alternatives(node: Node) -> tuple[Node, ...]:
    """The operands between which a conditional chooses; none for any other node."""
    match node:
        case Conditional(_, then, otherwise):
            return then, otherwise
        case Binary(op, left, right) if op in (ELVIS, LOOSE_ELVIS):
            return left, right
        case Call(name, (_, then, otherwise)) if name.lower() == "ifthenelse":
            return then, otherwise
    return ()


def is_undefined(node: Node) -> bool:
    """`null` is the CE's own idiom: an attribute that no job has."""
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


def parse_whole(text: str, old: bool = True) -> Node | None:
    try:
        return parse(text, old=old)
    except ParseError:
        return None
