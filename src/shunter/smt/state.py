"""The symbolic state of a job on its way through transforms: its attributes and its variables."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeAlias

from shunter.classad.eval.context import Context
from shunter.config.table import Config
from shunter.diagnostics import Span
from shunter.smt.inputs import UnknownJob
from shunter.smt.terms import FALSE, TRUE, Term
from shunter.smt.values import Symbolic, Union, choose

# Random, so that no configuration can spell a placeholder. It never shows in any output.
_PREFIX = f"p{secrets.token_hex(8)}_"
PLACEHOLDER = re.compile(rf"({_PREFIX}\d+_)")


class Expression(NamedTuple):
    """An attribute that holds an unevaluated expression, as a line of an ad. It may hold placeholders."""

    line: str


@dataclass(frozen=True)
class Unmodelled:
    """An attribute or a variable that a statement has set in some way that is not modelled."""

    key: Hashable
    construct: str = field(compare=False)
    span: Span | None = field(compare=False)


# A term is a literal value, or ABSENT.
Stored: TypeAlias = Term | Expression | Unmodelled
Variable: TypeAlias = str | Unmodelled | None


class Hole(NamedTuple):
    """The symbolic value that a placeholder in expanded text stands for.

    Just after macro expansion it is the text of the term `source`, whose meaning depends on where it is
    pasted. Once the statement is parsed it is an operand with a `value`; `source` is then kept only if that
    operand is not a literal.
    """

    source: Term | None
    value: Symbolic | None = None


class Placeholders:
    """Identifiers that stand for symbolic values in text, so that the real expander and parser can run."""

    def __init__(self) -> None:
        self._names: dict[Hole, str] = {}
        self.holes: dict[str, Hole] = {}

    def name(self, hole: Hole) -> str:
        """Return the placeholder identifier for a `Hole`, a symbolic value in text. Equal holes share one."""
        name = self._names.setdefault(hole, f"{_PREFIX}{len(self._names)}_")
        self.holes[name] = hole
        return name

    def for_text(self, case: Term) -> str:
        """The placeholder for the text that a macro pastes for an unknown value."""
        return self.name(Hole(case))


class State:
    """The symbolic state of a job during its transforms: its attributes and variables.

    Each is a guarded union of what it holds on the paths so far. An attribute that no statement has written
    is fetched from the unknown job on demand, since a job may have any.
    """

    def __init__(self, job: UnknownJob, placeholders: Placeholders, config: Config, context: Context) -> None:
        self.job = job
        self.placeholders = placeholders
        self.config = config
        self.context = context
        self.variables: dict[str, Union[Variable]] = {}
        # Where the job is not routed after all, because a statement fails.
        self.fails = FALSE
        self.draws = 0
        self.written: set[str] = set()
        self._attributes: dict[str, Union[Stored]] = {}
        self._inherited: Callable[[str], Union[Stored]] = job.attribute
        self._rewrites: tuple[Hashable, ...] = ()

    def attribute(self, key: str) -> Union[Stored]:
        """Return the guarded union of what the attribute holds after the statements run so far."""
        return self._attributes.get(key) or self._inherited(key)

    def store(self, guard: Term, key: str, stored: Union[Stored]) -> None:
        """Set the attribute to `stored` for the jobs that meet `guard`; the others keep the old value."""
        self._attributes[key] = stored if guard is TRUE else choose(guard, stored, self.attribute(key))
        self.written.add(key)

    def variable(self, key: str) -> Union[Variable]:
        """Return the guarded union of a transform variable's text, with the case None where it is unset."""
        return self.variables.get(key) or Union.of(None)

    def assign(self, guard: Term, key: str, value: Union[Variable]) -> None:
        """Set a transform variable for the jobs that meet `guard`; the others keep the old value."""
        self.variables[key] = choose(guard, value, self.variable(key))

    def rewrite_all(
        self, identity: Hashable, rewrite: Callable[[Callable[[str], Union[Stored]], str], Union[Stored]]
    ) -> None:
        """Apply a lazy rewrite to every attribute, as a COPY, RENAME or DELETE by pattern needs.

        `rewrite(before, key)` returns an attribute's new value, given a function that looks up the old ones,
        and runs only if the attribute is read. `identity`, with those of earlier rewrites, must determine the
        result for each key that is not in `written`.
        """
        attributes, inherited = self._attributes, self._inherited

        def before(key: str) -> Union[Stored]:
            return attributes.get(key) or inherited(key)

        self._rewrites += (identity,)
        self._inherited = cache(lambda key: rewrite(before, key))
        self._attributes = {}

    def identity(self, is_relevant: Callable[[str], bool] = lambda key: True) -> Hashable:
        """Return a hashable fingerprint of the attributes whose keys pass `is_relevant`.

        Two states with equal fingerprints agree on those attributes for every job.
        """
        return frozenset(
            (key, self.attribute(key)) for key in self.written if is_relevant(key)
        ), self._rewrites

    def key_for(self, *computation: Hashable, reads_ad: bool = True) -> Hashable:
        """Return a key that identifies a computation's result, given the user maps and the release.

        With `reads_ad` it covers the job's attributes too. A computation that may call `random()` gets a new
        key each time.
        """
        maps = frozenset((name, user_map.rules()) for name, user_map in self.context.maps.items())
        stored = [case for key in self.written if reads_ad for case in self.attribute(key).cases]
        if "random" in repr((computation, [case for case in stored if type(case) is not Term])).lower():
            self.draws += 1
            computation = (*computation, self.draws)
        return computation, reads_ad and self.identity(), maps, self.config.release
