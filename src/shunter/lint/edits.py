"""Make fixes. Each gives None where the text is split over lines or was not typed as it reads."""

from shunter.config.text import SourceText
from shunter.diagnostics import Edit, Fix, Span


def _is_one_piece(source: SourceText) -> bool:
    return source.span().length == source.size


def replaced(source: SourceText, text: str, safe: bool = False) -> Fix | None:
    return Fix((Edit(source.span(), text),), safe) if _is_one_piece(source) else None


def end_of(source: SourceText) -> Span:
    last = source.span(max(source.size - 1, 0))
    return last._replace(column=last.column + last.length, length=0)


def wrapped(source: SourceText, before: str, after: str = "") -> Fix:
    start = source.span()._replace(length=0)
    return Fix(tuple(Edit(at, text) for at, text in ((start, before), (end_of(source), after)) if text))


def quoted(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'


def together(*fixes: Fix | None) -> Fix | None:
    return Fix(tuple(edit for fix in fixes if fix for edit in fix.edits)) if all(fixes) else None


def inserted_above(source: SourceText, *lines: str, safe: bool = False) -> Fix:
    """New lines, indented as the statement `source` is."""
    start = source.span()
    text = "".join(" " * (start.column - 1) + line + "\n" for line in lines)
    return Fix((Edit(Span(start.file, start.line), text),), safe)


def moved_below(source: SourceText, other: SourceText) -> Fix | None:
    start = source.span()
    if not _is_one_piece(source):
        return None
    removal = Edit(Span(start.file, start.line, 1, start.column + source.size), "")
    return Fix((removal, Edit(end_of(other), "\n" + " " * (start.column - 1) + source.text)))
