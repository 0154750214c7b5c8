"""Signatures and inferred types, held against the evaluator."""

import random
from itertools import product

import pytest

from shunter.classad.ad import Ad
from shunter.classad.analysis.inference import infer_types
from shunter.classad.analysis.signatures import SIGNATURES
from shunter.classad.analysis.types import Type, type_of
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.eval.functions.registry import FUNCTION_NAMES, find_function
from shunter.classad.syntax.parser import parse

EXAMPLES = ("true", "2", "1.5", '"1"', '"a"', "{1, 2.5}", '{"a"}', "[a = 1]", "relTime(5)")
NO_VALUE = Type.UNDEFINED | Type.ERROR


def type_when_run(text):
    return type_of(evaluate_or_error(compile_expression(parse(text)), Ad()))


def test_every_function_has_a_signature():
    assert sorted(each.name for each in SIGNATURES.values()) == sorted(FUNCTION_NAMES)


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_a_signature_agrees_with_the_evaluator(name):
    signature, function = SIGNATURES[name.lower()], find_function(name)
    count = min(max(function.least, len(signature.parameters)), 2 if function.most is None else function.most)
    count = function.least if count > 3 else count
    types = {text: type_when_run(text) for text in EXAMPLES}
    for arguments in product(EXAMPLES, repeat=count):
        # The parser itself reads a literal that is given to absTime or relTime.
        call = f"{name}({', '.join(f'debug({each})' for each in arguments)})"
        result = type_when_run(call)
        assert result in signature.result | NO_VALUE, call
        required = list(enumerate(arguments))[: function.least]
        if name != "userHome" and any(
            types[text] not in signature.parameter(at).type for at, text in required
        ):
            assert result in NO_VALUE, call


def test_an_expression_has_a_type_that_was_inferred():
    dice = random.Random(1)
    operators = ["+", "-", "*", "/", "%", "==", "<", "=?=", "&", "<<", "?:"]

    def expression(depth):
        if not depth:
            return dice.choice(EXAMPLES)
        if dice.random() < 0.2:
            return f"({dice.choice('!-~')}({expression(depth - 1)}))"
        return f"({expression(depth - 1)} {dice.choice(operators)} {expression(depth - 1)})"

    for _ in range(1000):
        tree = parse(text := expression(dice.randint(1, 2)))
        # A division by zero is an error that no type shows.
        allowed = infer_types(tree, lambda _: Type.VALUE)[id(tree)] | (
            Type.ERROR if {*"/%"} & {*text} else Type(0)
        )
        assert type_when_run(text) in allowed, text
