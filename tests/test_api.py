import io
import re
from pathlib import Path

import pytest

import shunter

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def in_examples(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")


def test_the_manual_s_program_prints_what_it_shows(capsys):
    program, shown = re.findall(r"(?ms)^```\w+\n(.*?)^```", (ROOT / "docs/python.md").read_text())
    exec(program, {})
    assert capsys.readouterr().out == shown


def test_every_exported_name_exists():
    assert [name for name in shunter.__all__ if not hasattr(shunter, name)] == []
    assert not hasattr(shunter, "nonsense")


def test_a_broken_configuration_is_refused_unless_asked_for():
    with pytest.raises(shunter.RefusedError) as refusal:
        shunter.load_router(Path("explain/equals.conf"))
    assert refusal.value.findings == shunter.load_router("explain/equals.conf", strict=False).findings


@pytest.mark.parametrize("format", ["long", "new", "json", "jsonl", "xml"])
def test_ads_survive_a_round_trip(tmp_path, format):
    ads = list(shunter.read_ads("jobs.ads"))
    shunter.write_ads(ads, stream := io.StringIO(), format)
    (tmp_path / "ads").write_text(stream.getvalue())
    assert len(ads) == 2
    assert list(shunter.read_ads(tmp_path / "ads")) == ads


def test_a_bad_ad_raises_with_its_line(tmp_path):
    (tmp_path / "ads").write_text("a = 1\n\na = 2\nb = (\n")
    with pytest.raises(shunter.ShunterError) as failure:
        list(shunter.read_ads(tmp_path / "ads"))
    assert failure.value.span.line == 4
