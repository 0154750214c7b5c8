"""The well-known attributes of jobs and slots: their types, units and plausible values.

`check` warns of what falls outside these, and `prove` calls a job that keeps within them ordinary. The ranges
are wide: they hold what real pools have, and exclude a number that is in the wrong unit.
"""

from collections.abc import Iterable
from typing import NamedTuple

from shunter.classad.analysis.types import Type


class Domain(NamedTuple):
    """The type, unit and plausible values of an attribute or a setting.

    A number is plausible from `low` to `high` inclusive, counted in `unit`; a bound of None is no bound. If
    `values` is not empty, only those values are plausible.
    """

    type: Type
    unit: str = ""
    low: int | None = None
    high: int | None = None
    values: tuple[str | int, ...] = ()

    def admits(self, value: str | float) -> bool:
        """Whether a value of the right type is plausible. Strings are compared without regard to case."""
        if isinstance(value, str):
            return not self.values or value.lower() in (str(each).lower() for each in self.values)
        if self.values:
            return value in self.values
        return (self.low is None or self.low <= value) and (self.high is None or value <= self.high)


class Attribute(NamedTuple):
    """A well-known job or slot attribute: its usual spelling, and its type, unit and plausible values."""

    name: str
    domain: Domain


_DAY = 24 * 3600
STRING = Domain(Type.STRING)
BOOLEAN = Domain(Type.BOOLEAN)
INTEGER = Domain(Type.INTEGER)
NUMBER = Domain(Type.NUMBER)
COUNT = Domain(Type.INTEGER, low=0)
CORES = Domain(Type.INTEGER, "cores", 1, 1024)
GPUS = Domain(Type.INTEGER, "GPUs", 0, 64)
MEMORY = Domain(Type.INTEGER, "megabytes", 100, 1_500_000)
DISK = Domain(Type.INTEGER, "kilobytes", 1024, 1 << 36)
MINUTES = Domain(Type.INTEGER, "minutes", 1, 31 * 24 * 60)
SECONDS = Domain(Type.INTEGER, "seconds", 60, 62 * _DAY)
DATE = Domain(Type.INTEGER, "seconds since 1970", 1_000_000_000, 4_000_000_000)
# Policies and Requirements are expressions, which give this when they are evaluated.
CONDITION = Domain(Type.BOOLEAN)
UNIVERSE = Domain(Type.INTEGER, values=(1, 5, 7, 8, 9, 10, 11, 12, 13))
_STATUS = Domain(Type.INTEGER, values=(1, 2, 3, 4, 5, 6, 7))


def _one_of(words: str) -> Domain:
    return Domain(Type.STRING, values=tuple(words.split()))


def _table(rows: Iterable[tuple[Domain, str]]) -> dict[str, Attribute]:
    return {name.lower(): Attribute(name, domain) for domain, names in rows for name in names.split()}


# By lower-case name.
JOB_ATTRIBUTES = _table(
    [
        (
            STRING,
            """
            Owner User OsUser Cmd Iwd queue BatchQueue remote_queue BatchProject BatchExtraSubmitArgs
            GridResource AcctGroup AcctGroupUser AccountingGroup ProjectName ConcurrencyLimits GPUModel
            Environment JobBatchName CERequirements default_CERequirements DockerImage ContainerImage
            SingularityImage HoldReason RouteName RoutedBy RoutedToJobId RoutedFromJobId x509UserProxy
            x509UserProxySubject x509UserProxyVOName x509UserProxyFirstFQAN x509UserProxyFQAN
            x509UserProxyEmail AuthTokenIssuer AuthTokenSubject AuthTokenGroups AuthTokenScopes AuthTokenId
            AuthTokenProject orig_AuthTokenIssuer orig_AuthTokenSubject orig_AuthTokenGroups
            orig_AuthTokenScopes orig_AuthTokenId orig_environment PeriodicHoldReason PeriodicRemoveReason
            OnExitHoldReason TransferInput TransferOutput Arguments
            """,
        ),
        (_one_of("YES NO IF_NEEDED"), "ShouldTransferFiles"),
        (_one_of("ON_EXIT ON_EXIT_OR_EVICT ON_SUCCESS NEVER"), "WhenToTransferOutput"),
        (
            CORES,
            "RequestCpus xcount NodeNumber SMPGranularity remote_NodeNumber remote_SMPGranularity",
        ),
        (Domain(Type.INTEGER, "nodes", 1, 10_000), "HostNumber remote_HostNumber"),
        (GPUS, "RequestGPUs GPUNumber remote_GPUNumber"),
        (MEMORY, "RequestMemory maxMemory JobMemory OriginalMemory MemoryProvisioned"),
        (DISK, "RequestDisk DiskProvisioned"),
        (MINUTES, "maxWallTime minWallTime"),
        (SECONDS, "BatchRuntime orig_BatchRuntime AllowedJobDuration AllowedExecuteDuration"),
        (Domain(Type.INTEGER, "megabytes", 0), "MemoryUsage"),
        (Domain(Type.INTEGER, "kilobytes", 0), "ImageSize ResidentSetSize DiskUsage"),
        (Domain(Type.NUMBER, "seconds", 0), "RemoteWallClockTime RemoteUserCpu RemoteSysCpu CommittedTime"),
        (
            DATE,
            """
            QDate EnteredCurrentStatus JobStartDate JobCurrentStartDate JobCurrentStartExecutingDate
            x509UserProxyExpiration CurrentTime
            """,
        ),
        (_STATUS, "JobStatus"),
        (UNIVERSE, "JobUniverse"),
        (
            COUNT,
            """
            ClusterId ProcId LastJobStatus NumJobStarts NumShadowStarts JobRunCount NumHolds NumSystemHolds
            NumRestarts CompletionDate HoldReasonCode ExitSignal
            """,
        ),
        (INTEGER, "JobPrio HoldReasonSubCode ExitCode ExitStatus PeriodicHoldSubCode OnExitHoldSubCode"),
        (INTEGER, "MaxJobRetirementTime JobLeaseDuration"),
        (BOOLEAN, "NiceUser TransferExecutable"),
        (CONDITION, "RequireGPUs"),
        (STRING, "remote_GPUModel remote_BatchProject remote_BatchExtraSubmitArgs"),
        (NUMBER, "Rank"),
        (BOOLEAN, "WantWholeNode WholeNodes RoutedJob ExitBySignal WantDocker WantContainer SendCredential"),
        (
            CONDITION,
            "Requirements PeriodicHold PeriodicRelease PeriodicRemove PeriodicVacate OnExitHold OnExitRemove",
        ),
    ]
)
SLOT_ATTRIBUTES = _table(
    [
        (
            STRING,
            """
            OpSysAndVer OpSysName OpSysShortName Machine Name Microarch FileSystemDomain UidDomain
            GPUs_DeviceName CUDADeviceName
            """,
        ),
        (_one_of("X86_64 aarch64 ppc64le PPC64 PPC INTEL IA64 s390x riscv64 armv7l"), "Arch"),
        (_one_of("LINUX WINDOWS macOS OSX FREEBSD"), "OpSys"),
        (_one_of("Owner Unclaimed Matched Claimed Preempting Backfill Drained"), "State"),
        (_one_of("Idle Busy Suspended Vacating Killing Benchmarking Retiring"), "Activity"),
        (_one_of("Static Partitionable Dynamic"), "SlotType"),
        (Domain(Type.INTEGER, "cores", 0, 1024), "Cpus TotalCpus TotalSlotCpus DetectedCpus"),
        (GPUS, "GPUs TotalGPUs TotalSlotGPUs"),
        (
            MEMORY._replace(high=1 << 25),
            "Memory TotalMemory TotalSlotMemory DetectedMemory GPUs_GlobalMemoryMb CUDAGlobalMemoryMb",
        ),
        (DISK, "Disk TotalDisk"),
        (COUNT, "SlotID OpSysVer Mips KFlops"),
        (Domain(Type.INTEGER, "", 5, 99), "OpSysMajorVer"),
        (NUMBER, "LoadAvg GPUs_Capability GPUs_DriverVersion CUDACapability"),
    ]
)
