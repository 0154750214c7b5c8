"""A ClassAd, kept as text until something reads it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from math import isfinite

from shunter.cache import Cache
from shunter.classad.syntax.nodes import Literal, Node
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import format_real, format_value, literal, unparse
from shunter.classad.values import ListValue, Special, Value

# An attribute's lower-case name, and its line.
Pair = tuple[str, str]

_TREE_BYTES_PER_PART = 250

# Ads that share their key objects hash and compare them for free.
key_of = Cache[str, str](str.lower, len, budget=1 << 20).__getitem__


class ExactLine(str):
    """A line that would not read back as the tree it was printed from, and so carries a way to that tree.

    Long form prints 16 digits of a real, and cannot spell every string. Caches weigh a line by its length,
    so where the far larger tree can be built again, it is not kept.
    """

    name: str
    build: Callable[[], Node]

    def __new__(cls, name: str, text: str, build: Callable[[], Node]) -> ExactLine:
        line = super().__new__(cls, f"{name} = {text}")
        line.name, line.build = name, build
        return line

    @property
    def node(self) -> Node:
        return self.build()

    @cached_property
    def _digest(self) -> bytes:
        from hashlib import blake2b

        return blake2b(f"{self.name} = {self.node!r}".encode(errors="surrogatepass")).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExactLine) and self._digest == other._digest

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._digest)


def make_line(name: str, node: Node, build: Callable[[], Node] | None = None) -> str:
    """The line `name = expression`, as HTCondor prints it in long form. `build` gives `node` again."""
    return _checked_line(name, unparse(node, old=True), node, build or partial(_itself, node))


def parsed_line(name: str, text: str, *, old: bool) -> str:
    """The line for an expression's text. Raises ParseError."""
    build = partial(parse, text, old=old)
    printed = unparse(node := build(), old=True)
    if printed == text and name.isidentifier() and (old or "\\" not in text):
        return f"{name} = {text}"
    return _checked_line(name, printed, node, build)


def _checked_line(name: str, text: str, node: Node, build: Callable[[], Node]) -> str:
    try:
        faithful = name.isidentifier() and parse(text, old=True) == node
    except ParseError:
        faithful = False
    return f"{name} = {text}" if faithful else ExactLine(name, text, build)


def _itself(node: Node) -> Node:
    return node


def value_line(name: str, value: Value) -> str:
    if name.isidentifier():
        if text := _sure_text(value):
            return f"{name} = {text}"
        if type(value) is float and isfinite(value):
            return real_line(name, value)
        if isinstance(value, ListValue) and (items := value.node().items):
            texts = [_sure_text(item.value) if type(item) is Literal else "" for item in items]
            if all(texts):
                return f"{name} = {{ {','.join(texts)} }}"
    return make_line(name, literal(value))


def _sure_text(value: Value) -> str:
    """Its text in long form, if that is known to read back as the same value; else empty."""
    if type(value) is str:
        if "\n" in value or ("\\" in value and (value.endswith("\\") or '\\"' in value)):
            return ""
        return '"' + value.replace('"', '\\"') + '"' if '"' in value else f'"{value}"'
    if type(value) is int:
        return str(value)
    return format_value(value) if type(value) in (bool, Special) else ""


def real_line(name: str, number: float) -> str:
    """The line for a finite real and an ordinary name."""
    text = format_real(number, old=True)
    return f"{name} = {text}" if float(text) == number else ExactLine(name, text, partial(Literal, number))


def line_name(line: str) -> str:
    return line.name if type(line) is ExactLine else line[: line.index(" ")]


def line_text(line: str) -> str:
    return line[len(line_name(line)) + 3 :]


def renamed(line: str, name: str) -> str:
    if type(line) is ExactLine:
        return ExactLine(name, line_text(line), line.build)
    return name + line[line.index(" ") :]


def store_line(lines: dict[str, str], key: str, line: str) -> None:
    """An attribute keeps the spelling that it was first given."""
    old = lines.get(key)
    lines[key] = line if old is None or old[: len(key)] == line[: len(key)] else renamed(line, line_name(old))


def count_parts(text: str) -> int:
    """Roughly how many operands an expression has. They, and not its length, decide its size once parsed."""
    return re.subn(r"""\w+|["'({[!~]|[-+] ?(?=[-+])""", "", text)[1]


def _parse_line(line: str) -> Node:
    return line.node if type(line) is ExactLine else parse(line_text(line), old=True)


line_node = Cache(_parse_line, lambda line: len(line) + _TREE_BYTES_PER_PART * count_parts(line)).__getitem__


class Ad:
    """Named expressions. Names ignore case, and an attribute keeps the spelling it was first given.

    `lines` maps each lower-case name to its line `Name = expression`, valid and canonically printed.
    Lines are plain strings so that ads copy, compare, hash and print at the speed of C.
    """

    __slots__ = ("lines",)

    def __init__(self, lines: dict[str, str] | None = None) -> None:
        self.lines = {} if lines is None else lines

    @classmethod
    def of(cls, values: Mapping[str, Value]) -> Ad:
        return cls({name.lower(): value_line(name, value) for name, value in values.items()})

    def __contains__(self, name: str) -> bool:
        return self.lines.get(name.lower()) is not None

    def __iter__(self) -> Iterator[str]:
        return map(line_name, self.lines.values())

    def __len__(self) -> int:
        return len(self.lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ad) and self.lines == other.lines

    def __str__(self) -> str:
        """Long form, in HTCondor's order: capitals first."""
        return "\n".join([*sorted(self.lines.values()), ""])

    def __repr__(self) -> str:
        return f"Ad({self.lines!r})"

    def copy(self) -> Ad:
        return Ad(self.lines.copy())

    def text(self, name: str) -> str | None:
        """The attribute's expression in old syntax."""
        line = self.lines.get(name.lower())
        return None if line is None else line_text(line)

    def node(self, name: str) -> Node | None:
        line = self.lines.get(name.lower())
        return None if line is None else line_node(line)

    def spelling(self, name: str) -> str:
        line = self.lines.get(name.lower())
        return name if line is None else line_name(line)

    def set(self, name: str, value: Value) -> None:
        self.lines[name.lower()] = value_line(self.spelling(name), value)

    def set_node(self, name: str, node: Node) -> None:
        self.lines[name.lower()] = make_line(self.spelling(name), node)

    def delete(self, name: str) -> None:
        self.lines.pop(name.lower(), None)
