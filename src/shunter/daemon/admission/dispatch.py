"""Decide about one idle job: which routes it may take, what keeps it out, and the change that routes it.

Nothing here writes to a queue or to the limits, so the shadow run, `status` and `why` use it too.
"""

import logging
from collections.abc import Sequence

from shunter.classad.ad import Ad, assignments
from shunter.classad.size import AdTooLargeError, check_size
from shunter.classad.syntax.nodes import Literal
from shunter.classad.values import UNDEFINED
from shunter.config.syntax import list_items
from shunter.daemon import mirror
from shunter.daemon.admission.limits import Bucket, Limits
from shunter.daemon.job import JobId, owner
from shunter.daemon.queue import Change, ChangeKind, Submission
from shunter.daemon.reasons import WAIT_KEYS, Wait, WaitKind
from shunter.daemon.settings import Settings
from shunter.diagnostics import ShunterError, Span
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.transform.run import Skipped

log = logging.getLogger(__name__)

NO_ROUTE = Wait(WaitKind.NO_ROUTE, "no route matches")
_ROUTER_FULL = Wait(WaitKind.ROUTER_FULL, "the router is at JOB_ROUTER_MAX_JOBS")
# A schedd sets these itself, most of them from credentials that it has verified.
_SCHEDDS_OWN = """
    x509UserProxySubject x509UserProxyExpiration x509UserProxyEmail x509UserProxyVOName x509UserProxyFirstFQAN
    x509UserProxyFQAN AuthTokenSubject AuthTokenIssuer AuthTokenGroups AuthTokenScopes AuthTokenId
    ClusterId ProcId
    """.lower().split()
# With these, a schedd would take the copy for a job factory, and make more jobs from it.
_FACTORY = "Date DigestFile ItemsFile Limit MaxIdle Constraint NextProcId NextRow StepSize Paused PauseReason"
_WITHHELD = frozenset(_SCHEDDS_OWN + [f"jobmaterialize{name}" for name in _FACTORY.lower().split()])
_LEAVE_IN_QUEUE = {"leavejobinqueue": "LeaveJobInQueue = JobStatus == 4"}


class Dispatcher:
    """Applies one configuration's routes and limits to jobs that are eligible for routing."""

    def __init__(self, router: Router, settings: Settings, limits: Limits) -> None:
        self.router = router
        router.refuses_unknown_values = False
        self.settings = settings
        self.limits = limits
        self.routes = {route.name.lower(): route for route in router.routes}
        self._claim = assignments({"Managed": "External", "ManagedManager": settings.name})
        self._skipped: set[Span | None] = set()

    def why_too_large(self, source: Ad) -> Wait | None:
        """Return a wait reason if the job's ad is over Shunter's size limits, else None.

        A schedd has no such limits, so it may hold such a job.
        """
        try:
            check_size(as_submitted(source))
        except AdTooLargeError as error:
            return Wait(WaitKind.TOO_LARGE, error.message)
        return None

    def buckets(self, source: Ad) -> tuple[Bucket, ...]:
        """Return the job's `Bucket` (route, share and owner) for each route that it matches, in order."""
        user, context = owner(source) or "", self.router.context
        matches = self.router.matches(as_submitted(source))
        return tuple(Bucket(route.name.lower(), route.share_of(source, context), user) for route in matches)

    def why_closed(self, bucket: Bucket) -> Wait | None:
        """Return the limit that keeps this `Bucket` (route, share, owner) from taking another job now.

        None means that there is room.
        """
        if 0 <= self.settings.max_jobs <= len(self.limits.placed):
            return _ROUTER_FULL
        return self.limits.why_closed(self.routes[bucket.route], bucket)

    def free_places(self, name: str) -> int:
        """How many more jobs the route's limits and the router's would let onto the route now."""
        route, load, most = self.routes[name], self.limits.load(name), self.settings.max_jobs
        optional = (route.max_idle_jobs, load.idle), (most, len(self.limits.placed))
        return min([route.max_jobs - load.jobs, *(limit - used for limit, used in optional if limit >= 0)])

    def why_blocked(self, buckets: Sequence[Bucket]) -> Wait | None:
        """Return why a job cannot be routed now, given its `Bucket` on each route that it matches.

        The reason names the limit on each route, or says that no route matches. None if some route has room.
        """
        waits = {}
        for bucket in buckets:
            if not (wait := self.why_closed(bucket)):
                return None
            waits[wait.reason] = wait.kind
        return Wait(next(iter(waits.values())), "; ".join(waits)) if waits else NO_ROUTE

    def choose(self, source: Ad) -> Route | Wait:
        """The route that the job would take now if no other job were waiting, or why it could take none."""
        if wait := self.why_too_large(source):
            return wait
        buckets = self.buckets(source)
        route = self.router.choose(self.routes[each.route] for each in buckets if not self.why_closed(each))
        return route or self.why_blocked(buckets) or NO_ROUTE

    def dispatch(self, job: JobId, source: Ad, now: int) -> Change | Wait:
        """Choose a route for the job, and return the change that routes it, or why it must wait."""
        route = self.choose(source)
        return route if isinstance(route, Wait) else self.send(job, source, route, now)

    def send(
        self, job: JobId, source: Ad, route: Route, now: int, translated: Ad | None = None
    ) -> Change | Wait:
        """The change that submits the job's copy, or edits the job in place; or why the route fails.

        This runs no hook. `translated` is what the job's translate hook printed, if it has one.
        """
        plain = as_submitted(source)
        outcome = self.router.send(plain, route, None, translated or plain)
        if (routed := outcome.ad) is None:
            return Wait(WaitKind.TRANSFORM_FAILED, outcome.reason)
        for skipped in outcome.skipped:
            self._log_skipped(job, skipped)
        if route.edits_in_place(plain, self.router.context):
            # Deleting an attribute that the job's cluster also has leaves it undefined, and no more can be
            # done.
            edits = {
                k: line for k, line in plain.edits_to(routed).items() if line or plain.text(k) != "undefined"
            }
            return Change(ChangeKind.EDIT, job, f"edited in place by route {route.name}", source, edits)
        try:
            submission = self._submission(plain, routed, route, now)
        except ShunterError as error:
            return Wait(WaitKind.ROUTE_UNUSABLE, f"route {route.name} cannot be used: {error.message}")
        edits = self._claim | mirror.usage(source, routed, self.settings)
        edits |= {key: None for key in WAIT_KEYS if key in source}
        return Change(ChangeKind.ROUTE, job, f"routed by {route.name}", source, edits, submit=submission)

    def _log_skipped(self, job: JobId, skipped: Skipped) -> None:
        if skipped.span not in self._skipped:
            self._skipped.add(skipped.span)
            log.info("job %s: %s: %s (logged once)", job, skipped.span, skipped.message)

    def _submission(self, source: Ad, routed: Ad, route: Route, now: int) -> Submission:
        if routed.line("OsUser") == source.line("OsUser") and source.string("OsUser") != owner(source):
            # To a 24.0 schedd this is any attribute, which a user may set. A later one would act on it.
            routed.delete("OsUser")
        for name in ("Owner", "User", "OsUser"):
            claimed = routed.string(name) or ""
            account = claimed.rsplit("@", 1)[0] if name == "User" else claimed
            if account != owner(source) and (name in routed or name == "Owner"):
                raise ShunterError(f"it changes `{name}`")
        routed.discard(_WITHHELD)
        routed.set("QDate", now)
        routed.set("EnteredCurrentStatus", now)
        routed.apply(_LEAVE_IN_QUEUE)
        sandboxed = route.is_sandboxed(source, self.router.context)
        proxy = route.shared_proxy_file(source, self.router.context)
        return Submission(routed, route.name, sandboxed, proxy, self._tokens(source, route))

    def _tokens(self, source: Ad, route: Route) -> tuple[str, ...]:
        own = route.send_idtokens
        names = own.value(source, self.router.context) if own else self.settings.default_tokens
        # As in HTCondor, only the word `undefined` means no token. An unquoted name is an error.
        if own and names is UNDEFINED and type(own.node) is Literal:
            return ()
        if not isinstance(names, str):
            raise ShunterError("`SendIDTokens` is not a string; a token's name needs quotes")
        return tuple(list_items(names)) if names else ()


def as_submitted(source: Ad) -> Ad:
    """Return the job's ad without the daemon's wait reason, which must not affect routing or be copied."""
    return source if source.keys().isdisjoint(WAIT_KEYS) else source.without(WAIT_KEYS)
