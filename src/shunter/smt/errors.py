"""The signal that a construct is beyond the encoding."""

from shunter.diagnostics import Span


class NotModelledError(Exception):
    """Raised for a construct that has no symbolic model. The catcher uses an unknown value in its place."""

    def __init__(self, construct: str, span: Span | None = None) -> None:
        super().__init__(construct)
        self.construct = construct
        self.span = span
