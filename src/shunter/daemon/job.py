"""Job ids and statuses, and the plain facts that the daemon reads from an ad."""

from collections.abc import Mapping

from shunter.classad.ad import Ad, line_node, value_line
from shunter.classad.syntax.nodes import Literal
from shunter.classad.values import Value

JobId = str
"""`cluster.proc`."""

Edits = dict[str, str | None]
"""Lower-case names, each with its new line `Name = expression`, or None to delete the attribute."""

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING_OUTPUT, SUSPENDED = range(1, 8)
ACTIVE = (RUNNING, TRANSFERRING_OUTPUT)
SPOOLING_INPUT = 16
WAIT_REASON = "RouteWaitReason"


def constant(ad: Ad, name: str) -> Value | None:
    """The attribute's value if it is a literal.

    Identity and state are never evaluated: an expression could answer differently each time.
    """
    line = ad.lines.get(name.lower())
    node = None if line is None else line_node(line)
    return node.value if type(node) is Literal else None


def string(ad: Ad, name: str) -> str | None:
    value = constant(ad, name)
    return value if type(value) is str else None


def integer(ad: Ad, name: str) -> int | None:
    value = constant(ad, name)
    return value if type(value) is int else None


def status(ad: Ad) -> int | None:
    return integer(ad, "JobStatus")


def owner(ad: Ad) -> str | None:
    """The one attribute about identity that a schedd neither lets a user choose nor change."""
    return string(ad, "Owner")


def is_claimed(ad: Ad, router_name: str) -> bool:
    return string(ad, "Managed") == "External" and string(ad, "ManagedManager") == router_name


def id_order(job: JobId) -> tuple[int, int]:
    cluster, _, proc = job.partition(".")
    return int(cluster), int(proc)


def assignments(values: Mapping[str, Value]) -> Edits:
    return {name.lower(): value_line(name, value) for name, value in values.items()}


def edited(ad: Ad, edits: Edits) -> Ad:
    return Ad({key: line for key, line in (ad.lines | edits).items() if line is not None})
