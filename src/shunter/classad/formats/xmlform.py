"""XML, as `condor_q -xml` prints it.

This is not a general XML reader. HTCondor's output need not be well-formed or even UTF-8, and no entity
that a file declares is ever expanded.
"""

import io
import math
import re
from collections.abc import Iterator
from functools import partial

from shunter.cache import Cache
from shunter.classad.ad import Pair, key_of, line_name, line_node
from shunter.classad.formats.bracketed import (
    ParsedAd,
    Syntax,
    read_bracketed,
    read_parts,
    require_depth,
    starts_next_ad,
    unclosed,
)
from shunter.classad.formats.fast.canonical import (
    DECIMAL,
    OPERATION,
    PLAIN_INTEGER,
    QUOTING_TEXT,
    WORD_OPERATORS,
)
from shunter.classad.formats.fast.columns import QUOTED, ValueKind, escaped
from shunter.classad.formats.fast.conversion import Conversion
from shunter.classad.formats.fast.layouts import Layouts
from shunter.classad.formats.fast.splitter import REACH, Splitter
from shunter.classad.formats.lines import (
    BLANKS,
    REALS,
    expression_pair,
    node_pair,
    require_name,
    require_size,
    require_string,
)
from shunter.classad.formats.stream import MAX_ATTRIBUTES, Entry, Printer, Source
from shunter.classad.syntax.lexer import read_quoted
from shunter.classad.syntax.nodes import ListNode, Literal, Node, Record
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import format_real, format_value, unparse
from shunter.classad.values import ERROR, UNDEFINED, AbsTime, RelTime

_COMMENT = r"<!--(?s:.*?)(?:-->|\Z)"
_SPACE = rf"(?:[\n{BLANKS}]++|{_COMMENT})*+"
_PROLOGUE = rf"{_COMMENT}|<\?[^>]*+>|<!DOCTYPE[^>\[]*+>|<classads\s*/>|<c\s*/>"
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
# Stands for `</a>` inside a nested ad while the outer one is split.
_INNER_CLOSING = "</\0>"
_EMPTY_ELEMENTS = {"true": '<b v="t"/>', "false": '<b v="f"/>', "undefined": "<un/>", "error": "<er/>"}

_OPENING = '<c>\n    <a n="'
_SEPARATOR = '</a>\n    <a n="'

_ESCAPES = (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"))
# The strings are of printable ASCII, but for the characters `"&<>\`.
_PLAIN = [
    ValueKind(PLAIN_INTEGER, wanted=("<i>", "</i>")),
    ValueKind(r"[ !#-%'-;=?-\[\]-~]*+", QUOTED, ("<s>", "</s>")),
]
_ESCAPED = [
    ValueKind(QUOTING_TEXT, QUOTED, ("<s>", "</s>"), (*_ESCAPES, ('\\"', '"'))),
    ValueKind(OPERATION, wanted=("<e>", "</e>"), escapes=(*WORD_OPERATORS, *_ESCAPES)),
]

_search_ad_tag = re.compile(r"<(?:/c>|c>|!--(?s:.*?)(?:-->|\Z))").search
_match_tag = re.compile(rf"""{_SPACE}(<(/?\w+)(?:\s+\w+\s*=\s*(?:"([^"]*)"|'([^']*)'))?\s*(/?)>)?""").match
_match_simple = re.compile(
    r'\s*+<a n="([A-Za-z_][A-Za-z0-9_]*+)">'
    r'(?:<i>(0|-?[1-9][0-9]{0,17}+)</i>|<s>([^<&"\\\n\0]*+)</s>|<e>([^<]*+)</e>|<r>([-+.E0-9]++)</r>)'
).fullmatch


def read(source: Source) -> Iterator[Entry]:
    """Yield an entry, with an ad or an error, for each ad in an XML file."""
    read_ad = partial(_read_ad, Splitter(_LAYOUTS))
    return read_bracketed(source, Syntax(read_ad, "<c>", "<classads>", "</classads>", _PROLOGUE))


def _read_ad(splitter: Splitter, text: str, start: int) -> ParsedAd:
    if text.startswith(("<!DOCTYPE", "<!ENTITY"), start):
        raise ParseError("XML declarations are not read", start, help="remove the `<!DOCTYPE ...>`")
    if not text.startswith("<c>", start):
        raise ParseError("expected `<c>`, the start of an ad", start)
    if text.startswith(_OPENING, start) and (end := text.find("\n</c>", start, start + REACH)) > 0:
        body = text[start + len(_OPENING) : end]
        if body.endswith("</a>") and (lines := splitter.read(body[:-4], _SEPARATOR)):
            return lines, end + len("\n</c>")
    depth, at = 1, start + 3
    content = io.StringIO()
    while depth:
        tag = _search_ad_tag(text, at)
        if not tag or (tag[0] == "<c>" and starts_next_ad(text, tag.start(), start)):
            raise unclosed("</c>", tag.start() if tag else len(text))
        between = text[at : tag.start()]
        content.write(between.replace("</a>", _INNER_CLOSING) if depth > 1 else between)
        depth += (tag[0] == "<c>") - (tag[0] == "</c>")
        if depth:
            content.write(" " * len(tag[0]) if tag[0].startswith("<!--") else tag[0])
        at = tag.end()
        require_depth(depth, tag.start())
    parts = content.getvalue().split("</a>", MAX_ATTRIBUTES + 1)
    rest = parts.pop()
    if len(parts) <= MAX_ATTRIBUTES and rest.strip("\n" + BLANKS):
        return ParseError("expected `</a>`", at - 4, 4), at
    return read_parts(parts, start + 3, 4, _attributes.__getitem__), at


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name in _ENTITIES:
        return _ENTITIES[name]
    if re.fullmatch("#(?:[0-9]{1,7}|x[0-9a-fA-F]{1,6})", name):
        code = int(name[2:], 16) if name[1] == "x" else int(name[1:])
        if code < 0x110000:
            return chr(code)
    raise ParseError(f"`&{name};` is not a character; entities are not expanded")


def _unescaped(text: str) -> str:
    return require_string(re.sub(r"&(#?\w{1,40});", _character, text))


def _string(text: str) -> str:
    """The value of an `<s>` element. It has the escapes of new syntax, but its quotes are bare."""
    return read_quoted('"' + re.sub(r'(\\.)|(["\\])', lambda m: m[1] or "\\" + m[2], text) + '"', old=False)


class _Elements:
    """A parser for the elements of one attribute. `tag` is the next, and `offset` is where it starts."""

    def __init__(self, text: str) -> None:
        self.text, self.end = text, 0
        self.advance()

    def advance(self) -> None:
        found = _match_tag(self.text, self.end)
        assert found
        self.offset, self.end = found.start(1) if found[1] else found.end(), found.end()
        self.tag, self.label, self.empty = found[2], found[3] or found[4] or "", bool(found[5])

    def take(self, tag: str) -> None:
        if self.tag != tag:
            raise ParseError(f"expected `<{tag}>`")
        self.advance()

    def attribute(self, depth: int) -> tuple[str, Node]:
        name = _unescaped(self.label)
        self.take("a")
        node = self.value(depth)
        self.take("/a")
        return name, node

    def value(self, depth: int) -> Node:
        require_depth(depth)
        tag, empty = self.tag, self.empty
        if tag in ("l", "c"):
            self.advance()
            items, attributes = [], []
            while not empty and self.tag != "/" + tag:
                if tag == "l":
                    items.append(self.value(depth + 1))
                else:
                    attributes.append(self.attribute(depth + 1))
            node: Node = ListNode(items) if tag == "l" else Record(attributes)
        else:
            end = self.end if empty else max(self.end, self.text.find("<", self.end))
            node = _scalar(tag, self.label, _unescaped(self.text[self.end : end]))
            self.end = end
            self.advance()
        if not empty:
            self.take(f"/{tag}")
        return node


def _scalar(tag: str | None, label: str, text: str) -> Node:
    match tag:
        case "s":
            return Literal(require_string(_string(text)))
        case "e":
            return parse(text)
        case "i" if re.fullmatch(r"(?a)\s*-?[0-9]{1,19}\s*", text):
            return parse(str(int(text)))
        case "r" if re.fullmatch(
            r"(?ai)\s*[-+]?(?:inf|nan|(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]++)?)\s*", text
        ):
            return Literal(float(text))
        case "b" if label.lower() in ("t", "f"):
            return Literal(label.lower() == "t")
        case "un" | "er":
            return Literal(UNDEFINED if tag == "un" else ERROR)
        case "at" | "rt":
            return parse(f"{'abs' if tag == 'at' else 'rel'}Time({format_value(text)})")
    raise ParseError(
        f"`<{tag}>` does not hold a value of its type" if tag in ("i", "r", "b") else "expected a value"
    )


def _read_attribute(text: str) -> Pair:
    require_size(text)
    simple = _match_simple(text)
    if simple and simple.lastindex in (2, 3):
        name = simple[1]
        return key_of(name), f"{name} = {simple[2]}" if simple[2] else f'{name} = "{simple[3]}"'
    if simple:
        try:
            return expression_pair(simple[1], _unescaped(simple[4] or "") or _real(simple[5]), old=False)
        except ParseError:
            pass
    elements = _Elements(text.replace(_INNER_CLOSING, "</a>") + "</a>")
    try:
        name, node = elements.attribute(0)
        if elements.offset < len(elements.text):
            raise ParseError("expected the end of the attribute")
        return node_pair(require_name(name), node)
    except ParseError as error:
        error.offset, error.length = min(elements.offset, len(text)), 1
        raise


def _real(text: str | None) -> str:
    """The text if it reads as a real, and otherwise nothing."""
    return text if text and re.fullmatch(r"-?[0-9]\.[0-9]+E[-+][0-9]+", text) else ""


_attributes = Cache(_read_attribute, len)
READING = Conversion(
    lambda piece: _read_attribute('<a n="' + piece),
    [kind.inverse() for kind in _PLAIN],
    [*(kind.inverse() for kind in _ESCAPED), REALS._replace(given=("<r>", "</r>"))],
    separator='">',
)
_LAYOUTS = Layouts(READING)


def _escaped(text: str) -> str:
    return escaped(text, _ESCAPES)


def _format_string(text: str) -> str:
    return _escaped(format_value(text)[1:-1].replace('\\"', '"'))


def _format_number(number: float) -> str:
    text = format_real(number or 0.0)
    return f"<r>{text if math.isfinite(number) else text[6:-2]}</r>"


def _format_node(node: Node, margin: str) -> str:
    match node:
        case ListNode(items):
            return f"<l>{''.join([_format_node(item, margin) for item in items])}</l>"
        case Record(attributes):
            inner = margin + "    "
            members = [
                f'{inner}<a n="{_escaped(format_value(name)[1:-1])}">{_format_node(value, inner)}</a>\n'
                for name, value in attributes
            ]
            return f"<c>\n{''.join(members)}{margin}</c>"
        case Literal(str(text)):
            return f"<s>{_format_string(text)}</s>"
        case Literal(float(number)) | Literal(RelTime(seconds=number)):
            return _format_number(number)
        case Literal(AbsTime()):
            return f"<at>{unparse(node)[9:-2]}</at>"
        case Literal():
            return _EMPTY_ELEMENTS.get(text := unparse(node)) or f"<i>{text}</i>"
    return f"<e>{_escaped(unparse(node))}</e>"


def _format_attribute(line: str) -> Pair:
    """An attribute's element, from its name to the end of its value."""
    name = line_name(line)
    return key_of(name), f'{_escaped(name)}">' + _format_node(line_node(line), "    ")


_REALS = ValueKind(DECIMAL, build=lambda head, text: head + _format_number(float(text)))
WRITING = Conversion(_format_attribute, _PLAIN, [*_ESCAPED, _REALS], new_separator='">')


def printer() -> Printer:
    """A function that prints an ad as an XML element."""
    convert = Layouts(WRITING).converter()
    return lambda lines: f"{_OPENING}{_SEPARATOR.join(convert(lines).values())}</a>\n</c>\n"
