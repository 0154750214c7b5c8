"""Claims of the form "every routed job that met `given` on arrival meets `then` as routed"."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.eval.functions.registry import find_function
from shunter.classad.strings import split_items
from shunter.classad.syntax.comparisons import IDENTITIES
from shunter.classad.syntax.nodes import (
    Binary,
    Call,
    ListNode,
    Literal,
    Node,
    Reference,
    Subscript,
    references,
    rewrite,
    unwrap,
    walk,
)
from shunter.classad.syntax.printer import format_value, unparse
from shunter.classad.values import UNDEFINED, Value, is_true
from shunter.diagnostics import ShunterError
from shunter.jobs import BARE_JOB
from shunter.prove.answers import Answer, Remark, undecided
from shunter.prove.provenance import side_of
from shunter.prove.search import Prover, Unreachable, circumstances, routes_for, routes_met, sent
from shunter.routing.route import Route
from shunter.routing.router import Router
from shunter.smt import operators
from shunter.smt.expressions import Evaluator
from shunter.smt.inputs import Example
from shunter.smt.routing import SymbolicRouter
from shunter.smt.solver import Undecided, attempt
from shunter.smt.state import Hole, State
from shunter.smt.terms import Term, all_of
from shunter.smt.values import ABSENT
from shunter.text import clipped, listing

_WIDTH = 100


class Claim(NamedTuple):
    """A property to prove: every routed job that met `given` on arrival meets `then` after routing.

    In both expressions, `SOURCE.x` is an attribute as it arrived. With `overflow`, any route may be full, so
    a job may take any route whose condition it meets.
    """

    given: Node | None
    then: Node
    overflow: bool = False

    @classmethod
    def checked(cls, router: Router, given: Node | None, then: Node, overflow: bool = False) -> Claim:
        """Build a claim, after checking its expressions for likely mistakes.

        Raises ShunterError for an unknown function or route, `TARGET.x`, `SOURCE[...]`, or RouteName in
        `given`.
        """
        for part in (part for node in (given, then) if node for part in walk(node)):
            if type(part) is Call and not find_function(part.name):
                raise ShunterError(f"there is no function `{part.name}`")
            if type(part) is Reference and part.prefix == "target":
                help = f"write `{part.name}` for the job's attribute"
                raise ShunterError(f"`{unparse(part)}` is always undefined in a claim", help=help)
            if type(part) is Subscript and unparse(part.container).lower() == "source":
                raise ShunterError(f"`{unparse(part)}` is always undefined", help="write `SOURCE.name`")
        if given and any(each.name.lower() == "routename" for each in references(given)):
            help = 'say it in `then`, as in `RouteName != "Gpu" || ...`'
            raise ShunterError("`given` is about the job as it arrives, when it has no RouteName", help=help)
        _require_routes(router, then)
        return cls(given, then, overflow)

    def choose(self, router: Router, example: Example) -> list[Route]:
        """Return the routes that the example job may take, on each of which the claim must hold."""
        return (routes_met if self.overflow else routes_for)(router, example)

    def __str__(self) -> str:
        """The claim as a sentence about every routed job."""
        subject = (
            f"every routed job that came with `{unparse(self.given, old=True)}`"
            if self.given
            else "every routed job"
        )
        return f"{subject} meets `{unparse(self.then, old=True)}`"


def _require_routes(router: Router, then: Node) -> None:
    """Refuse a claim about a route that does not exist: it would hold, and guard nothing."""
    names = [route.name for route in router.routes]
    for name, minds_case in (found for part in walk(then) for found in _named_routes(part)):
        if name not in names and (minds_case or name.lower() not in map(str.lower, names)):
            raise ShunterError(
                f"there is no route `{name}`", help=f"the routes are {listing(names or ['none'])}"
            )


def _named_routes(test: Node) -> Iterator[tuple[str, bool]]:
    """Each string that a test compares RouteName with, and whether it minds case."""
    if not any(unparse(unwrap(side)).lower() in ("routename", "my.routename") for side in test.children()):
        return
    match test:
        case Binary("==" | "!=" | "=?=" | "=!=" as op, Literal(str(name)), _) | Binary(
            "==" | "!=" | "=?=" | "=!=" as op, _, Literal(str(name))
        ):
            yield name, op in IDENTITIES
        case Call(function, (_, ListNode(items))) if function.lower() == "member":
            yield from ((str(item.value), False) for item in items if type(item) is Literal)
        case Call(function, (_, Literal(str(text)))) if function.lower() in (
            "stringlistmember",
            "stringlistimember",
        ):
            yield from ((name, function.lower() == "stringlistmember") for name in split_items(text))


def prove_claim(prover: Prover, symbolic: SymbolicRouter, claim: Claim) -> Answer:
    """Prove a claim for every route, or find a counterexample, preferably a job with ordinary values.

    The answer is "unknown" if some route can be settled neither way and no other refutes the claim.
    """
    odd, unknown = None, None
    for route in symbolic.router.routes:
        found = attempt(_counterexample, prover, symbolic, claim, route)
        if isinstance(found, Undecided):
            unknown = unknown or undecided(str(claim), found, route.name)
        elif isinstance(found, Example):
            answer = _refutation(prover, symbolic.router, claim, route, found)
            if not found.odd:
                return answer
            odd = odd or answer
    return odd or unknown or Answer(str(claim), "proved", remarks=tuple(_vacuity(prover, symbolic, claim)))


def _with_source(node: Node, value_of: Callable[[str], Node]) -> Node:
    def replace(part: Node) -> Node:
        if (
            type(part) is Reference
            and type(part.scope) is Reference
            and unparse(part.scope).lower() == "source"
        ):
            return value_of(part.name)
        return part

    return rewrite(node, replace)


def _meets(
    symbolic: SymbolicRouter, evaluator: Evaluator, node: Node | None, route: Route | None = None
) -> Term:
    source = symbolic.source

    def placeholder(name: str) -> Node:
        value = Evaluator(source, None).value(Reference(name))
        return Reference(source.placeholders.name(Hole(None, value)))

    return operators.holds(
        evaluator.condition(_on_route(_with_source(node or Literal(True), placeholder), route))
    )


def _on_route(node: Node, route: Route | None) -> Node:
    """With the route's name for `RouteName`, which a job that is edited in place does not get."""

    def replace(part: Node) -> Node:
        is_name = type(part) is Reference and part.prefix in ("", "my") and part.name.lower() == "routename"
        return Literal(route.name) if route and is_name else part

    return rewrite(node, replace)


def _routed_state(symbolic: SymbolicRouter, claim: Claim, route: Route) -> State:
    """The job as the route leaves it. A hook hides that, but a claim about the route alone can do without."""
    reads = {each.name.lower() for each in references(claim.then)}
    if symbolic.router.hooks.translators and reads <= {"routename", "source"}:
        return symbolic.source
    return symbolic.routed(route).state


def _counterexample(
    prover: Prover, symbolic: SymbolicRouter, claim: Claim, route: Route
) -> Example | Unreachable | Undecided:
    state = _routed_state(symbolic, claim, route)
    given = _meets(symbolic, Evaluator(symbolic.source, None), claim.given)
    goal = given & ~state.fails & ~_meets(symbolic, Evaluator(state, None), claim.then, route)
    breaks = partial(_breaks, symbolic.router, claim, route)
    found = prover.job_on_route(symbolic, route, goal, breaks, claim.choose)
    # That a job can bring the very attribute in question says less than another way to get it.
    keys = {each.name.lower() for each in references(claim.then)}.difference(BARE_JOB.keys())
    if isinstance(found, Example) and any(key in found.job for key in keys):
        goal &= all_of(prover.job.attribute(key).guard(ABSENT) for key in sorted(keys))
        other = prover.job_on_route(symbolic, route, goal, breaks, claim.choose)
        return other if isinstance(other, Example) and not other.odd else found
    return found


def _value(router: Router, example: Example, node: Node, ad: Ad, route: Route | None = None) -> Value:
    node = _on_route(_with_source(node, lambda name: example.job.node(name) or Literal(UNDEFINED)), route)
    with circumstances(router, example):
        return evaluate_or_error(compile_expression(node), ad, None, router.context)


def _is_given(router: Router, claim: Claim, example: Example) -> bool:
    return not claim.given or is_true(_value(router, example, claim.given, example.job))


def _breaks(router: Router, claim: Claim, route: Route, example: Example) -> bool:
    routed = sent(router, example, route).ad if _is_given(router, claim, example) else None
    return routed is not None and not is_true(_value(router, example, claim.then, routed, route))


def _refutation(prover: Prover, router: Router, claim: Claim, route: Route, example: Example) -> Answer:
    def confirm(example: Example) -> bool:
        return route in claim.choose(router, example) and _breaks(router, claim, route, example)

    example = prover.simplified(example, confirm)
    outcome = sent(router, example, route)
    assert outcome.ad is not None
    result = format_value(_value(router, example, claim.then, outcome.ad, route), old=True)
    when = "" if route in routes_for(router, example) else " when the routes before it are full"
    remarks = [
        Remark(f"this job takes route {route.name}{when}, and there the claim is {result}", route.span)
    ]
    side = side_of("new", router, example, outcome)
    names = {each.name.lower(): each.name for each in references(claim.then) if each.prefix != "target"}
    for key, name in names.items():
        if key not in ("source", "routename"):
            with circumstances(router, example):
                writes = side.history.writes(key)
            text = outcome.ad.text(key)
            shown = f"{name} is not set" if text is None else f"{name} = {clipped(text, _WIDTH)}"
            remarks.append(Remark(shown + ", as it came" * (not writes), writes[-1].span if writes else None))
    return Answer(str(claim), "refuted", example, route.name, tuple(remarks))


def _vacuity(prover: Prover, symbolic: SymbolicRouter, claim: Claim) -> Iterator[Remark]:
    """A claim about no job holds, but is rarely what was meant."""
    given = _meets(symbolic, Evaluator(symbolic.source, None), claim.given)
    is_given = partial(_is_given, symbolic.router, claim)
    for route in symbolic.router.routes:
        goal = given & ~_routed_state(symbolic, claim, route).fails
        found = prover.job_on_route(symbolic, route, goal, is_given, claim.choose)
        if isinstance(found, Example | Undecided):
            return
    yield Remark("it holds only because no such job is routed")
