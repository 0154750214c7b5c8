"""What to do with a job that could be routed: submit a copy, edit it in place, or say why it waits."""

import logging
from typing import NamedTuple

from shunter.classad.ad import Ad, Edits, assignments
from shunter.classad.values import UNDEFINED
from shunter.config.syntax import list_items
from shunter.daemon import mirror
from shunter.daemon.job import WAIT_REASON, JobId, owner
from shunter.daemon.limits import Limits
from shunter.daemon.queue import Change, ChangeKind, Submission
from shunter.daemon.settings import Settings
from shunter.daemon.waiting import ROUTER_LINE, Line
from shunter.diagnostics import ShunterError, Span
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.transform.run import Skipped

log = logging.getLogger(__name__)

_WAIT_KEY = WAIT_REASON.lower()
# A schedd sets these itself, most of them from credentials that it has verified.
_SCHEDDS_OWN = """
    x509UserProxySubject x509UserProxyExpiration x509UserProxyEmail x509UserProxyVOName x509UserProxyFirstFQAN
    x509UserProxyFQAN AuthTokenSubject AuthTokenIssuer AuthTokenGroups AuthTokenScopes AuthTokenId
    ClusterId ProcId
    """.lower().split()
# With these, a schedd would take the copy for a job factory, and make more jobs from it.
_FACTORY = "Date DigestFile ItemsFile Limit MaxIdle Constraint NextProcId NextRow StepSize Paused PauseReason"
_WITHHELD = frozenset(_SCHEDDS_OWN + [f"jobmaterialize{name}" for name in _FACTORY.lower().split()])
_LEAVE_IN_QUEUE = "LeaveJobInQueue = JobStatus == 4"


class Wait(NamedTuple):
    """`lines` are the limits that the job waits for, and `failed` the route that could not take it."""

    reason: str
    lines: tuple[Line, ...] = ()
    failed: str | None = None


class Dispatcher:
    def __init__(self, router: Router, settings: Settings, limits: Limits) -> None:
        self.router = router
        self.settings = settings
        self.limits = limits
        self._claim = assignments({"Managed": "External", "ManagedManager": settings.name})
        self._skipped: set[Span | None] = set()

    def router_is_full(self) -> bool:
        return 0 <= self.settings.max_jobs <= len(self.limits.placed)

    def choose(self, source: Ad) -> Route | Wait:
        full: dict[Line, str] = {}
        user = owner(source) or ""

        def has_room(route: Route) -> bool:
            if reason := self.limits.why_full(route):
                full[Line(route.name)] = reason
            elif self.limits.throttle(route.name, user).is_shut:
                full[Line(route.name, user)] = reason = f"route {route.name} is throttled after failures"
            return not reason

        matches = self.router.matches(source)
        if self.router_is_full() and any(matches):
            return Wait("the router is at JOB_ROUTER_MAX_JOBS", (ROUTER_LINE,))
        chosen = self.router.choose(filter(has_room, matches))
        return chosen or Wait("; ".join(full.values()) or "no route matches", tuple(full))

    def dispatch(self, job: JobId, source: Ad, now: int) -> Change | Wait:
        plain = source.edited({_WAIT_KEY: None}) if _WAIT_KEY in source.lines else source
        route = self.choose(plain)
        if isinstance(route, Wait):
            return route
        outcome = self.router.send(plain, route)
        if (routed := outcome.ad) is None:
            return Wait(outcome.reason, failed=route.name)
        for skipped in outcome.skipped:
            self._note_skipped(job, skipped)
        if route.edits_in_place(plain, self.router.context):
            edits = _difference(source, routed)
            return Change(ChangeKind.EDIT, job, f"edited in place by route {route.name}", source, edits)
        try:
            submission = self._submission(plain, routed, route, now)
        except ShunterError as error:
            return Wait(f"route {route.name} cannot be used: {error.message}", failed=route.name)
        edits = self._claim | mirror.usage(source, routed, self.settings)
        if plain is not source:
            edits[_WAIT_KEY] = None
        return Change(ChangeKind.ROUTE, job, f"routed by {route.name}", source, edits, submit=submission)

    def _note_skipped(self, job: JobId, skipped: Skipped) -> None:
        if skipped.span not in self._skipped:
            self._skipped.add(skipped.span)
            log.info("job %s: %s: %s (logged once)", job, skipped.span, skipped.message)

    def _submission(self, source: Ad, routed: Ad, route: Route, now: int) -> Submission:
        for name in ("Owner", "User", "OsUser"):
            claimed = routed.string(name) or ""
            account = claimed.partition("@")[0] if name == "User" else claimed
            if account != owner(source) and (name in routed or name == "Owner"):
                raise ShunterError(f"it changes `{name}`")
        for key in _WITHHELD.intersection(routed.lines):
            del routed.lines[key]
        routed.set("QDate", now)
        routed.set("EnteredCurrentStatus", now)
        routed.lines["leavejobinqueue"] = _LEAVE_IN_QUEUE
        sandboxed = route.is_sandboxed(source, self.router.context)
        proxy = route.shared_proxy_file(source, self.router.context)
        return Submission(routed, route.name, sandboxed, proxy, self._tokens(source, route))

    def _tokens(self, source: Ad, route: Route) -> tuple[str, ...]:
        own = route.send_idtokens
        names = own.value(source, self.router.context) if own else self.settings.default_tokens
        if names is UNDEFINED:
            return ()
        if not isinstance(names, str):
            raise ShunterError("`SendIDTokens` is not a string")
        return tuple(list_items(names)) if names else ()


def _difference(old: Ad, new: Ad) -> Edits:
    """Deleting an attribute that a job's cluster also has leaves it undefined, and no more can be done."""
    edits: Edits = {key: line for key, line in new.lines.items() if old.lines.get(key) != line}
    return edits | {key: None for key in old.lines if key not in new.lines and old.text(key) != "undefined"}
