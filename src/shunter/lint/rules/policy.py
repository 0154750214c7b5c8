"""Rules for the schedd's hold, release and remove policy, its submit requirements, and a route's policy."""

import re
from collections.abc import Iterator

from shunter.analysis.attributes import CONDITION, STRING
from shunter.analysis.def_use import attribute
from shunter.analysis.inlining import inline_macros
from shunter.analysis.macro_ast import MaskedExpression
from shunter.classad.ad import Ad
from shunter.classad.analysis.predicates import own_attributes, predicates
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.syntax.nodes import (
    ELVIS,
    Binary,
    Literal,
    Node,
    Reference,
    operands,
    references,
    unwrap,
    walk,
)
from shunter.classad.syntax.parser import ParseError, parse, parse_whole
from shunter.classad.values import is_true
from shunter.config.macros import find_macros
from shunter.config.table import Definition
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, ShunterError, Span, warning
from shunter.lint.edits import quoted, replaced, wrapped
from shunter.lint.formulas import Formula
from shunter.lint.samples import Probe, Sample
from shunter.lint.schedd import ScheddSite
from shunter.lint.site import Site
from shunter.lint.value_hints import find_hint
from shunter.lint.vocabulary import PAST_TIMES, setting_domain
from shunter.policy.forecast import entering
from shunter.policy.rules import HELD, IDLE, RUNNING, JobPolicy, PolicyRule, fire
from shunter.routing.eligibility import SOURCE_CONSTRAINT
from shunter.submit.schedd import REQUIREMENT_PREFIX, RejectedError

_HOLD = "SYSTEM_PERIODIC_HOLD"
_STOCK_HOLD_FAULT = "$(JobStatus != 3)"
_STOCK_HOLD_REMEDY = f"set `{_HOLD} = JobStatus != 3 && ($(HOLD_CLAUSE_1) || $(HOLD_CLAUSE_2))`"
_USAGE = {"memoryusage", "residentsetsize", "diskusage", "remotewallclocktime"}
_LEAST_LIMITS = {"memoryusage": 200, "residentsetsize": 200_000, "imagesize": 200_000, "diskusage": 200_000}
_ATTEMPTS = {"numholds", "numjobstarts", "jobruncount", "numsystemholds"}
_RUN_TIMES = {"batchruntime", "maxwalltime", "routed_job_max_time"}
# By the policy's name and its constant value.
_ENDLESS = {
    ("periodicrelease", True): "every held job is released at once, however often it fails",
    ("onexitremove", False): "no job ever leaves the queue: each is run again when it ends",
    ("onexithold", True): "every job is held when it ends",
    ("jobfailuretest", True): "every job counts as a failure, so the route is throttled",
}
# By the policy's name, and the attribute and number that it compares.
_FUTILE: dict[tuple[object, ...], str] = {
    ("jobfailuretest", "exitcode", 0): "this counts the jobs that succeed as failures",
    ("onexithold", "exitcode", 0): "this holds the jobs that succeed",
    (
        "periodicrelease",
        "holdreasoncode",
        1,
    ): "no policy releases a job that its user held, which is what code 1 means",
}
_OPTIONAL_REQUESTS = ("xcount", "maxmemory", "maxwalltime", "batchruntime", "requestgpus")
_STATES = {IDLE: "arrives", RUNNING: "starts"}


def unparsable_settings(site: ScheddSite) -> Iterator[Finding]:
    """Report a policy or a submit requirement that does not parse, which the schedd leaves out."""
    for definition, value in site.settings.items():
        name = definition.name.upper()
        # The router's loader reports the first. The second may be a size with a unit.
        if name == SOURCE_CONSTRAINT or name.startswith("JOB_DEFAULT_"):
            continue
        text = site.setting(name)
        try:
            parse(text or "true", old=True)
        except ParseError as error:
            yield _unparsable(site, definition, value, error)


def _unparsable(site: ScheddSite, definition: Definition, value: SourceText, error: ParseError) -> Finding:
    name, is_own = definition.name, site.wrote(definition.span)
    is_submits = name.upper().startswith(("APPEND_", "DEFAULT_RANK"))
    finding = Finding(
        "bad-policy",
        "error" if is_own else "note",
        f"{name} does not parse, so {'every condor_submit fails' if is_submits else 'the schedd ignores it'}",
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
        is_empty = not definition.previous if is_itself else not site.config.lookup(macro.body)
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
    """Report, as a note, a SYSTEM_PERIODIC_REMOVE that replaces the CE's stock one and does not extend it."""
    own = site.config.definition("SYSTEM_PERIODIC_REMOVE")
    is_new = (
        own and site.wrote(own.span) and own.value is own.written and "REMOVE_CLAUSE" not in own.value.text
    )
    if own and is_new and site.routing.routes and not all(site.wrote(each.span) for each in own.history()):
        message = "this drops the CE's own clauses, which remove jobs that are long held, done or overdue"
        help = "to keep them, start the value with `$(SYSTEM_PERIODIC_REMOVE) ||`"
        yield Finding("stock-list-replaced", "note", message, own.span, help=help)


def untested_states(site: Site) -> Iterator[Finding]:
    """Report a JobStatus test that can never be true in a periodic hold or release expression.

    Hold expressions are never evaluated on held jobs, and release expressions only on held jobs.
    """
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
                        yield warning("bad-policy", message + ", so this never holds", span, help)


def instant_policies(site: Site) -> Probe[tuple[PolicyRule, int, object]]:
    """Build a search of the sample jobs for policies that hold or remove a job as it arrives or starts.

    It yields the policy rule, the JobStatus in which it fires, and the route, which is None for a system
    policy that fires on the source job.
    """
    config = site.schedd_rules.config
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
            for state in _STATES:
                then = _in_state(site, job, state)
                if rule := next((each for each in tested if fire(each, then, site.context)), None):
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
        clauses = [] if route else _holding_clauses(site, rule, _in_state(site, sample.job, state))
        related = tuple((each, "this holds") for each in clauses if span and each[:2] != span[:2])
        help = "`shunter explain` shows the values"
        yield warning("job-refused", message, span, help, related=related)


def _in_state(site: Site, job: Ad, state: int) -> Ad:
    """The job as it is when it arrives or starts."""
    now = int(site.context.clock())
    job = entering(job, IDLE, now).without(["x509userproxyexpiration"])
    return entering(job, RUNNING, now) | Ad.of({"RoutedToJobId": "1.0"}) if state == RUNNING else job


def _holding_clauses(site: Site, rule: PolicyRule, job: Ad) -> list[Span]:
    config = site.schedd_rules.config
    value = rule.source and MaskedExpression(
        inline_macros(rule.source, lambda macro: config.source(macro.body))
    )
    return [
        value.part(clause).span()
        for clause in (operands(value.tree, "||") if value and value.tree else ())
        if value and is_true(evaluate_or_error(compile_expression(clause), job, None, site.context))
    ][:1]


def rejecting_lines(site: Site) -> Probe[Span | None]:
    """Build a search of the sample jobs that yields the span of each line at which the schedd rejects one.

    The line is in a submit requirement or a failing job transform. The span is None if unknown.
    """
    rules = site.schedd_rules

    def probe(sample: Sample) -> Iterator[Span | None]:
        if (rules.requirements or rules.transforms) and (rejection := rules.admit(sample.job).rejection):
            yield rejection.span

    return probe


def rejected_jobs(site: Site) -> Iterator[Finding]:
    """Report a line for which the schedd would reject a sample job."""
    for span, sample in site.witnesses(rejecting_lines).items():
        if rejection := site.schedd_rules.admit(sample.job).rejection:
            yield warning("job-refused", RejectedError(rejection, sample.label).message, span)


def backward_policies(site: Site) -> Iterator[Finding]:
    """Report a periodic policy whose test is reversed, or that measures a job's run from the wrong moment."""
    for formula in site.formulas:
        name = formula.name.lower().replace("_", "").removeprefix("system")
        if not name.startswith("periodic") or formula.domain is not CONDITION or not formula.value.tree:
            continue
        for option in operands(formula.value.tree, "||"):
            for clause in operands(option, "&&"):
                if problem := _backward_clause(formula, option, clause, "release" in name):
                    yield warning("bad-policy", problem[0], formula.value.part(clause).span(), problem[1])


def _backward_clause(
    formula: Formula, option: Node, clause: Node, is_release: bool
) -> tuple[str, str] | None:
    for subject, op, others, _ in predicates(clause) if type(clause) is Binary else ():
        measured, limit = (
            _names(formula, subject),
            {name for each in others for name in _names(formula, each)},
        )
        is_age = type(subject) is Binary and subject.op == "-" and bool(measured & PAST_TIMES)
        is_alone = (
            len([each for each in operands(option, "&&") if _names(formula, each) != {"jobstatus"}]) == 1
        )
        if op[0] == "<" and (is_age or (measured & _USAGE and type(others[0]) is Reference)) and is_alone:
            return (
                f"{formula.name} acts on jobs that are within this limit, and spares those past it",
                "write `>`",
            )
        least = (
            _LEAST_LIMITS.get("".join(measured), 0) if formula.domain_of(operands(subject, ELVIS)[0]) else 0
        )
        if op[0] == ">" and is_alone and not is_release and 1 < (formula.number(others[0]) or 0) < least:
            unit = "megabytes" if least < 1000 else "kilobytes"
            return (
                f"`{formula.value.text(subject)}` is in {unit}, so nearly every job is past this",
                "convert it",
            )
        if (
            op[0] == ">"
            and is_release
            and measured
            and measured <= _ATTEMPTS
            and (formula.number(others[0]) or 0) > 1
        ):
            return "this releases a job only after that many attempts, and then for ever", "write `<`"
        if op[0] == ">" and is_age and limit & _RUN_TIMES and not is_release:
            if "qdate" in measured and _is_for_running_jobs(formula, option):
                return "this counts the wait in the queue as running time", "measure from JobCurrentStartDate"
            if "enteredcurrentstatus" in measured and "jobstatus" not in _names(
                formula, formula.value.tree or option
            ):
                return "this also counts the time that a job is idle or held", "add `JobStatus == 2 &&`"
    return None


def _names(formula: Formula, node: Node) -> set[str]:
    macros = {
        macro.body.lower().removeprefix("my.")
        for each in walk(node)
        if (macro := formula.value.macro_at(each))
    }
    return macros | {each.name.lower() for each in references(node) if not formula.value.holds_macro(each)}


def _is_for_running_jobs(formula: Formula, option: Node) -> bool:
    tests = (test for clause in operands(option, "&&") for test in predicates(clause))
    return any(
        own_attributes(each.subject) == ["jobstatus"] and formula.number(each.operands[0]) == RUNNING
        for each in tests
        if each.operands
    )


def narrowed_policies(site: ScheddSite) -> Iterator[Finding]:
    """Report a SYSTEM_PERIODIC policy that is extended with `&&` where `||` seems to be meant."""
    for definition in site.settings:
        found = re.match(rf"(?i)\(?\$\({re.escape(definition.name)}\)\)?\s*(&&)", definition.written.text)
        if found and definition.name.upper().startswith("SYSTEM_PERIODIC") and site.wrote(definition.span):
            source = definition.written.slice(*found.span(1))
            added = inline_macros(
                definition.written.slice(found.end()), lambda macro: site.config.source(macro.body)
            )
            if re.search(r"(?i)JobStatus\s*=.?=|time\(\)", added.text):
                message = "with `&&`, a job must meet the earlier policy and this rule at once"
                yield warning("bad-policy", message, source.span(), "write `||`", fix=replaced(source, "||"))


def unconditional_policies(site: Site) -> Iterator[Finding]:
    """Report a job policy that is a harmful constant, such as `PeriodicRelease = true`, or a futile test.

    The futile tests treat `ExitCode == 0` as failure, or try to release a job that its user held.
    """
    for formula in site.formulas:
        name, tree = formula.name.lower().replace("_", "").removeprefix("system"), formula.value.tree
        if tree is None or formula.domain is not CONDITION or (formula.step and formula.step.path):
            continue
        problem = (
            _ENDLESS.get((name, formula.constant(tree) is True)) if type(unwrap(tree)) is Literal else None
        )
        for clause in operands(tree, "&&"):
            for subject, op, values, _ in predicates(clause):
                test = (name, *own_attributes(subject), *map(formula.number, values))
                problem = problem or (
                    _FUTILE.get(test) if op in ("==", "=?=") and _is_all(tree, clause) else None
                )
        if problem:
            yield warning("bad-policy", problem, formula.value.source.span())


def _is_all(tree: Node, clause: Node) -> bool:
    """Whether the other clauses only ask for the job's state."""
    others = (each for each in operands(tree, "&&") if each is not clause)
    return all(reference.name.lower() == "jobstatus" for each in others for reference in references(each))


def limits_on_optional_requests(site: ScheddSite) -> Iterator[Finding]:
    """Report a submit requirement such as `xcount <= 8`, which also rejects jobs that lack the attribute."""
    for formula in site.formulas:
        if not formula.name.upper().startswith(REQUIREMENT_PREFIX) or formula.domain is not CONDITION:
            continue
        for clause in operands(formula.value.tree, "&&") if formula.value.tree else ():
            for subject, op, _, _ in predicates(clause):
                if type(subject) is not Reference or op[0] != "<" or formula.value.has_fallback(subject):
                    continue
                key = subject.name.lower()
                if key in _OPTIONAL_REQUESTS and not site.flow.writers(attribute(key)):
                    source = formula.value.part(subject)
                    message = (
                        f"{formula.name} is undefined for a job with no {subject.name}, which rejects it"
                    )
                    meant = f"({source.text} ?: 0)"
                    yield warning(
                        "job-refused", message, source.span(), f"write `{meant}`", fix=replaced(source, meant)
                    )
