"""Find literal text that a subject must contain for a regular expression to match it."""

import re

# Stands for `^`, so a subject is searched for literals with this in front.
LINE_START = "\n"

_LONGEST_PATTERN = 1024
_SET = r"\[\^?\]?+(?:[^][\\]|\\[^QEc])*+\]"
_TOKEN = (
    rf"(?:(?P<literal>[^][\\^$.|?*+(){{}}]|\\\W)|(?P<unknown>[.$]|\\[dDsSwWbB]|{_SET})|\^|(?P<close>\)))"
    r"(?P<repeat>(?:[*+?]|\{\d++(?:,\d*+)?\})[+?]?)?|(?P<open>\((?:\?:|(?![?*])))|(?P<bar>\|)|(?P<other>(?s:.))"
)


class _Group:
    def __init__(self) -> None:
        # For each branch, sets of alternative literals that it requires. The last is still growing.
        self.branches = [[[""]]]

    def extend_run(self, text: str) -> None:
        self.branches[-1][-1][0] += text

    def end_run(self, literals: list[str]) -> None:
        self.branches[-1] += [literals, [""]]

    def literals(self) -> list[str]:
        return [each for branch in self.branches for each in max(branch, key=_shortest)]


def required_literals(pattern: str, options: str = "") -> list[str]:
    """Return strings of which every match of the pattern must contain at least one, for a prefilter.

    The list is empty if the pattern is too intricate to tell. The strings keep the pattern's case, so the
    caller must allow for a pattern that ignores case.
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
            groups[-1].end_run([""] if token["repeat"] else inner.literals())
        elif token["repeat"] or token["unknown"]:
            groups[-1].end_run([""])
        elif token["literal"]:
            groups[-1].extend_run(token["literal"][-1])
        else:
            groups[-1].end_run([""])
            groups[-1].extend_run(LINE_START)
    literals = groups[0].literals()
    return literals if len(groups) == 1 and _shortest(literals) else []


def _shortest(literals: list[str]) -> int:
    return min(len(literal.strip(LINE_START)) for literal in literals)
