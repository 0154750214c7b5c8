"""When a job runs, retries and leaves, and who is charged for it."""

import re

from shunter.classad.ad import line_node
from shunter.classad.syntax.nodes import Literal
from shunter.config.numbers import whole_number
from shunter.config.release import DEFAULT_LEASE
from shunter.config.syntax import list_items
from shunter.submit.commands import COMMANDS
from shunter.submit.draft import Draft, operand_of

IDLE, HELD = 1, 5
_SUBMITTED_ON_HOLD = 15
_NOTIFICATIONS = {"never": 0, "always": 1, "complete": 2, "error": 3, "start": 4}
_DEFAULT_RETRIES = 2
_SHORTEST_LEASE = 20
_DEFERRING = ("DeferralTime", "CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek")


def status(draft: Draft) -> None:
    if draft.boolean("hold"):
        draft.set("JobStatus", HELD)
        draft.set("HoldReasonCode", _SUBMITTED_ON_HOLD)
        draft.set("HoldReason", "submitted on hold at user's request")
    else:
        draft.set("JobStatus", IDLE)
    draft.set("EnteredCurrentStatus", draft.submitter.time)


def notification(draft: Draft) -> None:
    text = draft.text("notification") or "never"
    if text.lower() not in _NOTIFICATIONS:
        help = f"choose from {', '.join(_NOTIFICATIONS)}"
        raise draft.error("notification", f"unknown `notification` `{text}`", help)
    draft.set("JobNotification", _NOTIFICATIONS[text.lower()])


def rank(draft: Draft) -> None:
    if not draft.apply("rank"):
        draft.set("Rank", 0.0)


def retries(draft: Draft) -> None:
    limit, success = draft.integer("max_retries"), draft.integer("success_exit_code")
    until = draft.text("retry_until")
    if limit is None and success is None and not until:
        draft.apply("on_exit_remove")
        return
    if limit is not None or not draft.has("JobMaxRetries"):
        draft.set("JobMaxRetries", _DEFAULT_RETRIES if limit is None else limit)
    draft.default("OnExitHold", False)
    if draft.has("OnExitRemove") and success is None and not until:
        return
    reasons = ["NumJobCompletions > JobMaxRetries", "ExitCode =?= 0"]
    if success is not None:
        draft.set("JobSuccessExitCode", success)
        reasons[1] = "ExitCode =?= JobSuccessExitCode"
    if until and (code := whole_number(until)) is not None:
        reasons.append(f"ExitCode =?= {code}")
    elif until:
        reasons.append(operand_of("||", draft.parsed("OnExitRemove", until, "retry_until")))
    if own := draft.text("on_exit_remove"):
        reasons.append(operand_of("||", draft.parsed("OnExitRemove", own, "on_exit_remove")))
    draft.set_expression("OnExitRemove", " || ".join(reasons), "on_exit_remove")


def concurrency_limits(draft: Draft) -> None:
    limits = sorted(list_items(draft.text("concurrency_limits").lower()))
    if draft.apply("concurrency_limits_expr") and limits:
        raise draft.error("concurrency_limits", "the job also has `concurrency_limits_expr`", "keep only one")
    for limit in limits:
        if not re.fullmatch(r"[a-z_]\w*(?:\.[a-z_]\w*)?(?::.*)?", limit):
            help = "write `name`, `group.name` or `name:amount`"
            raise draft.error("concurrency_limits", f"`{limit}` is not a concurrency limit", help)
    if limits:
        draft.set("ConcurrencyLimits", ",".join(limits))


def accounting(draft: Draft) -> None:
    group, user = draft.text("accounting_group"), draft.text("accounting_group_user")
    for command, name in (("accounting_group", group), ("accounting_group_user", user)):
        if len(name.split()) > 1:
            raise draft.error(command, f"`{command}` cannot hold white space")
    if draft.boolean("nice_user"):
        if group not in ("", "nice-user"):
            draft.warn("no-effect", "nice_user", "`nice_user` gives way to `accounting_group`")
        group = group or "nice-user"
        draft.set("MaxJobRetirementTime", 0)
    if group or user:
        user = user or draft.submitter.user
        draft.set("AcctGroupUser", user)
        draft.set("AccountingGroup", f"{group}.{user}" if group else user)
    if group:
        draft.set("AcctGroup", group)


def is_deferred(draft: Draft) -> bool:
    return any(map(draft.has, _DEFERRING))


def deferral(draft: Draft) -> None:
    _apply_seconds(draft, "deferral_time")
    if draft.universe == "scheduler" and draft.has("DeferralTime"):
        raise draft.error("deferral_time", "a scheduler job cannot be deferred", "use `universe = local`")
    if is_deferred(draft):
        for command, seconds in (("deferral_window", 0), ("deferral_prep_time", 300)):
            if not _apply_seconds(draft, command):
                draft.set(COMMANDS[command].attribute, seconds)


def _apply_seconds(draft: Draft, command: str) -> bool:
    if not draft.apply(command):
        return False
    node = line_node(draft.line(COMMANDS[command].attribute) or "")
    if isinstance(node, Literal) and not (type(node.value) is int and node.value >= 0):
        raise draft.error(command, f"`{command}` must be a whole number of seconds, or an expression")
    return True


def defaults(draft: Draft) -> None:
    if not draft.has("MaxHosts"):
        draft.set("MinHosts", 1)
        draft.set("MaxHosts", 1)
    draft.default("CurrentHosts", 0)
    draft.default("JobPrio", 0)
    draft.default("LeaveJobInQueue", False)
    if draft.has("SuccessCheckpointExitCode"):
        draft.set("WantFTOnCheckpoint", True)
    if draft.has("JobStarterLog"):
        draft.default("JobStarterDebug", True)
    if draft.universe in ("vanilla", "java", "parallel", "vm"):
        draft.default("JobLeaseDuration", DEFAULT_LEASE)
    lease = draft.literal_number("JobLeaseDuration")
    if lease and 0 < lease < _SHORTEST_LEASE:
        draft.warn("no-effect", "job_lease_duration", f"the lease is raised to {_SHORTEST_LEASE} seconds")
        draft.set("JobLeaseDuration", _SHORTEST_LEASE)
    if (address := draft.string("NotifyUser")).lower() in ("false", "never"):
        help = "for no mail, write `notification = never`"
        draft.warn("no-effect", "notify_user", f"mail would go to a user named `{address}`", help)
    if draft.has("OutputDestination") and draft.has("OutputDirectory"):
        raise draft.error("output_directory", "the job also has an `output_destination`", "keep only one")
