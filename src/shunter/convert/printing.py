"""Print expressions and blocks as a person would lay them out."""

import re
import textwrap
from collections.abc import Iterable, Iterator

from shunter.classad.formats.fast.canonical import PLAIN_TEXT
from shunter.classad.syntax.lexer import NEW_STRING, OLD_STRING
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Literal,
    Node,
    Parenthesized,
    rewrite,
    walk,
)
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import unparse
from shunter.convert.macros import MacroMasker, is_placeholder
from shunter.transform.inlining import is_compound

WIDTH = 100
INDENT = "  "
_NEEDS_NO_ESCAPE = re.compile(PLAIN_TEXT)
_ESCAPES = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r"})
_DEEPEST_INDENT = 8
# Where a line may end, best first.
_BREAKS = (", ", ": ", "? ", "|| ", "&& ")


def operand(node: Node, macros: MacroMasker) -> Node:
    """Return the node, in parentheses if an operator next to it could otherwise change its grouping."""
    is_negative = isinstance(node, Literal) and unparse(node).startswith("-")
    is_open = is_negative or is_compound(node) or (is_placeholder(node) and not macros.is_whole(node))
    return Parenthesized(node) if is_open else node


def expression_text(node: Node, macros: MacroMasker, *, evaluated: bool = False) -> str:
    """Print an expression for SET and REQUIREMENTS or, if `evaluated`, for EVALSET and EVALMACRO.

    The last two read C escapes in strings.
    """

    def change(node: Node) -> Node:
        if isinstance(node, Binary) and node.op == LOOSE_ELVIS:
            is_chain = isinstance(node.right, Binary) and node.right.op == ELVIS
            right = node.right if is_chain else operand(node.right, macros)
            return Binary(ELVIS, operand(node.left, macros), right)
        if evaluated and isinstance(node, Literal) and isinstance(node.value, str):
            return Literal(node.value.translate(_ESCAPES))
        return node

    text = unparse(rewrite(node, change), old=True)
    pieces = re.split(f"({NEW_STRING if evaluated else OLD_STRING})", text)
    pieces[::2] = [
        re.sub(r"(?<=[ (]) +|(?<=\[) (?=[-+!~])", "", piece.replace(",", ", ")) for piece in pieces[::2]
    ]
    return macros.restored("".join(pieces).strip())


def strings_of(node: Node) -> list[str]:
    """The values of the string literals in the tree."""
    return [part.value for part in walk(node) if isinstance(part, Literal) and isinstance(part.value, str)]


def read_back(node: Node, *, old: bool) -> list[str] | None:
    """Print the tree in old syntax, parse it again, and return the values of its string literals.

    This shows whether the strings survive. `old` selects the escapes for parsing. Returns None if that fails.
    """

    def without_elvis(part: Node) -> Node:
        """Today's `?:` takes fewer kinds of operand."""
        if isinstance(part, Binary) and part.op == LOOSE_ELVIS:
            return Binary("||", part.left, Parenthesized(part.right))
        return part

    strings = strings_of(node)
    if all(map(_NEEDS_NO_ESCAPE.fullmatch, strings)):
        return strings
    try:
        return strings_of(parse(unparse(rewrite(node, without_elvis), old=True), old=old))
    except ParseError:
        return None


def comment_lines(text: str) -> list[str]:
    """The text as wrapped `#` lines. None ends in a backslash, which would join the next line on."""
    lines = textwrap.wrap(text, WIDTH - len(INDENT) - 2, break_long_words=False, break_on_hyphens=False)
    return ["# " + line.rstrip("\\ ") for line in lines]


def block(setting: str, lines: Iterable[str]) -> list[str]:
    """A multi-line setting, `NAME @=end` to `@end`, with long lines wrapped."""
    lines = list(lines)
    tag = "end"
    while f"@{tag}" in map(str.strip, lines):
        tag += "_"
    body = [part for line in lines for part in _wrapped(line)]
    return [f"{setting} @={tag}", *(line and INDENT + line for line in body), f"@{tag}"]


def _wrapped(line: str) -> Iterator[str]:
    """Break a long line with backslashes, at its shallowest operators. Only its look changes."""
    margin, start = "", 0
    breaks = [] if line.startswith("#") else list(_breaks(line))
    first = 0
    while first < len(breaks) and len(line) - start > (room := WIDTH - len(INDENT + margin) - 1):
        last = first + 1
        while last < len(breaks) and breaks[last][0] - start <= room:
            last += 1
        late = [at for at in range(first, last) if breaks[at][0] - start > room // 4] or [last - 1]
        first = min(late, key=lambda at: (breaks[at][1], -at)) + 1
        yield f"{margin}{line[start : (end := breaks[first - 1][0])]}\\"
        margin, start = INDENT * min(1 + breaks[first - 1][1][0], _DEEPEST_INDENT), end
    yield margin + line[start:]


def _breaks(line: str) -> Iterator[tuple[int, tuple[int, int]]]:
    """Each offset at which a line may start, and how bad a place it is."""
    depth = 0
    for token in re.finditer(
        rf"{OLD_STRING}|[(\[{{]|[)\]}}]|(?<!\?)({'|'.join(map(re.escape, _BREAKS))})(?=[^\s#])", line
    ):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[1]:
            yield token.end(), (depth, _BREAKS.index(token[1]))


def wrapped_list(setting: str, items: list[str]) -> list[str]:
    """The lines of a setting whose value is a list of names."""
    text = f"{setting} = {' '.join(items)}"
    lines = textwrap.wrap(
        text, WIDTH - 2, subsequent_indent=INDENT, break_long_words=False, break_on_hyphens=False
    )
    return [f"{line} \\" for line in lines[:-1]] + lines[-1:]
