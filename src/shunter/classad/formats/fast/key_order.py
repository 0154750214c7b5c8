"""Sort an ad's lines for printing by reusing the order of an earlier ad that has the same keys."""

from collections.abc import Mapping, Sequence
from itertools import filterfalse

from shunter.cache import fast_paths_enabled
from shunter.classad.formats.fast.layouts import picker
from shunter.classad.private import is_private, may_hold_private

_MAX_KEYS = 100_000
_MAX_DEPTH = 16


class _Order:
    """The sorted keys of one ad. It fits any ad that has as many attributes and all of these keys.

    For an ad that lacks one of the keys, `without[key]` is the next order to try.
    """

    __slots__ = ("pick", "without")

    def __init__(self, keys: list[str]) -> None:
        self.pick = picker(keys)
        self.without: dict[str, _Order] = {}


class KeyOrders:
    """A cache of sort orders, so that ads with the same attributes need not each be sorted.

    Lines sort by lower-case name or, with `by_spelling`, as they are spelt.
    """

    def __init__(self, by_spelling: bool) -> None:
        self._by_spelling = by_spelling
        self._by_length: dict[int, _Order] = {}
        self._room = self._budget = _MAX_KEYS if fast_paths_enabled() else 0

    def public_lines(self, lines: Mapping[str, str]) -> Sequence[str]:
        """Return an ad's lines sorted by name, without secret attributes such as ClaimId."""
        order, depth = self._by_length.get(len(lines)), 0
        if not order:
            return self._sort(lines, None, "")
        while order.without and (key := next(filterfalse(lines.__contains__, order.without), "")):
            order, depth = order.without[key], depth + 1
        try:
            ordered = order.pick(lines)
        except KeyError as missing:
            if depth > _MAX_DEPTH:
                del self._by_length[len(lines)]
            return self._sort(lines, order, missing.args[0])
        # Spellings may differ from those that the order was made for; this is quick if they don't.
        return sorted(ordered) if self._by_spelling else ordered

    def _sort(self, lines: Mapping[str, str], nearest: _Order | None, missing: str) -> Sequence[str]:
        """Sort afresh, and file the new order under `nearest`, which needs the key that is `missing`."""
        keys = sorted(lines, key=lines.__getitem__ if self._by_spelling else None)
        if may_hold_private(keys):
            return [lines[key] for key in keys if not is_private(key)]
        order = _Order(keys)
        self._room -= len(keys)
        if self._room < 0:
            self._by_length, self._room = {}, self._budget
        elif nearest:
            nearest.without[missing] = order
        else:
            self._by_length[len(keys)] = order
        return order.pick(lines)
