"""Which routes' conditions a job meets, testing as few of them as earlier jobs allow."""

from collections.abc import Iterator

from shunter.classad.values import is_true
from shunter.routing.route import Route
from shunter.transform.recall import Recall
from shunter.transform.run import Run, WatchedRun

# A place in the order, and whether the job is known to meet that route's condition.
_Candidate = tuple[int, bool]


class Choice(Recall[list[_Candidate]]):
    """Remembers a shortlist for each kind of job: the routes that it meets, and those that it may meet.

    The latter read the clock, or something unique to each job, and are tested every time. Unless `wants_all`,
    the list ends with the first route that is met.
    """

    __slots__ = ("_order", "_undecided", "_unique", "_wants_all")

    def __init__(self, order: list[Route], wants_all: bool) -> None:
        super().__init__(self._shortlist, lambda candidates: 32 * len(candidates))
        self._order = order
        self._wants_all = wants_all
        self._undecided = [(at, False) for at in range(len(order))]
        self._unique: set[str] = set()

    def first(self, run: Run) -> Route | None:
        for at, is_met in self.result(run):
            if is_met or self._meets(run, at):
                return self._order[at]
        return None

    def matches(self, run: Run) -> Iterator[Route]:
        """In order. Later ones are tried only when asked for."""
        for at, is_met in self.result(run):
            if is_met or self._meets(run, at):
                yield self._order[at]
            if is_met and not self._wants_all:
                rest = range(at + 1, len(self._order))
                yield from (self._order[later] for later in rest if self._meets(run, later))

    def _meets(self, run: Run, at: int) -> bool:
        route = self._order[at]
        value = route.requirements is None or route.requirements.value(run.ad, run.context)
        if run.trace is not None:
            run.trace.attempted(route.name, value)
        return value is not False and is_true(value)

    def _shortlist(self, run: Run) -> list[_Candidate]:
        if not isinstance(run, WatchedRun):
            # Nothing will be remembered.
            return self._undecided
        candidates = []
        for at in range(len(self._order)):
            is_met = self._meets(run, at)
            read_unique = run.disregard(self._unique)
            if not run.is_repeatable() or read_unique:
                candidates.append(self._undecided[at])
            elif is_met:
                candidates.append((at, True))
                if not self._wants_all:
                    break
        return candidates

    def _retreat(self) -> None:
        if unique := self.unique_attributes():
            self._unique |= unique
            self.attributes = [key for key in self.attributes if key not in unique]
            self.clear()
        else:
            super()._retreat()
