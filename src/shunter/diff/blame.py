"""Find the line that makes two configurations treat a job differently."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from shunter.classad.syntax.nodes import references
from shunter.diagnostics import Span
from shunter.diff.settings import edited_line
from shunter.diff.submission import Arrival
from shunter.explanation.attempts import Attempt, attempt_at, dropped, obstacles
from shunter.explanation.provenance import (
    Input,
    Provenance,
    flattened,
    has_include,
    origin_of,
    text_of,
    texts_in,
)
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router
from shunter.routing.table import POST_NAMES, PRE_NAMES, ROUTE_NAMES, listed_at
from shunter.submit.schedd import ScheddEdit
from shunter.text import clipped
from shunter.transform.trace import Trace

SideName = Literal["old", "new"]

_WIDTH = 300
_CLAUSE_WIDTH = 70


class Cause(NamedTuple):
    """The line of the old or the new configuration that accounts for a difference.

    `text` is what it says or did. The router's own behaviour has no `span`.
    """

    side: SideName
    span: Span | None
    text: str


class Side:
    """What one of the two configurations did with a job."""

    def __init__(self, name: SideName, router: Router, arrival: Arrival, outcome: Outcome) -> None:
        self.name = name
        self.router = router
        self.job = arrival.admission.ad
        self.rejection = arrival.admission.rejection
        self._arrival = arrival
        self.outcome = outcome

    @cached_property
    def history(self) -> Provenance:
        """The provenance of the routed ad's attributes, found by routing the job again with tracing on.

        The job must have a route.
        """
        trace, route = Trace(), self.outcome.route
        assert route
        self.router.send(self.job, route, trace)
        return Provenance(self.router, self.job, route, trace)

    @cached_property
    def schedd_edits(self) -> list[ScheddEdit]:
        """What the schedd's job transforms did to the job before it was routed."""
        admission, rules = self._arrival
        return rules.edits(admission.submitted) if rules else []

    def cause(self, span: Span | None, text: str) -> Cause:
        """Make a `Cause` that blames the line at `span` in this side's configuration."""
        return Cause(self.name, span, clipped(text, _WIDTH))

    def accepts(self, route: Route) -> bool:
        """Whether the route's condition holds for the job."""
        return route.requirements is None or route.requirements.holds(self.job, self.router.context)

    def contributing_lines(self, keys: Iterable[str]) -> Iterator[Input]:
        """Each line that affected these attributes, starting with their last writes."""
        return (each for key in keys for each in self._inputs(key) if each.span)

    def _inputs(self, key: str) -> Iterator[Input]:
        history = self.history
        for write in history.writes(key)[-1:]:
            yield Input("attribute", key, write.new, write.origin, write.span, write.statement)
        yield from flattened(inputs := history.inputs(key))
        yield from flattened(test for miss in history.misses(key, inputs) for test in miss.tests)

    @cached_property
    def texts(self) -> set[str]:
        """The source text of every statement and condition in the job's transforms, whether it ran or not."""
        table, route = self.router.table, self.outcome.route
        assert route
        transforms = *table.pre, route.transform, *table.post
        texts = set[str]().union(*map(texts_in, transforms))
        if self.router.hooks.translators or any(map(has_include, transforms)):
            texts.update(text_of(event.subject) for event in self.history.events if event.subject)
        return texts

    def has(self, line: Input) -> bool:
        """Whether this side's configuration also has a statement or macro value that the other side used."""
        if line.kind == "macro":
            return self.router.config.raw(line.name) == line.value
        return line.statement in self.texts

    def may_use(self, line: Input) -> bool:
        """Whether this side has the line's text at all, in a transform or as a macro's definition."""
        name, _, value = line.statement.partition(" = ")
        return line.statement in self.texts or self.router.config.raw(name) == value


def cause_of_value(old: Side, new: Side, keys: list[str]) -> Cause:
    """The line that best accounts for a difference in these attributes.

    Best is a line that only one side has, then one that only one side used, then any of the site's.
    """
    if old.job != new.job:
        traced = [side.history for side in (old, new) if side.outcome.route]
        read = (each.name for history in traced for key in keys for each in flattened(history.inputs(key)))
        if cause := _cause_before_routing(old, new, [*keys, *read]):
            return cause
    # The usual cause is a line that the site has added. Nothing outranks it, so the old side needs no trace.
    added = next(
        (each for each in new.contributing_lines(keys) if each.origin == "site" and not old.has(each)), None
    )
    if added and new.may_use(added) and not old.may_use(added):
        return new.cause(added.span, added.statement)
    pairs = (new, old), (old, new)
    behind = {side: [*side.contributing_lines(keys)] for side in (new, old)}
    used = {side: {(line.statement, line.value) for line in lines} for side, lines in behind.items()}
    ranked = (
        ((other.has(line), (line.statement, line.value) in used[other], line.origin != "site"), side, line)
        for side, other in pairs
        for line in behind[side]
    )
    best = min(ranked, key=lambda entry: entry[0], default=None)
    if best is None:
        is_renamed = keys == ["routedby"]
        return (
            _setting(old, new, "JOB_ROUTER_NAME") if is_renamed else new.cause(None, "the router's own edit")
        )
    (is_shared, _, _), side, line = best
    if not is_shared and line.origin == "stock":
        # Sites don't edit a stock line; they list or unlist its transform.
        name = _transform_of(side, line)
        for setting in PRE_NAMES, POST_NAMES:
            was, now = (
                name.lower() in map(str.lower, each.router.config.names(setting)) for each in (old, new)
            )
            if was != now:
                text = f"{setting} {'now lists' if now else 'no longer lists'} {name}"
                return _setting(old, new, setting, text)
    return side.cause(line.span, line.statement or "the route's default")


def cause_of_edit(old: Side, new: Side, subsystem: str, setting: str) -> Cause | None:
    """Find the site's line that makes a setting differ between the old and the new configuration.

    The setting is read as `subsystem`, such as "SCHEDD", sees it. Returns None if there is no such line.
    """
    edited = edited_line(old.router.config.seen_by(subsystem), new.router.config.seen_by(subsystem), setting)
    if edited is None:
        return None
    is_new, line = edited
    return (new if is_new else old).cause(line.span, f"{line.name} = {line.written.text}")


def _cause_before_routing(old: Side, new: Side, names: Iterable[str]) -> Cause | None:
    """The job transform or submit default through which one of these attributes differs on arrival."""
    name = next((name for name in names if old.job.text(name) != new.job.text(name)), None)
    if name is None:
        return None
    for side, other in (new, old), (old, new):
        shared = {(edit.statement, edit.old, edit.new) for edit in other.schedd_edits}
        for edit in side.schedd_edits:
            if edit.attribute.lower() == name.lower() and (edit.statement, edit.old, edit.new) not in shared:
                return side.cause(edit.span, f"job transform {edit.transform}: {edit.statement}")

    for setting in f"JOB_DEFAULT_{name}", f"APPEND_{name}", "APPEND_REQ_VANILLA", f"DEFAULT_{name}", name:
        if cause := cause_of_edit(old, new, "SUBMIT", setting):
            return cause
    return new.cause(None, f"the submit defaults change {name}")


def cause_of_rejection(old: Side, new: Side) -> Cause | None:
    """Return the submit requirement or job transform for which a schedd rejects the job.

    The new side is tried first. Returns None if both accept the job.
    """
    return next(
        (side.cause(found.span, found.message) for side in (new, old) if (found := side.rejection)), None
    )


def _setting(old: Side, new: Side, name: str, text: str = "") -> Cause:
    """The site's last line for a changed setting: on the old side if the new has none."""
    for side in new, old:
        for each in side.router.config.history(name):
            if origin_of(each.span) == "site":
                return side.cause(each.span, text * (side is new) or f"{name} = {each.written.text}")
    return new.cause(None, text or f"{name} has changed")


def _transform_of(side: Side, line: Input) -> str:
    events = (each for each in side.history.events if each.subject and each.subject.span == line.span)
    return next((each.transform.name for each in events if each.transform), "")


def cause_of_move(old: Side, new: Side) -> Cause:
    """The line that accounts for the job's taking another route, or none."""
    routes = filter(None, (old.outcome.route, new.outcome.route))
    tested = (
        each.name for route in routes if route.requirements for each in references(route.requirements.node)
    )
    if cause := cause_of_rejection(old, new) or _cause_before_routing(old, new, tested):
        return cause
    for side in new, old:
        if error := side.outcome.error:
            return side.cause(error.span, f"a transform fails: {error.message}")
        if blocked := side.outcome.blocked:
            return side.cause(blocked.condition.span, str(blocked))
        if side.outcome.route is None and (found := obstacles(side.router, side.job)):
            tests = [test.describe(_CLAUSE_WIDTH) for test in found[0].tests]
            return side.cause(found[0].span, ": ".join([found[0].reason, *tests[:1]]))
    return next(_reasons(old, new))


def _reasons(old: Side, new: Side) -> Iterator[Cause]:
    """Possible causes, best first: the old route no longer matches, the new one now does, or the order."""
    left, joined = old.outcome.route, new.outcome.route
    names = new.router.config.names(ROUTE_NAMES)
    order = new.router.config.value_span(ROUTE_NAMES)
    if left and joined and left.name.lower() == joined.name.lower():
        yield new.cause(order, "the list spells the name differently, which changes `RouteName`")
    if left:
        if (route := new.router.route_named(left.name)) and not new.accepts(route):
            yield _tried(new, attempt_at(new.router, new.job, route, "missed"))
        elif not route and left.name.lower() in map(str.lower, names):
            fault = dropped(new.router, left.name)
            reasons = [f"HTCondor drops route {left.name}", *(each.message for each in fault.faults[:1])]
            yield new.cause(fault.span, ": ".join(reasons))
        elif not route:
            yield new.cause(order, f"route {left.name} is not listed")
    if joined:
        before = old.router.route_named(joined.name)
        if before is None or not old.accepts(before):
            yield _tried(new, attempt_at(new.router, new.job, joined, "taken"))
        order = listed_at(new.router.config, ROUTE_NAMES, joined.name)
    if old.router.table.round_robin != new.router.table.round_robin:
        yield _setting(old, new, "JOB_ROUTER_ROUND_ROBIN_SELECTION")
    yield new.cause(order, "both routes match, and the choice between them has changed")


def _tried(side: Side, attempt: Attempt) -> Cause:
    if attempt.faults:
        return side.cause(attempt.faults[0].span, attempt.faults[0].message)
    tests = "; ".join(test.describe(_CLAUSE_WIDTH) for test in attempt.tests[:2])
    return side.cause(attempt.span, tests or f"route {attempt.route} has no condition")
