"""The syntax tree of a transform. Every part keeps its position in the configuration."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from shunter.config.syntax import Line
    from shunter.config.text import SourceText
    from shunter.diagnostics import Finding, Span
    from shunter.release import Release
    from shunter.transform.condition import Condition

WriteKeyword = Literal["SET", "DEFAULT", "EVALSET", "EVALMACRO"]
MoveKeyword = Literal["COPY", "RENAME", "DELETE"]


class Statement:
    """The base class of statements. `source` is the statement's text."""

    __slots__ = ("source",)

    def __init__(self, source: SourceText) -> None:
        self.source = source

    @property
    def span(self) -> Span:
        """Where the statement is written."""
        return self.source.span()


class Assignment(Statement):
    """A `name = value` statement. It sets a macro variable, even if `name` is a keyword such as REQUIREMENTS.

    For `name += x`, `value` is `$(name) x`, and `initial` is `x`, which is used if the variable was empty.
    """

    __slots__ = ("initial", "name", "value")

    def __init__(
        self, source: SourceText, name: SourceText, value: SourceText, initial: SourceText | None = None
    ) -> None:
        self.source, self.name, self.value, self.initial = source, name, value, initial


class Write(Statement):
    """SET, DEFAULT or EVALSET of an attribute, or EVALMACRO of a variable: `keyword name value`."""

    __slots__ = ("keyword", "name", "value")

    def __init__(
        self, source: SourceText, keyword: WriteKeyword, name: SourceText, value: SourceText
    ) -> None:
        self.source, self.keyword, self.name, self.value = source, keyword, name, value

    @property
    def evaluates(self) -> bool:
        """Whether the statement is EVALSET or EVALMACRO, which evaluate their expression.

        These also parse it differently: strings have C's escapes, and text after the expression is ignored.
        """
        return self.keyword.startswith("EVAL")


class Move(Statement):
    """COPY, RENAME or DELETE: `keyword name target`.

    If `options` is not None, `name` is a regular expression with those options.
    """

    __slots__ = ("keyword", "name", "options", "target")

    def __init__(
        self,
        source: SourceText,
        keyword: MoveKeyword,
        name: SourceText,
        options: str | None,
        target: SourceText,
    ) -> None:
        self.source, self.keyword, self.name, self.options, self.target = (
            source,
            keyword,
            name,
            options,
            target,
        )


class Arm:
    """An `if`, an `elif` or, with no condition, an `else`, and the statements under it."""

    __slots__ = ("body", "condition", "source")

    def __init__(self, source: SourceText, condition: SourceText | None) -> None:
        self.source, self.condition = source, condition
        self.body: list[Statement] = []

    @property
    def span(self) -> Span:
        """Where the arm's first line is written."""
        return self.source.span()


class Branch(Statement):
    """A whole `if` statement, from its first arm to its `endif`."""

    __slots__ = ("arms", "release")

    def __init__(self, first: Arm, release: Release) -> None:
        self.source, self.arms, self.release = first.source, [first], release


class Directive(Statement):
    """An `include`, `use`, `error` or `warning` line."""

    __slots__ = ("line",)

    def __init__(self, line: Line) -> None:
        self.source, self.line = line.text, line


class Invalid(Statement):
    """A statement that does not parse. It fails each job that reaches it.

    If `fails_dry_run`, HTCondor also drops a route whose dry run at load reaches it.
    """

    __slots__ = ("fails_dry_run", "finding")

    def __init__(self, source: SourceText, finding: Finding, fails_dry_run: bool) -> None:
        self.source, self.finding, self.fails_dry_run = source, finding, fails_dry_run


class Transform:
    """A parsed route or transform. `span` is where it is named, and `findings` are the errors in its text.

    `is_loadable` is false if an error makes HTCondor discard it. `iteration` holds the arguments of its
    TRANSFORM statement and the lines after it, and is empty without one.
    """

    def __init__(self, name: str, span: Span, source: SourceText) -> None:
        self.name = name
        self.span = span
        self.source = source
        self.statements: list[Statement] = []
        self.requirements: Condition | None = None
        self.universe: SourceText | None = None
        self.declared_name: SourceText | None = None
        self.iteration: list[SourceText] = []
        self.findings: list[Finding] = []
        self.is_loadable = True


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement in the order written, including those inside branches."""
    for statement in statements:
        yield statement
        if isinstance(statement, Branch):
            for arm in statement.arms:
                yield from walk(arm.body)
