"""Layout that the reports share: aligned columns, and JSON."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from shunter.cli.render.terminal import Paint, printable
from shunter.diagnostics import Finding, Span
from shunter.excerpts import contrast

# A text and its style.
Cell = tuple[str, str]

PLACE = "cyan"
ABSENT = "(unset)"
GAP: Cell = ("", "")
LINE_WIDTH = 100
_SCALARS = frozenset((str, int, bool, type(None)))
_HANGING = "      "


def columns(rows: Iterable[Sequence[Cell]], paint: Paint, indent: str = "  ") -> Iterator[str]:
    """Align rows of cells in columns. A row's last cell can be of any length without widening its column."""
    table = []
    for row in rows:
        texts = [text for text, _ in row]
        while len(texts) > 1 and not texts[-1]:
            texts.pop()
        if not "".join(texts).isprintable():
            texts = [*map(printable, texts)]
        table.append((row, texts))

    inner = zip_longest(*(texts[:-1] for _, texts in table), fillvalue="")
    widths = [max(map(len, column)) for column in inner]
    for row, texts in table:
        line = indent
        for at, text in enumerate(texts):
            line += paint(text, style) if text and (style := row[at][1]) else text
            if at < len(widths) and widths[at]:
                line += " " * (widths[at] - len(text) + 2)
        yield line.rstrip()


def annotated(entries: Iterable[tuple[list[Cell], list[Cell]]]) -> Iterator[list[Cell]]:
    """Lay out table rows with their remarks, for `columns`.

    Each entry is a row's cells and its remarks. The remarks go beside the row if they fit, and else below it.
    """
    entries = list(entries)
    heads = zip_longest(*(head for head, remarks in entries if remarks), fillvalue=GAP)
    room = LINE_WIDTH - sum(2 + max(len(text) for text, _ in column) for column in heads) - 2
    for head, remarks in entries:
        if remarks and all(len(text) <= room for text, _ in remarks):
            yield [*head, remarks[0]]
            yield from ([*[GAP] * len(head), remark] for remark in remarks[1:])
        else:
            yield head
            yield from ([(_HANGING + text, style)] for text, style in remarks)


def arrow(old: str | None, new: str | None, width: int | None) -> str:
    """Format a change as `old -> new`, with "(unset)" for None.

    Values longer than `width` are cut to the part where they differ. With None for `width`, none is cut.
    """
    return " -> ".join(ABSENT if value is None else value for value in contrast(old, new, width))


def print_json(document: object) -> None:
    """Print a report as indented JSON."""
    import json

    print(json.dumps(plain(document), indent=2))


def print_json_list(members: Iterable[object]) -> None:
    """Print a JSON list as its members are produced, one to a line. The `]` is printed even on an error."""
    import json

    sys.stdout.write("[")
    try:
        for count, member in enumerate(members):
            sys.stdout.write(f"{',' * bool(count)}\n{json.dumps(plain(member))}")
    finally:
        sys.stdout.write("\n]\n")


def plain(value: object) -> object:
    """Return a value with its named tuples converted to dicts, at any depth, for `json.dumps`."""
    if isinstance(value, Span):
        return {"file": value.file, "line": value.line, "column": value.column}
    if isinstance(value, Finding):
        return plain({field: getattr(value, field) for field in ("rule", "message", "span", "label", "help")})
    if isinstance(value, dict):
        return dict(zip(value, _plain_items(value.values()), strict=True))
    if not isinstance(value, list | tuple):
        return value
    fields, items = getattr(value, "_fields", None), _plain_items(value)
    return dict(zip(fields, items, strict=True)) if fields else items


def _plain_items(items: Iterable[object]) -> list[object]:
    return [item if type(item) in _SCALARS else plain(item) for item in items]
