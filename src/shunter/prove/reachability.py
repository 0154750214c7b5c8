"""For each route, a job that reaches it or a proof that none can; and a job that no route takes."""

from collections.abc import Iterator

from shunter.prove.answers import Answer, Remark, undecided
from shunter.prove.search import Prover, Unreachable, routes_for, sent
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.smt.inputs import Example
from shunter.smt.routing import SymbolicRouter
from shunter.smt.solver import Undecided, attempt
from shunter.smt.terms import any_of
from shunter.text import listing

EVERY_JOB_ROUTED = "every eligible job takes a route"


def reachability(prover: Prover, router: Router) -> Iterator[Answer]:
    """Check that some job can reach each route, and that every job is routed.

    Yields an answer to the claim "no job reaches it" for each route, and then one to `EVERY_JOB_ROUTED`.
    """
    symbolic = prover.encode(router)
    for route in router.routes:
        yield _reach(prover, symbolic, route)
    yield _unrouted(prover, symbolic)


def _reach(prover: Prover, symbolic: SymbolicRouter, route: Route) -> Answer:
    claim, router = f"no job reaches route {route.name}", symbolic.router
    found = attempt(prover.job_on_route, symbolic, route)
    if isinstance(found, Undecided):
        return undecided(claim, found, route.name)
    if isinstance(found, Unreachable):
        remarks = why_unreachable(route, prover.shrunk_proof(symbolic, route, found))
        return Answer(claim, "proved", None, route.name, tuple(remarks))
    example = prover.simplified(found, lambda example: route in routes_for(router, example))
    error = sent(router, example, route).error
    failure = [Remark(f"a transform then fails for this job: {error.message}", error.span)] if error else []
    return Answer(claim, "refuted", example, route.name, tuple(failure))


def why_unreachable(route: Route, proof: Unreachable) -> Iterator[Remark]:
    """Yield remarks on why no job reaches a route: the reason, then each route that takes its jobs."""
    span = route.requirements.span if route.requirements else route.span
    if proof.cover:
        names = listing([each.name for each in proof.cover])
        yield Remark(f"{names} {'take' if proof.cover[1:] else 'takes'} every job that it would", span)
    elif not proof.is_blocked:
        yield Remark("its condition is true for no eligible job", span)
    if proof.is_blocked:
        others = "any other job" if proof.cover else "every job that meets its condition"
        yield Remark(f"HTCondor's first matching stage passes over {others}", span)
    for each in proof.cover:
        condition = each.requirements
        yield Remark(
            f"{each.name} comes first" + ", and has no condition" * (not condition), (condition or each).span
        )


def _unrouted(prover: Prover, symbolic: SymbolicRouter) -> Answer:
    router = symbolic.router

    def is_unrouted(example: Example) -> bool:
        return not router.why_ineligible(example.job) and not routes_for(router, example)

    def search() -> Example | Undecided | None:
        is_taken = symbolic.passes_first_stage & any_of(map(symbolic.meets, router.routes))
        return prover.solver.find(symbolic.is_eligible & ~is_taken, is_unrouted)

    found = attempt(search)
    if not isinstance(found, Example):
        return undecided(EVERY_JOB_ROUTED, found) if found else Answer(EVERY_JOB_ROUTED, "proved")
    example = prover.simplified(found, is_unrouted)
    blocked = router.why_blocked(example.job)
    return Answer(EVERY_JOB_ROUTED, "refuted", example, None, (Remark(str(blocked)),) if blocked else ())
