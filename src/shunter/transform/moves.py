"""COPY, RENAME and DELETE, by name and by regular expression."""

import re

from shunter.cache import Cache
from shunter.classad.ad import line_name, renamed
from shunter.classad.regex import PatternError, compile_pattern
from shunter.config.errors import excerpt
from shunter.transform.jobtext import reveal
from shunter.transform.run import Run, Skipped
from shunter.transform.statements import Move
from shunter.transform.step import Step, expanded
from shunter.transform.validation import is_attribute_name

_NAME_CACHE_BYTES = 1 << 19


class MoveOne(Step):
    __slots__ = ("_deletes", "_is_constant", "_writes")

    statement: Move

    def __init__(self, statement: Move) -> None:
        self.statement = statement
        self._writes = statement.keyword != "DELETE"
        self._deletes = statement.keyword != "COPY"
        self._is_constant = "$" not in statement.target.text

    def run(self, run: Run) -> None:
        self._move(run, self.statement.name.text.lower(), self._target(run))

    def _target(self, run: Run) -> str:
        target = self.statement.target
        return target.text if self._is_constant else reveal(expanded(target, run))

    def _move(self, run: Run, key: str, new_name: str) -> None:
        lines = run.ad.lines
        if not self._writes:
            lines.pop(key, None)
        elif not is_attribute_name(new_name):
            self._skip(run, f"{excerpt(new_name)} is not an attribute name")
        elif line := lines.get(key):
            if self._deletes:
                del lines[key]
            new_key = new_name.lower()
            old = lines.get(new_key)
            lines[new_key] = renamed(line, line_name(old) if old else new_name)

    def _skip(self, run: Run, reason: str) -> None:
        statement = self.statement
        run.skipped.append(
            Skipped(statement.span, f"{statement.keyword} {statement.name.text} was skipped: {reason}")
        )


class MoveMatching(MoveOne):
    __slots__ = ("_may_match", "_new_names")

    def __init__(self, statement: Move) -> None:
        super().__init__(statement)
        self._may_match = Cache(self._test_key, len, _NAME_CACHE_BYTES).__getitem__
        self._new_names = Cache(self._new_name, lambda pair: len(pair[0] + pair[1]), _NAME_CACHE_BYTES)

    def run(self, run: Run) -> None:
        lines = run.ad.lines
        try:
            keys = [*filter(self._may_match, lines)]
            if not keys:
                return
            template = self._target(run)
            names = sorted([line_name(lines[key]) for key in keys])
            moves = [(name, self._new_names[name, template]) for name in names]
        except PatternError as error:
            self._skip(run, error.message)
            return
        for name, new_name in moves:
            if new_name is not None:
                self._move(run, name.lower(), new_name)

    def _search(self, name: str) -> tuple[str, ...] | None:
        return compile_pattern(self.statement.name.text, self.statement.options or "").search(name)

    def _test_key(self, key: str) -> bool:
        """A key is in lower case, which can matter only to a pattern that turns case back on."""
        minds_case = re.search(r"\(\?[\w-]*[-^]|\\[pP]", self.statement.name.text)
        return bool(minds_case) or self._search(key) is not None

    def _new_name(self, name_and_template: tuple[str, str]) -> str | None:
        name, template = name_and_template
        groups = self._search(name)
        if groups is None:
            return None
        return re.sub(
            r"\\([0-9])", lambda at: groups[n] if (n := int(at[1])) < len(groups) else at[0], template
        )
