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
    """A ClassAd expression from the configuration, such as a route's REQUIREMENTS, parsed with its position.

    Raises ParseError if `source` does not parse. `old` selects old string escapes. With `detached`, lists and
    ads written in the expression cannot see the job's attributes, as in HTCondor's transforms.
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
        """Evaluate the expression with `job` as MY and `target` as TARGET.

        A circular reference gives the value `circular`, and exceeding an evaluation limit gives `error`.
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
