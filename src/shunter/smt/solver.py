"""Search for a job that meets a condition, by refinement against the real engine."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, TypeVar

from shunter.analysis.attributes import JOB_ATTRIBUTES
from shunter.classad.ad import Ad
from shunter.classad.values import Value
from shunter.diagnostics import Span
from shunter.jobs import BARE_JOB
from shunter.routing.stock import is_stock
from shunter.smt.errors import NotModelledError
from shunter.smt.inputs import NOW, Example, UnknownJob
from shunter.smt.terms import FALSE, Symbol, Term, descendants

if TYPE_CHECKING:
    from shunter.smt.backend import Backend

P = ParamSpec("P")
T = TypeVar("T")

_MOST_ROUNDS = 24
_MOST_BLIND_ROUNDS = 4


class Undecided(NamedTuple):
    """Why a search ended with neither a job nor a proof that there is none."""

    reason: str
    span: Span | None = None


def attempt(action: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | Undecided:
    """Call `action` and return its result, or `Undecided` if it meets something that cannot be modelled."""
    try:
        return action(*args, **kwargs)
    except NotModelledError as error:
        return Undecided(error.construct, error.span)
    except RecursionError:
        return Undecided("an expression that is nested too deeply")


class Solver:
    """Searches, with Z3, for a job that satisfies a formula. Each search may take `seconds` of CPU time.

    With `only_ordinary`, jobs with an attribute of an unusual type or value do not count.
    """

    def __init__(self, job: UnknownJob, seconds: float, *, only_ordinary: bool = False) -> None:
        self.only_ordinary = only_ordinary
        self.job = job
        self.seconds = seconds

    @cached_property
    def backend(self) -> Backend:
        """Z3, which is loaded only once a question needs it."""
        from shunter.smt.backend import Backend

        return Backend()

    def find(self, goal: Term, confirm: Callable[[Example], bool]) -> Example | Undecided | None:
        """Search for a job that satisfies `goal` and that `confirm` accepts, preferring ordinary values.

        Returns the job, None if it is proved that there is none, or `Undecided` if neither was found.
        """
        return None if goal is FALSE else attempt(_Search(self, goal).run, confirm)

    def is_impossible(self, goal: Term) -> bool:
        """Whether it is proved that no job satisfies `goal`. False if one may, or the search is undecided."""
        return self.find(goal, lambda example: True) is None


class _Search:
    """One search. Facts are asserted for good; preferences are assumed, and given up when they conflict."""

    def __init__(self, solver: Solver, goal: Term) -> None:
        self._job, self._backend, self._seconds = solver.job, solver.backend, solver.seconds
        self._deadline = time.process_time() + solver.seconds
        self._terms: set[Term] = set()
        self._applications: list[Term] = []
        self._backend.reset()
        self._assert([goal])
        self._keys = self._job.keys_in(self._terms)
        self._assert(fact for key in self._keys for fact in self._job.constraints(key))
        self._ordinary = [self._job.is_ordinary(key) for key in self._keys]
        if solver.only_ordinary:
            self._assert(self._ordinary)
            self._ordinary = []
        self._ordinary += [self._job.is_present_time()] * (NOW in self._terms)

    def _assert(self, facts: Iterable[Term]) -> None:
        pending = list(facts)
        while pending:
            self._backend.add(pending)
            applications = [term for term in descendants(pending, self._terms) if term.op == "apply"]
            self._applications += applications
            pending = [axiom for term in applications for axiom in term.data.axioms(term)]

    def run(self, confirm: Callable[[Example], bool]) -> Example | Undecided | None:
        hints: dict[Term, Term] = {}
        doubtful: list[Symbol] = []
        for rounds in range(_MOST_ROUNDS):
            is_possible = self._solve([hints[term] for term in sorted(hints, key=lambda term: not term.args)])
            if is_possible is None and not doubtful:
                return Undecided(f"the time limit of {self._seconds:g} s")
            if is_possible is None:
                break
            if not is_possible:
                return None
            example = self._job.example(self._backend, self._keys, self._terms)
            if is_writable(example.job) and confirm(example):
                return example
            wrong = {
                term: found for term in self._applications if (found := term.data.refine(term, self._backend))
            }
            doubtful = [term.data for term in wrong]
            if not rounds and (
                guessed := next(filter(confirm, self._job.variations(example, self._keys)), None)
            ):
                return guessed
            lemmas = [lemma for found in wrong.values() for lemma in found.lemmas if lemma not in self._terms]
            lemmas += [
                lemma
                for term in wrong
                if term in hints
                for lemma in wrong[term].costly
                if lemma not in self._terms
            ]
            new_hints = {
                term: found.hint | hints.get(term, FALSE) for term, found in wrong.items() if found.hint
            }
            # Where something can teach nothing, more rounds are unlikely to help.
            is_hopeless = rounds >= _MOST_BLIND_ROUNDS and not all(found.lemmas for found in wrong.values())
            if is_hopeless or (not lemmas and new_hints.keys() <= hints.keys()):
                break
            self._assert(lemmas)
            hints |= new_hints
        if not doubtful:
            return Undecided("a job that the solver found, but the router does not confirm")
        culprit = min(doubtful, key=lambda symbol: (symbol.span is None, is_stock(symbol.span)))
        return Undecided(culprit.construct, culprit.span)

    def _solve(self, hints: list[Term]) -> bool | None:
        """Look for a model with as many preferences as can be kept. Hints go first, in the order given."""
        while True:
            assumptions = hints + self._ordinary
            is_possible = self._backend.check(assumptions, self._deadline)
            if is_possible is not False:
                return is_possible
            core = self._backend.core
            if not core:
                return False
            if core[0] in hints:
                hints.remove(core[0])
            else:
                self._ordinary.remove(core[0])
                # With one odd value a plain job often does, which spares the solver its hardest strings.
                hints = [self._job.is_bare(key) for key in self._keys]


def is_writable(job: Ad) -> bool:
    """Whether the job reads back from long form as it is, so that HTCondor's tools see the same job."""
    return all(type(line) is str for line in job.all_lines())


def simplified(example: Example, confirm: Callable[[Example], bool], spellings: Iterable[str]) -> Example:
    """Shrink an example job, dropping attributes and simplifying values while `confirm` still accepts it.

    `spellings` are the configuration's own strings, which read better than the solver's mix of upper and
    lower case.
    """
    usual = {text.lower(): text for text in sorted(spellings)}
    for name in list(example.job):
        for job in _plainer(example.job, name, usual):
            if job == example.job:
                break
            if confirm(simpler := example._replace(job=job)):
                example = simpler
                break
    return example._replace(odd=tuple(name for name in example.odd if name in example.job))


def _plainer(job: Ad, name: str, usual: dict[str, str]) -> Iterator[Ad]:
    """The job with other values for one attribute, plainest first."""
    yield job.without([name.lower()]) | BARE_JOB.only([name.lower()])
    values: list[Value] = []
    if (text := job.string(name)) is not None:
        values = [usual[text.lower()]] if text.lower() in usual else ["a", text.lower()]
    elif job.integer(name) is not None and name.lower() not in JOB_ATTRIBUTES:
        values = [1, 0]
    yield from (job | Ad.of({name: value}) for value in values)
