"""Find the comments that belong to an old route and to each of its attributes.

`/* */` and `//` comments are in the setting's value. `#` lines are not, and come from its file.
"""

import re
from bisect import bisect_left
from functools import cache, partial

from shunter.config.files import read_source
from shunter.config.text import SourceText
from shunter.convert.dialect import TOKEN
from shunter.diagnostics import Span
from shunter.sources import Sources
from shunter.transform.old_syntax import OldAd

# The keys of the comments before the ad and at its end, which no attribute's can equal.
HEAD, TAIL = "", " "
_OPENING = re.compile(r"\s*[\w.]+\s*(@=.*|=\s*\\\s*)")


class CommentFinder:
    """Finds the comments around old ads. Each `#` line is given out once."""

    def __init__(self, sources: Sources) -> None:
        self.lines_of = cache(partial(_lines_of, sources))
        self._taken: set[tuple[str, int]] = set()

    def of(self, ad: OldAd, source: SourceText, after: int, start: int, end: int) -> dict[str, list[str]]:
        """Collect an old ad's comments, by the key of the attribute that each belongs to.

        Those before the ad are under HEAD, and those at its end under TAIL. The ad is at `start:end` in
        `source`, and the search for its comments begins at the offset `after`.
        """
        keys, ends = [*ad, TAIL], [attribute.node.end for attribute in ad.values()]
        lead = start - len(source.text[after:start].lstrip())
        found = {HEAD: self._above(source.span(lead, lead + 1), through_opening=True)}
        found[HEAD] += self._above(source.span(start, start + 1))
        for key, attribute in ad.items():
            first, last = attribute.span, source.span(attribute.node.end - 1, attribute.node.end)
            found[key] = self._above(first)
            if first.file == last.file:
                found[key] += self._take(first.file, range(first.line, last.line))
        found[TAIL] = self._above(source.span(end - 1, end))
        for token in TOKEN.finditer(source.text, after, end):
            if token["comment"]:
                at = bisect_left(ends, token.end())
                is_trailing = at and source.span(ends[at - 1] - 1)[:2] == source.span(token.start())[:2]
                key = HEAD if token.start() < start else keys[at - bool(is_trailing)]
                found[key] += token[0][2 : -2 if token[0][1] == "*" else None].split("\n")
        tidied = {key: [line.strip("#*\\ \t") for line in lines] for key, lines in found.items()}
        return {key: [line for line in lines if re.search(r"\w", line)] for key, lines in tidied.items()}

    def _above(self, span: Span, through_opening: bool = False) -> list[str]:
        lines = self.lines_of(span.file)
        top = min(span.line, len(lines) + 1)
        is_inside = not through_opening or not re.match(r"\s*[\w.]+\s*=", "".join(lines[top - 1 : top]))
        while top > 1:
            line = lines[top - 2].strip()
            if is_inside and through_opening and _OPENING.fullmatch(line):
                is_inside = False
            elif not (line.startswith("#") or (is_inside and not line)) or line.startswith("# from "):
                break
            top -= 1
        return self._take(span.file, range(top, span.line))

    def _take(self, file: str, numbers: range) -> list[str]:
        lines = self.lines_of(file)
        new = [n for n in numbers if n <= len(lines) and (file, n) not in self._taken]
        self._taken.update((file, n) for n in new)
        return [lines[n - 1] for n in new if lines[n - 1].lstrip().startswith("#")]


def _lines_of(sources: Sources, file: str) -> list[str]:
    return read_source(sources, file, []).text.split("\n") if sources.is_file(file) else []
