"""Rules for mistakes of operator precedence."""

from collections.abc import Iterator

from shunter.analysis.macro_ast import ARITHMETIC
from shunter.classad.analysis.predicates import MATCHES, predicates
from shunter.classad.analysis.types import Type
from shunter.classad.syntax.comparisons import COMPARISONS, IDENTITIES, MIRRORED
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
)
from shunter.diagnostics import Finding, warning
from shunter.lint.formulas import Formula
from shunter.lint.site import Site

_IDENTITY = {"authtokenissuer", "x509userproxyvoname"}


def numeric_conditions(site: Site) -> Iterator[Finding]:
    """Report a REQUIREMENTS that can yield a number in place of a boolean, through the precedence of `? :`.

    For example, `a ? b : c > d` compares only `c`, and yields `b` itself if `a` is true.
    """
    for step in site.steps:
        if step.keyword != "REQUIREMENTS" or "?" not in step.value.masked.replace("=?=", ""):
            continue
        formula = site.formula_at(step)
        for clause in _clauses(step.value.tree):
            if number := _stray_number(clause, formula):
                yield warning(
                    "ternary-precedence",
                    f"this can yield `{step.value.text(number)}`, and any number but 0 counts as true",
                    step.value.part(number).span(),
                    "put the whole choice in parentheses, and compare that",
                    notes=("`a ? b : c > d` compares only `c`",),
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


def misleading_precedence(site: Site) -> Iterator[Finding]:
    """Report likely mistakes of operator precedence, such as `!a == b`, `a < b < c` and `a ?: b * 2`."""
    for formula in site.formulas:
        for node in formula.value.nodes:
            if type(node) is Binary and (found := _misgrouping(formula, node)):
                message, help = found
                yield warning("operator-precedence", message, formula.value.operator_of(node).span(), help)


def _misgrouping(formula: Formula, node: Binary) -> tuple[str, str] | None:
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
        return message, "put the fallback, or the whole choice, in parentheses"
    if node.op in MIRRORED and type(left) is Binary and left.op in MIRRORED:
        message = f"this compares the truth of `{text(left)}` with `{text(right)}`"
        return message, f"write `{text(left)} && {text(left.right)} {node.op} {text(right)}`"
    if (
        node.op in COMPARISONS
        and type(left) is Unary
        and left.op == "!"
        and formula.type(right) != Type.BOOLEAN
    ):
        return f"`!` applies to `{text(left.operand)}` alone", "write `!(...)` around the comparison"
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
            f"integers divide to a whole number, so this is {int(top / bottom)}",
            "multiply first",
        )
    if node.op == "||":
        for alone, chain in ((left, right), (right, left)):
            clauses = operands(chain, "&&") if type(chain) is Binary and chain.op == "&&" else []
            near, *others = (clauses if chain is right else clauses[::-1]) or [chain]
            alone = operands(alone, "||")[-(chain is right)]
            if others and formula.value.text(alone).lower().startswith("time() - enteredcurrentstatus"):
                message = f"`&&` binds more tightly than `||`, so `{text(alone)}` is enough by itself"
                return message, "write `&&`, or put parentheses around the part that you mean"
            if (
                others
                and _are_alternatives(alone, near)
                and not any(_are_alternatives(alone, each) for each in others)
            ):
                message = f"`&&` binds more tightly than `||`, so `{text(alone)}` is enough by itself"
                return message, "put parentheses around the part that you mean"
    return None


def _is_factor(formula: Formula, node: Node) -> bool:
    while type(parent := formula.value.parents.get(id(node))) is Parenthesized:
        node = parent
    return type(parent) is Binary and parent.op == "*"


def _tested_names(clause: Node, ops: tuple[str, ...]) -> set[str]:
    tests = (
        each
        for each in predicates(clause)
        if each.op in ops and each.operands and all(type(one) is Literal for one in each.operands)
    )
    return {reference.name.lower() for each in tests for reference in references(each.subject)}


def _are_alternatives(one: Node, other: Node) -> bool:
    """Whether both clauses ask for a value of one attribute, or both ask who the job is from."""
    first, second = (_tested_names(each, ("==", "=?=", MATCHES)) for each in (one, other))
    return bool(first and second) and (first == second or first | second == _IDENTITY)
