"""Route one job with tracing on, and build the explanation of the result."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from shunter.batch.request import SlurmRequest
from shunter.batch.slurm import lost_memory, slurm_destination, slurm_request
from shunter.classad.ad import Ad, line_name, line_text
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate_attribute
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.printer import format_value
from shunter.diagnostics import Span
from shunter.explanation.attempts import (
    Attempt,
    AttemptExplainer,
    Obstacle,
    first_stage_obstacle,
    obstacles,
    rejection_obstacle,
)
from shunter.explanation.notes import Note, ignored_policy, missing_maps
from shunter.explanation.policy import PolicyEvent, policy_events
from shunter.explanation.provenance import Input, Origin, Provenance, UnusedStatement, Write, flattened
from shunter.match.queueing import hold_reason
from shunter.policy.outlook import Forecaster
from shunter.routing.router import Outcome, Router
from shunter.submit.command_table import attribute_for
from shunter.submit.schedd import Admission, ScheddRules
from shunter.transform.trace import Trace

# What the stock transforms write for each other, and not for the batch system.
_BOOKKEEPING = re.compile(
    r"orig_.*|(remote_)?original.*|authtoken.*|condorce.*|job_glidein_.*|glidein.*isgood"
    r"|job(cpus|gpus|memory|isrunning)|routedjob|osg_environment"
)


class AttributeChange(NamedTuple):
    """An attribute that routing wrote: its value in the job, and its final one. None means absent.

    The line at `span` wrote it last. If that is a stock line, `site_inputs` are the site's lines that fed it.
    `overwritten` are the site's earlier writes that had no effect. `is_routine` marks the router's own resets
    and the stock transforms' bookkeeping. `remark` is a warning about the write, or empty.
    """

    attribute: str
    old: str | None
    new: str | None
    origin: Origin
    span: Span | None
    transform: str
    site_inputs: tuple[Input, ...]
    overwritten: tuple[Write, ...]
    is_routine: bool
    remark: str


class AttributeHistory(NamedTuple):
    """Every write to one attribute.

    `final` is its last expression, `value` what that evaluates to, and `inputs` what went into it. `misses`
    are the statements that could have written it and did not.
    """

    attribute: str
    original: str | None
    final: str | None
    value: str | None
    writes: list[Write]
    inputs: list[Input]
    misses: list[UnusedStatement]


class Explanation:
    """Why a job was routed as it was.

    `outcome` is what `Router.route` gives. `route` and `slurm` are None if the job goes to no route, or not
    to Slurm. `verdicts` summarises `attempts`, which cost far more to work out. `hold_reason` is None unless
    the job is held. For a job from a submit file, `submission` has the edits of the schedd's transforms, and
    `rejection` says why the schedd refuses it, if it does.
    """

    def __init__(
        self,
        explainer: Explainer,
        job: Ad,
        outcome: Outcome,
        trace: Trace,
        queued: Ad | None = None,
        admission: Admission | None = None,
    ) -> None:
        router, attempts, job = explainer.router, explainer.attempts, job.copy()
        self.outcome = outcome
        self.route = route_name(outcome)
        self.history = Provenance(router, job, outcome.route, trace)
        self.submission = explainer.schedd.edits(admission.submitted) if admission else []
        self.rejection = None
        if admission and admission.rejection:
            self.rejection = rejection_obstacle(explainer.schedd, job, admission.rejection)
        is_tried = outcome.route or trace.attempts or self.rejection
        self.obstacles: list[Obstacle] = [] if is_tried else obstacles(router, job)
        self.verdicts = (
            {} if self.obstacles or self.rejection else attempts.verdicts(job, outcome.route, trace)
        )
        if outcome.blocked:
            self.obstacles.append(first_stage_obstacle(router, job, outcome.blocked))
        self.faulty_routes = attempts.faulty
        self.slurm = None if self.rejection else _request_of(router, job, outcome)
        self._queued = job if queued is None else queued
        self.hold_reason = hold_reason(self._queued)
        self._explainer, self._context = explainer, router.context

    def attempt(self, route: str) -> Attempt:
        """What came of trying one of the routes in `verdicts`."""
        return self._explainer.attempts.explained(self.history.job, route, self.verdicts[route])

    @cached_property
    def attempts(self) -> list[Attempt]:
        """What came of trying each route, in order."""
        return [*map(self.attempt, self.verdicts)]

    @cached_property
    def changes(self) -> list[AttributeChange]:
        """The attributes that routing changed, in the order of their last writes."""
        keys = () if self.outcome.ad is None else self.history.written()
        return [*filter(None, map(self._change, keys))]

    @cached_property
    def policy(self) -> list[PolicyEvent]:
        """What hold and remove policy does to the job and to its routed copy."""
        if self.rejection:
            return []
        return list(policy_events(self._explainer.forecaster, self._queued, self.outcome.ad, self.history))

    @cached_property
    def notes(self) -> list[Note]:
        """Faults of the configuration that bear on this job, though they do not stop the router."""
        router = self._explainer.router
        tried = (route.requirements for route in router.routes if route.name in self.verdicts)
        subjects = dict.fromkeys(filter(None, (*tried, *(event.subject for event in self.history.events))))
        return [*missing_maps(router, subjects), *ignored_policy(self._explainer.forecaster.policy)]

    def story(self, attribute: str) -> AttributeHistory:
        """Return every write to an attribute, with its inputs and the statements that could have set it.

        If a transform failed, the history ends at the failure.
        """
        key, history = attribute.lower(), self.history
        line, writes = history.final_line(key), history.writes(key)
        name = line_name(line) if line else writes[-1].attribute if writes else attribute
        final = line and line_text(line)
        value = None if self.outcome.ad is None else shown_value(self.outcome.ad, key, self._context)
        inputs = history.inputs(key)
        misses = list(history.misses(key, inputs))
        earlier = [
            Write(each.attribute, each.old, each.new, "site", each.span, each.statement, each.transform, -1)
            for each in self.submission
            if each.attribute.lower() == key
        ]
        original = earlier[0].old if earlier else history.job.text(key)
        return AttributeHistory(name, original, final, value, earlier + writes, inputs, misses)

    def _change(self, key: str) -> AttributeChange | None:
        history = self.history
        writes = history.writes(key)
        name, _, new, origin, span, _, transform, _ = last = writes[-1]
        old, is_by_site = writes[0].old, "site" in [write.origin for write in writes]
        overwritten = tuple(self._overwritten(key, writes)) if is_by_site else ()
        if old == new and not overwritten:
            return None
        is_fed = origin == "stock" and history.may_depend_on_site(key)
        site_inputs = _site_inputs(history.inputs(key)) if is_fed else ()
        is_bookkeeping = not site_inputs if key == "cerequirements" else bool(_BOOKKEEPING.fullmatch(key))
        is_routine = not is_by_site and (origin == "router" or is_bookkeeping)
        remark = self._remark(key, last) if origin == "site" else ""
        return AttributeChange(
            name, old, new, origin, span, transform, site_inputs, overwritten, is_routine, remark
        )

    def _overwritten(self, key: str, writes: list[Write]) -> Iterator[Write]:
        kept = len(writes) - 1
        while kept and self.history.builds_on_old_value(key, writes[kept]):
            kept -= 1
        earlier = [write for write in writes[:kept] if write.origin == "site" and write.new != writes[-1].new]
        used = {each.span for each in flattened(self.history.inputs(key))} if earlier else set()
        return (write for write in earlier if write.span not in used)

    def _remark(self, key: str, write: Write) -> str:
        meant = attribute_for(key) if write.new is not None else None
        if not meant or meant.lower() == key:
            return ""
        is_read = any(key in event.read for event in self.history.events[write.step + 1 :])
        return "" if is_read else f"nothing reads this: it is a submit command, whose attribute is {meant}"


def explain(router: Router, job: Ad) -> Explanation:
    """Route the job and explain the result. With round robin this takes a turn, as `router.route` does."""
    return Explainer(router).explain(job)


class Explainer:
    """Explains jobs under one router, and shares work between them."""

    def __init__(self, router: Router) -> None:
        self.router = router
        self.attempts = AttemptExplainer(router)

    @cached_property
    def forecaster(self) -> Forecaster:
        """Predicts when the schedd's hold and remove policy will act on a job."""
        return Forecaster(self.router.config, self.router.context)

    @cached_property
    def schedd(self) -> ScheddRules:
        """The job transforms and submit requirements of the router's schedd."""
        return ScheddRules(self.router.config, self.router.context.clock)

    def explain(self, job: Ad, queued: Ad | None = None, admission: Admission | None = None) -> Explanation:
        """Route a job with tracing on, and explain the result.

        For a job from a submit file, `admission` is what the schedd made of it. If the schedd rejects the
        job, it is not routed. `queued` is the ad as it stands in the queue, if `job` was altered so that it
        could be routed.
        """
        trace = Trace()
        if admission and admission.rejection:
            outcome = Outcome(None, None, f"the schedd rejects it: {admission.rejection.message}")
        else:
            outcome = self.router.route(job, trace)
        return Explanation(self, job, outcome, trace, queued, admission)


def route_name(outcome: Outcome) -> str | None:
    """The name of the route that the job took, or None if it was not routed."""
    return outcome.route.name if outcome.route and outcome.ad is not None else None


def shown_value(ad: Ad, name: str, context: Context) -> str | None:
    """An attribute's value as text, or None if the ad lacks it."""
    if name not in ad:
        return None
    try:
        return format_value(evaluate_attribute(ad, name, None, context), old=True)
    except EvaluationError as error:
        return f"error ({error.message})"


def _request_of(router: Router, job: Ad, outcome: Outcome) -> SlurmRequest | None:
    """What Slurm is asked for by the routed job or, if the job takes no route, by the job itself."""
    sent = outcome.ad if outcome.route else job
    if sent is None or slurm_destination(sent, router.context) is None:
        return None
    request = slurm_request(sent, router.context)
    return request._replace(losses=(*request.losses, *lost_memory(job, sent)))


def _site_inputs(inputs: list[Input]) -> tuple[Input, ...]:
    """The site's values that went into a result. Those that only steered a test are left out."""
    found: dict[Span | None, Input] = {}
    for each in inputs:
        if each.kind != "test":
            found |= {
                one.span: one for one in ((each,) if each.origin == "site" else _site_inputs([*each.inputs]))
            }
    return tuple(found.values())
