"""What the startd does with a match to a partitionable slot: carve out a dynamic slot, and test it twice."""

import re
from collections.abc import Container
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad, renamed, value_line
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.syntax.nodes import ListNode, Node
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import unparse
from shunter.match.ads import (
    RESOURCE_LIMITS,
    STANDARD_RESOURCES,
    accepts,
    is_older,
    number,
    resources,
    string,
    whole,
)
from shunter.match.overlays import Derived, edited

# The defaults of MODIFY_REQUEST_EXPR_*. A site's own do not show in the ads.
MEMORY_QUANTUM, DISK_QUANTUM = 128, 1024
_QUANTA = {
    "RequestCpus": 1,
    "RequestMemory": MEMORY_QUANTUM,
    "RequestDisk": f"TARGET.DiskQuantum ?: {DISK_QUANTUM}",
}
# Only a job ad that was written by hand lacks a request. No real slot matches one, so none refuses it.
_LEAST = {"Cpus": 1, "Memory": 128, "Disk": 1024}
TRUSTS_THE_MATCH = (9, 8)
_GIVES_EXACT_DISK = (25, 4)
_UNSET_IDLE_TIMES = {"keyboardidle": "KeyboardIdle = -1", "consoleidle": None}
_DISK_SLOP = 1024
_DYNAMIC = Ad.of({"DynamicSlot": True, "SlotType": "Dynamic", "VirtualMemory": 0}).lines
_OF_THE_PARENT = ("partitionableslot", "numdynamicslots", "pslotrollupinformation", "child")
_ENDS_WITH_LIMITS = re.compile(r"(?i)(?:^|^[^|?]* && )\(?WithinResourceLimits\)?$")

# `request`: no slot can be cut to it. `job`: an old startd tests the job's own Requirements again.
Stage = Literal["request", "claim", "job", "activation"]


class Claim(NamedTuple):
    """`asked` is the job as it is tested last. A refusal at `request` names the resource in `lacking`."""

    slot: Ad
    asked: Ad
    amounts: dict[str, float]
    refused: Stage | None = None
    lacking: str = ""


def has_consumption_policy(slot: Ad) -> bool:
    """A startd publishes these for every resource or for none, so a trimmed ad shows it too."""
    return any(f"Consumption{name}" in slot for name in ("Policy", *STANDARD_RESOURCES))


def forgets_the_keyboard(parent: Ad) -> bool:
    """From 23.0 to 24.0.1, a new dynamic slot does not inherit KeyboardIdle."""
    return is_older(parent, (24, 0, 2)) and not is_older(parent, (23, 0))


def rounded(job: Ad) -> Ad:
    """The job with its requests rounded up, as the startd first tries them."""
    lines = {}
    for name, quantum in _QUANTA.items():
        if request := job.lines.get(name.lower()):
            # So that the expression is the same for every job, and is parsed once.
            lines[f"_unrounded{name.lower()}"] = renamed(request, f"_unrounded{name}")
            lines[name.lower()] = f"{name} = quantize(_unrounded{name},{{ {quantum} }})"
    return edited(job, lines)


def differs_on_dynamic_slots(key: str, resources: Container[str], forgets_keyboard: bool) -> bool:
    return (
        _resource_of(key) in resources
        or key in (*_DYNAMIC, "name", "dslotid", "parentslotid")
        or key.startswith(_OF_THE_PARENT)
        or (forgets_keyboard and key in _UNSET_IDLE_TIMES)
    )


def tests_limits(slot: Ad) -> bool:
    return _ENDS_WITH_LIMITS.search(slot.text("requirements") or "") is not None


def _resource_of(key: str) -> str:
    return key.removeprefix("totalslot").removeprefix("available")


def claim(job: Ad, larger: Ad, slot: Ad, context: Context) -> Claim:
    """`larger` is `rounded(job)`. If that does not fit, all the rounding is dropped."""
    return claim_as_sized(job, larger if accepts(slot, larger, context) else job, slot, context)


def claim_as_sized(job: Ad, sized: Ad, parent: Ad, context: Context) -> Claim:
    amounts: dict[str, float] = {}
    fixed: dict[str, str] = {}
    by_policy = has_consumption_policy(parent)
    # Where the match has shown that there is enough, reading how much would keep slots from sharing a result.
    is_enough = tests_limits(parent) and (
        not by_policy or "Consumption" in (parent.text(RESOURCE_LIMITS) or "")
    )
    slot = DynamicSlot(parent, job, amounts, context).as_ad()
    for key, name in resources(parent).items():
        amount = number(sized, f"Request{name}", parent, context)
        if amount is not None and sized is not job and name in STANDARD_RESOURCES:
            fixed[f"request{key}"] = value_line(f"Request{name}", int(amount))
        if by_policy and f"Consumption{name}" in parent:
            asking = sized if amount is not None else edited(sized, Ad.of({f"Request{name}": 0}).lines)
            amount = number(parent, f"Consumption{name}", asking, context)
        amounts[key] = granted(name, amount, parent)
        if (
            (amount is None and name in ("Memory", "Disk") and f"Request{name}" in job)
            or (name == "Cpus" and amounts[key] <= 0)
            or (not is_enough and _has_less(parent, key, amount or int(name == "Cpus")))
            or (amounts[key] and _lacks_devices(job, slot, name, amounts[key]))
        ):
            return Claim(slot, job, amounts, "request", name)
    asked = edited(job, fixed)
    if not accepts(slot, asked, context):
        return Claim(slot, asked, amounts, "claim")
    if is_older(parent, TRUSTS_THE_MATCH) and not accepts(asked, slot, context):
        return Claim(slot, asked, amounts, "job")
    return Claim(slot, job, amounts, "activation" if fixed and not accepts(slot, job, context) else None)


def granted(resource: str, request: float | None, parent: Ad) -> float:
    if request is None:
        return _LEAST.get(resource, 0)
    if resource == "Disk":
        return int(request) + _DISK_SLOP * is_older(parent, _GIVES_EXACT_DISK)
    if resource == "Memory":
        return max(int(request), 1)
    return int(request) if resource == "Cpus" else whole(max(request, 0))


def _has_less(parent: Ad, key: str, amount: float) -> bool:
    free = number(parent, key)
    return free is not None and free < amount


def _lacks_devices(job: Ad, slot: Ad, resource: str, amount: float) -> bool:
    if f"Require{resource}" not in job:
        return False
    tested = f"&& (countMatches(MY.Require{resource},TARGET.Available{resource}) >= Request{resource})"
    if tested.lower() in (job.text("requirements") or "").lower():
        return False
    return f"Available{resource}" in slot and len(listed_devices(slot, resource)) < int(amount)


def listed_devices(slot: Ad, resource: str) -> list[Node]:
    listed = slot.node(f"Available{resource}")
    return list(listed.items) if type(listed) is ListNode else []


def device_line(resource: str, devices: list[Node]) -> str:
    return f"Available{resource} = {unparse(ListNode(devices), old=True)}"


class DynamicSlot(Derived):
    """A new dynamic slot, before the job runs on it."""

    __slots__ = ("_amounts", "_context", "_job")

    def __init__(self, parent: Ad, job: Ad, amounts: dict[str, float], context: Context) -> None:
        self.base, self._job, self._amounts, self._context = parent, job, amounts, context

    def line(self, key: str) -> str | None:
        parent, resource = self.base, _resource_of(key)
        if resource in self._amounts:
            name, amount = resources(parent)[resource], self._amounts[resource]
            if not key.startswith("available"):
                return value_line(name if key == resource else f"TotalSlot{name}", amount)
            if key in parent:
                return device_line(name, self._suitable_devices(name)[: int(amount)])
        if key.startswith(_OF_THE_PARENT):
            return None
        if key in _UNSET_IDLE_TIMES and forgets_the_keyboard(parent):
            return _UNSET_IDLE_TIMES[key]
        if key == "parentslotid":
            return value_line("ParentSlotId", int(number(parent, "slotid") or 1))
        if key == "dslotid":
            return value_line("DSlotId", self._number())
        if key == "name":
            slot, at, host = string(parent, "name").partition("@")
            return value_line("Name", f"{slot}_{self._number()}{at}{host}")
        return _DYNAMIC.get(key) or parent.lines.get(key)

    def _number(self) -> int:
        return int(number(self.base, "numdynamicslots") or 0) + 1

    def _suitable_devices(self, resource: str) -> list[Node]:
        devices = listed_devices(self.base, resource)
        if f"Require{resource}" not in self._job:
            return devices
        test = compile_expression(parse(f"countMatches(MY.Require{resource},TARGET.Available{resource})"))
        # This runs in the middle of another evaluation, which has the context's allowance in use.
        context = Context(clock=self._context.clock)

        def suits(device: Node) -> bool:
            alone = edited(self.base, {f"available{resource.lower()}": device_line(resource, [device])})
            return evaluate_or_error(test, self._job, alone, context) == 1

        return list(filter(suits, devices))
