"""Conditions that hold for other jobs than they seem to."""

import re
from collections.abc import Iterator
from itertools import islice

from shunter.classad.functions.registry import FUNCTION_NAMES, find_function
from shunter.classad.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Call,
    Conditional,
    Literal,
    Node,
    Unary,
    operands,
    references,
    unwrap,
)
from shunter.diagnostics import Finding
from shunter.lint.edits import replaced
from shunter.lint.expressions import COMPARISONS, IDENTITIES, Template, is_undefined
from shunter.lint.kinds import NUMERIC, Kinds
from shunter.lint.samples import Sample
from shunter.lint.site import Site
from shunter.lint.spelling import closest
from shunter.lint.steps import CHOICE, Step
from shunter.routing.eligibility import SOURCE_CONSTRAINT
from shunter.routing.route import Route

_IDENTITY = {"==": "=?=", "!=": "=!="}
_LETTERS = re.compile("[A-Za-z]+")


def undefined_comparisons(site: Site) -> Iterator[Finding]:
    values = [step.value for step in site.steps if step.has_expression or _is_pasted(site, step)]
    values += [Template(each.value) for each in site.definitions if each.name.upper() == SOURCE_CONSTRAINT]
    for value in values:
        for node in value.nodes:
            if type(node) is Binary and node.op in _IDENTITY and any(map(is_undefined, node.children())):
                operator, meant = value.operator_of(node), _IDENTITY[node.op]
                yield Finding(
                    "compare-undefined",
                    "warning",
                    f"`{node.op} undefined` is never true",
                    operator.span(),
                    "this gives undefined, whatever the other side is",
                    help=f"write `{meant}`",
                    fix=replaced(operator, meant) if operator.text == node.op else None,
                )


def _is_pasted(site: Site, step: Step) -> bool:
    return step.keyword == "=" and (step.key == "jobfailuretest" or site.flow.is_read(step.key, step.route))


def unknown_functions(site: Site) -> Iterator[Finding]:
    for step in site.steps:
        for node in step.value.nodes if step.has_expression else ():
            if type(node) is Call and "____" not in node.name and find_function(node.name) is None:
                name = step.value.source.slice(node.start, node.start + len(node.name))
                meant = closest(node.name, FUNCTION_NAMES)
                message = f"there is no function {node.name}, so this is always an error"
                help = f"did you mean {meant}?" if meant else ""
                yield Finding("unknown-function", "warning", message, name.span(), help=help)


def targets_without_slot(site: Site) -> Iterator[Finding]:
    for step in site.steps:
        if step.keyword not in ("REQUIREMENTS", "EVALSET", "EVALMACRO"):
            continue
        for reference in step.value.references:
            if reference.prefix == "target" and reference.scope:
                source = step.value.part(reference)
                is_condition = step.keyword == "REQUIREMENTS"
                yield Finding(
                    "target-undefined",
                    "warning",
                    f"{source.text} is always undefined in {step.keyword}",
                    source.span(),
                    "there is only the job here",
                    help=f"write {reference.name} for the job's attribute"
                    + ("" if is_condition else ", or use SET for the slot's"),
                    fix=replaced(source, step.value.name_of(reference).text)
                    if is_condition or site.is_supplied(reference.name)
                    else None,
                )


def numeric_conditions(site: Site) -> Iterator[Finding]:
    for step in site.steps:
        if step.keyword != "REQUIREMENTS" or "?" not in step.value.masked.replace("=?=", ""):
            continue
        kinds = Kinds(site, step.value, step)
        for clause in _clauses(step.value.tree):
            if number := _stray_number(clause, kinds):
                yield Finding(
                    "ternary-precedence",
                    "warning",
                    f"this can yield `{step.value.text(number)}`, and any number but 0 counts as true",
                    step.value.part(number).span(),
                    notes=("`a ? b : c > d` compares only `c`",),
                    help="put the whole choice in parentheses, and compare that",
                )


def _clauses(tree: Node | None) -> Iterator[Node]:
    """The parts whose truth is asked for."""
    pending = [tree] if tree else []
    while pending:
        match node := unwrap(pending.pop()):
            case Binary("&&" | "||") | Unary("!"):
                pending += node.children()
            case Conditional(_, then, otherwise):
                yield node
                pending += then, otherwise
            case _:
                yield node


def _stray_number(clause: Node, kinds: Kinds) -> Node | None:
    match clause:
        case Conditional(_, first, second):
            pass
        case Binary(op, first, second) if op == LOOSE_ELVIS:
            pass
        case Binary(op, _, second) if op == ELVIS:
            return (
                second if type(second) is Literal and type(second.value) is int and second.value > 1 else None
            )
        case _:
            return None
    is_split = type(second) is Binary and second.op in (*COMPARISONS, *IDENTITIES)
    if is_split and not any(references(second)):
        return first
    is_zero = [type(arm) is Literal and arm.value == 0 for arm in (first, second)]
    if kinds.of(first) in NUMERIC and kinds.of(second) in NUMERIC and not any(is_zero):
        return first
    for arm in (first, second):
        is_truth = type(arm) is Literal and (arm.value == 0 or (arm.value == 1 and not is_split))
        if kinds.of(arm) in NUMERIC and not is_truth and (is_split or type(arm) is Literal):
            return arm
    return None


def _route_conditions(site: Site) -> Iterator[tuple[Step, Route]]:
    for step in site.steps:
        if step.phase == CHOICE:
            yield from ((step, route) for route in site.routes_of(step) if step.subject is route.requirements)


def _passed_over(site: Site, route: Route) -> Iterator[Sample]:
    """The samples that were tried against the route and went on."""
    position = {each: at for at, each in enumerate(site.routes)} if site.samples.jobs else {}
    for sample in site.samples.jobs:
        taken = sample.outcome.route
        if position[taken] > position[route] if taken else site.router.why_ineligible(sample.job) is None:
            yield sample


def case_only_misses(site: Site) -> Iterator[Finding]:
    for step, route in _route_conditions(site) if site.samples.jobs else ():
        words = {
            word.lower(): (word, node)
            for node in step.value.strings()
            for word in (
                str(node.value),
                *re.split(r"[\s,]+", str(node.value)),
                *_LETTERS.findall(str(node.value)),
            )
        }
        names = dict.fromkeys(use.name.text for use in step.uses)
        samples = _passed_over(site, route) if words else ()
        misses = (_case_miss(site, step, route, sample, name, words) for sample in samples for name in names)
        yield from islice(filter(None, misses), 1)


def _case_miss(
    site: Site, step: Step, route: Route, sample: Sample, name: str, words: dict[str, tuple[str, Literal]]
) -> Finding | None:
    actual = (sample.job.text(name) or "")[1:-1]
    # A pattern spells out only a part of the value.
    parts = (part for part in (actual, *_LETTERS.findall(actual)) if part.lower() in words)
    if (part := next(parts, None)) is None or route.requirements is None:
        return None
    word, node = words[part.lower()]
    if word == part:
        return None
    respelt, wanted = sample.job.copy(), actual.replace(part, word)
    respelt.set(name, wanted)
    if not route.requirements.holds(respelt, site.router.context):
        return None
    call = step.value.parents.get(id(node))
    return Finding(
        "case-only-miss",
        "warning",
        f'job {sample.label} misses route {route.name} only because its {name} is "{actual}", not "{wanted}"',
        step.value.part(node).span(),
        "compared with regard to case",
        help='a third argument of `"i"` makes `regexp` ignore case'
        if type(call) is Call and call.name.lower() == "regexp"
        else f'`({name} == "{wanted}") =?= true` ignores case, as `stringListIMember` does',
    )


def proxy_only_conditions(site: Site) -> Iterator[Finding]:
    conditions = list(_route_conditions(site))
    minds_tokens = any("authtoken" in use.key for step, _ in conditions for use in step.uses)
    for step, route in conditions:
        proxy = next((use for use in step.uses if use.key.startswith("my.x509")), None)
        if proxy is None or step.value.tree is None or not _needs_proxy(step.value.tree):
            continue
        # Once some route tests tokens, the site has plainly decided where those jobs go.
        harmed = (
            sample
            for sample in _passed_over(site, route)
            if ("AuthTokenIssuer" in sample.job or "AuthTokenSubject" in sample.job)
            and proxy.name.text not in sample.job
            and not minds_tokens
            and not (sample.outcome.route and sample.outcome.route.requirements)
        )
        sample = next(harmed, None)
        yield Finding(
            "proxy-only",
            "warning" if sample else "note",
            f"a job that comes with a token and no proxy cannot match route {route.name}",
            proxy.name.span(),
            "only a proxy gives this attribute",
            notes=(f"job {sample.label} has only a token, and {_fate(sample)}",) if sample else (),
            help="accept its AuthTokenIssuer or AuthTokenSubject as well",
        )


def _fate(sample: Sample) -> str:
    return f"goes to route {sample.outcome.route.name}" if sample.outcome.route else "is not routed"


def _needs_proxy(tree: Node) -> bool:
    def is_proxy_test(node: Node) -> bool:
        names = [each.name.lower() for each in references(node)]
        is_negative = type(node) is Unary or (type(node) is Binary and node.op == "=!=") != _tests_absence(
            node
        )
        return bool(names) and all(name.startswith("x509") for name in names) and not is_negative

    return all(any(map(is_proxy_test, operands(option, "&&"))) for option in operands(tree, "||"))


def _tests_absence(node: Node) -> bool:
    is_call = type(node) is Call and node.name.lower() == "isundefined"
    return is_call or (type(node) is Binary and any(map(is_undefined, node.children())))
