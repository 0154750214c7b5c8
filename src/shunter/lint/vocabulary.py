"""The names that HTCondor, a CE and the usual pilots give a meaning to. Keys are lower case."""

from typing import Literal

from shunter.classad.eval.scope import BUILT_IN_NAMES
from shunter.routing.route import SETTINGS
from shunter.submit.commands.table import COMMANDS

# A "number" may be whole or real.
Kind = Literal["string", "number", "real", "boolean"]


def _names(text: str) -> dict[str, str]:
    return {name.lower(): name for name in text.split()}


_STRINGS = _names(
    """
    Owner User OsUser Cmd Iwd queue BatchQueue remote_queue BatchProject BatchExtraSubmitArgs GridResource
    AcctGroup AcctGroupUser AccountingGroup ProjectName ConcurrencyLimits GPUModel Environment JobBatchName
    CERequirements default_CERequirements DockerImage ContainerImage SingularityImage HoldReason RouteName
    RoutedBy x509UserProxy x509UserProxySubject x509UserProxyVOName x509UserProxyFirstFQAN x509UserProxyFQAN
    x509UserProxyEmail AuthTokenIssuer AuthTokenSubject AuthTokenGroups AuthTokenScopes AuthTokenId
    AuthTokenProject orig_AuthTokenIssuer orig_AuthTokenSubject orig_AuthTokenGroups orig_AuthTokenScopes
    orig_AuthTokenId orig_environment
    """
)
# What a batch system is asked for, and what the stock transforms work that out from.
SIZES = _names(
    """
    RequestCpus RequestMemory RequestGPUs BatchRuntime NodeNumber SMPGranularity HostNumber GPUNumber
    remote_NodeNumber remote_SMPGranularity remote_HostNumber remote_GPUNumber xcount maxMemory maxWallTime
    """
)
# These change while a job is in the queue.
CHANGING = _names(
    """
    JobStatus LastJobStatus NumJobStarts NumShadowStarts JobRunCount NumHolds NumSystemHolds NumRestarts
    EnteredCurrentStatus JobStartDate JobCurrentStartDate JobCurrentStartExecutingDate CompletionDate QDate
    RemoteWallClockTime RemoteUserCpu RemoteSysCpu HoldReasonCode HoldReasonSubCode ExitCode ExitSignal
    ExitStatus ImageSize ResidentSetSize MemoryUsage DiskUsage CurrentTime
    """
)
_NUMBERS = (
    SIZES
    | CHANGING
    | _names("RequestDisk minWallTime orig_BatchRuntime JobUniverse JobPrio ProcId ClusterId")
)
_BOOLEANS = _names("WantWholeNode WholeNodes RoutedJob ExitBySignal WantDocker WantContainer")
POLICIES = _names("PeriodicHold PeriodicRelease PeriodicRemove PeriodicVacate OnExitHold OnExitRemove")
POLICY_DETAILS = _names(
    "PeriodicHoldReason PeriodicHoldSubCode PeriodicRemoveReason OnExitHoldReason OnExitHoldSubCode"
)
MATCHING = _names("Requirements Rank")
# Names worth suggesting for a misspelt one.
COMMON = _STRINGS | _NUMBERS | _BOOLEANS | POLICIES | POLICY_DETAILS | MATCHING

JOB_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_STRINGS, "string"),
    **dict.fromkeys(_NUMBERS, "number"),
    **dict.fromkeys(_BOOLEANS, "boolean"),
}
SLOT_KINDS: dict[str, Kind] = {
    **dict.fromkeys(
        _names(
            """
            Arch OpSys OpSysAndVer OpSysName OpSysShortName Machine Name State Activity SlotType Microarch
            FileSystemDomain UidDomain GPUs_DeviceName CUDADeviceName
            """
        ),
        "string",
    ),
    **dict.fromkeys(
        _names(
            """
            Cpus Memory Disk GPUs TotalCpus TotalMemory TotalDisk TotalGPUs TotalSlotCpus TotalSlotMemory
            TotalSlotGPUs DetectedCpus DetectedMemory SlotID OpSysMajorVer OpSysVer Mips KFlops LoadAvg
            GPUs_Capability GPUs_GlobalMemoryMb GPUs_DriverVersion CUDACapability CUDAGlobalMemoryMb
            """
        ),
        "number",
    ),
}
_ALSO_KNOWN = _names(
    """
    null MyType TargetType GlobalJobId Args Arguments Env In Out Err Managed ManagedManager StageInStart
    StageInFinish RoutedFromJobId RoutedToJobId x509UserProxyExpiration Walltime MICNumber OriginalCpus
    OriginalMemory OriginalGPUs JobCpus JobMemory JobGPUs LastHoldReason LastHoldReasonCode RemoveReason
    ReleaseReason RemoteHost NumJobMatches NumJobReconnects GridJobId GridJobStatus JobStarts Users
    RequestedCpus RequestedMemory RequestedGPUs RequireGPUs RequestIoHeavy WantWholeMachine NTDomain
    orig_OnExitHold orig_OnExitHoldReason orig_OnExitHoldSubCode
    """
)
KNOWN = frozenset(
    (
        *COMMON,
        *SLOT_KINDS,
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
