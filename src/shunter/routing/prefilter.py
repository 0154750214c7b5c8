"""Index routes by the strings that their conditions require.

A site with a route for each VO has many conditions such as `Owner == "cms"` or `regexp("^cms", Owner)`, and
a job meets few of them. The index looks up the job's strings instead of evaluating every condition. It may
return routes that do not match, but never omits one that does.

A set of routes is held as an integer, with a bit for each place in the order.
"""

from functools import partial
from typing import NamedTuple

from shunter.cache import Cache, fast_paths_enabled
from shunter.classad.ad import AdView
from shunter.classad.analysis.predicates import HAS_ITEM, MATCHES, Predicate, own_attributes, predicates
from shunter.classad.eval.regex_literals import LINE_START, required_literals
from shunter.classad.eval.scope import line_code
from shunter.classad.strings import lower
from shunter.classad.syntax.nodes import Binary, Node, operands, unwrap
from shunter.classad.values import UNDEFINED
from shunter.routing.route import Route


class _RequiredText(NamedTuple):
    """The attribute is a string that equals `text` or, unless `is_whole`, contains it. Case is ignored."""

    key: str
    text: str
    is_whole: bool


class _AttributeIndex:
    """The routes that require some text of one attribute."""

    def __init__(self) -> None:
        self._routes = 0
        self._by_value: dict[str, int] = {}
        self._by_substring: dict[str, int] = {}
        self.routes_for = Cache(self._look_up, len, 1 << 18)

    def add(self, required: _RequiredText, route: int) -> None:
        text, texts = lower(required.text), self._by_value if required.is_whole else self._by_substring
        texts[text] = texts.get(text, 0) | route
        self._routes |= route

    def _look_up(self, line: str) -> int:
        value = line_code[line]
        if type(value) is not str:
            # An expression could evaluate to any text.
            return 0 if value is UNDEFINED else self._routes
        text = lower(value)
        routes = self._by_value.get(text, 0)
        for substring in filter((LINE_START + text).__contains__, self._by_substring):
            routes |= self._by_substring[substring]
        return routes


class Prefilter:
    """Narrows a list of routes to those whose conditions a job may meet."""

    def __init__(self, order: list[Route]) -> None:
        self._unindexed = 0
        self._indexes: dict[str, _AttributeIndex] = {}
        self._members = Cache(partial(_members, order), lambda routes: 50 * routes.bit_count(), 1 << 20)
        is_enabled = fast_paths_enabled()
        for at, route in enumerate(order):
            alternatives = (
                _required_texts(route.requirements.node) if route.requirements and is_enabled else []
            )
            if not alternatives:
                self._unindexed |= 1 << at
            for required in alternatives:
                self._indexes.setdefault(required.key, _AttributeIndex()).add(required, 1 << at)

    def candidates(self, job: AdView) -> list[Route]:
        """Return the routes whose conditions the job may meet, in order, without evaluating them.

        A route is left out only if its condition requires a string that the job's attributes lack.
        """
        routes = self._unindexed
        for key, index in self._indexes.items():
            if line := job.line(key):
                routes |= index.routes_for[line]
        return self._members[routes]


def _members(order: list[Route], routes: int) -> list[Route]:
    return [order[at] for at, digit in enumerate(reversed(f"{routes:b}")) if digit == "1"]


def _required_texts(node: Node) -> list[_RequiredText]:
    """Alternatives of which a job must meet one for the condition to hold. Empty if none are known."""
    match unwrap(node):
        case Binary("&&"):
            return next(filter(None, map(_required_texts, operands(node, "&&"))), [])
        case Binary("||"):
            branches = list(map(_required_texts, operands(node, "||")))
            return [required for branch in branches for required in branch] if all(branches) else []
    return next(filter(None, map(_required_by, predicates(node))), [])


def _required_by(predicate: Predicate) -> list[_RequiredText]:
    is_whole = predicate.op in ("==", "=?=")
    texts = predicate.strings() if is_whole or predicate.op in (HAS_ITEM, MATCHES) else []
    if texts and predicate.op == MATCHES:
        texts = required_literals(texts[0], predicate.options)
    return [_RequiredText(key, text, is_whole) for key in own_attributes(predicate.subject) for text in texts]
