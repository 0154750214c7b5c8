"""Run a sequence of transforms, replaying an earlier job's edits wherever that gives the same ad.

Theory of operation
-------------------

A stock CE runs about a hundred statements on every job, and nearly all of them do the same thing for most
jobs. So a transform starts as one `_Segment`: a run of steps whose combined effect is memoized by the
attributes and variables that they read (see `shunter.memo` for why that is safe). On a hit, the stored
effect is applied with a few dictionary operations and no step runs.

A segment that misses too often replaces itself in its `_Plan` with smaller pieces:

- Steps that read the clock or randomness, or list the ad's names, are cut out at once and run for every job.
- After `_FREE_MISSES` misses, so are steps that read an input that differed on nearly every miss.
- If it still misses too often, its inputs come in too many combinations, and it is halved.

The invariant is that a plan's pieces, in order, always hold exactly its steps, in order. Splitting can
therefore change only the speed. Neighbours that seldom miss are joined, but only once, so the splitting ends.
Steps run on a `TrackedRun`, which leaves the job untouched until the effect is applied: a hit and a miss edit
the job by the same code.

A stored effect may rest on things outside the job, such as an included file or a home folder. Those are
read afresh only by a new `Program`. Traced runs, and all runs under `SHUNTER_FAST_PATHS=0`, just run the
steps one after another.
"""

from collections.abc import Iterable
from itertools import compress, groupby
from typing import NamedTuple

from shunter.cache import fast_paths_enabled
from shunter.memo import ReadSetTable
from shunter.transform.compiler import compile_transform
from shunter.transform.run import Run, Skipped, TrackedRun, TransformError
from shunter.transform.statements import Transform
from shunter.transform.step import MEMO_BUDGET, Runnable, Step, run_steps

_FREE_MISSES = 64
# A miss costs about as much as this many hits save.
_HITS_PER_MISS = 16
# An input counts as unique to each job only once it has had this many values.
_LEAST_EVIDENCE = 16
_LARGE_TABLE_BYTES = 1 << 20
# By then the splitting has settled, and the input is large enough to repay filling the tables again.
_CALLS_BEFORE_JOINING = 1500


class Program:
    """Compiled transforms that run in order. If `guarded`, each applies only where its REQUIREMENTS hold."""

    def __init__(self, transforms: Iterable[Transform], *, guarded: bool = True) -> None:
        self._compiled = [(transform, compile_transform(transform, guarded)) for transform in transforms]
        self._plan = _Plan(*(steps for _, steps in self._compiled)) if fast_paths_enabled() else None

    def run(self, run: Run) -> None:
        """Edit the run's ad and variables. Raises TransformError."""
        if run.trace is not None:
            for run.trace.transform, steps in self._compiled:
                run_steps(steps, run)
            run.trace.transform = None
        elif self._plan:
            self._plan.run(run)
        else:
            for _, steps in self._compiled:
                run_steps(steps, run)


class _Plan:
    """A sequence of steps, as the segments and single steps into which it has been split so far."""

    __slots__ = ("_calls", "_pieces")

    def __init__(self, *groups: list[Step]) -> None:
        self._pieces: list[Runnable] = [_Segment(steps, self) for steps in groups if steps]
        self._calls = 0

    def run(self, run: Run) -> None:
        self._calls += 1
        if self._calls == _CALLS_BEFORE_JOINING:
            self._join_segments()
        for piece in self._pieces:
            piece.run(run)

    def replace(self, old: Runnable, new: list[Runnable]) -> None:
        # A new list, since a job is part of the way through the old one.
        at = self._pieces.index(old)
        self._pieces = self._pieces[:at] + new + self._pieces[at + 1 :]

    def _join_segments(self) -> None:
        """Join neighbours that have so few results between them that one table can hold every combination."""
        pieces: list[Runnable] = []
        combinations = 1
        for piece in self._pieces:
            if isinstance(piece, _Segment):
                combinations *= (results := max(1, piece.misses))
                if pieces and isinstance(pieces[-1], _Segment) and combinations < _FREE_MISSES:
                    pieces[-1] = _Segment(pieces[-1].steps + piece.steps, self)
                    continue
                combinations = results
            pieces.append(piece)
        self._pieces = pieces


class _Effect(NamedTuple):
    """All that some steps did to a job."""

    written: dict[str, str]
    deleted: list[str]
    variables: dict[str, str]
    skipped: list[Skipped]


class _Segment:
    """Consecutive steps whose combined effect is memoized."""

    __slots__ = ("_calls", "_plan", "_table", "misses", "steps")

    def __init__(self, steps: list[Step], plan: _Plan) -> None:
        self.steps = steps
        self._plan = plan
        self._table = ReadSetTable[_Effect](MEMO_BUDGET)
        self._calls = self.misses = 0

    def run(self, run: Run) -> None:
        self._calls += 1
        # This is `ReadSetTable.signature`, written out: it runs about fifteen times for each job.
        ad, table, signature = run.ad, self._table, []
        lines = ad._lines
        for key in table.attributes:
            signature.append(lines.get(key))
        for name in table.variables:
            signature.append(run.variables.get(name))
        written, deleted, variables, skipped = table.results.get(tuple(signature)) or self._miss(run)
        if written:
            lines.update(written)
        if deleted:
            ad.discard(deleted)
        if variables:
            run.variables.update(variables)
        if skipped:
            run.skipped += skipped

    def _miss(self, run: Run) -> _Effect:
        """Run the steps to find their effect, and then either store it or split the segment."""
        self.misses += 1
        steps, tracked, table = self.steps, TrackedRun(run), self._table
        # A lone step can't be halved, and is worth memoizing even if many jobs miss.
        patience = 1 if len(steps) > 1 else _HITS_PER_MISS // 4
        misses_too_often = self.misses > patience * (patience * _FREE_MISSES + self._calls // _HITS_PER_MISS)
        # Large inputs would be evicted, and the evidence with them, before the free misses are used up.
        is_large = self.misses < _FREE_MISSES and table.size > _LARGE_TABLE_BYTES
        try:
            if misses_too_often or self.misses == _FREE_MISSES or is_large:
                unique = self._unique_inputs()
                stable = [_runs_without(step, tracked, *unique) for step in steps]
            else:
                stable = [_runs_repeatably(step, tracked) for step in steps]
        except TransformError:
            # The warnings so far may explain the failure.
            run.skipped += tracked.skipped
            raise
        changes = tracked.attribute_tracker.changes
        written = {key: line for key, line in changes.items() if line is not None}
        effect = _Effect(written, [*changes.keys() - written.keys()], tracked.assigned(), tracked.skipped)
        if not all(stable):
            self._cut_out(stable)
        elif misses_too_often and len(steps) > 1:
            halves = steps[: len(steps) // 2], steps[len(steps) // 2 :]
            self._plan.replace(self, [_Segment(half, self._plan) for half in halves])
        elif misses_too_often:
            self._cut_out([False])
        else:
            weight = sum(map(len, [*written.values(), *effect.variables.values()]))
            table.store(effect, weight, tracked.attribute_tracker, tracked.variable_tracker)
        return effect

    def _unique_inputs(self) -> tuple[set[str], set[str]]:
        """The attributes and the variables that have been different on nearly every miss."""
        table = self._table
        threshold = max(_LEAST_EVIDENCE, len(table.results) * 7 // 8)
        is_unique = [len(set(column)) >= threshold for column in zip(*table.results, strict=True)]
        attributes = set(compress(table.attributes, is_unique))
        return attributes, set(compress(table.variables, is_unique[len(table.attributes) :]))

    def _cut_out(self, stable: list[bool]) -> None:
        """Have the steps that are not `stable` run for every job, and make segments of those between."""
        pieces: list[Runnable] = []
        for is_stable, group in groupby(zip(stable, self.steps, strict=True), key=lambda pair: pair[0]):
            steps = [step for _, step in group]
            if is_stable:
                pieces.append(_Segment(steps, self._plan))
            else:
                pieces += [step.for_each_job(_Plan) for step in steps]
        self._plan.replace(self, pieces)
        self._table.clear()


def _runs_repeatably(step: Step, run: TrackedRun) -> bool:
    step.run(run)
    return run.is_repeatable()


def _runs_without(step: Step, run: TrackedRun, attributes: set[str], variables: set[str]) -> bool:
    """Run the step, and return whether it was repeatable and read none of these."""
    alone = TrackedRun(run)
    try:
        is_repeatable = _runs_repeatably(step, alone)
    finally:
        alone.commit()
    return (
        is_repeatable
        and attributes.isdisjoint(alone.attribute_tracker.reads)
        and variables.isdisjoint(alone.variable_tracker.reads)
    )
