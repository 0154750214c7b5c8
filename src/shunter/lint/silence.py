"""`# shunter: ignore[rule, ...]` on the line above a statement silences those rules there."""

import re
from collections.abc import Iterable, Iterator

from shunter.diagnostics import Finding
from shunter.lint.edits import lines_of
from shunter.sources import Sources
from shunter.text import BOM

_COMMENT = re.compile(r"#\s*shunter:\s*ignore\b[\s\[]*([a-z-]+(?:\s*,\s*[a-z-]+)*)", re.IGNORECASE)


def unsilenced(findings: Iterable[Finding], sources: Sources) -> Iterator[Finding]:
    """Yield the findings whose rule is not named in a `# shunter: ignore[rule]` comment above their line."""
    files: dict[str, dict[int, set[str]]] = {}
    for finding in findings:
        span = finding.span
        if span and span.file not in files:
            files[span.file] = _silenced(sources.reread(span.file))
        if span is None or finding.rule not in files[span.file].get(span.line, ()):
            yield finding


def _silenced(text: str) -> dict[int, set[str]]:
    """The rules silenced on each line.

    A comment reaches past other comments, to all of the next statement.
    """
    silenced: dict[int, set[str]] = {}
    rules: set[str] = set()
    lines = lines_of(text.removeprefix(BOM)) if _COMMENT.search(text) else ()
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := _COMMENT.match(line):
            rules = rules | {name.strip() for name in found[1].lower().split(",")}
        elif rules and not line.startswith("#"):
            silenced[number] = rules
            rules = rules if line.endswith("\\") else set()
    return silenced
