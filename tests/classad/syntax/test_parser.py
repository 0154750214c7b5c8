import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.classad.strings import from_bytes
from shunter.classad.syntax.nodes import Binary, Literal, Reference, operands, references, rewrite, walk
from shunter.classad.syntax.parser import ParseError, parse, parse_record
from shunter.classad.syntax.printer import format_value, unparse
from tests.classad.random_expressions import random_expressions


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("a is b", "a =?= b", "a is b"),
        ("f( a , b;c )", "f(a,b,c)", None),
        ("!a&&-b", " !a &&  -b", None),
        ("1-1 - -1", "1 - 1 - -1", None),
        ("{}", "{  }", None),
        ("[bb=1;a={1,2};]", "[ a = { 1,2 }; bb = 1 ]", None),
        ("(a)? :b", "(a) ?: b", None),
        ("1e3", "1000.0", "1.000000000000000E+03"),
        ("TRUE /* c */ || 'a b' // d", "true || 'a b'", None),
        (r'"é\t\"\\"', '"é\t\\"\\"', r'"\303\251\t\"\\"'),
        ('absTime("20240229T12:00Z")', 'absTime("2024-02-29T12:00:00-00:00")', None),
    ],
)
def test_printing(text, old, new):
    assert unparse(parse(text), old=True) == old
    assert unparse(parse(text)) == (new or old)


@pytest.mark.parametrize(
    ("text", "value"), [(r'"\d\n"', r"\d\n"), (r'"a\"b"', 'a"b'), (r'"c:\"', "c:\\"), (r'"\\""', '\\"')]
)
def test_old_escapes(text, value):
    assert parse(text, old=True) == Literal(value)


@pytest.mark.parametrize("text", [r'"a\nOwner = 1"', r"'a\nb'", r"x.'a\nb'", r"'a\nb'(1)", r"['a\nb' = 1]"])
def test_a_line_break_never_prints_as_one(text):
    assert "\n" not in unparse(parse(text), old=True)


@pytest.mark.parametrize(
    ("text", "offset", "message"),
    [
        ("", 0, "expected a value, but the expression ends"),
        ("a == “x”", 5, "`“` is a curly quote"),
        ("a\u00a0> 1", 1, "U+00A0 is a non-breaking"),
        ("a = 1", 2, "expected an operator, found `=`"),
        ("(a", 2, "expected `)`"),
        ("f(a,)", 4, "expected a value, found `)`"),
        ("{1 2}", 3, "expected `,` or `}`"),
        ('a == "x', 5, "never closed"),
        ("a # note", 2, "does not start a comment"),
        ("010", 0, "`010` is not a number"),
        ("0x10", 0, "is not a number"),
        ("1.", 0, "is not a number"),
        (r'"\0"', 0, "cannot hold"),
        ('relTime("soon")', 0, "is not given a time"),
        ("a ? b : c) || (d", 9, "expected an operator"),
    ],
)
def test_errors(text, offset, message):
    with pytest.raises(ParseError) as raised:
        parse(text)
    assert message in raised.value.message
    assert raised.value.offset == offset


def test_trailing_text():
    assert parse('1 2 "', prefix=True) == Literal(1)
    assert parse("a ? b : c # note", lenient=True) == parse("a ? b : c")
    with pytest.raises(ParseError):
        parse("a # note", lenient=True)
    assert parse_record("x [a = 1] [", 1).end == 9


def test_offsets():
    text = " f(a.b, -1) + !c[0]"
    spans = [text[node.start : node.end] for node in walk(parse(text))]
    assert spans == [text[1:], "f(a.b, -1)", "a.b", "a", "-1", "!c[0]", "c[0]", "c", "0"]


def test_equality_is_exact_and_ignores_position():
    assert len({parse(text) for text in ("1", "1.0", "true", '"1"', "(1)", "0.0", "-0.0", " 1")}) == 7
    assert parse("f(g(a),b)") != parse("f(g(a,b))")


def test_references():
    found = references(parse("a + MY.b + target.c + d.e + [f = 1; g = f + h].g"))
    assert [(node.prefix, node.name) for node in found] == [
        ("", "a"),
        ("my", "b"),
        ("target", "c"),
        ("", "d"),
        ("", "h"),
    ]


def test_rewrite_and_operands():
    tree = rewrite(parse("a && (b && (c || a))"), lambda node: Literal(1) if node == Reference("a") else node)
    assert operands(tree, "&&") == [Literal(1), Reference("b"), Binary("||", Reference("c"), Literal(1))]


def test_printed_expressions_read_back():
    # Left out: what may not parse, and `? :`, which prints as the tighter `?:`.
    texts = [text for text in random_expressions(seed=4, count=2000) if not re.search(r"Time\(|\? ?:", text)]
    assert len(texts) > 1000
    for text in texts:
        once = unparse(parse(text))
        assert unparse(parse(once)) == once


@given(st.binary().map(lambda data: from_bytes(data.replace(b"\0", b""))))
def test_any_string_reads_back_from_new_syntax(text):
    assert parse(format_value(text)) == Literal(text)


@given(st.text("()[]{},;.?:-+!=<&|/*'\"\\ 10.eax\0é", max_size=12), st.booleans())
def test_any_text_parses_or_is_refused(text, old):
    try:
        node = parse(text, old=old)
    except ParseError as error:
        assert 0 <= error.offset <= len(text)
    else:
        assert 0 <= node.start < node.end <= len(text)


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("text", ["'1) || (isError'(error)", "MY.'a) || (true'"])
def test_a_quoted_name_never_prints_as_syntax(text, old):
    assert unparse(parse(text), old=old) == text
