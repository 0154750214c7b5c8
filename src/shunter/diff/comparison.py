"""Route the same jobs by two configurations, and count what differs."""

from __future__ import annotations

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from shunter.batch.request import Directive
from shunter.batch.slurm import directives_of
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
from shunter.memo import ReadSetMemo
from shunter.policy.outlook import Forecaster
from shunter.routing.loading import Paths, load_router
from shunter.routing.router import Outcome, Router, RouterKind
from shunter.sources import Sources
from shunter.text import clipped

# A job can make up attributes through COPY and RENAME, so both their number and their size need a limit.
MAX_COUNTERS = 5000
# An example costs as much as thirty jobs, since it is traced.
_EAGER_EXAMPLES = 100
_REQUEST_BYTES = 2000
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
    """Load both routers with the same stopped clock and the same random numbers.

    The old routes may be in the old syntax. The third result is as for `load_old_router`.
    """
    now = time.time()
    random.seed(0)
    before, departures = load_old_router(old, defaults, allow_commands, lambda: now, sources[0], kind=kind)
    random.seed(0)
    return before, load_router(new, defaults, allow_commands, lambda: now, sources[1], kind=kind), departures


def compare(old: Router, new: Router, jobs: Iterable[JobPair], ignored: Iterable[str] = ()) -> Comparison:
    """Route each job both ways, and count the differences.

    A directive is ignored along with its attributes. This seeds the `random` module, which both sides use.
    """
    replay = _Replay(old, new, ignored)
    for job in jobs:
        replay.add(job)
    return replay.result()


class _SharedRandomness:
    """Gives both sides the same random numbers for a job. Seeding is slow, so it waits for a draw."""

    def __init__(self, old: Router, new: Router) -> None:
        self._old, self._new = old.context, new.context
        self._seed = 0
        self._draws = -1

    def next_job(self, *, must_seed: bool) -> None:
        draws = self._old.unrepeatable + self._new.unrepeatable
        if must_seed or draws != self._draws:
            self._draws = draws
            self._seed += 1
            random.seed(self._seed)

    def rewind(self) -> None:
        if self._old.unrepeatable + self._new.unrepeatable != self._draws:
            random.seed(self._seed)


class _FlowCounts:
    """The counts for the jobs that take one pair of old and new routes."""

    __slots__ = ("changed", "counters", "jobs")

    def __init__(self) -> None:
        self.jobs = self.changed = 0
        self.counters: dict[DifferenceKind, dict[str, DifferenceCounter]] = defaultdict(dict)


class _Replay:
    """A comparison in progress."""

    def __init__(self, old: Router, new: Router, ignored: Iterable[str]) -> None:
        self._old, self._new = old, new
        # A new RouteName is reported as a change of route.
        self._ignored = {"routename", *map(str.lower, ignored)}
        self._randomness = _SharedRandomness(old, new)
        self._by_flow: dict[tuple[str | None, str | None], _FlowCounts] = defaultdict(_FlowCounts)
        self._skipped = self._unreadable = self._unlisted = self._examples = self._policy_only = 0
        self._forecasters = Forecaster(old.config, old.context), Forecaster(new.config, new.context)
        configs = self._forecasters[0].policy.config, self._forecasters[1].policy.config
        names = [name for each in self._forecasters for name in (*each.policy.settings, *each.policy.unknown)]
        self._policy_settings = list(changed_expressions(*configs, names, self._ignored))
        self._schedds = Schedds(old, new, self._ignored)
        self._requests = {
            router: ReadSetMemo[tuple[_Directives | None]](
                lambda _: _REQUEST_BYTES, context=router.context, only_repeats=True
            )
            for router in (old, new)
        }
        self._room = MAX_COUNTERS

    def add(self, pair: JobPair) -> None:
        job = pair.old
        if (arrivals := self._schedds.arrivals(pair)) is None:
            self._unreadable += job.error is not None
            self._skipped += job.error is None
            return
        self._randomness.next_job(must_seed=arrivals[0] is not arrivals[1])
        old = _outcome(self._old, arrivals[0])
        self._randomness.rewind()
        new = _outcome(self._new, arrivals[1])
        names = route_name(old), route_name(new)
        counts = self._by_flow[names]
        counts.jobs += 1
        is_changed = names[0] != names[1]
        if not is_changed and old.ad == new.ad and arrivals[0] is arrivals[1] and not self._policy_settings:
            return
        sides = Side("old", self._old, arrivals[0], old), Side("new", self._new, arrivals[1], new)
        if is_changed:
            counter = counts.counters["route"].setdefault("", DifferenceCounter(""))
            if counter.count(failures := (_failure_of(old), _failure_of(new))):
                counter.add_example(failures, Example(*names, 0, job.label, cause_of_move(*sides)))
        if old.ad is not None and new.ad is not None:
            keys = {key for key, _ in old.ad.pairs() ^ new.ad.pairs()}
            is_changed |= self._count_attributes(counts, job, sides, old.ad, new.ad, keys)
            is_changed |= self._count_directives(counts, job, sides, old.ad, new.ad, keys)
        if self._count_in_schedd(counts, job, *sides):
            self._policy_only += not is_changed
            is_changed = True
        counts.changed += is_changed

    def _count_in_schedd(self, counts: _FlowCounts, job: Job, old: Side, new: Side) -> bool:
        """Count a rejection, a change of policy or, for a job that neither side routes, of its attributes."""

        def count(name: str, fates: tuple[str, str], cause: Callable[[], Cause]) -> None:
            counter = counts.counters["policy"].setdefault(name, DifferenceCounter(name))
            if counter.count(fates):
                counter.add_example(fates, Example(*fates, 0, job.label, cause()))

        if cause := cause_of_rejection(old, new):
            before, after = ("rejected" if side.rejection else "accepted" for side in (old, new))
            if before != after:
                count("on submission", (before, after), lambda: cause)
            return before != after
        copies = old.outcome.ad, new.outcome.ad
        changes = (
            [*policy_changes(self._forecasters, (old.job, new.job), copies)] if self._policy_settings else []
        )
        for situation, was, now in changes:
            count(str(situation), (fate(was), fate(now)), partial(cause_of_fate, old, new, was, now))
        keys = set() if old.outcome.route or new.outcome.route else set(old.job.edits_to(new.job))
        return self._count_attributes(counts, job, (old, new), old.job, new.job, keys) or bool(changes)

    def _count_attributes(
        self, counts: _FlowCounts, job: Job, sides: tuple[Side, Side], old: Ad, new: Ad, keys: set[str]
    ) -> bool:
        counters, is_changed = counts.counters["attribute"], False
        for key in sorted(keys - self._ignored):
            before, after = values = old.text(key), new.text(key)
            if before == after:
                continue
            is_changed = True
            counter = counters.get(key[:_NAME_WIDTH])
            if counter is None:
                if not self._room:
                    self._unlisted += 1
                    continue
                self._room -= 1
                name = (old if after is None else new).spelling(key)
                counter = counters[key[:_NAME_WIDTH]] = DifferenceCounter(clipped(name, _NAME_WIDTH))
            if counter.count(values, self._examples >= _EAGER_EXAMPLES):
                self._examples += 1
                if is_private(key):
                    before, after = before and _PRIVATE, after and _PRIVATE
                counter.add_example(values, _example(before, after, job, cause_of_value(*sides, [key])))
        return is_changed

    def _directives(self, routed: Ad, router: Router) -> _Directives | None:
        self._randomness.rewind()
        # In a tuple, since a memo cannot keep None.
        return self._requests[router].result(routed, lambda ad: (directives_of(ad, router.context),))[0]

    def _count_directives(
        self, counts: _FlowCounts, job: Job, sides: tuple[Side, Side], old: Ad, new: Ad, keys: set[str]
    ) -> bool:
        before, after = self._directives(old, self._old), self._directives(new, self._new)
        if before == after:
            return False
        counters, is_changed = counts.counters["directive"], False
        for option, values, sources in _contrasted(before or (), after or ()):
            if before is None or after is None:
                sources = _DESTINATION
            if self._ignored.issuperset(keys.intersection(sources) or sources):
                continue
            is_changed = True
            counter = counters.get(option) or counters.setdefault(
                option, DifferenceCounter(option or "(extra)")
            )
            if counter.count(values):
                cause = cause_of_value(
                    *sides, [key for key in sources if key in keys] or [*sources, *sorted(keys)]
                )
                counter.add_example(values, _example(*values, job, cause))
        return is_changed

    def result(self) -> Comparison:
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
        )


def _outcome(router: Router, arrival: Arrival) -> Outcome:
    admission = arrival.admission
    if admission.rejection:
        return Outcome(None, None, f"the schedd rejects it at {admission.rejection.span}")
    return router.route(admission.ad)


def _failure_of(outcome: Outcome) -> object:
    return outcome.error.span if outcome.error else outcome.reason


def _example(old: str | None, new: str | None, job: Job, cause: Cause) -> Example:
    return Example(*contrast(old, new, _VALUE_WIDTH), 0, job.label, cause)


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
