"""Split one side's requirements into clauses, and recognise those that compare an amount."""

import operator
from collections.abc import Callable, Collection, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import Ad, line_node
from shunter.classad.comparisons import MIRRORED
from shunter.classad.nodes import Binary, Literal, Node, Reference, operands, unwrap
from shunter.classad.printer import unparse
from shunter.classad.scope import weigh_code
from shunter.match.report import Side
from shunter.submit.appended import appended_clauses

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}
_MAX_OPENING_DEPTH = 8
_MAX_CLAUSES = 100


class Conjunct(NamedTuple):
    """An operand of `&&`. `within` is the attribute where it stands; `appended`, that submit added it."""

    side: Side
    text: str
    node: Node
    within: str
    appended: bool = False


class Threshold(NamedTuple):
    """A clause that reads `attribute op bound`, for an attribute of the slot."""

    attribute: Reference
    op: str
    bound: Node

    @property
    def key(self) -> str:
        return self.attribute.name.lower()


def threshold(clause: Conjunct, job: Ad) -> Threshold | None:
    return next((each for each in thresholds(clause) if names_slot(each.attribute, clause.side, job)), None)


def thresholds(clause: Conjunct) -> Iterator[Threshold]:
    """The ways to read it as one. Whose attribute a bare name is depends on the job."""
    node = clause.node
    if type(node) is Binary and node.op in ORDERINGS:
        for near, op, far in ((node.left, node.op, node.right), (node.right, MIRRORED[node.op], node.left)):
            if type(near := unwrap(near)) is Reference:
                yield Threshold(near, op, far)


def names_slot(reference: Reference, side: Side, job: Ad) -> bool:
    """A bare name that the job lacks can only be the slot's."""
    if reference.prefix == "":
        return reference.name not in job
    return reference.prefix == ("target" if side == "job" else "my")


def split(ad: Ad, name: str, side: Side, only: str = "") -> list[Conjunct]:
    """The clauses of an attribute. Expressions that it names are opened; with `only`, just that one."""
    opened = {name.lower()}

    def clauses(within: str, depth: int) -> Iterator[Conjunct]:
        for part, text, appended in _operands[ad.lines[within.lower()], side]:
            named = part.name if type(part) is Reference and part.prefix in ("", "my") else ""
            key = named.lower()
            if depth and key and only in ("", key) and key not in opened and _is_expression(ad, key):
                opened.add(key)
                yield from clauses(named, depth - 1)
            else:
                yield Conjunct(side, text, part, within, appended)

    if not _is_expression(ad, name):
        return [unsplit(name, side)]
    return _bounded({clause.text: clause for clause in clauses(name, _MAX_OPENING_DEPTH)}.values())


def _is_expression(ad: Ad, name: str) -> bool:
    node = ad.node(name)
    return node is not None and type(node) is not Literal


def _find_operands(attribute: tuple[str, Side]) -> list[tuple[Node, str, bool]]:
    """Each with its text, and whether submit appended it."""
    line, side = attribute
    node = line_node(line)
    added = appended_clauses(node) if side == "job" else ()
    appended = {id(part) for clause in added for part in operands(clause, "&&")}
    return [(part, unparse(part, old=True).strip(), id(part) in appended) for part in operands(node, "&&")]


_operands = Cache(_find_operands, lambda attribute: weigh_code(attribute[0]))


def _bounded(clauses: Collection[Conjunct]) -> list[Conjunct]:
    """Each clause costs a pass over the slots, so those past the limit become one."""
    rest = {clause.text: clause for clause in [each for each in clauses if not each.appended][_MAX_CLAUSES:]}
    kept = [clause for clause in clauses if clause.text not in rest]
    if rest:
        node = reduce(partial(Binary, "&&"), (clause.node for clause in rest.values()))
        text = " && ".join(f"({text})" for text in rest)
        kept.insert(_MAX_CLAUSES, next(iter(rest.values()))._replace(text=text, node=node))
    return kept


def unsplit(name: str, side: Side) -> Conjunct:
    return Conjunct(side, f"MY.{name}", Reference(name, Reference("MY")), name)
