"""Rules for conditions that match different jobs from those that their author intended."""

import re
from collections.abc import Iterator
from itertools import islice

from shunter.analysis.attributes import JOB_ATTRIBUTES, SLOT_ATTRIBUTES
from shunter.analysis.def_use import Step, attribute
from shunter.analysis.macro_ast import is_undefined
from shunter.classad.analysis.inference import alternatives
from shunter.classad.analysis.predicates import MATCHES, Predicate, predicates
from shunter.classad.syntax.comparisons import IDENTITIES, IDENTITY_FOR
from shunter.classad.syntax.nodes import Binary, Call, Literal, Node, Reference, references, unwrap, walk
from shunter.classad.values import UNDEFINED
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, warning
from shunter.lint.edits import replaced
from shunter.lint.formulas import Formula
from shunter.lint.rules.expressions.strings import LOSSY_ESCAPE
from shunter.lint.site import Site
from shunter.lint.vocabulary import POLICIES
from shunter.text import closest
from shunter.transform.condition import Condition

_REQUESTS = {"memory": "maxMemory", "cpus": "xcount", "gpus": "RequestGPUs", "disk": "RequestDisk"}
_ALSO_IN_SLOTS = (
    "currenttime",
    "requirements",
    "rank",
    "totalslots",
    "totalloadavg",
    "opsyslongname",
    "opsyslegacy",
)
_PATTERN_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*(\\[A-Za-z.+*?()\[\]{}|$^])")
_ANY_ESCAPE = re.compile(r'(\\[^"])')
_CLASSES = {
    "d": "[0-9]",
    "D": "[^0-9]",
    "w": "[A-Za-z0-9_]",
    "W": "[^A-Za-z0-9_]",
    "s": "[[:space:]]",
    "S": "[^[:space:]]",
}


def undefined_comparisons(site: Site) -> Iterator[Finding]:
    """Report `== undefined` and `!= undefined`, which are never true."""
    values = [
        step.value
        for step in (*site.expression_steps, *(each for each in site.steps if _is_pasted(site, each)))
    ]
    for value in values:
        for node in value.nodes:
            if type(node) is Binary and node.op in IDENTITY_FOR and any(map(is_undefined, node.children())):
                operator, meant = value.operator_of(node), IDENTITY_FOR[node.op]
                yield warning(
                    "compare-undefined",
                    f"`{node.op} undefined` is never true",
                    operator.span(),
                    f"write `{meant}`",
                    label="this gives undefined, whatever the other side is",
                    fix=replaced(operator, meant) if operator.text == node.op else None,
                )


def _is_pasted(site: Site, step: Step) -> bool:
    return step.keyword == "=" and (step.key == "jobfailuretest" or site.flow.is_read(step.key, step.route))


def targets_without_slot(site: Site) -> Iterator[Finding]:
    """Report `TARGET.x` where an expression is evaluated with the job alone."""
    for step in site.expression_steps:
        is_policy = "periodic" in step.name.text.lower() or step.name.text.lower() in POLICIES
        if step.keyword not in ("REQUIREMENTS", "EVALSET", "EVALMACRO") and not is_policy:
            continue
        for reference in step.value.references:
            if reference.prefix == "target" and reference.scope:
                source = step.value.part(reference)
                is_condition = step.keyword == "REQUIREMENTS" or is_policy
                yield warning(
                    "target-undefined",
                    f"{source.text} is always undefined in {step.name.text if is_policy else step.keyword}",
                    source.span(),
                    f"write {reference.name} for the job's attribute"
                    + ("" if is_condition else ", or use SET for the slot's"),
                    label="there is only the job here",
                    fix=replaced(source, step.value.name_of(reference).text)
                    if is_condition or site.is_supplied(reference.name)
                    else None,
                )


def attributes_of_the_other_ad(site: Site) -> Iterator[Finding]:
    """Report a slot's attribute that is looked for in the job, and a job's that is looked for in the slot."""
    for formula in site.formulas:
        value, name = formula.value, formula.name.upper()
        for reference in value.references:
            key, source = reference.name.lower(), value.part(reference)
            is_ability = formula.is_matching and _is_ability(site, reference.name)
            is_of_slot = (
                (is_ability or key in SLOT_ATTRIBUTES) and key != "name" and not _jobs_may_have(formula, key)
            )
            if value.has_fallback(reference) and reference.prefix != "target":
                continue
            if formula.is_matching and reference.prefix == "target":
                if key in JOB_ATTRIBUTES and key not in (*_ALSO_IN_SLOTS, *site.samples.slot_types):
                    yield _other_ad(source, "a job's attribute", "the slot", f"MY.{reference.name}")
                elif not site.is_known(key) and (meant := _slot_attribute_for(reference.name)):
                    message, help = f"no slot has {reference.name}", f"did you mean {meant}?"
                    yield warning("near-miss-name", message, source.span(), help)
            elif formula.is_matching and reference.prefix == "my" and is_of_slot:
                yield _other_ad(source, "a slot's attribute", "the job", f"TARGET.{reference.name}")
            elif (
                is_of_slot and not reference.prefix and (value.evaluates or formula.keyword == "REQUIREMENTS")
            ):
                yield _other_ad(source, "a slot's attribute", "the job", _REQUESTS.get(key, ""))
            elif (
                reference.prefix == "my" and key in JOB_ATTRIBUTES and name.startswith("SUBMIT_REQUIREMENT_")
            ):
                yield _other_ad(source, "a job's attribute", "the schedd's ad", reference.name)


def _is_ability(site: Site, name: str) -> bool:
    """Whether the name reads like one that a site gives its machines, such as HasDocker or
    NODE_IS_HEALTHY.
    """
    return not site.is_known(name) and re.match(r"(?i)has_?[a-z]|node_|.*health", name) is not None


def _jobs_may_have(formula: Formula, key: str) -> bool:
    site = formula.site
    return site.is_mentioned_elsewhere(key) or any(each.key for each in site.flow.writers(attribute(key)))


def _slot_attribute_for(name: str) -> str | None:
    meant = closest(name, (each.name for each in SLOT_ATTRIBUTES.values()), 0.85)
    # Slots have many more attributes than the table, some of them a known name with a word before it.
    return (
        meant
        if meant and name[:3].lower() == meant[:3].lower() and name.lower() not in _ALSO_IN_SLOTS
        else None
    )


def _other_ad(source: SourceText, what: str, where: str, meant: str) -> Finding:
    return warning(
        "target-undefined",
        f"{source.text.rpartition('.')[2]} is {what}, and is looked for in {where} here",
        source.span(),
        f"write {meant}" if meant else "test it in `SET Requirements`, which is evaluated against slots",
        label="always undefined",
        fix=replaced(source, meant) if meant else None,
    )


def router_differences(site: Site) -> Iterator[Finding]:
    """Report a route condition or source constraint that HTCondor's router reads in two different ways.

    That router first selects jobs with one combined query, and then tests each route. In the query, `MY.x` is
    undefined, `Requirements` is not the job's, and strings lose backslashes. Shunter's router has no such
    query, so for a site that runs it these findings are notes.
    """
    conditions = [route.requirements for route in site.routes] + [site.router.table.source_constraint]
    for condition in conditions:
        if condition and site.wrote(condition.span):
            is_route = condition is not site.router.table.source_constraint
            for source, problem, meant in islice(_first_stage_misreadings(condition, is_route), 1):
                yield Finding(
                    "routers-differ",
                    "warning" if site.router.kind == "htcondor" else "note",
                    f"HTCondor's router {problem} when it first looks for jobs to route",
                    source.span(),
                    notes=("it then routes such a job only if another route's condition is true for it",)
                    * is_route,
                    help=f"write `{meant}`" if meant else "write the test without it",
                    fix=replaced(source, meant) if meant else None,
                )


def _first_stage_misreadings(condition: Condition, is_route: bool) -> Iterator[tuple[SourceText, str, str]]:
    """Each place, what the first stage makes of it, and a text that both stages read alike."""
    whole = condition.source
    for reference in references(condition.node):
        source = whole.slice(reference.start, reference.end)
        if reference.name.lower() == "requirements" and is_route and reference.prefix != "target":
            yield source, f"takes `{source.text}` for its own query", ""
        elif reference.prefix == "my":
            yield source, f"finds `{source.text}` undefined", source.text.partition(".")[2]
    if "\\" not in whole.text:
        return
    patterns = {
        id(test.operands[0])
        for node in walk(condition.node)
        for test in predicates(node)
        if test.op == MATCHES
    }
    # Without its backslash a dot matches more, which does no harm where that only makes the condition truer.
    clauses = _positive_clauses(condition.node)
    lenient = {
        id(test.operands[0]) for clause in clauses for test in predicates(clause) if test.op == MATCHES
    }
    for node in walk(condition.node):
        if type(node) is Literal and isinstance(node.value, str):
            source = whole.slice(node.start, node.end)
            escape = (
                LOSSY_ESCAPE
                if id(node) in lenient
                else _PATTERN_ESCAPE
                if id(node) in patterns
                else _ANY_ESCAPE
            )
            if found := escape.search(source.text):
                meant = escape.sub(lambda each: each[0][:-2] + _without_escape(each[1]), source.text)
                is_plain = id(node) in patterns and "\\" not in meant.replace("\\.", "")
                is_plain &= not re.search(r"\[[^]]*\\", source.text)
                yield source, f"drops the backslash of `{found[1]}`", meant if is_plain else ""


def _positive_clauses(node: Node) -> Iterator[Node]:
    """The clauses that are joined to the whole by `&&` and `||` alone."""
    pending = [node]
    while pending:
        if type(node := unwrap(pending.pop())) is Binary and node.op in ("&&", "||"):
            pending += node.children()
        else:
            yield node


def _without_escape(escape: str) -> str:
    return _CLASSES.get(escape[1]) or (
        escape if escape[1].isalpha() or escape[1] == "^" else f"[{escape[1]}]"
    )


def impossible_strings(site: Site) -> Iterator[Finding]:
    """Report a string comparison that can never be equal, such as `toLower(x) =?= "CMS"`.

    The cause is letter case, the length of a `substr`, or a token issuer that is not a URL. A clause that
    repeats the one before it is reported too.
    """
    for formula in site.formulas:
        for node in formula.value.nodes:
            for test in predicates(node):
                for operand, text in zip(test.operands, test.strings(), strict=False):
                    if test.op in ("==", "!=", *IDENTITIES) and (cause := _never_gives(formula, test, text)):
                        message = f'`{formula.value.text(test.subject)}` is never "{text}": {cause}'
                        yield warning("implausible-value", message, formula.value.part(operand).span())
            if type(node) is Binary and node.op in ("&&", "||") and not formula.has_inlined_macros:
                last = unwrap(
                    node.left.right if type(node.left) is Binary and node.left.op == node.op else node.left
                )
                if any(predicates(last)) and formula.value.text(last) == formula.value.text(
                    unwrap(node.right)
                ):
                    span, help = formula.value.part(node.right).span(), "was it meant to test something else?"
                    yield warning("copied-value", "this clause repeats the one before it", span, help)


def _never_gives(formula: Formula, test: Predicate, text: str) -> str:
    match test.subject:
        case Call(name, (_,)) if test.op in IDENTITIES and name.lower() in ("tolower", "toupper"):
            is_lower = name.lower() == "tolower"
            if text != (text.lower() if is_lower else text.upper()):
                return f"it is in {'lower' if is_lower else 'upper'} case"
        case Call(name, (_, _, length)) if name.lower() == "substr":
            if 0 < (most := formula.number(length) or 0) < len(text):
                return f"it has at most {most} characters"
        case Reference(name) if name.lower().endswith("authtokenissuer") and "." in text and ":" not in text:
            return "an issuer is a URL, and starts with `https://`"
        case subject if test.op in IDENTITIES and (domain := formula.domain_of(subject)):
            spelt = [
                each for each in map(str, domain.values) if each.lower() == text.lower() and each != text
            ]
            if spelt:
                return f'`{test.op}` regards case, and it is "{spelt[0]}"'
    return ""


def reversed_choices(site: Site) -> Iterator[Finding]:
    """Report operands in the wrong order, as in `1 ?: RequestCpus` or `Memory < RequestMemory`."""
    for formula in site.formulas:
        value = formula.value
        for node in value.nodes:
            choices = [unwrap(each) for each in alternatives(node)]
            if type(node) is Binary and choices and not formula.has_inlined_macros:
                if formula.constant(choices[0]) not in (None, UNDEFINED) and type(choices[1]) is Reference:
                    message = (
                        f"`{value.text(choices[0])}` is always defined, so {choices[1].name} is never used"
                    )
                    yield _reversed(message, value.part(node), "swap the two sides")
            elif choices and (absent := _choice_when_absent(unwrap(node.children()[0]), choices)):
                yield _reversed(
                    f"this gives {absent.name} just when it is undefined",
                    value.part(node),
                    "swap the two results",
                )
            for subject, op, (other, *_), _ in (
                predicates(node) if formula.is_matching and type(node) is Binary else ()
            ):
                names = [each.name.lower() for each in (subject, other) if type(each) is Reference]
                if op[0] == "<" and len(names) == 2 and names[1] == "request" + names[0]:
                    message = "this asks for a slot that has no more than the job needs"
                    yield _reversed(
                        message, value.part(node), f"write `{value.text(subject)} >= {value.text(other)}`"
                    )


def _reversed(message: str, source: SourceText, help: str) -> Finding:
    return warning("reversed-test", message, source.span(), help)


def _choice_when_absent(test: Node, choices: list[Node]) -> Reference | None:
    """The attribute that a conditional tests for being undefined, if it then chooses that attribute."""
    match test:
        case Call(name, (Reference() as tested,)) if name.lower() == "isundefined":
            chosen = choices[0]
        case Binary(op, Reference() as tested, other) if op in IDENTITIES and is_undefined(other):
            chosen = choices[op == "=!="]
        case _:
            return None
    return tested if chosen == tested else None
