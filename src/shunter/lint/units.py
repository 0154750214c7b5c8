"""Infer the unit in which each part of a formula counts."""

from typing import NamedTuple

from shunter.analysis.attributes import DATE, Domain
from shunter.classad.analysis.inference import alternatives, selected
from shunter.classad.syntax.nodes import Binary, Call, Node, Parenthesized, fold
from shunter.lint.formulas import Formula


class Unit(NamedTuple):
    """A unit of measure. `dimension` is "time", "size" or "moment" (a timestamp).

    The field `size` is how many seconds, or for data how many kilobytes, one such unit is.
    """

    dimension: str
    size: float

    def __str__(self) -> str:
        return _NAMES.get(self, "another unit")


SECONDS, MOMENT = Unit("time", 1), Unit("moment", 1)
_UNITS = {
    "seconds": SECONDS,
    "minutes": Unit("time", 60),
    "hours": Unit("time", 3600),
    "bytes": Unit("size", 1 / 1024),
    "kilobytes": Unit("size", 1),
    "megabytes": Unit("size", 1024),
    "gigabytes": Unit("size", 1024 * 1024),
    DATE.unit: MOMENT,
}
_NAMES = {unit: name for name, unit in _UNITS.items()}
# The factors that convert between units. Any other large factor leaves the unit unknown.
_CONVERSIONS: dict[str, dict[float, int]] = {
    "time": {60: 60, 3600: 3600},
    "size": {1000: 1024, 1024: 1024, 1_000_000: 1 << 20, 1 << 20: 1 << 20},
}
# A factor up to this is a margin or a share, and leaves the unit as it is.
_LARGEST_MARGIN = 10
_ROUNDERS = ("int", "real", "floor", "ceil", "ceiling", "round")


def unit_of(domain: Domain | None) -> Unit | None:
    """Return the `Unit` of a domain that measures a duration, a timestamp or a data size, or else None."""
    return _UNITS.get(domain.unit) if domain else None


def same_unit_parts(node: Node) -> list[Node]:
    """Return the operands that must have the same unit as the node.

    These are the terms of a sum, the branches of a conditional, or the arguments of a function that rounds or
    selects.
    """
    match node:
        case Parenthesized(inner):
            return [inner]
        case Binary("+" | "-", left, right):
            return [left, right]
        case Call(name, arguments) if not alternatives(node):
            return list(arguments) if name.lower() in _ROUNDERS else selected(node)
    return list(alternatives(node))


def infer_units(formula: Formula) -> dict[int, Unit]:
    """Infer the unit, such as seconds or megabytes, of each subexpression of a formula.

    Returns a mapping from `id(node)` to unit, without the nodes whose unit is unknown.
    """
    units: dict[int, Unit] = {}

    def infer(node: Node, _: list[None]) -> None:
        if type(node) is Binary and node.op in ("*", "/"):
            unit = _of_product(formula, node, units)
        elif type(node) is Call and node.name.lower() == "time":
            unit = MOMENT
        elif parts := same_unit_parts(node):
            known = [units[id(part)] for part in parts if id(part) in units]
            unit = known[0] if known else None
            if type(node) is Binary and node.op in "+-" and MOMENT in known:
                # Less an unknown amount, a moment may give a moment or a length of time.
                is_open = node.op == "-" and len(known) == 1
                unit = SECONDS if known == [MOMENT, MOMENT] else None if is_open else MOMENT
        else:
            unit = unit_of(formula.domain_of(node))
        if unit:
            units[id(node)] = unit

    if formula.value.tree:
        fold(formula.value.tree, infer)
    return units


def is_core_count(formula: Formula, node: Node) -> bool:
    """Whether the node is a number of cores, perhaps with a fallback."""
    while parts := same_unit_parts(node):
        node = parts[0]
    return (domain := formula.domain_of(node)) is not None and domain.unit == "cores"


def _of_product(formula: Formula, node: Binary, units: dict[int, Unit]) -> Unit | None:
    amount, factor = node.left, node.right
    if node.op == "*" and id(amount) not in units:
        amount, factor = factor, amount
    unit = units.get(id(amount))
    if unit is None or unit == MOMENT or id(factor) in units:
        return None
    number = formula.number(factor)
    if number is None:
        return unit if unit.dimension == "size" and is_core_count(formula, factor) else None
    if conversion := _CONVERSIONS[unit.dimension].get(number):
        return unit._replace(size=unit.size / conversion if node.op == "*" else unit.size * conversion)
    is_margin = 1 / 2 <= number <= 2 or (unit.dimension == "size" and 0 < number <= _LARGEST_MARGIN)
    return unit if is_margin else None
