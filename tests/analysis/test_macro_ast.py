"""Expressions that are parsed before their macros are expanded."""

import pytest

from shunter.analysis.macro_ast import MaskedExpression
from shunter.config.text import SourceText


def masked(text):
    return MaskedExpression(SourceText.of(text, "site.conf"))


def test_a_name_that_comes_from_a_macro_is_no_reference():
    expression = masked("$(factor) * MY.RequestCpus + Base_$(VO)")
    [reference] = expression.references
    assert expression.name_of(reference).text == "RequestCpus"
    assert expression.name_of(reference).span().column == 16


@pytest.mark.parametrize(("text", "constant"), [("(4)", 4), ('"a"', "a"), ('"$(a)"', None), ("1 +", None)])
def test_constant(text, constant):
    assert masked(text).constant == constant


@pytest.mark.parametrize(
    ("text", "has_fallback"),
    [("A ?: 1", True), ("isUndefined(A) ? 1 : A", True), ("A =!= null", True), ("1 ?: A", False)],
)
def test_fallbacks(text, has_fallback):
    expression = masked(text)
    assert expression.has_fallback(expression.references[0]) == has_fallback
