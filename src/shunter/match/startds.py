"""What the startds of many partitionable slots do with a job that matches them."""

from collections.abc import Iterable
from functools import cached_property

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.eval.scope import line_code
from shunter.classad.values import UNDEFINED
from shunter.classad.watch import Watch
from shunter.match.ads import RESOURCE_LIMITS, STANDARD_RESOURCES, resources
from shunter.match.claim_arithmetic import Amounts, has_usual_limits
from shunter.match.claiming import (
    claim_as_sized,
    differs_on_dynamic_slots,
    forgets_the_keyboard,
    rounded,
    tests_limits,
)
from shunter.match.clause_results import Survey, Tally, weigh_tallies
from shunter.match.overlays import edited
from shunter.match.slots import Mask

_ROUNDED = frozenset(("requestmemory", "requestdisk"))
_LARGEST_REQUEST = 1 << 53


class Startds:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._slots = survey, survey.slots
        self._resources = {
            key: name
            for slot in self._slots.distinct("machineresources")
            for key, name in resources(slot).items()
        }
        self._forget_the_keyboard = any(map(forgets_the_keyboard, self._slots.distinct("condorversion")))
        self._changes_with_claims = Cache[str, bool](
            lambda key: differs_on_dynamic_slots(key, self._resources, self._forget_the_keyboard), len
        ).__getitem__
        self._asked = [
            (key, f"request{key}", f"require{key}", name in STANDARD_RESOURCES)
            for key, name in self._resources.items()
        ]
        self._usual = Cache(self._find_usual, weigh_tallies)

    @cached_property
    def _with_usual_limits(self) -> Mask:
        return self._slots.where(has_usual_limits)

    def refusing(self, job: Ad, tallies: list[Tally], among: Mask) -> Mask:
        """Of these partitionable slots that match the job, those that will not run it."""
        if not (among := among and among & ~self.usual(job, tallies)):
            return 0
        slots, context, larger = self._slots, self._survey.context, rounded(job)
        retested = self._survey.slot_side(larger)
        roomy = self._survey.passing(retested)
        settled = self._settled([*tallies, *retested])

        def refusing(sized: Ad, group: Mask) -> Mask:
            def refuses(slot: Ad) -> bool:
                return claim_as_sized(job, sized, slot, context).refused is not None

            return slots.where(refuses, group & ~settled) | slots.where(
                lambda slot: refuses(_limits_only(slot)), group & settled
            )

        return refusing(larger, among & roomy) | refusing(job, among & ~roomy)

    def usual(self, job: Ad, tallies: list[Tally]) -> Mask:
        """Where nothing but the amounts decides a claim, so that none is refused and `portions` applies."""
        if not self.fixed_requests(job):
            return 0
        return self._usual[(*_of_policies(tallies),)]

    def _find_usual(self, policies: tuple[Tally, ...]) -> Mask:
        usual = self._with_usual_limits & self._settled(policies)
        for tally in policies:
            if not _ROUNDED.isdisjoint(tally.outcome.job_keys):
                usual &= ~tally.among
        return usual

    def fixed_requests(self, job: Ad) -> Amounts:
        """Those above zero. Empty unless they are whole numbers, and the same on every slot."""
        lines, requests = job.lines, Amounts()
        slot: Watch | None = None
        for key, request, demand, is_standard in self._asked:
            line = lines.get(request)
            amount = UNDEFINED if line is None else line_code[line]
            if callable(amount):
                slot = Watch({}) if slot is None else slot
                amount = attribute_or_error(job, request, Ad(slot.as_dict()), self._survey.context)
            if type(amount) is int and 0 < amount < _LARGEST_REQUEST and not lines.get(demand):
                requests[key] = amount
            elif is_standard or amount not in (UNDEFINED, 0):
                return {}
        if slot is None:
            return requests
        varies = any(self._changes_with_claims(key) or self._slots.has(key) for key in slot.reads)
        return {} if varies or slot.read_everything else requests

    def _settled(self, tallies: Iterable[Tally]) -> Mask:
        """Slots whose START reads nothing that differs on a dynamic slot, and so need not be tested again."""
        settled = self._slots.everyone
        for tally in _of_policies(tallies):
            if any(map(self._changes_with_claims, tally.outcome.slot_keys)):
                settled &= ~tally.among
        return settled


def _of_policies(tallies: Iterable[Tally]) -> Iterable[Tally]:
    return [
        tally
        for tally in tallies
        if tally.clause.side == "slot" and tally.clause.within.lower() != RESOURCE_LIMITS
    ]


def _limits_only(slot: Ad) -> Ad:
    line = "Requirements = WithinResourceLimits" if tests_limits(slot) else "Requirements = true"
    return edited(slot, {"requirements": line})
