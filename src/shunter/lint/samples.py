"""Sample jobs, routed, and sample slots."""

from collections.abc import Iterable
from typing import NamedTuple

from shunter.classad.ad import Ad, line_text
from shunter.lint.vocabulary import Kind
from shunter.routing.router import Outcome, Router


class Sample(NamedTuple):
    label: str
    job: Ad
    outcome: Outcome


class Samples:
    """Of jobs that agree on all the `relevant` attributes, only the first is kept.

    `job_kinds` and `slot_kinds` have every attribute seen, with None where its kind varies or is unknown.
    """

    def __init__(
        self, router: Router, relevant: Iterable[str], jobs: Iterable[tuple[str, Ad]], slots: Iterable[Ad]
    ) -> None:
        self.jobs: list[Sample] = []
        self.slots = list(slots)
        self.job_kinds: dict[str, Kind | None] = {}
        self.slot_kinds: dict[str, Kind | None] = {}
        keys = list(relevant)
        seen = set()
        for label, job in jobs:
            signature = tuple(map(job.lines.get, keys))
            if signature not in seen:
                seen.add(signature)
                self.jobs.append(Sample(label, job, router.route(job)))
                _note_kinds(self.job_kinds, job)
        for slot in self.slots:
            _note_kinds(self.slot_kinds, slot)


def _note_kinds(kinds: dict[str, Kind | None], ad: Ad) -> None:
    for key, line in ad.lines.items():
        kind = _kind(line_text(line))
        kinds[key] = kind if kinds.get(key, kind) == kind else None


def _kind(text: str) -> Kind | None:
    if text.startswith('"') and text.count('"') == 2 and text.endswith('"'):
        return "string"
    return "number" if text.lstrip("-").replace(".", "", 1).isdigit() else None
