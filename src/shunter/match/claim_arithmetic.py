"""The usual claim, worked out by arithmetic: fixed requests on a slot that only checks that they fit."""

from collections.abc import Iterable
from math import inf

from shunter.classad.ad import Ad
from shunter.match.ads import RESOURCE_LIMITS, STANDARD_RESOURCES, is_older, number, resources
from shunter.match.claiming import (
    DISK_QUANTUM,
    MEMORY_QUANTUM,
    TRUSTS_THE_MATCH,
    granted,
    has_consumption_policy,
    tests_limits,
)
from shunter.match.clause_results import Tally

Amounts = dict[str, float]

_STANDARD_LIMIT = "MY.{0} > 0 && TARGET.Request{0} <= MY.{0}"
_OTHER_LIMIT = "(TARGET.Request{0} =?= undefined || MY.{0} >= TARGET.Request{0})"


def has_usual_limits(slot: Ad) -> bool:
    """Whether its WithinResourceLimits is as a startd builds it by default, and nothing else has a say."""
    usual = " && ".join(
        (_STANDARD_LIMIT if name in STANDARD_RESOURCES else _OTHER_LIMIT).format(name)
        for name in resources(slot).values()
    )
    return (
        slot.text(RESOURCE_LIMITS) in (usual, f"({usual})")
        and tests_limits(slot)
        and (slot.text("diskquantum") or "1").lstrip("0").isdigit()
        and not has_consumption_policy(slot)
        and not is_older(slot, TRUSTS_THE_MATCH)
    )


def minds_claims(requests: Amounts, tallies: Iterable[Tally]) -> bool:
    """Whether the job's Requirements ask more of what a claim leaves than room for its requests."""
    sizes = [f"target.{key} >= request{key}" for key in requests]
    return any(
        key.removeprefix("available") in requests or key.startswith(("child", "numdynamicslots"))
        for tally in tallies
        if tally.clause.side == "job" and tally.clause.text.lower() not in sizes
        for key in tally.outcome.slot_keys
    )


class Stock:
    """What a slot has left to hand out."""

    def __init__(self, slot: Ad) -> None:
        self._slot = slot
        self._free = {key: number(slot, key) or 0 for key in resources(slot)}
        self._disk_quantum = number(slot, "diskquantum") or DISK_QUANTUM
        self._slop = granted("Disk", 0, slot)

    def portions(self, requests: Amounts) -> list[tuple[int, Amounts]]:
        """How many dynamic slots of which size are cut, one after another: rounded up, then just as asked."""
        larger = requests.copy()
        larger["memory"] += -larger["memory"] % MEMORY_QUANTUM
        larger["disk"] += -larger["disk"] % self._disk_quantum
        free, cut = self._free.copy(), []
        for sized in larger, requests:
            count = inf
            for key, size in sized.items():
                if key in free:
                    # The last one need not have the disk that an old startd adds unasked.
                    further = (free[key] - size) // (size + self._slop if key == "disk" else size)
                    if further < count:
                        count = further
            if (count := int(count) + 1) > 0:
                cut.append((count, sized))
                for key, size in sized.items():
                    if key in free:
                        free[key] -= count * (size + self._slop if key == "disk" else size)
        return cut

    def amounts(self, sized: Amounts) -> Amounts:
        """Those of a dynamic slot that is cut to this size."""
        return {key: granted(name, sized.get(key), self._slot) for key, name in resources(self._slot).items()}
