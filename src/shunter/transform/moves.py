"""COPY, RENAME and DELETE, by name and by regular expression."""

import re
from collections.abc import Iterable
from functools import partial

from shunter.cache import Cache
from shunter.classad.ad import line_name, renamed, store_line
from shunter.classad.eval.regex import PatternError, compile_pattern
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.plain import is_attribute_name
from shunter.config.errors import excerpt
from shunter.transform.run import Run, Skipped
from shunter.transform.statements import Move
from shunter.transform.step import Step, expanded, failure, observe
from shunter.transform.taint import reveal

# The key to move, its new key (empty if the new name is invalid) and its new name.
_Plan = tuple[str, str, str]

_CACHE_BYTES = 1 << 18
_MAX_NAMES_IN_KEPT_PLAN = 100
_BYTES_PER_NAME = 100


class _MoveStep(Step):
    __slots__ = ("_deletes", "_fixed_target", "_writes")

    statement: Move

    def __init__(self, statement: Move) -> None:
        self.statement = statement
        self._writes = statement.keyword != "DELETE"
        self._deletes = statement.keyword != "COPY"
        self._fixed_target = "" if "$" in statement.target.text else statement.target.text

    def _target(self, run: Run) -> str:
        return reveal(expanded(self.statement.target, run)) if self._writes else ""

    def _move(self, run: Run, plans: Iterable[_Plan]) -> None:
        lines = run.ad.lines
        for key, new_key, new_name in plans:
            if not self._writes:
                lines.pop(key, None)
            elif not new_key:
                self._skip(run, f"{excerpt(new_name)} is not an attribute name")
            elif line := lines.get(key):
                if self._deletes:
                    del lines[key]
                store_line(lines, new_key, renamed(line, new_name))

    def _skip(self, run: Run, reason: str) -> None:
        what = f"{self.statement.keyword} {self.statement.name.text}"
        run.skipped.append(Skipped(self.statement.span, f"{what} was skipped: {reason}"))


class MoveOne(_MoveStep):
    __slots__ = ("_fixed_plans",)

    def __init__(self, statement: Move) -> None:
        super().__init__(statement)
        self._fixed_plans = self._plans(self._fixed_target) if self._fixed_target else None

    def run(self, run: Run) -> None:
        self._move(run, self._fixed_plans or self._plans(self._target(run)))

    def _plans(self, new_name: str) -> list[_Plan]:
        return [_planned(self.statement.name.text, new_name)]


class MoveMatching(_MoveStep):
    """Few jobs bring a name that none has had before, so the pattern is seldom tried."""

    __slots__ = ("_candidates", "_plans", "_room", "_tried")

    def __init__(self, statement: Move) -> None:
        super().__init__(statement)
        self._tried: set[str] = set()
        self._candidates: set[str] = set()
        self._room = _CACHE_BYTES
        self._plans = Cache(self._plan, _weigh_names, _CACHE_BYTES)

    def run(self, run: Run) -> None:
        self._apply(run.ad.lines, run)

    def trace(self, run: Run) -> None:
        # The search stays out of the trace, which then has each source followed by its target.
        observe(run, self.statement, partial(self._apply, run.ad.lines))

    def _apply(self, lines: dict[str, str], run: Run) -> None:
        try:
            keys = lines.keys() & self._candidates if self._tried.issuperset(lines) else self._try(set(lines))
            if keys:
                request = (self._fixed_target or self._target(run), *[line_name(lines[key]) for key in keys])
                is_kept = len(keys) <= _MAX_NAMES_IN_KEPT_PLAN
                self._move(run, self._plans[request] if is_kept else self._plan(request))
        except PatternError as error:
            self._skip(run, error.message)
        except EvaluationError as error:
            # Were it skipped, one outsize name would keep all of a job's other attributes from the pattern.
            raise failure(error, self.statement.span) from None

    def _search(self, name: str) -> tuple[str, ...] | None:
        return compile_pattern(self.statement.name.text, self.statement.options or "").search(name)

    def _try(self, keys: set[str]) -> set[str]:
        """Those of the keys that may match."""
        new = keys - self._tried
        # A key is in lower case, which can matter only to a pattern that turns case back on.
        minds_case = re.search(r"\(\?[\w-]*[-^]|\\[pP]", self.statement.name.text)
        self._candidates |= new if minds_case else set(filter(self._search, new))
        self._tried |= new
        self._room -= _weigh_names(new)
        found = keys & self._candidates
        if self._room < 0:
            self._tried, self._candidates, self._room = set(), set(), _CACHE_BYTES
        return found

    def _plan(self, template_and_names: tuple[str, ...]) -> list[_Plan]:
        template, *names = template_and_names
        matches = ((name, self._search(name)) for name in sorted(names))
        return [_planned(name, fill_groups(template, groups)) for name, groups in matches if groups]


def _planned(name: str, new_name: str) -> _Plan:
    return name.lower(), new_name.lower() if is_attribute_name(new_name) else "", new_name


def fill_groups(template: str, groups: tuple[str, ...]) -> str:
    """A group that the match lacks stays as written."""
    return re.sub(r"\\([0-9])", lambda at: groups[n] if (n := int(at[1])) < len(groups) else at[0], template)


def _weigh_names(names: Iterable[str]) -> int:
    return sum(len(name) + _BYTES_PER_NAME for name in names)
