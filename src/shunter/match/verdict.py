"""Decide which slots take a job now and which would once drained, and from that the verdict."""

from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import (
    attribute_or_error,
    evaluate_or_error,
    number_attribute,
    string_attribute,
)
from shunter.classad.syntax.parser import parse
from shunter.classad.universes import UNIVERSES
from shunter.classad.values import is_true
from shunter.match.ads import is_partitionable
from shunter.match.claim_arithmetic import UNUSUAL, FreeResources, UsualClaim
from shunter.match.claiming import has_consumption_policy
from shunter.match.clause_results import ClauseEvaluator, ClauseResult, blocked
from shunter.match.conjuncts import Conjunct
from shunter.match.drained import drained_view
from shunter.match.report import Verdict
from shunter.match.slots import Mask, Slots
from shunter.match.startds import Startds

# The negotiator matches a slot in the Owner state like any other: its START decides.
_FREE_STATES = (None, "", "Unclaimed", "Owner", "Backfill")
_DEDICATED = "TARGET.DedicatedScheduler =!= undefined"
_TIME_OF_DAY = frozenset(("clockmin", "clockday"))
_FAR_FUTURE = 100 * 365 * 24 * 3600


class Assessment(NamedTuple):
    """A verdict, and the sets of slots behind it.

    `matching` slots meet both sides' Requirements. `accepting` ones would run the job now, `refusing` ones
    match but refuse the claim, and `later` ones would run it once drained. `now` and `drained` are the
    clauses' results in those two states; `drained` is empty if the job starts now. `unknowns` say what a
    verdict of "depends" depends on. `usual` tells where copies of a job that starts can be counted by
    arithmetic.
    """

    verdict: Verdict
    now: list[ClauseResult]
    matching: Mask
    accepting: Mask = 0
    refusing: Mask = 0
    drained: Sequence[ClauseResult] = ()
    later: Mask = 0
    unknowns: Sequence[str] = ()
    usual: UsualClaim = UNUSUAL


def _is_free(slot: AdView) -> bool:
    is_away = is_true(attribute_or_error(slot, "offline")) or is_true(attribute_or_error(slot, "absent"))
    return string_attribute(slot, "state") in _FREE_STATES and not is_away


def _machine_name(slot: AdView) -> str:
    return string_attribute(slot, "machine") or string_attribute(slot, "name") or "(unnamed)"


class PoolState:
    """A pool's slots, as they are and as they would be once drained."""

    def __init__(self, ads: Sequence[AdView], context: Context) -> None:
        self.slots = Slots(ads)
        self.context = context
        self.now = ClauseEvaluator(self.slots, context)
        self.startds = Startds(self.now)
        self.free = self.slots.where(_is_free)
        self.partitionable = self.slots.where(is_partitionable)
        self.by_policy = self.slots.where(has_consumption_policy, self.partitionable)
        # A slot that names no machine is one by itself.
        self.machines = [line or index for index, line in enumerate(self.slots.column("machine"))]
        self.names = Cache[int, str](lambda index: _machine_name(ads[index]), lambda _: 0)
        self.free_resources = Cache[int, FreeResources](
            lambda index: FreeResources(ads[index]), lambda _: 500
        )
        self.by_machine = Cache(self._by_machine, lambda among: len(ads) + 100 * among.bit_count())

    def _by_machine(self, among: Mask) -> list[list[int]]:
        """The indexes of these slots, by machine. The machine with most free CPUs comes first."""
        members: dict[object, list[int]] = {}
        free: dict[object, float] = {}
        cpus = self.slots.numbers("cpus") or repeat(1)
        for index, (machine, amount) in self.slots.pick(
            enumerate(zip(self.machines, cpus, strict=False)), among
        ):
            members.setdefault(machine, []).append(index)
            free[machine] = free.get(machine, 0) + amount
        return [members[machine] for machine in sorted(free, key=free.__getitem__, reverse=True)]

    @cached_property
    def drained(self) -> ClauseEvaluator:
        """An evaluator for the slots as they would be with nothing running."""
        return ClauseEvaluator(
            Slots([drained_view(ad) for ad in self.slots.ads]), self.context, earlier=self.now
        )

    @cached_property
    def _drained_startds(self) -> Startds:
        return Startds(self.drained)

    def matching(self, job: AdView) -> Mask:
        """The slots on which both sides' Requirements hold now."""
        return self.now.passing(self.now.results(job))

    def assess(self, job: AdView) -> Assessment:
        """Return the verdict on whether the job starts, with the sets of slots behind it.

        If no slot takes it now, it is also matched against the slots as they would be with nothing running.
        """
        now = self.now.results(job)
        matching = self.now.passing(now)
        is_parallel = number_attribute(job, "jobuniverse") == UNIVERSES["parallel"]
        now += (implied := _dedicated(self.now, job) if is_parallel else [])
        eligible = matching & ~blocked(implied)
        offered = eligible & self.free
        usual, refusing = self.startds.claims(job, now, offered & self.partitionable)
        if accepting := offered & ~refusing:
            unknowns = self._unknowns(job, accepting, is_parallel) + _chance(now)
            verdict: Verdict = "depends" if unknowns else "starts"
            return Assessment(verdict, now, matching, accepting, refusing, unknowns=unknowns, usual=usual)
        drained = self.drained.results(job) + (_dedicated(self.drained, job) if is_parallel else [])
        fitting = self.drained.passing(drained)
        later = fitting & ~self._drained_startds.claims(job, drained, fitting & self.partitionable)[1]
        later |= eligible & ~self.free & ~self.partitionable
        refusing &= ~later
        unknowns = self._preemption(job, later & eligible) + _chance(now)
        if not later and not refusing:
            refusing = fitting
            unknowns += self._waiting(job, drained)
        verdict = "depends" if unknowns else "claim-refused" if refusing else "busy" if later else "never"
        return Assessment(verdict, now, matching, 0, refusing, drained, later, unknowns)

    def _unknowns(self, job: AdView, accepting: Mask, is_parallel: bool) -> list[str]:
        unknowns = []
        if limits := string_attribute(job, "concurrencylimits", self.context, self.slots.first(accepting)):
            unknowns.append(
                f"it needs room in the concurrency limit `{limits}`, which only the negotiator knows"
            )
        if not accepting & ~self.by_policy:
            unknowns.append(
                "the slots have a consumption policy, so the negotiator decides how they are divided"
            )
        if is_parallel and (hosts := number_attribute(job, "minhosts") or 1) > 1:
            unknowns.append(f"the dedicated scheduler must hold {hosts} slots at once")
        return unknowns

    def _preemption(self, job: AdView, taken: Mask) -> list[str]:
        def prefers(slot: AdView) -> bool:
            rank = attribute_or_error(slot, "rank", job, self.context)
            is_higher = isinstance(rank, int | float) and rank > (number_attribute(slot, "currentrank") or 0)
            return is_higher and string_attribute(slot, "state") == "Claimed"

        if not self.slots.where(prefers, taken):
            return []
        return ["a claimed slot ranks it above the job that runs there, so it starts if the pool preempts"]

    def _waiting(self, job: AdView, drained: list[ClauseResult]) -> list[str]:
        """Describe the clauses that alone keep the job out, if they may come true with time."""
        timed = [result for result in drained if result.blocks and self._may_come_true(job, result)]
        if not timed or not self.drained.passing(result for result in drained if result not in timed):
            return []
        return [f"`{result.clause.text}` does not hold now, but changes with the time" for result in timed]

    def _may_come_true(self, job: AdView, result: ClauseResult) -> bool:
        if not _TIME_OF_DAY.isdisjoint(result.values.slot_keys):
            return True
        if not result.values.is_unrepeatable:
            return False
        slot, future = self.drained.slots.first(result.blocks), self.context.clock() + _FAR_FUTURE
        code, then = compile_expression(result.clause.node), Context(clock=lambda: future)
        return is_true(evaluate_or_error(code, *result.clause.my_and_target(job, slot), then))


def _dedicated(evaluator: ClauseEvaluator, job: AdView) -> list[ClauseResult]:
    """The extra clause for a parallel job, which is offered only slots dedicated to its schedd."""
    return [evaluator.result(Conjunct("job", _DEDICATED, parse(_DEDICATED), "the parallel universe"), job)]


def _chance(results: list[ClauseResult]) -> list[str]:
    """Describe the clauses that call random(), if the other clauses leave them something to decide."""
    random = [result for result in results if result.is_random]
    if not random:
        return []
    certain = blocked(result for result in results if result not in random)
    return [f"`{result.clause.text}` is a matter of chance" for result in random if result.among & ~certain]
