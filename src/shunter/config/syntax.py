"""Split text into logical lines and classify them. Configurations, transforms and submit files share this."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, cast

from shunter.classad.strings import C_SPACE
from shunter.config.errors import ConfigError, excerpt
from shunter.config.limits import MAX_LINE_SIZE
from shunter.config.scope import MacroScope
from shunter.config.text import SourceText, physical_lines
from shunter.diagnostics import Edit, Fix, Span
from shunter.release import Change, Release, default_release

LineKind = Literal[
    "assignment", "block", "if", "elif", "else", "endif", "include", "use", "error", "warning", "other"
]
CONDITIONALS = frozenset({"if", "elif", "else", "endif"})
_DIRECTIVES = frozenset({"include", "use", "error", "warning"})

# The first word, any further words, and the operator.
_HEAD = re.compile(r"([^\s=:]*)\s*([^=:@]*)(@=|[=:]|)\s*", re.ASCII)
# The name, and the separator in `+=`, `+,=` or `+&&=`.
_APPEND = re.compile(r"([^\s=:+-][^\s=:]*)\s+\+(([,;|&*])\3?|)=\s*", re.ASCII)
BLOCK_RULE = "block-marker"
BLOCK_OPENER = re.compile(r"([\w.]++)\s++@=\s*+(.*)")
_NAME = re.compile(r"[\w./]+", re.ASCII)
_ITEM = re.compile(r"[^\s,]+", re.ASCII)


class Line:
    """A logical line. `text` is all of it; of a block, the line that opens it, and `last` the closing one.

    | kind                   | name                        | value                     |
    |------------------------|-----------------------------|---------------------------|
    | assignment             | as written, such as `+Attr` | after the operator        |
    | block                  | as written                  | the body                  |
    | if, elif, else, endif  | the keyword                 | after the keyword         |
    | include, use, error... | between keyword and colon   | after the colon           |
    | other                  | the first word              | after it and white space  |

    `separator` is None unless the line appends, as `A += x` does: then it is what joins the two values.
    """

    __slots__ = ("kind", "last", "name", "separator", "text", "value")

    def __init__(self, kind: LineKind, text: SourceText, name: SourceText, value: SourceText) -> None:
        self.kind = kind
        self.text = self.last = text
        self.name = name
        self.value = value
        self.separator: str | None = None

    def assigned(self, name: str, scope: MacroScope) -> SourceText:
        """Return the value that this assignment stores, which for `+=` builds on the earlier one.

        `name` is the line's own name with its macros expanded.
        """
        return self.value if self.separator is None or not scope.is_defined(name) else self.appended(name)

    def appended(self, name: str) -> SourceText:
        """Rewrite an appending assignment: for `A += x`, return the unexpanded text `$(A) x`."""
        operator = self.text.slice(self.name.size, self.text.size - self.value.size).strip()
        return SourceText.join([SourceText.placed(f"$({name}){self.separator}", operator.span()), self.value])


def is_macro_name(name: str) -> bool:
    """Whether a macro may have this name."""
    return _NAME.fullmatch(name) is not None


def list_items(text: str) -> list[str]:
    """The items of a list separated by commas or white space."""
    return _ITEM.findall(text)


def comma_list(text: str) -> list[str]:
    """The items of a list that only commas separate."""
    return [item for part in text.split(",") if (item := part.strip(C_SPACE))]


def logical_lines(source: SourceText) -> Iterator[SourceText]:
    """Trimmed lines with continuations joined, without blank lines and comments."""
    continued: list[SourceText] = []
    offset = 0
    for physical in physical_lines(source.text):
        start = offset
        offset += len(physical) + 1
        text = physical.strip(C_SPACE)
        if not text or text[0] == "#":
            # Within a continued line, a comment that ends in a backslash is passed over.
            if continued and not text.endswith("\\"):
                continued.append(SourceText("", source, start))
                yield from _finish(continued)
            continue
        start += physical.find(text[0])
        if text[-1] == "\\":
            continued.append(SourceText(text[:-1], source, start))
        elif continued or len(text) > MAX_LINE_SIZE:
            continued.append(SourceText(text, source, start))
            yield from _finish(continued)
        else:
            yield SourceText(text, source, start)
    if continued:
        yield from _finish(continued)


def _finish(parts: list[SourceText]) -> Iterator[SourceText]:
    line = SourceText.join(parts)
    parts.clear()
    if line.size > MAX_LINE_SIZE:
        raise ConfigError(
            f"the line is over {MAX_LINE_SIZE:,} characters long", line.span(0, 1), rule="limit"
        )
    if line.size:
        yield line


def scan(
    source: SourceText,
    *,
    statements: bool = False,
    release: Release | None = None,
    active: Callable[[], bool] = lambda: True,
) -> Iterator[Line]:
    """Yield each logical line of `source`, with its kind.

    With `statements`, as in transforms and submit files, `a b = c` and `a : b` are of kind "other"; in a
    configuration file both assign `a`. `active()` says whether the current `if` branch is taken. In one that
    is not, HTCondor does not gather the lines of a multi-line `NAME @=tag` value.
    """
    lines = logical_lines(source)
    depth = 0
    for text in lines:
        if text.text[0] == ":" and (depth or text.text[1:4].rstrip() == "if"):
            # A colon hid conditionals from versions that predate them.
            text = text.slice(1)
        line = ("+" in text.text and _appending(text, release)) or _classify(text, statements)
        if line.kind == "block" and active() and (statements or _may_be_name(line.name.text)):
            line.value, line.last = _block_body(line, lines)
        elif line.kind in CONDITIONALS:
            depth += (line.kind == "if") - (line.kind == "endif")
        yield line


def _may_be_name(text: str) -> bool:
    """If not, the fault to report is the name, not a missing end tag."""
    return "$" in text or is_macro_name(text)


def _appending(text: SourceText, release: Release | None) -> Line | None:
    found = _APPEND.match(text.text)
    if not found or not (release or default_release()).has(Change.APPEND_OPERATORS):
        return None
    if found[1].lower() in (*CONDITIONALS, "queue"):
        return None
    line = Line("assignment", text, text.slice(0, found.end(1)), text.slice(found.end()))
    line.separator = f" {found[2]} " if len(found[2]) == 2 else found[2] or " "
    return line


def _classify(text: SourceText, statements: bool) -> Line:
    head = _HEAD.match(text.text)
    assert head
    first, words, operator = head.groups()
    keyword = first.lower()
    name = SourceText(first, text, 0)
    if keyword in CONDITIONALS and text.text[len(first) : len(first) + 1] in C_SPACE:
        return Line(cast(LineKind, keyword), text, name, text.slice(head.start(2)))
    if operator == ":" and (directive := keyword.removeprefix("@")) in _DIRECTIVES:
        return Line(
            cast(LineKind, directive), text, text.slice(*head.span(2)).strip(), text.slice(head.end())
        )
    if not operator or (statements and (words or operator == ":" or keyword == "queue")):
        return Line("other", text, name, text.slice(head.start(2)))
    value = SourceText(text.text[(start := head.end()) :], text, start)
    return Line("block" if operator == "@=" else "assignment", text, name, value)


def _block_body(opening: Line, lines: Iterator[SourceText]) -> tuple[SourceText, SourceText]:
    closing = "@" + opening.value.text
    body: list[SourceText] = []
    for line in lines:
        if line.text == closing:
            return SourceText.join(body[:-1] or [opening.text.slice(opening.text.size)]), line
        body += line, SourceText("\n", line, line.size)
    raise unclosed_block(opening, body[::2])


def unclosed_block(opening: Line, body: list[SourceText]) -> ConfigError:
    """Return the error for a multi-line `NAME @=tag` value whose closing `@tag` is missing or mistyped.

    `body` is the lines that follow the `opening` one.
    """
    closing = "@" + opening.value.text
    where = opening.text.span()
    problem = f"the block {excerpt(opening.name.text)}, opened on line {where.line},"
    for line in body:
        span = line.span()
        if line.text.startswith("@") or line.text.endswith(" " + closing):
            return ConfigError(
                f"{problem} does not end at {excerpt(line.text)}",
                span,
                f"end it with a line that holds only {excerpt(closing)}",
                rule=BLOCK_RULE,
                related=((where, "the block opens here"),),
                fix=Fix((Edit(span, closing),)) if line.text.startswith("@") else None,
            )
        if BLOCK_OPENER.fullmatch(line.text):
            last = [(each.span(), "the end tag belongs after this") for each in body[: body.index(line)][-1:]]
            return ConfigError(
                f"{problem} has no end tag before the next block",
                where,
                f"add a line {excerpt(closing)} before line {span.line}",
                rule=BLOCK_RULE,
                related=(*last, (span, "this is read as part of it")),
                fix=Fix((Edit(Span(span.file, span.line), closing + "\n"),)),
            )
    return ConfigError(
        f"{problem} has no end tag", where, f"end it with a line {excerpt(closing)}", rule=BLOCK_RULE
    )
