"""The state of one job while transforms run on it, and the view that macros have of that state."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import TYPE_CHECKING, NamedTuple

from shunter.classad.ad import Ad, ExactLine, line_node, line_text
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.size import AdTooLargeError, GrowthCheck
from shunter.classad.syntax.nodes import Literal, unwrap
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.plain import old_string
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import AdValue, ListValue, Value
from shunter.classad.views import ReadTracker, TrackedAd
from shunter.config.errors import ConfigError
from shunter.config.macros import substitute_self
from shunter.config.scope import MacroScope
from shunter.config.table import Config
from shunter.diagnostics import Span
from shunter.release import Release
from shunter.transform import taint

if TYPE_CHECKING:
    from shunter.transform.statements import Statement
    from shunter.transform.trace import Trace

_BUILT_IN = {
    "islinux": "1",
    "iswindows": "0",
    "iterating": "0",
    "isclusterad": "0",
    "latematerialization": "0",
}


class TransformError(ConfigError):
    """A statement failed, so the job cannot be routed."""


class Skipped(NamedTuple):
    """A statement that did nothing for this job, or a `warning` statement. The job is still routed."""

    span: Span
    message: str


class Run(MacroScope):
    """One job's ad and variables during a transformation. It is also the scope in which macros expand.

    `variables` maps lower-case names to unexpanded values, in which job text is concealed (see `taint`).
    """

    __slots__ = ("ad", "config", "context", "growth", "skipped", "trace", "variables")

    def __init__(self, ad: Ad, config: Config, context: Context, trace: Trace | None = None) -> None:
        self.ad = ad
        self.config = config
        self.context = context
        self.trace = trace
        self.variables: MutableMapping[str, str] = {}
        self.skipped: list[Skipped] = []
        self.growth = GrowthCheck()

    def note_growth(self, size: int, statement: Statement) -> None:
        """Record that a statement wrote `size` characters.

        Raises TransformError if the ad is now too large.
        """
        try:
            self.growth.note_write(self.ad, size)
        except AdTooLargeError as error:
            raise TransformError(error.message, statement.span) from None

    @property
    def release(self) -> Release:
        return self.config.release

    def raw(self, name: str) -> str | None:
        """Return a macro's unexpanded value, or None if it is not defined.

        It is sought in the variables, the job (for `MY.x`, as concealed text), built-in macros such as
        `IsLinux`, and the configuration, in that order.
        """
        key = name.lower()
        value = self.variables.get(key)
        if value is not None:
            return value
        if (text := self._job_text(key)) is not None:
            return taint.conceal(text)
        return _BUILT_IN.get(key) or self.config.lookup(name)

    def _job_text(self, key: str) -> str | None:
        """What `$(MY.x)` stands for, unless a variable hides the attribute."""
        line = key.startswith("my.") and key not in self.variables and self.ad.line(key.removeprefix("my."))
        return _as_macro(line) if line else None

    def assign(self, name: str, text: str) -> None:
        """Set a variable to unexpanded text, in which `$(name)` is replaced at once by the old value."""
        key = name.lower()
        refers_to_itself = "$" in text and key in text.lower()
        self.variables[key] = substitute_self(name, text, self.raw(name), self) if refers_to_itself else text

    def lookup(self, name: str) -> str | None:
        """Return the text that `$(name)` stands for, or None if the macro is not defined.

        Text from the job is concealed unless it is a single name or number.
        """
        if (text := self._job_text(name.lower())) is not None:
            return self.conceal(text)
        value = self.raw(name)
        return value and taint.reveal_harmless(value)

    def is_defined(self, name: str) -> bool:
        """Whether the macro has a non-empty value, which is what `if defined name` tests."""
        return bool(self._job_text(name.lower()) or self.raw(name))

    def value_span(self, name: str) -> Span | None:
        """Return where the configuration sets a macro, or None if it does not or a variable overrides it."""
        return None if name.lower() in self.variables else self.config.value_span(name)

    def evaluate(self, text: str) -> Value:
        """Evaluate the argument of a macro function such as `$INT`, with no ad."""
        return self._evaluate_macro(text, Ad())

    def evaluate_in_job(self, text: str) -> Value:
        """Evaluate the argument of `$EVAL`, which can read the job."""
        return self._evaluate_macro(text, self.ad)

    def _evaluate_macro(self, text: str, ad: Ad) -> Value:
        try:
            node = taint.parse_statement_value(text, evaluates=False)
        except taint.JobTextError as error:
            # Each function has its own answer to what is no expression: `$STRING` keeps it as text.
            raise ParseError(error.message, 0) from None
        return self.macro_value(taint.Formula(node, text), ad)

    def macro_value(self, formula: taint.Formula, ad: Ad) -> Value:
        """Evaluate a formula for use as a macro's text, concealing a result that may hold job text."""
        tracked = TrackedAd(ad)
        value = evaluate(formula.expression, tracked, None, self.context)
        if not isinstance(value, str | ListValue | AdValue):
            return value
        shown = value if isinstance(value, str) else format_value(value, old=True)
        # A job that only picks among the site's own strings puts no text of its own in them.
        if shown in formula.site_strings:
            return shown
        read_text = any(line and not _is_number(line_text(line)) for line in tracked.tracker.reads.values())
        is_from_job = read_text or tracked.tracker.read_everything or formula.holds_job_text
        return taint.conceal(shown) if is_from_job else shown

    def reveal(self, text: str) -> str:
        """The text with any concealed job text restored."""
        return taint.reveal(text)

    def conceal(self, text: str) -> str:
        """The text, concealed unless it is one word or number."""
        return text if taint.is_harmless(text) else taint.conceal(text)

    def note_unrepeatable(self) -> None:
        """Record that the result depends on more than the job, so it must not be memoized."""
        self.context.unrepeatable += 1


def _as_macro(line: str) -> str:
    """What `$(MY.x)` pastes: a string's contents without quotes, or any other expression's text."""
    text = line_text(line)
    if '"' not in text:
        return text
    if type(line) is not ExactLine and (string := old_string(text)) is not None:
        return string
    node = unwrap(line_node(line))
    return node.value if isinstance(node, Literal) and isinstance(node.value, str) else text


def _is_number(text: str) -> bool:
    return text in ("true", "false") or text.lstrip("-").replace(".", "").isdigit()


class SiteScope(MacroScope):
    """A macro scope for expanding names of files, commands and variables, which refuses text from the job."""

    __slots__ = ("_run",)

    def __init__(self, run: Run) -> None:
        self._run = run

    def lookup(self, name: str) -> str | None:
        """Return a macro's unexpanded value, or None. Raises JobTextError if it holds text from the job."""
        value = self._run.raw(name)
        if value and taint.MARK in value:
            raise taint.JobTextError(
                f"`{name}` holds job text, which may not name a file, command or variable"
            )
        return value


class TrackedRun(Run):
    """Stands in for a run, and records what is read and written. The original changes only at `commit`."""

    __slots__ = ("_base", "_unrepeatable", "attribute_tracker", "variable_tracker")

    def __init__(self, base: Run) -> None:
        self._base = base
        super().__init__(ad := TrackedAd(base.ad), base.config, base.context, base.trace)
        self.attribute_tracker, self.growth = ad.tracker, base.growth
        self.variables = self.variable_tracker = ReadTracker(base.variables)
        self._unrepeatable = self.context.unrepeatable

    def is_repeatable(self) -> bool:
        """Whether the work since the last call to this method may be memoized.

        It may not if it listed the ad's attributes, or used something outside the job such as the clock,
        randomness or a command.
        """
        repeatable = (
            self._unrepeatable == self.context.unrepeatable and not self.attribute_tracker.read_everything
        )
        self._unrepeatable = self.context.unrepeatable
        self.attribute_tracker.read_everything = False
        return repeatable

    def assigned(self) -> dict[str, str]:
        """The variables that were set, with their new values."""
        return {name: value for name, value in self.variable_tracker.changes.items() if value is not None}

    def commit(self) -> None:
        """Make the recorded changes in the original run."""
        self._base.ad.apply(self.attribute_tracker.changes)
        self._base.variables.update(self.assigned())
        self._base.skipped += self.skipped
