"""Which routes' conditions a job meets, testing as few of them as earlier jobs allow."""

from collections.abc import Iterator
from functools import partial

from shunter.cache import Cache
from shunter.classad.values import is_true
from shunter.routing.prefilter import Sieve
from shunter.routing.route import Route
from shunter.transform.recall import Recall
from shunter.transform.run import Run, WatchedRun

# Two sets of routes, as in `sieve`: those that a job is known to meet, and those that it may meet.
_Shortlist = tuple[int, int]


class Choice(Recall[_Shortlist]):
    """Remembers a shortlist for each kind of job.

    Conditions that read the clock, or something unique to each job, stay undecided and are tested every time.
    So do, unless `wants_all`, those after the first that is met.
    """

    __slots__ = ("_all", "_members", "_order", "_sieve", "_unique", "_wants_all")

    def __init__(self, order: list[Route], wants_all: bool) -> None:
        super().__init__(self._shortlist, lambda _: len(order) // 4)
        self._order = order
        self._wants_all = wants_all
        self._all = (1 << len(order)) - 1
        self._sieve = Sieve(order)
        self._members = Cache(partial(_members, order), lambda routes: 100 * routes.bit_count(), 1 << 20)
        self._unique: set[str] = set()

    def first(self, run: Run) -> Route | None:
        met, undecided = shortlist = self.result(run)
        earliest = met & -met
        if met and not undecided & (earliest - 1):
            return self._order[earliest.bit_length() - 1]
        return next(self._met(run, shortlist), None)

    def matches(self, run: Run) -> Iterator[Route]:
        """In order. Later ones are tried only when asked for."""
        return self._met(run, self.result(run))

    def _met(self, run: Run, shortlist: _Shortlist) -> Iterator[Route]:
        met, undecided = shortlist
        if undecided and run.trace is None:
            undecided &= self._sieve.passing(run.ad)
        for bit, route in self._members[met | undecided]:
            if bit & met or _meets(run, route):
                yield route

    def _shortlist(self, run: Run) -> _Shortlist:
        if not isinstance(run, WatchedRun):
            # Nothing will be remembered.
            return 0, self._all
        passing = self._sieve.passing(run.ad, unread=self._unique)
        met, undecided = 0, self._sieve.looking_at(self._unique)
        for bit, route in self._members[passing & ~undecided]:
            is_met = _meets(run, route)
            read_unique = run.disregard(self._unique)
            if not run.is_repeatable() or read_unique:
                undecided |= bit
            elif is_met:
                met |= bit
                if not self._wants_all:
                    later = ~(2 * bit - 1)
                    return met, undecided | (passing & later)
        return met, undecided

    def _retreat(self) -> None:
        if unique := self.unique_inputs()[0]:
            self._unique |= unique
            self.attributes = [key for key in self.attributes if key not in unique]
            self.clear()
        else:
            super()._retreat()


def _members(order: list[Route], routes: int) -> list[tuple[int, Route]]:
    return [(1 << at, order[at]) for at, digit in enumerate(reversed(f"{routes:b}")) if digit == "1"]


def _meets(run: Run, route: Route) -> bool:
    value = route.requirements is None or route.requirements.value(run.ad, run.context)
    if run.trace is not None:
        run.trace.attempted(route.name, value)
    return value is not False and is_true(value)
