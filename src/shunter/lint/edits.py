"""Build the text edits of a `Fix`.

A function that replaces or moves text returns None if that text spans lines or came from a macro.
"""

import re
from functools import lru_cache
from itertools import takewhile

from shunter.config.text import SourceText
from shunter.diagnostics import Edit, Fix, Span


@lru_cache(maxsize=1)
def lines_of(text: str) -> tuple[str, ...]:
    """A file's lines as the loader counts them, each with its line end."""
    return tuple(re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text))


def _is_one_piece(source: SourceText) -> bool:
    return source.span().length == source.size


def replaced(source: SourceText, text: str, safe: bool = False) -> Fix | None:
    """Return a fix that replaces `source` with `text`, or None if it spans lines or came from a macro."""
    return Fix((Edit(source.span(), text),), safe) if _is_one_piece(source) else None


def end_of(source: SourceText) -> Span:
    """The empty span just after the last character of `source`."""
    last = source.span(max(source.size - 1, 0))
    return last._replace(column=last.column + last.length, length=0)


def wrapped(source: SourceText, before: str, after: str = "") -> Fix:
    """A fix that inserts text before and after `source`."""
    start = source.span()._replace(length=0)
    return Fix(tuple(Edit(at, text) for at, text in ((start, before), (end_of(source), after)) if text))


def quoted(text: str) -> str:
    """The text as a ClassAd string literal."""
    return '"' + text.replace('"', '\\"') + '"'


def together(*fixes: Fix | None) -> Fix | None:
    """One fix with the edits of all of these, or None if any is None."""
    return Fix(tuple(edit for fix in fixes if fix for edit in fix.edits)) if all(fixes) else None


def inserted_above(source: SourceText, *lines: str, safe: bool = False) -> Fix:
    """Return a fix that inserts `lines` above the statement `source`, indented like it.

    They go above any comments directly before the statement, so that a `# shunter: ignore` still applies to
    it. If the first new line is itself a comment, they go directly above the statement.
    """
    start = source.span()
    above, indent = _surroundings(source)
    comments = sum(1 for _ in takewhile(lambda line: line.lstrip().startswith("#"), reversed(above)))
    number = start.line if lines[0].startswith("#") else start.line - comments
    return Fix((Edit(Span(start.file, number), "".join(f"{indent}{line}\n" for line in lines)),), safe)


def _surroundings(source: SourceText) -> tuple[tuple[str, ...], str]:
    """The lines above that of `source`, and its indent."""
    start, lines = source.span(), lines_of(source.file_text())
    own = "".join(lines[start.line - 1 : start.line])
    return lines[: start.line - 1], own[: len(own) - len(own.lstrip(" \t"))]


def moved_below(source: SourceText, other: SourceText) -> Fix | None:
    """Return a fix that moves the statement `source` to just below `other`.

    Returns None if the statement spans lines or came from a macro.
    """
    start = source.span()
    if not _is_one_piece(source):
        return None
    removal = Edit(Span(start.file, start.line, 1, start.column + source.size), "")
    return Fix((removal, Edit(end_of(other), "\n" + _surroundings(source)[1] + source.text)))
