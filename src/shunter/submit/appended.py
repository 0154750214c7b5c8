"""Recognise the clauses that submit appended, in a job that comes without its submit file.

It is `commands/requirements` that appends them.
"""

import re
from collections.abc import Iterable

from shunter.classad.syntax.nodes import Binary, Node, Parenthesized
from shunter.classad.syntax.printer import unparse

_DISK = "(TARGET.Disk >= RequestDisk)"
_DISK_BY_VERSION = f'(versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || {_DISK})'
# With no expression of the user's, one of these comes first.
_OPENING = r'\(TARGET\.Arch == "\w+"\)|TARGET\.HasJava'
# How each appended clause starts.
_STARTS = (
    r'\(TARGET\.(?:Arch|OpSys) == "\w+"\)$',
    r"\(TARGET\.\w+ >= (?:Request\w+|DiskUsage|MY\.JobVMMemory)\)$",
    re.escape(_DISK_BY_VERSION),
    r"\(countMatches\(MY\.Require\w+,TARGET\.Available",
    r"regexp\(Request\w+,TARGET\.\w+\)$",
    r"TARGET\.(?:Has\w+|VM_Networking|OCU =\?= true)$",
    r"\(TARGET\.(?:HasVM |VM_|HasFileTransfer\b|HasJobTransferPlugins)",
    r"\(+(?:TARGET\.FileSystemDomain == MY\.FileSystemDomain|time\(\) \+ ScheddInterval|MY\.VM_CkptMac )",
    r"stringListI?Member\((?:My\.DockerNetworkType|JobVMNetworkingType),",
    r"CUDAVersion <= TARGET\.CUDAMaxSupportedVersion$",
)


def for_slots(requirements: str, versions: Iterable[str]) -> str:
    """Simplify the text of a job's Requirements for a pool whose slots have these CondorVersion values.

    Recent `condor_submit` appends "the slot runs 25.12 or later, or has enough Disk". If no slot is that new,
    only the Disk test is kept. That also avoids an evaluation error on slot ads that lack a version.
    """
    if _DISK_BY_VERSION not in requirements:
        return requirements
    numbers = (re.search(r"(\d{1,3})\.(\d{1,3})", version) for version in versions)
    if any(found and (int(found[1]), int(found[2])) >= (25, 12) for found in numbers):
        return requirements
    return requirements.replace(_DISK_BY_VERSION, _DISK)


def appended_clauses(requirements: Node) -> list[Node]:
    """Return the clauses of a job's Requirements that condor_submit seems to have added.

    They are outermost `&&` operands, left to right, with their parentheses. Submit puts the user's expression
    first and in parentheses, so a user's own `TARGET.Cpus >= RequestCpus` is not mistaken for one. Clauses
    that a site added among them are left out.
    """
    clauses = []
    while isinstance(requirements, Binary) and requirements.op == "&&":
        clauses.append(requirements.right)
        requirements = requirements.left
    if clauses and re.fullmatch(_OPENING, unparse(requirements, old=True)):
        clauses.append(requirements)
    elif not isinstance(requirements, Parenthesized):
        return []
    starts = re.compile("|".join(_STARTS), re.IGNORECASE)
    return [clause for clause in reversed(clauses) if starts.match(unparse(clause, old=True))]
