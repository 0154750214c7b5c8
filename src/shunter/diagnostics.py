"""Positions in users' files, findings about them, and the root of all exceptions."""

from enum import Enum, auto
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class Code(Enum):
    """Tells apart faults that share a rule or an exception class, so that no caller has to read a message.

    Codes are internal. Add one when some caller must recognise a fault.
    """

    EXPRESSION_ENDS_EARLY = auto()
    RECORD_SEPARATOR_EXPECTED = auto()
    UNKNOWN_KEYWORD = auto()
    ODD_SPACE = auto()
    WRAPPED_LINE = auto()
    UNKNOWN_VALUE = auto()
    MISSING_ENDIF = auto()
    OLD_ROUTES_IN_USE = auto()
    ROUTE_LEFT_UNLISTED = auto()


class Span(NamedTuple):
    """A position in a file: some characters of one line.

    Lines and columns count from 1. A length of 0 means the whole line.
    """

    file: str
    line: int
    column: int = 1
    length: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Edit(NamedTuple):
    """A change to a file: `text` replaces the span or, if its length is 0, goes before its column."""

    span: Span
    text: str


class Fix(NamedTuple):
    """The edits that repair a finding. `safe` means that they do not change how any job is routed."""

    edits: tuple[Edit, ...]
    safe: bool = False


class Finding(NamedTuple):
    """Something wrong with a user's file. `message` states the problem and `help` the remedy.

    `rule` is the name of the check, if any. `label` is shown beside the `span`, and `related` are further
    places, each with its label. `code` lets a caller recognise the fault without reading the message.
    """

    rule: str
    severity: Severity
    message: str
    span: Span | None
    label: str = ""
    notes: tuple[str, ...] = ()
    help: str = ""
    related: tuple[tuple[Span, str], ...] = ()
    fix: Fix | None = None
    code: Code | None = None


def warning(
    rule: str,
    message: str,
    span: Span | None,
    help: str = "",
    *,
    label: str = "",
    notes: tuple[str, ...] = (),
    related: tuple[tuple[Span, str], ...] = (),
    fix: Fix | None = None,
    code: Code | None = None,
) -> Finding:
    """Build a `Finding` of severity "warning" for the rule with this name."""
    return Finding(rule, "warning", message, span, label, notes, help, related, fix, code)


def note(message: str, span: Span | None = None, help: str = "") -> Finding:
    """Build a `Finding` of severity "note" that belongs to no rule of `shunter check`."""
    return Finding("", "note", message, span, help=help)


class ShunterError(Exception):
    """A failure that the user can act on."""

    def __init__(
        self, message: str, span: Span | None = None, help: str = "", code: Code | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.help = help
        self.code = code

    def __str__(self) -> str:
        return f"{self.span}: {self.message}" if self.span else self.message

    def finding(self, rule: str = "") -> Finding:
        """Convert this exception to a `Finding` of severity "error", under the given rule name."""
        return Finding(rule, "error", self.message, self.span, help=self.help, code=self.code)


class RefusedError(ShunterError):
    """Raised for a configuration that would misroute jobs. `findings` holds all the reasons."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(findings[0].message, findings[0].span, findings[0].help)
        self.findings = findings
