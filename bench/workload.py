"""Seeded pilot jobs as a CE receives them, and sites to route them."""

import random
from collections.abc import Iterator
from pathlib import Path

GROUPS = [f"vo{number:02}" for number in range(49)]

_FIXED = """\
BufferBlockSize = 32768
BufferSize = 524288
CommittedSlotTime = 0
CommittedSuspensionTime = 0
CommittedTime = 0
CompletionDate = 0
CondorPlatform = "$CondorPlatform: x86_64_AlmaLinux9 $"
CondorVersion = "$CondorVersion: 25.0.3 2025-11-03 BuildID: 847298 $"
CoreSize = 0
CumulativeRemoteSysCpu = 0.0
CumulativeRemoteUserCpu = 0.0
CumulativeSlotTime = 0
CumulativeSuspensionTime = 0
CurrentHosts = 0
EncryptExecuteDirectory = false
Err = "_condor_stderr"
ExecutableSize = 100
ExitBySignal = false
ExitStatus = 0
In = "/dev/null"
JobLeaseDuration = 2400
JobNotification = 0
JobPrio = 0
JobStatus = 1
JobSubmitMethod = 0
JobUniverse = 5
KillSig = "SIGTERM"
LastHoldReason = "Spooling input data files"
LastHoldReasonCode = 16
LastJobStatus = 5
LastSuspensionTime = 0
LeaveJobInQueue = (StageOutFinish > 0) =!= true
Managed = "Schedd"
MaxHosts = 1
MinHosts = 1
MyType = "Job"
NumCkpts = 0
NumJobCompletions = 0
NumJobStarts = 0
NumRestarts = 0
NumSystemHolds = 0
OnExitHold = false
OnExitRemove = true
Out = "_condor_stdout"
PeriodicHold = false
PeriodicRelease = false
PeriodicRemove = (StageInFinish > 0) =!= true && time() > QDate + 28800
Rank = 0.0
ReleaseReason = "Data files spooled"
RemoteSysCpu = 0.0
RemoteUserCpu = 0.0
RemoteWallClockTime = 0.0
RequestDisk = DiskUsage
Requirements = true
ShouldTransferFiles = "YES"
StreamErr = false
StreamOut = false
TargetType = "Machine"
TotalSubmitProcs = 1
TotalSuspensions = 0
TransferIn = false
TransferInputSizeMB = 0
TransferOutputRemaps = undefined
WantRemoteIO = true
WhenToTransferOutput = "ON_EXIT"
"""


def pilot(number: int, dice: random.Random, environment_bytes: int = 0) -> str:
    """A long-form ad of 100 to 150 attributes, about 20 of them unique to the job."""
    group = dice.choice(GROUPS)
    owner = f"{group}pilot"
    queued = 1_790_000_000 + 7 * number
    token = f"{dice.getrandbits(128):032x}"
    spool = f"/var/lib/condor-ce/spool/{number % 10000}/0/cluster{number}.proc0.subproc0"
    environment = (
        f"FACTORY=gfactory-{dice.randrange(3)} FRONTEND={group} PILOT_ID={token} LOG_LEVEL=info "
        f"LOG_URL=https://factory.example.org/logs/{number}.out SITE=EXAMPLE_T2 WORK_DIR=. QUEUE={group}_prod"
    )
    environment += "".join(f" EXTRA_{n}={token}{n:04}" for n in range(environment_bytes // 48))
    values: dict[str, object] = {
        "Arguments": f"-v std -name gfactory -entry EXAMPLE_T2 -clientname {group} -cluster {number}",
        "AuthTokenId": token,
        "AuthTokenIssuer": f"https://tokens.example.org/{group}",
        "AuthTokenScopes": "compute.read,compute.modify,compute.create,compute.cancel",
        "AuthTokenSubject": f"{group}-frontend",
        "ClusterId": number,
        "Cmd": "pilot_startup.sh",
        "DiskUsage": dice.randrange(100, 5000),
        "EnteredCurrentStatus": queued + 3,
        "Environment": environment,
        "GlobalJobId": f"ce.example.org#{number}.0#{queued}",
        "ImageSize": dice.choice((100, 125, 150)),
        "Iwd": spool,
        "Owner": owner,
        "ProcId": 0,
        "QDate": queued,
        "RequestCpus": dice.choice((1, 1, 8)),
        "RequestMemory": dice.choice((2000, 2500, 16000)),
        "ServerTime": queued + 60,
        "StageInFinish": queued + 2,
        "StageInStart": queued + 1,
        "SUBMIT_Cmd": "/var/lib/factory/work/pilot_startup.sh",
        "SUBMIT_Iwd": f"/var/lib/factory/entries/{group}",
        "SUBMIT_UserLog": f"/var/log/factory/{group}/job.{number}.log",
        "SubmitterGlobalJobId": f"factory.example.org#{number + 4_000_000}.{number % 10}#{queued - 9}",
        "SubmitterId": "factory.example.org",
        "TransferInput": f"credential_{group}.idtoken",
        "User": f"{owner}@users.example.org",
        "UserLog": f".log_{number}_{token[:6]}",
        "x509userproxy": f"credential_{group}",
        "x509UserProxyExpiration": queued + 86400,
        "x509UserProxyFirstFQAN": f"/{group}/Role=pilot/Capability=NULL",
        "x509userproxysubject": f"/DC=org/DC=example/OU=Services/CN={group}-pilot",
        "x509UserProxyVOName": group,
    }
    for name, chance, choices in (
        ("xcount", 0.5, (1, 4, 8)),
        ("maxMemory", 0.6, (2500, 8000, 20000)),
        ("maxWallTime", 0.6, (1440, 2880)),
        ("RequestGPUs", 0.1, (1, 2)),
    ):
        if dice.random() < chance:
            values[name] = dice.choice(choices)
    for extra in range(1 + GROUPS.index(group) % 8 * 6):
        values[f"Factory_{extra}"] = number + extra if extra % 12 == 0 else f"{group} setting {extra}"
    lines = [f'{n} = "{v}"' if isinstance(v, str) else f"{n} = {v}" for n, v in values.items()]
    return "\n".join(sorted(lines + _FIXED.splitlines(), key=str.lower)) + "\n\n"


def pilots(count: int, seed: int = 1, environment_bytes: int = 0) -> Iterator[str]:
    dice = random.Random(seed)
    return (pilot(number, dice, environment_bytes) for number in range(1, count + 1))


def write_pilots(path: Path, count: int, seed: int = 1) -> Path:
    with path.open("w") as stream:
        stream.writelines(pilots(count, seed))
    return path


def site(routes: int) -> str:
    """A GPU route, a route for each of the first groups, and a catch-all: `routes` in all."""
    bodies = {"Gpu": 'REQUIREMENTS RequestGPUs >= 1\n  default_queue = gpu\n  SET GPUModel "a100"'}
    for number in range(routes - 2):
        group = GROUPS[number % len(GROUPS)]
        tests = (
            f'x509UserProxyVOName == "{group}"',
            f'regexp("^{group}", Owner)',
            f'AuthTokenIssuer =?= "https://tokens.example.org/{group}" && (xcount ?: 1) <= 8',
        )
        bodies[f"Group{number}"] = (
            f"REQUIREMENTS {tests[number % 3]}\n  default_queue = {group}\n"
            f"  default_maxMemory = {2000 + 100 * number}\n"
            f'  EVALSET BatchProject strcat("grid_", Owner)\n  SET SiteShare {number}'
        )
    bodies["Other"] = "default_queue = grid\n  default_maxWallTime = 1440"
    head = '  TargetUniverse = 9\n  GridResource = "batch slurm"\n'
    blocks = [f"JOB_ROUTER_ROUTE_{name} @=end\n{head}  {body}\n@end\n" for name, body in bodies.items()]
    return "".join(blocks) + f"JOB_ROUTER_ROUTE_NAMES = {' '.join(bodies)}\n"
