"""Explain why one idle job has no copy: the clause that fails, or the limit and its place in line."""

from collections.abc import Iterator

from shunter.classad.ad import Ad
from shunter.daemon.reasons import LIMIT_KINDS, WAIT_KEYS, WaitKind
from shunter.explanation.attempts import Obstacle, attempt_at, dropped, first_stage_obstacle, obstacles
from shunter.inspection.installation import Installation
from shunter.inspection.story import WIDTH, Cause, Evidence, Step, Verdict
from shunter.inspection.waits import Place, WaitFinder
from shunter.routing.router import Router
from shunter.routing.table import listed_routes
from shunter.text import counted

START_ROUTER = "Start the router; `shunter doctor` and the MasterLog say why it would not."
AWAIT_ROUTER = "If this lasts, read JOB_ROUTER_LOG."
MEND_HOOK = "Mend the hook; JOB_ROUTER_LOG has what it printed. The router keeps trying."
_EXPLAIN = "`shunter explain` shows more."
_MORE_ROOM = "Wait for room, or raise that limit."
_ADVICE: dict[str, str] = {
    Cause.ROUTER_DOWN: START_ROUTER,
    Cause.NOT_YET: AWAIT_ROUTER,
    WaitKind.HALTED: "Mend the configuration, and run `condor_ce_reconfig`.",
    WaitKind.INELIGIBLE: "Change the job or that rule.",
    WaitKind.NO_ROUTE: "Change the job, or give it a route.",
    WaitKind.ROUTE_FULL: _MORE_ROOM,
    WaitKind.SHARE_FULL: _MORE_ROOM,
    WaitKind.ROUTER_FULL: _MORE_ROOM,
    WaitKind.THROTTLED: "Find out why the route's jobs fail. The throttle opens as they stop failing.",
    WaitKind.TRANSFORM_FAILED: f"Mend that line; {_EXPLAIN}",
    WaitKind.ROUTE_UNUSABLE: f"Mend the route; {_EXPLAIN}",
    WaitKind.EDITED_IN_PLACE: "Make the route's condition false for a job that it has edited.",
    WaitKind.REFUSED: "Change the route, or the schedd's rule or limit. The router keeps trying.",
    WaitKind.DESTINATION_DOWN: "Start that schedd; `shunter doctor` tests the way to it.",
    WaitKind.HOOK_FAILED: MEND_HOOK,
    WaitKind.TOO_LARGE: "Have it sent again with a smaller ad.",
}


def why_unrouted(installation: Installation, job: Ad) -> Verdict:
    """Explain why an idle job has not been routed."""
    finder, router = WaitFinder(installation, job=job), installation.router
    cause, text = finder.reason(job)
    # The wait reason is the daemon's note, and no part of the job.
    job, evidence = job.without(WAIT_KEYS), list[Evidence]()
    advice = _ADVICE.get(cause, "The router will try again.")
    if cause in (WaitKind.INELIGIBLE, WaitKind.NO_ROUTE):
        evidence += failing_clauses(router, job)
        if len(evidence) == 1 and not router.why_blocked(job):
            text += f", because {evidence[0].text}"
    elif cause in LIMIT_KINDS:
        evidence += _loads(finder, job)
        text += f"; {_place(finder.place_in_line(job), installation.state.kind == 'shunter')}"
        if shut := _limits_at_zero(finder, job):
            advice = f"Raise {' or '.join(shut)} above 0: until then, waiting will not help."
    step = Step("route", "none yet", tuple(evidence))
    # An edit that the router has not read may be the very repair that the advice asks for.
    return Verdict(cause, f"is not routed: {text}", installation.state.reload_advice or advice, (step,))


def failing_clauses(router: Router, job: Ad) -> Iterator[Evidence]:
    """Yield the clauses of conditions that a job fails, as evidence of why it is not routed.

    If something keeps the job from all routes, such as ineligibility, only that is given. Otherwise each
    route's failing clauses are, or its error if it was dropped from the table.
    """
    found = obstacles(router, job)
    if not found and (blocked := router.why_blocked(job)):
        found = [first_stage_obstacle(router, job, blocked)]
    if found:
        yield from (evidence for obstacle in found for evidence in _of_obstacle(obstacle))
        return

    matching = set(router.conditions_met(job))
    for name in dict.fromkeys(listed_routes(router.config)):
        if (route := router.route_named(name)) is None:
            attempt = dropped(router, name)
            cause = attempt.faults[0].message if attempt.faults else "it has an error"
            yield Evidence(f"route {name} is dropped: {cause}", attempt.span)
        elif route not in matching:
            attempt = attempt_at(router, job, route, "missed")
            for test in attempt.tests:
                remark = test.remark and f" ({test.remark})"
                yield Evidence(f"for route {route.name}, {test.describe(WIDTH)}{remark}", attempt.span)


def _of_obstacle(obstacle: Obstacle) -> list[Evidence]:
    texts = [test.describe(WIDTH) + (test.remark and f" ({test.remark})") for test in obstacle.tests]
    return [Evidence(text, obstacle.span) for text in texts or [obstacle.reason]]


def _place(place: Place, is_in_order: bool) -> str:
    if place.in_all_shares == 1:
        return "it is the only job waiting there"
    if not is_in_order:
        return f"it is one of {place.length:,} jobs waiting there, in no fixed order"
    text = f"it is number {place.position:,} of {place.length:,}"
    if place.in_all_shares > place.length:
        return f"{text} in its share's line, and {place.in_all_shares:,} jobs wait in all shares"
    return f"{text} in line"


def _limits_at_zero(finder: WaitFinder, job: Ad) -> list[str]:
    """The limits that admit no job at all, one for each of the job's routes; none if any route can open."""
    dispatcher = finder.dispatcher
    if dispatcher.settings.max_jobs == 0:
        return ["JOB_ROUTER_MAX_JOBS"]
    names = []
    for route in (dispatcher.routes[bucket.route] for bucket in dispatcher.buckets(job)):
        name = route.limit_reached(0, 0)
        if not name and route.share_by and 0 in (route.max_jobs_per_share, route.max_idle_jobs_per_share):
            name = "MaxJobsPerShare" if route.max_jobs_per_share == 0 else "MaxIdleJobsPerShare"
        names.append(name)
    return list(dict.fromkeys(names)) if all(names) else []


def _loads(finder: WaitFinder, job: Ad) -> Iterator[Evidence]:
    dispatcher = finder.dispatcher
    for bucket in dict.fromkeys(dispatcher.buckets(job)):
        route, load = dispatcher.routes[bucket.route], dispatcher.limits.load(bucket.route)
        text = (
            f"route {route.name} has {counted(load.jobs, 'job')} (MaxJobs {route.max_jobs:,}), "
            f"{load.idle:,} of them not running (MaxIdleJobs {route.max_idle_jobs:,})"
        )
        if route.share_by:
            share = dispatcher.limits.share_load(route.name, bucket.share)
            text += f"; share {bucket.share} has {share.jobs:,}, {share.idle:,} not running"
        yield Evidence(text, route.span)
