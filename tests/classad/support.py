from shunter.classad.ad import Ad
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import DEFAULT
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import format_value


def read_ad(text):
    ad = Ad()
    for line in text.split("\n"):
        name, _, expression = line.partition(" = ")
        ad.set_node(name, parse(expression, old=True))
    return ad


def value_of(text, my=None, target=None, context=DEFAULT):
    return evaluate(compile_expression(parse(text)), my, target, context)


def printed(text, my=None, target=None, context=DEFAULT):
    return format_value(value_of(text, my, target, context), old=True)


def cases(path):
    """The `expression  =>  value` lines of a fixture."""
    lines = path.read_text(encoding="utf-8").split("\n")
    return [tuple(line.split("  =>  ")) for line in lines if line and not line.startswith("#")]
