"""Say who held or removed a job and, if it was a policy, which clause fired."""

import copy
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from shunter.classad.ad import Ad
from shunter.config.loader import ConfigReader, htcondor_root
from shunter.config.table import Config
from shunter.daemon.embedded.actions import REMOVE
from shunter.daemon.job import HELD, IDLE, RUNNING, status
from shunter.diagnostics import ShunterError, Span
from shunter.explanation.job import explain
from shunter.inspection.firings import FiringReport
from shunter.inspection.installation import Installation
from shunter.inspection.queues import id_of
from shunter.inspection.story import WIDTH, Cause, Evidence, Step, Verdict
from shunter.jobs import forget_routing
from shunter.policy import rules
from shunter.policy.after_release import removal_after_release
from shunter.policy.forecast import Forecast, forecast
from shunter.policy.rules import ON_EXIT_HOLD, JobPolicy, PolicyRule
from shunter.sources import Sources
from shunter.text import clipped

_SUBMITTED_ON_HOLD = 15
_POLICY_CODES = (
    rules.JOB_POLICY,
    rules.JOB_POLICY_UNDEFINED,
    rules.SYSTEM_POLICY,
    rules.JOB_DURATION,
    rules.EXECUTE_DURATION,
)
# HTCondor has no code for a removal, and records who gave a command nowhere but at the end of the reason.
_BY_USER = re.compile(r"\(by user ([^()]+)\)$")


def hold_cause(job: Ad) -> Cause:
    """Classify a job's hold by its HoldReasonCode: by a user, by policy, for spooling, or after an error."""
    code = job.integer("HoldReasonCode")
    if code in (rules.USER_REQUEST, _SUBMITTED_ON_HOLD):
        return Cause.HELD_BY_USER
    if code == rules.SPOOLING_INPUT:
        return Cause.SPOOLING
    return Cause.HELD_BY_POLICY if code in _POLICY_CODES else Cause.HELD_AFTER_ERROR


class HoldExplainer:
    """Explains, for `shunter why`, the hold or removal of the job `source`, or of `held_copy` if given."""

    def __init__(self, installation: Installation, source: Ad, held_copy: Ad | None = None) -> None:
        self._installation = installation
        self._source = source
        self._is_copy = held_copy is not None
        self._job = source if held_copy is None else held_copy
        # The embedded queue routes a released job afresh.
        self._keeps_copy = self._is_copy and installation.tools is not None

    def hold(self) -> Verdict:
        """Explain why the job is held."""
        job, cause = self._job, hold_cause(self._job)
        reason = job.string("HoldReason") or "its ad gives no HoldReason"
        subject = "its copy" if self._is_copy else "it"
        step = Step("hold", f"{reason} (HoldReasonCode {job.integer('HoldReasonCode') or 0})")
        if cause is Cause.SPOOLING:
            advice = "If this lasts, the submitter has gone away in mid-transfer, and the job can be removed."
            return Verdict(cause, "is held until its input files have arrived", advice, (step,))
        if cause is Cause.HELD_BY_USER:
            text = f"is held: {_actor(reason) or 'its submitter'} put {subject} on hold"
            return self._with_release(Verdict(cause, text, "", (step,)))
        if cause is Cause.HELD_AFTER_ERROR:
            text = f"is held after an error: {clipped(reason, 2 * WIDTH)}"
            caveat = (
                " Edits to the job or its route do not reach the copy. To edit the copy before the release,"
                f" use `{self._tool('qedit')} {id_of(job)} NAME VALUE`, and quote a string as '\"text\"'."
            ) * self._keeps_copy
            verdict = Verdict(cause, text, "mend that", (step,))
            return self._with_release(verdict, f"; or have the job sent again.{caveat}")
        edit = f"or edit the {'copy' if self._keeps_copy else 'job'}"
        if report := self._fired("hold", reason):
            text = f"is held{', with its copy,' * self._is_copy} {report.summary(reason)}"
            step = step._replace(evidence=report.evidence())
            return self._with_release(Verdict(cause, text, f"{report.remedy()} {edit}", (step,)))
        self._installation.unseen.append("the clause that fired: no known rule holds for the job's ad")
        text = f"is held by policy: {clipped(reason, 2 * WIDTH)}"
        return self._with_release(Verdict(cause, text, f"change the rule {edit}", (step,)))

    def removal(self) -> Verdict:
        """Explain why the job was removed."""
        reason = self._job.string("RemoveReason") or "its ad gives no RemoveReason"
        held_for = self._job.string("LastHoldReason") or self._job.string("HoldReason")
        was_held = self._job.integer("LastJobStatus") == HELD and held_for
        step = Step("removal", reason, (Evidence(f"it had been held: {held_for}"),) if was_held else ())
        if user := _actor(reason):
            return Verdict(Cause.REMOVED_BY_USER, f"was removed by {user}", "", (step,))
        # The embedded queue's ads are like a schedd's, so they have no code for a removal either.
        if reason == REMOVE.default_reason:
            return Verdict(Cause.REMOVED_BY_USER, "was removed by its owner", "", (step,))
        if report := self._fired("remove", reason):
            advice = f"If such jobs should run, {report.remedy()}, or change the jobs."
            step = step._replace(evidence=step.evidence + report.evidence())
            return Verdict(Cause.REMOVED_BY_POLICY, f"was removed {report.summary(reason)}", advice, (step,))
        return Verdict(Cause.REMOVED, f"was removed: {clipped(reason, 2 * WIDTH)}", "", (step,))

    def _with_release(self, verdict: Verdict, ending: str = ".") -> Verdict:
        """Complete the advice, which says what to do first if anything, with how to release the job.

        Every advice to release comes from here, so that none omits a removal that would follow.
        """
        subject = "its copy" if self._is_copy else "it"
        release = f"release {subject} with `{self._tool('release')} {id_of(self._job)}`{ending}"
        if (removal := self._removal_after_release()) is None:
            # The prediction went by the files, so it may hold only once they have been read.
            is_unread = self._installation.state.configuration == "changed"
            first = ", ".join(filter(None, (verdict.advice, "reload" * is_unread)))
            return verdict._replace(advice=_capitalized(f"{first}, and {release}" if first else release))
        victim, report = removal
        advice = (
            f"{verdict.advice and f'{_capitalized(verdict.advice)}. '}"
            f"A release now would probably get {victim} removed {report.summary()}. "
            f"To keep it, first {report.prevention()}. Then {release}"
        )
        step = Step("if released", f"a remove rule holds for {victim}", report.evidence())
        return verdict._replace(advice=advice, steps=(*verdict.steps, step))

    def _removal_after_release(self) -> tuple[str, FiringReport] | None:
        """Which of the job and its copy a release would get removed, and by what rule.

        The job follows its copy out of the hold, so its policy counts whichever is released.
        """
        try:
            context, policy = self._installation.router.context, self._source_policy
        except ShunterError as error:
            self._installation.unseen.append(f"whether policy would remove the released job: {error}")
            return None
        if found := removal_after_release(policy, self._source, context):
            return "the job", FiringReport(found, policy.config, found.span)
        if self._keeps_copy and (found := removal_after_release(self._policy, self._job, context)):
            return "the copy", self._report(found)
        return None

    def _tool(self, action: str) -> str:
        """The command for an action, such as "release", in the queue that has the held ad."""
        if self._installation.tools is None:
            return f"shunter {action}"
        is_elsewhere = self._is_copy and self._installation.has_two_schedds
        return f"condor_{action}" if is_elsewhere else f"condor_ce_{action}"

    def _report(self, found: Forecast) -> FiringReport:
        span = found.span or self._written_by_route(found.firing.rule.name)
        return FiringReport(found, self._policy.config, span)

    def _written_by_route(self, attribute: str) -> Span | None:
        """The line that gave the copy this attribute, if routing the job again gives the same expression."""
        if not self._is_copy:
            return None
        forget_routing(arrival := self._source.copy())
        try:
            story = explain(self._installation.router, arrival).story(attribute)
        except ShunterError:
            return None
        is_same = story.writes and story.final == self._job.text(attribute) != story.original
        return story.writes[-1].span if is_same else None

    def _fired(self, action: str, reason: str) -> FiringReport | None:
        """The rule that held for the job just before, and if possible gives the recorded reason."""
        policy = self._policy
        code, when = self._job.integer("HoldReasonCode"), self._job.integer("EnteredCurrentStatus") or 0

        def tested(rule: PolicyRule, job: Ad) -> Forecast | None:
            alone = copy.copy(policy)
            alone.rules = [rule]
            found = forecast(alone, job, self._installation.router.context, when)
            # The job's state is recorded a moment before or after the test.
            return found if found and found.after <= 1 else None

        candidates = [
            rule
            for rule in (*policy.rules, ON_EXIT_HOLD)
            if rule.action == action and (action == "remove" or rule.code == code)
        ]
        fired = [
            found for job in _earlier_states(self._job) for rule in candidates if (found := tested(rule, job))
        ]
        # Rules share a code, or have none, so only the text that HTCondor recorded can tell them apart.
        fired.sort(key=lambda found: found.firing.reason != reason)
        return self._report(fired[0]) if fired else None

    @cached_property
    def _source_policy(self) -> JobPolicy:
        installation = self._installation
        return JobPolicy(
            installation.router.config.seen_by("SCHEDD"), built_in=installation.tools is not None
        )

    @cached_property
    def _policy(self) -> JobPolicy:
        """The policy of the schedd that has the held or removed ad."""
        is_elsewhere = self._is_copy and self._installation.has_two_schedds
        return JobPolicy(self._batch_config()) if is_elsewhere else self._source_policy

    def _batch_config(self) -> Config:
        installation = self._installation
        assert installation.site
        reader = ConfigReader("SCHEDD", True, sources=Sources(read_only=True))
        with suppress(ShunterError):
            reader.read_installed(htcondor_root())
            logs = reader.config.get("JOB_QUEUE_LOG"), installation.site.target.log
            if len(set(map(os.path.realpath, logs))) == 1:
                return reader.config
        if self._job.integer("HoldReasonCode") == rules.SYSTEM_POLICY:
            installation.unseen.append(f"the configuration of {installation.site.target}")
        return Config("SCHEDD")


def _actor(reason: str) -> str | None:
    """Who gave the command that left this reason. HTCondor records root under its own account's name."""
    user = _BY_USER.search(reason)
    return None if user is None else "root or condor" if user[1] == "condor" else user[1]


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def _earlier_states(job: Ad) -> Iterator[Ad]:
    """The job as it may have been when the rule fired, the likeliest first.

    LastJobStatus can lag, because a grid manager applies policy to states that it has yet to record. The ad
    does not keep the time at which the earlier state began, so the job's start or submission stands in.
    """
    last = job.integer("LastJobStatus")
    for state in dict.fromkeys(filter(None, (last, RUNNING, IDLE))):
        if state != status(job):
            since = (state == RUNNING and job.integer("JobCurrentStartDate")) or job.integer("QDate") or 0
            earlier = job | Ad.of({"JobStatus": state, "EnteredCurrentStatus": since})
            if state == HELD:
                for name in "HoldReason", "HoldReasonCode", "HoldReasonSubCode":
                    if name not in earlier and (node := job.node(f"Last{name}")):
                        earlier.set_node(name, node)
            yield earlier
