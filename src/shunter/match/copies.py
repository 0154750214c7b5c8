"""How many copies of a job land on a machine: claim its slots, then what is left, until refused."""

from collections.abc import Iterator

from shunter.classad.ad import Ad, line_name, value_line
from shunter.classad.context import Context
from shunter.classad.evaluation import attribute_or_error
from shunter.classad.printer import format_value
from shunter.classad.strings import split_items
from shunter.classad.values import UNDEFINED, Value
from shunter.match.ads import (
    Version,
    accepts,
    edited,
    is_partitionable,
    match_each_other,
    number,
    resources,
    string,
    whole,
)
from shunter.match.claiming import Claim, claim, device_line, has_consumption_policy, listed_devices, rounded
from shunter.match.prospect import Prospect
from shunter.match.report import Copies, Landing
from shunter.match.slots import Slots

MAX_COPIES = 4096
# Further machines are left out after this many of them, or this many claims.
_MACHINES_SHOWN = 10
_CLAIMS_SHOWN = 100
_DEFAULT_CONCURRENCY_LIMIT = 2_308_032
_LEFTOVERS_OBEY_LIMITS = (24, 7, 3)


class Packer:
    """`cautions` gathers the ways in which a limit that the job sets would not hold."""

    def __init__(self, job: Ad, context: Context, schedd_version: Version | None) -> None:
        self._job, self._larger, self._context = job, rounded(job), context
        self._version = schedd_version
        self.cautions: dict[str, None] = {}

    def copies(self, slots: Slots, prospect: Prospect, *, everywhere: bool) -> Copies:
        machines = _by_machine(slots, prospect)
        landings: list[Landing] = []
        claims = 0
        for name, members in machines:
            if not everywhere and (len(landings) >= _MACHINES_SHOWN or claims >= _CLAIMS_SHOWN):
                break
            room = sum(map(self._fill, members))
            claims += room
            landings.append(Landing(name, self._within_concurrency_limits(room, members[0])))
        count = len(set(slots.pick(_machine_lines(slots), prospect.accepting)))
        return Copies(tuple(landings), count, self._leaks(slots, prospect))

    def _fill(self, slot: Ad) -> int:
        if not is_partitionable(slot):
            return 1
        left, copies = Ad(dict(slot.lines)), 0
        while copies < MAX_COPIES and match_each_other(self._job, left, self._context):
            made = claim(self._job, self._larger, left, self._context)
            if made.refused or not self._subtract(left, made):
                break
            copies += 1
        return copies

    def _subtract(self, left: Ad, made: Claim) -> bool:
        """False if the slot has too little, which its own Requirements should have said."""
        names, rest = resources(left), {}
        for key, amount in made.amounts.items():
            if amount and (free := number(left, key)) is not None:
                # The disk that an old startd adds unasked need not be there.
                if free <= 0 or (free < amount and key != "disk"):
                    return False
                rest[key] = value_line(names[key], whole(max(free - amount, 0)))
            if amount and f"available{key}" in left:
                kept = listed_devices(left, names[key])
                for device in listed_devices(made.slot, names[key]):
                    kept.remove(device)
                rest[f"available{key}"] = device_line(names[key], kept)
        # Under a consumption policy, the negotiator subtracts from its own copy and adds no children.
        if not has_consumption_policy(left):
            self._add_child(left, made)
        left.lines.update(rest)
        return True

    def _add_child(self, left: Ad, made: Claim) -> None:
        user = attribute_or_error(self._job, "user")
        group = string(self._job, "accountinggroup")
        child: dict[str, Value] = {
            **made.amounts,
            "remoteuser": user,
            "remoteowner": user,
            "accountinggroup": f"{group}@{string(self._job, 'user').partition('@')[2]}"
            if group
            else UNDEFINED,
            "state": "Claimed",
            "activity": "Busy",
            "currentrank": 0.0,
            "name": attribute_or_error(made.slot, "name"),
        }
        for key, member in child.items():
            line = left.lines.get(f"child{key}")
            if line and line.endswith(" }"):
                head = f"{line_name(line)} = {{ " if line.endswith("= {  }") else line[:-2] + ","
                left.lines[f"child{key}"] = f"{head}{format_value(member, old=True)} }}"
        if (children := number(left, "numdynamicslots")) is not None:
            left.set("NumDynamicSlots", children + 1)

    def _within_concurrency_limits(self, room: int, slot: Ad) -> int:
        limits = string(self._job, "concurrencylimits", slot, self._context)
        most = min(map(_allowance, split_items(limits, " ,")), default=room)
        if most >= room:
            return room
        leftovers = edited(slot, Ad.of({"LastSlotName": string(slot, "name")}).lines)
        varies = limits != string(self._job, "concurrencylimits", Ad(), self._context)
        is_fixed = self._version is not None and self._version >= _LEFTOVERS_OBEY_LIMITS
        if (
            varies
            and not is_fixed
            and is_partitionable(slot)
            and accepts(self._job, leftovers, self._context)
        ):
            self.cautions[
                f"the concurrency limit of {most} does not hold: before 24.7.3, the schedd fills "
                "what is left of a slot without regard to a limit expression"
            ] = None
            return room
        self.cautions[f"the count of {most} assumes that CONCURRENCY_LIMIT_DEFAULT is unchanged"] = None
        return most

    def _leaks(self, slots: Slots, prospect: Prospect) -> bool | None:
        """The schedd gives a dynamic slot whose job has ended to any waiting job that matches it."""
        read = (
            key for tally in prospect.now if tally.clause.side == "job" for key in tally.outcome.slot_keys
        )
        lists = [key for key in read if key.startswith("child")]
        parents = prospect.accepting & slots.where(is_partitionable)
        if not parents or not lists:
            return None
        parent = slots.first(parents)
        name = parent.spelling(lists[0])
        user = attribute_or_error(self._job, "user")
        claimed = Ad.of({"State": "Claimed", "RemoteUser": user, "RemoteOwner": user}).lines
        reused = edited(claim(self._job, self._larger, parent, self._context).slot, claimed)
        leaks = match_each_other(self._job, reused, self._context)
        if leaks:
            self.cautions[
                f"the limit on {name} leaks: the job also matches dynamic slots, "
                "so it takes over any that the same user's other jobs leave"
            ] = None
        if slots.where(has_consumption_policy, parents):
            self.cautions[
                f"the limit on {name} does not hold under a consumption policy: "
                "the negotiator matches a slot many times before the list is updated"
            ] = None
        if len(set(slots.pick(_machine_lines(slots), parents))) < parents.bit_count():
            self.cautions[
                f"the limit on {name} is for each partitionable slot, and a machine has several"
            ] = None
        return leaks


def _allowance(limit: str) -> int:
    """How many jobs fit in a limit such as `io:2.5`."""
    try:
        weight = float(limit.partition(":")[2] or 1)
    except ValueError:
        weight = 1
    return int(_DEFAULT_CONCURRENCY_LIMIT / (weight if weight > 1 else 1))


def _machine_lines(slots: Slots) -> list[object]:
    """A slot that names no machine is one by itself."""
    return [line or index for index, line in enumerate(slots.column("machine"))]


def _by_machine(slots: Slots, prospect: Prospect) -> Iterator[tuple[str, list[Ad]]]:
    """Machines with the slots that take the job, those with the most free CPUs first."""
    members: dict[object, list[Ad]] = {}
    free: dict[object, float] = {}
    cpus = slots.numbers("cpus") or [1] * len(slots.ads)
    for machine, slot, count in slots.pick(
        zip(_machine_lines(slots), slots.ads, cpus, strict=True), prospect.accepting
    ):
        members.setdefault(machine, []).append(slot)
        free[machine] = free.get(machine, 0) + count
    for machine in sorted(free, key=free.__getitem__, reverse=True):
        first = members[machine][0]
        yield string(first, "machine") or string(first, "name") or "(unnamed)", members[machine]
