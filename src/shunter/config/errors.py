"""The exceptions for faults in configuration files, transforms and submit files."""

from shunter.diagnostics import Code, Finding, Fix, ShunterError, Span

OWN_LINE = "a comment needs a line of its own"


class ConfigError(ShunterError):
    """A fault that stops a configuration from being read or expanded. `rule` is the rule to report it under.

    `span` is its position. A fault of a whole file has none, and `file` then names that file.
    """

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        help: str = "",
        *,
        rule: str = "config-syntax",
        related: tuple[tuple[Span, str], ...] = (),
        fix: Fix | None = None,
        file: str = "",
        code: Code | None = None,
    ) -> None:
        super().__init__(message, span, help, code)
        self.rule = rule
        self.related = related
        self.fix = fix
        self.file = file

    def finding(self, rule: str = "") -> Finding:
        return super().finding(rule or self.rule)._replace(related=self.related, fix=self.fix)


class UnknownValueError(ConfigError):
    """A value depends on one of HTCondor's defaults or templates, and no HTCondor is here to supply it."""


class MacroError(ConfigError):
    """A macro cannot be expanded, because of a cycle, a limit or a failing macro function.

    It is raised without a span, which the caller fills in.
    """

    def __init__(self, message: str, help: str = "", *, rule: str = "bad-macro") -> None:
        super().__init__(message, None, help, rule=rule)


class MacroFunctionError(MacroError):
    """A macro function such as `$INT` cannot use its arguments.

    `fallback` is the text that HTCondor substitutes for the call where it ignores the failure.
    """

    def __init__(self, message: str, help: str, fallback: str) -> None:
        super().__init__(message, help)
        self.fallback = fallback


def raise_if_unknown(error: ShunterError) -> None:
    """Raise UnknownValueError if `error` came from needing an HTCondor default or template that is missing.

    Such an error is not the configuration's fault: HTCondor has those values, and would not have failed.
    """
    if error.code is Code.UNKNOWN_VALUE:
        raise UnknownValueError(error.message, error.span, error.help, rule="bad-macro", code=error.code)


def excerpt(text: str) -> str:
    """The start of a user's text, in backticks, for a message."""
    start = text[:60].partition("\n")[0]
    return f"`{start}`" if start == text else f"`{start}...`"
