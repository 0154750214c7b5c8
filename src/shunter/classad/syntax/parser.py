"""The parser: the text of an expression to a syntax tree.

Only brackets recurse. Chains of operators are read in loops, so their length costs no stack.
"""

import re
from collections.abc import Callable
from typing import TypeVar

from shunter.classad.limits import MAX_EXPRESSION_TOKENS, MAX_NESTING
from shunter.classad.syntax.lexer import (
    END,
    NAME,
    NUMBER,
    QUOTED,
    STRAY,
    SYMBOL,
    read_number,
    read_quoted,
    token_pattern,
)
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Call,
    Conditional,
    ListNode,
    Literal,
    Node,
    Parenthesized,
    Record,
    Reference,
    Root,
    Subscript,
    Unary,
)
from shunter.classad.values import ERROR, UNDEFINED, Scalar
from shunter.diagnostics import Code, ShunterError
from shunter.release import Change, default_release
from shunter.text import CURLY_QUOTES, DASHES, INVISIBLE, ODD_SPACES, WINDOWS_QUOTES

N = TypeVar("N", bound=Node)

_LEVELS = ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %")
# Higher binds tighter.
PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 1) for op in ops.split()}
_SPACED_ELVIS = re.compile(r"\?\s+:", re.ASCII)
_PREFIXES = frozenset("-+!~")
_CONSTANTS: dict[str, Scalar] = {"true": True, "false": False, "undefined": UNDEFINED, "error": ERROR}
_WORD_OPERATORS = {"is": "=?=", "isnt": "=!="}

_CURLY = "is a curly quote", 'use the straight quote `"`'
_STRAY_CHARACTERS = {
    **dict.fromkeys(CURLY_QUOTES, _CURLY),
    **dict.fromkeys(WINDOWS_QUOTES, ("is a curly quote in a Windows encoding", _CURLY[1])),
    **dict.fromkeys(ODD_SPACES, ("is a non-breaking or other unusual space", "use an ordinary space")),
    **dict.fromkeys(DASHES, ("is a typographic dash", "use `-`")),
    **dict.fromkeys(INVISIBLE, ("is an invisible character", "remove it")),
    '"': ("opens a string that is never closed", ""),
    "'": ("opens a quoted name that is never closed", ""),
    "/": ("opens a comment that is never closed", ""),
    "#": ("does not start a comment here", "put the comment on a line of its own"),
    "=": ("is not an operator", "compare with `==` or `=?=`"),
}
_MISTAKEN_OPERATORS = {"=": "compare with `==`", "and": "write `&&`", "or": "write `||`"}


class ParseError(ShunterError):
    """A syntax error. `offset` and `length` place the offending token in the parsed text."""

    def __init__(
        self, message: str, offset: int = 0, length: int = 1, help: str = "", code: Code | None = None
    ) -> None:
        super().__init__(message, help=help, code=code)
        self.offset = offset
        self.length = length


def parse(text: str, *, old: bool = False, prefix: bool = False, lenient: bool = False) -> Node:
    """Parse one expression to a syntax tree, with new or `old` string escapes. Raises ParseError.

    With `prefix`, any text after the expression is ignored. With `lenient`, it is ignored only after a
    top-level `a ? b : c`, which copies a quirk of HTCondor's parser.
    """
    parser = _Parser(text, old, 0)
    node = parser.run(parser.expression)
    is_ternary = type(node) is Conditional or (type(node) is Binary and node.op == LOOSE_ELVIS)
    if parser.kind != END and not prefix and not (lenient and is_ternary):
        raise parser.expected("an operator")
    return node


def parse_whole(text: str, old: bool = True) -> Node | None:
    """The syntax tree of a text, or None if it is not one whole expression."""
    try:
        return parse(text, old=old)
    except ParseError:
        return None


def parse_record(text: str, offset: int = 0) -> Record:
    """Parse the `[ ... ]` that must be the first token from `offset` on, or raise ParseError.

    The record's `end` is the offset at which it stops.
    """
    parser = _Parser(text, False, offset)
    if parser.symbol != "[":
        raise parser.expected("`[`")
    return parser.run(parser.record)


class _Parser:
    """A parser with one token of lookahead, which is `token`, of the kind `kind`.

    `symbol` is that token if it is an operator or a bracket, and otherwise empty.
    """

    __slots__ = (
        "depth",
        "end",
        "kind",
        "last_end",
        "match",
        "old",
        "room",
        "start",
        "symbol",
        "text",
        "token",
    )

    def __init__(self, text: str, old: bool, offset: int) -> None:
        self.text = text
        self.old = old
        self.match = token_pattern(old).match
        self.end = offset
        self.depth = 0
        self.room = MAX_EXPRESSION_TOKENS
        self.advance()

    def run(self, rule: Callable[[], N]) -> N:
        try:
            return rule()
        except RecursionError:
            # `eval()` may start the parser when the stack is already deep.
            raise self.error("the expression is nested too deeply") from None

    def advance(self) -> None:
        self.last_end = self.end
        found = self.match(self.text, self.end)
        assert found and found.lastindex
        self.kind = kind = found.lastindex
        self.token = token = found[kind]
        self.start, self.end = found.span(kind)
        self.symbol = token if kind == SYMBOL else ""
        if kind == NAME and token.lower() in _WORD_OPERATORS:
            self.kind, self.symbol = SYMBOL, _WORD_OPERATORS[token.lower()]
        if self.room < 0:
            raise self.error(f"the expression has more than {MAX_EXPRESSION_TOKENS} tokens")
        self.room -= 1

    def skip(self, symbol: str, wanted: str = "") -> None:
        if self.symbol != symbol:
            raise self.expected(wanted or f"`{symbol}`")
        self.advance()

    def error(self, message: str, help: str = "", code: Code | None = None) -> ParseError:
        return ParseError(message, self.start, max(self.end - self.start, 1), help, code)

    def expected(self, wanted: str) -> ParseError:
        token = self.token
        if self.kind == END:
            return self.error(f"expected {wanted}, but the expression ends", code=Code.EXPRESSION_ENDS_EARLY)
        shown = f"`{token}`" if token.isprintable() else f"U+{ord(token[0]):04X}"
        if self.kind == STRAY and token in _STRAY_CHARACTERS:
            problem, help = _STRAY_CHARACTERS[token]
            return self.error(f"{shown} {problem}", help)
        if self.kind == QUOTED or len(token) > 40:
            shown = "a string" if token[0] == '"' else "a name" if self.kind != NUMBER else "a number"
        return self.error(f"expected {wanted}, found {shown}", _MISTAKEN_OPERATORS.get(token.lower(), ""))

    def descend(self) -> None:
        if self.depth > MAX_NESTING:
            raise self.error(f"the expression is nested more than {MAX_NESTING} deep")
        self.depth += 1

    def expression(self) -> Node:
        """Binary operators by precedence climbing, and the `? :` operators that follow them."""
        self.descend()
        arms: list[tuple[Node, Node | None]] = []
        waiting: list[tuple[int, str, Node]] = []
        while True:
            node = self.operand()
            symbol = self.symbol
            level = PRECEDENCE.get(symbol, 0)
            while waiting and waiting[-1][0] >= level:
                _, op, left = waiting.pop()
                node = Binary(op, left, node, left.start, node.end)
            if level:
                waiting.append((level, symbol, node))
                self.advance()
            elif symbol == "?":
                self.advance()
                arms.append((node, None if self.symbol == ":" else self.expression()))
                self.skip(":")
            else:
                break
        while arms:
            condition, then = arms.pop()
            if then is None:
                node = Binary(LOOSE_ELVIS, condition, node, condition.start, node.end)
            else:
                node = Conditional(condition, then, node, condition.start, node.end)
        self.depth -= 1
        return node

    def skip_to_spaced_colon(self) -> bool:
        """At a `?`: if it starts a `? :` that counts as `?:`, move on to the colon.

        Syntax trees are cached for the whole process, so this goes by the process's release.
        """
        if not _SPACED_ELVIS.match(self.text, self.start):
            return False
        if is_tight := default_release().has(Change.SPACED_ELVIS_IS_TIGHT):
            self.advance()
        return is_tight

    def operand(self) -> Node:
        """Prefix operators, then a primary with its `.name`, `[index]` and `?:` suffixes."""
        depth = self.depth
        prefixes = []
        while self.symbol in _PREFIXES and not self.at_negative_number():
            self.descend()
            prefixes.append((self.symbol, self.start))
            self.advance()
        alternatives = []
        inner_depth = self.depth
        node = self.primary()
        while symbol := self.symbol:
            if symbol == ".":
                self.descend()
                self.advance()
                node = Reference(self.name(), node, node.start, self.last_end)
            elif symbol == "[":
                self.advance()
                index = self.expression()
                self.skip("]")
                self.descend()
                node = Subscript(node, index, node.start, self.last_end)
            elif symbol == ELVIS or (symbol == "?" and self.skip_to_spaced_colon()):
                self.advance()
                self.depth = inner_depth
                alternatives.append(node)
                node = self.primary()
            else:
                break
        while alternatives:
            left = alternatives.pop()
            node = Binary(ELVIS, left, node, left.start, node.end)
        while prefixes:
            op, start = prefixes.pop()
            node = Unary(op, node, start, node.end)
        self.depth = depth
        return node

    def at_negative_number(self) -> bool:
        if self.symbol != "-":
            return False
        following = self.match(self.text, self.end)
        return following is not None and following.start(NUMBER) == self.end

    def primary(self) -> Node:
        kind, token, symbol, start = self.kind, self.token, self.symbol, self.start
        if kind == NAME and token.lower() in _CONSTANTS:
            self.advance()
            return Literal(_CONSTANTS[token.lower()], start, self.last_end)
        if kind == QUOTED and token[0] == '"':
            return Literal(self.quoted(), start, self.last_end)
        if kind == NUMBER or self.at_negative_number():
            return Literal(self.number(), start, self.last_end)
        if symbol == "(":
            self.advance()
            inner = self.expression()
            self.skip(")")
            return Parenthesized(inner, start, self.last_end)
        if symbol == "[":
            return self.record()
        if symbol == ".":
            self.advance()
            return Reference(self.name(), Root(start, start), start, self.last_end)
        if symbol == "{":
            return ListNode(self.sequence("}", (",",)), start, self.last_end)
        name = self.name("a value")
        if self.symbol != "(":
            return Reference(name, None, start, self.last_end)
        arguments = self.sequence(")", (",", ";"))
        if name.lower() in ("abstime", "reltime") and len(arguments) == 1:
            argument = arguments[0]
            if type(argument) is Literal and type(argument.value) is str:
                return self.time(name, argument.value, start)
        return Call(name, arguments, start, self.last_end)

    def time(self, function: str, text: str, start: int) -> Literal:
        from shunter.classad.times import parse_length, parse_moment

        absolute = function.lower() == "abstime"
        value = parse_moment(text) if absolute else parse_length(text)
        if value is None:
            example = 'absTime("2024-05-17T12:00:00+02:00")' if absolute else 'relTime("1+02:30:00")'
            raise ParseError(
                f"`{function}` is not given a time", start, self.last_end - start, f"write `{example}`"
            )
        return Literal(value, start, self.last_end)

    def sequence(self, closer: str, separators: tuple[str, ...]) -> list[Node]:
        self.advance()
        items = [] if self.symbol == closer else [self.expression()]
        while self.symbol in separators:
            self.advance()
            items.append(self.expression())
        self.skip(closer, f"`,` or `{closer}`")
        return items

    def record(self) -> Record:
        start = self.start
        self.advance()
        attributes: list[tuple[str, Node]] = []
        while self.symbol != "]":
            while self.symbol == ";":
                self.advance()
            if attributes and self.symbol == "]":
                break
            if self.token == "''":
                raise self.error("an attribute's name is empty")
            name = self.name()
            self.skip("=")
            attributes.append((name, self.expression()))
            if self.symbol not in (";", "]"):
                error = self.expected("`;` or `]`")
                error.code = error.code or Code.RECORD_SEPARATOR_EXPECTED
                raise error
        self.advance()
        return Record(attributes, start, self.last_end)

    def name(self, wanted: str = "an attribute name") -> str:
        token = self.token
        if self.kind == NAME and token.lower() not in _CONSTANTS:
            self.advance()
            return token
        if self.kind == QUOTED and token[0] == "'":
            return self.quoted()
        raise self.expected(wanted)

    def quoted(self) -> str:
        text = read_quoted(self.token, self.old)
        if "\0" in text:
            raise self.error("a string cannot hold the character `\\0`")
        self.advance()
        return text

    def number(self) -> int | float:
        sign = self.symbol
        if sign:
            self.advance()
        number = read_number(sign + self.token)
        if number is None:
            raise self.error(
                f"`{self.token[:40]}` is not a number",
                "write decimal digits, with no leading zero and a digit after any `.` or `e`",
            )
        self.advance()
        return number
