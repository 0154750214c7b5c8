"""Count a router's jobs: by route, and by the reason for which they wait or are held."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.syntax.nodes import Node
from shunter.classad.syntax.printer import format_value
from shunter.daemon.job import COMPLETED, HELD, IDLE, REMOVED, WAIT_KIND, WAIT_REASON, JobId, status
from shunter.daemon.reasons import WaitKind
from shunter.inspection.holds import hold_cause
from shunter.inspection.installation import Installation, RouterState
from shunter.inspection.queues import id_of
from shunter.inspection.waits import Reason, WaitFinder, arrival, hook_failure, projection

_FACTS = "ClusterId", "ProcId", "QDate", "EnteredCurrentStatus", "HoldReason", "HoldReasonCode"
_HOOK_FACTS = "Managed", "ManagedManager", WAIT_KIND, WAIT_REASON


class Counts(NamedTuple):
    """Copies by state. `ending` are those that have completed or been removed, and are about to leave."""

    idle: int = 0
    running: int = 0
    held: int = 0
    ending: int = 0


class RouteStatus(NamedTuple):
    """One route's row in `shunter status`: its copies by state, its limits and any failure throttle.

    The limits are None if the route is no longer in the configuration. `full` names the limit that it has
    reached, if any. `groups` split the counts by the value of the `--by` expression.
    """

    name: str
    is_listed: bool
    jobs: Counts
    max_jobs: int | None
    max_idle_jobs: int | None
    full: str
    throttle: str
    groups: dict[str, Counts]


class ReasonCount(NamedTuple):
    """The number of source jobs that wait, or are held, for one reason.

    `example` is the job that has had the reason longest, which is for `oldest` seconds.
    """

    cause: str
    reason: str
    group: str | None
    jobs: int
    oldest: int
    example: JobId


class Status(NamedTuple):
    """All that `shunter status` shows. `routes` is None if the schedd that has the copies did not answer.

    `stalled` are the routed jobs that a failing hook holds up.
    """

    router: RouterState
    routes: list[RouteStatus] | None
    waiting: list[ReasonCount]
    stalled: list[ReasonCount]
    held: list[ReasonCount]
    unseen: list[str]


def take_status(installation: Installation, by: Node | None = None) -> Status:
    """Gather what `shunter status` shows: the copies on each route, and waiting and held jobs by reason.

    The expression `by` splits the counts into groups. It is evaluated in the source jobs, since copies lack
    their tokens' attributes.
    """
    finder, code = WaitFinder(installation, by), compile_expression(by) if by else None

    def group_of(source: Ad | None) -> str | None:
        if code is None:
            return None
        value = evaluate_or_error(code, source or Ad(), None, installation.router.context)
        return value if isinstance(value, str) else format_value(value)

    # One query serves both lists, since each costs the schedd a scan of its queue.
    held_or_stalled = installation.sources.select(
        f'(JobStatus == {HELD} || {WAIT_KIND} =?= "{WaitKind.HOOK_FAILED}") && {installation.is_source}',
        projection([by] if by else [], "JobStatus", *_FACTS, *_HOOK_FACTS),
    )
    routes = list(_routes(installation, finder, group_of))
    reasons = finder.reasons(unrouted := finder.unrouted())
    jobs = held_or_stalled()
    stalled = ((job, failure) for job in jobs if (failure := hook_failure(installation, job)))
    held = ((job, _hold_reason(job)) for job in jobs if status(job) == HELD)
    return Status(
        installation.state,
        None if finder.outage else routes,
        _by_reason(((job, reasons[id_of(job)]) for job in unrouted if id_of(job) in reasons), group_of, str),
        _by_reason(stalled, group_of, str),
        _by_reason(held, group_of, _without_numbers),
        list(dict.fromkeys(installation.unseen)),
    )


def _routes(
    installation: Installation, finder: WaitFinder, group_of: Callable[[Ad | None], str | None]
) -> Iterator[RouteStatus]:
    dispatcher = finder.dispatcher
    names = {key: route.name for key, route in dispatcher.routes.items()}
    states: dict[str, dict[str | None, list[int | None]]] = defaultdict(lambda: defaultdict(list))
    for copy, source in finder.routed:
        name = copy.string("RouteName") or ""
        names.setdefault(name.lower(), name)
        states[name.lower()][group_of(source)].append(status(copy))
    for key, name in names.items():
        by_size = sorted(states[key].items(), key=lambda item: (-len(item[1]), item[0]))
        groups = {group: _counts(each) for group, each in by_size if group is not None}
        counts = _counts(state for _, each in by_size for state in each)
        if route := dispatcher.routes.get(key):
            load = dispatcher.limits.load(name)
            full, throttle = route.limit_reached(load.jobs, load.idle), installation.throttle(name)
            yield RouteStatus(name, True, counts, route.max_jobs, route.max_idle_jobs, full, throttle, groups)
        else:
            yield RouteStatus(name, False, counts, None, None, "", "", groups)


def _counts(states: Iterable[int | None]) -> Counts:
    count = Counter(states)
    idle, held, ending = count[IDLE], count[HELD], count[COMPLETED] + count[REMOVED]
    return Counts(idle, count.total() - idle - held - ending, held, ending)


def _hold_reason(job: Ad) -> Reason:
    return Reason(hold_cause(job), job.string("HoldReason") or "its ad gives no HoldReason")


def _without_numbers(text: str) -> str:
    """Hold reasons that differ only in a job's id, a size or a time belong together."""
    return re.sub(r"\b\d+\b", "", text)


def _by_reason(
    jobs: Iterable[tuple[Ad, Reason]], group_of: Callable[[Ad], str | None], essence: Callable[[str], str]
) -> list[ReasonCount]:
    alike: defaultdict[object, list[tuple[Ad, Reason]]] = defaultdict(list)
    for job, reason in jobs:
        alike[reason.cause, essence(reason.text), group_of(job)].append((job, reason))
    rows, now = [], int(time.time())
    for members in alike.values():
        job, reason = min(members, key=lambda member: arrival(member[0]))
        rows.append(
            ReasonCount(*reason, group_of(job), len(members), max(now - arrival(job)[0], 0), id_of(job))
        )
    return sorted(rows, key=lambda row: (-row.jobs, -row.oldest, row.example))
