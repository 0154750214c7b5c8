"""Watch HTCondor's router at work, and report each job that Shunter would have treated differently.

The shadow follows the queue logs, and keeps each source job's ad as it was before the other router claimed
it. When a copy appears, it routes that ad itself and compares the route and every attribute. It also counts
the copies against the routes' limits, to tell a job that waits for room from one that was passed over.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from shunter.classad.ad import Ad
from shunter.daemon import lifecycle
from shunter.daemon.admission.dispatch import Dispatcher
from shunter.daemon.admission.limits import Limits
from shunter.daemon.backoff import Timers
from shunter.daemon.job import ACTIVE, JobId, is_claimed, owner, status
from shunter.daemon.reasons import LIMIT_KINDS, Wait
from shunter.daemon.schedd.view import View
from shunter.daemon.settings import Settings
from shunter.routing.route import Route
from shunter.routing.router import Router

# What the router adds to a source job, and so was not there when it was routed.
_CLAIM = ("managed", "managedmanager", "routedtojobid")
# What a schedd sets or rewrites on submission, and what depends on the moment. These are wildcard patterns.
_SET_BY_SCHEDD = """
    ClusterId ProcId JobStatus LastJobStatus QDate EnteredCurrentStatus User OsUser GlobalJobId
    TotalSubmitProcs LeaveJobInQueue Managed ManagedManager RoutedToJobId MyType TargetType RouteWaitReason
    RouteWaitKind NumHolds NumHoldsByReason CondorVersion CondorPlatform AuthToken* x509UserProxy?*
    """.lower().split()
_SET_FOR_SANDBOX = ["holdreason", "holdreasoncode", "x509userproxy", "transferinput"]
# Polling periods that the other router is given to pick a job up.
_GRACE_PERIODS = 3


class Shadow:
    """Compares the routing decisions of HTCondor's running router with those that Shunter would make.

    It reads the queue logs, writes nothing, and calls `report` for each difference. Jobs routed before it
    started are not compared, nor are attributes that match a wildcard pattern in `ignored`.
    """

    def __init__(
        self,
        router: Router,
        view: View,
        report: Callable[[JobId, str], None],
        clock: Callable[[], float] = time.time,
        ignored: Iterable[str] = (),
    ) -> None:
        self.compared = self.different = 0
        self._view = view
        self._report = report
        self._clock = clock
        self._ignored = _SET_BY_SCHEDD + [pattern.lower() for pattern in ignored]
        self._limits = Limits(clock())
        self._timers = Timers()
        self._is_first_turn = True
        # Each source as it was before the other router claimed it, and the copy last seen for it.
        self._unclaimed: dict[JobId, Ad] = {}
        self._copies: dict[JobId, JobId] = {}
        self._overdue: set[JobId] = set()
        self.reconfigure(router)

    def reconfigure(self, router: Router) -> None:
        """Compare by another configuration from now on."""
        self.settings = Settings.read(router.config, router.name)
        self.router = router
        self._dispatcher = Dispatcher(router, self.settings, self._limits)

    def turn(self) -> bool:
        """Compare both routers' decisions on the jobs that have changed, and say whether any had changed."""
        changed, now = self._view.changes(), self._clock()
        for job in changed:
            self._observe(job, now)
        for job in self._timers.due(now):
            self._check_waiting(job, now)
        self._is_first_turn = False
        return bool(changed)

    def _observe(self, job: JobId, now: float) -> None:
        source = self._view.source(job)
        pair = lifecycle.pair_up(job, source, self._view.copies(job), self.settings.name)
        if source is None or pair is None:
            self._limits.vacate(job)
            self._copies.pop(job, None)
            if source is None or self.router.why_ineligible(source):
                self._unclaimed.pop(job, None)
                self._overdue.discard(job)
            else:
                self._unclaimed[job] = source
                self._timers.set(job, now + _GRACE_PERIODS * self.settings.retry_period)
        elif pair.copy_id and pair.route:
            if self._copies.get(job) != pair.copy_id and not self._is_first_turn:
                before = self._unclaimed.get(job) or source.without(_CLAIM)
                self._record(
                    job, self._differences(before, pair.route, self._view.target_log.cluster_ad(pair.copy_id))
                )
            self._unclaimed.pop(job, None)
            self._copies[job] = pair.copy_id
            self._limits.place(job, pair.route, owner(source), status(pair.copy) in ACTIVE)

    def _check_waiting(self, job: JobId, now: float) -> None:
        """Room may only just have come, so a job is reported if it could have gone at two looks in a row."""
        source = self._view.source(job)
        if job not in self._unclaimed or source is None or is_claimed(source, self.settings.name):
            return
        plan = self._dispatcher.dispatch(job, source, int(now))
        if isinstance(plan, Wait) or not plan.edits:
            self._overdue.discard(job)
            if isinstance(plan, Wait) and plan.kind in LIMIT_KINDS:
                self._timers.set(job, now + _GRACE_PERIODS * self.settings.retry_period)
        elif job in self._overdue:
            self._record(job, [f"HTCondor leaves it waiting, but it would be {plan.note}"])
        else:
            self._overdue.add(job)
            self._timers.set(job, now + self.settings.retry_period)

    def _record(self, job: JobId, differences: list[str]) -> None:
        self.compared += 1
        self.different += bool(differences)
        for difference in differences:
            self._report(job, difference)

    def _differences(self, source: Ad, their_route: str, submitted: Ad) -> list[str]:
        """`submitted` is the copy's cluster ad, which later changes to the copy leave alone."""
        prefix = f"HTCondor routed it by {their_route}, but"
        if reason := self.router.why_ineligible(source):
            return [f"{prefix} it would be left alone: {reason}"]
        matches = list(self.router.matches(source))
        route = self.router.route_named(their_route)
        if route is None or route not in matches or not self._may_choose(route, matches):
            ours = self._dispatcher.choose(source)
            return [
                f"{prefix} it would "
                + (f"wait: {ours.reason}" if isinstance(ours, Wait) else f"go by {ours.name}")
            ]
        if self.router.hooks.of(source).translate:
            # Running the hook a second time could have side effects, so only the route is compared.
            return []
        readings = self.router.context.unrepeatable
        outcome = self.router.send(source, route)
        if outcome.ad is None:
            return [f"{prefix} it would wait: {outcome.reason}"]
        remark = (
            "" if readings == self.router.context.unrepeatable else " (the route uses the time or chance)"
        )
        is_sandboxed = route.is_sandboxed(source, self.router.context)
        is_spooled = is_sandboxed or route.send_idtokens or self.settings.default_tokens
        ignored = self._ignored + _SET_FOR_SANDBOX if is_spooled else self._ignored
        return [text + remark for text in _attribute_differences(outcome.ad, submitted, ignored)]

    def _may_choose(self, route: Route, matches: list[Route]) -> bool:
        """Whose turn it is in round robin cannot be known from outside."""
        return self.router.table.round_robin or all(
            map(self._limits.why_full, matches[: matches.index(route)])
        )


def _attribute_differences(ours: Ad, theirs: Ad, ignored: list[str]) -> Iterator[str]:
    for key in sorted({*ours.keys(), *theirs.keys()}):
        if ours.text(key) != theirs.text(key) and not any(fnmatchcase(key, pattern) for pattern in ignored):
            yield (
                f"{(ours if key in ours else theirs).spelling(key)} is {theirs.text(key) or 'absent'} "
                f"in HTCondor's copy, but would be {ours.text(key) or 'absent'}"
            )
