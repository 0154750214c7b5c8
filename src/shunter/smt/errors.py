"""The signal that a construct is beyond the encoding."""

from shunter.diagnostics import Span


class NotModelledError(Exception):
    """Raised at a construct that the encoding lacks. Whoever catches it puts an unknown in its place."""

    def __init__(self, construct: str, span: Span | None = None) -> None:
        super().__init__(construct)
        self.construct = construct
        self.span = span
