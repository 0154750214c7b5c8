"""What real sites write fits the limits, and what would stall the router is refused."""

import pytest

from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.classad.limits import MAX_DEPTH, MAX_EXPRESSION_TOKENS, MAX_NESTING, EvaluationError
from shunter.classad.syntax.nodes import rewrite
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import unparse
from tests.classad.support import read_ad, value_of

LONG = 3000


def doubling(leaf, step="{0} + {0}", levels=40):
    """An ad whose attribute `Top` evaluates `leaf` 2**levels times."""
    lines = [f"a{level + 1} = {step.format(f'a{level}')}" for level in range(levels)]
    return read_ad("\n".join([f"a0 = {leaf}", *lines, f"Top = a{levels}"]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" || ".join(f"x == {n}" for n in range(LONG, 0, -1)), True),
        (" && ".join(["(x > 0)"] * LONG), True),
        (" + ".join(["x"] * LONG), LONG),
        ("".join(f"x == {n} ? {n} : " for n in range(LONG, 0, -1)) + "0", 1),
        ("y ?: " * LONG + "x", 1),
        ("ifThenElse(x == 0,0," * MAX_NESTING + "x" + ")" * MAX_NESTING, 1),
        ("(" * MAX_NESTING + "x" + ") + 0" * MAX_NESTING, 1),
        ("int(" * MAX_NESTING + "x" + ")" * MAX_NESTING, 1),
    ],
    ids=["or", "and", "sum", "ladder", "elvis", "ifThenElse", "parentheses", "calls"],
)
def test_long_expressions_work(text, expected):
    tree = parse(text)
    assert unparse(tree) == text
    assert {tree} == {rewrite(parse(text), lambda node: node)}
    assert value_of("y2", Ad({"x": "x = 1", "y2": f"y2 = {text}"})) == expected


@pytest.mark.parametrize("piece", ["(", "{", "[a=", "f(", "!", "x[", "x?", "x."])
def test_deep_nesting_is_refused(piece):
    with pytest.raises(ParseError, match=f"nested more than {MAX_NESTING} deep"):
        parse(piece * 50_000)


def test_too_many_tokens_are_refused():
    with pytest.raises(ParseError, match="tokens"):
        parse("1+" * MAX_EXPRESSION_TOKENS + "1")


@pytest.mark.parametrize(
    ("ad", "cycle"),
    [
        ("a = b + 1\nb = isError(a)", "a -> b -> a"),
        ('a = eval("a")', "a -> a"),
        ("a = [ b = c; c = b ].b", "b -> c -> b"),
        ("a = sum({ a })", "a -> a"),
        ("a = " + "int(" * 50 + "a" + ")" * 50, "a -> a"),
    ],
)
@pytest.mark.usefixtures("lts")
def test_a_cycle_is_named_and_leaves_no_trace(ad, cycle):
    context = Context()
    with pytest.raises(EvaluationError, match=f"circular: {cycle}$"):
        value_of("a", read_ad(ad), context=context)
    assert context.active == []


def test_depth():
    assert value_of("Top", doubling("1", "{0}", MAX_DEPTH - 1)) == 1
    with pytest.raises(EvaluationError, match="too deeply"):
        value_of("Top", doubling("1", "{0}", MAX_DEPTH + 1))


@pytest.mark.parametrize(
    "ad",
    [
        doubling("1"),
        doubling('"ab"', "strcat({0},{0})"),
        doubling('"ab"', "join({0},{0},{0})"),
        doubling('"ab"', 'replaceAll("a",{0},{0})'),
        doubling('"ab"', "string({{ {0} }}[0]) == toUpper({0})"),
        doubling("1", "sum({{ {0},{0} }})"),
        doubling("1", 'eval("{0} + {0}")'),
        doubling("1", "countMatches({0} + 0,{{ MY,MY }})"),
        doubling("[ x = 1 ]", "{{ {0},{0} }}.x"),
        doubling("size(string(MY))"),
    ],
    ids=lambda ad: ad.text("a1"),
)
def test_exponential_work_is_refused(ad):
    with pytest.raises(EvaluationError, match="more than"):
        value_of("Top", ad)


def test_a_list_of_shared_members_cannot_be_printed_for_free():
    ad = read_ad(f"Large = {{ {{ {','.join('1' * 2000)} }} }}\nAds = {{ {','.join(['MY'] * 2000)} }}")
    assert value_of("size(evalInEachContext(Large, Ads))", ad) == 2000
    with pytest.raises(EvaluationError, match="steps"):
        value_of("evalInEachContext(Large, Ads)", ad)


def test_indentation_cannot_fill_the_memory():
    ad = Ad({"a": "a = " + "{ " * 150 + ",".join("1" * 5000) + " }" * 150})
    with pytest.raises(EvaluationError, match="string of more than"):
        value_of("unparse(a)", ad)


@pytest.mark.parametrize(
    "pattern",
    [
        "(a+)+$",
        "(*LIMIT_MATCH=4000000000)(a+)+$",
        r"(\w+)@",
        "a*+b",
        "^(?:a(?=a*+b|))*c",
        "(a+)+(*PRUNE)b",
        "(a*)\\1b",
    ],
)
def test_a_runaway_pattern_is_refused(pattern):
    with pytest.raises(EvaluationError, match="too long to match"):
        value_of("regexp(p, s)", Ad.of({"p": pattern, "s": "a" * 30_000 + "!@b c"}))


def test_matches_just_within_the_limit_cannot_be_repeated():
    ad = doubling('regexp("(a+)+$",s)')
    ad.set("s", "a" * 14 + "!")
    assert value_of("a0", ad) is False
    with pytest.raises(EvaluationError, match="steps"):
        value_of("Top", ad)


def test_a_large_environment_is_no_runaway():
    ad = Ad.of({"e": "X=7 " + " ".join(f"V{n}=value" for n in range(5000))})
    assert value_of(r'regexps(".*X=([^ ]*).*", e, "\\1")', ad) == "7"
    assert value_of('regexp(".*FOO=.*|(.*)BAR=", e) || regexp("FOO=", e)', ad) is False
    assert value_of('size(mergeEnvironment(e, "X=8")) == size(e)', ad) is True


def test_hundreds_of_patterns_fit_one_expression():
    text = " || ".join(f'regexp("CN=user{n}$", Subject)' for n in range(500))
    assert value_of(text, Ad.of({"Subject": "/DC=org/OU=x" * 10 + "/CN=user499"})) is True
