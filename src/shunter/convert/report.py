"""Collect the errors, warnings and notes of a conversion."""

from collections.abc import Iterator
from contextlib import contextmanager

from shunter.diagnostics import Finding, RefusedError, Span, warning
from shunter.transform.old_syntax import OldSyntaxError


class ConversionLog:
    """The findings of a conversion, each kept once although defaults are converted for every route.

    A warning is behaviour that changes or may surprise. A note is a rewrite that changes nothing, or a remark
    on the stock configuration.
    """

    def __init__(self) -> None:
        self._findings: dict[Finding, None] = {}

    @property
    def findings(self) -> list[Finding]:
        """The findings, in the order of their positions."""
        return sorted(self._findings, key=lambda each: (each.span is None, each.span))

    @contextmanager
    def collecting_errors(self) -> Iterator[None]:
        """Log an OldSyntaxError in the block and go on, so that one run names every bad route."""
        try:
            yield
        except OldSyntaxError as error:
            self._findings[error.finding()] = None

    def refuse_if_failed(self) -> None:
        """Raise RefusedError if any error was logged."""
        if errors := [finding for finding in self.findings if finding.severity == "error"]:
            raise RefusedError(errors)

    def warn(self, rule: str, message: str, span: Span | None, help: str = "") -> None:
        """Log a warning."""
        self._findings[warning(rule, message, span, help)] = None

    def note(self, rule: str, message: str, span: Span | None, help: str = "") -> None:
        """Log a note."""
        self._findings[Finding(rule, "note", message, span, help=help)] = None
