"""Recognise the clauses that submit appended, in a job that comes without its submit file."""

import re

from shunter.classad.syntax.nodes import Binary, Node, Parenthesized
from shunter.classad.syntax.printer import unparse

# With no expression of the user's, one of these comes first.
_OPENING = r'\(TARGET\.Arch == "\w+"\)|TARGET\.HasJava'
# How each appended clause starts.
_STARTS = (
    r'\(TARGET\.(?:Arch|OpSys) == "\w+"\)$',
    r"\(TARGET\.\w+ >= (?:Request\w+|DiskUsage|MY\.JobVMMemory)\)$",
    r"\(countMatches\(MY\.Require\w+,TARGET\.Available",
    r"regexp\(Request\w+,TARGET\.\w+\)$",
    r"TARGET\.(?:Has\w+|VM_Networking|OCU =\?= true)$",
    r"\(TARGET\.(?:HasVM |VM_|HasFileTransfer\b|HasJobTransferPlugins)",
    r"\(+(?:TARGET\.FileSystemDomain == MY\.FileSystemDomain|time\(\) \+ ScheddInterval|MY\.VM_CkptMac )",
    r"stringListI?Member\((?:My\.DockerNetworkType|JobVMNetworkingType),",
    r"CUDAVersion <= TARGET\.CUDAMaxSupportedVersion$",
)


def appended_clauses(requirements: Node) -> list[Node]:
    """The outermost `&&` operands that look like submit's work, left to right, with their parentheses.

    Submit puts the user's expression first and in parentheses, so a user's own `TARGET.Cpus >= RequestCpus`
    is not mistaken for one. Clauses that a site added among them are left out.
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
