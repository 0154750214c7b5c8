"""A transform as it was written. Every part keeps its position."""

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
    __slots__ = ("source",)

    def __init__(self, source: SourceText) -> None:
        self.source = source

    @property
    def span(self) -> Span:
        return self.source.span()


class Assignment(Statement):
    """`name = value` sets a variable, whatever the name.

    For `name += x`, `value` is `$(name) x`, and `initial` is `x`, which an empty variable gets instead.
    """

    __slots__ = ("initial", "name", "value")

    def __init__(
        self, source: SourceText, name: SourceText, value: SourceText, initial: SourceText | None = None
    ) -> None:
        self.source, self.name, self.value, self.initial = source, name, value, initial


class Write(Statement):
    """`keyword name value`. EVALMACRO writes a variable; the others write an attribute."""

    __slots__ = ("keyword", "name", "value")

    def __init__(
        self, source: SourceText, keyword: WriteKeyword, name: SourceText, value: SourceText
    ) -> None:
        self.source, self.keyword, self.name, self.value = source, keyword, name, value

    @property
    def evaluates(self) -> bool:
        """These read new string escapes, and ignore what follows their expression."""
        return self.keyword.startswith("EVAL")


class Move(Statement):
    """`keyword name target`. If `options` is not None, `name` is a regular expression with those options."""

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
        return self.source.span()


class Branch(Statement):
    __slots__ = ("arms", "release")

    def __init__(self, first: Arm, release: Release) -> None:
        self.source, self.arms, self.release = first.source, [first], release


class Directive(Statement):
    """`include`, `use`, `error` or `warning`."""

    __slots__ = ("line",)

    def __init__(self, line: Line) -> None:
        self.source, self.line = line.text, line


class Invalid(Statement):
    """Fails the job that reaches it. If `fails_dry_run`, HTCondor drops a route that reaches it at load."""

    __slots__ = ("fails_dry_run", "finding")

    def __init__(self, source: SourceText, finding: Finding, fails_dry_run: bool) -> None:
        self.source, self.finding, self.fails_dry_run = source, finding, fails_dry_run


class Transform:
    """`span` is where it is named. `findings` are the errors in its text; with `is_loadable` false, one of
    them makes HTCondor discard it unread. `iteration` is what follows TRANSFORM, to the end of the text.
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
    """Every statement, in the order written, with those in branches."""
    for statement in statements:
        yield statement
        if isinstance(statement, Branch):
            for arm in statement.arms:
                yield from walk(arm.body)
