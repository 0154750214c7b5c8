import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.classad import environment
from shunter.classad.ad import Ad
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.syntax.parser import parse

WORDS = st.text("ab=' \t\n\x0b\"é", max_size=6)
ENVIRONMENTS = st.dictionaries(st.text("Aa0_é '", min_size=1, max_size=3), WORDS, max_size=5)
MERGE = compile_expression(parse("mergeEnvironment(a, b)"))


@given(st.lists(WORDS, max_size=5))
def test_arguments_read_back(words):
    assert environment.parse_arguments_v2(environment.format_arguments_v2(words)) == words


@given(ENVIRONMENTS, ENVIRONMENTS)
def test_merging_is_a_sorted_union(first, second):
    ad = Ad.of(
        {"a": environment.format_environment_v2(first), "b": environment.format_environment_v2(second)}
    )
    merged = environment.parse_environment_v2(evaluate(MERGE, ad))
    assert list(merged.items()) == sorted((first | second).items())


def test_submit_file_quoting():
    assert environment.is_v2_quoted(' "a"')
    assert environment.unquote_v2(' "a ""b"" \'c d\'" ') == "a \"b\" 'c d'"
    assert environment.unescape_v1(r"a \"b\"") == 'a "b"'
    assert environment.parse_environment_v1("|A=1;2| B=|$$(C)") == {"A": "1;2", "B": "", "$$(C)": None}


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (environment.unquote_v2, '"a" b'),
        (environment.unescape_v1, 'a "b"'),
        (environment.parse_arguments_v2, "a 'b"),
        (environment.parse_environment_v2, "A=1 B"),
        (environment.parse_environment_v1, "A=1;=2"),
    ],
)
def test_bad_quoting(read, text):
    with pytest.raises(environment.QuotingError):
        read(text)
