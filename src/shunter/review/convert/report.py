"""What a conversion has to tell its user."""

from shunter.diagnostics import Finding, Severity, Span


class Report:
    """A warning is behaviour that changes or may surprise; a note is a rewrite that changes nothing.

    A default is converted once for each route, but reported once.
    """

    def __init__(self) -> None:
        self._findings: dict[Finding, None] = {}

    @property
    def findings(self) -> list[Finding]:
        return sorted(self._findings, key=lambda each: (each.span is None, each.span))

    def add(self, finding: Finding) -> None:
        self._findings[finding] = None

    def warn(self, rule: str, message: str, span: Span | None, help: str = "") -> None:
        self._add(rule, "warning", message, span, help)

    def note(self, rule: str, message: str, span: Span | None, help: str = "") -> None:
        self._add(rule, "note", message, span, help)

    def _add(self, rule: str, severity: Severity, message: str, span: Span | None, help: str) -> None:
        self.add(Finding(rule, severity, message, span, help=help))
