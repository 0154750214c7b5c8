import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.config.errors import ConfigError
from shunter.config.loader import ConfigReader
from shunter.config.syntax import logical_lines, scan
from shunter.config.text import SourceText
from shunter.diagnostics import Span


def classified(text, **options):
    lines = scan(SourceText.of(text, "f"), **options)
    return [(line.kind, line.name.text, line.value.text) for line in lines]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A=1", ("assignment", "A", "1")),
        ("  A  =  1 # kept ", ("assignment", "A", "1 # kept")),
        ("A =", ("assignment", "A", "")),
        ("+Attr = 1", ("assignment", "+Attr", "1")),
        ("error = job.err", ("assignment", "error", "job.err")),
        ("A = 1 \\\n   2\\\n3", ("assignment", "A", "1 23")),
        ("A = 1 \\\n# off \\\n2", ("assignment", "A", "1 2")),
        ("A = x \\\n# abc", ("assignment", "A", "x ")),
        ("# comment \\\nA = 1", ("assignment", "A", "1")),
        ("A @=x\n  one\n\n  # gone\n  two \\\n 2\n  @x", ("block", "A", "one\ntwo 2")),
        ("A @=x\n@x", ("block", "A", "")),
        ("IF ! defined A", ("if", "IF", "! defined A")),
        (":if true", ("if", "if", "true")),
        ("else if x", ("else", "else", "if x")),
        ("iffy = 1", ("assignment", "iffy", "1")),
        ("include ifexist : /a b", ("include", "ifexist", "/a b")),
        ("@use ROLE:Submit", ("use", "ROLE", "Submit")),
        ("queue 3", ("other", "queue", "3")),
    ],
)
@pytest.mark.parametrize("statements", [False, True])
def test_lines(text, expected, statements):
    assert classified(text, statements=statements) == [expected]


@pytest.mark.parametrize("text", ["SET a = b", "a : b", "queue = 1", 'SET a "x:y"', "a += 1"])
@pytest.mark.usefixtures("lts")
def test_statements_are_assignments_only_in_configuration(text):
    assert classified(text)[0][0] == "assignment"
    assert classified(text, statements=True)[0][0] == "other"


def test_positions_survive_blocks_continuations_and_self_references(read):
    value = read("A = one\nA @=x\n  $(A) two \\\n\t three\n  four\n@x\n").definition("A").value
    spans = [value.span(at := value.text.index(word), at + len(word)) for word in value.text.split()]
    assert [span[1:] for span in spans] == [(1, 5, 3), (3, 8, 3), (4, 3, 5), (5, 3, 4)]


def test_a_span_stops_at_the_end_of_its_line():
    assert SourceText.of("ab\ncd", "f").span(1) == Span("f", 1, 2, 1)


FRAGMENTS = [
    "A",
    "b",
    " ",
    "\n",
    "\n",
    "\\",
    "#",
    "=",
    "@=",
    "@",
    ":",
    "$(A)",
    "$(",
    ")",
    "if ",
    "endif",
    "\r",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)


@given(texts)
def test_every_character_is_where_its_span_says(text):
    physical = text.split("\n")
    for line in logical_lines(SourceText.of(text, "f")):
        for index, character in enumerate(line.text):
            span = line.span(index, index + 1)
            assert physical[span.line - 1][span.column - 1] == character


@given(text=texts)
def test_any_text_is_read_or_refused_with_a_line(text):
    reader = ConfigReader("TOOL")
    try:
        reader.read_text(text, "f")
        reader.config.get("A")
    except ConfigError as error:
        assert 1 <= error.span.line <= text.count("\n") + text.count("\r") + 1
