"""The steps for COPY, RENAME and DELETE, by name and by regular expression."""

import re
from collections.abc import Iterable
from functools import partial

from shunter.cache import Cache, fast_paths_enabled
from shunter.classad.ad import AdView
from shunter.classad.eval.regex import PatternError, compile_pattern
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.plain import is_attribute_name
from shunter.config.errors import excerpt
from shunter.transform.run import Run, Skipped
from shunter.transform.statements import Move
from shunter.transform.step import Step, expanded, failure, observe
from shunter.transform.taint import reveal

# The key to move, its new key (empty if the new name is invalid) and its new name.
_Target = tuple[str, str, str]

_CACHE_BYTES = 1 << 18
_MAX_NAMES_CACHED = 100
_BYTES_PER_NAME = 100


class _MoveStep(Step):
    __slots__ = ("_fixed_name", "_keeps_source", "_writes")

    statement: Move

    def __init__(self, statement: Move) -> None:
        self.statement = statement
        self._writes = statement.keyword != "DELETE"
        self._keeps_source = statement.keyword == "COPY"
        self._fixed_name = "" if "$" in statement.target.text else statement.target.text

    def _new_name(self, run: Run) -> str:
        return reveal(expanded(self.statement.target, run)) if self._writes else ""

    def _move(self, run: Run, targets: Iterable[_Target]) -> None:
        written = 0
        for key, new_key, new_name in targets:
            if not self._writes:
                run.ad.discard([key])
            elif not new_key:
                self._skip(run, f"{excerpt(new_name)} is not an attribute name")
            else:
                written += run.ad.move(key, new_key, new_name, self._keeps_source)
        run.note_growth(written, self.statement)

    def _skip(self, run: Run, reason: str) -> None:
        what = f"{self.statement.keyword} {self.statement.name.text}"
        run.skipped.append(Skipped(self.statement.span, f"{what} was skipped: {reason}"))


class MoveOne(_MoveStep):
    """COPY, RENAME or DELETE of one named attribute."""

    __slots__ = ("_fixed_targets",)

    def __init__(self, statement: Move) -> None:
        super().__init__(statement)
        self._fixed_targets = self._targets(self._fixed_name) if self._fixed_name else None

    def run(self, run: Run) -> None:
        self._move(run, self._fixed_targets or self._targets(self._new_name(run)))

    def _targets(self, new_name: str) -> list[_Target]:
        return [_target_of(self.statement.name.text, new_name)]


class MoveMatching(_MoveStep):
    """The step for COPY, RENAME or DELETE of every attribute whose name matches a regular expression.

    It remembers which names can match, since most jobs have the same ones.
    """

    __slots__ = ("_budget", "_candidates", "_room", "_targets", "_tried")

    def __init__(self, statement: Move) -> None:
        super().__init__(statement)
        self._tried: set[str] = set()
        self._candidates: set[str] = set()
        self._room = self._budget = _CACHE_BYTES if fast_paths_enabled() else 0
        self._targets = Cache(self._resolve, _weigh_names, _CACHE_BYTES)

    def run(self, run: Run) -> None:
        self._apply(run.ad, run)

    def trace(self, run: Run) -> None:
        # The search stays out of the trace, which then has each source followed by its target.
        observe(run, self.statement, partial(self._apply, run.ad))

    def _apply(self, ad: AdView, run: Run) -> None:
        try:
            present = ad.keys()
            keys = present & self._candidates if self._tried.issuperset(present) else self._try(set(present))
            if keys:
                request = (self._fixed_name or self._new_name(run), *ad.spellings(keys))
                is_kept = len(keys) <= _MAX_NAMES_CACHED
                self._move(run, self._targets[request] if is_kept else self._resolve(request))
        except PatternError as error:
            self._skip(run, error.message)
        except EvaluationError as error:
            # Were it skipped, one outsize name would keep all of a job's other attributes from the pattern.
            raise failure(error, self.statement.span) from None

    def _search(self, name: str) -> tuple[str, ...] | None:
        return compile_pattern(self.statement.name.text, self.statement.options or "").search(name)

    def _try(self, keys: set[str]) -> set[str]:
        """Apply the pattern to the keys that are new, and return all of the keys that may match."""
        new = keys - self._tried
        # A key is in lower case, which can matter only to a pattern that turns case back on.
        minds_case = re.search(r"\(\?[\w-]*[-^]|\\[pP]", self.statement.name.text)
        self._candidates |= new if minds_case else set(filter(self._search, new))
        self._tried |= new
        self._room -= _weigh_names(new)
        found = keys & self._candidates
        if self._room < 0:
            self._tried, self._candidates, self._room = set(), set(), self._budget
        return found

    def _resolve(self, template_and_names: tuple[str, ...]) -> list[_Target]:
        """For a template and some names, what becomes of each name that matches, in byte order."""
        template, *names = template_and_names
        matches = ((name, self._search(name)) for name in sorted(names))
        return [_target_of(name, fill_groups(template, groups)) for name, groups in matches if groups]


def _target_of(name: str, new_name: str) -> _Target:
    return name.lower(), new_name.lower() if is_attribute_name(new_name) else "", new_name


def fill_groups(template: str, groups: tuple[str, ...]) -> str:
    """Replace `\\0` to `\\9` in a new name with the match's groups. A missing group stays as written."""
    return re.sub(r"\\([0-9])", lambda at: groups[n] if (n := int(at[1])) < len(groups) else at[0], template)


def _weigh_names(names: Iterable[str]) -> int:
    return sum(len(name) + _BYTES_PER_NAME for name in names)
