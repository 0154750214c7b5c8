import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shunter.classad.ad import make_line
from shunter.classad.formats.lines import expression_pair, parse_line
from shunter.classad.formats.stream import MAX_AD_SIZE
from shunter.classad.limits import MAX_LINE_SIZE
from shunter.classad.syntax.parser import ParseError, parse
from tests.classad.formats.reading import ads, entries, lines, outcomes

ONE = 'ClusterId = 1\nOwner = "ann"\nRank = a + 1\n'
TWO = 'ClusterId = 2\nOwner = "bo"\nRank = 0.5\n'
CLEAN = f"{ONE}\n{TWO}"
BANNER = "-- Schedd: ce.example.org : <192.0.2.1:9619?... @ 01/02/27 08:00:00\n"
HISTORY = '*** Offset = 0 ClusterId = 1 ProcId = 0 Owner = "ann" CompletionDate = 5\n'

SAVED = {
    "banners": f"\n\n{BANNER}{ONE}\n\n{BANNER}{TWO}\n",
    "history": ONE + HISTORY + TWO + HISTORY,
    "history without its last newline": ONE + HISTORY + TWO + HISTORY.strip(),
    "dots": f"{ONE}...\n{TWO}...\n",
    "comments": f"# jobs\n\n{ONE}  # note\n\n#\n{TWO}".replace("Rank", "# rank\nRank"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "spaces between ads": f"{ONE} \t\n{TWO}",
    "no final newline": CLEAN.strip(),
    "tight": CLEAN.replace(" ", ""),
    "loose": CLEAN.replace(" ", " \t ").replace("\n", "  \n  "),
    "non-breaking spaces": CLEAN.replace(" ", "\u00a0"),
    "joined files with marks": f"{ONE}\n\ufeff{TWO}",
    "run together": ONE + TWO,
}


@pytest.mark.parametrize("block", [1, 7, 1000])
@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_saved_files_read_as_the_clean_one(text, block):
    assert [str(ad) for ad in ads(text, block)] == [ONE, TWO]


@pytest.mark.parametrize(
    ("line", "canonical"),
    [
        ("A=TRUE", "A = true"),
        ("A = 9.3", "A = 9.300000000000001"),
        ("A = 0.000000", "A = 0.0"),
        ("A = 1.5E+03", "A = 1500.0"),
        ("A = ( ( b+1 )/2 )", "A = ((b + 1) / 2)"),
        ("A = b is 5", "A = b =?= 5"),
        ('A = { 1,"x, }",-3 }', 'A = { 1,"x, }",-3 }'),
        ("A = { 1, 2 }", "A = { 1,2 }"),
        ("A = 9223372036854775808", "A = 0"),
        ('A = "c:\\"  ', 'A = "c:\\"'),
        ('A\u00a0= "x\u00a0y"', 'A = "x\u00a0y"'),
        ('A = f(\u00a0"x\u00a0y")', 'A = f("x\u00a0y")'),
        ('A = "x\ry"', 'A = "x\ry"'),
    ],
)
def test_lines_are_made_canonical(line, canonical):
    assert parse_line(line) == ("a", canonical)


def test_a_line_break_in_a_string_never_becomes_a_line():
    assert str(parse_line('A = "x\nB = 1"')[1]) == 'A = "x\\nB = 1"'


TOKENS = [
    *[
        '"',
        '\\"',
        "\\",
        "'",
        '"x"',
        '"1"',
        '"a b"',
        '"é"',
        '""',
        "0",
        "1",
        "25",
        "-",
        "+",
        ".",
        "E",
        "e-",
        ".0",
    ],
    *["9.3", "010", "0.00000000001", "123456789012345678", "a", "b1", " ", " is ", "==", "?", ":", ",", "//"],
    *["(", ")", "f(", "{", "}", "[z=1;", "a=2]", "true", "relTime(", "/*", "*/", "!", "&&"],
]


@pytest.mark.parametrize("old", [True, False])
def test_shortcuts_agree_with_the_parser(old):
    generator, valid = random.Random(1), 0
    for _ in range(25_000):
        text = "".join(generator.choices(TOKENS, k=generator.randint(1, 5))).strip()
        try:
            node = parse(text, old=old)
        except ParseError:
            node = None
        try:
            _, line = parse_line(f"A = {text}") if old else expression_pair("A", text, old=False)
        except ParseError:
            assert node is None, text
            continue
        assert node is not None, text
        assert line == make_line("A", node), text
        valid += 1
    assert valid > 2000


VALUES = ["1", "2", '"x"', '"a" + "b"', "b+1", "1.50", '"', '"y', 'z"', "1 1", "007", '"\0"']
LINES = st.tuples(st.sampled_from(["Aaaa1", "Aaaa2", "AAAA1", "Bbbb", "Cccc"]), st.sampled_from(VALUES))


@settings(max_examples=300)
@given(st.lists(st.dictionaries(st.integers(0, 4), LINES, max_size=2), max_size=12))
def test_an_ad_reads_the_same_whatever_came_before_it(changes):
    texts = []
    for number, change in enumerate([{}, {}, {}, *changes]):
        pairs = {at: (f"Aaaa{at}", str(number if at % 2 else at)) for at in range(5)} | change
        texts.append("".join(f"{name} = {value}\n" for name, value in pairs.values()))
    alone = [entry.ad for text in texts for entry in entries(text)]
    assert [entry.ad for entry in entries("\n".join(texts) + "\n")] == alone


def test_ads_of_changing_length_are_told_apart():
    lengths = random.Random(2).choices(range(1, 8), k=300)
    text = "".join("".join(f"A{at} = {n}\n" for at in range(n)) + "\n" * (1 + n % 2) for n in lengths)
    assert [len(ad) for ad in ads(text, 100)] == lengths


def test_ads_do_not_share_their_lines():
    found = entries((ONE + "\n") * 5)
    found[2].ad.delete("Owner")
    assert [len(entry.ad) for entry in found] == [3, 3, 2, 3, 3]


@pytest.mark.parametrize("block", [1, 1000])
def test_a_bad_line_spoils_only_its_ad(block):
    found = entries(f"{ONE}\nClusterId = 9\nRank = a + * 2\nLater = 1\n{HISTORY}{TWO}", block)
    assert outcomes(found) == ["1", 6, "2"]
    assert [entry.line for entry in found] == [1, 5, 9]
    assert found[1].error.span[:3] == ("f", 6, 12)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("just words", "expected `Name = value`"),
        ("two words = 1", "`two words` is not an attribute name"),
        ('A = "x\0"', "NUL"),
        ("A = \u201cx\u201d", "curly quotes"),
        ("A = 1\rB = 2\rC = 3", "carriage return"),
        (f'A = "{"x" * MAX_LINE_SIZE}"', "longer than the limit"),
    ],
    ids=range(6),
)
def test_messages_name_the_cause(line, words):
    [entry] = entries(line + "\n")
    assert words in entry.error.message + entry.error.help


def test_a_repeated_attribute_has_its_last_value_and_first_spelling():
    assert lines("Ab = 1\nC = 2\nAB = 3\n") == [["Ab = 3", "C = 2"]]


@pytest.mark.parametrize(
    "text", [ONE + "Acct = 1\nClusterId = 2\n", "A = 1\nB = 1\nC = 1\nD = 1\nA = 2\nB = 2\nC = 2\n"]
)
def test_different_ads_run_together_are_refused(text):
    [entry] = entries(text)
    assert "run together" in entry.error.message
    assert entry.error.span.line == 5


def test_a_file_cut_inside_a_string():
    found = entries(f'{ONE}\nClusterId = 2\nOwner = "b')
    assert outcomes(found) == ["1", 6]
    assert "cut off" in found[1].error.help


def test_a_file_cut_inside_a_number():
    ad = "ClusterId = 1\n" + "".join(f"A{number} = 2000\n" for number in range(40))
    found = entries(f"{ad}\n{ad[: ad.index('A20') + 8]}")
    assert outcomes(found) == ["1", 64]
    assert "cut off" in found[1].error.message
    assert outcomes(entries(f"{ad}\n{ad.strip()}")) == ["1", "1"]


@pytest.mark.parametrize("filler", ["A = 1\n", "x"])
@pytest.mark.parametrize("separator", ["\n", HISTORY])
def test_an_oversized_ad_is_skipped(filler, separator):
    huge = filler * (MAX_AD_SIZE // len(filler) + 300_000) + "B = 1\n"
    found = entries(ONE + separator + huge + separator + TWO)
    assert outcomes(found) == ["1", 5, "2"]
    assert "than the limit" in found[1].error.message
    assert found[2].line == 6 + huge.count("\n")
