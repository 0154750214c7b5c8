"""Route sample jobs as they stream past, and keep the few that show something to a rule."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from shunter.cache import SeenSet
from shunter.classad.ad import Ad, Signature, line_literal
from shunter.classad.analysis.inference import UNKNOWN
from shunter.classad.analysis.types import Type, type_of
from shunter.classad.universes import VANILLA
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router

K = TypeVar("K", bound=Hashable)

# Pairs of a job and a slot are searched only for an example of a mistake that is already known.
_MOST_PAIRINGS = 2000
_LEAST_PAIRED_ON_A_ROUTE = 20
_MOST_SIGNATURES = 100_000
_MOST_STRINGS = 1000


class Sample(NamedTuple):
    """A sample job, its name for messages, and what the router did with it."""

    label: str
    job: Ad
    outcome: Outcome


# Says what a sample is evidence of, such as the routes that harm it.
Probe = Callable[[Sample], Iterable[K]]


class Samples:
    """What the sample jobs and slots show. Of jobs that agree on all `relevant` attributes, one is routed.

    `job_types` and `slot_types` have the attributes that were seen, with their types. `job_strings`
    has each attribute's strings with the first job that had them. `routed` counts the distinct routed jobs.
    """

    def __init__(self, slots: Sequence[Ad]) -> None:
        self.slots = slots
        self.relevant: set[str] = set()
        self.has_jobs = False
        self.routed = 0
        self.in_every_job: set[str] = set()
        self.job_types: dict[str, Type] = {}
        self.slot_types: dict[str, Type] = {}
        self.job_strings: dict[str, dict[str, str]] = {}
        self._noted = SeenSet()
        self._to_pair: list[Sample] = []
        self._paired = Counter[Route]()

    def search(
        self, router: Router, jobs: Iterable[tuple[str, Ad]], probes: Mapping[K, Probe[Any]]
    ) -> dict[K, dict[Any, Sample]]:
        """Route the jobs, and return for each probe the first sample that shows each thing that it
        looks for.
        """
        witnesses: dict[K, dict[Any, Sample]] = {name: {} for name in probes}
        seen: set[int] = set()
        for signature in {slot.signature(self.relevant) for slot in self.slots}:
            self._note(self.slot_types, signature)
        for label, job in jobs:
            signature = job.signature(self.relevant)
            if hash(signature) in seen:
                continue
            self.in_every_job = (self.in_every_job if self.has_jobs else self.relevant) & job.keys()
            self.has_jobs = True
            self._note(self.job_types, signature, label)
            sample = Sample(label, job, router.route(job))
            for name, probe in probes.items():
                for shown in probe(sample):
                    witnesses[name].setdefault(shown, sample)
            # A job that the router passes over must not stand in for one that it would route.
            if route := sample.outcome.route:
                self.routed += 1
                if len(seen) == _MOST_SIGNATURES:
                    seen.clear()
                seen.add(hash(signature))
                self._keep_for_pairing(sample, route)
        return witnesses

    def pairings(self, routes: Collection[Route]) -> Iterator[tuple[Sample, Ad, Ad]]:
        """Samples that one of these routes sends to a pool, each with its routed ad and each slot."""
        pairings = (
            (sample, sample.outcome.ad, slot)
            for sample in self._to_pair
            if sample.outcome.ad and sample.outcome.route in routes
            for slot in self.slots
        )
        return islice(pairings, _MOST_PAIRINGS)

    def _keep_for_pairing(self, sample: Sample, route: Route) -> None:
        has_room = len(self._to_pair) < _MOST_PAIRINGS or self._paired[route] < _LEAST_PAIRED_ON_A_ROUTE
        if self.slots and has_room and route.universe == VANILLA:
            self._to_pair.append(sample)
            self._paired[route] += 1

    def _note(self, types: dict[str, Type], signature: Signature, label: str = "") -> None:
        for name, line in zip(self.relevant, signature, strict=True):
            if line and not self._noted.check_and_add((bool(label), line)):
                literal = line_literal(line)
                found = UNKNOWN if literal is None else type_of(literal) & Type.VALUE or UNKNOWN
                types[name] = types.get(name, found) | found
                if label and isinstance(literal, str):
                    strings = self.job_strings.setdefault(name, {})
                    if len(strings) < _MOST_STRINGS:
                        strings.setdefault(literal, label)
