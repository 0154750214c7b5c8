import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.classad.ad import Ad
from shunter.classad.formats.files import FORMATS, ad_printer, detect_format
from shunter.classad.formats.stream import MAX_AD_SIZE, MAX_ATTRIBUTES
from tests.classad.formats.reading import ads, entries, lines, outcomes, printed

BRACKETED = ["new", "json", "jsonl", "xml"]
[SAMPLE] = ads('B = "<é\\"; "\na = { 1,[ x = 1.5 ],y }\nC = d =?= undefined\nE = undefined\nF = true\n')
PRINTED = {
    "long": 'a = { 1,[ x = 1.5 ],y }\nB = "<é\\"; "\nC = d =?= undefined\nE = undefined\nF = true\n\n',
    "new": '{\n[ a = { 1,[ x = 1.500000000000000E+00 ],y }; B = "<\\303\\251\\"; "; C = d is undefined; '
    "E = undefined; F = true ]\n}\n",
    "json": '[\n{\n  "a": [\n    1,\n    {\n      "x": 1.5\n    },\n'
    '    "\\/Expr(y)\\/"\n  ],\n  "B": "<é\\"; ",\n'
    '  "C": "\\/Expr(d is undefined)\\/",\n  "E": null,\n  "F": true\n}\n]\n',
    "jsonl": '{"a": [1,{"x": 1.5},"\\/Expr(y)\\/"],"B": "<é\\"; ","C": "\\/Expr(d is undefined)\\/",'
    '"E": null,"F": true}\n',
    "xml": '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n<c>\n'
    '    <a n="a"><l><i>1</i><c>\n'
    '        <a n="x"><r>1.500000000000000E+00</r></a>\n    </c><e>y</e></l></a>\n'
    '    <a n="B"><s>&lt;\\303\\251"; </s></a>\n    <a n="C"><e>d is undefined</e></a>\n'
    '    <a n="E"><un/></a>\n    <a n="F"><b v="t"/></a>\n</c>\n</classads>\n',
}


def numbered(count):
    return [Ad.of({"ClusterId": number, "Owner": "ann"}) for number in range(1, count + 1)]


@pytest.mark.parametrize("format", FORMATS)
def test_printing(format):
    assert printed([SAMPLE], format) == PRINTED[format]


@pytest.mark.parametrize("block", [1, 1000])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("format", FORMATS)
def test_reading_two_outputs_joined(format, newline, block):
    assert ads(PRINTED[format].replace("\n", newline) * 2, block) == [SAMPLE, SAMPLE]


@pytest.mark.parametrize("format", FORMATS)
def test_no_ads(format):
    assert entries(printed([], format)) == []


def test_no_ads_is_still_json():
    assert json.loads(printed([], "json")) == []


@pytest.mark.parametrize("format", BRACKETED)
def test_many_blocks_and_line_numbers(format):
    text = printed(numbered(3000), format)
    found = entries(text, 5000)
    assert [entry.ad for entry in found] == numbered(3000)
    assert "3000" in "".join(text.split("\n")[found[-1].line - 1 :][:2])


STRINGS = st.text(st.sampled_from("ab \"'\\/\n\r\t;,<>&[]{}=é\x01\x7f\u2028\udcff"), max_size=8)
SCALARS = STRINGS | st.integers(-(2**63), 2**63 - 1) | st.booleans() | st.sampled_from([0.5, -2.0, 1e30])


@given(st.dictionaries(st.sampled_from(["A", "b_1", "true", "x.y"]), SCALARS, min_size=1))
@pytest.mark.parametrize("format", BRACKETED)
def test_values_survive_a_round_trip(format, values):
    ad = Ad.of(values)
    [again] = ads(printed([ad], format))
    assert {name: again.node(name) for name in again} == {name: ad.node(name) for name in ad}


@pytest.mark.parametrize("format", FORMATS)
def test_private_attributes_are_not_printed(format):
    public = Ad.of({"A": 1, "B": 2, "C": 3})
    private = Ad.of({"A": 1, "claimID": "secret", "_condor_privKey": "secret"})
    assert ads(printed([public, private, private, public], format)) == [
        public,
        *[Ad.of({"A": 1})] * 2,
        public,
    ]


def test_order_by_spelling():
    both = [Ad.of({"a": 1, "B": 1}), Ad.of({"A": 1, "b": 1})]
    assert list(map(ad_printer(by_spelling=True), both)) == ["B = 1\na = 1\n\n", "A = 1\nb = 1\n\n"]


@pytest.mark.parametrize("format", FORMATS)
def test_an_attribute_of_a_number_reads_back(format):
    originals = ads("A = 4 .r\nB = 1\n")
    assert ads(printed(originals, format)) == originals


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("[a = 1]", "new"),
        ("// jobs\n{ [a = 1] }", "new"),
        ("  [\n\n {", "json"),
        ('\n-- Schedd: x\n{"a": 1}', "json"),
        ("<classads>", "xml"),
        ("# [\nA = 1", "long"),
        ("", "long"),
    ],
)
def test_detection(text, format):
    assert detect_format(text) == format


@pytest.mark.parametrize(
    "text",
    [
        "[\n  A = 1; // one; ]\n  /* ] */ 'B' =\n    [ c = \"; ]\" ];\n]",
        '[ A = 1; B = [ c = "; ]" ] ]\n',
        '[\u00a0A\u00a0=\u00a01;B=[c="; ]"]]',
        '[\n    {\n        "A": 1,\n        "B": {\n            "c": "; ]"\n        }\n    }\n]',
        '{\u00a0"A":\u00a01,"B":{"c":"; ]"}}',
        "<c>\n <a n='A'>\n  <i> 1 </i>\n </a> <!-- </c> </a> -->\n"
        ' <a n="B">\n  <c>\n   <a n="c"><s>&#59; &#x5d;</s></a>\n  </c>\n </a>\n</c>',
    ],
)
def test_other_spellings(text):
    assert lines(text) == [["A = 1", 'B = [ c = "; ]" ]']]


def test_a_comment_hides_the_rest_of_its_line():
    assert lines("[ A = 1 // ; B = 2 ]\n]\n") == [["A = 1"]]


def test_json_types_stay_apart():
    assert lines('{"A": 1}{"A": 1.0}{"A": true}{"A": "1"}') == [
        ["A = 1"],
        ["A = 1.0"],
        ["A = true"],
        ['A = "1"'],
    ]


def test_json_expressions_and_strings_that_look_like_them():
    assert lines('{"A": "\\/Expr(x)\\/", "B": "/Expr(x)/"}') == [["A = x", 'B = "/Expr(x)/"']]
    assert ads(json.dumps(json.loads(PRINTED["json"]), indent=4)) == [SAMPLE]


@pytest.mark.parametrize("name", ["a b", "a=1", "#a", "", "***", "a\\nb", "a = 1\\nb"])
@pytest.mark.parametrize(
    "template", ['{"%s": 1}', '{"%s": "x"}', "['%s' = 1]", '<c><a n="%s"><i>1</i></a></c>']
)
def test_names_that_long_form_cannot_hold_are_refused(template, name):
    [entry] = entries(template % name)
    assert "is not an attribute name" in entry.error.message


@pytest.mark.parametrize(
    ("format", "good", "bad", "line"),
    [
        ("new", "= 2", "= 2 +", 4),
        ("new", "= 2", '= "2', 4),
        ("new", '2; Owner = "ann" ]', "2;", 6),
        ("json", ": 2", ": 2 2", 8),
        ("json", ": 2", ': "\\/Expr(2 +)\\/"', 8),
        ("json", ": 2", ': "\\u0000"', 8),
        ("json", ": 2", ': "\\ud800"', 8),
        ("json", ": 2", ": " + "[" * 100_000, 7),
        ("json", ": 2", ": " + "[" * 300 + "]" * 300, 8),
        ("jsonl", '2,"Owner": "ann"}', '2,"Own', 2),
        ("xml", "<i>2</i>", "<i>two</i>", 9),
        ("xml", "<i>2</i>", "<s>&boom;</s>", 9),
        ("xml", "<i>2</i>", "<l>" * 5000, 9),
        ("xml", "<i>2</i>", "<c>", 12),
    ],
    ids=range(14),
)
@pytest.mark.parametrize("block", [3, 1 << 17])
def test_a_bad_ad_spoils_only_itself(format, good, bad, line, block):
    assert outcomes(entries(printed(numbered(3), format).replace(good, bad), block)) == ["1", line, "3"]


def test_declared_entities_are_not_expanded():
    text = '<!DOCTYPE c [<!ENTITY e SYSTEM "f">]>\n<classads>\n<c><a n="A"><s>&e;</s></a></c>\n</classads>\n'
    assert [entry.error.message for entry in entries(text)] == [
        "XML declarations are not read",
        "`&e;` is not a character; entities are not expanded",
    ]


@pytest.mark.parametrize("format", ["new", "json", "xml"])
def test_a_cut_is_noticed_wherever_it_falls(format):
    text = printed(numbered(2), format).strip()
    for size in range(text.index("ClusterId"), len(text)):
        *whole, last = entries(text[:size])
        assert last.error, size
        assert [entry.ad for entry in whole if entry.ad] == numbered(sum(1 for e in whole if e.ad))


@pytest.mark.parametrize("format", BRACKETED)
@pytest.mark.parametrize("factor", [1.01, 3])
def test_an_oversized_ad_is_skipped(format, factor):
    jobs = numbered(3)
    jobs[1].set("Big", "x" * int(MAX_AD_SIZE * factor))
    first, second, third = entries(printed(jobs, format))
    assert (first.ad, third.ad) == (jobs[0], jobs[2])
    assert "larger than the limit" in second.error.message


@pytest.mark.parametrize("format", FORMATS)
def test_damage_gives_errors_and_never_a_crash(format):
    generator, text, errors = random.Random(3), PRINTED[format] * 2, 0
    for _ in range(1500):
        at = generator.randrange(len(text))
        insert = generator.choice(["", "\0", "\udcff", text[generator.randrange(len(text)) :][:9]])
        found = entries(text[:at] + insert + text[at + generator.randrange(4) :])
        errors += any(entry.error for entry in found)
        assert all(entry.ad or entry.error.span for entry in found)
        for output in FORMATS:
            printed([entry.ad for entry in found if entry.ad], output)
    assert errors > 500


@pytest.mark.parametrize("format", FORMATS)
def test_an_ad_with_too_many_attributes_is_skipped(format):
    jobs = numbered(3)
    jobs[1] = Ad.of({f"A{number}": 1 for number in range(MAX_ATTRIBUTES + 1)})
    first, second, third = entries(printed(jobs, format))
    assert (first.ad, third.ad) == (jobs[0], jobs[2])
    assert "50,000 attributes" in second.error.message
