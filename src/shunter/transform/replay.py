"""Run a sequence of transforms, replaying the edits of earlier jobs wherever that gives the same ad.

Each transform starts as one stretch of steps whose combined effect is remembered. Steps that turn out to
read the clock, or something unique to each job, are cut out and run for every job. A stretch whose inputs
come in too many combinations is halved, and neighbours whose inputs come in few are joined.
"""

from collections.abc import Iterable
from itertools import groupby

from shunter.transform.compiler import compile_transform
from shunter.transform.recall import Table
from shunter.transform.run import Run, Skipped, WatchedRun
from shunter.transform.statements import Transform
from shunter.transform.step import Part, Step, run_steps

# Lines written, keys deleted, variables assigned, statements skipped.
_Effect = tuple[dict[str, str], list[str], dict[str, str], list[Skipped]]

_FREE_MISSES = 64
# A miss costs about as much as this many hits save.
_HITS_PER_MISS = 16
_JOBS_BEFORE_JOINING = 1500
_MAX_JOINED_COMBINATIONS = 56


class _Plan:
    """Steps, as the parts into which they have been cut so far."""

    __slots__ = ("_jobs", "_parts")

    def __init__(self, *stretches: list[Step]) -> None:
        self._parts = [part for steps in stretches for part in self.remembered(steps)]
        self._jobs = 0

    def run(self, run: Run) -> None:
        for part in self._parts:
            part.run(run)
        self._jobs += 1
        if self._jobs == _JOBS_BEFORE_JOINING:
            self._join_stretches()

    def remembered(self, steps: list[Step]) -> list[Part]:
        return [_Stretch(steps, self)] if steps else []

    def replace(self, old: Part, new: list[Part]) -> None:
        # A new list, since a job is part of the way through the old one.
        at = self._parts.index(old)
        self._parts = self._parts[:at] + new + self._parts[at + 1 :]

    def _join_stretches(self) -> None:
        parts: list[Part] = []
        steps: list[Step] = []
        combinations = 0
        for part in self._parts:
            if not isinstance(part, _Stretch):
                combinations = 0
                parts.append(part)
            elif 0 < combinations * len(part.results) <= _MAX_JOINED_COMBINATIONS:
                steps, combinations = steps + part.steps, combinations * len(part.results)
                parts[-1:] = self.remembered(steps)
            else:
                steps, combinations = part.steps, len(part.results)
                parts.append(part)
        self._parts = parts


class Program:
    def __init__(self, transforms: Iterable[Transform], *, guarded: bool = True) -> None:
        """If `guarded`, each transform applies only where its REQUIREMENTS hold."""
        self._compiled = [(transform, compile_transform(transform, guarded)) for transform in transforms]
        self._plan = _Plan(*(steps for _, steps in self._compiled))

    def run(self, run: Run) -> None:
        if run.trace is None:
            self._plan.run(run)
            return
        for run.trace.transform, steps in self._compiled:
            run_steps(steps, run)
        run.trace.transform = None


class _Stretch(Table[_Effect]):
    __slots__ = ("_calls", "_misses", "_plan", "steps")

    def __init__(self, steps: list[Step], plan: _Plan) -> None:
        super().__init__()
        self.steps = steps
        self._plan = plan
        self._calls = self._misses = 0

    def run(self, run: Run) -> None:
        self._calls += 1
        written, deleted, variables, skipped = self.results.get(self.key(run)) or self._learn(run)
        lines = run.ad.lines
        lines |= written
        for key in deleted:
            lines.pop(key, None)
        if variables:
            run.variables |= variables
        if skipped:
            run.skipped += skipped

    def _learn(self, run: Run) -> _Effect:
        self._misses += 1
        steps, whole = self.steps, WatchedRun(run)
        # A lone step can't be halved, and is worth remembering even if many jobs miss.
        patience = 1 if len(steps) > 1 else _HITS_PER_MISS // 4
        is_failing = self._misses > patience * (patience * _FREE_MISSES + self._calls // _HITS_PER_MISS)
        # Large inputs fill the table early, and the evidence would go with its entries.
        if is_failing or self._misses == _FREE_MISSES or (self._misses < _FREE_MISSES and self.is_full()):
            unique = self.unique_inputs()
            stable = [_runs_without(step, whole, *unique) for step in steps]
        else:
            stable = [_runs_repeatably(step, whole) for step in steps]
        changes = whole.attribute_watch.changes
        written = {key: line for key, line in changes.items() if line is not None}
        effect = written, [*changes.keys() - written.keys()], whole.assigned(), whole.skipped
        if not all(stable):
            self._cut_out(stable)
        elif is_failing and len(steps) > 1:
            halves = steps[: len(steps) // 2], steps[len(steps) // 2 :]
            self._plan.replace(self, [part for half in halves for part in self._plan.remembered(half)])
        elif is_failing:
            self._cut_out([False])
        else:
            self.store(run, whole, effect)
        return effect

    def _cut_out(self, stable: list[bool]) -> None:
        parts: list[Part] = []
        for is_stable, group in groupby(zip(stable, self.steps, strict=True), key=lambda pair: pair[0]):
            steps = [step for _, step in group]
            if is_stable:
                parts += self._plan.remembered(steps)
            else:
                parts += [step.for_each_job(_Plan) for step in steps]
        self._plan.replace(self, parts)


def _runs_repeatably(step: Step, run: WatchedRun) -> bool:
    step.run(run)
    return run.is_repeatable()


def _runs_without(step: Step, run: WatchedRun, attributes: set[str], variables: set[str]) -> bool:
    """Run the step, and say whether it was repeatable and read none of these."""
    part = WatchedRun(run)
    repeatable = _runs_repeatably(step, part)
    part.commit()
    is_clear = attributes.isdisjoint(part.attribute_watch.reads) and variables.isdisjoint(
        part.variable_watch.reads
    )
    return repeatable and is_clear
