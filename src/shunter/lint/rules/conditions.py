"""Rules for conditions that hold for other jobs than they seem to."""

import re
from collections.abc import Iterator
from itertools import islice

from shunter.analysis.attributes import JOB_ATTRIBUTES, SLOT_ATTRIBUTES
from shunter.analysis.def_use import Step, attribute
from shunter.analysis.macro_ast import ARITHMETIC, is_undefined
from shunter.classad.analysis.predicates import MATCHES, predicates
from shunter.classad.analysis.types import Type
from shunter.classad.syntax.comparisons import COMPARISONS, IDENTITIES, IDENTITY_FOR, MIRRORED
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Conditional,
    Literal,
    Node,
    Parenthesized,
    Unary,
    operands,
    references,
    unwrap,
    walk,
)
from shunter.config.text import SourceText
from shunter.diagnostics import Finding
from shunter.lint.edits import replaced
from shunter.lint.formulas import Formula
from shunter.lint.rules.strings import LOSSY_ESCAPE
from shunter.lint.site import Site
from shunter.lint.spelling import closest
from shunter.lint.vocabulary import POLICIES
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
_IDENTITY = {"authtokenissuer", "x509userproxyvoname"}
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
    values = [step.value for step in site.steps if step.has_expression or _is_pasted(site, step)]
    for value in values:
        for node in value.nodes:
            if type(node) is Binary and node.op in IDENTITY_FOR and any(map(is_undefined, node.children())):
                operator, meant = value.operator_of(node), IDENTITY_FOR[node.op]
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


def targets_without_slot(site: Site) -> Iterator[Finding]:
    """Report `TARGET.x` where an expression is evaluated with the job alone."""
    for step in site.steps:
        is_policy = "periodic" in step.name.text.lower() or step.name.text.lower() in POLICIES
        if step.keyword not in ("REQUIREMENTS", "EVALSET", "EVALMACRO") and not is_policy:
            continue
        for reference in step.value.references:
            if reference.prefix == "target" and reference.scope:
                source = step.value.part(reference)
                is_condition = step.keyword == "REQUIREMENTS" or is_policy
                yield Finding(
                    "target-undefined",
                    "warning",
                    f"{source.text} is always undefined in {step.name.text if is_policy else step.keyword}",
                    source.span(),
                    "there is only the job here",
                    help=f"write {reference.name} for the job's attribute"
                    + ("" if is_condition else ", or use SET for the slot's"),
                    fix=replaced(source, step.value.name_of(reference).text)
                    if is_condition or site.is_supplied(reference.name)
                    else None,
                )


def numeric_conditions(site: Site) -> Iterator[Finding]:
    """Report a condition that yields a number because `? :` binds more loosely than its author thought."""
    for step in site.steps:
        if step.keyword != "REQUIREMENTS" or "?" not in step.value.masked.replace("=?=", ""):
            continue
        formula = site.formula_at(step)
        for clause in _clauses(step.value.tree):
            if number := _stray_number(clause, formula):
                yield Finding(
                    "ternary-precedence",
                    "warning",
                    f"this can yield `{step.value.text(number)}`, and any number but 0 counts as true",
                    step.value.part(number).span(),
                    notes=("`a ? b : c > d` compares only `c`",),
                    help="put the whole choice in parentheses, and compare that",
                )


def _clauses(tree: Node | None) -> Iterator[Node]:
    """The parts of a condition that are taken as true or false."""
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


def _stray_number(clause: Node, formula: Formula) -> Node | None:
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
    if _is_number(formula, first) and _is_number(formula, second) and not any(is_zero):
        return first
    for arm in (first, second):
        is_truth = type(arm) is Literal and (arm.value == 0 or (arm.value == 1 and not is_split))
        if _is_number(formula, arm) and not is_truth and (is_split or type(arm) is Literal):
            return arm
    return None


def _is_number(formula: Formula, node: Node) -> bool:
    return bool(formula.type(node) & Type.NUMBER) and not formula.type(node) & (Type.BOOLEAN | Type.STRING)


def attributes_of_the_other_ad(site: Site) -> Iterator[Finding]:
    """Report a slot's attribute that is looked for in the job, and a job's that is looked for in the slot."""
    for formula in site.formulas:
        value, name = formula.value, formula.name.upper()
        for reference in value.references:
            key, source = reference.name.lower(), value.part(reference)
            is_of_slot = key in SLOT_ATTRIBUTES and key != "name" and not _jobs_may_have(formula, key)
            if value.has_fallback(reference) and reference.prefix != "target":
                continue
            if formula.is_matching and reference.prefix == "target":
                if key in JOB_ATTRIBUTES and key not in (*_ALSO_IN_SLOTS, *site.samples.slot_types):
                    yield _other_ad(source, "a job's attribute", "the slot", f"MY.{reference.name}")
                elif not site.is_known(key) and (meant := _slot_attribute_for(reference.name)):
                    message, help = f"no slot has {reference.name}", f"did you mean {meant}?"
                    yield Finding("near-miss-name", "warning", message, source.span(), help=help)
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
    return Finding(
        "target-undefined",
        "warning",
        f"{source.text.rpartition('.')[2]} is {what}, and is looked for in {where} here",
        source.span(),
        "always undefined",
        help=f"write {meant}" if meant else "test it in `SET Requirements`, which is evaluated against slots",
        fix=replaced(source, meant) if meant else None,
    )


def misleading_precedence(site: Site) -> Iterator[Finding]:
    """Report operators that group in another way than the expression reads."""
    for formula in site.formulas:
        for node in formula.value.nodes:
            if type(node) is Binary and (found := _misgrouping(formula, node)):
                part, message, help = found
                yield Finding(
                    "operator-precedence", "warning", message, formula.value.part(part).span(), help=help
                )


def _misgrouping(formula: Formula, node: Binary) -> tuple[Node, str, str] | None:
    text, left, right = formula.value.text, node.left, node.right
    if (
        node.op in ARITHMETIC
        and type(left) is Binary
        and left.op == ELVIS
        and formula.number(left.right) != 0
    ):
        message = (
            f"`?:` binds more tightly than `{node.op}`, so this is `({text(left)}) {node.op} {text(right)}`"
        )
        return node, message, "put the fallback, or the whole choice, in parentheses"
    if node.op in MIRRORED and type(left) is Binary and left.op in MIRRORED:
        message = f"this compares the truth of `{text(left)}` with `{text(right)}`"
        return node, message, f"write `{text(left)} && {text(left.right)} {node.op} {text(right)}`"
    if (
        node.op in COMPARISONS
        and type(left) is Unary
        and left.op == "!"
        and formula.type(right) != Type.BOOLEAN
    ):
        return left, f"`!` applies to `{text(left.operand)}` alone", "write `!(...)` around the comparison"
    if (
        (
            node.op == "/"
            and type(top := formula.constant(left)) is int
            and type(bottom := formula.constant(right)) is int
        )
        and bottom
        and top % bottom
        and abs(top) < 3 * abs(bottom)
        and _is_factor(formula, node)
    ):
        return (
            node,
            f"integers divide to a whole number, so this is {int(top / bottom)}",
            "multiply first",
        )
    if node.op == "||":
        for alone, chain in ((left, right), (right, left)):
            clauses = operands(chain, "&&") if type(chain) is Binary and chain.op == "&&" else []
            near, *others = (clauses if chain is right else clauses[::-1]) or [chain]
            alone = operands(alone, "||")[-(chain is right)]
            if (
                others
                and _are_alternatives(alone, near)
                and not any(_are_alternatives(alone, each) for each in others)
            ):
                message = f"`&&` binds more tightly than `||`, so `{text(alone)}` is enough by itself"
                return chain, message, "put parentheses around the part that you mean"
    if (
        node.op == "||"
        and _excludes(left)
        and _excludes(left) == _excludes(right)
        and text(left) != text(right)
    ):
        return node, "no value equals both, so this is true for every value", "write `&&`"
    return None


def _is_factor(formula: Formula, node: Node) -> bool:
    while type(parent := formula.value.parents.get(id(node))) is Parenthesized:
        node = parent
    return type(parent) is Binary and parent.op == "*"


def _tested_names(clause: Node, ops: tuple[str, ...]) -> set[str]:
    tests = (each for each in predicates(clause) if each.op in ops and each.strings())
    return {reference.name.lower() for each in tests for reference in references(each.subject)}


def _excludes(clause: Node) -> set[str]:
    return _tested_names(clause, ("!=", "=!="))


def _are_alternatives(one: Node, other: Node) -> bool:
    """Whether both clauses ask for a value of one attribute, or both ask who the job is from."""
    first, second = (_tested_names(each, ("==", "=?=", MATCHES)) for each in (one, other))
    return bool(first and second) and (first == second or first | second == _IDENTITY)


def router_differences(site: Site) -> Iterator[Finding]:
    """Report a condition that HTCondor's first matching stage reads in another way than its second.

    Shunter's own router has only the second stage, so where the site runs that, these are notes.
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
    for node in walk(condition.node) if "\\" in whole.text else ():
        if type(node) is Literal and isinstance(node.value, str):
            source = whole.slice(node.start, node.end)
            if found := LOSSY_ESCAPE.search(source.text):
                meant = LOSSY_ESCAPE.sub(lambda each: each[0][:-2] + _without_escape(each[1]), source.text)
                is_plain = "\\" not in meant.replace("\\.", "") and not re.search(r"\[[^]]*\\", source.text)
                yield source, f"drops the backslash of `{found[1]}`", meant if is_plain else ""


def _without_escape(escape: str) -> str:
    return _CLASSES.get(escape[1]) or (
        escape if escape[1].isalpha() or escape[1] == "^" else f"[{escape[1]}]"
    )
