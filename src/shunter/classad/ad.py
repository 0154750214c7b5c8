"""ClassAds: `Ad`, and `AdView` for code that only reads one.

An ad holds each attribute as a *line*, `Name = expression` as HTCondor prints it in long form, under its
*key*, the name in lower case. A line is parsed only when something needs its value. Most attributes of most
jobs are only copied, compared and printed, which Python does quickly with strings.

Other packages may store, compare and hash lines. To make one or take one apart they use the functions here,
because a line that long form cannot spell exactly (`ExactLine`) holds more than its text.
"""

from __future__ import annotations

import re
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, MutableMapping
from functools import cached_property, partial
from math import isfinite

from shunter.cache import Cache
from shunter.classad.syntax.nodes import Literal, Node
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.plain import old_string
from shunter.classad.syntax.printer import format_real, format_value, literal, unparse
from shunter.classad.values import ListValue, Special, Value

# An attribute's key and its line.
Pair = tuple[str, str]
# Changes to an ad: for each key, its new line, or None to delete the attribute.
Edits = dict[str, str | None]
# The lines that an ad has for some keys, with None for those it lacks. It serves as a cache key.
Signature = tuple[str | None, ...]

_TREE_BYTES_PER_PART = 250

# Gives a name's key. Keys are interned, so that ads hash and compare them by identity.
key_of = Cache[str, str](str.lower, len, budget=1 << 20).__getitem__


class ExactLine(str):
    """An attribute's line that also carries its exact syntax tree, because printing lost some of it.

    Long form prints only 16 digits of a real, and cannot spell every string. The line keeps `build`, a
    function that makes the tree, since the tree is far larger and caches weigh a line by its length. Two such
    lines are equal if their trees are.
    """

    name: str
    build: Callable[[], Node]

    def __new__(cls, name: str, text: str, build: Callable[[], Node]) -> ExactLine:
        line = super().__new__(cls, f"{name} = {text}")
        line.name, line.build = name, build
        return line

    @property
    def node(self) -> Node:
        """The exact syntax tree, which parsing the line's text would not give."""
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
    """Return the line `name = expression` for a syntax tree.

    If printing loses part of the tree, the line is an `ExactLine`, which keeps the tree or, to save memory,
    the function `build` that recreates it.
    """
    return _checked_line(name, unparse(node, old=True), node, build or partial(_itself, node))


def parsed_line(name: str, text: str, *, old: bool) -> str:
    """Parse an expression's text and return the line `name = expression`. Raises ParseError."""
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
    """Return the ad line `name = value`, with the value printed as an expression."""
    if name.isidentifier():
        if text := _round_trip_text(value):
            return f"{name} = {text}"
        if type(value) is float and isfinite(value):
            return real_line(name, value)
        if isinstance(value, ListValue) and (items := value.node().items):
            texts = [_round_trip_text(item.value) if type(item) is Literal else "" for item in items]
            if all(texts):
                return f"{name} = {{ {','.join(texts)} }}"
    return make_line(name, literal(value))


def _round_trip_text(value: Value) -> str:
    """The value's text in long form if that is known to parse back to it, and otherwise empty."""
    if type(value) is str:
        if "\n" in value or ("\\" in value and (value.endswith("\\") or '\\"' in value)):
            return ""
        return '"' + value.replace('"', '\\"') + '"' if '"' in value else f'"{value}"'
    if type(value) is int:
        return str(value)
    return format_value(value) if type(value) in (bool, Special) else ""


def real_line(name: str, number: float) -> str:
    """Return the line `name = number`. The number must be finite, and the name must need no quotes."""
    text = format_real(number, old=True)
    return f"{name} = {text}" if float(text) == number else ExactLine(name, text, partial(Literal, number))


def line_name(line: str) -> str:
    """The attribute's name, as the line spells it."""
    return line.name if type(line) is ExactLine else line.partition(" ")[0]


def line_text(line: str) -> str:
    """Return the expression of a `Name = expression` line, as text in old syntax."""
    return line[len(line.name) + 3 :] if type(line) is ExactLine else line.partition(" = ")[2]


def renamed(line: str, name: str) -> str:
    """Return a `Name = expression` line with `name` in place of its own."""
    if type(line) is ExactLine:
        return ExactLine(name, line_text(line), line.build)
    return f"{name} {line.partition(' ')[2]}"


def count_parts(text: str) -> int:
    """Estimate how many operands an expression has. They decide its size in memory once it is parsed."""
    return re.subn(r"""\w+|["'({[!~]|[-+] ?(?=[-+])""", "", text)[1]


def _parse_line(line: str) -> Node:
    return line.node if type(line) is ExactLine else parse(line_text(line), old=True)


# Gives the syntax tree of a line's expression.
line_node = Cache(_parse_line, lambda line: len(line) + _TREE_BYTES_PER_PART * count_parts(line)).__getitem__


def line_literal(line: str) -> Value | None:
    """Return the value in a `Name = expression` line if the expression is a literal, or else None."""
    if (value := plain_value(line)) is not None:
        return value
    return node.value if type(node := line_node(line)) is Literal else None


def plain_value(line: str) -> str | int | float | None:
    """Read a line's value without the parser. Returns None unless it is a string or an unsigned number."""
    if type(line) is ExactLine:
        return None
    text = line.partition(" = ")[2]
    if text[0] == '"':
        return old_string(text)
    if text.isdigit():
        return int(text)
    return float(text) if text.replace(".", "", 1).isdigit() else None


def assignments(values: Mapping[str, Value]) -> Edits:
    """Convert attribute names and values to edits for `Ad.apply`: a dict from each key to its new line."""
    return {name.lower(): value_line(name, value) for name, value in values.items()}


class AdView:
    """The read-only interface of an ad. `Ad` implements it, and so do the views in `classad.views`.

    A `name` may be in any case; a `key` must be in lower case. Only `ad[name]` and `get` evaluate. The
    typed getters give None unless the attribute is a literal of their type.
    """

    __slots__ = ("_lines",)

    def __init__(self, lines: Mapping[str, str]) -> None:
        self._lines = lines

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._lines

    def __iter__(self) -> Iterator[str]:
        """The attributes' names, as they are spelt."""
        return map(line_name, self._lines.values())

    def __len__(self) -> int:
        return len(self._lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AdView) and self._lines == other._lines

    def __str__(self) -> str:
        """Long form, in HTCondor's order: capitals first."""
        return "\n".join([*sorted(self._lines.values()), ""])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({dict(self._lines)!r})"

    def __getitem__(self, name: str) -> Value:
        """Evaluate the attribute. Raises KeyError if it is absent, and ShunterError if it is circular."""
        if (value := self.get(name)) is None:
            raise KeyError(name)
        return value

    def get(self, name: str, default: Value | None = None) -> Value | None:
        """The attribute's value, or `default` if it is absent. Raises ShunterError if it is circular."""
        # For users of the library. The evaluator is built on ads, so it cannot be imported sooner.
        from shunter.classad.eval.evaluation import evaluate_attribute

        return evaluate_attribute(self, name) if name in self else default

    def keys(self) -> KeysView[str]:
        """The attributes' names in lower case. Iterating over the ad gives them as they are spelt."""
        return self._lines.keys()

    def pairs(self) -> ItemsView[str, str]:
        """Each attribute's key and line."""
        return self._lines.items()

    def all_lines(self) -> Iterable[str]:
        """Each attribute's line."""
        return self._lines.values()

    def line(self, name: str) -> str | None:
        """Return the attribute's line, `Name = expression`, or None if it is absent."""
        return self._lines.get(name.lower())

    def signature(self, keys: Iterable[str]) -> Signature:
        """Return the line for each key, or None where the ad lacks it, as a tuple that can key a cache.

        Ads with equal signatures agree on those attributes.
        """
        return (*map(self._lines.get, keys),)

    def spelling(self, name: str) -> str:
        """The name as this ad spells it, or as given if the ad lacks the attribute."""
        line = self._lines.get(name.lower())
        return name if line is None else line_name(line)

    def spellings(self, keys: Iterable[str]) -> Iterator[str]:
        """Yield the name for each key as this ad spells it. The ad must have all of them."""
        return map(line_name, map(self._lines.__getitem__, keys))

    def text(self, name: str) -> str | None:
        """Return the attribute's expression as text in old ClassAd syntax, or None if it is absent."""
        line = self._lines.get(name.lower())
        return None if line is None else line_text(line)

    def node(self, name: str) -> Node | None:
        """Return the attribute's expression as a syntax tree, or None if it is absent."""
        line = self._lines.get(name.lower())
        return None if line is None else line_node(line)

    def literal(self, name: str) -> Value | None:
        """The attribute's value if it is a literal, and None if it is absent or any other expression."""
        line = self._lines.get(name.lower())
        return None if line is None else line_literal(line)

    def string(self, name: str) -> str | None:
        """Return the attribute's value if it is a string literal, or else None. Nothing is evaluated."""
        return value if type(value := self.literal(name)) is str else None

    def integer(self, name: str) -> int | None:
        """Return the attribute's value if it is an integer literal, or else None. Nothing is evaluated."""
        return value if type(value := self.literal(name)) is int else None

    def boolean(self, name: str) -> bool | None:
        """Return the attribute's value if it is the literal `true` or `false`, or else None."""
        return value if type(value := self.literal(name)) is bool else None

    def copy(self) -> Ad:
        """An independent ad with the same attributes."""
        lines = self._lines
        # `dict.copy` stays quick after deletions, where `dict()` inserts item by item.
        return Ad(lines.copy() if type(lines) is dict else dict(lines))

    def edited(self, edits: Mapping[str, str | None]) -> Ad:
        """Return a copy with `edits` applied: a new line for each key, or None to delete it."""
        ad = self.copy()
        ad.apply(edits)
        return ad

    def __or__(self, other: AdView) -> Ad:
        """A copy with the other ad's attributes added, in place of any of the same name."""
        ad = self.copy()
        ad._lines.update(other._lines)
        return ad

    def only(self, keys: Iterable[str]) -> Ad:
        """Return a copy with only the attributes named by `keys`. A key that the ad lacks is ignored."""
        return Ad({key: line for key in keys if (line := self._lines.get(key))})

    def without(self, keys: Iterable[str]) -> Ad:
        """A copy that lacks these attributes."""
        ad = self.copy()
        ad.discard(keys)
        return ad

    def edits_to(self, new: AdView) -> Edits:
        """Return the edits that turn this ad into `new`: each changed key's line, or None if deleted."""
        old_line = self._lines.get
        edits: Edits = {key: line for key, line in new._lines.items() if line != old_line(key)}
        if not self._lines.keys() <= new._lines.keys():
            edits |= {key: None for key in self._lines if key not in new._lines}
        return edits


class Ad(AdView):
    """A ClassAd: named expressions. Names ignore case, and an attribute keeps its first spelling."""

    __slots__ = ()

    _lines: MutableMapping[str, str]

    def __init__(self, lines: MutableMapping[str, str] | None = None) -> None:
        """`lines` maps keys to lines, and is not copied. To start from values, use `Ad.of`."""
        self._lines = {} if lines is None else lines

    @classmethod
    def of(cls, values: Mapping[str, Value]) -> Ad:
        """An ad whose attributes are these values."""
        return cls({name.lower(): value_line(name, value) for name, value in values.items()})

    def set(self, name: str, value: Value) -> None:
        """Give the attribute a value."""
        self._lines[name.lower()] = value_line(self.spelling(name), value)

    __setitem__ = set

    def set_node(self, name: str, node: Node) -> None:
        """Give the attribute an expression."""
        self._lines[name.lower()] = make_line(self.spelling(name), node)

    def set_line(self, key: str, line: str) -> None:
        """Store a `Name = expression` line under `key`. An existing name keeps its capitalization."""
        old, size = self._lines.get(key), len(key)
        self._lines[key] = line if old is None or old[:size] == line[:size] else renamed(line, line_name(old))

    def move(self, key: str, new_key: str, new_name: str, keeps_source: bool) -> int:
        """Rename or copy an attribute. Returns the new line's length, or 0 if there is no such attribute."""
        lines = self._lines
        if (line := lines.get(key)) is None:
            return 0
        if not keeps_source:
            del lines[key]
        old = lines.get(new_key)
        line = lines[new_key] = renamed(line, new_name if old is None else line_name(old))
        return len(line)

    def delete(self, name: str) -> None:
        """Remove the attribute, if the ad has it."""
        self.discard([name.lower()])

    __delitem__ = delete

    def discard(self, keys: Iterable[str]) -> None:
        """Remove those of these attributes that the ad has."""
        lines = self._lines
        for key in keys:
            if key in lines:
                del lines[key]

    def apply(self, edits: Mapping[str, str | None]) -> None:
        """Apply `edits`, which maps each key to its new line, or to None to delete the attribute.

        Unlike `set_line`, this also replaces the capitalization of an existing name.
        """
        for key, line in edits.items():
            if line is None:
                self.discard([key])
            else:
                self._lines[key] = line
