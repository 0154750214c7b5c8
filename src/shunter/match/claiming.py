"""What the startd does with a match to a partitionable slot: carve out a dynamic slot, and test it twice."""

from typing import Literal, NamedTuple

from shunter.classad.ad import Ad, make_line, value_line
from shunter.classad.compiler import compile_expression
from shunter.classad.context import Context
from shunter.classad.nodes import Call, ListNode, Node, Reference
from shunter.classad.parser import parse
from shunter.classad.printer import unparse
from shunter.match.ads import (
    RESOURCE_LIMITS,
    STANDARD_RESOURCES,
    Derived,
    accepts,
    edited,
    is_older,
    number,
    resources,
    result,
    string,
    whole,
)
from shunter.match.slots import Mask
from shunter.match.survey import Survey

# The defaults of MODIFY_REQUEST_EXPR_*. A site's own do not show in the ads.
_QUANTA = {"RequestCpus": "{1}", "RequestMemory": "{128}", "RequestDisk": "{TARGET.DiskQuantum ?: 1024}"}
_TRUSTS_THE_MATCH = (9, 8)
_GIVES_EXACT_DISK = (25, 4)
_UNSET_IDLE_TIMES = {"keyboardidle": "KeyboardIdle = -1", "consoleidle": None}
_DISK_SLOP = 1024
_DYNAMIC = Ad.of({"DynamicSlot": True, "SlotType": "Dynamic", "VirtualMemory": 0}).lines
_OF_THE_PARENT = ("partitionableslot", "numdynamicslots", "pslotrollupinformation", "child")

# `request`: no slot can be cut to it. `job`: an old startd tests the job's own Requirements again.
Stage = Literal["request", "claim", "job", "activation"]


class Claim(NamedTuple):
    """`asked` is the job as it is tested last. A refusal at `request` names the resource in `lacking`."""

    slot: Ad
    asked: Ad
    amounts: dict[str, float]
    devices: dict[str, list[Node]]
    refused: Stage | None = None
    lacking: str = ""


def has_consumption_policy(slot: Ad) -> bool:
    return all(f"Consumption{name}" in slot for name in resources(slot).values())


def forgets_the_keyboard(parent: Ad) -> bool:
    """From 23.0 to 24.0.1, a new dynamic slot does not inherit KeyboardIdle."""
    return is_older(parent, (24, 0, 2)) and not is_older(parent, (23, 0))


def rounded(job: Ad) -> Ad:
    """The job with its requests rounded up, as the startd first tries them."""
    lines = {}
    for name, quantum in _QUANTA.items():
        if (request := job.node(name)) is not None:
            lines[name.lower()] = make_line(name, Call("quantize", [request, parse(quantum)]))
    return edited(job, lines)


def refusals(survey: Survey, job: Ad, among: Mask) -> Mask:
    """Of these partitionable slots that match the job, those that will not run it."""
    if not among:
        return 0
    slots, context, larger = survey.slots, survey.context, rounded(job)
    roomy = among & survey.passing(survey.slot_side(larger))

    def refusing(sized: Ad, group: Mask) -> Mask:
        return slots.where(lambda slot: _claim(job, sized, slot, context).refused is not None, group)

    return refusing(larger, roomy) | refusing(job, among & ~roomy)


def claim(job: Ad, larger: Ad, slot: Ad, context: Context) -> Claim:
    """`larger` is `rounded(job)`. If that does not fit, all the rounding is dropped."""
    return _claim(job, larger if accepts(slot, larger, context) else job, slot, context)


def _claim(job: Ad, sized: Ad, parent: Ad, context: Context) -> Claim:
    amounts: dict[str, float] = {}
    devices: dict[str, list[Node]] = {}
    fixed: dict[str, str] = {}
    by_policy = has_consumption_policy(parent)
    # Otherwise the match has shown that there is enough, and reading how much would keep slots from sharing.
    is_unguarded = by_policy or RESOURCE_LIMITS not in (parent.text("requirements") or "").lower()
    for key, name in resources(parent).items():
        amount = number(sized, f"Request{name}", parent, context)
        if amount is not None and sized is not job and name in STANDARD_RESOURCES:
            fixed[f"request{key}"] = value_line(f"Request{name}", int(amount))
        if by_policy:
            asking = sized if amount is not None else edited(sized, Ad.of({f"Request{name}": 0}).lines)
            amount = number(parent, f"Consumption{name}", asking, context)
        if amount is None and name in ("Memory", "Disk"):
            return Claim(parent, job, amounts, devices, "request", name)
        amounts[key] = _granted(name, amount, parent)
        if is_unguarded and (free := number(parent, key)) is not None and free < (amount or name == "Cpus"):
            return Claim(parent, job, amounts, devices, "request", name)
        if amounts[key] > 0 and f"Require{name}" in job and f"Available{name}" in parent:
            devices[key] = _suitable_devices(job, parent, name, context)[: int(amounts[key])]
            if len(devices[key]) < int(amounts[key]):
                return Claim(parent, job, amounts, devices, "request", name)
    made = Claim(_Dynamic(parent, amounts, devices).as_ad(), edited(job, fixed), amounts, devices)
    if amounts["cpus"] <= 0:
        return made._replace(refused="request", lacking="Cpus")
    if not accepts(made.slot, made.asked, context):
        return made._replace(refused="claim")
    if is_older(parent, _TRUSTS_THE_MATCH) and not accepts(made.asked, made.slot, context):
        return made._replace(refused="job")
    if fixed and not accepts(made.slot, job, context):
        return made._replace(asked=job, refused="activation")
    return made


def _granted(resource: str, request: float | None, parent: Ad) -> float:
    if request is None:
        return int(resource == "Cpus")
    if resource == "Disk":
        return int(request) + _DISK_SLOP * is_older(parent, _GIVES_EXACT_DISK)
    if resource == "Memory":
        return max(int(request), 1)
    return int(request) if resource == "Cpus" else whole(max(request, 0))


def listed_devices(slot: Ad, resource: str) -> list[Node]:
    listed = slot.node(f"Available{resource}")
    return list(listed.items) if type(listed) is ListNode else []


def _suitable_devices(job: Ad, parent: Ad, resource: str, context: Context) -> list[Node]:
    demand = Reference(f"Require{resource}", Reference("MY"))
    test = compile_expression(Call("countMatches", [demand, parse(f"TARGET.Available{resource}")]))

    def suits(device: Node) -> bool:
        alone = edited(parent, {f"available{resource.lower()}": device_line(resource, [device])})
        return result(test, job, alone, context) == 1

    return list(filter(suits, listed_devices(parent, resource)))


def device_line(resource: str, devices: list[Node]) -> str:
    return f"Available{resource} = {unparse(ListNode(devices), old=True)}"


class _Dynamic(Derived):
    """A new dynamic slot, before any job runs on it."""

    __slots__ = ("_amounts", "_devices")

    def __init__(self, parent: Ad, amounts: dict[str, float], devices: dict[str, list[Node]]) -> None:
        self.base, self._amounts, self._devices = parent, amounts, devices

    def line(self, key: str) -> str | None:
        parent, resource = self.base, key.removeprefix("totalslot").removeprefix("available")
        if resource in self._amounts:
            name, amount = resources(parent)[resource], self._amounts[resource]
            if not key.startswith("available"):
                return value_line(name if key == resource else f"TotalSlot{name}", amount)
            if key in parent:
                return device_line(
                    name, self._devices.get(resource) or listed_devices(parent, name)[: int(amount)]
                )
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
