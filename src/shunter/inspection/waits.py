"""Work out why idle jobs have no copy, under either router."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.syntax.nodes import Call, Node, references, walk
from shunter.classad.syntax.printer import format_value
from shunter.daemon.admission.dispatch import NO_ROUTE, Dispatcher
from shunter.daemon.admission.limits import Bucket, Limits
from shunter.daemon.job import (
    ACTIVE,
    COMPLETED,
    IDLE,
    REMOVED,
    WAIT_KIND,
    WAIT_REASON,
    JobId,
    id_order,
    is_claimed,
    status,
)
from shunter.daemon.queue import ChangeKind
from shunter.daemon.reasons import Wait, WaitKind
from shunter.daemon.settings import SettingReader, Settings
from shunter.inspection.installation import Installation
from shunter.inspection.queues import Answer, QueryError, id_of
from shunter.inspection.story import Cause
from shunter.routing.route import Route

_IS_UNROUTED = f'JobStatus == {IDLE} && (Managed isnt "External" || RoutedToJobId is undefined)'
_FACTS = "ClusterId", "ProcId", "Owner", "JobStatus", "QDate", "EnteredCurrentStatus", "ManagedManager"
_CLAIM = ("managed", "managedmanager")
# A constraint has to fit in one argument.
_CLUSTERS_AT_ONCE = 5000


class Reason(NamedTuple):
    """Why a job waits or is held: `cause` is a `Cause` or `WaitKind` value, and `text` is for people."""

    cause: str
    text: str


class Routed(NamedTuple):
    """A copy in the queue, cut down to a few attributes, with its source job if that was asked for."""

    copy: Ad
    source: Ad | None


class Place(NamedTuple):
    """A waiting job's position, from 1, among the `length` jobs that wait in its share of the same routes.

    `in_all_shares` counts the jobs that wait for those routes in any share.
    """

    position: int
    length: int
    in_all_shares: int


class _Queries(NamedTuple):
    copies: Answer
    claimed: Answer
    unrouted: Answer


def projection(nodes: Iterable[Node], *names: str) -> list[str]:
    """List the attributes to fetch to evaluate these expressions. Empty, meaning all, if one calls `eval`."""
    nodes = list(nodes)
    if any(type(part) is Call and part.name.lower() == "eval" for node in nodes for part in walk(node)):
        return []
    read = [reference.name for node in nodes for reference in references(node)]
    return list({name.lower(): name for name in [*names, *read] if name.isidentifier()}.values())


def arrival(job: Ad) -> tuple[int, tuple[int, int]]:
    """Return the sort key that orders waiting jobs by arrival, as Shunter's daemon does."""
    return job.integer("EnteredCurrentStatus") or job.integer("QDate") or 0, id_order(id_of(job))


def hook_failure(installation: Installation, source: Ad) -> Reason | None:
    """Return the hook failure that Shunter's daemon has recorded in a claimed job's ad.

    None if there is none, or if that daemon is not running.
    """
    state, wait = installation.state, Wait.of(source)
    is_followed = (
        state.kind == "shunter" and state.is_running and is_claimed(source, installation.router.name)
    )
    return Reason(*wait) if is_followed and wait and wait.kind is WaitKind.HOOK_FAILED else None


class WaitFinder:
    """Works out why idle jobs are not routed, by applying the routes and limits to the present queue.

    The ads that it fetches have enough attributes to evaluate the expression `extra` too. Given the one `job`
    that is of interest, it counts only the routes that this job matches. If a second schedd does not answer,
    no copy is counted, and `outage` says why.
    """

    def __init__(self, installation: Installation, extra: Node | None = None, job: Ad | None = None) -> None:
        self.outage = ""
        self._installation = installation
        self._router = router = installation.router
        self._is_unrouted = f"{installation.is_source} && {_IS_UNROUTED}"
        self._max_jobs = SettingReader(router.config).integer("JOB_ROUTER_MAX_JOBS", -1)
        self._is_counted, routes = installation.is_copy, router.routes
        if job is not None and self._max_jobs < 0:
            routes = list(router.conditions_met(job))
            names = ", ".join(format_value(route.name, old=True) for route in routes)
            self._is_counted += f" && member(RouteName, {{{names}}})"
        if installation.state.kind == "htcondor":
            for route in router.routes:
                route.share_by = None
        self._of_sources = [route.share_by.node for route in routes if route.share_by]
        self._of_sources += [extra] if extra else []

    @cached_property
    def _queries(self) -> _Queries:
        """Nothing is asked until a limit matters, and then everything at once."""
        installation, router, nodes = self._installation, self._router, self._of_sources
        conditions = [rule.condition for rule in router.eligibility.rules]
        conditions += filter(None, (route.requirements for route in router.routes))
        read = projection([*(each.node for each in conditions), *nodes], *_FACTS, WAIT_REASON, WAIT_KIND)
        counted = ["RouteName", "JobStatus", "RoutedFromJobId"] if nodes else ["RouteName", "JobStatus"]
        claimed = f'{installation.is_source} && Managed == "External"'
        return _Queries(
            installation.copies.select(self._is_counted, counted),
            installation.sources.select(claimed, projection(nodes, "ClusterId", "ProcId")) if nodes else list,
            installation.sources.select(self._is_unrouted, read),
        )

    @cached_property
    def routed(self) -> list[Routed]:
        """The router's copies. Their sources are fetched only if an expression is to be evaluated in them."""
        try:
            copies = self._queries.copies()
        except QueryError as error:
            if not self._installation.has_two_schedds:
                raise
            self.outage = error.message
            self._installation.unseen.append(f"the copies: {error.message}")
            return []
        sources = {id_of(source): source for source in self._queries.claimed()}
        return [Routed(copy, sources.get(copy.string("RoutedFromJobId") or "")) for copy in copies]

    @cached_property
    def dispatcher(self) -> Dispatcher:
        """A `Dispatcher`, which chooses routes as the daemon does, with the live copies counted."""
        router = self._router
        dispatcher = Dispatcher(router, Settings(router.name, self._max_jobs), Limits(time.time()))
        for number, (copy, source) in enumerate(self.routed):
            if (state := status(copy)) not in (REMOVED, COMPLETED):
                name = copy.string("RouteName") or ""
                route = dispatcher.routes.get(name.lower())
                share = route.share_of(source, router.context) if route and source else ""
                dispatcher.limits.place(str(number), name, None, state in ACTIVE, share)
        return dispatcher

    def unrouted(self) -> list[Ad]:
        """The idle jobs that have no copy, with the attributes that choosing a route reads."""
        return self._queries.unrouted()

    def reasons(self, jobs: Sequence[Ad]) -> dict[JobId, Reason]:
        """Return why each of these unrouted jobs waits.

        Only jobs that could be routed now are fetched whole.
        """
        found = {id_of(job): self._obstacle(job) for job in jobs}
        reasons = {job: each for job, each in found.items() if isinstance(each, Reason)}
        for ad in self._whole(sorted({id_order(job)[0] for job in found.keys() - reasons.keys()})):
            if isinstance(route := found.get(id_of(ad)), Route):
                reasons[id_of(ad)] = self._why_not_sent(ad, route)
        return reasons

    def reason(self, job: Ad) -> Reason:
        """Return why one job has not been routed. `job` must be its whole ad."""
        found = self._obstacle(job)
        return found if isinstance(found, Reason) else self._why_not_sent(job, found)

    def place_in_line(self, job: Ad) -> Place:
        """Return the job's position by arrival among those that wait in its share of the same routes."""

        def rooms(ad: Ad) -> set[Bucket]:
            buckets = () if self._router.why_ineligible(ad) else self.dispatcher.buckets(ad)
            return {bucket._replace(owner="") for bucket in buckets}

        own, job_id = rooms(job), id_of(job)
        others = [(ad, rooms(ad)) for ad in self.unrouted() if id_of(ad) != job_id]
        line = [ad for ad, its in others if its & own]
        routes = {bucket.route for bucket in own}
        on_routes = sum(any(bucket.route in routes for bucket in its) for _, its in others)
        return Place(1 + sum(arrival(ad) < arrival(job) for ad in line), 1 + len(line), 1 + on_routes)

    def _whole(self, clusters: list[int]) -> Iterator[Ad]:
        for start in range(0, len(clusters), _CLUSTERS_AT_ONCE):
            listed = ",".join(map(str, clusters[start : start + _CLUSTERS_AT_ONCE]))
            yield from self._installation.sources.select(
                f"{self._is_unrouted} && member(ClusterId, {{{listed}}})"
            )()

    def _obstacle(self, job: Ad) -> Reason | Route:
        """What keeps the job from every route, or else the route that it would take."""
        router, state = self._router, self._installation.state
        if state.kind == "shunter" and state.is_running and (recorded := Wait.of(job)):
            return Reason(*recorded)
        if not router.table.is_enabled and not state.is_running:
            # An embedded queue that has never been served has no routes to go by.
            return Reason(Cause.ROUTER_DOWN, "the router is not running")
        if not router.table.is_enabled:
            cause = next((f": {error.message}" for error in router.errors), "")
            return Reason(WaitKind.HALTED, f"the configuration stops all routing{cause}")
        # HTCondor's router claims a job before it tries to submit the copy.
        job = job.without(_CLAIM) if job.string("ManagedManager") == router.name else job
        if reason := router.why_ineligible(job):
            return Reason(WaitKind.INELIGIBLE, reason)
        if blocked := router.why_blocked(job):
            return Reason(WaitKind.NO_ROUTE, str(blocked))
        if not any(router.matches(job)):
            return Reason(*NO_ROUTE)
        chosen = self.dispatcher.choose(job)
        return Reason(*chosen) if isinstance(chosen, Wait) else chosen

    def _why_not_sent(self, job: Ad, route: Route) -> Reason:
        installation = self._installation
        hook = self._router.hooks.of(job).translate
        # The hook is not run here, and without it nothing can be said of the routed ad.
        plan = None if hook else self.dispatcher.send(id_of(job), job, route, int(time.time()))
        if isinstance(plan, Wait):
            return Reason(*plan)
        if plan and plan.kind is ChangeKind.EDIT and not plan.edits:
            return Reason(
                WaitKind.EDITED_IN_PLACE, f"route {route.name} has edited it in place, and still matches"
            )
        if not installation.state.is_running:
            return Reason(Cause.ROUTER_DOWN, "the router is not running")
        if outage := self.outage or installation.state.outage:
            return Reason(WaitKind.DESTINATION_DOWN, outage)
        if installation.stock_log and (failure := installation.stock_log.failures.get(id_of(job))):
            return Reason(WaitKind.REFUSED, failure)
        if installation.stock_log and installation.throttle(route.name):
            return Reason(WaitKind.THROTTLED, f"route {route.name} is throttled after failures")
        if installation.state.kind == "htcondor" and installation.state.configuration == "changed":
            text = f"the router has not read the edited files, by which it would take route {route.name}"
            return Reason(Cause.NOT_RELOADED, text)
        text = f"the router has yet to send it by route {route.name}"
        if hook:
            text += f", which takes the hook {hook.name}"
            if installation.state.kind == "htcondor":
                installation.unseen.append(f"whether {hook.name} fails, which only JOB_ROUTER_LOG says")
        return Reason(Cause.NOT_YET, text)
