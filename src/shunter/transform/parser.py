"""Parse a transform's text into statements.

A fault does not stop the parser. It becomes a finding and, where it would fail a job, an `Invalid` statement.
"""

import re
from typing import cast

from shunter.classad.formats.hints import statement_help
from shunter.classad.syntax.parser import ParseError
from shunter.config.errors import ConfigError, excerpt
from shunter.config.limits import MAX_IF_DEPTH
from shunter.config.syntax import CONDITIONALS, Line, is_macro_name, logical_lines, scan
from shunter.config.text import SourceText
from shunter.diagnostics import Code, Finding, Span
from shunter.release import Release, default_release
from shunter.transform.condition import Condition
from shunter.transform.statements import (
    Arm,
    Assignment,
    Branch,
    Directive,
    Invalid,
    Move,
    MoveKeyword,
    Statement,
    Transform,
    Write,
    WriteKeyword,
)
from shunter.transform.validation import check_statement, reachable_arms, syntax_finding

_WRITES = ("SET", "DEFAULT", "EVALSET", "EVALMACRO")
_MOVES = ("COPY", "RENAME", "DELETE")
_HEADERS = ("NAME", "UNIVERSE", "REQUIREMENTS", "TRANSFORM")
KEYWORDS = (*_WRITES, *_MOVES, *_HEADERS)

# The first argument, then a lone `=` or `,` that HTCondor passes over.
_SEPARATOR = r"\s*(?:[=,](?:\s+|$))?"
_ARGUMENT = re.compile(rf"""(?:"([^"]*)"?|'([^']*)'?|(\S*[^\s=,]|)[=,]*){_SEPARATOR}""", re.ASCII)
_PATTERN = re.compile(rf"/([^/]*)/([gimU]*)(?!\S){_SEPARATOR}", re.ASCII)


def parse_transform(
    name: str, span: Span, source: SourceText, *, included: bool = False, release: Release | None = None
) -> Transform:
    """Parse a route or transform, which is named at `span`.

    In an `included` file, NAME, UNIVERSE, REQUIREMENTS and TRANSFORM are ignored, as they are by HTCondor.
    """
    return _Parser(Transform(name, span, source), included, release or default_release()).parse()


class _Parser:
    def __init__(self, transform: Transform, included: bool, release: Release) -> None:
        self._release = release
        self._transform = transform
        self._included = included
        self._open: list[Branch] = []

    def parse(self) -> Transform:
        transform = self._transform
        try:
            for line in scan(transform.source, statements=True, release=self._release):
                self._read(line)
                if transform.iteration:
                    break
        except ConfigError as error:
            transform.findings.append(finding := error.finding())
            self._add(Invalid(transform.source, finding, fails_dry_run=True))
        if self._open:
            opening = self._open[-1].source
            self._open.clear()
            self._invalid(opening, "this `if` has no `endif`", code=Code.MISSING_ENDIF)
        return transform

    def _add(self, statement: Statement) -> None:
        (self._open[-1].arms[-1].body if self._open else self._transform.statements).append(statement)

    def _report(self, finding: Finding) -> None:
        """Note a fault, unless it is in a branch that is never taken: HTCondor doesn't look there."""
        if all(branch.arms[-1] in reachable_arms(branch) for branch in self._open):
            self._transform.findings.append(finding)

    def _invalid(
        self,
        at: SourceText,
        message: str,
        help: str = "",
        fails_dry_run: bool = True,
        code: Code | None = None,
    ) -> None:
        self._report(finding := Finding("bad-statement", "error", message, at.span(), help=help, code=code))
        self._add(Invalid(at, finding, fails_dry_run))

    def _read(self, line: Line) -> None:
        if line.kind in CONDITIONALS:
            self._conditional(line)
        elif line.kind in ("assignment", "block"):
            self._assignment(line)
        elif line.kind != "other":
            self._add(Directive(line))
            if line.kind == "use":
                self._report(use_refused(line))
        elif (keyword := line.name.text.upper()) not in KEYWORDS or not _is_whole_word(line):
            word = line.text.slice(0, len(line.text.text.replace("\t", " ").partition(" ")[0]))
            self._invalid(
                word,
                f"{excerpt(word.text)} is not a transform keyword",
                _keyword_help(line),
                code=Code.UNKNOWN_KEYWORD,
            )
        elif not line.value.text:
            if keyword != "TRANSFORM":
                self._invalid(line.text, f"{keyword} needs an argument")
        elif keyword in _HEADERS:
            self._header(keyword, line)
        else:
            self._edit(keyword, line)

    def _assignment(self, line: Line) -> None:
        name = line.name.text
        if line.separator is not None and is_macro_name(name):
            self._add(Assignment(line.text, line.name, line.appended(name), line.value))
        elif "$" in name or name.startswith(("+", "-")) or is_macro_name(name):
            self._add(Assignment(line.text, line.name, line.value))
        else:
            help = statement_help(line.text.text, "a name has only letters, digits, `_` and `.`")
            self._invalid(line.name, f"{excerpt(name or line.text.text)} is not a variable name", help)

    def _conditional(self, line: Line) -> None:
        arm = Arm(line.text, None if line.kind == "else" else line.value)
        if line.kind == "if":
            if len(self._open) >= MAX_IF_DEPTH:
                raise ConfigError(f"`if` is nested over {MAX_IF_DEPTH} deep", arm.span, rule="limit")
            self._add(branch := Branch(arm, self._release))
            self._open.append(branch)
        elif not self._open:
            self._invalid(line.name, f"`{line.kind}` has no `if`")
        elif line.kind == "endif":
            self._open.pop()
        elif self._open[-1].arms[-1].condition is None:
            raise ConfigError(f"`{line.kind}` comes after `else`", arm.span, rule="bad-statement")
        else:
            self._open[-1].arms.append(arm)

    def _header(self, keyword: str, line: Line) -> None:
        """NAME, UNIVERSE, REQUIREMENTS or TRANSFORM. These count even in a branch that is never taken."""
        transform, value = self._transform, line.value
        if self._included:
            return
        if value.text.startswith(":"):
            # Like `=`, a colon makes HTCondor pass over the line.
            self._add(Assignment(line.text, line.name, value.slice(1).strip()))
        elif keyword == "NAME":
            transform.declared_name = value
        elif keyword == "UNIVERSE":
            transform.universe = value
        elif keyword == "TRANSFORM":
            lines = list(logical_lines(transform.source))
            at = [text.span() for text in lines].index(line.text.span())
            transform.iteration = [value, *lines[at + 1 :]]
        else:
            try:
                transform.requirements = Condition(value)
            except ParseError as error:
                finding = syntax_finding("REQUIREMENTS", value, error)
                if "$(" in value.text:
                    finding = finding._replace(
                        help="macros are not expanded in REQUIREMENTS; write the value out"
                    )
                transform.findings.append(finding)
                transform.is_loadable = False

    def _edit(self, keyword: str, line: Line) -> None:
        arguments, options = line.value, None
        if keyword in _MOVES and arguments.text.startswith("/"):
            found = _PATTERN.match(arguments.text)
            if found is None:
                help = "write `/pattern/`, followed by none but the flags g, i, m and U"
                return self._invalid(arguments, "this regular expression is malformed", help)
            group, options = 1, "i" + found[2].replace("g", "")
        else:
            found = _ARGUMENT.match(arguments.text)
            assert found and found.lastindex
            group = found.lastindex
        name, rest = arguments.slice(*found.span(group)), arguments.slice(found.end())
        if not rest.text and keyword != "DELETE":
            help = "put a space between the name and the value" if "=" in name.text else ""
            return self._invalid(line.text, f"{keyword} needs two arguments", help, fails_dry_run=False)
        statement: Write | Move
        if keyword in _WRITES:
            statement = Write(line.text, cast(WriteKeyword, keyword), name, rest)
        else:
            statement = Move(line.text, cast(MoveKeyword, keyword), name, options, rest)
        if finding := check_statement(statement):
            self._report(finding)
        return self._add(statement)


def use_refused(line: Line) -> Finding:
    """Return the error finding for a `use` line, which is not allowed inside a transform."""
    message = "`use` does not work in a transform"
    return Finding("bad-statement", "error", message, line.text.span(), help="move it outside")


def _keyword_help(line: Line) -> str:
    if line.text.text.startswith("$"):
        return "a macro cannot supply a statement; write it out, or `include` a file"
    if line.name.text.lower() == "queue":
        return "no variable may be called `queue`; write `default_queue = ...`"
    usual = f"a statement is `name = value` or starts with one of {', '.join(KEYWORDS)}"
    return statement_help(line.text.text, usual)


def _is_whole_word(line: Line) -> bool:
    return line.text.text[line.name.size : line.name.size + 1] != ":"
