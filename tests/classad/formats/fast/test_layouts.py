"""Ads are read and printed by the layouts of earlier ones, which must never show in the result."""

import random

import pytest

from shunter.classad.ad import Ad
from shunter.classad.formats.files import FORMATS
from shunter.classad.formats.lines import parse_line
from tests.classad.formats.reading import ads, entries, printed
from tests.conftest import without_fast_paths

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
    assert [list(ad.keys()) for ad in ads(printed(originals, "long"))] == [
        sorted(ad.keys()) for ad in originals
    ]


# Each is the value of one attribute in ads that otherwise differ by `#`.
VARYING = r"""
#  -#  #.0  0.#  #.5e-7  #.12345678901234567  1e#  -0.0  "#"  "a\"#\""  "<#> & is"  "é#"  "/Expr(#)/"  "c:\#\"
a#  (#)  a =?= #  a is #  f("# =?= ",b) =!= true  f(" is ","<#>")  a < # && "x\"" == b  a ? # : -#
!a#  a + #.0  [ a = #.5; b = {#} ]
{ #,"#" }  {#, { 2 }}  [ b = #; a = "# #"; B = 1# ]  [ a# = 1; a5 = 2 ]  [ '#' = 1; '5' = 2 ]
relTime("#")  { relTime("#+01:00:00") }  { "\t#", "€#" }  9#0000000000000000  undefined  error
"""
TEMPLATES = [value for row in VARYING.strip().split("\n") for value in row.split("  ")]


def varying_ads(seed):
    """Each attribute mostly keeps to one template, so that columns and templates form."""
    dice = random.Random(seed)
    usual = {f"A{number}": template for number, template in enumerate(TEMPLATES)}
    for _ in range(60):
        templates = (
            usual | {dice.choice(list(usual)): dice.choice(TEMPLATES)} if dice.random() < 0.3 else usual
        )
        texts = {name: text.replace("#", str(dice.randint(1, 99))) for name, text in templates.items()}
        yield [f"{name} = {text}" for name, text in sorted(texts.items())]


def outcome(entry):
    return entry.ad or (entry.error.message, entry.error.span.column)


@pytest.mark.parametrize("format", FORMATS)
def test_fast_paths_change_nothing_even_in_damaged_files(format):
    def results():
        dice, found = random.Random(1), []
        for seed in range(3):
            originals = ads("".join("\n".join(lines) + "\n\n" for lines in varying_ads(seed)))
            text = damaged = printed(originals, format)
            for _ in range(30):
                at = dice.randrange(len(text) // 4, len(text) - 100)
                damaged = (
                    damaged[:at] + dice.choice(['"', "\\", "&", "<", " ", "0", ".", "="]) + damaged[at + 1 :]
                )
            found += [originals, text, ads(text), list(map(outcome, entries(damaged)))]
        return found

    quick = results()
    with without_fast_paths():
        assert results() == quick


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
