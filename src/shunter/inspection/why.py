"""Follow one job from its submission through route, copy and batch system, and say where it stands."""

import time
from collections.abc import Iterator

from shunter.classad.ad import Ad
from shunter.daemon.job import ACTIVE, COMPLETED, HELD, IDLE, REMOVED, SUSPENDED, is_claimed, status
from shunter.daemon.mirror import hold_is_mirrored
from shunter.daemon.reasons import Wait, WaitKind
from shunter.inspection.batch import BatchView
from shunter.inspection.holds import HoldExplainer
from shunter.inspection.installation import Installation
from shunter.inspection.lookup import FoundJob, IdKind, find_job
from shunter.inspection.queues import id_of
from shunter.inspection.story import Cause, Step, Story, Verdict
from shunter.inspection.unrouted import AWAIT_ROUTER, MEND_HOOK, START_ROUTER, failing_clauses, why_unrouted
from shunter.inspection.waits import hook_failure
from shunter.policy.forecast import duration

_STATES = {1: "idle", 2: "running", 3: "removed", 4: "completed", 5: "held", 6: "ending", 7: "suspended"}


def tell_story(installation: Installation, text: str, kind: IdKind | None = None) -> Story:
    """Gather all that `shunter why` shows for the job whose id is `text`.

    `kind` says whether that is a source job's, a copy's or a Slurm id; by default each is tried. Raises
    ShunterError if no job is found.
    """
    found = find_job(installation, text, kind)
    source, copy, remarks, _ = found
    batch = None if copy is None else BatchView(installation, source, copy)
    verdict = _verdict(installation, found, batch)
    steps = [_submission(source), *_routing(installation, source, copy), *(batch.steps() if batch else ())]
    if verdict.cause == Cause.HELD_BY_POLICY and "RoutedToJobId" not in source:
        steps += _never_routed(installation, source)
    state = installation.state
    if (
        not state.is_running
        and verdict.cause != Cause.ROUTER_DOWN
        and status(source) not in (REMOVED, COMPLETED)
    ):
        remarks.append("the router is not running")
    elif state.configuration in ("stale", "none"):
        remarks.append(f"the router has refused the installed configuration: {state.problem}")
    elif state.reload_advice and state.reload_advice != verdict.advice:
        remarks.append(state.reload_advice)
    if verdict.cause != WaitKind.HOOK_FAILED and (failure := hook_failure(installation, source)):
        remarks.append(failure.text)
    steps += verdict.steps
    unseen = list(dict.fromkeys(installation.unseen))
    return Story(id_of(source), verdict.cause, verdict.text, verdict.advice, steps, remarks, unseen)


def _verdict(installation: Installation, found: FoundJob, batch: BatchView | None) -> Verdict:
    source, copy = found.source, found.copy
    state, is_routed = status(source), is_claimed(source, installation.router.name) or copy is source
    if state == REMOVED:
        return HoldExplainer(installation, source).removal()
    if state == COMPLETED:
        return _ending(source, batch)
    # The router shows a copy's hold in its source, where releasing the job would have no effect.
    if is_routed and copy is not None and status(copy) == HELD and not _has_own_hold(source, copy):
        return HoldExplainer(installation, source, copy).hold()
    if is_routed and copy is not None and _awaits_release(source, copy):
        text = "is held only until the router sees that its copy has been released"
        if installation.state.is_running:
            return Verdict(Cause.NOT_YET, text, AWAIT_ROUTER)
        return Verdict(Cause.ROUTER_DOWN, text, START_ROUTER)
    if state == HELD:
        return HoldExplainer(installation, source).hold()
    if not is_routed and state != IDLE:
        return Verdict(Cause.RUNNING, "is running under its schedd, and not through the router")
    if not is_routed or (source.string("RoutedToJobId") is None and copy is None):
        return why_unrouted(installation, source)
    if copy is not None and status(copy) != COMPLETED and (failure := hook_failure(installation, source)):
        text = f"is routed, but the router cannot follow its copy: {failure.text}"
        return Verdict(failure.cause, text, MEND_HOOK)
    if batch and copy is not None and status(copy) == IDLE:
        return batch.why_idle()
    if batch and copy is not None and status(copy) in ACTIVE and (verdict := batch.unnoticed_end()):
        return verdict
    if copy is not None and status(copy) in (*ACTIVE, SUSPENDED):
        return Verdict(Cause.RUNNING, f"has been {_STATES[status(copy) or 0]} for {_age(copy)}")
    if found.is_copy_out_of_reach:
        text = "is routed, but the schedd that has its copy does not answer"
        return Verdict(WaitKind.DESTINATION_DOWN, text, "Start that schedd.")
    return _copy_is_over(installation, source, copy)


def _has_own_hold(source: Ad, copy: Ad) -> bool:
    """The reasons also differ if the copy was released and held again before the router looked."""
    has_other_reason = source.string("HoldReason") != copy.string("HoldReason")
    return status(source) == HELD and has_other_reason and not hold_is_mirrored(source)


def _awaits_release(source: Ad, copy: Ad) -> bool:
    """Whether the source still shows a hold that came from its copy, although the copy has been released."""
    return status(source) == HELD and hold_is_mirrored(source) and status(copy) not in (HELD, REMOVED)


def _copy_is_over(installation: Installation, source: Ad, copy: Ad | None) -> Verdict:
    """The router still has the job, but its copy has ended, or cannot be found."""
    state = installation.state
    has_completed = copy is not None and status(copy) == COMPLETED
    event = "has completed in the batch system" if has_completed else "has lost its copy"
    task = "complete it here" if has_completed else "route it again"
    if not state.is_running:
        return Verdict(Cause.ROUTER_DOWN, f"{event}, but no router is running to {task}", START_ROUTER)
    if state.kind == "shunter" and (recorded := Wait.of(source)) and recorded.reason:
        return Verdict(recorded.kind, f"{event}, but waits: {recorded.reason}", "Read JOB_ROUTER_LOG.")
    return Verdict(Cause.NOT_YET, f"{event}, and the router has yet to {task}", AWAIT_ROUTER)


def _ending(source: Ad, batch: BatchView | None) -> Verdict:
    """HTCondor's adaptor can report exit code 0 for a job that failed, so Slurm has the last word."""
    advice = "Read the job's own error output."
    if batch and (job := batch.slurm_job) and job.ending() and job.state != "COMPLETED":
        how = f"exit code {job.code}" if job.code >= 0 else f"signal {-job.code}"
        return Verdict(Cause.FAILED, f"ended in Slurm as {job.state}, with {how}", advice)
    if source.boolean("ExitBySignal"):
        return Verdict(Cause.FAILED, f"was killed by signal {source.integer('ExitSignal')}", advice)
    if code := source.integer("ExitCode"):
        return Verdict(Cause.FAILED, f"ended with exit code {code}", advice)
    return Verdict(Cause.SUCCEEDED, "completed" if code is None else "completed with exit code 0")


def _submission(source: Ad) -> Step:
    when = time.strftime(
        "%Y-%m-%d %H:%M:%S", time.localtime(min(max(source.integer("QDate") or 0, 0), 1 << 34))
    )
    text = f"{when}, by {source.string('Owner')}"
    if subject := source.string("AuthTokenSubject"):
        text += f", with a token for {subject} from {source.string('AuthTokenIssuer')}"
    elif subject := source.string("x509UserProxySubject"):
        text += f", with a proxy for {subject}"
    return Step("submitted", text)


def _routing(installation: Installation, source: Ad, copy: Ad | None) -> Iterator[Step]:
    name = (copy or source).string("RouteName")
    if name is None:
        return
    route = installation.router.route_named(name)
    is_earlier = (
        copy is not None and status(source) == IDLE and not is_claimed(source, installation.router.name)
    )
    yield Step(
        "earlier route" if is_earlier else "route", f"{name} ({route.span if route else 'not listed now'})"
    )
    if copy is not None and installation.site:
        text = f"{id_of(copy)} in {installation.site.target} is {_STATES.get(status(copy) or 0, 'damaged')}"
        reason = status(copy) == REMOVED and copy.string("RemoveReason")
        yield Step("copy", f"{text}: {reason}" if reason else text)


def _never_routed(installation: Installation, source: Ad) -> list[Step]:
    """A stock CE holds a job that has gone unrouted for half an hour, which hides why."""
    job, router = source | Ad.of({"JobStatus": IDLE}), installation.router
    if not router.why_ineligible(job) and (route := next(router.matches(job), None)):
        return [Step("route", f"none, though it matches {route.name}, which may have been full")]
    return [Step("route", "none matches", tuple(failing_clauses(router, job)))]


def _age(job: Ad) -> str:
    return duration(max(int(time.time()) - (job.integer("EnteredCurrentStatus") or 0), 0))
