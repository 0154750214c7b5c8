"""Work out the common kind of claim by arithmetic, without evaluating any expression.

This fast path applies when the job's requests are fixed numbers and the slot only checks that they fit.
`claiming` is the general model, against which it is tested.
"""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from shunter.classad.ad import AdView
from shunter.classad.eval.evaluation import number_attribute
from shunter.match.ads import RESOURCE_LIMITS, STANDARD_RESOURCES, is_older, resources
from shunter.match.claiming import (
    DISK_QUANTUM,
    MEMORY_QUANTUM,
    SKIPS_JOB_RETEST,
    describes_children,
    granted,
    has_consumption_policy,
    tests_limits,
)
from shunter.match.clause_results import ClauseResult
from shunter.match.slots import Mask

Amounts = dict[str, float]

_STANDARD_LIMIT = "MY.{0} > 0 && TARGET.Request{0} <= MY.{0}"
_OTHER_LIMIT = "(TARGET.Request{0} =?= undefined || MY.{0} >= TARGET.Request{0})"
# From 25.12, the common files that a slot holds already are not charged to a job.
_DISK_LESS_CATALOGS = (
    '(TARGET.RequestDisk - ifthenelse(MappingMethod ?: "" != "Copy",'
    "ifthenelse(RequestedCatalogs =?= undefined || catalogs =?= undefined,0,"
    "sum(evalInEachContext(member(CatalogID,RequestedCatalogIDs) ? CatalogSize : 0,catalogs))),0))"
)


class UsualClaim(NamedTuple):
    """A job's fixed `requests`, and the `slots` on which its claim can be worked out from them alone."""

    requests: Amounts
    slots: Mask


UNUSUAL = UsualClaim({}, 0)


def has_usual_limits(slot: AdView) -> bool:
    """Whether claims on this slot can be predicted by comparing amounts, without evaluating expressions.

    That needs the default WithinResourceLimits at the end of its Requirements, a constant DiskQuantum, no
    consumption policy, and a startd not older than 9.8.
    """
    usual = " && ".join(
        (_STANDARD_LIMIT if name in STANDARD_RESOURCES else _OTHER_LIMIT).format(name)
        for name in resources(slot).values()
    )
    limits = slot.text(RESOURCE_LIMITS) or ""
    if "catalogs" not in slot:
        limits = limits.replace(_DISK_LESS_CATALOGS, "TARGET.RequestDisk")
    return (
        limits in (usual, f"({usual})")
        and tests_limits(slot)
        and (slot.text("diskquantum") or "1").lstrip("0").isdigit()
        and not has_consumption_policy(slot)
        and not is_older(slot, SKIPS_JOB_RETEST)
    )


def depends_on_claims(requests: Amounts, results: Iterable[ClauseResult]) -> bool:
    """Whether earlier claims on a slot can affect the job's Requirements, other than by using up room.

    That is so if a clause reads the `Child*` lists, or reads a free resource other than to test that the
    request fits.
    """
    sizes = [f"target.{key} >= request{key}" for key in requests]
    return any(
        key.removeprefix("available") in requests or describes_children(key)
        for result in results
        if result.clause.side == "job" and result.clause.text.lower() not in sizes
        for key in result.values.slot_keys
    )


class FreeResources:
    """What a partitionable slot has left to hand out."""

    def __init__(self, slot: AdView) -> None:
        self._slot = slot
        self._free = {key: number_attribute(slot, key) or 0 for key in resources(slot)}
        self._disk_quantum = number_attribute(slot, "diskquantum") or DISK_QUANTUM
        # An old startd adds disk to each claim unasked, but the last claim may do without it.
        extra_disk = granted("Disk", 0, slot)
        self._free["disk"] += extra_disk
        self._extras = dict.fromkeys(self._free, 0) | {"disk": extra_disk}

    def claim_sizes(self, requests: Amounts) -> list[tuple[int, Amounts]]:
        """Count the dynamic slots that fit for these requests, as (count, size) pairs.

        Slots of the rounded-up size are carved first, and then ones of the exact size from what is left.
        """
        larger = requests.copy()
        larger["memory"] += -larger["memory"] % MEMORY_QUANTUM
        larger["disk"] += -larger["disk"] % self._disk_quantum
        free, extras, cut = self._free.copy(), self._extras, []
        for sized in larger, requests:
            count = inf
            for key, size in sized.items():
                if key in free and (most := free[key] // (size + extras[key])) < count:
                    count = most
                if count < 1:
                    break
            else:
                cut.append((int(count), sized))
                for key, size in sized.items():
                    if key in free:
                        free[key] -= count * (size + extras[key])
        return cut

    def amounts(self, sized: Amounts) -> Amounts:
        """The resources that a dynamic slot gets for requests of this size."""
        return {key: granted(name, sized.get(key), self._slot) for key, name in resources(self._slot).items()}
