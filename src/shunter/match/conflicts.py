"""Find the smallest sets of clauses that no slot meets together."""

from collections.abc import Sequence
from itertools import chain, combinations, islice

from shunter.match.ads import RESOURCE_LIMITS
from shunter.match.clause_results import ClauseResult, blocked
from shunter.match.slots import Mask

_MAX_CONFLICTS = 4
# After this many trials, a set from which no clause can be spared will do.
_MAX_TRIALS = 20_000


def find_conflicts(results: Sequence[ClauseResult], among: Mask) -> list[list[ClauseResult]]:
    """Find minimal sets of clauses that no slot in `among` meets together, smallest first.

    No two sets share a clause, so each must be resolved before the job can match.
    """
    suspects = [
        result for result in results if result.blocks & among and not _repeats_the_job(result, results)
    ]
    conflicts: list[list[ClauseResult]] = []
    while among and _excludes(suspects, among) and len(conflicts) < _MAX_CONFLICTS:
        conflicts.append(_smallest(suspects, among))
        suspects = [result for result in suspects if result not in conflicts[-1]]
    return conflicts


def _repeats_the_job(result: ClauseResult, results: Sequence[ClauseResult]) -> bool:
    """Whether a clause of WithinResourceLimits only restates one that submit appended."""
    return result.clause.within.lower() == RESOURCE_LIMITS and any(
        other.clause.side == "job"
        and not result.blocks & ~other.blocks
        and any(key.removeprefix("available") in result.values.slot_keys for key in other.values.slot_keys)
        for other in results
    )


def _excludes(results: Sequence[ClauseResult], among: Mask) -> bool:
    return not among & ~blocked(results)


def _smallest(suspects: list[ClauseResult], among: Mask) -> list[ClauseResult]:
    """Search the subsets by size. If that takes too long, settle for one with no clause to spare."""
    sets = chain.from_iterable(combinations(suspects, size) for size in range(1, len(suspects) + 1))
    for trial in islice(sets, _MAX_TRIALS):
        if _excludes(trial, among):
            return list(trial)
    needed: list[ClauseResult] = []
    while not _excludes(needed, among):
        covered = blocked(needed)
        for result in suspects:
            covered |= result.blocks
            if not among & ~covered:
                needed.insert(0, result)
                break
    return needed
