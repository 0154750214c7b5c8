"""Recognise lines that a mail program or an editor has wrapped, and read past them.

A wrapped line makes HTCondor drop a route or refuse the file, and hides whatever else is wrong there. So
`check` reports it, joins the lines in a draft, and checks the draft. The draft has the file's line numbers.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from shunter.config.text import SourceText
from shunter.diagnostics import Code, Edit, Finding, Fix, Span
from shunter.lint.edits import lines_of
from shunter.lint.value_hints import unclosed
from shunter.text import BOM, MAIL_DEBRIS, ODD_SPACES
from shunter.transform.parser import KEYWORDS

_SPACES = " \t\r\n" + ODD_SPACES + MAIL_DEBRIS
_STARTS_A_STATEMENT = re.compile(
    rf"(?i)(?:{'|'.join(KEYWORDS)}|if|elif|else|endif|include|use)(?:\s|$)|[+\w.]+\s*(?:@=|=(?![=?!]))|@"
)
_PROSE = re.compile(r"[a-z(\"'][^=]*")
_LONGEST_STATEMENT = 50


def as_wrapped_line(finding: Finding, text: str) -> Finding | None:
    """Restate a finding as a line that mail or an editor has wrapped, with a fix that joins it.

    Returns None if the line does not look wrapped. `text` is the whole of the finding's file.
    """
    physical = [line.rstrip("\r\n") for line in lines_of(text.removeprefix(BOM))]
    lines = [line.strip(_SPACES) for line in physical]
    if finding.span is None or not 0 < finding.span.line <= len(lines):
        return None
    file, at = finding.span.file, finding.span.line - 1
    finding = finding._replace(code=Code.WRAPPED_LINE, label="", related=())
    run = _run_around(lines, at)
    breaks = [(one, other) for one, other in pairwise(run) if _is_broken(lines, one, other)]
    if not breaks:
        is_prose = _PROSE.fullmatch(lines[at]) and not _STARTS_A_STATEMENT.match(lines[at])
        if at and len(lines[at - 1]) > 50 and lines[at - 1].startswith("#") and is_prose:
            fix = Fix((Edit(Span(file, at + 1), "# "),))
            message = "this seems to be the rest of the comment above, and is read as a statement"
            return finding._replace(message=message, help="start the line with `#`", fix=fix)
        return None
    edits: list[Edit] = []
    for one, other in breaks:
        edits += [Edit(Span(file, one + 1, len(physical[one].rstrip()) + 1), " \\")] * (
            lines[one][-1] != "\\"
        )
        edits += [Edit(Span(file, gap + 1, 1, len(physical[gap]) + 1), "") for gap in range(one + 1, other)]
    first = breaks[0][0]
    has_backslash = lines[first].endswith("\\")
    return finding._replace(
        message="a blank line ends this statement, in spite of the backslash"
        if has_backslash
        else "this statement goes on in the next line, but does not end in a backslash",
        span=Span(file, first + 1, len(physical[first].rstrip()), 1),
        label="the statement ends here",
        help="remove the blank line" if has_backslash else "end the line with `\\`",
        related=tuple(
            (Span(file, other + 1), "this is read as a statement of its own") for _, other in breaks
        ),
        fix=Fix(tuple(edits)),
    )


def _is_broken(lines: Sequence[str], one: int, other: int) -> bool:
    return other > one + 1 or not lines[one].endswith("\\")


def _run_around(lines: Sequence[str], at: int) -> list[int]:
    """The numbers, from 0, of the lines that seem to make one statement with the line `at`."""
    starts = range(at, max(at - _LONGEST_STATEMENT, -1), -1)
    start = next((each for each in starts if _STARTS_A_STATEMENT.match(lines[each])), at)
    run = list(_run_from(lines, start))
    return run if at in run else [at]


def _run_from(lines: Sequence[str], start: int) -> Iterator[int]:
    yield start
    text = lines[start]
    for number in range(start + 1, min(start + _LONGEST_STATEMENT, len(lines))):
        if line := lines[number]:
            is_open = text.endswith(tuple("&|,?:+-*/(<>=\\")) or bool(unclosed(SourceText.of(text, "")))
            is_open = bool(is_open or len(re.findall(r'(?<!\\)"', text)) % 2)
            is_rest = line.startswith(
                ("&&", "||", "?", ":", ",", ")", "+ ", "* ", "=", "!=", "> ", "< ", ">=", "<=")
            )
            is_continued = text.endswith("\\") and lines[number - 1]
            if line[0] == "#" or not (
                is_continued or ((is_open or is_rest) and not _STARTS_A_STATEMENT.match(line))
            ):
                return
            yield number
            text = text.removesuffix("\\") + " " + line


def line_preserving(edit: Edit) -> Edit:
    """Turn an `Edit` that deletes a blank line into one that leaves a lone backslash on that line.

    The backslash continues the statement, so wrapped lines are still joined and later lines keep their
    numbers. An edit that has replacement text is returned unchanged.
    """
    return edit if edit.text else Edit(edit.span._replace(length=edit.span.length - 1), "\\")
