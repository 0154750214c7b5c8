"""The usual claim, worked out by arithmetic: fixed requests on a slot that only checks that they fit."""

from collections.abc import Iterable, Iterator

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
from shunter.match.survey import Tally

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
        for clause, _, _, outcome in tallies
        if clause.side == "job" and clause.text.lower() not in sizes
        for key in outcome.slot_keys
    )


def portions(requests: Amounts, slot: Ad) -> Iterator[tuple[int, Amounts]]:
    """How many dynamic slots of which size are cut, one after another: rounded up, then just as asked."""
    names = resources(slot)
    free = {key: number(slot, key) or 0 for key in names if key in requests}
    quanta = {"memory": MEMORY_QUANTUM, "disk": number(slot, "diskquantum") or DISK_QUANTUM}
    larger = requests | {key: requests[key] + -requests[key] % quantum for key, quantum in quanta.items()}
    for sized in larger, requests:
        if all(sized[key] <= amount for key, amount in free.items()):
            amounts = {key: granted(name, sized.get(key), slot) for key, name in names.items()}
            # The last one need not have the disk that an old startd adds unasked.
            count = 1 + int(min((amount - sized[key]) // amounts[key] for key, amount in free.items()))
            free = {key: amount - count * amounts[key] for key, amount in free.items()}
            yield count, amounts
