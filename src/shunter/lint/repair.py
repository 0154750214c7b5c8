"""Apply fixes: first to drafts in memory, until no more apply, and then to the files."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from shunter.diagnostics import Edit, Finding, Fix
from shunter.lint.edits import lines_of
from shunter.routing.stock import is_stock
from shunter.sources import Sources
from shunter.text import BOM

# One repair can uncover the next mistake, and a file with a malformed block shows one at a time.
_MOST_ROUNDS = 100


class Change(NamedTuple):
    """A file's text before and after its repairs."""

    file: str
    before: str
    after: str


class Repair(NamedTuple):
    """The result of planning fixes: the file `changes`, the findings fixed and those `remaining`."""

    changes: list[Change]
    fixed: list[Finding]
    remaining: list[Finding]


def is_applicable(fix: Fix | None, unsafe: bool) -> bool:
    """Whether `fix` exists and may be applied automatically.

    It must be marked safe, unless `unsafe` is true, and edit only real files, not the built-in defaults.
    """
    if fix is None or not (fix.safe or unsafe):
        return False
    return all(os.path.isfile(edit.span.file) and not is_stock(edit.span) for edit in fix.edits)


def plan_repair(check: Callable[[], list[Finding]], sources: Sources, unsafe: bool) -> Repair:
    """Apply the findings' fixes in memory and run `check` again, until nothing more changes.

    No file is written: the new texts are kept in `sources.drafts`. `unsafe` also allows fixes not marked
    safe.
    """
    originals: dict[str, tuple[str, str]] = {}
    fixed: list[Finding] = []
    findings = check()
    for _ in range(_MOST_ROUNDS):
        chosen = _compatible(each for each in findings if is_applicable(each.fix, unsafe))
        edits: dict[str, list[Edit]] = {}
        for edit in (edit for each in chosen if each.fix for edit in each.fix.edits):
            if (path := os.path.realpath(edit.span.file)) not in originals:
                originals[path] = edit.span.file, sources.reread(path)
            edits.setdefault(path, []).append(edit)
        edited = {path: edited_text(sources.reread(path), each) for path, each in edits.items()}
        if all(text == sources.reread(path) for path, text in edited.items()):
            break
        sources.drafts.update(edited)
        fixed += chosen
        findings = check()
    return Repair([Change(*originals[path], text) for path, text in sources.drafts.items()], fixed, findings)


def _compatible(findings: Iterable[Finding]) -> list[Finding]:
    """The findings whose fixes touch different lines. The others are found again in the next round."""
    chosen = []
    taken: set[tuple[str, int]] = set()
    for finding in findings:
        assert finding.fix
        lines = {(os.path.realpath(edit.span.file), edit.span.line) for edit in finding.fix.edits}
        if taken.isdisjoint(lines):
            taken |= lines
            chosen.append(finding)
    return chosen


def edited_text(text: str, edits: list[Edit]) -> str:
    """A file's text with the edits made. Its line ends and byte order mark are kept."""
    mark = BOM if text.startswith(BOM) else ""
    lines = [*lines_of(text[len(mark) :]), ""]
    starts = list(accumulate(map(len, lines), initial=0))
    usual_end = "".join(re.findall(r"\r\n|\r|\n", lines[0])) or "\n"
    text = "".join(lines)
    pieces: list[str] = []
    position = 0
    for span, new in sorted(edits, key=lambda edit: edit.span[1:]):
        if span[1:] == (1, 1, 0) and not new:
            # The mark has no column; this empty edit stands for its removal.
            mark = ""
        line = lines[span.line - 1]
        content = line.rstrip("\r\n")
        start = starts[span.line - 1] + span.column - 1
        takes_line_end = span.column - 1 + span.length > len(content)
        pieces += text[position:start], new.replace("\n", line[len(content) :] or usual_end)
        position = starts[span.line] if takes_line_end else start + span.length
    return mark + "".join(pieces) + text[position:]


def write(change: Change) -> None:
    """Atomically replace a file's text with `change.after`.

    The file keeps its mode and, where permitted, its owner. For a symbolic link, the target is replaced.
    """
    path = os.path.realpath(change.file)
    # A leading dot keeps a router that reloads meanwhile from reading the draft.
    handle, draft = tempfile.mkstemp(prefix=".shunter-", dir=os.path.dirname(path))
    try:
        with open(handle, "w", encoding="utf-8", errors="surrogateescape", newline="") as stream:
            status = os.stat(path)
            with suppress(PermissionError):
                os.fchown(handle, status.st_uid, status.st_gid)
            shutil.copystat(path, draft)
            stream.write(change.after)
            stream.flush()
            os.fsync(handle)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
