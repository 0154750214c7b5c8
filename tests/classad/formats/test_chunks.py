"""Reading a file chunk by chunk gives what reading it whole does, errors and their positions included."""

import json
import random

import pytest

from shunter.classad.formats import chunks
from shunter.classad.formats.chunks import Chunk, cut_into_chunks
from shunter.classad.formats.files import FORMATS, read_entries
from shunter.classad.formats.stream import BrokenStreamError, Source
from tests.classad.formats.reading import ads, printed

BLOCK = 400
ADS = ads(
    "".join(f'A = {n}\nB = "x {n}"\nC = {{ [ a = {n} ],[ a = 2 ] }}\nD = A + 1\n\n' for n in range(150))
)
STYLES = {
    **{format: printed(ADS, format) for format in FORMATS},
    "history": "".join(f"{ad}*** Offset = 0 ClusterId = 1\n" for ad in ADS),
    "jq": json.dumps(json.loads(printed(ADS, "json")), indent=2) + "\n",
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_SIZE", 2 * BLOCK)


def source(text, error=None):
    def blocks():
        yield from (text[start : start + BLOCK] for start in range(0, len(text), BLOCK))
        if error:
            raise BrokenStreamError(error)

    return Source("f", blocks())


def results(sources):
    entries = (
        entry for each in sources for entry in read_entries(each.open() if type(each) is Chunk else each)
    )
    return [(ad, line, error and error.finding()) for ad, _, line, error in entries]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("style", STYLES)
def test_a_printed_file_is_cut_between_its_ads(style, newline):
    parts = list(cut_into_chunks(source(text := STYLES[style].replace("\n", newline))))
    assert len(parts) > 4
    assert results(parts) == results([source(text)])


@pytest.mark.parametrize("style", STYLES)
def test_damage_is_reported_alike(style):
    dice, text = random.Random(style), STYLES[style]
    for _ in range(25):
        damaged = text[: dice.choice((len(text), dice.randrange(BLOCK, len(text))))]
        for at in dice.sample(range(BLOCK, len(damaged)), min(8, len(damaged) - BLOCK)):
            damaged = damaged[:at] + dice.choice(['"', "(", "0", ".", "=", ""]) + damaged[at + 1 :]
        error = dice.choice([None, "the gzip data is cut off"])
        assert results(cut_into_chunks(source(damaged, error))) == results([source(damaged, error)])


def test_a_file_in_which_a_nested_ad_looks_like_any_other_is_not_cut():
    text = json.dumps(json.loads(STYLES["json"]), indent=0)
    assert len(list(cut_into_chunks(source(text)))) == 1
