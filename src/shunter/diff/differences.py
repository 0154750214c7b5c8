"""The result of comparing two configurations, and counters that build it in bounded memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

from shunter.diagnostics import Finding
from shunter.diff.blame import Cause
from shunter.diff.settings import Setting

DifferenceKind = Literal["route", "attribute", "directive", "policy"]

MAX_EXAMPLES = 4


class Flow(NamedTuple):
    """Counts the jobs that take the route `old` under one configuration and `new` under the other.

    None stands for no route. `changed` counts those of the `jobs` for which anything differs.
    """

    old: str | None
    new: str | None
    jobs: int
    changed: int


class Example(NamedTuple):
    """One pair of old and new values, and how many jobs have it.

    None means absent. `job` is one such job, and `cause` the line responsible for its change.
    """

    old: str | None
    new: str | None
    jobs: int
    job: str
    cause: Cause


class Difference(NamedTuple):
    """A change of route, of one attribute or sbatch option, or of what policy does in one situation.

    `examples` need not cover all `jobs`.
    """

    name: str
    jobs: int
    routes: list[tuple[str | None, str | None]]
    examples: list[Example]

    @property
    def others(self) -> int:
        """The number of jobs with other values than the examples'."""
        return self.jobs - sum(example.jobs for example in self.examples)


class Comparison(NamedTuple):
    """All the differences between two configurations over a set of jobs.

    `jobs` counts those that were routed both ways, and `unlisted` the differences past the limit on those
    kept. `untried` are the new or edited routes that no job took. `policy_only` counts the changed jobs that
    differ only in the schedd. `ineligible` counts, by reason, the jobs for which neither side tries a route.
    If the old routes were converted from the old syntax, `conversion` lists what could not be carried over.
    """

    jobs: int
    changed: int
    skipped: int
    unreadable: int
    flows: list[Flow]
    routes: list[Difference]
    attributes: list[Difference]
    directives: list[Difference]
    unlisted: int
    settings: list[Setting]
    untried: list[str]
    policy: list[Difference]
    policy_only: int
    ineligible: dict[str, int]
    conversion: list[Finding] | None = None

    @property
    def is_all_ineligible(self) -> bool:
        """Whether there are jobs, but the replay says nothing about the routes, since none was tried."""
        return 0 < self.jobs == sum(self.ineligible.values())

    @property
    def moves(self) -> list[Flow]:
        """The job counts for each pair of an old route and a different new one. None is no route."""
        return [flow for flow in self.flows if flow.old != flow.new]

    @property
    def losses(self) -> list[Difference]:
        """The changes of route that leave jobs with no route. They come first in `routes`."""
        return [each for each in self.routes if each.routes[0][1] is None]

    @property
    def lost(self) -> int:
        """The number of jobs that are no longer routed."""
        return sum(flow.jobs for flow in self.moves if flow.new is None)

    @property
    def gained(self) -> int:
        """The number of jobs that are newly routed."""
        return sum(flow.jobs for flow in self.moves if flow.old is None)

    @property
    def moved(self) -> int:
        """The number of jobs that take another route."""
        return sum(flow.jobs for flow in self.moves) - self.lost - self.gained

    @property
    def edited(self) -> int:
        """The number of jobs that keep their route, but whose routed ad or Slurm directives change."""
        return self.changed - sum(flow.jobs for flow in self.moves) - self.policy_only


class DifferenceCounter:
    """Counts the jobs with one difference, such as a changed attribute, for one old and new route.

    It keeps a few examples. Values are counted by their hashes, since they can be huge.
    """

    __slots__ = ("_counts", "_examples", "_jobs", "_name")

    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs = 0
        self._counts: dict[int, int] = {}
        self._examples: dict[int, Example] = {}

    def count(self, values: Hashable, only_repeats: bool = False) -> bool:
        """Count a job with these old and new values. Returns whether to call `add_example` for them.

        With `only_repeats`, once there is one example, other values get one only when they recur.
        """
        self._jobs += 1
        key = hash(values)
        if key in self._counts:
            self._counts[key] += 1
            return key not in self._examples
        if len(self._counts) == MAX_EXAMPLES:
            return False
        self._counts[key] = 1
        return not (only_repeats and self._examples)

    def add_example(self, values: Hashable, example: Example) -> None:
        """Keep the example for these values."""
        self._examples[hash(values)] = example

    def difference(self, old: str | None, new: str | None) -> Difference:
        """Return the counts and examples as a `Difference` for jobs going from route `old` to `new`."""
        examples = [example._replace(jobs=self._counts[key]) for key, example in self._examples.items()]
        return Difference(self._name, self._jobs, [(old, new)], _commonest_first(examples))


def merged(differences: Iterable[Difference]) -> list[Difference]:
    """Join the differences that the same lines cause on several routes, and sort by the jobs affected."""
    alike: dict[object, list[Difference]] = {}
    totals = Counter[str]()
    for each in differences:
        causes = frozenset(example.cause for example in each.examples)
        alike.setdefault((each.name.lower(), causes), []).append(each)
        totals[each.name.lower()] += each.jobs
    joined = map(_joined, alike.values())
    return sorted(joined, key=lambda each: (-totals[each.name.lower()], each.name.lower(), -each.jobs))


def _joined(parts: list[Difference]) -> Difference:
    parts.sort(key=lambda part: -part.jobs)
    examples: dict[object, Example] = {}
    for part in parts:
        for example in part.examples:
            key = example.old, example.new, example.cause
            first = examples.get(key)
            examples[key] = first._replace(jobs=first.jobs + example.jobs) if first else example
    kept = _commonest_first(examples.values())[:MAX_EXAMPLES]
    return Difference(
        parts[0].name, sum(part.jobs for part in parts), [part.routes[0] for part in parts], kept
    )


def _commonest_first(examples: Iterable[Example]) -> list[Example]:
    """Sort examples by their jobs, but list each cause once before any is repeated."""
    firsts: dict[Cause, Example] = {}
    repeats = []
    for example in sorted(examples, key=lambda example: -example.jobs):
        if firsts.setdefault(example.cause, example) is not example:
            repeats.append(example)
    return [*firsts.values(), *repeats]
