"""Say who held or removed a job and, if it was a policy, which clause fired."""

import copy
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from shunter.classad.ad import Ad
from shunter.config.loader import ConfigReader, htcondor_root
from shunter.config.table import Config
from shunter.daemon.embedded.actions import REMOVE
from shunter.daemon.job import HELD, IDLE, RUNNING, status
from shunter.diagnostics import ShunterError, Span
from shunter.explanation.attempts import ClauseReport
from shunter.explanation.job import explain
from shunter.inspection.installation import Installation
from shunter.inspection.queues import id_of
from shunter.inspection.story import Cause, Evidence, Step, Verdict
from shunter.jobs import forget_routing
from shunter.policy import rules
from shunter.policy.forecast import Forecast, forecast
from shunter.policy.rules import ON_EXIT_HOLD, JobPolicy, PolicyRule
from shunter.sources import Sources
from shunter.text import clipped

WIDTH = 200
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

    def hold(self) -> Verdict:
        """Explain why the job is held."""
        job, cause = self._job, hold_cause(self._job)
        reason = job.string("HoldReason") or "its ad gives no HoldReason"
        subject = "its copy" if self._is_copy else "it"
        step = Step("hold", f"{reason} (HoldReasonCode {job.integer('HoldReasonCode') or 0})")
        release = f"`{self._release_command()} {id_of(job)}`"
        if cause is Cause.SPOOLING:
            advice = "If this lasts, the submitter has gone away in mid-transfer, and the job can be removed."
            return Verdict(cause, "is held until its input files have arrived", advice, (step,))
        if cause is Cause.HELD_BY_USER:
            user = _BY_USER.search(reason)
            text = f"is held: {user[1] if user else 'its submitter'} put {subject} on hold"
            return Verdict(cause, text, f"Release {subject} with {release}.", (step,))
        # The embedded queue routes a released job afresh.
        keeps_copy = self._is_copy and self._installation.tools is not None
        caveat = " Edits to the job or its route do not reach the copy." * keeps_copy
        if cause is Cause.HELD_AFTER_ERROR:
            advice = f"Mend that, and release {subject} with {release}; or have the job sent again.{caveat}"
            return Verdict(cause, f"is held after an error: {clipped(reason, 2 * WIDTH)}", advice, (step,))
        edited = "copy" if keeps_copy else "job"
        advice = f"Change the rule or the {edited}, and release {subject} with {release}."
        if found := self._fired("hold", reason):
            return self._by_policy(cause, f"is held{', with its copy,' * self._is_copy}", found, step, advice)
        self._installation.unseen.append("the clause that fired: no known rule holds for the job's ad")
        return Verdict(cause, f"is held by policy: {clipped(reason, 2 * WIDTH)}", advice, (step,))

    def removal(self) -> Verdict:
        """Explain why the job was removed."""
        reason = self._job.string("RemoveReason") or "its ad gives no RemoveReason"
        held_for = self._job.string("LastHoldReason") or self._job.string("HoldReason")
        was_held = self._job.integer("LastJobStatus") == HELD and held_for
        step = Step("removal", reason, (Evidence(f"it had been held: {held_for}"),) if was_held else ())
        if user := _BY_USER.search(reason):
            return Verdict(Cause.REMOVED_BY_USER, f"was removed by {user[1]}", "", (step,))
        # The embedded queue's ads are like a schedd's, so they have no code for a removal either.
        if reason == REMOVE.default_reason:
            return Verdict(Cause.REMOVED_BY_USER, "was removed by its owner", "", (step,))
        if found := self._fired("remove", reason):
            advice = "If such jobs should run, change the rule or what they ask for."
            return self._by_policy(Cause.REMOVED_BY_POLICY, "was removed", found, step, advice)
        return Verdict(Cause.REMOVED, f"was removed: {clipped(reason, 2 * WIDTH)}", "", (step,))

    def _release_command(self) -> str:
        if self._installation.tools is None:
            return "shunter release"
        is_elsewhere = self._is_copy and self._installation.has_two_schedds
        return "condor_release" if is_elsewhere else "condor_ce_release"

    def _by_policy(self, cause: Cause, text: str, found: Forecast, step: Step, advice: str) -> Verdict:
        rule = found.firing.rule
        span = found.span or self._written_by_route(rule.name)
        # That date is a guess: see `_earlier_states`.
        clauses = [
            ClauseReport.of(each, lambda read: not read.name.lower().endswith("enteredcurrentstatus"))
            for each in found.clause.supporters()
        ]
        evidence = tuple(Evidence(clause.describe(WIDTH), span) for clause in clauses)
        name = f"{rule.name} at {span}" if span else f"its own {rule.name}"
        text = f"{text} by {name}: `{clipped(found.clause.text, WIDTH // 2)}` was true"
        return Verdict(cause, text, advice, (step._replace(evidence=step.evidence + evidence),))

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

    def _fired(self, action: str, reason: str) -> Forecast | None:
        """The rule that held for the job just before, and if possible gives the recorded reason."""
        policy = JobPolicy(self._policy_config(), built_in=self._installation.tools is not None)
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
        return next((found for found in fired if found.firing.reason == reason), fired[0] if fired else None)

    def _policy_config(self) -> Config:
        installation = self._installation
        if not (self._is_copy and installation.site and installation.has_two_schedds):
            return installation.router.config.seen_by("SCHEDD")
        reader = ConfigReader("SCHEDD", True, sources=Sources(read_only=True))
        with suppress(ShunterError):
            reader.read_installed(htcondor_root())
            logs = reader.config.get("JOB_QUEUE_LOG"), installation.site.target.log
            if len(set(map(os.path.realpath, logs))) == 1:
                return reader.config
        if self._job.integer("HoldReasonCode") == rules.SYSTEM_POLICY:
            installation.unseen.append(f"the configuration of {installation.site.target}")
        return Config("SCHEDD")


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
