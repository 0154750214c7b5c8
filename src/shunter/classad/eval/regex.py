"""Regular expressions: PCRE2 on bytes, as in HTCondor, with a bound on the work of one search.

A job can supply the subject, and through `regexp()` even the pattern, so a search must not run for long.
PCRE2 has a match limit, but restarts its count at each position of the subject, and does not count what it
scans without leaving a point to backtrack to. So the pattern is enclosed in one that skips ahead by itself,
and runs as a single anchored match, with the optimisation that hides scanning switched off. Where a pattern
can still scan uncounted, or cannot be enclosed, its limit is divided by an estimate of that hidden work.
"""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from shunter.cache import fast_paths_enabled
from shunter.classad.eval.regex_literals import LINE_START, required_literals
from shunter.classad.limits import MAX_MATCH_KILOBYTES, MAX_MATCH_WORK, MAX_PATTERN_LENGTH, EvaluationError
from shunter.classad.strings import from_bytes, to_bytes
from shunter.diagnostics import ShunterError

if TYPE_CHECKING:
    from shunter.classad.eval.context import Context

# Start and end of each group, up to the last that took part.
Spans: TypeAlias = list[tuple[int, int]]

# From pcre2.h.
_OPTIONS = {"i": 0x8, "m": 0x400, "s": 0x20, "x": 0x80, "U": 0x40000}
_ALT_BSUX, _NO_AUTO_POSSESS, _NO_START_OPTIMIZE, _ANCHORED = 0x2, 0x4000, 0x10000, 0x80000000
_LIMIT_ERRORS = (-47, -53, -63)

# PCRE2 does not say how much work a match took. Trying small allowances first finds out, roughly.
_ALLOWANCES = [MAX_MATCH_WORK >> shift for shift in range(12, -1, -2)]
_CODES_KEPT = 4
_WORK_PER_STEP = 32
_BYTES_SCANNED_PER_WORK = 512

_SETTINGS = rb"(?:\(\*(?:UTF|UCP|CR|LF|CRLF|ANY|ANYCRLF|NUL|(?:BSR|NO|LIMIT|CASELESS|TURKISH)[\w=]*)\))*"
# Lookahead, atomic groups, possessive and long repeats, and references can each scan the subject uncounted.
_SCANS = rb"\(\?(?:[=!>*&(\d+]|P[=>]|-\d)|\(\*|[*+?}](?:\s|\\[QE])*\+|\\[1-9gkX]|\{\s*\d{3}|#"
# Verbs and recursion into the whole pattern mean something else once the pattern is enclosed.
_UNENCLOSABLE = rb"\(\*[A-Z:]|\(\?(?:R|0+)\)|\\g[<']0"


class PatternError(ShunterError):
    """A pattern that does not compile, or cannot be applied to its subject."""


class Pattern:
    """A compiled regular expression. Raises PatternError if it does not compile."""

    def __init__(self, pattern: str, options: str) -> None:
        # Only the binding's lower layer can switch off ALT_BSUX, which breaks `\x{41}`.
        from pcre2 import _cy

        self._engine: Any = _cy
        self._no_callouts = _cy.create_match_context()
        self._flags = _NO_AUTO_POSSESS | sum(flag for letter, flag in _OPTIONS.items() if letter in options)
        source = to_bytes(pattern)
        if len(source) > MAX_PATTERN_LENGTH:
            raise PatternError(f"the regular expression is longer than {MAX_PATTERN_LENGTH} bytes")
        self._groups: int = _cy.pattern_capture_count(self._compile(source))
        self._body = re.sub(b"^" + _SETTINGS, b"", source)
        self._settings = source[: len(source) - len(self._body)]
        self._scans = re.search(_SCANS, self._body) is not None
        self._encloses = re.search(_UNENCLOSABLE, self._body) is None
        # The ending closes a `\Q` or a comment that the pattern leaves open.
        self._enclosed = b"(?:" + self._body + b"\\E(?x)\r\n)"
        self._skip = rb"(?s-U:.*?)\K"
        if self._encloses and not self._settings and self._starts_only_lines():
            self._skip = b"" if "s" in options else rb"(?-U:(?:[^\n]*+\n)*?)\K"
        self._codes: dict[tuple[int, bool], Any] = {}
        # Most searches fail, and most of those for lack of this text.
        literals = [] if "i" in options or pattern.startswith("(?i)") else required_literals(pattern, options)
        self._required = (
            literals[0].removeprefix(LINE_START) if len(literals) == 1 and fast_paths_enabled() else ""
        )
        self._required_bytes = to_bytes(self._required)
        # The last search that outran an allowance, and the largest that it outran. Each route may repeat it.
        self._hard_search, self._outran = 0, 0

    def search(self, text: str, context: "Context | None" = None) -> tuple[str, ...] | None:
        """Find the first match in the text, and return its groups, or None if there is no match.

        The groups run from 0, the whole match, to the last that took part. Raises EvaluationError if the
        search passes the limit on work.
        """
        if self._required not in text:
            return None
        subject = to_bytes(text)
        spans = self.find(subject, 0, context)
        return None if spans is None else tuple([from_bytes(subject[start:end]) for start, end in spans])

    def find(
        self, subject: bytes, start: int, context: "Context | None", *, advance: bool = False
    ) -> Spans | None:
        """Search from offset `start`, and return each group's start and end, or None if nothing matches.

        With `advance`, the match must begin exactly at `start` and not be empty. The work counts against the
        evaluation budget of `context`. Raises EvaluationError if the search takes too long.
        """
        if subject.find(self._required_bytes, start) < 0:
            return None
        engine = self._engine
        cost = 1 + (len(self._body) + self._scans * len(subject)) // _BYTES_SCANNED_PER_WORK
        anchored = advance or self._encloses
        if not anchored:
            cost *= 1 + len(subject)
        for allowance in _ALLOWANCES:
            # Rounded down to a power of two, so that a pattern is compiled only a few times.
            limit = allowance >> (cost - 1).bit_length()
            if not limit:
                continue
            if context is not None:
                context.spend(allowance // _WORK_PER_STEP)
            if allowance <= self._outran and self._hard_search == hash((subject, start, advance)):
                continue
            code = self._codes.get((limit, advance)) or self._limited(limit, advance)
            try:
                found = engine.match(
                    code, subject, len(subject), start, self._no_callouts, anchored * _ANCHORED
                )[0]
            except engine.LibraryError as error:
                if error.code in _LIMIT_ERRORS:
                    self._hard_search, self._outran = hash((subject, start, advance)), allowance
                    continue
                raise PatternError(f"the regular expression cannot be applied: {error}") from None
            if found is None:
                return None
            spans = [engine.match_substring_span_bynumber(found, subject, n) for n in range(self._groups + 1)]
            while spans[-1][0] < 0:
                spans.pop()
            return spans
        raise EvaluationError("a regular expression takes too long to match")

    def _starts_only_lines(self) -> bool:
        """Whether each branch begins with `^` or `.*`. Trying `.*x` at every position would be quadratic.

        PCRE2 knows, and shows it by how many positions it tries.
        """
        tries = []

        def refuse(callout: object) -> int:
            tries.append(callout)
            return 1

        probe = self._compile(b"(?C)" + self._enclosed, _OPTIONS["s"] | _NO_START_OPTIMIZE)
        self._engine.match(probe, b"a", 1, 0, self._engine.create_match_context(refuse))
        return len(tries) == 1

    def _limited(self, limit: int, advance: bool) -> Any:
        if advance:
            body = self._enclosed + rb"(?!\G)"
        else:
            body = self._skip + self._enclosed if self._encloses else self._body
        # The last setting counts, so the pattern's own cannot raise these.
        limits = b"(*LIMIT_MATCH=%d)(*LIMIT_HEAP=%d)" % (limit, MAX_MATCH_KILOBYTES)
        code = self._compile(self._settings + limits + body)
        if len(self._codes) < _CODES_KEPT:
            self._codes[limit, advance] = code
        return code

    def _compile(self, source: bytes, flags: int = 0) -> Any:
        try:
            return self._engine.compile(source, self._flags | flags, _ALT_BSUX)
        except self._engine.LibraryError as error:
            raise PatternError(
                f"the regular expression does not compile: {str(error).rpartition('; ')[2]}"
            ) from None


@lru_cache(maxsize=512)
def compile_pattern(pattern: str, options: str = "") -> Pattern:
    """A cached `Pattern`. `options` may hold `i`, `m`, `s`, `x` and `U` (ungreedy)."""
    return Pattern(pattern, options)
