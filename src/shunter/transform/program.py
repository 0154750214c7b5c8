"""Run a sequence of transforms, replaying the edits of earlier jobs wherever that gives the same ad.

A program starts as one stretch of steps whose combined effect is remembered. Steps that turn out to
read something unique to each job, or the clock, are cut out and run for every job; the stretches
between them go on being replayed.
"""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

from shunter.transform.flow import compile_transform
from shunter.transform.recall import Table
from shunter.transform.run import Run, Skipped, WatchedRun
from shunter.transform.statements import Transform
from shunter.transform.step import Step, run_steps

_MISSES_BETWEEN_REVIEWS = 64
_WORST_MISS_RATE = 1 / 8
_PATIENT_MISSES = 2048


class Program:
    def __init__(self, transforms: Iterable[Transform], *, guarded: bool = True) -> None:
        """If `guarded`, each transform applies only where its REQUIREMENTS hold."""
        self._compiled = [(transform, compile_transform(transform, guarded)) for transform in transforms]
        steps = [step for _, steps in self._compiled for step in steps]
        self._plan: list[Callable[[Run], None]] = [_Stretch(steps, self).run] if steps else []

    def run(self, run: Run) -> None:
        if run.trace is None:
            for part in self._plan:
                part(run)
            return
        for run.trace.transform, steps in self._compiled:
            run_steps(steps, run)
        run.trace.transform = None

    def _replace(self, old: Callable[[Run], None], new: list[Callable[[Run], None]]) -> None:
        # A new list, since a job is part of the way through the old one.
        at = self._plan.index(old)
        self._plan = self._plan[:at] + new + self._plan[at + 1 :]


class _Effect(NamedTuple):
    written: dict[str, str]
    deleted: list[str]
    variables: dict[str, str]
    skipped: list[Skipped]


class _Stretch(Table[_Effect]):
    __slots__ = ("_calls", "_misses", "_program", "_steps")

    def __init__(self, steps: list[Step], program: Program) -> None:
        super().__init__()
        self._steps = steps
        self._program = program
        self._calls = self._misses = 0

    def run(self, run: Run) -> None:
        self._calls += 1
        written, deleted, variables, skipped = self.results.get(self.key(run)) or self._learn(run)
        lines = run.ad.lines
        lines.update(written)
        for key in deleted:
            lines.pop(key, None)
        if variables:
            run.variables.update(variables)
        if skipped:
            run.skipped += skipped

    def _learn(self, run: Run) -> _Effect:
        self._misses += 1
        whole = WatchedRun(run)
        if self._misses % _MISSES_BETWEEN_REVIEWS == 0 and self._misses > self._calls * _WORST_MISS_RATE:
            varying = self._varying_inputs()
            stable = [_runs_without(step, whole, *varying) for step in self._steps]
        else:
            stable = [_runs_repeatably(step, whole) for step in self._steps]
        changes = whole.attribute_watch.changes
        effect = _Effect(
            {key: line for key, line in changes.items() if line is not None},
            [key for key, line in changes.items() if line is None],
            whole.assigned(),
            whole.skipped,
        )
        if all(stable):
            self.store(run, whole, effect)
        else:
            self._split(stable)
        return effect

    def _varying_inputs(self) -> tuple[set[str], set[str]]:
        """Those that differ in most remembered jobs or, if misses go on regardless, the most varied."""
        variety = [len(set(column)) for column in zip(*self.results, strict=True)]
        threshold = max(2, len(self.results) * 3 // 4)
        if self._misses >= _PATIENT_MISSES:
            threshold = min(threshold, max(variety, default=0))
        varies = [count >= threshold for count in variety]
        attributes = {name for name, flag in zip(self.attributes, varies, strict=False) if flag}
        variables = zip(self.variables, varies[len(self.attributes) :], strict=False)
        return attributes, {name for name, flag in variables if flag}

    def _split(self, stable: list[bool]) -> None:
        parts: list[Callable[[Run], None]] = []
        for is_stable, group in groupby(zip(stable, self._steps, strict=True), key=lambda pair: pair[0]):
            steps = [step for _, step in group]
            parts += [_Stretch(steps, self._program).run] if is_stable else [step.run for step in steps]
        self._program._replace(self.run, parts)


def _runs_repeatably(step: Step, run: WatchedRun) -> bool:
    step.run(run)
    return run.is_repeatable()


def _runs_without(step: Step, run: WatchedRun, attributes: set[str], variables: set[str]) -> bool:
    """Run the step, and say whether it was repeatable and read none of these."""
    part = WatchedRun(run)
    repeatable = _runs_repeatably(step, part)
    part.commit()
    read_any = attributes & part.attribute_watch.reads.keys() or variables & part.variable_watch.reads.keys()
    return repeatable and not read_any
