"""What the reports of `explain`, `diff` and `test` share: columns and JSON."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from shunter.cli.terminal import Paint, printable
from shunter.diagnostics import Finding, Span
from shunter.review.excerpts import contrast

# A text and its style.
Cell = tuple[str, str]

PLACE = "cyan"
ABSENT = "(unset)"
GAP: Cell = ("", "")
LINE_WIDTH = 100
_HANGING = "      "


def columns(rows: Iterable[Sequence[Cell]], paint: Paint, indent: str = "  ") -> Iterator[str]:
    """Aligned lines. A row's last cell may be as long as it likes without widening its column."""
    table = [[(printable(text), style) for text, style in row] for row in rows]
    widths: dict[int, int] = {}
    for row in table:
        while len(row) > 1 and not row[-1][0]:
            row.pop()
        for at, (text, _) in enumerate(row[:-1]):
            widths[at] = max(widths.get(at, 0), len(text))
    for row in table:
        cells = [
            (paint(text, style) if style and text else text) + " " * (widths.get(at, 0) - len(text))
            for at, (text, style) in enumerate(row)
            if widths.get(at) or at == len(row) - 1
        ]
        yield (indent + "  ".join(cells)).rstrip()


def annotated(entries: Iterable[tuple[list[Cell], list[Cell]]]) -> Iterator[list[Cell]]:
    """Rows for `columns`: each head, with its remarks beside it or, if they don't fit there, below it."""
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
    return " -> ".join(ABSENT if value is None else value for value in contrast(old, new, width))


def plain(value: object) -> object:
    """Named tuples as dicts, ready for `json.dumps`."""
    if isinstance(value, Span):
        return {"file": value.file, "line": value.line, "column": value.column}
    if isinstance(value, Finding):
        value = {field: getattr(value, field) for field in ("rule", "message", "span", "label", "help")}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
