"""Incremental computation of job ads: for each job, rerun only the steps whose inputs have changed.

The problem. A job ad is made by about forty steps, such as "set RequestMemory". `queue 100000` would run them
all for every job, although usually only `$(Process)` differs, and two or three steps read it.

How it works. Steps have positions and run in that order. While one runs, its reads are recorded: the
variables that it looked up (in `Variables`), and the attributes and notes of earlier steps (in
`VersionedAd`). For the next job, a step is stale if a variable that it read has changed. If rerunning it
changes what it writes, the later steps that read those attributes become stale too.

Why it is safe. Three invariants make the result equal to that of running every step:

- A step reads only through its `StepContext`, so its recorded reads are complete. Inputs that are not
  plain values have names of their own: the set of variables, the working directory, a random draw.
- A step sees only what lower positions wrote. `VersionedAd` keeps each step's writes apart, so a rerun
  never sees its own earlier output, or that of a later step.
- Staleness spreads only to higher positions, so one pass in order settles everything.

With SHUNTER_FAST_PATHS=0 every step runs for every job, and the tests compare the two ways.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from shunter.cache import fast_paths_enabled
from shunter.classad.ad import AdView
from shunter.classad.size import GrowthCheck
from shunter.submit.step_context import Step, StepContext
from shunter.submit.versioned_ad import BASE, END, VersionedAd


class _Readers:
    """A reverse index from each name to the positions of the steps that read it when they last ran."""

    def __init__(self) -> None:
        self.by_position: defaultdict[int, Set[str]] = defaultdict(frozenset)
        self.by_name: dict[str, set[int]] = {}

    def of(self, names: Iterable[str]) -> set[int]:
        """The steps that read any of these names."""
        positions: set[int] = set()
        for name in names:
            if name in self.by_name:
                positions |= self.by_name[name]
        return positions

    def replace(self, position: int, names: Set[str]) -> None:
        """Record that the step now reads just these names."""
        for name in self.by_position[position] - names:
            self.by_name[name].remove(position)
            if not self.by_name[name]:
                del self.by_name[name]
        for name in names:
            self.by_name.setdefault(name, set()).add(position)
        self.by_position[position] = names


class IncrementalAd:
    """A job ad that is rebuilt for each job of a submit file, rerunning only the steps whose inputs changed.

    `steps` are functions that each set some attributes, keyed by their position in the running order. `lines`
    is the resulting ad. Add to `changed` the name of each submit variable with a new value, then call
    `update`.
    """

    def __init__(self, job: StepContext, steps: Mapping[int, Step]) -> None:
        self.lines = VersionedAd()
        self.notes: dict[str, tuple[str, ...]] = {}
        self.changed: set[str] = set()
        self._job = job
        self._steps = steps
        self._variable_readers = _Readers()
        self._line_readers = _Readers()
        self._pending = set(steps)
        self._reuses_steps = fast_paths_enabled()

    def start_from(self, base: dict[str, str]) -> None:
        """Replace the ad that the first step starts from."""
        self._pending |= self._line_readers.of(self.lines.publish(BASE, base))

    def require(self, position: int) -> None:
        """Make the next `update` run the newly added step at `position` in the running order."""
        self._pending.add(position)

    def is_stale(self, position: int) -> bool:
        """Whether a submit variable that the step at `position` read has changed since that step last ran."""
        return not self.changed.isdisjoint(self._variable_readers.by_position[position])

    def update(self) -> None:
        """Update the ad: rerun each step whose inputs changed, and any later step that this affects."""
        job, lines, variables = self._job, self.lines, self._job.variables
        variable_readers, line_readers = self._variable_readers, self._line_readers
        job.lines, job.notes = lines, self.notes
        stale = variable_readers.of(self.changed) | self._pending if self._reuses_steps else set(self._steps)
        self.changed, self._pending = set(), set()
        queue, growth, ad = sorted(stale), GrowthCheck(), AdView(lines)
        for position in queue:
            job.begin_step(position)
            self._steps[position](job)
            if variables.reads != variable_readers.by_position[position]:
                variable_readers.replace(position, variables.reads)
            if lines.reads != line_readers.by_position[position]:
                line_readers.replace(position, lines.reads)
            for name in lines.publish(position, lines.writes) + job.changed_notes:
                if name in lines:
                    growth.note_write(ad, len(lines[name]))
                for reader in line_readers.by_name.get(name, ()):
                    if reader > position and reader not in stale:
                        stale.add(reader)
                        insort(queue, reader)
        job.begin_step(END)
