"""The entry points of evaluation: run a compiled expression, or one of an ad's attributes."""

from shunter.classad.ad import AdView
from shunter.classad.eval.context import DEFAULT, Context
from shunter.classad.eval.scope import NO_LINES, Expression, List, Scope, TooDeepError, line_code
from shunter.classad.limits import MAX_STEPS, EvaluationError
from shunter.classad.values import ERROR, UNDEFINED, ListValue, Value, as_number


def evaluate(
    expression: Expression, my: AdView | None = None, target: AdView | None = None, context: Context = DEFAULT
) -> Value:
    """Evaluate with these ads as MY and TARGET. Raises EvaluationError if circular or past a limit."""
    context.steps = MAX_STEPS
    try:
        value = expression(
            Scope(NO_LINES if my is None else my._lines, None if target is None else target._lines, context)
        )
        if isinstance(value, List):
            # Pays for printing a computed list while failing is still expected.
            value.node()
    except TooDeepError as error:
        raise error.explained() from None
    except RecursionError:
        raise TooDeepError().explained() from None
    return value


def evaluate_attribute(
    ad: AdView, name: str, target: AdView | None = None, context: Context = DEFAULT
) -> Value:
    """The value of the ad's own attribute, or `undefined` if it has none of that name."""
    line = ad._lines.get(name.lower())
    if line is None:
        return UNDEFINED
    code = line_code[line]
    return evaluate(code, ad, target, context) if callable(code) else code


def evaluate_or_error(
    expression: Expression, my: AdView | None = None, target: AdView | None = None, context: Context = DEFAULT
) -> Value:
    """Evaluate an expression with these ads as MY and TARGET, giving `error` if circular or past a limit."""
    try:
        return evaluate(expression, my, target, context)
    except EvaluationError:
        return ERROR


def attribute_or_error(
    ad: AdView, name: str, target: AdView | None = None, context: Context = DEFAULT
) -> Value:
    """Evaluate the ad's attribute, giving `undefined` if absent and `error` if circular or past a limit."""
    try:
        return evaluate_attribute(ad, name, target, context)
    except EvaluationError:
        return ERROR


def string_attribute(
    ad: AdView, name: str, context: Context = DEFAULT, target: AdView | None = None
) -> str | None:
    """Evaluate an attribute, and return its value if that is a string, or else None."""
    value = attribute_or_error(ad, name, target, context)
    return value if isinstance(value, str) else None


def number_attribute(
    ad: AdView, name: str, context: Context = DEFAULT, target: AdView | None = None
) -> float | None:
    """Evaluate an attribute, and return its value if that is an integer or a finite real, or else None."""
    return as_number(attribute_or_error(ad, name, target, context))


def members(value: ListValue) -> list[Value]:
    """Evaluate all of a list's members. Raises EvaluationError if together they pass a limit on work."""
    assert isinstance(value, List)
    found: list[Value] = []

    def collect(_: Scope) -> Value:
        found.extend(value.values(value.home))
        return True

    evaluate(collect, context=value.home.context)
    return found
