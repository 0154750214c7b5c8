"""Slots and jobs for the tests, written out or drawn at random. Values are expressions, as text."""

import json
import re

from shunter.classad.ad import Ad
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.nodes import operands
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import unparse
from shunter.match.matcher import Matcher
from shunter.match.pool import Pool
from shunter.submit.host import Submitter, this_host
from shunter.submit.reader import read_submit

ALICE = Submitter("alice", "example.org", "/home/alice", 1_800_000_000, arch=this_host().arch)
ARCH = f'"{ALICE.arch}"'
LIMITS = (
    "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory && "
    "MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk && "
    "(TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs)"
)
# As a startd builds it from 25.12.
CATALOG_LIMITS = LIMITS.replace(
    "TARGET.RequestDisk",
    '(TARGET.RequestDisk - ifthenelse(MappingMethod ?: "" != "Copy",ifthenelse(RequestedCatalogs =?= '
    "undefined || catalogs =?= undefined,0,sum(evalInEachContext(member(CatalogID,RequestedCatalogIDs) ? "
    "CatalogSize : 0,catalogs))),0))",
)


def make_ad(**attributes):
    return Ad(dict(parse_line(f"{name} = {text}") for name, text in attributes.items() if text is not None))


def listed(values):
    return f"{{ {','.join(map(json.dumps, values))} }}"


def static(host="node1", **attributes):
    base = {
        "MyType": '"Machine"',
        "Name": f'"slot1@{host}"',
        "Machine": f'"{host}"',
        "State": '"Unclaimed"',
        "SlotType": '"Static"',
        "Arch": ARCH,
        "OpSys": '"LINUX"',
        "HasFileTransfer": "true",
        "MachineResources": '"Cpus Memory Disk Swap GPUs"',
        "Cpus": 1,
        "Memory": 2000,
        "Disk": 10**8,
        "GPUs": 0,
        "Start": "true",
        "WithinResourceLimits": LIMITS,
        "Requirements": "START && (WithinResourceLimits)",
    }
    return make_ad(**base | attributes)


def partitionable(host="node1", cpus=8, memory=16000, users=(), **attributes):
    """Each of the `users` runs one job of 1 CPU and 1024 MiB."""
    base = {
        "SlotType": '"Partitionable"',
        "PartitionableSlot": "true",
        "Cpus": cpus - len(users),
        "Memory": memory - 1024 * len(users),
        "TotalSlotCpus": cpus,
        "TotalSlotMemory": memory,
        "TotalSlotDisk": "100000000.0",
        "NumDynamicSlots": len(users),
        "ChildRemoteUser": listed(f"{user}@example.org" for user in users),
    }
    return static(host, **base | attributes)


def with_gpus(host, capabilities, taken=0, **attributes):
    """The first `taken` GPUs are in use."""
    ids = [f"GPU-{host}{number}" for number in range(len(capabilities))]
    names = [f"GPUs_{name.replace('-', '_')}" for name in ids]
    return partitionable(
        host,
        GPUs=len(ids) - taken,
        TotalSlotGPUs=len(ids),
        AssignedGPUs=f'"{",".join(ids)}"',
        AvailableGPUs=f"{{ {','.join(names[taken:])} }}",
        **{name: f"[ Capability = {level} ]" for name, level in zip(names, capabilities, strict=True)},
        **attributes,
    )


def submitted(commands=""):
    text = f"executable = job.sh\n{commands}\nqueue\n"
    return next(read_submit(text, "job.sub", complete=True, submitter=ALICE)).ad


def pool_of(*ads):
    pool = Pool()
    for ad in ads:
        pool.add(ad)
    return pool


def judge(commands, *ads, version=None):
    return Matcher(pool_of(*ads), version).report(submitted(commands))


def retyped(commands, changes):
    """The commands after a user has followed this advice."""
    lines = dict(line.split(" = ", 1) for line in commands.splitlines())
    own = [
        unparse(node, old=True).strip() for node in operands(parse(lines.pop("requirements", "true")), "&&")
    ]
    for change in changes:
        verb, (first, *rest) = change.split()[0], re.findall("`(.*?)`", change)
        if verb == "set":
            lines.update([first.split(" = ", 1)])
        elif verb == "add":
            own.append(first)
        elif verb == "write":
            own = [re.sub(rf"\b{rest[0]}\b", first, clause) for clause in own]
        elif first in own:
            own = [clause for clause in own if clause != first] + rest
        else:
            del lines[first]
    lines["requirements"] = " && ".join(f"({clause})" for clause in own)
    return "\n".join(f"{name} = {text}" for name, text in lines.items())


def save(path, *ads):
    path.write_text("\n".join(map(str, ads)))
    return path


POLICIES = (
    *("true", "true", "true", "false", "undefined", "1", '"yes"', "KeyboardIdle > 900"),
    *('TARGET.Owner == "alice"', "TARGET.Project =!= undefined && LoadAvg < 0.5", "RequestMemory <= Limit"),
    *("TARGET.Big =!= true || MY.Cpus >= 4", "Welcome && TARGET.RequestCpus >= 2", "Cpus > RequestCpus"),
    *("TotalLoadAvg - 0.9 < (8 - TARGET.RequestCpus)", "Start", 'stringListMember(Site, Sites, ",")'),
)
DEMANDS = (
    *("true", "TARGET.Release >= 9", "Release == 8 || HasAvx", "HasAvx", "!HasAvx", "TARGET.Memroy > 100"),
    *("!member(MY.User, TARGET.ChildRemoteUser)", 'regexp("[1-4]$", Machine)', 'Site == "b"', "Site > 3"),
    *("TARGET.Cpus >= 4", "4000 > TARGET.Memory", "Limit >= Memory", "Disk > 50000000 && LoadAvg <= 0.5"),
    *("TARGET.Release - 8", "Limit > 2000.5", "TARGET.PartitionableSlot", "size(TARGET.ChildRemoteUser) < 2"),
)


def random_slot(rng, number):
    host = f"node{number // 2}"
    attributes = {
        "Name": f'"slot{number % 2 + 1}@{host}"',
        "Start": rng.choice(POLICIES) if rng.random() < 0.8 else f"TARGET.RequestCpus != {number}",
        "Disk": rng.randrange(10**6, 10**8),
        "Release": rng.choice((8, 9, 10, None)),
        "HasAvx": rng.choice(("true", "false", None, "Release > 8")),
        "Site": rng.choice(('"a"', '"B"', '"c"')),
        "Limit": rng.choice((2000, 2500.5, 8000)),
        "Welcome": rng.choice(("true", 'TARGET.Owner != "bob" && Cpus > 1', None)),
        "KeyboardIdle": rng.randrange(2000),
        "LoadAvg": rng.randrange(100) / 100,
        "TotalLoadAvg": rng.randrange(800) / 100,
        "CondorVersion": rng.choice(('"$CondorVersion: 8.8.6 x $"', '"$CondorVersion: 24.0.7 x $"', None)),
    }
    if rng.random() < 0.05:
        attributes |= {"Requirements": "false", "Draining": "true", "State": '"Drained"'}
    if rng.random() < 0.3:
        state = rng.choice(('"Claimed"', '"Unclaimed"', '"Owner"'))
        return static(host, Cpus=rng.choice((1, 4)), **{"State": state} | attributes)
    users = rng.choices(("alice", "bob", "carol"), k=rng.randrange(5))
    if rng.random() < 0.2:
        return with_gpus(host, rng.choices((7.0, 8.0), k=2), rng.randrange(3), users=users, **attributes)
    return partitionable(host, rng.choice((4, 8, 16)), rng.randrange(5000, 32000), users, **attributes)


def random_commands(rng):
    optional = (
        *("request_gpus = 1", "request_gpus = 1\nrequire_gpus = Capability >= 8", "+Big = true"),
        *('+Project = "x"', '+Sites = "a,c"', "+Limit = 3000", "+HasAvx = true", "request_disk = 40GB"),
    )
    memory = rng.choice(
        (100, 2000, 2001, 7000, 40000, "TARGET.Memory", "TARGET.PartitionableSlot ? 99 : 999")
    )
    return "\n".join(
        [
            f"request_cpus = {rng.choice((1, 1, 2, 4, 16, 20))}",
            f"request_memory = {memory}",
            f"requirements = {' && '.join(f'({each})' for each in rng.sample(DEMANDS, rng.randint(1, 3)))}",
            *(line for line in optional if rng.random() < 0.2),
        ]
    )
