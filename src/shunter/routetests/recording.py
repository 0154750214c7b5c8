"""Record a first suite of route tests: one small case for each job that reaches something new."""

from __future__ import annotations

import json
import math
from collections.abc import Hashable, Iterable, Iterator

from shunter.batch.slurm import directives_of
from shunter.classad.ad import Ad, line_literal, line_name, line_text
from shunter.classad.formats.newform import printer
from shunter.classad.private import is_private
from shunter.classad.syntax.nodes import references
from shunter.classad.syntax.plain import is_attribute_name
from shunter.classad.values import UNDEFINED
from shunter.jobs import BARE_JOB, Job
from shunter.routetests.cases import EXPECTATIONS, Expectation, bare_directive
from shunter.routetests.coverage import Coverage, Goal, describe
from shunter.routetests.verdicts import explain_seeded, problems, route_seeded
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router

_HEAD = (
    "# Recorded from real jobs by `shunter test --record`: what the routes did, not what they should do.\n"
)
# The router's own, or made from the name of this host.
_NOT_RECORDED = ("jobuniverse", "environment")
# Unlike any whole number of minutes, hours, weeks or years.
_LATER = 40_271_359


def record(router: Router, jobs: Iterable[Job]) -> Iterator[str]:
    """Yield, piece by piece, a TOML file of test cases that record how these jobs are routed now.

    A job becomes a case only if it reaches a new route or branch, or is not routed for a new reason.
    """
    coverage, reasons = Coverage(router), set[object]()
    yield _HEAD
    for job in jobs:
        if job.ad is None:
            continue
        outcome = route_seeded(router, job.ad)
        goals = coverage.add(job.ad, outcome)
        if goals or (outcome.cause and outcome.cause not in reasons):
            reasons.add(outcome.cause)
            expectation = _expectation(router, job.ad, outcome)
            smallest = _smallest(router, job.ad, outcome, expectation, coverage, goals)
            yield _case_text(f"{_title(outcome, goals)} (job {job.label})", smallest, expectation)


def _title(outcome: Outcome, goals: set[Goal]) -> str:
    if outcome.route is None or outcome.ad is None:
        return f"not routed: {outcome.error.message if outcome.error else outcome.reason}"
    paths = sorted(describe(goal) for goal in goals if not isinstance(goal, Route))
    return describe(outcome.route) + ("" if outcome.route in goals else f", {paths[0]}")


def _expectation(router: Router, job: Ad, outcome: Outcome) -> Expectation:
    """What to expect: the route, the site's values and the directives, unless the clock affects them."""
    if outcome.route is None or outcome.ad is None:
        return Expectation([], Ad(), Ad(), [], [], [])
    if router.table.round_robin and len(names := {route.name for route in router.matches(job)}) > 1:
        return Expectation(sorted(names), Ad(), Ad(), [], [], [])
    ad, context = outcome.ad, router.context
    lines = [bare_directive(str(each)) for each in directives_of(ad, context) or ()]
    clock = context.clock
    context.clock = lambda: clock() + _LATER
    try:
        later = route_seeded(router, job).ad or Ad()
        later_lines = {bare_directive(str(each)) for each in directives_of(later, context) or ()}
    finally:
        context.clock = clock
    values, expressions, absent = Ad(), Ad(), []
    for change in explain_seeded(router, job, outcome).changes:
        key = change.attribute.lower()
        is_the_sites = not change.is_routine and (change.origin == "site" or change.site_inputs)
        if not is_the_sites or key in _NOT_RECORDED or is_private(key) or ad.text(key) != later.text(key):
            continue
        if (line := ad.line(key)) is None:
            absent.append(change.attribute)
        elif _is_text(line):
            (expressions if _constant(line) is None else values).set_line(key, line)
    sbatch = [line for line in lines if line in later_lines and line.startswith("-") and _is_text(line)]
    return Expectation([outcome.route.name], values, expressions, absent, sbatch, [])


def _smallest(
    router: Router, job: Ad, outcome: Outcome, expectation: Expectation, coverage: Coverage, goals: set[Goal]
) -> Ad:
    """Shrink the job to the attributes that affect the case. Those that chose its route stay."""
    routes = [outcome.route] if outcome.route else router.routes
    conditions = [route.requirements.node for route in routes if route.requirements]
    kept = {reference.name.lower() for node in conditions for reference in references(node)}
    smallest = Ad.of(dict.fromkeys(BARE_JOB, UNDEFINED)) | job.without(filter(is_private, job.keys()))
    obstacle = None if outcome.route else _obstacle(router, job, outcome)

    def can_drop(keys: list[str]) -> bool:
        trial = BARE_JOB | smallest.without(keys)
        if outcome.route is None:
            result = route_seeded(router, trial)
            return result.route is None and _obstacle(router, trial, result) == obstacle
        if not router.table.round_robin:
            result = route_seeded(router, trial)
        elif [*router.matches(trial)] == [*router.matches(job)] and not router.why_ineligible(trial):
            result = router.send(trial, outcome.route)
        else:
            return False
        is_alike = result.route is outcome.route and not any(problems(router, expectation, result))
        return is_alike and goals <= coverage.goals_of(trial, outcome.route)

    # Most attributes make none, so try to drop many at a time.
    pending = [[key for key, _ in smallest.pairs() if key not in kept]]
    while pending:
        if can_drop(keys := pending.pop()):
            smallest.discard(keys)
        elif len(keys) > 1:
            pending += keys[: len(keys) // 2], keys[len(keys) // 2 :]
    return smallest


def _obstacle(router: Router, job: Ad, outcome: Outcome) -> Hashable:
    """What keeps a job from every route: the umbrella constraint, a rule of eligibility, or else None."""
    if blocked := outcome.blocked:
        return blocked.cause, blocked.route
    rules = router.eligibility.rules if router.table.is_enabled else []
    return next((rule.condition for rule in rules if not rule.holds(job, router.context)), None)


def _case_text(name: str, job: Ad, expectation: Expectation) -> str:
    routes = expectation.routes or []
    route = "false" if not routes else _quoted(routes[0]) if len(routes) == 1 else _listed(routes)
    lines = ["", "[[case]]", f"name = {_quoted(name.encode(errors='replace').decode())}"]
    if raw := [key for key, line in job.pairs() if not _is_text(line)]:
        # New syntax has escapes for any byte.
        lines.append(f"text = {_quoted(printer()(list((BARE_JOB | job.only(raw)).all_lines())).rstrip())}")
    lines += _assignments("job", filter(_is_text, job.all_lines()))
    lines.append(f"route = {route}")
    lines += _assignments("attributes", (expectation.values | expectation.expressions).all_lines())
    lists = {"absent": expectation.absent, "sbatch": expectation.sbatch}
    lines += [f"{key} = {_listed(items)}" for key, items in lists.items() if items]
    return "\n".join(lines) + "\n"


def _assignments(table: str, lines: Iterable[str]) -> Iterator[str]:
    for line in sorted(lines, key=str.lower):
        name = line_name(line)
        # In lower case it would be taken for a misplaced key of the case.
        name = name.capitalize() if name in EXPECTATIONS else name
        value = _constant(line) or f"{{ expr = {_quoted(line_text(line))} }}"
        yield f"{table}.{name if is_attribute_name(name) else _quoted(name)} = {value}"


def _constant(line: str) -> str | None:
    """The line's value in TOML, if TOML has such a value."""
    value = line_literal(line)
    if isinstance(value, str):
        return _quoted(value)
    return json.dumps(value) if isinstance(value, int | float) and math.isfinite(value) else None


def _is_text(text: str) -> bool:
    """TOML cannot hold bytes that are not UTF-8."""
    return text.encode(errors="ignore").decode() == str(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _listed(items: list[str]) -> str:
    return f"[{', '.join(map(_quoted, items))}]"
