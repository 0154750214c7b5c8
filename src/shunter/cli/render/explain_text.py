"""Render an explanation as text."""

from collections.abc import Iterable, Iterator, Sequence

from shunter.batch.request import SlurmRequest
from shunter.cli.render.layout import ABSENT, GAP, LINE_WIDTH, PLACE, Cell, annotated, arrow, columns
from shunter.cli.render.terminal import Paint, printable
from shunter.diagnostics import Span
from shunter.excerpts import contrast
from shunter.explanation.attempts import Attempt, ClauseReport
from shunter.explanation.job import AttributeChange, AttributeHistory, Explanation
from shunter.explanation.provenance import Input, Origin
from shunter.policy.forecast import duration
from shunter.policy.outlook import Situation
from shunter.policy.rules import HELD
from shunter.text import clipped, counted

_VERDICTS: dict[str, Cell] = {
    "taken": ("yes", "bold green"),
    "matches": ("also", "green"),
    "missed": ("no", "red"),
    "blocked": ("blocked", "bold red"),
    "dropped": ("dropped", "bold red"),
}
_WARNING = "yellow"
# What fits on a screen.
_VALUE_WIDTH = 30
_CLAUSE_WIDTH = 70
_MOST_ROUTES = 8
_MOST_OTHER_MATCHES = 2
_MOST_TESTS = 4
_TEST_WIDTH = LINE_WIDTH - 8

# The cells that say what and where, and the lines that say why.
_Entry = tuple[list[Cell], list[Cell]]


class ExplanationText:
    """Formats the explanation of one job's routing as lines of text, section by section.

    Unless `in_full`, the router's and the stock transforms' bookkeeping is only counted, and long values and
    lists are cut short.
    """

    def __init__(self, explanation: Explanation, paint: Paint, in_full: bool = False) -> None:
        self._explanation = explanation
        self._paint = paint
        self._in_full = in_full
        self._width = None if in_full else _VALUE_WIDTH
        self._clause_width = None if in_full else _CLAUSE_WIDTH

    def headline(self, job: str) -> str:
        """The first line: the job, and the route that it takes or why it takes none."""
        outcome = self._explanation.outcome
        if rejection := self._explanation.rejection:
            result = f"is rejected by the schedd: {rejection.reason}"
        elif outcome.route is None and self._explanation.history.job.integer("JobStatus") == HELD:
            result = f"is held: {self._explanation.hold_reason}"
        elif outcome.route is None and self._explanation.slurm:
            result = "is not routed: it is a `batch slurm` job already, and goes to Slurm as it is"
        elif outcome.route is None:
            obstacles = self._explanation.obstacles
            result = f"is not routed: {obstacles[0].reason if obstacles else outcome.reason}"
        elif outcome.ad is None:
            result = f"is not routed: it takes route {outcome.route.name}, and then a transform fails"
        else:
            result = f"takes route {outcome.route.name}"
        return self._paint(printable(f"{job} {result}"), "bold")

    def choice(self) -> Iterator[str]:
        """The sections on why the job takes its route, or none."""
        yield from self._section("On submission", self._submission())
        title = (
            "HTCondor's first matching stage"
            if self._explanation.outcome.blocked
            else "Before any route is tried"
        )
        yield from self._section(title, annotated(self._obstacles()))
        yield from self._section("Routes", annotated(self._routes()))

    def overview(self) -> Iterator[str]:
        """Every section: the choice of route, the changes, any problems, the request to Slurm, policy."""
        explanation = self._explanation
        is_urgent = any(event.is_present and not event.after for event in explanation.policy)
        policy = list(self._section("Hold and remove policy", annotated(self._policy())))
        if explanation.hold_reason and explanation.history.job.integer("JobStatus") != HELD:
            yield self._paint(printable(f"but it is held now: {explanation.hold_reason}"), _WARNING)
        yield from policy if is_urgent else ()
        yield from self.choice()
        yield from self._section("Attributes", self._changes())
        yield from self.problems()
        if explanation.slurm:
            yield from self._section("Slurm", self._slurm(explanation.slurm))
        yield from () if is_urgent else policy

    def problems(self) -> Iterator[str]:
        """The sections on skipped statements, and on a transform that failed."""
        outcome = self._explanation.outcome
        warnings = (*outcome.skipped, *self._explanation.notes)
        skipped = [([(str(span), PLACE)], [(message, _WARNING)]) for span, message in warnings]
        yield from self._section("Skipped statements and warnings", annotated(skipped))
        if error := outcome.error:
            remarks = [(error.message, "red"), *[(f"help: {error.help}", "")] * bool(error.help)]
            remarks.append(("no later route is tried; the job waits", ""))
            yield from self._section("Failure", annotated([([(str(error.span), PLACE)], remarks)]))

    def story(self, story: AttributeHistory) -> Iterator[str]:
        """The sections on one attribute: its writes, their inputs, and the statements that did nothing."""
        final = ABSENT if story.final is None else story.final
        evaluated = f", which evaluates to {story.value}" if story.value not in (None, story.final) else ""
        yield from self._section(f"{story.attribute} = {final}{evaluated}", annotated(self._writes(story)))
        yield from self._section("Made from", self._inputs(story.inputs))
        yield from self._section("Passed over", self._misses(story))
        if request := self._explanation.slurm:
            yield from self._section("Slurm", self._slurm(request, story.attribute))

    def _section(self, title: str, rows: Iterable[Sequence[Cell]]) -> Iterator[str]:
        if lines := list(columns(rows, self._paint)):
            yield from ("", self._paint(printable(title), "bold"), *lines)

    def _submission(self) -> Iterator[list[Cell]]:
        for edit in self._explanation.submission:
            change = arrow(edit.old, edit.new, self._width)
            yield [(edit.attribute, "bold"), (change, ""), _place(edit.span, "site", edit.transform)]
        if rejection := self._explanation.rejection:
            yield [("rejected", "bold red"), _place(rejection.span, "site")]
            yield from ([GAP, test] for test in self._tests(rejection.tests))

    def _obstacles(self) -> Iterator[_Entry]:
        for obstacle in self._explanation.obstacles:
            reasons = [] if self._explanation.outcome.blocked else [(obstacle.reason, "red")]
            yield [_place(obstacle.span, "router")], [*reasons, *self._tests(obstacle.tests)]

    def _policy(self) -> Iterator[_Entry]:
        for event in self._explanation.policy:
            if self._in_full or not event.is_routine:
                is_now = event.is_present and not event.after
                when = "now" if is_now else f"after {duration(event.after)}" if event.after else "at once"
                situation = Situation(event.subject, event.state, event.is_present)
                text = f"{situation}: {event.rule} {event.action}s it {when}"
                reason = [(f"reason: {clipped(event.reason, self._clause_width)}", "")] * bool(event.reason)
                head = [(text, "bold red" if is_now else ""), _place(event.span, "job")]
                yield head, [*self._tests(event.tests), *reason]

    def _routes(self) -> Iterator[_Entry]:
        room = {"missed": _MOST_ROUTES, "matches": _MOST_OTHER_MATCHES}
        explanation = self._explanation
        for route, verdict in explanation.verdicts.items():
            if verdict in room and not self._in_full and route not in explanation.faulty_routes:
                room[verdict] -= 1
                if room[verdict] < 0:
                    continue
            attempt = explanation.attempt(route)
            head = [_VERDICTS[attempt.verdict], (attempt.route, "bold"), (str(attempt.span or ""), PLACE)]
            yield head, list(self._reasons(attempt))
        for kind, fate in ("missed", "missed"), ("matches", "would match too"):
            if room[kind] < 0:
                yield [(f"... {counted(-room[kind], 'more route')} {fate} (--all lists them)", "dim")], []

    def _reasons(self, attempt: Attempt) -> Iterator[Cell]:
        if attempt.verdict == "dropped":
            yield "HTCondor discards this route when it loads", "red"
        elif attempt.tests:
            yield from self._tests(attempt.tests)
        elif not attempt.faults:
            yield "has no condition", ""
        for fault in attempt.faults:
            place = "" if fault.span == attempt.span else f"{fault.span}: "
            yield f"{place}{fault.message}", "red"
            if fault.label:
                yield fault.label, "red"

    def _tests(self, tests: Sequence[ClauseReport]) -> Iterator[Cell]:
        shown = tests if self._in_full else tests[:_MOST_TESTS]
        for test in shown:
            if len(line := test.describe(self._clause_width)) <= _TEST_WIDTH:
                yield line, ""
            else:
                verdict, *readings = test.phrases(self._clause_width)
                yield from [(verdict, ""), *((f"  {reading}", "") for reading in readings)]
            if test.remark:
                yield test.remark, _WARNING
        if len(tests) > len(shown):
            yield f"... and {counted(len(tests) - len(shown), 'more clause')}", "dim"

    def _changes(self) -> Iterator[list[Cell]]:
        changes = sorted(self._explanation.changes, key=lambda change: change.attribute.lower())
        shown = [change for change in changes if self._in_full or not change.is_routine]
        for change in shown:
            yield from self._change(change)
        if folded := len(changes) - len(shown):
            yield [(f"... {counted(folded, 'routine change')} (--all lists them)", "dim")]

    def _change(self, change: AttributeChange) -> Iterator[list[Cell]]:
        old, new = contrast(change.old, change.new, self._width)
        new = "(deleted)" if new is None else new
        value = new if old is None else f"{old} -> {new}"
        place = _place(change.span, change.origin, change.transform)
        if len(value) > _VALUE_WIDTH + 4 and old is not None:
            yield [(change.attribute, "bold"), (old, "")]
            yield [GAP, (f"-> {new}", ""), place]
        else:
            yield [(change.attribute, "bold"), (value, ""), place]
        for each in change.site_inputs:
            yield [GAP, (f"from {each.name}", "dim"), (str(each.span), PLACE)]
        for write in change.overwritten:
            lost = "a deletion" if write.new is None else clipped(write.new, self._width)
            yield [GAP, (f"overwrites {lost}", _WARNING), _place(write.span, write.origin, write.transform)]
        if change.remark:
            yield [GAP, (change.remark, _WARNING)]

    def _slurm(self, request: SlurmRequest, only: str = "") -> Iterator[list[Cell]]:
        for directive in request.all_directives:
            if not only or only.lower() in map(str.lower, directive.attributes):
                yield [
                    (clipped(str(directive), self._clause_width), ""),
                    (", ".join(directive.attributes), PLACE),
                ]
        for loss in request.losses:
            if not only or only.lower() == loss.attribute.lower():
                yield from ([(f"lost: {loss.reason}", _WARNING)], [(f"help: {loss.help}", "")])

    def _writes(self, story: AttributeHistory) -> Iterator[_Entry]:
        if story.original is None and not story.writes:
            yield [("the job does not have it, and nothing wrote it", "")], []
            return
        values = [story.original, *(write.new for write in story.writes)]
        places = [("the job", PLACE), *(_place(w.span, w.origin, w.transform) for w in story.writes)]
        statements = ["", *(write.statement for write in story.writes)]
        for at, (value, place, statement) in enumerate(zip(values, places, statements, strict=True)):
            is_last = at == len(story.writes)
            mark = ("final", "bold green") if is_last else ("overwritten", _WARNING)
            shown = "(deleted)" if value is None else clipped(value, self._width)
            if at or value is not None:
                yield (
                    [mark, (shown, ""), place],
                    [(clipped(statement, self._clause_width), "")] * bool(statement),
                )

    def _inputs(self, inputs: Iterable[Input], indent: str = "") -> Iterator[list[Cell]]:
        for each in inputs:
            if each.kind == "test":
                text = f"`{clipped(each.name, self._clause_width)}` was {each.value}"
            elif each.value is None:
                text = f"{each.kind} {each.name} is not set"
            else:
                text = f"{each.kind} {each.name} = {clipped(each.value, self._width)}"
            yield [(indent + text, ""), _place(each.span, each.origin)]
            # The workings of a stock test are the same for every site.
            if self._in_full or each.kind != "test" or each.origin == "site":
                yield from self._inputs(each.inputs, indent + "  ")

    def _misses(self, story: AttributeHistory) -> Iterator[list[Cell]]:
        for miss in story.misses:
            if self._in_full or miss.origin == "site":
                yield [
                    (f"`{clipped(miss.statement, self._clause_width)}`: {miss.reason}", ""),
                    (str(miss.span), PLACE),
                ]
                yield from self._inputs(miss.tests, "  ")


def _place(span: Span | None, origin: Origin, transform: str = "") -> Cell:
    if span is None:
        return {"job": "the job", "router": "the router"}.get(origin, ""), PLACE
    return f"{span} ({transform})" if transform else str(span), PLACE
