"""Split one side's requirements into clauses, and recognise those that compare an amount."""

from collections.abc import Collection, Iterator
from functools import partial, reduce
from typing import NamedTuple

from shunter.cache import Cache
from shunter.classad.ad import AdView, line_node
from shunter.classad.analysis.clauses import AttributeOpener, Opened
from shunter.classad.analysis.predicates import predicates
from shunter.classad.eval.scope import weigh_code
from shunter.classad.syntax.nodes import Binary, Call, Literal, Node, Reference, operands, walk
from shunter.classad.syntax.printer import unparse
from shunter.match.report import Side
from shunter.submit.appended import appended_clauses

_ORDERINGS = (">=", ">", "<=", "<")
_MAX_OPENING_DEPTH = 8
_MAX_CLAUSES = 100

# A clause, its text, and whether submit appended it.
_Operand = tuple[Node, str, bool]


class Conjunct(NamedTuple):
    """One `&&` operand of a job's or a slot's requirements.

    `within` is the attribute that holds it, and `appended` says that condor_submit added it.
    """

    side: Side
    text: str
    node: Node
    within: str
    appended: bool = False

    def my_and_target(self, job: AdView, slot: AdView) -> tuple[AdView, AdView]:
        """Return the job and the slot in the order (MY, TARGET) in which this clause sees them."""
        return (job, slot) if self.side == "job" else (slot, job)


class Threshold(NamedTuple):
    """A clause of the form `attribute op bound`, where `op` is an ordering such as `>=`."""

    attribute: Reference
    op: str
    bound: Node

    @property
    def key(self) -> str:
        """The attribute's name in lower case."""
        return self.attribute.name.lower()


def threshold(clause: Conjunct, job: AdView) -> Threshold | None:
    """Read the clause as a bound on a slot's attribute, such as `Memory >= 2048`. None if it is not one."""
    return next((each for each in thresholds(clause) if names_slot(each.attribute, clause.side, job)), None)


def thresholds(clause: Conjunct) -> Iterator[Threshold]:
    """Yield each way to read the clause as a bound on an attribute, whether of the job or of the slot."""
    for subject, op, bounds, _ in predicates(clause.node):
        if op in _ORDERINGS and type(subject) is Reference:
            yield Threshold(subject, op, bounds[0])


def compared_keys(clause: Conjunct) -> tuple[str, str] | None:
    """Return the lower-case names of the slot and job attributes that the clause compares by size.

    For `TARGET.Cpus >= RequestCpus` they are "cpus" and "requestcpus". Returns None for any other kind of
    clause.
    """
    slot_prefix, job_prefixes = ("target", ("", "my")) if clause.side == "job" else ("my", ("target",))
    for each in thresholds(clause):
        bound = each.bound
        if each.attribute.prefix == slot_prefix and type(bound) is Reference and bound.prefix in job_prefixes:
            return each.key, bound.name.lower()
    return None


def calls_random(clause: Conjunct) -> bool:
    """Whether the clause itself calls `random()`."""
    return "random(" in clause.text.lower() and any(
        type(node) is Call and node.name.lower() == "random" for node in walk(clause.node)
    )


def names_slot(reference: Reference, side: Side, job: AdView) -> bool:
    """Whether an attribute reference, in a clause of the job or of the slot (`side`), refers to the slot.

    A name without `MY.` or `TARGET.` counts as the slot's unless the job has that attribute.
    """
    if reference.prefix == "":
        return reference.name not in job
    return reference.prefix == ("target" if side == "job" else "my")


def split(ad: AdView, name: str, side: Side, only: str = "") -> list[Conjunct]:
    """Split the expression of the attribute `name` into its `&&` operands.

    An operand that only names another attribute is replaced by that attribute's operands. If `only` is given,
    that is done just for the attribute of that lower-case name.
    """
    opener = AttributeOpener(ad)

    def is_wanted(found: Opened) -> bool:
        return type(found.node) is not Literal and (not only or found.name.lower() in (name.lower(), only))

    def clauses(within: str, depth: int) -> Iterator[Conjunct]:
        for part, text, appended in _operands[ad.line(within) or "", side]:
            if depth and (opened := opener.open(part, "my", is_wanted)):
                yield from clauses(opened.name, depth - 1)
            else:
                yield Conjunct(side, text, part, within, appended)

    if not opener.open(Reference(name), "my", is_wanted):
        return [unsplit(name, side)]
    return _bounded({clause.text: clause for clause in clauses(name, _MAX_OPENING_DEPTH)}.values())


def _find_operands(attribute: tuple[str, Side]) -> list[_Operand]:
    line, side = attribute
    node = line_node(line)
    added = appended_clauses(node) if side == "job" else ()
    appended = {id(part) for clause in added for part in operands(clause, "&&")}
    return [(part, unparse(part, old=True).strip(), id(part) in appended) for part in operands(node, "&&")]


_operands: Cache[tuple[str, Side], list[_Operand]] = Cache(
    _find_operands, lambda attribute: weigh_code(attribute[0])
)


def _bounded(clauses: Collection[Conjunct]) -> list[Conjunct]:
    """Join the clauses past the limit into one, since each costs a pass over the slots."""
    rest = {clause.text: clause for clause in [each for each in clauses if not each.appended][_MAX_CLAUSES:]}
    kept = [clause for clause in clauses if clause.text not in rest]
    if rest:
        node = reduce(partial(Binary, "&&"), (clause.node for clause in rest.values()))
        text = " && ".join(f"({text})" for text in rest)
        kept.insert(_MAX_CLAUSES, next(iter(rest.values()))._replace(text=text, node=node))
    return kept


def unsplit(name: str, side: Side) -> Conjunct:
    """Return the single clause `MY.<name>`, which stands for the attribute's whole expression."""
    return Conjunct(side, f"MY.{name}", Reference(name, Reference("MY")), name)
