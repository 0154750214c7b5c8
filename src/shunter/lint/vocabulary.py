"""The names that HTCondor, a CE and the usual pilots give a meaning to. Keys are lower case."""

import re

from shunter.analysis import attributes
from shunter.analysis.attributes import JOB_ATTRIBUTES, SLOT_ATTRIBUTES, Domain
from shunter.classad.analysis.types import Type
from shunter.classad.eval.scope import BUILT_IN_NAMES
from shunter.routing.route import SETTINGS
from shunter.submit.command_table import COMMANDS


def _names(text: str) -> dict[str, str]:
    return {name.lower(): name for name in text.split()}


# What a batch system is asked for, and what the stock transforms work that out from.
SIZES = _names(
    """
    RequestCpus RequestMemory RequestGPUs BatchRuntime NodeNumber SMPGranularity HostNumber GPUNumber
    remote_NodeNumber remote_SMPGranularity remote_HostNumber remote_GPUNumber xcount maxMemory maxWallTime
    """
)
# Timestamps of things that have already happened to a job.
PAST_TIMES = frozenset(
    _names("QDate EnteredCurrentStatus JobStartDate JobCurrentStartDate JobCurrentStartExecutingDate")
)
# Text that is a value without any quotes.
NUMBER_OR_BOOLEAN = re.compile(r"-?\d+(?:\.\d+)?|true|false", re.IGNORECASE)
# These change while a job is in the queue.
CHANGING = _names(
    """
    JobStatus LastJobStatus NumJobStarts NumShadowStarts JobRunCount NumHolds NumSystemHolds NumRestarts
    EnteredCurrentStatus JobStartDate JobCurrentStartDate JobCurrentStartExecutingDate CompletionDate QDate
    RemoteWallClockTime RemoteUserCpu RemoteSysCpu HoldReasonCode HoldReasonSubCode ExitCode ExitSignal
    ExitStatus ImageSize ResidentSetSize MemoryUsage DiskUsage CurrentTime
    """
)
POLICIES = _names("PeriodicHold PeriodicRelease PeriodicRemove PeriodicVacate OnExitHold OnExitRemove")
POLICY_DETAILS = _names(
    "PeriodicHoldReason PeriodicHoldSubCode PeriodicRemoveReason OnExitHoldReason OnExitHoldSubCode"
)
MATCHING = _names("Requirements Rank")
# Names worth suggesting for a misspelt one.
COMMON = {key: each.name for key, each in JOB_ATTRIBUTES.items()}
_ALSO_KNOWN = _names(
    """
    null MyType TargetType GlobalJobId Args Arguments Env In Out Err Managed ManagedManager StageInStart
    StageInFinish RoutedFromJobId RoutedToJobId x509UserProxyExpiration Walltime MICNumber OriginalCpus
    OriginalMemory OriginalGPUs JobCpus JobMemory JobGPUs LastHoldReason LastHoldReasonCode RemoveReason
    ReleaseReason RemoteHost NumJobMatches NumJobReconnects GridJobId GridJobStatus JobStarts Users
    RequestedCpus RequestedMemory RequestedGPUs RequireGPUs RequestIoHeavy WantWholeMachine NTDomain
    NumHoldsByReason NumVacates NumVacatesByReason NumJobCompletions NumShadowExceptions CumulativeSlotTime
    CumulativeRemoteUserCpu CumulativeRemoteSysCpu CommittedTime LastRemoteWallClockTime LastRemoteHost
    CpusUsage GPUsUsage CpusProvisioned MemoryProvisioned DiskProvisioned GPUsProvisioned LastMatchTime
    ShadowBday
    JobLastStartDate JobFinishedHookDone LastHoldReasonSubCode LastVacateTime LastSuspensionTime ServerTime
    ResidentSetSize_RAW ImageSize_RAW DiskUsage_RAW ProportionalSetSizeKb TransferInputSizeMB
    GridResourceUnavailableTime DAGManJobId TotalSubmitProcs CurrentHosts Remote_JobUniverse MaxWallTimeMins
    TotalLocalJobsRunning TotalSchedulerJobsRunning TotalRunningJobs TotalIdleJobs TotalHeldJobs TotalJobAds
    orig_OnExitHold orig_OnExitHoldReason orig_OnExitHoldSubCode
    """
)
KNOWN = frozenset(
    (
        *COMMON,
        *SLOT_ATTRIBUTES,
        *_ALSO_KNOWN,
        *BUILT_IN_NAMES,
        *(each.attribute.lower() for each in COMMANDS.values()),
    )
)
# A job seldom brings these: the site works them out.
SITE_ASSIGNED = _names(
    "AcctGroup AcctGroupUser AccountingGroup BatchProject CERequirements JobMemory"
    " remote_NodeNumber remote_SMPGranularity"
)
# The variables that the router reads from a route, and those that the stock transforms read.
ROUTE_SETTINGS = _names(" ".join(SETTINGS))
STOCK_VARIABLES = _names(
    "default_queue default_xcount default_maxMemory default_maxWallTime default_pilot_job_env"
)
ENVIRONMENTS = ("default_pilot_job_env", "condorce_pilot_job_env")
# The variables whose text is evaluated, by the router or a stock transform, with what each may hold.
VARIABLES: dict[str, Domain] = {
    "default_xcount": attributes.CORES,
    "default_maxmemory": attributes.MEMORY,
    "default_maxwalltime": attributes.MINUTES,
    "routed_job_max_time": attributes.MINUTES,
    "shareby": Domain(Type.VALUE),
    **dict.fromkeys((*ENVIRONMENTS, "sendidtokens", "sharedx509userproxy"), attributes.STRING),
    **dict.fromkeys(
        ("jobfailuretest", "jobshouldbesandboxed", "editjobinplace", "usesharedx509userproxy"),
        attributes.CONDITION,
    ),
}
# The schedd's settings that hold expressions. The first pattern that fits a name counts.
_EXPRESSION_SETTINGS = {
    r"(SYSTEM_PERIODIC|SUBMIT_REQUIREMENT)_(\w+_)?(NAMES|IS_WARNING)": None,
    r"(SYSTEM_PERIODIC|SUBMIT_REQUIREMENT)_\w+_REASON": attributes.STRING,
    r"SYSTEM_PERIODIC_\w+_SUBCODE": attributes.INTEGER,
    r"SYSTEM_PERIODIC_(HOLD|RELEASE|REMOVE|VACATE)(_\w+)?|SUBMIT_REQUIREMENT_\w+": attributes.CONDITION,
    r"JOB_ROUTER_SOURCE_JOB_CONSTRAINT|START_(LOCAL|SCHEDULER)_UNIVERSE|APPEND_REQ\w+": attributes.CONDITION,
    r"(APPEND|DEFAULT)_RANK": attributes.NUMBER,
    r"JOB_DEFAULT_REQUESTCPUS": attributes.CORES,
    r"JOB_DEFAULT_REQUESTMEMORY": attributes.MEMORY,
    r"JOB_DEFAULT_REQUESTDISK": attributes.DISK,
}
_UNIT_SUFFIXES = {
    "kb": "kilobytes",
    "mb": "megabytes",
    "gb": "gigabytes",
    "secs": "seconds",
    "mins": "minutes",
}
_UNIT_SUFFIXES |= {unit: unit for unit in ("seconds", "minutes", "hours")}


def setting_domain(name: str) -> Domain | None:
    """Return the expected type and range of a setting that is an expression evaluated against a job.

    An example is SYSTEM_PERIODIC_HOLD. Returns None for any other setting.
    """
    fitting = (
        domain
        for shape, domain in _EXPRESSION_SETTINGS.items()
        if re.fullmatch(shape, name.upper().rpartition(".")[2])
    )
    return next(fitting, None)


def is_string(name: str) -> bool:
    """Whether a well-known attribute of a job or a slot has this name and holds a string."""
    known = JOB_ATTRIBUTES.get(name.lower()) or SLOT_ATTRIBUTES.get(name.lower())
    return known is not None and known.domain.type == Type.STRING


def domain_by_suffix(name: str) -> Domain | None:
    """Return an integer domain in the unit that ends a macro's name, as in `LIMIT_HOURS`, or else None.

    A name such as `KB_PER_MB` is a conversion factor, and has no unit.
    """
    unit = None if "per_" in name.lower() else _UNIT_SUFFIXES.get(name.lower().rpartition("_")[2])
    return Domain(Type.INTEGER, unit) if unit and "_" in name else None
