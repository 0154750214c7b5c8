"""The state of one job on its way through transforms, and what macros see of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from shunter.classad.ad import Ad, ExactLine, line_node, line_text
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.syntax.nodes import Literal, unwrap
from shunter.classad.syntax.parser import ParseError
from shunter.classad.syntax.plain import old_string
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import AdValue, ListValue, Value
from shunter.classad.watch import Watch
from shunter.config.errors import ConfigError
from shunter.config.macros import MacroScope, substitute_self
from shunter.config.table import Config
from shunter.diagnostics import Span
from shunter.transform import taint

if TYPE_CHECKING:
    from shunter.transform.trace import Trace

_BUILT_IN = {
    "islinux": "1",
    "iswindows": "0",
    "iterating": "0",
    "isclusterad": "0",
    "latematerialization": "0",
}


class TransformError(ConfigError):
    """A statement that can't be carried out, so that the job can't be routed."""


class Skipped(NamedTuple):
    """A statement that did nothing for this job, or a `warning`. The job is routed all the same."""

    span: Span
    message: str


class Run(MacroScope):
    """Variables have lower-case names and unexpanded values, in which job text is concealed."""

    __slots__ = ("ad", "config", "context", "skipped", "trace", "variables")

    def __init__(self, ad: Ad, config: Config, context: Context, trace: Trace | None = None) -> None:
        self.ad = ad
        self.config = config
        self.context = context
        self.trace = trace
        self.variables: dict[str, str] = {}
        self.skipped: list[Skipped] = []

    def raw(self, name: str) -> str | None:
        key = name.lower()
        value = self.variables.get(key)
        if value is not None:
            return value
        if (text := self._job_text(key)) is not None:
            return taint.conceal(text)
        return _BUILT_IN.get(key) or self.config.raw(name)

    def _job_text(self, key: str) -> str | None:
        """What `$(MY.x)` stands for, unless a variable hides the attribute."""
        line = key.startswith("my.") and key not in self.variables and self.ad.lines.get(key[len("my.") :])
        return _as_macro(line) if line else None

    def assign(self, name: str, text: str) -> None:
        key = name.lower()
        refers_to_itself = "$" in text and key in text.lower()
        self.variables[key] = substitute_self(name, text, self.raw(name), self) if refers_to_itself else text

    def lookup(self, name: str) -> str | None:
        if (text := self._job_text(name.lower())) is not None:
            return self.conceal(text)
        value = self.raw(name)
        return value and taint.reveal_harmless(value)

    def is_defined(self, name: str) -> bool:
        return bool(self._job_text(name.lower()) or self.raw(name))

    def value_span(self, name: str) -> Span | None:
        return None if name.lower() in self.variables else self.config.value_span(name)

    def evaluate(self, text: str) -> Value:
        return self._evaluate_macro(text, Ad())

    def evaluate_in_job(self, text: str) -> Value:
        return self._evaluate_macro(text, self.ad)

    def _evaluate_macro(self, text: str, ad: Ad) -> Value:
        try:
            node = taint.parse_statement_value(text, evaluates=False)
        except taint.JobTextError as error:
            # Each function has its own answer to what is no expression: `$STRING` keeps it as text.
            raise ParseError(error.message, 0) from None
        return self.macro_value(taint.Formula(node, text), ad)

    def macro_value(self, formula: taint.Formula, ad: Ad) -> Value:
        """The formula's value, concealed if it may hold job text."""
        watch = Watch(ad.lines)
        value = evaluate(formula.expression, Ad(watch.as_dict()), None, self.context)
        if not isinstance(value, str | ListValue | AdValue):
            return value
        shown = value if isinstance(value, str) else format_value(value, old=True)
        # A job that only picks among the site's own strings puts no text of its own in them.
        if shown in formula.site_strings:
            return shown
        read_text = any(line and not _is_number(line_text(line)) for line in watch.reads.values())
        is_from_job = read_text or watch.read_everything or formula.holds_job_text
        return taint.conceal(shown) if is_from_job else shown

    def reveal(self, text: str) -> str:
        return taint.reveal(text)

    def conceal(self, text: str) -> str:
        return text if taint.is_harmless(text) else taint.conceal(text)

    def note_unrepeatable(self) -> None:
        self.context.unrepeatable += 1


def _as_macro(line: str) -> str:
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
    """A run's macros with all job text left concealed, for places where it may not stand at all."""

    __slots__ = ("_run",)

    def __init__(self, run: Run) -> None:
        self._run = run

    def lookup(self, name: str) -> str | None:
        value = self._run.raw(name)
        if value and taint.MARK in value:
            raise taint.JobTextError(
                f"`{name}` holds job text, which may not name a file, command or variable"
            )
        return value


class WatchedRun(Run):
    """Records what is read and written. The run it stands in for is unchanged until `commit`."""

    __slots__ = ("_base", "_unrepeatable", "attribute_watch", "variable_watch")

    def __init__(self, base: Run) -> None:
        self._base = base
        self.attribute_watch = Watch(base.ad.lines)
        self.variable_watch = Watch(base.variables)
        super().__init__(Ad(self.attribute_watch.as_dict()), base.config, base.context, base.trace)
        self.variables = self.variable_watch.as_dict()
        self._unrepeatable = self.context.unrepeatable

    def is_repeatable(self) -> bool:
        """Whether the recorded reads decided all that happened since this was last asked."""
        repeatable = (
            self._unrepeatable == self.context.unrepeatable and not self.attribute_watch.read_everything
        )
        self._unrepeatable = self.context.unrepeatable
        self.attribute_watch.read_everything = False
        return repeatable

    def disregard(self, attributes: set[str]) -> bool:
        """Strike these from the record of what was read, and say whether there were any."""
        reads = self.attribute_watch.reads
        found = reads.keys() & attributes
        for key in found:
            del reads[key]
        return bool(found)

    def assigned(self) -> dict[str, str]:
        return {name: value for name, value in self.variable_watch.changes.items() if value is not None}

    def commit(self) -> None:
        self.attribute_watch.commit()
        self.variable_watch.commit()
        self._base.skipped += self.skipped
