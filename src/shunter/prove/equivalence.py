"""Whether two configurations give every job the same route and the same routed ad."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, starmap

from shunter.diff.blame import Cause, Side, cause_of_move, cause_of_value
from shunter.diff.comparison import Replay
from shunter.prove.answers import Answer, Remark, undecided
from shunter.prove.provenance import side_of
from shunter.prove.routed_ads import differs, keys_to_compare, unlike_pattern_moves
from shunter.prove.search import Prover, circumstances, routes_for, sent
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router
from shunter.smt.inputs import Example
from shunter.smt.solver import Undecided, attempt
from shunter.smt.terms import FALSE, Term, all_of, any_of, differ
from shunter.text import clipped, listing

SAME = "every job gets the same route and the same routed ad"
_SAME_ROUTE = "every job gets the same route"
_NO_OTHER = "there is no other change"
MOST_CHANGES = 50
_WIDTH = 100

# A job's route in the old and in the new configuration. None is no route.
_Pair = tuple[Route | None, Route | None]


def equivalence(prover: Prover, old: Router, new: Router, ignored: Sequence[str] = ()) -> list[Answer]:
    """Prove that two configurations route every job alike, apart from the `ignored` attributes.

    Returns one "proved" answer, or else an answer for each kind of difference and each undecided question. If
    RouteName is ignored, a job may change its route as long as its ad stays the same.
    """
    found = attempt(lambda: _Comparison(prover, old, new, ignored).answers())
    if isinstance(found, Undecided):
        return [undecided(SAME, found)]
    # Ordinary jobs first, then odd ones, then what is still open.
    found.sort(key=lambda answer: (not answer.example, bool(answer.example and answer.example.odd)))
    return found or [Answer(SAME, "proved", remarks=tuple(_not_compared(old, new, ignored)))]


def _not_compared(old: Router, new: Router, ignored: Iterable[str]) -> Iterator[Remark]:
    """The changed settings that bear on a job, but not on its route or its routed ad."""
    for setting in Replay(old, new, ignored).result().settings:
        routes = f" of route {listing(setting.routes)}" if setting.routes else ""
        yield Remark(
            f"not covered: {setting.name}{routes} has changed, which `shunter diff` shows", setting.span
        )


def _name(route: Route | None) -> str | None:
    return route.name.lower() if route else None


class _Comparison:
    def __init__(self, prover: Prover, old: Router, new: Router, ignored: Iterable[str]) -> None:
        self._prover = prover
        self._routers = old, new
        self._old, self._new = prover.encode(old), prover.encode(new)
        self._ignored = {name.lower() for name in ignored}
        # Pre- and post-route transforms run on every route, so most differences come up once for each. The
        # repeats are searched last, lest they use up the time before a different change is found.
        self._refuted: set[tuple[str, Term]] = set()
        self._repeats: list[Iterator[Answer]] = []
        # The first answer for each cause and the routes of the later ones, which are not shown.
        self._reported: dict[object, Answer] = {}
        self._other_routes: dict[object, list[str]] = {}
        # Once there is something to report, the search for more does not go on for long.
        self._deadline = time.process_time() + 2 * prover.solver.seconds

    def answers(self) -> list[Answer]:
        found = list(islice(self._changes(), MOST_CHANGES + 1))
        if len(found) > MOST_CHANGES:
            found[-1] = undecided(_NO_OTHER, Undecided(f"the limit of {MOST_CHANGES} changes"))
        for cause, names in self._other_routes.items():
            first = self._reported[cause]
            if first in found and (routes := [name for name in dict.fromkeys(names) if name != first.route]):
                also = Remark(f"this also changes jobs on route{'s' * (len(routes) > 1)} {listing(routes)}")
                found[found.index(first)] = first._replace(remarks=(*first.remarks, also))
        return found

    def _changes(self) -> Iterator[Answer]:
        old, new = self._routers
        by_name = {_name(route): route for route in new.routes}
        pairs = [(route, by_name[_name(route)]) for route in old.routes if _name(route) in by_name]
        for found in self._moves():
            if isinstance(found, Undecided):
                yield undecided(_SAME_ROUTE, found)
                continue
            (before, after), example = found
            if before and after and "routename" in self._ignored:
                pairs.append((before, after))
            else:
                yield self._move((before, after), example)
        if old.table.round_robin and [*map(_name, old.table.order)] != [*map(_name, new.table.order)]:
            yield undecided(_SAME_ROUTE, Undecided("the order of turns in round robin, which has changed"))
        for search in chain(starmap(self._changes_on, pairs), self._repeats):
            changes = attempt(list, search)
            yield from (
                self._once(changes, undecided(SAME, changes)) if isinstance(changes, Undecided) else changes
            )

    def _moves(self) -> Iterator[tuple[_Pair, Example] | Undecided]:
        """A job for each pair of an old route and another new one."""
        takes = [
            {_name(route): term for route, term in side.takes.items()} for side in (self._old, self._new)
        ]
        names = dict.fromkeys([*takes[0], *takes[1]])
        goal = any_of(differ(*(side.get(name, FALSE) for side in takes)) for name in names)
        seen: set[_Pair] = set()
        while found := self._prover.solver.find(goal, lambda each: self._move_of(each) not in {None, *seen}):
            if isinstance(found, Undecided):
                yield found
                return
            pair = self._move_of(found)
            assert pair
            yield pair, found
            seen.add(pair)
            goal &= ~all_of(map(_takes_only, pair, takes, reversed(takes)))

    def _move_of(self, example: Example) -> _Pair | None:
        """A route that the job has only before, and one that it has only after; None if it has neither."""
        before, after = (routes_for(router, example) for router in self._routers)
        left, joined = (
            next((route for route in own if _name(route) not in map(_name, other)), None)
            for own, other in ((before, after), (after, before))
        )
        return (left, joined) if left or joined else None

    def _move(self, pair: _Pair, example: Example) -> Answer:
        example = self._prover.simplified(example, lambda each: self._move_of(each) == pair)
        before, after = (f"route {route.name}" if route else "no route" for route in pair)
        remarks = (
            Remark(f"this job took {before}, and now takes {after}"),
            _remark(self._cause(cause_of_move, pair, example)),
        )
        claim = f"no job moves from {before} to {after}"
        change = f"a job that took {before} now takes {after}"
        return Answer(claim, "refuted", example, pair[1].name if pair[1] else None, remarks, change)

    def _cause(self, blame: Callable[[Side, Side], Cause], pair: _Pair, example: Example) -> Cause:
        (old, new), job = self._routers, example.job
        with circumstances(old, example), circumstances(new, example):
            before, after = (
                sent(router, example, route) if route else router.route(job)
                for router, route in zip(self._routers, pair, strict=True)
            )
            return blame(side_of("old", old, example, before), side_of("new", new, example, after))

    def _changes_on(self, before: Route, after: Route) -> Iterator[Answer]:
        """The ways in which the routed ads differ, for jobs that take these two routes."""
        old, new = self._old.routed(before), self._new.routed(after)

        def on_route(claim: str, key: str, difference: Term) -> Iterator[Answer]:
            search = self._refute(before, after, claim, key, difference)
            if (key, difference) in self._refuted:
                self._repeats.append(search)
            elif difference is not FALSE:
                yield from search

        claim = f"route {after.name} fails for the same jobs"
        yield from on_route(claim, "", differ(old.state.fails, new.state.fails))
        for key in keys_to_compare(old, new):
            if key not in self._ignored:
                claim = f"route {after.name} gives every job the same {self._prover.job.spelling(key)}"
                yield from on_route(claim, key, differs(old.state, new.state, key))
        if why := unlike_pattern_moves(self._prover.solver, old, new):
            yield from self._once(why, undecided(SAME, why, after.name))

    def _once(self, identity: object, answer: Answer) -> Iterator[Answer]:
        if identity not in self._reported:
            self._reported[identity] = answer
            yield answer

    def _refute(
        self, before: Route, after: Route, claim: str, key: str, difference: Term
    ) -> Iterator[Answer]:
        """Look for a job on which one attribute differs or, with no `key`, that only one side routes."""
        if self._reported and time.process_time() > self._deadline:
            why = Undecided(f"the time limit of {2 * self._prover.solver.seconds:g} s for listing changes")
            yield from self._once(why, undecided(_NO_OTHER, why))
            return
        goal = difference
        if key:
            goal &= ~self._old.routed(before).state.fails & ~self._new.routed(after).state.fails

        def outcomes(example: Example) -> tuple[Outcome, Outcome]:
            return sent(self._routers[0], example, before), sent(self._routers[1], example, after)

        def confirm(example: Example) -> bool:
            old, new = (outcome.ad for outcome in outcomes(example))
            if old is None or new is None:
                return not key and old is not new
            return old.node(key) != new.node(key)

        def is_on_both(example: Example) -> bool:
            routes = zip((before, after), self._routers, strict=True)
            return all(route in routes_for(router, example) for route, router in routes) and confirm(example)

        # The old side's whole choice of route is a large formula, so it is left out until it matters.
        found = self._prover.job_on_route(self._new, after, goal & self._old.meets(before), confirm)
        if isinstance(found, Example) and not is_on_both(found):
            found = self._prover.job_on_route(self._new, after, goal & self._old.takes[before], confirm)
        if isinstance(found, Undecided):
            yield from self._once(found, undecided(claim, found, after.name))
        elif isinstance(found, Example):
            self._refuted.add((key, difference))
            blame = partial(cause_of_value, keys=[key]) if key else cause_of_move
            example, cause = found, self._cause(blame, (before, after), found)
            # Simplifying is slow, and only a job that will be shown needs it.
            if (key, cause.side, cause.span) not in self._reported:
                example = self._prover.simplified(found, is_on_both)
                cause = self._cause(blame, (before, after), example)
            if (identity := (key, cause.side, cause.span)) in self._reported:
                self._other_routes.setdefault(identity, []).append(after.name)
                return
            remarks = Remark(self._described(key, *outcomes(example))), _remark(cause)
            change = (
                f"route {after.name} now gives a job a different {self._prover.job.spelling(key)}"
                if key
                else f"route {after.name} now fails for different jobs"
            )
            answer = Answer(claim, "refuted", example, after.name, remarks, change)
            yield from self._once(identity, answer)

    def _described(self, key: str, old: Outcome, new: Outcome) -> str:
        if old.ad is None or new.ad is None:
            return (
                "this job was routed, and now is not"
                if new.ad is None
                else "this job failed, and now is routed"
            )
        before, after = (clipped(ad.text(key) or "not set", _WIDTH) for ad in (old.ad, new.ad))
        return f"for this job, {self._prover.job.spelling(key)} was {before}, and now is {after}"


def _takes_only(route: Route | None, own: dict[str | None, Term], other: dict[str | None, Term]) -> Term:
    """Whether the job has this route on one side only; for None, whether it has no such route."""
    only = {name: term & ~other.get(name, FALSE) for name, term in own.items()}
    return only[_name(route)] if route else ~any_of(only.values())


def _remark(cause: Cause) -> Remark:
    return Remark(f"{cause.side}: {cause.text}", cause.span)
