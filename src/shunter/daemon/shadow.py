"""Watch HTCondor's router at work, and report each job that Shunter would have treated differently."""

import time
from collections.abc import Callable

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
# What a schedd sets or rewrites on submission, and what depends on the moment.
_NOT_COMPARED = frozenset(
    """
    ClusterId ProcId JobStatus LastJobStatus QDate EnteredCurrentStatus User OsUser GlobalJobId
    TotalSubmitProcs LeaveJobInQueue Managed ManagedManager RoutedToJobId MyType TargetType RouteWaitReason
    NumHolds NumHoldsByReason
    """.lower().split()
)
_SET_FOR_SANDBOX = frozenset(("holdreason", "holdreasoncode", "x509userproxy", "transferinput"))
_SET_FROM_CREDENTIALS = ("authtoken", "x509userproxy")
# Polling periods that the other router is given to pick a job up.
_PATIENCE = 3


class Shadow:
    """Reads the queue logs and nothing else. Jobs routed before it started are not compared."""

    def __init__(
        self,
        router: Router,
        view: View,
        report: Callable[[JobId, str], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.compared = self.different = 0
        self._view = view
        self._report = report
        self._clock = clock
        self._limits = Limits(clock())
        self._timers = Timers()
        self._is_first_turn = True
        # Each source as it was before the other router claimed it, and the copy last seen for it.
        self._unclaimed: dict[JobId, Ad] = {}
        self._copies: dict[JobId, JobId] = {}
        self._overdue: set[JobId] = set()
        self.reconfigure(router)

    def reconfigure(self, router: Router) -> None:
        self.settings = Settings.read(router.config, router.name)
        self.router = router
        self._dispatcher = Dispatcher(router, self.settings, self._limits)

    def turn(self) -> bool:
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
                self._timers.set(job, now + _PATIENCE * self.settings.retry_period)
        elif pair.copy_id and pair.route:
            if self._copies.get(job) != pair.copy_id and not self._is_first_turn:
                before = self._unclaimed.get(job) or Ad(
                    {k: v for k, v in source.lines.items() if k not in _CLAIM}
                )
                self._tally(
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
                self._timers.set(job, now + _PATIENCE * self.settings.retry_period)
        elif job in self._overdue:
            self._tally(job, [f"HTCondor leaves it waiting, but it would be {plan.note}"])
        else:
            self._overdue.add(job)
            self._timers.set(job, now + self.settings.retry_period)

    def _tally(self, job: JobId, differences: list[str]) -> None:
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
        route = next((route for route in matches if route.name.lower() == their_route.lower()), None)
        if route is None or not self._may_choose(route, matches):
            ours = self._dispatcher.choose(source)
            return [
                f"{prefix} it would "
                + (f"wait: {ours.reason}" if isinstance(ours, Wait) else f"go by {ours.name}")
            ]
        readings = self.router.context.unrepeatable
        outcome = self.router.send(source, route)
        if outcome.ad is None:
            return [f"{prefix} it would wait: {outcome.reason}"]
        remark = (
            "" if readings == self.router.context.unrepeatable else " (the route uses the time or chance)"
        )
        ignored = _NOT_COMPARED
        if (
            route.is_sandboxed(source, self.router.context)
            or route.send_idtokens
            or self.settings.default_tokens
        ):
            ignored |= _SET_FOR_SANDBOX
        return [text + remark for text in _attribute_differences(outcome.ad, submitted, ignored)]

    def _may_choose(self, route: Route, matches: list[Route]) -> bool:
        """Whose turn it is in round robin cannot be known from outside."""
        return self.router.table.round_robin or all(
            map(self._limits.why_full, matches[: matches.index(route)])
        )


def _attribute_differences(ours: Ad, theirs: Ad, ignored: frozenset[str]) -> list[str]:
    keys = sorted((ours.lines.keys() | theirs.lines.keys()) - ignored)
    return [
        f"{(ours if key in ours else theirs).spelling(key)} is {theirs.text(key) or 'absent'} "
        f"in HTCondor's copy, but would be {ours.text(key) or 'absent'}"
        for key in keys
        if ours.text(key) != theirs.text(key)
        and (key == "x509userproxy" or not key.startswith(_SET_FROM_CREDENTIALS))
    ]
