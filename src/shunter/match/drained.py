"""A slot as it would be with no job on it and nobody at its keyboard."""

import re

from shunter.classad.ad import Ad, line_name, value_line
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.strings import split_items
from shunter.classad.values import is_true
from shunter.match.ads import is_partitionable, number, resources, string, whole
from shunter.match.overlays import Derived

_LOADS = ("LoadAvg", "CondorLoadAvg", "TotalLoadAvg", "TotalCondorLoadAvg")
_YEAR = 365 * 24 * 3600
_AT_REST = Ad.of(
    {
        **dict.fromkeys(_LOADS, 0.0),
        **dict.fromkeys(("KeyboardIdle", "ConsoleIdle"), _YEAR),
        **dict.fromkeys(("NumDynamicSlots", "CpuBusyTime"), 0),
        **dict.fromkeys(("CpuIsBusy", "Draining"), False),
        "State": "Unclaimed",
        "Activity": "Idle",
        "CurrentRank": 0.0,
    }
).lines
_OF_A_CLAIM = frozenset(
    ("remoteuser", "remoteowner", "remotescheddname", "clientmachine", "accountinggroup", "jobid", "jobstart")
)


def is_draining(slot: Ad) -> bool:
    return is_true(attribute_or_error(slot, "draining")) or string(slot, "state") == "Drained"


class Drained(Derived):
    __slots__ = ()

    def line(self, key: str) -> str | None:
        slot = self.base
        line = slot.lines.get(key)
        if line is None or key in _OF_A_CLAIM:
            return None
        if key in _AT_REST:
            return _AT_REST[key]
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


def _offline(slot: Ad, resource: str) -> list[str]:
    return split_items(string(slot, f"Offline{resource}"), " ,")


def _size(slot: Ad, resource: str) -> float | None:
    size = number(slot, f"TotalSlot{resource}")
    if size is None:
        return number(slot, f"Total{resource}")
    offline = _offline(slot, resource)
    return size - sum(map(_devices(slot, resource).count, offline)) if offline else size


def _devices(slot: Ad, resource: str) -> list[str]:
    """A partitionable slot lists those that its children hold too."""
    return split_items(string(slot, f"Assigned{resource}"), " ,")


def _all_devices(slot: Ad, resource: str) -> str | None:
    offline = _offline(slot, resource)
    working = [device for device in _devices(slot, resource) if device not in offline]
    names = [re.sub(r"[^A-Za-z0-9_]+", "_", f"{resource}_{device}") for device in working]
    return f"Available{resource} = {{ {','.join(names)} }}" if names else None
