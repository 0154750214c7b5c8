"""Ads are read and printed by their likeness to earlier ones, which must never show in the result."""

import random

import pytest

from shunter.classad.ad import Ad
from shunter.classad.files import FORMATS
from shunter.classad.longform import parse_line
from tests.adfiles.reading import ads, entries, printed

NAMES = ["Al", "Alpha", "Alps", "beta", "Gamma", "true", "z_1", "z_2", "z_22"]
STRINGS = [
    "",
    "a",
    " = ",
    ": ",
    '\\": ',
    "; ",
    "; b = 1",
    ",",
    ', \\"',
    "</s>",
    "&",
    "é",
    "/Expr(x)/",
    "]",
    "}, {",
]
ODD_VALUES = [
    *[f'"{text}"' for text in STRINGS],
    *[
        "-5",
        "0",
        "2.0",
        "0.25",
        "false",
        "undefined",
        "a + 1",
        '{ "x","y" }',
        "[ a = 1; b = [ c = 2; d = 3 ] ]",
    ],
]


def similar_ads(count, seed):
    """Runs of ads with plain values, so that layouts form, and then an odd one."""
    dice = random.Random(seed)
    for number in range(count):
        values = {name: dice.choice([f"{number}", f'"v{number}"']) for name in NAMES}
        values["Gamma"] = "1"
        if dice.random() < 0.3:
            values[dice.choice(NAMES)] = dice.choice(ODD_VALUES)
        for name in dice.sample(NAMES, dice.choice([0, 0, 1, 2])):
            del values[name]
        spell = str.upper if dice.random() < 0.05 else str
        yield Ad(dict(parse_line(f"{spell(name)} = {value}") for name, value in values.items()))


@pytest.mark.parametrize("format", FORMATS)
def test_a_round_trip_changes_nothing(format):
    originals = list(similar_ads(3000, 1))
    assert ads(printed(originals, format)) == originals


def test_every_ad_is_printed_in_order():
    originals = list(similar_ads(1000, 2))
    assert [list(ad.lines) for ad in ads(printed(originals, "long"))] == [
        sorted(ad.lines) for ad in originals
    ]


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        ("long", "A = 41", "41"),
        ("long", "A = 41", "A = 041"),
        ("long", 'A = 41\nB = "41"', 'A = "4\nB = 1"'),
        ("new", "A = 41", "41"),
        ("json", '"A": 41', '"41'),
        ("json", '"A": 41', '"A": 41 42'),
        ("jsonl", '"41"', '"4\\"'),
        ("xml", "<i>41</i>", "<i>41</s>"),
    ],
)
def test_a_mistake_is_found_in_an_ad_like_all_the_others(format, good, bad):
    text = printed([Ad.of({"A": number, "B": str(number), "C": 1}) for number in range(50)], format)
    assert [at for at, entry in enumerate(entries(text.replace(good, bad))) if entry.error] == [41]
