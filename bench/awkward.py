"""Seeded jobs and sites on which little can be remembered from one job to the next."""

import random
import re
from collections.abc import Callable, Iterator

from bench import workload
from shunter import read_ads
from tests.reference import tools

Jobs = Callable[[int], Iterator[str]]

# These decide whether a job is routed at all, or how the stock transforms treat it.
_KEPT = ("ClusterId", "ProcId", "JobStatus", "JobUniverse", "Managed", "MyType", "Environment", "RequestGPUs")
_TRANSFER_STATS = "[ CedarFilesCountTotal = {0}; CedarFilesCountLastRun = {0}; CedarSizeBytesTotal = {1} ]"


def _unique(line: str, number: int) -> str:
    name, _, text = line.partition(" = ")
    if name in _KEPT:
        return line
    if text.startswith('"'):
        return f'{line[:-1]}-{number}"'
    if text.isdigit():
        return f"{name} = {int(text) + number}"
    return f"{name} = {number / 7}" if text == "0.0" else f"{name} = ({text}) || Limit_{number} > {number}"


def unique(count: int) -> Iterator[str]:
    """Strings, integers, reals and expressions, the last with a name that no other job uses."""
    for number, job in enumerate(workload.pilots(count), 1):
        yield "".join(_unique(line, number) + "\n" for line in job.strip().split("\n")) + "\n"


def ragged(count: int) -> Iterator[str]:
    """Each job has a dozen of 400 optional attributes."""
    dice = random.Random(1)
    for job in workload.pilots(count):
        extras = [f"{chr(65 + n % 26)}_Option{n} = {dice.randrange(9)}" for n in dice.sample(range(400), 12)]
        yield "\n".join(sorted(job.strip().split("\n") + extras, key=str.lower)) + "\n\n"


def exotic(count: int) -> Iterator[str]:
    """Unique values of the kinds that each format spells in its own way."""
    for number, job in enumerate(workload.pilots(count), 1):
        extras = {
            "FullName": f'"Zoë Müller {number}"',
            "Command": f'"-x \\"a {number}\\" c"',
            "WindowsPath": f'"C:\\temp\\run{number}.txt"',
            "Inputs": f'{{ "a{number}","b{number}x" }}',
            "Preference": f"Memory * {number}.25 + 0.5",
            "Usage": f'[ Id = "k{number}f"; Seconds = {number / 7:.16G} ]',
        }
        yield job.strip() + "".join(f"\n{name} = {value}" for name, value in extras.items()) + "\n\n"


def history(count: int) -> Iterator[str]:
    """Finished jobs as the schedd appends them: in the order of a hash table, each with a banner."""
    dice = random.Random(1)
    for number, job in enumerate(workload.pilots(count), 1):
        ended = 1_790_000_000 + 7 * number + dice.randrange(10**5)
        usage = {
            "JobStatus": 4,
            "CompletionDate": ended,
            "RemoteWallClockTime": f"{dice.randrange(10**5)}.0",
            "RemoteUserCpu": f"{dice.randrange(10**5)}.0",
            "CpusUsage": f"{dice.random():.16G}",
            "LastRemoteHost": f'"slot1_{dice.randrange(64)}@node{dice.randrange(900)}.example.org"',
            "MemoryUsage": "((ResidentSetSize + 1023) / 1024)",
            "ResidentSetSize": dice.randrange(10**7),
            "ToE": f'[ How = "OF_ITS_OWN_ACCORD"; Who = "itself"; When = {ended}; HowCode = 0 ]',
            "TransferInputStats": _TRANSFER_STATS.format(dice.randrange(9), dice.randrange(10**9)),
            "TransferOutputStats": _TRANSFER_STATS.format(dice.randrange(9), dice.randrange(10**9)),
        }
        values = dict(line.split(" = ", 1) for line in job.strip().split("\n")) | usage
        names = sorted(values, key=lambda name: name[::-1])
        lines = "".join(f"{name} = {values[name]}\n" for name in names)
        yield f"{lines}*** Offset = 0 ClusterId = {number} ProcId = 0 CompletionDate = {ended}\n"


def corpus(count: int) -> Iterator[str]:
    """Public job ads in random order. Every number of four or more digits differs from job to job."""
    dice, samples = random.Random(1), []
    for path in sorted((tools.CORPUS / "jobs").glob("*.ads")):
        for ad in read_ads(path):
            for name in ("ClusterId", "RoutedBy", "RoutedFromJobId", "RoutedToJobId"):
                ad.delete(name)
            for name, value in (("ProcId", 0), ("JobUniverse", 5), ("Owner", "pilot")):
                ad.set(name, value)
            samples.append(re.split(r"\b([1-9]\d{3,11})\b", str(ad)))
    for number in range(1, count + 1):
        parts = dice.choice(samples).copy()
        parts[1::2] = [str(int(digits) + number) for digits in parts[1::2]]
        yield f"ClusterId = {number}\n{''.join(parts)}\n"


def large_environments(count: int) -> Iterator[str]:
    return workload.pilots(count, environment_bytes=50_000)


def _site(bodies: list[str]) -> str:
    head = '  TargetUniverse = 9\n  GridResource = "batch slurm"\n'
    blocks = [f"JOB_ROUTER_ROUTE_R{n} @=end\n{head}{body}\n@end\n" for n, body in enumerate(bodies)]
    return "".join(blocks) + f"JOB_ROUTER_ROUTE_NAMES = {' '.join(f'R{n}' for n in range(len(bodies)))}\n"


def regexp_site(routes: int) -> str:
    """Every condition searches a value that is unique to the job, and a job tries most of them."""
    tests = [f'REQUIREMENTS regexp("^{n:02x}[0-9a-f]+$", AuthTokenId)' for n in range(routes - 1)]
    return _site([f"{test}\ndefault_queue = q{n}" for n, test in enumerate([*tests, ""])])


def one_regexp_site(routes: int) -> str:
    """Only the first condition reads a value that is unique to the job."""
    first = 'REQUIREMENTS regexp("^00", AuthTokenId)'
    return workload.site(routes).replace("REQUIREMENTS RequestGPUs >= 1", first)


def pasting_site() -> str:
    statements = """\
        SET Label "$(MY.Owner)-$(MY.DiskUsage)"
        SET Deadline $(MY.EnteredCurrentStatus) + 86400
        SET Expired time() > $(MY.x509UserProxyExpiration) - 600 && JobStatus == 1
        SET Scratch strcat("/scratch/$(MY.AuthTokenSubject)/", $(MY.DiskUsage))
        SET Origin "$(MY.SubmitterGlobalJobId)"
        DEFAULT LogFolder "$Fp(MY.SUBMIT_UserLog)"
        EVALSET Disk $(MY.DiskUsage) * 2
        EVALSET Token substr("$(MY.orig_AuthTokenId)", 0, 8)
        EVALMACRO disk DiskUsage * 1024
        SET RequestDisk max({$(disk), DiskUsage})"""
    return _site([statements])


def evaluating_site() -> str:
    statements = """\
        EVALSET Label strcat(Owner, "-", SubmitterGlobalJobId)
        EVALSET Deadline EnteredCurrentStatus + 86400
        EVALSET Lifetime x509UserProxyExpiration - EnteredCurrentStatus
        EVALSET Token substr(orig_AuthTokenId, 0, 8)
        EVALSET Factory split(SubmitterGlobalJobId, "#")[0]
        EVALSET Entry regexps("-entry ([^ ]+)", Arguments, "\\\\1")
        EVALSET Share DiskUsage / 7.0
        EVALMACRO is_large DiskUsage > 2500
        if $(is_large)
          EVALSET RequestDisk quantize(DiskUsage, 1024)
        endif"""
    return _site([statements])
