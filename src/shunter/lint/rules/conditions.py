"""Rules for conditions that hold for other jobs than they seem to."""

from collections.abc import Iterator

from shunter.analysis.def_use import Step
from shunter.analysis.macro_ast import MaskedExpression, is_undefined
from shunter.classad.eval.functions.registry import FUNCTION_NAMES, find_function
from shunter.classad.syntax.comparisons import COMPARISONS, IDENTITIES, IDENTITY_FOR
from shunter.classad.syntax.nodes import (
    ELVIS,
    LOOSE_ELVIS,
    Binary,
    Call,
    Conditional,
    Literal,
    Node,
    Unary,
    references,
    unwrap,
)
from shunter.diagnostics import Finding
from shunter.lint.edits import replaced
from shunter.lint.kinds import NUMERIC, Kinds
from shunter.lint.site import Site
from shunter.lint.spelling import closest
from shunter.routing.eligibility import SOURCE_CONSTRAINT


def undefined_comparisons(site: Site) -> Iterator[Finding]:
    """Report `== undefined` and `!= undefined`, which are never true."""
    values = [step.value for step in site.steps if step.has_expression or _is_pasted(site, step)]
    values += [
        MaskedExpression(each.value) for each in site.definitions if each.name.upper() == SOURCE_CONSTRAINT
    ]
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


def unknown_functions(site: Site) -> Iterator[Finding]:
    """Report a call of a function that does not exist."""
    for step in site.steps:
        for node in step.value.nodes if step.has_expression else ():
            if type(node) is Call and "____" not in node.name and find_function(node.name) is None:
                name = step.value.source.slice(node.start, node.start + len(node.name))
                meant = closest(node.name, FUNCTION_NAMES)
                message = f"there is no function {node.name}, so this is always an error"
                help = f"did you mean {meant}?" if meant else ""
                yield Finding("unknown-function", "warning", message, name.span(), help=help)


def targets_without_slot(site: Site) -> Iterator[Finding]:
    """Report `TARGET.x` where an expression is evaluated with the job alone."""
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
    """Report a condition that yields a number because `? :` binds more loosely than its author thought."""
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
