"""An expression from the configuration that is tested against jobs."""

from shunter.classad.ad import AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.eval.scope import Expression
from shunter.classad.syntax.parser import parse
from shunter.classad.values import Value, is_true
from shunter.config.text import SourceText
from shunter.diagnostics import Span


class Condition:
    """The offsets in `node` are offsets into `source`. Raises ParseError."""

    __slots__ = ("_expression", "node", "source")

    def __init__(self, source: SourceText, *, old: bool = True) -> None:
        self.source = source
        self.node = parse(source.text, old=old, lenient=True)
        self._expression: Expression | None = None

    @property
    def span(self) -> Span:
        return self.source.span()

    def value(self, job: AdView, context: Context, target: AdView | None = None) -> Value:
        """A circular or runaway evaluation is an error, so that no job can match by breaking the test."""
        if self._expression is None:
            self._expression = compile_expression(self.node, detached=True)
        return evaluate_or_error(self._expression, job, target, context)

    def holds(self, job: AdView, context: Context, target: AdView | None = None) -> bool:
        return is_true(self.value(job, context, target))
