"""Route the same jobs by two configurations, and count what differs."""

from __future__ import annotations

import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from shunter.batch.request import Directive
from shunter.batch.slurm import DirectiveMemo
from shunter.classad.ad import Ad
from shunter.classad.private import is_private
from shunter.convert.loading import load_old_router
from shunter.diagnostics import Finding
from shunter.diff.blame import Cause, Side, cause_of_move, cause_of_rejection, cause_of_value
from shunter.diff.differences import (
    Comparison,
    Difference,
    DifferenceCounter,
    DifferenceKind,
    Example,
    Flow,
    merged,
)
from shunter.diff.policy import cause_of_fate, fate, policy_changes
from shunter.diff.settings import changed_expressions, changed_settings, untried_routes
from shunter.diff.submission import Arrival, JobPair, Schedds
from shunter.excerpts import contrast
from shunter.explanation.job import route_name
from shunter.jobs import Job
from shunter.parallel import is_order_dependent
from shunter.policy.outlook import Forecaster
from shunter.routing.loading import Paths, load_router
from shunter.routing.router import Outcome, Router, RouterKind
from shunter.sources import Sources
from shunter.text import clipped

# A job can make up attributes through COPY and RENAME, so both their number and their size need a limit.
MAX_COUNTERS = 5000
# An example costs as much as thirty jobs, since it is traced.
_EAGER_EXAMPLES = 100
_NAME_WIDTH = 200
_VALUE_WIDTH = 400
_PRIVATE = "(private)"

_DESTINATION = ("gridresource", "jobuniverse")

_Directives = tuple[Directive, ...]
_Pair = tuple[str | None, str | None]


def load_both(
    old: Paths,
    new: Paths,
    defaults: bool = True,
    allow_commands: bool = False,
    kind: RouterKind | None = None,
    sources: tuple[Sources | None, Sources | None] = (None, None),
) -> tuple[Router, Router, list[Finding] | None]:
    """Load the old and the new router, with the same frozen clock and the same random numbers.

    Old routes in the old syntax are converted. The third result lists what that conversion could not carry
    over, and is None if there was nothing to convert.
    """
    now = time.time()
    random.seed(0)
    before, departures = load_old_router(old, defaults, allow_commands, lambda: now, sources[0], kind=kind)
    random.seed(0)
    after = load_router(new, defaults, allow_commands, lambda: now, sources[1], kind=kind)
    return before.refuse_if_unknown(), after.refuse_if_unknown(), departures


class _SharedRandomness:
    """Gives both sides the same random numbers for a job, whichever jobs came before it.

    Seeding the `random` module is slow, so unless `is_needed` it starts only once some job has drawn.
    """

    def __init__(self, old: Router, new: Router, is_needed: bool) -> None:
        self._old, self._new = old.context, new.context
        self.is_needed = is_needed
        self._seed = ""
        self._draws = 0

    def next_job(self, job: Job) -> None:
        self._seed = f"{job.label} {job.line}"
        self._draws = self._old.unrepeatable + self._new.unrepeatable
        if self.is_needed:
            random.seed(self._seed)

    def has_drawn(self) -> bool:
        return self._old.unrepeatable + self._new.unrepeatable != self._draws

    def rewind(self) -> None:
        if self.has_drawn():
            random.seed(self._seed)


class _Change(NamedTuple):
    """One difference for one job. `key` picks its counter, and `digest` is the hash of its two values."""

    kind: DifferenceKind
    key: str
    name: str
    digest: int


class _Examples(dict[_Change, Callable[[], Example]]):
    """How to make each change's example. These closures cannot leave a worker, so they pickle as empty."""

    def __reduce__(self) -> tuple[type[_Examples], tuple[()]]:
        return _Examples, ()


class Observation(NamedTuple):
    """The differences found by routing one job under both configurations.

    `flow` is the pair of old and new route names. It is None if the job was skipped, either as unreadable
    (see `error`) or because it is itself a routed copy. `is_policy_only` says that routing is the same, and
    only what the schedd does to the job differs. `ineligible` says why, if neither side tries a route.
    """

    flow: tuple[str | None, str | None] | None
    changes: Sequence[_Change] = ()
    examples: _Examples | None = None
    is_policy_only: bool = False
    error: Finding | None = None
    ineligible: str | None = None


_Found = tuple[_Change, Callable[[], Example]]


class _FlowCounts:
    """The counts for the jobs that take one pair of old and new routes."""

    __slots__ = ("changed", "counters", "jobs")

    def __init__(self) -> None:
        self.jobs = self.changed = 0
        self.counters: dict[DifferenceKind, dict[str, DifferenceCounter]] = defaultdict(dict)


class Replay:
    """Routes jobs under an old and a new configuration, and counts the differences.

    Pass each job to `observe`, which a worker process may do, and its result to `count`. Ignoring an
    attribute also ignores the Slurm directive made from it. This seeds the `random` module, which both sides
    use.
    """

    def __init__(self, old: Router, new: Router, ignored: Iterable[str] = ()) -> None:
        self._old, self._new = old, new
        # A new RouteName is reported as a change of route.
        self._ignored = {"routename", *map(str.lower, ignored)}
        self._randomness = _SharedRandomness(old, new, is_order_dependent(old, new))
        self._by_flow: dict[tuple[str | None, str | None], _FlowCounts] = defaultdict(_FlowCounts)
        self._skipped = self._unreadable = self._unlisted = self._examples = self._policy_only = 0
        self._ineligible = Counter[str]()
        self._forecasters = Forecaster(old.config, old.context), Forecaster(new.config, new.context)
        configs = self._forecasters[0].policy.config, self._forecasters[1].policy.config
        names = [name for each in self._forecasters for name in (*each.policy.settings, *each.policy.unknown)]
        self._policy_settings = list(changed_expressions(*configs, names, self._ignored))
        self._schedds = Schedds(old, new, self._ignored)
        self._requests = {router: DirectiveMemo(router.context) for router in (old, new)}
        self._room = MAX_COUNTERS

    def observe(self, pair: JobPair) -> Observation:
        """Route the job both ways, and list what differs."""
        job, randomness = pair.old, self._randomness
        if (arrivals := self._schedds.arrivals(pair)) is None:
            return Observation(None, error=job.error.finding() if job.error else None)
        randomness.next_job(job)
        old = _outcome(self._old, arrivals[0])
        randomness.rewind()
        new = _outcome(self._new, arrivals[1])
        flow = route_name(old), route_name(new)
        found: list[_Found] = []
        in_schedd: list[_Found] = []
        if flow[0] != flow[1] or old.ad != new.ad or arrivals[0] is not arrivals[1] or self._policy_settings:
            sides = Side("old", self._old, arrivals[0], old), Side("new", self._new, arrivals[1], new)
            found, in_schedd = (
                [*self._changes_in_routing(job, *sides)],
                [*self._changes_in_schedd(job, *sides)],
            )
        if not randomness.is_needed and randomness.has_drawn():
            randomness.is_needed = True
            return self.observe(pair)
        ineligible = None if old.route or new.route else self._why_ineligible(*arrivals)
        if not found and not in_schedd:
            return Observation(flow, ineligible=ineligible)
        examples = _Examples(found + in_schedd)
        return Observation(flow, [*examples], examples, not found, ineligible=ineligible)

    def count(self, observation: Observation, from_worker: Callable[[], Job] | None = None) -> None:
        """Add one job's observation to the totals.

        A worker process sends no examples, so `from_worker` must fetch the job in case one is needed.
        """
        flow, changes, examples, is_policy_only, error, ineligible = observation
        if flow is None:
            self._unreadable += error is not None
            self._skipped += error is None
            return
        counts = self._by_flow[flow]
        counts.jobs += 1
        counts.changed += bool(changes)
        self._policy_only += is_policy_only
        if ineligible:
            self._ineligible[ineligible] += 1
        for change in changes:
            kind, key, name, digest = change
            is_attribute, counters = kind == "attribute", counts.counters[kind]
            if key not in counters:
                if is_attribute and not self._room:
                    self._unlisted += 1
                    continue
                self._room -= is_attribute
                counters[key] = DifferenceCounter(name)
            if counters[key].count(digest, is_attribute and self._examples >= _EAGER_EXAMPLES):
                self._examples += is_attribute
                if from_worker and not examples:
                    examples = self.observe(JobPair(job := from_worker(), job)).examples
                if examples and change in examples:
                    counters[key].add_example(digest, examples[change]())

    def _why_ineligible(self, old: Arrival, new: Arrival) -> str | None:
        """Why the new router tries no route for the job, if the old one tries none either."""
        # Two access points have no routes to try.
        if not self._old.routes and not self._new.routes:
            return None
        # A source constraint that calls `random()` must get the numbers that it got in routing.
        self._randomness.rewind()
        if not self._old.why_ineligible(old.admission.ad):
            return None
        self._randomness.rewind()
        return self._new.why_ineligible(new.admission.ad)

    def _changes_in_routing(self, job: Job, old: Side, new: Side) -> Iterator[_Found]:
        before, after = old.outcome, new.outcome
        names = route_name(before), route_name(after)
        if names[0] != names[1]:
            change = _Change("route", "", "", hash((before.cause, after.cause)))
            yield change, lambda: Example(*names, 0, job.label, cause_of_move(old, new))
        if before.ad is not None and after.ad is not None and before.ad != after.ad:
            keys = {key for key, _ in before.ad.pairs() ^ after.ad.pairs()}
            yield from self._attribute_changes(job, (old, new), before.ad, after.ad, keys)
            yield from self._directive_changes(job, (old, new), before.ad, after.ad, keys)

    def _changes_in_schedd(self, job: Job, old: Side, new: Side) -> Iterator[_Found]:
        """A rejection, changes of policy or, for a job that neither side routes, of its attributes."""

        def found(name: str, fates: tuple[str, str], cause: Callable[[], Cause]) -> _Found:
            return _Change("policy", name, name, hash(fates)), lambda: Example(*fates, 0, job.label, cause())

        if cause := cause_of_rejection(old, new):
            before, after = ("rejected" if side.rejection else "accepted" for side in (old, new))
            if before != after:
                yield found("on submission", (before, after), lambda: cause)
            return
        if self._policy_settings:
            copies = old.outcome.ad, new.outcome.ad
            for situation, was, now in policy_changes(self._forecasters, (old.job, new.job), copies):
                yield found(
                    str(situation), (fate(was), fate(now)), partial(cause_of_fate, old, new, was, now)
                )
        if not old.outcome.route and not new.outcome.route:
            yield from self._attribute_changes(
                job, (old, new), old.job, new.job, set(old.job.edits_to(new.job))
            )

    def _attribute_changes(
        self, job: Job, sides: tuple[Side, Side], old: Ad, new: Ad, keys: set[str]
    ) -> Iterator[_Found]:
        for key in sorted(keys - self._ignored):
            before, after = values = old.text(key), new.text(key)
            if before != after:
                name = clipped((old if after is None else new).spelling(key), _NAME_WIDTH)
                shown = (before and _PRIVATE, after and _PRIVATE) if is_private(key) else values
                change = _Change("attribute", key[:_NAME_WIDTH], name, hash(values))
                yield change, partial(_example, shown, job, sides, [key])

    def _directives(self, routed: Ad, router: Router) -> _Directives | None:
        self._randomness.rewind()
        return self._requests[router].directives(routed)

    def _directive_changes(
        self, job: Job, sides: tuple[Side, Side], old: Ad, new: Ad, keys: set[str]
    ) -> Iterator[_Found]:
        before, after = self._directives(old, self._old), self._directives(new, self._new)
        for option, values, sources in _contrasted(before or (), after or ()) if before != after else ():
            if before is None or after is None:
                sources = _DESTINATION
            if not self._ignored.issuperset(keys.intersection(sources) or sources):
                suspects = [key for key in sources if key in keys] or [*sources, *sorted(keys)]
                change = _Change("directive", option, option or "(extra)", hash(values))
                yield change, partial(_example, values, job, sides, suspects)

    def result(self) -> Comparison:
        """The comparison of the jobs counted so far."""
        by_flow = self._by_flow
        flows = [Flow(*names, counts.jobs, counts.changed) for names, counts in by_flow.items()]
        flows.sort(key=_flow_order)

        def differences(kind: DifferenceKind) -> Iterator[Difference]:
            for old, new, _, _ in flows:
                yield from (
                    counter.difference(old, new) for counter in by_flow[old, new].counters[kind].values()
                )

        return Comparison(
            sum(flow.jobs for flow in flows),
            sum(flow.changed for flow in flows),
            self._skipped,
            self._unreadable,
            flows,
            list(differences("route")),
            merged(differences("attribute")),
            merged(differences("directive")),
            self._unlisted,
            changed_settings(self._old, self._new, self._ignored)
            + self._schedds.settings
            + self._policy_settings,
            list(untried_routes(self._old, self._new, {flow.new for flow in flows})),
            merged(differences("policy")),
            self._policy_only,
            dict(self._ineligible.most_common()),
        )


def _outcome(router: Router, arrival: Arrival) -> Outcome:
    admission = arrival.admission
    if admission.rejection:
        return Outcome(None, None, f"the schedd rejects it at {admission.rejection.span}")
    return router.route(admission.ad)


def _example(values: _Pair, job: Job, sides: tuple[Side, Side], keys: list[str]) -> Example:
    return Example(*contrast(*values, _VALUE_WIDTH), 0, job.label, cause_of_value(*sides, keys))


def _contrasted(old: _Directives, new: _Directives) -> Iterator[tuple[str, _Pair, tuple[str, ...]]]:
    """Each option whose lines differ, with those lines and the keys of the attributes behind them."""
    for option in sorted({directive.option for directive in set(old).symmetric_difference(new)}):
        before, after = ([each for each in side if each.option == option] for side in (old, new))
        values = _words(before), _words(after)
        if values[0] != values[1]:
            yield option, values, tuple(name.lower() for each in after + before for name in each.attributes)


def _words(directives: list[Directive]) -> str | None:
    return " ".join(str(directive).removeprefix("#SBATCH ") for directive in directives) or None


def _flow_order(flow: Flow) -> tuple[object, ...]:
    """A sort key: jobs that stop being routed, then other moves, then the rest; the larger first."""
    return flow.old == flow.new, flow.new is not None, -flow.jobs, flow.old or "", flow.new or ""
