"""Find which of many matching partitionable slots would refuse the job's claim."""

from collections.abc import Iterable
from functools import cached_property

from shunter.cache import Cache, fast_paths_enabled
from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.values import UNDEFINED
from shunter.classad.views import TrackedAd, overlay
from shunter.match.ads import RESOURCE_LIMITS, STANDARD_RESOURCES, resources
from shunter.match.claim_arithmetic import UNUSUAL, Amounts, UsualClaim, has_usual_limits
from shunter.match.claiming import (
    claim_as_sized,
    differs_on_dynamic_slots,
    resets_keyboard_idle,
    rounded,
    tests_limits,
)
from shunter.match.clause_results import ClauseEvaluator, ClauseResult, weigh_results
from shunter.match.slots import Mask

_ROUNDED = frozenset(("requestmemory", "requestdisk"))
_LARGEST_REQUEST = 1 << 53


class Startds:
    """Predicts which partitionable slots would refuse a job's claim although they match the job."""

    def __init__(self, evaluator: ClauseEvaluator) -> None:
        self._evaluator, self._slots = evaluator, evaluator.slots
        self._resources = {
            key: name
            for slot in self._slots.distinct("machineresources")
            for key, name in resources(slot).items()
        }
        self._resets_keyboard_idle = any(map(resets_keyboard_idle, self._slots.distinct("condorversion")))
        self._changes_with_claims = Cache[str, bool](
            lambda key: differs_on_dynamic_slots(key, self._resources, self._resets_keyboard_idle), len
        ).__getitem__
        self._asked = [
            (key, f"request{key}", f"require{key}", name in STANDARD_RESOURCES)
            for key, name in self._resources.items()
        ]
        self._uses_arithmetic = fast_paths_enabled()
        self._usual = Cache(self._find_usual, weigh_results)

    @cached_property
    def _with_usual_limits(self) -> Mask:
        return self._slots.where(has_usual_limits) if self._uses_arithmetic else 0

    def claims(self, job: AdView, results: list[ClauseResult], among: Mask) -> tuple[UsualClaim, Mask]:
        """Predict the job's claims on the matching partitionable slots in `among`.

        Returns where arithmetic decides the claim, and which slots would refuse it. `results` are the job's
        clause results on the slots.
        """
        requests = self._fixed_requests(job) if among else None
        usual = UsualClaim(requests, self._usual[(*_of_policies(results),)]) if requests else UNUSUAL
        among &= ~usual.slots
        return usual, among and self._refusing(job, results, among)

    def _refusing(self, job: AdView, results: list[ClauseResult], among: Mask) -> Mask:
        slots, context, larger = self._slots, self._evaluator.context, rounded(job)
        retested = self._evaluator.slot_side(larger)
        roomy = self._evaluator.passing(retested)
        unaffected = self._unaffected([*results, *retested])

        def refusing(sized: AdView, group: Mask) -> Mask:
            def refuses(slot: AdView) -> bool:
                return claim_as_sized(job, sized, slot, context).refused is not None

            return slots.where(refuses, group & ~unaffected) | slots.where(
                lambda slot: refuses(_limits_only(slot)), group & unaffected
            )

        return refusing(larger, among & roomy) | refusing(job, among & ~roomy)

    def _find_usual(self, policies: tuple[ClauseResult, ...]) -> Mask:
        usual = self._with_usual_limits & self._unaffected(policies)
        for result in policies:
            if not _ROUNDED.isdisjoint(result.values.job_keys):
                usual &= ~result.among
        return usual

    def _fixed_requests(self, job: AdView) -> Amounts:
        """Return the amounts that the job requests, by lower-case resource name, leaving out zeros.

        The result is empty if any request is not an integer, depends on the slot, or has a constraint such as
        RequireGPUs, or if CPUs, memory or disk is not requested.
        """
        requests, slot = Amounts(), TrackedAd(Ad())
        for key, request, demand, is_standard in self._asked:
            amount = attribute_or_error(job, request, slot, self._evaluator.context)
            if type(amount) is int and 0 < amount < _LARGEST_REQUEST and demand not in job:
                requests[key] = amount
            elif is_standard or amount not in (UNDEFINED, 0):
                return {}
        varies = any(self._changes_with_claims(key) or self._slots.has(key) for key in slot.tracker.reads)
        return {} if varies or slot.tracker.read_everything else requests

    def _unaffected(self, results: Iterable[ClauseResult]) -> Mask:
        """The slots whose START reads nothing that differs on a dynamic slot, so needs no new test."""
        unaffected = self._slots.every
        for result in _of_policies(results):
            if any(map(self._changes_with_claims, result.values.slot_keys)):
                unaffected &= ~result.among
        return unaffected


def _of_policies(results: Iterable[ClauseResult]) -> Iterable[ClauseResult]:
    return [
        result
        for result in results
        if result.clause.side == "slot" and result.clause.within.lower() != RESOURCE_LIMITS
    ]


def _limits_only(slot: AdView) -> AdView:
    line = "Requirements = WithinResourceLimits" if tests_limits(slot) else "Requirements = true"
    return overlay(slot, {"requirements": line})
