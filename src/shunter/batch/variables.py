"""CERequirements: the job attributes that reach the site's own submit script, as shell variables."""

import re
from collections.abc import Iterator

from shunter.batch.handover import REMOTE, Handover, shown
from shunter.batch.request import LossKind
from shunter.classad.syntax.nodes import Binary, Literal, Node, Record, Reference, walk
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import AdValue, Value

_NAME = "CERequirements"
# What a comparison adds to the variable's name, when the attribute is on its left and on its right.
_SUFFIXES = {
    "==": ("", ""),
    "=?=": ("", ""),
    "<": ("_Max", "_Min"),
    "<=": ("_Max", "_Min"),
    ">": ("_Min", "_Max"),
    ">=": ("_Min", "_Max"),
}


def script_variables(handover: Handover) -> dict[str, str]:
    """Return the shell variables that the job's CERequirements passes to the site's batch submit script.

    Only integers and strings are passed. A job attribute of another type is noted in `handover.losses`.
    """
    variables = {}
    for name, value in _listed(handover):
        if type(value) is int or type(value) is str:
            # A string keeps its double quotes and loses its single ones.
            variables[name] = format_value(value).replace("'", "")
        elif name in handover.job:
            reason = f"{name} is {shown(value)}, and {_NAME} passes on only integers and strings"
            kind: LossKind = "fraction" if type(value) is float else "wrong-type"
            handover.add_loss(name, kind, reason, "convert it with `int()` or `string()`")
    return variables


def _listed(handover: Handover) -> Iterator[tuple[str, Value]]:
    if (remote := handover.job.node(REMOTE + _NAME)) is not None:
        yield from _compared(_unquoted(remote))
    elif (node := handover.job.node(_NAME)) is not None:
        value = handover.job_value(_NAME)
        if type(value) is str:
            yield from ((name, handover.job_value(name)) for name in re.findall(r"[^,\s]+", value))
        elif isinstance(value, AdValue):
            yield from _members(value.node(), handover)
        else:
            yield from _compared(node)


def _members(record: Record, handover: Handover) -> Iterator[tuple[str, Value]]:
    for name, _ in record.attributes:
        yield name, handover.job_expression(Reference(name, Reference(_NAME)))


def _unquoted(node: Node) -> Node:
    try:
        return parse(node.value) if type(node) is Literal and type(node.value) is str else node
    except ParseError:
        return node


def _compared(expression: Node) -> Iterator[tuple[str, Value]]:
    """Read the older form of CERequirements: an expression such as `Walltime == 600 && Disk > 10`."""
    for node in walk(expression):
        match node:
            case Binary(op, Reference(name), Literal(value)) if op in _SUFFIXES:
                suffix = _SUFFIXES[op][0]
            case Binary(op, Literal(value), Reference(name)) if op in _SUFFIXES:
                suffix = _SUFFIXES[op][1]
            case _:
                continue
        if not suffix or type(value) is int:
            yield name + suffix, value
