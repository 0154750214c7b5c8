"""Read details that a job's user may have written, in forms that are safe to count with or to log."""

from shunter.classad.ad import Ad
from shunter.classad.eval.context import DEFAULT, Context
from shunter.classad.eval.evaluation import attribute_or_error


def phrase(job: Ad, name: str) -> str:
    """Return a string attribute with its white space collapsed to single spaces, or "" if there is none."""
    return " ".join((job.string(name) or "").split())


def amount(job: Ad, name: str, context: Context = DEFAULT) -> int | float | None:
    """Evaluate an attribute as a quantity. Returns None unless it is a number from 0 up to 1e15."""
    value = attribute_or_error(job, name, None, context)
    return value if (type(value) is int or type(value) is float) and 0 <= value < 1e15 else None


def cpu_usage(job: Ad) -> str:
    """Format the job's user and system CPU time as a user log does: `Usr 0 00:01:05, Sys 0 00:00:02`."""
    return f"Usr {_duration(job, 'RemoteUserCpu')}, Sys {_duration(job, 'RemoteSysCpu')}"


def _duration(job: Ad, name: str) -> str:
    seconds = int(amount(job, name) or 0)
    return f"{seconds // 86400} {seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
