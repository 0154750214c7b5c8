"""What a conversion has to tell its user."""

from collections.abc import Iterator
from contextlib import contextmanager

from shunter.diagnostics import Finding, RefusedError, Severity, Span
from shunter.transform.old_syntax import OldSyntaxError


class Report:
    """A warning is behaviour that changes or may surprise; a note is a rewrite that changes nothing,
    or a remark on the stock configuration.

    A default is converted once for each route, but reported once.
    """

    def __init__(self) -> None:
        self._findings: dict[Finding, None] = {}

    @property
    def findings(self) -> list[Finding]:
        return sorted(self._findings, key=lambda each: (each.span is None, each.span))

    @contextmanager
    def surviving_errors(self) -> Iterator[None]:
        """An error ends only this block, so that one run can name every bad route."""
        try:
            yield
        except OldSyntaxError as error:
            self._findings[error.finding()] = None

    def refuse_if_failed(self) -> None:
        if errors := [finding for finding in self.findings if finding.severity == "error"]:
            raise RefusedError(errors)

    def warn(self, rule: str, message: str, span: Span | None, help: str = "") -> None:
        self._add(rule, "warning", message, span, help)

    def note(self, rule: str, message: str, span: Span | None, help: str = "") -> None:
        self._add(rule, "note", message, span, help)

    def _add(self, rule: str, severity: Severity, message: str, span: Span | None, help: str) -> None:
        self._findings[Finding(rule, severity, message, span, help=help)] = None
