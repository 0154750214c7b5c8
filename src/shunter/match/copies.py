"""Count how many copies of a job would start on a machine, by claiming its slots until one is refused."""

from collections.abc import Iterator
from functools import cached_property
from itertools import repeat

from shunter.classad.ad import Ad, AdView, assignments, line_name, value_line
from shunter.classad.eval.evaluation import attribute_or_error, number_attribute, string_attribute
from shunter.classad.strings import split_items
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import UNDEFINED, Value
from shunter.classad.views import overlay
from shunter.match.ads import Version, accepts, is_partitionable, match_each_other, resources, whole
from shunter.match.claim_arithmetic import FreeResources, depends_on_claims
from shunter.match.claiming import (
    Claim,
    DynamicSlot,
    claim,
    device_line,
    has_consumption_policy,
    listed_devices,
    rounded,
)
from shunter.match.report import Copies, MachineCopies
from shunter.match.slots import includes
from shunter.match.verdict import Assessment, PoolState

MAX_COPIES = 4096
# Further machines are left out after this many of them, or this many claims.
_MACHINES_SHOWN = 10
_CLAIMS_SHOWN = 100
_DEFAULT_CONCURRENCY_LIMIT = 2_308_032
_LEFTOVERS_OBEY_LIMITS = (24, 7, 3)


class CopyCounter:
    """Counts how many identical jobs could start at once on each machine.

    `caveats` collects the ways in which a limit that the job sets would not hold.
    """

    def __init__(
        self, state: PoolState, job: AdView, assessment: Assessment, schedd_version: Version | None
    ) -> None:
        self._state, self._job, self._prospect = state, job, assessment
        self._context, self._version = state.context, schedd_version
        self._requests, self._usual = assessment.usual
        self._depends_on_claims = depends_on_claims(self._requests, assessment.now)
        self.caveats: dict[str, None] = {}

    def copies(self, *, everywhere: bool) -> Copies:
        """Count the jobs that fit on the machines with most room or, with `everywhere`, on all."""
        machines = self._state.by_machine[self._prospect.accepting]
        landings: list[MachineCopies] = []
        claims = 0
        is_limited = "ConcurrencyLimits" in self._job
        for members in machines:
            if not everywhere and (len(landings) >= _MACHINES_SHOWN or claims >= _CLAIMS_SHOWN):
                break
            room = sum(map(self._fill, members))
            claims += room
            if is_limited:
                room = self._within_concurrency_limits(room, self._state.slots.ads[members[0]])
            landings.append(MachineCopies(self._state.names[members[0]], room))
        return Copies(tuple(landings), len(machines), self._leaks())

    def _fill(self, index: int) -> int:
        """The number of copies that fit on the slot at this index."""
        if not includes(self._state.partitionable, index):
            return 1
        free = self._state.free_resources[index] if includes(self._usual, index) else None
        if free and not self._depends_on_claims:
            return min(MAX_COPIES, sum([count for count, _ in free.claim_sizes(self._requests)]))
        left, copies = self._state.slots.ads[index].copy(), 0
        for made in self._usual_claims(free, left) if free else self._tested_claims(left):
            if copies == MAX_COPIES or made.refused or not self._subtract(left, made):
                break
            copies += 1
            if not accepts(self._job, left, self._context):
                break
        return copies

    def _usual_claims(self, free: FreeResources, left: AdView) -> Iterator[Claim]:
        for count, sized in free.claim_sizes(self._requests):
            amounts = free.amounts(sized)
            made = DynamicSlot(left, self._job, amounts, self._context).as_ad()
            yield from repeat(Claim(made, self._job, amounts), count)

    def _tested_claims(self, left: AdView) -> Iterator[Claim]:
        larger = rounded(self._job)
        while accepts(left, self._job, self._context):
            yield claim(self._job, larger, left, self._context)

    def _subtract(self, left: Ad, made: Claim) -> bool:
        """Take a claim's resources from the parent. False if it has too little."""
        names, rest = resources(left), {}
        for key, amount in made.amounts.items():
            if amount and (free := number_attribute(left, key)) is not None:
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
        left.apply(rest)
        return True

    def _add_child(self, left: Ad, made: Claim) -> None:
        """Append the new dynamic slot to the parent's `Child*` lists."""
        own = {key: format_value(amount, old=True) for key, amount in made.amounts.items()}
        for key, member in (own | self._child_values | {"name": made.slot.text("name")}).items():
            line = left.line(f"child{key}")
            if line and line.endswith(" }"):
                head = f"{line_name(line)} = {{ " if line.endswith("= {  }") else line[:-2] + ","
                left.set_line(f"child{key}", f"{head}{member} }}")
        if (children := number_attribute(left, "numdynamicslots")) is not None:
            left.set("NumDynamicSlots", children + 1)

    @cached_property
    def _child_values(self) -> dict[str, str]:
        """What each copy adds to the parent's `Child*` lists, whatever its size."""
        user, group = attribute_or_error(self._job, "user"), string_attribute(self._job, "accountinggroup")
        domain = (string_attribute(self._job, "user") or "").partition("@")[2]
        values: dict[str, Value] = {
            "remoteuser": user,
            "remoteowner": user,
            "accountinggroup": f"{group}@{domain}" if group else UNDEFINED,
            "state": "Claimed",
            "activity": "Busy",
            "currentrank": 0.0,
        }
        return {key: format_value(value, old=True) for key, value in values.items()}

    def _within_concurrency_limits(self, room: int, slot: AdView) -> int:
        if not (limits := string_attribute(self._job, "concurrencylimits", self._context, slot)):
            return room
        most = min(map(_allowance, split_items(limits, " ,")), default=room)
        if most >= room:
            return room
        leftovers = overlay(slot, assignments({"LastSlotName": slot.string("Name") or ""}))
        varies = limits != string_attribute(self._job, "concurrencylimits", self._context, Ad())
        is_fixed = self._version is not None and self._version >= _LEFTOVERS_OBEY_LIMITS
        if (
            varies
            and not is_fixed
            and is_partitionable(slot)
            and accepts(self._job, leftovers, self._context)
        ):
            self.caveats[
                f"the concurrency limit of {most} does not hold: before 24.7.3, the schedd fills "
                "what is left of a slot without regard to a limit expression"
            ] = None
            return room
        self.caveats[f"the count of {most} assumes that CONCURRENCY_LIMIT_DEFAULT is unchanged"] = None
        return most

    def _leaks(self) -> bool | None:
        """Whether reused dynamic slots break a limit on `Child*` lists; None if the job sets none.

        The schedd gives a dynamic slot whose job has ended to any waiting job that matches it.
        """
        state, assessment = self._state, self._prospect
        read = (
            key for result in assessment.now if result.clause.side == "job" for key in result.values.slot_keys
        )
        lists = [key for key in read if key.startswith("child")]
        parents = assessment.accepting & state.partitionable
        if not parents or not lists:
            return None
        parent = state.slots.first(parents)
        name = parent.spelling(lists[0])
        user = attribute_or_error(self._job, "user")
        claimed = assignments({"State": "Claimed", "RemoteUser": user, "RemoteOwner": user})
        reused = overlay(claim(self._job, rounded(self._job), parent, self._context).slot, claimed)
        leaks = match_each_other(self._job, reused, self._context)
        if leaks:
            self.caveats[
                f"the limit on {name} leaks: the job also matches dynamic slots, "
                "so it takes over any that the same user's other jobs leave"
            ] = None
        if parents & state.by_policy:
            self.caveats[
                f"the limit on {name} does not hold under a consumption policy: "
                "the negotiator matches a slot many times before the list is updated"
            ] = None
        if len(set(state.slots.pick(state.machines, parents))) < parents.bit_count():
            self.caveats[f"the limit on {name} is for each partitionable slot, and a machine has several"] = (
                None
            )
        return leaks


def _allowance(limit: str) -> int:
    """How many jobs fit in a limit such as `io:2.5`."""
    try:
        weight = float(limit.partition(":")[2] or 1)
    except ValueError:
        weight = 1
    return int(_DEFAULT_CONCURRENCY_LIMIT / (weight if weight > 1 else 1))
