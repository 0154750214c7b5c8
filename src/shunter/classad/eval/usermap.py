"""Map files for `userMap()`: lines of method, key and result."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from shunter.classad.eval.regex import Pattern, PatternError
from shunter.diagnostics import Finding, ShunterError, Span

_QUOTED = r'"(?P<quoted>(?:[^"\\]|\\.?)*+)"?'
_PLAIN_FIELD = rf"[ \t]*(?:{_QUOTED}|(?P<word>[^ \t]*))"
_KEY_FIELD = rf"[ \t]*(?:{_QUOTED}|/(?P<pattern>(?:[^/\\]|\\.?)*+)/?(?P<options>[iU]*)|(?P<word>[^ \t]*))"

# Gives the name and text of the file at a path, or of each file in the folder there.
ReadFiles = Callable[[str], Iterable[tuple[str, str]]]


class MapRule(NamedTuple):
    """One line of a map file: a look-up by `method` of a name that fits `key` gives `result`.

    `key` is a regex with the flags `options` or, if those are None, literal text. With `is_prefix`, a name
    need only start with that text.
    """

    method: str
    key: str
    options: str | None
    is_prefix: bool
    result: str


class UserMap:
    """A parsed map file. `findings` lists what HTCondor would skip, and `patterns` counts its regexes."""

    def __init__(self, *, prefix: bool = False) -> None:
        self.findings: list[Finding] = []
        self.patterns = 0
        self._prefix = prefix
        self._longest_key = 0
        self._rules: tuple[MapRule, ...] | None = None
        # For each method, runs of literal keys and the patterns between them.
        self._methods: dict[str, list[dict[str, str] | tuple[Pattern, MapRule]]] = {}

    @classmethod
    def parse(
        cls,
        text: str,
        file: str,
        *,
        prefix: bool = False,
        read_files: ReadFiles | None = None,
    ) -> UserMap:
        """Parse the text of a map file.

        `prefix` is the value of the setting CLASSAD_USER_MAP_PREFIX_name. `read_files` reads what an
        `@include` line names.
        """
        user_map = cls(prefix=prefix)
        user_map._read(text, file, read_files)
        return user_map

    def rules(self) -> tuple[MapRule, ...]:
        """The lines that can apply, in the order in which `look_up` tries them. Methods are in lower case."""
        if self._rules is None:
            found: list[MapRule] = []
            for method, runs in self._methods.items():
                for run in runs:
                    if isinstance(run, tuple):
                        found.append(run[1])
                    else:
                        keys = sorted(run, key=len, reverse=True) if self._prefix else run
                        found += (MapRule(method, key, None, self._prefix, run[key]) for key in keys)
            self._rules = tuple(found)
        return self._rules

    def look_up(self, key: str, method: str = "*") -> str | None:
        """The result of the first line that fits the method and the key, or None."""
        for rule in self._methods.get(method.lower(), ()):
            if isinstance(rule, tuple):
                if groups := rule[0].search(key):
                    return _fill(rule[1].result, groups)
            elif self._prefix:
                starts = (key[:size] for size in range(min(len(key), self._longest_key), 0, -1))
                if fitting := next(filter(rule.__contains__, starts), None):
                    return _fill(rule[fitting], (fitting,))
            elif key in rule:
                return _fill(rule[key], (key,))
        return None

    def _read(self, text: str, file: str, read_files: ReadFiles | None) -> None:
        for number, line in enumerate(text.split("\n"), 1):
            line = line.removesuffix("\r")
            span = Span(file, number)
            method, _, end = _field(_PLAIN_FIELD, line, 0)
            if method == "@include":
                self._include(_field(_PLAIN_FIELD, line, end)[0], span, read_files)
            elif method.startswith(">"):
                self._skip("the line starts with `>`, as if quoted in a mail", span)
            elif method and not method.startswith("#"):
                key, options, end = _field(_PLAIN_FIELD if self._prefix else _KEY_FIELD, line, end)
                result, _, end = _field(_PLAIN_FIELD, line, end)
                self._add(method, key, options, result, span)
                if line[end:].strip()[:1] not in ("", "#"):
                    message = "what follows the third field is skipped: put a field with spaces in quotes"
                    self._skip(message, Span(file, number, end + 1, len(line) - end))

    def _include(self, name: str, span: Span, read_files: ReadFiles | None) -> None:
        if read_files is None or not name:
            self._skip("`@include` needs a file name, and does not work in an included file", span)
            return
        path = os.path.join(os.path.dirname(span.file), name)
        try:
            for file, text in read_files(path):
                self._read(text, file, None)
        except ShunterError as error:
            self._skip(error.message, span)
        except OSError as error:
            self._skip(f"cannot read {error.filename}: {error.strerror}", span)

    def _add(self, method: str, key: str, options: str | None, result: str, span: Span) -> None:
        if not key or not result:
            self._skip("a map line needs three fields, as in `* key result`", span)
            return
        self._longest_key = max(self._longest_key, len(key))
        rules = self._methods.setdefault(method.lower(), [])
        if options is not None:
            try:
                rules.append((Pattern(key, options), MapRule(method.lower(), key, options, False, result)))
                self.patterns += 1
            except PatternError as error:
                self._skip(error.message, span)
        elif rules and isinstance(rules[-1], dict):
            rules[-1].setdefault(key, result)
        else:
            rules.append({key: result})

    def _skip(self, message: str, span: Span) -> None:
        self.findings.append(Finding("map-line-skipped", "warning", message, span))


def _field(syntax: str, line: str, start: int) -> tuple[str, str | None, int]:
    """The field's text, its options if it is a pattern, and where it ends."""
    found = re.compile(syntax).match(line, start)
    assert found
    if found["word"] is not None:
        return found["word"], None, found.end()
    if found["quoted"] is not None:
        return re.sub(r'\\(["\\])', r"\1", found["quoted"]), None, found.end()
    return re.sub(r"\\([/\\])", r"\1", found["pattern"]), found["options"], found.end()


def _fill(result: str, groups: tuple[str, ...]) -> str:
    def group(escape: re.Match[str]) -> str:
        return groups[int(escape[1])] if escape[1] and int(escape[1]) < len(groups) else escape[0]

    return re.sub(r"\\(?:([0-9])|.)", group, result) if "\\" in result else result
