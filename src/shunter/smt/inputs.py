"""The unknown job: its attributes as variables, what makes one ordinary, and the ad that a model gives."""

from __future__ import annotations

import re
import time
from collections.abc import Container, Iterator
from itertools import islice, product
from typing import NamedTuple

from shunter.analysis.attributes import JOB_ATTRIBUTES, Domain
from shunter.classad.ad import Ad
from shunter.classad.analysis.types import Type
from shunter.jobs import BARE_JOB
from shunter.smt.opaque import LITERAL_SORTS, Unknown, case_in, is_case, same_case
from shunter.smt.strings import ALL_BYTES, byte_set, is_in, one_of, repeat
from shunter.smt.terms import (
    TRUE,
    Model,
    Sort,
    Symbol,
    Term,
    any_of,
    apply,
    as_real,
    between,
    boolean,
    equal,
    implies,
    integer,
    less,
    real,
)
from shunter.smt.values import ABSENT, Symbolic, constant, example, known

# A schedd gives every job these, and a job that has just arrived is idle.
_FIXED_SORTS = {"clusterid": Sort.INT, "procid": Sort.INT, "jobuniverse": Sort.INT, "owner": Sort.STRING}
_FIXED_RANGES = {"clusterid": (1, 2**31 - 1), "procid": (0, 2**31 - 1)}

_TYPES = {Sort.BOOL: Type.BOOLEAN, Sort.INT: Type.INTEGER, Sort.REAL: Type.REAL, Sort.STRING: Type.STRING}
_USUAL_TYPES = Type.BOOLEAN | Type.INTEGER | Type.STRING
_USUAL_LARGEST = 2**31 - 1
# A schedd's queue log has one attribute to a line, so no string in it holds a line break.
_STORABLE = repeat(one_of(ALL_BYTES & ~byte_set(b"\0\n")))
_PRINTABLE = repeat(one_of(byte_set(range(32, 127)) & ~byte_set(b'"\\')), 1)
_SHAPES = ("{0}", "{0}1", "/{0}/a", "a@{0}", "{0}@a", "{0},b")
_MOST_VARIATIONS = 300

NOW = apply(Symbol("now"), Sort.INT)


def random_draw(number: int) -> Term:
    """Return the solver variable, in [0, 1), for the result of a run's `number`th `random()` call."""
    return apply(_Draw(("draw", number)), Sort.REAL)


class _Draw(Symbol):
    def axioms(self, application: Term) -> Iterator[Term]:
        yield ~less(application, real(0)) & less(application, real(1))


class Example(NamedTuple):
    """A concrete job that the solver has found, with the circumstances to route it under.

    `odd` names its attributes of an unusual type or value. `time` is what the clock must show, or None if the
    present will do. `draw` is the random number, from 0 to 1, that `random()` must use.
    """

    job: Ad
    odd: tuple[str, ...] = ()
    time: int | None = None
    draw: float = 0.0


class UnknownJob:
    """A symbolic job that stands for all jobs: each attribute is absent, or a literal of any type.

    With `has_arrived`, it is idle and has the few attributes that a schedd gives every job.
    """

    def __init__(self, *, has_arrived: bool = True) -> None:
        self._values: dict[str, Symbolic] = {"jobstatus": known(1)} if has_arrived else {}
        self._fixed_sorts = _FIXED_SORTS if has_arrived else {}
        self._names: dict[str, str] = {}
        # The strings in the configuration, from which an example takes its spelling.
        self.spellings: set[str] = set()
        self._used_as: dict[str, Type] = {}
        self._ordinary: dict[tuple[str, Domain], Term] = {}
        self._strings: set[Term] = set()
        self._present = int(time.time())

    def attribute(self, key: str) -> Symbolic:
        """Return the attribute's symbolic value, with a case for each possible type and for its absence."""
        if key not in self._values:
            sorts = {self._fixed_sorts[key]} if key in self._fixed_sorts else {*LITERAL_SORTS, Sort.ABSENT}
            self._values[key] = value = Unknown(("attribute", key), sorts).value()
            self._strings.update(case for case in value.cases if case.sort is Sort.STRING)
        return self._values[key]

    def is_own_string(self, case: Term) -> bool:
        """Whether a term is the unaltered string value of one of the job's attributes."""
        return case in self._strings

    def note_use(self, name: str, used_as: Type | None = None) -> None:
        """Record how a configuration spells an attribute, and what type it seems to expect."""
        key = name.lower()
        self._names.setdefault(key, name)
        if used_as:
            self._used_as[key] = self._used_as.get(key, used_as) | used_as

    def spelling(self, key: str) -> str:
        """The attribute's usual spelling, or else the configuration's."""
        return JOB_ATTRIBUTES[key].name if key in JOB_ATTRIBUTES else self._names.get(key, key)

    def keys_in(self, formula: Container[Term]) -> list[str]:
        """The attributes that occur among the terms of a formula."""
        return [
            key
            for key, value in self._values.items()
            if any(
                term.op == "apply" and term in formula
                for case, guard in value
                for term in (case, *case.args, *guard.tags)
            )
        ]

    def constraints(self, key: str) -> Iterator[Term]:
        """Yield formulas that the attribute satisfies in every real job.

        A string holds no NUL or newline, and the ClusterId and ProcId of a queued job are in range.
        """
        for case, guard in self._values[key]:
            if case.sort is Sort.STRING:
                yield implies(guard, is_in(case, _STORABLE))
            elif key in _FIXED_RANGES and self._fixed_sorts:
                low, high = _FIXED_RANGES[key]
                yield between(integer(low), case, integer(high))

    def is_ordinary(self, key: str) -> Term:
        """The formula for when the attribute is absent, or has its usual type and a plausible value."""
        domain = self._domain(key)
        if (key, domain) not in self._ordinary:
            self._ordinary[key, domain] = self._values[key].where(lambda case: _is_within(case, domain))
        return self._ordinary[key, domain]

    def _domain(self, key: str) -> Domain:
        if key.startswith("orig_"):
            # The stock transforms keep what they save under such names. No pilot brings one.
            return Domain(Type(0))
        return (
            JOB_ATTRIBUTES[key].domain
            if key in JOB_ATTRIBUTES
            else Domain(self._used_as.get(key, _USUAL_TYPES))
        )

    def is_bare(self, key: str) -> Term:
        """The formula for when the attribute is as in the minimal job `BARE_JOB`: usually, absent."""
        value = BARE_JOB.literal(key)
        return is_case(self._values[key], ABSENT if value is None else constant(value))

    def is_present_time(self) -> Term:
        """The formula for when the symbolic clock equals the real time at which this object was made."""
        return equal(NOW, integer(self._present))

    def example(self, model: Model, keys: list[str], formula: set[Term]) -> Example:
        """Build the concrete job that a solver's model describes.

        `formula` holds all the subterms of the solved formula, and `keys` are the attributes among them.
        """
        job = BARE_JOB.copy()
        for key in keys:
            if (case := case_in(model, self._values[key])) is ABSENT:
                job.discard([key])
            else:
                job.set(self.spelling(key), example(case))
        odd = tuple(self.spelling(key) for key in keys if not model[self.is_ordinary(key)])
        is_other_time = NOW in formula and model[NOW] != self._present
        return Example(job, odd, model[NOW] if is_other_time else None, self._draw(model, formula))

    def variations(self, example: Example, keys: list[str]) -> Iterator[Example]:
        """Yield copies of an example job, each with one of the attributes `keys` set to a guessed string.

        The guesses are built from the configuration's string literals. The solver cannot invert a function
        such as `split`, but one of these often gives the wanted result.
        """
        words = sorted({re.sub(r"[\\^$]", "", text) for text in self.spellings if _is_plain(text)} | {"a"})
        texts = [shape.format(word) for shape in _SHAPES for word in words]
        names = [self.spelling(key) for key in keys if Type.STRING in self._domain(key).type]
        for text, name in islice(product(filter(None, texts), names), _MOST_VARIATIONS):
            odd = tuple(each for each in example.odd if each != name)
            yield example._replace(job=example.job | Ad.of({name: text}), odd=odd)

    @staticmethod
    def _draw(model: Model, formula: set[Term]) -> float:
        draws = [term for term in formula if isinstance(term.data, _Draw)]
        return float(model[min(draws, key=lambda term: term.number)]) if draws else 0.0


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and '"' not in text


def _is_within(case: Term, domain: Domain) -> Term:
    if case.sort not in _TYPES or not _TYPES[case.sort] & domain.type:
        return boolean(case is ABSENT)
    if domain.values:
        return any_of(same_case(case, constant(value)) for value in domain.values)
    if case.sort in (Sort.BOOL, Sort.STRING):
        return TRUE if case.sort is Sort.BOOL else is_in(case, _PRINTABLE)
    low = -_USUAL_LARGEST if domain.low is None else domain.low
    high = _USUAL_LARGEST if domain.high is None else domain.high
    number = integer if case.sort is Sort.INT else lambda bound: as_real(integer(bound))
    return between(number(low), case, number(high))
