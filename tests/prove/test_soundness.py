"""No proof is contradicted by a search over boundary values, and every counterexample is one."""

import random
from collections import Counter

import pytest

from shunter import ShunterError, evaluate
from shunter.classad.syntax.parser import parse
from shunter.classad.values import is_true
from shunter.prove.claims import Claim, prove_claim
from shunter.prove.equivalence import equivalence
from shunter.prove.reachability import reachability
from shunter.prove.search import Prover
from shunter.routing.loading import load_router
from tests.prove.random_sites import boundary_jobs, derive, edited, random_site
from tests.smt.support import ROUNDS

PAIRS_IN_A_TEST = 25
JOBS = 200


def loaded(write, generator, *texts):
    """The stock transforms make a proof slower, so only some sites have them."""
    defaults, kind = generator.random() < 0.2, generator.choice(["htcondor", "shunter"])
    return [load_router([write("site.conf", text)], defaults, kind=kind) for text in texts]


def fate(router, job):
    outcome = router.route(job)
    return outcome.route and outcome.route.name, outcome.ad and {
        name.lower(): outcome.ad.node(name) for name in outcome.ad
    }


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_pairs_of_configurations(write, seed):
    generator, verdicts = random.Random(seed), Counter()
    for _ in range(PAIRS_IN_A_TEST):
        before = random_site(generator)
        after = edited(generator, before) if generator.random() < 0.9 else random_site(generator)
        old, new = loaded(write, generator, before, after)
        answers = equivalence(Prover(0.5), old, new)
        verdicts[answers[0].verdict] += 1
        if answers[0].verdict == "proved":
            for job in boundary_jobs(random.Random(seed), JOBS):
                assert fate(old, job) == fate(new, job), f"{before}\n{after}\n{job}"
        for example in filter(None, (answer.example for answer in answers)):
            assert fate(old, example.job) != fate(new, example.job), f"{before}\n{after}\n{example.job}"
    assert verdicts["proved"] and verdicts["refuted"]


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_claims_and_dead_routes(write, seed):
    generator, verdicts = random.Random(seed), Counter()
    for _ in range(PAIRS_IN_A_TEST):
        text = random_site(generator)
        (router,) = loaded(write, generator, text)
        outcomes = [(job, router.route(job)) for job in boundary_jobs(generator, JOBS)]
        prover = Prover(0.5)
        for answer in reachability(prover, router):
            reached = {outcome.route and outcome.route.name for _, outcome in outcomes}
            assert answer.verdict != "proved" or answer.route not in reached or not router.table.is_enabled, (
                text
            )
        given = derive(generator, "TEST").replace('userMap("M", s)', "s")
        then = derive(
            generator, generator.choice(["isString(NAME) || NAME =!= NUMBER", "!isError(NAME)", given])
        )
        answer = prove_claim(prover, prover.encode(router), Claim(parse(given), parse(then)))
        verdicts[answer.verdict] += 1
        if answer.example:
            outcomes = [(answer.example.job, router.route(answer.example.job))]
        breaks = [
            job
            for job, outcome in outcomes
            if outcome.ad and holds(given, job) and not holds(then, outcome.ad)
        ]
        assert answer.verdict == "unknown" or bool(breaks) == (answer.verdict == "refuted"), (
            text,
            given,
            then,
        )
    assert verdicts["proved"] and verdicts["refuted"]


def holds(expression, ad):
    try:
        return is_true(evaluate(expression, ad))
    except ShunterError:
        return False
