"""The smallest sets of clauses that no slot meets together."""

from collections.abc import Sequence
from itertools import chain, combinations, islice

from shunter.match.ads import RESOURCE_LIMITS
from shunter.match.clause_results import Tally, blocked
from shunter.match.slots import Mask

_MAX_CONFLICTS = 4
# After this many trials, a set from which no clause can be spared will do.
_MAX_TRIALS = 20_000


def find_conflicts(tallies: Sequence[Tally], among: Mask) -> list[list[Tally]]:
    """Smallest first. No two share a clause, so each must be resolved."""
    suspects = [tally for tally in tallies if tally.blocks & among and not _repeats_the_job(tally, tallies)]
    conflicts: list[list[Tally]] = []
    while among and _excludes(suspects, among) and len(conflicts) < _MAX_CONFLICTS:
        conflicts.append(_smallest(suspects, among))
        suspects = [tally for tally in suspects if tally not in conflicts[-1]]
    return conflicts


def _repeats_the_job(tally: Tally, tallies: Sequence[Tally]) -> bool:
    """A slot's WithinResourceLimits mostly says again what submit appended."""
    return tally.clause.within.lower() == RESOURCE_LIMITS and any(
        other.clause.side == "job"
        and not tally.blocks & ~other.blocks
        and any(key.removeprefix("available") in tally.outcome.slot_keys for key in other.outcome.slot_keys)
        for other in tallies
    )


def _excludes(tallies: Sequence[Tally], among: Mask) -> bool:
    return not among & ~blocked(tallies)


def _smallest(suspects: list[Tally], among: Mask) -> list[Tally]:
    sets = chain.from_iterable(combinations(suspects, size) for size in range(1, len(suspects) + 1))
    for trial in islice(sets, _MAX_TRIALS):
        if _excludes(trial, among):
            return list(trial)
    needed: list[Tally] = []
    while not _excludes(needed, among):
        covered = blocked(needed)
        for tally in suspects:
            covered |= tally.blocks
            if not among & ~covered:
                needed.insert(0, tally)
                break
    return needed
