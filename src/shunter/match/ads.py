"""Read values from the ads of jobs, slots and schedds."""

import re
from functools import lru_cache

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.eval.context import DEFAULT, Context
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.strings import split_items
from shunter.classad.values import Value, is_true

Version = tuple[int, ...]

STANDARD_RESOURCES = ("Cpus", "Memory", "Disk")
RESOURCE_LIMITS = "withinresourcelimits"


def as_number(found: Value) -> float | None:
    """Infinity and NaN are no amounts."""
    return found if (type(found) is int or type(found) is float) and found - found == 0 else None


def number(ad: Ad, name: str, target: Ad | None = None, context: Context = DEFAULT) -> float | None:
    return as_number(attribute_or_error(ad, name, target, context))


def string(ad: Ad, name: str, target: Ad | None = None, context: Context = DEFAULT) -> str:
    found = attribute_or_error(ad, name, target, context)
    return found if type(found) is str else ""


def whole(amount: float) -> float:
    """4 for 4.0, as HTCondor publishes amounts."""
    return int(amount) if amount == int(amount) and abs(amount) < 1e18 else amount


def accepts(ad: Ad, other: Ad, context: Context) -> bool:
    return is_true(attribute_or_error(ad, "requirements", other, context))


def match_each_other(job: Ad, slot: Ad, context: Context) -> bool:
    return accepts(job, slot, context) and accepts(slot, job, context)


def parse_version(text: str) -> Version | None:
    """From `24.0.7`, or from a CondorVersion string."""
    found = re.match(r"(?:\$CondorVersion: )?([0-9]{1,4}(?:\.[0-9]{1,4}){1,2})(?: |$)", text)
    return tuple(map(int, found[1].split("."))) if found else None


@lru_cache(maxsize=64)
def _version_in(line: str | None) -> Version | None:
    return parse_version(string(Ad({"condorversion": line} if line else {}), "condorversion"))


def version_of(ad: Ad) -> Version | None:
    return _version_in(ad.lines.get("condorversion"))


def is_older(ad: Ad, version: Version) -> bool:
    """An ad that names no version counts as current."""
    return (version_of(ad) or version) < version


def is_partitionable(slot: Ad) -> bool:
    return (
        is_true(attribute_or_error(slot, "partitionableslot")) or string(slot, "slottype") == "Partitionable"
    )


def _resources(listed: str) -> dict[str, str]:
    names = [*STANDARD_RESOURCES, *split_items(listed or "GPUs", " ,")]
    return {name.lower(): name for name in names if name.lower() != "swap" and name.isidentifier()}


_RESOURCES = Cache(_resources, len)


def resources(slot: Ad) -> dict[str, str]:
    """The names of what a slot hands out, by key."""
    return _RESOURCES[string(slot, "machineresources")]
