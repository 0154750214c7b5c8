"""Route sample jobs as they stream past, and keep the few that show something to a rule."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from shunter.classad.ad import Ad, line_text
from shunter.classad.syntax.plain import plain_string
from shunter.classad.universes import VANILLA
from shunter.lint.vocabulary import Kind
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router

K = TypeVar("K", bound=Hashable)

# Pairs of a job and a slot are searched only for an example of a mistake that is already known.
_MOST_PAIRINGS = 2000
_LEAST_PAIRED_ON_A_ROUTE = 20
_MOST_SIGNATURES = 100_000


class Sample(NamedTuple):
    """A sample job, its name for messages, and what the router did with it."""

    label: str
    job: Ad
    outcome: Outcome


# Says what a sample is evidence of, such as the routes that harm it.
Probe = Callable[[Sample], Iterable[K]]


class Samples:
    """What the sample jobs and slots show. Of jobs that agree on all `relevant` attributes, one is routed.

    `job_kinds` and `slot_kinds` have the attributes that were seen, with None where the kind varies or is
    unknown.
    """

    def __init__(self, relevant: Collection[str], slots: Sequence[Ad]) -> None:
        self._relevant, self._slots = relevant, slots
        self._to_pair: list[Sample] = []
        self._paired = Counter[Route]()
        self.has_jobs = False
        self.job_kinds: dict[str, Kind | None] = {}
        self.slot_kinds: dict[str, Kind | None] = {}
        for signature in set(map(self._signature, slots)):
            self._note_kinds(self.slot_kinds, signature)

    def search(
        self, router: Router, jobs: Iterable[tuple[str, Ad]], probes: Mapping[K, Probe[Any]]
    ) -> dict[K, dict[Any, Sample]]:
        """Route the jobs, and return for each probe the first sample that shows each thing that it
        looks for.
        """
        witnesses: dict[K, dict[Any, Sample]] = {name: {} for name in probes}
        seen: set[int] = set()
        for label, job in jobs:
            signature = self._signature(job)
            if hash(signature) in seen:
                continue
            self.has_jobs = True
            self._note_kinds(self.job_kinds, signature)
            sample = Sample(label, job, router.route(job))
            for name, probe in probes.items():
                for shown in probe(sample):
                    witnesses[name].setdefault(shown, sample)
            # A job that the router passes over must not stand in for one that it would route.
            if route := sample.outcome.route:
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
            for slot in self._slots
        )
        return islice(pairings, _MOST_PAIRINGS)

    def _keep_for_pairing(self, sample: Sample, route: Route) -> None:
        has_room = len(self._to_pair) < _MOST_PAIRINGS or self._paired[route] < _LEAST_PAIRED_ON_A_ROUTE
        if self._slots and has_room and route.universe == VANILLA:
            self._to_pair.append(sample)
            self._paired[route] += 1

    def _signature(self, ad: Ad) -> tuple[str | None, ...]:
        return ad.signature(self._relevant)

    def _note_kinds(self, kinds: dict[str, Kind | None], signature: tuple[str | None, ...]) -> None:
        for name, line in zip(self._relevant, signature, strict=True):
            if line and kinds.setdefault(name, kind := _kind(line_text(line))) != kind:
                kinds[name] = None


def _kind(text: str) -> Kind | None:
    if plain_string(text) is not None:
        return "string"
    return "number" if text.lstrip("-").replace(".", "", 1).isdigit() else None
