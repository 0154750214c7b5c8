"""Search for a job that takes a given route, and confirm it on the real router."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from itertools import islice
from typing import NamedTuple

from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router
from shunter.smt.inputs import Example, UnknownJob
from shunter.smt.routing import SymbolicRouter
from shunter.smt.solver import Solver, Undecided, simplified
from shunter.smt.state import Placeholders
from shunter.smt.terms import TRUE, Term, all_of

Choose = Callable[[Router, Example], list[Route]]

DEFAULT_SECONDS = 10.0
# Each route that is dropped from a cover costs a search.
_LARGEST_COVER_TO_SHRINK = 12


class Unreachable(NamedTuple):
    """A proof that no job of the kind sought takes a route.

    `cover` lists the earlier routes that take all such jobs first. `is_blocked` and `is_ineligible` say
    whether the proof also relies on HTCondor's first matching stage, and on the rules of eligibility.
    """

    cover: list[Route]
    is_blocked: bool = False
    is_ineligible: bool = False


@contextmanager
def circumstances(router: Router, example: Example) -> Iterator[None]:
    """Within the block, make the router use the example job's time and random number."""
    context, state = router.context, random.getstate()
    saved = context.clock, context.randomness
    if (moment := example.time) is not None:
        context.clock = lambda: moment
    context.randomness = lambda: example.draw
    random.seed(0)
    try:
        yield
    finally:
        context.clock, context.randomness = saved
        random.setstate(state)


def routes_for(router: Router, example: Example) -> list[Route]:
    """List the route that the example job takes or, with round robin, all that it may take.

    The list is empty if the job is ineligible or matches no route.
    """
    with circumstances(router, example):
        matches = () if router.why_ineligible(example.job) else router.matches(example.job)
        return list(islice(matches, None if router.table.round_robin else 1))


def routes_met(router: Router, example: Example) -> list[Route]:
    """The routes whose conditions an eligible job meets. It may take any of them if others are full."""
    with circumstances(router, example):
        return [] if router.why_ineligible(example.job) else list(router.conditions_met(example.job))


def sent(router: Router, example: Example, route: Route) -> Outcome:
    """Send the example job by this route on the real router, without hooks, and return the outcome."""
    with circumstances(router, example):
        return router.send(example.job, route, translated=example.job)


class Prover:
    """Searches for jobs that routers treat in a given way, reusing one symbolic job and one solver."""

    def __init__(self, seconds: float = DEFAULT_SECONDS) -> None:
        self.job = UnknownJob()
        self.placeholders = Placeholders()
        self.solver = Solver(self.job, seconds)

    def for_ordinary_jobs(self) -> Prover:
        """Return a copy of the prover that disregards jobs with attributes of unusual types or values."""
        narrower = copy(self)
        narrower.solver = Solver(self.job, self.solver.seconds, only_ordinary=True)
        return narrower

    def encode(self, router: Router) -> SymbolicRouter:
        """Return the symbolic form of a router, applied to this prover's unknown job."""
        return SymbolicRouter(router, self.job, self.placeholders)

    def simplified(self, example: Example, confirm: Callable[[Example], bool]) -> Example:
        """Shrink an example job, dropping attributes and simplifying values while `confirm` accepts it."""
        return simplified(example, confirm, self.job.spellings)

    def job_on_route(
        self,
        symbolic: SymbolicRouter,
        route: Route,
        goal: Term = TRUE,
        confirm: Callable[[Example], bool] = lambda example: True,
        choose: Choose = routes_for,
    ) -> Example | Unreachable | Undecided:
        """Search for a job that takes the route and satisfies `goal`, as `confirm` checks on the real router.

        Returns the job, a proof that there is none, or `Undecided`. `choose` gives the routes that a job
        takes.

        Most earlier routes are irrelevant, so the search starts without them, and adds one only when it takes
        the job that was found. Eligibility and the first matching stage are added in the same way.
        """
        router, proof, is_whole = symbolic.router, Unreachable([]), False

        def is_candidate(example: Example) -> bool:
            with circumstances(router, example):
                met = (
                    []
                    if proof.is_ineligible and router.why_ineligible(example.job)
                    else [*router.conditions_met(example.job)]
                )
                passes = not (proof.is_blocked and router.why_blocked(example.job))
            return route in met and passes and not set(proof.cover).intersection(met) and confirm(example)

        while True:
            found = self.solver.find(goal & _reaches(symbolic, route, proof), is_candidate)
            if isinstance(found, Undecided) and not is_whole:
                # The jobs that the solver was unsure of may never get this far.
                proof, is_whole = (
                    _all_obstacles(router, route)
                    if choose is routes_for
                    else proof._replace(is_ineligible=True),
                    True,
                )
                continue
            if not isinstance(found, Example):
                return found or proof
            taken = choose(router, found)
            if route in taken:
                return found
            if taken:
                proof = proof._replace(cover=proof.cover + taken)
            elif routes_met(router, found):
                proof = proof._replace(is_blocked=True)
            else:
                proof = proof._replace(is_ineligible=True)

    def shrunk_proof(self, symbolic: SymbolicRouter, route: Route, proof: Unreachable) -> Unreachable:
        """Shrink a proof that `route` is unreachable.

        Each earlier route, and HTCondor's first matching stage, is dropped if the proof holds without it.
        A long list of routes is left as it is.
        """
        proof = proof._replace(cover=sorted(proof.cover, key=symbolic.router.routes.index))

        def shortened(shorter: Unreachable) -> Unreachable:
            return shorter if self.solver.is_impossible(_reaches(symbolic, route, shorter)) else proof

        if proof.is_blocked:
            proof = shortened(proof._replace(is_blocked=False))
        for earlier in proof.cover[::-1] if 1 < len(proof.cover) <= _LARGEST_COVER_TO_SHRINK else []:
            proof = shortened(proof._replace(cover=[each for each in proof.cover if each is not earlier]))
        return proof


def _all_obstacles(router: Router, route: Route) -> Unreachable:
    earlier = [] if router.table.round_robin else router.routes[: router.routes.index(route)]
    return Unreachable(earlier, router.umbrella is not None, True)


def _reaches(symbolic: SymbolicRouter, route: Route, obstacles: Unreachable) -> Term:
    """Whether the job meets the route's condition and gets past these obstacles."""
    passed = [~symbolic.meets(each) for each in obstacles.cover]
    passed += [symbolic.passes_first_stage] if obstacles.is_blocked else []
    passed += [symbolic.is_eligible] if obstacles.is_ineligible else []
    return all_of([symbolic.meets(route), *passed])
