"""An expression from the configuration that is tested against jobs."""

from shunter.classad.ad import AdView
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.eval.scope import Expression
from shunter.classad.limits import CircularError, EvaluationError
from shunter.classad.syntax.parser import parse
from shunter.classad.values import ERROR, Value, is_true
from shunter.config.text import SourceText
from shunter.diagnostics import Span


class Condition:
    """A parsed expression whose `node` has offsets into `source`. Raises ParseError.

    `old` selects old string escapes. For `detached`, see `compile_expression`.
    """

    __slots__ = ("_detached", "_expression", "node", "source")

    def __init__(self, source: SourceText, *, old: bool = True, detached: bool = True) -> None:
        self.source = source
        self.node = parse(source.text, old=old, lenient=True)
        self._detached = detached
        self._expression: Expression | None = None

    @property
    def span(self) -> Span:
        """Where the expression is written."""
        return self.source.span()

    def value(
        self, job: AdView, context: Context, target: AdView | None = None, circular: Value = ERROR
    ) -> Value:
        """The expression's value, or `error` if it is past a limit, or `circular` if it is circular.

        The default keeps a job from meeting a condition by breaking it.
        """
        if self._expression is None:
            self._expression = compile_expression(self.node, detached=self._detached)
        try:
            return evaluate(self._expression, job, target, context)
        except EvaluationError as error:
            return circular if isinstance(error, CircularError) else ERROR

    def holds(self, job: AdView, context: Context, target: AdView | None = None) -> bool:
        """Whether the value is `true` or a number other than zero."""
        return is_true(self.value(job, context, target))
