"""Rule out most routes at a glance, by the text that their conditions ask of a job's strings.

A set of routes is an integer, with a bit for each place in the order.
"""

from collections.abc import Container, Iterable
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.analysis.predicates import HAS_ITEM, MATCHES, Predicate, own_attributes, predicates
from shunter.classad.analysis.regex_literals import LINE_START, needles_of
from shunter.classad.eval.scope import line_code
from shunter.classad.strings import lower
from shunter.classad.syntax.nodes import (
    Binary,
    Node,
    operands,
    unwrap,
)
from shunter.classad.values import UNDEFINED
from shunter.routing.route import Route


class _Clue(NamedTuple):
    """The attribute is a string that is `text` or, unless `is_whole`, holds it. Case is ignored."""

    key: str
    text: str
    is_whole: bool = True


class _Mesh:
    """For one attribute: the routes that look at it, and those that each text lets through."""

    __slots__ = ("parts", "routes", "wholes")

    def __init__(self) -> None:
        self.routes = 0
        self.wholes: dict[str, int] = {}
        self.parts: dict[str, int] = {}


class Sieve:
    def __init__(self, order: list[Route]) -> None:
        self._always = 0
        self._meshes: dict[str, _Mesh] = {}
        for at, route in enumerate(order):
            clues = _clues(route.requirements.node) if route.requirements else []
            if not clues:
                self._always |= 1 << at
            for clue in clues:
                mesh, text = self._meshes.setdefault(clue.key, _Mesh()), lower(clue.text)
                texts = mesh.wholes if clue.is_whole else mesh.parts
                texts[text] = texts.get(text, 0) | 1 << at
                mesh.routes |= 1 << at

    def passing(self, job: Ad, unread: Container[str] = ()) -> int:
        """The routes whose conditions the job may meet, whatever its `unread` attributes hold."""
        routes = self._always
        for key, mesh in self._meshes.items():
            if key in unread:
                routes |= mesh.routes
            elif line := job.lines.get(key):
                value = line_code[line]
                if type(value) is str:
                    text = lower(value)
                    routes |= mesh.wholes.get(text, 0)
                    if mesh.parts:
                        for part in filter((LINE_START + text).__contains__, mesh.parts):
                            routes |= mesh.parts[part]
                elif value is not UNDEFINED:
                    routes |= mesh.routes
        return routes

    def looking_at(self, keys: Iterable[str]) -> int:
        routes = 0
        for key in self._meshes.keys() & keys:
            routes |= self._meshes[key].routes
        return routes


def _clues(node: Node) -> list[_Clue]:
    """If there are any, the condition holds only for a job that fits one of them."""
    match unwrap(node):
        case Binary("&&"):
            return next(filter(None, map(_clues, operands(node, "&&"))), [])
        case Binary("||"):
            alternatives = list(map(_clues, operands(node, "||")))
            return [clue for clues in alternatives for clue in clues] if all(alternatives) else []
    return next(filter(None, map(_clues_of, predicates(node))), [])


def _clues_of(predicate: Predicate) -> list[_Clue]:
    is_whole = predicate.op in ("==", "=?=")
    texts = predicate.strings() if is_whole or predicate.op in (HAS_ITEM, MATCHES) else []
    if texts and predicate.op == MATCHES:
        texts = needles_of(texts[0], predicate.options)
    return [_Clue(key, text, is_whole) for key in own_attributes(predicate.subject) for text in texts]
