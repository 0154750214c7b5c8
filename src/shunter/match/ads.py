"""Facts about the ads of jobs, slots and schedds: version, resources, and whether two ads match."""

import re

from shunter.cache import Cache
from shunter.classad.ad import AdView
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import attribute_or_error, string_attribute
from shunter.classad.strings import split_items
from shunter.classad.values import is_true

Version = tuple[int, ...]

STANDARD_RESOURCES = ("Cpus", "Memory", "Disk")
RESOURCE_LIMITS = "withinresourcelimits"


def whole(amount: float) -> float:
    """The amount as an integer if it is whole: HTCondor publishes 4, not 4.0."""
    return int(amount) if amount == int(amount) and abs(amount) < 1e18 else amount


def accepts(ad: AdView, other: AdView, context: Context) -> bool:
    """Whether the ad's Requirements are true with `other` as the target."""
    return is_true(attribute_or_error(ad, "requirements", other, context))


def match_each_other(job: AdView, slot: AdView, context: Context) -> bool:
    """Whether the Requirements of both ads hold."""
    return accepts(job, slot, context) and accepts(slot, job, context)


def parse_version(text: str) -> Version | None:
    """Read a version from `24.0.7` or from a CondorVersion string."""
    found = re.match(r"(?:\$CondorVersion: )?([0-9]{1,4}(?:\.[0-9]{1,4}){1,2})(?: |$)", text)
    return tuple(map(int, found[1].split("."))) if found else None


_VERSIONS = Cache(parse_version, len)


def version_of(ad: AdView) -> Version | None:
    """The HTCondor version that the ad advertises, if any."""
    return _VERSIONS[ad.string("CondorVersion") or ""]


def is_older(ad: AdView, version: Version) -> bool:
    """Whether the ad comes from an HTCondor before this version. False if the ad names no version."""
    return (version_of(ad) or version) < version


def is_partitionable(slot: AdView) -> bool:
    """Whether the slot is one from which dynamic slots are carved."""
    return (
        is_true(attribute_or_error(slot, "partitionableslot"))
        or string_attribute(slot, "slottype") == "Partitionable"
    )


def _resources(listed: str) -> dict[str, str]:
    names = [*STANDARD_RESOURCES, *split_items(listed or "GPUs", " ,")]
    return {name.lower(): name for name in names if name.lower() != "swap" and name.isidentifier()}


_RESOURCES = Cache(_resources, len)


def resources(slot: AdView) -> dict[str, str]:
    """Return the resources that a slot hands out, as a map such as {"cpus": "Cpus", "memory": "Memory"}."""
    return _RESOURCES[string_attribute(slot, "machineresources") or ""]
