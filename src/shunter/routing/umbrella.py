"""The first of HTCondor's two matching stages, which Shunter's own daemon does not have.

HTCondor's router first asks its copy of the queue for candidate jobs with one expression, which its log calls
the *umbrella constraint*. That is the text of every open route's condition, joined by `||` in order of route
name. Only a job for which it is true goes on to the second stage, where the routes are tried one by one.

The stages do not read a condition alike, so a job that meets a route's condition can still be left unrouted:

- `||` stops at an error, so a condition that is an error for the job hides all that are named after it.
- The job is TARGET. A bare name finds its attribute, but `MY.x` is undefined.
- The text is parsed again with C's string escapes, so `"\\d"` means `d`.
"""

import re
from collections.abc import Iterable
from functools import partial
from typing import Literal, NamedTuple

from shunter.classad.ad import Ad, AdView
from shunter.classad.eval.context import Context
from shunter.classad.eval.operators import truth
from shunter.classad.syntax.nodes import references
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.values import ERROR
from shunter.diagnostics import Finding
from shunter.memo import ReadSetMemo
from shunter.routing.route import Route
from shunter.transform.condition import Condition
from shunter.transform.validation import syntax_finding

# MY in the first stage. Its only attribute is the umbrella itself, so a bare `Requirements` is circular.
QUERY_AD = Ad({"requirements": "Requirements = Requirements"})

# Most conditions need no second parse: they have no escape, list, ad, comment, or `? :` with junk after it.
_may_read_differently = re.compile(r"[\\{[]|//|(?<!=)\?").search


class Blocked(NamedTuple):
    """Why the umbrella constraint keeps HTCondor's router from trying a job's first matching route, `wanted`.

    If `cause` is "error", the condition of `route` evaluates to an error within the constraint. If it is
    "unseen", no condition is true there, and `route` is `wanted`. `condition` is that of `route` as the
    constraint reads it: evaluate it with `QUERY_AD` as MY and the job as TARGET.
    """

    cause: Literal["error", "unseen"]
    route: Route
    wanted: Route
    condition: Condition

    def __str__(self) -> str:
        culprit = f"the condition of route {self.route.name} ({self.condition.span})"
        if self.cause == "error":
            return f"HTCondor's router passes it over, because {culprit} is an error for it"
        return f"HTCondor's router passes it over, because {culprit} {self._misreading()}"

    def _misreading(self) -> str:
        if own := next((each for each in references(self.condition.node) if each.prefix == "my"), None):
            return f"reads `MY.{own.name}`, which is undefined in its first matching stage"
        if self.route.requirements and self.route.requirements.node != self.condition.node:
            return "has a backslash in a string, which its first matching stage takes for an escape"
        return "is not true in its first matching stage"


class Umbrella:
    """HTCondor's first matching stage: one constraint that joins the conditions of all the routes.

    `conditions` has each route's condition as the first stage reads it, in that stage's order. `findings`
    name those that make the whole unparsable, which makes HTCondor's router exit.
    """

    def __init__(
        self, routes: Iterable[Route], source_constraint: Condition | None, context: Context
    ) -> None:
        self.findings: list[Finding] = []
        self._context = context
        if source_constraint:
            self._reparsed(source_constraint)
        by_name = sorted(routes, key=lambda route: route.name.lower())
        self.conditions = {
            route: route.requirements and self._reparsed(route.requirements) for route in by_name
        }
        self._in_order = by_name
        # Conditions on the same attributes are memoized together, so that one that reads something unique to
        # each job does not have all the others evaluated too. A group lists places in the order.
        groups: dict[frozenset[str], list[int]] = {}
        for place, condition in enumerate(self.conditions.values()):
            names = [each.name.lower() for each in references(condition.node)] if condition else []
            groups.setdefault(frozenset(names), []).append(place)
        self._groups = list(groups.values())
        self._memo = ReadSetMemo[tuple[int, bool]](context=context, only_repeats=True)

    def blocks(self, job: AdView, wanted: Route, full: frozenset[Route]) -> Blocked | None:
        """Return why the first matching stage rejects a job, or None if the job passes it.

        `wanted` is the route that the job would match in the second stage. The conditions of `full` routes
        are left out.
        """
        place, is_true = len(self._in_order), False
        for group in self._groups:
            if group[0] > place:
                break
            decide = partial(self._first_decisive, group, full)
            place, is_true = min((place, is_true), self._memo.result(job, decide, (group[0], full)))
        if is_true:
            return None
        is_error = place < len(self._in_order)
        route = self._in_order[place] if is_error else wanted
        # A route with no condition is true in the first stage, and so is never to blame.
        condition = self.conditions[route]
        assert condition
        return Blocked("error" if is_error else "unseen", route, wanted, condition)

    def _first_decisive(self, places: list[int], full: frozenset[Route], job: AdView) -> tuple[int, bool]:
        """The first of these places at which `||` would stop, and whether for true and not for an error."""
        for place in places:
            if (route := self._in_order[place]) not in full:
                condition = self.conditions[route]
                value = condition is None or truth(condition.value(QUERY_AD, self._context, job))
                if value is True or value is ERROR:
                    return place, value is True
        return len(self._in_order), False

    def _reparsed(self, condition: Condition) -> Condition:
        source = condition.source
        if not _may_read_differently(source.text):
            return condition
        try:
            parse(f"({source.text})")
            return Condition(source, old=False, detached=False)
        except ParseError as error:
            error.offset -= 1
            error.help = (
                "remove any comment or text after the condition, and write a final backslash as `\\\\`"
            )
            finding = syntax_finding("in HTCondor's first matching stage, this condition", source, error)
            self.findings.append(finding._replace(notes=("HTCondor's router would exit, and route no job",)))
            return condition
