"""Keep a job ad up to date with the variables, running again only the steps whose inputs have changed."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from shunter.submit.draft import Draft, Step
from shunter.submit.stencil import Stencil
from shunter.submit.versioned_ad import ATTRIBUTE_NAMES, BASE, END, Layers

# How many jobs are made step by step before a stencil is cut. The wait doubles while stencils don't last.
FIRST_WAIT = 8
_LONGEST_WAIT = 1024


class _Readers:
    """Which steps, by position, read which names when they last ran."""

    def __init__(self) -> None:
        self.by_position: defaultdict[int, Set[str]] = defaultdict(frozenset)
        self._by_name: dict[str, set[int]] = {}

    def of(self, names: Iterable[str]) -> set[int]:
        positions: set[int] = set()
        for name in names:
            if name in self._by_name:
                positions |= self._by_name[name]
        return positions

    def replace(self, position: int, names: Set[str]) -> None:
        for name in self.by_position[position] - names:
            self._by_name[name].remove(position)
            if not self._by_name[name]:
                del self._by_name[name]
        for name in names:
            self._by_name.setdefault(name, set()).add(position)
        self.by_position[position] = names


class Sheet:
    """`lines` is what `steps`, in order of position, make of a base ad.

    The caller adds to `changed` the name of each variable that gets another value.
    """

    def __init__(self, draft: Draft, steps: Mapping[int, Step]) -> None:
        self.lines = Layers()
        self.notes: dict[str, tuple[str, ...]] = {}
        self.changed: set[str] = set()
        self._draft = draft
        self._steps = steps
        self._variable_readers = _Readers()
        self._line_readers = _Readers()
        self._pending = set(steps)
        self._varying: set[str] = set()
        self._stencil: Stencil | None = None
        self._stencil_readers: set[int] = set()
        self._wait, self._jobs = FIRST_WAIT, 0

    def start_from(self, base: dict[str, str]) -> None:
        self._drop_stencil()
        self._pending |= self._line_readers.of(self.lines.publish(BASE, base))

    def require(self, position: int) -> None:
        """A step has been added to `steps`."""
        self._drop_stencil()
        self._pending.add(position)

    def is_stale(self, position: int) -> bool:
        return not self.changed.isdisjoint(self._variable_readers.by_position[position])

    def update(self) -> None:
        changed, self.changed = self.changed, set()
        draft, stencil = self._draft, self._stencil
        draft.lines, draft.notes = self.lines, self.notes
        stale = self._variable_readers.of(changed)
        self._jobs += 1
        if stencil and changed.isdisjoint(stencil.fixed) and stencil.fill():
            if stale := (stale - stencil.positions) | self._stencil_readers:
                self._run(stale)
            return
        self._drop_stencil()
        self._varying |= changed
        stale, self._pending = stale | self._pending, set()
        disturbed = self._run(stale)
        if self._jobs >= self._wait:
            self._cut_stencil(sorted(stale - disturbed), changed)

    def _run(self, stale: set[int]) -> set[int]:
        """Run these steps, and the later ones that they put out of date. Returns the latter."""
        draft, lines, variables = self._draft, self.lines, self._draft.variables
        variable_readers, line_readers = self._variable_readers, self._line_readers
        queue, disturbed = sorted(stale), set()
        for position in queue:
            if self._stencil and position in self._stencil.positions:
                self._drop_stencil()
            draft.begin_step(position)
            self._steps[position](draft)
            if variables.reads != variable_readers.by_position[position]:
                variable_readers.replace(position, variables.reads)
            outdated = lines.publish(position, lines.writes)
            if lines.reads != line_readers.by_position[position] or ATTRIBUTE_NAMES in outdated:
                line_readers.replace(position, lines.reads)
                self._drop_stencil()
            if draft.new_notes:
                self.notes |= draft.new_notes
                outdated += draft.new_notes
            for reader in line_readers.of(outdated):
                if reader > position and reader not in disturbed:
                    disturbed.add(reader)
                    if reader not in stale:
                        insort(queue, reader)
        draft.begin_step(END)
        return disturbed

    def _cut_stencil(self, positions: list[int], changed: set[str]) -> None:
        self._wait, self._jobs = min(2 * self._wait, _LONGEST_WAIT), 0
        steps = {position: self._steps[position] for position in positions}
        stencil = Stencil(self._draft, steps, self._varying, changed)
        self._draft.begin_step(END)
        if stencil.positions:
            self._stencil = stencil
            self._stencil_readers = {
                reader
                for position, key in stencil.patterns
                for reader in self._line_readers.of([key])
                if reader > position
            }

    def _drop_stencil(self) -> None:
        if self._stencil:
            # What these steps read is known only for the last job that they ran for.
            self._pending |= self._stencil.positions
            self._stencil = None
            if self._jobs >= FIRST_WAIT:
                self._wait = FIRST_WAIT
            self._jobs = 0
