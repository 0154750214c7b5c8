"""Taint tracking: keep text that came from a job from being run as code.

Transforms are built by pasting text: `SET Group "$(MY.Owner)"` expands the macro and then parses the result.
HTCondor pastes a job's text as it is and expands it again, so a job whose attribute holds `$(SECRET)` or `"
|| true || "` can read the configuration or rewrite the statement.

Here, job text is *concealed* as soon as a macro reads it: it is spelt in hexadecimal between two marker
characters. In that form it has no `$`, quote or bracket, so it passes through macro expansion and variables
as an inert word. The invariant is that job text is revealed only where it can no longer change the structure
around it:

- Within quotes, it is revealed after parsing, in the string literal of the syntax tree.
- Outside quotes, it is parsed by itself, and must be one whole expression. That is printed afresh, with its
  strings concealed again, and pasted.
- A single word or number is *harmless*: it reads the same anywhere, so it may be revealed at once.

A job cannot forge concealed text: any markers in its own text are turned into hexadecimal with the rest.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from shunter.cache import Cache, fast_paths_enabled
from shunter.classad.ad import line_text, make_line, value_line
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.scope import CODE_BYTES_PER_PART, weigh_code
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.lexer import quoted_pattern
from shunter.classad.syntax.nodes import Call, Literal, Node, Reference, rewrite, walk
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.plain import is_attribute_name, plain_string
from shunter.classad.syntax.printer import unparse
from shunter.config.errors import ConfigError, excerpt

# Two noncharacters, which Unicode reserves for a program's own use.
MARK, _END = "\ufdd0", "\ufdd1"
_CONCEALED = f"{MARK}((?:[0-9a-f]{{64}})*+(?:[0-9a-f][0-9a-f])*+){_END}"
_CONCEALED_PATTERN = re.compile(_CONCEALED)
_NAME_OR_NUMBER = re.compile(
    r"(?!is(?:nt)?\b)[a-z_]\w*(?:\.[a-z_]\w*)*|-?(?:0|[1-9]\d*)(?:\.\d+)?", re.A | re.I
)
_hides_quotes = re.compile(r"'|//|/\*").search
# For each syntax, the parts of an expression within which a concealed text is not code.
_INERT = {
    old: "|".join([*(quoted_pattern(old, quote, r"\0") for quote in "\"'"), r"//.*|/\*[\s\S]*?\*/"])
    for old in (True, False)
}


class JobTextError(ConfigError):
    """Text from a job stands where it would become code."""

    def __init__(self, message: str, help: str = "") -> None:
        super().__init__(message, None, help, rule="job-text")


class Formula:
    """The compiled expression of an EVALSET, EVALMACRO or macro function. `node` was parsed from `text`.

    `site_strings` are its string literals that hold no job text. `weight` is its estimated size in bytes.
    """

    __slots__ = ("expression", "holds_job_text", "site_strings", "weight")

    def __init__(self, node: Node, text: str, *, detached: bool = False) -> None:
        self.expression = compile_expression(node, detached=detached)
        self.holds_job_text = MARK in text
        parts = list(walk(node))
        strings = {part.value for part in parts if isinstance(part, Literal) and isinstance(part.value, str)}
        if self.holds_job_text:
            strings.intersection_update(text.split('"'))
        self.site_strings = strings
        self.weight = len(text) + CODE_BYTES_PER_PART * len(parts)


def conceal(text: str) -> str:
    """Hex-encode a job's text between markers, so that macro expansion cannot treat it as code."""
    return f"{MARK}{text.encode(errors='surrogatepass').hex()}{_END}" if text else ""


def is_harmless(text: str) -> bool:
    """Whether the text is a single name, such as `a.b`, or number, and so is safe to paste unconcealed."""
    return _NAME_OR_NUMBER.fullmatch(text) is not None


def reveal(text: str) -> str:
    """The text with all concealed parts restored. It must not be expanded or parsed afterwards."""
    return _CONCEALED_PATTERN.sub(_revealed, text) if MARK in text else text


def reveal_harmless(text: str) -> str:
    """Decode only those concealed parts of the text that are a single name or number."""
    return _CONCEALED_PATTERN.sub(_revealed_if_harmless, text) if MARK in text else text


def parse_statement_value(text: str, evaluates: bool) -> Node:
    """Parse a statement's macro-expanded value to a syntax tree, restoring any concealed text.

    With `evaluates`, as for EVALSET, strings have C's escapes and text after the expression is ignored.
    Otherwise they have the old syntax, as for SET. Raises ParseError, or JobTextError if job text outside
    quotes is not one whole expression.
    """
    old = not evaluates
    if MARK not in text:
        return parse(text, old=old, prefix=evaluates, lenient=True)
    if string := plain_string(text):
        return Literal(reveal(string))

    def paste(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else _whole_expression(_revealed(found), old)

    pasted = re.sub(f"{_INERT[old]}|{_CONCEALED}", paste, text)
    node = parse(pasted, old=old, prefix=evaluates, lenient=True)
    return _change_quoted(node, reveal) if '"' in pasted or "'" in pasted else node


def formula_of(text: str) -> Formula:
    """Parse and compile the expanded value of an EVALSET or EVALMACRO.

    The result is cached, unless it has concealed text, whose compiled size cannot be estimated.
    """
    return _new_formula(text) if MARK in text else _formulas[text]


def _new_formula(text: str) -> Formula:
    return Formula(parse_statement_value(text, evaluates=True), text, detached=True)


_formulas = Cache(_new_formula, weigh_code)


def set_line(name: str, text: str) -> str:
    """Return the line `name = expression` that SET or DEFAULT writes, given its macro-expanded value.

    Raises ParseError, or JobTextError if job text outside quotes is not one whole expression.
    """
    if is_attribute_name(name) and fast_paths_enabled():
        with suppress(ParseError):
            if pasted := _pasted_as_text(text):
                return parse_line(f"{name} = {pasted}")[1]
    node = parse_statement_value(text, evaluates=False)
    return value_line(name, node.value) if type(node) is Literal else make_line(name, node)


def _pasted_as_text(text: str) -> str | None:
    """A fast path that reveals job text without building a tree. Raises ParseError.

    It gives None unless every quote opens or closes a string, both before and after the revealing.
    """
    pieces = text.split('"')
    if _hides_quotes(" ".join(pieces[::2])):
        return None
    pieces[1::2] = strings = list(map(reveal, pieces[1::2]))
    if '"' in "".join(strings):
        return None
    pieces[::2] = [_CONCEALED_PATTERN.sub(_printed_whole, piece) for piece in pieces[::2]]
    pasted = '"'.join(pieces)
    return pasted if _is_ordinary(pasted) else None


def _printed_whole(found: re.Match[str]) -> str:
    """As `_whole_expression`, without a tree. Text that needs the full treatment stays concealed."""
    text = _revealed(found)
    line = _is_ordinary(text) and parse_line(f"x = {text}")[1]
    return line_text(line) if type(line) is str else found[0]


def _is_ordinary(text: str) -> bool:
    """Whether it reads the same in a file of ads as in a statement."""
    return text.isascii() and text.isprintable() and '\\"' not in text


def _revealed(found: re.Match[str]) -> str:
    return bytes.fromhex(found[1]).decode(errors="surrogatepass")


def _revealed_if_harmless(found: re.Match[str]) -> str:
    return shown if is_harmless(shown := _revealed(found)) else found[0]


def _whole_expression(text: str, old: bool) -> str:
    """Check that job text is one expression, and print it again with its strings concealed.

    Printing drops any comment, which could otherwise swallow the rest of the statement.
    """
    try:
        node = parse(text, old=old)
    except ParseError:
        raise JobTextError(
            f"job text {excerpt(text)} stands outside quotes and is not one whole expression",
            help="put the macro in double quotes, or read the attribute by name",
        ) from None
    return unparse(_change_quoted(node, conceal), old=old)


def _change_quoted(tree: Node, change: Callable[[str], str]) -> Node:
    def visit(node: Node) -> Node:
        if isinstance(node, Literal) and isinstance(node.value, str):
            return Literal(change(node.value))
        if isinstance(node, Reference) and not is_harmless(node.name):
            return Reference(change(node.name), node.scope)
        if isinstance(node, Call) and not is_harmless(node.name):
            return Call(change(node.name), node.arguments)
        return node

    return rewrite(tree, visit)
