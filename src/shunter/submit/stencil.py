"""Write the lines of several steps at once, by filling in what they wrote for marked text."""

import re
from collections.abc import Set

from shunter.classad.formats.fast.templates import format_string
from shunter.diagnostics import ShunterError
from shunter.submit.draft import Draft, Step
from shunter.submit.marks import MARK, Marks, UnmarkableError
from shunter.submit.variables import VARIABLE_NAMES


class Stencil:
    """Stands in for the steps at `positions`, while the `fixed` variables and the lines they read hold."""

    def __init__(self, draft: Draft, steps: dict[int, Step], varying: Set[str], changed: Set[str]) -> None:
        """Of `steps`, which have just run because of the `changed` variables, take those that suit."""
        self.positions: set[int] = set()
        self.fixed = {VARIABLE_NAMES}
        self._lines = lines = draft.lines
        marks = Marks(draft.variables, varying, changed)
        # By position and key, the lines to fill.
        self.patterns: dict[tuple[int, str], str] = {}
        for position, step in steps.items():
            if _carries(draft, position, step, marks) and draft.variables.reads.isdisjoint(changed):
                marks.keep()
                self.positions.add(position)
                self.fixed |= draft.variables.reads
                for key, line in lines.writes.items():
                    if re.search(MARK, line):
                        self.patterns[position, key] = format_string(line, MARK)
            else:
                marks.discard()
        self._holes = [hole.value for hole in marks.holes]
        self._match = re.compile("\0".join(hole.shape for hole in marks.holes), re.ASCII).fullmatch
        self._format = "\0".join(self.patterns.values()).format
        self._targets = [
            (lines.versions[key], position, key if position == max(lines.versions[key]) else "")
            for position, key in self.patterns
        ]

    def fill(self) -> bool:
        """Write the present job's lines. False, with nothing written, if its values need the steps."""
        try:
            parts = self._match("\0".join([value() for value in self._holes]))
        except ShunterError:
            return False
        if parts is None:
            return False
        lines, filled = self._lines, self._format(*parts.groups()).split("\0")
        for (versions, position, key_if_last), line in zip(self._targets, filled, strict=False):
            versions[position] = line
            if key_if_last:
                lines[key_if_last] = line
        return True


def _carries(draft: Draft, position: int, step: Step, marks: Marks) -> bool:
    """Run the step on marked text. Does filling in its lines give just what it wrote for this job?"""
    written = draft.lines.written_at(position)
    # The file's own text may happen to look like a mark.
    if any(re.search(MARK, line) for line in written.values()):
        return False
    draft.begin_step(position)
    draft.marks = marks
    try:
        step(draft)
        lines = draft.lines.writes
        filled = {key: marks.filled(line) for key, line in lines.items() if type(line) is str}
    except (UnmarkableError, ShunterError):
        return False
    finally:
        draft.marks = None
    return not draft.new_notes and len(filled) == len(lines) and filled == written
