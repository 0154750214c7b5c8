"""Choose a job's route and make the routed ad. Every command and the daemon come through here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.config.table import Config
from shunter.diagnostics import Finding, RefusedError, ShunterError
from shunter.routing.choice import Choice
from shunter.routing.eligibility import Eligibility
from shunter.routing.route import Route
from shunter.routing.routed_ad import Derivation
from shunter.transform.condition import Condition
from shunter.transform.replay import Program
from shunter.transform.run import Run, Skipped, TransformError
from shunter.transform.statements import Transform
from shunter.transform.step import failure, observe

if TYPE_CHECKING:
    from shunter.transform.trace import Trace


class RouteTable(NamedTuple):
    """What HTCondor would run. `order` may name a route twice, which weights it in round robin.

    `dropped` are the listed routes that HTCondor would discard. It routes nothing unless `is_enabled`.
    """

    name: str
    source_constraint: Condition | None
    pre: list[Transform]
    order: list[Route]
    post: list[Transform]
    dropped: list[Transform]
    round_robin: bool
    is_enabled: bool


class Outcome(NamedTuple):
    """An unrouted job has a `reason` and no `ad`; and a `route` and `error` if a transform failed."""

    route: Route | None
    ad: Ad | None
    reason: str = ""
    error: TransformError | None = None
    skipped: Iterable[Skipped] = ()


class Router:
    """Not safe for threads. With errors among its `findings`, it does what HTCondor would do regardless."""

    def __init__(self, table: RouteTable, config: Config, context: Context, findings: list[Finding]) -> None:
        self.table = table
        self.config = config
        self.context = context
        self.findings = findings
        self.name = table.name
        self.routes = list(dict.fromkeys(table.order))
        self._turns = count()
        self._derivations = Cache[Route, Derivation](partial(Derivation, table.name), lambda _: 0)
        self.forget()

    def forget(self) -> None:
        """Drop what was learnt from earlier jobs, which may rest on home folders and included files."""
        table = self.table
        self._pre, self._post = Program(table.pre), Program(table.post)
        self._programs = Cache[Route, Program](_compile_route, lambda _: 0)
        self.eligibility = Eligibility(table.name, table.source_constraint)
        self._choice = Choice(table.order, wants_all=table.round_robin)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def refuse_if_broken(self) -> Router:
        if errors := self.errors:
            raise RefusedError(errors)
        return self

    def route(self, job: Ad, trace: Trace | None = None) -> Outcome:
        """Route one job, whatever the routes' limits. The job is left as it is."""
        run = Run(job, self.config, self.context, trace)
        if reason := self._why_ineligible(run):
            return Outcome(None, None, reason)
        route = self.choose(self._choice.matches(run)) if self.table.round_robin else self._choice.first(run)
        return Outcome(None, None, "no route matches") if route is None else self._outcome(run, route)

    def why_ineligible(self, job: Ad) -> str | None:
        return self._why_ineligible(Run(job, self.config, self.context)) or None

    def matches(self, job: Ad) -> Iterator[Route]:
        """The routes whose conditions hold, in order. Later ones are tried only when asked for."""
        return self._choice.matches(Run(job, self.config, self.context))

    def choose(self, candidates: Iterable[Route]) -> Route | None:
        """The first or, with round robin, the one whose turn it is."""
        if not self.table.round_robin:
            return next(iter(candidates), None)
        routes = list(candidates)
        return routes[next(self._turns) % len(routes)] if routes else None

    def send(self, job: Ad, route: Route, trace: Trace | None = None) -> Outcome:
        """Route the job by a route already chosen."""
        return self._outcome(Run(job, self.config, self.context, trace), route)

    def _why_ineligible(self, run: Run) -> str:
        return (
            self.eligibility.failure(run)
            if self.table.is_enabled
            else "the configuration disables all routing"
        )

    def _outcome(self, run: Run, route: Route) -> Outcome:
        job, context = run.ad, self.context
        run.ad = job.copy()
        try:
            if route.edits_in_place(job, context):
                self._transform(run, route)
            else:
                edits = self._derivations[route]
                observe(run, None, lambda run: edits.renew(run.ad, route.is_sandboxed(job, context), context))
                self._transform(run, route)
                observe(run, None, lambda run: edits.link(run.ad, job_id(job)))
                if route.use_shared_proxy:
                    # Only the daemon has a use for the file, but the job fails without one.
                    route.shared_proxy_file(job, context)
        except ShunterError as cause:
            error = failure(cause, route.span)
            place = f"transform failed at {error.span}: " if isinstance(cause, TransformError) else ""
            reason = place + error.message
            return Outcome(route, None, reason, error, run.skipped)
        return Outcome(route, run.ad, "", None, run.skipped)

    def _transform(self, run: Run, route: Route) -> None:
        self._pre.run(run)
        self._programs[route].run(run)
        self._post.run(run)


def _compile_route(route: Route) -> Program:
    return Program([route.transform], guarded=False)


def job_id(job: Ad) -> str:
    """Such as `12.0`; a job that has no cluster is in cluster 0."""
    get = job.lines.get
    return f"{get('clusterid', '0').rpartition(' = ')[2]}.{get('procid', '0').rpartition(' = ')[2]}"
