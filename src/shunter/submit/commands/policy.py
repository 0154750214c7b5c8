"""When a job runs, retries and leaves, and who is charged for it."""

import re

from shunter.classad.ad import line_node
from shunter.classad.syntax.nodes import Literal
from shunter.config.numbers import whole_number
from shunter.config.syntax import list_items
from shunter.release import Change
from shunter.submit.command_table import COMMANDS
from shunter.submit.step_context import StepContext, operand_of

IDLE, HELD = 1, 5
_SUBMITTED_ON_HOLD = 15
_NOTIFICATIONS = {"never": 0, "always": 1, "complete": 2, "error": 3, "start": 4}
_DEFAULT_RETRIES = 2
_SHORTEST_LEASE = 20
_DEFERRING = ("DeferralTime", "CronMinute", "CronHour", "CronDayOfMonth", "CronMonth", "CronDayOfWeek")


def status(job: StepContext) -> None:
    """Set JobStatus to idle or held."""
    if job.boolean("hold"):
        job.set("JobStatus", HELD)
        job.set("HoldReasonCode", _SUBMITTED_ON_HOLD)
        job.set("HoldReason", "submitted on hold at user's request")
    else:
        job.set("JobStatus", IDLE)
    job.set("EnteredCurrentStatus", job.submitter.time)


def notification(job: StepContext) -> None:
    """Set when the user gets mail."""
    text = job.text("notification") or job.setting("JOB_DEFAULT_NOTIFICATION") or "never"
    known = [name for name in _NOTIFICATIONS if name != "start" or job.release.has(Change.NOTIFY_ON_START)]
    if text.lower() not in known:
        help = f"choose from {', '.join(known)}"
        raise job.error("notification", f"unknown `notification` `{text}`", help)
    job.set("JobNotification", _NOTIFICATIONS[text.lower()])


def rank(job: StepContext) -> None:
    """Set Rank."""
    suffixes = ("_VANILLA", "") if job.universe == "vanilla" else ("",)
    default, extra = (
        next(filter(None, (job.setting(name + suffix) for suffix in suffixes)), "")
        for name in ("DEFAULT_RANK", "APPEND_RANK")
    )
    own = job.text("rank") or default
    job.set_expression("Rank", f"({own}) + ({extra})" if own and extra else own or extra or "0.0", "rank")


def retries(job: StepContext) -> None:
    """Set OnExitRemove from the commands for retries and exit codes."""
    limit, success = job.integer("max_retries"), job.integer("success_exit_code")
    until = job.text("retry_until")
    if limit is None and success is None and not until:
        job.apply("on_exit_remove")
        return
    if limit is not None or not job.has("JobMaxRetries"):
        job.set(
            "JobMaxRetries",
            job.config.integer("DEFAULT_JOB_MAX_RETRIES", _DEFAULT_RETRIES) if limit is None else limit,
        )
    job.default("OnExitHold", False)
    if job.has("OnExitRemove") and success is None and not until:
        return
    reasons = ["NumJobCompletions > JobMaxRetries", "ExitCode =?= 0"]
    if success is not None:
        job.set("JobSuccessExitCode", success)
        reasons[1] = "ExitCode =?= JobSuccessExitCode"
    if until and (code := whole_number(until)) is not None:
        reasons.append(f"ExitCode =?= {code}")
    elif until:
        reasons.append(operand_of("||", job.parsed("OnExitRemove", until, "retry_until")))
    if own := job.text("on_exit_remove"):
        reasons.append(operand_of("||", job.parsed("OnExitRemove", own, "on_exit_remove")))
    job.set_expression("OnExitRemove", " || ".join(reasons), "on_exit_remove")


def concurrency_limits(job: StepContext) -> None:
    """Set and check ConcurrencyLimits."""
    limits = sorted(list_items(job.text("concurrency_limits").lower()))
    if job.apply("concurrency_limits_expr") and limits:
        raise job.error("concurrency_limits", "the job also has `concurrency_limits_expr`", "keep only one")
    for limit in limits:
        if not re.fullmatch(r"[a-z_]\w*(?:\.[a-z_]\w*)?(?::.*)?", limit):
            help = "write `name`, `group.name` or `name:amount`"
            raise job.error("concurrency_limits", f"`{limit}` is not a concurrency limit", help)
    if limits:
        job.set("ConcurrencyLimits", ",".join(limits))


def accounting(job: StepContext) -> None:
    """Set the accounting group and user."""
    group, user = job.text("accounting_group"), job.text("accounting_group_user")
    for command, name in (("accounting_group", group), ("accounting_group_user", user)):
        if len(name.split()) > 1:
            raise job.error(command, f"`{command}` cannot hold white space")
    if job.boolean("nice_user"):
        nice_group = job.setting("NICE_USER_ACCOUNTING_GROUP_NAME") or "nice-user"
        if group not in ("", nice_group):
            job.warn("no-effect", "nice_user", "`nice_user` gives way to `accounting_group`")
        group = group or nice_group
        job.set("MaxJobRetirementTime", 0)
    if group or user:
        user = user or job.submitter.user
        job.set("AcctGroupUser", user)
        job.set("AccountingGroup", f"{group}.{user}" if group else user)
    if group:
        job.set("AcctGroup", group)


def is_deferred(job: StepContext) -> bool:
    """Whether the job is to start at a set time."""
    return any(map(job.has, _DEFERRING))


def deferral(job: StepContext) -> None:
    """Set when a deferred job may start."""
    _apply_seconds(job, "deferral_time")
    if job.universe == "scheduler" and job.has("DeferralTime"):
        raise job.error("deferral_time", "a scheduler job cannot be deferred", "use `universe = local`")
    if is_deferred(job):
        for command, seconds in (("deferral_window", 0), ("deferral_prep_time", 300)):
            if not _apply_seconds(job, command):
                job.set(COMMANDS[command].attribute, seconds)


def _apply_seconds(job: StepContext, command: str) -> bool:
    if not job.apply(command):
        return False
    node = line_node(job.line(COMMANDS[command].attribute) or "")
    if isinstance(node, Literal) and not (type(node.value) is int and node.value >= 0):
        raise job.error(command, f"`{command}` must be a whole number of seconds, or an expression")
    return True


def defaults(job: StepContext) -> None:
    """Fill in the attributes that every job has, and check for a few common mistakes."""
    if not job.has("MaxHosts"):
        job.set("MinHosts", 1)
        job.set("MaxHosts", 1)
    job.default("CurrentHosts", 0)
    job.default("JobPrio", 0)
    job.default("LeaveJobInQueue", False)
    if job.has("SuccessCheckpointExitCode"):
        job.set("WantFTOnCheckpoint", True)
    if job.has("JobStarterLog"):
        job.default("JobStarterDebug", True)
    if (
        job.universe in ("vanilla", "java", "parallel", "vm")
        and not job.has("JobLeaseDuration")
        and (seconds := job.setting("JOB_DEFAULT_LEASE_DURATION"))
    ):
        job.set_expression("JobLeaseDuration", seconds, "job_lease_duration")
    lease = job.literal_number("JobLeaseDuration")
    if lease and 0 < lease < _SHORTEST_LEASE:
        job.warn("no-effect", "job_lease_duration", f"the lease is raised to {_SHORTEST_LEASE} seconds")
        job.set("JobLeaseDuration", _SHORTEST_LEASE)
    if (address := job.string("NotifyUser")).lower() in ("false", "never"):
        help = "for no mail, write `notification = never`"
        job.warn("no-effect", "notify_user", f"mail would go to a user named `{address}`", help)
    if (
        job.release.has(Change.OUTPUT_DIRECTORY)
        and job.has("OutputDestination")
        and job.has("OutputDirectory")
    ):
        raise job.error("output_directory", "the job also has an `output_destination`", "keep only one")
