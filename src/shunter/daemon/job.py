"""Job ids and statuses, and the facts that the daemon reads from a job's ad.

Identity and state count only as literals: an expression could give a different answer each time.
"""

from shunter.classad.ad import AdView

JobId = str
"""`cluster.proc`."""

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING_OUTPUT, SUSPENDED = range(1, 8)
ACTIVE = (RUNNING, TRANSFERRING_OUTPUT)
# The HoldReasonCode of a job whose input is still being spooled.
SPOOLING_INPUT = 16
WAIT_REASON, WAIT_KIND = "RouteWaitReason", "RouteWaitKind"


def status(ad: AdView) -> int | None:
    """Return the job's JobStatus, or None if it is missing or not a literal integer."""
    return ad.integer("JobStatus")


def owner(ad: AdView) -> str | None:
    """Return the job's Owner, or None if it is not a literal string.

    It is the one attribute about identity that a schedd lets no user choose or change.
    """
    return ad.string("Owner")


def is_claimed(ad: AdView, router_name: str) -> bool:
    """Whether the router of this name has taken the job over from the schedd."""
    return ad.string("Managed") == "External" and ad.string("ManagedManager") == router_name


def is_unmanaged(ad: AdView, router_name: str) -> bool:
    """Whether the job is idle, and neither in any router's hands nor one of this router's copies."""
    is_managed = ad.string("Managed") in ("External", "ScheddDone")
    return status(ad) == IDLE and not is_managed and ad.string("RoutedBy") != router_name


def id_order(job: JobId) -> tuple[int, int]:
    """Split a job id `cluster.proc` into its two integers, which also sort ids in numerical order."""
    cluster, _, proc = job.partition(".")
    return int(cluster), int(proc)
