"""Rules for the schedd's hold, release and remove policy, its submit requirements, and a route's policy."""

from collections.abc import Iterator

from shunter.analysis.attributes import STRING
from shunter.analysis.def_use import attribute
from shunter.analysis.macro_ast import parse_whole
from shunter.classad.ad import Ad
from shunter.classad.analysis.predicates import own_attributes, predicates
from shunter.classad.eval.context import Context
from shunter.classad.syntax.nodes import operands
from shunter.classad.syntax.parser import ParseError, parse
from shunter.config.macros import find_macros
from shunter.config.table import Definition
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, ShunterError, Span
from shunter.lint.edits import quoted, wrapped
from shunter.lint.samples import Probe, Sample
from shunter.lint.schedd import ScheddSite
from shunter.lint.site import Site
from shunter.lint.value_hints import find_hint
from shunter.lint.vocabulary import setting_domain
from shunter.policy.forecast import entering
from shunter.policy.rules import HELD, IDLE, RUNNING, JobPolicy, PolicyRule, fire
from shunter.routing.eligibility import SOURCE_CONSTRAINT
from shunter.submit.schedd import RejectedError

_HOLD = "SYSTEM_PERIODIC_HOLD"
_STOCK_HOLD_FAULT = "$(JobStatus != 3)"
_STOCK_HOLD_REMEDY = f"set `{_HOLD} = JobStatus != 3 && ($(HOLD_CLAUSE_1) || $(HOLD_CLAUSE_2))`"
_STATES = {IDLE: "arrives", RUNNING: "starts"}


def unparsable_settings(site: ScheddSite) -> Iterator[Finding]:
    """Report a policy or a submit requirement that does not parse, which the schedd leaves out."""
    for definition, value in site.settings.items():
        name = definition.name.upper()
        # The router's loader reports the first. The second may be a size with a unit.
        if name == SOURCE_CONSTRAINT or name.startswith("JOB_DEFAULT_"):
            continue
        text = site.config.get(name)
        try:
            parse(text or "true", old=True)
        except ParseError as error:
            yield _unparsable(site, definition, value, error)


def _unparsable(site: ScheddSite, definition: Definition, value: SourceText, error: ParseError) -> Finding:
    name, is_own = definition.name, site.wrote(definition.span)
    finding = Finding(
        "bad-policy",
        "error" if is_own else "note",
        f"{name} does not parse, so the schedd ignores it",
        definition.span,
        error.message,
        help=error.help,
    )
    if _STOCK_HOLD_FAULT in value.text:
        note = (
            f"the CE's own {_HOLD} starts with `{_STOCK_HOLD_FAULT}`, which is no macro, so it holds no job"
        )
        return finding._replace(
            label="", notes=(note,), help=_STOCK_HOLD_REMEDY + ", with any clauses of your own"
        )
    for macro in find_macros(definition.written.text):
        is_itself = macro.body.lower() == name.lower()
        is_empty = not definition.previous if is_itself else not site.config.is_defined(macro.body)
        if is_empty and not macro.function and macro.default is None:
            stock = f"a stock CE's {_HOLD} does not parse either, so it cannot be extended"
            return finding._replace(
                span=definition.written.span(macro.start, macro.end),
                label="this is empty",
                notes=(stock,) * (is_itself and name.upper() == _HOLD),
                help="write the whole expression out" if is_itself else f"define {macro.body}",
            )
    if setting_domain(name) is STRING and '"' not in value.text:
        return finding._replace(help=f"write `{quoted(value.text)}`", fix=wrapped(value, '"', '"'))
    related = ((definition.span, "it is part of this setting"),)
    # A fault in a macro is best found in that macro's own text, where its brackets must balance.
    parts = [
        each.value
        for macro in find_macros(definition.value.text)
        if (each := site.config.definition(macro.body))
    ]
    for part in (*parts, definition.value, value):
        if not parse_whole(part.text) and (hint := find_hint(name, part, None)):
            span = hint.source.span()
            finding = finding._replace(span=span, label=hint.problem, help=hint.help, fix=hint.fix)
            return finding._replace(related=related * (span[:2] != definition.span[:2]))
    return finding


def replaced_removal(site: ScheddSite) -> Iterator[Finding]:
    """Note a SYSTEM_PERIODIC_REMOVE that takes the place of the CE's own."""
    own = site.config.definition("SYSTEM_PERIODIC_REMOVE")
    is_new = (
        own and site.wrote(own.span) and own.value is own.written and "REMOVE_CLAUSE" not in own.value.text
    )
    if own and is_new and site.routing.routes and not all(site.wrote(each.span) for each in own.history()):
        message = "this drops the CE's own clauses, which remove jobs that are long held, done or overdue"
        help = "to keep them, start the value with `$(SYSTEM_PERIODIC_REMOVE) ||`"
        yield Finding("stock-list-replaced", "note", message, own.span, help=help)


def untested_states(site: Site) -> Iterator[Finding]:
    """Report a clause for a state in which its policy is never tested, such as holding a held job."""
    for formula in site.formulas:
        name = formula.name.lower().replace("_", "").removeprefix("system")
        is_release = name.startswith("periodicrelease")
        if not (is_release or name.startswith("periodichold")) or name.endswith(("reason", "subcode")):
            continue
        for option in operands(formula.value.tree, "||") if formula.value.tree else ():
            for clause in operands(option, "&&"):
                for subject, op, values, _ in predicates(clause):
                    states = [formula.number(each) for each in values if op in ("==", "=?=")]
                    is_untested = all(state and (state == HELD) != is_release for state in states)
                    if own_attributes(subject) == ["jobstatus"] and states and is_untested:
                        message = f"{formula.name} is {'only' if is_release else 'never'} tested on held jobs"
                        help = "JobStatus is 1 for an idle job, 2 for a running one and 5 for a held one"
                        span = formula.value.part(clause).span()
                        yield Finding(
                            "bad-policy", "warning", message + ", so this never holds", span, help=help
                        )


def _stopped_clock(site: Site) -> tuple[Context, int]:
    now = int(site.context.clock())
    return Context(
        site.context.maps, lambda: now, lambda: 0.5, site.context.user_home, release=site.context.release
    ), now


def instant_policies(site: Site) -> Probe[tuple[PolicyRule, int, object]]:
    """Search the samples for jobs that a policy holds or removes the moment they arrive or start."""
    config, (context, now) = site.schedd_rules.config, _stopped_clock(site)
    try:
        rules = [each for each in JobPolicy(config).rules if each.action != "release"]
    except ShunterError:
        rules = []
    system = [each for each in rules if each.source and site.wrote(config.value_span(each.name))]
    written = [each for each in rules if any(map(site.is_own, site.flow.writers(attribute(each.name))))]

    def probe(sample: Sample) -> Iterator[tuple[PolicyRule, int, object]]:
        route, routed = sample.outcome.route, sample.outcome.ad
        own = [each for each in written if routed and routed.text(each.name) != sample.job.text(each.name)]
        for job, tested, place in ((sample.job, system, None), (routed, own, route)):
            if job is None or not tested:
                continue
            job = entering(job, IDLE, now).without(["x509userproxyexpiration"])
            for state in _STATES:
                if state == RUNNING:
                    job = entering(job, RUNNING, now) | Ad.of({"RoutedToJobId": "1.0"})
                if rule := next((each for each in tested if fire(each, job, context)), None):
                    yield rule, state, place
                    break

    return probe


def policies_that_fire_at_once(site: Site) -> Iterator[Finding]:
    """Report a policy that holds or removes a sample job as soon as it arrives or starts."""
    for (rule, state, route), sample in site.witnesses(instant_policies).items():
        span = site.schedd_rules.config.value_span(rule.name)
        if route and sample.outcome.route:
            writers = site.flow.writers(attribute(rule.name), sample.outcome.route.transform)
            span = next((each.value.source.span() for each in reversed(writers) if site.is_own(each)), None)
        message = f"{rule.name} {rule.action}s job {sample.label} as soon as it {_STATES[state]}"
        yield Finding("job-refused", "warning", message, span, help="`shunter explain` shows the clause")


def rejecting_lines(site: Site) -> Probe[Span | None]:
    """Search the samples for jobs that a submit requirement or a failing job transform rejects."""
    rules = site.schedd_rules

    def probe(sample: Sample) -> Iterator[Span | None]:
        if (rules.requirements or rules.transforms) and (rejection := rules.admit(sample.job).rejection):
            yield rejection.span

    return probe


def rejected_jobs(site: Site) -> Iterator[Finding]:
    """Report a line for which the schedd would reject a sample job."""
    for span, sample in site.witnesses(rejecting_lines).items():
        if rejection := site.schedd_rules.admit(sample.job).rejection:
            yield Finding("job-refused", "warning", RejectedError(rejection, sample.label).message, span)
