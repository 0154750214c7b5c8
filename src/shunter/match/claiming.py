"""Model what a startd does with a match to a partitionable slot.

It rounds the requests up and carves out a dynamic slot. It then tests that slot's Requirements twice: at the
claim with the rounded requests, and at the activation with the job's own. A job can therefore match a slot
and still never start on it.
"""

import re
from collections.abc import Container
from typing import Literal, NamedTuple

from shunter.classad.ad import AdView, assignments, renamed, value_line
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate_or_error, number_attribute
from shunter.classad.syntax.nodes import ListNode, Node
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import unparse
from shunter.classad.views import derived, overlay
from shunter.match.ads import RESOURCE_LIMITS, STANDARD_RESOURCES, accepts, is_older, resources, whole

# The defaults of MODIFY_REQUEST_EXPR_*. A site's own do not show in the ads.
MEMORY_QUANTUM, DISK_QUANTUM = 128, 1024
_QUANTA = {
    "RequestCpus": 1,
    "RequestMemory": MEMORY_QUANTUM,
    "RequestDisk": f"TARGET.DiskQuantum ?: {DISK_QUANTUM}",
}
# Only a job ad that was written by hand lacks a request. No real slot matches one, so none refuses it.
_LEAST = {"Cpus": 1, "Memory": 128, "Disk": 1024}
SKIPS_JOB_RETEST = (9, 8)
_GIVES_EXACT_DISK = (25, 4)
_UNSET_IDLE_TIMES = {"keyboardidle": "KeyboardIdle = -1", "consoleidle": None}
_EXTRA_DISK = 1024
_DYNAMIC = assignments({"DynamicSlot": True, "SlotType": "Dynamic", "VirtualMemory": 0})
_PARENT_ONLY = ("partitionableslot", "numdynamicslots", "pslotrollupinformation", "child")
_ENDS_WITH_LIMITS = re.compile(r"(?i)(?:^|^[^|?]* && )\(?WithinResourceLimits\)?$")

# `request`: no slot can be cut to it. `job`: an old startd tests the job's own Requirements again.
Stage = Literal["request", "claim", "job", "activation"]


class Claim(NamedTuple):
    """The result of simulating a job's claim on a partitionable slot.

    `slot` is the new dynamic slot, `amounts` its resources, and `asked` the job as last tested, perhaps with
    its requests rounded up. `refused` is the stage that failed, or None if the job starts. It is "request" if
    no slot can be made, and `lacking` then names the resource.
    """

    slot: AdView
    asked: AdView
    amounts: dict[str, float]
    refused: Stage | None = None
    lacking: str = ""


def has_consumption_policy(slot: AdView) -> bool:
    """Whether the slot has a consumption policy: expressions that set how much of it each job takes.

    Any of ConsumptionPolicy, ConsumptionCpus, ConsumptionMemory and ConsumptionDisk counts, whatever its
    value.
    """
    return any(f"Consumption{name}" in slot for name in ("Policy", *STANDARD_RESOURCES))


def resets_keyboard_idle(parent: AdView) -> bool:
    """Whether the slot's startd gives new dynamic slots `KeyboardIdle = -1`, as 23.0 to 24.0.1 do."""
    return is_older(parent, (24, 0, 2)) and not is_older(parent, (23, 0))


def rounded(job: AdView) -> AdView:
    """Return a view of the job with its resource requests rounded up, as a startd first tries them."""
    lines = {}
    for name, quantum in _QUANTA.items():
        if request := job.line(name):
            # So that the expression is the same for every job, and is parsed once.
            lines[f"_unrounded{name.lower()}"] = renamed(request, f"_unrounded{name}")
            lines[name.lower()] = f"{name} = quantize(_unrounded{name},{{ {quantum} }})"
    return overlay(job, lines)


def differs_on_dynamic_slots(key: str, resources: Container[str], resets_keyboard: bool) -> bool:
    """Whether a new dynamic slot may have another value for this key than its parent."""
    return (
        _resource_of(key) in resources
        or key in (*_DYNAMIC, "name", "dslotid", "parentslotid")
        or key.startswith(_PARENT_ONLY)
        or (resets_keyboard and key in _UNSET_IDLE_TIMES)
    )


def describes_children(key: str) -> bool:
    """Whether this is one of a partitionable slot's attributes about its dynamic slots."""
    return key.startswith(("child", "numdynamicslots"))


def tests_limits(slot: AdView) -> bool:
    """Whether the slot's Requirements end with `&& WithinResourceLimits`."""
    return _ENDS_WITH_LIMITS.search(slot.text("requirements") or "") is not None


def _resource_of(key: str) -> str:
    return key.removeprefix("totalslot").removeprefix("available")


def claim(job: AdView, larger: AdView, slot: AdView, context: Context) -> Claim:
    """Simulate a job's claim on a partitionable slot.

    The dynamic slot is sized for `larger`, the job with its requests rounded up, if the slot accepts that,
    and otherwise for the job as it is.
    """
    return claim_as_sized(job, larger if accepts(slot, larger, context) else job, slot, context)


def claim_as_sized(job: AdView, sized: AdView, parent: AdView, context: Context) -> Claim:
    """Simulate carving a dynamic slot out of `parent`, and the startd's tests of whether the job may use it.

    The slot's size comes from `sized`: the job itself, or the job with its requests rounded up.
    """
    amounts: dict[str, float] = {}
    fixed: dict[str, str] = {}
    by_policy = has_consumption_policy(parent)
    # Where the match has shown that there is enough, reading how much would keep slots from sharing a result.
    is_enough = tests_limits(parent) and (
        not by_policy or "Consumption" in (parent.text(RESOURCE_LIMITS) or "")
    )
    slot = DynamicSlot(parent, job, amounts, context).as_ad()
    for key, name in resources(parent).items():
        amount = number_attribute(sized, f"Request{name}", context, parent)
        if amount is not None and sized is not job and name in STANDARD_RESOURCES:
            fixed[f"request{key}"] = value_line(f"Request{name}", int(amount))
        if by_policy and f"Consumption{name}" in parent:
            asking = sized if amount is not None else overlay(sized, assignments({f"Request{name}": 0}))
            amount = number_attribute(parent, f"Consumption{name}", context, asking)
        amounts[key] = granted(name, amount, parent)
        if (
            (amount is None and name in ("Memory", "Disk") and f"Request{name}" in job)
            or (name == "Cpus" and amounts[key] <= 0)
            or (not is_enough and _has_less(parent, key, amount or int(name == "Cpus")))
            or (amounts[key] and _lacks_devices(job, slot, name, amounts[key]))
        ):
            return Claim(slot, job, amounts, "request", name)
    asked = overlay(job, fixed)
    if not accepts(slot, asked, context):
        return Claim(slot, asked, amounts, "claim")
    if is_older(parent, SKIPS_JOB_RETEST) and not accepts(asked, slot, context):
        return Claim(slot, asked, amounts, "job")
    return Claim(slot, job, amounts, "activation" if fixed and not accepts(slot, job, context) else None)


def granted(resource: str, request: float | None, parent: AdView) -> float:
    """The amount of a resource that a dynamic slot gets for this request."""
    if request is None:
        return _LEAST.get(resource, 0)
    if resource == "Disk":
        return int(request) + _EXTRA_DISK * is_older(parent, _GIVES_EXACT_DISK)
    if resource == "Memory":
        return max(int(request), 1)
    return int(request) if resource == "Cpus" else whole(max(request, 0))


def _has_less(parent: AdView, key: str, amount: float) -> bool:
    free = number_attribute(parent, key)
    return free is not None and free < amount


def _lacks_devices(job: AdView, slot: AdView, resource: str, amount: float) -> bool:
    if f"Require{resource}" not in job:
        return False
    tested = f"&& (countMatches(MY.Require{resource},TARGET.Available{resource}) >= Request{resource})"
    if tested.lower() in (job.text("requirements") or "").lower():
        return False
    return f"Available{resource}" in slot and len(listed_devices(slot, resource)) < int(amount)


def listed_devices(slot: AdView, resource: str) -> list[Node]:
    """The items of the slot's list of free devices, such as AvailableGPUs."""
    listed = slot.node(f"Available{resource}")
    return list(listed.items) if type(listed) is ListNode else []


def device_line(resource: str, devices: list[Node]) -> str:
    """Return the ad line that lists a slot's free devices, such as `AvailableGPUs = { ... }`."""
    return f"Available{resource} = {unparse(ListNode(devices), old=True)}"


class DynamicSlot:
    """A new dynamic slot, before the job runs on it."""

    def __init__(self, parent: AdView, job: AdView, amounts: dict[str, float], context: Context) -> None:
        self._parent, self._job, self._amounts, self._context = parent, job, amounts, context

    def as_ad(self) -> AdView:
        """The slot's ad. Each line is worked out when it is read."""
        return derived(self._parent, self._line)

    def _line(self, key: str) -> str | None:
        parent, resource = self._parent, _resource_of(key)
        if resource in self._amounts:
            name, amount = resources(parent)[resource], self._amounts[resource]
            if not key.startswith("available"):
                return value_line(name if key == resource else f"TotalSlot{name}", amount)
            if key in parent:
                return device_line(name, self._suitable_devices(name)[: int(amount)])
        if key.startswith(_PARENT_ONLY):
            return None
        if key in _UNSET_IDLE_TIMES and resets_keyboard_idle(parent):
            return _UNSET_IDLE_TIMES[key]
        if key == "parentslotid":
            return value_line("ParentSlotId", int(number_attribute(parent, "slotid") or 1))
        if key == "dslotid":
            return value_line("DSlotId", self._number())
        if key == "name":
            slot, at, host = (parent.string("Name") or "").partition("@")
            return value_line("Name", f"{slot}_{self._number()}{at}{host}")
        return _DYNAMIC.get(key) or parent.line(key)

    def _number(self) -> int:
        return int(number_attribute(self._parent, "numdynamicslots") or 0) + 1

    def _suitable_devices(self, resource: str) -> list[Node]:
        devices = listed_devices(self._parent, resource)
        if f"Require{resource}" not in self._job:
            return devices
        test = compile_expression(parse(f"countMatches(MY.Require{resource},TARGET.Available{resource})"))
        # This runs in the middle of another evaluation, which has the context's allowance in use.
        context = Context(clock=self._context.clock)

        def suits(device: Node) -> bool:
            alone = overlay(self._parent, {f"available{resource.lower()}": device_line(resource, [device])})
            return evaluate_or_error(test, self._job, alone, context) == 1

        return list(filter(suits, devices))
