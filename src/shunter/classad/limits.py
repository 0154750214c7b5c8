"""Limits on what one expression may cost. Jobs come from remote users, and one must not stall the router."""

from shunter.diagnostics import ShunterError

# In characters.
MAX_LINE_SIZE = 1 << 20
MAX_EXPRESSION_TOKENS = 100_000
# Brackets, calls and prefix operators inside one another. Chains such as `a || b || c` do not nest.
MAX_NESTING = 200
# Attributes, list members and `eval()` calls that are being evaluated at once.
MAX_DEPTH = 200
# A step is about one operator, list member or CHARACTERS_PER_STEP characters of text.
MAX_STEPS = 100_000
CHARACTERS_PER_STEP = 64
MAX_STRING_LENGTH = 1 << 20
MAX_PATTERN_LENGTH = 1 << 16
# PCRE2's own count of backtracking points in one search.
MAX_MATCH_WORK = 1 << 20
MAX_MATCH_KILOBYTES = 1 << 15


class EvaluationError(ShunterError):
    """Raised when evaluation is abandoned, as for a circular reference or an exceeded limit.

    Unlike the ClassAd value `error`, an expression cannot catch it with `isError()`.
    """


class CircularError(EvaluationError):
    """An attribute's value depends on itself."""


def check_length(length: int) -> None:
    """Raise EvaluationError if a string of this length is past the limit."""
    if length > MAX_STRING_LENGTH:
        raise EvaluationError(f"the expression makes a string of more than {MAX_STRING_LENGTH} characters")
