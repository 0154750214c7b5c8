"""Choose a job's route and make the routed ad. Every command and the daemon come through here."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from itertools import chain, count, filterfalse
from typing import TYPE_CHECKING, Literal, NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.context import Context
from shunter.classad.size import check_size
from shunter.classad.values import ERROR, is_true
from shunter.config.errors import raise_if_unknown
from shunter.config.table import Config
from shunter.diagnostics import Code, Finding, RefusedError, ShunterError
from shunter.memo import ReadSetMemo
from shunter.routing.eligibility import Eligibility
from shunter.routing.hooks.settings import JobHooks
from shunter.routing.prefilter import Prefilter
from shunter.routing.route import Route
from shunter.routing.routed_ad import RouterEdits
from shunter.routing.umbrella import QUERY_AD, Blocked, Umbrella
from shunter.transform.condition import Condition
from shunter.transform.replay import Program
from shunter.transform.run import Run, Skipped, TransformError
from shunter.transform.statements import Transform
from shunter.transform.step import failure, observe

if TYPE_CHECKING:
    from shunter.transform.trace import Trace

# Whose matching to follow. HTCondor's router has a first stage (see `umbrella`) that Shunter's daemon lacks.
RouterKind = Literal["htcondor", "shunter"]
ROUTER_KINDS: tuple[RouterKind, ...] = ("htcondor", "shunter")

_NO_ROUTES = frozenset[Route]()
# The first open route whose condition a job meets, and what keeps HTCondor's router from trying it.
_Screening = tuple[Route | None, Blocked | None]


class RouteTable(NamedTuple):
    """The routes and transforms that HTCondor would load from a configuration.

    `order` may name a route twice, which weights it in round robin. `dropped` are the listed routes that
    HTCondor would discard. Nothing is routed unless `is_enabled`; `disabled_by` then says why. `name` is the
    router's own, and `pre` and `post` are the transforms that run before and after every route.
    """

    name: str
    source_constraint: Condition | None
    pre: list[Transform]
    order: list[Route]
    post: list[Transform]
    dropped: list[Transform]
    round_robin: bool
    is_enabled: bool
    disabled_by: list[Finding]


class Outcome(NamedTuple):
    """The result of routing one job: its `route` and routed `ad`, or no `ad` and a `reason`.

    If a transform failed, `route` and `error` are set too. `skipped` are the statements that did nothing.
    `blocked` is set if the job meets a route's condition but HTCondor's router would not get to try it.
    """

    route: Route | None
    ad: Ad | None
    reason: str = ""
    error: TransformError | None = None
    skipped: Iterable[Skipped] = ()
    blocked: Blocked | None = None

    @property
    def cause(self) -> Hashable:
        """A key for grouping the jobs that are not routed for one cause.

        It is the position of the statement if a transform failed, since that message may quote each job's own
        text. Otherwise it is `reason`.
        """
        return self.error.span if self.error else self.reason


class Router:
    """Chooses each job's route and makes its routed ad, by one configuration. It is not thread-safe.

    `kind` says whose matching to follow: "htcondor" or "shunter". If `findings` include errors, it still
    routes as HTCondor would with that configuration.
    """

    def __init__(
        self, table: RouteTable, config: Config, context: Context, findings: list[Finding], kind: RouterKind
    ) -> None:
        self.table = table
        self.config = config
        self.context = context
        self.findings = findings
        self.kind = kind
        self.name = table.name
        self.routes = list(dict.fromkeys(table.order))
        self.hooks = JobHooks(config, context, findings)
        # Turned off by those who try made-up jobs, or who must cause no side effects.
        self.runs_hooks = True
        # Turned off by those who must go on. A default that is unknown here then fails only its job.
        self.refuses_unknown_values = True
        self._turns = count()
        self._edits = Cache[Route, RouterEdits](
            partial(RouterEdits, table.name, release=config.release), lambda _: 0
        )
        self._prefilter = Prefilter(table.order)
        self.forget()
        if self.umbrella and self.umbrella.findings:
            findings += self.umbrella.findings
            self.table = table._replace(
                is_enabled=False, disabled_by=table.disabled_by + self.umbrella.findings
            )

    def forget(self) -> None:
        """Drop memoized results, so that changes to included files and home folders are noticed."""
        table = self.table
        self._pre, self._post = Program(table.pre), Program(table.post)
        self._screenings = ReadSetMemo[_Screening](context=self.context, only_repeats=True)
        self._programs = Cache[Route, Program](_compile_route, lambda _: 0)
        constraint, is_htcondor = table.source_constraint, self.kind == "htcondor"
        self.eligibility = Eligibility(
            table.name, constraint, self.context, QUERY_AD if is_htcondor else None
        )
        self.umbrella = Umbrella(self.routes, constraint, self.context) if is_htcondor else None

    @property
    def errors(self) -> list[Finding]:
        """The findings that make the configuration unfit to route by."""
        return [finding for finding in self.findings if finding.severity == "error"]

    def route_named(self, name: str) -> Route | None:
        """Return the route with this name, ignoring case, or None if there is none."""
        return next((route for route in self.routes if route.name.lower() == name.lower()), None)

    def refuse_if_broken(self) -> Router:
        """Return the router, or raise RefusedError if its configuration has errors."""
        if errors := self.errors:
            raise RefusedError(errors)
        return self

    def refuse_if_unknown(self) -> Router:
        """Return the router, or raise RefusedError if its configuration needs an unknown value.

        That is the value of one of HTCondor's built-in defaults that Shunter has no record of.
        """
        if errors := [each for each in self.errors if each.code is Code.UNKNOWN_VALUE]:
            raise RefusedError(errors)
        return self

    def route(self, job: AdView, trace: Trace | None = None) -> Outcome:
        """Choose a route for a job and make the routed ad, ignoring limits such as MaxJobs.

        The job is not changed. If it is not routed, the outcome's `reason` says why.
        """
        if reason := self.why_ineligible(job):
            return Outcome(None, None, reason)
        if trace is None and not self.table.round_robin:
            route, blocked = self._screenings.result(job, self._screen)
        else:
            route, blocked = self._try_in_turn(job, trace)
        if blocked:
            return Outcome(None, None, str(blocked), blocked=blocked)
        if route is None:
            return Outcome(None, None, "no route matches")
        return self.send(job, route, trace)

    def why_ineligible(self, job: AdView) -> str | None:
        """Why no route is even tried for the job, or None if it is eligible."""
        if not self.table.is_enabled:
            return "the configuration disables all routing"
        return self.eligibility.failure(job) or None

    def conditions_met(self, job: AdView, trace: Trace | None = None) -> Iterator[Route]:
        """The routes whose own conditions hold, in order. Later ones are tried only when asked for."""
        # HTCondor takes a condition that it fails to evaluate for true.
        context, circular = self.context, self.kind == "htcondor" or ERROR
        for route in self._prefilter.candidates(job) if trace is None else self.table.order:
            value = route.requirements is None or route.requirements.value(job, context, None, circular)
            if trace is not None:
                trace.attempted(route.name, value)
            if value is True or is_true(value):
                yield route

    def why_blocked(self, job: AdView) -> Blocked | None:
        """Return why the umbrella constraint rejects a job that meets a route's condition.

        None if it does not, or if Shunter's matching is followed.
        """
        return self.screen(job)[1] if self.umbrella else None

    def screen(self, job: AdView, full: frozenset[Route] = _NO_ROUTES) -> _Screening:
        """Return the first route whose condition the job meets, and why HTCondor's router would not try it.

        Either may be None. `full` are the routes that are at their job limits, and so are left out.
        """
        return self._screenings.result(job, partial(self._screen, full=full), full or None)

    def _screen(self, job: AdView, full: frozenset[Route] = _NO_ROUTES) -> _Screening:
        route = next(filterfalse(full.__contains__, self.conditions_met(job)), None)
        return route, self.umbrella.blocks(job, route, full) if route and self.umbrella else None

    def _try_in_turn(self, job: AdView, trace: Trace | None) -> _Screening:
        """As `_screen`, but with round robin, and with each condition that is tried noted in the trace."""
        met = self.conditions_met(job, trace)
        if (first := next(met, None)) is None:
            return None, None
        blocked = (
            self.umbrella.blocks(job, first, _NO_ROUTES) if trace and self.umbrella else self.why_blocked(job)
        )
        if blocked:
            # No route takes the job, so an explanation needs them all.
            list(met)
            return None, blocked
        return self.choose(chain([first], met)), None

    def matches(self, job: AdView) -> Iterator[Route]:
        """Yield the routes whose conditions an eligible job meets, in order.

        There are none if HTCondor's router is being followed and its umbrella constraint rejects the job.
        """
        return iter(()) if self.why_blocked(job) else self.conditions_met(job)

    def choose(self, candidates: Iterable[Route]) -> Route | None:
        """Pick the first matching route or, with round robin, the next in turn. None if there are none."""
        if not self.table.round_robin:
            return next(iter(candidates), None)
        routes = list(candidates)
        return routes[next(self._turns) % len(routes)] if routes else None

    def send(
        self, job: AdView, route: Route, trace: Trace | None = None, translated: AdView | None = None
    ) -> Outcome:
        """Apply the transforms for an already chosen route to a copy of the job, and return the outcome.

        `translated` is the ad from a translate hook that has already run. Without it, the job's translate
        hook, if any, is run here. Raises ConfigError if that hook is not allowed to run or, with
        `refuses_unknown_values`, if a statement needs a built-in HTCondor default that Shunter does not know.
        """
        context = self.context
        hook = self.hooks.of(job).translate if translated is None and self.runs_hooks else None
        if hook and not self.config.allow_commands:
            raise hook.not_allowed()
        run = Run((job if translated is None else translated).copy(), self.config, context, trace)
        try:
            if hook:
                from shunter.routing.hooks.offline import translate

                observe(run, hook, partial(translate, hook, route, job))
            if route.edits_in_place(job, context):
                self._transform(run, route)
            else:
                edits = self._edits[route]
                observe(run, None, lambda run: edits.renew(run.ad, route.is_sandboxed(job, context), context))
                self._transform(run, route)
                observe(run, None, lambda run: edits.link(run.ad, job_id(job)))
                if route.use_shared_proxy:
                    # Only the daemon has a use for the file, but the job fails without one.
                    route.shared_proxy_file(job, context)
            check_size(run.ad)
        except ShunterError as cause:
            error = failure(cause, route.span)
            if self.refuses_unknown_values:
                raise_if_unknown(error)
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


def job_id(job: AdView) -> str:
    """The job's id, such as `12.0`. A missing part counts as 0."""
    return f"{job.text('clusterid') or 0}.{job.text('procid') or 0}"
