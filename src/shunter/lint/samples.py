"""Route the sample jobs one by one, and keep only those that a lint rule needs as examples."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from shunter.cache import SeenSet
from shunter.classad.ad import Ad, AdView, Signature, line_literal
from shunter.classad.analysis.inference import UNKNOWN
from shunter.classad.analysis.types import Type, type_of
from shunter.classad.universes import VANILLA
from shunter.jobs import Job
from shunter.lint.sample_files import SampleFiles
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
    """A summary of the sample jobs and slots, for the rules to consult.

    Of jobs that agree on all the `relevant` attributes, only one is routed, and `routed` counts those that
    took a route. `job_types` and `slot_types` have the attributes that were seen, with their types.
    `job_strings` has each attribute's string values, with the first job that had each.
    """

    def __init__(self, slots: Sequence[AdView]) -> None:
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
        self, router: Router, files: SampleFiles, probes: Mapping[K, Probe[Any]]
    ) -> dict[K, dict[Any, Sample]]:
        """Route the sample jobs and pass each to every probe, a function that yields what it finds in a job.

        Returns, for each probe, a mapping from each thing found to the first job in which it was found.
        """
        witnesses: dict[K, dict[Any, Sample]] = {name: {} for name in probes}
        seen: set[int] = set()
        for signature in {slot.signature(self.relevant) for slot in self.slots}:
            self._note(self.slot_types, signature)

        def count(digest: int) -> None:
            self.routed += 1
            if len(seen) == _MOST_SIGNATURES:
                seen.clear()
            seen.add(digest)

        def examine(given: Job) -> tuple[bool, int | None]:
            """Whether the job shows this process anything new and, if it is routed, its signature's hash."""
            job = _sample_ad(given)
            if job is None or (digest := hash(signature := job.signature(self.relevant))) in seen:
                return False, None
            shared = (self.in_every_job if self.has_jobs else self.relevant) & job.keys()
            is_news = not self.has_jobs or shared != self.in_every_job
            self.in_every_job, self.has_jobs = shared, True
            is_news |= self._note(self.job_types, signature, given.label)
            outcome = router.route(job)
            if outcome.route and router.hooks.of(job).translate:
                # The hook is not run, so only the route is known.
                outcome = Outcome(outcome.route, None)
            sample = Sample(given.label, job, outcome)
            for name, probe in probes.items():
                for shown in probe(sample):
                    is_news |= witnesses[name].setdefault(shown, sample) is sample
            # A job that the router passes over must not stand in for one that it would route.
            if not sample.outcome.route:
                return is_news, None
            count(digest)
            return self._keep_for_pairing(sample, sample.outcome.route) or is_news, digest

        for (is_news, digest), from_worker in files.map(examine, router):
            # A worker has seen only some of the earlier jobs, so what is not new to it is not new here.
            if from_worker and is_news:
                examine(from_worker())
            elif from_worker and digest is not None and digest not in seen:
                count(digest)
        return witnesses

    def pairings(self, routes: Collection[Route]) -> Iterator[tuple[Sample, Ad, AdView]]:
        """Yield (sample, routed ad, slot) for sample jobs that these routes send to an HTCondor pool.

        Each job is paired with every sample slot, whether or not they match, up to 2,000 pairs in all.
        """
        pairings = (
            (sample, sample.outcome.ad, slot)
            for sample in self._to_pair
            if sample.outcome.ad and sample.outcome.route in routes
            for slot in self.slots
        )
        return islice(pairings, _MOST_PAIRINGS)

    def _keep_for_pairing(self, sample: Sample, route: Route) -> bool:
        has_room = len(self._to_pair) < _MOST_PAIRINGS or self._paired[route] < _LEAST_PAIRED_ON_A_ROUTE
        if is_kept := bool(self.slots) and has_room and route.universe == VANILLA:
            self._to_pair.append(sample)
            self._paired[route] += 1
        return is_kept

    def _note(self, types: dict[str, Type], signature: Signature, label: str = "") -> bool:
        """Record the types of these lines and, for a job, their strings. Returns whether any was new."""
        is_news = False
        for name, line in zip(self.relevant, signature, strict=True):
            if line and not self._noted.check_and_add((bool(label), line)):
                literal = line_literal(line)
                found = UNKNOWN if literal is None else type_of(literal) & Type.VALUE or UNKNOWN
                known = types.get(name)
                types[name] = found if known is None else known | found
                is_news |= types[name] != known
                if label and isinstance(literal, str):
                    strings = self.job_strings.setdefault(name, {})
                    if len(strings) < _MOST_STRINGS and literal not in strings:
                        strings[literal], is_news = label, True
        return is_news


def _sample_ad(job: Job) -> Ad | None:
    """The job's ad, unless it is a routed copy. Raises ShunterError if it is unreadable."""
    if job.error and not job.admission:
        raise job.error
    # A rule reports a job that the schedd rejects.
    return job.admission.ad if job.error and job.admission else job.ad
