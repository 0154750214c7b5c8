"""Sample jobs, routed, and sample slots."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from shunter.classad.ad import Ad, line_text
from shunter.lint.vocabulary import Kind
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router
from shunter.transform.universes import VANILLA

# They are searched only for an example of a mistake that is already known.
_MOST_PAIRINGS = 2000


class Sample(NamedTuple):
    label: str
    job: Ad
    outcome: Outcome


class Samples:
    """Of jobs that agree on all the `relevant` attributes, only the first is kept.

    `job_kinds` and `slot_kinds` have those that were seen, with None where the kind varies or is unknown.
    """

    def __init__(
        self, router: Router, relevant: Collection[str], jobs: Iterable[tuple[str, Ad]], slots: Sequence[Ad]
    ) -> None:
        distinct: dict[tuple[str | None, ...], Sample] = {}
        for label, job in jobs:
            signature = tuple(map(job.lines.get, relevant))
            # A job that the router passes over must not stand in for one that it would route.
            if signature not in distinct or distinct[signature].outcome.route is None:
                distinct[signature] = Sample(label, job, router.route(job))
        self.jobs = list(distinct.values())
        self.job_kinds = _kinds(relevant, distinct)
        self.slot_kinds = _kinds(relevant, {tuple(map(slot.lines.get, relevant)) for slot in slots})
        self._slots = slots

    def pairings(self, routes: Collection[Route]) -> Iterator[tuple[Sample, Ad, Ad]]:
        """Each sample that one of these routes sends to a pool, with its routed ad and each slot."""
        pairings = (
            (sample, ad, slot)
            for sample in (self.jobs if self._slots else ())
            if (ad := sample.outcome.ad) and (route := sample.outcome.route)
            if route.universe == VANILLA and route in routes
            for slot in self._slots
        )
        return islice(pairings, _MOST_PAIRINGS)


def _kinds(names: Collection[str], signatures: Iterable[tuple[str | None, ...]]) -> dict[str, Kind | None]:
    found = {}
    for name, lines in zip(names, zip(*signatures, strict=True), strict=False):
        if kinds := {_kind(line_text(line)) for line in set(lines) if line}:
            found[name] = kinds.pop() if len(kinds) == 1 else None
    return found


def _kind(text: str) -> Kind | None:
    if text.startswith('"') and text.count('"') == 2 and text.endswith('"'):
        return "string"
    return "number" if text.lstrip("-").replace(".", "", 1).isdigit() else None
