"""Show a slot as it would be with no job on it and nobody at its keyboard."""

import re
from functools import partial

from shunter.classad.ad import AdView, assignments, line_name, value_line
from shunter.classad.eval.evaluation import attribute_or_error, number_attribute, string_attribute
from shunter.classad.strings import split_items
from shunter.classad.values import is_true
from shunter.classad.views import derived
from shunter.match.ads import is_partitionable, resources, whole

_LOADS = ("LoadAvg", "CondorLoadAvg", "TotalLoadAvg", "TotalCondorLoadAvg")
_YEAR = 365 * 24 * 3600
_WHEN_IDLE = assignments(
    {
        **dict.fromkeys(_LOADS, 0.0),
        **dict.fromkeys(("KeyboardIdle", "ConsoleIdle"), _YEAR),
        **dict.fromkeys(("NumDynamicSlots", "CpuBusyTime"), 0),
        **dict.fromkeys(("CpuIsBusy", "Draining"), False),
        "State": "Unclaimed",
        "Activity": "Idle",
        "CurrentRank": 0.0,
    }
)
_CLAIM_KEYS = frozenset(
    ("remoteuser", "remoteowner", "remotescheddname", "clientmachine", "accountinggroup", "jobid", "jobstart")
)


def is_draining(slot: AdView) -> bool:
    """Whether the slot is draining or drained, as after `condor_drain`."""
    return is_true(attribute_or_error(slot, "draining")) or string_attribute(slot, "state") == "Drained"


def drained_view(slot: AdView) -> AdView:
    """The slot's ad as it would be when idle, with all its resources free."""
    return derived(slot, partial(_drained_line, slot))


def _drained_line(slot: AdView, key: str) -> str | None:
    line = slot.line(key)
    if line is None or key in _CLAIM_KEYS:
        return None
    if key in _WHEN_IDLE:
        return _WHEN_IDLE[key]
    if key == "requirements" and line.endswith(" = false") and is_draining(slot):
        # While it drains, a slot publishes `false` in place of what the startd always builds.
        parts = [name for name in ("START", "WithinResourceLimits") if name in slot]
        return f"Requirements = {' && '.join(parts) or 'true'}"
    if key == "start" and line.endswith(" = false") and is_draining(slot):
        # `condor_drain -start` hides the slot's own.
        return "START = true"
    if key.startswith("child") and line.endswith("}"):
        return f"{line_name(line)} = {{  }}"
    name = resources(slot).get(key.removeprefix("available"))
    if name is None or not is_partitionable(slot):
        return line
    if key.startswith("available"):
        return _all_devices(slot, name) or line
    size = _size(slot, name)
    return line if size is None else value_line(line_name(line), whole(size))


def _offline(slot: AdView, resource: str) -> list[str]:
    return split_items(string_attribute(slot, f"Offline{resource}") or "", " ,")


def _size(slot: AdView, resource: str) -> float | None:
    """The slot's whole amount of a resource, without its offline devices."""
    size = number_attribute(slot, f"TotalSlot{resource}")
    if size is None:
        return number_attribute(slot, f"Total{resource}")
    offline = _offline(slot, resource)
    return size - sum(map(_devices(slot, resource).count, offline)) if offline else size


def _devices(slot: AdView, resource: str) -> list[str]:
    """All of a partitionable slot's devices, including those that its children hold."""
    return split_items(string_attribute(slot, f"Assigned{resource}") or "", " ,")


def _all_devices(slot: AdView, resource: str) -> str | None:
    offline = _offline(slot, resource)
    working = [device for device in _devices(slot, resource) if device not in offline]
    names = [re.sub(r"[^A-Za-z0-9_]+", "_", f"{resource}_{device}") for device in working]
    return f"Available{resource} = {{ {','.join(names)} }}" if names else None
