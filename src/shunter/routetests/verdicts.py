"""Run route tests, and describe each expectation that is not met."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shunter.batch.request import Directive
from shunter.batch.slurm import directives_of
from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.excerpts import contrast
from shunter.explanation.job import Explainer, Explanation, explain, route_name, shown_value
from shunter.routetests.cases import Case, Expectation, bare_directive
from shunter.routetests.coverage import Coverage
from shunter.routing.router import Outcome, Router
from shunter.transform.trace import Trace

_WIDTH = 120


class Problem(NamedTuple):
    """An expectation that was not met, and the attribute whose history would explain it, if any."""

    message: str
    attribute: str = ""


class CaseResult(NamedTuple):
    """The result of one route test. `job` is the first of its jobs that failed, or else the last.

    `is_rejected` says that the schedd refuses that job, so that it never reaches the router.
    """

    case: Case
    problems: list[Problem]
    job: Ad
    outcome: Outcome
    seconds: float
    is_rejected: bool

    @property
    def is_on_its_route(self) -> bool:
        """Whether the job was routed, and by a route that the case allows."""
        return _is_on_its_route(self.case.expectation, self.outcome)


def route_seeded(router: Router, job: Ad) -> Outcome:
    """Route with fixed random numbers, so that a test gives the same result every time."""
    random.seed(0)
    return router.route(job)


def explain_seeded(router: Router, job: Ad, outcome: Outcome) -> Explanation:
    """Explain an outcome of `route_seeded`, with the same random numbers.

    With round robin, routing the job again could pick another route, so the outcome's route is reused.
    """
    random.seed(0)
    if not router.table.round_robin or outcome.route is None:
        return explain(router, job)
    trace, matching = Trace(), set(router.matches(job))
    for route in router.routes:
        trace.attempted(route.name, route in matching)
    return Explanation(Explainer(router), job, router.send(job, outcome.route, trace), trace)


def run_cases(router: Router, cases: Iterable[Case], coverage: Coverage) -> Iterator[CaseResult]:
    """Run each case, and add its jobs to the coverage."""
    for case in cases:
        start = time.perf_counter()
        for index, job in enumerate(case.jobs):
            rejection = case.rejections.get(index)
            outcome = Outcome(None, None, rejection) if rejection else route_seeded(router, job)
            found = list(problems(router, case.expectation, outcome))
            coverage.add(job, outcome)
            if found:
                break
        yield CaseResult(case, found, job, outcome, time.perf_counter() - start, rejection is not None)


def problems(router: Router, expectation: Expectation, outcome: Outcome) -> Iterator[Problem]:
    """Yield each way in which a job's routing fails a test: a wrong route, attribute or #SBATCH line."""
    routes = expectation.routes
    if outcome.route is None or outcome.ad is None:
        if routes != []:
            wanted = f"route {' or '.join(routes)}" if routes else "a routed job"
            yield Problem(f"expected {wanted}, but the job is not routed: {outcome.reason}")
    elif routes is not None and not _is_on_its_route(expectation, outcome):
        wanted = f"route {' or '.join(routes)}" if routes else "no route"
        yield Problem(f"expected {wanted}, but the job takes route {outcome.route.name}")
        yield from (Problem(f"there is no route {name}") for name in routes if not router.route_named(name))
    else:
        yield from _attribute_problems(expectation, outcome.ad, router.context)
        if expectation.sbatch or expectation.no_sbatch:
            yield from _slurm_problems(expectation, outcome.ad, router.context)


def _is_on_its_route(expectation: Expectation, outcome: Outcome) -> bool:
    name, routes = route_name(outcome), expectation.routes
    return name is not None and (routes is None or name.lower() in map(str.lower, routes))


def _attribute_problems(expectation: Expectation, ad: Ad, context: Context) -> Iterator[Problem]:
    pairs = [
        (name, expectation.values.text(name), shown_value(ad, name, context)) for name in expectation.values
    ]
    pairs += [(name, expectation.expressions.text(name), ad.text(name)) for name in expectation.expressions]
    pairs += [(name, None, ad.text(name)) for name in expectation.absent]
    for name, wanted, found in pairs:
        if wanted != found:
            wanted, found = contrast(wanted, found, _WIDTH)
            claim = f"no {name}" if wanted is None else f"{name} = {wanted}"
            yield Problem(f"expected {claim}, but it is {'not set' if found is None else found}", name)


def _slurm_problems(expectation: Expectation, ad: Ad, context: Context) -> Iterator[Problem]:
    directives = directives_of(ad, context)
    if directives is None:
        yield Problem("expected a job for Slurm, but this one does not go to Slurm", "GridResource")
        return
    given = [(*pair, each) for each in directives for pair in _options(str(each))]

    def holders(option: str, value: str) -> list[Directive]:
        """An option alone stands for it with any value."""
        return [each for other, its_value, each in given if other == option and value in ("", its_value)]

    for line in map(bare_directive, expectation.sbatch):
        if missing := [option for option, value in _options(line) if not holders(option, value)]:
            rivals = holders(missing[0], "")
            found = f"`{rivals[0]}`" if rivals else "no such line"
            yield Problem(
                f"expected `#SBATCH {line}`, but there is {found}", rivals[0].attributes[0] if rivals else ""
            )
    for line in map(bare_directive, expectation.no_sbatch):
        for each in dict.fromkeys(each for pair in _options(line) for each in holders(*pair)):
            yield Problem(f"expected no `#SBATCH {line}`, but there is `{each}`", each.attributes[0])


def _options(line: str) -> Iterator[tuple[str, str]]:
    """Each option on the line, with its value. `-p gpu` and `-pgpu` are `--partition=gpu`."""
    for words in re.split(" (?=--?[A-Za-z])", bare_directive(line)):
        if found := re.match("(--[^ =]*|-.?)[ =]?(.*)", words):
            yield Directive(found[1], "", ()).argument, found[2]
