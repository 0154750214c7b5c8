"""Find text that a subject must hold if a regular expression is to match it."""

import re

# Stands for `^`, so a subject is searched for needles with this before it.
LINE_START = "\n"

_LONGEST_PATTERN = 1024
_SET = r"\[\^?\]?+(?:[^][\\]|\\[^QEc])*+\]"
_TOKEN = (
    rf"(?:(?P<literal>[^][\\^$.|?*+(){{}}]|\\\W)|(?P<unknown>[.$]|\\[dDsSwWbB]|{_SET})|\^|(?P<close>\)))"
    r"(?P<repeat>(?:[*+?]|\{\d++(?:,\d*+)?\})[+?]?)?|(?P<open>\((?:\?:|(?![?*])))|(?P<bar>\|)|(?P<other>(?s:.))"
)


class _Group:
    def __init__(self) -> None:
        # For each branch, the sets of needles of which it must hold one. The last is a run that may grow.
        self.branches = [[[""]]]

    def extend_run(self, text: str) -> None:
        self.branches[-1][-1][0] += text

    def end_run(self, needles: list[str]) -> None:
        self.branches[-1] += [needles, [""]]

    def needles(self) -> list[str]:
        return [each for branch in self.branches for each in max(branch, key=_shortest)]


def required_literals(pattern: str, options: str = "") -> list[str]:
    """Any match holds one of these, in the case written unless the pattern ignores case.

    There are none if that cannot be told from the pattern's plainest syntax.
    """
    if "x" in options or len(pattern) > _LONGEST_PATTERN or not pattern.isascii():
        return []
    groups = [_Group()]
    for token in re.finditer(_TOKEN, pattern.removeprefix("(?i)")):
        if token["other"] or (token["close"] and len(groups) == 1):
            return []
        if token["open"]:
            groups.append(_Group())
        elif token["bar"]:
            groups[-1].branches.append([[""]])
        elif token["close"]:
            inner = groups.pop()
            groups[-1].end_run([""] if token["repeat"] else inner.needles())
        elif token["repeat"] or token["unknown"]:
            groups[-1].end_run([""])
        elif token["literal"]:
            groups[-1].extend_run(token["literal"][-1])
        else:
            groups[-1].end_run([""])
            groups[-1].extend_run(LINE_START)
    needles = groups[0].needles()
    return needles if len(groups) == 1 and _shortest(needles) else []


def _shortest(needles: list[str]) -> int:
    return min(len(needle.strip(LINE_START)) for needle in needles)
