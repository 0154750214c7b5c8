"""Read an ad by its likeness to earlier ones.

Jobs from one source have the same attributes in the same order, and most values repeat. A layout notes which
lines change. The others need only be compared, and the changing ones are checked together by one regex call.
"""

import re
from collections.abc import Callable, Sequence
from itertools import compress
from operator import itemgetter, ne

from shunter.classad.adsource import MAX_LINE_SIZE
from shunter.classad.lines import PLAIN_LINE, match_plain, parse_line

_MAX_LAYOUTS = 256
_MAX_SAMPLE_SIZE = 1 << 16
# Learning a layout costs about as much as reading two ads. It is paid from credit that a hit earns quickly
# and a miss slowly, so that a file with no two ads alike wastes little.
_LEARNING_COST = 32
_HIT_CREDIT = 16
_FIRST_CREDIT = 64 * _LEARNING_COST


def picker(places: Sequence[object]) -> Callable[..., tuple[str, ...]]:
    """`itemgetter`, giving a tuple however few places there are."""
    if len(places) > 1:
        return itemgetter(*places)
    return lambda items: tuple([items[place] for place in places])


class _Layout:
    """Each line is fixed, or changes and is a plain value, or changes and has to be looked up."""

    def __init__(self, lines: list[str], ad: dict[str, str], earlier: "_Layout | None") -> None:
        self.sample, self.keys, self.ad = lines, list(ad), ad.copy()
        places = range(len(lines))
        self.changing: set[int] = set()
        self.irregular: set[int] = set()
        if earlier and earlier.keys == self.keys:
            self.changing = earlier.changing.union(compress(places, map(ne, lines, earlier.sample)))
            self.irregular = earlier.irregular.union(at for at in self.changing if not match_plain(lines[at]))
        plain, irregular = sorted(self.changing - self.irregular), sorted(self.irregular)
        self.pick_fixed = picker([at for at in places if at not in self.changing])
        self.fixed = self.pick_fixed(lines)
        self.pick_plain = picker(plain)
        self.plain_keys = self.pick_plain(self.keys)
        self.plain_names = [line[: line.index(" ")] for line in self.pick_plain(lines)]
        self.pick_irregular = picker(irregular)
        self.irregular_keys = self.pick_irregular(self.keys)
        self.find_plain_names = re.compile(rf"\n{PLAIN_LINE}(?![^\n])").findall

    def read(self, lines: list[str]) -> dict[str, str] | None:
        if self.pick_fixed(lines) != self.fixed:
            return None
        plain = self.pick_plain(lines)
        text = "\n" + "\n".join(plain)
        if self.find_plain_names(text) != self.plain_names or "\0" in text or len(text) > MAX_LINE_SIZE:
            return None
        ad = self.ad.copy()
        ad.update(zip(self.plain_keys, plain))  # noqa: B905 (the keyword costs time)
        if self.irregular_keys:
            others = dict(map(parse_line, self.pick_irregular(lines)))
            if tuple(others) != self.irregular_keys:
                return None
            ad.update(others)
        return ad


class Layouts:
    def __init__(self) -> None:
        self._known: dict[tuple[int, str, str], _Layout] = {}
        self._credit = _FIRST_CREDIT
        self._first = True

    def read(self, lines: list[str]) -> dict[str, str] | None:
        """The ad that these lines make, or None if an attribute repeats. Raises ParseError."""
        count = len(lines)
        mark = count, lines[count // 3][:4], lines[2 * count // 3][:4]
        layout = self._known.get(mark)
        if layout and (ad := layout.read(lines)):
            if self._credit < _FIRST_CREDIT:
                self._credit += _HIT_CREDIT
            return ad
        ad = dict(map(parse_line, lines))
        if len(ad) != count:
            return None
        self._credit += 1
        if self._first:
            self._first = False
        elif self._credit >= _LEARNING_COST:
            self._credit -= _LEARNING_COST
            if len(self._known) >= _MAX_LAYOUTS:
                self._known.clear()
            if sum(map(len, lines)) + 100 * count <= _MAX_SAMPLE_SIZE:
                self._known[mark] = _Layout(lines, ad, layout)
        return ad
