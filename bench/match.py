"""`match` beside `condor_q -better-analyze`, on slots whose free resources and loads all differ."""

import json
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bench.measure import SHUNTER, measure, print_table, scratch_folder
from bench.route import cell
from tests.reference import tools

SLOTS = 10_000
CAPTURES = tools.SHARED / "pool"
DEMANDS = (
    "true",
    "TARGET.OpSysMajorVer >= 9",
    "TARGET.has_avx512f && TARGET.LoadAvg < 0.9",
    'regexp("^node[0-9]*[1-5][.]", TARGET.Machine)',
    "!member(MY.User, TARGET.ChildRemoteUser)",
    "TARGET.GPUs >= 1 || TARGET.TotalCpus >= 64",
)


def captured(name: str) -> dict[str, str]:
    return dict(line.split(" = ", 1) for line in (CAPTURES / name).read_text().splitlines() if line)


def long_form(ad: dict[str, object]) -> str:
    return "".join(f"{name} = {text}\n" for name, text in ad.items()) + "\n"


def listed(items: Iterator[object]) -> str:
    return f"{{ {','.join(map(str, items))} }}"


def machines(children: int) -> Iterator[dict[str, object]]:
    """Each machine's partitionable slot, followed by its dynamic slots."""
    rng = random.Random(1)
    parent, child = captured("slots/pslot-one-child.ad"), captured("slots/dslot-busy.ad")
    for number in range(SLOTS // (children + 1)):
        host, cpus, disk = f"node{number}.example.org", rng.choice((16, 32, 64)), rng.randrange(10**8, 10**9)
        address = f'"<10.0.{number // 250}.{number % 250}:9618?alias={host}&noUDP&sock=startd_{number}>"'
        memory, started = cpus * rng.choice((2000, 4000)), 1_798_000_000 + rng.randrange(10**5)
        shared = {
            "Machine": f'"{host}"',
            "MyAddress": address,
            "StartdIpAddr": address,
            "Arch": rng.choices(('"X86_64"', '"aarch64"'), (9, 1))[0],
            "OpSysMajorVer": rng.choice((8, 9, 10)),
            "has_avx512f": rng.choice(("true", "false")),
            "TotalCpus": f"{cpus}.0",
            "TotalMemory": memory,
            "TotalDisk": disk,
            "TotalLoadAvg": rng.randrange(100 * cpus) / 100,
            "DaemonStartTime": started,
            "LastHeardFrom": started + 10**5,
        }
        parts = [
            {
                "Name": f'"slot1_{index}@{host}"',
                "Cpus": rng.randint(1, cpus // children),
                "Memory": 128 * rng.randint(1, memory // 128 // children),
                "Disk": 1024 * rng.randrange(1, 20_000),
                "RemoteUser": f'"user{rng.randrange(50)}@example.org"',
                "EnteredCurrentState": started + rng.randrange(10**5),
                "LoadAvg": rng.randrange(400) / 100,
                "JobId": f'"{rng.randrange(10**6)}.{index}"',
            }
            for index in range(1, children + 1)
        ]
        sizes = {"Cpus": cpus, "Memory": memory, "Disk": disk}
        yield {
            **parent,
            **shared,
            **{name: size - sum(part[name] for part in parts) for name, size in sizes.items()},
            **{f"TotalSlot{name}": size for name, size in sizes.items()},
            **{
                f"Child{name}": listed(part[name] for part in parts)
                for name in ("Name", "Cpus", "Memory", "Disk", "RemoteUser", "EnteredCurrentState")
            },
            "Name": f'"slot1@{host}"',
            "LoadAvg": rng.randrange(100) / 100,
            "NumDynamicSlots": children,
        }
        yield from ({**child, **shared, **part} for part in parts)


def jobs(count: int) -> Iterator[dict[str, object]]:
    """No two ask for the same. Some start, some must wait, and some never fit."""
    rng = random.Random(2)
    job = captured("per-machine-limit/job-naive-idle.ad")
    for number in range(count):
        requirements = (
            f"({DEMANDS[number % len(DEMANDS)]}) && "
            '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && '
            "(TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory) && "
            "(TARGET.Cpus >= RequestCpus) && (TARGET.HasFileTransfer)"
        )
        yield job | {
            "ClusterId": 100 + number,
            "User": f'"user{number % 50}@example.org"',
            "RequestCpus": rng.choice((1, 2, 4, 8, 8, 16, 60, 96)) if number else 8,
            "RequestMemory": rng.randrange(1000, 30_000),
            "RequestDisk": rng.randrange(10**6, 10**8),
            "Requirements": requirements,
        }


def write(path: Path, ads: Iterator[dict[str, object]]) -> Path:
    with path.open("w") as stream:
        stream.writelines(map(long_form, ads))
    return path


def own_policies() -> Iterator[dict[str, object]]:
    for number, slot in enumerate(machines(0)):
        yield slot | {"Start": f'TARGET.Owner != "user{number}" && TARGET.RequestCpus <= 100 + {number}'}


def own_requirements(count: int) -> Iterator[dict[str, object]]:
    for number, job in enumerate(jobs(count)):
        own = f'(TARGET.Machine != "down{number}.example.org" && '
        yield job | {"Requirements": str(job["Requirements"]).replace("(", own, 1)}


def clusters(count: int, size: int) -> Iterator[dict[str, object]]:
    return (job | {"ProcId": proc} for job in jobs(count) for proc in range(size))


def _inputs() -> Iterator[tuple[str, Iterator[dict[str, object]], str, Iterator[dict[str, object]]]]:
    for count in 1, 100:
        yield "2,000 partitionable, 8,000 dynamic", machines(4), f"{count}", jobs(count)
    yield "10,000 partitionable", machines(0), "1", jobs(1)
    for count in 1, 10:
        yield "10,000, each with its own START", own_policies(), f"{count}", jobs(count)
    for size in 1, 5, 15, 50, 500:
        yield f"{size} partitionable", islice(machines(0), size), "2,000", jobs(2000)
    title = "2,000, each with its own Requirements"
    for size in 1, 50:
        yield f"{size} partitionable", islice(machines(0), size), title, own_requirements(2000)
    for size in 1, 50:
        yield f"{size} partitionable", islice(machines(0), size), "100 clusters of 100", clusters(100, 100)


def _rows(scratch: Path) -> Iterator[tuple[object, ...]]:
    environment, out = {"CONDOR_CONFIG": tools.root_config(scratch)}, scratch / "out"
    for pool, slot_ads, title, job_ads in _inputs():
        slots, queue = write(scratch / "slots.ads", slot_ads), write(scratch / "jobs.ads", job_ads)
        count = queue.read_text().count("\n\n")
        runs = 3 if count == 1 else 1
        analyze = [tools.program("condor_q"), "-better-analyze", "-jobads", queue, "-slotads", slots]
        reference = measure(analyze, environment, runs=runs, output=out)
        assert out.read_text().count("Run analysis summary") == count
        match = [SHUNTER, "match", queue, "--slots", slots]
        text = measure(match, runs=runs, statuses=(0, 1))
        data = measure([*match, "--format", "json"], runs=runs, statuses=(0, 1), output=out)
        assert len(json.loads(out.read_text())) == count
        yield pool, title, cell(reference), cell(text, reference), cell(data, reference)


def main() -> None:
    with scratch_folder() as scratch:
        print_table(("Slots", "Jobs", "condor_q", "match", "match, JSON"), _rows(scratch))
